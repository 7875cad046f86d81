"""Finds the policy entry of a project whose directory was renamed or moved.

Only entries whose directory no longer exists are candidates. An entry is this project's if the
history shows that the project was there, if `--also` names the path, or if the path is now a
symlink to the project. For a project with no entry, two of these weaker signs suffice: the same
directory name, sessions from the old path that resemble this project, and a local settings file
that registers the hook although no write here is recorded.

All of its grants and limits are then preselected, and the old entry is removed. With one weak sign
only its limits are preselected, its grants are offered, and the old entry stays. With no sign, only
its limits are offered, and only if this repository is older than the last write for that path.
"""

import math
import os
from collections.abc import Collection
from contextlib import suppress

from allowminer.claude_code.registered_hooks import find_files_with_hook
from allowminer.claude_code.settings.files import Settings
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.grants.grant import Grant, parse_grant, parse_limit
from allowminer.grants.limit_syntax import find_invalid_limit
from allowminer.grants.policy import load_policy_content
from allowminer.named_tuple import NamedTuple
from allowminer.storage.backups import iter_backups


class PreviousEntry(NamedTuple):
    """The lines stored under a path that this project had, or may have had."""

    path: str
    lines: tuple[str, ...]
    is_certain: bool

    @property
    def invalid_limit_lines(self) -> list[str]:
        return [line for line in self.lines if find_invalid_limit(line)]

    @property
    def grants(self) -> list[Grant]:
        """Its valid grants and limits."""
        valid_lines = [line for line in self.lines if not find_invalid_limit(line)]
        return [grant for line in valid_lines if (grant := parse_grant(line))]


def find_previous_entries(
    settings: Settings,
    checkouts: Collection[str] = (),
    possible_paths: Collection[str] = (),
    *,
    require_evidence: bool = False,
) -> list[PreviousEntry]:
    """Return the entries that may be this project's, of those whose directory no longer exists.

    `checkouts` are the paths that the history attributes to the project, and `possible_paths` those
    with only weak evidence. Unless `require_evidence`, the fallback is the limits of each entry
    that was in use while this repository existed.
    """
    current_key = worktrees.get_project_key(settings.root)
    projects: dict[str, list[str]] = load_policy_content()["projects"]
    certain_paths = {current_key, *map(os.path.realpath, checkouts)}
    possible_keys = set(map(os.path.realpath, possible_paths))
    orphans = [key for key, lines in projects.items() if lines and _is_orphan(key, current_key)]
    certain_keys = [key for key in orphans if os.path.realpath(key) in certain_paths]
    if certain_keys or not orphans:
        return [PreviousEntry(key, tuple(projects[key]), is_certain=True) for key in certain_keys]
    if current_key in projects:
        return [] if require_evidence else _find_lost_limits(projects, orphans, current_key)

    has_moved_hook = _has_moved_hook(settings, current_key)
    name = os.path.basename(current_key)
    scores = {
        key: has_moved_hook + (key in possible_keys) + (os.path.basename(key) == name)
        for key in orphans
    }
    likely_keys = [key for key in orphans if scores[key] >= 2]
    candidates = likely_keys or [key for key in orphans if scores[key]]
    if candidates or require_evidence:
        return [
            PreviousEntry(key, tuple(projects[key]), likely_keys == [key]) for key in candidates
        ]
    return _find_lost_limits(projects, orphans, current_key)


def _find_lost_limits(
    projects: dict[str, list[str]], orphans: list[str], current_key: str
) -> list[PreviousEntry]:
    """Return the limits that `current_key` lacks, of the `orphans` that may have preceded it.

    An orphan that was written while `current_key` had an entry is another project.
    """
    current_lines = projects.get(current_key, ())
    first_write_time = min(_get_write_times(current_key), default=math.inf)
    entries = []
    for key in orphans:
        lines = [
            line for line in projects[key] if _is_limit_line(line) and line not in current_lines
        ]
        last_write_time = max(_get_write_times(key), default=0)
        if lines and _get_creation_time(current_key) < last_write_time <= first_write_time:
            entries.append(PreviousEntry(key, tuple(lines), is_certain=False))
    return entries


def _is_limit_line(line: str) -> bool:
    return bool(parse_limit(line) or find_invalid_limit(line))


def _is_orphan(key: str, current_key: str) -> bool:
    """Return whether the directory `key` is gone, or is now a symlink to `current_key`."""
    if key == current_key or not os.path.isabs(key) or "*" in key:
        return False
    return not os.path.exists(key) or os.path.realpath(key) == current_key


def _has_moved_hook(settings: Settings, current_key: str) -> bool:
    """Return whether the local file registers the hook, though no backup is for `current_key`."""
    if not any(file.source.scope == "local" for file in find_files_with_hook(settings)):
        return False
    return not _get_write_times(current_key)


def _get_write_times(project_key: str) -> list[float]:
    """Return the times of the backups for `project_key`."""
    with suppress(UserError, OSError):  # a damaged backup is for `undo` to report
        backups = [backup for backup in iter_backups() if backup.root == project_key]
        return [os.path.getmtime(backup.directory) for backup in backups]
    return []


def _get_creation_time(root: str) -> float:
    """Return when the repository at `root` was created or cloned, or 0 if that is unknown."""
    with suppress(OSError):
        return os.path.getmtime(os.path.join(root, ".git", "description"))
    return 0
