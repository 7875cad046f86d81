"""Classification of a path as inside the project, temporary or external."""

import os
import posixpath
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from allowminer import config_paths
from allowminer.path_utils import is_subpath, to_posix_path

# Like `evidence.file_status.is_task_output`, which this layer cannot import.
type OutputChecker = Callable[..., bool | None]


class ProjectPaths:
    def __init__(
        self,
        session_directory: str,
        checkouts: Sequence[str],
        is_task_output: OutputChecker | None = None,
    ) -> None:
        """`checkouts` are the repository's working trees."""
        self.is_task_output = is_task_output
        self.session_directory = to_posix_path(session_directory)
        self.directories = list(
            dict.fromkeys([self.session_directory, *map(to_posix_path, checkouts)])
        )
        self._directory_prefixes = tuple(f"{path.rstrip('/')}/" for path in self.directories)
        self.is_on_windows = os.name == "nt" or self.session_directory != session_directory
        self.home = to_posix_path(config_paths.get_home_dir())

    def resolve_path(self, path: str, cwd: str) -> str:
        """Return `path` made absolute, expanding a `~` or `$HOME` that a rule's text may have."""
        if self.is_on_windows:
            path = path.replace("\\", "/")
        head, slash, tail = to_posix_path(path).partition("/")
        if head in ("~", "$HOME"):
            head = self.home
        elif head[:1] in ("~", "$"):
            head = "/" + head
        joined = posixpath.join(cwd, head + slash + tail)
        return "/" + posixpath.normpath(joined).lstrip("/")

    def contains_path(self, path: str, cwd: str) -> bool:
        if "://" in path:
            return False
        return f"{self.resolve_path(path, cwd)}/".startswith(self._directory_prefixes)

    def get_relative_path(self, path: str) -> str | None:
        """Return the resolved `path` relative to its innermost checkout, or None outside them."""
        roots = [directory for directory in self.directories if is_subpath(path, directory)]
        if not roots:
            return None
        return path[len(max(roots, key=len)) :].lstrip("/")

    def get_temporary_entry(self, path: str) -> str | None:
        """Return the first component of `path` below a temporary directory, if it has one."""
        user_directories = (*self.directories, self.home)
        directory = find_temporary_directory(path, user_directories, is_git_bash=self.is_on_windows)
        if directory is None or directory == path:
            return None
        return path.removeprefix(directory).split("/")[1]


def find_temporary_directory(
    path: str, user_directories: Iterable[str], *, is_git_bash: bool = False
) -> str | None:
    """Return the innermost temporary directory that is or contains `path`.

    An entry that contains one of `user_directories`, the home and the checkouts, is not temporary.
    Git Bash has a `/tmp` that is no native path, so it counts only with `is_git_bash`.
    """
    roots = _resolve_roots(os.environ.get("TMPDIR"), os.environ.get("CLAUDE_CODE_TMPDIR"))
    roots |= _list_job_roots()
    if is_git_bash:
        roots |= {"/tmp"}
    root = max((root for root in roots if is_subpath(path, root)), key=len, default=None)
    if root is None:
        return None
    entry = "/".join(path.split("/")[: root.count("/") + 2])
    if any(
        root == directory or (is_subpath(directory, entry) and entry != root)
        for directory in user_directories
    ):
        return None
    return root


def is_job_scratch_path(path: str) -> bool:
    """Return whether `path` is in the scratch directory of this background session."""
    return any(is_subpath(path, root) for root in _list_job_roots())


def _list_job_roots() -> frozenset[str]:
    if "CLAUDE_JOB_DIR" not in os.environ or not (directory := config_paths.get_job_dir()):
        return frozenset()
    return _resolve_roots(os.path.join(directory, "tmp")) - _resolve_roots()


@cache
def _resolve_roots(*configured: str | None) -> frozenset[str]:
    """Return `/tmp` and `configured`, each also as its real path: `/tmp` is a symlink on macOS."""
    roots = set()
    for root in ("/tmp", *configured):
        if root and os.path.isabs(root):
            roots |= {to_posix_path(os.path.normpath(root)), to_posix_path(os.path.realpath(root))}
    return frozenset(roots - {"/"})
