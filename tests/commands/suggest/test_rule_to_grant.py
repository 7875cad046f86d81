"""Enabling the hook replaces saved rules and their guards with grants."""

from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.transcripts import write_session

COMMANDS = ["git add .", "git commit -m x", "cargo test"]


def test_rules_and_guards_move_in_one_write_that_undo_reverts(allowminer, home, project):
    write_session(home, project, COMMANDS * 2)
    allowminer("suggest", "--yes")
    assert read_permissions(project)["ask"]
    before = get_settings_path(project).read_bytes()

    assert "Grants take over from 3" in allowminer("suggest", "--hook", "--yes").out
    assert "permissions" not in get_settings_path(project).read_text()
    for command in COMMANDS:
        assert allowminer("explain", command, "--expect", "allow").code == 0
    assert allowminer("explain", "git add -f .env", "--expect", "ask").code == 0

    allowminer("undo", "--yes")
    assert get_settings_path(project).read_bytes() == before
    assert not list(home.rglob("hook-policy.json"))


def test_team_risky_and_handwritten_rules_are_retained(calls, plan_for, project):
    write_permissions(project, "project", allow=["Bash(cargo build *)"])
    allow = ["Bash(git commit *)", "Bash(acme *)", "Bash(git push *)"]
    write_permissions(project, allow=allow, ask=["Bash(git commit* --amend*)"])
    plan = plan_for(calls("git commit -m x", "acme run", "cargo build"), hook=True)
    assert [rule.text for rule in (*plan.moved_rules, *plan.moved_guards)] == ["Bash(git commit *)"]


def test_a_rule_stays_if_the_hook_would_refuse_a_call_that_it_allowed(calls, plan_for, project):
    write_permissions(project, allow=["Bash(ruff format *)"])
    assert plan_for(calls("ruff format src"), hook=True).moved_rules
    assert not plan_for(calls("ruff format ../other"), hook=True).moved_rules


def test_a_rule_stays_if_its_grant_is_unchecked(calls, plan_for, project):
    write_permissions(project, allow=["Bash(cargo test *)"])
    plan = plan_for(calls("cargo test"), hook=True)
    plan.grants = [offer for offer in plan.grants if offer.grant.kind != "run-checks"]
    assert plan.moved_rules == []


def test_a_rule_of_version_0_2_that_no_longer_counts_as_safe_moves(calls, plan_for, project):
    write_permissions(project, allow=["Bash(gh api *)"], ask=["Bash(gh api* --method*)"])
    plan = plan_for(calls("gh api repos/acme/shop"), hook=True)
    moved = [rule.text for rule in (*plan.moved_rules, *plan.moved_guards)]
    assert moved == ["Bash(gh api *)", "Bash(gh api* --method*)"]


def test_an_unused_one_off_rule_gets_no_grant_of_its_own(calls, plan_for, project):
    write_permissions(project, allow=["Bash(curl -s http://localhost:3000/orders/1042)"])
    plan = plan_for(calls("cargo test"), hook=True)
    assert not [offer.grant.text for offer in plan.grants if "1042" in offer.grant.text]
    assert plan.moved_rules == []
