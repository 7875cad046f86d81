"""The reports of `suggest` for users of auto or bypass mode."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.grants.grant import Grant
from allowminer.grants.policy import Policy
from allowminer.redaction import has_secret
from allowminer.replay.prompts import CallGroup, UncoveredCalls
from allowminer.replay.usage import DAY_SECONDS


class ClassifierRefusal(NamedTuple):
    """A call that auto mode's classifier refused, and what would let it skip the classifier."""

    call: ToolCall
    call_count: int
    rules: tuple[str, ...]  # together they would allow it
    grants: tuple[Grant, ...]  # so would these
    danger: str | None  # why nothing is offered


class UncheckedDanger(NamedTuple):
    """Calls of one kind that are rated dangerous, and that ran in bypass mode."""

    action: str
    reason: str
    calls: int


class BypassCost(NamedTuple):
    """Prompts in a day of work after leaving bypass mode, with edits accepted."""

    with_current_settings: float
    with_offered_grants: float
    dangers: list[UncheckedDanger]


def find_classifier_refusals(uncovered: UncoveredCalls) -> list[ClassifierRefusal]:
    refusals = []
    for group in uncovered.groups:
        counts = Counter((call.tool, call.subject) for call in group.refused)
        calls = {(call.tool, call.subject): call for call in group.refused}
        refusals += [_build_refusal(uncovered, group, calls[key], counts[key]) for key in calls]
    return sorted(refusals, key=lambda refusal: (-refusal.call_count, refusal.call.subject))


def _build_refusal(
    uncovered: UncoveredCalls, group: CallGroup, call: ToolCall, call_count: int
) -> ClassifierRefusal:
    rules: list[str] = []
    grants = uncovered.workspace.stored_policy.find_missing_grants(
        group.result.hook_requirements or ()
    )
    if any(grant.has_risky_name for grant in grants):
        grants = []
    if group.is_fixable and not (grants and uncovered.workspace.policy):
        rules = sorted(group.rules)
    if any(map(has_secret, [*rules, *(grant.text for grant in grants)])):
        return ClassifierRefusal(call, call_count, (), (), "it holds a secret")
    dangers = [
        f"`{missing.action}` {missing.reason}"
        for missing in group.missing
        if missing.risk == "dangerous" and not grants
    ]
    return ClassifierRefusal(
        call, call_count, tuple(rules), tuple(grants), next(iter(dangers), None)
    )


def estimate_bypass_cost(uncovered: UncoveredCalls, offered_policy: Policy) -> BypassCost | None:
    """Return the daily prompts after leaving bypass mode, or None if no call ran in it."""
    calls = [call for call, result in uncovered.replayed if result.supervision == "bypass"]
    if not calls:
        return None
    day_count = len({call.time // DAY_SECONDS for call in calls})
    groups = [group for group in uncovered.groups if group.result.supervision == "bypass"]
    daily_prompts = _count_calls(groups) / day_count

    # On a long history the hook evaluates only the latest calls, so their share is extrapolated.
    evaluated = [group for group in groups if group.result.detail in ("grants", "both")]
    remaining = [
        group
        for group in evaluated
        if not offered_policy.can_approve(group.result.hook_requirements)
    ]
    evaluated_count = _count_calls(evaluated)
    remaining_share = _count_calls(remaining) / evaluated_count if evaluated_count else 1
    return BypassCost(
        daily_prompts, daily_prompts * remaining_share, _find_unchecked_dangers(groups)
    )


def _count_calls(groups: Sequence[CallGroup]) -> int:
    return sum(len(group.ran) for group in groups)


def _find_unchecked_dangers(groups: Sequence[CallGroup]) -> list[UncheckedDanger]:
    counts: Counter[tuple[str, str]] = Counter()
    for group in groups:
        if group.result.hook_requirements is not None or group.result.check != "none":
            continue
        dangerous = [missing for missing in group.missing if missing.risk == "dangerous"]
        for kind in {(missing.action, missing.reason) for missing in dangerous}:
            counts[kind] += len(group.ran)
    kinds = sorted(+counts, key=lambda kind: (-counts[kind], kind))
    return [UncheckedDanger(*kind, counts[kind]) for kind in kinds]
