"""The settings that disable the hook, and its interaction with other hooks."""

import json

import pytest

from tests.hook.fixtures import run_git
from tests.settings_files import get_settings_path, write_permissions

OTHER_HOOK = {"type": "command", "command": "./check.sh"}


def make_hook_settings(hook=OTHER_HOOK, matcher="Bash"):
    return {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [hook]}]}}


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def get_events(allowminer, project, write_policy):
    """A function that returns the events at which the hook approves a command."""
    write_policy("everyday-git")
    allowminer("hook", "install", "--yes")

    def get_events(command="git fetch", omitted_key=None, **fields):
        payload = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(project)}
        payload |= {"permission_suggestions": [], **fields}
        payload.pop(omitted_key, None)
        events = []
        for event in ("PreToolUse", "PermissionRequest"):
            stdin = json.dumps({**payload, "hook_event_name": event})
            if out := allowminer("hook", "run", stdin=stdin).out:
                events.append(json.loads(out)["hookSpecificOutput"]["hookEventName"])
        return events

    return get_events


@pytest.fixture
def managed(tmp_path):
    return tmp_path / "managed/managed-settings.json"


def get_status(allowminer):
    return allowminer("hook", "status", "--format", "json").json


def test_only_the_organisation_s_rules_may_allow(
    get_events, allowminer, managed, project, write_policy
):
    write_file(managed, {"allowManagedPermissionRulesOnly": True})
    assert get_events() == get_events("(ls)") == []
    before = write_policy("everyday-git").read_text(), get_settings_path(project).read_text()
    for command in (["hook", "status"], ["hook", "install"], ["suggest", "--hook", "--yes"]):
        assert "allowManagedPermissionRulesOnly" in "".join(allowminer(*command)[1:])
    assert get_status(allowminer)["grants"][0]["grant"] == "everyday-git"
    assert (len(get_status(allowminer)["grants"]), get_settings_path(project).read_text()) == (
        1,
        before[1],
    )
    write_file(
        managed.parent / "managed-settings.d/a.json", {"allowManagedPermissionRulesOnly": False}
    )
    assert get_events() == ["PreToolUse"]


def test_classify_all_shell_is_not_bypassed(get_events, managed, project):
    write_permissions(project, "user", allow=["Bash(mytool *)"])
    assert get_events("(mytool; git fetch)", permission_mode="auto") == ["PreToolUse"]
    write_file(managed, {"autoMode": {"classifyAllShell": True}})
    assert (
        get_events(permission_mode="auto") == get_events("(mytool)", permission_mode="auto") == []
    )
    assert get_events() == ["PreToolUse"]


@pytest.mark.parametrize(
    ("scope", "settings", "expected"),
    [
        ("user", {"disableAllHooks": True}, "turned off"),
        ("managed", {"disableAllHooks": True}, "turned off"),
        ("managed", {"allowManagedHooksOnly": True}, "turned off"),
        ("managed", {"strictPluginOnlyCustomization": ["hooks"]}, "turned off"),
        ("managed", {"strictPluginOnlyCustomization": ["skills"]}, "working"),
        ("user", {"allowManagedHooksOnly": True}, "working"),
        ("user", {"strictPluginOnlyCustomization": ["hooks"]}, "working"),
        ("user", {"disableAllHooks": True, "cleanupPeriodDays": "many"}, "working"),
    ],
)
def test_what_turns_hooks_off(get_events, allowminer, project, managed, scope, settings, expected):
    write_file(managed if scope == "managed" else get_settings_path(project, scope), settings)
    assert get_status(allowminer)["status"] == expected
    verdict = "allow" if expected == "working" else "ask"
    assert allowminer("explain", "git fetch", "--expect", verdict).code == 0


@pytest.mark.parametrize(
    ("scope", "is_tracked", "expected"),
    [("project", False, "turned off"), ("local", True, "turned off"), ("local", False, "working")],
)
def test_a_repository_cannot_turn_hooks_back_on(allowminer, project, scope, is_tracked, expected):
    write_file(get_settings_path(project, "user"), {"disableAllHooks": True})
    write_file(get_settings_path(project, scope), {"disableAllHooks": False})
    allowminer("hook", "install", "--yes")
    if is_tracked:
        run_git("add", "--force", get_settings_path(project, scope))
    assert get_status(allowminer)["status"] == expected


@pytest.mark.parametrize("scope", ["project", "user", "managed"])
@pytest.mark.parametrize(
    "content",
    [
        {"includeCoAuthoredBy": "false", "permissions": {"deny": ["Bash(pytest *)"]}},
        {"sandbox": True, "permissions": {"ask": ["Bash(pytest *)"]}},
        {"permissions": {"deny": ["Bash(pytest *)"], "ask": None}},
        {"permissions": {"deny": "Bash(pytest *)"}},
    ],
)
def test_a_restriction_in_an_invalid_file_holds(
    get_events, allowminer, project, managed, scope, content
):
    write_permissions(project, allow=["Bash(uv run pytest *)"])
    assert get_events("(uv run pytest)") == ["PreToolUse"]
    write_file(managed if scope == "managed" else get_settings_path(project, scope), content)
    assert get_events("(uv run pytest)") == []
    assert get_events() == ["PreToolUse"]


def test_an_invalid_file_restricts_reads_and_auto_mode_and_allows_nothing(get_events, project):
    permissions = {"allow": ["Bash(mytool *)"], "deny": ["Read(notes.txt)"], "ask": 5}
    content = {"permissions": permissions, "autoMode": {"classifyAllShell": True}}
    assert get_events("(cat notes.txt)") == get_events(permission_mode="auto") == ["PreToolUse"]
    write_file(get_settings_path(project, "user"), content)
    assert get_events("(cat notes.txt)") == get_events(permission_mode="auto") == []
    assert get_events("(mytool)") == []


def test_settings_come_from_the_session_directory(get_events, project, monkeypatch):
    write_permissions(project / "web", "project", ask=["Bash(git fetch *)"])
    web = str(project / "web")
    assert get_events(cwd=web) == ["PreToolUse"]
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", web)
    assert get_events(cwd=web) == get_events("cat ../README.md", cwd=web) == []
    assert get_events("git pull", cwd=web) == ["PreToolUse"]


PLUGIN = {
    "settings.json": {"enabledPlugins": {"a@b": True}},
    "plugins/installed_plugins.json": {"plugins": {"a@b": [{"installPath": "../.claude/a"}]}},
}
SKILL = "---\nname: a\nhooks:\n  PreToolUse: []\n---\nText\n"


@pytest.mark.parametrize(
    "files",
    [
        {"settings.json": make_hook_settings()},
        {"settings.json": make_hook_settings(matcher="")},
        {"settings.json": make_hook_settings(matcher="Edit|Bash")},
        {"settings.json": make_hook_settings(matcher="^B.*")},
        {"settings.json": make_hook_settings({"type": "http", "url": "http://localhost:1"})},
        {**PLUGIN, "a/hooks/hooks.json": make_hook_settings()},
        {**PLUGIN, "a/hooks/hooks.json": "{"},
        {**PLUGIN, "a/.claude-plugin/plugin.json": make_hook_settings()},
        {
            **PLUGIN,
            "a/.claude-plugin/plugin.json": {"hooks": "./h.json"},
            "a/h.json": make_hook_settings(),
        },
        {
            "skills/a/.claude-plugin/plugin.json": {},
            "skills/a/hooks/hooks.json": make_hook_settings(),
        },
        {"skills/a/SKILL.md": SKILL},
        {"agents/team/a.md": SKILL},
    ],
)
def test_beside_another_hook_it_waits_for_the_command_that_will_run(get_events, home, files):
    assert get_events() == ["PreToolUse"]
    for name, content in files.items():
        write_file(home / ".claude" / name, content)
    assert get_events() == ["PermissionRequest"]


@pytest.mark.parametrize(
    "files",
    [
        {"settings.json": make_hook_settings(matcher="Edit|Write")},
        {"settings.json": make_hook_settings({**OTHER_HOOK, "async": True})},
        {"settings.json": {"hooks": {"PostToolUse": make_hook_settings()["hooks"]["PreToolUse"]}}},
        {
            **PLUGIN,
            "settings.json": {"enabledPlugins": {"a@b": False}},
            "a/hooks/hooks.json": make_hook_settings(),
        },
        {"skills/a/SKILL.md": "---\nname: a\n---\nHow to write a PreToolUse hook\n"},
    ],
)
def test_a_hook_that_cannot_change_the_command_makes_no_difference(get_events, home, files):
    for name, content in files.items():
        write_file(home / ".claude" / name, content)
    assert get_events() == ["PreToolUse"]


def test_at_the_prompt_it_overrules_nothing(get_events, project):
    write_file(get_settings_path(project, "user"), make_hook_settings())
    assert get_events(omitted_key="permission_suggestions") == []
    for mode in ("auto", "plan", "bypassPermissions", "dontAsk"):
        assert get_events(permission_mode=mode) == []
    assert get_events("ls > .git/config", permission_mode="acceptEdits") == []
    write_permissions(project, "project", ask=["Bash(git fetch *)"])
    assert get_events() == []


def test_a_missing_permission_request_entry_is_added(get_events, allowminer, project):
    write_file(get_settings_path(project, "user"), make_hook_settings())
    settings = json.loads(get_settings_path(project).read_text())
    del settings["hooks"]["PermissionRequest"]
    write_file(get_settings_path(project), settings)
    result = allowminer("hook", "status")
    assert result.code == 1 and "approves nothing" in " ".join(result.out.split())
    allowminer("suggest", "--hook", "--yes")
    assert allowminer("hook", "status").code == 0
