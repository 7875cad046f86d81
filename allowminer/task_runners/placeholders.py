"""Placeholders for values that are known only when a task runs.

A placeholder contains no spaces or punctuation, so it remains one word through any text
transformation that a format applies during expansion.
"""

import re
import zlib

from allowminer.lazy_regex import compile_lazily

_PLACEHOLDER = compile_lazily("\0([0-9a-f]*)\0")
_VARIABLE_NAME = compile_lazily(r"[A-Za-z_]\w*")
# Names of variables for extra options, which are empty unless the caller sets them.
_OPTIONS_NAME = compile_lazily(r"(?i)\w*(?:ARGS?|FLAGS|OPTS|OPTIONS)|TARGET_ARCH|LDLIBS|LOADLIBES")


def _encode_placeholder(shell_text: str) -> str:
    return "\0" + shell_text.encode(errors="replace").hex() + "\0"


COMPUTED = _encode_placeholder("${COMPUTED}")


def encode_computed_value(*inputs: str) -> str:
    """Return a placeholder like `COMPUTED` that equals only one with the same `inputs`."""
    checksum = zlib.crc32(repr(inputs).encode())
    return _encode_placeholder(f"${{COMPUTED_{checksum}}}")


def encode_command_output(command: str) -> str:
    if not is_known(command):
        return COMPUTED
    return _encode_placeholder(f"$({command})")


def encode_unset_variable(name: str) -> str:
    """Return the value for the variable `name`, which only the user's environment can define."""
    if _OPTIONS_NAME.fullmatch(name) or not _VARIABLE_NAME.fullmatch(name):
        return ""
    return _encode_placeholder("${" + name + "}")


def is_unset_variable(text: str) -> bool:
    shell_text = as_shell(text)
    return text == encode_unset_variable(shell_text[2:-1]) and "COMPUTED" not in shell_text


def is_known(text: str) -> bool:
    return "\0" not in text


def find_placeholders(text: str) -> list[str]:
    return [match[0] for match in _PLACEHOLDER.finditer(text)]


def as_shell(text: str) -> str:
    """Return `text` with each placeholder replaced by its shell syntax."""
    text = _PLACEHOLDER.sub(_decode_placeholder, text)
    return text.replace("\0", "${COMPUTED}")


def _decode_placeholder(match: re.Match[str]) -> str:
    try:
        return bytes.fromhex(match[1]).decode()
    except ValueError:  # manifest text lies between two truncated placeholders
        return "${COMPUTED}"
