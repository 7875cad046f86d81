"""Reduces the arguments of an unknown program to the shape that a `run-program` line stores."""

import re
from collections.abc import Iterable, Sequence

from allowminer.analysis.result import BRANCH, RANDOM, TOKEN
from allowminer.grants.requirements import ProgramShape
from allowminer.heuristics.keywords import (
    find_risky_keyword,
    has_production_keyword,
    is_mode_option,
)
from allowminer.lazy_regex import compile_lazily

PLACEHOLDERS = ("NUMBER", "PATH", "TEXT")

_OPTION = compile_lazily(r"--?[A-Za-z][\w.:-]*")
# A count, duration, date, ticket, hash or UUID, but no IP address.
IDENTIFIER = compile_lazily(
    r"(?!(?:\d+\.){3}\d)(?:[A-Z]+-|[-#])?\d[\d.,:_xT-]*[a-zA-Z%]{0,2}|(?=.*\d)[\da-f-]{7,}"
)
_PATH = compile_lazily(
    r"(?!-)(?:[^:@]*\.(?!(?:com|net|org|io|dev|app)$)"
    r"(?:[a-z]{1,3}|json[lc5]|json|yaml|toml|html|java|scss|conf|lock|jpeg|webp|xlsx|docx|swift)"
    r"|(?:/tmp|[^:@/]+)/[^:]*)"
)
_LITERAL = compile_lazily(r"[\w@%+=:,./~-]+")


def build_shape(
    program: str, arguments: Sequence[str], assignments: Iterable[str], *, is_launcher: bool
) -> ProgramShape:
    """Return the shape of a call of `program`. `assignments` are its `NAME=value` variables.

    With `is_launcher`, as for `go run`, a path before `--` selects the program and is kept.
    A word after an option counts as its value. Options before a subcommand word keep their
    position, because that value may be a subcommand too.
    """
    terms: list[str] = []
    previous = ""
    for argument in arguments:
        is_launcher = is_launcher and argument != "--"
        keeps_path = is_launcher and bool(
            _LITERAL.fullmatch(argument) and _PATH.fullmatch(argument)
        )
        if _OPTION.fullmatch(previous) and not argument.startswith("-"):
            is_switch = is_mode_option(f"{previous} {argument}") and argument in ("0", "1")
            terms[-1] += f" {argument if is_switch or keeps_path else _generalize_value(argument)}"
        elif argument != "--":
            term = argument if keeps_path else _generalize_argument(argument)
            if term not in PLACEHOLDERS or terms[-1:] != [term]:
                terms.append(term)
        previous = argument
    word_indexes = [
        index for index, term in enumerate(terms) if term[0] != "-" and term not in PLACEHOLDERS
    ]
    end = max(word_indexes, default=-1) + 1
    words = [program, *terms[:end], *(term for term in terms[end:] if term in PLACEHOLDERS)]
    options = {term for term in terms[end:] if term not in PLACEHOLDERS}
    options.update(map(_generalize_argument, assignments))
    return ProgramShape(" ".join(words), frozenset(options))


def _generalize_argument(argument: str) -> str:
    name, equals, value = argument.partition("=")
    if not equals or not _LITERAL.fullmatch(name):
        return _generalize_value(argument)
    if not value or (is_mode_option(argument) and value.isdigit()):
        return argument
    return f"{name}={_generalize_value(value)}"


def _generalize_value(value: str) -> str:
    """Return the placeholder for `value`, or `value` if it may select what the program does."""
    value = value.replace(BRANCH, "a branch").replace(TOKEN, "0").replace(RANDOM, "tmp")
    if IDENTIFIER.fullmatch(value):
        return "NUMBER"
    if re.search(r"\s", value):
        return "TEXT"
    if find_risky_keyword(value.rpartition("/")[2]) or has_production_keyword(value):
        return re.sub(r"[^\w@%+=:,./~-]", "?", value)
    if _PATH.fullmatch(value):
        return "PATH"
    return value if _LITERAL.fullmatch(value) else "TEXT"
