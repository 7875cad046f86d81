import json
import subprocess
from pathlib import Path

import pytest

from allowminer import config_paths
from allowminer.claude_code.permissions import sandbox
from allowminer.claude_code.settings.files import read_settings
from allowminer.claude_code.settings.repository import (
    find_repository_settings,
    find_settings_directories,
)
from allowminer.claude_code.settings.trust import find_untrusted_files
from allowminer.workspace import Workspace
from tests.settings_files import write_permissions


def list_effective_rules(root):
    return [
        (rule.source.scope, rule.kind, rule.text)
        for rule in read_settings(str(root)).build_permissions().rules
    ]


def write_managed(name, data):
    path = Path(config_paths.get_managed_dir(), name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def test_every_scope_is_loaded(project):
    write_managed("managed-settings.json", {"permissions": {"deny": ["Bash(a)"]}})
    write_managed("managed-settings.d/10-more.json", {"permissions": {"ask": ["Bash(b)"]}})
    write_managed("managed-settings.d/.hidden.json", {"permissions": {"ask": ["Bash(hidden)"]}})
    for scope in ("local", "project", "user"):
        write_permissions(project, scope, allow=[f"Bash({scope})", 7, "Bash(broken"])
    assert list_effective_rules(project) == [
        ("managed", "ask", "Bash(b)"),
        ("managed", "deny", "Bash(a)"),
        *((scope, "allow", f"Bash({scope})") for scope in ("local", "project", "user")),
    ]


def test_managed_settings_can_disable_other_scopes(project):
    write_managed("managed-settings.json", {"allowManagedPermissionRulesOnly": True})
    write_permissions(project, allow=["Bash(a)"], deny=["Bash(b)"])
    assert list_effective_rules(project) == []


def test_a_repository_cannot_choose_bypass_mode(project):
    write_permissions(project, "project", defaultMode="bypassPermissions")
    write_permissions(project, "user", defaultMode="acceptEdits")
    assert read_settings(str(project)).build_permissions().mode == "acceptEdits"


def test_manual_is_the_default_mode_and_overrides_a_lower_file(project):
    write_permissions(project, defaultMode="manual")
    write_permissions(project, "user", defaultMode="acceptEdits")
    assert read_settings(str(project)).build_permissions().mode == "default"


def test_a_worktree_saves_in_its_main_checkout(project, home):
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "x"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", home / "tree"], check=True)
    assert read_settings(str(home / "tree")).get_file("local").source.path == str(
        project / ".claude/settings.local.json"
    )


def write_json(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


@pytest.mark.parametrize(
    ("data", "key", "message"),
    [
        ({"cleanupPeriodDays": 0}, "cleanupPeriodDays", "must be a whole number above 0"),
        ({"cleanupPeriodDays": True}, "cleanupPeriodDays", "must be a whole number above 0"),
        ({"tui": ["default"]}, "tui", 'must be "default" or "fullscreen"'),
        ({"statusLine": {"type": "command"}}, "statusLine.command", "is missing"),
        (
            {"sandbox": {"network": {"allowedDomains": ["a.example", 5]}}},
            "sandbox.network.allowedDomains.1",
            "must be a string",
        ),
    ],
)
def test_a_skipped_file_names_the_key_and_keeps_only_its_restrictions(project, data, key, message):
    valid_data = {
        "disableAllHooks": True,
        "permissions": {"deny": ["Bash(a)"], "defaultMode": "plan"},
    }
    write_json(project / ".claude/settings.json", {**data, **valid_data})
    settings = read_settings(str(project))
    file = settings.get_file("project")
    assert settings.skipped_files == [file]
    assert file.invalid_key == key
    assert file.skip_reason.endswith(f'except its deny and ask rules, because "{key}" {message}.')
    assert settings.get_value("disableAllHooks") is None
    assert list_effective_rules(project) == [("project", "deny", "Bash(a)")]
    assert settings.build_permissions().mode == "default"


def test_a_skipped_file_stays_skipped_in_an_untrusted_directory(project, home):
    write_json(home / ".claude.json", {})
    permissions = {"additionalDirectories": [5], "defaultMode": "plan"}
    write_json(project / ".claude/settings.json", {"permissions": permissions})
    assert Workspace(str(project)).permissions.mode == "default"


def test_an_invalid_restriction_makes_the_client_skip_the_whole_file(project):
    write_json(
        project / ".claude/settings.json", {"permissions": {"deny": ["Bash(a)"], "ask": "x"}}
    )
    assert list_effective_rules(project) == []
    assert "this whole file" in read_settings(str(project)).get_file("project").skip_reason


def test_values_merge_across_files(project, home):
    user = {"enabled": True, "excludedCommands": ["a", "b"]}
    write_json(home / ".claude/settings.json", {"sandbox": user})
    local = {"enabled": False, "excludedCommands": ["b", "c"]}
    write_json(
        project / ".claude/settings.local.json", {"sandbox": local, "allowManagedHooksOnly": True}
    )
    settings = read_settings(str(project))
    assert settings.get_value("sandbox") == {"enabled": False, "excludedCommands": ["a", "b", "c"]}
    assert settings.get_value("sandbox.enabled") is False
    assert settings.get_value("allowManagedHooksOnly") is None


def test_only_the_team_file_waits_for_trust_while_the_local_file_is_untracked(project, home):
    write_json(home / ".claude.json", {"projects": {str(home): {"hasTrustDialogAccepted": True}}})
    for scope in ("local", "project"):
        write_permissions(project, scope, allow=["Bash(a)"])
    settings = read_settings(str(project))
    assert find_untrusted_files(settings) == [settings.get_file("project")]


def test_every_settings_file_of_a_repository_is_found(project, home):
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "x"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", home / "tree"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", ".claude/worktrees/inner"], check=True)
    subprocess.run(["git", "init", "-q", "other-repository"], check=True)
    (project / ".gitignore").write_text("node_modules/\nsettings.local.json\napi/.claude/\n")
    expected = [
        project / ".claude/settings.json",
        project / "api/.claude/settings.json",
        project / "new folder/é/.claude/settings.local.json",
        project / "web/.claude/settings.local.json",
        project / "web/.claude/settings.json",
        project / ".claude/worktrees/inner/.claude/settings.json",
        home / "tree/web/.claude/settings.json",
    ]
    others = ["node_modules/x/.claude/settings.json", "other-repository/.claude/settings.json"]
    for path in [*expected, *(project / other for other in others)]:
        write_json(path, {})
    subprocess.run(["git", "add", "web/.claude/settings.json"], check=True)
    sources = find_repository_settings(str(project / "web"))
    assert [source.path for source in sources] == [str(path) for path in expected]
    assert find_settings_directories(str(project), include_worktrees=False) == [
        str(project / name) for name in ("", "api", "new folder/é", "web")
    ]


def test_the_hosts_that_a_sandboxed_command_reaches(project, home):
    network = {"allowedDomains": ["*.a.example"], "deniedDomains": ["no.a.example"]}
    user = {
        "sandbox": {"enabled": True, "network": network},
        "permissions": {"allow": ["WebFetch(domain:b.example)", "WebFetch"]},
    }
    write_json(home / ".claude/settings.json", user)
    permissions = read_settings(str(project)).build_permissions()
    hosts = ["x.a.example", "no.a.example", "a.example", "B.example", "c.example"]
    reached = [host for host in hosts if sandbox.can_reach_host(host, permissions)]
    assert reached == ["x.a.example", "B.example"]
    assert sandbox.is_retry_unguarded(permissions)
    guarded = permissions.add_rules([sandbox.RETRY_GUARD])
    assert not sandbox.is_retry_unguarded(guarded)
