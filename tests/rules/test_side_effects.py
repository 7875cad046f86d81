"""Commands that configure another agent, skip git hooks, set a CI marker or reach a device."""

import pytest

from allowminer.claude_code.rules import make_rule
from allowminer.workspace import Workspace
from tests.rules.worst_case import compute_verdicts, get_wildcard_rules

AGENT_FILES = [
    ".codex/config.toml",
    ".gemini/settings.json",
    ".opencode/plugin/dist/a.js",
    "web/.cursor/hooks.json",
    "opencode.json",
    "~/.codex/rules/default.rules",
    "~/.config/opencode/agent/a.md",
]


def rate_rule(project, tool, content):
    return Workspace(str(project)).rater.rate_saved_rule(make_rule(tool, content)).risk


@pytest.mark.parametrize("path", AGENT_FILES)
def test_a_write_to_agent_configuration_is_dangerous(project, path):
    assert rate_rule(project, "Bash", f"echo x > {path}") == "dangerous"
    assert rate_rule(project, "Edit", path) == "dangerous"


def test_an_agent_worktree_is_no_configuration(project):
    assert rate_rule(project, "Edit", ".cursor/worktrees/a/src/**") == "project"


@pytest.mark.parametrize(
    ("setting", "risk"),
    [
        ("GITHUB_ACTIONS=true", "project"),
        ("GITLAB_CI=1", "project"),
        ("GITHUB_REF_NAME=main", "project"),
        ("GIT_COMMIT=abc123", "project"),
        ("LDAP_PORT=389", "project"),
        ("LESSON=3", "project"),
        ("GIT_SSH_COMMAND=x", "dangerous"),
        ("LD_PRELOAD=x.so", "dangerous"),
        ("LDFLAGS=-x", "dangerous"),
        ("LESSOPEN=x", "dangerous"),
        ("PERL5LIB=x", "dangerous"),
    ],
)
def test_only_a_whole_prefix_selects_code(project, setting, risk):
    assert rate_rule(project, "Bash", f"{setting} pytest") == risk


@pytest.mark.parametrize(
    "command",
    [
        "flutter test integration_test/a.dart -d PHONE",
        "flutter test ./integration_test",
        "flutter test test/a.dart --device-id=PHONE",
        "fvm flutter test integration_test",
        "flutter -d PHONE test",
        "flutter drive",
        "xcodebuild test -destination 'platform=iOS,name=Phone'",
        "./gradlew :app:deviceCheck",
        "patrol test",
        "maestro test flows",
    ],
)
def test_a_device_test_is_not_safe(project, command):
    assert not Workspace(str(project)).analyzer.rate_text(command).is_safe
    assert compute_verdicts([command], get_wildcard_rules(["flutter test"])) == ["ask"]


def test_a_flutter_unit_test_is_allowed():
    command = "flutter test test/a_test.dart --dart-define=A=1"
    assert compute_verdicts([command], get_wildcard_rules(["flutter test"])) == ["allow"]
