"""Every settings file of a repository: at its root, in its subdirectories and its worktrees."""

import os

from allowminer.claude_code.rules import Scope, SettingsSource
from allowminer.git import runner, worktrees

_FILE_NAMES: dict[Scope, str] = {"local": "settings.local.json", "project": "settings.json"}
_SETTINGS_PATHSPEC = ":(glob)**/.claude/settings*.json"


def find_repository_settings(
    directory: str, *, include_worktrees: bool = True
) -> list[SettingsSource]:
    """Return the existing team and local files of the repository around `directory`, root first.

    The `anchor` of each is the parent of its `.claude`. A session that starts there loads the file.
    """
    root = worktrees.find_project_root(directory)
    checkouts = [root]
    if include_worktrees:
        checkouts += [other for other in worktrees.list_checkouts(root) if other != root]
    sources = []
    for checkout in checkouts:
        for anchor in _list_candidate_directories(checkout):
            sources += _list_sources(anchor, checkout)
    return sources


def find_settings_directories(directory: str, *, include_worktrees: bool = True) -> list[str]:
    """Return the root of the checkout around `directory`, then each other one with settings."""
    anchors = [
        source.anchor
        for source in find_repository_settings(directory, include_worktrees=include_worktrees)
    ]
    return list(dict.fromkeys([worktrees.find_project_root(directory), *anchors]))


def _list_sources(anchor: str, checkout: str) -> list[SettingsSource]:
    sources = []
    for scope, name in _FILE_NAMES.items():
        path = os.path.join(anchor, ".claude", name)
        if os.path.isfile(path) and worktrees.find_project_root(anchor) == checkout:
            sources.append(SettingsSource(scope, path, anchor))
    return sources


def _list_candidate_directories(checkout: str) -> list[str]:
    """Return the directories that may contain a `.claude`, without entering ignored ones."""
    if not os.path.exists(os.path.join(checkout, ".git")):
        return [checkout]  # outside git, a subdirectory is a project of its own
    ls_files = ["ls-files", "-z", "--others", "--exclude-standard"]
    visible = runner.run_git(
        checkout, *ls_files, "--cached", "--", _SETTINGS_PATHSPEC, ":(glob)**/.claude"
    )
    ignored = runner.run_git(checkout, *ls_files, "--ignored", "--directory")
    directories = set()
    for path in os.fsdecode(visible.stdout + ignored.stdout).split("\0"):
        names = path.split("/")
        if ".claude" in names[-2:]:
            depth = len(names) - 1 - names[::-1].index(".claude")
            directories.add(os.path.join(checkout, *names[:depth]))
        elif path.endswith("/"):
            directories.add(os.path.join(checkout, *names[:-1]))
    return [checkout, *sorted(directories - {checkout})]
