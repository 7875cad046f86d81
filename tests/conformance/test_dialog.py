"""The hint in the real client's dialog, and the way from a prompt to a grant."""

import json
import os
import subprocess
import sys

import pytest

from tests.conformance import drive_client
from tests.conformance.conftest import CHECKOUT
from tests.settings_files import write_permissions

HINT = "allowminer did not approve this"
FIX_COMMAND = "allowminer allow --last"
# It answers before allowminer's hook, whose `updatedInput` would then replace this one.
REWRITER = {
    "command": "/usr/bin/echo",
    "args": [
        json.dumps(
            {
                "hookSpecificOutput": {
                    "hookEventName": "PreToolUse",
                    "updatedInput": {"command": "mytool rewritten"},
                }
            }
        )
    ],
}
INPUT_RECORDER = {"command": "/usr/bin/dd", "args": ["status=none", "of=/home/dev/payload.json"]}


def format_hook_settings(event, hook, matcher="Bash"):
    group = {"matcher": matcher, "hooks": [{"type": "command", **hook}]}
    return json.dumps({"hooks": {event: [group]}})


@pytest.fixture
def run_steps(client_home, run_in_sandbox):
    """A function that runs steps in the terminal interface, in manual mode and with the hook."""
    run_in_sandbox("hook", "install", "--yes")

    def run_steps(*steps, flags=()):
        program = [sys.executable, drive_client.__file__, client_home]
        output = subprocess.run(
            [*program, "--permission-mode", "default", *flags],
            input="".join(json.dumps(step) + "\n" for step in steps),
            env={**os.environ, "PYTHONPATH": str(CHECKOUT)},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        return [json.loads(line) for line in output.splitlines()]

    return run_steps


def test_a_prompt_never_comes_back(run_steps, client_home):
    settings = format_hook_settings("PostToolUse", INPUT_RECORDER)
    (client_home / ".claude/settings.json").write_text(settings)
    other_input = {"command": "mytool jobs cancel 7", "timeout": 5000, "description": "Cancel"}
    first, second, other = run_steps(
        {
            "input": {"command": 'mytool jobs show 12 --note "it\'s late"', "description": "Show"},
            "during_dialog": ["allow", "--last", "--yes"],
        },
        {"input": {"command": "mytool jobs show 13 --note 'on time' | head"}},
        {"input": other_input},
    )
    for text in ("│ Show\n", f"│ {HINT}: the policy lacks", FIX_COMMAND, "ask again"):
        assert text in first["dialog"]
    assert "Not answered yet" in first["output"]
    assert "run-program: mytool jobs show NUMBER --note TEXT" in first["output"]
    assert second["dialog"] is None
    assert HINT in other["dialog"]
    executed_input = json.loads((client_home / "payload.json").read_text())["tool_input"]
    assert executed_input["description"].startswith(f"Cancel\n{HINT}")
    assert {**executed_input, "description": "Cancel"} == other_input


def test_the_hint_changes_no_verdict(run_steps, client_home):
    write_permissions(
        client_home / "project",
        "project",
        allow=["Bash(ln *)"],
        ask=["Bash(git status *)"],
        deny=["Bash(mytool *)"],
    )
    commands = ["git status", "mkdir .git/x", "ln -s a b", "mytool a"]
    results = run_steps(*({"input": {"command": command}} for command in commands))
    dialogs = [result["dialog"] for result in results]
    assert all(HINT in dialog and FIX_COMMAND not in dialog for dialog in dialogs[:2])
    assert dialogs[2:] == [None, None]


@pytest.mark.parametrize("location", ["settings", "flag"])
def test_another_hook_s_rewrite_stands(run_steps, client_home, location):
    settings = format_hook_settings("PreToolUse", REWRITER)
    flags = ["--settings", settings] if location == "flag" else []
    if not flags:
        (client_home / ".claude/settings.json").write_text(settings)
    [result] = run_steps({"input": {"command": "mytool original"}}, flags=flags)
    assert "\n mytool rewritten\n" in result["dialog"] and HINT not in result["dialog"]


def test_a_monitor_call_keeps_its_input(run_steps, client_home):
    """The client passes a Monitor command to the hook as a Bash call, without its other fields."""
    settings = format_hook_settings("PostToolUse", INPUT_RECORDER, matcher="Monitor")
    (client_home / ".claude/settings.json").write_text(settings)
    monitor_input = {"command": "mytool watch", "description": "Watch", "timeout_ms": 5000}
    [result] = run_steps({"tool": "Monitor", "input": monitor_input})
    assert result["dialog"]
    executed_input = json.loads((client_home / "payload.json").read_text())["tool_input"]
    assert executed_input.items() >= monitor_input.items()
