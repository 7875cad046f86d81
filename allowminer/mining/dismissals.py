"""The rules and grants that the user has declined in the picker."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from allowminer import config_paths
from allowminer.git import worktrees
from allowminer.grants.grant import EVERY_PROJECT
from allowminer.storage import jsonfile
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, Set

VERSION = 1

# What is dismissed is never offered again. What was unchecked is offered, but not preselected.
ListName = Literal["dismissed", "unchecked"]


class Dismissal(NamedTuple):
    list_name: ListName
    text: str  # of a rule or a grant
    for_every_project: bool = False


def get_dismissals_path() -> str:
    return os.path.join(config_paths.get_state_dir(), "dismissed.json")


def load_dismissed(root: str) -> set[str]:
    return _load_list(root, "dismissed")


def load_unchecked(root: str) -> set[str]:
    return _load_list(root, "unchecked")


def list_declined() -> list[tuple[str, str]]:
    """Return the project and the text of all that was dismissed or unchecked in one project."""
    entries = [*_load_entries("dismissed"), *_load_entries("unchecked")]
    return [entry for entry in entries if entry[0] != EVERY_PROJECT]


def plan_list_additions(root: str, dismissals: Iterable[Dismissal]) -> list[FileChange]:
    """Return the change that stores `dismissals`, which were made for the project at `root`."""
    project = worktrees.get_project_key(root)
    patches = [
        Add((list_name,), {"project": EVERY_PROJECT if is_everywhere else project, "rule": text})
        for list_name, text, is_everywhere in dismissals
    ]
    if not patches:
        return []
    return [
        FileChange(get_dismissals_path(), (Set(("version",), VERSION), *patches), is_private=True)
    ]


def _load_list(root: str, list_name: ListName) -> set[str]:
    projects = (worktrees.get_project_key(root), EVERY_PROJECT)
    return {text for project, text in _load_entries(list_name) if project in projects}


def _load_entries(list_name: ListName) -> list[tuple[str, str]]:
    """Return the project and the text of each entry of `list_name`."""
    entries = jsonfile.load_versioned(get_dismissals_path(), VERSION).get(list_name)
    if not isinstance(entries, list):
        return []
    entries = [entry for entry in entries if isinstance(entry, dict) and "project" in entry]
    return [(str(entry["project"]), str(entry.get("rule"))) for entry in entries]
