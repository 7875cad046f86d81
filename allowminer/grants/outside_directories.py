"""The grant `read-folder`: selects the directory to offer for a path outside the project."""

import glob
import os
import re
from collections.abc import Sequence

from allowminer.git import worktrees
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
from allowminer.heuristics.file_types import is_credential_directory
from allowminer.heuristics.toolchains import is_dependency_source
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import is_subpath, to_posix_path

_SYSTEM_DIRECTORIES = "/etc /var /private /proc /sys /dev /run /root /boot /home /Users".split()
_SHARED_MOUNT = compile_lazily(r"/(?:mnt|media|Volumes)(?:/[^/]+)?|/[a-z]|.*/(?:Users|etc)(?:/.*)?")
# In these, each program has its own subdirectory.
_APPLICATION_DATA_ROOTS = (".local/share", ".local/state", ".local/lib")
_PRIVATE_HOME_PATH = compile_lazily(r"(?i)(?:Library|AppData|snap)(?:/(?!Caches/|Developer/)|$)")
# Below the home directory, these hold an agent's prompts and no logins.
_AGENT_INSTRUCTIONS = compile_lazily(
    r"^/(?:\.claude/(?:skills|agents|commands|plans|rules|workflows|plugins/cache)"
    r"|\.(?:agents|codex)/skills)(?=/|$)"
)
_SECRET_NAME = compile_lazily(
    r"(?i)(?:.*[._-])?(?:(?:o?auth|tokens?|creds?|cookies)\.(?:json|txt|ya?ml)|tokens?|history)"
)


def check_outside_read(
    path: str, home: str, checkouts: Sequence[str], command: str | None
) -> Requirement:
    """Return the `read-folder` requirement for `path`. Raise for `home` and for credentials."""
    if reason := get_forbidden_reason(path, home):
        raise ApprovalRefusedError("path", f"{path} {reason}")
    if _SECRET_NAME.fullmatch(os.path.basename(path)) or path.endswith("/.git/config"):
        raise ApprovalRefusedError("path", f"{path} may hold a secret")
    if _has_login_file(path, home):
        raise ApprovalRefusedError("path", f"{path} is where a program keeps its login")
    if is_dependency_source(path) and not (command or "").startswith(("git ", "gh ", "glab ")):
        return Requirement("read-dependencies", path, command)
    grant_root = _find_grant_root(path, home, checkouts)
    if _may_hold_projects(grant_root, home) or _is_too_broad(grant_root, home, checkouts):
        reason = "is outside the working directories, in a folder too broad for `read-folder`"
        raise ApprovalRefusedError("path", f"{path} {reason}")
    if is_subpath(grant_root, home):
        grant_root = "~" + grant_root[len(home) :]
    return Requirement("read-folder", path, command, offered_subject=grant_root)


def get_forbidden_reason(path: str, home: str) -> str | None:
    """Return a predicate that says why no grant may cover `path`, or None."""
    if is_subpath(home, path):
        return "holds the whole home folder"
    if is_credential_directory(_AGENT_INSTRUCTIONS.sub("", path.removeprefix(home))):
        return "is in a folder of credentials"
    if not is_subpath(path, home):
        is_system_path = any(is_subpath(path, directory) for directory in _SYSTEM_DIRECTORIES)
        if is_system_path or _SHARED_MOUNT.fullmatch(path):
            return "is in a folder of the system or of another user"
        return None
    relative = path[len(home) + 1 :]
    is_dotfile = relative.startswith(".") and "/" not in relative
    if is_dotfile or relative in _APPLICATION_DATA_ROOTS or _PRIVATE_HOME_PATH.match(relative):
        return "is where programs keep their settings and logins"
    return None


def _may_hold_projects(directory: str, home: str) -> bool:
    """Return whether `directory` is no checkout, and is a child of `home` or contains checkouts."""
    if os.path.lexists(f"{directory}/.git"):
        return False
    return os.path.dirname(directory) == home or any(glob.iglob("*/.git", root_dir=directory))


def _has_login_file(directory: str, home: str) -> bool:
    if not directory.startswith(f"{home}/.") or not os.path.isdir(directory):
        return False
    return not os.access(directory, os.R_OK) or any(
        map(_SECRET_NAME.fullmatch, os.listdir(directory))
    )


def _find_grant_root(path: str, home: str, checkouts: Sequence[str]) -> str:
    """Return the checkout that contains `path`, or its ancestor two levels below `home` or `/`."""
    checkout = worktrees.find_checkout_root(path)
    if checkout and not any(
        is_subpath(root, to_posix_path(checkout)) for root in (home, *checkouts)
    ):
        return to_posix_path(checkout)
    directory = re.split(r"/[^/]*[*?\[\x00-\x1f]", path)[0]
    is_file = os.path.isfile(directory) or (
        not os.path.isdir(directory) and _has_extension(directory)
    )
    if directory == path and is_file:
        directory = os.path.dirname(directory)
    names = directory.split("/")
    depth = 3
    if is_subpath(directory, home):
        depth += home.count("/")
    while depth < len(names) and _is_too_broad("/".join(names[:depth]), home, checkouts):
        depth += 1
    return "/".join(names[:depth]) or "/"


def _is_too_broad(directory: str, home: str, checkouts: Sequence[str]) -> bool:
    return bool(get_forbidden_reason(directory, home)) or any(
        is_subpath(root, directory) for root in checkouts
    )


def _has_extension(path: str) -> bool:
    return bool(re.search(r"[^/]\.[A-Za-z]\w*$", path))
