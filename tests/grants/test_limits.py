"""A limit holds however it is spelled, and an invalid one blocks whatever it might limit."""

import json

import pytest

from tests.hook.fixtures import GRANTS_WITHOUT_SUBJECT, run_git


@pytest.fixture(autouse=True)
def repository(tree):
    (tree / ".git/info").mkdir(exist_ok=True)
    (tree / ".git/info/exclude").write_text("*\n")  # so `git add` stages no secret file
    run_git("commit", "--allow-empty", "-m", "Start")
    run_git("remote", "add", "origin", "../origin")
    run_git("remote", "add", "fork", "../fork")
    run_git("switch", "-c", "team/a")


@pytest.mark.parametrize(
    "line",
    [
        *("never-push: origin/team/*", "never-push: team/", "never-push team/*"),
        *("never-push: team", "Never_Push = 'Team/**'", "never push: refs/heads/team/*"),
        *("never-push: refs/remotes/origin/team/", "never-push: origin team/*"),
        *("never-push: old/*, team/*  # shared", "never-push: team/.*", " neverpush:: /team/*"),
        *('never-push: ["old/*", "team/*"]', "never-run: git push origin team/*"),
    ],
)
def test_a_push_limit_has_its_evident_meaning(allowminer, get_refusal, write_policy, line):
    write_policy("push-branches", line)
    for command in ("git push", "git push origin team/a", "git push -u origin team/b"):
        assert "the policy says `never-" in get_refusal(command)
    assert get_refusal("git push origin fix/cart") is None
    assert allowminer("hook", "status").code == 0


def test_a_limit_that_names_a_remote_applies_only_there(get_refusal, write_policy):
    write_policy("push-branches", "push-branches: fork", "never-push: fork/*")
    assert "never-push" in get_refusal("git push fork team/a")
    assert get_refusal("git push origin team/a") is None


@pytest.mark.parametrize(
    ("line", "blocked", "approved"),
    [
        *(
            (line, ["git rebase", "git -C web rebase main"], "git commit -m rebase")
            for line in (
                *("never-run: git rebase *", "never-run: git rebase*", "never run git  rebase"),
                *("never-run: Bash(git rebase:*)", "never-run: `git rebase`", "never-run: rebase"),
                *("never-run: git merge, rebase", "never-run: git rebsae", "never-run: gti rebase"),
                *(
                    "never-run: git rebase <base>",
                    "never-run: git rebase ...",
                    "NEVER-RUN: Git Rebase",
                ),
                *("never-run: git-rebase", "never-run: git reb*"),
            )
        ),
        *(
            (line, ["git commit --amend", "git commit -m x --amen"], "git commit -am x")
            for line in (
                *("never-run: git commit --amend", "never-run: git commit [--amend]"),
                "never-run: git commit * --amend *",
            )
        ),
        ("never-run: git commit --ammend", ["git commit --amend"], "git commit -m x"),
        ("never-run: git add -A", ["git add --all", "git add -vA"], "git add src"),
        ("never-run: git rebase main", ["git rebase -q main"], "git rebase topic"),
        ("never-run: uv run pytest", ["pytest -q", "python -m pytest"], "uv run mypy"),
        ("never-run: pytest", ["uv run pytest", "scripts/test.sh"], "mypy"),
        ("never-run: npm test", ["npm run test", "npm test"], "npm run lint"),
        ("never-run: ./scripts/test.sh", ["bash scripts/test.sh"], "pytest"),
        ("never-run: mkdir", ["mkdir -p a"], "git add ."),
        ("never-run: git log", ["git add . && git log"], "git add . && git status"),
        ("never-run: everyday-git", ["git add ."], "pytest"),
    ],
)
def test_a_command_limit_has_its_evident_meaning(
    allowminer, get_refusal, write_policy, line, blocked, approved
):
    write_policy(*GRANTS_WITHOUT_SUBJECT, line)
    for command in blocked:
        assert "the policy says `never-run" in (get_refusal(command) or command)
    assert get_refusal(approved) is None
    assert allowminer("hook", "status").code == 0


@pytest.mark.parametrize(
    ("line", "is_push_only"),
    [
        *(("never-push", True), ("never-push: team/{a,b}", True), ("never-push: ^team/", True)),
        *(("nevr-push: team/*", True), ("no-push-branches", True), ("never-push: !fix/*", True)),
        *(("push-branches: not team/*", True), ("never-push: the team branches", True)),
        *(("never-psuh: team/*", False), ("deny: git rebase", False), ("never-run:", False)),
        *(("never-run: git (rebase|merge)", False), ("never-run: git rebase on main", False)),
        *(("fetch-from: docs.rs, never-push: team/*", False), ("!everyday-git", False)),
    ],
)
def test_an_invalid_limit_blocks_what_it_might_limit(
    allowminer, get_refusal, write_policy, line, is_push_only
):
    write_policy(*GRANTS_WITHOUT_SUBJECT, line)
    assert "may be a limit" in get_refusal("git push origin fix/cart")
    assert (get_refusal("git add .") is None) == is_push_only
    status = allowminer("hook", "status", "--format", "json")
    assert [problem["line"] for problem in status.json["problems"]] == [line]
    assert allowminer("hook", "status").code == 1


@pytest.mark.parametrize("line", ["push-branch", "fetch-form: docs.rs", "# never-run: git", ""])
def test_a_line_that_is_evidently_no_limit_blocks_nothing(get_refusal, write_policy, line):
    write_policy("everyday-git", line)
    assert get_refusal("git add .") is None


@pytest.mark.parametrize(
    "members",
    [
        '"projects": {"*": ["push-branches", {"never-push": "team/*"}]}',
        '"projects": {"*": ["push-branches", ["never-push", "team/*"], null]}',
        '"projects": {"*": ["never-push: team/*"], "*": ["push-branches"]}',
        '"projects": {"*": ["push-branches"], "never-push": ["team/*"]}',
        '"projects": {"*": ["push-branches"], "~/project": ["never-push: team/*"]}',
        '"projects": {"*": ["push-branches"], "project": ["never-push: team/*"]}',
        '"projects": {"*": ["push-branches"]}, "never-push": ["team/*"]',
        '"projects": {"*": ["push-branches"]}, "extra": ["never-push: team/*"]',
    ],
)
def test_a_misplaced_limit_blocks_and_fails_the_status(allowminer, tree, write_policy, members):
    payload = {"tool_name": "Bash", "tool_input": {"command": "git push"}, "cwd": str(tree)}
    path = write_policy("push-branches")
    assert "allow" in allowminer("hook", "run", stdin=json.dumps(payload)).out
    path.write_text(f'{{"version": 2, {members}}}')
    assert allowminer("hook", "run", stdin=json.dumps(payload)).out == ""
    assert allowminer("hook", "status").code != 0


@pytest.mark.parametrize(
    "command",
    [
        *("git push origin team/a", "git push", "git checkout fix-1", "rm README.md"),
        *("rm -rf dist", "gh pr create -R acme/shop --fill"),
    ],
)
def test_a_failure_of_git_is_reported_and_never_approved(get_refusal, tree, monkeypatch, command):
    (tree / "dist").mkdir()
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert "detected dubious ownership" in get_refusal(command, "acceptEdits")
    monkeypatch.setenv("PATH", "")
    assert "git is not on the PATH" in get_refusal(command, "acceptEdits")


@pytest.mark.parametrize(
    "arguments",
    [
        ("explain", "git push origin team/a"),
        ("suggest",),
        ("prune",),
        ("audit",),
        ("review", "--base", "main"),
    ],
)
def test_each_command_shows_the_error_of_git(allowminer, write_policy, monkeypatch, arguments):
    write_policy("push-branches")
    allowminer("hook", "install", "--yes")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    result = allowminer(*arguments)
    assert "detected dubious ownership" in " ".join((result.out + result.err).split())
