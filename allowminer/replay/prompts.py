"""The calls in a history that the current settings do not allow, and the rules they lack."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from allowminer.claude_code.rules import Rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.replay import rejections
from allowminer.replay.generalization import generalize_rules
from allowminer.replay.missing_rules import MissingRule
from allowminer.replay.modes import Check, Supervision
from allowminer.replay.replayer import ReplayResult
from allowminer.replay.sessions import ReplayedCall
from allowminer.replay.usage import UsageEvidence, compute_usage
from allowminer.workspace import Workspace

MAX_EXAMPLES = 5


@dataclass(slots=True, eq=False)
class CallGroup:
    """Calls with the same replay result. A long history has far fewer groups than calls."""

    result: ReplayResult
    ran: list[ToolCall] = field(default_factory=list)
    rejected: list[ToolCall] = field(default_factory=list)  # by a person, at a prompt
    refused: list[ToolCall] = field(default_factory=list)  # by auto mode's classifier
    missing: tuple[MissingRule, ...] = ()  # generalized over all calls
    rules: frozenset[str] = frozenset()  # those of them that may be offered
    is_fixable: bool = False  # `rules` together would allow these calls


class UncoveredCalls:
    """The calls that prompt in manual mode and go to the classifier in auto mode."""

    def __init__(
        self, workspace: Workspace, replayed: Sequence[ReplayedCall], checkouts: Sequence[str] = ()
    ) -> None:
        self.workspace = workspace
        self.replayed = replayed
        self.groups = _group_by_result(replayed)
        self.total = sum(len(group.ran) for group in self.groups)
        distinct = {missing for group in self.groups for missing in group.result.missing}
        generalized = generalize_rules(workspace, distinct, checkouts)
        for group in self.groups:
            group.missing = tuple([generalized[missing] for missing in group.result.missing])
            rules = frozenset([missing.rule for missing in group.missing])
            group.rules = rules - {""}
            group.is_fixable = bool(rules) and "" not in rules and not group.result.blockers

    def count_by_supervision(self) -> Counter[Supervision]:
        """Return the number of replayed calls by supervision, including allowed calls."""
        return Counter([result.supervision for _, result in self.replayed])

    def count_checks(self) -> Counter[tuple[Supervision, Check]]:
        """Return the number of calls that ran, by supervision and current check."""
        checks: Counter[tuple[Supervision, Check]] = Counter()
        for group in self.groups:
            checks[group.result.supervision, group.result.check] += len(group.ran)
        return checks

    def count_rule_hits(self) -> Counter[Rule]:
        """Return, for each allow rule in force, the number of calls of which it decides a part."""
        hits: Counter[Rule] = Counter()
        for result, count in Counter(
            [result for _, result in self.replayed if result.rules]
        ).items():
            for rule in set(result.rules):
                if rule.kind == "allow":
                    hits[rule] += count
        return hits

    def collect_evidence(self, rules: Collection[str]) -> dict[str, UsageEvidence]:
        ran: dict[str, list[ToolCall]] = {rule: [] for rule in rules}
        rejected: Counter[str] = Counter()
        for group in self.groups:
            for rule in group.rules.intersection(ran):
                ran[rule] += group.ran
            if group.rejected and group.is_fixable:
                for rule in {missing.rule for missing in find_blamed_rules(group)}:
                    rejected[rule] += len(group.rejected)
        return {rule: compute_usage(calls, rejected[rule]) for rule, calls in ran.items()}

    def collect_examples(self, rules: Collection[str]) -> dict[str, tuple[str, ...]]:
        """Return the most common commands for each of `rules`."""
        counts_by_rule: dict[str, Counter[str]] = {rule: Counter() for rule in rules}
        for group in self.groups:
            for missing in group.missing:
                if missing.example and missing.rule in counts_by_rule:
                    counts_by_rule[missing.rule][missing.example] += len(group.ran)
        return {rule: get_most_common(counts) for rule, counts in counts_by_rule.items()}


def find_blamed_rules(group: CallGroup) -> list[MissingRule]:
    """Return the rules that the rejections in `group` count against."""
    return rejections.select_blamed(group.missing, lambda missing: missing.risk)


def _group_by_result(replayed: Iterable[ReplayedCall]) -> list[CallGroup]:
    calls_by_result: dict[ReplayResult, list[ToolCall]] = defaultdict(list)
    for call, result in replayed:
        if result.verdict == "ask":
            calls_by_result[result].append(call)
    groups = []
    for result, group_calls in calls_by_result.items():
        group = CallGroup(result)
        for call in group_calls:
            if call.outcome == "ran":
                group.ran.append(call)
            elif call.outcome == "rejected" and rejections.was_prompted(result):
                group.rejected.append(call)
            elif call.outcome == "blocked" and call.decider == "classifier":
                group.refused.append(call)
        if group.ran or group.rejected or group.refused:
            groups.append(group)
    return groups


def get_most_common(counts: Counter[str]) -> tuple[str, ...]:
    """Return the `MAX_EXAMPLES` most common keys of `counts`, with ties in alphabetical order."""
    return tuple(sorted(counts, key=lambda key: (-counts[key], key))[:MAX_EXAMPLES])
