"""Matches the ask rules in a settings file to the allow rules that they guard.

Version 0.2 wrote looser guards, such as `git push* -*f*`, which also matches the `f` in `git push
-u origin fix/form`. Version 0.3 wrote only an option's first three letters, as in `git merge*
--abo*`, and `git fetch *:**` for a refspec. The current spelling matches neither an abbreviated
option nor a fetch that can only fast-forward.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.resolution.examples import instantiate_option_pattern
from allowminer.catalog.risk import RISK_RANK
from allowminer.catalog.specs import CommandSpec
from allowminer.claude_code.permissions.wrappers import strip_wrappers
from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.rules import guards
from allowminer.shell.parser import parse_single_command

# A `current` guard is spelled as allowminer writes it, and an `outdated` one as release 0.3 did.
type GuardOrigin = Literal["current", "outdated", "handwritten"]

_BASH_TOOLS = ("Bash", "Monitor")
# By current pattern, what release 0.3 wrote for an operand with a colon.
_COLON_PATTERNS = {"* +*": " *:**", "* db*": "* db:**"}


class Guard(NamedTuple):
    """An ask rule, and an allow rule that it restricts."""

    ask: Rule
    allow: Rule
    reason: str  # what the guarded command does: "discards uncommitted changes"
    origin: GuardOrigin


class WildcardCommand(NamedTuple):
    """A wildcard rule for a known command."""

    prefix: str  # its words, as a guard spells them
    spec: CommandSpec
    options: list[guards.UnguardedOption]


def find_guarded_rules(ask: Rule, rules: Iterable[Rule], analyzer: Analyzer) -> list[Guard]:
    """Return a `Guard` for each allow rule among `rules` that `ask` guards."""
    candidates = [_match_guard(ask, allow, analyzer) for allow in rules]
    return [guard for guard in candidates if guard]


def find_guards(allow: Rule, rules: Iterable[Rule], analyzer: Analyzer) -> list[Guard]:
    """Return a `Guard` for each ask rule among `rules` that guards `allow`."""
    candidates = [_match_guard(ask, allow, analyzer) for ask in rules]
    return [guard for guard in candidates if guard]


def _match_guard(ask: Rule, allow: Rule, analyzer: Analyzer) -> Guard | None:
    if ask.kind != "ask" or allow.kind != "allow":
        return None
    if ask.tool not in _BASH_TOOLS or allow.tool not in _BASH_TOOLS or not ask.content:
        return None
    if parse_pattern(allow.content or "*").is_exact or not _can_overlap(ask, allow):
        return None

    wildcard = resolve_wildcard(allow, analyzer)
    if wildcard:
        for option in wildcard.options:
            if ask.content == guards.build_guard_content(wildcard.prefix, option):
                return Guard(ask, allow, option.rating.reason, "current")
        if outdated := find_outdated_option(ask, wildcard):
            return Guard(ask, allow, outdated.rating.reason, "outdated")

    reason = _find_guard_reason(ask, allow, wildcard, analyzer)
    if reason:
        return Guard(ask, allow, reason, "handwritten")
    return None


def find_outdated_option(ask: Rule, wildcard: WildcardCommand) -> guards.UnguardedOption | None:
    """Return the option for which release 0.3 wrote `ask` in another spelling, or None.

    That release cut a long option to its first three letters.
    """
    for option in wildcard.options:
        pattern = _COLON_PATTERNS.get(option.pattern, option.pattern)
        if pattern.startswith("* --"):
            pattern = guards.build_option_pattern(pattern[2:7])
        content = guards.build_guard_content(wildcard.prefix, option._replace(pattern=pattern))
        if pattern != option.pattern and ask.content == content:
            return option
    return None


def _can_overlap(ask: Rule, allow: Rule) -> bool:
    """Return whether `ask` and `allow` may name the same program. It is a cheap prefilter."""
    program = parse_pattern(ask.content).head.partition(" ")[0]
    allow_head = parse_pattern(allow.content or "*").head
    return program in allow_head or program.startswith(allow_head)


def _find_guard_reason(
    ask: Rule, allow: Rule, wildcard: WildcardCommand | None, analyzer: Analyzer
) -> str | None:
    """Return why a command that both rules match is risky, or None if `ask` is not narrower."""
    ask_pattern = parse_pattern(ask.content)
    allow_pattern = parse_pattern(allow.content or "*")
    if ask_pattern.matches(" ".join(allow_pattern.chunks).strip() + " x"):
        return None

    if wildcard:
        for risky_option in wildcard.spec.risky_options:
            examples = [
                f"{wildcard.prefix} {instantiate_option_pattern(name)}"
                for name in risky_option.names
            ]
            if not risky_option.is_leading and any(map(ask_pattern.matches, examples)):
                return risky_option.rating.reason

    minimal_command = " ".join(" ".join(ask_pattern.chunks).split())
    if not allow_pattern.matches(minimal_command):
        return None
    command = parse_single_command(minimal_command)
    rating = analyzer.resolve_command(command).rating if command else None
    return rating.reason if rating and not rating.is_safe else None


def resolve_wildcard(allow: Rule, analyzer: Analyzer) -> WildcardCommand | None:
    """Return the known command that the wildcard rule `allow` starts with, or None."""
    pattern = parse_pattern(allow.content or "*")
    command = parse_single_command(pattern.head.strip())
    if not command:
        return None
    invocation = analyzer.resolve_command(command)
    words = [word.text for word in strip_wrappers(command.words)]
    if not invocation.spec or not words:
        return None
    if extra_task := guards.find_extra_task_option(pattern, words, invocation.spec):
        return WildcardCommand(" ".join(words), invocation.spec, [extra_task])
    base_rank = max(RISK_RANK[invocation.spec.rating.risk], RISK_RANK["project"])
    if invocation.spec.runs:
        base_rank = RISK_RANK["project"]
    options = guards.list_unguarded_options(
        invocation, words[0], analyzer.project.session_directory
    )
    risky_options = [option for option in options if RISK_RANK[option.rating.risk] > base_rank]
    return WildcardCommand(" ".join(words), invocation.spec, risky_options)
