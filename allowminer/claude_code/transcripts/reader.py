"""A streaming reader for one transcript, which pairs each call with its result."""

import codecs
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from sys import intern
from typing import Any, BinaryIO, Literal

import msgspec

from allowminer.claude_code.transcripts import outcomes
from allowminer.claude_code.transcripts.calls import COMMAND_TOOLS, ToolCall
from allowminer.claude_code.transcripts.records import (
    DECODE_ERRORS,
    Attachment,
    ContentBlock,
    Record,
    decode_leniently,
)

MAX_LINE_BYTES = 64 * 2**20
_SKIP_BYTES = 2**20

_SUBJECT_FIELDS = {
    **dict.fromkeys(COMMAND_TOOLS, "command"),
    **dict.fromkeys(["Read", "Edit", "Write", "MultiEdit"], "file_path"),
    **dict.fromkeys(["Grep", "Glob"], "path"),
    "NotebookEdit": "notebook_path",
    "WebFetch": "url",
    "Skill": "skill",
}
_USED_TYPES = ("assistant", "user", "progress", "permission-mode")
# Some clients write a result before its call. This many such results are buffered.
_MAX_EARLY_RESULTS = 64
_YEAR_2200 = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
_decode = msgspec.json.Decoder(Record).decode

# The fields of a `ToolCall`. Plain tuples pass between processes in a third of the time.
CallRow = tuple[Any, ...]
# Older clients do not record that a call has started, so there a running call counts as waiting.
CallProgress = Literal["waiting", "running", "finished"]


class Transcript(msgspec.Struct):
    rows: list[CallRow] = []
    mode_changes: list[tuple[str, float, str]] = []
    """Session, time and mode, wherever the mode changed."""
    damaged_count: int = 0
    mtime: float = 0
    """When the file was last written."""


class _Result(msgspec.Struct, gc=False):
    block: ContentBlock
    record: Record
    entrypoint: str | None


class _AnyRecord(msgspec.Struct):
    type: object = None


def read_transcript(path: str, since: float) -> Transcript | None:
    """Return the calls made from `since` on, or None if `path` no longer exists."""
    reader = _TranscriptReader(since)
    try:
        with open(path, "rb", buffering=2**20) as file:
            reader.transcript.mtime = os.fstat(file.fileno()).st_mtime
            reader.read(file)
    except FileNotFoundError:
        return None
    except OSError:
        reader.transcript.damaged_count += 1
    reader.transcript.rows += map(msgspec.structs.astuple, reader.pending_calls.values())
    return reader.transcript


def read_transcript_tail(path: str, byte_count: int) -> list[tuple[ToolCall, CallProgress]]:
    """Return the calls in the last `byte_count` bytes of `path`, or none if it cannot be read."""
    reader = _TranscriptReader(0)
    with suppress(OSError), open(path, "rb", buffering=2**20) as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - byte_count))
        reader.read(file)  # the partial first line is skipped as damaged
    calls: list[tuple[ToolCall, CallProgress]]
    calls = [(ToolCall(*row), "finished") for row in reader.transcript.rows]
    for call in reader.pending_calls.values():
        calls.append((call, "running" if call.id in reader.start_timestamps else "waiting"))
    return calls


class _TranscriptReader:
    def __init__(self, since: float) -> None:
        self.since = since
        self.transcript = Transcript()
        self.pending_calls: dict[str, ToolCall] = {}
        self.early_results: deque[_Result] = deque(maxlen=_MAX_EARLY_RESULTS)
        self.seen_ids: set[str] = set()
        self.start_timestamps: dict[str, str] = {}  # by call id
        self.mode = ""
        self.last_session_mode = ("", "")

    def read(self, file: BinaryIO) -> None:
        for outer_record in self.iter_records(file):
            record = outer_record
            if (
                outer_record.type == "progress"
                and outer_record.data
                and isinstance(outer_record.data.message, Record)
            ):
                # Up to 2.1.84, a sub-agent's records may exist only in this wrapper.
                record = outer_record.data.message
            elif record.permission_mode and record.type in ("user", "permission-mode"):
                self.mode = intern(record.permission_mode)
            elif record.type == "call-started":
                self.start_timestamps[str(record.tool_use_id)] = record.timestamp
            if record.attachment:
                self.add_attachment(record.attachment)
            if record.message is None or isinstance(record.message.content, str):
                continue
            for block in record.message.content:
                if block.type == "tool_use" and record.type == "assistant":
                    self.add_call(block, record, outer_record)
                elif block.type == "tool_result" and record.type == "user":
                    self.add_result(_Result(block, record, outer_record.entrypoint))

    def iter_records(self, file: BinaryIO) -> Iterator[Record]:
        while line := file.readline(MAX_LINE_BYTES + 1):
            is_complete = line.endswith(b"\n")
            if not is_complete and len(line) > MAX_LINE_BYTES:
                self.transcript.damaged_count += 1
                while line and not line.endswith(b"\n"):
                    line = file.readline(_SKIP_BYTES)
                continue
            try:
                yield _decode(line)
            except DECODE_ERRORS:
                if record := decode_leniently(line, Record):
                    yield record
                elif _is_damaged(line):
                    self.transcript.damaged_count += 1
            if not is_complete:
                return  # If the client is still writing, what comes next is the rest of this line.

    def add_call(self, tool_use: ContentBlock, record: Record, outer_record: Record) -> None:
        self.seen_ids.add(tool_use.id)
        time = _parse_timestamp(record.timestamp or outer_record.timestamp)
        subject = _extract_subject(tool_use, outer_record.cwd)
        if time is None or not tool_use.id or not isinstance(subject, str | None):
            self.transcript.damaged_count += 1
            return
        session = intern(outer_record.first_session_id or outer_record.session_id)
        if self.mode and self.last_session_mode != (session, self.mode):
            self.last_session_mode = (session, self.mode)
            self.transcript.mode_changes.append((session, time, self.mode))
        if subject is None or time < self.since:
            return
        self.pending_calls[tool_use.id] = ToolCall(
            id=tool_use.id,
            tool=intern(tool_use.name),
            subject=intern(subject),
            cwd=intern(outer_record.cwd),
            session=session,
            time=time,
            mode=self.mode,
            outcome="unknown",
            decider="",
            branch=_get_branch(outer_record),
            outside_sandbox=tool_use.input is not None and tool_use.input.outside_sandbox is True,
        )
        for result in self.early_results:
            if result.block.tool_use_id == tool_use.id:
                self.early_results.remove(result)
                self.add_result(result)
                break

    def add_attachment(self, attachment: Attachment) -> None:
        """Store the reason of a safeguard's prompt, which precedes the result of its call."""
        call_id, stdout = attachment.tool_use_id, attachment.stdout
        call = self.pending_calls.get(call_id) if isinstance(call_id, str) else None
        if (
            call
            and isinstance(stdout, str)
            and (reason := outcomes.extract_safeguard_reason(stdout))
        ):
            self.pending_calls[call.id] = msgspec.structs.replace(call, safeguard_reason=reason)

    def add_result(self, result: _Result) -> None:
        call_id = result.block.tool_use_id
        if call_id in self.pending_calls:
            call = _apply_result(self.pending_calls.pop(call_id), result)
            if call.decider and call.outcome == "ran":
                call = msgspec.structs.replace(
                    call,
                    duration=_measure_delay(call, result.record.timestamp),
                    start_delay=_measure_delay(call, self.start_timestamps.get(call_id, "")),
                )
            self.transcript.rows.append(msgspec.structs.astuple(call))
        elif call_id not in self.seen_ids:
            self.early_results.append(result)


def _apply_result(call: ToolCall, result: _Result) -> ToolCall:
    """Return `call` with the outcome, decider and details that `result` records."""
    block, record = result.block, result.record
    outcome, decider = outcomes.classify_result(block, record, result.entrypoint)
    call = msgspec.structs.replace(call, outcome=outcome, decider=decider)
    if record.sandbox_violations:
        call = msgspec.structs.replace(call, blocked_hosts=outcomes.extract_blocked_hosts(record))
    if outcome == "blocked" and decider == "classifier":
        call = msgspec.structs.replace(call, refusal=outcomes.extract_refusal_reason(block))
    if outcome == "rejected" and outcomes.is_unexplained_stop(block, record):
        call = msgspec.structs.replace(call, unexplained_stop=True)
    return call


def _measure_delay(call: ToolCall, timestamp: str) -> float | None:
    """Return the seconds from `call` to `timestamp`, or None if that is invalid or earlier."""
    time = _parse_timestamp(timestamp) if timestamp else None
    return None if time is None or time < call.time else time - call.time


def _get_branch(record: Record) -> str:
    if not record.git_branch or record.git_branch == "HEAD":
        return ""
    return intern(record.git_branch)


def _is_damaged(line: bytes) -> bool:
    """Return False for a blank line, an incomplete last line and an unused type of record."""
    if record := decode_leniently(line, _AnyRecord):
        return not isinstance(record.type, str) or record.type in _USED_TYPES
    return line.endswith(b"\n") and not line.removeprefix(codecs.BOM_UTF8).isspace()


def _extract_subject(tool_use: ContentBlock, cwd: str) -> object:
    """Return the recorded value that rules match, or None if no rule is mined from `tool_use`."""
    if tool_use.name == "WebSearch" or tool_use.name.startswith("mcp__"):
        return ""
    field = _SUBJECT_FIELDS.get(tool_use.name)
    if field is None:
        return None
    subject = getattr(tool_use.input, field, None)
    if field == "path" and not subject:
        return cwd
    return subject


def _parse_timestamp(timestamp: str) -> float | None:
    try:
        parsed = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    if parsed.tzinfo is None:
        parsed = parsed.replace(tzinfo=UTC)
    seconds = parsed.timestamp()
    if not 0 <= seconds < _YEAR_2200:
        return None
    return seconds
