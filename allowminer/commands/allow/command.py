"""`allowminer allow`: the narrowest rules or grants that make one command run without a prompt."""

from allowminer.analysis.result import AnalysisContext, Stdin
from allowminer.catalog.risk import Rating
from allowminer.claude_code.permissions.decision import (
    NO_RULE,
    OUTSIDE_PATH,
    SHELL_CONSTRUCT,
    Decision,
)
from allowminer.claude_code.rules import Rule, make_rule
from allowminer.commands.allow.ask_rule_removal import find_removable_rules
from allowminer.commands.allow.checks import (
    assume_prompting,
    check_default_branch_push,
    check_no_limits,
    check_not_own_command,
    check_runs_unprompted,
    check_storable,
    find_hazards,
    is_allowed,
)
from allowminer.commands.allow.plan import (
    AllowOptions,
    AllowPlan,
    add_rule_removals,
    check_risk_accepted,
    make_exact_rule,
    make_read_rule,
    plan_grants,
    plan_rules,
)
from allowminer.errors import UserError
from allowminer.grants.grant import ANY_OPTION, SPECS, Grant, get_task_text
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import Refusal, Requirement, Requirements
from allowminer.mining.suggested_rule import SuggestedRule, build_suggestion
from allowminer.replay.missing_rules import RuleFinder
from allowminer.safeguards.checker import format_reason
from allowminer.shell.parser import parse_shell
from allowminer.team.grant_changes import GrantScope
from allowminer.workspace import Workspace


def plan_command(workspace: Workspace, options: AllowOptions) -> AllowPlan:
    """Return the plan for `options.command`. Raise UserError if it may not or cannot be allowed."""
    command = options.command.strip()
    options = options._replace(command=command)
    if not command:
        raise UserError("Give the command to allow, in quotes.")
    configured_workspace = workspace
    workspace = assume_prompting(workspace, options)
    if is_allowed(workspace, options):
        return AllowPlan(notes=("This command already runs without a prompt.",))
    if options.outside_sandbox:
        raise UserError(
            "This call asked to run outside the sandbox, which no grant allows. "
            "To allow that all the same, give a rule, as in: allowminer allow 'Bash(COMMAND)'"
        )
    hazards = find_hazards(workspace, options)
    if hazards := [hazard for hazard in hazards if hazard.kind != "restriction"]:
        raise UserError(
            f"A safeguard asks whatever the rules and grants say: {format_reason(hazards)}"
        )
    options = options._replace(session=None)
    if is_allowed(workspace, options):
        raise UserError(
            "The hook approves this command in the session that owns the scratchpad. "
            "No grant opens a scratchpad to other sessions."
        )
    check_storable(workspace, command)
    check_not_own_command(workspace, command, options.cwd)
    removed_rules = find_removable_rules(configured_workspace, command, options.cwd)
    unrestricted_workspace = workspace.assume_rules(removed=removed_rules)

    plan = AllowPlan()
    if not removed_rules or not is_allowed(unrestricted_workspace, options):
        plan = _plan_for_hook(unrestricted_workspace, options) or plan_required_rules(
            unrestricted_workspace, options
        )
    plan = add_rule_removals(plan, removed_rules)
    check_default_branch_push(workspace, options)
    check_runs_unprompted(workspace.assume_changes(plan.changes).assume_trusted(), options)
    return plan


def _plan_for_hook(workspace: Workspace, options: AllowOptions) -> AllowPlan | None:
    """Return the grants, and the rules for the parts that no grant covers, that the hook needs.

    Returns None if the hook is not working, or would refuse the call even with those rules.
    """
    if workspace.policy is None:
        return None
    rules: list[Rule] = []
    approver = workspace.approver.enable_vouching()
    requirements = approver.compute_requirements(options.command, options.cwd)
    if isinstance(requirements, Refusal):
        rules, requirements = _find_required_rules(workspace, options)
    if isinstance(requirements, Refusal) and requirements.cause == "set aside":
        raise UserError(f"The hook stays silent: {requirements.reason}. Correct that first.")
    if isinstance(requirements, Refusal):
        return None
    suggestions = [build_suggestion(workspace, rule) for rule in rules]
    if rules and _is_risk_contextual(workspace, options, suggestions):
        return None
    rule_plan = plan_rules(workspace, suggestions, options)
    grant_plan = _plan_required_grants(
        workspace, workspace.policy, requirements, options.grant_scope
    )
    check_risk_accepted(grant_plan.grants, options.reason)
    changes = (*grant_plan.changes, *rule_plan.changes)
    return grant_plan._replace(changes=changes, rules=rule_plan.rules)


def _find_required_rules(
    workspace: Workspace, options: AllowOptions
) -> tuple[list[Rule], Requirements | Refusal]:
    """Return a minimal list of exact rules for parts of the call, and the hook's requirements."""

    def get_requirements(rules: list[Rule]) -> Requirements | Refusal:
        approver = workspace.assume_rules(rules).assume_trusted().approver.enable_vouching()
        return approver.compute_requirements(options.command, options.cwd)

    commands = parse_shell(options.command).commands
    rules = [
        make_exact_rule(command.text)
        for command in commands
        if command.words and "*" not in command.text
    ]
    rules += _get_read_rules(workspace.client.evaluate_call("Bash", options.command, options.cwd))
    rules = list(dict.fromkeys(rules))
    requirements = get_requirements(rules)
    if isinstance(requirements, Refusal):
        return [], requirements
    for rule in list(rules):
        other_rules = [other for other in rules if other != rule]
        if not isinstance(reduced := get_requirements(other_rules), Refusal):
            rules, requirements = other_rules, reduced
    return rules, requirements


def _is_risk_contextual(
    workspace: Workspace, options: AllowOptions, rules: list[SuggestedRule]
) -> bool:
    """Return whether the call is dangerous in a way that `rules`, one for each part, do not show.

    A rule for a dangerous part would also hold in another directory, environment or pipeline.
    """
    if workspace.analyzer.rate_text(options.command, options.cwd).risk != "dangerous":
        return False
    if all(offer.rating.risk != "dangerous" for offer in rules):
        return True
    commands = workspace.analyzer.analyze(options.command, AnalysisContext(options.cwd)).commands
    contents = {offer.rule.content for offer in rules}
    return any(
        executed.cwd != commands[0].cwd or executed.assignments or executed.stdin != Stdin()
        for executed in commands
        if executed.command.text in contents
    )


def _plan_required_grants(
    workspace: Workspace, policy: Policy, requirements: Requirements, scope: GrantScope
) -> AllowPlan:
    limits = {limit for requirement in requirements if (limit := policy.find_limit(requirement))}
    check_no_limits(limit for limit in limits if limit.kind == "never-push")
    grants = sorted(
        {
            _get_narrowest_grant(requirement)
            for requirement in requirements
            if not policy.find_grant(requirement)
        },
        key=str,
    )
    vouched_texts = {
        get_task_text(grant.subject or "") for grant in grants if grant.kind == "vouch-for"
    }
    outdated_lines = [
        Grant("vouch-for", subject)
        for subject in policy.vouched_subjects
        if get_task_text(subject) in vouched_texts
    ]
    plan = plan_grants(workspace, grants, [*sorted(limits, key=str), *outdated_lines], scope)
    if limits:  # only a line of `scope` is removed
        policy_after = workspace.assume_changes(plan.changes).stored_policy
        check_no_limits(limits.intersection(policy_after.grants))
    return plan


def _get_narrowest_grant(requirement: Requirement) -> Grant:
    is_broad = SPECS[requirement.kind].has_many_commands or requirement.kind == "read-with"
    if is_broad and requirement.options is not None:
        return Grant("run", requirement.command, (ANY_OPTION,))
    return requirement.grant


def plan_required_rules(workspace: Workspace, options: AllowOptions) -> AllowPlan:
    """Return the plan that allows a Bash command by rules alone."""
    decision = workspace.client.evaluate_call("Bash", options.command, options.cwd)
    rating = workspace.analyzer.rate_text(options.command, options.cwd)
    rules = _suggest_bash_rules(workspace, options.command, decision, rating)
    rules += [build_suggestion(workspace, rule) for rule in _get_read_rules(decision)]
    return plan_rules(workspace, list({offer.rule: offer for offer in rules}.values()), options)


def _get_read_rules(decision: Decision) -> list[Rule]:
    """Return a Read rule for each outside path that the call reads."""
    outside_parts = [part for part in decision.blocking_parts if part.cause == OUTSIDE_PATH]
    return [make_read_rule(part.path) for part in outside_parts if part.access == "read"]


def _suggest_bash_rules(
    workspace: Workspace, command: str, decision: Decision, rating: Rating
) -> list[SuggestedRule]:
    """Return the Bash rules for `command`, with a wildcard only if safe and the hook is off."""
    causes = {part.cause for part in decision.blocking_parts}
    if causes.isdisjoint((NO_RULE, SHELL_CONSTRUCT)):
        return []
    # The hook refuses this call, so every part would need a rule, even one that has a grant.
    part_count = sum(part.cause == NO_RULE for part in decision.blocking_parts)
    is_one_rule_narrower = workspace.policy is not None and part_count > 1 and "*" not in command
    if SHELL_CONSTRUCT in causes or rating.risk == "dangerous" or is_one_rule_narrower:
        return [SuggestedRule(make_exact_rule(command), rating)]
    finder = RuleFinder(workspace)
    rules = []
    for part in decision.blocking_parts:
        if part.cause != NO_RULE or not part.command:
            continue
        missing = finder.find_for_command(part.command)
        if missing.content and workspace.policy is None:
            wildcard = build_suggestion(workspace, make_rule("Bash", missing.content))
            if wildcard.rating.is_safe and not wildcard.guards:
                rules.append(wildcard)
                continue
        rules.append(build_suggestion(workspace, make_exact_rule(part.command.text)))
    return rules
