"""Times a command in a scratch home, and reports it beside a baseline from the same run."""

import json
import math
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryFile
from typing import NamedTuple

from benchmarks.commands import CommandGenerator
from benchmarks.memory import sample_peak_megabytes
from benchmarks.project_files import write_files

HEADER = "| Command | Seconds | Peak MB | Baseline | Ratio | Target |\n|---|---|---|---|---|---|"

_EXCLUDED_ENV_PREFIXES = ("XDG_", "CLAUDE_", "GIT_", "PYTHONDONTWRITEBYTECODE")
_GIT_CONFIG = """[user]
name = dev
email = dev@host.example
[init]
defaultBranch = main
[gc]
auto = 0
"""
_DENY = ["Read(./.env)", "Read(~/.ssh/**)", "Bash(sudo:*)", "Bash(git push --force:*)"]


class Process(NamedTuple):
    arguments: list[str]
    stdin: str = ""


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the peak over all processes, or 0 if it was not sampled


class Run(NamedTuple):
    timing: Timing
    stdout: str


class Baseline(NamedTuple):
    name: str
    timing: Timing

    def report_timing(
        self,
        label: str,
        timing: Timing,
        max_ratio: float | None = None,
        max_megabytes: float | None = None,
    ) -> None:
        """Print the row of `timing`, with its targets and whether it misses one."""
        ratio = timing.seconds / self.timing.seconds
        target = f"{max_ratio:g}" if max_ratio else ""
        if max_megabytes:
            target += f" in {max_megabytes:g} MB"
        if ratio > (max_ratio or math.inf) or timing.megabytes > (max_megabytes or math.inf):
            target += ", **missed**"
        memory = f"{timing.megabytes:.0f}" if timing.megabytes else ""
        cells = [label, f"{timing.seconds:.3g}", memory]
        cells += [f"{self.name}, {self.timing.seconds:.3g} s", f"{ratio:.2f}", target]
        print(f"| {' | '.join(cells)} |", flush=True)


class ScratchHome:
    """A home directory with one project, and the environment that confines allowminer to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.project = path / "project0"
        self.project.mkdir(parents=True, exist_ok=True)
        (path / ".gitconfig").write_text(_GIT_CONFIG)
        names = [name for name in os.environ if not name.startswith(_EXCLUDED_ENV_PREFIXES)]
        self.environment = {name: os.environ[name] for name in names}
        self.environment["HOME"] = str(path)
        self.environment["CLAUDE_CONFIG_DIR"] = str(path / ".claude")
        self.environment["ALLOWMINER_MANAGED_DIR"] = str(path / "managed")
        self.environment["CLAUDE_PROJECT_DIR"] = str(self.project)

    def write_rules(self, count: int, required_rules: Iterable[str] = ()) -> None:
        commands = CommandGenerator(Random(count), str(self.project))
        rules = set(required_rules)
        while len(rules) < count:
            wildcard = ":*" if len(rules) % 3 == 0 else ""
            rules.add(f"Bash({commands.fill_template('{program}')}{wildcard})")
        settings = {"permissions": {"allow": sorted(rules), "deny": _DENY}}
        (self.project / ".claude").mkdir(exist_ok=True)
        (self.project / ".claude/settings.local.json").write_text(json.dumps(settings, indent=2))

    def write_files(self, contents: Mapping[str, str]) -> None:
        """Write `contents`, whose keys are paths relative to the project."""
        write_files(self.project, contents)

    def run_git(self, arguments: str) -> None:
        command = ["git", *arguments.split()]
        subprocess.run(command, cwd=self.project, env=self.environment, check=True)

    def run_process(self, process: Process, *, sample_memory: bool = False) -> Run:
        """Run `process` once in the project. Exit if it fails or prints a traceback."""
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(process.stdin.encode())
            stdin.seek(0)
            streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
            start = time.perf_counter()
            with subprocess.Popen(
                process.arguments, cwd=self.project, env=self.environment, **streams
            ) as child:
                megabytes = sample_peak_megabytes(child) if sample_memory else 0
            seconds = time.perf_counter() - start
            stdout.seek(0)
            stderr.seek(0)
            errors = stderr.read().decode(errors="replace")
            if child.returncode not in (0, 1) or "Traceback" in errors:
                raise SystemExit(f"{shlex.join(process.arguments)} failed: {errors}")
            return Run(Timing(seconds, megabytes), stdout.read().decode())

    def run_allowminer(self, arguments: str) -> None:
        self.run_process(build_allowminer_process(arguments))

    def measure_processes(self, processes: Sequence[Process], run_count: int) -> list[Timing]:
        """Return the fastest of `run_count` interleaved runs of each of `processes`.

        Only the first run samples memory, because sampling takes processor time.
        """
        rounds = [
            [self.run_process(process, sample_memory=index == 0).timing for process in processes]
            for index in range(run_count)
        ]
        return [
            Timing(min(timings).seconds, timings[0].megabytes)
            for timings in zip(*rounds, strict=True)
        ]

    def measure_allowminer(self, arguments: str, run_count: int = 3) -> Timing:
        return self.measure_processes([build_allowminer_process(arguments)], run_count)[0]

    def measure_python(self, code: str, run_count: int) -> Timing:
        return self.measure_processes([build_python_process(code)], run_count)[0]

    def measure_library_import(self) -> Baseline:
        code = "import pandas, questionary"
        return Baseline(f"`{code}`", self.measure_python(code, 5))


def build_allowminer_process(arguments: str) -> Process:
    return Process([sys.executable, "-m", "allowminer", *shlex.split(arguments)])


def build_python_process(code: str) -> Process:
    return Process([sys.executable, "-c", code])
