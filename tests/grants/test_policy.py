"""The policy file: its lines, its errors, and the migration from versions 1 and 2."""

import json
from pathlib import Path
from random import Random

import pytest

from allowminer.grants.editing import build_policy_change
from allowminer.grants.grant import SPECS, Grant, parse_grant
from allowminer.grants.limit_syntax import parse_branch_patterns
from allowminer.grants.policy import Policy, _is_covering_grant, get_policy_path, read_policy
from allowminer.grants.policy_lint import find_policy_problems
from allowminer.grants.requirements import Requirement
from allowminer.storage import editor
from allowminer.storage.splice import Add, Set
from allowminer.workspace import Workspace
from tests.transcripts import write_session


def commit_change(change, root):
    editor.commit_edits(editor.preview_changes([change]), "suggest", str(root))


def write_version_1(root, *entries):
    """Write `entries` as version 0.2.0 does, through the editor and with a backup."""
    patches = [Set(("version",), 1)]
    for command, options in entries:
        entry = {"command": command, "options": options.split(), "project": str(root)}
        patches.append(Add(("families",), entry))
    commit_change(editor.FileChange(get_policy_path(), tuple(patches), is_private=True), root)


def read_stored_policy():
    return json.loads(Path(get_policy_path()).read_text())


@pytest.mark.parametrize("kind", SPECS)
def test_every_grant_has_one_sentence_and_a_line_that_reads_back(kind):
    grant = Grant(kind, "x: y" if SPECS[kind].requires_subject else None)
    assert parse_grant(grant.text) == grant
    assert grant.description.endswith(".") and ". " not in grant.description and grant.worst_case


@pytest.mark.parametrize("options", [(), ("*",), ("*", "A="), ("--all", "-p"), ("--x[0]",)])
def test_options_read_back(options):
    grant = Grant("run", "git fetch", options)
    assert parse_grant(grant.text) == grant


VERSION_1_ENTRIES = [
    ("git fetch", "--all -p"),
    ("git add", ""),
    ("mkdir", "-p"),
    ("curl", "-s"),
    ("pytest", "* DEBUG="),
    ("any node (project)", "*"),
    ("any docker (read)", "*"),
    ("git checkout BRANCH", ""),
]
APPROVED_BEFORE = [
    *(
        "git fetch -p --all",
        "git add README.md",
        "mkdir -p a",
        "curl -s localhost:3000/a",
        "docker images",
    ),
    *("uv run pytest -x", "npm test", "npm run lint", "git checkout fix-1", "(ls; cat a)"),
]
REFUSED_BEFORE = [
    *("git fetch --tags", "git add -A", "git commit", "mkdir -v a", "touch a", "DEBUG=1 pytest"),
    *("cargo test", "git -C web ls-tree HEAD", "ls > /tmp/a", "rm /tmp/a", "python3 -c 'print(1)'"),
    *("curl -v localhost", "curl -s -d x localhost", "curl -s https://docs.rs", "npm ci"),
    *("npm run build", "npm run deploy", "mytool", "cat ~/code/lib/a", "rm -rf dist"),
]


@pytest.mark.parametrize("is_migrated", [False, True])
def test_version_1_approves_what_it_did_and_no_more(get_refusal, tree, is_migrated):
    Path(get_policy_path()).unlink()
    write_version_1(tree, *VERSION_1_ENTRIES)
    if is_migrated:
        commit_change(build_policy_change(str(tree), []), tree)
    assert ("families" in read_stored_policy()) != is_migrated
    assert [command for command in APPROVED_BEFORE if get_refusal(command)] == []
    assert [command for command in REFUSED_BEFORE if not get_refusal(command)] == []
    assert get_refusal("ls > log", "acceptEdits") is None
    assert get_refusal("sed -i s/a/b/ README.md", "acceptEdits")


def test_migration_writes_lines_and_leaves_other_projects(project, home):
    write_version_1(home / "other", ("pytest", "*"))
    write_version_1(project, ("git fetch", "--all -p"), ("git add", ""), ("pytest", "*"))
    commit_change(build_policy_change(str(project), [Grant("push-branches")]), project)
    lines = ["push-branches", "run: git fetch [--all] [-p]", "run: git add []", "run: pytest"]
    assert read_stored_policy() == {
        "version": 3,
        "families": [{"command": "pytest", "options": ["*"], "project": str(home / "other")}],
        "projects": {str(project): lines},
    }
    assert read_policy(str(home / "other")).grants == (Grant("run", "pytest", ("*",)),)


def test_entries_that_the_new_grants_cover_are_not_carried_over(get_refusal, tree):
    Path(get_policy_path()).unlink()
    write_version_1(tree, *VERSION_1_ENTRIES, ("npm run lint", ""))
    kinds = ("run-checks", "everyday-git", "shell-edits")
    commit_change(build_policy_change(str(tree), map(Grant, kinds)), tree)
    retained_lines = ["run: curl [-s]", "read-with: docker", "run: npm run lint []"]
    assert read_stored_policy()["projects"][str(tree)] == [*kinds, *retained_lines]
    assert [command for command in APPROVED_BEFORE if get_refusal(command)] == []


def test_a_script_of_version_1_that_is_known_in_part_applies_without_arguments(get_refusal, tree):
    Path(get_policy_path()).unlink()
    write_version_1(tree, ("npm run test", "*"), ("any node (project)", "*"))
    scripts = {"test": "mytool", "lint": "mytool"}
    (tree / "package.json").write_text(json.dumps({"scripts": scripts}))
    assert get_refusal("npm test") is None
    assert get_refusal("npm test -- --all") and get_refusal("npm run lint")


@pytest.mark.parametrize(
    "content",
    [
        {"version": 1, "families": [{"command": "pytest", "options": ["*", "DB=", "db="]}]},
        {"version": 1, "families": [{"command": "any python (project)", "options": ["*", "DB="]}]},
        {"version": 2, "projects": {"*": ["run: pytest [*] [DB=] [db=]"]}},
    ],
)
def test_a_migrated_variable_has_only_the_values_in_the_history(
    allowminer, get_refusal, tree, home, content
):
    Path(get_policy_path()).write_text(json.dumps(content))
    assert get_refusal("pytest -q") is None and get_refusal("DB=shop pytest")
    write_session(home, tree, [{"command": "DB=shop_test pytest", "decider": "hook"}] * 2)
    allowminer("suggest", "--hook", "--yes")
    assert get_refusal("DB=shop_test pytest") is None
    assert get_refusal("DB=shop pytest") and get_refusal("pytest --db=shop")


def test_backups_of_version_1_still_undo(allowminer, project, home):
    other = home / "other"
    other.mkdir()
    write_version_1(other, ("pytest", "*"))
    write_version_1(project, ("git fetch", ""))
    commit_change(build_policy_change(str(project), [Grant("push-branches")]), project)

    allowminer("undo", "--yes")
    assert read_policy(str(project)).grants == (Grant("run", "git fetch"),)
    allowminer("undo", "--yes")
    assert read_policy(str(project)).grants == () and read_policy(str(other)).grants
    allowminer("undo", "--yes", "--project", other)
    assert not Path(get_policy_path()).exists()


def test_version_2_keeps_its_meaning_across_a_write_and_its_undo(
    allowminer, project, home, write_policy
):
    other, blocked = home / "other", home / "blocked"
    projects = {
        str(project): ["push-branches", "never-push: team/*"],
        str(other): ["push-branches", "never-run: git rebase"],
        str(blocked): ["push-branches", "push-branches: fork"],
    }
    path = write_policy()
    path.write_text(original := json.dumps({"version": 2, "projects": projects}))
    before = [read_policy(str(root)) for root in (project, other, blocked)]
    push = Requirement("push-branches", "origin", branch="topic", has_default_subject=True)
    assert [bool(policy.find_unmet_requirements([push])) for policy in before[:2]] == [False] * 2
    assert [parse_branch_patterns(limit.subject)[0] for limit in before[2].limits] == ["*"]
    assert Grant("push-branches", "fork") not in before[2].grants

    commit_change(build_policy_change(str(project), [Grant("run-checks")]), project)
    assert read_stored_policy()["version"] == 3
    assert [read_policy(str(root)) for root in (other, blocked)] == before[1:]
    allowminer("undo", "--yes")
    assert path.read_text() == original


def test_undo_keeps_the_version_that_later_lines_need(allowminer, project, home, write_policy):
    other = home / "other"
    other.mkdir()
    write_policy().write_text(json.dumps({"version": 2, "projects": {}}))
    commit_change(build_policy_change(str(project), [Grant("run-checks")]), project)
    commit_change(build_policy_change(str(other), [Grant("push-branches", "fork")]), other)
    allowminer("undo", "--yes")
    assert read_policy(str(project)).grants == ()
    assert read_policy(str(other)).grants == (Grant("push-branches", "fork"),)


def find_problems(root):
    return dict(
        find_policy_problems(str(root), Workspace(str(root), check_filesystem=True).approver)
    )


INVALID_LINES = {
    "push-branch": "the nearest is `push-branches`",
    "git fetch": "is not a grant",
    "fetch-from": "needs something after a colon",
    "everyday-git: main": "takes nothing after a colon",
    "fetch-from: https://docs.rs/": "one host",
    "fetch-from: 10.0.0.1": "private service",
    "read-folder: ../lib": "whole path",
    "read-folder: ~": "home",
    "read-folder: ~/.ssh": "credentials",
    "set: DB": "a name and a value",
    "read-with: psql": "cloud or container tool",
    "run: git push": "approves nothing",
    "run: terraform apply": "approves nothing",
    "run: mytool list": "needs `run-program: mytool list`",
    "run: uv run pytest": "approves nothing",
    "run-program: mytool list [*]": "no wildcard",
    "localhost-write: DELETE localhost:3000/a": "other than DELETE",
    "localhost-write: POST localhost:2375/a": "approves nothing",
    "localhost-write: PUT localhost:3000/a/7": "needs `localhost-write: PUT localhost:3000/a/*`",
    "pull-request-label: bug": "`add` or `remove`",
    "run-program: mytool list -b -a": "needs `run-program: mytool list -a -b`",
    "never-push: a b": "one branch",
    "run-checks: pytest": "or one of",
}
VALID_LINES = [
    "run-program: mytool show NUMBER --out PATH [--json]",
    *("localhost-write: PUT localhost:3000/a/*", "pull-request-label: add bug"),
    *("run-checks", "run: git fetch [--all]", "run: any node (project)", "run: npm run test"),
    *(
        "run: git checkout BRANCH []",
        "run: curl",
        "run: gh api",
        "run: awk",
        "run: mkdir",
        "read-with: docker",
    ),
    *("run-program: mytool list", "fetch-from: docs.rs", "read-folder: ~/code/lib", "set: A=1"),
    *("localhost-page: localhost:3000/health", "never-run: git pull", "never-push: team/*"),
]


def test_a_line_that_can_have_no_effect_is_reported(tree, write_policy):
    write_policy(*INVALID_LINES, *VALID_LINES)
    reasons = find_problems(tree)
    assert set(reasons) == set(INVALID_LINES)
    assert {
        line: reason for line, reason in reasons.items() if INVALID_LINES[line] not in reason
    } == {}


def test_a_key_that_names_no_project_is_reported(tree, write_policy):
    projects = {"~/project": [], f"{tree}/": [], "/another/project": []}
    write_policy().write_text(json.dumps({"version": 2, "grants": [], "projects": projects}))
    assert set(find_problems(tree)) == {"grants", "~/project", f"{tree}/"}


def test_lookup_finds_the_first_covering_grant():
    random = Random(3)
    kinds = ["run", "run-checks", "run-program", "read-folder", "fetch-from", "set"]
    subjects = [None, "a", "A", "a b", "/srv/a", "/srv/a/b"]

    def make_grant():
        return Grant(random.choice(kinds), random.choice(subjects), random.choice([(), ("*",)]))

    covered_count = 0
    for _ in range(2000):
        policy = Policy(tuple(make_grant() for _ in range(8)))
        subject, command = random.choices(subjects, k=2)
        options = random.choice([None, frozenset(["-x"])])
        requirement = Requirement(
            random.choice(kinds), subject, command, options, wider_grant=make_grant()
        )
        expected = next(
            (
                candidate
                for candidate in policy.grants
                if _is_covering_grant(candidate, requirement)
            ),
            None,
        )
        assert policy.find_grant(requirement) == expected
        covered_count += bool(expected)
    assert 200 < covered_count < 1800
