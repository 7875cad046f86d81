"""The request and the result of `allow`, and the plans that write given rules or grants."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from allowminer.claude_code.permissions.decision import Mode
from allowminer.claude_code.rules import Rule, Scope, make_rule
from allowminer.claude_code.settings.portability import find_personal_path
from allowminer.errors import UserError
from allowminer.grants.grant import Grant
from allowminer.hook.installation import plan_installation
from allowminer.mining.suggested_rule import SuggestedRule, plan_rule_changes, plan_rule_removal
from allowminer.rules.accepted_risks import AcceptedRisks
from allowminer.storage.editor import FileChange
from allowminer.team.grant_changes import GrantScope, build_grant_change
from allowminer.workspace import Workspace


class RiskNotAcceptedError(UserError):
    """The plan is possible, but needs `--accept-risk` and a reason."""

    def __init__(self, risk: str, subject: str = "this") -> None:
        super().__init__(
            f"{risk}. To allow exactly {subject} all the same, add --accept-risk --reason TEXT."
        )


class AllowOptions(NamedTuple):
    command: str  # for another tool than Bash, its path, URL or name
    cwd: str
    reason: str | None = None  # why the user accepts the risk of a dangerous command
    session: str | None = ""  # as in `ExplainOptions`
    grant_scope: GrantScope = "project"  # where a policy line is stored
    scope: Scope = "local"  # where a rule is stored
    tool: str = "Bash"
    mode: Mode | None = None  # of a recorded call
    outside_sandbox: bool = False


class AllowPlan(NamedTuple):
    """The changes that allow a call. There are none if it already runs without a prompt."""

    changes: tuple[FileChange, ...] = ()
    rules: tuple[SuggestedRule, ...] = ()
    grants: tuple[Grant, ...] = ()
    removed_limits: tuple[Grant, ...] = ()  # the `never-run` and outdated `vouch-for` lines
    removed_rules: tuple[Rule, ...] = ()  # ask rules that allowminer wrote
    notes: tuple[str, ...] = ()


def add_rule_removals(plan: AllowPlan, rules: Sequence[Rule]) -> AllowPlan:
    """Return `plan`, extended by the removal of `rules`."""
    changes = (*plan.changes, *map(plan_rule_removal, rules))
    return plan._replace(changes=changes, removed_rules=tuple(rules))


def plan_grants(
    workspace: Workspace,
    grants: Sequence[Grant],
    limits: Sequence[Grant] = (),
    scope: GrantScope = "project",
) -> AllowPlan:
    """Return the plan that adds `grants` to `scope`, removes `limits` and repairs the hook."""
    should_repair = scope != "team" and workspace.hook_state.is_working
    changes = plan_installation(workspace.settings) if should_repair else []
    if grants or limits:
        changes.append(build_grant_change(workspace.root, scope, grants, removed=limits))
    return AllowPlan(tuple(changes), grants=tuple(grants), removed_limits=tuple(limits))


def check_risk_accepted(grants: Sequence[Grant], reason: str | None) -> None:
    """Raise UserError if one of `grants` is rated dangerous and there is no `reason`."""
    for grant in grants:
        if grant.risk == "dangerous" and not reason:
            cause = "it is named like deleting or deploying"
            if grant.kind == "vouch-for":
                cause = "the task can destroy data or run any code"
            raise RiskNotAcceptedError(f"`{grant.text}` is dangerous ({cause})")


def plan_rules(
    workspace: Workspace, rules: Sequence[SuggestedRule], options: AllowOptions
) -> AllowPlan:
    """Return the plan that writes `rules` to `options.scope`. A dangerous one requires a reason."""
    reason = options.reason
    rules = [replace(offer, scope=options.scope) for offer in rules]
    if options.scope == "project":
        for offer in rules:
            _check_shareable(workspace, offer, reason)
    changes = plan_rule_changes(workspace, rules)
    workspace.settings.check_valid(change.path for change in changes)
    for offer in rules:
        if reason and not offer.rating.is_safe:
            changes.append(AcceptedRisks(workspace.root).build_accept_change(offer.rule, reason))
        elif offer.rating.risk == "dangerous":
            noun = "command" if offer.is_exact else "rule"
            raise RiskNotAcceptedError(
                f"This {noun} is dangerous ({offer.rating.reason})", f"this {noun}"
            )
    return AllowPlan(tuple(changes), tuple(rules))


def _check_shareable(workspace: Workspace, offer: SuggestedRule, reason: str | None) -> None:
    """Raise UserError if `offer` is personal, or needs or has a `reason` to accept its risk."""
    if path := find_personal_path(offer.rule.content, workspace.permissions.home):
        raise UserError(f"{offer.rule.text} names {path}, so it cannot go in the team file.")
    if reason or offer.rating.risk == "dangerous":
        raise UserError(
            "You can accept a risk only for yourself. Leave out --scope project, or take "
            f"{offer.rule.text} to the team with `allowminer propose`."
        )


def make_exact_rule(command: str, tool: str = "Bash") -> Rule:
    if "*" in command:
        raise UserError("No rule can allow exactly this command, because `*` would match any text.")
    return make_rule(tool, command)


def make_read_rule(path: str) -> Rule:
    if any(character in path for character in "*?[$"):
        raise UserError(f"No rule can allow reading exactly {path}.")
    return make_rule("Read", f"/{path}")
