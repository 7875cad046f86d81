"""Reading of JSON files, with errors that give the position and the cause.

The hook imports this, so it loads nothing slow. No message quotes a file, which can hold secrets.
"""

import json
import os
import re
lazy from typing import Any

from allowminer.errors import UserError

MAX_BYTES = 20 * 1024 * 1024
BOM = "\ufeff"
WHITESPACE = " \t\r\n"

_CLIENT_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16")
# An unclosed string or comment matches up to the end of the text, so nothing is scanned twice.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_CAUSES = {
    "Extra data": "extra data after the closing brace",
    "Expecting ',' delimiter": "a comma or closing bracket is missing",
    "Expecting ':' delimiter": "a colon is missing",
    "Expecting property name": "expected a key in double quotes",
    "Expecting value": "expected a value, such as a string in double quotes",
    "Unterminated string": "a string is never closed",
    "Invalid control character": "a line break or control character inside a string",
    "Invalid \\": "an invalid escape; a backslash is written as two",
}


class NewerFormatError(UserError):
    """A file was written by a later version of allowminer."""


def read_bytes(path: str) -> bytes | None:
    """Return the content of `path`, or None if it does not exist."""
    try:
        with open(path, "rb", opener=_open_nonblocking) as file:
            data = file.read(MAX_BYTES + 1) or b""
    except FileNotFoundError, NotADirectoryError:
        return None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise UserError(f"Cannot read {path}: it is larger than the limit of {MAX_BYTES >> 20} MB.")
    return data


def detect_encoding(data: bytes) -> str:
    """Return a codec that round-trips `data` exactly, decoding a byte order mark as text."""
    if data.startswith(b"\xff\xfe"):  # as Windows PowerShell writes it
        return "utf-16-le"
    return "utf-8"


def decode_text(data: bytes, source_name: str) -> str:
    """Return `data` as text, with its byte order mark. `source_name` appears in errors."""
    # The client skips a file in any other encoding, so its rules must not seem to be in force.
    if json.detect_encoding(data) not in _CLIENT_ENCODINGS or data.startswith(b"\xfe\xff"):
        raise _build_syntax_error(
            source_name, "", 0, "Claude Code does not read this encoding. Save it as UTF-8"
        )
    encoding = detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        valid_prefix = data[: error.start].decode(encoding).removeprefix(BOM)
        raise _build_syntax_error(
            source_name, valid_prefix, len(valid_prefix), f"the text is not {encoding.upper()}"
        ) from None


def parse_bytes(data: bytes, source_name: str) -> dict[str, Any]:
    """Return the object in `data`, empty if `data` is blank. `source_name` appears in errors."""
    return parse_text(decode_text(data, source_name), source_name)


def parse_text(text: str, source_name: str) -> dict[str, Any]:
    text = text.removeprefix(BOM)
    start = len(text) - len(text.lstrip(WHITESPACE))
    if start == len(text):
        return {}
    try:
        value = json.loads(text, parse_constant=_reject_constant, parse_int=_parse_integer)
    except json.JSONDecodeError as error:
        raise _build_syntax_error(source_name, text, *_diagnose_error(error)) from None
    except ValueError:
        position = next(token.start() for token in _find_tokens(text, "NaN|-?Infinity"))
        raise _build_syntax_error(
            source_name, text, position, "a number that JSON does not have"
        ) from None
    except RecursionError:
        raise _build_syntax_error(
            source_name, text, _find_excess_nesting(text), "the nesting is too deep"
        ) from None
    if not isinstance(value, dict):
        raise _build_syntax_error(source_name, text, start, "the top level is not an object")
    return value


def strip_jsonc(text: str) -> str:
    """Return `text` without comments and trailing commas. An unclosed comment stays."""
    text = re.sub(rf"(?s)({_STRING})|//[^\n]*|/\*.*?\*/|(/\*.*)", r"\1\2 ", text)
    return re.sub(rf"(?s)({_STRING})|,(?=\s*+[\]}}])", r"\1", text)


def load_object(path: str) -> dict[str, Any]:
    """Return the object in the file `path`, or an empty one if the file does not exist."""
    return parse_bytes(read_bytes(path) or b"", path)


def load_versioned(path: str, version: int) -> dict[str, Any]:
    """Return the object in allowminer's file `path`, empty if missing. Raise above `version`."""
    data = read_bytes(path)
    if data is None:
        return {}
    return parse_versioned(data, path, version)


def parse_versioned(data: bytes, path: str, version: int) -> dict[str, Any]:
    """Return the object in `data`, the content of allowminer's file `path`, up to `version`."""
    content = parse_bytes(data, path)
    stored_version = content.get("version")
    if type(stored_version) is not int or stored_version < 1:
        raise UserError(
            f'{path} has no valid "version". This allowminer expects "version": {version}.'
        )
    if stored_version > version:
        raise NewerFormatError(
            f"{path} has format version {stored_version}, and this allowminer reads {version}. "
            "Upgrade allowminer."
        )
    return content


def _open_nonblocking(path: str, flags: int) -> int:
    """Open `path` without blocking, which a named pipe would otherwise do indefinitely."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _reject_constant(name: str) -> None:
    """Raise for NaN and Infinity, which Python accepts and the client does not."""
    raise ValueError(name)


def _parse_integer(digits: str) -> int | float:
    """Return `digits` as an int, or if very long as a float like the client: `int` has a limit."""
    if len(digits) < 100:
        return int(digits)
    return float(digits)


def _find_tokens(text: str, pattern: str) -> list[re.Match[str]]:
    """Return the matches of `pattern` in `text` that are outside strings."""
    return [token for token in re.finditer(f"{_STRING}|({pattern})", text) if token[1]]


def _find_excess_nesting(text: str) -> int:
    depth = 0
    for bracket in _find_tokens(text[:200_000], r"[][{}]"):
        if bracket[0] in "[{":
            depth += 1
        else:
            depth -= 1
        if depth > 500:
            return bracket.start()
    return 0


def _diagnose_error(error: json.JSONDecodeError) -> tuple[int, str]:
    text, position = error.doc, error.pos
    if text.startswith(("<<<<<<<", "=======", ">>>>>>>", "|||||||"), position):
        return position, "merge conflict markers"
    if text.startswith(("//", "/*", "#"), position):
        return position, "a comment, which JSON does not allow"
    if "trailing comma" in error.msg:
        return position, "a trailing comma"
    if position == len(text):
        return position, "the file ends too early"
    for start, cause in _CAUSES.items():
        if error.msg.startswith(start):
            return position, cause
    return position, "invalid JSON"


def _build_syntax_error(source_name: str, text: str, position: int, cause: str) -> UserError:
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return UserError(f"{source_name}, line {line}, column {column}: {cause}.")


def as_list(value: Any) -> list[Any]:
    """Return `value` if it is a list, or else a list that contains it."""
    if isinstance(value, list):
        return value
    return [value]
