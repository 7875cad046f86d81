"""The `run-program` lines that end in `COMMAND`, for an unknown program that wraps a check."""

import shlex
from collections.abc import Callable
from contextlib import suppress

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand
from allowminer.grants.commands import BUILD_CATEGORIES
from allowminer.grants.requirements import ApprovalRefusedError, Refusal, Requirement, Requirements
from allowminer.grants.unknown_programs import check_unknown_program

_RUN_WORDS = ("--", "run", "exec")


def generalize_wrapper(
    requirement: Requirement,
    command: ExecutedCommand,
    text: str,
    analyzer: Analyzer,
    compute_requirements: Callable[[str], Requirements | Refusal],
) -> list[Requirement]:
    """Return the requirements of a wrapper and its check, or else the exact `requirement`.

    The call `text` must also pass without the wrapper, so that the check is judged in its context.
    """
    index = _find_check_index(command, analyzer)
    syntax = command.command
    if not index or text.count(syntax.text) != 1:
        return [requirement]
    unwrapped = " ".join(word.raw for word in (*syntax.assignments, *syntax.words[index:]))
    inner_requirements = compute_requirements(text.replace(syntax.text, unwrapped))
    if isinstance(inner_requirements, Refusal):
        return [requirement]
    with suppress(ApprovalRefusedError):
        prefix = command._replace(words=(*command.words[:index], "COMMAND"))
        (wrapper,) = check_unknown_program(prefix, analyzer)
        if wrapper.shape:
            return [
                wrapper._replace(shape=wrapper.shape._replace(exact_shape=requirement.shape)),
                *(inner for inner in inner_requirements if not inner.shape),
            ]
    return [requirement]


def _find_check_index(command: ExecutedCommand, analyzer: Analyzer) -> int | None:
    """Return the index of the word at which a test, build or lint command starts, or None."""
    words, start = command.words, command.invocation.action_length
    if command.invocation.runs not in ("unknown program", "file") or command.sources:
        return None
    if not {"timeout", "time", "nice", "nohup"}.issuperset(command.invocation.runners):
        return None
    for index in range(start, len(words) - 1):  # one word alone may be a package's name
        spec = analyzer.catalog.find_spec(words[index])
        if not spec or spec.category not in BUILD_CATEGORIES:
            continue
        has_subcommand = index > start and words[start].isalpha()
        written_words = tuple(word.text for word in command.command.words[: index + 1])
        is_literal = written_words == words[: index + 1]
        if not is_literal or (has_subcommand and words[index - 1] not in _RUN_WORDS):
            return None
        is_check = analyzer.rate_text(shlex.join(words[index:]), command.cwd).is_safe
        return index if is_check else None
    return None
