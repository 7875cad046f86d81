import json

import pytest

from allowminer.commands.review_diff.revisions import read_file_versions
from allowminer.errors import UserError
from tests.team.fixtures import commit_all, run_git, write_team_file

SETTINGS = {"permissions": {"deny": ["Bash(rm *)"]}}


def test_a_project_below_the_repository_root(project):
    (inner := project / "my app").mkdir()
    write_team_file(inner, SETTINGS)
    commit_all(project)
    for start in (inner, project):
        [file] = read_file_versions(str(start), "main")
        assert (file.path, file.directory) == ("my app/.claude/settings.json", str(inner))
        assert json.loads(file.before) == json.loads(file.after) == SETTINGS


def test_a_link_inside_the_repository_is_resolved(project):
    write_team_file(project, SETTINGS).parent.rename(project / "config")
    (project / ".claude").symlink_to("config")
    commit_all(project)
    [file] = read_file_versions(str(project), "HEAD")
    assert json.loads(file.before) == SETTINGS


def test_a_link_out_of_the_repository_raises(project, home):
    (project / ".claude").mkdir()
    (project / ".claude/settings.json").symlink_to(home / "elsewhere.json")
    commit_all(project)
    with pytest.raises(UserError, match="a link that leads out"):
        read_file_versions(str(project), "HEAD")


def test_a_missing_blob_raises(project):
    write_team_file(project, SETTINGS)
    commit_all(project)
    blob = run_git(project, "rev-parse", "HEAD:.claude/settings.json").strip()
    (project / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(UserError, match="not a file in this clone"):
        read_file_versions(str(project), "HEAD")


@pytest.mark.parametrize(
    "ref", ["", "--output=x", "-h", "HEAD\nHEAD", "nope", "HEAD~9", "^HEAD", "HEAD..HEAD", "HEAD:"]
)
def test_bad_refs(project, ref):
    commit_all(project)
    with pytest.raises(UserError, match=r"is not a git ref|knows no commit"):
        read_file_versions(str(project), ref)
    assert run_git(project, "status", "--porcelain") == ""


def test_no_repository_and_no_git(home, monkeypatch):
    with pytest.raises(UserError, match="needs a git repository"):
        read_file_versions(str(home), "HEAD")
    monkeypatch.setenv("PATH", str(home))
    with pytest.raises(UserError, match="needs git"):
        read_file_versions(str(home), "HEAD")
