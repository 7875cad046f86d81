"""Reads the columns that a `sqlite3` command may print. Its SQL is compiled, and never run."""

import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from allowminer.evidence.errors import UnsafePathError
from allowminer.heuristics.sql_parser import split_statements

MAX_ROWS = 200_000  # of each table
MAX_CHARACTERS = 8_000_000

_QUERY_ACTIONS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def read_queried_text(path: str, texts: Sequence[str]) -> str:
    """Return the strings that `texts` read from the database `path`, as `name=value` lines."""
    if not os.path.isfile(path):
        return ""
    # Without a write-ahead log, `immutable` keeps SQLite from creating files beside the database.
    mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    uri = f"{Path(path).absolute().as_uri()}?{mode}"
    lines, character_count = [], 0
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=0.2)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            for table, columns in _find_read_columns(connection, texts).items():
                for line in _iter_lines(connection, table, columns):
                    lines.append(line)
                    character_count += len(line)
                    if character_count > MAX_CHARACTERS:
                        raise UnsafePathError(f"{path} is too large to scan for secrets")
    except sqlite3.Error as error:
        raise UnsafePathError(f"{path} cannot be scanned for secrets") from error
    return "\n".join(lines)


def _find_read_columns(connection: sqlite3.Connection, texts: Sequence[str]) -> dict[str, set[str]]:
    columns: dict[str, set[str]] = {}

    def record_read(action: int, table: str | None, column: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and table and column:
            columns.setdefault(table, set()).add(column)
        is_query = action == sqlite3.SQLITE_READ or action in _QUERY_ACTIONS
        return sqlite3.SQLITE_OK if is_query else sqlite3.SQLITE_DENY

    sql_texts = [text for text in texts if re.search(r"(?i)select|values|returning", text)]
    statements = [each for text in sql_texts for each in split_statements(text, "sqlite") or [text]]
    if any(text.lstrip().startswith(".du") for text in texts):
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        statements += [f"SELECT * FROM {_quote_name(name)}" for (name,) in tables]
    connection.set_authorizer(record_read)
    for statement in statements:
        with suppress(sqlite3.DatabaseError):  # a dot command, a pragma or a syntax error
            connection.execute(f"EXPLAIN {statement}")
    connection.set_authorizer(None)
    return columns


def _iter_lines(connection: sqlite3.Connection, table: str, columns: set[str]) -> Iterator[str]:
    """Yield each string in `columns`, named by its column and by the preceding value."""
    cursor = connection.execute(f"SELECT * FROM {_quote_name(table)}")
    names = [description[0] for description in cursor.description]
    for row_index, row in enumerate(cursor):
        if row_index == MAX_ROWS:
            raise UnsafePathError(f"the table {table} has more than {MAX_ROWS:,} rows")
        for name, previous, value in zip(names, (None, *row), row, strict=False):
            if name in columns and isinstance(value, str):
                yield f"{name}={value}"
                if isinstance(previous, str) and re.fullmatch(r"[\w.-]{2,100}", previous):
                    yield f"{previous}={value}"


def _quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
