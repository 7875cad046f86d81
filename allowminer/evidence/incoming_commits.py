"""Finds the existing commits whose content the earlier git commands of a call may bring in."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from allowminer.analysis.result import BRANCH, is_known
from allowminer.evidence.call import BashCall
from allowminer.evidence.git_command import GitCommand, expand_previous_branch
from allowminer.git import worktrees
lazy from allowminer.evidence.git_state import GitState

# The commits that an interrupted merge, rebase, cherry-pick or revert has yet to apply.
_PENDING_COMMIT_FILES = ("MERGE_HEAD", "sequencer/todo", "rebase-*/orig-head")


def list_incoming_revisions(git: GitCommand) -> list[str]:
    """Return the revisions from whose history `git` takes commits or content, or [] if none.

    The list starts with `HEAD`, on which `git` builds or at which it may create a reference.
    """
    operands = git.operands
    match git.subcommand:
        case "merge" | "pull":
            names = git.list_merge_sources()
        case "rebase":
            names = [*git.get_values("--onto"), *(operands or ["@{upstream}"])]
        case "cherry-pick" | "revert":
            names = list(operands)
        case "reset" | "switch" | "checkout":
            names = list(git.arguments.operands[:1])
        case "branch" | "tag" if operands and not git.has_option("-d", "-D", "--delete"):
            is_copy = git.subcommand == "branch" and git.has_option("-m", "-M", "-c", "-C")
            names = list(operands if is_copy or git.has_option("--move") else operands[1:])
        case "worktree" if operands[:1] == ("add",):
            names = list(operands[2:])
        case "stash" if operands[:1] == ("branch",):
            names = [f"{(*operands, 'refs/stash')[2]}^"]
        case "update-ref":
            names = list(operands[1:2])
        case _:
            return []
    return ["HEAD", *(tip for name in names for tip in _list_tips(name))]


def _list_tips(revision: str) -> list[str]:
    """Return the revisions that reach all commits of `revision`, which may be a range."""
    if revision.startswith("^"):
        return []
    revision = re.sub(r"\^[!@-]\d*$", "", expand_previous_branch(revision))
    tips = revision.split("...") if "..." in revision else [revision.rpartition("..")[2]]
    return list(filter(None, tips))


def list_incoming_commits(state: GitState) -> list[str]:
    """Return the ids of the commits that the earlier commands in `state` may build on."""
    commits: list[str | None] = []
    git_directory = worktrees.find_git_dir(state.root)
    for git in state.earlier_commands:
        repository = state.repository
        if not state.is_same_checkout(git) and os.path.isdir(git.directory):
            if worktrees.find_git_dir(git.find_root() or git.directory) != git_directory:
                continue
            repository = git.get_repository(state.call)
        for revision in list_incoming_revisions(git):
            if BRANCH in revision:
                revision = revision.replace(BRANCH, repository.current_branch or "HEAD")
            if is_known(revision):
                commits.append(repository.resolve_commit(revision))
    if any(
        git.subcommand == "commit" or git.has_option("--continue", "--skip")
        for git in state.earlier_commands
    ):
        for pattern in _PENDING_COMMIT_FILES:
            for path in Path(state.git_directory).glob(pattern):
                text = path.read_text(errors="replace")
                commits += re.findall(r"(?m)^(?:\w+ )?([\da-f]{4,})\b", text)
    return list(dict.fromkeys(filter(None, commits)))


def iter_unknown_sources(state: GitState, remote: str) -> Iterator[str]:
    """Yield a clause for each source of commits that cannot be read yet and `remote` may lack."""
    if state.unmodeled_command:
        yield f"what `{state.unmodeled_command}` adds to the push is not known"
    other_remotes = sorted(state.fetched_remotes - {remote})
    has_moved_head = False
    for git in state.earlier_commands:
        revisions = list_incoming_revisions(git)
        for revision in revisions:
            is_shifted = has_moved_head and re.search(r"@\{(?:\d|-[2-9])", revision)  # in a reflog
            if is_shifted or not is_known(revision.replace(BRANCH, "")):
                yield f"what `git {git.subcommand}` adds to the push is not known"
            for name in other_remotes:
                is_indirect = "FETCH_HEAD" in revision or "@{u" in revision
                if is_indirect or f"/{name}/" in f"/{revision}/":
                    yield f"the commits that it fetches from {name} cannot be checked for secrets"
        has_moved_head |= bool(revisions) or git.subcommand in ("commit", "stash")


def build_working_tree_query(git: GitCommand, call: BashCall) -> list[str]:
    """Return the git arguments whose patch shows how `git` changes the working tree, or [].

    A pull is predicted from the last fetch.
    """
    names = git.revisions
    if not all(map(is_known, names)):
        return []
    match git.subcommand:
        case "reset" if git.has_option("--hard", "--keep", "--merge"):
            return ["diff", "-R", *(names[:1] or ["HEAD"])]
        case "stash" if git.stash_action in ("push", "save"):
            return ["diff", "-R", "HEAD"]
        case "cherry-pick" | "revert" if names:
            return ["show", "--format=", *["-R"] * (git.subcommand == "revert"), *names]
        case "stash" if git.stash_action in ("pop", "apply"):
            template, names = "{0}^..{0}", [git.stash_revision]
        case "switch" | "checkout":
            template = "HEAD..{}"
        case "restore":
            template, names = "HEAD..{}", git.get_values("-s", "--source")
        case "pull":
            template, names = "HEAD...{}", git.list_merge_sources()
        case "rebase" | "merge":
            template, names = "HEAD...{}", names or ["@{upstream}"]
        case _:
            return []
    if not names or not is_known(names[0]):
        return []
    commit = git.get_repository(call).resolve_commit(names[0])
    return ["diff", template.format(commit)] if commit else []


def find_checkout_of_fetched_commits(
    git_commands: Sequence[GitCommand], call: BashCall
) -> GitCommand | None:
    """Return the first of `git_commands` that may check out commits that they fetch, or None."""
    has_fetched = False
    for git in git_commands:
        if git.subcommand == "pull":
            return git
        has_fetched |= git.subcommand == "fetch"
        if has_fetched and git.subcommand not in ("branch", "tag", "worktree", "update-ref"):
            references = git.get_repository(call).references
            for revision in list_incoming_revisions(git):
                if not revision.startswith("HEAD") and f"refs/heads/{revision}" not in references:
                    return git
    return None
