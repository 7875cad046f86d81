"""The risky git commands that `everyday-git` covers where git shows that nothing is lost."""

import subprocess

import pytest

from tests.hook.fixtures import split_commands

# On the branch `topic`, one commit ahead of `main`, which is one commit behind `origin/main`.
SETUP = """
    printf '.env\\n*.db\\nvendor\\n.worktrees\\n.claude/worktrees\\n' > .gitignore
    git add -A; git commit -qm start; git branch merged
    git remote add origin https://host.example/acme/shop.git
    git switch -qc pushed; echo a > src/pushed.py; git add -A; git commit -qm pushed
    git update-ref refs/remotes/origin/pushed HEAD
    git switch -qc unmerged main; echo a > src/other.py; git add -A; git commit -qm unmerged
    git switch -qc topic main; echo b >> src/app.py; git commit -qam topic
    git update-ref refs/remotes/origin/main HEAD
    git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
    git worktree add -q --detach ../clean main
"""
APPROVED = r"""
    git -c user.name=Dev -c commit.gpgSign=false commit -m x
    git -c color.ui=never -C src log -3
    git checkout -q --detach origin/main
    git checkout HEAD~1
    git checkout --track origin/pushed
    git checkout -B merged origin/main
    git switch main && git checkout -B pushed origin/pushed
    git switch -C merged origin/main
    git fetch -q origin main && git branch -f main origin/main
    git branch -D merged
    git fetch --prune && git switch main && git pull && git branch -D merged
    git checkout main -- src/app.py
    git restore --source main src/app.py
    sed -i s/a/b/ src/util.py && pytest -q; git checkout -q -- src/util.py
    git fetch && git reset --hard origin/main
    git merge --no-commit unmerged; git merge --abort
    git fetch -q origin pull/12/head:pr-12
    git fetch origin pull/12/head:pr-12 -f
    git fetch origin main:main
    git fetch origin +topic:refs/remotes/origin/topic
    git clean -ndX
    git worktree add ../project-fix -b fix main
    git worktree add -q --detach ../project-worktrees/fix
    git worktree add .worktrees/fix && cd .worktrees/fix && git log --oneline -1
    git worktree add .claude/worktrees/fix -b fix
    git worktree add ../fix -b fix && cd ../fix && sed -i s/a/b/ src/app.py && pytest -q
    git worktree add -d TEMP/a && (cd TEMP/a && pytest); git worktree remove -f TEMP/a
    git worktree remove ../clean && git worktree prune && git branch -D merged
"""
REFUSED = r"""
    git -c core.pager=less log
    git -c core.hooksPath=/dev/null commit -m x
    git -c user.name=Dev -c alias.x=y x
    git -c user.name=$NAME commit -m x
    git -c user.name=Dev reset --hard HEAD~1
    git checkout -- .
    git checkout -- src/util.py
    git checkout main -- src
    git checkout main -- src/*.py
    git checkout main -- 'src/ap?.py'
    git checkout -f main
    git checkout --detach -f main
    git restore .
    git reset --hard
    git reset --hard HEAD~1
    git reset --hard origin/main
    git stash drop
    git clean -fdx
    git clean -n --no-dry-run -f
    git merge --abort
    git branch -D main
    git branch -D unmerged
    git branch -D pushed
    git branch -D missing
    git branch -D merged unmerged
    git branch -f unmerged main
    git branch -f main unmerged
    git checkout -B unmerged origin/main
    git switch merged && git commit --allow-empty -m x && git switch main && git branch -D merged
    for a in 1 2; do git branch -D merged; git branch -m unmerged merged; done
    sudo git branch -D merged
    GIT_DIR=../other/.git git branch -D merged
    mv notes.txt src/util.py && git checkout -- src/util.py
    git stash pop && git checkout main -- src/app.py
    git fetch origin +main:main
    git fetch origin topic:main
    git fetch origin +topic:unmerged
    git fetch origin topic:unmerged -f
    git fetch origin :unmerged --prune
    git fetch origin 'refs/heads/*:refs/heads/*'
    git fetch origin +v1:refs/tags/v1
    git fetch origin topic:origin/main
    git fetch https://host.example/x.git a:b
    git fetch --upload-pack=sh origin a:b
    git worktree add ../outside
    git worktree add ../outside/new
    git worktree add ../.config
    git worktree add ../bin
    git worktree add out/new
    git worktree add .claude/skills
    git worktree add .git/hooks/new
    git worktree add "$DIRECTORY"
    git worktree add -B unmerged ../fix main
    git worktree add ../fix && cd ../fix && npm test
    git worktree add .worktrees/fix && cd .worktrees/fix && npm test
    git worktree add ../fix && cd ../fix && git commit -am x
    git worktree add ../fix && ../fix/scripts/test.sh
    git worktree add ../fix && cat ../fix/link
    git worktree add ../fix && cat ../fix/.env
    git worktree add ../fix && mv notes.txt ../fix/ && git worktree remove -f ../fix
    git worktree remove --force ../clean
    git worktree remove ../missing
    git worktree remove .
    git worktree move ../clean ../other
"""
# The commands that prepare a state, and a command that the state alone makes unsafe.
LOSSES = [
    ("echo x >> src/app.py", "git checkout main -- src/app.py"),
    ("echo x >> src/util.py", "sed -i s/a/b/ src/util.py; git checkout -- src/util.py"),
    (
        "git update-index --assume-unchanged src/util.py; echo x >> src/util.py",
        "sed -i s/a/b/ src/util.py; git checkout -- src/util.py",
    ),
    ("echo x > src/new.py", "git fetch && git reset --hard origin/main"),
    ("git commit -q --allow-empty -m x", "git fetch && git reset --hard origin/main"),
    ("echo x >> src/util.py", "git merge --no-commit unmerged; git merge --abort"),
    ("echo x > ../clean/dev.db", "git worktree remove ../clean"),
    ("git -C ../clean commit -q --allow-empty -m x", "git worktree remove ../clean"),
    ("git -C ../clean commit -q --allow-empty -m x; mv ../clean ../moved", "git worktree prune"),
    (
        "printf '#!/bin/sh\\nnpm publish' > .git/hooks/post-checkout; chmod +x .git/hooks/post-*",
        "git worktree add ../fix",
    ),
]


def run_shell(text, cwd):
    subprocess.run(["bash", "-ec", text], cwd=cwd, check=True, capture_output=True)


@pytest.fixture
def history(tree):
    run_shell(SETUP, tree)


def test_lossless_forms_are_approved(history, temp, get_refusal):
    commands = split_commands(APPROVED.replace("TEMP", str(temp)))
    refusals = {command: get_refusal(command, "acceptEdits") for command in commands}
    assert {command: reason for command, reason in refusals.items() if reason} == {}


def test_similar_forms_are_refused_on_a_clean_tree(history, get_refusal):
    commands = split_commands(REFUSED)
    assert [command for command in commands if not get_refusal(command, "acceptEdits")] == []


@pytest.mark.parametrize(("setup", "command"), LOSSES)
def test_evidence_of_loss_refuses_a_form(history, tree, get_refusal, setup, command):
    assert get_refusal(command, "acceptEdits") is None
    run_shell(setup, tree)
    assert get_refusal(command, "acceptEdits")


def test_a_conflict_may_be_aborted_until_it_is_edited(history, tree, get_refusal):
    run_shell(
        "git switch -q main; echo c >> src/app.py; git commit -qam c; ! git merge topic", tree
    )
    assert get_refusal("git merge --abort") is None
    (tree / "src/app.py").write_text("resolved\n")
    assert "would discard" in get_refusal("git merge --abort")


def test_a_run_line_does_not_cover_a_form(history, get_refusal, write_policy):
    write_policy("run: git branch")
    assert get_refusal("git branch -D merged") == "the policy lacks `everyday-git`"


def test_rules_and_limits_apply_to_a_new_worktree(history, get_refusal, write_policy):
    assert get_refusal("git worktree add ../fix", deny=["Edit(~/fix/**)"])
    write_policy("everyday-git", "never-run: git worktree add")
    assert "never-run" in get_refusal("git worktree add ../fix")
