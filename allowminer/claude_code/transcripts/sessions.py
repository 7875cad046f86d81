"""Discovery of the sessions in a transcript directory, and of each one's initial cwd.

The client stores a session in a directory that it names after the session's first working
directory, with a dash for all but letters and digits. So `shop/api` and `shop-api` share a
directory, and only the session itself records where it started.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from allowminer import config_paths
from allowminer.claude_code.transcripts import recorded_paths
from allowminer.claude_code.transcripts.records import decode_leniently
from allowminer.errors import UserError

# The client truncates a directory name to this length, and adds a hash.
MAX_STORAGE_NAME_LENGTH = 200

_TRANSCRIPT = re.compile(r".*\.jsonl(\.superseded-.*)?")
# The working directory is on the first prompt, after a few short records of other types.
_HEAD_LINES = 40
_HEAD_LINE_BYTES = 2**20


class Session(NamedTuple):
    initial_cwd: str
    """Its first working directory, as recorded. Empty if no file says."""
    paths: list[str]
    """Its own transcript first, then those of its sub-agents, wherever they worked."""
    storage_directory: str
    """The directory that its transcript is in."""
    in_git: bool = False
    """Whether it started on a git branch."""

    def is_modified_since(self, time: float) -> bool:
        for path in self.paths:
            with suppress(OSError):
                if os.stat(path).st_mtime >= time:
                    return True
        return False


class _HeadRecord(msgspec.Struct, rename="camel"):
    cwd: str = ""
    git_branch: str | None = None


def list_storage_directories() -> list[str]:
    try:
        entries = list(os.scandir(config_paths.get_transcripts_dir()))
    except OSError:
        return []
    return sorted(entry.path for entry in entries if os.path.isdir(entry))


def encode_storage_name(initial_cwd: str) -> str:
    """Return the directory name for sessions in `initial_cwd`, in lower case and without a hash."""
    return config_paths.encode_project_path(unicodedata.normalize("NFC", initial_cwd)).lower()[
        :MAX_STORAGE_NAME_LENGTH
    ]


def find_sessions(path: str) -> list[Session]:
    """Return the file `path` as a session whatever its name, or the sessions below a directory."""
    path = os.path.abspath(path)
    if os.path.isdir(path):
        return scan_sessions(path)
    if os.path.isfile(path):
        return [_read_session([path])]
    if os.path.exists(path):
        raise UserError(f"{path} is not a file or folder.")
    raise UserError(f"{path} does not exist.")


def scan_sessions(directory: str) -> list[Session]:
    files: dict[str, list[str]] = defaultdict(list)
    for path in _iter_transcript_paths(directory):
        files[_derive_session_key(path)].append(path)
    sessions = [_read_session(paths) for paths in files.values()]
    # A session with no recorded cwd gets that of the others, if those agree.
    initial_cwds = {session.initial_cwd for session in sessions if session.initial_cwd}
    if len(initial_cwds) != 1:
        return sessions
    initial_cwd = initial_cwds.pop()
    return [session._replace(initial_cwd=initial_cwd) for session in sessions]


def sample_session(directory: str) -> Session | None:
    """Return one session of `directory`, opening only one file."""
    return next((_read_session([path]) for path in _iter_transcript_paths(directory)), None)


def list_newest_transcripts(directories: Iterable[str]) -> list[str]:
    """Return the transcripts below `directories`, the last modified first. None is opened."""
    mtimes = {}
    for directory in directories:
        for path in _iter_transcript_paths(directory):
            with suppress(OSError):
                mtimes[path] = os.stat(path).st_mtime
    return sorted(mtimes, key=mtimes.__getitem__, reverse=True)


def read_initial_cwd(path: str) -> str:
    """Return the initial cwd of the session that the transcript `path` belongs to, or ""."""
    return _read_session([f"{_derive_session_key(path)}.jsonl", path]).initial_cwd


def group_by_initial_cwd(sessions: Iterable[Session]) -> dict[str, list[Session]]:
    groups = defaultdict(list)
    for session in sessions:
        groups[session.initial_cwd].append(session)
    return groups


def _read_session(paths: list[str]) -> Session:
    storage = os.path.dirname(_derive_session_key(paths[0]))
    for path in paths:
        if head := _read_head(path):
            return Session(head.cwd, paths, storage, head.git_branch not in (None, "", "HEAD"))
    return Session("", paths, storage)


def _derive_session_key(path: str) -> str:
    """Return the path prefix that all files of one session share."""
    session_path, is_sub_agent, _ = path.rpartition(f"{os.sep}subagents{os.sep}")
    if is_sub_agent:
        return session_path
    directory, name = os.path.split(path)
    return os.path.join(directory, re.sub(r"(\.orphaned-.*)?\.jsonl(\.superseded-.*)?$", "", name))


def _read_head(path: str) -> _HeadRecord | None:
    with suppress(OSError), open(path, "rb") as file:
        for _ in range(_HEAD_LINES):
            line = file.readline(_HEAD_LINE_BYTES)
            if b'"cwd"' not in line:
                continue
            head = decode_leniently(line, _HeadRecord)
            if head and recorded_paths.is_absolute(head.cwd):
                return head
    return None


def _iter_transcript_paths(root: str) -> Iterator[str]:
    """Yield the transcripts under `root`, those of a directory before its subdirectories'."""
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = sorted(name for name in subdirectories if name != "tool-results")
        for name in sorted(names):
            path = os.path.join(directory, name)
            if _TRANSCRIPT.fullmatch(name) and os.path.isfile(path):
                yield path
