"""`allowminer grants`, and what `hook status` and the notice say about the team's file."""

import json
from pathlib import Path

import pytest

from allowminer.commands import notice
from allowminer.grants.policy import TEAM_FILE
from allowminer.team.grant_changes import read_scope_lines
from tests.grants.test_team_grants import (
    MADE_UP_KEY,
    format_team_file,
    get_decision,
    write_team_file,
)
from tests.hook.fixtures import run_git
from tests.settings_files import write_permissions
from tests.terminal import DOWN, ENTER, ESC, SPACE, Terminal
from tests.transcripts import write_session

DANGEROUS_LINE = "run-program: acme deploy"
LIMIT = "never-push: release/*"


@pytest.fixture
def grants(allowminer, project):
    """A function that runs `allowminer grants` and requires exit code 0."""

    def run_grants(*arguments):
        result = allowminer("grants", *arguments)
        assert result.code == 0, result.err
        return result

    return run_grants


@pytest.fixture
def hook(allowminer, project):
    allowminer("hook", "install", "--yes")


@pytest.fixture
def get_notice(allowminer, monkeypatch):
    monkeypatch.setattr(notice, "_start_background_count", lambda root: None)
    return lambda: allowminer("notice").out


def commit_team_lines(project, *lines):
    write_team_file(project, format_team_file(*lines))
    run_git("add", TEAM_FILE)
    run_git("commit", "-qm", "Change the team's grants")


def read_lines(project, scope="project"):
    return read_scope_lines(str(project), scope)


def get_states(grants):
    lines = grants("list", "--format", "json").json["lines"]
    return {line["grant"]: line["state"] for line in lines}


@pytest.mark.parametrize("scope", ["user", "project", "team"])
def test_add_remove_and_undo(allowminer, grants, project, hook, scope):
    arguments = ("everyday-git", LIMIT, "--scope", scope)
    assert "At worst" in grants("add", *arguments, "--dry-run").out
    assert "Nothing was written" in grants("add", *arguments).err
    assert read_lines(project, scope) == []
    assert grants("add", *arguments, "--yes", "--format", "json").json["written"]
    assert get_decision("git fetch", project) == (None if scope == "team" else "allow")
    assert "already says" in grants("add", *arguments, "--yes").out
    grants("remove", *arguments, "--yes")
    assert get_decision("git fetch", project) is None
    allowminer("undo", "--yes")
    assert read_lines(project, scope) == ["everyday-git", LIMIT]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "push-branchs"], "nearest is `push-branches`"),
        (["add", "never-push:", "main"], "in quotes"),
        (["add", DANGEROUS_LINE], "--accept-risk"),
        (["add", "run-program: allowminer grants adopt"], "allowminer"),
        (["add", "read-folder: ~/code/lib", "--scope", "team"], "personal path"),
        (["add", f"set: KEY={MADE_UP_KEY}", "--scope", "team"], "secret"),
        (["remove"], "Name the lines"),
        (["remove", "run-checks"], "No scope has"),
        (["adopt", "run-checks"], "has no line"),
    ],
)
def test_bad_input_writes_nothing(allowminer, project, hook, arguments, message):
    result = allowminer("grants", *arguments, "--yes")
    assert result.code == 2 and message in result.err
    assert read_lines(project) == read_lines(project, "team") == []


def test_list_counts_approved_calls(grants, home, project, hook, monkeypatch):
    grants("add", "everyday-git", "run-checks", LIMIT, "--yes")
    grants("add", "everyday-git", "--scope", "user", "--yes")
    commit_team_lines(project, "run-checks", "dev-servers")
    commands = ["git fetch", "git fetch && pytest", "git fetch", "mytool"]
    calls = [{"command": command, "decider": "hook"} for command in commands]
    write_session(home, project, [*calls, "pytest"])
    lines = grants("list", "--format", "json").json["lines"]
    assert [(line["grant"], line["scopes"], line["approved"]) for line in lines] == [
        ("run-checks", ["project", "team"], 1),
        ("everyday-git", ["user", "project"], 3),
        ("dev-servers", ["team"], None),
        (LIMIT, ["project"], None),
    ]
    assert "not adopted" in grants("list").out
    assert "run-checks" not in grants("list", "--scope", "user", "--format", "markdown").out
    monkeypatch.setattr("allowminer.cli.grants.command.MAX_RECENT_CALLS", 2)
    assert "--full" in grants("list").out and "--full" not in grants("list", "--full").out


def test_remove_names_what_still_allows_the_same(grants, project, hook):
    grants("add", "everyday-git", "run: pytest", "--yes")
    grants("add", "everyday-git", "run-checks", "--scope", "user", "--yes")
    write_permissions(project, "user", allow=["Bash(pytest *)"])
    output = grants("remove", "everyday-git", "run: pytest", "--yes").out
    assert "the user scope has it too" in output
    assert "`run-checks` in the user scope still covers" in output
    assert "Bash(pytest *) still allows" in output
    assert "every project" in grants("remove", "everyday-git", "--yes").out
    assert read_lines(project, "user") == ["run-checks"]


def test_shared_limit_is_removed_only_by_its_scope(allowminer, grants, project, write_policy):
    write_policy(LIMIT, "nevr-run: x")
    assert "--scope user" in allowminer("grants", "remove", LIMIT, "--yes").err
    grants("remove", LIMIT, "nevr-run: x", "--scope", "user", "--yes")
    assert read_lines(project, "user") == []


def test_newcomer_runs_one_command(allowminer, grants, project, get_notice):
    commit_team_lines(project, "everyday-git", LIMIT)
    assert "grants adopt" in get_notice() and get_notice() == ""
    assert "`allowminer grants adopt` sets it up" in allowminer("hook", "status").out
    assert "At worst" in grants("adopt").out
    assert get_decision("git fetch", project) is None
    assert "uncommitted" not in grants("adopt", "--yes").err
    assert get_decision("git fetch", project) == "allow"
    status = allowminer("hook", "status", "--format", "json").json
    assert (status["status"], status["team"]["not_adopted"]) == ("working", [])
    assert "has the team's 2 lines" in grants("adopt", "--yes").out
    allowminer("undo", "--yes")
    assert get_states(grants) == {"everyday-git": "not adopted", LIMIT: "in force"}


def test_adopt_for_every_project(grants, home, project):
    commit_team_lines(project, "everyday-git")
    grants("adopt", "--scope", "user", "--yes")
    assert read_lines(project, "user") == ["everyday-git"]
    assert "hooks" in json.loads((home / ".claude/settings.json").read_text())
    commit_team_lines(project)
    grants("adopt", "--yes")
    assert read_lines(project, "user") == []


def test_changed_list_widens_nothing_until_adopted(allowminer, grants, project, hook, get_notice):
    grants("add", "read-project", "--yes")
    commit_team_lines(project, "read-project", "everyday-git", LIMIT)
    grants("adopt", "--yes")
    assert get_notice() == ""
    commit_team_lines(project, "run-checks")
    status = allowminer("hook", "status")
    for output in (status.out, get_notice()):
        assert "1 grant that you have not adopted and 2 withdrawn lines" in output
    assert status.code == 0 and get_decision("pytest", project) is None
    grants("adopt", "--yes")
    assert read_lines(project) == ["read-project", LIMIT, "run-checks"]
    assert get_states(grants)[LIMIT] == "withdrawn"
    grants("adopt", LIMIT, "--yes")
    assert read_lines(project) == ["read-project", "run-checks"]


def test_missing_file_drops_nothing_by_itself(grants, project):
    commit_team_lines(project, "everyday-git")
    grants("adopt", "--yes")
    (project / TEAM_FILE).unlink()
    assert "older branch" in grants("adopt", "--yes").err
    assert read_lines(project) == ["everyday-git"]


def test_dangerous_line_needs_more_than_yes(allowminer, grants, project):
    commit_team_lines(project, DANGEROUS_LINE)
    assert "needs --accept-risk" in grants("adopt", "--yes").out
    assert allowminer("grants", "adopt", DANGEROUS_LINE, "--yes").code == 2
    assert read_lines(project) == []
    grants("adopt", "--yes", "--accept-risk")
    assert read_lines(project) == [DANGEROUS_LINE]


def test_line_that_was_left_out_is_not_reported_again(allowminer, grants, project, get_notice):
    commit_team_lines(project, "everyday-git", "run-checks")
    grants("adopt", "--skip", "run-checks", "--yes")
    grants("remove", "everyday-git", "--yes")
    grants("adopt", "--yes")
    assert get_states(grants) == {"everyday-git": "left out", "run-checks": "left out"}
    assert get_notice() == "" and "grants adopt" not in allowminer("hook", "status").out
    grants("adopt", "run-checks", "--yes")
    assert read_lines(project) == ["run-checks"]


def test_unusable_lines_are_not_adopted_or_printed_raw(allowminer, grants, home, project):
    lines = [
        "read-folder: /home/sam/lib",
        f"set: KEY={MADE_UP_KEY}",
        "run: a\x1b[2Jb",
        "run: git push",
    ]
    commit_team_lines(project, "everyday-git", *lines)
    results = [grants("adopt", "--yes"), grants("list"), allowminer("hook", "status")]
    assert read_lines(project) == ["everyday-git"]
    texts = [result.out + result.err for result in results]
    texts += map(Path.read_text, (home / ".claude/allowminer").iterdir())
    assert not any(MADE_UP_KEY in text or "\x1b" in text for text in texts)
    assert results[2].code == 1


def test_unreadable_file_is_reported_everywhere(allowminer, grants, project, hook, get_notice):
    write_team_file(project, '{"version": 1,\n<<<<<<< HEAD')
    for command, code in [
        ("hook status", 1),
        ("grants list", 0),
        ("audit", 0),
        ("grants adopt --yes", 2),
        ("grants add run-checks --scope team --yes", 2),
    ]:
        result = allowminer(*command.split())
        assert result.code == code and "merge conflict markers" in result.out + result.err
    assert "stops approvals" in get_notice()


@pytest.mark.parametrize("arguments", ["adopt --yes", "add run-checks -y", f"remove '{LIMIT}' -y"])
def test_claude_cannot_change_grants(allowminer, get_refusal, arguments):
    assert get_refusal(f"allowminer grants {arguments}")
    assert allowminer("allow", f"allowminer grants {arguments}", "--yes").code == 2


def test_adopt_picker(grants, project):
    commit_team_lines(project, "run-checks", "everyday-git", DANGEROUS_LINE, LIMIT)
    terminal = Terminal("grants", "adopt", rows=24)
    terminal.wait_for("3 of 4 checked")
    terminal.answer_prompt("At worst", SPACE, ENTER)
    terminal.answer_prompt("Write this?", ESC)
    terminal.answer_prompt("2 of 4 checked", ENTER)
    terminal.wait_until_absent("2 of 4 checked")
    terminal.answer_prompt("Write this?", ENTER)
    assert terminal.wait_for_exit() == 0
    assert read_lines(project) == ["everyday-git", LIMIT]
    assert get_states(grants)[DANGEROUS_LINE] == "left out"


def test_adopt_picker_drops_a_withdrawn_grant_and_keeps_a_limit(grants, project):
    commit_team_lines(project, "run-checks", LIMIT)
    grants("adopt", "--yes")
    commit_team_lines(project)
    terminal = Terminal("grants", "adopt", rows=24)
    terminal.answer_prompt(f"[x] {LIMIT}", ENTER)
    terminal.answer_prompt("Write this?", ENTER)
    assert terminal.wait_for_exit() == 0
    assert get_states(grants) == {LIMIT: "in force"}


def test_remove_picker(grants, project, hook):
    grants("add", "run-checks", "everyday-git", "--yes")
    terminal = Terminal("grants", "remove", rows=24)
    terminal.answer_prompt("0 of 2 checked", DOWN, SPACE, ENTER)
    terminal.answer_prompt("Write this?", ENTER)
    assert terminal.wait_for_exit() == 0
    assert read_lines(project) == ["run-checks"]


def test_add_says_when_git_ignores_the_team_file(grants, project):
    (project / ".gitignore").write_text(".claude/\n")
    assert "git add --force" in grants("add", LIMIT, "--scope", "team", "--yes").out


def test_adoption_in_a_worktree_holds_in_every_checkout(grants, tree, worktree, monkeypatch):
    write_team_file(worktree, format_team_file("everyday-git"))
    (worktree / "web").mkdir()
    monkeypatch.chdir(worktree / "web")
    assert "uncommitted changes" in grants("adopt", "--yes").err
    assert get_decision("git fetch", worktree) == get_decision("git fetch", tree) == "allow"


def test_dangerous_line_needs_accept_risk(allowminer, grants, project, hook):
    assert allowminer("grants", "add", DANGEROUS_LINE, "--reason", "Safe", "--yes").code == 2
    grants("add", DANGEROUS_LINE, "--accept-risk", "--yes")
    assert read_lines(project) == [DANGEROUS_LINE]


def test_reason_for_the_team_passes_the_review(allowminer, grants, project):
    commit_team_lines(project)
    arguments = ("add", "push-branches", "--scope", "team", "--yes")
    grants(*arguments)
    assert allowminer("review", "--base", "HEAD").code == 1
    grants(*arguments, "--reason", "Every change goes through a pull request")
    assert allowminer("review", "--base", "HEAD").code == 0


def test_vouched_task_can_be_shared(allowminer, grants, tree, hook):
    allowminer("allow", "npm run build", "--accept-risk", "--reason", "A mock", "--yes")
    [line] = read_lines(tree)
    grants("add", line, "--scope", "team", "--accept-risk", "--yes")
    grants("remove", line, "--yes")
    grants("adopt", line, "--accept-risk", "--yes")
    assert get_decision("npm run build", tree) == "allow"
    commit_team_lines(tree)
    assert get_states(grants) == {line: "withdrawn"}
