"""An allow rule that is offered to the user, and the edits that write it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from allowminer.catalog.risk import Rating
from allowminer.claude_code.permissions.bash import is_read_only_text
from allowminer.claude_code.rules import DIRECTORY_KEY, Rule, Scope, parse_pattern
from allowminer.claude_code.settings.portability import DRIVE_PROGRAM_PREFIX, find_personal_path
from allowminer.replay.usage import UsageEvidence
from allowminer.rules.restricted_options import build_restriction_guards
from allowminer.rules.saved_guards import find_guards
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, Remove
from allowminer.workspace import Workspace

SuggestionOrigin = Literal["history", "saved rules", "narrowed", "usual command"]


@dataclass(frozen=True)
class SuggestedRule:
    rule: Rule
    rating: Rating  # with its guards in place
    guards: tuple[Rule, ...] = ()
    guarded_uses: tuple[str, ...] = ()  # the effects of the guarded uses: "discards changes"
    evidence: UsageEvidence = field(default_factory=UsageEvidence)
    examples: tuple[str, ...] = ()
    prompts_removed: int = 0  # beyond those that the rules before it remove
    replaces: tuple[Rule, ...] = ()  # saved exact rules that it supersedes
    selected: bool = False
    scope: Scope = "local"
    origin: SuggestionOrigin = "history"
    default_source: str = ""  # the manifest or tool that a default command belongs to
    is_built_in: bool = False  # the client needs it only outside a plain line of commands
    caution: str | None = None  # why it is not preselected, although it is safe and in use

    @property
    def entry(self) -> Rule:
        """The rule, under the name that it shares with a grant that is offered to a team."""
        return self.rule

    @property
    def is_exact(self) -> bool:
        """Whether the rule is for a shell and has no wildcard."""
        is_shell_rule = self.rule.tool in ("Bash", "PowerShell")
        return is_shell_rule and parse_pattern(self.rule.content or "*").is_exact

    @property
    def is_rare(self) -> bool:
        """Whether a single call is its only support."""
        return self.evidence.calls == 1 and not self.selected and not self.replaces

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.caution:
            notes.append(f"Not preselected: {self.caution}.")
        if self.replaces:
            notes.append(
                f"It replaces {len(self.replaces)} saved rules, "
                "and also allows the same command with any other arguments."
            )
        if self.rule.tool != "Bash":
            return notes
        if self.is_built_in:
            notes.append(
                "Claude Code allows this command by itself on one plain line, "
                "but not in a loop or among several lines."
            )
        runs_no_code = self.rule.content.startswith(("git ", "mkdir"))
        if self.rating.risk == "project" and not runs_no_code:
            notes.append("Tests, builds and scripts run code that Claude can edit.")
        if DRIVE_PROGRAM_PREFIX.match(self.rule.content):
            notes.append(
                "Uncertain: Claude Code compares text, and a drive path has several spellings."
            )
        return notes

    def list_scopes(self, home: str) -> list[Scope]:
        """Return the scopes to which it may be written. A personal path excludes `project`."""
        if find_personal_path(self.rule.content, home):
            return ["local", "user"]
        return ["local", "project", "user"]


def build_suggestion(workspace: Workspace, rule: Rule) -> SuggestedRule:
    """Return `rule` with its rating and guards, and with empty evidence."""
    guards = workspace.rater.build_guards(rule)
    guards += build_restriction_guards(rule, workspace.permissions.rules, workspace.analyzer)
    guards = list(dict.fromkeys(guards))
    reasons = dict.fromkeys(guard.reason for guard in find_guards(rule, guards, workspace.analyzer))
    rating = workspace.rater.rate_proposed_rule(rule).rating
    is_built_in = rule.tool == "Bash" and is_read_only_text(parse_pattern(rule.content or "*").head)
    return SuggestedRule(rule, rating, tuple(guards), tuple(reasons), is_built_in=is_built_in)


def plan_rule_changes(workspace: Workspace, rules: Iterable[SuggestedRule]) -> list[FileChange]:
    """Return the changes that write `rules`. Guards share their rule's file, and so its scope."""
    changes = []
    for offer in rules:
        key = DIRECTORY_KEY if offer.rule.tool == DIRECTORY_KEY else "allow"
        patches = [Add(("permissions", key), offer.rule.entry)]
        patches += [Add(("permissions", "ask"), guard.text) for guard in offer.guards]
        changes.append(
            FileChange(workspace.settings.get_file(offer.scope).source.path, tuple(patches))
        )
        changes += map(plan_rule_removal, offer.replaces)
    return changes


def plan_rule_removal(rule: Rule) -> FileChange:
    patch = Remove(("permissions", rule.kind), rule.text, drop_empty=True)
    return FileChange(rule.source.path, (patch,))
