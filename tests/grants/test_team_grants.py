"""The team's file restricts at once, and never widens anything."""

import json
import os
import time
from pathlib import Path

import pytest

from allowminer.config_paths import get_programs_dir
from allowminer.errors import UserError
from allowminer.git import runner
from allowminer.git.worktrees import may_differ_from_index
from allowminer.grants.grant import Grant
from allowminer.grants.policy import TEAM_FILE, get_policy_path
from allowminer.grants.team_grants import MAX_LIMIT_CHARACTERS, read_team_grants
from allowminer.hook.run import compute_answer
from allowminer.storage.editor import commit_edits, preview_changes
from allowminer.team.grant_changes import build_grant_change
from allowminer.workspace import Workspace
from tests.hook.fixtures import run_git

MADE_UP_KEY = "sk_" + "live_" + "4eC39HqLyjWD" + "arjtT1zdp7dc"


def format_team_file(*lines):
    return json.dumps({"version": 1, "grants": lines}, indent=2)


def write_team_file(root, text):
    path = root / TEAM_FILE
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def get_decision(command, cwd):
    payload = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(cwd)}
    return (compute_answer("PreToolUse", payload) or {}).get("permissionDecision")


def test_grants_are_not_in_force(tree, write_policy):
    write_policy("read-project")
    write_team_file(tree, format_team_file("everyday-git", "run: git fetch", "set: A=never-b"))
    assert get_decision("git fetch", tree) is None
    assert Workspace(str(tree)).stored_policy.grants == (Grant("read-project"),)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_limits_and_safeguards_are_in_force(tree, write_policy, encoding):
    write_policy("everyday-git")
    text = format_team_file("# Ours", "never-run: git fetch").replace("\n", "\r\n")
    write_team_file(tree, text.encode(encoding))
    assert get_decision("git add README.md", tree) == "allow"
    assert get_decision("git fetch", tree) is None
    assert get_decision("git fetch", tree / "src") is None
    write_team_file(tree, format_team_file("ask-before: data-loss"))
    assert get_decision("rm README.md", tree) == "ask"


def test_worktree_has_the_limits_of_both_checkouts(tree, worktree, write_policy):
    write_policy("everyday-git")
    write_team_file(tree, format_team_file("never-run: git fetch"))
    write_team_file(worktree, format_team_file("never-run: git stash"))
    assert get_decision("git switch -c topic", worktree) == "allow"
    assert get_decision("git fetch", worktree) is None
    assert get_decision("git stash", worktree) is None


def test_a_push_limit_of_the_default_branch_holds_on_an_older_branch(tree, write_policy):
    write_policy("push-branches")
    run_git("-C", tree, "commit", "--allow-empty", "-m", "Start")
    run_git("-C", tree, "config", "remote.origin.url", "https://github.com/acme/shop.git")
    run_git("-C", tree, "branch", "team/cart")
    run_git("-C", tree, "branch", "topic")
    write_team_file(tree, format_team_file("never-push: team/*"))
    run_git("-C", tree, "add", TEAM_FILE)
    run_git("-C", tree, "commit", "-m", "Add a limit")
    run_git("-C", tree, "update-ref", "refs/remotes/origin/main", "HEAD")
    run_git("-C", tree, "switch", "topic")
    assert get_decision("git push origin topic", tree) == "allow"
    assert get_decision("git push origin team/cart", tree) is None


@pytest.fixture
def older_branch(tree, write_policy):
    """A checked-out branch without the team file, which `origin/trunk`, the default one, has."""
    write_policy("everyday-git")
    run_git("commit", "--allow-empty", "-m", "Start")
    run_git("switch", "-c", "limits")
    write_team_file(tree, format_team_file("never-run: git fetch", "ask-before: data-loss"))
    run_git("add", TEAM_FILE)
    run_git("commit", "-m", "Add limits")
    run_git("update-ref", "refs/remotes/origin/trunk", "HEAD")
    run_git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    run_git("switch", "-c", "topic", "main")
    return tree


@pytest.mark.parametrize("is_packed", [False, True])
def test_restrictions_follow_the_default_branch(older_branch, is_packed):
    for revision, expected in [("limits", "ask"), ("main", "allow"), ("limits", "ask")]:
        run_git("update-ref", "refs/remotes/origin/trunk", revision)
        if is_packed:
            run_git("pack-refs", "--all")
        assert get_decision("git fetch", older_branch) == expected
    assert get_decision("rm README.md", older_branch) == "ask"
    assert get_decision("git add README.md", older_branch) == "allow"


@pytest.mark.parametrize("cached_length", [0, 1, -1])
def test_git_is_started_only_without_a_valid_cache(older_branch, monkeypatch, cached_length):
    assert get_decision("echo a", older_branch) == "allow"
    [cache_path] = Path(get_programs_dir()).rglob("default-branches-*")
    cache_path.write_bytes(cache_path.read_bytes()[:cached_length])
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        assert get_decision("echo a", older_branch) is None
    expected = Workspace(str(older_branch), check_filesystem=True).stored_policy.limits
    monkeypatch.delattr(runner, "run_git")
    assert Workspace(str(older_branch)).stored_policy.limits == expected != []


UNREADABLE_TEXTS = {
    "empty": "",
    "truncated": '{"version": 1, "grants": ["never-r',
    "newer": '{"version": 2}',
    "no list": '{"version": 1, "grants": {"never-run": "git fetch"}}',
    "no string": '{"version": 1, "grants": [["never-run: git fetch"]]}',
    "duplicate key": '{"version": 1, "grants": ["never-run: git fetch"], "grants": []}',
    "unknown key": '{"version": 1, "limits": ["git fetch"]}',
    "policy format": '{"version": 1, "projects": {"*": ["ask-before: data-loss"]}}',
    "nested": '{"version": 1, "a": ' + "[" * 30_000 + "]" * 30_000 + "}",
    "huge": format_team_file("#" * 100_000),
    "many lines": format_team_file(*(f"run-check{index}" for index in range(2000))),
    "many limits": format_team_file(*(f"never-run: tool{index} deploy" for index in range(400))),
    "misspelled limit": format_team_file("nevr-run: git fetch"),
    "escape": format_team_file("never-run: git \x1b[2Jfetch"),
    "surrogate": format_team_file("never-run: \ud800"),
    "binary": b"\xff\x00\xfe\x01",
}


@pytest.mark.parametrize("text", UNREADABLE_TEXTS.values(), ids=UNREADABLE_TEXTS)
def test_malformed_file_stops_approvals_and_keeps_safeguards(tree, write_policy, text):
    write_policy("everyday-git", "ask-before: data-loss")
    write_team_file(tree, text)
    assert get_decision("git add README.md", tree) is None
    assert get_decision("rm README.md", tree) == "ask"
    assert all(limit.line.isprintable() for limit in read_team_grants(str(tree)).invalid_limits)


def test_merge_conflict_keeps_the_teams_safeguards(tree):
    write_team_file(tree, '{"version": 1, "grants": [\n<<<<<<< a\n"ask-before: data-loss"\n')
    assert "merge conflict" in read_team_grants(str(tree)).error
    assert get_decision("rm README.md", tree) == "ask"


def test_largest_limits_do_not_reach_the_timeout(tree, write_policy):
    write_policy("ask-before: data-loss")
    lines = [f"never-run: git a{index},b,c,d" for index in range(MAX_LIMIT_CHARACTERS // 14)]
    write_team_file(tree, format_team_file(*lines))
    assert read_team_grants(str(tree)).error is None
    start = time.process_time()
    commands = [f"git log -{count}" for count in range(1, 50)]
    assert get_decision("; ".join([*commands, "rm README.md"]), tree) == "ask"
    assert time.process_time() - start < 2


def test_invalid_line_is_masked(tree):
    write_team_file(tree, format_team_file(f"deny {MADE_UP_KEY}"))
    assert read_team_grants(str(tree)).invalid_limits[0].line == "deny <secret>"


@pytest.mark.parametrize("kind", ["file link", "directory link", "pipe", "directory"])
def test_only_a_regular_file_in_the_repository_is_used(tree, write_policy, kind):
    write_policy("everyday-git")
    outside_path = write_team_file(tree.parent / "outside", format_team_file("run-checks"))
    if kind == "directory link":
        (tree / ".claude").symlink_to(outside_path.parent)
    else:
        (tree / ".claude").mkdir()
        create = {"pipe": os.mkfifo, "directory": os.mkdir}.get(kind)
        create(tree / TEAM_FILE) if create else (tree / TEAM_FILE).symlink_to(outside_path)
    assert read_team_grants(str(tree)).entries == ()
    assert get_decision("git fetch", tree) is None
    with pytest.raises(UserError):
        build_grant_change(str(tree), "team", [Grant("read-project")])


@pytest.mark.parametrize(
    "command",
    [
        f"sed -i /never/d {TEAM_FILE}",
        f"echo {{}} > {TEAM_FILE}",
        f"rm {TEAM_FILE}",
        f"mv {TEAM_FILE} old.json",
        f"git rm {TEAM_FILE}",
        f"git mv {TEAM_FILE} old.json",
        f"python3 -c \"open('{TEAM_FILE}', 'w').write('')\"",
    ],
)
def test_hook_approves_no_edit_of_the_file(tree, get_refusal, command):
    write_team_file(tree, format_team_file("never-run: git fetch"))
    run_git("add", TEAM_FILE)
    run_git("commit", "-qm", "Add limits")
    assert get_refusal(command, mode="acceptEdits")


def test_change_in_each_scope(project):
    root = str(project)
    for scope, line in {
        "user": "read-project",
        "project": "run-checks",
        "team": "dev-servers",
    }.items():
        commit_edits(preview_changes([build_grant_change(root, scope, [Grant(line)])]), "add", root)
    with open(get_policy_path()) as file:
        assert json.load(file)["projects"] == {"*": ["read-project"], root: ["run-checks"]}
    limit = Grant("never-push", "release/*")
    change = build_grant_change(root, "team", [limit], removed=[Grant("dev-servers")])
    workspace = Workspace(root).assume_changes([change])
    assert workspace.team_grants.lines == (limit.text,)
    assert workspace.stored_policy.limits == [limit]


@pytest.mark.parametrize(
    "grant",
    [
        Grant("read-folder", "/home/sam/lib"),
        Grant("set", f"KEY={MADE_UP_KEY}"),
        Grant("never-run", "git\x1b[2J"),
    ],
)
def test_private_line_is_not_shared(project, grant):
    with pytest.raises(UserError, match="cannot go in the team's file") as error:
        build_grant_change(str(project), "team", [grant])
    assert MADE_UP_KEY not in str(error.value) and str(error.value).isprintable()


@pytest.mark.parametrize("index_version", ["2", "4"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_edit_alone_drops_no_limit(tree, write_policy, index_version, is_deleted):
    write_policy("everyday-git")
    path = write_team_file(tree, format_team_file("never-run: git fetch"))
    path.with_name("allowminer-decisions.json").write_text("{}")
    run_git("add", ".claude")
    run_git("update-index", "--index-version", index_version)
    run_git("commit", "-qm", "Add limits")
    assert not may_differ_from_index(str(tree), TEAM_FILE)
    path.unlink() if is_deleted else path.write_text(format_team_file())
    assert get_decision("git fetch", tree) is None
    assert get_decision("git add README.md", tree) == "allow"
    run_git("commit", "-qam", "Remove limits")
    assert get_decision("git fetch", tree) == "allow"
