"""Determines from a transcript and from birth times which files a session created."""

import json
import os
import re
import struct
import sys
from datetime import datetime
from functools import cached_property
from itertools import islice
lazy import ctypes

MAX_HEADER_RECORDS = 100

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_LAYOUT = struct.Struct("=I76xqI164x")  # stx_mask, and stx_btime's seconds and nanoseconds
_EDIT_RESULT = re.compile(
    rb'"toolUseResult": ?\{(?:"type": ?"(create|update)", ?)?"filePath": ?("(?:[^"\\]|\\.)*")'
)


class SessionFiles:
    def __init__(self, transcript_path: str | None) -> None:
        self._transcript_path = transcript_path or os.devnull

    def is_created(self, path: str) -> bool:
        """Return whether the session created the file at `path`. False without a birth time.

        A move between file systems resets the birth time, but preserves the modification time.
        """
        if self._start_time is None:
            return False
        try:
            birth_time, modification_time = _read_birth_time(path), os.lstat(path).st_mtime
        except OSError:
            return False
        if birth_time is None or min(birth_time, modification_time) < self._start_time:
            return False
        return path not in self._edited_paths

    def is_modified(self, path: str) -> bool:
        """Return whether the existing file at `path` was last written during the session."""
        return self._start_time is not None and os.path.getmtime(path) >= self._start_time

    @cached_property
    def _start_time(self) -> float | None:
        """The first timestamp of the transcript, or None if it cannot be read."""
        try:
            with open(self._transcript_path, "rb") as file:
                for line in islice(file, MAX_HEADER_RECORDS):
                    if timestamp := json.loads(line).get("timestamp"):
                        return datetime.fromisoformat(timestamp).timestamp()
        except OSError, ValueError, TypeError, AttributeError:
            pass
        return None

    @cached_property
    def _edited_paths(self) -> set[str]:
        """The files that existed before their first edit, which may have reset their birth time."""
        first_operations: dict[str, bytes] = {}
        with open(self._transcript_path, "rb") as file:
            for operation, literal in _EDIT_RESULT.findall(file.read()):
                first_operations.setdefault(os.path.realpath(json.loads(literal)), operation)
        return {path for path, operation in first_operations.items() if operation != b"create"}


def _read_birth_time(path: str) -> float | None:
    """Return the birth time of `path`, or None if the file system does not record it.

    Portable builds of Python for Linux lack `os.statx`, so this calls the C library.
    """
    if sys.platform != "linux":
        return getattr(os.stat(path), "st_birthtime", None)
    statx = getattr(ctypes.pythonapi, "statx", None)
    buffer = ctypes.create_string_buffer(_STATX_LAYOUT.size)
    if not statx or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, buffer):
        return None
    mask, seconds, nanoseconds = _STATX_LAYOUT.unpack(buffer.raw)
    return seconds + nanoseconds / 1e9 if mask & _STATX_BTIME else None
