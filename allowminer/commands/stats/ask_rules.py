"""Determines whether the prompts that an ask rule causes are justified."""

from collections.abc import Sequence

from allowminer.claude_code.rules import Rule
from allowminer.heuristics.file_types import is_secret_file
from allowminer.replay.prompts import CallGroup
from allowminer.rules.saved_guards import find_guarded_rules
from allowminer.shell.parser import parse_shell
from allowminer.workspace import Workspace


def find_reason_to_keep(
    workspace: Workspace, rule: Rule, groups: Sequence[CallGroup], rejection_count: int
) -> str | None:
    """Return the reason to keep the ask `rule`, or None. `groups` hold the calls it matches."""
    if rule.source.scope == "managed":
        return "Managed settings hold this ask rule, so only an administrator can change it."
    if rejection_count:
        return f"Keep this ask rule: you rejected {rejection_count:,} of the calls that it matches."
    if guards := find_guarded_rules(rule, workspace.permissions.rules, workspace.analyzer):
        guard = guards[0]
        return f"Keep this ask rule: it guards {guard.allow.text} from a use that {guard.reason}."
    if _has_dangerous_match(workspace, rule, groups):
        return "Keep this ask rule: it holds back something dangerous."
    return None


def _has_dangerous_match(workspace: Workspace, rule: Rule, groups: Sequence[CallGroup]) -> bool:
    if rule.tool != "Bash":
        return workspace.rater.rate_saved_rule(rule).risk == "dangerous"
    for session_directory, text in {
        (call.session_directory, call.subject) for group in groups for call in group.ran
    }:
        bash = workspace.assume_directory(session_directory).client.bash
        for command in filter(bash.find_restriction, parse_shell(text).commands):
            if any(is_secret_file(word.text) for word in command.words):
                return True
            if workspace.analyzer.resolve_command(command).rating.risk == "dangerous":
                return True
    return False
