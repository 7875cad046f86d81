"""A rule is removed only if another covers it in every session that loads it."""

import json
import subprocess

import pytest

from tests.settings_files import read_permissions, write_permissions
from tests.transcripts import write_session

RULE = "Bash(pytest *)"


def write_file(directory, name, content):
    path = directory / ".claude" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def read_allow_rules(path):
    return json.loads(path.read_text())["permissions"]["allow"]


@pytest.fixture
def local_copy_stays(project, allowminer):
    """The team's file and the local file have the same rule, and there is a subdirectory."""
    (project / "web").mkdir()
    write_permissions(project, "project", allow=[RULE])
    write_permissions(project, allow=[RULE])

    def is_copy_retained(*arguments):
        assert allowminer("prune", "--yes", *arguments).code == 0
        return read_permissions(project)["allow"] == [RULE]

    return is_copy_retained


def test_the_copy_is_removed_if_every_session_starts_at_the_root(project, home, local_copy_stays):
    write_session(home, project, ["pytest", {"command": "pytest", "cwd": project / "web"}])
    assert not local_copy_stays()


def test_the_copy_is_retained_for_a_session_in_a_subdirectory(
    project, home, local_copy_stays, allowminer
):
    write_session(home, project, ["pytest"])
    write_session(home, project / "web", ["ls"])
    assert local_copy_stays()
    assert "not in force for a session that starts in web." in allowminer("prune").out


def test_the_copy_is_retained_for_an_older_session(project, home, local_copy_stays):
    write_session(home, project, ["pytest"])
    write_session(home, project / "web", ["ls"], days_ago=20)
    assert local_copy_stays("--since", "7d")


def test_the_copy_is_retained_without_a_history(local_copy_stays):
    assert local_copy_stays()


@pytest.mark.parametrize(("rules", "is_retained"), [([], True), ([RULE], False)])
def test_a_directory_with_settings_is_a_session_directory(
    project, home, local_copy_stays, rules, is_retained
):
    write_session(home, project, ["pytest"])
    write_file(project / "apps/web", "settings.json", {"permissions": {"allow": rules}})
    assert local_copy_stays() == is_retained


def test_the_copy_is_retained_for_a_worktree_without_the_rule(project, home, local_copy_stays):
    write_session(home, project, ["pytest"])
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", home / "branch"], check=True)
    assert local_copy_stays()
    write_permissions(home / "branch", "project", allow=[RULE])
    assert not local_copy_stays()


@pytest.mark.parametrize("directory", ["project", "."])
@pytest.mark.parametrize("invalid_setting", [{"cleanupPeriodDays": 0}, {"model": 5}])
def test_a_file_that_the_client_skips_covers_nothing(
    project, home, allowminer, directory, invalid_setting
):
    write_file(
        home / directory, "settings.json", {"permissions": {"allow": [RULE]}, **invalid_setting}
    )
    write_permissions(project, allow=[RULE, "Bash(pytest -q)"])
    write_session(home, project, ["pytest"])
    allowminer("prune", "--yes")
    assert read_permissions(project)["allow"] == [RULE]


def test_a_deny_in_an_invalid_file_removes_no_rule_from_another(project, allowminer):
    content = {"permissions": {"deny": ["Bash(rm *)", "Bash(make *)"]}, "model": 5}
    write_file(project, "settings.json", content)
    write_permissions(project, allow=["Bash(make test)"], deny=["Bash(rm *)"])
    before = read_permissions(project)
    assert "covered" not in allowminer("prune", "--yes").out
    assert read_permissions(project) == before


def test_a_file_that_the_client_skips_is_unchanged(project, allowminer):
    content = {"permissions": {"allow": ["Bash(done)"]}, "cleanupPeriodDays": 0}
    path = write_file(project, "settings.local.json", content)
    assert "cleanupPeriodDays" in allowminer("prune", "--yes").out
    assert read_allow_rules(path) == ["Bash(done)"]


@pytest.mark.parametrize(
    "rules",
    [
        ["Bash(python -m pytest *)", "Bash(python -m pytest a.py)"],
        ["Bash(python3 -m unittest:*)", "Bash(python3 -m unittest -v)"],
        ["Bash(node --test *)", "Bash(node --test a.js)"],
    ],
)
def test_a_wildcard_that_auto_mode_drops_covers_no_exact_rule(project, allowminer, rules):
    write_permissions(project, allow=rules)
    allowminer("prune", "--yes")
    assert read_permissions(project)["allow"] == rules


def test_a_skill_wildcard_that_matches_nothing_covers_nothing(project, allowminer):
    write_permissions(project, allow=["Skill(review*)", "Skill(review)"])
    allowminer("prune", "--yes")
    assert read_permissions(project)["allow"] == ["Skill(review)"]


def test_a_rule_that_managed_settings_discard_covers_nothing(project, tmp_path, allowminer):
    (tmp_path / "managed").mkdir()
    managed = {"allowManagedPermissionRulesOnly": True}
    (tmp_path / "managed/managed-settings.json").write_text(json.dumps(managed))
    write_permissions(project, "user", allow=[RULE])
    write_permissions(project, allow=[RULE])
    allowminer("prune", "--yes")
    assert read_permissions(project)["allow"] == [RULE]


def test_a_subdirectory_is_pruned_but_does_not_cover_the_root(project, allowminer):
    rules = [RULE, "Bash(done)", "Bash(cargo test *)"]
    web = write_file(project / "web", "settings.local.json", {"permissions": {"allow": rules}})
    write_permissions(project, allow=[RULE, "Bash(cargo test --lib)"])
    allowminer("prune", "--yes")
    assert read_allow_rules(web) == ["Bash(cargo test *)"]
    assert read_permissions(project)["allow"] == [RULE, "Bash(cargo test --lib)"]


def test_an_untrusted_directory_covers_nothing(project, home, allowminer):
    (home / ".claude/.claude.json").write_text("{}")
    write_permissions(project, "project", additionalDirectories=["/srv"])
    write_permissions(project, additionalDirectories=["/srv"])
    assert allowminer("prune", "--check").code == 0


def test_directories_nested_only_from_the_root_are_retained(project, allowminer):
    directories = ["../project", "docs"]
    write_permissions(project, additionalDirectories=directories)
    allowminer("prune", "--yes")
    assert read_permissions(project)["additionalDirectories"] == directories


def test_a_deny_that_a_subdirectory_lacks_overrules_nothing(project, home, allowminer):
    (project / "web").mkdir()
    write_permissions(project, "project", deny=[RULE])
    write_permissions(project, allow=[RULE])
    write_session(home, project / "web", ["pytest"])
    assert allowminer("prune", "--format", "json").json["findings"] == []
