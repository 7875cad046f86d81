import time

from tests.settings_files import write_permissions
from tests.team.fixtures import commit_all, run_git
from tests.transcripts import write_session


def list_hits(stats):
    return [(row.rule.text, row.rule.source.scope, row.hits) for row in stats.rules]


def test_the_deciding_rule_gets_the_hits(home, project, load_stats):
    write_permissions(project, "user", ask=["Bash(gh *)"])
    write_permissions(project, "project", allow=["Bash(gh run list *)"], deny=["Read(./.env)"])
    write_session(home, project, ["gh run list"] * 10)
    assert list_hits(load_stats()) == [
        ("Bash(gh *)", "user", 10),
        ("Read(./.env)", "project", 0),
        ("Bash(gh run list *)", "project", 0),
    ]


def test_a_call_is_one_hit_and_a_repeated_rule_one_row(home, project, load_stats):
    write_permissions(project, allow=["Bash(mypy *)", "Bash(mypy *)", "// linters", "Bash(tsc)"])
    write_session(home, project, ["mypy a && mypy b"], days_ago=9)
    write_session(home, project, ["mypy c"], days_ago=2)
    stats = load_stats()
    assert list_hits(stats) == [("Bash(mypy *)", "local", 2), ("Bash(tsc)", "local", 0)]
    assert [
        row.last_used and round((time.time() - row.last_used) / 86400) for row in stats.rules
    ] == [2, None]
    assert [(file.allow, file.ask, file.deny, file.unused_count) for file in stats.files] == [
        (3, 0, 0, 1)
    ]


def test_path_rules_count_commands_and_edits_in_any_mode(home, project, load_stats):
    write_permissions(project, allow=["Read(//srv/**)"], deny=["Edit(golden/**)"])
    edit = {"tool": "Edit", "input": {"file_path": f"{project}/golden/a.txt"}, "outcome": "blocked"}
    write_session(home, project, ["cat /srv/notes.txt", edit], mode="acceptEdits")
    assert list_hits(load_stats()) == [
        ("Edit(golden/**)", "local", 1),
        ("Read(//srv/**)", "local", 1),
    ]


def test_a_subdirectory_file_gets_the_hits_of_its_sessions(home, project, load_stats):
    write_permissions(project, "project", allow=["Bash(mypy *)"])
    write_permissions(project / "web", "project", allow=["Bash(tsc *)"])
    write_session(home, project / "web", ["mypy", "tsc"])
    assert list_hits(load_stats()) == [
        ("Bash(tsc *)", "project", 1),
        ("Bash(mypy *)", "project", 0),
    ]


def test_the_hits_in_a_worktree_count_for_the_team_file(home, project, load_stats):
    write_permissions(project, "project", allow=["Bash(mypy *)"])
    commit_all(project)
    run_git(project, "worktree", "add", "-q", home / "other")
    write_session(home, home / "other", ["mypy"])
    assert list_hits(load_stats()) == [("Bash(mypy *)", "project", 1)]
