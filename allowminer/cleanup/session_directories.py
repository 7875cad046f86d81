"""The directories in which a project's sessions start, and the settings files that each loads.

They are those of all recorded sessions, however old, those with their own settings, and the root of
each worktree. With no recorded session, any subdirectory counts.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

from allowminer.claude_code.rules import Rule, SettingsSource
from allowminer.claude_code.settings.files import SettingsFile
from allowminer.claude_code.settings.repository import find_repository_settings
from allowminer.claude_code.transcripts.calls import History
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.history.loader import find_session_directories
from allowminer.path_utils import is_subpath, to_posix_path
from allowminer.storage import jsonfile
from allowminer.workspace import Workspace


class LoadedFile(NamedTuple):
    file: SettingsFile
    workspace: Workspace  # of the first session directory that loads it


class SessionDirectories:
    """The directories in the history, those with their own settings, and each worktree root."""

    def __init__(self, workspace: Workspace, recorded: Iterable[str]) -> None:
        sources = find_repository_settings(workspace.root)
        # The client skips a file that is not valid JSON. In another directory, that is not fatal.
        self.unreadable = _collect_parse_errors(workspace, sources)
        if self.unreadable:
            workspace = workspace.assume_files({source.path: {} for source in self.unreadable})
        self.workspace = workspace
        self.recorded = sorted(set(recorded) - {""})
        with_settings = [source.anchor for source in sources]
        checkouts = filter(os.path.isdir, worktrees.list_checkouts(workspace.root))
        directories = [
            workspace.session_directory,
            workspace.root,
            *with_settings,
            *checkouts,
            *self.recorded,
        ]
        self.workspaces = [
            workspace.assume_directory(directory) for directory in dict.fromkeys(directories)
        ]

    @classmethod
    def from_history(cls, workspace: Workspace, history: History) -> SessionDirectories:
        """Collect the directories of all sessions, even those older than the calls in `history`."""
        directories = {call.session_directory for call in history.calls}
        return cls(workspace, directories.union(find_session_directories(workspace.root)))

    def list_files(self) -> list[LoadedFile]:
        """Return the workspace's files, then those of its subdirectories, without duplicates."""
        files: dict[tuple[str, str], LoadedFile] = {}
        for workspace in self.workspaces:
            if not self.is_below(workspace.session_directory):
                continue
            for file in workspace.settings.files:
                key = (file.source.scope, os.path.realpath(file.source.path))
                if file.data or workspace is self.workspace:
                    files.setdefault(key, LoadedFile(file, workspace))
        return list(files.values())

    def list_rules(self) -> list[Rule]:
        """Return the rules of all files, whether or not they are in force."""
        return [rule for loaded in self.list_files() for rule in loaded.file.rules]

    def find_loading_workspaces(self, source: SettingsSource) -> list[Workspace]:
        """Return the workspaces in which the client reads `source`."""
        return [workspace for workspace in self.workspaces if _is_loaded_in(workspace, source)]

    def find_candidate_workspaces(self, source: SettingsSource) -> list[Workspace]:
        """Return the workspaces that read `source`. Without a history, include a subdirectory."""
        workspaces = self.find_loading_workspaces(source)
        if not self.recorded:
            subdirectories = map(
                self.workspace.assume_directory, _pick_subdirectory(self.workspace.root)
            )
            workspaces += [
                workspace for workspace in subdirectories if _is_loaded_in(workspace, source)
            ]
        return workspaces

    def is_below(self, directory: str) -> bool:
        """Return whether `directory` is inside the workspace, and not in a nested worktree."""
        is_inside = is_subpath(
            to_posix_path(directory), to_posix_path(self.workspace.session_directory)
        )
        return is_inside and worktrees.find_project_root(directory) == self.workspace.root


def activate_allow_rules(workspace: Workspace) -> Workspace:
    """Return `workspace` as trusted and in default mode, so that every allow rule is in force.

    Auto mode would ignore the widest allow rules, and an untrusted directory all of them.
    """
    return workspace.assume_trusted().assume_mode("default")


def is_same_file(first: SettingsSource, second: SettingsSource) -> bool:
    return os.path.realpath(first.path) == os.path.realpath(second.path)


def _collect_parse_errors(
    workspace: Workspace, sources: Iterable[SettingsSource]
) -> dict[SettingsSource, str]:
    """Return the parse errors of `sources`. The workspace raises those of its own files."""
    errors = {}
    for source in sources:
        if _is_loaded_in(workspace, source):
            continue
        try:
            jsonfile.load_object(source.path)
        except UserError as error:
            errors[source] = str(error)
    return errors


def _is_loaded_in(workspace: Workspace, source: SettingsSource) -> bool:
    return any(is_same_file(file.source, source) for file in workspace.settings.files)


def _pick_subdirectory(root: str) -> list[str]:
    """Return at most one subdirectory of `root` without settings: all such load the same files."""
    for name in sorted(os.listdir(root)):
        directory = os.path.join(root, name)
        is_bare = not os.path.exists(os.path.join(directory, ".claude"))
        is_in_checkout = worktrees.find_project_root(directory) == root
        if not name.startswith(".") and os.path.isdir(directory) and is_bare and is_in_checkout:
            return [directory]
    return []
