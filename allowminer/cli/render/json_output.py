"""Writes JSON as pure ASCII, so that it survives any encoding and cannot control a terminal."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

lazy import msgspec

from allowminer import redaction
from allowminer.cli.render.terminal import print_raw

type Json = dict[str, Any]

# msgspec writes these characters unescaped, and rejects lone surrogates. So before encoding, each
# UTF-16 code unit becomes _MARKER and four hex digits; afterwards _MARKER becomes `\u`. The pattern
# also matches _MARKER itself, so no input can forge an escape.
_UNESCAPED_CHARACTERS = re.compile(r"[^\x00-\x7e]+")
_MARKER = "\x7f"


def print_json(value: object, indent: int = 2) -> None:
    """Print `value` with its secrets masked. An `indent` of 0 prints one line."""
    print_raw(encode_json(_map_strings(value, redaction.mask_secrets), indent))


def encode_json(value: object, indent: int = 2) -> str:
    """Return `value` as JSON, unmasked. NaN and infinity, which JSON lacks, become null."""
    encoded = msgspec.json.encode(_map_strings(value, _mark_code_units))
    return msgspec.json.format(encoded, indent=indent).decode().replace(_MARKER, "\\u")


def format_timestamp(seconds: float | None) -> str | None:
    """Return the Unix time `seconds` in ISO 8601, in UTC."""
    if seconds is None:
        return None
    return datetime.fromtimestamp(max(seconds, 0), UTC).isoformat(timespec="seconds")


def _map_strings(value: object, convert: Callable[[str], str]) -> object:
    """Return a copy of the JSON `value` with `convert` applied to each string, keys included."""
    if isinstance(value, dict):
        return {
            _map_strings(key, convert): _map_strings(item, convert) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_map_strings(item, convert) for item in value]
    if isinstance(value, str):
        return convert(str(value))  # msgspec rejects subclasses of str
    return value


def _mark_code_units(text: str) -> str:
    return _UNESCAPED_CHARACTERS.sub(
        lambda match: _MARKER + match[0].encode("utf-16-be", "surrogatepass").hex(_MARKER, 2), text
    )
