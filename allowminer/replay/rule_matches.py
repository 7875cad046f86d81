"""Matches allow rules against past calls, whether or not they are the rules that decide."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

from allowminer.claude_code.permissions.decision import (
    FILE_WRITE,
    NO_RULE,
    OUTSIDE_PATH,
    DecisionPart,
)
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.permissions.path_patterns import anchor_path_pattern, match_path_pattern
from allowminer.claude_code.permissions.tools import FILE_ACCESS, match_tool_call
from allowminer.claude_code.rules import DIRECTORY_KEY, SHELL_TOOLS, Rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.parallel import ProgressCallback, parallel_starmap
from allowminer.path_utils import is_subpath
from allowminer.workspace import Workspace

_RECORDED_TOOLS = frozenset(
    [*SHELL_TOOLS, *FILE_ACCESS, DIRECTORY_KEY, "WebFetch", "WebSearch", "Skill"]
)


class PartMatch(NamedTuple):
    """One part of a call that prompts, and each rule that would allow it."""

    rules: frozenset[Rule]
    command: str = ""  # its text, if it is a shell command that one of the rules allows


def is_recorded(rule: Rule) -> bool:
    """Return whether transcripts record the calls that `rule` applies to."""
    return rule.tool in _RECORDED_TOOLS or rule.tool.startswith("mcp__")


def match_rules_by_part(
    workspace: Workspace, rules: Iterable[Rule], calls: Sequence[ToolCall]
) -> list[tuple[PartMatch, ...]]:
    """Return, for each call, its parts that prompt in manual mode, each with its matching `rules`.

    An ask rule among `rules` is a guard: no rule matches a command that it restricts.
    """
    return _match_calls(
        partial(_RuleMatcher, workspace, tuple(rules), use_current_rules=True), calls
    )


def group_calls_by_rule(
    workspace: Workspace,
    rules: Iterable[Rule],
    calls: Sequence[ToolCall],
    progress: ProgressCallback | None = None,
) -> dict[Rule, list[ToolCall]]:
    """Map each allow rule to the `calls` in which it matches a part that prompts without rules."""
    allows = tuple(dict.fromkeys(rule for rule in rules if rule.kind == "allow"))
    if not allows:
        return {}
    matched_calls: dict[Rule, list[ToolCall]] = defaultdict(list)
    matches = _match_calls(
        partial(_RuleMatcher, workspace, allows, use_current_rules=False), calls, progress
    )
    for call, parts in zip(calls, matches, strict=True):
        for rule in {rule for part in parts for rule in part.rules}:
            matched_calls[rule].append(call)
    return dict(matched_calls)


def _match_calls(
    factory: partial[_RuleMatcher],
    calls: Sequence[ToolCall],
    progress: ProgressCallback | None = None,
) -> list[tuple[PartMatch, ...]]:
    keys = [(call.tool, call.subject, call.cwd, call.session_directory) for call in calls]
    distinct = list(dict.fromkeys(keys))
    matches = dict(zip(distinct, parallel_starmap(factory, distinct, progress), strict=True))
    return [matches[key] for key in keys]


class _RuleMatcher:
    def __init__(
        self, workspace: Workspace, rules: tuple[Rule, ...], *, use_current_rules: bool
    ) -> None:
        self._workspace = workspace.assume_mode("default").enable_prompts()
        self._use_current_rules = use_current_rules
        self._get_client = cache(self._create_client)
        client = self._build_client_with_rules(self._workspace, rules)
        self._bash = client.bash
        self._powershell = client.powershell
        allows = [rule for rule in rules if rule.kind == "allow"]
        self._non_shell_rules = [rule for rule in allows if rule.tool not in SHELL_TOOLS]

    def __call__(self, tool: str, subject: str, cwd: str, directory: str) -> tuple[PartMatch, ...]:
        client = self._get_client(directory)
        blocking = client.evaluate_call(
            tool, subject, client.paths.select_replay_cwd(cwd), is_recorded=True
        ).blocking_parts
        if not blocking:
            return ()
        call_rules = self._match_whole_call(tool, subject)
        matches = []
        for part in blocking:
            rules = self._match_part(tool, part, client)
            command = part.text if rules and part.command else ""
            matches.append(PartMatch(frozenset([*rules, *call_rules]), command))
        return tuple(matches)

    def _create_client(self, session_directory: str) -> PermissionEvaluator:
        workspace = self._workspace.assume_directory(session_directory)
        return (
            workspace.client
            if self._use_current_rules
            else self._build_client_with_rules(workspace, ())
        )

    @staticmethod
    def _build_client_with_rules(
        workspace: Workspace, rules: tuple[Rule, ...]
    ) -> PermissionEvaluator:
        return PermissionEvaluator(workspace.permissions._replace(rules=rules, directories=()))

    def _match_whole_call(self, tool: str, subject: str) -> list[Rule]:
        if tool in ("Bash", "Monitor"):
            blanket = [self._bash.whole_tool_rule] if self._bash.whole_tool_rule else []
            return [*self._bash.allow_index.find_exact(subject.strip()), *blanket]
        if tool == "PowerShell":
            return self._powershell.allow_index.find_exact(subject)
        return [rule for rule in self._non_shell_rules if match_tool_call(rule, tool, subject)]

    def _match_part(self, tool: str, part: DecisionPart, client: PermissionEvaluator) -> list[Rule]:
        if part.cause not in (NO_RULE, OUTSIDE_PATH, FILE_WRITE):
            return []
        if part.path:
            return [rule for rule in self._non_shell_rules if _allows_path(rule, part, client)]
        shell = self._powershell if tool == "PowerShell" else self._bash
        if part.command and not shell.find_restriction(part.command):
            return shell.find_allow_rules(part.command)
        return []


def _allows_path(rule: Rule, part: DecisionPart, client: PermissionEvaluator) -> bool:
    paths = client.paths
    if rule.tool == DIRECTORY_KEY:
        return is_subpath(part.path, paths.resolve(rule.content, paths.root))
    tools = ("Read", "Edit") if part.access == "read" else ("Edit",)
    if rule.tool not in tools:
        return False
    return not rule.content or match_path_pattern(
        anchor_path_pattern(rule, paths.root, paths.home), part.path
    )
