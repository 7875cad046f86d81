"""The patterns of a `run-program` line: `{a|b}`, `<id>`, `<name>` and `<words>`.

No shape contains their punctuation, so a line without them matches only its own text.
"""

from collections.abc import Sequence

from allowminer.heuristics.keywords import (
    SUBCOMMAND,
    find_risky_keyword,
    has_production_keyword,
    has_risky_action,
)
from allowminer.lazy_regex import compile_lazily

ID = "<id>"
NAME = "<name>"
WORDS = "<words>"

# A UUID, a hash, or a random string. The first group is a prefix that names its type, as `run_`.
_PREFIXED_ID = compile_lazily(
    r"((?:[A-Za-z]+[_-])*)(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=.*\d)[\da-f]{8,}"
    r"|(?=[^\W_]{12})[A-Za-z]*(?:\d+[A-Za-z]+){3,}\d*)"
)
_DEFAULT_BRANCHES = ("main", "master", "trunk")
# These pass the remaining arguments, including `--help`, to another program.
_FORWARDING_SUBCOMMANDS = frozenset("run runner x do call invoke start launch ssh task".split())


def match_pattern(pattern: str, text: str) -> bool:
    """Return whether `pattern` covers `text`, which is a shape or one of its options."""
    terms, words = pattern.split(" "), text.split(" ")
    if pattern.endswith((f" {WORDS} --help", f"help {WORDS}")):
        start = terms.index(WORDS)
        end = len(words) - len(terms[start + 1 :])
        if end < start or not are_help_topics(words[start:end]):
            return False
        del terms[start], words[start:end]
    return len(terms) == len(words) and all(map(_match_term, terms, words, strict=True))


def may_match_command(pattern: str, command: str) -> bool:
    """Return False if `pattern` covers no shape that starts with `command`. It is a quick test."""
    literal_prefix = pattern.partition("<")[0].partition("{")[0]
    return command.startswith(literal_prefix) or literal_prefix.startswith(command)


def generalize_id(word: str) -> str:
    """Return `run_<id>` for a `word` such as `run_681f9e7f`, and any other `word` unchanged."""
    name, equals, value = word.rpartition("=")
    match = _PREFIXED_ID.fullmatch(value)
    if not match or has_production_keyword(value):
        return word
    return f"{name}{equals}{match[1]}{ID}"


def is_ordinary_name(value: str) -> bool:
    """Return whether `<name>` covers `value`."""
    return not (value.startswith("-") or value in _DEFAULT_BRANCHES or find_risky_keyword(value))


def are_help_topics(words: Sequence[str]) -> bool:
    """Return whether `<words>` covers `words`."""
    return _FORWARDING_SUBCOMMANDS.isdisjoint(words[:-1]) and all(
        SUBCOMMAND.fullmatch(word) and not has_risky_action(word) for word in words
    )


def _match_term(term: str, word: str) -> bool:
    if term == word or (term.endswith(ID) and term == generalize_id(word)):
        return True
    if term.endswith(NAME):
        prefix = term.removesuffix(NAME)
        return word.startswith(prefix) and is_ordinary_name(word.removeprefix(prefix))
    prefix, brace, alternatives = term.partition("{")
    if not brace or not alternatives.endswith("}"):
        return False
    return any(word == prefix + alternative for alternative in alternatives[:-1].split("|"))
