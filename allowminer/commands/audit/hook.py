"""Reports the grants of the approving hook, and problems in its installation and policy."""

from collections.abc import Sequence
from typing import NamedTuple

from allowminer.claude_code.rules import SettingsSource
from allowminer.commands.audit.problems import AuditProblem
from allowminer.commands.audit.ratings import RatedRule
from allowminer.grants.grant import Grant
from allowminer.grants.policy import TEAM_FILE, get_policy_path, get_team_grants_path
from allowminer.grants.policy_lint import find_policy_problems
from allowminer.hook.status import find_team_problems
from allowminer.mining.hook_bypass import find_hook_bypass
from allowminer.registration.state import HookState
from allowminer.workspace import Workspace


class HookReport(NamedTuple):
    state: HookState
    grants: tuple[Grant, ...]  # none unless the hook works


def build_hook_report(workspace: Workspace) -> HookReport:
    if workspace.policy is None:
        return HookReport(workspace.hook_state, ())
    return HookReport(workspace.hook_state, workspace.policy.grants)


def find_bypass_problems(workspace: Workspace, allows: Sequence[RatedRule]) -> list[AuditProblem]:
    """Return a problem for each team rule that bypasses the hook, if the user or team has it."""
    if workspace.policy is None and not workspace.team_grants.exists:
        return []
    problems = []
    for rated in allows:
        rule = rated.rule
        if rule.source.scope == "project" and (bypass := find_hook_bypass(rule, rated.workspace)):
            problems.append(AuditProblem("bypasses hook", rule.source, bypass.reason, rule=rule))
    return problems


def find_hook_problems(workspace: Workspace, state: HookState) -> list[AuditProblem]:
    problems = []
    if state.has_broken_program:
        problems.append(AuditProblem("hook", state.files[0].source, state.description))
    policy_file = SettingsSource("user", get_policy_path())
    for line, reason in find_policy_problems(workspace.root, workspace.approver):
        problems.append(
            AuditProblem("policy", policy_file, f"has the line `{line}`, which {reason}")
        )
    team_file = SettingsSource("project", get_team_grants_path(workspace.root))
    for line, reason in find_team_problems(workspace):
        text = reason if line == TEAM_FILE else f"has a fault: `{line}` {reason}"
        problems.append(AuditProblem("policy", team_file, text))
    return problems
