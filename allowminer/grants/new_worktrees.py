"""The worktrees that `everyday-git` may add, and the work that may follow in one.

Later commands of the call may read, edit and test there. Those that run a script or a task, print
stored content or change the repository are refused, because the new files cannot be read yet.
"""

import os
import posixpath
import re
from collections.abc import Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.result import ExecutedCommand, PathUse, is_known
from allowminer.claude_code.permissions.decision import Permissions
from allowminer.evidence.call import (
    BashCall,
    get_category,
    get_command_name,
    get_effective_cwd,
    may_expose_stored_content,
)
from allowminer.evidence.git_command import GitCommand, parse_git_command
from allowminer.evidence.git_state import GitState
from allowminer.git.worktrees import find_checkout_root
from allowminer.grants.paths import PathApprover
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
from allowminer.path_utils import is_subpath, to_posix_path

_SYMLINK_MODE = "120000"
_GROUP_SUFFIX = r"[-_.](?:wts?|(?:work)?trees?)"  # of a directory that holds the worktrees


def find_new_worktree(command: ExecutedCommand, call: BashCall) -> str | None:
    """Return the path that `command` gives to `git worktree add`, or None if it exists already."""
    git = get_command_name(command) == "git worktree add" and parse_git_command(command, call)
    if not git or len(git.operands) not in (2, 3) or not all(map(is_known, git.operands)):
        return None
    path = resolve_worktree(git)
    if not call.check_filesystem:
        return path
    real_path = filesystem.resolve_real_path(git.operands[1], git.directory)
    is_ambiguous = real_path != filesystem.resolve_real_path(path)  # `..` follows a symlink
    return None if is_ambiguous or filesystem.exists(path) else path


def check_location(
    root: str, call: BashCall, path_checker: PathApprover, permissions: Permissions
) -> list[Requirement]:
    """Return the requirements of a new worktree at `root`, or raise if no grant covers the path."""
    blocks_writes = "blockWritesOutsideWorkingDirectories" in permissions.switches
    if not blocks_writes and _is_beside_checkout(root, call.checkouts):
        return []
    return path_checker.compute_requirements(PathUse(root, "/", "create"), None, call)


def _is_beside_checkout(path: str, checkouts: Sequence[str]) -> bool:
    """Return whether `path` is like `../shop-fix` or `../shop-worktrees/fix`, in no repository.

    Under a hidden name or on the PATH, the project's files would become configuration or programs.
    """
    parent, name = os.path.split(path)
    is_nested = find_checkout_root(filesystem.to_native_path(parent))
    if name.startswith(".") or name == "bin" or is_nested:
        return False
    if any(is_subpath(to_posix_path(directory), path) for directory in os.get_exec_path()):
        return False
    return any(
        parent == os.path.dirname(root) or re.fullmatch(f"{re.escape(root)}{_GROUP_SUFFIX}", parent)
        for root in map(to_posix_path, checkouts)
    )


def check_work_in_worktree(addition: ExecutedCommand, root: str, call: BashCall) -> None:
    """Raise if a command of `call` depends on the files that `addition` puts in `root`.

    They are not on disk yet, so no script, git hook or git state can be read there.
    """
    used_paths = set()
    for command in call.analysis.commands:
        paths = [posixpath.normpath(posixpath.join(use.cwd, use.text)) for use in command.paths]
        paths = [path for path in paths if is_subpath(path, root)]
        is_inside = is_subpath(to_posix_path(get_effective_cwd(command)), root)
        if (get_command_name(command) or "").startswith("git worktree") and not is_inside:
            continue
        used_paths.update(paths)
        if (paths or is_inside) and _depends_on_checkout(command):
            name = " ".join(command.invocation.actions)
            reason = f"`{name}` depends on files of a worktree that does not exist yet"
            raise ApprovalRefusedError("not understood", reason)
    git = parse_git_command(addition, call)
    if git and used_paths and call.check_filesystem:
        for link in _list_symlinks(git, GitState(addition, call, git.get_repository(call))):
            if any(is_subpath(path, f"{root}/{link}") for path in used_paths):
                raise ApprovalRefusedError("path", f"{root}/{link} will be a link")


def resolve_worktree(git: GitCommand) -> str:
    """Return the absolute path in `git worktree add PATH`."""
    return to_posix_path(os.path.normpath(os.path.join(git.directory, *git.operands[1:2])))


def _depends_on_checkout(command: ExecutedCommand) -> bool:
    """Return whether rating `command` takes its checkout's scripts, configuration or git state."""
    spec = command.invocation.spec
    if not command.residual_risk.is_safe or command.invocation.runs in ("task", "file"):
        return True
    if get_category(command) in ("git", "forge"):
        return command.residual_risk.risk != "read" or may_expose_stored_content(command)
    if command.invocation.runs:  # inline code is complete, unless it imports the project's
        loads_files = any(use.access == "load" for use in command.paths)
        return loads_files or command.residual_risk.risk != "read"
    return bool(spec and (spec.defined_in or spec.discards or command.children))


def _list_symlinks(git: GitCommand, state: GitState) -> list[str]:
    """Return the symlinks in each commit that the worktree of `git` may start from."""
    revisions = git.operands[2:] or ("HEAD", os.path.basename(git.operands[1]))
    commits = set(filter(None, map(state.resolve_commit, revisions)))
    if not commits:
        raise ApprovalRefusedError("not understood", "the commit of the new worktree is not known")
    return [
        record.partition("\t")[2]
        for commit in commits
        for record in state.list_fields("ls-tree", "-r", "-z", "--full-tree", commit)
        if record.startswith(_SYMLINK_MODE)
    ]
