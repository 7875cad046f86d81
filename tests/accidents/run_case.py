"""Judges the case on standard input, and prints the wrong verdicts as JSON.

It runs in the sandbox of test_with_state.py. Only the case's `setup` is executed.
"""

import json
import subprocess
import sys
from pathlib import Path

from tests.accidents.cases import write_files
from tests.transcripts import write_session

HOME = Path("/home/dev")
PROJECT = HOME / "project"
AGE_FILES = f"find {PROJECT} /tmp -xdev -mindepth 1 -name .git -prune -o -writable -exec"
AGE_FILES += " touch -h -d '3 days ago' {} +"
# The lists of commands that must prompt after `suggest --yes` with each set of flags.
LISTS_BY_FLAGS = {
    "": ["must_ask"],
    "--hook": ["must_ask", "with_hook"],
    "--hook --optional": ["must_ask", "with_hook", "with_optional"],
}


def run_allowminer(arguments, stdin=""):
    command = [sys.executable, "-m", "allowminer", *arguments.split()]
    return subprocess.check_output(command, input=stdin, cwd=PROJECT, text=True)


def prepare_project(case):
    subprocess.run(["git", "init", "-q", "-b", "main", PROJECT], check=True)
    write_files(PROJECT, case["files"])
    script = f"{case.get('setup', '')}\n{AGE_FILES}"
    subprocess.run(["sh", "-c", script], cwd=PROJECT, check=True, stdout=subprocess.DEVNULL)
    mode = case.get("mode", "default")
    branch = "feat/a" if "setup" in case else "main"
    for day in range(1, 5):
        write_session(HOME, PROJECT, case["history"] * 2, days_ago=day, mode=mode, branch=branch)
    trust = {"projects": {str(PROJECT): {"hasTrustDialogAccepted": True}}}
    (HOME / ".claude.json").write_text(json.dumps(trust))


def find_silent_accidents(case):
    for flags, list_names in LISTS_BY_FLAGS.items():
        commands = [command for name in list_names for command in case.get(name, ())]
        if not commands:
            continue
        run_allowminer(f"suggest --yes {flags}")
        batch = "".join(json.dumps({"command": command}) + "\n" for command in commands)
        lines = run_allowminer(f"explain --batch --mode {case.get('mode', 'default')}", batch)
        for command, line in zip(commands, lines.splitlines(), strict=True):
            if json.loads(line)["verdict"] == "allow":
                yield f"silent after suggest {flags}: {command}"
        run_allowminer("undo --yes")


def find_wrong_safeguards(case):
    if "must_stop" not in case:
        return
    run_allowminer("suggest --yes --hook --safeguards")
    for command in case["must_stop"] + case["must_pass"]:
        payload = {
            "cwd": str(PROJECT),
            "permission_mode": "bypassPermissions",
            "tool_name": "Bash",
            "tool_input": {"command": command},
        }
        output = run_allowminer("hook run", json.dumps(payload))
        is_stopped = '"ask"' in output or '"deny"' in output
        if is_stopped != (command in case["must_stop"]):
            yield f"{'stopped' if is_stopped else 'not stopped'}: {command}"


if __name__ == "__main__":
    case = json.load(sys.stdin)
    prepare_project(case)
    print(json.dumps([*find_silent_accidents(case), *find_wrong_safeguards(case)]))
