"""Estimates the time that a prompt or a classifier check costs, from the transcripts' timestamps.

The time from a call to its result includes the command's run time, its queueing behind other calls
and the user's absences. The estimate therefore compares medians, over calls that overlap no other
and whose start is on record or whose run time is negligible.
"""

from collections.abc import Collection
from itertools import islice
from statistics import median
from typing import NamedTuple

lazy import pandas as pd

from allowminer.claude_code.transcripts.calls import Decider
from allowminer.commands.stats.counts import UncoveredCounts
from allowminer.shell.parser import parse_shell

MIN_SAMPLE_SIZE = 10
MAX_SAMPLE_SIZE = 200
MAX_WAIT_SECONDS = 120  # a longer wait counts as an absence
MIN_COST_SECONDS = 0.05  # a smaller difference of medians is noise
MAX_COMMAND_LENGTH = 300
MAX_PARSED_COMMANDS = 3000

_QUICK_PROGRAMS = frozenset(
    "[ awk cat cd chmod cp cut date diff echo grep head jq ls mkdir mv printf pwd rg sed sort stat "
    "tail test touch tr true uniq wc which".split()
)
_QUICK_GIT_SUBCOMMANDS = frozenset("add branch diff log rev-parse show stash status switch".split())


class WaitSample(NamedTuple):
    size: int
    median_seconds: float  # 0 if `size` is 0


class WaitEstimate(NamedTuple):
    """The waits for the shell commands that ran, by who allowed them."""

    prompt: WaitSample
    classifier: WaitSample
    baseline: WaitSample  # a rule, a hook or the mode

    @property
    def prompt_seconds(self) -> float | None:
        """The cost of one prompt, or None if the samples do not show it."""
        return self._subtract_baseline(self.prompt)

    @property
    def classifier_seconds(self) -> float | None:
        """The cost of one classifier check, or None if the samples do not show it."""
        return self._subtract_baseline(self.classifier)

    def estimate_seconds(self, counts: UncoveredCounts) -> float | None:
        """Return the cost of those checks in `counts` that have an estimate, or None if none do."""
        prompt_cost = counts.prompts * (self.prompt_seconds or 0)
        return prompt_cost + counts.classifier_checks * (self.classifier_seconds or 0) or None

    def _subtract_baseline(self, sample: WaitSample) -> float | None:
        if min(sample.size, self.baseline.size) < MIN_SAMPLE_SIZE:
            return None
        cost = sample.median_seconds - self.baseline.median_seconds
        return cost if cost >= MIN_COST_SECONDS else None


def estimate_waits(frame: pd.DataFrame) -> WaitEstimate:
    """Return the samples of the latest timed commands in `frame` that overlap no other call."""
    timed = frame[frame["duration"].notna()].sort_values("time", kind="stable")
    timed = timed.assign(end=timed["time"] + timed["duration"])
    timed["wait"] = timed["start_delay"].fillna(timed["duration"])
    timed["latest_end"] = timed.groupby("session", observed=True)["end"].cummax()
    sessions = timed.groupby("session", observed=True)
    is_overlapping = (timed["time"] < sessions["latest_end"].shift()) | (
        sessions["time"].shift(-1) < timed["end"]
    )
    is_usable = (timed["tool"] == "Bash") & (timed["wait"] <= MAX_WAIT_SECONDS)
    candidates = timed[is_usable & ~is_overlapping][::-1]

    def sample_deciders(deciders: Collection[Decider]) -> WaitSample:
        rows = candidates[candidates["decider"].isin(deciders)].head(MAX_PARSED_COMMANDS)
        columns = zip(rows["command"], rows["wait"], rows["start_delay"].notna(), strict=True)
        waits = (wait for text, wait, has_start in columns if has_start or _is_quick(text))
        sample = list(islice(waits, MAX_SAMPLE_SIZE))
        return WaitSample(len(sample), median(sample or [0]))

    return WaitEstimate(
        prompt=sample_deciders(["person"]),
        classifier=sample_deciders(["classifier"]),
        baseline=sample_deciders(["rule", "hook", "mode"]),
    )


def _is_quick(text: str) -> bool:
    """Return whether the shell text `text` runs only programs that normally return at once."""
    if len(text) > MAX_COMMAND_LENGTH or (script := parse_shell(text)).error:
        return False
    for command in script.commands:
        match [word.text for word in command.words]:
            case ["git", subcommand, *_] if subcommand in _QUICK_GIT_SUBCOMMANDS:
                pass
            case [program, *_] if program not in _QUICK_PROGRAMS:
                return False
    return True
