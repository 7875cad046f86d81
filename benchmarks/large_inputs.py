"""Benchmarks on long histories, against a loop that only decodes each line."""

import shlex
from pathlib import Path

from benchmarks.histories import write_history
from benchmarks.measuring import Baseline, ScratchHome

MEGABYTES = 1500
PROJECTS = 24
# `audit --fix` replays the calls that such rules allow.
WIDE_RULES = ("Bash(git:*)", "Bash(python3:*)", "Bash(curl:*)")

DECODE_LOOP = """
import json, pathlib
for directory in {directories!r}:
    for path in pathlib.Path(directory).rglob("*.jsonl"):
        for line in path.open("rb"):
            try:
                json.loads(line)
            except ValueError:
                pass
"""
MAX_RATIO = 0.9
MAX_MEGABYTES = 400
HISTORY_COMMANDS = ("suggest --hook --dry-run", "suggest", "stats")


def run_history_benchmarks(home: ScratchHome) -> None:
    write_history(home.path, MEGABYTES)
    loop = _measure_decode_loop(home, [home.path / ".claude"])
    for arguments in (*HISTORY_COMMANDS, "propose --dry-run"):
        _report_command(home, loop, f"`{arguments}`, 1.5 GB", arguments)
    home.write_rules(100, WIDE_RULES)
    for arguments in ("prune", "audit --fix --dry-run"):
        _report_command(home, loop, f"`{arguments}`, 1.5 GB, 100 rules", arguments)
    (home.project / ".claude/settings.local.json").unlink()
    home.run_allowminer("suggest --hook --yes --since 1d")
    _report_command(home, loop, "`stats` with the hook installed, 1.5 GB", "stats")


def run_all_projects_benchmarks(home: ScratchHome) -> None:
    write_history(home.path, MEGABYTES, PROJECTS)
    loop = _measure_decode_loop(home, [home.path / ".claude"])
    for arguments in ("suggest --all-projects", "stats --all-projects"):
        _report_command(home, loop, f"`{arguments}`, 1.5 GB in {PROJECTS} projects", arguments)


def run_real_benchmarks(home: ScratchHome, directories: list[Path]) -> None:
    home.run_git("init -q")
    loop = _measure_decode_loop(home, directories)
    size = sum(
        path.stat().st_size for directory in directories for path in directory.rglob("*.jsonl")
    )
    history = " ".join(f"--transcripts {shlex.quote(str(directory))}" for directory in directories)
    for arguments in HISTORY_COMMANDS:
        label = f"`{arguments}`, {size / 1e9:.2f} GB real"
        _report_command(home, loop, label, f"{arguments} --since all {history}")


def _report_command(home: ScratchHome, loop: Baseline, label: str, arguments: str) -> None:
    loop.report_timing(label, home.measure_allowminer(arguments, 2), MAX_RATIO, MAX_MEGABYTES)


def _measure_decode_loop(home: ScratchHome, directories: list[Path]) -> Baseline:
    code = DECODE_LOOP.format(directories=list(map(str, directories)))
    return Baseline("`json.loads` loop", home.measure_python(code, 2))
