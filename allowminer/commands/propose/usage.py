"""Determines which of the author's past prompts each candidate rule would have removed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from allowminer.catalog.risk import RISK_RANK, Risk
from allowminer.claude_code.permissions.decision import FILE_WRITE
from allowminer.claude_code.rules import Rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.mining.savings import RulesByPart
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.replay.call_index import CallIndex
from allowminer.replay.prompts import CallGroup, UncoveredCalls
from allowminer.replay.rejections import select_blamed
from allowminer.replay.rule_matches import match_rules_by_part
from allowminer.replay.usage import UsageEvidence, compute_usage

FIRST_BATCH_SIZE = 20  # calls


@dataclass
class _CallOutcomes:
    ran: list[ToolCall] = field(default_factory=list)
    rejection_count: int = 0

    def add_call(self, call: ToolCall) -> None:
        if call.outcome == "ran":
            self.ran.append(call)
        else:
            self.rejection_count += 1


class CandidateUsage:
    """The past calls that each candidate rule would allow.

    The replay gives the mined rules that each call requires. A saved rule can have any form, so the
    calls that one might match are evaluated again.
    """

    def __init__(
        self, uncovered: UncoveredCalls, candidates: Sequence[SuggestedRule], mined: Collection[str]
    ) -> None:
        self._workspace = uncovered.workspace
        self._candidates = {offer.rule.text: offer for offer in candidates}
        self._outcomes: dict[RulesByPart, _CallOutcomes] = defaultdict(_CallOutcomes)
        not_mined = [offer.rule for offer in candidates if offer.rule.text not in mined]
        possible_matches = _find_possible_matches(uncovered.groups, not_mined)
        calls_to_reevaluate = []
        for group in uncovered.groups:
            outcomes = self._outcomes[self._get_required_parts(group)]
            for call in (*group.ran, *group.rejected):
                if call in possible_matches:
                    calls_to_reevaluate.append(call)
                else:
                    outcomes.add_call(call)
        self._reevaluate_calls(calls_to_reevaluate)

        self._calls_by_rule: dict[str, list[ToolCall]] = {rule: [] for rule in self._candidates}
        for parts, calls in self._outcomes.items():
            for rule in frozenset().union(*parts):
                self._calls_by_rule[rule] += calls.ran

    def compute_evidence(self) -> dict[str, UsageEvidence]:
        """Return the evidence by rule. A rejection counts only if the candidates allow the call."""
        rejected: Counter[str] = Counter()
        for parts, calls in self._outcomes.items():
            if calls.rejection_count and all(parts):
                for rule in frozenset().union(*select_blamed(parts, self._get_lowest_risk)):
                    rejected[rule] += calls.rejection_count
        return {
            rule: compute_usage(ran, rejected[rule]) for rule, ran in self._calls_by_rule.items()
        }

    def count_prompts(self, excluded: Collection[ToolCall]) -> dict[RulesByPart, int]:
        """Return the number of prompts by the rules that would remove them, without `excluded`."""
        return {
            parts: sum(call not in excluded for call in calls.ran) if excluded else len(calls.ran)
            for parts, calls in self._outcomes.items()
        }

    def get_calls(self, rule: Rule) -> list[ToolCall]:
        return self._calls_by_rule[rule.text]

    def iter_allowed_commands(self, rule: Rule) -> Iterator[str]:
        """Yield the past commands that `rule` allows, a small batch first as callers exit early."""
        ran = self._calls_by_rule[rule.text]
        rules = [rule, *self._candidates[rule.text].guards]
        for batch in (ran[:FIRST_BATCH_SIZE], ran[FIRST_BATCH_SIZE:]):
            for matched_parts in match_rules_by_part(self._workspace, rules, batch):
                yield from (part.command for part in matched_parts if part.command)

    def _get_required_parts(self, group: CallGroup) -> RulesByPart:
        parts = [frozenset(self._candidates.keys() & {missing.rule}) for missing in group.missing]
        if group.result.blockers:
            parts.append(frozenset())
        return tuple(parts)

    def _reevaluate_calls(self, calls: Sequence[ToolCall]) -> None:
        rules = []
        for offer in self._candidates.values():
            rules += [offer.rule, *offer.guards]
        parts_by_call = match_rules_by_part(self._workspace, rules, calls)
        for call, matched_parts in zip(calls, parts_by_call, strict=True):
            parts = [frozenset(rule.text for rule in part.rules) for part in matched_parts]
            self._outcomes[tuple(parts)].add_call(call)

    def _get_lowest_risk(self, rule_texts: frozenset[str]) -> Risk:
        risks = [self._candidates[rule].rating.risk for rule in rule_texts]
        return min(risks, key=RISK_RANK.__getitem__)


def _find_possible_matches(groups: Sequence[CallGroup], rules: Sequence[Rule]) -> set[ToolCall]:
    """Return the calls of `groups` that one of `rules` may match."""
    calls = [call for group in groups for call in (*group.ran, *group.rejected)]
    bash_rules = [rule for rule in rules if rule.tool == "Bash"]
    matches = set(CallIndex(calls).select_literal_candidates(bash_rules))
    if any(rule.tool != "Bash" for rule in rules):
        matches.update(call for call in calls if call.tool != "Bash")
    if any(rule.tool in ("Read", "Edit") for rule in rules):
        for group in filter(_has_path_prompt, groups):
            matches.update(group.ran, group.rejected)
    return matches


def _has_path_prompt(group: CallGroup) -> bool:
    if any(missing.tool != "Bash" for missing in group.missing):
        return True
    return any(blocker.cause == FILE_WRITE for blocker in group.result.blockers)
