"""Private backups: for each write, a numbered directory with every file before and after it.

The format is in docs/reference.md.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

lazy import msgspec

from allowminer import config_paths
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.storage import atomic, jsonfile

VERSION = 1
MAX_BACKUPS = 100
_RECORD_NAME = "record.json"


class FileWrite(NamedTuple):
    """A file's content before and after a write. None means that the file does not exist."""

    path: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class BackupFile:
    """A written file. `target` is `path` with symlinks resolved."""

    path: str
    target: str
    existed: bool
    checksum: str | None = None
    """Of both copies. Backups made by 0.2.0 have none."""


@dataclass(frozen=True)
class Backup:
    directory: str
    label: str
    time: datetime
    root: str
    files: tuple[BackupFile, ...]

    @property
    def is_for_every_project(self) -> bool:
        """Whether `suggest` made the write for all projects, so that it belongs to each."""
        return self.label in ("suggest --all-projects", "suggest --hook --scope user")

    def read_copies(self, index: int) -> tuple[bytes | None, bytes]:
        """Return the content of `files[index]` before and after the write. Raise if damaged."""
        file = self.files[index]
        before = jsonfile.read_bytes(_get_copy_path(self.directory, index, "before"))
        after = jsonfile.read_bytes(_get_copy_path(self.directory, index, "after"))
        if not after or file.existed != (before is not None):
            raise _build_corruption_error(self.directory)
        if file.checksum is None:
            is_intact = self._is_plausibly_intact(index, before, after)
        else:
            is_intact = file.checksum == _compute_checksum(before, after)
        if not is_intact:
            raise _build_corruption_error(self.directory)
        return before, after

    def is_undone(self) -> bool:
        return not os.path.exists(os.path.join(self.directory, _RECORD_NAME))

    def mark_undone(self) -> None:
        # A rename needs no free space, and the copies remain for manual recovery.
        with atomic.report_write_errors(self.directory), suppress(FileNotFoundError):
            os.replace(
                os.path.join(self.directory, _RECORD_NAME),
                os.path.join(self.directory, "undone.json"),
            )

    def _is_plausibly_intact(self, index: int, before: bytes | None, after: bytes) -> bool:
        """Return whether the copies of `files[index]` pass the checks that need no checksum."""
        try:
            old_content = jsonfile.parse_bytes(before or b"", self.directory)
            jsonfile.parse_bytes(after, self.directory)
        except UserError:
            return False
        if before is None or old_content or b"{" in before:
            return True
        # The settings may really have been blank. Then the copy is older than the record.
        copy_mtime = os.stat(_get_copy_path(self.directory, index, "before")).st_mtime_ns
        return copy_mtime < os.stat(os.path.join(self.directory, _RECORD_NAME)).st_mtime_ns


def save_backup(label: str, root: str, writes: Sequence[FileWrite]) -> str:
    """Back up `writes` before they are applied. Return the backup directory."""
    record = {
        "version": VERSION,
        "label": label,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "root": worktrees.get_project_key(root),
        "files": [_serialize_write(write) for write in writes],
    }
    with atomic.report_write_errors(f"a backup in {config_paths.get_backups_dir()}"):
        os.makedirs(config_paths.get_backups_dir(), 0o700, exist_ok=True)
        # Numbers, unlike times, keep their order when the clock is set back.
        last_number = max(map(int, _list_backup_names()), default=0)
        directory = os.path.join(config_paths.get_backups_dir(), f"{last_number + 1:06}")
        os.mkdir(directory, 0o700)
        try:
            for index, write in enumerate(writes):
                _write_private_file(_get_copy_path(directory, index, "before"), write.before)
                _write_private_file(_get_copy_path(directory, index, "after"), write.after)
            # Written last, because a directory without a record is ignored.
            _write_private_file(
                os.path.join(directory, _RECORD_NAME), json.dumps(record, indent=2).encode() + b"\n"
            )
        except OSError:
            remove_backup(directory)
            raise
    return directory


def iter_backups() -> Iterator[Backup]:
    """Yield the backups of the writes that have not been undone, newest first."""
    for name in reversed(_list_backup_names()):
        if backup := _read_backup(os.path.join(config_paths.get_backups_dir(), name)):
            yield backup


def remove_backup(directory: str) -> None:
    # The record is removed first, so that a partially removed backup is ignored.
    atomic.discard_file(os.path.join(directory, _RECORD_NAME))
    shutil.rmtree(directory, ignore_errors=True)


def remove_old_backups() -> None:
    for name in _list_backup_names()[:-MAX_BACKUPS]:
        remove_backup(os.path.join(config_paths.get_backups_dir(), name))


def _serialize_write(write: FileWrite) -> dict[str, object]:
    return {
        "path": os.path.abspath(write.path),
        "target": os.path.realpath(write.path),
        "existed": write.before is not None,
        "checksum": _compute_checksum(write.before, write.after),
    }


def _read_backup(directory: str) -> Backup | None:
    path = os.path.join(directory, _RECORD_NAME)
    try:
        record = jsonfile.load_versioned(path, VERSION)
    except jsonfile.NewerFormatError:
        raise
    except UserError as error:
        raise UserError(f"{error} {_build_corruption_error(directory)}") from None
    if not record:
        return None
    try:
        backup = msgspec.convert({**record, "directory": directory}, Backup)
        backup.time.astimezone()
    except msgspec.ValidationError, ValueError, OverflowError:
        raise _build_corruption_error(directory) from None
    paths = [path for file in backup.files for path in (file.path, file.target)]
    if not paths or any("\0" in path or not os.path.isabs(path) for path in paths):
        raise _build_corruption_error(directory)
    return backup


def _compute_checksum(before: bytes | None, after: bytes | None) -> str:
    digest = hashlib.sha256(b"%d\n" % len(before or b""))
    digest.update(before or b"")
    digest.update(after or b"")
    return digest.hexdigest()


def _list_backup_names() -> list[str]:
    try:
        return sorted(filter(str.isdecimal, os.listdir(config_paths.get_backups_dir())), key=int)
    except FileNotFoundError, NotADirectoryError:
        return []
    except OSError as error:
        raise UserError(
            f"Cannot read {config_paths.get_backups_dir()}: {error.strerror}."
        ) from None


def _get_copy_path(directory: str, index: int, side: str) -> str:
    return os.path.join(directory, f"{index}.{side}")


def _write_private_file(path: str, data: bytes | None) -> None:
    if data is not None:
        atomic.publish_file(atomic.stage_file(path, data, is_private=True), path)


def _build_corruption_error(directory: str) -> UserError:
    return UserError(f"The backup in {directory} is damaged. Remove that folder to go on.")
