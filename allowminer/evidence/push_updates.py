"""Predicts which branches a `git push` would change at which remotes."""

import re
from collections.abc import Iterator

from allowminer.analysis.result import BRANCH, ExecutedCommand
from allowminer.evidence.call import BashCall, get_effective_cwd
from allowminer.evidence.git_state import GitState
from allowminer.evidence.repository import Repository
from allowminer.named_tuple import NamedTuple

CURRENT_BRANCH_NAMES = ("HEAD", "@", BRANCH)


class PushUpdate(NamedTuple):
    remote: str
    branch: str  # at the remote
    source: str | None  # the local branch or revision, or None for a deletion
    is_forced: bool

    @property
    def tracking_reference(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"


def has_push_option(command: ExecutedCommand, *names: str) -> bool:
    """Return whether `command` has one of the options `names`, which git lets a user abbreviate."""
    return any(
        option == name or (len(option) > 3 and option[1] == "-" and name.startswith(option))
        for option in command.invocation.arguments.options
        for name in names
    )


def resolve_remotes(explicit_remote: str, state: GitState) -> set[str]:
    """Return the remotes that a push may go to. `explicit_remote` is its operand, or empty."""
    if explicit_remote:
        return {explicit_remote}
    repository, remotes = state.repository, set()
    for branch in state.branches or [""]:
        keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
        candidates = [name for key in keys if (name := repository.get_config(key))]
        if len(repository.remotes) == 1:
            candidates += repository.remotes
        remotes.add([*candidates, "origin"][0])
    if state.has_new_upstreams:
        remotes.update(repository.remotes)
    return remotes


def build_push_state(push: ExecutedCommand, call: BashCall) -> GitState:
    return GitState(push, call, call.get_repository(get_effective_cwd(push)))


def list_pushed_branches(push: ExecutedCommand, call: BashCall) -> list[tuple[str, str]]:
    """Return each remote and branch that `push` changes, whatever its options."""
    updates = list_push_updates(push, build_push_state(push, call))
    return [(update.remote, update.branch) for update in updates]


def list_push_updates(command: ExecutedCommand, state: GitState) -> list[PushUpdate]:
    """Return the updates that the push `command` may make. Those not predictable are left out."""
    repository = state.repository
    operand, *refspecs = command.invocation.arguments.operands or [""]
    operand = next((name for name, urls in repository.remotes.items() if operand in urls), operand)
    updates = []
    for remote in sorted(resolve_remotes(operand, state)):
        is_mirror = has_push_option(command, "--mirror") or repository.is_enabled(
            f"remote.{remote}.mirror"
        )
        is_forced = is_mirror or has_push_option(command, "-f", "--force", "--force-with-lease")
        is_pruned = is_mirror or has_push_option(command, "--prune")
        if has_push_option(command, "-d", "--delete"):
            effective_refspecs = [f":{name}" for name in refspecs]
        elif is_mirror or has_push_option(command, "--all", "--branches"):
            effective_refspecs = ["*:*"]
        elif refspecs or has_push_option(command, "--tags"):
            effective_refspecs = refspecs
        else:
            is_matching = repository.get_config("push.default") == "matching"
            default_refspec = ":" if is_matching else "HEAD"
            effective_refspecs = [repository.get_config(f"remote.{remote}.push") or default_refspec]
        for refspec in effective_refspecs:
            pairs = _expand_refspec(refspec.removeprefix("+"), remote, state)
            is_deletion = re.fullmatch(r"\+?:.+", refspec)
            updates += [
                PushUpdate(remote, branch, source, is_forced or refspec.startswith("+"))
                for source, branch in pairs
                if source or is_pruned or is_deletion
            ]
    return updates


def _expand_refspec(refspec: str, remote: str, state: GitState) -> Iterator[tuple[str | None, str]]:
    """Yield each source and remote branch of `refspec`. The source is None if there is none."""
    repository = state.repository
    source, colon, target = (
        re.sub(r"^(?:refs/)?heads/|^refs/(?=\*$)", "", part) for part in refspec.partition(":")
    )
    if "*" in source or refspec == ":":
        yield from _expand_pattern(source or "*", target or source or "*", remote, repository)
        return
    if not source:
        yield None, target
        return
    current_branches = sorted(state.branches or ())
    sources = (current_branches or ["HEAD"]) if source in CURRENT_BRANCH_NAMES else [source]
    for name in sources:
        if colon and target != BRANCH:
            yield name, target
        elif colon:
            is_same_branch = source in CURRENT_BRANCH_NAMES
            yield from (
                (name, branch) for branch in ([name] if is_same_branch else current_branches)
            )
        else:
            yield name, name
            upstream = repository.get_config(f"branch.{name}.merge")
            if upstream and repository.get_config("push.default") in ("upstream", "tracking"):
                yield name, upstream.removeprefix("refs/heads/")


def _expand_pattern(
    source_pattern: str, target_pattern: str, remote: str, repository: Repository
) -> Iterator[tuple[str | None, str]]:
    """Yield the source, or None, of each branch of `remote` that matches `target_pattern`."""
    target_regex = re.escape(f"refs/remotes/{remote}/{target_pattern}").replace(r"\*", "(.*)")
    for reference, symbolic_target in repository.references.items():
        if not symbolic_target and (match := re.fullmatch(target_regex, reference)):
            source = source_pattern.replace("*", "".join(match.groups()))
            exists = f"refs/heads/{source}" in repository.references
            yield source if exists else None, reference.removeprefix(f"refs/remotes/{remote}/")
