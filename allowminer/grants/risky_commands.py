"""Selects the grant for a command that is not safe by itself, and calls that grant's check."""

from collections.abc import Callable

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import (
    BashCall,
    get_category,
    get_command_name,
    get_effective_cwd,
    has_leading_options,
    has_only_base_risk,
    is_in_container,
)
from allowminer.grants.paths import PathApprover
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
lazy from allowminer.evidence.repository import Repository
lazy from allowminer.evidence.unknown_options import list_overwritten_paths
lazy from allowminer.grants import (
    installs,
    project_code,
    pull_requests,
    unknown_programs,
    vouched_tasks,
)
lazy from allowminer.grants.git_forms import find_git_requirement
lazy from allowminer.grants.push import check_push, is_leased_push
lazy from allowminer.grants.requests import check_requests
lazy from allowminer.grants.servers import check_server


class RiskyCommandChecker:
    def __init__(self, analyzer: Analyzer, path_checker: PathApprover) -> None:
        self._analyzer = analyzer
        self._path_checker = path_checker

    def check_command(self, command: ExecutedCommand, call: BashCall) -> list[Requirement]:
        """Return the requirements of `command` under the one grant that can cover it."""
        is_local_git = get_category(command) == "git" and get_command_name(command) != "git push"
        if is_local_git and (requirement := find_git_requirement(command, call, self._analyzer)):
            return [requirement]
        has_known_risk = has_only_base_risk(command) or (
            get_command_name(command) == "git push" and is_leased_push(command, self._analyzer)
        )
        is_direct = has_known_risk and not is_in_container(command)
        if is_direct and (check := _find_grant_check(command)):
            return check(command, call, call.get_repository(get_effective_cwd(command)))
        if is_direct and installs.is_install(command):
            requirements = installs.check_install(command, self._analyzer)
        elif is_direct and command.residual_risk.confidence == "server":
            requirements = check_server(command, call, self._analyzer)
        else:
            if command.scratch_risk or command.invocation.runs == "file":
                requirements = project_code.check_unverified_code(command, call, self._analyzer)
            else:
                requirements = unknown_programs.check_unknown_program(command, self._analyzer)
            requirements += self._check_output_options(command, call)
        return requirements + (check_requests(command) if command.requests else [])

    def check_task(
        self,
        command: ExecutedCommand,
        call: BashCall,
        set_requirements: list[Requirement],
        policy: Policy,
        *,
        can_vouch: bool,
    ) -> list[Requirement]:
        """Return the `vouch-for` requirement of `command`, or else those of the other grants."""
        task = vouched_tasks.find_vouchable_task(command, self._analyzer)
        if not task or not task.find_subject(policy):
            try:
                return set_requirements + self.check_command(command, call)
            except ApprovalRefusedError as error:
                if task and not can_vouch and task.is_named_in(policy):
                    reason = f"`{task.text}` {vouched_tasks.CHANGED_REASON}"
                    raise ApprovalRefusedError("risky command", reason) from error
                if not task or not can_vouch:
                    raise
        return [vouched_tasks.check_vouched_task(task, command, call, policy)]

    def _check_output_options(self, command: ExecutedCommand, call: BashCall) -> list[Requirement]:
        return [
            *self._path_checker.compute_requirements(path_use, command, call)
            for path_use in list_overwritten_paths(command, call)
        ]


def _find_grant_check(
    command: ExecutedCommand,
) -> Callable[[ExecutedCommand, BashCall, Repository], list[Requirement]] | None:
    """Return the check of the optional grant for a git or code host `command`, or None."""
    name = get_command_name(command)
    if name == "git push":
        return check_push
    if get_category(command) != "forge" or command.residual_risk.risk != "external":
        return None
    if has_leading_options(command):
        return None
    if name == "gh api":
        return pull_requests.check_api_call
    if name in pull_requests.ALLOWED_OPTIONS:
        return pull_requests.check_pull_request
    return None
