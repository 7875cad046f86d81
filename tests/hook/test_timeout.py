"""The hook exits at its timeout, whatever it is doing."""

import json
import subprocess
import sys

import pytest

RUN_HOOK = """
import re, sys, time
from allowminer.__main__ import main
from allowminer.hook import run, timeout

def approve_after_work(event, payload):
    {work}
    return run._APPROVALS[event]

run.compute_answer = approve_after_work
timeout.TIMEOUT_SECONDS = {budget}
sys.argv[1:] = ["hook", "run"]
main()
"""


def run_hook(work, budget):
    command = [sys.executable, "-c", RUN_HOOK.format(work=work, budget=budget)]
    return subprocess.run(command, input="{}", capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    "work",
    [
        "while True: pass",
        "time.sleep(3600)",
        pytest.param(
            "re.match('(a+)+b', 'a' * 99)",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="needs a timer signal"),
        ),
    ],
)
def test_work_that_never_ends_leaves_the_hook_silent(work):
    result = run_hook(work, budget=0.1)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_an_approval_within_the_budget_is_printed():
    output = json.loads(run_hook("pass", budget=3600).stdout)
    assert output["hookSpecificOutput"]["permissionDecision"] == "allow"
