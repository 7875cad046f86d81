"""Reversal of the latest write from its backup."""

import os
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from allowminer import config_paths
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.storage import backups, editor, jsonfile
from allowminer.storage.revert import revert_change


@dataclass(frozen=True)
class UndoPlan:
    """The edits that revert the write made at `time`, which is in the local time zone.

    `consumed_backups` ends with that write's backup, preceded by those of any later writes that no
    longer have an effect.
    """

    label: str
    time: datetime
    edits: list[editor.Edit]
    consumed_backups: tuple[backups.Backup, ...]


def plan_undo(root: str) -> UndoPlan | None:
    """Return a plan to revert the latest write for the project at `root` or to user settings."""
    project = worktrees.get_project_key(root)
    consumed_backups = []
    for backup in backups.iter_backups():
        if backup.root == project or backup.is_for_every_project or _is_user_scoped(backup):
            consumed_backups.append(backup)
            if edits := _build_undo_edits(backup):
                return UndoPlan(
                    backup.label, backup.time.astimezone(), edits, tuple(consumed_backups)
                )
    return None


def perform_undo(plan: UndoPlan) -> None:
    with editor.lock_writes():
        if plan.consumed_backups[-1].is_undone():
            raise UserError("That write has already been undone.")
        # Marked first: once the files change, they could seem to have an effect again.
        for backup in plan.consumed_backups[:-1]:
            backup.mark_undone()
        editor.write_edits(plan.edits)
        plan.consumed_backups[-1].mark_undone()


def _build_undo_edits(backup: backups.Backup) -> list[editor.Edit]:
    edits = []
    for index, file in reversed(list(enumerate(backup.files))):
        # If a symlink has been retargeted, the write is still in its former target.
        path = file.path
        if os.path.realpath(path) != file.target:
            path = file.target
        rewrite = partial(_revert_bytes, path, *backup.read_copies(index))
        current = jsonfile.read_bytes(path)
        if (result := rewrite(current)) != current:
            edits.append(editor.Edit(path, current, result, rewrite))
    return edits


def _revert_bytes(
    path: str, before: bytes | None, after: bytes, current: bytes | None
) -> bytes | None:
    if current == after:
        return before
    if current is None:
        return None
    old_text = jsonfile.decode_text(before or b"", path)
    written_text = jsonfile.decode_text(after, path)
    text = jsonfile.decode_text(current, path)
    jsonfile.parse_text(text, path)
    return revert_change(old_text, written_text, text).encode(jsonfile.detect_encoding(current))


def _is_user_scoped(backup: backups.Backup) -> bool:
    """Return whether `backup` covers the user settings and no file of a project.

    allowminer's files are outside projects too, but each entry in them belongs to one project.
    """
    paths = {file.path for file in backup.files}
    user_settings = os.path.join(config_paths.get_config_dir(), "settings.json")
    return user_settings in paths and all(map(_is_allowminer_file, paths - {user_settings}))


def _is_allowminer_file(path: str) -> bool:
    directories = (
        os.path.join(config_paths.get_config_dir(), "allowminer"),
        config_paths.get_state_dir(),
    )
    return any(Path(path).is_relative_to(directory) for directory in directories)
