"""Refuses a git command that would lose work, or whose hooks do damage or publish."""

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import BashCall, get_command_name
from allowminer.evidence.git_hooks import (
    find_git_hooks,
    find_replaced_hook_file,
    may_run_fetched_hook,
)
from allowminer.grants.requirements import ApprovalRefusedError
lazy from allowminer.evidence.git_losses import find_git_losses
lazy from allowminer.evidence.recoverability import find_file_losses


def check_git_effects(
    command: ExecutedCommand, call: BashCall, analyzer: Analyzer, active_hooks: tuple[str, ...] = ()
) -> None:
    """Raise if `command` or a hook of it destroys work. `command` runs inside `active_hooks`."""
    subject = f"the git hook {active_hooks[-1]}" if active_hooks else "it"
    can_lose_work = get_command_name(command) not in ("git add", "git fetch")
    losses = find_git_losses(command, call) if can_lose_work or active_hooks else []
    if active_hooks:
        losses = losses or find_file_losses(command, call)
        spec = command.invocation.spec
        is_hook_manager = spec and spec.category == "forge" and spec.defined_in
        if is_hook_manager and not command.residual_risk.is_safe:
            reason = f"{subject} {command.residual_risk.reason}"
            raise ApprovalRefusedError("not understood", reason)
    if losses:
        raise ApprovalRefusedError("risky command", f"{subject} {losses[0]}")
    hooks = find_git_hooks(command, call, analyzer)
    if not active_hooks and (path := find_replaced_hook_file(command, call, hooks)):
        reason = f"git may change a git hook before it runs, through {path}"
        raise ApprovalRefusedError("not understood", reason)
    if not active_hooks and may_run_fetched_hook(command, call, hooks):
        reason = "the commits that it fetches may change a git hook before it runs"
        raise ApprovalRefusedError("not understood", reason)
    for hook in hooks:
        if not hook.rating.is_safe:
            reason = hook.rating.reason.removeprefix(f"follows {hook.name}, which ")
            raise ApprovalRefusedError("risky command", f"the git hook {hook.name} {reason}")
        if hook.name not in active_hooks:
            for inner in hook.call.analysis.iter_commands():
                check_git_effects(inner, hook.call, analyzer, (*active_hooks, hook.name))
