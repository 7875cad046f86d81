import pytest

from tests.hook.fixtures import run_git

SCRIPTS = ["npm test", "./scripts/test.sh", "bash scripts/test.sh", "python src/hello.py"]


@pytest.fixture(autouse=True)
def python_script(tree):
    (tree / "src/hello.py").write_text("print(1)\n")


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize(
    "git",
    ["git pull", "git switch other", "git checkout main", "git switch -c a origin/b"],
)
def test_a_script_that_git_may_replace_is_not_approved(get_refusal, git, script):
    assert get_refusal(f"{script} && {git}") is None
    assert "may change the script" in get_refusal(f"{git} && {script}")
    assert "may change the script" in get_refusal(f"for a in 1 2; do {script}; {git}; done")


@pytest.mark.parametrize(
    "git", ["git status", "git add src && git commit -m x", "git fetch", "git checkout -b fix"]
)
def test_a_git_command_that_preserves_files_is_approved(get_refusal, git):
    assert get_refusal(f"{git} && npm test") is None


def test_an_allow_rule_does_not_cover_a_script_that_git_may_replace(get_refusal):
    assert "may change the script" in get_refusal("git pull && npm test", allow=["Bash(npm test)"])


def test_a_program_that_is_no_script_may_follow(get_refusal):
    assert get_refusal("git pull && pytest -q") is None


@pytest.fixture
def branches(tree):
    """The branch `source` changes a source file, and `manifest` changes package.json."""
    run_git("add", "package.json", "scripts", "src")
    run_git("commit", "-qm", "Start")
    for branch, path in [("source", "web/app.ts"), ("manifest", "package.json")]:
        run_git("switch", "-qc", branch, "main")
        (tree / path).write_text((tree / path).read_text() + "\n")
        run_git("add", path)
        run_git("commit", "-qm", "Change")
    run_git("switch", "-q", "main")
    run_git("remote", "add", "origin", "https://host.example/shop.git")
    run_git("update-ref", "refs/remotes/origin/source", "source")


@pytest.mark.parametrize(
    "git",
    [
        "git switch BRANCH",
        "git checkout BRANCH",
        "git switch -c new BRANCH",
        "git merge BRANCH",
        "git rebase BRANCH",
        "git cherry-pick BRANCH",
        "git stash && git switch BRANCH && git stash pop",
    ],
)
def test_a_script_that_the_commits_agree_on_is_approved(branches, get_refusal, git):
    assert get_refusal(f"{git.replace('BRANCH', 'source')} && npm test") is None
    assert "package.json" in get_refusal(f"{git.replace('BRANCH', 'manifest')} && npm test")


@pytest.mark.parametrize(
    "git",
    [
        "git pull origin source",
        "git fetch && git merge origin/source",
        "git switch source && git switch -",
        "git rebase --continue",
        "while true; do git switch --detach source~1; done",
        "while true; do git stash pop; done",
        "git stash -u",
    ],
)
def test_a_change_that_cannot_be_predicted_is_refused(branches, get_refusal, git):
    assert "may change the script" in get_refusal(f"{git} && npm test")


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("package.json", "npm test"),
        ("scripts/test.sh", "./scripts/test.sh"),
        ("src/hello.py", "python src/hello.py"),
    ],
)
def test_a_stash_that_holds_the_script_is_refused(tree, branches, get_refusal, path, script):
    (tree / "src/style.css").write_text("a {}\n")
    run_git("add", "src")
    assert get_refusal(f"git stash && {script}; git stash pop") is None
    (tree / path).write_text((tree / path).read_text() + "\n")
    assert "may change the script" in get_refusal(f"git stash && {script}; git stash pop")
    run_git("stash")
    assert "may change the script" in get_refusal(f"git stash pop && {script}")
