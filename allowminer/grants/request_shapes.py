"""Reduces the body and the headers of a request to the terms that a `localhost-write` line stores.

A term is a field's name, with its value if that is a plain word, which may select what the server
does. Each term is a form field whose own shape is that term.
"""

import json
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl

from allowminer.analysis import filesystem
from allowminer.analysis.result import UNKNOWN, ExecutedCommand, NetworkRequest
from allowminer.evidence.call import get_command_name
from allowminer.heuristics.keywords import is_secret_name, list_action_words
from allowminer.lazy_regex import compile_lazily
from allowminer.redaction.names import is_credential_name

OPAQUE_TERM = "UNREAD"  # data from a file, a pipe or code, whose fields the call does not show
COMPUTED_VALUE = "COMPUTED"

_BODY_OPTION = compile_lazily(r"-[dF]|--(?:data.*|form.*|json)")
_PLAIN_WORD = compile_lazily(r"[A-Za-z_][A-Za-z_.:/-]{0,39}")
_FIELD_NAME = compile_lazily(r"[A-Za-z_][A-Za-z_.-]{0,39}\d?")
_GRAPHQL_DOCUMENT = compile_lazily(r"\s*(?:(?:query|mutation|fragment)\b[^{]*)?\{")
_GRAPHQL_ARGUMENTS = compile_lazily(r'"(?:[^"\\]|\\.)*"|\([^()]*\)')

type Terms = Iterator[str]


def list_request_terms(request: NetworkRequest, command: ExecutedCommand) -> list[str]:
    """Return the sorted terms of the data that `command` sends with `request`."""
    if not request.sends_data:
        return []
    if get_command_name(command) != "curl":
        code = " ".join([*command.words, command.stdin.text or ""]).replace(request.url, "")
        return sorted({OPAQUE_TERM, *list_action_words(code)})
    terms: set[str] = set()
    for option, value in command.invocation.arguments.option_pairs:
        if value and option in ("-H", "--header"):
            name, _, content = map(str.strip, value.partition(":"))
            if name.lower() not in ("accept", "content-type", "authorization", "cookie"):
                terms.update(_iter_field_terms(name.lower(), content))
        elif value and _BODY_OPTION.fullmatch(option):
            if value == "@-" and command.stdin.text is not None:
                terms.update(_iter_body_terms(command.stdin.text))
            elif value.startswith("@"):
                terms.update([OPAQUE_TERM, *list_action_words(read_input_text(command))])
            else:
                terms.update(_iter_body_terms(value))
    return sorted(terms)


def read_input_text(command: ExecutedCommand) -> str:
    """Return the files that `command` reads, and the words and files of what is piped to it."""
    texts = [*source.words for source in command.stdin.piped_from]
    for source in (command, *command.stdin.piped_from):
        texts.append(source.stdin.text or "")
        read_paths = [use for use in source.paths if use.access == "read"]
        texts += [filesystem.read_text(use.text, use.cwd) or "" for use in read_paths]
    return " ".join(texts)


def _iter_body_terms(text: str) -> Terms:
    """Yield the terms of `text`, which is JSON, a form or neither."""
    try:
        return iter(list(_iter_json_terms("", json.loads(text, strict=False))))
    except ValueError, RecursionError:
        pass
    fields = parse_qsl(text, keep_blank_values=True)
    if all(_FIELD_NAME.fullmatch(name) for name, _ in fields):
        return (term for name, value in fields for term in _iter_field_terms(name, value))
    return iter([OPAQUE_TERM, *list_action_words(text)])


def _iter_json_terms(name: str, value: object) -> Terms:
    """Yield the terms of the decoded JSON `value`, which belongs to the field `name`."""
    if isinstance(value, dict):
        children = list(value.items())
    elif isinstance(value, list):
        children = [(name, item) for item in value]
    else:
        yield from _iter_field_terms(name, value if isinstance(value, str) else json.dumps(value))
        return
    if name and (isinstance(value, dict) or not value):
        yield from _iter_field_terms(name, "")
    for child_name, child in children:
        yield from _iter_json_terms(child_name, child)


def _iter_field_terms(name: str, value: str) -> Terms:
    """Yield the terms of one field. The value of a credential is never part of them."""
    is_credential = is_secret_name(name) or is_credential_name(name)
    if not _FIELD_NAME.fullmatch(name):
        yield from list_action_words(name)
        name = "FIELD"
    if is_credential:
        words = []
    elif _GRAPHQL_DOCUMENT.match(value) and re.search(r"\bmutation\b", value):
        words = re.findall(r"\b[A-Za-z_]{1,40}", _GRAPHQL_ARGUMENTS.sub("", value))
        words += list_action_words(value)
    elif UNKNOWN in value:
        words = [COMPUTED_VALUE, *list_action_words(value)]
    else:
        words = [value] if _PLAIN_WORD.fullmatch(value) else list_action_words(value)
    yield from [f"{name}={word}" for word in words] or [name]
