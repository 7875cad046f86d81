"""The report of `stats` once the hook is on."""

import shlex

import pytest

from tests.settings_files import write_permissions
from tests.transcripts import write_session


@pytest.fixture
def hook(project, allowminer):
    assert allowminer("suggest", "--hook", "--yes").code == 0


def read_stats(allowminer):
    return allowminer("stats", "--format", "json").json


def test_no_rule_script_or_instruction_is_advised(home, project, allowminer, hook):
    calls = ["kubectl get pods", "(kubectl get pods) | sort", "mystery $(other)"] * 3
    write_session(home, project, calls + [{"tool": "Edit", "input": {"file_path": "a.py"}}] * 2)
    stats = read_stats(allowminer)
    assert [remedy["kind"] for remedy in stats["remedies"]] == ["hook", "accept edits"]
    assert stats["safe_rules_could_cover"]["prompts"] == 3
    output = allowminer("stats").out
    assert "safe commands that lack a grant" in output
    assert "rule" not in output.partition("`allowminer stats --full`")[0].lower()


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        ("gh pr create --fill", "pull-requests"),
        ({"tool": "mcp__db__get_row"}, "mcp__db__get_row"),
        ({"tool": "WebSearch"}, "WebSearch"),
    ],
)
def test_the_advised_command_removes_the_prompts(home, project, allowminer, hook, call, argument):
    write_session(home, project, [call] * 2)
    [remedy] = read_stats(allowminer)["remedies"]
    assert shlex.split(remedy["command"]) == ["allowminer", "allow", argument]
    assert allowminer("allow", argument, "--yes").code == 0
    assert read_stats(allowminer)["would_prompt"] == 0


def test_one_grant_is_not_advised_alone_where_two_are_missing(home, project, allowminer, hook):
    write_session(home, project, ["kubectl get pods && gh pr create --fill"] * 2)
    [remedy] = read_stats(allowminer)["remedies"]
    assert (remedy["kind"], remedy["command"]) == ("grant", None)


def test_the_cause_is_the_reason_of_the_hook(home, project, allowminer, hook):
    write_permissions(project, "user", ask=["Bash(mypy *)"])
    write_session(home, project, ["(kubectl get pods)"] * 3 + ["terraform destroy"] * 2 + ["mypy"])
    assert [(row["cause"], row["prompts"]) for row in read_stats(allowminer)["causes"]] == [
        ("no grant", 3),
        ("risky command", 2),
        ("ask rule", 1),
    ]


def test_rules_are_still_advised_for_a_project_without_the_hook(home, project, allowminer, hook):
    (home / "other").mkdir()
    for directory in (project, home / "other"):
        write_session(home, directory, ["kubectl get pods"] * 2)
    output = allowminer("stats", "--all-projects").out
    assert "The hook is on in 1 of 2 projects." in output
    assert "Safe rules could cover up to 50% of these 4 calls" in output


def test_full_adds_the_rule_tables(home, project, allowminer, hook):
    write_permissions(project, "user", allow=["Bash(mypy *)"])
    write_session(home, project, ["mypy"])
    assert "Rules by hits" not in allowminer("stats").out
    assert "Rules by hits" in allowminer("stats", "--full").out


def test_bypass_mode_leads_with_safeguards_and_advises_no_grant(home, project, allowminer):
    calls = ["terraform destroy", "gh pr create --fill", "rm -rf a"] * 2
    write_session(home, project, calls, mode="bypassPermissions")
    assert "`allowminer suggest --hook --safeguards`" in allowminer("stats").out
    allowminer("suggest", "--hook", "--safeguards", "--yes")
    output = allowminer("stats").out
    assert "Safeguards are on" in output and "What would help" not in output
    assert output.index("What safeguards stop") < output.index("By week")
    assert "2 other calls could delete or overwrite work" in output
    assert "may delete a" in allowminer("stats", "--full").out
