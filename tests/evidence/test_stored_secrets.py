"""Secrets that git or another tool would print or commit from its own store."""

import pytest

from allowminer.evidence.errors import UnsafePathError
from tests.evidence.test_secret_content import RANDOM, TOKEN, find_phrases, repository
from tests.hook.fixtures import run_git, split_commands

__all__ = ["repository"]


def assert_findings(directory, *, exposing, safe_commands):
    assert [text for text in split_commands(exposing) if not find_phrases(text, directory)] == []
    assert [text for text in split_commands(safe_commands) if find_phrases(text, directory)] == []


@pytest.fixture
def topic_branch(repository):
    """Three unpushed commits: one adds a secret, one removes it, one edits near a pushed secret."""
    run_git("branch", "base")
    run_git("switch", "-c", "topic")
    for path, text in [
        ("src/app.py", f"port = 80\nkey = '{TOKEN}'\n"),
        ("src/app.py", "port = 80\n"),
        ("src/old.py", f"token = '{TOKEN[:-1]}'\nport = 81\n"),
    ]:
        (repository / path).write_text(text)
        run_git("commit", "-am", "Edit")
    return repository


def test_printed_history(topic_branch):
    exposing = """
        git log -p
        git log -p -n 2
        git log -p -1 -- src/app.py
        git log -p -1 --skip 1
        git log -L 1,2:src/app.py
        git log --all --patch base
        git reflog -p
        git show HEAD~1
        git -C src show HEAD~2:./app.py
        git cat-file -p HEAD~2:src/app.py
        git diff HEAD~2
        git diff base..HEAD~2
        git diff-tree -p HEAD~2
        git blame HEAD~2 -- src/app.py
        git grep key HEAD~2
        git rev-list HEAD | xargs git show
    """
    safe_commands = """
        git log --oneline --stat
        git log -p -1
        git log -p base
        git log -p -- src/old.py
        git show
        git show base
        git show --stat HEAD~1
        git show HEAD:src/old.py HEAD:src/app.py
        git show origin/missing
        git diff base...HEAD
        git diff origin/missing...HEAD
        git blame src/old.py
        git blame -L 1,1 HEAD~2 -- src/app.py
        git grep token HEAD
    """
    assert_findings(topic_branch, exposing=exposing, safe_commands=safe_commands)
    run_git("update-ref", "refs/remotes/origin/topic", "HEAD")
    assert_findings(
        topic_branch, exposing="git diff --no-index .env notes.md", safe_commands=exposing
    )


def test_printed_index(repository):
    (repository / "src/app.py").write_text(f"key = '{TOKEN}'\n")
    assert_findings(
        repository,
        exposing="git status -vv\ngit blame src/app.py\ngit stash && git stash show -p",
        safe_commands="git status -v\ngit show :src/app.py",
    )
    run_git("add", "-u")
    assert_findings(
        repository,
        exposing="git status -v\ngit show :src/app.py\ngit commit --dry-run -v",
        safe_commands="git status\ngit show HEAD:src/app.py",
    )


@pytest.mark.parametrize(("line_end", "is_printed"), [("", False), (" ", True), ("\r", True)])
def test_whitespace_check_quotes_a_faulty_line(repository, line_end, is_printed):
    (repository / "src/app.py").write_text(f"key = '{TOKEN}'{line_end}\n", newline="")
    assert bool(find_phrases("git diff --check", repository)) == is_printed


@pytest.mark.parametrize("option", ["--al", "--no-ignore-removal"])
def test_other_spellings_stage_everything(repository, option):
    (repository / "src/new.py").write_text(f"key = '{TOKEN}'\n")
    assert find_phrases(f"git add {option}", repository) == ["would stage a secret in src/new.py"]


def test_directory_pattern_ignores_no_file_of_a_new_repository(home):
    (directory := home / "new").mkdir()
    (directory / ".env").write_text(f"API_KEY={RANDOM}\n")
    for pattern, is_staged in [(".env/", True), (".env", False)]:
        (directory / ".gitignore").write_text(f"{pattern}\n")
        assert bool(find_phrases("git add .", directory)) == is_staged


def test_staged_secret(repository):
    (repository / "src/new.py").write_text(f"key = '{TOKEN}'\n")
    run_git("add", "src")
    exposing = """
        git commit -m x src/new.py
        git reset . && git add -A && git commit -m x
        git restore --staged src/new.py && git add src && git commit -m x
        git diff --cached > a.patch; cat a.patch
    """
    safe_commands = """
        git commit -m x src/app.py
        git reset src/new.py && git add notes.md && git commit -m x
        git reset src/new.py && echo new.py >> .gitignore && git add -A && git commit -m x
        git diff --cached > a.patch; wc -l a.patch
    """
    assert_findings(repository, exposing=exposing, safe_commands=safe_commands)


def test_changes_from_earlier_commands(topic_branch):
    run_git("switch", "base")
    (topic_branch / "src/app.py").write_text(f"key = '{TOKEN}'\n")
    run_git("stash")
    exposing = """
        git stash apply && git commit -am x
        git stash pop 0 && git add src
        git stash pop && git diff
        git stash && git pull && git stash pop && git commit -am x
        git stash list -p
        git show stash@{0}
        git cherry-pick -n topic~2 && git commit -m x
        git revert -n topic~1 && git commit -m x
        git merge --squash topic~2 && git commit -m x
        git checkout topic~2 -- src && git commit -m x
        git restore -s topic~2 src && git commit -am x
        git switch topic && git log -p
    """
    safe_commands = """
        git stash pop && git add notes.md && git commit -m x
        git merge --squash topic && git commit -m x
        git checkout topic~2 -- src/old.py && git commit -m x
        git checkout -b next && git commit -am x
        git reset notes.md && git commit -am x
    """
    assert_findings(topic_branch, exposing=exposing, safe_commands=safe_commands)


def test_own_stash_hides_older_ones(repository):
    (repository / "src/app.py").write_text(f"key = '{TOKEN}'\n")
    run_git("stash")
    (repository / "src/app.py").write_text("port = 81\n")
    exposing = """
        git stash && git stash pop && git stash pop && git commit -am x
        git stash && git stash pop stash@{1} && git commit -am x
    """
    safe_commands = "git stash && git pull && git stash pop && git commit -am x"
    assert_findings(repository, exposing=exposing, safe_commands=safe_commands)


def test_push_after_earlier_commands(topic_branch):
    run_git("switch", "base")
    run_git("worktree", "add", "../other", "topic")
    exposing = """
        git revert --no-edit topic~1 && git push
        git cherry-pick topic~2 && git push
        git cherry-pick topic~2^! && git push
        git cherry-pick topic~1..topic && git push origin topic
        git merge -X ours topic && git push origin base
        git pull . topic && git push
        git rebase --onto topic base && git push
        git switch -c next topic && git push -u origin next
        git checkout -b next topic && git push -u origin next
        git branch next topic && git push origin next
        git -C ../other branch next && git push origin next
        bash -c 'git merge topic' && git push
    """
    safe_commands = """
        git revert --no-edit HEAD && git push
        git switch -c next && git push -u origin next
        git branch -d topic && git push
        git fetch && git rebase origin/main && git push
        git pull --rebase origin "$(git branch --show-current)" && git push
    """
    assert_findings(topic_branch, exposing=exposing, safe_commands=safe_commands)


def test_push_of_a_new_branch_includes_the_present_commits(topic_branch):
    assert find_phrases("git switch -c next && git push -u origin next", topic_branch)


def test_push_after_an_interrupted_merge(topic_branch):
    run_git("switch", "base")
    run_git("merge", "--no-ff", "--no-commit", "topic")
    exposing = "git commit --no-edit && git push\ngit merge --continue && git push"
    assert_findings(topic_branch, exposing=exposing, safe_commands="git push\ngit merge --continue")
    (topic_branch / "src/app.py").write_text(f"key = '{TOKEN}'\n")
    run_git("add", "-u")
    assert find_phrases("git merge --continue", topic_branch)


def test_push_of_commits_that_cannot_be_read(repository):
    run_git("remote", "add", "private", "https://github.com/acme/private.git")
    for text in split_commands("""
        git pull private main && git push origin main
        git fetch private && git merge private/main && git push origin main
        git fetch private main && git cherry-pick FETCH_HEAD && git push origin main
        git commit -m x && git reset HEAD@{2} && git push origin main
        git am && git push origin main
    """):
        with pytest.raises(UnsafePathError):
            find_phrases(text, repository)
    assert not find_phrases("git fetch --all && git merge origin/main && git push", repository)


def test_files_that_are_no_longer_ignored(repository):
    run_git("branch", "old")
    (repository / ".gitignore").write_text(".env\nlocal*\n*.log\nkeys.txt\n")
    (repository / "src/keys.txt").write_text(TOKEN)
    run_git("commit", "-am", "Ignore the keys")
    exposing = """
        git switch old && git add -A
        git revert HEAD && git add src
        git reset --hard old && git add -A
        git rm .gitignore && git add -A
        rm .gitignore && cd src && git add .
        echo dist > .gitignore && git add -A
    """
    safe_commands = """
        git switch -c next && git add -A
        git switch missing; git add -A
        git switch old && git add notes.md
        git merge old && git add -A
        git stash && git add -A
        echo dist >> .gitignore && git add -A
        printf '.env\\nlocal*\\nkeys.txt' > .gitignore && git add -A
    """
    assert_findings(repository, exposing=exposing, safe_commands=safe_commands)


@pytest.mark.parametrize("credentials", [f"dev:{RANDOM}", RANDOM])
def test_printed_settings(repository, home, credentials):
    url = f"https://{credentials}@git.acme.io/shop"
    run_git("remote", "add", "mirror", url)
    (home / ".config/go").mkdir(parents=True)
    (home / ".config/go/env").write_text(f"GOPROXY={url}\n")
    (home / ".npmrc").write_text(f"//git.acme.io/:_authToken={RANDOM}\n")
    exposing = """
        git remote -v
        git remote get-url mirror
        git remote show mirror
        git ls-remote --get-url mirror
        git config --list
        git config remote.mirror.url
        git config --get-regexp '^remote'
        go env
        go env -json GOOS GOPROXY
    """
    safe_commands = """
        git remote
        git remote get-url origin
        git config --get remote.origin.url
        git config user.name
        go env GOPATH
        npm config get registry
    """
    assert_findings(repository, exposing=exposing, safe_commands=safe_commands)
    (repository / ".npmrc").write_text(f"registry={url}\n")
    assert find_phrases("npm config get registry", repository)


@pytest.mark.parametrize(
    "command", ["git pull origin main", "git fetch && git merge origin/main", "git switch shared"]
)
def test_a_remote_commit_that_stops_ignoring_a_secret_is_found(repository, command):
    (repository / ".gitignore").write_text("*.log\n")
    run_git("commit", "-am", "Ignore only logs")
    run_git("update-ref", "refs/remotes/origin/main", "HEAD")
    run_git("update-ref", "refs/remotes/origin/shared", "HEAD")
    run_git("reset", "--hard", "HEAD~1")
    assert find_phrases(f"{command} && git add -A", repository)


@pytest.mark.parametrize("command", ["git pull", "git fetch && git rebase origin/main"])
def test_ignored_files_cannot_be_checked_after_unfetched_commits(repository, command):
    with pytest.raises(UnsafePathError, match=r"what \.gitignore ignores after"):
        find_phrases(f"{command} && git add -A", repository)
    assert not find_phrases(f"{command} && git add src notes.md", repository)
    assert not find_phrases(f"{command} && git add -u", repository)


def test_printed_commit_message(repository):
    run_git("commit", "--allow-empty", "-m", f"Use {TOKEN}")
    run_git("branch", "topic")
    run_git("commit", "--allow-empty", "-m", "Edit")
    exposing = """
        git log
        git log --oneline -2
        git log --stat origin/main..topic
        git shortlog HEAD
        git reflog
        git branch -v
        git show --stat topic
        git show -s HEAD~1
        git cat-file -p topic
    """
    safe_commands = "git log -1\ngit log origin/main\ngit show --stat\ngit branch"
    assert_findings(repository, exposing=exposing, safe_commands=safe_commands)
    run_git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert_findings(repository, exposing="cat .env", safe_commands=exposing)


def test_tag_messages(repository):
    run_git("tag", "-m", f"Release\n\nUse {TOKEN}", "v1")
    run_git("tag", "-m", "Release", "v2")
    exposing = """
        git tag -n9
        git tag -ln9
        git tag -v v1
        git tag --format='%(contents)'
        git for-each-ref --format '%(body)' refs/tags
        git show v1
        git show --stat HEAD tags/v1
        git cat-file -p v1
        git cat-file tag v1
        git push origin v1
        git push origin tag v1
        git push origin +refs/tags/v1:refs/tags/old
        git push origin 'refs/tags/*'
        git push --tags
        git push --follow-tags
        git push --mirror
    """
    safe_commands = """
        git tag --sort=-creatordate
        git for-each-ref --format='%(refname)'
        git show v2
        git show 'v1^{commit}' v1:src/app.py
        git log v1
        git push
        git push origin v2
        git push origin --delete v1
    """
    assert_findings(repository, exposing=exposing, safe_commands=safe_commands)
    run_git("config", "push.followTags", "true")
    assert_findings(repository, exposing="git push", safe_commands="git push --no-follow-tags")


@pytest.mark.parametrize("is_packed", [False, True])
def test_notes(repository, is_packed):
    run_git("notes", "add", "-m", f"Use {TOKEN}")
    run_git("commit", "--allow-empty", "-m", "Review")
    run_git("notes", "--ref=review", "add", "-m", f"Use {TOKEN}")
    if is_packed:
        run_git("pack-refs", "--all")
    exposing = f"""
        git notes show HEAD~1
        git notes --ref review show
        git log
        git log -p
        git log --format=%N
        git log -1 --oneline --notes=review
        git show HEAD~1
        git push origin refs/notes/commits
        git push origin 'refs/notes/*:refs/notes/*'
        git push --mirror
        git notes append -m {TOKEN}
    """
    safe_commands = """
        git notes list
        git log -1
        git log --oneline
        git log --no-notes
        git show
        git show HEAD~1:src/app.py
        git push --tags
    """
    assert_findings(repository, exposing=exposing, safe_commands=safe_commands)
