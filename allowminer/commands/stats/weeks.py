"""Aggregates the calls by week."""

from datetime import date, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

lazy import pandas as pd

from allowminer.commands.stats.counts import UNCOVERED_COLUMNS, UncoveredCounts, read_uncovered

_QUARTER_HOUR = 900  # every time zone is a multiple of this away from UTC
_WEEK = timedelta(weeks=1)
_MAX_GAP = timedelta(weeks=26)


class WeekCounts(NamedTuple):
    start: date  # a Monday, in local time
    call_count: int
    prompted_count: int
    uncovered: UncoveredCounts


def count_by_week(frame: pd.DataFrame) -> list[WeekCounts]:
    """Return the counts of each week, the oldest first."""
    columns = ["calls", "did_prompt", *UNCOVERED_COLUMNS]
    # Summing by quarter hour first avoids a conversion to local time for each call.
    sums = (
        frame.groupby(frame["time"] // _QUARTER_HOUR)[columns].sum().groupby(_get_week_start).sum()
    )
    rows: Any = sums.reindex(_fill_idle_weeks(sorted(sums.index)), fill_value=0).itertuples()
    return [WeekCounts(row.Index, row.calls, row.did_prompt, read_uncovered(row)) for row in rows]


def _get_week_start(quarter_hour: float) -> date:
    day = date.fromtimestamp(quarter_hour * _QUARTER_HOUR)
    return day - timedelta(days=day.weekday())


def _fill_idle_weeks(mondays: list[date]) -> list[date]:
    """Return `mondays` with gaps filled. One over `_MAX_GAP` is likely a clock error, and stays."""
    idle = []
    for earlier, later in pairwise(mondays):
        if later - earlier <= _MAX_GAP:
            weeks_apart = (later - earlier) // _WEEK
            idle += [earlier + number * _WEEK for number in range(1, weeks_apart)]
    return sorted(mondays + idle)
