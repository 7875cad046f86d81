"""Builds a ranked list of rules from the prompts in a history and the saved rules."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from heapq import nsmallest

from allowminer.catalog.risk import Risk
from allowminer.claude_code.rules import make_rule
from allowminer.mining.default_rules import DefaultRules
from allowminer.mining.preselection import MIN_USES, Preselection
from allowminer.mining.sandbox import add_retry_guard
from allowminer.mining.savings import PromptSavings
from allowminer.mining.suggested_rule import SuggestedRule, build_suggestion
from allowminer.mining.widening import suggest_wildcards
from allowminer.redaction import has_secret
from allowminer.replay.missing_rules import MissingRule
from allowminer.replay.prompts import UncoveredCalls

MAX_CANDIDATES = 150
LONG_HISTORY_CALLS = 100
MIN_COMMON_SESSIONS = 3

_SCORE_BY_RISK: dict[Risk, float] = {"read": 1.0, "project": 0.9, "unknown": 0.5, "external": 0.3}


def mine_rules(
    uncovered: UncoveredCalls,
    excluded: Collection[str] = (),
    unchecked: Collection[str] = (),
    *,
    with_hook: bool = False,
) -> list[SuggestedRule]:
    """Return the preselected rules, then the others, each ordered by the prompts they remove.

    `excluded` rules are not offered, and `unchecked` rules are not preselected. `with_hook` omits
    Bash rules, since they would bypass the hook's checks.
    """
    savings = PromptSavings(uncovered)
    preselection = Preselection(uncovered, savings, unchecked)
    offered = {}
    for offer in _build_candidates(uncovered, with_hook=with_hook):
        if offer.rule.text not in excluded:
            offered[offer.rule.text] = preselection.add_caution(offer)

    selected = preselection.select_rules(offered)
    order = savings.rank_by_savings(_score_rules({rule: offered[rule] for rule in selected}))
    order += sorted(selected.difference(order))
    rules = [replace(offered.pop(rule), selected=True) for rule in order]

    if not with_hook:
        defaults = _suggest_default_rules(uncovered, [*rules, *offered.values()], excluded)
        defaults = [
            offered.get(offer.rule.text) or preselection.add_caution(offer) for offer in defaults
        ]
        for offer in preselection.select_defaults(rules, defaults):
            offered.pop(offer.rule.text, None)
            rules.append(replace(offer, selected=True))

    others = savings.rank_by_savings(
        _score_rules(offered), written_rules=[offer.rule.text for offer in rules]
    )
    others += [rule for rule, offer in offered.items() if offer.replaces and rule not in others]
    rules += [preselection.explain_omission(offered[rule]) for rule in others]
    return savings.assign_savings(rules)


def _build_candidates(uncovered: UncoveredCalls, *, with_hook: bool) -> list[SuggestedRule]:
    """Return the most often missing rules and the wildcards for saved rules, with evidence."""
    workspace = uncovered.workspace
    offers = {}
    for missing in _find_most_missed_rules(uncovered, with_hook=with_hook):
        offers[missing.rule] = build_suggestion(
            workspace, make_rule(missing.tool, missing.content or "")
        )
    if not with_hook:
        saved = [rule for rule in workspace.permissions.rules if rule.source.scope == "local"]
        offers |= {offer.rule.text: offer for offer in suggest_wildcards(workspace, saved)}

    evidence = uncovered.collect_evidence(offers)
    examples = uncovered.collect_examples(offers)
    candidates = []
    for rule, offer in offers.items():
        offer = replace(offer, evidence=evidence[rule], examples=examples[rule] or offer.examples)
        if offer.evidence.sessions >= MIN_USES:
            offer = replace(offer, rating=offer.rating.assume_repeated_use())
        candidates.append(add_retry_guard(workspace, offer))
    return candidates


def _find_most_missed_rules(uncovered: UncoveredCalls, *, with_hook: bool) -> list[MissingRule]:
    call_counts: Counter[str] = Counter()
    by_rule = {}
    for group in uncovered.groups:
        for missing in group.missing:
            by_rule[missing.rule] = missing
        for rule in group.rules:
            call_counts[rule] += len(group.ran)
    usable = [rule for rule in +call_counts if not (with_hook and by_rule[rule].tool == "Bash")]
    most_common = nsmallest(MAX_CANDIDATES, usable, key=lambda rule: (-call_counts[rule], rule))
    return [by_rule[rule] for rule in most_common if not has_secret(rule)]


def _suggest_default_rules(
    uncovered: UncoveredCalls, mined: list[SuggestedRule], excluded: Collection[str]
) -> list[SuggestedRule]:
    """Return the rules that past prompts do not require, but future ones are likely to."""
    workspace = uncovered.workspace
    selected = {offer.rule.text for offer in mined if offer.selected}
    defaults = DefaultRules(workspace)
    default_rules = []
    if not uncovered.replayed:
        default_rules = defaults.suggest_for_manifests()
    elif selected and len(uncovered.replayed) >= LONG_HISTORY_CALLS:
        in_use = [
            offer for offer in mined if offer.rating.is_safe and offer.evidence.calls >= MIN_USES
        ]
        default_rules = defaults.suggest_for_tools(in_use) + _select_common_rules(in_use)
        default_rules += defaults.suggest_for_manifests()
    omitted = selected.union(excluded)
    distinct = {offer.rule.text: offer for offer in default_rules if offer.rule.text not in omitted}
    return [add_retry_guard(workspace, offer) for offer in distinct.values()]


def _select_common_rules(in_use: list[SuggestedRule]) -> list[SuggestedRule]:
    """Return the wildcard rules that many sessions lacked, even if the calls had other blockers."""
    common = [offer for offer in in_use if offer.evidence.sessions >= MIN_COMMON_SESSIONS]
    common = [offer for offer in common if not offer.is_exact]
    return sorted(common, key=lambda offer: (-offer.evidence.calls, offer.rule.text))


def _score_rules(rules: dict[str, SuggestedRule]) -> dict[str, float]:
    """Return a score for each rule but the dangerous ones: higher if safer or in more sessions."""
    return {
        rule: _SCORE_BY_RISK[offer.rating.risk] * math.log2(2 + offer.evidence.sessions)
        for rule, offer in rules.items()
        if offer.rating.risk in _SCORE_BY_RISK
    }
