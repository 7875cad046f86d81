"""Proposals, commits and the record of decisions, for tests."""

import json
import subprocess
from pathlib import Path

from allowminer.rules.team_decisions import get_decisions_path
from tests.settings_files import get_settings_path

ADD = "Bash(git add *)"
ADD_GUARDS = [f"Bash(git add* {name}*)" for name in "-f -*vf --force -*Af -*Nf -uf".split()]


def write_proposal(directory, name, *rules, **fields):
    """Write a proposal. Each of `rules` is a whole entry, or a rule text that gets three calls."""
    entries = [
        {"rule": rule, "calls": 3, "prompts_removed": 3} if isinstance(rule, str) else rule
        for rule in rules
    ]
    path = Path(directory, f"{name}.json")
    content = {
        "version": 1,
        "author": name,
        "created": "2027-01-04T09:00:00Z",
        "rules": entries,
        **fields,
    }
    path.write_text(json.dumps(content))
    return path


def run_git(root, *arguments):
    return subprocess.run(
        ["git", "-C", root, *arguments], check=True, capture_output=True, text=True
    ).stdout


def commit_all(root):
    run_git(root, "add", "-A")
    run_git(root, "commit", "-q", "--allow-empty", "-m", "Change")


def write_team_file(root, settings):
    path = get_settings_path(root, "project")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings, indent=2) + "\n")
    return path


def write_decisions(root, *entries):
    path = Path(get_decisions_path(str(root)))
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"version": 1, "decisions": entries}))
    return path


def read_decisions(root):
    """Return the decision and reason for each rule or change."""
    entries = json.loads(Path(get_decisions_path(str(root))).read_text())["decisions"]
    decisions = {
        entry.get("rule") or entry.get("grant") or entry["change"]: (
            entry["decision"],
            entry["reason"],
        )
        for entry in entries
    }
    assert len(decisions) == len(entries)
    return decisions
