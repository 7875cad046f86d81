"""The grant `push-branches`: a push of the user's own branches, and of nothing else."""

import re

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import BRANCH, ExecutedCommand
from allowminer.evidence.branch_ownership import find_ownership_conflict
from allowminer.evidence.call import BashCall, get_category, get_effective_cwd
from allowminer.evidence.git_state import BRANCH_NAME, GitState
from allowminer.evidence.push_updates import (
    CURRENT_BRANCH_NAMES,
    list_push_updates,
    resolve_remotes,
)
from allowminer.evidence.repository import Repository
from allowminer.git import worktrees
from allowminer.grants.requirements import (
    ApprovalRefusedError,
    Requirement,
    make_out_of_bounds_error,
)
from allowminer.lazy_regex import compile_lazily

_LEASE_OPTION = "--force-with-lease"
_ALLOWED_OPTIONS = frozenset(
    """-u --set-upstream -q --quiet -v --verbose --progress --no-progress --porcelain -n --dry-run
    --atomic --no-follow-tags --verify --force-with-lease --force-if-includes""".split()
)
_DEPLOYING_REMOTE = compile_lazily(r"prod|production|staging|live|deploy", re.IGNORECASE)
_DEPLOYING_HOST = compile_lazily(r"heroku|dokku|scm\.azurewebsites|wpengine|scalingo|clever-cloud")


def is_leased_push(command: ExecutedCommand, analyzer: Analyzer) -> bool:
    """Return whether `--force-with-lease` is all that adds to the risk of the push `command`.

    A lease with an expected commit does not count, since the checks do not see that commit.
    """
    words = [word for word in command.words if not re.fullmatch(f"{_LEASE_OPTION}(=[^:]+)?", word)]
    if len(words) == len(command.words) or command.assignments:
        return False
    invocation = analyzer.resolve_words(words)
    return invocation.added_risk.is_safe and not invocation.hides_subcommand


def check_push(
    command: ExecutedCommand, call: BashCall, repository: Repository
) -> list[Requirement]:
    """Return a requirement for each remote branch that `command` may change, or raise."""
    arguments = command.invocation.arguments
    for option in arguments.options:
        if option not in _ALLOWED_OPTIONS:
            raise _make_push_error(f"with {option}")
    state = GitState(command, call, repository)
    _check_operands(command, state)
    has_lease = (
        _LEASE_OPTION in arguments.options and "--force-if-includes" not in arguments.options
    )
    requirements = []
    for update in list_push_updates(command, state):
        if has_lease and state.is_fetched(update.branch):
            raise _make_push_error(f"with {_LEASE_OPTION} after a fetch, which renews the lease")
        if conflict := find_ownership_conflict(update, state):
            raise _make_push_error(f"to {update.branch}, {conflict}")
        is_default_remote = update.remote == "origin" or len(repository.remotes) == 1
        requirements.append(
            Requirement(
                "push-branches",
                update.remote,
                "git push",
                branch=update.branch,
                has_default_subject=is_default_remote,
            )
        )
    if not requirements:
        raise _make_push_error("of no known branch")
    return requirements


def _check_operands(command: ExecutedCommand, state: GitState) -> None:
    """Raise unless the push `command` is certain to send known branches to known remotes."""
    repository = state.repository
    if state.unmodeled_command:
        raise _make_push_error(
            f"after `{state.unmodeled_command}`, which may change what is pushed"
        )
    operands = command.invocation.arguments.operands
    if BRANCH in "".join(operands) and not _is_branch_lookup_current(command, state):
        raise _make_push_error("of a branch whose name was taken earlier or elsewhere")
    remote, *refspecs = operands or [""]
    for name in resolve_remotes(remote, state):
        _check_remote(name, refspecs, repository)
    push_default = repository.get_config("push.default")
    if not refspecs and push_default == "matching":
        raise _make_push_error("of every matching branch")
    for refspec in refspecs or ["HEAD"]:
        source, colon, target = refspec.partition(":")
        if source not in CURRENT_BRANCH_NAMES:
            _check_local_branch(source, state)
        if not state.branches and (source in CURRENT_BRANCH_NAMES or target == BRANCH):
            raise _make_push_error("from a branch that is not known")
        if colon and target != BRANCH:
            _parse_branch_name(target)
        if not colon and push_default in ("upstream", "tracking") and state.has_new_upstreams:
            raise _make_push_error("to an upstream branch that is not known yet")


def _make_push_error(description: str) -> ApprovalRefusedError:
    return make_out_of_bounds_error(f"a push {description}")


def _is_branch_lookup_current(push: ExecutedCommand, state: GitState) -> bool:
    """Return whether `$(git branch --show-current)` must name the branch that `push` runs on."""
    checkouts = {
        worktrees.find_checkout_root(get_effective_cwd(command))
        for command in state.call.analysis.commands
        if get_category(command) == "git"
    }
    has_variable = any(
        part.kind == "variable" for word in push.command.words for part in word.parts
    )
    return len(checkouts) <= 1 and not (has_variable and state.has_new_upstreams)


def _check_remote(remote: str, refspecs: list[str], repository: Repository) -> None:
    if remote not in repository.remotes:
        raise ApprovalRefusedError(
            "out of bounds", f"{remote} is not one of this repository's remotes"
        )
    urls = " ".join(repository.remotes[remote])
    if _DEPLOYING_REMOTE.search(remote) or _DEPLOYING_HOST.search(f"{remote} {urls}"):
        raise _make_push_error(f"to {remote}, which looks like a deployment")
    for key in (f"remote.{remote}.mirror", "push.followtags", "submodule.recurse"):
        if repository.is_enabled(key):
            raise _make_push_error(f"under git's setting {key}")
    if repository.get_config("push.recursesubmodules") not in (None, "no", "false", "check"):
        raise _make_push_error("under git's setting push.recursesubmodules")
    if repository.get_config("push.pushoption"):
        raise _make_push_error("under git's setting push.pushoption")
    has_explicit_targets = bool(refspecs) and all(":" in refspec for refspec in refspecs)
    if repository.get_config(f"remote.{remote}.push") and not has_explicit_targets:
        raise _make_push_error(f"under git's setting remote.{remote}.push")


def _check_local_branch(text: str, state: GitState) -> None:
    name = _parse_branch_name(text)
    references = state.repository.references
    for namespace in ("refs", "refs/tags", "refs/remotes"):
        if f"{namespace}/{name}" in references:
            raise _make_push_error(f"of {name}, which is not a branch")
    if references.get(f"refs/heads/{name}"):
        raise _make_push_error(f"of {name}, which stands for another branch")
    is_branch = f"refs/heads/{name}" in references or name in (state.branches or ())
    if not is_branch and state.has_new_tags and state.call.check_filesystem:
        raise _make_push_error(f"of {name}, which may be a tag by then")


def _parse_branch_name(text: str) -> str:
    """Return the branch that `text` names: `main` for `heads/main` and `refs/heads/main`."""
    name = re.sub(r"^(?:refs/)?heads/", "", text)
    is_other_kind = name.startswith(("refs/", "heads/", "tags/", "remotes/", "notes/"))
    is_special = name == "tag" or (name.upper().endswith("HEAD") and name.isupper())
    if not BRANCH_NAME.fullmatch(name) or is_other_kind or is_special or name.lower() == "head":
        raise _make_push_error("that forces, deletes, or names anything but a branch")
    return name
