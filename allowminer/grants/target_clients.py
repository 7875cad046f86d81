"""Chooses between `read-target` and the other grants for a client such as `ssh` or `docker`."""

from collections.abc import Callable

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import BashCall, get_command_name, is_in_container
from allowminer.grants.paths import PathApprover
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
lazy from allowminer.evidence.errors import UnsafePathError
lazy from allowminer.grants.targets.checker import check_target_read

# No other grant covers these clients, so `read-target` has the most useful reason for a refusal.
_TARGET_ONLY_COMMANDS = ("ssh", "psql", "mysql", "mariadb")


def check_client(
    command: ExecutedCommand,
    call: BashCall,
    remote_commands: list[ExecutedCommand],
    *,
    check_other_grants: Callable[[ExecutedCommand, BashCall], list[Requirement]],
    policy: Policy,
    analyzer: Analyzer,
    path_checker: PathApprover,
) -> list[Requirement]:
    """Return the requirements of `command`, with `read-target` where that grant covers it.

    The commands that it runs on a target are appended to `remote_commands`.
    """
    requirements, refusal = [], None
    try:
        if is_in_container(command) and command.invocation.runs == "shell text":
            raise ApprovalRefusedError("not understood", "it runs shell text in a container")
        requirements = check_other_grants(command, call)
        if all(grant.kind != "read-target" for grant in policy.grants):
            return requirements
    except (ApprovalRefusedError, UnsafePathError) as error:
        refusal = error
    try:
        requirement, inner_commands = check_target_read(command, call, analyzer)
    except ApprovalRefusedError:
        if not refusal:
            return requirements
        if get_command_name(command) in _TARGET_ONLY_COMMANDS:
            raise
        raise refusal from None
    remote_commands += inner_commands
    if not refusal and (
        requirement.grant not in policy.grants or not policy.find_unmet_requirements(requirements)
    ):
        return requirements
    requirements = [requirement]
    for path_use in command.paths:
        if path_use.access in ("write", "list"):  # the others are paths on the target
            requirements += path_checker.compute_requirements(path_use, command, call)
    return requirements
