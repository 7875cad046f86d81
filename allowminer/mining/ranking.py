"""Orders rules greedily by the number of prompts that they remove.

A prompt is removed only when all of its parts are allowed, so rules are evaluated in sets.
"""

from collections.abc import Mapping
from functools import cache
from itertools import combinations
from math import fsum

MAX_RULE_SET_SIZE = 4
MAX_CANDIDATE_SETS = 100

RuleSet = frozenset[str]


def rank_rules(weights: Mapping[RuleSet, float], scores: Mapping[str, float]) -> list[str]:
    """Return the rules in `scores`, best first, omitting those that would remove no prompt.

    `weights` maps a set of rules to the weight of the prompts that require exactly that set.
    `scores` scales a rule's gain. Ties are broken by name, so the order of calls has no effect.
    """
    remaining = {
        rules: weight for rules, weight in weights.items() if rules and rules <= scores.keys()
    }
    sort_names = cache(sorted)
    list_subsets = cache(_list_subsets)

    def compute_gain_per_rule(rule_set: RuleSet) -> float:
        removed = fsum([remaining.get(subset, 0.0) for subset in list_subsets(rule_set)])
        return removed * min(scores[rule] for rule in rule_set) / len(rule_set)

    order: list[str] = []
    while remaining:
        candidates = sorted(
            remaining, key=lambda rule_set: (-remaining[rule_set], sort_names(rule_set))
        )
        best = max(candidates[:MAX_CANDIDATE_SETS], key=compute_gain_per_rule)
        order += sorted(best, key=lambda rule: (-remaining.get(frozenset([rule]), 0), rule))
        _subtract_rules(best, remaining)
    return order


def _subtract_rules(selected: RuleSet, remaining: dict[RuleSet, float]) -> None:
    """Remove the `selected` rules from each key of `remaining`, and merge equal keys."""
    affected = [rules for rules in remaining if not selected.isdisjoint(rules)]
    for rules in sorted(affected, key=sorted):
        weight = remaining.pop(rules)
        if other_rules := rules - selected:
            remaining[other_rules] = remaining.get(other_rules, 0) + weight


def _list_subsets(rule_set: RuleSet) -> list[RuleSet]:
    """Return the non-empty subsets of `rule_set`, or only itself beyond `MAX_RULE_SET_SIZE`."""
    if len(rule_set) > MAX_RULE_SET_SIZE:
        return [rule_set]
    sizes = range(1, len(rule_set) + 1)
    return [frozenset(subset) for size in sizes for subset in combinations(rule_set, size)]
