"""Predicts which files of the working tree a sequence of git commands may change.

A file stays as it is if the working tree and every commit that the commands use agree on it.
"""

import os
from collections.abc import Iterator, Sequence

from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import BashCall, get_category
from allowminer.evidence.errors import GitError
from allowminer.evidence.file_effects import list_paths
from allowminer.evidence.git_command import GitCommand, expand_previous_branch, parse_git_command
from allowminer.evidence.git_state import BRANCH_NAME, GitState

_NAME_OPTIONS = ("--name-only", "-z", "--no-renames", "--no-relative")
_LOG_COMMAND = ("log", "--format=", "--no-show-signature", "-m", *_NAME_OPTIONS)
_SEQUENCE_OPTIONS = (
    "--continue",
    "--abort",
    "--skip",
    "--root",
    "--orphan",
    "--pathspec-from-file",
)


def list_changed_files(command: ExecutedCommand, call: BashCall) -> set[str]:
    """Return the absolute paths that the git `command` may change, with the uncommitted ones.

    Raise GitError if they cannot be predicted, as for a pull.
    """
    git = parse_git_command(command, call)
    if not git or not call.check_filesystem or not git.find_root():
        raise GitError("its repository is not known")
    if git.subcommand in ("rm", "mv", "worktree"):
        operands = git.operands[1:2] if git.subcommand == "worktree" else git.operands
        paths = {os.path.realpath(os.path.join(git.directory, name)) for name in operands}
        return {path for path in paths if git.subcommand != "worktree" or _is_inside(path, git)}
    state = GitState(command, call, git.get_repository(call))
    if git.has_option(*_SEQUENCE_OPTIONS):
        raise GitError("its commits are not known")
    if command.in_loop and not all(map(_is_stable_operand, git.arguments.operands)):
        raise GitError("it selects another commit in each iteration")
    names = {*_iter_committed_changes(git, state), *_iter_uncommitted_changes(git, state)}
    edited_paths = [
        os.path.realpath(path)
        for earlier in call.iter_commands_before(command)
        if get_category(earlier) != "git"
        for path in list_paths(earlier, "write", "remove")
    ]
    paths = {os.path.join(state.root, name.strip("\n")) for name in names}
    return paths.union(path for path in edited_paths if _is_inside(path, git))


def _is_stable_operand(operand: str) -> bool:
    """Return whether `operand` selects the same commit however HEAD and the stashes change."""
    is_name = bool(BRANCH_NAME.fullmatch(operand))
    return is_name and not operand.endswith(("HEAD", "stash")) and operand != "pop"


def _is_inside(path: str, git: GitCommand) -> bool:
    return path.startswith(f"{git.find_root()}{os.sep}")


def _iter_uncommitted_changes(git: GitCommand, state: GitState) -> Iterator[str]:
    if git.subcommand == "stash" and git.has_option("-a", "--all"):
        raise GitError("it removes ignored files")
    yield from state.list_fields("diff", *_NAME_OPTIONS, state.head_tree, "--")
    yield from state.list_fields("diff", "--cached", *_NAME_OPTIONS, state.head_tree, "--")
    if state.staged_pathspecs or git.has_option("-u", "--include-untracked"):
        yield from state.list_untracked_files(":/")


def _iter_committed_changes(git: GitCommand, state: GitState) -> Iterator[str]:
    """Yield the files in which the commits that `git` uses differ from the present HEAD."""
    operands = git.arguments.operands
    match git.subcommand:
        case "stash" if git.stash_action in ("push", "save"):
            return
        case "stash" if git.stash_action in ("pop", "apply"):
            yield from _iter_stash_changes(git, state)
            return
        case "cherry-pick" | "revert":
            for commit in _resolve_commits(operands, state):
                yield from state.list_fields(*_LOG_COMMAND, "--no-walk", commit, "--")
            return
        case "restore":
            revisions = git.get_values("-s", "--source")
        case "checkout" | "reset" if operands and os.path.lexists(f"{git.directory}/{operands[0]}"):
            revisions = [name for name in operands[:1] if state.repository.resolve_commit(name)]
        case "switch" | "checkout" | "reset":
            revisions = list(operands[:1])
        case "merge" | "rebase":
            revisions = [*(operands or ["@{upstream}"]), *git.get_values("--onto")]
        case _:
            raise GitError("its effect is not known")
    for commit in _resolve_commits(revisions, state):
        if git.subcommand == "merge" and not state.earlier_commands:
            yield from state.list_fields("diff", *_NAME_OPTIONS, f"HEAD...{commit}", "--")
            continue
        yield from state.list_fields("diff", *_NAME_OPTIONS, "HEAD", commit, "--")
        if git.subcommand == "rebase":  # a conflict leaves it at any of the commits
            yield from state.list_fields(*_LOG_COMMAND, f"{commit}...HEAD", "--")


def _iter_stash_changes(git: GitCommand, state: GitState) -> Iterator[str]:
    """Yield the files of the stash that may be applied, unless the call itself has made it."""
    actions = {item.stash_action for item in state.earlier_commands if item.subcommand == "stash"}
    if (git.operands[1:] and actions) or actions & {"pop", "drop"}:
        raise GitError("its stash is not known")
    if commit := state.repository.resolve_commit(git.stash_revision):
        yield from state.list_fields("diff", *_NAME_OPTIONS, f"{commit}^", commit, "--")
        if untracked := state.repository.resolve_commit(f"{commit}^3"):
            yield from state.list_fields(
                "ls-tree", "-r", "-z", "--name-only", "--full-tree", untracked
            )


def _resolve_commits(revisions: Sequence[str], state: GitState) -> Iterator[str]:
    """Yield the present commit of each of `revisions`. Raise if the call may move one first."""
    moving = [git for git in state.earlier_commands if git.subcommand not in ("add", "stash")]
    has_moved_branches = any(
        git.subcommand in ("branch", "tag") or ":" in "".join(git.operands) for git in moving
    )
    for revision in revisions:
        is_local = f"refs/heads/{revision}" in state.repository.references
        may_move = (moving or "stash" in revision) and not _is_stable_operand(revision)
        is_fetched = state.fetched_remotes and not is_local
        if has_moved_branches or is_fetched or may_move:
            raise GitError(f"{revision} may have moved by then")
        commit = state.repository.resolve_commit(expand_previous_branch(revision))
        if not commit:
            raise GitError(f"{revision} is not a commit")
        yield commit
