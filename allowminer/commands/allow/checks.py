"""Determines whether a call prompts, and refuses the requests that `allow` may not fulfil."""

from collections.abc import Iterable

from allowminer.analysis.result import AnalysisContext
from allowminer.claude_code.permissions.decision import Decision
from allowminer.claude_code.rules import Rule
from allowminer.commands.allow.plan import AllowOptions, RiskNotAcceptedError
from allowminer.errors import UserError
from allowminer.evidence.branch_ownership import find_pushed_default_branch
from allowminer.evidence.errors import GitError
from allowminer.git import worktrees
from allowminer.grants.grant import Grant
from allowminer.grants.policy import get_policy_path, is_grant_line, load_policy_content
from allowminer.grants.self_protection import can_change_permissions
from allowminer.hook.simulator import HookSimulator
from allowminer.mining.restrictions import find_bypassed_restriction
from allowminer.mining.suggested_rule import SuggestedRule, build_suggestion
from allowminer.redaction import has_secret
from allowminer.safeguards.checker import Hazard, format_reason
from allowminer.workspace import Workspace

NO_FIX_PREFIX = "No rule for a command would remove this prompt: "


def assume_prompting(workspace: Workspace, options: AllowOptions) -> Workspace:
    """Return `workspace` in a mode that checks calls, with only the allowances of `options.scope`.

    A rule or grant of one project must not count when the user asks for a wider scope.
    """
    mode = options.mode or workspace.permissions.mode
    is_checked = mode in ("default", "acceptEdits") or options.mode == "auto"
    workspace = workspace.assume_mode(mode if is_checked else "default").enable_prompts()
    if options.scope == "local":
        return workspace
    workspace = workspace.assume_rules(
        removed=[
            rule
            for rule in workspace.permissions.rules
            if rule.kind == "allow" and rule.source.scope not in (options.scope, "managed")
        ]
    )
    if options.scope != "user":
        return workspace
    content, key = load_policy_content(), worktrees.get_project_key(workspace.root)
    restrictions = [line for line in content["projects"].get(key, ()) if not is_grant_line(line)]
    content = {**content, "projects": {**content["projects"], key: restrictions}}
    return workspace.assume_files({get_policy_path(): content})


def _evaluate_call(workspace: Workspace, options: AllowOptions) -> Decision:
    return workspace.client.evaluate_call(
        options.tool, options.command, options.cwd, outside_sandbox=options.outside_sandbox
    )


def find_hazards(workspace: Workspace, options: AllowOptions) -> list[Hazard]:
    if options.tool != "Bash":
        return []
    return HookSimulator(workspace).find_hazards(options.command, options.cwd, options.session)


def is_allowed(workspace: Workspace, options: AllowOptions) -> bool:
    """Return whether the client or the hook allows the call, and no safeguard asks before it."""
    if find_hazards(workspace, options):
        return False
    decision = _evaluate_call(workspace, options)
    if decision.verdict == "allow":
        return True
    reaches_hook = options.tool == "Bash" and not options.outside_sandbox
    if not reaches_hook or any(part.rule for part in decision.blocking_parts):
        return False
    hook = HookSimulator(workspace)
    return hook.find_approving_grants(options.command, options.cwd, options.session) is not None


def check_runs_unprompted(workspace: Workspace, options: AllowOptions) -> None:
    """Raise UserError if `options.command` prompts in `workspace`."""
    if hazards := find_hazards(workspace, options):
        raise UserError(f"No rule would remove this prompt: {format_reason(hazards)}")
    if not is_allowed(workspace, options):
        part = _evaluate_call(workspace, options).blocking_parts[0]
        reason = f"{part.path}: {part.reason}" if part.path else part.reason
        raise UserError(f"{NO_FIX_PREFIX}{reason}.")


def check_default_branch_push(workspace: Workspace, options: AllowOptions) -> None:
    """Raise RiskNotAcceptedError if the command may push to the default branch, with no reason."""
    if options.reason:
        return
    analysis = workspace.analyzer.analyze(options.command, AnalysisContext(options.cwd))
    call = workspace.approver.build_call(analysis, options.cwd, None, None, None)
    for executed in analysis.iter_commands():
        try:
            branch = find_pushed_default_branch(executed, call)
        except GitError as error:
            raise RiskNotAcceptedError(f"This may push to the default branch: {error}") from error
        if branch:
            raise RiskNotAcceptedError(f"This pushes to the default branch, {branch}")


def check_storable(workspace: Workspace, text: str) -> None:
    """Raise UserError if only managed rules count, or if `text` holds a secret."""
    if workspace.settings.is_managed_only:
        raise UserError(
            "The managed setting `allowManagedPermissionRulesOnly` lets only your organisation's "
            "rules allow a command."
        )
    if has_secret(text):
        raise UserError("The command holds a secret, which does not belong in a settings file.")


def check_not_own_command(workspace: Workspace, command: str, cwd: str) -> None:
    """Raise UserError if `command` can run one of allowminer's writing commands."""
    commands = workspace.analyzer.analyze(command, AnalysisContext(cwd)).iter_commands()
    if any(map(can_change_permissions, commands)):
        raise UserError("Claude may never run allowminer's writing commands without a prompt.")


def check_no_limits(limits: Iterable[Grant | None]) -> None:
    """Raise UserError that names the first of `limits`, if there is one."""
    if limit := next(filter(None, limits), None):
        raise UserError(f"The hook's policy says `{limit.text}`. Remove that line first.")


def build_checked_suggestion(workspace: Workspace, rule: Rule) -> SuggestedRule:
    """Return `rule` with its guards. Raise UserError if it would bypass an ask or deny rule."""
    suggestion = build_suggestion(workspace, rule)
    if bypassed := find_bypassed_restriction(workspace, rule, suggestion.guards):
        raise UserError(f"{rule.text} would bypass the {bypassed.kind} rule {bypassed.text}.")
    return suggestion
