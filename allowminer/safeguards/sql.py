"""Finds the statements that would erase a table or database in the input of a database client."""

import os
from collections.abc import Iterator
from contextlib import suppress

from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.evidence.call import BashCall, get_arguments, get_command_name
from allowminer.heuristics.sql_parser import Dialect, has_erasing_keywords, iter_erasing_statements
from allowminer.lazy_regex import compile_lazily

MAX_FILE_BYTES = 1_000_000

_FILE_DATABASE_CLIENTS = ("sqlite3", "litecli", "duckdb")
_DIALECT_BY_CLIENT: dict[str | None, Dialect] = {
    "mysql": "mysql",
    "mariadb": "mysql",
    "mycli": "mysql",
    "sqlite3": "sqlite",
    "litecli": "sqlite",
}
_MONGO_ERASURE = compile_lazily(
    r"\.(dropDatabase|drop)\(\s*\)|\.(deleteMany|remove)\(\s*(?:\{\s*\})?\s*\)"
)


def find_sql_losses(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return a phrase for each statement with which the client `command` would erase data."""
    dialect = _DIALECT_BY_CLIENT.get(get_command_name(command), "postgres")
    return [
        f"would erase data in a database with {keywords}"
        for text in _iter_input_texts(command, call)
        for keywords in _iter_erasures(text, dialect)
    ]


def may_erase_data(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether the input of the client `command` has the keywords of an erasure."""
    return any(
        _MONGO_ERASURE.search(text) or has_erasing_keywords(text)
        for text in _iter_input_texts(command, call)
    )


def _opens_database(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether the first operand of `command` may be an existing database file."""
    path = next(iter(command.invocation.arguments.operands), ":memory:")
    if path == ":memory:":
        return False
    if not call.check_filesystem or not is_known(path) or command.invocation.runners:
        return True
    return os.path.exists(os.path.join(command.cwd, path))


def _iter_input_texts(command: ExecutedCommand, call: BashCall) -> Iterator[str]:
    """Yield the arguments, here-documents and SQL files of `command` and of what is piped to it."""
    if get_command_name(command) in _FILE_DATABASE_CLIENTS and not _opens_database(command, call):
        return
    for source in (command, *command.stdin.piped_from):
        arguments = [
            word.partition("=")[2] if word.startswith("--") else word
            for word in get_arguments(source)
        ]
        if source is command or get_command_name(source) in ("echo", "printf", "cat"):
            yield from arguments
            yield source.stdin.text or ""
            paths = {*arguments, *(use.text for use in source.paths if use.access == "read")}
            for path in sorted(paths) if call.check_filesystem else ():
                yield _read_sql_file(os.path.join(source.cwd, path))


def _read_sql_file(path: str) -> str:
    """Return the start of the file at `path`, or "" if it is not a readable `.sql` file."""
    if path.endswith(".sql") and os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            return file.read(MAX_FILE_BYTES)
    return ""


def _iter_erasures(text: str, dialect: Dialect) -> Iterator[str]:
    """Yield the keywords of each SQL statement or MongoDB call in `text` that erases data."""
    for match in _MONGO_ERASURE.finditer(text):
        yield f"{match[1] or match[2]}()"
    yield from iter_erasing_statements(text, dialect)
