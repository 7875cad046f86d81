"""Random-looking words, which are secrets in any position unless they are known to be ids."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from allowminer.redaction.ids import is_known_id
from allowminer.redaction.values import Span

_MIN_LENGTH = 12
# For letters of one case with at most one number, as in `list2cmdline`.
_MIN_UNMIXED_LENGTH = 16
# About one random hexadecimal word of length `_MIN_LENGTH` in a million has fewer.
_MIN_DISTINCT_CHARACTERS = 4

# A word, a path or a part of a URL, with the punctuation of a generated password.
_CHARACTER = r"[A-Za-z0-9_+/.~!@#$%^&*-]"
_TOKEN = rf"(?<!{_CHARACTER}){_CHARACTER}{{{_MIN_LENGTH},}}+(?:={{1,2}}+(?![\w$]))?"
# A whole argument or value with a symbol, such as `#`. Inside quotes it may have any punctuation.
_PASSWORD = (
    r"""(?<![^\s=(:,\[])(?:'([!-&(-~]{12,64}+)'|"([!#-~]{12,64}+)"|([\w!@#$%^&*+~.-]{12,64}+))"""
    r"""(?![^\s),;\]}:"])"""
)
_SYMBOL = r"[^\w/.:,=+-]"
# Alternatives in a pattern, a range of commits, a file name, a call or a rule, and a form's field.
_NON_PASSWORD = r"\\\||\.\.|\.[a-z]{2,4}$|^\w{3,}+\(.*\)$|%5[BD]"
# The letters in these are syntax: an escape, a format code, a range and a variable.
_SYNTAX = r"\\[A-Za-z]|%[A-Za-z](?![A-Za-z\d]{2})|[aA\d]-[zZfF9]|\$\{?[A-Z_]{2,}"
_SEGMENT = r"[\w+~=-]++"
_ENCODED_PUNCTUATION = r"%(?:[235][\dA-F]|40|7[B-E])"
# The letter of an escape such as `\n`, or of an option with an attached value.
_TOKEN_PREFIX = r"(?<=\\)[nrt]|(?<=\s)-[A-Za-z]"
_UUID = r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"
_SUBWORD = r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++"
# Each letter, and the letters that commonly follow it in English words and identifiers.
_SUCCESSORS = """
    a:bcdfghiklmnprstuvwxyz b:aceilorsuy c:acehiklorstuy d:adegilorsuy e:abcdefgilmnopqrstuvwxy
    f:aefilorstuy g:aeghilnorsuy h:aeiortuy i:abcdefglmnoprstvxz j:aeou k:eilnosuy
    l:acdeilopstuy m:abeimopsu n:acdefgiklnopstuvy o:abcdefghiklmnoprstuvwxy p:aehiloprstuy q:u
    r:acdefgiklmnoprstuvy s:acefhiklmopstuy t:acdefhilmoprstuwy u:abcdefgilmnoprstx v:aeiou
    w:aehilnors x:aceipt y:ailmnopst z:aei"""
_COMMON_BIGRAMS = frozenset((row[0], letter) for row in _SUCCESSORS.split() for letter in row[2:])
_ABBREVIATIONS = frozenset(
    """a as at be by db do fs go gz id if in io is it js me my no of ok on or os pr py to ts ui up
    cfg cmd css csv ctx dns dst html http https jpg jwt md mcp msg npm pdf php pkg png sdk sql src
    ssh ssl std str svg tcp tls tmp tsx txt xml json toml yml""".split()
)


def find_secrets(text: str) -> list[Span]:
    """Return the spans of the random words in `text` that are not known to be ids."""
    spans = []
    for token in re.finditer(_TOKEN, text):
        if not _find_random_words(token[0]):
            continue
        offset = token.start()
        if prefix := re.compile(_TOKEN_PREFIX).match(text, offset):
            offset = prefix.end()
        for start, end in _find_random_words(text[offset : token.end()]):
            if not is_known_id(text, offset + start, offset + end):
                spans.append((offset + start, offset + end))
    for match in re.finditer(_PASSWORD, text):
        group = match.lastindex or 0
        if _is_password_with_symbols(match[group]):
            spans.append(match.span(group))
    return spans


@lru_cache(maxsize=4096)
def _is_password_with_symbols(value: str) -> bool:
    """Return whether `value` is a generated password, which symbols cut into short parts.

    Unlike a pattern or a format, it repeats few characters, mixes both cases and has few words.
    """
    if not re.search(_SYMBOL, value) or re.search(_NON_PASSWORD, value):
        return False
    if 3 * len(set(value)) < 2 * min(len(value), 24):
        return False
    subwords = re.findall(_SUBWORD, re.sub(_SYNTAX, " ", value))
    characters = "".join(subwords)
    case_counts = [sum(map(has_case, characters)) for has_case in (str.isupper, str.islower)]
    word_length = _count_word_characters([subword for subword in subwords if len(subword) >= 3])
    return (
        min(case_counts) >= max(2, max(case_counts) / 5)
        and 5 * len(characters) >= 2 * len(value)
        and 2 * word_length < len(characters)
    )


@lru_cache(maxsize=4096)
def _find_random_words(token: str) -> tuple[Span, ...]:
    """Return the spans of `token` that look generated."""
    if not re.search(r"\d|[A-Z][a-z]{0,2}[A-Z]|[a-z]{16}", token):
        return ()
    return tuple(span for span in _split_at_words(token) if is_random_looking(token[slice(*span)]))


def _split_at_words(token: str) -> Iterator[Span]:
    """Yield the spans between the word segments of `token`, such as `bot` in `/bot/KEY`.

    A key may contain slashes and dots itself, so adjacent segments stay together.
    """
    start = end = 0
    has_words = False
    for segment in re.finditer(_SEGMENT, re.sub(_ENCODED_PUNCTUATION, "%%%", token)):
        if _is_word_segment(segment[0]):
            if start < end:
                yield start, end
            start = end = segment.end()
            has_words = True
        else:
            if start == end and (has_words or segment.start() > 1 or token[0] != "/"):
                start = segment.start()
            end = segment.end()
    if start < end:
        yield start, end + token.startswith("/", end) * (not has_words)


def _is_word_segment(segment: str) -> bool:
    """Return whether `segment` consists of words, and is unlikely to be a fragment of a key."""
    if re.fullmatch(r"v\d|\d{3,}+", segment) or (len(segment) > 1 and segment in _ABBREVIATIONS):
        return True
    if len(segment) < 3 or is_random_looking(segment):
        return False
    if len(segment) < _MIN_LENGTH:
        subwords = re.findall(_SUBWORD, segment)
        return 4 * _count_word_characters(subwords) >= 3 * sum(map(len, subwords)) > 0
    return not any(map(_is_random_run, re.findall(r"[A-Za-z\d]{5,}", segment)))


def is_random_looking(value: str) -> bool:
    """Return whether `value` is a generated key, and not words, a number, a date or a version."""
    if len(value) < _MIN_LENGTH or len(set(value)) < _MIN_DISTINCT_CHARACTERS:
        return False
    value = re.sub(_ENCODED_PUNCTUATION, " ", value[:300])
    if re.search(_UUID, value):
        return True
    has_both_cases = value not in (value.lower(), value.upper())
    is_mixed = has_both_cases or re.search(r"\d[A-Za-z]++\d", value)
    runs = re.findall(r"[A-Za-z\d]{5,}", value)
    random_length = sum(len(run) for run in runs if _is_random_run(run))
    if random_length >= (_MIN_LENGTH if is_mixed else _MIN_UNMIXED_LENGTH):
        return True
    # Punctuation can cut a key into parts that are too short to be judged separately.
    subwords = re.findall(_SUBWORD, value)
    character_count = sum(map(len, subwords))
    transition_count = len(re.findall(r"(?=[a-z][A-Z\d]|\d[A-Za-z]|[A-Z]\d)", value))
    return (
        has_both_cases
        and 4 * transition_count >= character_count >= _MIN_LENGTH - 2
        and 2 * _count_word_characters(subwords) < character_count
    )


def _is_random_run(run: str) -> bool:
    """Return whether less than half of the alphanumeric `run` is words or long numbers."""
    if run.isdigit():
        return False
    if len(run) >= 16 and re.fullmatch(r"(?i:[\da-f]++)", run):
        return True
    subwords = re.findall(_SUBWORD, run)
    if len(subwords) == 1 and len(run) < _MIN_LENGTH:
        return False
    word_length = _count_word_characters(subwords)
    if len(run) >= 16 and sum(subword.isdigit() for subword in subwords) >= 3:
        return 4 * word_length < 3 * len(run)
    has_short_pieces = len(subwords) >= 6 and 3 * len(subwords) > len(run)
    return 2 * word_length < len(run) or (has_short_pieces and word_length < len(run) - 2)


def _count_word_characters(subwords: list[str]) -> int:
    return sum(len(subword) for subword in subwords if _is_word_or_number(subword))


def _is_word_or_number(subword: str) -> bool:
    if subword.isdigit():
        return len(subword) >= 4
    if len(subword) > 1 and subword.lower() in _ABBREVIATIONS:
        return True
    rare_count = sum(pair not in _COMMON_BIGRAMS for pair in pairwise(subword.lower()))
    return len(subword) >= 3 and rare_count <= len(subword) // 5
