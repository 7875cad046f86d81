"""`audit` offers the hook's grants in place of many rules, and of the team's rules."""

import json

import pytest

from allowminer.grants.policy import get_team_grants_path
from allowminer.workspace import Workspace
from tests.settings_files import read_permissions, write_permissions
from tests.terminal import DOWN, ENTER, Terminal
from tests.transcripts import write_session

PILE = [f"Bash({name}:*)" for name in ("git add", "git commit", "pytest", "gh pr view", "git push")]
GRANTS = ["read-project", "run-checks", "everyday-git", "push-branches"]


@pytest.fixture
def pile(project):
    return write_permissions(project, allow=[*PILE, "WebSearch"])


def list_grants(project):
    policy = Workspace(str(project)).policy
    return policy and [grant.text for grant in policy.grants]


def test_yes_alone_describes_the_offer_and_installs_nothing(project, pile, allowminer):
    offer = allowminer("audit", "--fix", "--format", "json").json["hook_offer"]
    assert sorted(offer["rules"]) == sorted(PILE)
    assert [item["grant"] for item in offer["grants"]] == GRANTS
    output = " ".join(allowminer("audit", "--fix", "--yes").out.split())
    assert f"4 grants would replace 5 rules, and {offer['guards_avoided']} guards" in output
    assert "hooks" not in json.loads(pile.read_text())
    assert not Workspace(str(project)).stored_policy.grants


def test_the_flag_replaces_the_rules_in_one_write(project, home, pile, allowminer):
    write_session(home, project, ["git add . && git commit -m x", "pytest -q"])
    before = pile.read_bytes()
    result = allowminer("audit", "--fix", "--hook", "--yes")
    assert "no past call would prompt again" in result.out
    assert read_permissions(project)["allow"] == ["WebSearch"]
    assert list_grants(project) == GRANTS
    fixes = allowminer("audit", "--fix", "--hook", "--format", "json").json["fixes"]
    assert [fix for fix in fixes if fix["selected"]] == []
    allowminer("undo", "--yes")
    assert (pile.read_bytes(), list_grants(project)) == (before, None)


def test_a_safe_rule_stays_if_the_hook_would_refuse_a_past_call(project, home, pile, allowminer):
    write_session(home, project, ["git commit -F /srv/message.txt"])
    allowminer("audit", "--fix", "--hook", "--yes")
    assert read_permissions(project)["allow"] == ["Bash(git commit:*)", "WebSearch"]


def test_a_past_use_that_no_grant_covers_keeps_a_rule(project, home, allowminer):
    write_permissions(project, allow=["Bash(cargo:*)"])
    write_session(home, project, ["cargo test", "cargo run -- import a", "cargo run -- export b"])
    assert "no past call would prompt again" in allowminer("audit", "--fix", "--hook", "--yes").out
    assert read_permissions(project)["allow"] == ["Bash(cargo run *)"]
    fixes = allowminer("audit", "--fix", "--hook", "--format", "json").json["fixes"]
    assert [fix for fix in fixes if fix["selected"]] == []


@pytest.mark.parametrize(("keys", "expected"), [((), None), ((DOWN,), GRANTS)])
def test_in_a_terminal_the_hook_is_a_choice(project, pile, keys, expected):
    terminal = Terminal("audit", "--fix")
    terminal.wait_for("4 grants would replace 5 rules")
    terminal.answer_prompt("Replace rules with the hook's grants?", *keys, ENTER)
    terminal.answer_prompt("Which fixes do you want?", ENTER)
    if expected:
        terminal.answer_prompt("Go on to the diff?", ENTER)
    terminal.answer_prompt("Write this?", "y", ENTER)
    assert terminal.wait_for_exit() == 0
    assert list_grants(project) == expected


def test_a_few_rules_get_no_offer(project, allowminer):
    write_permissions(project, allow=["Bash(git commit:*)"])
    assert allowminer("audit", "--fix", "--format", "json").json["hook_offer"] is None


def test_disabled_hooks_get_no_offer_and_reject_the_flag(pile, allowminer):
    pile.write_text(json.dumps({**json.loads(pile.read_text()), "disableAllHooks": True}))
    assert allowminer("audit", "--fix", "--format", "json").json["hook_offer"] is None
    result = allowminer("audit", "--fix", "--hook", "--yes")
    assert (result.code, "disableAllHooks" in result.err) == (2, True)


@pytest.mark.parametrize("arguments", [["--hook"], ["--fix", "--hook", "--scope", "user"]])
def test_the_flag_needs_fix_and_a_project(allowminer, arguments):
    assert allowminer("audit", *arguments).code == 2


def list_bypasses(allowminer):
    problems = allowminer("audit", "--format", "json").json["problems"]
    return {item["rule"]: item["why"] for item in problems if item["kind"] == "bypasses hook"}


@pytest.mark.parametrize(
    "setup", [("hook", "install"), ("grants", "add", "read-project", "--scope", "team")]
)
def test_a_team_rule_that_bypasses_the_hook_is_reported(project, allowminer, setup):
    write_permissions(project, "project", allow=["Bash(git push *)", "Bash(git commit *)"])
    assert list_bypasses(allowminer) == {}
    assert allowminer(*setup, "--yes").code == 0
    [(rule, reason)] = list_bypasses(allowminer).items()
    assert (rule, "`push-branches`" in reason) == ("Bash(git push *)", True)


def test_the_teams_grants_replace_its_rules(project, allowminer):
    write_permissions(project, "project", allow=["Bash(git push *)", "Bash(rm *)", "WebSearch"])
    result = allowminer("audit", "--fix", "--hook", "--scope", "project", "--yes")
    assert "allowminer grants adopt" in " ".join(result.out.split())
    expected = ["temporary-files", "shell-edits", "push-branches"]
    assert list(Workspace(str(project)).team_grants.lines) == list_grants(project) == expected
    assert read_permissions(project, "project")["allow"] == ["WebSearch"]
    assert list_bypasses(allowminer) == {}


def test_a_personal_hook_starts_no_team_file(project, allowminer):
    write_permissions(project, "project", allow=["Bash(git add *)"])
    allowminer("hook", "install", "--yes")
    allowminer("audit", "--fix", "--scope", "project", "--yes")
    assert not (project / get_team_grants_path(str(project))).exists()
    assert read_permissions(project, "project")["allow"] == ["Bash(git add *)"]
