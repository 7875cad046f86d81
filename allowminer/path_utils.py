"""Operations on path strings that do not access the file system."""

import os


def to_posix_path(path: str) -> str:
    """Return `path` in the form that rules and the shell use: `C:\\x` becomes `/c/x`."""
    if path[1:3] in (":\\", ":/") and path[0].isalpha():
        return f"/{path[0].lower()}{path[2:]}".replace("\\", "/")
    return path


def resolve_path(path: str, cwd: str = "") -> str:
    """Return `path` joined to `cwd` and normalized, in the form of `to_posix_path`."""
    return to_posix_path(os.path.normpath(os.path.join(cwd, path)))


def is_subpath(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or lies below it."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")
