import time
from datetime import UTC, date, datetime

import pandas as pd
import pytest

from allowminer.commands.stats.causes import UncoveredShare
from allowminer.commands.stats.counts import UNCOVERED_COLUMNS, UncoveredCounts
from allowminer.commands.stats.deciders import DeciderCounts
from allowminer.commands.stats.run import Totals
from allowminer.commands.stats.weeks import WeekCounts, count_by_week
from tests.settings_files import write_permissions
from tests.transcripts import write_session


def count_weeks(*timestamps):
    times = [
        datetime.fromisoformat(timestamp).replace(tzinfo=UTC).timestamp()
        for timestamp in timestamps
    ]
    zero_counts = dict.fromkeys(["did_prompt", *UNCOVERED_COLUMNS], False)
    return count_by_week(pd.DataFrame({"time": times, "calls": True, **zero_counts}))


@pytest.fixture
def set_timezone(monkeypatch):
    with monkeypatch.context() as patch:
        yield lambda name: (patch.setenv("TZ", name), time.tzset())
    time.tzset()


@pytest.mark.parametrize(("name", "monday"), [("UTC0", 2), ("NPT-5:45", 9)])
def test_a_week_starts_on_monday_in_local_time(set_timezone, name, monday):
    set_timezone(name)
    assert count_weeks("2026-03-08T18:15:00") == [
        WeekCounts(date(2026, 3, monday), 1, 0, UncoveredCounts())
    ]


def test_idle_weeks_are_listed_but_not_those_after_a_wrong_clock():
    rows = count_weeks("1970-01-08T12:00", "2026-03-04T12:00", "2026-03-18T12:00")
    assert [(str(week.start), week.call_count) for week in rows] == [
        ("1970-01-05", 1),
        ("2026-03-02", 1),
        ("2026-03-09", 0),
        ("2026-03-16", 1),
    ]


def test_recorded_and_predicted_prompts_are_counted_separately(home, project, load_stats):
    write_permissions(project, allow=["Bash(pytest *)"])
    write_session(
        home, project, ["pytest", "pytest -x", {"command": "rm -rf src", "outcome": "rejected"}]
    )
    write_session(
        home,
        project,
        ["mypy", {"command": "mypy .", "outcome": "blocked", "decider": "hook"}],
        mode="auto",
    )
    write_session(home, project, ["ruff check"], version="2.1.240")
    stats = load_stats()
    assert stats.totals == Totals(
        call_count=6,
        session_count=3,
        uncovered=UncoveredCounts(prompts=1, classifier_checks=1),
        recorded_count=5,
        prompted_count=3,
    )
    assert stats.deciders == [
        DeciderCounts("person", 2, 1),
        DeciderCounts("classifier", 1, 0),
        DeciderCounts("hook", 0, 1),
    ]


@pytest.mark.parametrize(
    ("call", "cause", "program"),
    [
        ("ls && uv run pytest | tail", "no rule", "pytest"),
        ("MODE='a b' timeout 5 ./bin/tool x", "no rule", "tool"),
        ("cat /srv/notes.txt", "outside path", "cat"),
        ("cd web && git status", "shell construct", "git"),
        ("$TOOL run", "shell construct", "(unnamed)"),
        ("ls > out.txt", "file write", "ls"),
        ("ls > .git/config", "protected path", "ls"),
        ("mypy $FILES && terraform plan", "ask rule", "terraform"),
        ({"tool": "WebFetch", "input": {"url": "https://docs.example/x"}}, "no rule", "WebFetch"),
        ({"tool": "Read", "input": {"file_path": "/srv/notes.txt"}}, "outside path", "Read"),
    ],
)
def test_a_prompt_has_one_cause_and_one_program(home, project, load_stats, call, cause, program):
    write_permissions(project, ask=["Bash(terraform *)"])
    write_session(home, project, [call])
    stats = load_stats()
    counts = UncoveredCounts(prompts=1)
    assert (stats.causes, stats.programs) == (
        [UncoveredShare(cause, counts)],
        [UncoveredShare(program, counts)],
    )
