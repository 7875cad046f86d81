"""Plans the addition of policy lines, for `allowminer allow LINE` and `allowminer grants add`."""

import shlex
from collections.abc import Sequence

from allowminer.claude_code.rules import Rule
from allowminer.commands.allow.ask_rule_removal import find_removable_rules
from allowminer.commands.allow.checks import check_no_limits, check_not_own_command, check_storable
from allowminer.commands.allow.plan import (
    AllowOptions,
    AllowPlan,
    add_rule_removals,
    check_risk_accepted,
    plan_grants,
)
from allowminer.errors import UserError
from allowminer.grants.grant import Grant, parse_grant
from allowminer.grants.policy import TEAM_FILE, get_policy_path
from allowminer.grants.policy_lint import find_line_problem
from allowminer.grants.requirements import Refusal
from allowminer.grants.team_grants import is_restriction
from allowminer.storage.editor import FileChange
from allowminer.team.grant_changes import GrantScope, read_scope_lines
from allowminer.workspace import Workspace
lazy from allowminer.git import runner
lazy from allowminer.rules.team_decisions import DecisionLog, TeamDecision
lazy from allowminer.team.entries import REASON_NOTE, rate_grant
lazy from allowminer.team.recording import build_record_changes, check_reason


def plan_policy_lines(
    workspace: Workspace, lines: Sequence[str], scope: GrantScope, reason: str, *, accept_risk: bool
) -> AllowPlan:
    """Return one plan for all of `lines`. In the team scope, it also records `reason`."""
    risk_reason = (reason or "accepted") if accept_risk else None
    options = AllowOptions("", workspace.session_directory, risk_reason, grant_scope=scope)
    plans = [
        plan_policy_line(workspace, options._replace(command=line))
        for line in dict.fromkeys(map(str.strip, lines))
    ]
    grants = tuple(dict.fromkeys(grant for plan in plans for grant in plan.grants))
    changes = [change for plan in plans for change in plan.changes]
    notes = [note for plan in plans for note in plan.notes]
    if reason and scope == "team":
        changes[:0] = _build_reason_changes(workspace.root, lines, reason)
    if grants and scope == "team":
        notes += _list_sharing_notes(workspace.root, grants, reason)
    elif grants and scope == "user" and not workspace.hook_state.is_in_every_project:
        notes.append(
            "A line takes effect only where the hook is installed. "
            "`allowminer hook install --scope user` installs it for every project."
        )
    removed_rules = tuple(rule for plan in plans for rule in plan.removed_rules)
    return AllowPlan(tuple(changes), grants=grants, removed_rules=removed_rules, notes=tuple(notes))


def _list_sharing_notes(root: str, grants: Sequence[Grant], reason: str) -> list[str]:
    """Return the steps that remain after `grants` are written to the team's file."""
    notes = ["Commit the file to share it. Limits and safeguards take effect at once."]
    if not all(map(is_restriction, grants)):
        notes[0] += " A grant does after `allowminer grants adopt`, also for you."
    if not reason and not all(rate_grant(grant).is_safe for grant in grants):
        notes.append(REASON_NOTE)
    if runner.run_git(root, "check-ignore", "--quiet", TEAM_FILE).succeeded:
        notes.append(f"git ignores this file. Add it with `git add --force {TEAM_FILE}`.")
    return notes


def _build_reason_changes(root: str, lines: Sequence[str], reason: str) -> list[FileChange]:
    """Return the changes that record `reason` for `lines` in the team's record of decisions."""
    check_reason(reason, root)
    decisions = [
        TeamDecision(grant, "accepted", reason, rate_grant(grant).risk)
        for grant in dict.fromkeys(map(parse_grant, lines))
        if grant
    ]
    return build_record_changes(DecisionLog(root), decisions)


def plan_policy_line(workspace: Workspace, options: AllowOptions) -> AllowPlan:
    """Return the plan that stores the line `options.command` in `options.grant_scope`.

    Raises UserError for a line that is malformed, not permitted or without effect.
    """
    text, scope = options.command.strip(), options.grant_scope
    if scope == "team":  # the user's own settings and policy do not matter to teammates
        workspace = workspace.select_team_settings().assume_files({get_policy_path(): {}})
    check_storable(workspace, text)
    manual_workspace = workspace.assume_mode("default")
    grant = parse_grant(text)
    approver = manual_workspace.approver.drop_allow_rules().drop_limits()
    if (reason := find_line_problem(text, workspace.root, approver)) or not grant:
        # A second sentence would describe the effect of a line that is already in the policy.
        raise UserError(f"`{text}` {str(reason).partition('. ')[0]}.")
    state = workspace.hook_state
    if scope == "project" and workspace.policy is None:
        is_missing = state.status == "not installed"
        advice = " `allowminer hook install` installs it." if is_missing else ""
        raise UserError(f"`{grant.text}` would have no effect. {state.description}{advice}")

    example = grant.example
    removed_rules: list[Rule] = []
    if not grant.is_limit:
        check_not_own_command(workspace, example, options.cwd)
    if grant.is_limit and scope != "user" and not workspace.stored_policy.safeguards:
        _check_limit_takes_effect(manual_workspace, grant, example.replace("*", "x"))
    elif not is_restriction(grant):
        if scope == "project":
            removed_rules = find_removable_rules(workspace, example, options.cwd)
        _check_grant_takes_effect(manual_workspace, grant, example)
    stored_grants = map(parse_grant, read_scope_lines(workspace.root, scope))
    is_stored = grant in (workspace.personal_policy.grants if scope == "project" else stored_grants)
    grants = [] if is_stored else [grant]
    check_risk_accepted(grants, options.reason)
    plan = plan_grants(workspace, grants, scope=scope)
    plan = add_rule_removals(plan, removed_rules)
    if not plan.changes:
        owner = "The team's file" if scope == "team" else "The hook's policy"
        return AllowPlan(notes=(f"{owner} already says `{grant.text}`.",))
    return plan


def _check_limit_takes_effect(workspace: Workspace, limit: Grant, example: str) -> None:
    """Raise UserError if the client runs the command `example` without the hook's approval."""
    decision = workspace.client.evaluate_call("Bash", example)
    if decision.verdict == "allow":
        raise UserError(
            f"`{limit.text}` would have no effect: it limits only the hook, and the command "
            f"{decision.parts[0].reason}. An ask rule would make it prompt."
        )


def _check_grant_takes_effect(workspace: Workspace, grant: Grant, example: str) -> None:
    """Raise UserError if a limit overrides `grant`, or its variable is refused or inert."""
    if error := workspace.team_grants.error:
        raise UserError(f"{error} The hook approves nothing until that is corrected.")
    for line, only_pushes in workspace.stored_policy.invalid_limits:
        if grant.kind == "push-branches" or not only_pushes:
            raise UserError(f"The invalid policy line `{line}` blocks this. Correct it first.")
    name, _, value = (grant.subject or "").partition("=")
    if grant.kind == "set" and name.isidentifier():
        requirements = workspace.approver.compute_requirements(
            f"{name}={shlex.quote(value)} pytest", workspace.root
        )
        if isinstance(requirements, Refusal) and requirements.cause != "restriction":
            raise UserError(f"`{grant.text}` approves nothing: {requirements.reason}.")
        if isinstance(requirements, frozenset) and all(item.kind != "set" for item in requirements):
            raise UserError(f"`{grant.text}` would have no effect: {name} needs no grant.")
    elif grant.subject and example:
        requirements = workspace.approver.compute_requirements(example, workspace.root)
        if not isinstance(requirements, Refusal):
            check_no_limits(map(workspace.stored_policy.find_limit, requirements))
