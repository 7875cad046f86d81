"""Detects a new allow rule that bypasses an ask or deny rule through another spelling."""

from collections.abc import Iterator, Sequence

from allowminer.analysis.result import AnalysisContext
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.grants.user_rules import find_restriction
from allowminer.shell.parser import parse_single_command
from allowminer.workspace import Workspace


def find_bypassed_restriction(
    workspace: Workspace, rule: Rule, guards: Sequence[Rule] = ()
) -> Rule | None:
    """Return the ask or deny rule on a command that `rule` allows despite `guards`, if any.

    The client compares text, so it allows `uv run pytest` despite a rule that denies `pytest *`.
    """
    bash = workspace.client.bash
    if rule.tool != "Bash" or not rule.content or not bash.restriction_index:
        return None
    for text in _generate_probe_commands(workspace, rule):
        for command in workspace.analyzer.analyze(
            text, AnalysisContext(workspace.session_directory)
        ).iter_commands():
            restriction = find_restriction(command, bash, workspace.analyzer)
            if restriction and _is_allowed(workspace, text, [rule, *guards]):
                return restriction
    return None


def _is_allowed(workspace: Workspace, text: str, new_rules: list[Rule]) -> bool:
    return (
        PermissionEvaluator(workspace.permissions.add_rules(new_rules))
        .evaluate_call("Bash", text)
        .verdict
        == "allow"
    )


def _generate_probe_commands(workspace: Workspace, rule: Rule) -> Iterator[str]:
    """Yield the prefix of `rule`, alone and with the arguments of each restriction on it."""
    pattern = parse_pattern(rule.content)
    head = pattern.head.strip()
    yield head
    if pattern.is_exact:
        return
    rule_actions, _ = _split_actions_and_arguments(workspace, head)
    for other in workspace.permissions.rules:
        if other.kind != "allow" and other.tool == "Bash" and other.content:
            text = "".join(parse_pattern(other.content).chunks)
            actions, arguments = _split_actions_and_arguments(workspace, text)
            if arguments and actions == rule_actions:
                yield f"{head} {arguments}"


def _split_actions_and_arguments(workspace: Workspace, text: str) -> tuple[tuple[str, ...], str]:
    if not (command := parse_single_command(text)):
        return (), ""
    invocation = workspace.analyzer.resolve_command(command)
    words = [word.raw for word in (*command.assignments, *command.words)]
    return invocation.actions, " ".join(words[invocation.action_length :])
