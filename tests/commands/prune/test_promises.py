"""The invariants of `prune --yes`, over generated settings in several directories."""

import json
import random
import subprocess
from typing import NamedTuple

import pytest
from hypothesis import settings

from allowminer.claude_code.rules import DIRECTORY_KEY, RULE_KINDS
from allowminer.claude_code.transcripts.calls import History, ToolCall
from allowminer.cleanup.findings import plan_finding_changes, select_applicable_findings
from allowminer.commands.prune.run import PruneOptions, prune_project
from allowminer.workspace import Workspace

LAYOUTS_PER_TOPIC = max(12, settings.default.max_examples // 20)

SCOPE_BY_FILE = {
    "project/.claude/settings.local.json": "local",
    "project/.claude/settings.json": "project",
    "project/web/.claude/settings.local.json": "local",
    "project/web/.claude/settings.json": "project",
    "branch/.claude/settings.json": "project",
    ".claude/settings.json": "user",
    "../managed/managed-settings.json": "managed",
}
SESSION_DIRECTORIES = ["project", "project/web", "project/api", "branch", "branch/web"]
INVALID_SETTING = {"cleanupPeriodDays": 0}
MANAGED = [{"allowManagedPermissionRulesOnly": True}, {"autoMode": {"classifyAllShell": True}}]
UNRELATED_ENTRIES = ["Bash(done)", "Bash(mytool", "// note", "NewTool", 7, "Bash", "Read"]


class RuleTopic(NamedTuple):
    """Entries that interact, and the calls that distinguish them."""

    entries: list
    calls: list
    key: str = "allow"


def make_command_topic(*texts):
    entries = [f"Bash({text}{end})" for text in texts for end in ("", ":*", " *")]
    calls = [("Bash", f"{text}{end}") for text in texts for end in ("", " c", " | head")]
    return RuleTopic(entries, calls)


def make_path_topic(*patterns):
    entries = [f"{tool}({path})" for tool in ("Read", "Edit", "Write") for path in patterns]
    return RuleTopic(entries, FILE_CALLS)


FILE_PATHS = [
    "/srv/a/b",
    "/srv/c",
    "docs/a",
    "a.env",
    "~/lib/a",
    "../lib/a",
    "../a",
    "~/project/docs/a",
]
FILE_CALLS = [(tool, path) for tool in ("Read", "Write") for path in FILE_PATHS]
TOPICS = {
    "words": make_command_topic("mytool", "mytool a", "mytool a b", "mytools"),
    "prefixes": make_command_topic("mytool", "A=1 mytool a", "CI=1 mytool a", "timeout 5 mytool a"),
    "syntax": make_command_topic(
        "mytool", "mytool a 2>&1", "mytool a > out", "mytool $X", "mytool a && ls"
    ),
    "one-offs": make_command_topic(
        "git commit", "git commit -m 'Fix it'", "find .", "find . -delete"
    ),
    "auto mode": make_command_topic("python -m pytest", "python -m pytest a.py"),
    "absolute paths": make_path_topic("//srv/**", "//srv/a/**", "//srv/*/b", "~/lib/**"),
    "relative paths": make_path_topic("docs/**", "/docs/**", "/docs/a", "docs/a", "~/project/**"),
    "exemptions": make_path_topic("*.env", "!a.env"),
    "folders": RuleTopic(
        ["../lib", "../project", "docs", "/srv", "/srv/a"], FILE_CALLS, DIRECTORY_KEY
    ),
    "skills": RuleTopic(
        ["Skill(review)", "Skill(review*)", "Skill(review *)", "Skill(review-two)"],
        [("Skill", "review"), ("Skill", "review-two")],
    ),
    "other tools": RuleTopic(
        ["mcp__s", "mcp__s__*", "mcp__s__get", *(f"WebFetch(domain:{x}.a.example)" for x in "*b")],
        [("mcp__s__get", ""), ("mcp__s__put", ""), ("WebFetch", "https://b.a.example/")],
    ),
}


@pytest.fixture
def repository(home, project):
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", home / "branch"], check=True)
    for directory in SESSION_DIRECTORIES:
        (home / directory).mkdir(exist_ok=True)
    for name in ("review", "review-two"):
        skill = home / ".claude/skills" / name / "SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text("---\nallowed-tools: Bash\n---\n")
    return project


def choose_items(rng, items, max_count):
    return rng.choices(items, k=rng.randint(1, max_count))


def write_layout(home, rng, topic):
    """Write random settings. Most files are empty, or other copies would mask a wrong removal."""
    layout = {}
    for name, scope in SCOPE_BY_FILE.items():
        permissions = {kind: [] for kind in (*RULE_KINDS, DIRECTORY_KEY)}
        content = {"permissions": permissions}
        if name.startswith("project/.claude") or rng.random() < 0.25:
            permissions[topic.key] += choose_items(rng, topic.entries, 4)
        if rng.random() < 0.1:
            permissions["allow"] += choose_items(rng, UNRELATED_ENTRIES, 2)
        if topic.key == "allow" and rng.random() < 0.1:
            permissions[rng.choice(["ask", "deny"])] += choose_items(rng, topic.entries, 3)
        if rng.random() < 0.12:
            content |= rng.choice(MANAGED) if scope == "managed" else INVALID_SETTING
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(content))
        layout[name] = content
    trust = {str(home / "project"): {"hasTrustDialogAccepted": rng.random() < 0.8}}
    (home / ".claude/.claude.json").write_text(json.dumps({"projects": trust}))
    return layout


def apply_prune(workspace, scope, directories):
    """Return the workspace after `prune --yes`, and the findings that it applied."""
    calls = [
        ToolCall(directory, "Bash", "ls", directory, "s", 0, "", "ran", "", directory)
        for directory in directories
    ]
    files = prune_project(workspace, PruneOptions(History(calls, 1, 0), scope))
    applied = select_applicable_findings([finding for file in files for finding in file.findings])
    return workspace.assume_changes(plan_finding_changes(applied)), applied


def compute_verdicts(workspace, calls):
    results = {}
    for mode in ("default", "auto"):
        client = workspace.assume_mode(mode).client
        results |= {(mode, call): client.evaluate_call(*call).verdict for call in calls}
    return results


def iter_workspaces(workspace, home, history):
    """Yield each workspace in which the verdicts must be preserved."""
    # That includes directories with settings, and without a history every directory.
    directories = {*history, "project", "project/web", "branch"} if history else SESSION_DIRECTORIES
    for directory in [*sorted(directories), "another project"]:
        yield workspace.assume_directory(str(home / directory))
    yield workspace.select_team_settings()


@pytest.mark.parametrize("name", TOPICS)
def test_pruning_preserves_verdicts_and_is_idempotent(home, repository, name):
    topic = TOPICS[name]
    removed = 0
    for seed in range(LAYOUTS_PER_TOPIC):
        rng = random.Random(f"{name} {seed}")
        layout = write_layout(home, rng, topic)
        scope = rng.choice(["local", "local", "local", "project", "user"])
        history = rng.sample(SESSION_DIRECTORIES, k=rng.randint(0, 2))
        directories = [str(home / directory) for directory in history]
        before = Workspace(str(repository))
        after, applied = apply_prune(before, scope, directories)
        if not applied:
            continue
        removed += len(applied)

        expected = before.assume_rules(
            removed=[finding.rule for finding in applied if finding.kind == "one-off"]
        )
        for old, new in zip(
            iter_workspaces(expected, home, history),
            iter_workspaces(after, home, history),
            strict=True,
        ):
            assert compute_verdicts(new, topic.calls) == compute_verdicts(old, topic.calls), (
                seed,
                new.start,
            )
        assert_only_removals(home, layout, after, scope)
        assert apply_prune(after, scope, directories)[1] == []
    assert removed


def assert_only_removals(home, layout, after, scope):
    """Assert that order is preserved, and an ask or deny is removed only if duplicate or dead."""
    for name, content in layout.items():
        updated = after.overrides.contents.get(str((home / name).resolve()), content)
        assert updated == content or SCOPE_BY_FILE[name] == scope
        for kind in RULE_KINDS:
            old, new = content["permissions"][kind], updated["permissions"][kind]
            remaining = iter(old)
            assert all(entry in remaining for entry in new)
            lost = set(old) - set(new)
            assert lost.isdisjoint([7, "// note"])
            assert kind == "allow" or all(entry.startswith("Write(") for entry in lost)
