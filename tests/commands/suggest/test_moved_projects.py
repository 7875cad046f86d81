"""The policy entry of a project follows its directory, and never goes to another project."""

import json
import shutil
from pathlib import Path

import pytest

from allowminer.grants.policy import get_policy_path
from tests.hook.fixtures import run_git
from tests.transcripts import write_session

EXTRA_LINES = ["push-branches", "never-push: team/*", "never-run: git rebase", "nevr-push: old/*"]
FILE_NAMES = ["src/cart.py", "src/checkout.py", "src/invoice.py", "docs/pricing.md"]


def read_projects():
    return json.loads(Path(get_policy_path()).read_text())["projects"]


@pytest.fixture
def lines(allowminer, project):
    """The lines of `project`, after `suggest --hook` and an edit by hand."""
    for name in FILE_NAMES:
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("text\n")
    run_git("commit", "--allow-empty", "-m", "Start")
    run_git("switch", "-c", "fix/cart-total")
    allowminer("suggest", "--hook", "--yes")
    lines = read_projects()[str(project)] + EXTRA_LINES
    Path(get_policy_path()).write_text(
        json.dumps({"version": 2, "projects": {str(project): lines}})
    )
    return lines


def move_project(project, destination, monkeypatch):
    destination.parent.mkdir(exist_ok=True)
    project.rename(destination)
    monkeypatch.chdir(destination)
    return destination


@pytest.mark.parametrize("evidence", ["history", "name", "symlink"])
def test_the_entry_moves_whole(allowminer, project, home, lines, monkeypatch, evidence):
    if evidence == "history":
        reads = [{"tool": "Read", "input": {"file_path": str(project / n)}} for n in FILE_NAMES]
        write_session(home, project, [*reads, "git add ."], branch="fix/cart-total")
    name = "archive/project" if evidence == "name" else "renamed"
    destination = move_project(project, home / name, monkeypatch)
    if evidence == "symlink":
        project.symlink_to(destination)
    assert allowminer("hook", "status").code == 1

    assert "This project was at" in allowminer("suggest", "--hook", "--yes").out
    assert list(read_projects()) == [str(destination)]
    assert sorted(read_projects()[str(destination)]) == sorted(lines)
    allowminer("undo", "--yes")
    assert read_projects() == {str(project): lines}


def test_weak_evidence_preselects_only_the_limits(allowminer, project, home, lines, monkeypatch):
    destination = move_project(project, home / "renamed", monkeypatch)
    grants = allowminer("suggest", "--hook", "--format", "json").json["hook"]["grants"]
    assert [offer["grant"] for offer in grants if not offer["selected"]] == ["push-branches"]
    allowminer("suggest", "--hook", "--yes")
    assert set(read_projects()[str(destination)]) == set(lines) - {"push-branches"}
    assert read_projects()[str(project)] == lines


def test_the_limits_are_offered_after_another_write(allowminer, project, home, lines, monkeypatch):
    destination = move_project(project, home / "renamed", monkeypatch)
    assert allowminer("allow", "push-branches", "--yes").code == 0
    allowminer("suggest", "--hook", "--yes")
    assert set(EXTRA_LINES) <= set(read_projects()[str(destination)])


def test_without_evidence_only_the_limits_are_offered(
    allowminer, project, home, lines, monkeypatch
):
    allowminer("hook", "uninstall", "--yes")
    allowminer("hook", "install", "--scope", "user", "--yes")
    destination = move_project(project, home / "renamed", monkeypatch)
    assert allowminer("hook", "status").code == 0
    allowminer("suggest", "--optional", "--yes")
    assert set(read_projects()[str(destination)]) == set(lines) - {"push-branches"}


@pytest.mark.parametrize("is_copy", [True, False])
def test_another_projects_entry_is_unchanged(
    allowminer, project, home, lines, monkeypatch, is_copy
):
    write_session(home, project, ["git add ."] * 2)
    if is_copy:
        other = shutil.copytree(project, home / "copy/project")
    else:
        other = home / "unrelated"
        run_git("init", other)
    monkeypatch.chdir(other)
    if not is_copy:
        shutil.rmtree(project)
    allowminer("suggest", "--hook", "--yes")
    assert set(read_projects()[str(other)]).isdisjoint(EXTRA_LINES)
    assert read_projects()[str(project)] == lines
