"""Builds the changes that add grants to the policy file and remove them."""

from collections.abc import Iterable

from allowminer.git import worktrees
from allowminer.grants.grant import EVERY_PROJECT, Grant, parse_grant, sort_grants
from allowminer.grants.migration import build_migration_patches, build_version_patches
from allowminer.grants.moved_projects import PreviousEntry
from allowminer.grants.policy import (
    VERSION,
    get_policy_path,
    load_policy_content,
    load_stored_content,
)
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, JsonPatch, Remove, Set


def build_policy_change(
    root: str,
    added: Iterable[Grant],
    removed: Iterable[Grant] = (),
    *,
    for_every_project: bool = False,
) -> FileChange:
    """Return the change that stores `added` and deletes `removed` for the project at `root`.

    `for_every_project` selects the user scope instead.
    """
    project = EVERY_PROJECT if for_every_project else worktrees.get_project_key(root)
    key = ("projects", project)
    removed_grants = set(removed)
    stored_grants = {
        line: parse_grant(line) for line in load_policy_content()["projects"].get(project, ())
    }
    added = sort_grants(added)
    grants = {*added, *stored_grants.values()}

    patches: list[JsonPatch] = []
    for grant in added:
        if grant not in removed_grants and grant not in stored_grants.values():
            patches.append(Add(key, grant.text))
    patches += build_migration_patches(load_stored_content(), get_policy_path(), project, grants)
    patches += [
        Remove(key, line) for line, grant in stored_grants.items() if grant in removed_grants
    ]
    if patches:
        patches[:0] = [Set(("version",), VERSION), *build_version_patches(load_stored_content())]
    return FileChange(get_policy_path(), tuple(patches), is_private=True)


def build_adoption_change(root: str, entry: PreviousEntry) -> FileChange:
    """Return the change that completes the move of `entry` to the project at `root`.

    Its valid lines go through `build_policy_change`. This copies its invalid limits, which keep
    blocking, and removes the entry if it is certain to be the project's.
    """
    key = ("projects", worktrees.get_project_key(root))
    patches: list[JsonPatch] = [Add(key, line) for line in entry.invalid_limit_lines]
    if entry.is_certain:
        patches += build_migration_patches(load_stored_content(), get_policy_path(), entry.path, ())
        patches += [Remove(("projects", entry.path), line, drop_empty=True) for line in entry.lines]
    return FileChange(get_policy_path(), tuple(patches), is_private=True)
