"""A keyword search for SQL in text that no parser can read: code, URLs and request bodies.

It only raises a risk. The input of a database client is parsed, in `sql_parser.py`.
"""

from functools import lru_cache

from allowminer.cache import CACHE_SIZE
from allowminer.lazy_regex import compile_lazily

_DESTRUCTIVE_STATEMENT = compile_lazily(
    r"(?i)\b(?:drop\s+(?:table|database|schema|index|view|column|owned)|delete\s+from)\b"
    r"|(?:^|;)\s*truncate\s|\btruncate\s+table\b"
)
_MUTATING_STATEMENT = compile_lazily(
    r"(?i)\b(?:(?:insert|replace|merge)\s+into|alter\s+(?:table|database|schema|user|role)"
    r"|update\s+(?:only\s+)?[\w.\"`\[\]]+(?:\s+as)?(?:\s+\w+)?\s+set\b)"
)


@lru_cache(CACHE_SIZE)
def has_mutating_sql(text: str) -> bool:
    """Return whether `text` has a statement that deletes or changes data or a schema."""
    return bool(_DESTRUCTIVE_STATEMENT.search(text) or _MUTATING_STATEMENT.search(text))


@lru_cache(CACHE_SIZE)
def find_destructive_sql(text: str) -> str | None:
    """Return the keywords of the first destructive statement in `text`, such as `DROP TABLE`."""
    statement = _DESTRUCTIVE_STATEMENT.search(text)
    if not statement:
        return None
    return " ".join(statement[0].strip("; \n\t").upper().split())
