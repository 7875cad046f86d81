"""Filesystem queries on shell-style paths, in which Windows' `C:\\x` is `/c/x`."""

import os
from collections.abc import Sequence
lazy from fnmatch import fnmatchcase

from allowminer import config_paths, path_utils
from allowminer.analysis.result import is_known
from allowminer.cache import DiskSnapshot
from allowminer.git import worktrees
from allowminer.heuristics.file_types import is_secret_file
from allowminer.shell.parser import MAX_LENGTH

IGNORE_FILES = (".gitignore", ".ignore", ".rgignore", ".git/info/exclude")


def to_native_path(path: str, cwd: str = "/") -> str:
    """Return `path` in the form that Python opens."""
    path = path_utils.to_posix_path(path)
    if not path.startswith("/"):
        path = f"{cwd.rstrip('/')}/{path}"
    if os.name == "nt" and path[1:2].isalpha() and path[2:3] in ("", "/"):
        return f"{path[1].upper()}:/{path[3:]}"
    return path


def exists(path: str, cwd: str = "/") -> bool:
    return os.path.lexists(to_native_path(path, cwd))


def is_file(path: str, cwd: str = "/") -> bool:
    return os.path.isfile(to_native_path(path, cwd))


def is_directory(path: str, cwd: str = "/") -> bool:
    return os.path.isdir(to_native_path(path, cwd))


def exists_in_ancestors(names: Sequence[str], cwd: str) -> bool:
    """Return whether one of `names` exists in `cwd`, an ancestor of it or the home directory."""
    directories = [path_utils.to_posix_path(config_paths.get_home_dir())]
    while cwd:
        directories.append(cwd)
        cwd = cwd.rpartition("/")[0]
    return any(exists(name, directory) for directory in (*directories, "/") for name in names)


def is_access_denied(path: str, mode: int) -> bool:
    """Return whether `path` exists and lacks the `os.access` permission `mode`."""
    return exists(path) and not os.access(to_native_path(path), mode)


def resolve_real_path(path: str, cwd: str = "/") -> str:
    return path_utils.to_posix_path(os.path.realpath(to_native_path(path.replace("\0", ""), cwd)))


def find_checkout_root(directory: str) -> str | None:
    root = worktrees.find_checkout_root(to_native_path(directory)) if is_known(directory) else None
    return root and path_utils.to_posix_path(root)


def read_text(path: str, cwd: str = "/") -> str | None:
    """Return the content of `path`, or None if it is missing, too long, binary or a secret file."""
    if not is_known(path) or not is_file(path, cwd) or is_secret_file(resolve_real_path(path, cwd)):
        return None
    try:
        with open(to_native_path(path, cwd), encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_LENGTH + 1)
    except OSError:
        return None
    if len(text) > MAX_LENGTH or "\0" in text:
        return None
    return text


def is_oversized_text(path: str, cwd: str = "/") -> bool:
    """Return whether `path` is a text file that is too long for `read_text`."""
    if not is_known(path) or not is_file(path, cwd):
        return False
    try:
        with open(to_native_path(path, cwd), "rb") as file:
            content = file.read(MAX_LENGTH + 1)
    except OSError:
        return False
    return len(content) > MAX_LENGTH and b"\0" not in content


def may_be_unignored(directory: str, name: str) -> bool:
    """Return whether a line like `!.github/` may make `rg` search `name`, hidden in `directory`."""
    parent = DiskSnapshot.read_once(("real path", directory), lambda: resolve_real_path(directory))
    globs = DiskSnapshot.read_once(("unignored", parent), lambda: _list_unignored_globs(parent))
    return any(fnmatchcase(f"{parent}/{name}", glob) for glob in globs)


def _list_unignored_globs(directory: str) -> list[str]:
    """Return a glob that covers each `!` line of the ignore files in and above `directory`."""
    lines: list[str] = []
    while directory:
        for name in IGNORE_FILES:
            lines += (read_text(name, directory) or "").splitlines()
        directory = directory.rpartition("/")[0]
    patterns = [line[1:].rstrip().strip("/") for line in lines if line[:1] == "!"]
    return ["*/" + pattern.replace("**/", "*") for pattern in patterns]


def parse_shebang(text: str) -> str | None:
    """Return the name of the interpreter in the first line of `text`, or None without `#!`."""
    if not text.startswith("#!"):
        return None
    names = [word.rpartition("/")[2] for word in text[2:].partition("\n")[0].split()]
    programs = [name for name in names if name != "env" and name[:1] != "-"]
    return "".join(programs[:1])
