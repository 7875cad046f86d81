"""The checkouts and worktrees of a repository, read from git's files without starting git."""

import os

from allowminer.cache import DiskSnapshot

_INDEX_PREFIX_BYTES = 256 * 1024
_MAX_ENTRY_HEADER_BYTES = 80  # the times, mode, size, object id and flags before a path


def find_checkout_root(directory: str) -> str | None:
    """Return the root of the checkout or linked worktree that contains `directory`, or None."""
    directory = os.path.abspath(directory)
    while not os.path.exists(os.path.join(directory, ".git")):
        directory, name = os.path.split(directory)
        if not name:
            return None
    return directory


def find_project_root(directory: str) -> str:
    """Return the checkout root of `directory`, or `directory` if there is none or it is `~`."""
    root = find_checkout_root(directory)
    if root is None or root == os.path.expanduser("~"):
        return os.path.abspath(directory)
    return root


def find_git_dir(root: str) -> str | None:
    """Return the real path of the git directory that all worktrees share, or None.

    `root` must be the root of a checkout.
    """
    if not os.path.exists(os.path.join(root, ".git")):
        return None
    return os.path.realpath(_resolve_common_git_dir(root))


def find_main_checkout(root: str) -> str:
    """Return the main checkout of the linked worktree `root`. Otherwise, or if bare, `root`."""
    directory, name = os.path.split(_resolve_common_git_dir(root))
    if name == ".git" and _resolve_worktree_git_dir(root) != os.path.join(directory, name):
        return directory
    return root


def get_project_key(directory: str) -> str:
    """Return the project's key in stored files. Worktrees share it, like their local settings."""
    return os.path.realpath(find_main_checkout(find_project_root(directory)))


def list_checkouts(root: str) -> list[str]:
    """Return the main checkout of the repository at `root`, then each registered worktree."""
    roots = [find_main_checkout(root)]
    records_directory = os.path.join(_resolve_common_git_dir(root), "worktrees")
    if not os.path.isdir(records_directory):
        return roots
    for name in sorted(os.listdir(records_directory)):
        record = os.path.join(records_directory, name)
        if link := _read_path_file(os.path.join(record, "gitdir")):
            roots.append(os.path.dirname(os.path.normpath(os.path.join(record, link))))
    return list(dict.fromkeys(roots))


def may_differ_from_index(root: str, path: str) -> bool:
    """Return whether the tracked file `path`, relative to `root`, may be modified or deleted.

    Only the start of the index is searched, so `path` must sort early, as one in `.claude` does.
    """
    index_path = os.path.join(_resolve_worktree_git_dir(root), "index")
    if not os.path.isfile(index_path):
        return False
    try:
        with open(index_path, "rb") as file:
            index = file.read(_INDEX_PREFIX_BYTES)
    except OSError:
        return False
    # Version 4 omits the prefix that a path shares with the one before it.
    name = path.rpartition("-")[2] if index[7:8] == b"\4" else path
    if (offset := index.find(name.encode() + b"\0")) < 0:
        return False
    try:
        seconds, nanoseconds = divmod(os.lstat(os.path.join(root, path)).st_mtime_ns, 10**9)
    except OSError:
        return True
    mtime = (seconds % 2**32).to_bytes(4) + nanoseconds.to_bytes(4)
    return mtime not in index[max(0, offset - len(path) - _MAX_ENTRY_HEADER_BYTES) : offset]


def _resolve_worktree_git_dir(root: str) -> str:
    """Return `root/.git`, or the directory that it names if it is a file."""
    path = os.path.join(root, ".git")
    link = DiskSnapshot.read_once(("git link", path), lambda: _read_path_file(path))
    return os.path.normpath(os.path.join(root, link.removeprefix("gitdir: ") or ".git"))


def _resolve_common_git_dir(root: str) -> str:
    worktree_git_dir = _resolve_worktree_git_dir(root)
    common_git_dir, name = os.path.split(os.path.dirname(worktree_git_dir))
    if name == "worktrees":
        return common_git_dir
    return worktree_git_dir


def _read_path_file(path: str) -> str:
    """Return the first line of the file at `path`, or an empty string if it is unreadable."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(4096)).strip()
    except OSError:
        return ""


def may_have_hook(directory: str, name: str) -> bool:
    """Return whether the repository of `directory` may have the git hook `name`, without git.

    A configuration file that sets `core.hooksPath` or includes another file counts.
    """
    root = find_checkout_root(directory)
    git_directory = root and find_git_dir(root)
    if not git_directory:
        return False
    if os.path.lexists(os.path.join(git_directory, "hooks", name)):
        return True
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    for path in (
        os.path.join(git_directory, "config"),
        os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig"),
        os.path.join(config_home, "git", "config"),
        os.environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig",
    ):
        try:
            with open(path, "rb") as file:
                text = file.read().lower()
        except OSError:
            continue
        if any(key in text for key in (b"hookspath", b"[include", b"worktreeconfig")):
            return True
    return False


def may_have_notes(root: str) -> bool:
    """Return whether the repository of the checkout `root` may have git notes, without git."""
    git_directory = find_git_dir(root) or root
    if any(os.path.isdir(os.path.join(git_directory, name)) for name in ("refs/notes", "reftable")):
        return True
    try:
        with open(os.path.join(git_directory, "packed-refs"), "rb") as file:
            return b" refs/notes/" in file.read()
    except FileNotFoundError:
        return False
