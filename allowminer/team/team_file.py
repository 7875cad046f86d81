"""The team's files in isolation, so that every reviewer and CI rate them identically."""

import os
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from allowminer.claude_code.coverage import CoverageIndex, canonicalize_rule
from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.permissions.sandbox import RETRY_GUARD
from allowminer.claude_code.rules import (
    DIRECTORY_KEY,
    RULE_KINDS,
    Rule,
    Verdict,
    make_rule,
    parse_rule,
)
from allowminer.claude_code.settings.files import locate_settings_file
from allowminer.errors import UserError
from allowminer.grants.grant import Grant, parse_grant
from allowminer.grants.migration import convert_line
from allowminer.grants.policy_lint import find_line_problem
from allowminer.grants.team_grants import TeamGrants, make_printable
from allowminer.mining.hook_bypass import HookBypass, find_hook_bypass
from allowminer.mining.restrictions import find_bypassed_restriction
from allowminer.mining.sandbox import add_retry_guard
from allowminer.mining.suggested_rule import SuggestedRule, build_suggestion
from allowminer.rules import saved_guards
from allowminer.rules.saved_guards import Guard
from allowminer.rules.team_decisions import DecisionLog, get_grant_key
from allowminer.shell.parser import parse_single_command
from allowminer.team.entries import GrantOffer, TeamEntry, TeamOffer, is_covering_line
from allowminer.team.privacy import find_sharing_problem
from allowminer.workspace import Workspace

_POLICY_LINE_PATTERN = re.compile(r"[a-z]+(?:-[a-z]+)+(?::.*)?|[a-z]+: .*")  # valid or misspelled


class TeamFile:
    """The `.claude/settings.json` of the workspace's start directory, and the team's grants."""

    def __init__(self, workspace: Workspace) -> None:
        self.directory = workspace.session_directory
        self.workspace = workspace.select_team_settings()
        self.file = self.workspace.settings.get_file("project")
        self.rules = self.file.rules
        self.active_rules = [
            rule for rule in self.rules if not explain_dead_entry(rule.text, rule.kind)
        ]
        self._active_rule_set = set(self.active_rules)
        # The rules of a file that the client skips are rated as if the file were valid.
        entries_by_kind = {kind: self.file.get_entries(kind) for kind in RULE_KINDS}
        repaired = self.workspace.assume_files(
            {self.file.source.path: {"permissions": entries_by_kind}}
        )
        self.client = repaired.client
        self.rater = repaired.rater
        self._home = repaired.permissions.home
        self._rated_by_rule: dict[Rule, SuggestedRule] = {}
        self._guards_by_ask: dict[Rule, list[Guard]] = {}

    @cached_property
    def record(self) -> DecisionLog:
        return self.workspace.decisions.load_log(self.directory)

    @cached_property
    def grants(self) -> TeamGrants:
        """The team's grants file. Raises UserError if it is unreadable."""
        if error := self.workspace.team_grants.error:
            raise UserError(error)
        return self.workspace.team_grants

    @property
    def has_grants(self) -> bool:
        """Whether the grants file has a line, which shows that the team uses the hook."""
        return bool(self.workspace.team_grants.entries)

    def get_record(self, entry: TeamEntry) -> DecisionLog:
        """Return the log beside the file for `entry`. The grants file is at the checkout's root."""
        if isinstance(entry, Grant):
            return self.workspace.decisions.load_log(self.workspace.root)
        return self.record

    def check_writable(self) -> None:
        """Raise UserError if the file is the user's settings file, or the client skips it."""
        path = self.file.source.path
        user_path = locate_settings_file("user", self.directory).path
        if os.path.realpath(path) == os.path.realpath(user_path):
            raise UserError(
                f"{self.directory} is not a project: its .claude folder holds your user settings."
                " Try --project DIR."
            )
        if reason := self.file.skip_reason:
            raise UserError(
                f"{path}: {reason} No allow rule in it is in force, so mend that first."
            )

    def get_rule_key(self, rule: Rule) -> Hashable:
        """Return a key that is equal for all spellings of `rule` in one list."""
        return rule.kind, canonicalize_rule(rule, self.directory, self._home)

    def get_entry_key(self, entry: TeamEntry) -> Hashable:
        """Return a key that is equal for all spellings of `entry`."""
        return get_grant_key(entry) if isinstance(entry, Grant) else self.get_rule_key(entry)

    def find_covering_entry(self, entry: TeamEntry) -> TeamEntry | None:
        """Return the team's allow rule or line that makes `entry` redundant, or None."""
        if isinstance(entry, Grant):
            return next(
                (line for line in self.grants.entries if is_covering_line(line, entry)), None
            )
        return next(iter(self.find_covering_rules(entry, "allow")), None)

    def build_coverage(self, rules: Iterable[Rule]) -> CoverageIndex:
        return CoverageIndex(rules, self.directory, self._home)

    def find_covering_rules(self, rule: Rule, *kinds: Verdict) -> list[Rule]:
        """Return the active rules of `kinds` that match all that `rule` does, itself included."""
        rules = []
        if rule.kind in kinds and rule in self._active_rule_set:
            rules.append(rule)
        for kind in kinds:
            rules += self._coverage_by_kind[kind].find_covering(rule)
        return rules

    def is_narrower(self, entry: TeamEntry, wider: TeamEntry) -> bool:
        """Return whether `entry` is strictly narrower than `wider`. `rm*` and `rm**` are equal."""
        wider_entries = self.find_wider_entries([entry, wider], [entry, wider])
        return entry in wider_entries and wider not in wider_entries

    def find_wider_entries(
        self, entries: Iterable[TeamEntry], others: Sequence[TeamEntry]
    ) -> dict[TeamEntry, list[TeamEntry]]:
        """Return the `others` that cover each of `entries` and differ from it, if there are any."""
        coverage = self.build_coverage(other for other in others if isinstance(other, Rule))
        grants = [other for other in others if isinstance(other, Grant)]
        wider: dict[TeamEntry, list[TeamEntry]] = {}
        for entry in entries:
            if isinstance(entry, Rule):
                wider[entry] = [*coverage.find_covering(entry)]
            else:
                wider[entry] = [
                    line for line in grants if line != entry and is_covering_line(line, entry)
                ]
        return {entry: covering for entry, covering in wider.items() if covering}

    def find_overlaps(
        self, entries: Sequence[TeamEntry], others: Sequence[TeamEntry]
    ) -> list[tuple[TeamEntry, TeamEntry]]:
        """Return each pair from `entries` and `others` in which either covers the other."""
        if not others:
            return []
        pairs = {(entry, entry) for entry in set(entries).intersection(others)}
        for other, wider in self.find_wider_entries(others, entries).items():
            pairs.update((entry, other) for entry in wider)
        for entry, wider in self.find_wider_entries(entries, others).items():
            pairs.update((entry, other) for other in wider)
        return sorted(pairs, key=lambda pair: (pair[0].text, pair[1].text))

    def parse_allow_rule(self, text: str) -> Rule:
        """Return `text` as an allow rule of this file, or raise UserError."""
        rule = parse_rule(text, "allow", self.file.source)
        if rule is None:
            raise UserError(
                f"{text} is not a rule. Write it as in the settings, such as 'Bash(npm test *)'."
            )
        return rule

    def parse_entry(self, text: str) -> TeamEntry:
        """Return `text` as a policy line or a normalized allow rule, or raise UserError."""
        if grant := parse_shared_grant(text):
            return grant
        if _POLICY_LINE_PATTERN.fullmatch(text):
            raise UserError(
                f"`{make_printable(text)}` {self.find_line_problem(text) or 'is not a grant'}."
            )
        return self.normalize_rule(self.parse_allow_rule(text))

    def find_line_problem(self, line: str) -> str | None:
        """Return why the policy line `line` would have no effect for a teammate, or None."""
        problem = find_line_problem(
            line, self.workspace.root, self.workspace.approver.drop_allow_rules()
        )
        # A second sentence describes the effect of a line that is already in the file.
        return problem and problem.partition(". ")[0]

    def normalize_rule(self, rule: Rule) -> Rule:
        """Return `rule` as an entry of this file, in the client's current spelling."""
        plain = make_rule(rule.tool, rule.content, rule.kind, self.file.source)
        if rule.tool != "Bash" or not rule.content.endswith(":*"):
            return plain
        spaced = make_rule(rule.tool, f"{rule.content[:-2]} *", rule.kind, self.file.source)
        if self.get_rule_key(spaced) == self.get_rule_key(plain):
            return spaced
        return plain

    def rate_rule(self, rule: Rule) -> SuggestedRule:
        """Return `rule` for this file, with its required guards and its risk given those guards."""
        if rule not in self._rated_by_rule:
            offer = add_retry_guard(self.workspace, build_suggestion(self.workspace, rule))
            self._rated_by_rule[rule] = replace(offer, scope="project")
        return self._rated_by_rule[rule]

    def rate_entry(self, entry: TeamEntry) -> TeamOffer:
        return GrantOffer(entry) if isinstance(entry, Grant) else self.rate_rule(entry)

    def find_bypassed_restriction(self, offer: TeamOffer) -> Rule | None:
        """Return the team's ask or deny rule that `offer` evades, or None. The hook obeys all."""
        if isinstance(offer, GrantOffer):
            return None
        return find_bypassed_restriction(self.workspace, offer.rule, offer.guards)

    def explain_required_reason(self, offer: TeamOffer) -> str | None:
        """Return why usage counts alone do not justify `offer`, as a predicate, or None."""
        if not offer.rating.is_safe:
            return f"has risk {offer.rating.risk}"
        if other := self.find_bypassed_restriction(offer):
            return f"bypasses the {other.kind} rule {other.text}"
        return None

    def list_hook_bypasses(self) -> list[HookBypass]:
        """Return the file's allow rules that carry commands past the hook's checks."""
        bypasses = (
            find_hook_bypass(rule, self.workspace) for rule in dict.fromkeys(self.active_rules)
        )
        return [
            bypass
            for bypass in bypasses
            if bypass and not self.find_covering_rules(bypass.rule, "deny", "ask")
        ]

    def list_new_guards(self, offer: TeamOffer) -> list[Guard]:
        """Return the guards of `offer` that the file does not contain yet."""
        if isinstance(offer, GrantOffer):
            return []
        known_guards = saved_guards.find_guards(offer.rule, offer.guards, self.rater.analyzer)
        by_ask_rule = {guard.ask: guard for guard in known_guards}
        by_ask_rule[RETRY_GUARD] = Guard(RETRY_GUARD, offer.rule, "leaves the sandbox", "current")
        guards = []
        for ask in offer.guards:
            if ask.text not in self.file.get_entries("ask"):
                team_guard = Guard(ask, offer.rule, "is held back by a team rule", "current")
                guards.append(by_ask_rule.get(ask, team_guard))
        return guards

    def find_guarded_rules(self, ask: Rule) -> list[Guard]:
        """Return a guard for each allow rule in the file that `ask` restricts."""
        if ask.kind != "ask":
            return []
        if ask not in self._guards_by_ask:
            self._guards_by_ask[ask] = saved_guards.find_guarded_rules(
                ask, self.active_rules, self.rater.analyzer
            )
        return self._guards_by_ask[ask]

    def find_addition_blocker(self, entry: TeamEntry) -> str | None:
        """Return why `entry` cannot be added even with a reason, or None."""
        if problem := find_sharing_problem(entry.text, self.directory):
            return problem
        if isinstance(entry, Grant):
            problem = self.find_line_problem(entry.text)
        else:
            problem = self._find_rule_problem(entry)
        if problem:
            return problem
        rating = self.rate_entry(entry).rating
        if rating.risk == "dangerous":
            return f"is dangerous: {rating.reason}"
        return None

    def _find_rule_problem(self, rule: Rule) -> str | None:
        """Return why the allow rule `rule` would have no effect, or None."""
        if rule.tool == DIRECTORY_KEY:
            return "is not a rule"
        if dead := explain_dead_entry(rule.text, "allow"):
            return dead
        if restrictions := self.find_covering_rules(rule, "deny", "ask"):
            return f"is overridden by the {restrictions[0].kind} rule {restrictions[0].text}"
        return None

    def find_exclusion_reason(self, entry: TeamEntry) -> str | None:
        """Return why `propose` and `review` do not offer `entry`, or None."""
        if self.find_covering_entry(entry):
            return "is in the team file already"
        if problem := self.find_addition_blocker(entry):
            return problem
        # A saved pipeline, loop or unclosed quote is a copy of one call, not a rule for others.
        if isinstance(entry, Rule) and entry.tool == "Bash":
            command = entry.content.removesuffix(":*")
            if command and not parse_single_command(command):
                return "is not one plain command"
        return self.find_decline_reason(entry)

    def find_decline_reason(self, entry: TeamEntry) -> str | None:
        decision = self.get_record(entry).get_latest(entry)
        if isinstance(entry, Rule):
            is_declined = self.workspace.decisions.is_declined(entry)
        else:
            is_declined = decision is not None and decision.answer == "declined"
        if not is_declined:
            return None
        if decision and decision.reason:
            return f"was declined: {decision.reason}"
        return "was declined"

    def find_declined_overlaps(self, entries: Sequence[TeamEntry]) -> dict[TeamEntry, TeamEntry]:
        """Return a wider or narrower declined entry for each of `entries` that has one.

        Without this, a variant of a declined entry could be proposed again.
        """
        grants = self.workspace.decisions.load_log(self.workspace.root).list_declined_grants()
        return dict(self.find_overlaps(entries, [*self.record.list_declined_rules(), *grants]))

    @cached_property
    def _coverage_by_kind(self) -> dict[Verdict, CoverageIndex]:
        return {
            kind: self.build_coverage(rule for rule in self.active_rules if rule.kind == kind)
            for kind in RULE_KINDS
        }


def parse_shared_grant(text: str) -> Grant | None:
    """Return the policy line in `text`, or None if the grants file would read it differently."""
    grant = parse_grant(text)
    if grant and [*map(parse_grant, convert_line(grant.text))] == [grant]:
        return grant
    return None
