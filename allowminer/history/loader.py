"""Loading of a project's history: the calls of all its sessions, remapped to its current path."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import starmap
from operator import attrgetter, itemgetter

import msgspec

from allowminer import config_paths
from allowminer.claude_code.transcripts import recorded_paths
from allowminer.claude_code.transcripts.batches import iter_transcripts
from allowminer.claude_code.transcripts.calls import FILE_TOOLS, History, ToolCall
from allowminer.claude_code.transcripts.reader import Transcript
from allowminer.claude_code.transcripts.sessions import Session
from allowminer.git import worktrees
from allowminer.history import checkout_layouts, ownership
from allowminer.history.checkout_mapping import CheckoutMapping
from allowminer.history.orphaned_sessions import assign_orphaned_sessions, build_non_git_projects
from allowminer.history.path_remapping import PathRemapper
from allowminer.history.project_sessions import ProjectSessions, SessionSearch
from allowminer.history.repository import ProjectRepository
from allowminer.history.worktrees import find_added_worktrees
from allowminer.parallel import ProgressCallback


def load_history(
    root: str,
    transcripts: Sequence[str] = (),
    since: float | None = None,
    progress: ProgressCallback | None = None,
    extra_directories: Sequence[str] = (),
) -> History:
    """Return the calls of the project at `root`, from `since` on.

    `transcripts` are files or directories to read instead of the client's own. `extra_directories`
    have also contained the project, such as those of `History.ambiguous_matches`.
    """
    search = _search_sessions(root, transcripts, extra_directories)
    reader = _HistoryReader(since or 0, progress)
    reader.read_and_assign(search)
    return reader.build_history(search.projects[0])


def load_all_histories(
    since: float | None = None, progress: ProgressCallback | None = None
) -> dict[str, History]:
    """Return the history of each project that still exists, by root. No session is in two."""
    search = ownership.search_for_all_projects()
    reader = _HistoryReader(since or 0, progress)
    non_git_projects = build_non_git_projects(reader.read_and_assign(search))
    reader.read(non_git_projects)
    projects = sorted([*search.projects, *non_git_projects], key=attrgetter("root"))
    return {project.root: reader.build_history(project) for project in projects}


def find_project_roots() -> list[str]:
    """Return the root of each project that has sessions and still exists. No call is read."""
    search = ownership.search_for_all_projects()
    existing = [group for group in search.orphans if os.path.isdir(group[0].initial_cwd)]
    non_git_projects = build_non_git_projects(
        assign_orphaned_sessions(search._replace(orphans=existing), 0)
    )
    return sorted(project.root for project in [*search.projects, *non_git_projects])


def find_session_directories(root: str, transcripts: Sequence[str] = ()) -> list[str]:
    """Return each `ToolCall.session_directory` of the project, of all time. No call is read."""
    search = _search_sessions(root, transcripts, ())
    assign_orphaned_sessions(search, 0)
    return sorted({mapping.session_directory for mapping in search.projects[0].mappings})


def _search_sessions(
    root: str, transcripts: Sequence[str], extra_directories: Sequence[str]
) -> SessionSearch:
    if transcripts:
        return ownership.adopt_transcripts(root, transcripts)
    return ownership.search_for_project(root, extra_directories)


class _HistoryReader:
    """An incremental reader of projects' transcripts, for sessions as they are attributed."""

    def __init__(self, since: float, progress: ProgressCallback | None) -> None:
        self._since = since
        self._progress = progress
        self._transcripts: dict[str, Transcript] = {}
        self._calls: dict[str, list[ToolCall]] = {}

    def read_and_assign(self, search: SessionSearch) -> list[list[Session]]:
        """Read the attributed sessions, then assign and read orphans. Return the unassigned ones.

        The attributed sessions come first because their calls may name worktrees.
        """
        self.read(search.projects)
        unassigned = assign_orphaned_sessions(search, self._since)
        if search.orphans:
            self.read(search.projects)
        return unassigned

    def read(self, projects: Sequence[ProjectSessions]) -> None:
        """Read the new transcripts of `projects`. Each is remapped while the workers read on."""
        remappers = self._build_remappers(projects)
        with closing(iter_transcripts(remappers, self._since, self._progress)) as transcripts:
            for path, transcript in transcripts:
                calls = starmap(ToolCall, transcript.rows)
                self._calls[path] = list(map(remappers[path].remap_call, calls))
                transcript.rows.clear()
                self._transcripts[path] = transcript
        for project in projects:
            for mapping in project.mappings:
                paths = filter(remappers.__contains__, _list_transcript_paths([mapping]))
                project.repository.added_worktrees.update(
                    find_added_worktrees(
                        (call for path in paths for call in self._calls.get(path, ())),
                        [*project.repository.checkouts, mapping.checkout],
                    )
                )

    def build_history(self, project: ProjectSessions) -> History:
        paths = [
            path for path in _list_transcript_paths(project.mappings) if path in self._transcripts
        ]
        # A session comes before its copies.
        paths.sort(key=lambda path: (self._transcripts[path].mtime, path))
        transcripts = [self._transcripts[path] for path in paths]
        calls = _deduplicate_calls(call for path in paths for call in self._calls[path])
        calls = _fill_modes(calls, transcripts)
        calls.sort(key=attrgetter("time"))
        damaged_count = sum(transcript.damaged_count for transcript in transcripts)
        checkouts = _collect_checkouts(project) | _find_visited_checkouts(calls, project.repository)
        return History(
            calls,
            len(paths),
            damaged_count,
            tuple(sorted(checkouts)),
            tuple(project.ambiguous_matches),
        )

    def _build_remappers(self, projects: Sequence[ProjectSessions]) -> dict[str, PathRemapper]:
        """Return the remapper for each transcript of `projects` that is not read yet, by path."""
        remappers: dict[str, PathRemapper] = {}
        for project in projects:
            checkouts = _collect_checkouts(project)
            for mapping in project.mappings:
                remapper = PathRemapper(mapping, checkouts)
                for path in _list_transcript_paths([mapping]):
                    if path not in self._transcripts:
                        remappers.setdefault(path, remapper)
        return remappers


def _list_transcript_paths(mappings: Iterable[CheckoutMapping]) -> list[str]:
    sessions = [session for mapping in mappings for session in mapping.sessions]
    return list(dict.fromkeys(path for session in sessions for path in session.paths))


def _collect_checkouts(project: ProjectSessions) -> set[str]:
    """Return the checkouts of `project`, as recorded and with their home directory remapped."""
    repository = project.repository
    directories = {*repository.checkouts, *map(os.path.normpath, repository.added_worktrees)}
    for mapping in project.mappings:
        directories.add(mapping.checkout)
        recorded = mapping.recorded_checkout
        if recorded is None or recorded == mapping.checkout:
            continue
        directories.add(os.path.normpath(recorded))
        home = recorded_paths.find_home(recorded)
        if home and (relative_path := recorded_paths.make_relative(recorded, home)):
            directories.add(
                os.path.normpath(os.path.join(config_paths.get_home_dir(), relative_path))
            )
    return directories


def _find_visited_checkouts(calls: Iterable[ToolCall], repository: ProjectRepository) -> set[str]:
    """Return the worktrees and clones in which no session started, but whose files were used."""
    directories = {
        recorded_paths.get_parent(call.subject) for call in calls if call.tool in FILE_TOOLS
    }
    visited = set()
    checkouts = set()
    for directory in filter(recorded_paths.is_absolute, directories):
        if parent := checkout_layouts.find_worktree_ancestor(directory, repository):
            visited.add(os.path.normpath(parent))
        elif not recorded_paths.is_within(directory, repository.root):
            checkouts.add(worktrees.find_checkout_root(directory))
    for checkout in filter(None, checkouts):
        if repository.is_clone_of(ProjectRepository(checkout)):
            visited.add(checkout)
    return visited


def _deduplicate_calls(calls: Iterable[ToolCall]) -> list[ToolCall]:
    """Return one call per id: the first with a result. Forks, compaction and sub-agents copy."""
    by_id: dict[str, ToolCall] = {}
    for call in calls:
        first = by_id.setdefault(call.id, call)
        if first.outcome == "unknown" and call.outcome != "unknown":
            by_id[call.id] = call
    return list(by_id.values())


def _fill_modes(calls: Iterable[ToolCall], transcripts: Iterable[Transcript]) -> list[ToolCall]:
    """Return `calls` with each empty `mode`, as in a sub-agent's file, set from the session."""
    changes: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for transcript in transcripts:
        for session, time, mode in transcript.mode_changes:
            changes[session].append((time, mode))
    for session_changes in changes.values():
        session_changes.sort(key=itemgetter(0))
    filled_calls = []
    for call in calls:
        if not call.mode:
            index = bisect_right(changes[call.session], call.time, key=itemgetter(0))
            if index:
                call = msgspec.structs.replace(call, mode=changes[call.session][index - 1][1])
        filled_calls.append(call)
    return filled_calls
