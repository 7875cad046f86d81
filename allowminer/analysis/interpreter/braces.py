"""Brace expansion, as far as bash and zsh agree on it."""

import re
from itertools import pairwise

from allowminer.lazy_regex import compile_lazily

MAX_ALTERNATIVES = 200

_PLAIN_BRACES = compile_lazily(r"[\w./@+,{}-]+", re.ASCII)
_RANGE = compile_lazily(r"(0|[1-9]\d{0,2})\.\.([1-9]\d{0,2})")


def expand_braces(raw: str) -> list[str]:
    """Return the expansion of `raw`, or an empty list unless it has only plain lists and ranges."""
    if len(raw) >= 1000 or not _PLAIN_BRACES.fullmatch(raw):
        return []
    words: list[str] = []
    pending = [raw]
    while pending:
        if len(words) + len(pending) > MAX_ALTERNATIVES:
            return []
        word = pending.pop()
        if "{" not in word and "}" not in word:
            words.append(word)
        elif choices := _expand_first_braces(word):
            pending += reversed(choices)
        else:
            return []
    return words if all(words) else []


def _expand_first_braces(word: str) -> list[str]:
    start = word.find("{")
    if start < 0 or "}" in word[:start]:
        return []
    delimiter_offsets, depth = [start], 0
    for offset in range(start, len(word)):
        depth += (word[offset] == "{") - (word[offset] == "}")
        if not depth or (depth == 1 and word[offset] == ","):
            delimiter_offsets.append(offset)
        if not depth:
            parts = [
                word[opening + 1 : closing] for opening, closing in pairwise(delimiter_offsets)
            ]
            return [word[:start] + choice + word[offset + 1 :] for choice in _list_choices(parts)]
    return []


def _list_choices(parts: list[str]) -> list[str]:
    if len(parts) > 1:
        return [] if any(".." in part for part in parts) else parts
    bounds = _RANGE.fullmatch(parts[0])
    if not bounds:
        return []
    return [str(number) for number in range(int(bounds[1]), int(bounds[2]) + 1)]
