"""Library calls and SQL that show, in any language, that code deletes data or publishes."""

from collections.abc import Iterator

from allowminer.catalog.risk import Rating
from allowminer.heuristics.destructive_sql import find_destructive_sql
from allowminer.lazy_regex import compile_lazily

# Names that are unambiguous even in source text that is only scanned.
DELETING_FUNCTIONS = (
    r"(?i:(?:delete|destroy)_?(?:many|all)|match_nuke|flush_?(?:all|db)|drop_?(?:all|index)"
    r"|(?:drop|reset|wipe|truncate|clear)_?(?:all_?)?(?:db|database|schema|tables?|collection)"
    r"|delete_?objects?(?:command)?(?=\(|$))"
)
PUBLISHING_FUNCTIONS = (
    r"(?i:(?:put_?objects?(?:command)?|send_?e?mail)(?=\(|$)|upload_to_\w+"
    r"|push_to_(?:hub|git_remote)|push_git_tags|firebase_app_distribution)"
)
_DELETING_CALL = compile_lazily(
    rf"(?i)\b{DELETING_FUNCTIONS}\b"
    r"|\.sync\(\s*\{\s*force:\s*true|\.migrate\.rollback\(|\bdb\.delete\("
)
_PUBLISHING_CALL = compile_lazily(
    rf"(?i)\b{PUBLISHING_FUNCTIONS}\b|\bgh_?pages\.publish\("
    r"|(?:^|\n)[ \t]*(?:pilot|deliver|supply|testflight|slack)[ \t]*[(\n]"
)
_ENVIRONMENT_DUMP = compile_lazily(
    r"console\.\w+\((?:[^()\n]*, *)?(?:JSON\.stringify\()?process\.env *[,)]"
)
_STRING_LITERAL = compile_lazily(r""""([^"\n]*)"|'([^'\n]*)'|`([^`]*)`""")


def rate_library_calls(code: str) -> Iterator[Rating]:
    if _DELETING_CALL.search(code) or _has_destructive_sql(code):
        yield Rating("dangerous", "deletes data")
    if _ENVIRONMENT_DUMP.search(code):
        yield Rating("dangerous", "may print secrets from the environment")
    if _PUBLISHING_CALL.search(code):
        yield Rating("external", "publishes or sends something")


def _has_destructive_sql(code: str) -> bool:
    return any(find_destructive_sql("".join(groups)) for groups in _STRING_LITERAL.findall(code))
