"""Make's pure text functions."""

import os
from collections.abc import Callable
from itertools import zip_longest


def match_stem(pattern: str, word: str) -> str | None:
    """Return the part of `word` that the `%` of `pattern` matches, or None on a mismatch."""
    prefix, percent, suffix = pattern.partition("%")
    if not percent or len(word) < len(prefix) + len(suffix):
        return None
    if not word.startswith(prefix) or not word.endswith(suffix):
        return None
    return word[len(prefix) : len(word) - len(suffix)]


def substitute_pattern(pattern: str, replacement: str, text: str) -> str:
    words = []
    for word in text.split():
        stem = match_stem(pattern.strip(), word)
        if stem is not None:
            word = replacement.replace("%", stem, 1)
        elif word == pattern.strip():
            word = replacement
        words.append(word)
    return " ".join(words)


def _match_any_pattern(patterns: str, word: str) -> bool:
    return any(
        word == pattern or match_stem(pattern, word) is not None for pattern in patterns.split()
    )


def _filter_words(patterns: str, text: str) -> str:
    return " ".join(word for word in text.split() if _match_any_pattern(patterns, word))


def _exclude_words(patterns: str, text: str) -> str:
    return " ".join(word for word in text.split() if not _match_any_pattern(patterns, word))


def _find_string(substring: str, text: str) -> str:
    if substring in text:
        return substring
    return ""


def _select_words(first: str, last: str, text: str) -> str:
    return " ".join(text.split()[int(first) - 1 : int(last)])


def _join_pairwise(starts: str, ends: str) -> str:
    pairs = zip_longest(starts.split(), ends.split(), fillvalue="")
    return " ".join(start + end for start, end in pairs)


def _map_words(text: str, transform: Callable[[str], str]) -> str:
    return " ".join(map(transform, text.split()))


def _get_directory(path: str) -> str:
    return path[: path.rfind("/") + 1] or "./"


# Each function with the number of its arguments.
TEXT_FUNCTIONS: dict[str, tuple[int, Callable[..., str]]] = {
    "subst": (3, lambda old, new, text: text.replace(old, new)),
    "patsubst": (3, substitute_pattern),
    "strip": (1, lambda text: " ".join(text.split())),
    "findstring": (2, _find_string),
    "filter": (2, _filter_words),
    "filter-out": (2, _exclude_words),
    "sort": (1, lambda text: " ".join(sorted(set(text.split())))),
    "word": (2, lambda number, text: _select_words(number, number, text)),
    "wordlist": (3, _select_words),
    "words": (1, lambda text: str(len(text.split()))),
    "firstword": (1, lambda text: "".join(text.split()[:1])),
    "lastword": (1, lambda text: "".join(text.split()[-1:])),
    "dir": (1, lambda text: _map_words(text, _get_directory)),
    "notdir": (1, lambda text: _map_words(text, os.path.basename)),
    "suffix": (1, lambda text: _map_words(text, lambda path: os.path.splitext(path)[1])),
    "basename": (1, lambda text: _map_words(text, lambda path: os.path.splitext(path)[0])),
    "addsuffix": (2, lambda end, text: _map_words(text, lambda word: word + end)),
    "addprefix": (2, lambda start, text: _map_words(text, lambda word: start + word)),
    "join": (2, _join_pairwise),
}
