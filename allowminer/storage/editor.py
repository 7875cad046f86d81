"""The only module that changes files: it previews changes, then commits them. See docs/files.md."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

lazy from filelock import FileLock, Timeout

from allowminer import config_paths, redaction
from allowminer.errors import UserError
from allowminer.storage import atomic, backups, diff, gitignore, jsonfile, splice

LOCK_TIMEOUT_SECONDS = 10.0
_MAX_ATTEMPTS = 10


@dataclass(frozen=True)
class FileChange:
    """The patches for one file. If `is_private`, a new file is readable only by its owner."""

    path: str
    patches: tuple[splice.JsonPatch, ...]
    is_private: bool = False


@dataclass(frozen=True)
class Edit:
    """A file's current and new content, None if absent. `rewrite` maps `before` to `after`."""

    path: str
    before: bytes | None = field(repr=False)
    after: bytes | None = field(repr=False)
    rewrite: Callable[[bytes | None], bytes | None] = field(repr=False)
    is_private: bool = False
    additions: tuple[splice.JsonPatch, ...] = field(default=(), repr=False)
    has_removals: bool = True

    def format_diff(self) -> list[str]:
        """Return a unified diff, without line terminators and with secrets masked."""
        old_name = "/dev/null" if self.before is None else self.path
        new_name = "/dev/null" if self.after is None else self.path
        hunks = diff.compute_unified_diff(
            _decode_lines(self.before, self.path), _decode_lines(self.after, self.path)
        )
        return [f"--- {old_name}", f"+++ {new_name}", *map(redaction.mask_secrets, hunks)]


def preview_changes(changes: Iterable[FileChange]) -> list[Edit]:
    """Return an edit for each file that `changes` would modify, without writing it."""
    changes_by_path: dict[str, list[FileChange]] = {}
    for change in changes:
        changes_by_path.setdefault(os.path.realpath(change.path), []).append(change)
    edits = []
    for group in changes_by_path.values():
        path = group[0].path
        patches = [patch for change in group for patch in change.patches]
        if not patches:
            continue
        rewrite = partial(_patch_bytes, path, patches)
        before = jsonfile.read_bytes(path)
        after = rewrite(before)
        if after != before:
            is_private = any(change.is_private for change in group)
            additions = tuple(
                patch for patch in patches if isinstance(patch, splice.Add | splice.Set)
            )
            has_removals = len(additions) < len(patches)
            edits.append(Edit(path, before, after, rewrite, is_private, additions, has_removals))
    return edits


def commit_edits(edits: Iterable[Edit], label: str, root: str) -> None:
    """Write `edits`, after a backup that `undo` finds under `root` and displays as `label`."""
    if ordered := _order_additions_first(edits):
        with lock_writes():
            write_edits(ordered, partial(_save_backup, label, root))
            backups.remove_old_backups()


def _order_additions_first(edits: Iterable[Edit]) -> list[Edit]:
    """Return `edits` so ordered and split that no removal is written before every addition is.

    If the process is killed while a rule moves to another file or becomes a grant, the user then
    has both, and never neither.
    """
    ordered = sorted(edits, key=lambda edit: (edit.has_removals, not edit.additions))
    mixed_edits = [edit for edit in ordered if edit.has_removals and edit.additions]
    interim_edits = []
    for edit in mixed_edits[1:]:
        rewrite = partial(_patch_bytes, edit.path, edit.additions)
        interim_edits.append(replace(edit, after=rewrite(edit.before), rewrite=rewrite))
    return interim_edits + ordered


@contextmanager
def lock_writes() -> Iterator[None]:
    """Hold the inter-process write lock, which the system releases if this process dies."""
    path = os.path.join(config_paths.get_state_dir(), "lock")
    with ExitStack() as stack:
        with atomic.report_write_errors(path):
            os.makedirs(config_paths.get_state_dir(), 0o700, exist_ok=True)
            try:
                stack.enter_context(FileLock(path, timeout=LOCK_TIMEOUT_SECONDS, mode=0o600))
            except Timeout:
                raise UserError(
                    "Another allowminer is writing. Try again when it has finished."
                ) from None
        yield


def write_edits(
    edits: Sequence[Edit], save_backup: Callable[[list[Edit]], str] | None = None
) -> None:
    """Write `edits` in order. The caller must hold the lock.

    Whenever a file has changed concurrently, the pending edits are recomputed.
    """
    pending = list(edits)
    written: list[Edit] = []
    backup_directory = ""
    try:
        for _ in range(_MAX_ATTEMPTS):
            pending = [edit for edit in map(_refresh_edit, pending) if edit.after != edit.before]
            staged_paths = [_stage_edit(edit) for edit in pending]
            stale_backup = backup_directory
            if save_backup and (written or pending):
                backup_directory = save_backup(written + pending)
            else:
                backup_directory = ""
            if stale_backup:
                backups.remove_backup(stale_backup)
            while pending and _publish_edit(pending[0], staged_paths.pop(0)):
                written.append(pending.pop(0))
            if not pending:
                return
        raise UserError(f"Cannot write {pending[0].path}: another program keeps changing it.")
    except UserError as error:
        if written:
            paths = ", ".join(dict.fromkeys(edit.path for edit in written))
            advice = "takes that back" if save_backup else "does the rest"
            raise UserError(
                f"{error} Already written: {paths}. `allowminer undo` {advice}."
            ) from None
        if backup_directory:
            backups.remove_backup(backup_directory)
        raise
    finally:
        for edit in edits:
            atomic.remove_staged_files(os.path.realpath(edit.path))


def _patch_bytes(
    path: str, patches: Sequence[splice.JsonPatch], data: bytes | None
) -> bytes | None:
    text = jsonfile.decode_text(data or b"", path)
    try:
        result = splice.apply_patches(text, patches, path)
    except RecursionError:
        raise UserError(f"{path}: the nesting is too deep.") from None
    if result == text:
        return data
    return result.encode(jsonfile.detect_encoding(data or b""))


def _refresh_edit(edit: Edit) -> Edit:
    """Return `edit`, recomputed if its file no longer matches `edit.before`."""
    current = jsonfile.read_bytes(edit.path)
    if current == edit.before:
        return edit
    # A program that saves in place empties the file first. Patching that would drop all rules.
    if current == b"" and edit.before:
        raise UserError(
            f"Cannot write {edit.path}: another program has just emptied it. Try again."
        )
    return replace(edit, before=current, after=edit.rewrite(current))


def _stage_edit(edit: Edit) -> str | None:
    target = os.path.realpath(edit.path)
    with atomic.report_write_errors(edit.path):
        atomic.check_writable(target)
        if edit.after is None:
            return None
        if len(edit.after) > jsonfile.MAX_BYTES:
            raise OSError(f"it would be larger than the limit of {jsonfile.MAX_BYTES >> 20} MB")
        staged_path = atomic.stage_file(target, edit.after, is_private=edit.is_private)
    gitignore.ignore_if_local(edit.path)
    return staged_path


def _publish_edit(edit: Edit, staged_path: str | None) -> bool:
    target = os.path.realpath(edit.path)
    # The client ignores our lock, so the rename must directly follow this check.
    if jsonfile.read_bytes(target) != edit.before:
        return False
    with atomic.report_write_errors(edit.path):
        if staged_path:
            atomic.publish_file(staged_path, target)
        else:
            os.unlink(target)
    return True


def _save_backup(label: str, root: str, edits: list[Edit]) -> str:
    """Save one backup entry for each file, which spans all `edits` of that file."""
    first_edits = {edit.path: edit for edit in reversed(edits)}
    last_edits = {edit.path: edit for edit in edits}
    writes = [
        backups.FileWrite(path, first_edits[path].before, edit.after)
        for path, edit in last_edits.items()
    ]
    return backups.save_backup(label, root, writes)


def _decode_lines(data: bytes | None, name: str) -> list[str]:
    text = jsonfile.decode_text(data or b"", name).removeprefix(jsonfile.BOM)
    # Split as bytes: text would also be split at U+2028, which may occur inside a JSON string.
    return [line.decode() for line in text.encode().splitlines()]
