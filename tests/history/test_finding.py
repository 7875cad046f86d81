import shutil
import subprocess

import pytest

from allowminer.claude_code.transcripts import sessions
from allowminer.errors import UserError
from allowminer.history import orphaned_sessions, ownership
from tests.platforms import posix_only
from tests.transcripts import make_record, write_records, write_session


def run_git(directory, *arguments):
    subprocess.run(["git", "-C", directory, *arguments], check=True, capture_output=True)


def create_repository(directory):
    directory.mkdir(parents=True)
    run_git(directory, "init")
    return directory


def list_project_paths(project):
    return sorted(
        path
        for mapping in project.mappings
        for session in mapping.sessions
        for path in session.paths
    )


def find_transcripts(root):
    search = ownership.search_for_project(root)
    orphaned_sessions.assign_orphaned_sessions(search, 0)
    return list_project_paths(search.projects[0])


def find_transcripts_under(path):
    return sorted(file for session in sessions.find_sessions(path) for file in session.paths)


def find_all_projects():
    search = ownership.search_for_all_projects()
    others = orphaned_sessions.build_non_git_projects(
        orphaned_sessions.assign_orphaned_sessions(search, 0)
    )
    return {project.root: list_project_paths(project) for project in [*search.projects, *others]}


def sort_paths(*paths):
    return sorted(map(str, paths))


@pytest.fixture
def session(home):
    return lambda cwd: write_session(home, cwd, ["ls"])


def test_no_history(project):
    assert (find_transcripts(str(project)), find_all_projects()) == ([], {})


def test_subdirectories_count_even_when_they_are_gone(project, session):
    (project / "web").mkdir()
    paths = sort_paths(
        session(project), session(project / "web"), session(project / "old" / "name")
    )
    assert find_transcripts(str(project)) == paths
    assert find_all_projects() == {str(project): paths}


def test_worktrees_share_a_history(home, project, session):
    run_git(project, "commit", "--allow-empty", "-m", "Start")
    sibling, inside, removed = (
        home / "hotfix",
        project / ".claude/worktrees/a",
        project / ".claude/worktrees/b",
    )
    for worktree in (sibling, inside, removed):
        run_git(project, "worktree", "add", worktree)
    run_git(project, "worktree", "remove", removed)
    paths = sort_paths(*map(session, (project, sibling, sibling / "web", inside, removed)))
    assert find_transcripts(str(project)) == find_transcripts(str(sibling)) == paths
    assert find_all_projects() == {str(project): paths}


def test_sub_agents_and_superseded_copies_belong_to_their_session(project, session):
    main = session(project)
    directory = main.with_suffix("")
    expected = [
        directory / "subagents/agent-a.jsonl",
        directory / "subagents/workflows/run/agent-b.jsonl",
        directory.with_suffix(".orphaned-1.jsonl"),
        directory.with_suffix(".jsonl.superseded-1"),
    ]
    for path in [
        *expected,
        directory / "subagents/agent-a.meta.json",
        directory / "tool-results/output.jsonl",
    ]:
        write_records(path, [make_record("user", "Go.", cwd="/elsewhere")])
    assert (
        find_transcripts(str(project))
        == find_transcripts_under(str(main.parent))
        == sort_paths(main, *expected)
    )


def test_a_sub_agent_outlives_its_sessions_file(project, session):
    main = session(project / "web")
    agent = write_records(
        main.with_suffix("") / "subagents/agent-a.jsonl",
        [make_record("user", "", cwd=str(project))],
    )
    main.unlink()
    assert find_transcripts(str(project)) == sort_paths(agent)


def test_similar_names_and_nested_repositories_are_other_projects(home, project, session):
    project_path = session(project / "api")
    others = [
        create_repository(home / "project-api"),
        create_repository(home / "project2"),
        create_repository(project / "vendor/lib"),
    ]
    other_paths = {str(other): sort_paths(session(other)) for other in others}
    session(home / "project-deleted")
    assert find_transcripts(str(project)) == sort_paths(project_path)
    assert find_transcripts(str(others[0])) == other_paths[str(others[0])]
    assert find_all_projects() == {str(project): sort_paths(project_path), **other_paths}


def test_a_non_git_project_includes_subdirectories_unless_it_is_the_home_directory(home, session):
    notes, at_home = (
        sort_paths(session(home / "notes"), session(home / "notes/2026")),
        sort_paths(session(home)),
    )
    assert (find_transcripts(str(home / "notes")), find_transcripts(str(home))) == (notes, at_home)


@pytest.mark.parametrize("length", [190, 199, 200, 230])
def test_long_names_are_truncated_and_hashed(home, length):
    root = create_repository(home / ("x" * (length - len(str(home)) - 1)))
    paths = []
    for index, cwd in enumerate([str(root), str(root / "packages/storefront"), f"{root}y"]):
        name = "".join(character if character.isalnum() else "-" for character in cwd)
        directory = (
            home / ".claude/projects" / (name if len(name) <= 200 else f"{name[:200]}-hash{index}")
        )
        paths.append(write_records(directory / "s.jsonl", [make_record("user", "Go.", cwd=cwd)]))
    assert find_transcripts(str(root)) == sort_paths(*paths[:2])


def test_names_are_encoded_in_utf_16(home):
    root = create_repository(home / "é😀")
    directory = write_session(home, home / "---", []).parent
    shutil.rmtree(directory)
    path = write_records(directory / "s.jsonl", [make_record("user", "Go.", cwd=str(root))])
    assert find_transcripts(str(root)) == sort_paths(path)


def test_a_storage_directory_with_a_custom_name(home, project):
    project_path = write_records(
        home / ".claude/projects/work/a.jsonl", [make_record("user", "Go.", cwd=str(project))]
    )
    write_records(project_path.with_name("b.jsonl"), [make_record("user", "Go.", cwd="/elsewhere")])
    assert find_transcripts(str(project)) == sort_paths(project_path)


def test_a_moved_project_whose_storage_directory_was_renamed(project, session):
    path = write_records(session(project), [make_record("user", "Go.", cwd="/old/place")])
    assert find_transcripts(str(project)) == sort_paths(path)


@posix_only
def test_a_project_reached_through_a_link(home, project, session):
    (home / "link").symlink_to(project)
    paths = sort_paths(session(project), session(home / "link"))
    assert find_transcripts(str(home / "link")) == paths


@pytest.mark.parametrize(
    "head", [b"", b"\xff\n", b'{"cwd":7}\n', b'{"cwd":"/a\\u0000"}\n', b"{}\n" * 500]
)
def test_a_session_without_a_cwd_inherits_that_of_its_siblings(project, session, head):
    known, without_cwd = session(project / "web"), session(project / "web")
    without_cwd.write_bytes(head)
    assert (
        find_transcripts(str(project))
        == find_all_projects()[str(project)]
        == sort_paths(known, without_cwd)
    )


def test_one_file_of_an_unrelated_project_is_opened(home, project, session, monkeypatch):
    project_path, opened = session(project), []
    other = create_repository(home / "other")
    for _ in range(5):
        session(other)

    def record_open(path, mode):
        opened.append(path)
        return open(path, mode)

    monkeypatch.setattr(sessions, "open", record_open, raising=False)
    assert find_transcripts(str(project)) == sort_paths(project_path)
    assert len(opened) == 2


def test_the_config_directory_can_be_moved(tmp_path, project, session, monkeypatch):
    session(project)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "work/.claude"))
    path = write_session(tmp_path / "work", project, ["ls"])
    assert find_transcripts(str(project)) == sort_paths(path)


def test_a_named_file_may_have_any_name_but_must_exist(home):
    (home / "export.txt").touch()
    assert find_transcripts_under("export.txt") == sort_paths(home / "export.txt")
    with pytest.raises(UserError, match="missing does not exist"):
        find_transcripts_under("missing")
