"""Reads the settings files of a repository at a git ref and in the working tree."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from allowminer.errors import UserError
from allowminer.git import runner
from allowminer.grants.policy import TEAM_FILE as GRANTS_FILE
from allowminer.storage import jsonfile

SETTINGS_FILE = ".claude/settings.json"

FileRole = Literal["team", "local", "servers", "grants"]

# macOS and Windows ignore letter case, so the client would load `.Claude/Settings.json` there.
_ROLES: dict[str, FileRole] = {
    SETTINGS_FILE: "team",
    ".claude/settings.local.json": "local",
    ".mcp.json": "servers",
    GRANTS_FILE: "grants",
}


class FileVersions(NamedTuple):
    path: str  # relative to the repository root, with slashes
    role: FileRole
    directory: str  # on disk, where the sessions that load it start
    before: bytes | None  # None where there is no such file
    after: bytes | None


def read_file_versions(directory: str, ref: str) -> list[FileVersions]:
    """Return every settings file that a clone contains, or would contain once it is committed.

    An untracked local file is personal, and is excluded.
    """
    root = _find_repository_root(directory)
    commit = _resolve_commit(root, ref)
    committed = _list_paths(root, "ls-tree", "-r", "-z", "--name-only", commit)
    tracked = _list_paths(root, "ls-files", "-z", "--cached")
    untracked = _list_paths(root, "ls-files", "-z", "--others", "--exclude-standard")
    shared = _filter_settings_paths(tracked)
    versions = []
    for path in sorted(
        {SETTINGS_FILE, GRANTS_FILE, *shared, *_filter_settings_paths([*committed, *untracked])}
    ):
        role, prefix = _classify_path(path)
        if role == "grants" and prefix:
            continue  # the hook reads only the file at the root
        before = _read_committed_file(root, commit, path, ref)
        after = None
        if role != "local" or _is_tracked(root, path, tracked):
            after = _read_working_file(root, path, is_shared=path in shared)
        if before is not None or after is not None:
            start_directory = os.path.normpath(os.path.join(root, prefix))
            versions.append(FileVersions(path, role, start_directory, before, after))
    return versions


def _filter_settings_paths(paths: Iterable[str]) -> set[str]:
    settings_paths = set()
    for path in paths:
        lowercase_path = f"/{path.lower()}"
        if lowercase_path.endswith(tuple(f"/{name}" for name in _ROLES)):
            settings_paths.add(path)
        elif lowercase_path.endswith("/.claude"):  # a symlink to a directory
            settings_paths.update([f"{path}/settings.json", f"{path}/settings.local.json"])
    return settings_paths


def _classify_path(path: str) -> tuple[FileRole, str]:
    name = next(name for name in _ROLES if path.lower().endswith(name))
    return _ROLES[name], path[: -len(name)]


def _is_tracked(root: str, path: str, tracked: list[str]) -> bool:
    target = os.path.realpath(os.path.join(root, path))
    root_prefix = os.path.realpath(root) + os.sep
    return path in tracked or target.removeprefix(root_prefix).replace(os.sep, "/") in tracked


def _read_working_file(root: str, path: str, *, is_shared: bool) -> bytes | None:
    absolute_path = os.path.join(root, path)
    is_inside = os.path.realpath(absolute_path).startswith(os.path.realpath(root) + os.sep)
    if is_shared and not is_inside:
        raise UserError(f"Cannot judge {path}: it is a link that leads out of the repository.")
    return jsonfile.read_bytes(absolute_path)


def _read_committed_file(root: str, commit: str, path: str, ref: str) -> bytes | None:
    """Return the content of `path` at `commit`, or None if the commit has no such file.

    Any other failure raises, since treating it as empty would hide the rules removed since.
    """
    name = f"{path} at {ref}"
    if not path.isprintable():
        raise UserError(f"Cannot read {name}: its path holds a line break or a hidden character.")
    request = os.fsencode(f"{commit}:{path}\n")
    result = runner.run_git(root, "cat-file", "--batch", "--follow-symlinks", stdin=request)
    header, _, content = result.stdout.partition(b"\n")
    if result.succeeded and header.split()[1:2] == [b"blob"] and not header.endswith(b" missing"):
        if len(content) > jsonfile.MAX_BYTES:
            limit = jsonfile.MAX_BYTES >> 20
            raise UserError(f"Cannot read {name}: it is larger than the limit of {limit} MB.")
        return content[:-1]
    # Git also says `missing` of a file that the commit lists and the clone lacks.
    is_absent = header.endswith(b" missing") or header.startswith((b"dangling ", b"notdir "))
    if is_absent and not _is_listed(root, commit, path):
        return None
    raise UserError(
        f"Cannot read {name}: it is not a file in this clone, or is a link that leads out of it."
    )


def _find_repository_root(directory: str) -> str:
    """Return the repository root of `directory`, without resolving symlinks in that path."""
    result = runner.run_git(directory, "rev-parse", "--show-cdup")
    if result.exit_code is None:
        raise UserError(f"--base needs git, but {result.error}.")
    if not result.succeeded:
        raise UserError(f"--base needs a git repository at {directory}: {result.error}.")
    return os.path.normpath(os.path.join(directory, result.text))


def _resolve_commit(root: str, ref: str) -> str:
    if not ref or ref.startswith("-") or not ref.isprintable():
        raise UserError(
            f"{ref!r} is not a git ref. Give a branch, tag or commit, such as origin/main."
        )
    result = runner.run_git(root, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")
    if not result.succeeded and result.error:
        raise UserError(f"Cannot resolve {ref!r}: {result.error}.")
    if not result.succeeded or not result.text.isalnum():
        raise UserError(f"Git knows no commit {ref!r} here. In a shallow clone, fetch it first.")
    return result.text


def _list_paths(root: str, *arguments: str) -> list[str]:
    result = runner.run_git(root, *arguments)
    if not result.succeeded:
        raise UserError(f"Cannot list the files of the repository: {result.error}.")
    return os.fsdecode(result.stdout).split("\0")[:-1]


def _is_listed(root: str, commit: str, path: str) -> bool:
    listing = runner.run_git(
        root, "--literal-pathspecs", "ls-tree", "--full-tree", commit, "--", path
    )
    return not listing.succeeded or bool(listing.stdout)
