"""The time that `stats` estimates from the timestamps of calls and their results."""

import pytest

from allowminer.cli.stats.time_saved import format_duration
from tests.transcripts import (
    make_record,
    make_tool_result,
    make_tool_use,
    write_records,
    write_session,
)


def make_calls(command, decider, duration, count=10):
    return [{"command": command, "decider": decider, "duration": duration}] * count


BASELINE = make_calls("ls", "rule", 0.25)
PROMPTS = make_calls("mkdir build", "person", 6.25)


def read_waits(allowminer):
    return allowminer("stats", "--format", "json").json["waits"]


def test_the_hook_saves_the_median_prompt_for_each_recorded_approval(home, project, allowminer):
    approvals = make_calls("mypy", "hook", 40, count=30)
    already_allowed = make_calls("du", "hook", 1, count=3)
    write_session(home, project, BASELINE + PROMPTS + approvals + already_allowed)
    write_session(home, project, approvals, mode="bypassPermissions")
    allowminer("suggest", "--hook", "--yes")
    stats = allowminer("stats", "--format", "json").json
    assert (stats["hook_approved"]["prompts"], stats["seconds_saved"]) == (30, 180)
    output = allowminer("stats").out
    assert "It approved 30 calls, which saved you about 3 minutes." in output
    assert "A prompt costs about 6 seconds, judging by 10 commands that you" in output
    assert "since the last suggest" not in output
    write_session(home, project, approvals, mode="auto")
    assert "60 calls, which saved you about 3 minutes in prompts alone." in allowminer("stats").out


@pytest.mark.parametrize(
    "distortion",
    [
        make_calls("pytest", "person", 100, count=30),
        make_calls("ls && git commit -m x", "person", 100, count=30),
        make_calls("echo $(make)", "person", 100, count=30),
        make_calls("mkdir build", "person", 900, count=30),
        make_calls("mkdir build", "person", 100, count=4),
        [{"command": "mkdir build", "outcome": "rejected", "duration": 100}] * 30,
    ],
)
def test_run_time_and_absences_do_not_move_the_estimate(home, project, allowminer, distortion):
    write_session(home, project, BASELINE + PROMPTS + distortion)
    assert read_waits(allowminer)["seconds_per_prompt"] == 6


def test_overlapping_calls_are_not_sampled(home, project, allowminer):
    decision = {"decision": "accept", "source": "user_temporary"}
    times = {"first": (0, 50), "nested": (1, 2), "queued": (3, 51), "alone": (60, 67)}
    records = []
    for call_id, (start, end) in times.items():
        use, result = make_tool_use(call_id, "Bash", {"command": "ls"}), make_tool_result(call_id)
        records.append(make_record("assistant", [use], start))
        records.append(make_record("user", [result], end, permissionDecision=decision))
    path = write_records(home / "session.jsonl", records)
    stats = allowminer("stats", "--transcripts", path, "--since", "all", "--format", "json").json
    assert stats["waits"]["prompt"] == {"calls": 1, "median_seconds": 7}


def test_a_recorded_start_ends_the_wait_of_a_slow_command(home, project, allowminer):
    calls = [{"command": "pytest", "start_delay": 4.25, "duration": 300}] * 10
    write_session(home, project, BASELINE + calls)
    assert read_waits(allowminer)["seconds_per_prompt"] == 4


def test_a_classifier_check_has_its_own_estimate(home, project, allowminer):
    checks = make_calls("git add .", "classifier", 0.75, count=20)
    write_session(home, project, BASELINE + checks, mode="auto")
    waits = read_waits(allowminer)
    assert (waits["seconds_per_classifier_check"], waits["seconds_per_prompt"]) == (0.5, None)
    assert "20 10 seconds" in " ".join(allowminer("stats").out.split())


@pytest.mark.parametrize(
    ("calls", "version", "sentence"),
    [
        (BASELINE + PROMPTS, "2.1.240", "these transcripts do not record who allowed"),
        (BASELINE + PROMPTS[:9] + ["mypy"], "2.1.358", "timed: 9 that you approved, where 10"),
        (PROMPTS, "2.1.358", "timed: 0 that needed no check"),
        (BASELINE + make_calls("mkdir a", "person", 0.25), "2.1.358", "no measurable wait"),
        (BASELINE + make_calls("mkdir a", "person", -0.5), "2.1.358", "0 that you approved"),
    ],
)
def test_insufficient_data_give_no_estimate(home, project, allowminer, calls, version, sentence):
    write_session(home, project, calls, version=version)
    output = allowminer("stats").out
    assert sentence in output and "costs about" not in output
    assert read_waits(allowminer)["seconds_per_prompt"] is None


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0.34, "0.3 seconds"), (61, "61 seconds"), (200, "3 minutes"), (9000, "2.5 hours")],
)
def test_a_duration_is_rounded(seconds, expected):
    assert format_duration(seconds) == expected
