"""These tests ask the real client, through ask_client.py. Run them with `make conformance`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conformance import ask_client

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def sandbox_mounts(monkeypatch):
    assert "CLAUDE_CLIENT" in os.environ, "run `make conformance`"
    monkeypatch.setenv("ASK_CLIENT_SHOW", f"{sys.prefix}:{CHECKOUT}")


@pytest.fixture
def ask():
    """Return a function that gives the client's verdicts, in the `project` of `home` if given."""

    def ask(cases, home=None):
        lines = "".join(
            json.dumps({"command": case} if isinstance(case, str) else case) + "\n"
            for case in cases
        )
        command = [sys.executable, ask_client.__file__, *(["--home", home] if home else [])]
        output = subprocess.run(
            command, input=lines, text=True, stdout=subprocess.PIPE, check=True
        ).stdout
        return [json.loads(line)["verdict"] for line in output.splitlines()]

    return ask


@pytest.fixture
def client_home(tmp_path):
    """A home that the client sees at /home/dev, with a trusted repository in `project`."""
    home = tmp_path / "client-home"
    ask_client.make_home(home, {})
    return home


@pytest.fixture
def run_in_sandbox(client_home):
    """Run allowminer in `client_home`'s project, where paths are as the client will see them."""

    def run(*arguments):
        command = [*ask_client.build_sandbox_command(client_home, {}), "allowminer", *arguments]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True
        ).stdout

    return run
