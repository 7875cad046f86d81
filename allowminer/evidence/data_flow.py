"""Traces a command's input back to files and literal text, through pipes, copies and redirects."""

import os
import re
from collections.abc import Iterator
from typing import Literal
lazy import glob

from allowminer.analysis.result import UNKNOWN, ExecutedCommand, PathUse
from allowminer.evidence.call import (
    C_COMPILERS,
    BashCall,
    get_arguments,
    get_category,
    get_command_name,
    has_succeeded_before,
)
from allowminer.evidence.file_effects import list_paths
from allowminer.evidence.search_filter import SearchFilter, build_search_filter
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import is_subpath, resolve_path, to_posix_path
lazy from allowminer.evidence import compiler_inputs

# These print no content of the files that they are given.
_NON_PRINTING_PROGRAMS = frozenset(
    """ls tree find fd stat file du df wc test [ [[ cd pushd realpath readlink basename dirname
    which cmp cksum md5 md5sum shasum sha1sum sha256sum sha512sum source . curl wget scp
    rsync""".split()
)
# These read files as configuration or credentials.
_CLIENT_CATEGORIES = ("git", "forge", "cloud", "containers", "databases")
_DATABASE_DUMPERS = ("pg_dump", "pg_dumpall", "mysqldump", "mariadb-dump", "mongoexport")
_SCHEMA_OPTIONS = ("-s", "--schema-only", "--no-data")
_ARCHIVERS = ("tar", "zip", "gzip", "7z")


class Source(NamedTuple):
    """An origin of data. The `value` of `private` and `unknown` is a description."""

    kind: Literal["file", "tree", "text", "private", "unknown"]
    value: str
    search: SearchFilter = SearchFilter()


def list_written_paths(command: ExecutedCommand) -> list[str]:
    uses = [use for use in command.paths if use.access == "write"]
    if command.words[:1] and command.words[0] in _ARCHIVERS:
        uses += [use for use in _list_archive_operands(command) if _is_archive(use.text)]
    if get_command_name(command) in C_COMPILERS:
        names = compiler_inputs.list_compiler_outputs(command)
        uses += [PathUse(name, command.cwd, "write") for name in names if name != "-"]
    return [resolve_path(use.text, use.cwd) for use in uses]


def _list_archive_operands(command: ExecutedCommand) -> list[PathUse]:
    return [PathUse(word, command.cwd, "search") for word in command.words[1:] if word[:1] != "-"]


def _is_archive(path: str) -> bool:
    return path.endswith((".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst", ".zip", ".7z"))


def outputs_file_content(command: ExecutedCommand) -> bool:
    """Return whether `command` may pass the content of the files that it reads to its output."""
    name, options = get_command_name(command), command.invocation.arguments.options
    if name in ("git diff", "git grep"):
        is_outside = any(use.text.startswith(("/", "../")) for use in command.paths)
        return is_outside or "--no-index" in options or "--untracked" in options
    if not command.words or command.invocation.runs == "python" or command.scratch_risk:
        return True
    if name in C_COMPILERS:
        return "-" in compiler_inputs.list_compiler_outputs(command)
    category = get_category(command)
    is_viewer = command.residual_risk.risk == "read" and category not in _CLIENT_CATEGORIES
    return (category == "unix" or is_viewer) and name not in _NON_PRINTING_PROGRAMS


class DataFlow:
    """Yields the sources of data in `call`. Each command's output is traced at most once."""

    def __init__(self, call: BashCall) -> None:
        self._call = call
        self._visited: set[int] = set()

    def trace_path(self, source: Source, command: ExecutedCommand) -> Iterator[Source]:
        """Yield the sources of the file or tree `source` at the time when `command` runs."""
        is_replaced = is_written = may_be_generated = False
        for earlier in self._call.iter_commands_before(command):
            for path in list_written_paths(earlier) if earlier is not command else ():
                is_below = source.kind == "tree" and is_subpath(path, source.value)
                if is_below or is_subpath(source.value, path):
                    is_replaced |= path == source.value and _is_truncating(earlier, command)
                    is_written = True
                    yield from self.trace_output(earlier)
            may_be_generated |= bool(earlier.invocation.runs or earlier.children)
            if earlier is not command and source.value in list_paths(earlier, "change"):
                yield Source("unknown", f"what an earlier command leaves in {source.value}")
        if not is_replaced:
            yield source
        if command.sources and self._is_missing(source):
            for path in _expand_script_path(source.value):
                yield from self.trace_path(source._replace(value=path), command)
        if may_be_generated and not is_written and self._is_missing(source):
            yield Source("unknown", f"the missing file {source.value}")

    def trace_reads(self, command: ExecutedCommand) -> Iterator[Source]:
        """Yield the sources of the files that `command` reads."""
        search, uses = build_search_filter(command), command.paths
        if command.words[:1] and command.words[0] in _ARCHIVERS:
            uses = tuple(
                use for use in _list_archive_operands(command) if not _is_archive(use.text)
            )
        if get_command_name(command) in C_COMPILERS and self._call.check_filesystem:
            paths = compiler_inputs.list_compiler_inputs(command)
            uses = tuple(PathUse(path, command.cwd, "read") for path in paths)
        is_diff = get_command_name(command) == "diff"  # it compares the files in a directory
        for use in uses if search.literals else ():
            if use.access in ("read", "search") or _is_imported_data(use, command):
                is_tree = use.access == "search" or is_diff
                path = resolve_path(use.text, use.cwd)
                yield from self.trace_path(
                    Source("tree" if is_tree else "file", path, search), command
                )

    def trace_stdin(self, command: ExecutedCommand) -> Iterator[Source]:
        if command.stdin.text is not None:
            yield from self.trace_text(command.stdin.text, command)
        for producer in command.stdin.piped_from:
            yield from self.trace_output(producer)
        if any(redirect.access == "read" for redirect in command.command.redirects):
            yield from self.trace_reads(command)

    def trace_text(self, text: str, command: ExecutedCommand) -> Iterator[Source]:
        """Yield `text`, an argument or input of `command`, and the sources of its expansions."""
        yield Source("text", text)
        if UNKNOWN in text:
            yield Source("unknown", "a computed text")
            yield from self.trace_substitutions(command)

    def trace_substitutions(self, command: ExecutedCommand) -> Iterator[Source]:
        """Yield the sources of the command and process substitutions in `command`."""
        syntax = command.command
        documents = [redirect.document.body for redirect in syntax.redirects if redirect.document]
        written_text = "\n".join([syntax.source, *documents])
        has_variable = any(part.kind == "variable" for word in syntax.words for part in word.parts)
        for earlier in self._call.iter_commands_before(command):
            is_substituted = earlier.command.source in written_text
            may_be_assigned = has_variable and get_command_name(earlier) == "cat"
            if earlier is not command and (is_substituted or may_be_assigned):
                yield from self.trace_output(earlier)

    def trace_output(self, command: ExecutedCommand) -> Iterator[Source]:
        """Yield the sources of what `command` prints or writes to a file."""
        if id(command) in self._visited:
            return
        self._visited.add(id(command))
        name = get_command_name(command)
        unknown_output = Source("unknown", f"the output of `{name or 'a script'}`")
        if name in ("echo", "printf"):
            yield from self.trace_text(" ".join(get_arguments(command)), command)
        elif command.words in (("env",), ("printenv",), ("set",), ("export", "-p")):
            yield Source("private", "the environment variables")
        elif name in _DATABASE_DUMPERS and set(command.words).isdisjoint(_SCHEMA_OPTIONS):
            yield Source("private", "a database")
        elif name in C_COMPILERS:
            yield from self.trace_reads(command)
            yield unknown_output
        elif outputs_file_content(command):
            sources = [*self.trace_reads(command), *self.trace_stdin(command)]
            yield from sources
            if command.invocation.runs or not command.words or all(map(self._is_missing, sources)):
                yield unknown_output
            elif name in ("sed", "awk"):
                yield Source("text", " ".join(get_arguments(command)))
        else:
            yield unknown_output

    def _is_missing(self, source: Source) -> bool:
        is_path = source.kind in ("file", "tree")
        return is_path and self._call.check_filesystem and not os.path.exists(source.value)


def _expand_script_path(path: str) -> list[str]:
    """Return the existing files that `path` may name, if it has wildcards or computed parts.

    The analyzer leaves a script's globs unexpanded. A name that is wholly computed matches nothing.
    """
    pattern = re.sub(rf"{UNKNOWN}(?:\w+{UNKNOWN})?", UNKNOWN, path)
    if pattern.endswith(f"/{UNKNOWN}"):
        return []
    matches = glob.glob(pattern.replace(UNKNOWN, "*"))
    return [to_posix_path(match) for match in matches if os.path.exists(match)]


def _is_imported_data(use: PathUse, command: ExecutedCommand) -> bool:
    """Return whether `use` is a module whose constants inline or scratch Python may print."""
    if use.access == "load" and command.scratch_risk:
        return os.path.isfile(resolve_path(use.text, use.cwd)) and use.text not in command.words
    if use.access != "load" or command.invocation.runs != "python" or use.text in command.words:
        return False
    is_scratch = any(os.path.isabs(word) and word.endswith(".py") for word in command.words)
    return is_scratch or "-c" in command.words or command.stdin.text is not None


def _is_truncating(writer: ExecutedCommand, reader: ExecutedCommand) -> bool:
    """Return whether `writer` certainly replaces its one output file before `reader` runs."""
    if any(redirect.operator == "<>" for redirect in writer.command.redirects):
        return False  # it opens the file for writing, and keeps the content
    written_paths = list_written_paths(writer)
    is_replaced = any(
        use.is_redirect and not use.is_append and [resolve_path(use.text, use.cwd)] == written_paths
        for use in writer.paths
        if use.access == "write"
    )
    return is_replaced and has_succeeded_before(writer, reader)
