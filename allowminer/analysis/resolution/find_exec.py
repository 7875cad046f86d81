"""The commands that `find` runs on its matches, and the names to which it limits them."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import product, takewhile

from allowminer.analysis.resolution.resolved_command import CodeDelegation, ResolvedCommand
from allowminer.analysis.result import UNKNOWN, sanitize_for_parser
from allowminer.catalog.specs import CommandSpec
from allowminer.named_tuple import NamedTuple

_OR_OPERATORS = ("-o", "-or", ",")

# A file matches only if its name matches one of the patterns. None means that any file may match.
type NamePatterns = tuple[str, ...] | None


class FindAction(NamedTuple):
    words: tuple[str, ...]  # of the command that it runs, or only `-delete`
    name_patterns: NamePatterns


def list_find_actions(
    words: Sequence[str], spec: CommandSpec, *, ignores_empty_files: bool
) -> list[FindAction]:
    """Return each `-exec` and `-delete` in `words`, the arguments of `find`.

    Only `-name` narrows an action. With `ignores_empty_files`, `-empty` matches no file.
    """
    actions: list[FindAction] = []
    remaining = iter(words)
    # For the expression and each open parenthesis, the patterns of each alternative so far.
    groups: list[list[NamePatterns]] = [[None]]
    are_groups_negated: list[bool] = []
    is_negated = False
    for word in remaining:
        patterns: NamePatterns = None
        if word in ("!", "-not"):
            is_negated = not is_negated
            continue
        if word in _OR_OPERATORS:
            groups[-1].append(None)
        elif word == "(":
            groups.append([None])
            are_groups_negated.append(is_negated)
        elif word == ")" and are_groups_negated:
            patterns, is_negated = _join_alternatives(groups.pop()), are_groups_negated.pop()
        elif word == "-name":
            patterns = (next(remaining, "*"),)
        elif word == "-empty" and ignores_empty_files:
            patterns = ()
        elif word == "-delete" or word in spec.runs_found:
            command = (word,) if word == "-delete" else _read_command(remaining)
            actions.append(FindAction(command, _get_narrowest(*(group[-1] for group in groups))))
        if not is_negated:
            groups[-1][-1] = _get_narrowest(groups[-1][-1], patterns)
        is_negated = False
    return actions


def _read_command(remaining: Iterator[str]) -> tuple[str, ...]:
    """Return the words of an `-exec` from `remaining`, and consume their terminator."""
    return tuple(takewhile(lambda word: word not in (";", "+"), remaining))


def _join_alternatives(alternatives: Sequence[NamePatterns]) -> NamePatterns:
    if None in alternatives:
        return None
    return tuple(pattern for patterns in alternatives for pattern in patterns or ())


def _get_narrowest(*bounds: NamePatterns) -> NamePatterns:
    """Return the one of `bounds`, which all apply to a match, with the fewest patterns."""
    return min((patterns for patterns in bounds if patterns is not None), key=len, default=None)


def extract_find_commands(call: ResolvedCommand, spec: CommandSpec) -> tuple[str, ...]:
    """Add a delegation for each `-exec … ;` and `-delete`, and return the other words."""
    words = call.remaining
    other_words: list[str] = []
    remaining = iter(words)
    for word in remaining:
        if word in spec.runs_found:
            _read_command(remaining)
        elif word != "-delete":
            other_words.append(word)
    roots = list(takewhile(lambda argument: argument[:1] not in "-(!", words)) or ["."]
    for action in list_find_actions(words, spec, ignores_empty_files=False):
        command = ("rm", "-r", "{}") if action.words == ("-delete",) else action.words
        for root, name in product(roots, action.name_patterns or ["any-file"]):
            arguments = [word.replace("{}", f"{root}/{name}") for word in command]
            text = " ".join(_quote_word(word) for word in arguments)
            call.delegations.append(CodeDelegation("text", text, (), "shell"))
    return tuple(other_words)


def _quote_word(word: str) -> str:
    """Return `word` quoted for the shell, preserving its unknown parts."""
    return '"${UNKNOWN}"'.join(
        shlex.quote(sanitize_for_parser(part)) for part in word.split(UNKNOWN)
    )
