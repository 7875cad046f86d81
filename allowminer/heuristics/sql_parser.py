"""Parses SQL with sqlglot, which is imported only when a command holds SQL."""

from collections.abc import Iterator
from typing import Literal
lazy import logging

lazy import sqlglot
lazy from sqlglot import exp

from allowminer.heuristics.destructive_sql import find_destructive_sql, has_mutating_sql
from allowminer.lazy_regex import compile_lazily

type Dialect = Literal["postgres", "mysql", "sqlite"]

MAX_LENGTH = 100_000  # a longer text, such as a dump, would outlast the hook's timeout

_ERASING_KEYWORD = compile_lazily(r"(?i)delete|update|drop|truncate")
_REBUILDABLE_OBJECTS = ("DROP INDEX", "DROP VIEW")
_TAUTOLOGIES = ("TRUE", "1", "1 = 1")


def split_statements(text: str, dialect: Dialect) -> list[str] | None:
    """Return the statements of `text`, or None if it is too long or a string is not closed."""
    if len(text) > MAX_LENGTH:
        return None
    try:
        tokens = sqlglot.tokenize(text, read=dialect)
    except sqlglot.errors.SqlglotError:
        return None
    statements, start = [], None
    for token in tokens:
        if token.token_type != sqlglot.TokenType.SEMICOLON:
            start = token.start if start is None else start
        elif start is not None:
            statements.append(text[start : token.start])
            start = None
    return statements if start is None else [*statements, text[start:]]


def parse_statement(statement: str, dialect: Dialect) -> exp.Expr | None:
    """Return the syntax tree of `statement`, or None unless it is one statement that parses."""
    logging.getLogger("sqlglot").disabled = True  # it warns of each unsupported statement
    try:
        trees = sqlglot.parse(statement, read=dialect)
    except Exception:  # malformed input also raises errors that are not sqlglot's own
        return None
    return trees[0] if len(trees) == 1 and not isinstance(trees[0], exp.Command) else None


def has_erasing_keywords(text: str) -> bool:
    """Return whether `text` may have a statement that erases data. This needs no parser."""
    return has_mutating_sql(text) and bool(_ERASING_KEYWORD.search(text))


def iter_erasing_statements(text: str, dialect: Dialect) -> Iterator[str]:
    """Yield the keywords of each statement in `text` that drops data or affects every row."""
    # A client's own commands, such as `\\timing`, end with their line.
    lines = [f"{line} ;" if line.lstrip()[:1] == "\\" else line for line in text.split("\n")]
    text = "\n".join(lines)
    if not has_erasing_keywords(text):
        return
    statements = split_statements(text, dialect) or text.split(";")
    first_words = ["".join(statement.lower().split(None, 1)[:1]) for statement in statements]
    if {"begin", "rollback"} <= set(first_words) and "commit" not in first_words:
        return
    for statement, first_word in zip(statements, first_words, strict=True):
        if first_word in ("update", "with") or find_destructive_sql(statement):
            yield from _iter_erasures(statement, dialect)


def _iter_erasures(statement: str, dialect: Dialect) -> Iterator[str]:
    tree = parse_statement(statement, dialect) if len(statement) <= MAX_LENGTH else None
    if tree is None:  # such as a `DO` block, or a vendor's clause
        is_update = statement.lstrip().lower().startswith("update")
        keywords = "UPDATE" if is_update else find_destructive_sql(statement)
        if keywords in ("UPDATE", "DELETE FROM"):
            keywords = None if "where" in statement.lower() else f"{keywords} on every row"
        if keywords and keywords not in _REBUILDABLE_OBJECTS:
            yield keywords
        return
    for node in tree.walk():
        if isinstance(node, exp.Delete | exp.Update) and not node.find_ancestor(exp.Merge):
            where = node.args.get("where")
            if not where or where.this.sql() in _TAUTOLOGIES:
                yield f"{'UPDATE' if isinstance(node, exp.Update) else 'DELETE FROM'} on every row"
        elif isinstance(node, exp.Drop | exp.TruncateTable):
            keywords = find_destructive_sql(node.sql(comments=False))
            if keywords and keywords not in _REBUILDABLE_OBJECTS:
                yield keywords
