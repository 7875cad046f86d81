"""Paths as transcripts record them, which may be those of another machine or operating system.

Nothing here reads the filesystem. Results have forward slashes, on Windows too.
"""

import re

from allowminer import config_paths

_WINDOWS = re.compile(r"[A-Za-z]:[\\/]|\\\\[^\\]|//[^/]+/")
_HOME = re.compile(
    r"(?:(?:[a-z]:|/mnt/[a-z]|/var)?/(?:users|home)/[^/]+|/root)(?=/|$)", re.IGNORECASE
)


def is_windows(path: str) -> bool:
    return _WINDOWS.match(path) is not None


def is_absolute(path: str) -> bool:
    return "\0" not in path and (path.startswith("/") or is_windows(path))


def normalize_slashes(path: str) -> str:
    """Return `path` with forward slashes and no trailing slash."""
    if is_windows(path):
        path = path.replace("\\", "/")
    return path.rstrip("/") or path


def make_relative(path: str, directory: str) -> str | None:
    """Return `path` relative to `directory`: "." if they are equal, and None if it is outside."""
    path = normalize_slashes(path)
    prefix = normalize_slashes(directory).rstrip("/") + "/"
    head = (path + "/")[: len(prefix)]
    if head == prefix or (is_windows(prefix) and head.lower() == prefix.lower()):
        return path[len(prefix) :] or "."
    return None


def is_within(path: str, directory: str) -> bool:
    return make_relative(path, directory) is not None


def get_parent(path: str) -> str:
    return normalize_slashes(path).rpartition("/")[0]


def get_basename(path: str) -> str:
    return normalize_slashes(path).rpartition("/")[2]


def find_home(path: str) -> str | None:
    """Return the home directory that contains `path`, judging by the conventional locations."""
    if is_within(path, config_paths.get_home_dir()):
        return normalize_slashes(config_paths.get_home_dir())
    if match := _HOME.match(normalize_slashes(path)):
        return match[0]
    return None


def list_candidate_roots(initial_cwd: str) -> list[str]:
    """Return `initial_cwd` and its ancestors, innermost first, up to but not a home or a drive."""
    home = find_home(initial_cwd)
    directories = []
    directory = normalize_slashes(initial_cwd)
    while "/" in directory.rstrip("/") and not (home and is_within(home, directory)):
        directories.append(directory)
        directory = get_parent(directory)
    return directories
