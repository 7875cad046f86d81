"""Predicts the uncommitted lines, files, stashes and commits that a local git command destroys."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, islice
from pathlib import Path, PurePosixPath

from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.evidence.call import BashCall
from allowminer.evidence.errors import GitError, UnsafePathError
from allowminer.evidence.git_command import GitCommand, parse_git_command
from allowminer.evidence.git_state import NEW_BRANCH_OPTIONS, GitState
from allowminer.git import worktrees
lazy from allowminer.evidence.recoverability import find_unrecoverable_files

MAX_PHRASES = 5
MAX_PATHSPECS = 500  # on one command line

type Phrases = Iterator[str]


def find_git_losses(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return up to `MAX_PHRASES` phrases for what `command` destroys, if it is a git command.

    Raise GitError or UnsafePathError if a query fails before any loss is found.
    """
    if not call.check_filesystem or command.residual_risk.risk == "read":
        return []
    git = parse_git_command(command, call)
    if not git or git.subcommand not in _PREDICTORS or not git.find_root():
        return []
    phrases: list[str] = []
    try:
        state = GitState(command, call, git.get_repository(call))
        phrases.extend(islice(_PREDICTORS[git.subcommand](git, state), MAX_PHRASES))
    except GitError, UnsafePathError:
        if not phrases:
            raise
    return list(dict.fromkeys(phrases))


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _iter_discarded_lines(
    state: GitState, paths: Sequence[str] = (), *, keeps_index: bool = False
) -> Phrases:
    """Yield the uncommitted changes in `paths`, or with `keeps_index` only the unstaged ones."""
    if state.has_saved_tracked:
        return
    if keeps_index:
        counts = state.count_changed_lines("diff-files", paths=paths)
    else:
        counts = state.count_changed_lines("diff-index", "--cached", state.head_tree, paths=paths)
        counts |= state.count_changed_lines("diff-index", state.head_tree, paths=paths)
    if counts and state.has_operation and state.has_object("AUTO_MERGE"):
        # Repeating the merge recreates its own output, conflict markers included.
        edits = state.count_changed_lines("diff-index", "AUTO_MERGE", paths=paths)
        counts = {path: count for path, count in edits.items() if path in counts}
    if state.has_popped_stash and state.resolve_commit("refs/stash"):
        counts |= state.count_changed_lines("diff-tree", "-r", "stash^", "stash", paths=paths)
    if (old_head := state.uncommitted_head) and (head := state.resolve_commit("HEAD")):
        reference = f"refs/heads/{state.repository.current_branch}"
        if state.count_orphaned_commits(old_head, [reference], head):
            counts |= state.count_changed_lines("diff-tree", "-r", head, old_head, paths=paths)
    for path, count in counts.items():
        changes = _format_count(count, "uncommitted line") if count else "uncommitted changes"
        yield f"would discard {changes} in {path}"
    if state.staged_pathspecs and not keeps_index:
        staged = set(state.list_untracked_files(*state.staged_pathspecs))
        if paths:
            staged &= set(state.list_untracked_files(*paths))
        yield from _iter_lost_files(state, sorted(staged), "delete")


def _iter_lost_files(state: GitState, paths: Iterable[str], verb: str) -> Phrases:
    """Yield the unrecoverable files at or below `paths`, each absolute or root-relative."""
    for path in paths:
        for file in find_unrecoverable_files(os.path.join(state.root, path), state.call):
            name = os.path.relpath(file, state.root) if os.path.isabs(file) else file
            yield f"would {verb} {name}, which git does not hold"


def _iter_overwritten_files(state: GitState, blobs: dict[str, str], *, is_forced: bool) -> Phrases:
    """Yield the files outside the index that writing `blobs` replaces.

    Git refuses to replace an untracked file unless `is_forced`, but replaces an ignored one.
    """
    obstacles = {_find_obstacle(state.root, path): blob for path, blob in blobs.items()}
    options = () if is_forced else ("--ignored", "--exclude-standard")
    list_command = ("ls-files", "-z", "--full-name", "--others", *options, "--")
    for batch in batched(filter(None, obstacles), MAX_PATHSPECS, strict=False):
        for path in state.list_fields(*list_command, *_build_pathspecs(batch)):
            file = os.path.join(state.root, path)
            is_comparable = path in obstacles and os.path.isfile(file)
            if not is_comparable or state.run_git("hash-object", "--", file) != obstacles[path]:
                yield from _iter_lost_files(state, [path], "overwrite")


def _build_pathspecs(paths: Iterable[str]) -> list[str]:
    return [f":(top,literal){path}" for path in paths]


def _find_obstacle(root: str, path: str) -> str | None:
    """Return `path` if it exists below `root`, or else an ancestor that is not a directory."""
    if os.path.lexists(os.path.join(root, path)):
        return path
    ancestors = map(str, PurePosixPath(path).parents)
    return next((name for name in ancestors if os.path.isfile(os.path.join(root, name))), None)


def _iter_checkout_losses(
    state: GitState, commit: str | None, paths: Sequence[str] = (), *, is_forced: bool = False
) -> Phrases:
    """Yield the files outside the index that checking out `paths` of `commit` replaces."""
    if commit:
        diff_command = ("diff-index", "--cached", "-R", "--diff-filter=A", commit)
        blobs = state.list_written_blobs(*diff_command, paths=paths)
        yield from _iter_overwritten_files(
            state, blobs, is_forced=is_forced and not state.has_saved_untracked
        )


def _iter_orphaned_commits(
    state: GitState,
    reference: str,
    new_commit: str | None = None,
    other_references: Sequence[str] = (),
) -> Phrases:
    """Yield the commits lost when `reference` moves to `new_commit`, or is deleted without one."""
    commit = state.resolve_commit(reference)
    if commit and commit != new_commit:
        references = [reference, *other_references]
        if count := state.count_orphaned_commits(commit, references, new_commit):
            name = reference.removeprefix("refs/heads/").removeprefix("refs/tags/")
            owner = name if reference.startswith("refs/") else "a detached HEAD"
            yield f"would drop {_format_count(count, 'unmerged commit')} of {owner}"


def _iter_moved_branch_losses(state: GitState, name: str, start: str) -> Phrases:
    if commit := state.resolve_commit(start):
        yield from _iter_orphaned_commits(state, f"refs/heads/{name}", commit)


def _predict_reset(git: GitCommand, state: GitState) -> Phrases:
    if git.has_option("--hard"):
        if state.has_new_commit and git.operands not in ((), ("HEAD",)):
            state.has_saved_tracked = False  # the reset drops the commit that saved them
        yield from _iter_discarded_lines(state)
    elif git.has_option("--merge"):
        yield from _iter_staged_losses(state)
    elif not git.has_option("--keep"):
        return
    if commit := state.resolve_commit((*git.operands, "HEAD")[0]):
        yield from _iter_checkout_losses(state, commit, is_forced=git.has_option("--hard"))
        yield from _iter_orphaned_commits(state, state.get_head_reference() or "HEAD", commit)


def _iter_staged_losses(state: GitState) -> Phrases:
    """Yield the losses of `git reset --merge`, which resets the staged and unmerged files."""
    if paths := state.list_fields("diff-index", "--cached", "--name-only", "-z", state.head_tree):
        yield from _iter_discarded_lines(state, _build_pathspecs(paths))


def _predict_switch(git: GitCommand, state: GitState) -> Phrases:
    is_forced = git.has_option("-f", "--discard-changes") or "--force" in git.arguments.options
    if is_forced:
        yield from _iter_discarded_lines(state)
    names = git.get_values(*NEW_BRANCH_OPTIONS)
    start = (*git.operands, "HEAD")[0]
    if git.get_values("-B", "-C", "--force-create"):
        yield from _iter_moved_branch_losses(state, names[-1], start)
    if git.operands and (commit := state.resolve_commit(start)):
        if is_forced or not git.has_option("--no-overwrite-ignore"):
            yield from _iter_checkout_losses(state, commit, is_forced=is_forced)
        if state.head == "HEAD" and not state.repository.current_branch:
            yield from _iter_orphaned_commits(state, "HEAD", commit)


def _predict_checkout(git: GitCommand, state: GitState) -> Phrases:
    operands = git.arguments.operands
    source = state.resolve_commit(operands[0]) if operands else None
    paths = git.operands[1:] if source else git.operands
    selects_paths = paths or git.has_option("-p", "--patch", "--pathspec-from-file")
    if git.get_values(*NEW_BRANCH_OPTIONS) or not selects_paths:
        yield from _predict_switch(git, state)
    else:
        yield from _iter_discarded_lines(state, paths, keeps_index=not source)
        yield from _iter_checkout_losses(state, source, paths, is_forced=True)


def _predict_restore(git: GitCommand, state: GitState) -> Phrases:
    restores_index = git.has_option("-S", "--staged") and not git.has_option("--no-staged")
    if restores_index and not git.has_option("-W", "--worktree"):
        return
    yield from _iter_discarded_lines(state, git.operands, keeps_index=not restores_index)
    for source in git.get_values("-s", "--source"):
        commit = state.resolve_commit(source)
        yield from _iter_checkout_losses(state, commit, git.operands, is_forced=True)


def _predict_integration(git: GitCommand, state: GitState) -> Phrases:
    """Yield the losses of a merge, pull, rebase, cherry-pick, revert or `git am`."""
    if git.has_option("--abort", "--skip"):
        yield from _iter_abort_losses(git, state)
    elif git.subcommand == "am" or git.has_option("--continue", "--quit", "--edit-todo"):
        return
    elif git.subcommand == "rebase":
        upstream, branch = (*git.operands, None, None)[:2]
        for revision in (*git.get_values("--onto"), upstream or "@{upstream}", branch):
            yield from _iter_checkout_losses(state, revision and state.resolve_commit(revision))
        base, tip = map(state.resolve_commit, (upstream or "@{upstream}", branch or "HEAD"))
        if base and tip:
            yield from _iter_replay_losses(state, "--diff-filter=A", f"{base}..{tip}")
    elif git.subcommand in ("cherry-pick", "revert"):
        direction = ("-R",) if git.subcommand == "revert" else ()
        for operand in git.operands:
            if revision := operand if ".." in operand else state.resolve_commit(operand):
                yield from _iter_replay_losses(state, "--no-walk", *direction, revision)
    else:
        head = state.resolve_commit("HEAD")  # a pull is predicted from the last fetch
        for commit in filter(None, map(state.resolve_commit, git.list_merge_sources())):
            base = (head and state.run_git("merge-base", head, commit)) or state.head_tree
            blobs = state.list_written_blobs("diff-tree", "-r", base, commit)
            yield from _iter_overwritten_files(state, blobs, is_forced=False)


def _iter_replay_losses(state: GitState, *log_arguments: str) -> Phrases:
    """Yield the ignored files that the commits selected by `log_arguments` write."""
    blobs = state.list_written_blobs("log", "--format=", "--no-show-signature", *log_arguments)
    yield from _iter_overwritten_files(state, blobs, is_forced=False)


def _iter_abort_losses(git: GitCommand, state: GitState) -> Phrases:
    if not state.has_operation:
        return
    if git.subcommand != "rebase":
        yield from _iter_staged_losses(state)
        return
    yield from _iter_discarded_lines(state)
    if git.has_option("--skip") and (commit := state.resolve_commit("REBASE_HEAD")):
        files = Path(state.git_directory).glob("rebase-*/head-name")
        references = [os.fsdecode(file.read_bytes()).strip() for file in files]
        if state.count_orphaned_commits(commit, references):
            yield f"would drop the unmerged commit {commit[:7]}"


def _predict_clean(git: GitCommand, state: GitState) -> Phrases:
    if git.has_option("-n", "--dry-run") and not git.has_option("--no-dry-run"):
        return
    options = [
        name for name in git.arguments.options if name in ("-d", "-x", "-X", "-f", "--force")
    ]
    if state.has_saved_untracked and git.has_option("-x"):
        options = ["-X" if name == "-x" else name for name in options]
    elif state.has_saved_untracked and not git.has_option("-X"):
        return
    options += [f"--exclude={pattern}" for pattern in git.get_values("-e", "--exclude")]
    output = state.run_git("clean", "--dry-run", *options, "--", *git.operands)
    for line in output.splitlines():
        if (path := line.removeprefix("Would remove ")) != line:
            if path.startswith('"'):  # C-style quoting of bytes
                path = os.fsdecode(codecs.escape_decode(os.fsencode(path[1:-1]))[0])
            path = os.path.normpath(os.path.join(state.repository.directory, path))
            yield from _iter_lost_files(state, [path], "delete")


def _predict_stash(git: GitCommand, state: GitState) -> Phrases:
    action = git.stash_action
    if action in ("pop", "apply"):
        if commit := state.resolve_commit(git.stash_revision):
            blobs = state.list_written_blobs("diff-tree", "-r", f"{commit}^", commit)
            yield from _iter_overwritten_files(state, blobs, is_forced=False)
    elif action == "clear" or (action == "drop" and not state.has_applied_stash):
        count = len(state.run_git("stash", "list", "--format=%H").split())
        if state.has_new_stash and not state.has_applied_stash:
            untracked = "-unormal" if state.has_saved_untracked else "-uno"
            count += bool(state.run_git("--no-optional-locks", "status", "--porcelain", untracked))
        if count:
            count = count if action == "clear" else 1
            yield f"would drop {count} {'stash' if count == 1 else 'stashes'}"


def _predict_branch(git: GitCommand, state: GitState) -> Phrases:
    """Yield the losses of `git branch` or `git tag`."""
    is_tag = git.subcommand == "tag"
    is_forced = git.has_option("-f", "--force", "-D", "-M", "-C")
    references = [f"refs/{'tags' if is_tag else 'heads'}/{name}" for name in git.operands]
    if not references or git.has_option("-r", "--remotes"):
        return
    if git.has_option("-d", "-D", "--delete"):
        for reference in references if is_forced or is_tag else ():
            yield from _iter_orphaned_commits(state, reference, None, references)
    elif is_forced:
        if not is_tag and git.has_option("-m", "-M", "--move", "-c", "-C", "--copy"):
            reference, start = references[-1], ("HEAD", *git.operands)[-2]
        else:
            reference, start = references[0], (*git.operands, "HEAD")[1]
        if commit := state.resolve_commit(start):
            yield from _iter_orphaned_commits(state, reference, commit)


def _predict_update_ref(git: GitCommand, state: GitState) -> Phrases:
    if not git.operands:
        raise GitError("the references that `git update-ref` changes are not known")
    reference, *values = git.operands
    if reference == "HEAD":
        reference = state.get_head_reference() or reference
    commit = state.resolve_commit(values[0]) if values and not git.has_option("-d") else None
    if not reference.startswith("refs/remotes/"):
        yield from _iter_orphaned_commits(state, reference, commit)


def _predict_rm(git: GitCommand, state: GitState) -> Phrases:
    if git.has_option("-f", "--force") and not git.has_option("--cached", "-n", "--dry-run"):
        yield from _iter_discarded_lines(state, git.operands)


def _predict_mv(git: GitCommand, state: GitState) -> Phrases:
    if git.has_option("-f", "--force") and git.operands and not git.has_option("-n", "--dry-run"):
        *sources, destination = git.operands
        paths = [os.path.normpath(os.path.join(state.repository.directory, destination))]
        if os.path.isdir(paths[0]):
            paths = [os.path.join(paths[0], PurePosixPath(source).name) for source in sources]
        yield from _iter_lost_files(state, paths, "overwrite")


def _predict_worktree(git: GitCommand, state: GitState) -> Phrases:
    match git.operands:
        case ("add", _, *start):
            for name in git.get_values("-B"):
                yield from _iter_moved_branch_losses(state, name, (*start, "HEAD")[0])
        case ("remove", name, *_):
            if not is_known(name):
                raise GitError("the worktree that `git worktree remove` deletes is not known")
            path = os.path.realpath(os.path.join(state.repository.directory, name))
            for root in worktrees.list_checkouts(state.root)[1:]:
                is_selected = os.path.realpath(root) == path or root.endswith(f"/{name}")
                if is_selected and os.path.isdir(root):
                    yield from _iter_lost_files(state, [root], "delete")
                    head = state.call.get_repository(root).run_git("rev-parse", "HEAD").text
                    yield from _iter_orphaned_commits(state, head)
        case ("prune", *_) if not git.has_option("-n", "--dry-run"):
            for record in state.run_git("worktree", "list", "--porcelain").split("\n\n"):
                fields = dict(line.partition(" ")[::2] for line in record.splitlines())
                if "prunable" in fields and "detached" in fields:
                    yield from _iter_orphaned_commits(state, fields["HEAD"])


def _predict_submodule(git: GitCommand, state: GitState) -> Phrases:
    if git.operands[:1] == ("deinit",):
        pathspecs = git.operands[1:] or [":/"]
        for record in state.list_fields("ls-files", "-z", "-s", "--full-name", "--", *pathspecs):
            if record.startswith("160000"):
                yield from _iter_lost_files(state, [record.partition("\t")[2]], "delete")


def _predict_read_tree(git: GitCommand, state: GitState) -> Phrases:
    if git.has_option("-u") and git.has_option("--reset") and git.operands:
        yield from _iter_discarded_lines(state)
        commit = state.resolve_commit(git.operands[-1])
        yield from _iter_checkout_losses(state, commit, is_forced=True)


def _predict_checkout_index(git: GitCommand, state: GitState) -> Phrases:
    if git.has_option("-f", "--force") and not git.has_option("--prefix", "--temp"):
        yield from _iter_discarded_lines(state, git.operands or ["."], keeps_index=True)


def _predict_reflog(git: GitCommand, state: GitState) -> Phrases:
    expires_all = {"now", "all"} & {*git.get_values("--expire", "--expire-unreachable")}
    if not expires_all or git.has_option("-n", "--dry-run"):
        return
    if count := int(state.run_git("rev-list", "--count", "--reflog", "--not", "--all")):
        yield f"would drop {_format_count(count, 'commit')} that only the reflog holds"


_PREDICTORS: dict[str, Callable[[GitCommand, GitState], Phrases]] = {
    **dict.fromkeys(
        ("merge", "pull", "rebase", "cherry-pick", "revert", "am"), _predict_integration
    ),
    "branch": _predict_branch,
    "checkout": _predict_checkout,
    "checkout-index": _predict_checkout_index,
    "clean": _predict_clean,
    "mv": _predict_mv,
    "read-tree": _predict_read_tree,
    "reflog": _predict_reflog,
    "reset": _predict_reset,
    "restore": _predict_restore,
    "rm": _predict_rm,
    "stash": _predict_stash,
    "submodule": _predict_submodule,
    "switch": _predict_switch,
    "tag": _predict_branch,
    "update-ref": _predict_update_ref,
    "worktree": _predict_worktree,
}
