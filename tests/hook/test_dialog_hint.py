"""The hint for the permission dialog, which changes `description` and decides nothing."""

import json
import subprocess
import sys

import pytest

from tests.settings_files import get_settings_path, write_permissions

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there is no hint on Windows")
FIX_COMMAND = "allowminer allow --last"


@pytest.fixture
def get_answer(allowminer, project, write_policy, monkeypatch):
    """A function that returns the hook's answer in a stub client, started with `client_flags`."""
    write_policy("run: git fetch", "never-run: cargo test")
    allowminer("hook", "install", "--yes")
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")

    def get_answer(command, *, mode="default", client_flags=(), **input_fields):
        payload = {
            "tool_name": "Bash",
            "tool_input": {"command": command, **input_fields},
            "cwd": str(project),
            "permission_mode": mode,
        }
        stub_client = [sys.executable, "-c", "import sys; sys.stdin.read()", *client_flags]
        with subprocess.Popen(stub_client, stdin=subprocess.PIPE) as client:
            monkeypatch.setenv("CLAUDE_PID", str(client.pid))
            output = allowminer("hook", "run", stdin=json.dumps(payload)).out
        return json.loads(output)["hookSpecificOutput"] if output else None

    return get_answer


@pytest.mark.parametrize("mode", ["default", "acceptEdits"])
def test_only_the_description_changes(get_answer, mode):
    fields = {"timeout": 5000, "run_in_background": False, "later_field": {"a": [1.5, None]}}
    answer = get_answer(" mytool list\n", mode=mode, description="List jobs", **fields)
    description = (
        "List jobs\n"
        "allowminer did not approve this: the policy lacks `run-program: mytool list`.\n"
        f"To allow it from now on: {FIX_COMMAND}"
    )
    assert answer == {
        "hookEventName": "PreToolUse",
        "updatedInput": {"command": " mytool list\n", "description": description, **fields},
    }


@pytest.mark.parametrize(
    "command",
    [
        "cargo test",
        "git commit -m x",
        "git push origin main",
        "docker compose down -v",
        "mytool delete",
        "mytool $UNKNOWN",
        "allowminer allow --last --yes",
    ],
)
def test_no_fix_is_named_for_an_intended_or_unfixable_prompt(get_answer, project, command):
    write_permissions(project, "project", ask=["Bash(git commit *)"])
    description = get_answer(command)["updatedInput"]["description"]
    assert description.startswith("allowminer did not approve this: ") and "\n" not in description


def test_the_reason_is_masked_printable_and_bounded(get_answer):
    secret = "ghp_" + "a1B2" * 9
    for command in (f"DB={secret} pytest", f"cat '/opt/\x1b[2J\n{'x/' * 40}{secret}/a'"):
        description = get_answer(command)["updatedInput"]["description"]
        assert "ghp_" not in description and FIX_COMMAND not in description
        assert description.isprintable() and len(description) < 160


def test_there_is_no_hint_without_a_dialog(get_answer, project):
    write_permissions(project, "user", allow=["Bash(ln *)"], deny=["Bash(mytool b)"])
    assert [get_answer(command) for command in ("ln -s a b", "mytool b")] == [None] * 2
    for mode in ("auto", "plan", "dontAsk", "bypassPermissions"):
        assert get_answer("mytool a", mode=mode) is None
    assert "updatedInput" not in get_answer("git fetch")


def test_there_is_no_hint_where_another_hook_may_exist(get_answer, project, monkeypatch):
    for flags in (["--settings", "a.json"], ["--plugin-dir=a"]):
        assert get_answer("mytool a", client_flags=flags) is None
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-py")
    assert get_answer("mytool a") is None
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": "rewrite"}]}]}
    get_settings_path(project, "user").write_text(json.dumps({"hooks": hooks}))
    assert get_answer("mytool a") is None
