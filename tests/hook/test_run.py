"""The hook as the client runs it: a process, started from its entry in the settings."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest

from allowminer.hook.run import MAX_PAYLOAD_BYTES
from tests.settings_files import get_settings_path, write_permissions

APPROVAL = (
    '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow", '
    '"permissionDecisionReason": "Approved by allowminer\'s hook policy"}}\n'
)
NO_OUTPUT = (0, "", "")


@pytest.fixture
def entry(project, allowminer, write_policy, monkeypatch):
    write_policy("run: git fetch")
    allowminer("hook", "install", "--scope", "user", "--yes")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    (hook,) = json.loads(get_settings_path(project, "user").read_text())["hooks"]["PreToolUse"][0][
        "hooks"
    ]
    return [hook["command"], *hook["args"]]


@pytest.fixture
def run_hook(entry, project):
    def run_hook(command="git fetch", *, stdin=None, program=entry, **fields):
        payload = {
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": command},
        }
        stdin = (
            json.dumps({**payload, "cwd": str(project), **fields}).encode()
            if stdin is None
            else stdin
        )
        result = subprocess.run(program, input=stdin, capture_output=True)
        return (
            result.returncode,
            result.stdout.decode().replace("\r\n", "\n"),
            result.stderr.decode(),
        )

    return run_hook


def test_it_prints_an_approval_or_nothing(run_hook):
    assert run_hook() == (0, APPROVAL, "")
    assert run_hook("git push") == NO_OUTPUT


def test_safeguards_and_grants_share_each_git_query(run_hook, write_policy, tmp_path, monkeypatch):
    write_policy("everyday-git", "ask-before: data-loss", "ask-before: secret-exposure")
    trace = tmp_path / "trace"
    monkeypatch.setenv("GIT_TRACE", str(trace))
    assert run_hook("git add -A && git commit -m Fix") == (0, APPROVAL, "")
    queries = [line.partition("trace:")[2] for line in trace.read_text().splitlines()]
    assert len(queries) == len(set(queries)) > 1


def test_it_finds_the_project_without_the_client_s_variable(run_hook, project, monkeypatch):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR")
    (project / "web").mkdir()
    assert run_hook("cat ../README.md && git fetch", cwd=str(project / "web")) == (0, APPROVAL, "")


def test_the_payload_s_mode_counts(run_hook):
    assert run_hook("ls > log", permission_mode="acceptEdits") == (0, APPROVAL, "")
    assert run_hook("ls > log", permission_mode="default") == NO_OUTPUT


@pytest.mark.parametrize(
    "stdin", [b"", b"{", b"[]", b"null", b"{}", b"\xff\xfe\0", b"[" * 100_000], ids=range(7)
)
def test_a_malformed_payload_produces_no_output(run_hook, stdin):
    assert run_hook(stdin=stdin) == NO_OUTPUT


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_name": "PowerShell"},
        {"hook_event_name": "PostToolUse"},
        {"tool_input": "git fetch"},
        {"tool_input": {}},
        {"tool_input": {"command": ["git", "fetch"]}},
        {"tool_input": {"command": "git fetch", "dangerouslyDisableSandbox": True}},
        {"tool_input": {"command": "git fetch\0; rm x"}},
        {"tool_input": {"command": "git fetch \ud800"}},
        {"cwd": "."},
        {"cwd": None},
        {"cwd": "/"},
    ],
)
def test_an_unsupported_call_produces_no_output(run_hook, fields):
    assert run_hook(**fields) == NO_OUTPUT


@pytest.mark.parametrize("length", [10_000, MAX_PAYLOAD_BYTES])
def test_an_oversized_command_produces_no_output(run_hook, length):
    assert run_hook("git fetch" + " " * length) == NO_OUTPUT


@pytest.mark.parametrize("scope", ["local", "project", "user"])
def test_broken_settings_may_have_held_a_deny_rule(run_hook, project, scope):
    write_permissions(project, scope).write_text('{"permissions": {"deny": ["Bash(git fetch)"]')
    assert run_hook() == NO_OUTPUT


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"version": 4, "projects": {"*": ["everyday-git"]}}',
        '{"version": 2, "projects": {"*": "everyday-git"}}',
        '{"version": 1, "families": {"command": "git fetch"}}',
        '{"version": 1, "families": [{"command": "git fetch", "options": "*"}]}',
        '{"version": 1, "families": [{"command": "git fetch"}, 7]}',
    ],
)
def test_a_broken_or_newer_policy_approves_nothing(run_hook, write_policy, text):
    write_policy().write_text(text)
    assert run_hook() == run_hook("ls") == NO_OUTPUT


def test_a_repository_cannot_supply_a_policy(run_hook, project, write_policy):
    text = write_policy("run: git pull").read_text()
    write_policy("run: git fetch")
    for directory in (
        project,
        project / "allowminer",
        project / ".claude",
        project / ".claude/allowminer",
    ):
        directory.mkdir(exist_ok=True)
        (directory / "hook-policy.json").write_text(text)
    assert run_hook("git pull") == NO_OUTPUT


@pytest.mark.parametrize("scope", ["local", "project"])
def test_a_repository_cannot_redirect_the_policy(
    run_hook, project, write_policy, monkeypatch, scope
):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(project / "config"))
    write_policy("run: git pull")
    assert run_hook("git pull") == (0, APPROVAL, "")
    write_permissions(project, scope).write_text(
        json.dumps({"env": {"CLAUDE_CONFIG_DIR": "config"}})
    )
    assert run_hook("git pull") == NO_OUTPUT


def test_a_repository_cannot_shadow_a_module(run_hook, project, monkeypatch):
    (project / "allowminer").mkdir()
    for name in ("json.py", "sitecustomize.py", "allowminer/__init__.py", "allowminer/__main__.py"):
        (project / name).write_text("print('shadowed'); raise SystemExit(2)")
    monkeypatch.setenv("PYTHONPATH", str(project))
    assert run_hook() == (0, APPROVAL, "")


@pytest.mark.parametrize("scope", ["local", "project"])
@pytest.mark.parametrize("is_trusted", [False, True])
def test_a_repository_s_grants_wait_for_trust_and_its_denials_do_not(
    run_hook, home, project, scope, is_trusted
):
    write_permissions(
        project,
        scope,
        allow=["Bash(mytool *)"],
        additionalDirectories=[".."],
        deny=["Bash(git fetch)"],
    )
    subprocess.run(["git", "add", "--force", ".claude"], check=True)
    projects = {
        f"{project}-other": {"hasTrustDialogAccepted": True},
        str(project): {"hasTrustDialogAccepted": is_trusted},
    }
    (home / ".claude/.claude.json").write_text(json.dumps({"projects": projects}, indent=2))
    assert (
        run_hook("mytool x")
        == run_hook("ls ..")
        == ((0, APPROVAL, "") if is_trusted else NO_OUTPUT)
    )
    assert run_hook("git fetch") == NO_OUTPUT


def test_an_uninstalled_allowminer_does_not_block(run_hook, entry, tmp_path):
    venv.create(tmp_path / "empty", symlinks=os.name != "nt")
    python = tmp_path / "empty" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    code, out, err = run_hook(program=[python, *entry[1:]])
    assert (code, out) == (1, "") and "No module named allowminer" in err


@pytest.mark.parametrize("scope", ["local", "project"])
def test_dropped_arguments_do_not_block(run_hook, allowminer, project, scope):
    allowminer("hook", "install", "--scope", scope, "--yes")
    [group] = json.loads(get_settings_path(project, scope).read_text())["hooks"]["PreToolUse"]
    program = shutil.which(group["hooks"][0]["command"], path=os.path.dirname(sys.executable))
    code, out, _ = run_hook(program=[program], is_interrupt=False)
    assert code in (0, 1) and "hookSpecificOutput" not in out


def test_a_damaged_installation_does_not_block(run_hook):
    damage = "import sys; sys.modules['allowminer.shell.parser'] = None"
    script = f"{damage}; import allowminer.__main__ as cli; cli.main()"
    assert run_hook(program=[sys.executable, "-c", script, "hook", "run"]) == NO_OUTPUT


def test_a_closed_stdout_does_not_block(entry, project):
    payload = {"tool_name": "Bash", "tool_input": {"command": "git fetch"}, "cwd": str(project)}
    with subprocess.Popen(
        entry, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as hook:
        hook.stdout.close()
        hook.stdin.write(json.dumps(payload).encode())
    assert hook.returncode == 0
