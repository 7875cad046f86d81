"""Reads a file of the repository's default branches, whichever branch is checked out.

The hook needs it at every call, so git's answer is cached until one of those branches moves.
"""

import os
import re

from allowminer.cache import read_cache, write_cache
from allowminer.git import worktrees
lazy from allowminer.errors import UserError
lazy from allowminer.git import runner

COMMON_DEFAULT_BRANCHES = ("main", "master")
TIMEOUT_SECONDS = 1.0  # the safeguards need the rest of the hook's time
_PACKED_REFERENCE_FILES = ("packed-refs", "reftable/tables.list")


def read_default_branch_files(
    root: str, path: str, cache_directory: str, *, updates_cache: bool
) -> list[bytes]:
    """Return the distinct contents of `path` on the local and remote default branches of `root`.

    Raise UserError if git cannot be started, or does not answer within `TIMEOUT_SECONDS`.
    """
    git_directory = worktrees.find_git_dir(root)
    if not git_directory:
        return []
    references = _list_references(git_directory)
    versions = [_read_file(git_directory, name) for name in references]
    versions += [_format_file_version(git_directory, name) for name in _PACKED_REFERENCE_FILES]
    if not any(versions):
        return []
    stamp = [git_directory, path, *references, *versions]
    cache_name = f"default-branches-{os.stat(git_directory).st_ino}"
    if cached := read_cache(cache_directory, cache_name, stamp):
        return list(cached[path])
    names = "".join(f"{reference}:{path}\n" for reference in references)
    result = runner.run_git(
        root, "cat-file", "--batch", stdin=os.fsencode(names), timeout=TIMEOUT_SECONDS
    )
    if result.exit_code is None:
        raise UserError(f"Cannot read {path} of the default branch: {result.error}.")
    contents = _parse_blobs(result.stdout)
    if updates_cache and result.succeeded:
        write_cache(cache_directory, cache_name, stamp, {path: contents})
    return contents


def _list_references(git_directory: str) -> list[str]:
    """Return the references that are default branches if they exist."""
    lines = _read_file(git_directory, "config").splitlines()
    remotes = [line.split('"')[1] for line in lines if line.startswith('[remote "')]
    namespaces = [f"refs/remotes/{remote}" for remote in dict.fromkeys(["origin", *remotes])]
    targets = [
        _read_file(git_directory, f"{namespace}/HEAD").partition(f"ref: {namespace}/")[2].strip()
        for namespace in namespaces
    ]
    names = sorted(set(filter(None, targets))) or COMMON_DEFAULT_BRANCHES
    return [
        *(f"{namespace}/{name}" for namespace in namespaces for name in ("HEAD", *names)),
        *(f"refs/heads/{name}" for name in names),
    ]


def _parse_blobs(output: bytes) -> list[bytes]:
    """Return the distinct blobs in `output`, which is that of `git cat-file --batch`."""
    blobs = []
    while output:
        header, _, output = output.partition(b"\n")
        if match := re.fullmatch(rb"\w+ (\w+) (\d+)", header):
            size = int(match[2])
            blobs += [output[:size]] * (match[1] == b"blob")
            output = output[size + 1 :]
    return list(dict.fromkeys(blobs))


def _read_file(directory: str, name: str) -> str:
    """Return the content of the file `name` in `directory`, or "" if it is unreadable."""
    try:
        with open(os.path.join(directory, name), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _format_file_version(directory: str, name: str) -> str:
    """Return a text that changes when git replaces the file `name`, or "" if it is missing."""
    try:
        status = os.stat(os.path.join(directory, name))
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
