"""Finds the commands that destroy work or not depending on a state of the files that is unknown.

It is unknown for a past call, and for a call whose check times out.
"""

import os

from allowminer.analysis.result import ExecutedCommand
from allowminer.catalog import outputs
from allowminer.evidence.call import BashCall, get_category
from allowminer.evidence.data_flow import list_written_paths
from allowminer.evidence.git_command import GitCommand, parse_git_command
from allowminer.heuristics.keywords import has_output_name
from allowminer.path_utils import resolve_path
from allowminer.safeguards.files import is_temporary_path, list_destructive_effects
lazy from allowminer.safeguards.services import may_destroy_service

_DISCARDING_SUBCOMMANDS = frozenset(
    """am branch checkout-index cherry-pick merge mv push read-tree rebase reflog reset restore
    revert rm submodule switch tag update-ref""".split()
)


def may_destroy_data(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `command` is destructive in some state. This scans no directory."""
    if _find_discarding_git_command(command, call):
        return True
    effects = list_destructive_effects(command, call._replace(check_filesystem=False))
    if not all(effect.is_tool_output for effect in effects):
        return True
    return not command.residual_risk.is_safe and may_destroy_service(command, call)


def find_possible_losses(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return a phrase for what the past `command` destroyed, unless git held it at the time.

    Output, temporary files and what the call itself wrote are left out.
    """
    if git := _find_discarding_git_command(command, call):
        return [f"may destroy work: `git {git.subcommand}` {command.residual_risk.reason}"]
    phrases = []
    for effect in list_destructive_effects(command, call):
        path = resolve_path(effect.path)
        name = path.removeprefix(f"{call.cwd}/")
        is_output = effect.is_output_directory or outputs.is_log(path) or has_output_name(name)
        if is_output or outputs.is_private_directory(path) or is_temporary_path(path, call):
            continue
        earlier_commands = call.iter_preceding_commands(command)
        if not any(path in list_written_paths(earlier) for earlier in earlier_commands):
            phrases.append(f"may {effect.action} {name}")
    return phrases


def _find_discarding_git_command(command: ExecutedCommand, call: BashCall) -> GitCommand | None:
    if get_category(command) != "git" or command.residual_risk.risk != "dangerous":
        return None
    git = parse_git_command(command, call)
    return git if git and _is_discarding(git, call) else None


def _is_discarding(git: GitCommand, call: BashCall) -> bool:
    """Return whether `git`, which the catalog rates dangerous, has a form that can destroy work."""
    match git.subcommand, *git.operands[:1]:
        case ("stash", "drop" | "clear") | ("worktree", "remove"):
            return True
        case ("checkout", *_):  # a plain name is more often a branch than a path
            has_path = any(
                name == "."
                or os.path.splitext(name)[1][1:].isalpha()
                or (call.check_filesystem and os.path.lexists(os.path.join(git.directory, name)))
                for name in git.operands
            )
            return has_path or bool(git.separated_paths) or git.has_option("-f", "--force", "-B")
        case ("clean", *_):
            return not git.has_option("-n", "--dry-run")
    return git.subcommand in _DISCARDING_SUBCOMMANDS
