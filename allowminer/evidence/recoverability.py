"""Answers "would data be lost?" for files.

A file is recoverable if git holds its present content, if the session created it, or if it is
output that a tool regenerates.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import PurePath

from allowminer.analysis.result import TOKEN, ExecutedCommand
from allowminer.catalog import outputs
from allowminer.evidence import file_status
from allowminer.evidence.call import (
    BashCall,
    get_command_name,
    has_succeeded_before,
    is_in_container,
)
from allowminer.evidence.file_effects import (
    FileEffect,
    iter_file_effects,
    list_moved_paths,
    list_paths,
)
from allowminer.evidence.session_files import SessionFiles
from allowminer.git import worktrees
from allowminer.heuristics.file_types import is_secret_file
from allowminer.heuristics.keywords import has_data_name, is_named_like_log_of
from allowminer.path_utils import is_subpath, to_posix_path

MAX_PATHSPECS = 200


def find_unrecoverable_files(path: str, call: BashCall) -> list[str]:
    """Return the absolute paths of the files at or below `path` that nothing would bring back."""
    if not call.check_filesystem:
        return []
    root = _resolve_parent(os.path.join(call.cwd, path))
    return _exclude_recoverable(list(file_status.iter_files(root)), [root], call, is_declared=False)


def find_file_losses(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return a phrase for each kind of effect by which `command` destroys unrecoverable files.

    The commands of its scripts are not included.
    """
    if not call.check_filesystem or is_in_container(command):
        return []
    is_in_task = any(source.kind != "inline" for source in command.sources)
    earlier_commands = list(call.iter_preceding_commands(command))
    # One query for each group, however many paths a glob has expanded to.
    groups: dict[tuple[str, bool], tuple[list[str], list[str]]] = {}
    output_directories = set()
    for effect in dict.fromkeys(iter_file_effects(command)):
        if not is_in_task and _is_foreign_log(effect, command, call):
            effect = effect._replace(is_tool_output=False)
        key = effect.action, is_in_task or effect.is_tool_output
        files, roots = groups.setdefault(key, ([], []))
        for root in _resolve_targets(effect):
            if effect.is_output_directory:
                output_directories.add(root)
            if not _is_edit(effect, root, earlier_commands, call):
                roots.append(root)
                if not _is_moved_away(root, command, earlier_commands):
                    files += _list_affected_files(effect, root)
                for source in _iter_moved_sources(root, earlier_commands):
                    roots.append(source)
                    files += file_status.iter_files(source)
    phrases = []
    for (action, is_declared), (files, roots) in groups.items():
        lost = _exclude_recoverable(files, roots, call, output_directories, is_declared=is_declared)
        if lost:
            phrases.append(_describe_loss(action, lost, call))
    return phrases


def _is_foreign_log(effect: FileEffect, command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `effect` replaces a log that neither this session nor `command` wrote."""
    if not effect.is_tool_output or not effect.path.endswith(".log"):
        return False
    session = SessionFiles(call.transcript_path)
    if not os.path.isfile(effect.path) or session.is_modified(effect.path):
        return False
    words = [word for stage in (command, *command.stdin.piped_from) for word in stage.words]
    return not is_named_like_log_of(os.path.basename(effect.path), " ".join(words))


def _exclude_recoverable(
    files: Sequence[str],
    roots: Sequence[str],
    call: BashCall,
    output_directories: Collection[str] = (),
    *,
    is_declared: bool,
) -> list[str]:
    """Return the unrecoverable ones of `files`, each of which is at or below one of `roots`."""
    find_checkout = cache(worktrees.find_checkout_root)
    files_by_checkout: dict[str | None, list[str]] = {}
    for path in dict.fromkeys(files):
        files_by_checkout.setdefault(find_checkout(os.path.dirname(path)), []).append(path)
    session = SessionFiles(call.transcript_path)
    own_repositories = {os.path.realpath(f"{checkout}/.git") for checkout in call.checkouts}
    lost_files = []
    for checkout, paths in files_by_checkout.items():
        tracked = {}
        if checkout:
            pathspecs = [root for root in roots if _contains(checkout, root)]
            is_narrow = len(pathspecs) == len(roots) <= MAX_PATHSPECS
            tracked = file_status.read_index_status(checkout, pathspecs if is_narrow else [])
        lost_files += [path for path in paths if tracked.get(path) is False]
        untracked = [path for path in paths if path not in tracked]
        for path in file_status.exclude_output(
            untracked,
            checkout,
            is_declared=is_declared,
            declared_outputs=roots if is_declared else (),
            output_directories=output_directories,
        ):
            # The user, not the session, supplies the secrets of a file that the session created.
            is_irreplaceable = path in own_repositories or is_secret_file(path)
            if is_irreplaceable or not session.is_created(path):
                lost_files.append(path)
    return sorted(lost_files)


def _resolve_targets(effect: FileEffect) -> list[str]:
    """Return the real paths that `effect` applies to. A write follows a final symlink."""
    matches = file_status.expand_pattern(effect.path.replace(TOKEN, "[0-9]*"))
    return list(map(os.path.realpath if effect.action == "overwrite" else _resolve_parent, matches))


def _resolve_parent(path: str) -> str:
    """Return `path` with its symlinks resolved, except a final one with no trailing slash."""
    if not os.path.islink(path):
        return os.path.realpath(path)
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _is_edit(
    effect: FileEffect, path: str, earlier_commands: Sequence[ExecutedCommand], call: BashCall
) -> bool:
    """Return whether `effect` replaces the file at `path` with a new version of itself."""
    if effect.action != "overwrite" or not os.path.isfile(path):
        return False
    if effect.is_tool_output and outputs.is_log(path):
        if checkout := worktrees.find_checkout_root(path):
            return not outputs.is_stored_log(path, checkout)
        return SessionFiles(call.transcript_path).is_modified(path)
    if effect.is_authored and (checkout := worktrees.find_checkout_root(path)):
        return file_status.is_tracked_file(checkout, path)
    # As in `jq . a.json > new.json && mv new.json a.json`, or a backup that is restored.
    sources = set(map(os.path.realpath, effect.sources))
    return any(
        sources.intersection(map(os.path.realpath, list_paths(other, "write")))
        and path in _list_inputs(other)
        and not _may_select_rows(other, path)
        for other in earlier_commands
    )


def _may_select_rows(command: ExecutedCommand, path: str) -> bool:
    """Return whether `command` may write only a part of the file at `path`, as `head` does."""
    names = {get_command_name(stage) for stage in (command, *command.stdin.piped_from)}
    is_copy = names <= {"cp", "mv", "cat"}
    return not is_copy and (has_data_name(path) or not names.isdisjoint(("head", "tail", "shuf")))


def _list_inputs(command: ExecutedCommand) -> list[str]:
    """Return the real paths that `command` and the earlier stages of its pipeline read."""
    paths = list(map(os.path.realpath, list_paths(command, "read")))
    return paths + [path for stage in command.stdin.piped_from for path in _list_inputs(stage)]


def _is_moved_away(
    root: str, command: ExecutedCommand, earlier_commands: Sequence[ExecutedCommand]
) -> bool:
    """Return whether `command` runs only after a successful move of `root`."""
    return any(
        _contains(_resolve_parent(path), root)
        for other in earlier_commands
        if has_succeeded_before(other, command)
        for path in list_moved_paths(other)
    )


def _list_affected_files(effect: FileEffect, root: str) -> list[str]:
    """Return the existing files at or below `root` that `effect` destroys."""
    is_directory = os.path.isdir(root)
    if is_directory and not effect.is_recursive:
        return []
    files = list(file_status.iter_files(root))
    if effect.name_patterns:
        patterns = [f"**/{pattern}" for pattern in effect.name_patterns]
        return [path for path in files if any(map(PurePath(path).full_match, patterns))]
    if effect.sources and is_directory:
        return [
            path
            for path in files
            if any(os.path.lexists(source + path[len(root) :]) for source in effect.sources)
        ]
    return files


def _iter_moved_sources(root: str, earlier_commands: Sequence[ExecutedCommand]) -> Iterator[str]:
    """Yield the present paths of what `earlier_commands` move to, below or above `root`."""
    roots = [root]
    for other in reversed(earlier_commands):
        sources = list(map(_resolve_parent, list_moved_paths(other)))
        targets = list(map(os.path.realpath, list_paths(other, "write"))) if sources else []
        moved_paths = {
            source + path[len(target) :] if _contains(target, path) else source
            for source, target, path in product(sources, targets, roots)
            if _contains(path, target) or _contains(target, path)
        }
        roots += moved_paths.difference(roots)
        yield from moved_paths


def _contains(directory: str, path: str) -> bool:
    return is_subpath(to_posix_path(path), to_posix_path(directory))


def _describe_loss(action: str, files: Sequence[str], call: BashCall) -> str:
    name = files[0].removeprefix(os.path.realpath(call.cwd) + os.sep)
    other_count = len(files) - 1
    others = f" and {other_count:,} more file{'s' * (other_count > 1)}" if other_count else ""
    return f"would {action} {name}{others}, which git cannot restore"
