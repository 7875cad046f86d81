"""`allowminer hook status`: whether the hook works here, and what it may approve."""

from allowminer.claude_code.registered_hooks import iter_foreign_hook_paths
from allowminer.grants.adoption import AdoptionRecord, TeamDifference
from allowminer.grants.grant import Grant
from allowminer.grants.moved_projects import find_previous_entries
from allowminer.grants.policy import TEAM_FILE
from allowminer.grants.policy_lint import PolicyProblem, find_policy_problems
from allowminer.named_tuple import NamedTuple
from allowminer.registration.state import HookState, is_pre_tool_use_only, list_older_programs
from allowminer.workspace import Workspace


class HookStatusReport(NamedTuple):
    state: HookState
    grants: list[Grant]  # only the grants that can have an effect
    problems: list[PolicyProblem]
    other_hook_files: list[str]  # the files that register another hook
    is_blocked: bool  # another hook exists, and ours has no PermissionRequest entry
    team_restrictions: list[Grant]  # those of `grants` that only the team's file has
    team_difference: TeamDifference
    older_programs: list[str]  # the registered programs of earlier releases

    @property
    def needs_attention(self) -> bool:
        is_broken = bool(self.state.files) and not self.state.is_working
        may_ignore_team = bool(self.older_programs and self.team_restrictions)
        return is_broken or self.is_blocked or may_ignore_team or bool(self.problems)


def get_hook_status(workspace: Workspace) -> HookStatusReport:
    state = workspace.hook_state
    problems = find_policy_problems(workspace.root, workspace.approver)
    problems += find_team_problems(workspace)
    previous_entries = find_previous_entries(workspace.settings, require_evidence=True)
    for entry in previous_entries if state.is_working else ():
        reason = "may be where this project was: `allowminer suggest --hook` offers its lines"
        problems.append(PolicyProblem(entry.path, reason))
    ineffective_lines = {problem.line for problem in problems}
    grants = [
        grant for grant in workspace.stored_policy.grants if grant.text not in ineffective_lines
    ]
    other_hook_files = list(dict.fromkeys(iter_foreign_hook_paths(workspace.settings)))
    is_blocked = state.is_working and bool(other_hook_files) and is_pre_tool_use_only(state)
    personal_policy = workspace.personal_policy
    return HookStatusReport(
        state,
        grants,
        problems,
        other_hook_files,
        is_blocked,
        [grant for grant in grants if grant not in personal_policy.grants],
        AdoptionRecord(workspace.root).compare(workspace.team_grants, personal_policy),
        list_older_programs(state),
    )


def find_team_problems(workspace: Workspace) -> list[PolicyProblem]:
    """Return the faults of the team's file that keep the hook from approving."""
    problems = []
    for team in workspace.team_files:
        path = TEAM_FILE if team.path == workspace.team_grants.path else team.path
        if team.error:
            cause = team.error.replace(team.path, "the file")
            reason = f"cannot be used, so the hook approves nothing: {cause.removesuffix('.')}"
            problems.append(PolicyProblem(path, reason))
            continue
        for line, is_push_only in team.invalid_limits:
            reason = (
                f"in {path} is invalid. It may be meant as a limit, so the hook approves "
                f"{'no push' if is_push_only else 'nothing'} until it is corrected"
            )
            problems.append(PolicyProblem(line, reason))
    return list(dict.fromkeys(problems))
