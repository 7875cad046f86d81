"""Replaces the user's saved rules and their guards with grants when the hook is enabled.

A rule would bypass the hook's checks, and a guard would overrule the hook.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.cleanup.guards import find_orphaned_guards
from allowminer.grants.grant import Grant
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import Requirement
from allowminer.mining.grants import find_replacement_grants
from allowminer.redaction import has_secret
from allowminer.replay.rule_matches import group_calls_by_rule
from allowminer.replay.sessions import ReplayedCall, replay_calls
from allowminer.rules.accepted_risks import AcceptedRisks
from allowminer.rules.saved_guards import find_guarded_rules
from allowminer.workspace import Workspace


@dataclass(frozen=True)
class ReplaceableRule:
    """A Bash rule in the local file that is safe or has generated guards."""

    rule: Rule
    grants: tuple[Grant, ...]
    # The requirements of the past calls that it allowed. None if the hook would refuse one.
    requirements: frozenset[Requirement] | None

    def is_replaced_by(self, policy: Policy) -> bool:
        """Return whether `policy` approves every past call that the rule allowed."""
        return policy.can_approve(self.requirements) and set(self.grants) <= set(policy.grants)


def find_replaceable_rules(
    workspace: Workspace, replayed: Sequence[ReplayedCall]
) -> list[ReplaceableRule]:
    """Return the local rules that have grants, with what their calls in `replayed` require."""
    grants = _map_rules_to_grants(workspace)
    if not grants:
        return []
    allowed_calls = [
        call
        for call, result in replayed
        if call.tool == "Bash" and call.outcome == "ran" and result.verdict == "allow"
    ]
    calls = group_calls_by_rule(workspace, grants, allowed_calls)
    matched_calls = list({call.id: call for group in calls.values() for call in group}.values())
    baseline = workspace.assume_rules(
        removed=[*grants, *find_obsolete_guards(workspace, list(grants))]
    )
    results = {call.id: result for call, result in replay_calls(baseline, matched_calls, "grants")}

    requirements: dict[Rule, set[Requirement]] = defaultdict(set)
    refused = set()
    for rule, group in calls.items():
        for result in {results[call.id] for call in group}:
            if result.hook_requirements is not None:
                requirements[rule] |= result.hook_requirements
            elif result.check != "none":
                refused.add(rule)

    replaceable = []
    for rule, rule_grants in grants.items():
        if needs_own_line(rule, rule_grants) and not calls.get(rule):
            continue
        all_grants = tuple(
            dict.fromkeys([*rule_grants, *Policy().find_missing_grants(requirements[rule])])
        )
        is_unsuitable = any(grant.is_optional or has_secret(grant.text) for grant in all_grants)
        if rule in refused or is_unsuitable:
            replaceable.append(ReplaceableRule(rule, (), None))
        else:
            replaceable.append(ReplaceableRule(rule, all_grants, frozenset(requirements[rule])))
    return replaceable


def find_obsolete_guards(workspace: Workspace, removed_rules: Sequence[Rule]) -> list[Rule]:
    """Return the generated guards that restrict no rule once `removed_rules` are removed."""
    rules = workspace.permissions.rules
    return find_orphaned_guards(workspace, removed_rules, rules, include_retired=False)


def _find_guarded_rules(workspace: Workspace) -> set[Rule]:
    """Return the allow rules that a generated guard in the local file restricts."""
    rules = workspace.permissions.rules
    guarded_rules: set[Rule] = set()
    for ask in rules:
        if ask.kind == "ask" and ask.source.scope == "local":
            guards = find_guarded_rules(ask, rules, workspace.analyzer)
            if any(guard.origin != "handwritten" for guard in guards):
                guarded_rules.update(guard.allow for guard in guards)
    return guarded_rules


def needs_own_line(rule: Rule, grants: Sequence[Grant]) -> bool:
    """Return whether `rule` allows one exact command that would need its own policy line."""
    return parse_pattern(rule.content).is_exact and any(grant.subject for grant in grants)


def _map_rules_to_grants(workspace: Workspace) -> dict[Rule, list[Grant]]:
    """Map each replaceable local rule to its grants.

    The team's rules are not the user's to move, and the user file also serves other projects.
    """
    accepted = AcceptedRisks(workspace.root)
    guarded_rules = _find_guarded_rules(workspace)
    grants_by_rule = {}
    for rule in workspace.permissions.rules:
        if (rule.tool, rule.kind, rule.source.scope) != ("Bash", "allow", "local"):
            continue
        if accepted.get_reason(rule):
            continue
        is_safe = rule in guarded_rules or workspace.rater.rate_proposed_rule(rule).rating.is_safe
        if is_safe and (grants := find_replacement_grants(rule, workspace)):
            grants_by_rule[rule] = grants
    return grants_by_rule
