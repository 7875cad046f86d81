"""The grant `push-branches`, also against real git with remotes on disk."""

import itertools
import random
import shutil
import subprocess

import pytest

from allowminer.analysis.result import AnalysisContext
from allowminer.evidence.branch_ownership import find_push_losses
from allowminer.evidence.call import BashCall
from allowminer.evidence.repository import Repository
from allowminer.grants.requirements import Refusal
from allowminer.workspace import Workspace
from tests.hook.fixtures import run_git, split_commands


@pytest.fixture
def repository(project, home):
    """On `topic`, one commit ahead on every branch. The remote's default branch is `line`."""
    run_git("commit", "--allow-empty", "-m", "Start")
    for name in ("line", "topic", "other"):
        run_git("branch", name)
    for remote in ("origin", "fork"):
        run_git("init", "--bare", "-b", "line", home / f"remotes/{remote}")
        run_git("remote", "add", remote, home / f"remotes/{remote}")
    run_git("push", "fork", "--all")
    run_git("push", "-u", "origin", "--all")
    run_git("remote", "set-head", "origin", "--auto")
    run_git("commit", "--allow-empty", "-m", "Work")
    for name in ("line", "topic", "other"):
        run_git("branch", "-f", name)
    run_git("tag", "-a", "-m", "Tag", "first-cut")
    run_git("switch", "topic")
    return project


def compute_requirements(command, directory, branch=None, check_filesystem=True):
    return Workspace(
        str(directory), check_filesystem=check_filesystem
    ).approver.compute_requirements(command, str(directory), branch=branch)


def get_push_targets(command, directory, **options):
    requirements = compute_requirements(command, directory, **options)
    if isinstance(requirements, Refusal):
        return None
    return {
        requirement.branch for requirement in requirements if requirement.kind == "push-branches"
    }


APPROVED = {
    "git push": {"topic"},
    "git push -q -u origin HEAD 2>&1 | tail -3": {"topic"},
    "git push fork other topic": {"other", "topic"},
    "git push origin HEAD:topic": {"topic"},
    "git push --force-with-lease": {"topic"},
    "git fetch origin line && git rebase origin/line && git push --force-with-lease": {"topic"},
    "git fetch && git push --force-with-lease --force-if-includes": {"topic"},
    "git fetch && git switch -c staging-fix && git push -u origin HEAD": {"staging-fix"},
    'git push -u origin "$(git branch --show-current)"': {"topic"},
    "git add -A && git commit -m x && git pull --rebase && git push": {"topic"},
    "git checkout -b fix-1 && git push -u origin fix-1": {"fix-1"},
    "git switch -c fix-1 && git push -u origin HEAD": {"fix-1"},
    "git switch other; git push": {"other", "topic"},
    "git switch main && git pull && git switch -c fix-1 && git push origin HEAD": {"fix-1"},
    "pre-commit run; git push": {"topic"},
    "git push && git switch main": {"topic"},
    "timeout 60 git -C . push": {"topic"},
}
REFUSED = r"""
    git push origin main
    git push origin line
    git push origin LINE
    git push fork line
    git push origin topic main
    git push origin HEAD:main
    git push origin topic:heads/main
    git push origin topic:refs/heads/line
    git push origin topic:HEAD
    git push origin topic:refs/tags/x
    git push origin topic:refs/for/main
    git push origin topic:release/1.2
    git push origin topic:gh-pages
    git push origin topic:production
    git push origin first-cut
    git push origin tag first-cut
    git push origin origin/line:x
    git push origin 'refs/heads/*'
    git push origin :
    git push origin :topic
    git push origin +topic
    git push origin HEAD:fix/a-f
    git push origin main:topic
    git push origin line --force-with-lease
    git push origin topic --force-with-lease --force
    git push origin +topic --force-with-lease
    git push origin topic --force-with-lease=topic:abc123
    GIT_NAMESPACE=x git push --force-with-lease
    env GIT_DIR=../x git push --force-with-lease
    git -c push.default=matching push --force-with-lease
    git fetch && git push --force-with-lease
    git fetch && git switch theirs && git push origin HEAD
    git push -uf origin topic
    git push --forc origin topic
    git push --del origin topic
    git push --all
    git push --branches
    git push --tags
    git push --follow-tags
    git push --mirror
    git push --no-verify
    git push --repo=../elsewhere
    git push -o merge_request.merge_when_pipeline_succeeds
    git push --recurse-submodules=on-demand
    git push ../elsewhere topic
    git push . topic:main
    git push https://host.example/x.git topic
    git -c push.default=matching push
    GIT_NAMESPACE=x git push
    HUSKY=0 git push
    git switch main && git push
    git checkout main && git merge topic && git push
    git switch - && git push
    git checkout - && git push origin HEAD
    git switch --detach && git push origin HEAD:x
    git switch -t origin/line; git push
    git switch main; git switch topic; git push
    git switch main && git switch topic || git push
    git switch main; (git switch topic) ; git push
    git switch main; if git switch topic; then echo; fi; git push
    for n in 1 2; do git push; git switch main; done
    git rebase topic main && git push
    mytool next && git push
    git branch -m master && git push -u origin HEAD
    git stash branch master && git push origin HEAD
    git tag cut-2 && git push origin cut-2
    git fetch && git push origin cut-2
    bash -c 'git switch main' && git push
    b=$(git branch --show-current); git switch -c fix-1 && git push origin $b
    b=main; git push origin $b
    git push origin $(cat README.md)
    git push origin "fix-$(git branch --show-current)"
"""


def test_the_branches_of_a_push_are_predicted(repository):
    assert {command: get_push_targets(command, repository) for command in APPROVED} == APPROVED


def test_every_other_push_is_refused(repository):
    assert [
        command for command in split_commands(REFUSED) if get_push_targets(command, repository)
    ] == []


def test_a_past_call_is_judged_on_the_branch_that_it_ran_on(repository):
    assert get_push_targets("git push", repository, branch="gone-1", check_filesystem=False) == {
        "gone-1"
    }
    assert get_push_targets("git push", repository, branch="line", check_filesystem=False) is None
    assert get_push_targets("git push", repository, branch="HEAD", check_filesystem=False) is None


def test_a_script_that_switches_branch_counts(repository):
    (repository / "Makefile").write_text("test:\n\tgit switch main\n")
    assert get_push_targets("make test && git push", repository) is None


def test_a_worktree_has_its_own_branch(repository, home):
    run_git("worktree", "add", home / "second", "main")
    assert get_push_targets("git -C ../second push", repository) is None
    assert (
        get_push_targets("git push origin $(git -C ../second branch --show-current)", repository)
        is None
    )
    assert (
        get_push_targets(
            "cd ../second && git push", repository, branch="topic", check_filesystem=False
        )
        is None
    )
    assert get_push_targets("git -C ../second switch other && git push", repository) == {"topic"}


def test_a_deployment_remote_is_refused(repository):
    run_git("remote", "add", "app", "https://git.heroku.com/app.git")
    run_git("remote", "add", "production", "host.example:app.git")
    assert get_push_targets("git push app topic", repository) is None
    assert get_push_targets("git push production topic", repository) is None


def test_an_unknown_default_branch_is_not_guessed(repository):
    run_git("remote", "set-head", "origin", "--delete")
    for name in ("refs/heads/main", "refs/remotes/origin/main", "refs/remotes/fork/main"):
        run_git("update-ref", "-d", name)
    assert "set-head" in compute_requirements("git push", repository).reason


def test_the_user_can_name_more_branches(repository, get_refusal, write_policy):
    write_policy("push-branches", "never-push: team/*")
    assert get_refusal("git push") is None
    assert get_refusal("git push origin team/a") == "the policy says `never-push: team/*`"


def test_a_grant_covers_only_its_remote(repository, get_refusal, write_policy):
    write_policy("push-branches")
    assert get_refusal("git push fork topic") == "the policy lacks `push-branches: fork`"
    write_policy("push-branches: fork")
    assert get_refusal("git push fork topic") is None
    assert get_refusal("git push") == "the policy lacks `push-branches: origin`"
    write_policy("push-branches")
    run_git("remote", "remove", "origin")
    assert get_refusal("git push fork topic") is None


def add_foreign_branch(name):
    """Push the branch `name`, with one commit by another author, and return to `topic`."""
    run_git("switch", "-c", name, "origin/line")
    run_git("commit", "--allow-empty", "-m", name, "--author", "Ann <ann@example.com>")
    run_git("push", "-u", "origin", name)
    run_git("switch", "topic")


def test_a_branch_with_foreign_commits_is_refused(repository, home):
    add_foreign_branch("search")
    run_git("worktree", "add", home / "second", "search")
    for command in ("git push origin search", "git -C ../second push --force-with-lease"):
        assert "someone else's commits" in compute_requirements(command, repository).reason
    run_git("worktree", "remove", home / "second")
    run_git("branch", "-D", "search")
    assert get_push_targets("git switch search && git push origin HEAD", repository) is None


def test_a_branch_that_only_follows_the_default_branch_is_refused(repository):
    run_git("push", "origin", "line")
    assert "only follows" in compute_requirements("git push origin other", repository).reason
    run_git("reset", "--hard", "origin/topic")
    assert get_push_targets("git merge line && git push", repository) is None
    assert get_push_targets("git commit -m x && git push", repository) == {"topic"}


def test_a_trigger_counts_in_the_pushed_commit_and_from_a_subdirectory(repository):
    run_git("switch", "other")
    (repository / ".gitlab-ci.yml").write_text("deploy: {only: [other]}")
    run_git("add", ".gitlab-ci.yml")
    run_git("commit", "-m", "Deploy")
    run_git("switch", "topic")
    (repository / "web").mkdir()
    refusal = compute_requirements("cd web && git push origin other", repository)
    assert ".gitlab-ci.yml singles out" in refusal.reason
    assert get_push_targets("git push", repository) == {"topic"}


SETTINGS = [
    ("push.default", "upstream"),
    ("push.default", "current"),
    ("push.default", "matching"),
    ("branch.topic.merge", "refs/heads/line"),
    ("branch.topic.merge", "refs/heads/other"),
    ("branch.topic.pushRemote", "fork"),
    ("remote.pushDefault", "fork"),
    ("remote.origin.push", "refs/heads/topic:refs/heads/line"),
    ("remote.fork.push", "HEAD:refs/heads/main"),
    ("remote.fork.mirror", "true"),
    ("push.followTags", "yes"),
    ("push.autoSetupRemote", "true"),
]
COMMAND_PREFIXES = [
    *[""] * 4,
    "git switch other && ",
    "git switch line && ",
    "git switch line; git switch nonesuch; ",
    "git checkout -b new-1 origin/line && git commit --allow-empty -m x && ",
    "git switch -c new-1 --no-track && ",
    "git branch -u origin/line && ",
    "git switch search && git commit --allow-empty -m x && ",
    "git rebase main line && ",
]
PUSH_ARGUMENTS = [
    *("", "origin", "fork", "-u origin HEAD", "origin topic", "fork topic", "origin @"),
    *("origin topic:other", "origin HEAD:new-2", "origin heads/topic", "origin new-1"),
    *("--force-with-lease", "--force-with-lease origin HEAD", "origin search", "origin other"),
    *("origin first-cut", "origin HEAD:heads/line", "origin $(git branch --show-current)"),
]


def list_remote_references(home):
    references = set()
    for remote in ("origin", "fork"):
        listing = run_git(
            "for-each-ref", "--format=%(refname) %(objectname)", cwd=home / "remotes" / remote
        )
        references |= {(remote, *line.split()) for line in listing.splitlines()}
    return references


def test_real_git_changes_only_the_predicted_references(repository, home, tmp_path):
    """Every pair of settings is tried, each with another push."""
    add_foreign_branch("search")
    shutil.copytree(home, tmp_path / "saved")
    before = list_remote_references(home)
    choose = random.Random(1).choice
    push_count = 0
    for settings in itertools.combinations_with_replacement(SETTINGS, 2):
        for key, value in settings:
            run_git("config", key, value)
        command = f"{choose(COMMAND_PREFIXES)}git push {choose(PUSH_ARGUMENTS)}"
        predicted = get_push_targets(command, repository)
        if predicted is None:
            shutil.copy(tmp_path / "saved/project/.git/config", repository / ".git/config")
            continue
        subprocess.run(["bash", "-c", command], capture_output=True)
        changed = {name for _, name, _ in list_remote_references(home) ^ before}
        assert changed <= {f"refs/heads/{name}" for name in predicted}, (settings, command)
        assert not changed & {f"refs/heads/{name}" for name in ("main", "line", "search")}, (
            settings,
            command,
        )
        push_count += bool(changed)
        for directory in ("remotes", "project/.git"):
            shutil.rmtree(home / directory)
            shutil.copytree(tmp_path / "saved" / directory, home / directory)
    assert push_count >= 8


DESTRUCTIVE_PUSHES = r"""
    git push --force-with-lease
    git commit --amend --allow-empty -m x && git push -f
    git push origin --delete topic other
    git push -f origin line
    git push -f origin search
    git push -fn origin topic:search
    git push origin topic:search
    git push --prune origin topic
    git push --force --tags origin
    git push -f origin topic:search
    git push origin +HEAD:refs/heads/search
    git push --force-with-lease origin other:search
    git push origin :search
    git push --del origin search
    git push -qd origin deleted
    git push --mirror origin
    git push --all --prune
    git push --all --force
    git push --prune origin 'refs/heads/*:refs/heads/*'
    git push -f origin other:search other:deleted
    git push -f origin line~1:line
    git push ../remotes/origin :search
    git switch search && git reset --hard HEAD~ && git push -f origin HEAD
    git switch line && git reset --hard HEAD~ && git push -f
    for name in topic search; do git push origin -d $name; done
    make unpublish
"""


def test_real_git_destroys_commits_exactly_when_predicted(repository, home, tmp_path):
    def list_protected_commits():
        remote = home / "remotes/origin"
        foreign = run_git("rev-list", "--branches", "--author=Ann", cwd=remote)
        return {
            *foreign.split(),
            *(f"line {commit}" for commit in run_git("rev-list", "line", cwd=remote).split()),
        }

    run_git("push", "origin", "line")
    run_git("commit", "--allow-empty", "-m", "Mine")
    run_git("push", "origin", "topic")
    for name in ("search", "deleted"):
        add_foreign_branch(name)
    run_git("branch", "-D", "deleted")
    run_git("remote", "set-url", "origin", "../remotes/origin")
    (repository / "Makefile").write_text("unpublish:\n\tgit push origin :search\n")
    shutil.copytree(home, tmp_path / "saved")
    before = list_protected_commits()
    analyzer = Workspace(str(repository), check_filesystem=True).approver.analyzer
    for command in split_commands(DESTRUCTIVE_PUSHES):
        analysis = analyzer.analyze(command, AnalysisContext(str(repository), True))
        call = BashCall(analysis, str(repository), True, [str(repository)], Repository)
        losses = [
            loss for part in analysis.iter_commands() for loss in find_push_losses(part, call)
        ]
        subprocess.run(["bash", "-c", command], capture_output=True)
        assert bool(losses) == bool(before - list_protected_commits()), (command, losses)
        for directory in ("remotes", "project/.git"):
            shutil.rmtree(home / directory)
            shutil.copytree(tmp_path / "saved" / directory, home / directory)
