"""Derives the allow rule that a prompting part of a call lacks, and its wildcard position."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from allowminer.analysis.result import Invocation
from allowminer.cache import CACHE_SIZE, BoundedCache
from allowminer.catalog.risk import Rating, Risk, is_safe_risk
from allowminer.claude_code.permissions import wrappers
from allowminer.claude_code.permissions.decision import DecisionPart
from allowminer.claude_code.permissions.tools import parse_url_host
from allowminer.claude_code.rules import RulePattern, make_rule, parse_pattern
from allowminer.heuristics.keywords import SUBCOMMAND
from allowminer.rules.guards import has_trailing_filter
from allowminer.shell.parser import parse_single_command
from allowminer.shell.syntax import Command
from allowminer.workspace import Workspace

MAX_EXACT_LENGTH = 120
MAX_PREFIX_WORDS = 5


class MissingRule(NamedTuple):
    tool: str  # of the rule
    content: str | None  # None where no rule may be offered
    risk: Risk
    reason: str
    example: str  # the command, path or address that lacks it
    action: str  # the program and subcommand, such as `git push`
    # For a program with no spec, the number of words in its name. Its subcommands are inferred
    # later, from all of its calls together.
    unknown_word_count: int = 0

    @property
    def rule(self) -> str:
        """The rule's text, or an empty string if no rule may be offered."""
        if self.content is None:
            return ""
        return _format_rule(self.tool, self.content)


@cache
def _format_rule(tool: str, content: str) -> str:
    return make_rule(tool, content).text


class _WildcardRule(NamedTuple):
    content: str
    rating: Rating
    guards: list[RulePattern]

    def is_guarded(self, command: Command) -> bool:
        """Return whether one of `guards` would still make `command` prompt."""
        if not self.guards:
            return False
        text = " ".join([word.text for word in command.words if not word.has_expansion])
        return any(guard.matches(text) for guard in self.guards)


class _PrefixAnalysis(NamedTuple):
    """The analysis of the leading words of a command."""

    is_complete: bool  # no later word is part of the action
    wildcard: _WildcardRule | None = None  # if it is safe
    action: str = ""


class RuleFinder:
    def __init__(self, workspace: Workspace) -> None:
        self._rater = workspace.rater
        self._analyzer = workspace.analyzer
        self._client = workspace.client
        self._get_wildcard = cache(self._build_wildcard)
        self._get_prefix_analysis = lru_cache(maxsize=CACHE_SIZE)(self._analyze_prefix)
        self._cache: dict[tuple[str, bool], MissingRule] = BoundedCache()

    def find_for_part(
        self, tool: str, part: DecisionPart, *, with_example: bool = True
    ) -> MissingRule:
        """Return the rule that `part` lacks.

        With `with_example` false, many calls share one result, which is faster on long histories.
        """
        if part.path:
            path_tool = "Read" if part.access == "read" else "Edit"
            return MissingRule(path_tool, part.path, "unknown", "", part.path, "")
        if part.command and tool == "PowerShell":
            return self._find_for_powershell(part.command)
        if not part.command:
            return self._find_for_other_tool(tool, part.text)
        key = (part.text, with_example)
        if key not in self._cache:
            self._cache[key] = self.find_for_command(part.command, with_example=with_example)
        return self._cache[key]

    def find_for_command(self, command: Command, *, with_example: bool = True) -> MissingRule:
        normalized = _strip_skipped_prefix(command)
        missing = self._find_by_prefix(normalized) or self._find_by_full_command(
            command, normalized
        )
        if with_example or missing.unknown_word_count or missing.content == missing.example:
            return missing
        return missing._replace(example="")

    def _find_by_prefix(self, command: Command) -> MissingRule | None:
        """Return the wildcard rule for a prefix of `command` that is safe with any arguments.

        Most commands have such a prefix, and need no further analysis. The result depends only on
        `command`, never on earlier commands.
        """
        words = tuple([word.raw for word in (*command.assignments, *command.words)])
        if words[-1] in ("--help", "--version"):
            return None
        for length in range(1, min(len(words), MAX_PREFIX_WORDS) + 1):
            prefix = self._get_prefix_analysis(words[:length])
            if prefix.wildcard and not prefix.wildcard.is_guarded(command):
                risk, reason = prefix.wildcard.rating[:2]
                content = prefix.wildcard.content
                return MissingRule("Bash", content, risk, reason, command.text, prefix.action)
            if prefix.is_complete:
                return None
        return None

    def _analyze_prefix(self, words: tuple[str, ...]) -> _PrefixAnalysis:
        command = parse_single_command(" ".join(words))
        if not command or not command.words:
            return _PrefixAnalysis(is_complete=False)
        invocation = self._analyzer.resolve_command(command)
        spec = invocation.spec
        if not spec or invocation.runs not in (None, "task"):
            return _PrefixAnalysis(is_complete=True)
        can_extend = spec.runs or self._analyzer.catalog.has_subcommands(spec.name)
        if can_extend and invocation.runs != "task":
            return _PrefixAnalysis(is_complete=False)
        wildcard = self._get_wildcard(" ".join(words))
        if invocation.action_length != len(words) or not wildcard or not wildcard.rating.is_safe:
            return _PrefixAnalysis(is_complete=True)
        return _PrefixAnalysis(True, wildcard, invocation.actions[0])

    def _find_by_full_command(self, command: Command, normalized: Command) -> MissingRule:
        is_under_xargs = bool(wrappers.extract_xargs_command(wrappers.extract_match_words(command)))
        missing = self._choose_rule_form(normalized, allow_exact=not is_under_xargs)
        if missing.content and self._client.is_suspended(make_rule("Bash", missing.content)):
            return missing._replace(content=None, reason="auto mode sets such a rule aside")
        return missing

    def _choose_rule_form(self, command: Command, *, allow_exact: bool) -> MissingRule:
        """Return a wildcard rule if it is safe or no riskier than `command`, else the exact one."""
        invocation = self._analyzer.resolve_exact_command(command)
        risk, reason = invocation.rating.assume_repeated_use()[:2]
        prefix, action = self._extract_prefix_and_action(command, invocation)
        unknown_count = 0
        if not invocation.spec and not is_safe_risk(risk):
            unknown_count = invocation.action_length
        no_rule = MissingRule("Bash", None, risk, reason, command.text, action, unknown_count)

        allow_wildcard = not unknown_count and invocation.wildcard_rating.risk != "dangerous"
        has_filter = has_trailing_filter(
            [word.text for word in command.words[:-1]], invocation.spec
        )
        if has_filter:
            prefix = command.text.removesuffix(command.words[-1].raw).strip()
            allow_wildcard = is_safe_risk(risk)
        if allow_wildcard and (wildcard := self._get_wildcard(prefix)):
            rating = wildcard.rating
            is_guarded = wildcard.is_guarded(command)
            is_acceptable = rating.is_safe or (rating.risk == risk and risk != "dangerous")
            if (is_guarded or is_acceptable) and (has_filter or self._accepts_more_words(command)):
                if not is_guarded:
                    return no_rule._replace(
                        content=wildcard.content, risk=rating.risk, reason=rating.reason
                    )
                if not is_safe_risk(risk):
                    return no_rule

        if risk == "dangerous":
            return no_rule._replace(unknown_word_count=0)
        if invocation.runs in ("python", "javascript", "shell text"):
            return no_rule._replace(reason="runs code that is written into the command")
        if allow_exact and len(command.text) <= MAX_EXACT_LENGTH and is_literal(command.text):
            return no_rule._replace(content=command.text)
        if is_safe_risk(risk):
            wildcard_rating = self._analyzer.resolve_command(command).wildcard_rating
            return no_rule._replace(
                reason=f"no safe rule fits: with a wildcard it {wildcard_rating.reason}"
            )
        return no_rule

    def _accepts_more_words(self, command: Command) -> bool:
        """Return whether more words are not dangerous. Call it last: it analyzes scripts again."""
        return self._analyzer.resolve_command(command).wildcard_rating.risk != "dangerous"

    def _extract_prefix_and_action(
        self, command: Command, invocation: Invocation
    ) -> tuple[str, str]:
        """Return the rule prefix and the action. Both include a subcommand that has no spec."""
        words = [word.raw for word in (*command.assignments, *command.words)]
        prefix = " ".join(words[: invocation.action_length])
        action = invocation.actions[0] if invocation.actions else prefix
        spec = invocation.spec
        if (
            not spec
            or spec.runs
            or invocation.rating.is_safe
            or len(words) <= invocation.action_length
        ):
            return prefix, action
        next_word = words[invocation.action_length]
        if self._analyzer.catalog.has_subcommands(spec.name) and SUBCOMMAND.fullmatch(next_word):
            return f"{prefix} {next_word}", f"{action} {next_word}"
        return prefix, action

    def _build_wildcard(self, prefix: str) -> _WildcardRule | None:
        if not is_literal(prefix):
            return None
        rule = make_rule("Bash", f"{prefix} *")
        if self._client.is_suspended(rule):
            return None
        guards = [parse_pattern(guard.content) for guard in self._rater.build_guards(rule)]
        return _WildcardRule(rule.content, self._rater.rate_proposed_rule(rule).rating, guards)

    def _find_for_powershell(self, command: Command) -> MissingRule:
        content, (risk, reason, *_), action = self._rater.powershell.suggest_rule(command)
        return MissingRule("PowerShell", content, risk, reason, command.text, action)

    def _find_for_other_tool(self, tool: str, subject: str) -> MissingRule:
        content = ""
        if tool == "WebFetch":
            content = f"domain:{parse_url_host(subject)}"
        elif tool == "Skill":
            content = subject.lstrip("/")
        rating = self._rater.rate_saved_rule(make_rule(tool, content))
        missing = MissingRule(tool, content, rating.risk, rating.reason, subject, tool)
        if rating.risk == "dangerous" or not _is_plain_name(tool, content):
            return missing._replace(content=None)
        return missing


def _strip_skipped_prefix(command: Command) -> Command:
    """Return `command` without the variables and wrappers that the client skips for allow rules."""
    assignments = wrappers.strip_safe_assignments(command)
    words = command.words
    if not assignments:
        words = wrappers.strip_wrappers(words)
        words = wrappers.extract_xargs_command(words) or words
    if len(assignments) + len(words) == len(command.assignments) + len(command.words):
        return command
    text = " ".join([word.raw for word in (*assignments, *words)])
    return command._replace(text=text, source=text, assignments=assignments, words=words)


def _is_plain_name(tool: str, content: str) -> bool:
    if not re.fullmatch(r"[\w.-]+", tool):
        return False
    if not content:
        return tool != "Skill"
    return bool(re.fullmatch(r"[\w.:-]*\w", content))


def is_literal(text: str) -> bool:
    """Return whether `text` matches only itself in a rule. Rules cannot escape `*`."""
    if not text or not text.isprintable():
        return False
    return "*" not in text and "$" not in text.replace("$HOME/", "")
