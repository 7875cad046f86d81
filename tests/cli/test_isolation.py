"""Runs the CLI as a subprocess, in environments that must not change its behaviour."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from allowminer.storage import atomic
from tests.platforms import posix_only
from tests.transcripts import write_session

SCRIPT = shutil.which("allowminer", path=os.path.dirname(sys.executable))
SHADOWED_MODULES = """signal json locale re threading pickle socket multiprocessing click msgspec
    typing subprocess _winapi""".split()
C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def run_process(command, stdin="", **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(
        command, input=stdin.encode(), env=environment, capture_output=True, check=False
    )


def build_hook_payload(command, cwd):
    payload = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(cwd)}
    return json.dumps(payload, ensure_ascii=False)


@pytest.mark.parametrize(
    ("launcher", "python_path", "arguments"),
    [
        ([SCRIPT], None, ["suggest", "--dry-run"]),
        ([SCRIPT], ".", ["suggest", "--dry-run"]),
        ([SCRIPT], "{project}", ["stats"]),
        ([sys.executable, "-m", "allowminer"], None, ["stats"]),
        ([sys.executable, "-E", "-m", "allowminer"], None, ["suggest", "--dry-run"]),
        ([sys.executable, "-m", "allowminer"], None, ["hook", "run"]),
    ],
)
def test_no_file_of_the_project_is_imported(home, project, launcher, python_path, arguments):
    for name in SHADOWED_MODULES:
        marker = str(home / f"{name}.imported")
        (project / f"{name}.py").write_text(f"open({marker!r}, 'w').close()")
    write_session(home, project, [f"git fetch origin branch-{n}" for n in range(1100)])
    variables = {"PYTHONPATH": python_path.format(project=project)} if python_path else {}
    # An editable install's `.pth` file imports modules before any code of allowminer runs.
    run_process([sys.executable, "-c", "pass"], **variables)
    for marker_file in home.glob("*.imported"):
        (project / f"{marker_file.stem}.py").unlink()
        marker_file.unlink()
    result = run_process([*launcher, *arguments], build_hook_payload("ls", project), **variables)
    assert list(home.glob("*.imported")) == []
    assert result.returncode == 0, result.stderr


@posix_only
def test_a_non_ascii_project_under_the_c_locale(home, monkeypatch):
    project = home / "prøjekt-日本"
    subprocess.run(["git", "init", "-q", "-b", "main", project], check=True)
    monkeypatch.chdir(project)
    (project / "package.json").write_text('{"scripts": {"test": "sh prüfung.sh"}}', "utf-8")
    (project / "prüfung.sh").write_text("jest\n")
    for days_ago in (1, 2, 3):
        write_session(home, project, ["npm test", "npm test"], days_ago=days_ago)
    for arguments in (["suggest", "--hook", "--yes"], ["stats"], ["prune"], ["hook", "status"]):
        result = run_process([SCRIPT, *arguments], **C_LOCALE)
        assert result.returncode == 0, result.stderr
    payload = build_hook_payload("npm test", project)
    for variables in (C_LOCALE, {}):
        assert b'"allow"' in run_process([SCRIPT, "hook", "run"], payload, **variables).stdout


def test_suggest_writes_the_grant_before_it_removes_the_rule(
    allowminer, home, project, monkeypatch
):
    settings_file = project / ".claude/settings.local.json"
    settings_file.parent.mkdir()
    settings_file.write_text('{"permissions": {"allow": ["Bash(git fetch origin)"]}}')
    for days_ago in (1, 2, 3):
        write_session(home, project, ["git fetch origin", "pytest"] * 2, days_ago=days_ago)
    policy_file = home / ".claude/allowminer/hook-policy.json"
    publish, states = atomic.publish_file, []

    def publish_and_record(staged, target):
        publish(staged, target)
        states.append(("git fetch origin" in settings_file.read_text(), policy_file.exists()))

    monkeypatch.setattr(atomic, "publish_file", publish_and_record)
    assert allowminer("suggest", "--hook", "--yes").code == 0
    assert states[-1] == (False, True)
    assert (False, False) not in states
