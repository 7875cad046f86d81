"""`review --base` on everything but the rules: other keys, and other files."""

import json
from collections import Counter

import pytest

from tests.settings_files import get_settings_path, read_permissions
from tests.team.fixtures import (
    ADD,
    ADD_GUARDS,
    commit_all,
    read_decisions,
    run_git,
    write_decisions,
    write_proposal,
    write_team_file,
)
from tests.transcripts import write_session

SECRET = "q7Zp2LxV9mKd4RtY8wBn3HcJ"
COMMAND_HOOK = {"type": "command", "command": "./run.sh"}
DENY_SETTINGS = {"permissions": {"deny": ["Bash(rm *)"]}}
ALLOW_ALL_SETTINGS = {"permissions": {"allow": ["Bash(*)"]}}


def write_json(project, path, content):
    (project / path).parent.mkdir(parents=True, exist_ok=True)
    (project / path).write_text(json.dumps(content, indent=2))


def change_team_file(project, old, new):
    write_team_file(project, old)
    commit_all(project)
    write_team_file(project, new)


def run_review(allowminer, *extra_flags):
    return allowminer("review", "--base", "main", *extra_flags)


def list_failing_findings(allowminer):
    findings = run_review(allowminer, "--format", "json").json["findings"]
    return [
        (finding["file"], finding["change"], finding["entry"])
        for finding in findings
        if finding["fails"]
    ]


def build_sandbox_settings(**members):
    return {"sandbox": members}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, build_sandbox_settings(excludedCommands=["*"])),
        (
            build_sandbox_settings(excludedCommands=["docker"]),
            build_sandbox_settings(excludedCommands=["docker", "bash"]),
        ),
        ({}, build_sandbox_settings(enabled=False)),
        ({}, build_sandbox_settings(enableWeakerNestedSandbox=True)),
        ({}, build_sandbox_settings(network={"allowedDomains": ["*"]})),
        ({}, build_sandbox_settings(network={"allowUnixSockets": ["/var/run/docker.sock"]})),
        ({}, build_sandbox_settings(network={"httpProxyPort": 8080})),
        ({}, build_sandbox_settings(filesystem={"allowWrite": ["~"]})),
        (build_sandbox_settings(filesystem={"denyRead": ["~/.ssh"]}), {}),
        (
            build_sandbox_settings(network={"deniedDomains": ["a.example"]}),
            build_sandbox_settings(network={}),
        ),
        (build_sandbox_settings(failIfUnavailable=True), {}),
        ({}, build_sandbox_settings(aKeyOfNextYear=True)),
        ({}, {"apiKeyHelper": "./key.sh"}),
        ({"apiKeyHelper": "./key.sh"}, {"apiKeyHelper": "./other.sh"}),
        ({}, {"awsAuthRefresh": "./run.sh"}),
        ({}, {"otelHeadersHelper": "./run.sh"}),
        ({}, {"statusLine": COMMAND_HOOK}),
        ({}, {"fileSuggestion": COMMAND_HOOK}),
        ({}, {"enabledPlugins": {"a@b": True}}),
        ({}, {"extraKnownMarketplaces": {"b": {"source": {"source": "github", "repo": "a/b"}}}}),
        ({}, {"mcpServers": {"db": {"command": "npx", "args": ["db"]}}}),
        ({}, {"enabledMcpjsonServers": ["db"]}),
        ({"disabledMcpjsonServers": ["db"]}, {}),
        ({"allowedHttpHookUrls": []}, {}),
        ({}, {"env": {"ANTHROPIC_BASE_URL": "https://a.example"}}),
        ({}, {"env": {"https_proxy": "a.example"}}),
        ({}, {"env": {"NODE_OPTIONS": "--require ./a.js"}}),
        ({}, {"env": {"BASH_ENV": "a.sh"}}),
        ({}, {"env": {"NODE_ENV": "production"}}),
        ({}, {"env": {"DEBUG": "$(id)"}}),
        ({}, {"env": {"OUR_OWN": "1"}}),
        ({"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}}, {}),
        ({}, {"env": {"GITHUB_TOKEN": SECRET}}),
        ({}, {"aKeyOfNextYear": "./run.sh"}),
        ({}, {"sandbox.enabled": True}),
        ({}, {"permissions": {"aKeyOfNextYear": True}}),
    ],
)
def test_a_change_that_runs_code_or_widens_access_needs_a_reason(allowminer, project, old, new):
    change_team_file(project, old, new)
    assert len(list_failing_findings(allowminer)) == 1
    assert run_review(allowminer, "--reason", "Agreed.", "--yes").code == 0
    assert run_review(allowminer).out.startswith("Passes, but only by the team's reason")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"model": "opus", "includeCoAuthoredBy": False, "cleanupPeriodDays": 60}),
        ({}, {"env": {"BASH_DEFAULT_TIMEOUT_MS": "300000", "NO_COLOR": "1", "NODE_ENV": "test"}}),
        ({}, build_sandbox_settings(enabled=True, filesystem={"denyRead": ["~/.ssh"]})),
        (
            build_sandbox_settings(excludedCommands=["a", "b"]),
            build_sandbox_settings(excludedCommands=["b"]),
        ),
        ({"statusLine": COMMAND_HOOK, "enabledPlugins": {"a@b": True}}, {}),
        ({"apiKeyHelper": "./key.sh"}, {"apiKeyHelper": "./key.sh", "model": "opus"}),
    ],
)
def test_a_safe_or_stricter_change_passes(allowminer, project, old, new):
    change_team_file(project, old, new)
    assert run_review(allowminer).out.startswith("Passes. Since main")


def test_a_reason_holds_for_one_value(allowminer, project):
    change_team_file(project, {}, {"apiKeyHelper": "./key.sh"})
    [finding] = run_review(allowminer, "--format", "json").json["findings"]
    assert run_review(allowminer, "--accept", finding["name"], "--reason", "Ours.", "-y").code == 0
    write_team_file(project, {"apiKeyHelper": "./other.sh"})
    assert run_review(allowminer).code == 1


def test_reasons_that_version_0_2_recorded_still_hold(allowminer, project):
    change_team_file(
        project, {}, {"disableAllHooks": True, "hooks": {"Stop": [{"hooks": [COMMAND_HOOK]}]}}
    )
    names = ["change disableAllHooks", "add hook 9190db6ea986a7e0"]
    write_decisions(
        project, *({"change": name, "decision": "accepted", "reason": "R"} for name in names)
    )
    assert run_review(allowminer).code == 0


@pytest.mark.parametrize("output_format", ["table", "json", "markdown", "sarif"])
@pytest.mark.parametrize(
    "settings",
    [
        {"env": {"GITHUB_TOKEN": SECRET}},
        {"env": {"ANTHROPIC_MODEL": f"sk-ant-api03-{SECRET}"}},
        {"mcpServers": {"a": {"url": "https://a.example", "headers": {"X-Api-Key": SECRET}}}},
        {"mcpServers": {"a": {"command": "a", "args": ["--token", SECRET]}}},
    ],
)
def test_a_secret_is_reported_but_never_printed(allowminer, project, settings, output_format):
    change_team_file(project, {}, settings)
    first = run_review(allowminer, "--format", output_format)
    second = run_review(allowminer, "--format", output_format, "--reason", "It is public.", "--yes")
    assert (first.code, "holds a secret" in first.out) == (1, True)
    assert SECRET not in f"{first}{second}{read_decisions(project)}"


@pytest.mark.parametrize("directory", ["", "web/", "my app/a/"])
def test_every_settings_file_is_judged(allowminer, project, directory):
    write_json(project, f"{directory}.claude/settings.json", DENY_SETTINGS)
    commit_all(project)
    write_json(project, f"{directory}.claude/settings.json", {})
    write_json(project, f"{directory}.mcp.json", {"mcpServers": {"db": {"command": "./db"}}})
    assert list_failing_findings(allowminer) == [
        (f"{directory}.claude/settings.json", "remove deny", "Bash(rm *)"),
        (f"{directory}.mcp.json", "change", "mcpServers.db"),
    ]
    results = run_review(allowminer, "--format", "sarif").json["runs"][0]["results"]
    uri = results[1]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert uri == f"{directory}.mcp.json".replace(" ", "%20")
    assert run_review(allowminer, "--reason", "Agreed.", "--yes").code == 0
    assert len(read_decisions(project / directory)) == 2


def test_a_reason_for_one_file_does_not_excuse_another(allowminer, project):
    change_team_file(project, {}, ALLOW_ALL_SETTINGS)
    run_review(allowminer, "--reason", "Agreed.", "--yes")
    write_json(project, "web/.claude/settings.json", ALLOW_ALL_SETTINGS)
    write_json(project, "web/.Claude/Settings.json", ALLOW_ALL_SETTINGS)
    assert {file.lower() for file, _, _ in list_failing_findings(allowminer)} == {
        "web/.claude/settings.json"
    }


def test_a_local_file_counts_only_once_it_is_tracked(allowminer, project):
    commit_all(project)
    local = ".claude/settings.local.json"
    write_json(project, local, ALLOW_ALL_SETTINGS)
    assert run_review(allowminer).code == 0
    run_git(project, "add", "-f", local)
    assert list_failing_findings(allowminer) == [
        (local, "add allow", "Bash(*)"),
        (local, "track", local),
    ]


def test_a_link_cannot_hide_a_file(allowminer, home, project):
    commit_all(project)
    write_json(project, "config/settings.local.json", ALLOW_ALL_SETTINGS)
    (project / ".claude").symlink_to("config")
    run_git(project, "add", "-Af")
    assert (".claude/settings.local.json", "add allow", "Bash(*)") in list_failing_findings(
        allowminer
    )
    (project / ".mcp.json").symlink_to(home / "elsewhere.json")
    run_git(project, "add", "-Af")
    assert "a link that leads out of the repository" in run_review(allowminer).err


def test_a_template_that_was_never_json_is_ignored_until_it_changes(allowminer, project):
    template = project / "template/.claude/settings.json"
    template.parent.mkdir(parents=True)
    template.write_text("{{ rules }}")
    commit_all(project)
    assert run_review(allowminer).code == 0
    template.write_text("{{ other }}")
    assert run_review(allowminer).code == 2


INVALID_SETTINGS = [
    ("cleanupPeriodDays", {"cleanupPeriodDays": 0, **DENY_SETTINGS}),
    ("model", {"model": 5, **DENY_SETTINGS}),
    ("permissions.allow", {"permissions": {"allow": "Bash(ls)", "deny": ["Bash(rm *)"]}}),
]


@pytest.mark.parametrize(("key", "settings"), INVALID_SETTINGS)
def test_a_change_that_makes_the_client_skip_a_file_fails(allowminer, project, key, settings):
    change_team_file(project, DENY_SETTINGS, settings)
    result = run_review(allowminer)
    assert (result.code, f"Needs a fix\ninvalid value of {key}\n" in result.out) == (1, True)
    assert run_review(allowminer, "--reason", "Agreed.", "--yes").code == 2
    assert run_review(allowminer, "--format", "sarif").code == 1
    commit_all(project)
    assert run_review(allowminer).code == 1


def test_repairing_a_skipped_file_activates_its_allow_rules(allowminer, project):
    change_team_file(project, {"model": 5, **ALLOW_ALL_SETTINGS}, ALLOW_ALL_SETTINGS)
    assert list_failing_findings(allowminer) == [(".claude/settings.json", "add allow", "Bash(*)")]


@pytest.mark.parametrize(("key", "settings"), INVALID_SETTINGS)
def test_nothing_is_written_into_a_skipped_file(allowminer, home, project, key, settings):
    before = write_team_file(project, settings).read_bytes()
    write_session(home, project, ["cargo test"] * 3)
    for command in (["propose"], ["review", write_proposal(home, "a", "Bash(cargo test *)")]):
        result = allowminer(*command, "--yes")
        assert (result.code, f'"{key}"' in result.err) == (2, True)
    assert get_settings_path(project, "project").read_bytes() == before


@pytest.mark.parametrize("output_format", ["table", "markdown", "json"])
def test_the_report_accounts_for_every_entry_in_the_diff(allowminer, project, output_format):
    fetch, fetch_guard = "Bash(git fetch *)", "Bash(git fetch* --upl*)"
    old = {"allow": [fetch, "Bash(done)", "Bash(tsc:*)", "A", "A"], "ask": [fetch_guard]}
    new = {"allow": [ADD, "Bash(tsc *)", "A"], "ask": [*ADD_GUARDS, "Bash(make *)"]}
    change_team_file(project, {"permissions": old}, {"permissions": new})
    before, after = (Counter(lists["allow"] + lists["ask"]) for lists in (old, new))
    result = run_review(allowminer, "--format", output_format)
    entries = set((before - after) + (after - before)) - {"Bash(tsc:*)"}
    assert (result.code, [entry for entry in entries if entry not in result.out]) == (0, [])
    assert "stages ignored files" in result.out
    assert read_permissions(project, "project") == new


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", [{}, {"indent": "\t"}, {"separators": (" ,\r\n ", " : ")}])
def test_sarif_marks_the_entry_in_any_layout(allowminer, project, encoding, layout):
    commit_all(project)
    settings = {
        "language": "\U0001f600",
        **build_sandbox_settings(excludedCommands=["a", "b"]),
        "agent": "x",
    }
    text = json.dumps(settings, ensure_ascii=False, **layout)
    write_team_file(project, {}).write_bytes(text.encode(encoding))
    region_texts = []
    for result in run_review(allowminer, "--format", "sarif").json["runs"][0]["results"]:
        region = result["locations"][0]["physicalLocation"]["region"]
        line = text.splitlines()[region["startLine"] - 1]
        region_texts.append(line[region["startColumn"] - 1 : region["endColumn"] - 1])
    assert region_texts == ['"a"', '"b"', '"agent"', '"language"']
