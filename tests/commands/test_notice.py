import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from allowminer import config_paths
from allowminer.commands import notice
from tests.transcripts import write_session

PLUGIN = Path(__file__).parents[2] / "plugin"


@pytest.fixture
def session(allowminer, project, monkeypatch):
    """Start a session, let any count finish, and return the notice that it showed."""

    def run_count(root):
        counts.append(root)
        allowminer("notice", "--count")

    def start_session():
        result = allowminer("notice")
        assert (result.code, result.err) == (0, "")
        return result.out and result.json["systemMessage"]

    counts = start_session.counts = []
    monkeypatch.setattr(notice, "_start_background_count", run_count)
    return start_session


def write_history(home, project, calls=15, **options):
    for days_ago in (1, 2):
        write_session(home, project, ["cargo test"] * calls, days_ago=days_ago, **options)


def advance_days(days):
    for path in Path(config_paths.get_state_dir()).rglob("*"):
        mtime = path.stat().st_mtime - days * notice.DAY_SECONDS
        os.utime(path, (mtime, mtime))


def test_the_notice_is_printed_at_most_once_a_week(home, project, session):
    write_history(home, project)
    assert session() == ""
    assert "would have removed 30 " in session()
    advance_days(6.9)
    assert [session(), session(), len(session.counts)] == ["", "", 1]
    advance_days(0.2)
    assert session() == ""
    assert "would have removed 30 " in session()


@pytest.mark.parametrize("options", [{"calls": 5}, {"mode": "auto"}, {"mode": "bypassPermissions"}])
def test_few_prompts_cause_no_notice_and_are_counted_daily(home, project, session, options):
    write_history(home, project, **options)
    assert [session(), session(), len(session.counts)] == ["", "", 1]
    advance_days(1.1)
    assert [session(), len(session.counts)] == ["", 2]


def test_a_count_from_before_suggest_is_discarded(allowminer, home, project, session):
    write_history(home, project)
    session()
    advance_days(0.1)
    allowminer("suggest", "--yes")
    assert session() == ""
    advance_days(1)
    assert [session(), session()] == ["", ""]


def test_broken_settings_are_no_error(home, project, session):
    write_history(home, project)
    (home / ".claude/settings.json").write_text("{")
    assert [session(), session(), len(session.counts)] == ["", "", 1]


@pytest.mark.parametrize("text", ["", "[", '{"version": 1, "prompts": "x"}', '{"version": 9}'])
def test_a_corrupt_count_is_recomputed(home, project, session, text):
    write_history(home, project)
    session()
    [count] = Path(config_paths.get_state_dir(), "notices").iterdir()
    count.write_text(text)
    advance_days(1.1)
    assert session() == ""
    assert "30" in session()


def run_hook(**environment):
    hooks = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]
    [hook] = hooks["SessionStart"][0]["hooks"]
    command = [hook["command"], *hook["args"]]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_hook_counts_in_the_background_and_then_prints(home, project):
    write_history(home, project)
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    assert run_hook(PATH=path) == ""
    deadline = time.monotonic() + 60
    while not (output := run_hook(PATH=path)) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert "would have removed 30 " in output


def test_the_hook_is_silent_if_allowminer_is_too_old_or_broken(tmp_path, project):
    program = tmp_path / "allowminer"
    program.write_bytes(b"#!/bin/sh\necho No such command >&2\nexit 2\n")
    program.chmod(0o755)
    assert run_hook(PATH=f"{tmp_path}{os.pathsep}{os.environ['PATH']}") == ""


def test_printing_the_notice_imports_nothing_slow(project):
    notice._store_count(notice._get_last_notice_path(), 30)
    command = [sys.executable, "-X", "importtime", "-m", "allowminer", "notice"]
    imported = subprocess.run(command, capture_output=True, text=True).stderr
    assert [name for name in ("click", "msgspec", "workspace") if name in imported] == []


def test_the_skills_commands_work_and_write_nothing(allowminer, samples, home):
    def read_json_files():
        return {path: path.read_bytes() for path in home.rglob("*.json")}

    skill = (PLUGIN / "skills/permissions/SKILL.md").read_text()
    commands = re.findall(r"\| `allowminer (.*)` \|", skill)
    before = read_json_files()
    assert len(commands) == 7
    for command in commands:
        assert allowminer(*shlex.split(command)).code in (0, 1), command
    assert read_json_files() == before
    assert "allowed-tools" not in skill
