"""Tells a `git checkout NAME` that switches branch from one that discards changes to a path."""

import os

from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.evidence.call import (
    BashCall,
    get_command_name,
    get_effective_cwd,
    has_only_base_risk,
    is_in_container,
)
from allowminer.grants.requirements import ApprovalRefusedError
from allowminer.lazy_regex import compile_lazily

CHECKOUT_BRANCH = "git checkout BRANCH"  # how a policy names this use of the command

_BRANCH_NAME = compile_lazily(r"\w[\w./-]*")
# With a dash or digit and no extension, as few paths are. An earlier command may yet create one.
_UNLIKELY_PATH = compile_lazily(r"(?=.*[-\d])\w(?:[\w-]|/(?=\w)|\.(?=\d))*")


def is_branch_switch(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether a `git checkout` that the catalog rates as risky only switches branch."""
    if is_in_container(command):
        return False
    cwd = get_effective_cwd(command)
    spec_branch = (get_command_name(command) or "").removeprefix("git checkout").strip()
    if spec_branch:  # a spec such as `git checkout main`
        if os.path.lexists(os.path.join(cwd, spec_branch)):
            reason = f"{spec_branch} is also a path, whose changes `git checkout` could discard"
            raise ApprovalRefusedError("risky command", reason)
        return False
    arguments = command.invocation.arguments
    has_safe_options = set(arguments.options) <= {"-q", "--quiet"} and "--" not in command.words
    if not has_safe_options or len(arguments.operands) != 1 or not has_only_base_risk(command):
        return False
    [name] = arguments.operands
    if not is_known(name) or not _BRANCH_NAME.fullmatch(name):
        return False
    if os.path.lexists(os.path.join(cwd, name)):
        return False
    repository = call.get_repository(cwd)
    if repository.has_branch(name):
        return True
    return bool(_UNLIKELY_PATH.fullmatch(name)) and not repository.is_tracked(name)
