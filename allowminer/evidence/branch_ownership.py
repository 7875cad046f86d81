"""Decides whether a branch is the user's own, and what a push would destroy at the remote.

The remote is known only by its remote-tracking references: nothing here uses the network.
"""

import re
from collections.abc import Sequence
from itertools import islice

from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.evidence.call import BashCall, get_command_name, is_in_container
from allowminer.evidence.errors import GitError
from allowminer.evidence.git_state import GitState
from allowminer.evidence.push_updates import (
    PushUpdate,
    build_push_state,
    has_push_option,
    list_push_updates,
)
from allowminer.evidence.repository import Repository
from allowminer.git import worktrees
lazy from allowminer.evidence.branch_triggers import find_branch_trigger

_MAX_REPORTED_LOSSES = 3


def find_ownership_conflict(update: PushUpdate, state: GitState) -> str | None:
    """Return a clause that says why the branch of `update` is not the user's own, or None."""
    call, repository = state.call, state.repository
    branch, references = update.branch, repository.references
    if _is_default_branch(branch, repository):
        return "the default branch"
    if references and not repository.get_default_branches():
        return "until `git remote set-head origin --auto` has found the default branch"
    if update.source != branch:
        return "which is not the name of the local branch"
    if not call.check_filesystem:
        return None

    local, tracking = f"refs/heads/{branch}", update.tracking_reference
    is_local = local in references or branch in state.created_branches
    if state.is_fetched(branch) and not is_local:
        return "which the fetch may bring from someone else"
    default_references = repository.list_remote_references(repository.get_default_branches())
    if tracking in references:
        authors = _list_authors(repository, tracking, default_references)
        if _count_foreign_commits(authors, repository):
            return "which holds someone else's commits"
        if _is_promotion(update, state, default_references):
            return "which only follows the default branch, as a deployed branch does"
    revisions = [name for name in (local, tracking, *default_references) if name in references]
    checkout = worktrees.find_checkout_root(repository.directory) or repository.directory
    if trigger := find_branch_trigger(branch, revisions, call.get_repository(checkout)):
        return f"which {trigger} singles out"
    return None


def find_pushed_default_branch(command: ExecutedCommand, call: BashCall) -> str | None:
    """Return the default branch if `command` is a push that may change it, or else None."""
    if get_command_name(command) != "git push" or has_push_option(command, "-n", "--dry-run"):
        return None
    state = build_push_state(command, call)
    for update in list_push_updates(command, state):
        if _is_default_branch(update.branch, state.repository):
            return update.branch
    return None


def find_push_losses(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return a phrase for each remote branch whose commits `command` would destroy.

    Only commits of the default branch and those of other authors count.
    """
    if get_command_name(command) != "git push" or not call.check_filesystem:
        return []
    if is_in_container(command) or has_push_option(command, "-n", "--dry-run"):
        return []
    state = build_push_state(command, call)
    updates = [
        update
        for update in dict.fromkeys(list_push_updates(command, state))
        if (update.is_forced or update.source is None)
        and update.tracking_reference in state.repository.references
    ]
    losses = (_describe_loss(update, updates, state) for update in updates)
    return list(islice(filter(None, losses), _MAX_REPORTED_LOSSES))


def _describe_loss(
    update: PushUpdate, updates: Sequence[PushUpdate], state: GitState
) -> str | None:
    """Return the phrase for `update`, or None. `updates` are all the push's destructive ones."""
    repository = state.repository
    name, tracking = f"{update.remote}/{update.branch}", update.tracking_reference
    retained = []
    if update.source and not state.has_rewrites:
        if not is_known(update.source):
            raise GitError(f"the revision that is pushed to {name} is not known")
        local = f"refs/heads/{update.source}"
        if local in repository.references:
            retained = [local]
        elif update.source == update.branch:  # an earlier command of the call creates it
            retained = ["HEAD" if update.source in state.created_branches else tracking]
        else:
            retained = ["HEAD" if update.source in state.created_branches else update.source]
    if update.branch in repository.get_default_branches():
        if not retained:
            return f"would {'rewrite' if update.source else 'delete'} the default branch {name}"
        count = len(_list_authors(repository, tracking, retained))
        description = f"of the default branch {name}"
    else:
        retained += [f"--exclude={other.remote}/{other.branch}" for other in updates]
        authors = _list_authors(repository, tracking, [*retained, f"--remotes={update.remote}"])
        count = _count_foreign_commits(authors, repository)
        description = f"that someone else pushed to {name}"
    return f"would destroy {count} commit{'s' * (count > 1)} {description}" if count else None


def _is_promotion(update: PushUpdate, state: GitState, default_references: list[str]) -> bool:
    """Return whether `update` may only advance its branch along the default branch."""
    repository = state.repository
    local, tracking = f"refs/heads/{update.branch}", update.tracking_reference
    existing = [name for name in (local, tracking) if name in repository.references]
    if any(
        _list_authors(repository, name, [*default_references, "--no-merges"]) for name in existing
    ):
        return False
    if state.has_merges or local not in existing:
        return True
    return bool(_list_authors(repository, local, [tracking]))


def _is_default_branch(branch: str, repository: Repository) -> bool:
    return branch.lower() in map(str.lower, repository.get_protected_branches())


def _list_authors(repository: Repository, reference: str, excluded: Sequence[str]) -> list[str]:
    """Return, for each commit of `reference` that `excluded` lack, its author's addresses.

    An item has the recorded address and the one from `.mailmap`, separated by a space.
    """
    options = ("--no-commit-header", "--format=<%ae> <%aE>")
    result = repository.run_git("rev-list", *options, reference, "--not", *excluded, "--")
    return result.text.lower().splitlines()


def _count_foreign_commits(authors: Sequence[str], repository: Repository) -> int:
    """Return how many of `authors` differ from the identity that git would commit with."""
    if not authors:
        return 0
    identity = repository.run_git("var", "GIT_AUTHOR_IDENT").text.lower()
    address = "".join(re.findall(r"<.*>", identity))
    return sum(address not in author.split() for author in authors)
