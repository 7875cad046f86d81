"""Attribution of sessions to projects by their initial working directories."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence

from allowminer import config_paths
from allowminer.claude_code.transcripts import recorded_paths, sessions
from allowminer.claude_code.transcripts.sessions import Session
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.history import local_checkouts
from allowminer.history.project_sessions import ProjectSessions, SessionSearch
from allowminer.history.repository import ProjectRepository


def adopt_transcripts(root: str, paths: Iterable[str]) -> SessionSearch:
    """Return a search that attributes all transcripts at `paths` to the project at `root`."""
    all_sessions = [session for path in paths for session in sessions.find_sessions(path)]
    return SessionSearch(
        [ProjectSessions(root, sessions.group_by_initial_cwd(all_sessions).values())], [], []
    )


def search_for_project(root: str, extra_directories: Sequence[str] = ()) -> SessionSearch:
    """Find the sessions of `root`. The user knows `extra_directories` to have contained it."""
    project = ProjectSessions(root)
    repository = project.repository
    extra_directories = [_make_absolute(directory) for directory in extra_directories]
    storage_names = {sessions.encode_storage_name(directory) for directory in repository.checkouts}
    likely_names = (*storage_names, *map(sessions.encode_storage_name, extra_directories))
    unrelated = _UnrelatedRepositories(repository)
    orphans = []
    for storage in sessions.list_storage_directories():
        name = os.path.basename(storage).lower()
        if not name.startswith(likely_names) and unrelated.claim_storage(storage):
            continue
        for initial_cwd, group in sessions.group_by_initial_cwd(
            sessions.scan_sessions(storage)
        ).items():
            # After a project was moved and `storage` renamed to match, its sessions still name
            # the old path.
            is_moved = name in storage_names and not _has_default_storage_name(group[0])
            is_requested = any(
                recorded_paths.is_within(initial_cwd, directory) for directory in extra_directories
            )
            if is_moved or is_requested or _is_certainly_in(initial_cwd, repository):
                project.add_sessions(group)
            elif unrelated.claim_directory(initial_cwd):
                continue
            elif local_checkouts.find_enclosing_checkout(
                initial_cwd
            ):  # a checkout or a clone of this project
                project.add_sessions(group)
            elif _is_orphaned(group):
                orphans.append(group)
    _check_extra_directories(extra_directories, project)
    return SessionSearch([project], list(unrelated.by_git_dir.values()), orphans)


def search_for_all_projects() -> SessionSearch:
    """Find every existing project's sessions. Each clone is a project: it has its own settings."""
    by_project: dict[str, list[list[Session]]] = {}
    unattributed = []
    for storage in sessions.list_storage_directories():
        for initial_cwd, group in sessions.group_by_initial_cwd(
            sessions.scan_sessions(storage)
        ).items():
            if checkout := local_checkouts.find_enclosing_checkout(initial_cwd):
                by_project.setdefault(worktrees.find_git_dir(checkout) or checkout, []).append(
                    group
                )
            elif initial_cwd:
                unattributed.append(group)
    projects = [
        ProjectSessions(_select_main_root(groups), groups) for groups in by_project.values()
    ]
    orphans = []
    for group in unattributed:
        initial_cwd = group[0].initial_cwd
        owners = [project for project in projects if _is_owner(project.repository, group[0])]
        if owners:
            owners[0].add_sessions(group)
        elif _is_orphaned(group):
            orphans.append(group)
        else:
            projects.append(ProjectSessions(initial_cwd, [group]))
    return SessionSearch(projects, [], orphans)


class _UnrelatedRepositories:
    """The unrelated repositories on this machine, collected during a search."""

    def __init__(self, repository: ProjectRepository) -> None:
        self._repository = repository
        self.by_git_dir: dict[str | None, ProjectRepository] = {}

    def claim_directory(self, initial_cwd: str) -> bool:
        """Return whether `initial_cwd` is in an unrelated repository, and record the latter."""
        checkout = local_checkouts.find_enclosing_checkout(initial_cwd)
        if checkout is None or local_checkouts.is_checkout_of(checkout, self._repository):
            return False
        other = ProjectRepository(worktrees.find_main_checkout(checkout))
        if other.git_dir not in self.by_git_dir and self._repository.is_clone_of(other):
            return False
        self.by_git_dir.setdefault(other.git_dir, other)
        return True

    def claim_storage(self, storage: str) -> bool:
        """Apply `claim_directory` to one session of `storage`, to avoid opening all the others."""
        sample = sessions.sample_session(storage)
        if sample is None or not _has_default_storage_name(sample):
            return False
        return self.claim_directory(sample.initial_cwd)


def _is_certainly_in(initial_cwd: str, repository: ProjectRepository) -> bool:
    if repository.git_dir is None:
        return local_checkouts.is_in_non_git_project(initial_cwd, repository)
    return local_checkouts.is_in_stale_worktree(initial_cwd, repository)


def _is_owner(repository: ProjectRepository, session: Session) -> bool:
    """Return whether git's records or the storage directory assign `session` to `repository`."""
    if os.path.basename(session.storage_directory).lower() == sessions.encode_storage_name(
        repository.root
    ):
        return not _has_default_storage_name(session)
    is_listed = any(
        recorded_paths.is_within(session.initial_cwd, checkout) for checkout in repository.checkouts
    )
    return is_listed and local_checkouts.is_in_stale_worktree(session.initial_cwd, repository)


def _is_orphaned(group: list[Session]) -> bool:
    """Return whether the initial cwd of `group` is deleted, or remains from a deleted checkout."""
    initial_cwd = group[0].initial_cwd
    if not initial_cwd:
        return False
    return not local_checkouts.is_local_directory(initial_cwd) or any(
        session.in_git for session in group
    )


def _has_default_storage_name(session: Session) -> bool:
    """Return False if the storage directory was renamed, or set by an environment variable."""
    name = os.path.basename(session.storage_directory).lower()[: sessions.MAX_STORAGE_NAME_LENGTH]
    return name == sessions.encode_storage_name(session.initial_cwd)


def _select_main_root(groups: list[list[Session]]) -> str:
    """Return the main checkout or, for a bare repository, the worktree with the most sessions."""
    counts: Counter[str] = Counter()
    for group in groups:
        checkout = (
            local_checkouts.find_enclosing_checkout(group[0].initial_cwd) or group[0].initial_cwd
        )
        counts[worktrees.find_main_checkout(checkout)] += len(group)
    return counts.most_common(1)[0][0]


def _check_extra_directories(extra_directories: Iterable[str], project: ProjectSessions) -> None:
    initial_cwds = [mapping.sessions[0].initial_cwd for mapping in project.mappings]
    for directory in extra_directories:
        if not any(
            recorded_paths.is_within(initial_cwd, directory) for initial_cwd in initial_cwds
        ):
            raise UserError(
                f"No session in {config_paths.get_transcripts_dir()} started in {directory}."
            )


def _make_absolute(directory: str) -> str:
    if recorded_paths.is_absolute(directory):
        return directory
    return os.path.abspath(os.path.expanduser(directory))
