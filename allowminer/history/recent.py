"""A project's latest calls, read from the tails of its newest transcripts."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import msgspec

from allowminer.claude_code.transcripts import sessions
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.claude_code.transcripts.reader import CallProgress, read_transcript_tail
from allowminer.history import local_checkouts
from allowminer.history.repository import ProjectRepository

MAX_TRANSCRIPTS = 12
TAIL_BYTES = 4 * 2**20  # of the newest transcript
OLDER_TAIL_BYTES = 2**20


class RecentCall(NamedTuple):
    call: ToolCall
    progress: CallProgress


def load_recent_calls(root: str) -> list[RecentCall]:
    """Return the latest calls of the sessions in any checkout of `root`, newest first."""
    calls_by_id: dict[str, RecentCall] = {}
    transcripts = islice(_iter_transcripts(ProjectRepository(root)), MAX_TRANSCRIPTS)
    for index, (path, directory) in enumerate(transcripts):
        for call, progress in read_transcript_tail(path, OLDER_TAIL_BYTES if index else TAIL_BYTES):
            if call.id not in calls_by_id or progress == "finished":  # a fork copies calls
                located_call = msgspec.structs.replace(call, session_directory=directory)
                calls_by_id[call.id] = RecentCall(located_call, progress)
    return sorted(calls_by_id.values(), key=lambda recent: recent.call.time)[::-1]


def _iter_transcripts(repository: ProjectRepository) -> Iterator[tuple[str, str]]:
    """Yield each transcript of `repository` and its session directory, newest first."""
    prefixes = tuple(map(sessions.encode_storage_name, repository.checkouts))
    storage_directories = [
        directory
        for directory in sessions.list_storage_directories()
        if os.path.basename(directory).lower().startswith(prefixes)
    ]
    for path in sessions.list_newest_transcripts(storage_directories):
        directory = sessions.read_initial_cwd(path)
        checkout = local_checkouts.find_enclosing_checkout(directory)
        if local_checkouts.is_local_directory(directory) and (
            (checkout and local_checkouts.is_checkout_of(checkout, repository))
            or local_checkouts.is_in_non_git_project(directory, repository)
        ):
            yield path, directory
