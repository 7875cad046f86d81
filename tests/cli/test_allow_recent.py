"""Bare `allow`, `--last`, `--tool` and `--scope`."""

import json
import os

import pytest

from allowminer.grants.policy import load_policy_content
from allowminer.history.recent import TAIL_BYTES
from tests.cli.test_allow import (
    ACCEPT_RISK_FLAGS,
    get_policy_lines,
    get_verdict,
    normalize_whitespace,
    remote,  # noqa: F401
)
from tests.hook.fixtures import run_git
from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.terminal import DOWN, ENTER, ESC, Terminal
from tests.transcripts import write_session


@pytest.fixture
def write_calls(home, project):
    return lambda *calls, cwd=project, **fields: write_session(home, cwd, calls, **fields)


def get_allow_rules(project, scope="local"):
    return json.loads(get_settings_path(project, scope).read_text())["permissions"]["allow"]


def test_last_takes_the_latest_prompt_once(allowminer, project, write_calls):
    allowminer("hook", "install", "--yes")
    write_calls("mytool old", days_ago=2)
    write_calls("mytool a", "mytool b 'x\ny'", {"command": "ls", "decider": "rule"})
    result = allowminer("allow", "--last", "--yes")
    assert result.out.startswith("Bash call in ~/project:\n  mytool b 'x\n  y'\nYou approved it, 1")
    assert "already runs" in allowminer("allow", "--last", "--yes").out
    assert get_policy_lines(project) == ["run-program: mytool b TEXT"]


def test_last_takes_the_open_dialog_of_a_reply(allowminer, project, write_calls):
    commands = ("ls", "mytool a", "mytool b")
    path = write_calls(
        "mytool old", *({"command": text, "outcome": "unknown"} for text in commands)
    )
    assert "  mytool a\nNot answered yet" in allowminer("allow", "--last").out
    call_id = json.loads(path.read_text().splitlines()[-2])["message"]["content"][0]["id"]
    with path.open("a") as file:
        file.write(json.dumps({"type": "call-started", "toolUseId": call_id}) + '\n{"type":"us')
    assert "  mytool b\nNot answered yet" in allowminer("allow", "--last").out


def test_a_rejection_is_marked(allowminer, write_calls):
    write_calls({"command": "mytool a", "outcome": "rejected"}, days_ago=2)
    assert "You REJECTED it" in allowminer("allow", "--last").out
    write_calls("mytool a")
    assert "You REJECTED the same call before" in allowminer("allow", "--last").out


def test_a_refusal_by_the_classifier_gets_a_rule_that_auto_mode_keeps(
    allowminer, project, write_calls
):
    write_permissions(project, "user", allow=["Bash(python -m pytest *)"])
    call = {"command": "python -m pytest -q", "outcome": "blocked", "decider": "classifier"}
    write_calls(call, "mytool passed", mode="auto")
    output = allowminer("allow", "--last", "--yes").out
    assert "Refused by auto mode's classifier" in output and "Its reason: Risky." in output
    assert get_allow_rules(project) == ["Bash(python -m pytest -q)"]


def test_an_old_transcript_is_judged_by_the_settings(allowminer, write_calls):
    write_calls("mytool a", "ls", version="2.1.100")
    assert "  mytool a\nIt ran, probably after a prompt" in allowminer("allow", "--last").out


def test_only_this_project_s_sessions_count(allowminer, home, project, write_calls):
    run_git("init", "-q", str(home / "project-two"))
    write_calls("mytool other", cwd=home / "project-two")
    result = allowminer("allow", "--last")
    assert result.code == 2 and "--project DIR" in result.err
    run_git("commit", "-q", "--allow-empty", "-m", "Start")
    run_git("worktree", "add", "-q", "../feature")
    (home / "feature/web").mkdir()
    write_calls("mytool own", cwd=home / "feature/web", days_ago=3)
    assert "~/feature/web:\n  mytool own" in allowminer("allow", "--last", "--yes").out
    assert get_allow_rules(project) == ["Bash(mytool own)"]


def test_only_the_tail_is_read(allowminer, write_calls):
    path = write_calls("mytool early")
    later_path = write_calls("mytool late")
    padding = json.dumps({"type": "padding", "text": "x" * TAIL_BYTES})
    path.write_text(f"{path.read_text()}{padding}\n{later_path.read_text()}")
    later_path.unlink()
    output = allowminer("allow").out
    assert "mytool late" in output and "mytool early" not in output


@pytest.mark.parametrize("command", ["Bash(*)", "WebSearch", "push-branches"])
def test_a_recorded_command_is_never_an_entry(allowminer, project, write_calls, command):
    allowminer("hook", "install", "--yes")
    write_calls(command)
    allowminer("allow", "--last", "--yes", *ACCEPT_RISK_FLAGS)
    assert command not in [*get_policy_lines(project), *read_permissions(project).get("allow", [])]


def test_the_list_has_each_cause_and_fix(allowminer, project, write_calls, write_policy):
    allowminer("hook", "install", "--yes")
    write_policy("run-checks")
    secret = "ghp_" + "a1B2" * 9
    write_calls(
        "pytest && mytool a",
        "pytest",
        {"tool": "mcp__linear__get_issue"},
        "docker compose down -v",
        f"mytool --token {secret} \x1b[2J",
        {"command": "mytool b", "outside_sandbox": True},
        "pytest && mytool a",
    )
    output = allowminer("allow").out
    assert output.splitlines()[:4] == [
        "pytest && mytool a",
        "    You approved it, 1 day ago",
        "    Cause: `mytool a`: no rule allows it",
        "    Fix: grant `run-program: mytool a`",
    ]
    assert len(output.splitlines()) == 5 * 4 and secret not in output and "\x1b" not in output
    for text in ("Fix: rule mcp__linear__get_issue", "--accept-risk", "a secret", "the sandbox"):
        assert text in output


def test_the_picker_vouches_for_a_task(allowminer, project, write_calls):
    allowminer("hook", "install", "--yes")
    (project / "Makefile").write_text("smoke:\n\tdocker compose up -d\n\tmytool probe\n")
    write_calls("make smoke 2>&1 | tail", *(f"mytool job{letter}" for letter in "abcdef"))
    terminal = Terminal("allow", rows=24)
    terminal.answer_prompt("1 of 7", DOWN * 6)
    terminal.wait_for("7 of 7")
    assert "> make smoke 2>&1 | tail" in terminal.text and "Fix: grant `" in terminal.text
    terminal.answer_prompt("7 of 7", ENTER)
    terminal.answer_prompt("Write this?", ENTER)
    assert terminal.wait_for_exit() == 0
    assert any(line.startswith("vouch-for: make smoke") for line in get_policy_lines(project))

    terminal = Terminal("allow", rows=24)
    terminal.answer_prompt("1 of 6", ESC)
    assert terminal.wait_for_exit() == 130


def test_last_renews_a_vouched_task(allowminer, project, write_calls):
    allowminer("hook", "install", "--yes")
    write_calls("make smoke")
    for argument in ("a", "b"):
        (project / "Makefile").write_text(f"smoke:\n\tdocker compose up -d\n\tmytool {argument}\n")
        assert get_verdict(allowminer, "make smoke") == "ask"
        output = allowminer("allow", "--last", "--yes").out
        assert f"Grant `{get_policy_lines(project)[0]}`" in output and "vouch-for" in output
    assert len(get_policy_lines(project)) == 1


def test_a_safeguard_s_prompt_has_no_fix(allowminer, project, write_policy):
    allowminer("hook", "install", "--yes")
    write_policy("ask-before: data-loss")
    write_permissions(project, "user", allow=["Bash(rm *)"])
    (project / "notes.md").write_text("untracked\n")
    result = allowminer("allow", "rm notes.md", "--yes", *ACCEPT_RISK_FLAGS)
    assert result.code == 2 and "A safeguard asks" in result.err


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        (["WebFetch", "https://docs.rs/a?b=c"], "WebFetch(domain:docs.rs)"),
        (["Read", "/opt/lib/a.txt"], "Read(//opt/lib/a.txt)"),
        (["Grep", "../lib"], "Read(/HOME/lib/**)"),
        (["Write", "src/a.py"], "Edit(/HOME/project/src/a.py)"),
        (["mcp__linear__get_issue"], "mcp__linear__get_issue"),
        (["WebSearch"], "WebSearch"),
        (["Skill", "review"], "Skill(review)"),
        (["PowerShell", "dotnet test"], "PowerShell(dotnet test *)"),
        (["Monitor", "mytool watch"], "Bash(mytool watch)"),
    ],
)
def test_another_tool_gets_a_rule(allowminer, home, project, arguments, rule):
    (home / "lib").mkdir()
    assert allowminer("allow", "--yes", "--tool", *arguments).code == 0
    assert get_allow_rules(project) == [rule.replace("HOME", str(home))]
    assert "already runs" in allowminer("allow", "--tool", *arguments).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--tool", "Edit", ".claude/settings.json"], "No rule would"),
        (["--tool", "Read", "/opt/denied"], "deny rule"),
        (["--tool", "Read", "/opt/*"], "exactly"),
        (["--tool", "Read"], "Give the"),
        (["--tool", "read", "a"], "no tool"),
        (["--tool", "mcp__linear"], "no tool"),
        (["--tool", "Monitor", "allowminer undo --yes"], "writing commands"),
        (["--tool", "PowerShell", "allowminer undo --yes"], "writing commands"),
        (["--last", "ls"], "give no COMMAND"),
        ([], "--yes needs"),
        (["--scope", "project", "cat /home/dev/a.txt"], "team file"),
        (["--scope", "project", "docker compose down -v", *ACCEPT_RISK_FLAGS], "only for yourself"),
    ],
)
def test_invalid_requests_write_nothing(allowminer, project, arguments, cause):
    write_permissions(project, "user", deny=["Read(//opt/denied)"])
    result = allowminer("allow", "--yes", *arguments)
    assert result.code == 2 and cause in normalize_whitespace(result.err)
    assert not os.path.exists(project / ".claude")


@pytest.mark.parametrize("scope", ["project", "user"])
def test_scope_selects_the_file_despite_a_local_rule(allowminer, project, scope):
    write_permissions(project, allow=["Bash(mytool a)", "WebSearch"])
    for argument in ("mytool a", "WebSearch"):
        allowminer("allow", argument, "--scope", scope, "--yes")
    assert sorted(get_allow_rules(project, scope)) == ["Bash(mytool a)", "WebSearch"]


def test_the_user_scope_gets_a_grant_for_every_project(allowminer):
    allowminer("hook", "install", "--yes")
    allowminer("allow", "mytool a", "--yes")
    assert "every project" in allowminer("allow", "mytool a", "--scope", "user", "--yes").out
    assert load_policy_content()["projects"]["*"] == ["run-program: mytool a"]


@pytest.mark.usefixtures("remote")
@pytest.mark.parametrize("with_hook", [False, True])
def test_a_push_to_the_default_branch_needs_a_reason(allowminer, project, with_hook):
    if with_hook:
        allowminer("hook", "install", "--yes")
    commands = ["git push origin HEAD:main", "git switch main && git push", "git push origin main"]
    for argument in (*commands, "Bash(git push origin main)", "Bash(git push *)"):
        result = allowminer("allow", argument, "--yes")
        assert result.code == 2 and "the default branch, main" in result.err
    assert read_permissions(project) == {}
    assert allowminer("allow", commands[-1], "--yes", *ACCEPT_RISK_FLAGS).code == 0
    assert get_verdict(allowminer, commands[-1]) == "allow"
