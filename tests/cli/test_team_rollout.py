"""Three teammates, a lead, CI and a newcomer, each with a separate home and clone."""

import json

import pytest

from allowminer.grants.policy import TEAM_FILE
from tests.grants.test_team_grants import get_decision
from tests.settings_files import read_permissions
from tests.team.fixtures import commit_all, read_decisions, run_git, write_team_file
from tests.terminal import ENTER, SPACE, Terminal
from tests.transcripts import write_session

PUSH_RULE = "Bash(git push *)"
LIMIT = "never-push: release/*"
SAFEGUARD = "ask-before: data-loss"
DAILY_CALLS = ["npm test 2>&1 | tail -20", "git add src && git commit -m 'Fix 4711'", "npm ci"]


@pytest.fixture
def origin(home):
    """The team's bare repository, whose settings allow every push."""
    seed = home / "seed"
    run_git(home, "init", "-q", "-b", "main", seed)
    (seed / "src").mkdir()
    (seed / "src/cart.js").write_text("")
    (seed / "package.json").write_text(json.dumps({"scripts": {"test": "vitest run"}}))
    (seed / ".gitignore").write_text("settings.local.json\n")
    write_team_file(seed, {"permissions": {"allow": [PUSH_RULE]}})
    commit_all(seed)
    run_git(home, "clone", "-q", "--bare", seed, home / "origin.git")
    return home / "origin.git"


@pytest.fixture
def switch_user(origin, tmp_path, monkeypatch):
    """A function that activates the home of the user `name`, and returns their clone."""

    def switch_user(name):
        user_home = tmp_path / name
        clone = user_home / "shop"
        if not clone.exists():
            (user_home / ".claude").mkdir(parents=True)
            run_git(user_home, "clone", "-q", origin, clone)
        monkeypatch.setenv("HOME", str(user_home))
        monkeypatch.setenv("USERPROFILE", str(user_home))
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(user_home / ".claude"))
        monkeypatch.chdir(clone)
        return clone

    return switch_user


def test_grants_travel_from_proposals_to_a_newcomer(allowminer, switch_user, home):
    def run(*arguments, expected_code=0):
        result = allowminer(*arguments)
        assert result.code == expected_code, result.out + result.err
        return " ".join(result.out.split())

    def run_ci(expected_code):
        run_git(switch_user("ci"), "pull", "-q")
        return run(
            "review", "--base", "HEAD^1", "--format", "markdown", expected_code=expected_code
        )

    def push(clone):
        commit_all(clone)
        run_git(clone, "push", "-q")

    # Two teammates use the hook, and the third uses only rules.
    proposals = []
    for name in ("first", "second", "third"):
        clone = switch_user(name)
        for _ in range(2):
            write_session(
                clone.parent,
                clone,
                [*DAILY_CALLS, {"tool": "WebFetch", "input": {"url": "https://vitest.dev/api"}}],
            )
        proposals.append(home / f"{name}.json")
        if name != "third":
            run("suggest", "--hook", "--yes")
            run("grants", "add", SAFEGUARD, "--yes")
            run("grants", "add", LIMIT, "--yes")
        if name != "first":
            run("propose", "--output", proposals[-1], "--yes")
            continue
        terminal = Terminal("propose", "--output", proposals[-1], rows=24)
        terminal.answer_prompt("Which rules or grants", "/install", ENTER, SPACE, ENTER)
        terminal.answer_prompt("Write this?", "y", ENTER)
        assert terminal.wait_for_exit() == 0
    assert [json.loads(path.read_text())["version"] for path in proposals] == [2, 2, 1]
    assert not any("4711" in path.read_text() for path in proposals)

    lead = switch_user("lead")
    report = run("review", *proposals)
    assert "Team rules that bypass the hook's checks" in report
    terminal = Terminal("review", *proposals, rows=24)
    terminal.answer_prompt("Which rules and grants", "/Replace", ENTER, SPACE)
    terminal.answer_prompt("The rule carries `git push --force`", ENTER)
    terminal.answer_prompt("Why replace", "Only topic branches", ENTER)
    terminal.answer_prompt("Write this?", "y", ENTER)
    assert terminal.wait_for_exit() == 0
    lines = json.loads((lead / TEAM_FILE).read_text())["grants"]
    assert {"run-checks", "everyday-git", "push-branches", LIMIT, SAFEGUARD} <= set(lines)
    assert "install-listed" not in lines
    assert read_permissions(lead, "project") == {"allow": ["WebFetch(domain:vitest.dev)"]}
    assert read_decisions(lead)["push-branches"] == ("accepted", "Only topic branches")
    push(lead)
    assert "Passes, but only by the team's reason for 1 change" in run_ci(0)

    newcomer = switch_user("newcomer")
    assert get_decision("npm test", newcomer) is None
    run("grants", "adopt", "--yes")
    assert get_decision("npm test", newcomer) == "allow"

    # The list changes: CI fails until the lead records a reason.
    switch_user("lead")
    for arguments in (["add", "install-listed"], ["remove", LIMIT]):
        assert "--reason TEXT" in run("grants", *arguments, "--scope", "team", "--yes")
    push(lead)
    assert "Fails: 2 changes need a fix or a recorded reason" in run_ci(1)
    switch_user("lead")
    run("review", "--base", "HEAD^1", "--reason", "Releases are tags now", "--yes")
    push(lead)
    run_git(switch_user("ci"), "pull", "-q")
    run("review", "--base", "HEAD~2")

    run_git(switch_user("newcomer"), "pull", "-q")
    assert get_decision("npm ci", newcomer) is None
    assert "grants adopt" in run("hook", "status")
    run("grants", "adopt", "--yes")
    assert get_decision("npm ci", newcomer) == "allow"

    run_git(switch_user("first"), "pull", "-q")
    report = run("propose")
    assert (
        "Preselected" not in report
        and f"{LIMIT} limit 0 the team had it, and has removed it" in report
    )
