"""The features of sessions that identify their repository: branches, files and commits.

Only the beginning of a few transcripts is searched, and none is decoded, so that the sessions of
hundreds of directories can be distinguished quickly.
"""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from allowminer.claude_code.transcripts import recorded_paths
from allowminer.claude_code.transcripts.records import decode_leniently
from allowminer.claude_code.transcripts.sessions import Session
from allowminer.history.repository import normalize_remote_url

_SAMPLED_FILES = 8
_SAMPLED_BYTES = 2**19
_MAX_PATHS = 40

_STRING = rb'": ?("[^"\\]*+(?:\\.[^"\\]*+)*+")'
_BRANCH = re.compile(rb'"gitBranch' + _STRING)
_FILE = re.compile(rb'"file_path' + _STRING)
_COMMAND = re.compile(rb'"command' + _STRING)
# What `git commit` and `git push` print.
_COMMIT = re.compile(rb"\[[\w./-]{1,200}+ ([0-9a-f]{7,40})\] ")
_PUSH = re.compile(rb"To ([\w@.:/-]{1,300}\.git)\\n")
_FILE_IN_COMMAND = re.compile(r"(?<=\s)(?:\./)?(\w[\w/.-]{0,200}\.[a-z]{1,5})(?=[\s;:]|$)")


class SessionFingerprint:
    """The lazily computed features of sessions that started in one directory."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self.initial_cwd = sessions[0].initial_cwd
        self._sessions = sessions
        self._files_by_directory: dict[str, list[str]] = {}

    @cached_property
    def branches(self) -> list[str]:
        return self._extract_strings(_BRANCH)

    @cached_property
    def commits(self) -> list[str]:
        """The ids of the commits that were made."""
        return [match.decode() for match in self._find_matches(_COMMIT)]

    @cached_property
    def remotes(self) -> set[str]:
        """The remotes that were pushed to."""
        return {normalize_remote_url(match.decode()) for match in self._find_matches(_PUSH)}

    @cached_property
    def candidate_roots(self) -> list[str]:
        return recorded_paths.list_candidate_roots(self.initial_cwd)

    def list_files_under(self, directory: str) -> list[str]:
        """Return the files that were read or edited in `directory`, relative to it."""
        if directory not in self._files_by_directory:
            relative = (recorded_paths.make_relative(path, directory) for path in self._files)
            self._files_by_directory[directory] = [path for path in relative if path]
        return self._files_by_directory[directory]

    @cached_property
    def _files(self) -> list[str]:
        """A sample of the file tools' paths or, if there is none, of file-like command words."""
        paths = self._extract_strings(_FILE)
        if not any(recorded_paths.is_within(path, self.initial_cwd) for path in paths):
            initial_cwd = recorded_paths.normalize_slashes(self.initial_cwd)
            command_paths = _FILE_IN_COMMAND.findall("\n".join(self._extract_strings(_COMMAND)))
            paths += [f"{initial_cwd}/{path}" for path in dict.fromkeys(command_paths)]
        return _sample_evenly(paths, _MAX_PATHS)

    @cached_property
    def _texts(self) -> list[bytes]:
        paths = sorted((session.paths[0] for session in self._sessions), key=_get_recency_key)
        return [_read_head(path) for path in _sample_evenly(paths, _SAMPLED_FILES)]

    def _find_matches(self, pattern: re.Pattern[bytes]) -> Iterable[bytes]:
        return dict.fromkeys(match for text in self._texts for match in pattern.findall(text))

    def _extract_strings(self, pattern: re.Pattern[bytes]) -> list[str]:
        strings = (decode_leniently(match, str) for match in self._find_matches(pattern))
        return [string for string in strings if string]


def _sample_evenly(items: list[str], count: int) -> list[str]:
    if len(items) <= count:
        return items
    return [items[index * len(items) // count] for index in range(count)]


def _get_recency_key(path: str) -> float:
    with suppress(OSError):
        return -os.stat(path).st_mtime
    return 0


def _read_head(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(_SAMPLED_BYTES)
    return b""
