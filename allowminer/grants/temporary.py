"""The grant `temporary-files`: named paths below the temporary directory or the scratchpad."""

import os
import re
import stat

from allowminer import config_paths
from allowminer.analysis.result import Access, PathUse
from allowminer.evidence.call import BashCall
from allowminer.evidence.directory_scan import check_directory_tree
from allowminer.grants.requirements import ApprovalRefusedError
from allowminer.heuristics.file_types import is_credential_directory
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import is_subpath, resolve_path

# The directories of the client, and of programs that store sockets, keys or sessions there.
_FOREIGN_TEMP_ENTRY = compile_lazily(
    r"\..*|claude(?:-\d+)?|cc-socks.*|(?:ssh|tmux|gpg|systemd|snap|pulse|dbus|vscode)[-.].*"
    r"|krb5cc.*|com\.apple\..*|.*\.(?:sock|lock)"
)
_SECRET_NAME = compile_lazily(
    r"(?i)(?<![a-z])(?:token|secret|passw(?:or)?d|cred|api[-_]?key|keys?\b|kubeconfig|cookie)"
)
_DATA_FILE = compile_lazily(
    r"(?i)\.(?:log|txt|out|md|csv|tsv|jsonl|xml|html|png|jpe?g|svg|pdf|prof)$"
)
_CODE_FILE = compile_lazily(
    r"(?i)\.(?:py|[cm]?[jt]sx?|sh|bash|zsh|rb|pl|php|lua|go|rs|java|kts?|cs|exs?|mk|sql|ps1)$"
)


def check_temporary_path(use: PathUse, path: str, temp_directory: str, call: BashCall) -> None:
    """Raise if the grant does not cover `use` of `path`, which is inside `temp_directory`."""
    names = path[len(temp_directory) :].split("/")[1:]
    if not names and use.access == "enter":
        return
    if not names:
        raise _make_path_error("the temporary folder itself, or a pattern in it")
    if _is_in_scratchpad(path, call.session):
        relative_names = names[4:]
        if not relative_names and use.access in ("remove", "write"):
            raise _make_path_error("the scratchpad itself")
    elif _FOREIGN_TEMP_ENTRY.fullmatch(names[0]) or _is_existing_pid_file(path, call):
        raise _make_path_error(f"{path}, which belongs to another session or program")
    else:
        relative_names = names
        if re.search(r"[*?\[]", names[0]):
            raise _make_path_error("a pattern in the temporary folder")
    relative_path = "/".join(relative_names)
    if is_credential_directory(relative_path) or _SECRET_NAME.search(relative_path):
        raise _make_path_error(f"{path}, which may hold a secret")
    if ".git" in relative_names:
        raise _make_path_error(f"{path}, which is in a git checkout")
    if use.access == "work" or (use.access == "change" and _can_be_executed(path, call)):
        raise _make_path_error(f"running what is in {path} unread")
    if call.check_filesystem:
        _check_path_components(
            temp_directory, names, use.access, is_recursive=use.recursive or use.access == "search"
        )


def _is_existing_pid_file(path: str, call: BashCall) -> bool:
    return path.endswith(".pid") and call.check_filesystem and os.path.lexists(path)


def _make_path_error(description: str) -> ApprovalRefusedError:
    return ApprovalRefusedError("path", f"no grant covers {description}")


def _is_in_scratchpad(path: str, session: str | None) -> bool:
    """Return whether `path` is in PROJECT/SESSION/scratchpad in the client's temp directory."""
    names = path.split("/")
    if "scratchpad" not in names[4:]:
        return False
    scratchpad_index = names.index("scratchpad", 4)
    root = "/".join(names[: scratchpad_index - 2])
    is_own_session = session in (None, names[scratchpad_index - 1])
    return is_own_session and os.path.realpath(root) == config_paths.get_client_temp_dir()


def _can_be_executed(path: str, call: BashCall) -> bool:
    """Return whether a test runner or compiler may load `path` as code or configuration."""
    if _DATA_FILE.search(path):
        return False
    if _CODE_FILE.search(path):
        return True
    for command in call.analysis.commands:
        for use in command.paths:
            use_path = resolve_path(use.text, use.cwd)
            if use.access == "write" and is_subpath(use_path, path):
                return True
    if call.check_filesystem and os.path.isdir(path):
        return any(_CODE_FILE.search(name) for _, _, names in os.walk(path) for name in names)
    return call.check_filesystem and os.path.lexists(path)


def _check_path_components(
    temp_directory: str, names: list[str], access: Access, *, is_recursive: bool
) -> None:
    path = temp_directory
    for name in names:
        path = f"{path}/{name}"
        try:
            status = os.lstat(path)
        except FileNotFoundError, NotADirectoryError:
            return
        is_file = stat.S_ISREG(status.st_mode)
        if stat.S_ISLNK(status.st_mode) or (is_file and status.st_nlink > 1):
            raise _make_path_error(f"{path}, which is a link")
        if not is_file and not stat.S_ISDIR(status.st_mode):
            raise _make_path_error(f"{path}, which is no ordinary file")
        if hasattr(os, "getuid") and status.st_uid != os.getuid():
            raise _make_path_error(f"{path}, which belongs to another user")
        if os.path.lexists(f"{path}/.git") or os.path.isfile(f"{path}/HEAD"):
            raise _make_path_error(f"{path}, which is a git checkout")
    if is_recursive:
        check_directory_tree(path, reject_links=access != "remove")
