"""Benchmarks on one project's own calls: the hook's slowest ones, and mining the last week."""

import json
import math
import shlex
import shutil
from datetime import UTC, datetime
from heapq import nlargest
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from benchmarks.histories import write_history
from benchmarks.hook_calls import commit_project
from benchmarks.installed_hook import EVERYDAY_COMMAND, SAFEGUARDS, InstalledHook
from benchmarks.measuring import Baseline, Process, ScratchHome, Timing, build_python_process

MAX_CALL_COUNT = 1000
WEEK_SECONDS = 7 * 86400

_PRINT_CALLS = """
import json, os
from allowminer.history.loader import load_history
calls = [call for call in load_history(os.getcwd(), [{transcripts!r}]).calls if call.tool == "Bash"]
print(json.dumps([[call.subject, call.cwd, call.session, call.time] for call in calls]))
"""


class RecordedCall(NamedTuple):
    command: str
    cwd: str
    session: str
    time: float


def run_generated_tail_benchmarks(home: ScratchHome) -> None:
    write_history(home.path, 7)
    commit_project(home)
    home.run_allowminer("suggest --hook --optional --yes")
    calls = load_calls(home, home.path / ".claude/projects")
    _report_slowest_calls(home, calls, "generated calls")


def run_real_benchmarks(home: ScratchHome, checkout: Path, transcripts: Path) -> None:
    """Time mining and the hook in a copy of `checkout`. No recorded command is executed."""
    shutil.copytree(checkout, home.project, symlinks=True, dirs_exist_ok=True)
    # The copied index is stale, so each git query would hash every file.
    home.run_process(Process(["git", "update-index", "-q", "--refresh"]))
    calls = load_calls(home, transcripts)
    if not calls:
        raise SystemExit(f"{transcripts} has no Bash calls")
    since = datetime.fromtimestamp(calls[-1].time - WEEK_SECONDS, UTC)
    sessions = {call.session for call in calls if call.time >= since.timestamp()}
    paths = [
        path
        for path in transcripts.rglob("*.jsonl")
        if not sessions.isdisjoint([path.stem, *path.parts])
    ]
    week = home.path / "week"
    for path in paths:
        copy = week / path.relative_to(transcripts)
        copy.parent.mkdir(parents=True, exist_ok=True)
        path.copy(copy)
    history = f"--since {since:%F} --transcripts {shlex.quote(str(week))}"
    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    home.measure_library_import().report_timing(
        f"`suggest --hook --dry-run`, a real week of {megabytes:.0f} MB",
        home.measure_allowminer(f"suggest --hook --dry-run {history}"),
        2,
    )
    home.run_allowminer(f"suggest --hook --optional --yes {history}")
    _report_slowest_calls(home, calls[-MAX_CALL_COUNT:], "real calls")


def load_calls(home: ScratchHome, transcripts: Path) -> list[RecordedCall]:
    """Return the Bash calls in `transcripts` by time, with their paths remapped to the project."""
    process = build_python_process(_PRINT_CALLS.format(transcripts=str(transcripts)))
    return [RecordedCall(*row) for row in json.loads(home.run_process(process).stdout)]


def _report_slowest_calls(home: ScratchHome, calls: list[RecordedCall], description: str) -> None:
    """Print the hook's median, 99th percentile and maximum on `calls`, with safeguards on."""
    hook = InstalledHook(home, SAFEGUARDS)
    everyday = hook.build_process(EVERYDAY_COMMAND)
    processes = [hook.build_process(call.command, cwd=call.cwd) for call in calls]
    seconds = [home.run_process(process).timing.seconds for process in processes]
    # One run is noisy, so the slowest calls are repeated until the slowest 1% all have been.
    tail_length = math.ceil(len(calls) / 100)
    repeated: set[int] = set()
    everyday_timings = []
    while pending := set(nlargest(tail_length, range(len(calls)), seconds.__getitem__)) - repeated:
        for index in pending:
            timing, everyday_timing = home.measure_processes([processes[index], everyday], 3)
            seconds[index] = min(seconds[index], timing.seconds)
            everyday_timings.append(everyday_timing)
        repeated |= pending
    seconds.sort()
    baseline = Baseline("the everyday command", median_low(everyday_timings))
    for name, index, max_ratio in (
        ("median", len(calls) // 2, None),
        ("99th percentile", -tail_length, 3),
        ("slowest", -1, None),
    ):
        label = f"The hook, {name} of {len(calls):,} {description}"
        baseline.report_timing(label, Timing(seconds[index], 0), max_ratio)
