import io
import json
import os
import subprocess
import sys
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from allowminer.cli.main import run_cli
from sample_transcripts.scratch import make_home

pytest_plugins = ["tests.hook.fixtures"]

settings.register_profile(
    "ci", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("ci"), derandomize=False, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "ci"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test runs in a scratch home, away from this machine's Claude Code and git settings."""
    home = tmp_path / "home"
    (home / ".claude").mkdir(parents=True)
    for name in [
        name
        for name in os.environ
        if name.startswith(("XDG_", "GIT_", "CLAUDE_CODE_", "CLAUDE_PROJECT"))
    ]:
        monkeypatch.delenv(name)
    variables = {
        "HOME": home,
        "USERPROFILE": home,
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": home / "AppData/Local",
        "CLAUDE_CONFIG_DIR": home / ".claude",
        "ALLOWMINER_MANAGED_DIR": tmp_path / "managed",
        "COLUMNS": 80,
        "GIT_CONFIG_NOSYSTEM": 1,
        **{f"GIT_{role}_NAME": "dev" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "dev@host.example" for role in ("AUTHOR", "COMMITTER")},
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def project(home, monkeypatch):
    """An empty git repository, which is the working directory."""
    project = home / "project"
    subprocess.run(["git", "init", "-q", "-b", "main", project], check=True)
    monkeypatch.chdir(project)
    return project


class CliResult(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def allowminer(capsys, monkeypatch):
    """Run the CLI in this process, with no terminal. A bug raises instead of being reported."""
    monkeypatch.setenv("ALLOWMINER_DEBUG", "1")

    def allowminer(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        return CliResult(run_cli([str(argument) for argument in arguments]), *capsys.readouterr())

    return allowminer


@pytest.fixture
def samples(home, monkeypatch):
    """The home holds the sample week, and `shop` is the working directory."""
    for name, value in make_home(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(home / "shop")
    return home / "shop"
