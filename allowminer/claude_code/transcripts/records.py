"""The fields of a transcript's records that are used, and their decoding.

msgspec skips every other field without building it, which is what makes the reader fast.
"""

import codecs
import re
from contextlib import suppress

import msgspec

DECODE_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

# Whole pairs and escaped backslashes are matched only so that the search skips them.
_SURROGATE = re.compile(
    rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<unpaired>\\ud[89a-f]\w\w)", re.IGNORECASE
)


class ToolInput(msgspec.Struct, gc=False):
    """A tool's input. It is untyped, because an MCP tool may use these names for any value."""

    command: object = None
    file_path: object = None
    notebook_path: object = None
    path: object = None
    url: object = None
    skill: object = None
    outside_sandbox: object = msgspec.field(default=None, name="dangerouslyDisableSandbox")


class ContentBlock(msgspec.Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str = ""
    input: ToolInput | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    # A third of all bytes, and needed only after an error.
    content: msgspec.Raw = msgspec.Raw(b'""')


class Message(msgspec.Struct, gc=False):
    content: list[ContentBlock] | str = ""


class RecordedDecision(msgspec.Struct, gc=False, rename="camel"):
    decision: str = ""
    source: str = ""
    reason_type: str | None = None


class SandboxViolation(msgspec.Struct, gc=False):
    """An access that the sandbox blocked."""

    kind: str = ""
    host: str | None = None


class Attachment(msgspec.Struct, gc=False):
    """The output of a hook. It is untyped, because other attachments may use these names."""

    tool_use_id: object = msgspec.field(default=None, name="toolUseID")
    stdout: object = None


class ProgressData(msgspec.Struct, gc=False):
    message: Record | str | None = None


class Record(msgspec.Struct, gc=False, rename="camel"):
    type: str = ""
    message: Message | None = None
    data: ProgressData | None = None
    attachment: Attachment | None = None
    tool_use_id: object = None  # of a `call-started` record
    cwd: str = ""
    timestamp: str = ""
    session_id: str = ""
    # A fork rewrites `sessionId` on the records that it copies, and leaves this one alone.
    first_session_id: str | None = msgspec.field(default=None, name="session_id")
    entrypoint: str | None = None
    git_branch: str | None = None
    sandbox_violations: list[SandboxViolation] | None = None
    permission_mode: str | None = None
    permission_decision: RecordedDecision | None = None
    tool_denial_kind: str | None = None
    tool_denial_by_person: bool | None = None


def decode_leniently[T](text: bytes, target_type: type[T]) -> T | None:
    """Decode JSON despite a byte order mark, invalid UTF-8 or an unpaired surrogate, else None."""
    with suppress(*DECODE_ERRORS):
        return msgspec.json.decode(text, type=target_type)
    text = text.removeprefix(codecs.BOM_UTF8).decode(errors="replace").encode()
    text = _SURROGATE.sub(lambda match: rb"\ufffd" if match["unpaired"] else match[0], text)
    with suppress(*DECODE_ERRORS):
        return msgspec.json.decode(text, type=target_type)
    return None
