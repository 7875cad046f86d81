"""Scans a directory tree before it is copied, moved, searched or removed recursively."""

import os
import stat

from allowminer.evidence.errors import UnsafePathError
from allowminer.heuristics.file_types import is_secret_file

MAX_ENTRIES = 20_000


def check_directory_tree(root: str, *, reject_links: bool) -> None:
    """Raise UnsafePathError if `root` contains a secret, a checkout or another user's file.

    Links raise only with `reject_links`, because removing a link does not affect its target.
    """
    entry_count = 0
    for directory, subdirectories, files in os.walk(root, onerror=_handle_walk_error):
        entry_count += len(subdirectories) + len(files)
        if entry_count > MAX_ENTRIES:
            raise UnsafePathError(f"{root} holds more than {MAX_ENTRIES:,} files")
        is_bare_repository = "HEAD" in files and "objects" in subdirectories
        if is_bare_repository or ".git" in subdirectories or ".git" in files:
            raise UnsafePathError(f"{directory} is a git checkout")
        for name in (*subdirectories, *files):
            _check_entry(os.path.join(directory, name), reject_links=reject_links)


def _check_entry(path: str, *, reject_links: bool) -> None:
    status = os.lstat(path)
    if is_secret_file(path):
        raise UnsafePathError(f"{path} may hold a secret")
    if hasattr(os, "getuid") and status.st_uid != os.getuid():
        raise UnsafePathError(f"{path} belongs to another user")
    is_hard_link = stat.S_ISREG(status.st_mode) and status.st_nlink > 1
    if stat.S_ISLNK(status.st_mode) or is_hard_link:
        if reject_links:
            raise UnsafePathError(f"{path} is a link")
    elif not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
        raise UnsafePathError(f"{path} is no ordinary file")


def _handle_walk_error(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise UnsafePathError(f"{error.filename} cannot be looked into")
