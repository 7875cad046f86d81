"""The data frame with one row for each call, from which the tables of `stats` are aggregated."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from operator import itemgetter
from typing import Any

lazy import pandas as pd

from allowminer.commands.stats.causes import attribute_calls
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.replayer import ReplayResult


def build_call_frame(replays: Sequence[UncoveredCalls]) -> pd.DataFrame:
    """Return one row for each call in `replays`. Sums of the boolean columns are the counts.

    `cause` and `program` are empty unless the call ran and nothing allows it today.
    """
    calls = [call for project in replays for call, _ in project.replayed]
    results = _encode_categorical(result for project in replays for _, result in project.replayed)
    attributions = _encode_categorical(
        pair for project in replays for pair in attribute_calls(project)
    )
    columns = {
        "time": pd.Series([call.time for call in calls], dtype=float),
        "duration": pd.Series([call.duration for call in calls], dtype=float),
        "start_delay": pd.Series([call.start_delay for call in calls], dtype=float),
        "project": _encode_categorical(
            project.workspace.session_directory for project in replays
        ).repeat([len(project.replayed) for project in replays]),
        "session": _encode_categorical(call.session for call in calls),
        "tool": _encode_categorical(call.tool for call in calls),
        "command": pd.Series([call.subject for call in calls], dtype=object),
        "outcome": _encode_categorical(call.outcome for call in calls),
        "decider": _encode_categorical(call.decider for call in calls),
        "judgement": results,
        "mode": _map_categories(results, lambda result: result.supervision),
        "today": _map_categories(results, _get_current_status),
        "by_hook": _map_categories(results, lambda result: result.by_hook).astype(bool),
        "cause": _map_categories(attributions, itemgetter(0)),
        "program": _map_categories(attributions, itemgetter(1)),
    }
    frame = pd.DataFrame(columns, copy=False)
    has_run = frame["outcome"] == "ran"
    return frame.assign(
        calls=True,
        ran=has_run,
        refused=frame["outcome"].isin(["rejected", "blocked"]),
        recorded=frame["decider"] != "",
        did_prompt=frame["decider"] == "person",
        prompts=has_run & (frame["today"] == "prompt"),
        classifier_checks=has_run & (frame["today"] == "classifier"),
        unchecked=has_run & (frame["today"] == "unchecked"),
    )


def _get_current_status(result: ReplayResult) -> str:
    if result.verdict != "ask":
        return "allowed" if result.verdict == "allow" else "denied"
    return "unchecked" if result.check == "none" else result.check


def _encode_categorical(values: Iterable[Hashable]) -> pd.Categorical[Any]:
    """Return `values` as a categorical of Python objects.

    The string factorization of pandas works on C strings, which cannot hold a NUL character or a
    lone surrogate. A transcript can hold both.
    """
    code_by_value: dict[Hashable, int] = defaultdict(count().__next__)
    codes = array("i", map(code_by_value.__getitem__, values))
    categories = pd.Index(list(code_by_value), dtype=object, tupleize_cols=False)
    return pd.Categorical.from_codes(codes, categories)


def _map_categories(
    column: pd.Categorical[Any], function: Callable[[Any], Hashable]
) -> pd.Categorical[Any]:
    """Return `column` mapped through `function`, which is called once for each category."""
    return _encode_categorical(map(function, column.categories)).take(column.codes)
