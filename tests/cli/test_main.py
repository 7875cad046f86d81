import json
import os
import shlex
import subprocess
import sys

import click
import pytest

from allowminer import __version__
from allowminer.cli.main import COMMAND_SUMMARIES, cli
from tests.terminal import Terminal
from tests.transcripts import write_session

CLI_COMMAND = [sys.executable, "-m", "allowminer"]


def run_cli_process(*arguments, **environment):
    return subprocess.run(
        [*CLI_COMMAND, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        check=False,
    )


@pytest.mark.parametrize(
    "command",
    [
        "",
        *COMMAND_SUMMARIES,
        "hook install",
        "hook uninstall",
        "hook run",
        "hook log",
        "grants list",
        "grants add",
        "grants remove",
        "grants adopt",
    ],
)
def test_every_help_has_an_example(allowminer, command):
    result = allowminer(*command.split(), "--help")
    assert result.code == 0
    assert "Example" in result.out


def test_version(allowminer):
    assert allowminer("--version").out == f"allowminer {__version__}\n"


def test_shell_completion():
    variables = {
        "_ALLOWMINER_COMPLETE": "bash_complete",
        "COMP_WORDS": "allowminer suggest --sc",
        "COMP_CWORD": "2",
    }
    assert run_cli_process(**variables).stdout.split() == [b"plain,--scope"]


@pytest.mark.parametrize("arguments", [["--help"], ["explain", "git push"]])
def test_fast_commands_import_no_slow_library(project, arguments):
    imported = run_cli_process(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr.decode()
    assert [name for name in ("prompt_toolkit", "msgspec") if name in imported] == []


@pytest.mark.parametrize(
    "arguments",
    [["suggest", "--since", "soon"], ["suggest", "--transcripts", "gone"], ["explain"], ["nope"]],
)
def test_bad_arguments_exit_with_2(allowminer, project, arguments):
    result = allowminer(*arguments)
    assert (result.code, result.out) == (2, "")
    assert "Error" in result.err


def test_a_bug_is_reported_without_a_traceback(allowminer, monkeypatch):
    monkeypatch.delenv("ALLOWMINER_DEBUG")
    monkeypatch.setattr(cli, "get_command", lambda *_: click.Command("x", callback=lambda: 1 / 0))
    result = allowminer("x")
    assert result.code == 2
    assert result.err.startswith("allowminer has a bug: ZeroDivisionError")


def test_a_closed_pipe_prints_no_error(samples):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [*CLI_COMMAND, "suggest"], stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (2, b"")


def test_no_arguments_is_no_error(allowminer):
    assert allowminer() == allowminer("--help")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "exit_code", "message"),
    [
        ("explain --batch <&-", 2, "Error: Standard input is closed.\n"),
        ("undo <&-", 0, ""),
        ("undo >&-", 2, "Error: Standard output is closed.\n"),
        ("stats >/dev/full", 2, "Error: Cannot write the output: No space left on device.\n"),
        ("--help >/dev/full 2>&1", 2, ""),
        ("nope 2>&-", 2, ""),
    ],
)
def test_streams_that_are_closed_or_full(samples, line, exit_code, message):
    command = f"{shlex.join(CLI_COMMAND)} {line}"
    result = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (exit_code, message)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not use HOME")
@pytest.mark.parametrize("command", ["suggest", "undo", "audit"])
@pytest.mark.parametrize("value", [None, "", "relative"])
def test_no_home_directory(allowminer, project, monkeypatch, command, value):
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    monkeypatch.delenv("HOME")
    if value is not None:
        monkeypatch.setenv("HOME", value)
    result = allowminer(command)
    assert (result.code, result.out) == (2, "")
    assert "Set HOME" in result.err


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_terminal_that_is_not_utf8(home, project, encoding):
    write_session(home, project, ["acme '日本語'", "cargo test 'a\nb' \ud800"] * 2)
    result = run_cli_process("suggest", "--dry-run", PYTHONIOENCODING=encoding)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"Bash(cargo test *)" in result.stdout


@pytest.mark.parametrize(("no_color", "colours"), [("", {"default", "brown"}), ("1", {"default"})])
def test_no_color(project, monkeypatch, no_color, colours):
    monkeypatch.setenv("NO_COLOR", no_color)
    terminal = Terminal("explain", "git push")
    terminal.wait_for_exit()
    assert {cell.fg for cell in terminal.screen.buffer[0].values()} | {"default"} == colours


@pytest.mark.parametrize("columns", [80, 160])
def test_tables_fit_the_terminal(allowminer, samples, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    separators = [line for line in allowminer("suggest").out.splitlines() if line.startswith("---")]
    assert separators
    assert max(map(len, separators)) <= columns


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
@pytest.mark.parametrize(
    ("command", "refusal"),
    [
        ("ls " + "a" * 5_000_000, "longer than 10,000 characters"),
        ("echo " + "$(echo " * 1000 + ")" * 1000, "more than 40 levels of nesting"),
        ("env " * 2000 + "acme", "runs any code"),
    ],
    ids=["length", "nesting", "runners"],
)
def test_oversized_input_is_refused_within_resource_limits(project, command, refusal):
    import resource

    def set_resource_limits():
        resource.setrlimit(resource.RLIMIT_AS, (500 << 20, 500 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    line = json.dumps({"command": command})
    result = subprocess.run(
        [*CLI_COMMAND, "explain", "--batch"],
        input=line,
        text=True,
        capture_output=True,
        preexec_fn=set_resource_limits,
        check=True,
    )
    assert refusal in result.stdout


@pytest.mark.parametrize(
    "command", ["suggest --all-projects", "prune", "propose", "stats --since all"]
)
def test_workers_give_the_same_result_as_one_process(allowminer, samples, monkeypatch, command):
    serial_result = allowminer(*command.split(), "--format", "json")
    monkeypatch.setattr("allowminer.parallel._MIN_PARALLEL_ITEMS", 7)
    monkeypatch.setattr("allowminer.parallel._MIN_BATCH_SIZE", 7)
    monkeypatch.setattr("allowminer.parallel._get_cpu_count", lambda: 2)
    assert allowminer(*command.split(), "--format", "json") == serial_result
    assert serial_result.json
