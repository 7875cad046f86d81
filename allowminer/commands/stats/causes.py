"""Attributes each call to exactly one cause and one program, so each table sums to the total."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

lazy import pandas as pd

from allowminer.claude_code.permissions import wrappers
from allowminer.claude_code.permissions.decision import (
    ASK_RULE,
    BY_SANDBOX,
    FILE_WRITE,
    NO_RULE,
    OUTSIDE_PATH,
    PROTECTED_PATH,
    SHELL_CONSTRUCT,
    Cause,
)
from allowminer.claude_code.rules import SHELL_TOOLS, parse_pattern
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.commands.stats.counts import UNCOVERED_COLUMNS, UncoveredCounts, read_uncovered
from allowminer.grants.requirements import RefusalCause
from allowminer.redaction import has_secret
from allowminer.replay.prompts import CallGroup, UncoveredCalls
from allowminer.shell.parser import parse_shell
from allowminer.shell.syntax import get_program_name

UNNAMED = "(unnamed)"

_CAUSE_PRIORITY: tuple[Cause, ...] = (
    ASK_RULE,
    BY_SANDBOX,
    PROTECTED_PATH,
    SHELL_CONSTRUCT,
    FILE_WRITE,
    OUTSIDE_PATH,
    NO_RULE,
)
_CAUSE_BY_HOOK_REFUSAL: dict[RefusalCause, str] = {
    "not understood": "not understood",
    "risky command": "risky command",
    "path": "forbidden path",
    "restriction": "restriction",
    "out of bounds": "beyond a grant",
}
_SETUP_COMMANDS = frozenset(["cd", "echo", "export", "set"])


class UncoveredShare(NamedTuple):
    name: str  # of a cause, a program or a tool
    uncovered: UncoveredCounts


def count_shares(frame: pd.DataFrame, column: str) -> list[UncoveredShare]:
    """Return the uncovered calls for each value of `column`, the largest count first."""
    sums = frame.groupby(column, observed=True)[UNCOVERED_COLUMNS].sum()
    rows = sums[sums.any(axis="columns")].itertuples()
    shares = [UncoveredShare(str(row.Index), read_uncovered(row)) for row in rows]
    return sorted(shares, key=lambda share: (-share.uncovered.total, share.name))


def attribute_calls(uncovered: UncoveredCalls) -> Iterator[tuple[str, str]]:
    """Yield the cause and the program of each replayed call: empty unless it is uncovered."""
    has_hook = uncovered.workspace.policy is not None
    attributions = {
        group.result: (attribute_cause(group, has_hook=has_hook), _find_blocking_program(group))
        for group in uncovered.groups
    }
    for call, result in uncovered.replayed:
        if call.outcome == "ran" and result in attributions:
            cause, blocking_program = attributions[result]
            yield cause, _resolve_program(call, blocking_program)
        else:
            yield "", ""


def attribute_cause(group: CallGroup, *, has_hook: bool) -> str:
    """Return the cause of `group`; of several, the one that is hardest to remove.

    With `has_hook`, the reason for the hook's silence replaces the reason that no rule matches.
    """
    causes = {blocker.cause for blocker in group.result.blockers}
    if any(missing.tool in ("Read", "Edit") for missing in group.missing):
        causes.add(OUTSIDE_PATH)
    cause = min(causes.intersection(_CAUSE_PRIORITY), key=_CAUSE_PRIORITY.index, default=NO_RULE)
    if not has_hook or cause in (ASK_RULE, BY_SANDBOX, PROTECTED_PATH):
        return cause
    if group.result.hook_requirements is not None:
        return "no grant"
    refusal = group.result.hook_refusal
    return _CAUSE_BY_HOOK_REFUSAL.get(refusal, cause) if refusal else cause


def attribute_program(call: ToolCall, group: CallGroup) -> str:
    return _resolve_program(call, _find_blocking_program(group))


def _resolve_program(call: ToolCall, blocking_program: str | None) -> str:
    if call.tool not in ("Bash", "Monitor"):
        return call.tool
    return blocking_program or _find_first_program(call.subject) or UNNAMED


def _find_blocking_program(group: CallGroup) -> str | None:
    """Return the program that an ask rule names, or else the first that has no allow rule."""
    texts = []
    for rule in group.result.rules:
        if rule.kind == "ask" and rule.tool in SHELL_TOOLS:
            texts.append(parse_pattern(rule.content).head)
    for missing in group.missing:
        if missing.tool == "Bash":
            texts.append(missing.action or missing.example)
    for text in texts:
        name = _find_first_program(text)
        if name and name not in _SETUP_COMMANDS:
            return name
    return None


@lru_cache(maxsize=4096)
def _find_first_program(text: str) -> str | None:
    """Return the first program in `text`. `_SETUP_COMMANDS` count only if nothing else runs."""
    commands = [wrappers.strip_wrappers(command.words) for command in parse_shell(text).commands]
    programs = [words[0] for words in commands if words]
    if not programs:
        return None
    word = next((word for word in programs if word.text not in _SETUP_COMMANDS), programs[0])
    if word.has_expansion:
        return None
    if "/" in word.text and has_secret(word.text):
        return None  # the last part of a secret would no longer be recognised, and so not masked
    return get_program_name(word.text)
