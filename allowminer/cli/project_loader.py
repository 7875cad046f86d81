"""Loads the workspace and the history of each project for a command, with progress and warnings."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from allowminer import config_paths
from allowminer.claude_code.transcripts.calls import AmbiguousMatch, History
from allowminer.cli import options
from allowminer.cli.render.terminal import (
    pluralize_count,
    print_warning,
    report_progress,
    shorten_path,
)
from allowminer.errors import UserError
from allowminer.git import runner, worktrees
from allowminer.history.loader import find_project_roots, load_all_histories, load_history
from allowminer.workspace import Workspace

MAX_AMBIGUOUS_WARNINGS = 3


@dataclass(frozen=True)
class LoadedProject:
    workspace: Workspace
    history: History

    @property
    def root(self) -> str:
        return self.workspace.session_directory

    def describe_empty_history(self) -> str:
        if self.history.file_count:
            transcripts = pluralize_count(self.history.file_count, "transcript")
            return f"No calls in the {transcripts} of this period. Try --since all."
        return (
            f"No transcripts for {self.root} in this period. "
            f"Looked in {config_paths.get_transcripts_dir()}. Try --since all or "
            "--transcripts PATH."
        )


def load_projects(
    root: str,
    *,
    all_projects: bool,
    transcripts: Sequence[str],
    since: float | None,
    require_rejections: bool = False,
) -> list[LoadedProject]:
    """Return the project at `root`, or every project with transcripts if `all_projects`.

    With `require_rejections`, raise UserError instead of skipping a project with rejected calls.
    """
    also_directories = options.get_also_directories()
    if all_projects and (transcripts or also_directories):
        flag = "--transcripts" if transcripts else "--also"
        raise UserError(f"{flag} is for one project, so it cannot go with --all-projects.")
    if transcripts and also_directories:
        raise UserError("--transcripts gives the whole history, so it cannot go with --also.")

    if all_projects:
        with report_progress("Reading transcripts") as update_progress:
            histories = load_all_histories(since, update_progress)
        projects = [
            LoadedProject(workspace, histories[workspace.session_directory])
            for workspace in _load_valid_workspaces(list(histories))
        ]
        if require_rejections:
            _check_skipped_rejections(histories, projects)
    else:
        workspace = _load_workspace(root)
        with report_progress("Reading transcripts") as update_progress:
            history = load_history(root, transcripts, since, update_progress, also_directories)
        projects = [LoadedProject(workspace, history)]
        _warn_about_ambiguous_matches(history.ambiguous_matches)
    if damaged_count := sum(project.history.damaged_count for project in projects):
        print_warning(
            f"Skipped {pluralize_count(damaged_count, 'damaged line')} in the transcripts."
        )
    return projects


def load_project_and_others(
    root: str, *, transcripts: Sequence[str], since: float | None
) -> list[LoadedProject]:
    """Return the project at `root`, even without a history, and then all others that have one."""
    with report_progress("Reading transcripts") as update_progress:
        histories = load_all_histories(since, update_progress)
    if root in histories and not transcripts and not options.get_also_directories():
        current = LoadedProject(_load_workspace(root), histories[root])
    else:
        [current] = load_projects(root, all_projects=False, transcripts=transcripts, since=since)
    current_key = worktrees.get_project_key(current.workspace.root)
    other_roots = [other for other in histories if worktrees.get_project_key(other) != current_key]
    others = [
        LoadedProject(workspace, histories[workspace.session_directory])
        for workspace in _load_readable_workspaces(other_roots)
    ]
    _check_skipped_rejections({other: histories[other] for other in other_roots}, others)
    return [current, *others]


def _check_skipped_rejections(
    histories: Mapping[str, History], projects: Sequence[LoadedProject]
) -> None:
    """Raise UserError if one of `histories` has a rejected call and is not among `projects`.

    A rule or grant in the user scope would also allow the calls that were rejected there.
    """
    loaded_roots = {project.root for project in projects}
    for root, history in histories.items():
        if root not in loaded_roots and any(call.outcome == "rejected" for call in history.calls):
            raise UserError(
                f"You rejected calls in {shorten_path(root)}, whose settings cannot be read, and a "
                "rule or grant for every project could allow them. Repair that file, or use "
                "--all-projects --scope local."
            )


def load_projects_without_history(root: str, *, all_projects: bool) -> list[LoadedProject]:
    workspaces = (
        _load_valid_workspaces(find_project_roots()) if all_projects else [_load_workspace(root)]
    )
    return [LoadedProject(workspace, History([], 0, 0)) for workspace in workspaces]


def _load_workspace(root: str) -> Workspace:
    """Return the workspace at `root`. Invalid settings raise now, before the slow history load."""
    workspace = Workspace(root)
    _ = workspace.settings
    _warn_if_git_fails(workspace.root)
    return workspace


def _warn_if_git_fails(root: str) -> None:
    """Print git's error if `root` is a checkout in which git does not work."""
    if not worktrees.find_git_dir(root):
        return
    if not (result := runner.run_git(root, "rev-parse", "--git-dir")).succeeded:
        print_warning(
            f"git failed in {shorten_path(root)}: {result.error}. Settings files in subdirectories "
            "and sessions of other checkouts may be missed."
        )


def _load_valid_workspaces(roots: Sequence[str]) -> list[Workspace]:
    """Return the readable workspaces at `roots`. Raise UserError if there is none."""
    if not roots:
        raise UserError(
            f"No projects with transcripts. Looked in {config_paths.get_transcripts_dir()}."
        )
    if not (workspaces := _load_readable_workspaces(roots)):
        raise UserError("No project has settings that can be read.")
    return workspaces


def _load_readable_workspaces(roots: Sequence[str]) -> list[Workspace]:
    """Return the workspaces at `roots`, skipping with a warning those with unreadable settings."""
    workspaces = []
    for root in roots:
        try:
            workspaces.append(_load_workspace(root))
        except UserError as error:
            print_warning(f"Skipped {root}. {error}")
    return workspaces


def _warn_about_ambiguous_matches(matches: Sequence[AmbiguousMatch]) -> None:
    for match in matches[:MAX_AMBIGUOUS_WARNINGS]:
        directory = shorten_path(match.directory)
        print_warning(
            f"Left out {pluralize_count(match.session_count, 'session')} from {directory}, "
            "which may have held "
            f"this project. If it did, add: --also {shlex.quote(match.directory)}"
        )
    if omitted_count := len(matches[MAX_AMBIGUOUS_WARNINGS:]):
        print_warning(f"The same goes for {pluralize_count(omitted_count, 'more folder')}.")
