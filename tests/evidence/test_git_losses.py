"""Predictions of what git destroys, compared with what real git destroys."""

import os
import random
import subprocess

import pytest

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import AnalysisContext
from allowminer.evidence.call import BashCall
from allowminer.evidence.errors import GitError
from allowminer.evidence.git_losses import find_git_losses
from allowminer.evidence.repository import Repository

BASE_SETUP = """
git config user.name Dev; git config user.email dev@example.com
mkdir src; echo a > src/a.txt; echo b > src/b.txt; echo local.cfg > .gitignore
git add -A; git commit -qm init; git branch merged
git switch -qc other; echo theirs > local.cfg; echo theirs > notes.txt
git add -f .; git commit -qm other; git switch -q main
"""
MUTATIONS = {
    "unstaged": "echo unstaged-edit >> src/a.txt",
    "staged": "echo staged-edit >> src/b.txt; git add src/b.txt",
    "untracked": "echo untracked-text > notes.txt",
    "directory": "mkdir drafts; echo draft-text > drafts/é.txt",
    "ignored": "echo ignored-text > local.cfg",
}
HISTORY_MUTATIONS = {
    "stash": "echo stashed >> src/a.txt; git stash -q",
    "detached": "git switch -q --detach",
    "commit": "echo c > c.txt; git add c.txt; git commit -qm c",
}
COMMANDS = """git reset --hard
git reset --hard merged
git reset --hard other
git reset --keep other
git reset --merge
git checkout -- src/b.txt
git checkout .
git checkout HEAD src
git checkout other -- .
git checkout -f other
git checkout -B other
git -C src restore a.txt
git restore -SW src/b.txt
git restore --staged src
git restore --source=other .
git switch other
git switch --discard-changes merged
git switch -C other merged
git switch -c new
git merge --no-edit other
git rebase other
git cherry-pick other
git clean -f
git clean -fd
git clean -fdX
git clean -xfd -e drafts
cd src && git clean -fd ..
git stash drop
git stash clear
git stash && git reset --hard
git stash -u && git clean -fd
git stash && git stash clear
git add -A && git reset --hard
git add -u && git commit -m x && git clean -fd
git add . && git commit -m x && git clean -fd
git switch -q merged && git merge other
git branch -D other
git branch -D merged
git branch -f other merged
git branch -M merged other
git branch backup other && git branch -D other
git update-ref -d refs/heads/other
git rm -rf src
git mv -f src/b.txt src/a.txt""".splitlines()


def run_shell(text, *, check=True):
    return subprocess.run(["bash", "-c", text], check=check, capture_output=True, text=True)


def predict_losses(text):
    cwd = os.getcwd()
    analysis = Analyzer(cwd).analyze(text, AnalysisContext(cwd, check_filesystem=True))
    call = BashCall(analysis, cwd, True, [cwd], Repository)
    return [*find_git_losses(command, call) for command in analysis.iter_commands()]


def list_retained_objects(project):
    """Return the working tree's lines, and the commits and lines that refs or stashes hold."""
    log = "git log --all $(git stash list --format=%H) -m -p --format=%H; git diff --cached"
    lines = {line.removeprefix("+") for line in run_shell(log).stdout.splitlines()}
    for path in project.rglob("*"):
        if path.is_file() and ".git" not in path.parts:
            lines.update(path.read_text().splitlines())
    return {line for line in lines if line and " " not in line and not line.startswith("-")}


@pytest.fixture(autouse=True)
def repository(project):
    run_shell(BASE_SETUP)


@pytest.mark.parametrize("seed", range(int(os.environ.get("DIFFERENTIAL_SEED_COUNT", "2"))))
@pytest.mark.parametrize("command", COMMANDS)
def test_prediction_matches_git(project, command, seed):
    generator = random.Random(f"{command} {seed}")
    steps = [step for step in (HISTORY_MUTATIONS | MUTATIONS).values() if generator.random() < 0.4]
    run_shell("\n".join(steps))
    objects_before = list_retained_objects(project)
    predicted = predict_losses(command)
    result = run_shell(command, check=False)
    lost = objects_before - list_retained_objects(project)
    if "rebase" in command:  # it replaces commits with equivalent ones
        lost = {line for line in lost if len(line) != 40}
    assert predicted or not lost, steps
    if result.returncode == 0:  # git's refusals are not predicted
        assert lost or not predicted, steps


CONFLICT = """git switch -q merged; echo x > src/a.txt; git commit -qam x
git switch -q main; echo y > src/a.txt; git commit -qam y"""
SQUASH_MERGE = "git merge --squash other; git commit -qm squash"
WORKTREE = "git worktree add -q --detach ../linked"


@pytest.mark.parametrize(
    ("setup", "command", "expected"),
    [
        ("seq 14 >> src/a.txt", "git reset --hard", "discard 14 uncommitted lines in src/a.txt"),
        ("seq 2 >> src/a.txt", 'git -c a.b=c -C src reset --har "$X"', "2 uncommitted lines"),
        ("seq 2 >> src/a.txt; git config alias.x 'reset --hard'", "git x", "2 uncommitted lines"),
        ("seq 2 >> src/a.txt", "git commit -am x && git reset --hard", None),
        ("seq 2 >> src/a.txt", "git commit -am x; git reset --hard", "2 uncommitted lines"),
        ("seq 2 >> src/a.txt", "git commit -am x && git reset --hard HEAD~1", "2 uncommitted"),
        ("seq 2 >> src/a.txt", "git stash && git stash pop && git checkout .", "2 uncommitted"),
        ("seq 2 >> src/a.txt", "git stash -S && git reset --hard", "2 uncommitted lines"),
        ("rm -r src", "git checkout -- src", None),
        (HISTORY_MUTATIONS["stash"], "git stash pop && git checkout .", "1 uncommitted line"),
        (HISTORY_MUTATIONS["stash"], "git stash apply && git stash drop", None),
        (HISTORY_MUTATIONS["stash"], "git stash pop || git stash drop", "drop 1 stash"),
        (HISTORY_MUTATIONS["commit"], "git reset HEAD~1 && git reset --hard", "in c.txt"),
        ("", "git merge other && git branch -D other", None),
        ("git switch -q other", "git switch main && git branch -D other", "1 unmerged commit"),
        ("git branch copy other", "git branch -D other copy", "1 unmerged commit"),
        (SQUASH_MERGE, "git branch -D other", None),
        ("echo theirs > local.cfg", "git switch other", None),
        ("echo mine > local.cfg; git branch -u other", "git pull", "overwrite local.cfg"),
        ("echo mine > local.cfg", "git pull", None),
        (f"{CONFLICT}; git merge merged", "git merge --abort", None),
        (f"{CONFLICT}; git merge merged; echo z > src/a.txt", "git merge --abort", "src/a.txt"),
        (f"{CONFLICT}; git rebase merged", "git rebase --abort", None),
        (f"{CONFLICT}; git rebase merged", "git rebase --skip", "unmerged commit"),
        (WORKTREE, "git worktree remove ../linked", None),
        (f"{WORKTREE}; echo x > ../linked/local.cfg", "git worktree remove linked", "local.cfg"),
        (
            f"{WORKTREE}; git -C ../linked commit --allow-empty -m x",
            "git worktree remove ../linked",
            "1 unmerged commit of a detached HEAD",
        ),
    ],
)
def test_phrase_names_the_loss(setup, command, expected):
    run_shell(setup, check=False)
    phrases = predict_losses(command)
    assert expected in phrases[0] if expected else not phrases


@pytest.mark.parametrize("command", ['git switch "$X"', "git --work-tree=src reset --hard"])
def test_unknown_target_raises(command):
    with pytest.raises(GitError):
        predict_losses(command)


@pytest.mark.parametrize("command", ["git checkout -- logo.png", "git reset --hard"])
@pytest.mark.parametrize(("content", "is_lost"), [(b"\0old", False), (b"\0new", True)])
def test_a_binary_file_is_judged_by_content_and_not_by_time(project, command, content, is_lost):
    (project / "logo.png").write_bytes(b"\0old")
    run_shell("git add -A && git commit -qm logo")
    (project / "logo.png").write_bytes(content)
    os.utime(project / "logo.png", (1, 1))
    assert bool(predict_losses(command)) == is_lost
