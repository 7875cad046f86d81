"""`stats --format csv`, and which processes import pandas."""

import csv
import io
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta

import pytest

from allowminer.cli.stats.csv_output import _sanitize_field
from tests.settings_files import write_permissions
from tests.transcripts import write_session

HEADER = "time,project,session,tool,command,mode,outcome,decider,today,cause,program"
TOKEN = "ghp_" + "a1B2c3" * 6


def read_rows(allowminer, *arguments):
    result = allowminer("stats", "--format", "csv", *arguments)
    assert result.code == 0
    reader = csv.DictReader(io.StringIO(result.out, newline=""))
    assert reader.fieldnames == HEADER.split(",")
    return list(reader)


def test_each_call_has_a_row(allowminer, home, project):
    write_permissions(project, allow=["Bash(mypy *)"], deny=["Bash(git push *)"])
    rejected = {"command": "rm -r src", "outcome": "rejected"}
    write_session(home, project, ["mypy .", "git push", "ruff check", rejected], days_ago=3)
    write_session(home, project, ["ruff check"], mode="auto", days_ago=2)
    write_session(home, project, ["ruff check"], mode="bypassPermissions", days_ago=1)
    rows = read_rows(allowminer)
    columns = ["command", "mode", "outcome", "today", "cause", "program"]
    assert [[row[column] for column in columns] for row in rows] == [
        ["mypy .", "manual", "ran", "allowed", "", ""],
        ["git push", "manual", "ran", "denied", "", ""],
        ["ruff check", "manual", "ran", "prompt", "no rule", "ruff"],
        ["rm -r src", "manual", "rejected", "prompt", "", ""],
        ["ruff check", "auto", "ran", "classifier", "no rule", "ruff"],
        ["ruff check", "bypass", "ran", "unchecked", "no rule", "ruff"],
    ]
    assert datetime.fromisoformat(rows[0]["time"]).utcoffset() == timedelta(0)
    assert len({row["session"] for row in rows}) == 3


def test_fields_are_masked_escaped_and_never_formulas(allowminer, home, project):
    formulas = ["=1+1", "+x", "-x", "@x", "\tx", "  =x", "\n=x"]
    expected = {
        **{formula: f"'{formula}" for formula in formulas},
        "\r=x": "'\\r=x",
        "acme \"a,b\" 'é'\nacme\tc": "acme \"a,b\" 'é'\nacme\tc",
        "a\ud800 \x1b[2J\x9b\u202e": "a\ufffd \\x1b[2J\\x9b\\u202e",
        f"acme {TOKEN}": "acme <secret>",
        TOKEN: "<secret>",
    }
    write_session(home, project, list(expected))
    rows = read_rows(allowminer)
    assert [row["command"] for row in rows] == list(expected.values())
    assert TOKEN not in str(rows)
    assert not any(row["program"].startswith(("=", "+", "-", "@")) for row in rows)


def test_program_names_with_nul_stay_distinct(allowminer, home, project):
    tools = ["mcp__a__b\x00c", "mcp__a__b\x00d"]
    write_session(home, project, [{"tool": tool} for tool in tools])
    programs = allowminer("stats", "--format", "json").json["programs"]
    assert [program["prompts"] for program in programs] == [1, 1]


def test_a_surrogate_in_a_path_is_escaped():
    assert _sanitize_field("/src/caf\udce9") == "/src/caf\\udce9"


def test_all_projects_share_one_header(allowminer, home, project):
    other_project = home / "other"
    (other_project / ".git").mkdir(parents=True)
    write_session(home, project, ["ls", "mypy"])
    write_session(home, other_project, ["ls"])
    row_counts = Counter(row["project"] for row in read_rows(allowminer, "--all-projects"))
    assert row_counts == {str(project): 2, str(other_project): 1}


@pytest.mark.parametrize("arguments", [[], ["--all-projects"]])
def test_an_empty_history_prints_only_the_header(allowminer, home, project, arguments):
    write_session(home, project, ["ls"], days_ago=90)
    assert read_rows(allowminer, *arguments) == []


def count_pandas_imports(*arguments):
    """Return how many processes import pandas. Workers inherit `-X importtime`."""
    command = [sys.executable, "-X", "importtime", "-m", "allowminer", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return sum(line.endswith(" pandas.core.frame") for line in log.splitlines())


@pytest.mark.parametrize("arguments", ["--help", "stats --help", "suggest --dry-run"])
def test_help_and_other_commands_do_not_import_pandas(home, project, arguments):
    write_session(home, project, ["mypy"] * 2)
    assert count_pandas_imports(*arguments.split()) == 0


def test_workers_do_not_import_pandas(home, project, monkeypatch):
    monkeypatch.setenv("PYTHON_CPU_COUNT", "2")
    write_session(home, project, [f"ls {index}" for index in range(1100)])
    assert count_pandas_imports("stats") == 1
