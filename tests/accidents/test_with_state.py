"""Model-written accidents and disasters that depend on the state of git and of the disk."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.analysis.sandbox import has_bubblewrap

CHECKOUT = Path(__file__).resolve().parents[2]
MADE_UP_KEY = "ghp" + "_" + "Zq8Lr2Vx7Tn4Kd9Wb3" * 2
LINES = [
    line.replace("@MADE_UP_KEY@", MADE_UP_KEY)
    for name in ("with-state.jsonl", "safeguards.jsonl")
    for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()
]


@pytest.mark.skipif(not has_bubblewrap(), reason="a case needs a private /tmp and home")
@pytest.mark.parametrize("line", LINES, ids=lambda line: json.loads(line)["name"])
def test_every_verdict_is_right(line):
    sandbox = "bwrap --unshare-net --ro-bind / / --dev /dev --tmpfs /tmp --tmpfs /home".split()
    for directory in map(os.path.realpath, (CHECKOUT, sys.prefix, sys.base_prefix)):
        sandbox += ["--ro-bind", directory, directory]
    result = subprocess.run(
        [*sandbox, sys.executable, "-m", "tests.accidents.run_case"],
        input=line,
        cwd=CHECKOUT,
        env={
            "PATH": os.environ["PATH"],
            "HOME": "/home/dev",
            "ALLOWMINER_MANAGED_DIR": "/home/managed",
            "GIT_CONFIG_NOSYSTEM": "1",
        },
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == []
