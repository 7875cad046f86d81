"""The real client validates and installs the plugin, and shows its notice."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conformance import ask_client
from tests.transcripts import write_session

CHECKOUT = Path(__file__).resolve().parents[2]

# Runs a script where the client would run, with no network but the scripted model.
DRIVER = """
import subprocess, sys
from pathlib import Path
from tests.conformance import ask_client

ask_client.enter_private_network()
model = ask_client.ScriptedModel()
*sandbox, _ = ask_client.build_client_command(Path(sys.argv[1]), model.server_port, {})
sys.exit(subprocess.run([*sandbox, "sh", "-ec", sys.argv[2]]).returncode)
"""
SESSION_COMMAND = "/opt/claude -p Hello --verbose --output-format stream-json"
HAS_COUNT_COMMAND = "grep -qs '\"prompts\": [1-9]' ~/.local/state/allowminer/notices/*"
WAIT_COMMAND = f"for second in $(seq 60); do {HAS_COUNT_COMMAND} && break; sleep 1; done"


@pytest.fixture
def run_shell(client_home, tmp_path):
    driver = tmp_path / "driver.py"
    driver.write_text(DRIVER)

    def run_shell(*lines):
        command = [sys.executable, driver, client_home, "\n".join(lines)]
        environment = {**os.environ, "PYTHONPATH": str(CHECKOUT)}
        result = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run_shell


@pytest.fixture
def installed(run_shell, client_home):
    run_shell(
        f"/opt/claude plugin marketplace add {shlex.quote(str(CHECKOUT))}",
        "/opt/claude plugin install allowminer@allowminer",
    )
    for days_ago in (1, 2):
        write_session(client_home, ask_client.PROJECT, ["cargo test"] * 15, days_ago=days_ago)


def parse_events(output, subtype):
    return [
        event for event in map(json.loads, output.splitlines()) if event.get("subtype") == subtype
    ]


@pytest.mark.parametrize("directory", [".", "plugin"])
def test_the_plugin_is_valid(run_shell, directory):
    output = run_shell(f"/opt/claude plugin validate {shlex.quote(str(CHECKOUT / directory))}")
    assert "Validation passed" in output


def test_the_skill_loads_and_the_notice_is_printed_once(run_shell, installed):
    output = run_shell(SESSION_COMMAND, WAIT_COMMAND, SESSION_COMMAND, SESSION_COMMAND)
    assert "allowminer:permissions" in parse_events(output, "init")[0]["skills"]
    first, second, third = parse_events(output, "hook_response")
    assert {first["outcome"], second["outcome"], third["outcome"]} == {"success"}
    assert first["output"] == third["output"] == ""
    assert "would have removed 30 " in json.loads(second["stdout"])["systemMessage"]


def test_the_plugin_prints_nothing_without_allowminer(run_shell, installed):
    output = run_shell(
        "PATH=/usr/bin:/bin", "if command -v allowminer; then exit 1; fi", SESSION_COMMAND
    )
    [response] = parse_events(output, "hook_response")
    assert (response["outcome"], response["output"]) == ("success", "")
