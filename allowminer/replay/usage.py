"""Usage counts and weights of the past calls that support a rule or a grant."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from math import fsum
from typing import NamedTuple

from allowminer.replay import rejections
lazy from allowminer.claude_code.transcripts.calls import ToolCall

APPROVED_WEIGHT = 1.0
PROMPTED_WEIGHT = 0.7
UNATTENDED_WEIGHT = 0.3
HALF_LIFE_DAYS = 30
DAY_SECONDS = 86400

_UNATTENDED_MODES = frozenset(["auto", "bypassPermissions", "dontAsk"])
_UNATTENDED_DECIDERS = frozenset(["classifier", "mode"])


class UsageEvidence(NamedTuple):
    calls: int = 0  # that ran
    sessions: int = 0
    approved: int = 0  # by a person, on record
    unattended: int = 0  # ran without a user's review
    rejected: int = 0
    first_used: float = 0
    last_used: float = 0

    @property
    def is_refused(self) -> bool:
        return rejections.is_refused(self.calls, self.rejected)

    def add(self, other: UsageEvidence) -> UsageEvidence:
        """Return the evidence of both, which must be from different sessions."""
        return UsageEvidence(
            self.calls + other.calls,
            self.sessions + other.sessions,
            self.approved + other.approved,
            self.unattended + other.unattended,
            self.rejected + other.rejected,
            min(filter(None, (self.first_used, other.first_used)), default=0),
            max(self.last_used, other.last_used),
        )


def compute_usage(calls: Sequence[ToolCall], rejection_count: int = 0) -> UsageEvidence:
    times = [call.time for call in calls]
    return UsageEvidence(
        calls=len(calls),
        sessions=len({call.session for call in calls}),
        approved=[call.decider for call in calls].count("person"),
        unattended=sum(map(_was_unattended, calls)),
        rejected=rejection_count,
        first_used=min(times, default=0),
        last_used=max(times, default=0),
    )


def compute_weight(calls: Iterable[ToolCall]) -> float:
    """Return the total weight of `calls`: 1 for a recent user approval, less for any other call."""
    today = time.time() // DAY_SECONDS
    counts = Counter([(_get_base_weight(call), call.time // DAY_SECONDS) for call in calls])
    weights = []
    for (base_weight, day), count in counts.items():
        age_days = max(0, today - day)
        weights.append(count * base_weight * 0.5 ** (age_days / HALF_LIFE_DAYS))
    return fsum(weights)


def _get_base_weight(call: ToolCall) -> float:
    if call.decider == "person":
        return APPROVED_WEIGHT
    if _was_unattended(call):
        return UNATTENDED_WEIGHT
    return PROMPTED_WEIGHT


def _was_unattended(call: ToolCall) -> bool:
    if call.decider == "person":
        return False
    return call.mode in _UNATTENDED_MODES or call.decider in _UNATTENDED_DECIDERS
