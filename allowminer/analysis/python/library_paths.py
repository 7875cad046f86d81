"""The files that scratch code passes to a function which is not analyzed."""

import glob
import os

from allowminer.analysis.python import files
from allowminer.analysis.python.program import Program
from allowminer.analysis.python.values import (
    Alternative,
    CallArguments,
    PathObject,
    Text,
    as_path,
)
from allowminer.heuristics.code_effects import is_write_name
from allowminer.heuristics.destructive_sql import has_mutating_sql
from allowminer.lazy_regex import compile_lazily

_DATABASE_WRITES = ("commit", "create_all", "bulk_create", "bulk_update", "insert_many")
_READ_NAME = compile_lazily(r"(?i)read|load|open|parse|^from|^get|^is_?|^scan_|^File$|Dataset$")
_OUTPUT_KEYWORD = compile_lazily(
    r"(?:^|_)(?:out|output|outfile|outdir|dest|dst|save|target)(?:_|$)"
)
_WRITE_MODE = compile_lazily(r"[wax][bt+]*|r[bt]?\+b?|w:\w+")
_FILE_NAME = compile_lazily(r"[^\n]*(?:/[^\n]*|\w\.[A-Za-z]\w{0,10})")


def record_library_paths(program: Program, name: str, call: CallArguments) -> None:
    """Record the paths among the arguments of `call`, a call of the unknown function `name`.

    An existing file is an unknown write unless `name` says that it is read.
    """
    items = [item for value in call.values for item in value]
    paths = frozenset(filter(_is_path, items))
    texts = [item.value for item in items if isinstance(item, Text)]
    if name in _DATABASE_WRITES or any(map(has_mutating_sql, texts)):
        program.add_unresolved("unknown_write", name)
    if is_write_name(name) or (paths and any(map(_WRITE_MODE.fullmatch, texts))):
        _record_writes(program, paths, name, is_required=name != "write")  # a stream takes text
        return
    if program.call_depth and not program.is_in_entry_module:
        return
    for keyword, value in call.keywords.items():
        if _OUTPUT_KEYWORD.search(keyword):
            outputs = [item for item in value if _is_path(item) or _list_matches(program, item, "")]
            _record_writes(program, frozenset(outputs), name, is_required=False)
    for path in paths:
        text = as_path(path)
        if text.certainty == "exact" and not _is_existing_file(program, text.value):
            continue
        if text.certainty != "partial":
            program.record_path_use([text], "read", name)
            if program.is_in_entry_module and not _READ_NAME.search(name):
                program.add_unresolved("unknown_write", name)


def _record_writes(
    program: Program, paths: frozenset[Alternative], name: str, *, is_required: bool = True
) -> None:
    if is_required and not paths:
        program.add_unresolved("unknown_write", name)
    files.record_library_path(program, paths, "write")
    for path in paths:  # a library may fill a directory, or add a suffix as `numpy.save` does
        for match in (*_list_matches(program, path, "/"), *_list_matches(program, path, ".*")):
            is_directory = program.query(os.path.isdir, match)
            program.record_path_use([Text(match)], "write", name, is_recursive=is_directory)


def _list_matches(program: Program, item: Alternative, suffix_pattern: str) -> list[str]:
    """Return the existing paths that consist of `item` and a match of `suffix_pattern`."""
    text = as_path(item)
    if text.certainty != "exact" or not text.value or "\0" in text.value:
        return []
    paths = [os.path.join(cwd, text.value) for cwd in program.working_directories]
    patterns = [glob.escape(path) + suffix_pattern for path in paths]
    return [match for pattern in patterns for match in program.query(glob.glob, pattern)]


def _is_path(item: Alternative) -> bool:
    if isinstance(item, Text):
        return item.certainty == "glob" or bool(_FILE_NAME.fullmatch(item.value))
    return isinstance(item, PathObject)


def _is_existing_file(program: Program, path: str) -> bool:
    return any(
        program.query(os.path.isfile, os.path.join(cwd, program.query(os.path.expanduser, path)))
        for cwd in program.working_directories
    )
