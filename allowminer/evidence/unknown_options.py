"""Finds arguments whose effect on a file the catalog does not state."""

import os
from collections.abc import Iterator
from itertools import pairwise

from allowminer.analysis import filesystem
from allowminer.analysis.result import ExecutedCommand, PathUse, flatten_commands, is_known
from allowminer.catalog.unlisted_options import (
    CONVENTIONAL_OPTIONS,
    iter_possible_values,
    iter_unlisted_options,
)
from allowminer.evidence.call import BashCall, get_arguments, get_category, get_effective_cwd
from allowminer.evidence.errors import UnsafePathError
from allowminer.git import worktrees
from allowminer.heuristics.directories import find_temporary_directory
from allowminer.heuristics.keywords import is_output_option_name
from allowminer.path_utils import is_subpath, to_posix_path
lazy from allowminer.evidence.file_status import is_task_output
lazy from allowminer.evidence.recoverability import find_unrecoverable_files


def find_unknown_options(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return a phrase for each argument file, and each unlisted option that is given a path.

    The commands in the scripts of `command` are included. Commands that are not rated safe are
    skipped, since their grants have their own lists of options.
    """
    if not call.check_filesystem:
        return []
    return [
        phrase
        for inner in flatten_commands([command])
        if inner.residual_risk.is_safe or inner.residual_risk.is_partial_check
        for phrase in _iter_phrases(inner, call)
    ]


def list_overwritten_paths(command: ExecutedCommand, call: BashCall) -> list[PathUse]:
    """Return the existing paths that options of the unknown program `command` name as output.

    Any other option may overwrite its value too, and a program that cannot be read its operands.
    Raise UnsafePathError if that would lose a file.
    """
    cwd, path_uses = get_effective_cwd(command), []
    for name, path in iter_possible_values(get_arguments(command)):
        real_path = filesystem.resolve_real_path(path, cwd) if is_known(path) else path
        if is_output_option_name(name):
            if not is_known(path) or (
                filesystem.exists(real_path)
                and not is_task_output(real_path, is_output_option=True)
            ):
                path_uses.append(PathUse(path, cwd, "write", filesystem.is_directory(path, cwd)))
        elif (
            name not in CONVENTIONAL_OPTIONS
            and filesystem.is_file(path, cwd)
            and find_unrecoverable_files(real_path, call)
        ):
            raise UnsafePathError(f"`{name}` may overwrite {path}, which git cannot restore")
    overwritten_words = [use.text for use in path_uses]
    if _is_opaque(command):
        word_pairs = pairwise(["", *get_arguments(command)])
        overwritten_words += [word for name, word in word_pairs if name not in CONVENTIONAL_OPTIONS]
    for word in overwritten_words if call.check_filesystem else ():
        if filesystem.is_file(word, cwd) and _is_only_copy(word, cwd, call):
            raise UnsafePathError(f"it may overwrite or print {word}, which git does not hold")
    return path_uses


def _is_opaque(command: ExecutedCommand) -> bool:
    """Return whether `command` runs a program whose text cannot be read, such as a binary."""
    if command.residual_risk.is_partial_check:
        return False
    if command.invocation.runs == "file":
        path = command.invocation.actions[0]
        return filesystem.read_text(path, get_effective_cwd(command)) is None
    return command.invocation.runs in (None, "unknown program")


def _is_only_copy(path: str, cwd: str, call: BashCall) -> bool:
    """Return whether the file at `path` is unrecoverable, and git has never held it."""
    path = filesystem.resolve_real_path(path, cwd)
    checkout = worktrees.find_checkout_root(path)
    return bool(find_unrecoverable_files(path, call)) and not (
        checkout and call.get_repository(checkout).is_tracked(path)
    )


def _iter_phrases(command: ExecutedCommand, call: BashCall) -> Iterator[str]:
    spec, runs = command.invocation.spec, command.invocation.runs
    # The arguments of a manifest's task are checked in the commands that receive them.
    if not spec or runs not in (None, "task") or (runs and spec.manifest):
        return
    words = get_arguments(command) if runs is None else _join_option_values(command)
    if not words:
        return
    cwd = get_effective_cwd(command)
    if get_category(command) not in ("unix", "git", "forge"):
        for word in words:
            if word[:1] == "@" and _may_be_argument_file(word[1:], cwd, command, call):
                yield f"`{spec.name}` may read more options from {word[1:]}"
    for name, value in iter_unlisted_options(words, spec):
        for path in _list_possible_paths(value or ""):
            if _is_path_at_risk(path, cwd, call):
                yield f"what `{spec.name} {name}` does with {path} is not known"


def _join_option_values(command: ExecutedCommand) -> tuple[str, ...]:
    """Return `--name=value` for each option of a task runner that has a value."""
    option_pairs = command.invocation.arguments.option_pairs
    return tuple(f"{name}={value}" for name, value in option_pairs if value)


def _may_be_argument_file(path: str, cwd: str, command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `path` is a file now, or an earlier command of `call` may create it."""
    return filesystem.is_file(path, cwd) or any(
        use.access == "write" and os.path.basename(use.text) == os.path.basename(path)
        for earlier in call.iter_commands_before(command)
        for use in earlier.paths
    )


def _list_possible_paths(value: str) -> list[str]:
    """Return `value` and its fields, as in `xml:report.xml` and `type=local,dest=site`."""
    fields = value.replace("=", ",").replace(":", ",").split(",") if "://" not in value else []
    return [path for path in dict.fromkeys([value, *fields]) if path and path != "/dev/null"]


def _is_path_at_risk(path: str, cwd: str, call: BashCall) -> bool:
    """Return whether `path` exists and is not build output, or is a new outside path."""
    real_path = filesystem.resolve_real_path(path, cwd)
    if filesystem.exists(real_path):
        return not is_task_output(real_path, is_output_option=True)
    checkouts = [to_posix_path(os.path.realpath(root)) for root in call.checkouts]
    if any(is_subpath(real_path, root) for root in checkouts):
        return False
    return find_temporary_directory(real_path, checkouts) is None
