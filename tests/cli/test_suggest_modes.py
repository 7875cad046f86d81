"""The output of `suggest` in each permission mode, and on a repeated run."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from allowminer.storage import backups
from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.transcripts import write_session

RETRY_GUARD = "Bash(dangerouslyDisableSandbox:true)"


def write_settings(project, scope="local", **settings):
    path = get_settings_path(project, scope)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))
    return path


def build_edit_call(path):
    return {"tool": "Edit", "input": {"file_path": str(path)}}


def test_auto_mode_counts_classifier_checks_and_lists_refusals(allowminer, home, project):
    refused = [
        {"command": command, "outcome": "blocked", "decider": "classifier"}
        for command in ("ruff check .", "git reset --hard")
    ]
    write_session(home, project, ["cargo test", "cargo test", "ls", *refused], mode="auto")
    output = allowminer("suggest").out
    assert "would prompt" not in output
    assert "2 of 2 classifier checks" in output
    refusals = allowminer("suggest", "--format", "json").json["classifier_refusals"]
    assert [(entry["call"], entry["rules"], entry["grants"]) for entry in refusals] == [
        ("git reset --hard", [], []),
        ("ruff check .", ["Bash(ruff check *)"], ["run-checks"]),
    ]


def test_with_the_hook_a_refused_call_gets_a_grant_and_no_rule(allowminer, home, project):
    refused = {"command": "ruff check .", "outcome": "blocked", "decider": "classifier"}
    write_session(home, project, [refused], mode="auto")
    assert "`Bash(ruff check *)`" in allowminer("suggest", "--format", "markdown").out
    output = allowminer("suggest", "--hook", "--format", "markdown").out
    assert "| the grant `run-checks` |" in output


def test_bypass_mode_shows_the_cost_of_leaving_and_what_ran_unchecked(allowminer, home, project):
    for days_ago in (1, 2):
        calls = ["cargo test"] * 3 + ["git reset --hard"]
        write_session(home, project, calls, mode="bypassPermissions", days_ago=days_ago)
    output = allowminer("suggest").out
    assert "change nothing" in output
    assert "would prompt" not in output
    cost = allowminer("suggest", "--format", "json").json["leaving_bypass"]
    assert (cost["prompts_a_day"], cost["prompts_a_day_with_grants"]) == (4, 1)
    assert [(entry["action"], entry["calls"]) for entry in cost["dangerous"]] == [("git reset", 2)]


def test_the_sandbox_s_auto_allow_leaves_nothing_to_mine(allowminer, home, project):
    write_settings(project, sandbox={"enabled": True, "autoAllowBashIfSandboxed": True})
    write_session(home, project, ["cargo test"] * 2)
    report = allowminer("suggest", "--format", "json").json
    assert (report["prompts"], report["suggestions"]) == (0, [])


def test_a_new_rule_does_not_approve_the_retry_outside_the_sandbox(allowminer, home, project):
    write_settings(project, sandbox={"enabled": True})
    write_session(home, project, ["cargo check"] * 2)
    allowminer("suggest", "--yes")
    assert read_permissions(project) == {"allow": ["Bash(cargo check *)"], "ask": [RETRY_GUARD]}
    assert allowminer("explain", "cargo check", "--expect", "allow").code == 0
    assert allowminer("explain", "cargo check", "--outside-sandbox", "--expect", "ask").code == 0


def test_blocked_hosts_are_offered_and_never_preselected(allowminer, home, project):
    network = {"allowedDomains": ["open.example"]}
    path = write_settings(project, sandbox={"enabled": True, "network": network})
    call = {"command": "acme sync", "blocked_hosts": ["open.example", "pypi.example"]}
    write_session(home, project, [call])
    report = allowminer("suggest", "--yes", "--format", "json").json
    assert report["blocked_hosts"] == [{"host": "pypi.example", "calls": 1}]
    assert "pypi" not in path.read_text()


def test_no_flag_answers_the_question_of_file_edits(allowminer, home, project):
    write_session(home, project, [build_edit_call(project / "src/a.py")] * 3)
    output = allowminer("suggest", "--yes", "--hook", "--optional").out
    assert "File edits cause 3 prompts" in output
    assert read_permissions(project) == {}


def test_edits_that_a_mode_accepted_are_no_prompts(allowminer, home, project):
    calls = [build_edit_call(project / "src/a.py") | {"decider": "mode"}] * 3
    write_session(home, project, calls, mode="acceptEdits")
    assert allowminer("suggest", "--format", "json").json["prompts"] == 0


def test_optional_needs_the_hook(allowminer, project):
    result = allowminer("suggest", "--optional")
    assert (result.code, "needs --hook" in result.err) == (2, True)


def test_nothing_is_written_to_a_file_that_the_client_skips(allowminer, home, project):
    path = write_settings(project, cleanupPeriodDays=0)
    write_session(home, project, ["cargo test"] * 2)
    result = allowminer("suggest", "--yes")
    assert (result.code, "cleanupPeriodDays" in result.err) == (2, True)
    assert json.loads(path.read_text()) == {"cleanupPeriodDays": 0}


def test_a_rule_in_a_skipped_file_allows_nothing(allowminer, home, project):
    permissions = {"allow": ["Bash(cargo check *)"]}
    write_settings(project, "project", cleanupPeriodDays=0, permissions=permissions)
    write_session(home, project, ["cargo check"] * 2)
    assert "cleanupPeriodDays" in allowminer("suggest", "--yes").err
    assert read_permissions(project) == permissions


def test_under_managed_rules_only_it_warns_and_writes_nothing(allowminer, home, project, tmp_path):
    (tmp_path / "managed").mkdir()
    managed = tmp_path / "managed/managed-settings.json"
    managed.write_text('{"allowManagedPermissionRulesOnly": true}')
    write_session(home, project, ["cargo test"] * 2)
    assert "allowManagedPermissionRulesOnly" in allowminer("suggest", "--yes", "--hook").err
    assert not list(home.rglob("*.json"))


@pytest.fixture
def week_old_suggest_run(allowminer, home, project, monkeypatch):
    write_permissions(project)
    write_session(home, project, ["cargo test", "acme old"] * 2, days_ago=8)
    with monkeypatch.context() as patch:
        last_week = datetime.now(UTC) - timedelta(days=7)
        patch.setattr(backups, "datetime", type("Then", (datetime,), {"now": lambda *_: last_week}))
        allowminer("suggest", "--yes")
    write_session(home, project, ["cargo test"] * 5 + ["ruff check", "acme old"] * 2)


def test_a_later_run_starts_with_the_savings_and_the_new_offers(allowminer, week_old_suggest_run):
    output = allowminer("suggest").out
    assert "has saved you 5 prompts in 9 calls. 1 offer is new." in output.splitlines()[0]
    assert "Bash(ruff check *)" in output
    assert "Bash(acme old)" not in output
    assert "1 offer that you passed over before" in output


def test_powershell_users_are_told_that_the_hook_stays_silent(allowminer, home, project):
    write_session(home, project, [{"tool": "PowerShell", "command": "dotnet test"}] * 2)
    output = allowminer("suggest", "--hook").out
    assert "The hook stays silent for PowerShell" in output
    assert "PowerShell(dotnet test *)" in output
