"""Finds the files that a command destroys, as opposed to the edits that are everyday work."""

import os

from allowminer import config_paths
from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import BashCall, get_command_name, is_in_container
from allowminer.evidence.errors import UnsafePathError
from allowminer.evidence.file_effects import FileEffect, iter_file_effects
from allowminer.heuristics.directories import find_temporary_directory
from allowminer.heuristics.file_types import is_secret_file
from allowminer.heuristics.keywords import has_data_name
from allowminer.path_utils import is_subpath, resolve_path, to_posix_path
lazy from allowminer.evidence.recoverability import find_file_losses

# These replace a file with nothing, or with an old version.
_DISCARDING_COMMANDS = ("truncate", "dd", "shred", ":", "true", "git show", "git cat-file")
_PERSONAL_DIRECTORIES = tuple(
    "Desktop Documents Downloads Movies Music Pictures Videos .ssh".split()
)


def find_destroyed_files(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return the file losses of `command`, unless it only edits or writes temporary output."""
    effects = list_destructive_effects(command, call)
    if names := [name for effect in effects if (name := _describe_vital_tree(effect, call))]:
        return [f"would delete {names[0]}"]
    try:
        return find_file_losses(command, call) if effects else []
    except UnsafePathError as error:  # a directory is too large, or cannot be listed
        if all(effect.is_tool_output for effect in effects):
            raise
        return [f"may destroy files that could not be checked, because {error}"]


def list_destructive_effects(command: ExecutedCommand, call: BashCall) -> list[FileEffect]:
    """Return the removals and replacements of `command` on this machine that are not edits."""
    if is_in_container(command):
        return []
    return [effect for effect in iter_file_effects(command) if not _is_edit(effect, command, call)]


def _describe_vital_tree(effect: FileEffect, call: BashCall) -> str | None:
    """Return a name for the tree that `effect` deletes, if it holds the user's own files.

    Such a tree can be too large to scan before the hook's timeout.
    """
    if effect.action != "delete" or not effect.is_recursive or effect.name_patterns:
        return None
    if os.path.islink(effect.path):
        return None
    path, home = resolve_path(effect.path), to_posix_path(config_paths.get_home_dir())
    if is_subpath(home, path):
        return f"{path}, with everything in your home directory"
    if path in (f"{home}/{name}" for name in _PERSONAL_DIRECTORIES):
        return f"your directory {path}"
    for checkout in map(to_posix_path, call.checkouts):
        if is_subpath(checkout, path) and os.path.isdir(f"{checkout}/.git"):
            return f"the repository {checkout}"
    return None


def _is_edit(effect: FileEffect, command: ExecutedCommand, call: BashCall) -> bool:
    if effect.action != "overwrite":
        return False
    path = resolve_path(effect.path)
    if is_temporary_path(path, call):
        return True
    if is_secret_file(path) or has_data_name(path):
        return False
    if effect.sources:  # such as `mv app.ts.new app.ts`, or restoring a backup
        sources = map(resolve_path, effect.sources)
        return all(is_temporary_path(item, call) or item.startswith(f"{path}.") for item in sources)
    if get_command_name(command) in _DISCARDING_COMMANDS:
        return False
    checkouts = [root for root in call.checkouts if is_subpath(path, to_posix_path(root))]
    if not checkouts or not call.check_filesystem or not os.path.isfile(path):
        return bool(checkouts)
    # An ignored file is not source code, so replacing it is not an edit.
    return not call.get_repository(os.path.dirname(os.path.realpath(path))).is_ignored(
        os.path.realpath(path)
    )


def is_temporary_path(path: str, call: BashCall) -> bool:
    return bool(find_temporary_directory(path, [config_paths.get_home_dir(), *call.checkouts]))
