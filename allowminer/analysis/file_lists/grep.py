"""The files that `grep -l` and `rg -l` list, and the lines that `grep` keeps of a list."""

import os
import posixpath
import re
import stat
from fnmatch import fnmatchcase

from allowminer.analysis import filesystem
from allowminer.analysis.file_lists.find import Entry, walk_tree
from allowminer.analysis.file_lists.result import UnknownListError
from allowminer.analysis.result import ExecutedCommand
from allowminer.catalog.options import ParsedArguments

MAX_SEARCHED_BYTES = 64_000_000

_PATTERN_OPTIONS = frozenset(["-e", "-E", "-F", "-i"])
_LIST_OPTIONS = _PATTERN_OPTIONS | frozenset(
    "-l --files-with-matches -n -w -s -I --include --exclude --exclude-dir".split()
)
_PROGRAM_OPTIONS = {"grep": ("-r", "--recursive"), "rg": ("-t", "--type", "-g", "--glob")}
# The syntax that grep, rg and Python read in the same way, in an extended regular expression.
_PORTABLE_REGEX = r"(?:(?:[\w /@:;,=<>\"'#%!&~.)-]|\\[.*+?(){}\[\]|/$^]|\[\w+\])[*+?]?|[(|^$])*"
_BASIC_OPERATOR = r"\\.|[(){}|+?]"


def _compile_patterns(executed: ExecutedCommand, flags: int = 0) -> re.Pattern[str] | None:
    """Return the regex for the patterns of `executed`, or None if their syntax is not portable."""
    arguments = executed.invocation.arguments
    patterns = arguments.list_values("-e") or list(arguments.operands[:1])
    if not "".join(patterns).isascii() or any("\n" in pattern for pattern in patterns):
        return None
    if "-F" in arguments.options:
        patterns = [re.escape(pattern) for pattern in patterns]
    else:
        if executed.words[0] == "grep" and "-E" not in arguments.options:
            patterns = [re.sub(_BASIC_OPERATOR, _swap_escape, pattern) for pattern in patterns]
        has_inner_anchor = re.search(r"[^|(\\]\^|(?<!\\)\$[^|)]", "|".join(patterns))
        if has_inner_anchor or not all(re.fullmatch(_PORTABLE_REGEX, text) for text in patterns):
            return None
    try:
        return re.compile("|".join(patterns), flags | re.I * ("-i" in arguments.options))
    except re.PatternError:
        return None


def _swap_escape(match: re.Match[str]) -> str:
    """Return an operator or escape of a basic regular expression in the extended syntax."""
    text = match[0]
    if len(text) == 1:
        return f"\\{text}"
    return text[1] if text[1] in "(){}|+?" else text


def _list_file_operands(arguments: ParsedArguments) -> tuple[str, ...]:
    return arguments.operands["-e" not in arguments.options :]


def filter_lines(executed: ExecutedCommand, lines: tuple[str, ...]) -> tuple[str, ...]:
    """Return those of `lines` that `executed`, a `grep` that reads them, may print."""
    arguments = executed.invocation.arguments
    if _list_file_operands(arguments) or not arguments.has_only_options(_PATTERN_OPTIONS | {"-v"}):
        raise UnknownListError
    regex, is_inverted = _compile_patterns(executed), "-v" in arguments.options
    return tuple(
        line
        for line in lines
        if not regex or not line.isascii() or bool(regex.search(line)) != is_inverted
    )


def list_search_roots(executed: ExecutedCommand) -> tuple[str, ...]:
    """Return the paths that `executed` searches. Raise unless it prints only the names of files."""
    arguments, program = executed.invocation.arguments, executed.words[0]
    is_listing = not {"-l", "--files-with-matches"}.isdisjoint(arguments.options)
    known_options = _LIST_OPTIONS.union(_PROGRAM_OPTIONS[program])
    if not is_listing or not arguments.has_only_options(known_options):
        raise UnknownListError
    if program == "rg" and ("-E" in arguments.options or os.environ.get("RIPGREP_CONFIG_PATH")):
        raise UnknownListError  # an encoding, or options such as `--hidden` and `--smart-case`
    roots = _list_file_operands(arguments)
    if not roots or "-" in roots:
        raise UnknownListError  # without a root, programs differ in whether they print `./`
    return roots


def list_matching_files(executed: ExecutedCommand, *, check_content: bool) -> list[str]:
    """Return the files that `executed` may list. Without `check_content`, any file may match."""
    arguments = executed.invocation.arguments
    included = arguments.list_values("--include")
    if "--exclude" in arguments.options or re.search(r"[\[\\/{]", "".join(included)):
        included = []  # a file that no such option matches may then be searched
    excluded_directories = arguments.list_values("--exclude-dir")
    skips_hidden = executed.words[0] == "rg" and {"-g", "--glob"}.isdisjoint(arguments.options)

    def should_descend(entry: Entry) -> bool:
        name = posixpath.basename(entry.path)
        if entry.depth and skips_hidden and name[0] == ".":
            parent = posixpath.join(executed.cwd, posixpath.dirname(entry.path))
            return filesystem.may_be_unignored(parent, name)
        return not entry.depth or name not in excluded_directories

    paths = []
    for root in list_search_roots(executed):
        if not filesystem.is_directory(root, executed.cwd):
            paths.append(root)
            continue
        paths += [
            entry.path
            for entry in walk_tree(posixpath.join(root, ""), executed.cwd, should_descend)
            if entry.file_type == stat.S_IFREG
            and any(fnmatchcase(posixpath.basename(entry.path), glob) for glob in included or "*")
        ]
    regex = _compile_patterns(executed, re.MULTILINE) if check_content else None
    return _filter_by_content(paths, executed.cwd, regex) if regex else paths


def _filter_by_content(paths: list[str], cwd: str, regex: re.Pattern[str]) -> list[str]:
    matches = []
    remaining_bytes = MAX_SEARCHED_BYTES
    for path in filter(lambda path: filesystem.is_file(path, cwd), paths):
        try:
            with open(filesystem.to_native_path(path, cwd), "rb") as file:
                # `read` allocates its limit, which costs more than the search of a small file.
                is_small = os.fstat(file.fileno()).st_size < remaining_bytes
                content = file.read(-1 if is_small else remaining_bytes)
        except OSError as error:
            raise UnknownListError from error
        remaining_bytes -= len(content)
        if remaining_bytes <= 0:
            raise UnknownListError
        if regex.search(content.decode("utf-8-sig", errors="replace").replace("\0", "\n")):
            matches.append(path)
    return matches
