"""Counts of the calls that nothing allows, by the check that applies in their permission mode."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from allowminer.replay.modes import Check
from allowminer.replay.prompts import CallGroup

UNCOVERED_COLUMNS = ["prompts", "classifier_checks", "unchecked"]  # of the call frame


@dataclass(frozen=True)
class UncoveredCounts:
    """Calls that ran, and that neither a rule, the hook nor the client itself allows today."""

    prompts: int = 0
    classifier_checks: int = 0  # in auto mode
    unchecked: int = 0  # in bypass mode

    @property
    def total(self) -> int:
        return self.prompts + self.classifier_checks + self.unchecked

    def __add__(self, other: UncoveredCounts) -> UncoveredCounts:
        return UncoveredCounts(
            self.prompts + other.prompts,
            self.classifier_checks + other.classifier_checks,
            self.unchecked + other.unchecked,
        )


def read_uncovered(row: Any) -> UncoveredCounts:
    """Return the `UNCOVERED_COLUMNS` of `row`, a named tuple of sums over the call frame."""
    return UncoveredCounts(row.prompts, row.classifier_checks, row.unchecked)


def tabulate_checks(check_counts: Counter[Check]) -> UncoveredCounts:
    return UncoveredCounts(check_counts["prompt"], check_counts["classifier"], check_counts["none"])


def count_uncovered(groups: Iterable[CallGroup]) -> UncoveredCounts:
    check_counts: Counter[Check] = Counter()
    for group in groups:
        check_counts[group.result.check] += len(group.ran)
    return tabulate_checks(check_counts)
