import json
import os

import pytest

from allowminer import config_paths
from tests.claude_code.cases import RECORDED_CASES
from tests.settings_files import get_settings_path, write_permissions


def test_each_part_is_listed_with_its_rule_and_the_fix(allowminer, project):
    write_permissions(project, "project", allow=["Bash(git add *)"])
    assert allowminer("explain", "git add . && cargo test | tail -3").out == (
        "ask: Prompts.\n\n"
        "  allow  git add .\n         matches allow rule Bash(git add *) in .claude/settings.json\n"
        "  ask    cargo test\n         no rule allows it\n"
        "  allow  tail -3\n         is built in as read-only\n\n"
        "Fix: allow Bash(cargo test *). Risk project: "
        + allowminer("explain", "cargo test").out.partition("Risk project: ")[2]
    )


def test_the_construct_is_named_and_no_useless_rule_is_offered(allowminer, project):
    write_permissions(project, allow=["Bash(printf *)"])
    explanation = allowminer(
        "explain", "--format", "json", "printf '%s' \"$(hostname)\" > out.txt"
    ).json
    assert [part["cause"] for part in explanation["parts"] if part["verdict"] == "ask"] == [
        "shell construct",
        "file write",
    ]
    assert (explanation["verdict"], explanation["fix"]) == ("ask", [])


def test_an_ask_rule_in_another_file_decides(allowminer, project, home):
    write_permissions(project, "user", ask=["Bash(gh *)"])
    write_permissions(project, "project", allow=["Bash(gh run list *)"])
    (part,) = allowminer("explain", "--format", "json", "gh run list").json["parts"]
    assert (part["rule"], part["file"]) == ("Bash(gh *)", str(home / ".claude/settings.json"))


def test_a_deny_can_be_checked_in_ci(allowminer, project):
    write_permissions(project, deny=["Bash(terraform destroy *)"])
    commands = ("terraform destroy -auto-approve", "terraform -chdir=x destroy")
    assert [allowminer("explain", command, "--expect", "deny").code for command in commands] == [
        0,
        1,
    ]


def test_a_dangerous_command_gets_a_reason_and_no_fix(allowminer, project):
    assert (
        "No rule is offered for `git reset`: discards uncommitted changes."
        in allowminer("explain", "git reset --hard").out
    )


def test_batch_prints_a_result_for_every_line_including_invalid_ones(allowminer, project):
    lines = '\ufeff{"command": "ls"}\r\n\nnonsense\n{"command": 7}\n'
    lines += '{"tool": "Read", "input": {"file_path": "/srv/a"}}\n'
    result = allowminer("explain", "--batch", stdin=lines)
    assert [json.loads(line)["verdict"] for line in result.out.splitlines()] == [
        "allow",
        "error",
        "error",
        "ask",
    ]
    assert result.code == 2


@pytest.mark.parametrize("name", ["explain", "allow"])
def test_a_command_without_quotes_is_refused_with_an_example(allowminer, project, name):
    result = allowminer(name, "git", "status")
    assert result.code == 2
    assert f"in quotes, as in: allowminer {name} 'git status'" in result.err


def test_output_is_masked_and_escaped(allowminer, project):
    command = "acme --token abc123xyz '<b>|`x`' \x1b[2J"
    for output_format in ("table", "json", "markdown"):
        output = allowminer("explain", command, "--format", output_format).out
        assert "abc123xyz" not in output
        assert "\x1b" not in output
    assert (
        "`` acme '<b>\\|`x`' ``"
        in allowminer("explain", "acme '<b>|`x`'", "--format", "markdown").out
    )


def test_the_team_s_reason_is_found_under_either_spelling_of_a_rule(allowminer, project):
    write_permissions(project, "project", allow=["Bash(acme *)"])
    decision = {"rule": "Bash(acme:*)", "decision": "accepted", "reason": "Ours."}
    (project / ".claude/allowminer-decisions.json").write_text(
        json.dumps({"version": 1, "decisions": [decision]})
    )
    assert (
        allowminer("explain", "acme run", "--format", "json").json["parts"][0]["team_reason"]
        == "Ours."
    )


TOPICS = ("skipped-file", "start-folder", "skill", "auto-and-bypass")


@pytest.mark.parametrize("case", [case for case in RECORDED_CASES if case.get("topic") in TOPICS])
def test_it_agrees_with_the_client(allowminer, home, project, tmp_path, monkeypatch, case):
    rules = {kind: case[kind] for kind in ("allow", "ask", "deny") if kind in case}
    files = {project / name: text for name, text in case.get("files", {}).items()}
    files[home / ".claude/settings.json"] = json.dumps(case.get("settings", {"permissions": rules}))
    files[tmp_path / "managed/managed-settings.json"] = json.dumps(case.get("managed", {}))
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    session_directory = project / case.get("start", "")
    session_directory.mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(session_directory)
    call = {key: case[key] for key in ("command", "tool", "input") if key in case}
    line = json.dumps(call).replace("/home/dev", str(home))
    explanation = allowminer(
        "explain", "--batch", "--mode", case.get("mode", "default"), stdin=line
    ).json
    verdict = "classifier" if explanation["check"] == "classifier" else explanation["verdict"]
    assert verdict == case["verdict"]


def test_a_skipped_file_is_named_with_its_key_and_its_deny_stays_in_force(allowminer, project):
    path = write_permissions(project, "project")
    path.write_text('{"cleanupPeriodDays": 0, "permissions": {"deny": ["Bash(git log *)"]}}')
    result = allowminer("explain", "git log", "--expect", "deny")
    assert (result.code, "cleanupPeriodDays" in result.err) == (0, True)


def test_a_session_in_a_subdirectory_gets_a_note_on_unloaded_settings(
    allowminer, project, monkeypatch
):
    write_permissions(project, "project", allow=["Bash(npm test *)"])
    (project / "web").mkdir()
    monkeypatch.chdir(project / "web")
    output = allowminer("explain", "npm test").out
    assert output.startswith("ask")
    assert "does not load" in output
    assert allowminer("explain", "npm test", "--project", project).out.startswith("allow")


def test_a_guard_is_reported_with_its_rule_and_its_reason(allowminer, project):
    write_permissions(project, allow=["Bash(git add *)"], ask=["Bash(git add* -f*)"])
    output = allowminer("explain", "git add -f .env").out
    assert "That rule guards Bash(git add *) against a use that " in output


def test_the_approving_grant_is_reported_with_its_description(allowminer, project):
    allowminer("suggest", "--hook", "--yes")
    output = allowminer("explain", "cargo test").out
    assert "Grant `run-checks`: Run this project's tests" in output


@pytest.mark.parametrize("output_format", ["table", "json", "markdown"])
def test_a_secret_is_masked_although_its_part_alone_does_not_show_it(
    allowminer, project, output_format
):
    command = "echo correcthorse | gh auth login --with-token"
    assert "correcthorse" not in allowminer("explain", command, "--format", output_format).out


def test_a_path_rule_s_reason_is_found_under_another_spelling(allowminer, project):
    write_permissions(project, "project", allow=["Edit(./docs/api/**)"])
    decision = {"rule": "Edit(docs/api/**)", "decision": "accepted", "reason": "Generated."}
    record = {"version": 1, "decisions": [decision]}
    (project / ".claude/allowminer-decisions.json").write_text(json.dumps(record))
    assert "Generated." in allowminer("explain", "--tool", "Edit", "docs/api/a.md").out


def test_a_list_of_files_to_read_prompts(allowminer, project):
    assert allowminer("explain", "wc --files0-from=/opt/list", "--expect", "ask").code == 0


def test_with_the_hook_a_grant_is_recommended_and_no_rule(allowminer, project):
    assert "If you accept the risk, allow Bash(npm ci" in allowminer("explain", "npm ci").out
    (project / "package.json").write_text("{}")
    allowminer("suggest", "--hook", "--yes")
    output = allowminer("explain", "npm ci").out
    assert "`install-listed`" in output
    assert "Bash(npm ci" not in output


def run_hook(allowminer, project, command, mode="default", session="own"):
    """Return whether the hook approves `command` at one of the events that it is registered for."""
    payload = {
        "tool_name": "Bash",
        "tool_input": {"command": command},
        "cwd": str(project),
        "permission_mode": mode,
        "session_id": session,
        "permission_suggestions": [],
    }
    events = json.loads(get_settings_path(project).read_text())["hooks"]
    payloads = [json.dumps(payload | {"hook_event_name": event}) for event in events]
    return any(allowminer("hook", "run", stdin=text).out for text in payloads)


@pytest.fixture
def installed_hook(allowminer, project, write_policy):
    write_policy("run-checks", "everyday-git", "temporary-files")
    allowminer("hook", "install", "--yes")


def test_a_granted_part_names_its_grant(allowminer, installed_hook):
    command = "go test ./... && git push origin main"
    explanation = allowminer("explain", command, "--format", "json").json
    assert explanation["verdict"] == "ask" and "go test" not in str(explanation["fix"])
    assert [(part["verdict"], part["cause"], part["grants"]) for part in explanation["parts"]] == [
        ("allow", "hook", ["run-checks"]),
        ("ask", "no rule", []),
    ]
    for output_format in ("table", "markdown"):
        output = allowminer("explain", command, "--format", output_format).out
        assert "run-checks" in output and output.count("no rule allows it") == 1


@pytest.mark.parametrize(
    ("prefix", "expected"),
    [("cd web", "allow"), ("cd /opt", "ask"), ("export DB=shop", "ask"), ("mytool a", "allow")],
)
def test_a_part_is_judged_in_its_context(allowminer, project, installed_hook, prefix, expected):
    (project / "web").mkdir()
    command = f"{prefix} && go test ./... && git push origin main"
    parts = allowminer("explain", command, "--format", "json").json["parts"]
    assert [part["verdict"] for part in parts if part["text"] == "go test ./..."] == [expected]


def test_only_the_calling_session_s_scratchpad_is_approved(
    allowminer, project, installed_hook, temp, monkeypatch
):
    scratchpad = os.path.join(
        config_paths.get_client_temp_dir(),
        config_paths.encode_project_path(str(project)),
        "own/scratchpad",
    )
    command = f"echo a > {scratchpad}/a.txt"
    for session, expected in {"own": "allow", "other": "ask"}.items():
        assert run_hook(allowminer, project, command, session=session) == (expected == "allow")
        assert allowminer("explain", command, "--session", session, "--expect", expected).code == 0
    result = allowminer("explain", command, "--expect", "ask")
    assert result.code == 0 and "--session" in result.out
    assert allowminer("allow", command, "--yes").code == 2
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "own")
    assert allowminer("explain", command, "--expect", "allow").code == 0


OTHER_HOOK = {"PreToolUse": [{"hooks": [{"type": "command", "command": "./check.sh"}]}]}


@pytest.mark.parametrize("mode", ["default", "acceptEdits", "auto", "plan", "dontAsk"])
@pytest.mark.parametrize("has_second_entry", [True, False])
@pytest.mark.parametrize("settings", [{}, {"hooks": OTHER_HOOK}, {"env": {"TMPDIR": "/var/tmp"}}])
def test_it_agrees_with_the_hook(
    allowminer, project, installed_hook, settings, has_second_entry, mode
):
    get_settings_path(project, "project").write_text(json.dumps(settings))
    if not has_second_entry:
        content = json.loads(get_settings_path(project).read_text())
        del content["hooks"]["PermissionRequest"]
        get_settings_path(project).write_text(json.dumps(content))
    explanation = allowminer("explain", "go test ./...", "--mode", mode, "--format", "json").json
    assert (explanation["verdict"] == "allow") == run_hook(
        allowminer, project, "go test ./...", mode
    )
