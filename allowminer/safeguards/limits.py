"""Finds the `never-run` and `never-push` lines of the policy that apply to a command."""

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import BashCall, get_command_name
from allowminer.grants.grant import Grant
from allowminer.grants.limit_matching import find_limit_requirements
from allowminer.grants.requirements import Requirement
lazy from allowminer.evidence.push_updates import list_pushed_branches


def find_broken_limits(
    limits: list[Grant], command: ExecutedCommand, call: BashCall, analyzer: Analyzer
) -> list[str]:
    """Return a phrase for each of `limits` that applies to `command`."""
    pushes = _list_pushes(command, call) if get_command_name(command) == "git push" else set()
    return [
        f"would do what your policy line `{requirement.grant.text}` excludes"
        for requirement in find_limit_requirements(limits, [command], pushes, analyzer)
    ]


def _list_pushes(push: ExecutedCommand, call: BashCall) -> set[Requirement]:
    """Return a requirement for each branch that `push` changes, whatever its options."""
    return {
        Requirement("push-branches", remote, branch=branch)
        for remote, branch in list_pushed_branches(push, call)
    }
