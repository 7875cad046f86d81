import json
import subprocess
from pathlib import Path

import pytest

from allowminer.grants.grant import SPECS
from allowminer.grants.policy import get_policy_path
from allowminer.workspace import Workspace
from tests.settings_files import write_permissions

FILES = """README.md .env .env.example src/app.py src/util.py src/deep/core.py web/app.ts
    docs/private/plan.md old/a.txt new/a.txt keys/server.pem .venv/bin/activate
    vendor/other/.git/config vendor/other/test.sh vendor/other/.venv/bin/activate vendor/bare/HEAD
    options/-oREADME.md app/[id]/page.tsx ../outside/secret ../outside/pytest
    ../outside/.venv/bin/activate""".split()
SHELL_FILES = {"scripts/test.sh": "pytest -q", "scripts/deploy.sh": "npm publish"}
GRANTS_WITHOUT_SUBJECT = [kind for kind, spec in SPECS.items() if not spec.requires_subject]
LINKS = {
    "link": "../outside/secret",
    "out": "../outside",
    "out0": "../outside",
    "dangling": "../outside/new",
    "inner": "src/deep",
    "settings": ".claude",
    "notes": ".env",
    "linked/a.txt": "../../outside/secret",
}
SCRIPTS = {
    "test": "vitest run",
    "lint": "eslint .",
    "build": "tsc && npm publish",
    "deploy": "node deploy.js",
}


@pytest.fixture
def tree(project):
    """A project with secrets, nested repositories, and symlinks to outside paths."""
    for name in [*FILES, *LINKS, *SHELL_FILES]:
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name in LINKS:
            path.symlink_to(LINKS[name])
        elif name in SHELL_FILES:
            path.write_text(f"#!/bin/sh\n{SHELL_FILES[name]}\n")
        else:
            path.write_text("text\n")
    (project / "package.json").write_text(json.dumps({"scripts": SCRIPTS}))
    return project


@pytest.fixture
def worktree(tree):
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", "../feature"], check=True)
    return tree.parent / "feature"


@pytest.fixture
def write_policy():
    """A function that writes its arguments as the policy lines for every project."""

    def write(*lines):
        path = Path(get_policy_path())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"version": 3, "projects": {"*": list(lines)}}))
        return path

    return write


@pytest.fixture
def get_refusal(tree, write_policy, tmp_path):
    """A function that returns why the hook refuses a command, under all subjectless grants."""
    write_policy(*GRANTS_WITHOUT_SUBJECT)

    def get_refusal(command, mode="default", cwd=tree, root=tree, session="own", **permissions):
        write_permissions(tree, "user", **permissions)
        workspace = Workspace(str(root), check_filesystem=True).assume_mode(mode)
        return workspace.approver.get_refusal_reason(
            command, str(cwd), workspace.stored_policy, session, str(tmp_path / "session.jsonl")
        )

    return get_refusal


@pytest.fixture
def temp(tmp_path, monkeypatch):
    """The temporary directory, which also contains the client's."""
    directory = tmp_path / "temp"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setenv("CLAUDE_CODE_TMPDIR", str(directory))
    return directory


def split_commands(text):
    """Return the commands in `text`, one per line, with each ⏎ replaced by a newline."""
    return [line.strip().replace("⏎", "\n") for line in text.strip().splitlines()]


def run_git(*arguments, cwd=None):
    result = subprocess.run(
        ["git", *arguments], cwd=cwd, check=True, capture_output=True, text=True
    )
    return result.stdout
