"""`suggest --hook --scope user` and `suggest --all-projects`."""

import json
import subprocess
from pathlib import Path

import pytest

from allowminer.grants.policy import get_policy_path
from allowminer.mining.dismissals import get_dismissals_path
from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.terminal import CTRL_C, DOWN, ENTER, ESC, SPACE, Terminal
from tests.transcripts import write_session

USER_SCOPE = ("suggest", "--hook", "--scope", "user")
CHECKLIST_PROMPT = "What may Claude do without asking"
CREATE_PULL_REQUEST = "gh pr create --fill"


def create_repository(path):
    subprocess.run(["git", "init", "-q", "-b", "main", path], check=True)
    return path


@pytest.fixture
def other(home, project):
    """A second project. Both have sessions."""
    other = create_repository(home / "other")
    for root in (project, other) * 2:
        write_session(home, root, ["cargo check", "gh pr view 1", CREATE_PULL_REQUEST])
    return other


def read_lines(key):
    return json.loads(Path(get_policy_path()).read_text())["projects"].get(str(key), [])


def reject(command):
    return {"command": command, "outcome": "rejected"}


def is_allowed(allowminer, root, command):
    return allowminer("explain", "--project", root, command, "--expect", "allow").code == 0


def confirm_and_finish(terminal):
    terminal.answer_prompt("Write this?", ENTER)
    assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize("command", [USER_SCOPE, ("suggest", "--hook", "--all-projects")])
def test_common_grants_hold_in_a_later_clone(allowminer, home, project, other, command):
    write_session(home, other, ["DB=test cargo test", "curl localhost:3000/health"] * 2)
    assert allowminer(*command, "--yes").code == 0
    assert "run-checks" in read_lines("*")
    assert read_lines(project) == []
    assert read_lines(other) == ["set: DB=test", "localhost-page: localhost:3000/health"]
    assert not get_settings_path(project).exists()
    clone = create_repository(home / "clone")
    assert is_allowed(allowminer, clone, "cargo check")
    assert not is_allowed(allowminer, clone, "DB=test cargo test")
    assert not is_allowed(allowminer, clone, CREATE_PULL_REQUEST)


def test_the_user_scope_needs_no_history(allowminer, home, project):
    assert allowminer(*USER_SCOPE, "--safeguards", "--yes").code == 0
    assert {"read-project", "ask-before: data-loss"} <= set(read_lines("*"))


def test_a_line_of_two_projects_that_names_a_port_stays_in_them(allowminer, home, project, other):
    for root in (project, other):
        write_session(home, root, ["curl localhost:3000/health", "acme list"] * 2)
    allowminer(*USER_SCOPE, "--optional", "--yes")
    assert "run-program: acme list" in read_lines(project)
    assert not [line for line in read_lines("*") if "3000" in line or "acme" in line]


def test_a_grant_rejected_in_one_project_is_not_given_there(allowminer, home, project, other):
    third = create_repository(home / "third")
    write_session(home, third, [reject(CREATE_PULL_REQUEST)])
    result = allowminer(*USER_SCOPE, "--optional", "--yes")
    assert "You declined `pull-requests` in ~/third" in result.out
    assert "pull-requests" not in read_lines("*") + read_lines(third)
    assert "pull-requests" in read_lines(other)


def test_a_command_rejected_in_one_project_gets_a_limit_there(allowminer, home, project, other):
    write_session(home, other, [reject("cargo build")] * 2)
    allowminer(*USER_SCOPE, "--yes")
    assert is_allowed(allowminer, project, "cargo build")
    assert not is_allowed(allowminer, other, "cargo build")


@pytest.mark.parametrize("list_name", ["dismissed", "unchecked"])
def test_a_refusal_counts_after_its_transcripts_expire(allowminer, home, project, list_name):
    path = Path(get_dismissals_path())
    path.parent.mkdir(parents=True)
    entry = {"project": str(home / "old"), "rule": "everyday-git"}
    path.write_text(json.dumps({"version": 1, list_name: [entry]}))
    allowminer(*USER_SCOPE, "--yes")
    assert "everyday-git" not in read_lines("*")
    assert read_lines(project) == ["everyday-git"]


def test_a_project_that_was_set_up_alone_can_share_its_grants(allowminer, home, project):
    write_session(home, project, [CREATE_PULL_REQUEST] * 2)
    assert "--scope user" in allowminer("suggest", "--hook", "--optional", "--yes").out
    allowminer("suggest", "--scope", "user", "--yes")
    assert read_lines("*") == []
    assert not get_settings_path(project, "user").exists()
    allowminer(*USER_SCOPE, "--yes")
    assert "pull-requests" not in read_lines("*")
    assert is_allowed(allowminer, create_repository(home / "clone"), "cargo check")
    assert is_allowed(allowminer, project, CREATE_PULL_REQUEST)


def test_a_revoked_grant_does_not_return(allowminer, project, other):
    allowminer("suggest", "--hook", "--yes")
    allowminer("grants", "remove", "everyday-git", "--yes")
    allowminer(*USER_SCOPE, "--yes")
    assert "everyday-git" not in read_lines("*") + read_lines(project)
    assert "everyday-git" in read_lines(other)
    allowminer("grants", "remove", "shell-edits", "--scope", "user", "--yes")
    allowminer(*USER_SCOPE, "--yes")
    assert "shell-edits" not in read_lines("*") + read_lines(other)


@pytest.mark.parametrize("flags", [[], ["--scope", "user"]])
def test_optional_does_not_select_a_revoked_default_grant(allowminer, project, other, flags):
    allowminer("suggest", "--hook", "--yes")
    allowminer("grants", "remove", "shell-edits", "--yes")
    allowminer("suggest", "--hook", *flags, "--optional", "--yes")
    assert "shell-edits" not in read_lines("*") + read_lines(project)


def test_only_this_project_s_rules_go_to_the_user_file(allowminer, home, project, other):
    for root, tool in ((project, "mcp__docs__get_page"), (other, "mcp__db__list_tables")):
        write_session(home, root, [{"tool": tool}] * 2)
    report = allowminer(*USER_SCOPE, "--format", "json").json
    assert [(rule["rule"], rule["scope"]) for rule in report["suggestions"]] == [
        ("mcp__docs__get_page", "user")
    ]
    assert [rule["scope"] for rule in report["other_projects"][0]["suggestions"]] == ["local"]


def test_a_rule_rejected_in_one_project_stays_out_of_the_user_file(allowminer, home, other):
    write_session(home, create_repository(home / "third"), [reject("gh pr view 2")])
    allowminer("suggest", "--all-projects", "--yes")
    assert not get_settings_path(other, "user").exists()
    assert "Bash(gh pr view *)" in read_permissions(other)["allow"]


def test_one_invalid_settings_file_does_not_stop_the_other_projects(allowminer, project, other):
    write_permissions(other, defaultMode="nope")
    result = allowminer("suggest", "--all-projects", "--yes")
    assert "Mend that" in result.err
    assert read_permissions(project)["allow"] == ["Bash(cargo check *)"]
    assert read_permissions(other) == {"defaultMode": "nope"}


@pytest.mark.parametrize("flags", [("--scope", "user"), ("--all-projects",)])
def test_rejections_in_a_project_with_invalid_json_stop_a_write_for_every_project(
    allowminer, home, project, other, flags
):
    third = create_repository(home / "third")
    write_session(home, third, ["cargo check"])
    write_permissions(third).write_text("{")
    assert allowminer("suggest", "--hook", *flags, "--dry-run").code == 0

    write_session(home, third, [reject(CREATE_PULL_REQUEST)])
    result = allowminer("suggest", "--hook", *flags, "--optional", "--yes")
    assert result.code == 2 and "You rejected calls in ~/third" in result.err
    assert not Path(get_policy_path()).exists()
    assert allowminer("suggest", "--hook", "--all-projects", "--scope", "local", "--yes").code == 0


def test_the_local_scope_shares_nothing(allowminer, project, other):
    allowminer("suggest", "--hook", "--all-projects", "--scope", "local", "--yes")
    assert read_lines("*") == []
    assert "run-checks" in read_lines(other)
    assert not get_settings_path(project, "user").exists()


@pytest.mark.parametrize("flags", [(), ("--hook",)])
def test_one_undo_in_any_project_reverts_all(allowminer, project, other, flags):
    allowminer("suggest", "--all-projects", "--yes", *flags)
    assert allowminer("undo", "--project", other, "--yes").code == 0
    assert not any(get_settings_path(root).exists() for root in (project, other))
    assert not get_settings_path(project, "user").exists()
    assert "Nothing to undo" in allowminer("undo", "--yes").out


def test_a_second_run_shows_what_is_in_force_and_does_not_offer_it(allowminer, home, other):
    write_session(home, other, ["DB=test cargo test"] * 2)
    allowminer(*USER_SCOPE, "--yes")
    (other / ".claude").mkdir()
    team_grants = {"version": 1, "grants": ["never-push: release/*", "install-listed"]}
    (other / ".claude/allowminer-grants.json").write_text(json.dumps(team_grants))
    output = allowminer("suggest", "--project", other).out
    assert "Every project (user scope): `read-project`, `run-checks`" in output
    assert "This project: `set: DB=test`" in output
    assert "Your team: `never-push: release/*`\n" in output
    assert "allowminer grants remove" in output
    hook = allowminer("suggest", "--project", other, "--format", "json").json["hook"]
    assert {"grant": "run-checks", "scope": "user"} in hook["in_force"]
    assert [offer["grant"] for offer in hook["grants"]] == ["pull-requests"]


def test_each_question_is_asked_once(allowminer, home, project, other):
    for root in (project, other):
        write_session(home, root, [{"tool": "Edit", "input": {"file_path": f"{root}/a/b"}}] * 2)
    terminal = Terminal("suggest", "--all-projects", rows=24)
    terminal.answer_prompt("2 projects: 16 calls", ENTER)
    terminal.answer_prompt("The hook goes in your user settings", ENTER)
    terminal.answer_prompt(f"{CHECKLIST_PROMPT} in 2 projects?", ENTER)
    terminal.answer_prompt("Accept all edits in 2 projects: removes 4", DOWN, ENTER)
    confirm_and_finish(terminal)
    assert read_permissions(other) == {"defaultMode": "acceptEdits"}
    assert "run-checks" in read_lines("*")


def test_rules_alone_have_one_row_for_all_projects(project, other):
    terminal = Terminal("suggest", "--all-projects", rows=24)
    terminal.answer_prompt("Rules alone", DOWN, ENTER)
    terminal.answer_prompt("Bash(cargo check *) (in 2 projects)", "/cargo", ENTER, "p")
    terminal.answer_prompt("[x] ~/other", SPACE, ENTER)
    terminal.answer_prompt("Bash(cargo check *) (in ~/project)", ENTER)
    terminal.wait_for("For every project: `Bash(gh pr view *)`.\nOnly for ~/project: 1 rule.")
    confirm_and_finish(terminal)
    assert read_permissions(project)["allow"] == ["Bash(cargo check *)"]
    assert read_permissions(project, "user")["allow"] == ["Bash(gh pr view *)"]
    assert not get_settings_path(other).exists()


def test_a_grant_withheld_from_a_project_is_never_promoted(allowminer, project, other):
    terminal = Terminal("suggest", "--scope", "user", rows=24)
    terminal.answer_prompt("The hook (recommended)", ENTER)
    terminal.answer_prompt("The hook goes in your user settings", ENTER)
    terminal.answer_prompt(CHECKLIST_PROMPT, "/pull req", ENTER, "p")
    terminal.answer_prompt("Only in the projects that I choose", DOWN, ENTER)
    terminal.answer_prompt("[x] ~/other", DOWN, SPACE, ENTER)
    terminal.answer_prompt(CHECKLIST_PROMPT, ENTER)
    confirm_and_finish(terminal)
    allowminer(*USER_SCOPE, "--yes")
    assert "pull-requests" in read_lines(project)
    assert "pull-requests" not in read_lines("*") + read_lines(other)
    offers = allowminer(*USER_SCOPE, "--format", "json").json["other_projects"][0]["hook"]["grants"]
    assert [(offer["grant"], offer["scope"]) for offer in offers] == [("pull-requests", "project")]


def test_a_grant_unchecked_for_every_project_is_recorded_once(allowminer, home, other):
    terminal = Terminal(*USER_SCOPE, rows=24)
    terminal.answer_prompt("The hook goes in your user settings", ENTER)
    terminal.answer_prompt(CHECKLIST_PROMPT, "/everyday", ENTER, SPACE, ENTER)
    confirm_and_finish(terminal)
    entries = json.loads(Path(get_dismissals_path()).read_text())["unchecked"]
    assert entries == [{"project": "*", "rule": "everyday-git"}]
    clone = create_repository(home / "clone")
    allowminer("suggest", "--project", clone, "--yes")
    assert not is_allowed(allowminer, clone, "git switch -c topic")


def test_the_evidence_shows_whole_commands_without_secrets(home, project):
    token = "ghp_" + "Zq3Xv8Lm1Np5Rt7Wy9Bc2Df4Gh6Jk0MsAeUi"
    script = "\n".join([f"echo {token}", *(f"echo {index}" for index in range(20)), "cargo check"])
    write_session(home, project, [script, *["cargo check --lib 2>&1 | tail -3"] * 2])
    terminal = Terminal("suggest", "--hook", rows=24)
    terminal.answer_prompt(CHECKLIST_PROMPT, "/tests", ENTER, "e")
    terminal.wait_for("2 times, last on")
    terminal.wait_for("    cargo check --lib 2>&1 | tail -3")
    terminal.answer_prompt("… 14 more lines …", ESC)
    terminal.answer_prompt(CHECKLIST_PROMPT, CTRL_C)
    assert terminal.wait_for_exit() == 130
    assert token[8:] not in terminal.raw_output
