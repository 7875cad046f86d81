"""Counts the prompts that each rule removes. A prompt requires all of its rules."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.mining.ranking import RuleSet, rank_rules
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.usage import compute_weight

# For each part of a call that prompts, the text of every rule that would allow it.
RulesByPart = tuple[frozenset[str], ...]


def assign_marginal_savings(
    rules: Sequence[SuggestedRule], prompt_counts: Mapping[RulesByPart, int]
) -> list[SuggestedRule]:
    """Return `rules`, each with the prompts that it removes beyond the rules before it."""
    savings = count_marginal_savings([offer.rule.text for offer in rules], prompt_counts)
    return [replace(rule, prompts_removed=savings[index]) for index, rule in enumerate(rules)]


def count_marginal_savings(
    texts: Sequence[str], prompt_counts: Mapping[RulesByPart, int]
) -> Counter[int]:
    """Return the prompts that each rule or grant removes, by its index in `texts`.

    A prompt is credited to the first rule at which all of its parts are allowed.
    """
    index_by_rule = {text: index for index, text in enumerate(texts)}
    savings: Counter[int] = Counter()
    for parts, prompt_count in prompt_counts.items():
        indexes = [
            [index_by_rule[text] for text in part if text in index_by_rule] for part in parts
        ]
        if indexes and all(indexes):
            savings[max(map(min, indexes))] += prompt_count
    return savings


class PromptSavings:
    def __init__(self, uncovered: UncoveredCalls) -> None:
        self._calls_by_rules: dict[RuleSet, list[ToolCall]] = defaultdict(list)
        for group in uncovered.groups:
            if group.is_fixable and group.ran:
                self._calls_by_rules[group.rules] += group.ran

    def assign_savings(self, rules: Sequence[SuggestedRule]) -> list[SuggestedRule]:
        """Return `rules`, each with the prompts that it removes beyond the rules before it."""
        prompt_counts = {
            tuple(frozenset([rule]) for rule in rule_set): len(calls)
            for rule_set, calls in self._calls_by_rules.items()
        }
        return assign_marginal_savings(rules, prompt_counts)

    def count_losses(self, selected: Collection[str]) -> Counter[str]:
        """Return, for each of `selected`, the prompts that would remain if only it were omitted."""
        losses: Counter[str] = Counter()
        for rule_set in filter(frozenset(selected).issuperset, self._calls_by_rules):
            for rule in rule_set:
                losses[rule] += len(self._calls_by_rules[rule_set])
        return losses

    def rank_by_savings(
        self, scores: Mapping[str, float], written_rules: Collection[str] = ()
    ) -> list[str]:
        """Return the rules in `scores`, best first, given that `written_rules` are in force."""
        written = frozenset(written_rules)
        remaining: dict[RuleSet, float] = defaultdict(float)
        for rule_set in filter(written.union(scores).issuperset, self._weights):
            remaining[rule_set - written] += self._weights[rule_set]
        return rank_rules(remaining, scores)

    @cached_property
    def _weights(self) -> dict[RuleSet, float]:
        rule_sets = sorted(self._calls_by_rules, key=sorted)
        return {rule_set: compute_weight(self._calls_by_rules[rule_set]) for rule_set in rule_sets}
