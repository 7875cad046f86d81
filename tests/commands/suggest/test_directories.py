"""Each session is evaluated in its own directory, and no rule is offered for the project itself."""

import subprocess

import pytest

from allowminer.claude_code.transcripts.calls import History
from allowminer.commands.suggest.run import SuggestOptions, plan_suggestions
from allowminer.workspace import Workspace
from tests.settings_files import write_permissions


@pytest.fixture
def worktree(project):
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", "../shop-wt"], check=True)
    return project.parent / "shop-wt"


def test_a_session_in_a_subdirectory_lacks_the_team_rules(calls, plan_for, project):
    write_permissions(project, "project", allow=["Bash(cargo test *)"])
    (project / "web").mkdir()
    history = calls("cargo test") + calls("cargo test", session_directory=str(project / "web"))
    plan = plan_for(history, scope="project")
    assert plan.uncovered.total == 2
    assert [(offer.rule.text, offer.scope) for offer in plan.rules] == [
        ("Bash(cargo test *)", "local")
    ]


def test_a_session_in_a_worktree_reads_its_own_files_without_a_prompt(calls, plan_for, worktree):
    history = calls(f"{worktree}/a.txt", tool="Read", session_directory=str(worktree))
    history += calls(f"cat {worktree}/a.txt", session_directory=str(worktree))
    plan = plan_for(history)
    assert (plan.uncovered.total, plan.rules) == (0, [])


def test_no_rule_allows_another_checkout_or_its_parent(calls, project):
    checkouts = ("/srv/trees/shop/one", "/srv/trees/shop/two")
    paths = [f"{checkouts[0]}/a.py", f"{checkouts[1]}/b.py", "/srv/trees/notes/a.md", "/srv/trees"]
    history = History(calls(*paths, tool="Read"), 1, 0, checkouts)
    plan = plan_suggestions(Workspace(str(project)), SuggestOptions(history))
    assert plan.uncovered.total == 8
    assert [offer.rule.text for offer in plan.rules] == ["Read(//srv/trees/notes/a.md)"]


def test_no_rule_contains_the_path_of_a_transient_checkout(calls, project, worktree):
    def list_offered(directory, *checkouts):
        history = History(calls(f"git -C {directory} status"), 1, 0, (str(project), *checkouts))
        return [
            offer.rule.text
            for offer in plan_suggestions(Workspace(str(project)), SuggestOptions(history)).rules
        ]

    assert list_offered(project, str(worktree)) == [f"Bash(git -C {project} status *)"]
    assert list_offered(worktree, str(worktree)) == []
    assert list_offered(project, "/srv/gone") == []
