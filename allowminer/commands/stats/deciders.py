"""Counts the calls that each decider allowed or refused, as recorded in the transcripts."""

from typing import NamedTuple

lazy import pandas as pd

from allowminer.claude_code.transcripts.calls import Decider


class DeciderCounts(NamedTuple):
    decider: Decider
    allowed: int
    refused: int


def count_by_decider(frame: pd.DataFrame) -> list[DeciderCounts]:
    """Return the counts of each recorded decider, the largest total first."""
    sums = frame.groupby("decider", observed=True)[["ran", "refused"]].sum()
    counts = [DeciderCounts(*row) for row in sums.itertuples() if row.Index]
    return sorted(counts, key=lambda row: (-row.allowed - row.refused, row.decider))
