"""Detection of destructive calls into unanalyzed libraries, by function name or SQL text."""

import re
from collections.abc import Iterator
from functools import lru_cache

from allowminer.analysis.python.program import Program
from allowminer.analysis.python.result import DestructiveCall, DestructiveKind
from allowminer.analysis.python.values import CallArguments, ContainerValue, Text, Value
from allowminer.cache import CACHE_SIZE
from allowminer.heuristics.destructive_calls import DELETING_FUNCTIONS, PUBLISHING_FUNCTIONS
from allowminer.heuristics.destructive_sql import find_destructive_sql

# Generic names such as `delete` and `push` count here, because the receiver is no builtin type.
_NAME_PATTERNS: dict[DestructiveKind, re.Pattern[str]] = {
    "destroys_data": re.compile(
        rf"{DELETING_FUNCTIONS}|downgrade|(?:delete|terminate|destroy|purge|prune)(?:_\w+)?"
    ),
    "kills_process": re.compile(r"kill(?:pg)?"),
    "removes_tree": re.compile(r"rmtree|removedirs"),
    "publishes": re.compile(
        rf"{PUBLISHING_FUNCTIONS}|(?:upload|deploy|publish)(?:_\w+)?|push|send_message"
    ),
}
_DESTRUCTIVE_COMMANDS = frozenset(["flush", "reset_db", "sqlflush"])  # of Django


def record_destructive_calls(program: Program, dotted_name: str, call: CallArguments) -> None:
    name = dotted_name.rpartition(".")[2]
    for kind in _find_destructive_kinds(name):
        program.effects.destructive_calls.add(DestructiveCall(kind, name))
    for text in _iter_strings(call.values):
        statement = find_destructive_sql(text)
        if statement:
            program.effects.destructive_calls.add(DestructiveCall("destroys_data", statement))
        if name == "call_command" and text in _DESTRUCTIVE_COMMANDS:
            program.effects.destructive_calls.add(DestructiveCall("destroys_data", text))


@lru_cache(CACHE_SIZE)
def _find_destructive_kinds(name: str) -> list[DestructiveKind]:
    return [kind for kind, pattern in _NAME_PATTERNS.items() if pattern.fullmatch(name)]


def _iter_strings(values: list[Value] | tuple[Value, ...]) -> Iterator[str]:
    for value in values:
        for item in value:
            if isinstance(item, Text):
                yield item.value
            elif isinstance(item, ContainerValue):
                yield from _iter_strings(item.items)
