"""Recorded verdicts of the real client that depend on files, paths, modes or the sandbox.

A line of a file is one set-up, in the terms of ask_client.py, with its calls as
[verdict, tool, command or input]. The cases are model-written.
"""

import json
import os
from pathlib import Path

from allowminer import config_paths
from allowminer.workspace import Workspace
from tests.conformance import ask_client

_SUBJECT_KEYS = ("command", "file_path", "url", "skill", "query")


def read_setups(name):
    lines = Path(__file__).with_name(name).read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def list_cases(setup):
    """Return the calls of `setup` as ask_client.py takes them, each with its recorded verdict."""
    shared = {key: value for key, value in setup.items() if key != "calls"}
    cases = []
    for verdict, tool, tool_input in setup["calls"]:
        if isinstance(tool_input, str):
            tool_input = {"command": tool_input}
        cases.append({**shared, "tool": tool, "input": tool_input, "verdict": verdict})
    return cases


def get_subject(case):
    return next(case["input"][key] for key in _SUBJECT_KEYS if key in case["input"])


def install_setup(setup, home):
    """Create `setup` in `home`. Return it with that home's paths, and its workspace."""
    text = json.dumps(setup).replace(ask_client.HOME, home.as_posix())
    text = text.replace(
        config_paths.encode_project_path(ask_client.HOME),
        config_paths.encode_project_path(str(home)),
    )
    setup = json.loads(text)
    ask_client.make_home(home, setup, mount_path=home.as_posix())
    ask_client.make_managed_directory(Path(config_paths.get_managed_dir()), setup)
    session_directory = os.path.normpath(home / "project" / setup.get("start", ""))
    return setup, Workspace(session_directory).assume_mode(setup.get("mode", "default"))


def find_mismatches(setup, home):
    """Return the subject and both verdicts of each call where the model differs from the record."""
    setup, workspace = install_setup(setup, home)
    mismatches = []
    for case in list_cases(setup):
        subject = get_subject(case)
        outside_sandbox = case["input"].get("dangerouslyDisableSandbox", False)
        decision = workspace.client.evaluate_call(
            case["tool"], subject, outside_sandbox=outside_sandbox
        )
        verdict = decision.verdict
        if decision.arbiter == "classifier":
            verdict = "classifier"
        if setup.get("mode") == "plan" and verdict == "ask":
            continue  # it acts like auto mode if it has a classifier, which the model cannot know
        if verdict != case["verdict"]:
            mismatches.append((subject, case["verdict"], verdict))
    return mismatches
