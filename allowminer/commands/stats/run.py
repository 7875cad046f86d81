"""Computes all the figures of `stats`, for one project or several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from typing import Any, NamedTuple

lazy import pandas as pd

from allowminer.claude_code.transcripts.calls import History
from allowminer.commands.stats.causes import UncoveredShare, count_shares
from allowminer.commands.stats.counts import UNCOVERED_COLUMNS, UncoveredCounts, read_uncovered
from allowminer.commands.stats.deciders import DeciderCounts, count_by_decider
from allowminer.commands.stats.frame import build_call_frame
from allowminer.commands.stats.hits import FileCounts, RuleHits, count_hits
from allowminer.commands.stats.last_suggest import SuggestEffect, measure_last_suggest
from allowminer.commands.stats.recommendations import CoveragePotential, Recommendation, Recommender
from allowminer.commands.stats.waits import WaitEstimate, estimate_waits
from allowminer.commands.stats.weeks import WeekCounts, count_by_week
from allowminer.errors import UserError
from allowminer.parallel import ProgressCallback
from allowminer.replay.modes import Supervision, infer_recent_supervision
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.safeguard_stops import SafeguardStop, find_safeguard_stops
from allowminer.replay.sessions import LATEST_CALL_COUNT, ReplayJob, replay_jobs
from allowminer.storage.backups import iter_backups
from allowminer.workspace import Workspace

MIN_LATEST_CALLS = 300  # of each project, where there are many


class StatsOptions(NamedTuple):
    history: History


class Totals(NamedTuple):
    call_count: int
    session_count: int
    uncovered: UncoveredCounts
    recorded_count: int  # calls whose decider is on record
    prompted_count: int  # of those, how many a person decided


@dataclass(frozen=True)
class Stats:
    frame: pd.DataFrame  # one row for each call
    totals: Totals
    supervision: Supervision  # the mode of most calls in the last week
    projects: dict[str, Totals]
    weeks: list[WeekCounts]
    causes: list[UncoveredShare]
    programs: list[UncoveredShare]
    deciders: list[DeciderCounts]
    rules: list[RuleHits]
    files: list[FileCounts]
    last_suggest: list[SuggestEffect]
    backup_error: str | None  # why `last_suggest` is left out
    potential: CoveragePotential
    recommendations: list[Recommendation]
    safeguard_stops: list[SafeguardStop]
    hook_project_count: int  # the projects in which the hook is on
    safeguard_project_count: int  # of those, the projects with a safeguard
    hook_approvals: UncoveredCounts  # the checks that the hook's recorded approvals replaced
    waits: WaitEstimate

    @property
    def has_hook(self) -> bool:
        """Whether the hook is on in every project."""
        return self.hook_project_count == len(self.projects)

    def list_useful_actions(self) -> list[Recommendation]:
        """Return the recommendations to act on. With the hook, bypass mode's calls do not count."""
        actions = [item for item in self.recommendations if item.kind != "keep"]
        if self.has_hook:
            actions = [item for item in actions if item.uncovered.total > item.uncovered.unchecked]
            actions.sort(key=lambda item: item.uncovered.unchecked - item.uncovered.total)
        return actions


def replay_projects(
    projects: Sequence[tuple[Workspace, StatsOptions]],
    progress: ProgressCallback | None = None,
    on_start: Callable[[], None] | None = None,
) -> list[UncoveredCalls]:
    """Return the calls of each project, replayed under its current settings.

    The import of pandas and `on_start` run in this process while the workers replay.
    """

    def run_beside_workers() -> None:
        import_module("pandas")
        if on_start:
            on_start()

    latest_count = max(LATEST_CALL_COUNT // len(projects), MIN_LATEST_CALLS)
    jobs = [
        ReplayJob(workspace, options.history.calls, "rules", latest_count)
        for workspace, options in projects
    ]
    results = zip(projects, replay_jobs(jobs, progress, run_beside_workers), strict=True)
    return [
        UncoveredCalls(workspace, replayed, options.history.checkouts)
        for (workspace, options), replayed in results
    ]


def compute_stats(
    projects: Sequence[tuple[Workspace, StatsOptions]], progress: ProgressCallback | None = None
) -> Stats:
    """Return every figure of the report over `projects`."""
    stops: list[SafeguardStop] = []

    def collect_stops() -> None:
        for workspace, options in projects:
            stops.extend(find_safeguard_stops(workspace, options.history.calls))

    replays = replay_projects(projects, progress, collect_stops)
    frame = build_call_frame(replays)
    totals = _count_totals(
        frame, "project", [workspace.session_directory for workspace, _ in projects]
    )
    calls = [call for _, options in projects for call in options.history.calls]
    rules, files = count_hits(frame, replays)
    effects, backup_error = _measure_suggest_effects(replays)
    recommenders = [Recommender(uncovered) for uncovered in replays if uncovered.groups]
    recommendations = [
        item for recommender in recommenders for item in recommender.find_recommendations()
    ]
    policies = [workspace.policy for workspace, _ in projects if workspace.policy is not None]
    return Stats(
        frame=frame,
        totals=_count_totals(frame.assign(all=0), "all", [0])[0],
        supervision=infer_recent_supervision(calls, replays[0].workspace.permissions.mode),
        projects=dict(sorted(totals.items(), key=lambda pair: -pair[1].uncovered.total)),
        weeks=count_by_week(frame),
        causes=count_shares(frame, "cause"),
        programs=count_shares(frame, "program"),
        deciders=count_by_decider(frame),
        rules=rules,
        files=files,
        last_suggest=effects,
        backup_error=backup_error,
        potential=reduce(
            CoveragePotential.add_counts,
            [recommender.potential for recommender in recommenders],
            CoveragePotential(),
        ),
        recommendations=sorted(recommendations, key=_get_priority_key),
        safeguard_stops=stops,
        hook_project_count=len(policies),
        safeguard_project_count=sum(bool(policy.safeguards) for policy in policies),
        hook_approvals=_count_hook_approvals(frame),
        waits=estimate_waits(frame),
    )


def _count_hook_approvals(frame: pd.DataFrame) -> UncoveredCounts:
    """Return the calls that a hook approved at the time and that only our hook allows today.

    Those in bypass mode are left out, since their approval replaced no check.
    """
    modes = frame["mode"][frame["ran"] & frame["by_hook"] & (frame["decider"] == "hook")]
    return UncoveredCounts(int((modes == "manual").sum()), int((modes == "auto").sum()))


def _count_totals[Key](frame: pd.DataFrame, column: str, keys: list[Key]) -> dict[Key, Totals]:
    """Return the totals for each of `keys`, which are values of `column` and may have no calls."""
    groups = frame.groupby(column, observed=True)
    sums = groups[["calls", "recorded", "did_prompt", *UNCOVERED_COLUMNS]].sum()
    sums["sessions"] = groups["session"].nunique()
    rows: Any = sums.reindex(pd.Index(keys, dtype=object), fill_value=0).itertuples()
    return {
        row.Index: Totals(
            row.calls, row.sessions, read_uncovered(row), row.recorded, row.did_prompt
        )
        for row in rows
    }


def _measure_suggest_effects(
    replays: Sequence[UncoveredCalls],
) -> tuple[list[SuggestEffect], str | None]:
    """Return the effect of the last `suggest` in each project, or the error of a corrupt backup."""
    try:
        backups = list(iter_backups())
        effects = [measure_last_suggest(uncovered, backups) for uncovered in replays]
    except UserError as error:
        return [], str(error)
    return [effect for effect in effects if effect], None


def _get_priority_key(recommendation: Recommendation) -> tuple[bool, int, str]:
    return recommendation.kind == "keep", -recommendation.uncovered.total, recommendation.title
