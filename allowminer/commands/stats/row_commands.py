"""Selects the calls behind one row of a table, and counts their commands."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from datetime import date, datetime, time, timedelta

lazy import pandas as pd

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.commands.stats.counts import UNCOVERED_COLUMNS

# From a frame of calls and the index of a table's row to the call count of each of its commands.
type CommandCounter = Callable[[pd.DataFrame, int], Counter[str]]


def select_uncovered(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the calls that ran and that nothing allows today."""
    return frame[frame[UNCOVERED_COLUMNS].any(axis="columns")]


def count_matching_commands(
    frame: pd.DataFrame, column: str, values: Collection[Hashable]
) -> Counter[str]:
    """Return the call count of each command in the rows whose `column` is among `values`."""
    return _count_frame_commands(frame[frame[column].isin(values)])


def make_command_counter(column: str, values: Sequence[str]) -> CommandCounter:
    """Return the counter of a table with one row for each of `values` of `column`."""
    return lambda frame, index: count_matching_commands(frame, column, [values[index]])


def count_week_commands(frame: pd.DataFrame, monday: date) -> Counter[str]:
    """Return the call count of each command in the week from `monday`, in local time."""
    start = datetime.combine(monday, time())
    bounds = start.timestamp(), (start + timedelta(weeks=1)).timestamp()
    return _count_frame_commands(frame[frame["time"].between(*bounds, inclusive="left")])


def count_call_commands(calls: Iterable[ToolCall]) -> Counter[str]:
    """Return the call count of each command in `calls`."""
    latest_first = sorted(calls, key=lambda call: -call.time)
    return Counter(_format_command(call.tool, call.subject) for call in latest_first)


def _count_frame_commands(rows: pd.DataFrame) -> Counter[str]:
    rows = rows[::-1]  # so that `most_common` puts the latest first among equal counts
    return Counter(map(_format_command, rows["tool"], rows["command"], strict=True))


def _format_command(tool: str, subject: str) -> str:
    return subject if tool == "Bash" else f"{tool} {subject}".rstrip()
