"""The forms of risky git commands that `everyday-git` covers, where git shows that nothing is lost.

A form needs positive evidence: its target exists, and the command would change it. A command that
would do nothing suggests that Claude expects a state other than the one that the hook sees.
`git_effects` then predicts the losses, as for every git command.

A branch is merged if another local branch, a tag or a remote's default branch holds its commits, or
if it was squash-merged. Most forms are refused if the call first moves or removes a file, or
changes the repository in another way.
"""

import os
from collections.abc import Callable, Sequence

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.filesystem import exists, resolve_real_path
from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.evidence.call import BashCall, get_command_name
from allowminer.evidence.git_command import GitCommand, parse_git_command
from allowminer.evidence.git_state import BRANCH_NAME, GitState
from allowminer.git.worktrees import list_checkouts
from allowminer.grants.requirements import Requirement
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import is_subpath
lazy from allowminer.evidence.file_effects import list_paths
lazy from allowminer.grants.new_worktrees import find_new_worktree, resolve_worktree

_QUIET_OPTIONS = ("-q", "--quiet")
_DELETE_OPTIONS = ("-D", "-d", "--delete")
_RESET_OPTIONS = ("-B", "-C", "--force-create")
_OTHER_NAMESPACES = ("refs", "tags", "remotes", "heads")


class _Form(NamedTuple):
    options: str  # those that it may have, besides `_QUIET_OPTIONS`
    is_lossless: Callable[[GitCommand, ExecutedCommand, GitState], bool]
    # In a replay git's state at the time is not known, so only the text of these forms counts.
    applies_in_replay: bool = False


def find_git_requirement(
    command: ExecutedCommand, call: BashCall, analyzer: Analyzer
) -> Requirement | None:
    """Return the requirement of a git `command` that only its spec rates as risky, or None."""
    git = parse_git_command(command, call)
    if not git or git.is_redirected or not is_known(git.directory):
        return None
    options = set(git.arguments.options).difference(_QUIET_OPTIONS)
    forms = [form for form in _FORMS.get(git.subcommand, ()) if options <= {*form.options.split()}]
    forms = [form for form in forms if call.check_filesystem or form.applies_in_replay]
    if not forms or not all(map(is_known, command.words)):
        return None
    if not _has_plain_prefix(git, command, analyzer):
        return None
    if call.check_filesystem and not git.find_root():
        return None
    state = GitState(command, call, git.get_repository(call))
    if any(form.is_lossless(git, command, state) for form in forms):
        # Without `options`, no `run` line covers it.
        return Requirement("everyday-git", command=get_command_name(command))
    return None


def _has_plain_prefix(git: GitCommand, command: ExecutedCommand, analyzer: Analyzer) -> bool:
    """Return whether no runner, variable or option before the subcommand adds a risk."""
    words = list(command.words[: command.invocation.action_length])
    while words and words[-1] != git.subcommand:
        words.pop()
    invocation = analyzer.resolve_words(words, command.assignments)
    return bool(words) and invocation.added_risk.is_safe and not invocation.hides_subcommand


def _is_state_current(command: ExecutedCommand, state: GitState, *subcommands: str) -> bool:
    """Return whether no earlier command puts work where the hook cannot see it yet.

    The earlier git commands may fetch, or be among `subcommands` and reset or rename no branch.
    No file may have been moved or removed.
    """
    for earlier in state.earlier_commands:
        is_plain_fetch = earlier.subcommand == "fetch" and ":" not in "".join(earlier.operands)
        if not is_plain_fetch and earlier.subcommand not in subcommands:
            return False
        is_deletion = earlier.has_option(*_DELETE_OPTIONS)
        changes_branch = earlier.subcommand == "branch" and not is_deletion
        if changes_branch or earlier.get_values(*_RESET_OPTIONS):
            return False
    return not any(
        (not other.residual_risk.is_safe and not parse_git_command(other, state.call))
        or any(use.access == "remove" for use in other.paths)
        for other in state.call.iter_commands_before(command)
    )


def _is_tree_clean(command: ExecutedCommand, state: GitState) -> bool:
    """Return whether the checkout has no changed or untracked file when `command` starts."""
    options = ("--porcelain", "-unormal", "--ignore-submodules=none")
    status = state.run_git("--no-optional-locks", "status", *options)
    if status or _has_earlier_edits(command, state):
        return False
    return _are_changes_visible(state, ":/")


def _has_earlier_edits(command: ExecutedCommand, state: GitState) -> bool:
    return any(path.startswith(state.root) for path in _list_written_paths(command, state))


def _are_changes_visible(state: GitState, *pathspecs: str) -> bool:
    """Return whether no file in `pathspecs` is marked `assume-unchanged` or `skip-worktree`."""
    records = state.list_fields("ls-files", "-z", "-v", "--", *pathspecs)
    return all(record[0] in "HM" for record in records)


def _list_written_paths(command: ExecutedCommand, state: GitState) -> list[str]:
    """Return the real paths that the commands before `command` write by name."""
    return [
        os.path.realpath(path)
        for other in state.call.iter_commands_before(command)
        for path in list_paths(other, "write")
    ]


def _is_merged(state: GitState, names: Sequence[str]) -> bool:
    """Return whether `names` are local branches whose commits or content another branch holds.

    Of the remote-tracking branches only a default one counts, since a fetch may prune the others.
    """
    repository = state.repository
    references = [f"refs/heads/{name}" for name in names]
    remote_defaults = repository.list_remote_references(repository.get_protected_branches())
    removed = [*references, "refs/remotes/*"]
    return all(
        repository.references.get(reference) == ""
        and any(
            not state.count_orphaned_commits(reference, removed, default)
            for default in remote_defaults or [""]
        )
        for reference in references
    )


def _can_move_branch(state: GitState, name: str, start: str) -> bool:
    """Return whether the branch `name` would move to `start` and lose no commit.

    A default branch, or one that does not exist yet, may only follow its counterpart at a remote.
    """
    reference = f"refs/heads/{name}"
    commit, old_commit = map(state.repository.resolve_commit, (start, reference))
    if not commit or name in state.created_branches or state.repository.references.get(reference):
        return False
    is_unchanged = commit == old_commit and not state.fetched_remotes
    if is_unchanged and name == state.repository.current_branch:
        return False
    if start in [f"{remote}/{name}" for remote in state.repository.remotes]:
        return not old_commit or not state.count_orphaned_commits(reference, [reference], commit)
    return name not in state.repository.get_protected_branches() and _is_merged(state, [name])


def _is_detaching(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    """Return whether `git checkout` takes only a revision, as it must with these options."""
    if "--" in command.words or len(git.operands) > 1:
        return False
    if git.has_option("--detach", "-t", "--track"):
        return True
    name = "".join(git.operands)
    if not name or os.path.lexists(os.path.join(git.directory, name)):
        return False
    return state.call.check_filesystem and bool(state.resolve_commit(name))


def _is_resetting_branch(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    names = git.get_values(*_RESET_OPTIONS)
    if len(names) != 1 or len(git.operands) != 1 or "--" in command.words:
        return False
    is_current = _is_state_current(command, state, "switch", "checkout")
    return is_current and _can_move_branch(state, names[0], git.operands[0])


def _is_forcing_branch(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    if len(git.operands) != 2 or not _is_state_current(command, state):
        return False
    return _can_move_branch(state, git.operands[0], git.operands[1])


def _is_deleting_merged(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    if not git.operands or not git.has_option(*_DELETE_OPTIONS):
        return False
    if state.repository.get_protected_branches().intersection(git.operands):
        return False
    subcommands = ("switch", "checkout", "pull", "worktree", "branch")
    return _is_state_current(command, state, *subcommands) and _is_merged(state, git.operands)


def _is_restoring_files(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    """Return whether `git` restores named, tracked files that differ or that the call edits."""
    sources, paths = git.get_values("-s", "--source"), git.operands
    if git.subcommand == "checkout" and git.separated_paths:
        sources, paths = list(git.arguments.operands), git.separated_paths
    elif git.subcommand == "checkout" and paths and state.resolve_commit(paths[0]):
        sources, paths = [paths[0]], paths[1:]
    if not paths or len(sources) > 1 or any(word.is_glob for word in command.command.words):
        return False
    if not all(map(state.resolve_commit, sources)) or not _is_state_current(command, state):
        return False
    tracked = state.list_fields("--literal-pathspecs", "ls-files", "-z", "--", *paths)
    is_literal = not any(character in "".join(paths) for character in "*?[\\:")
    if not is_literal or set(tracked) != set(map(os.path.normpath, paths)):
        return False
    if any(os.path.isdir(os.path.join(git.directory, path)) for path in paths):  # a submodule
        return False
    differing = state.list_fields("diff", "--name-only", "--relative", "-z", *sources, "--", *paths)
    written_paths = _list_written_paths(command, state)
    return _are_changes_visible(state, *paths) and all(
        path in differing or os.path.realpath(os.path.join(git.directory, path)) in written_paths
        for path in tracked
    )


def _is_resetting_to_remote(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    branch = state.repository.current_branch
    start = "".join(git.arguments.operands)
    if not branch or "--" in command.words or len(git.operands) != 1:
        return False
    return (
        f"refs/remotes/{start}" in state.repository.references
        and not state.has_operation
        and _is_state_current(command, state)
        and _can_move_branch(state, branch, start)
        and _is_tree_clean(command, state)
    )


def _is_aborting(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    """Return whether `git` aborts an operation in which nothing was resolved or committed."""
    if git.operands or os.path.exists(f"{state.git_directory}/sequencer"):
        return False
    if not state.has_operation:  # the call itself must start it
        return (
            any(earlier.subcommand == git.subcommand for earlier in state.earlier_commands)
            and _is_state_current(command, state, git.subcommand)
            and _is_tree_clean(command, state)
        )
    return (
        _is_state_current(command, state)
        and not _has_earlier_edits(command, state)
        and not state.count_orphaned_commits("HEAD", [])
    )


def _is_fetching_to_branch(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    """Return whether each refspec creates or fast-forwards a branch, or replaces a merged one."""
    remote, *refspecs = git.operands or [""]
    has_force = git.has_option("-f", "--force")
    if remote not in state.repository.remotes or not refspecs:
        return False
    if has_force and state.repository.get_config(f"remote.{remote}.tagopt") == "--tags":
        return False
    for refspec in refspecs:
        names = refspec.removeprefix("+").partition(":")[::2]
        source, target = (name.removeprefix("refs/heads/") for name in names)
        if not BRANCH_NAME.fullmatch(source) or source == "tag":
            return False
        if target in ("", f"refs/remotes/{remote}/{source}"):
            continue
        is_shadowing = target.partition("/")[0] in (*_OTHER_NAMESPACES, *state.repository.remotes)
        if not BRANCH_NAME.fullmatch(target) or is_shadowing or target.upper().endswith("HEAD"):
            return False
        is_forced = has_force or refspec.startswith("+")
        if target in state.repository.get_protected_branches() and (is_forced or source != target):
            return False
        if is_forced and not _is_replaceable(state, target):
            return False
    return True


def _is_replaceable(state: GitState, name: str) -> bool:
    if not state.call.check_filesystem:
        return True
    is_new = f"refs/heads/{name}" not in state.repository.references
    has_local_work = any(earlier.subcommand != "fetch" for earlier in state.earlier_commands)
    return not has_local_work and (is_new or _is_merged(state, [name]))


def _is_worktree_addition(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    return find_new_worktree(command, state.call) is not None


def _is_worktree_removal(git: GitCommand, command: ExecutedCommand, state: GitState) -> bool:
    """Return whether `git` prunes, or removes a linked worktree that the call does not work in.

    `--force` is only for a worktree that the same call adds.
    """
    if not _is_state_current(command, state, "worktree", "branch", "pull", "switch", "checkout"):
        return False
    if git.operands[:1] != ("remove",) or len(git.operands) != 2:
        return git.operands == ("prune",)
    path = resolve_real_path(git.operands[1], git.directory)
    if not exists(path):
        return any(
            (earlier.subcommand, *earlier.operands[:1]) == ("worktree", "add")
            and resolve_real_path(resolve_worktree(earlier)) == path
            for earlier in state.earlier_commands
        )
    used_paths = [
        state.call.checkouts[0],
        state.call.cwd,
        *(earlier.directory for earlier in state.earlier_commands),
        *_list_written_paths(command, state),
    ]
    if any(is_subpath(resolve_real_path(used_path), path) for used_path in used_paths):
        return False
    linked_worktrees = map(resolve_real_path, list_checkouts(state.root)[1:])
    return path in linked_worktrees and not git.has_option("-f", "--force")


_TRACK_OPTIONS = "-t --track --no-track"
_ABORT_FORMS = (_Form("--abort", _is_aborting),)
_FORMS: dict[str, tuple[_Form, ...]] = {
    **dict.fromkeys(("merge", "rebase", "cherry-pick", "revert"), _ABORT_FORMS),
    "branch": (
        _Form("-D -d --delete -f --force", _is_deleting_merged),
        _Form(f"-f --force {_TRACK_OPTIONS}", _is_forcing_branch),
    ),
    "checkout": (
        _Form("--detach -t --track", _is_detaching, applies_in_replay=True),
        _Form(f"-B {_TRACK_OPTIONS}", _is_resetting_branch),
        _Form("", _is_restoring_files),
    ),
    "clean": (
        _Form(
            "-n --dry-run -d -f -x -X",
            lambda git, *_: git.has_option("-n", "--dry-run"),
            applies_in_replay=True,
        ),
    ),
    "fetch": (
        _Form(
            "-f --force -v --verbose -n --no-tags --depth",
            _is_fetching_to_branch,
            applies_in_replay=True,
        ),
    ),
    "reset": (_Form("--hard --keep", _is_resetting_to_remote),),
    "restore": (_Form("-s --source -S --staged -W --worktree", _is_restoring_files),),
    "switch": (_Form(f"-C --force-create {_TRACK_OPTIONS}", _is_resetting_branch),),
    "worktree": (
        _Form("-b -d --detach --track --no-track", _is_worktree_addition, applies_in_replay=True),
        _Form("-f --force -n --dry-run -v --verbose", _is_worktree_removal),
    ),
}
