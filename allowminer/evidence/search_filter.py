"""Determines which files and lines a command such as `grep` or `rg` may print."""

import os
import re
from functools import lru_cache
from itertools import chain
from typing import Literal
lazy from fnmatch import fnmatch

from allowminer.analysis.filesystem import may_be_unignored
from allowminer.analysis.result import UNKNOWN, ExecutedCommand, is_known
from allowminer.cache import CACHE_SIZE
from allowminer.catalog.options import ParsedArguments
from allowminer.evidence.call import get_arguments, get_command_name
from allowminer.named_tuple import NamedTuple
lazy from allowminer.redaction.content import to_lowercase

_GREP_PROGRAMS = ("grep", "egrep", "fgrep", "ggrep", "zgrep")
_SEARCH_PROGRAMS = (*_GREP_PROGRAMS, "rg", "git grep")
_NAME_ONLY_OPTION = (
    r"(?:-[lcq]|--(?:files(?:-with-matches|-without-match)?|count(?:-matches)?|quiet|silent"
    r"|name-only))$"
)
_FILE_SELECTOR = r"--(?:include|exclude(?!-dir))"
_SMALL_WINDOW = r"(?:-(?:[nc] ?)?\d{1,3} )?[^-+ ]\S*(?: [^-+ ]\S*)*"
_ANY_LINE_OPTION = r"-[vfz]|--(?:inv|file$|passthr|null-data|multiline)"
_CONTEXT_OPTION = r"-[ABC\d]|--(?:after|before|context)"
# An optional group, a lookaround, or an escape that encodes a character.
_UNSUPPORTED_SYNTAX = r"\)\\?[?*{]|\(\?|\\[xpPuUQ\d]"
_NON_LITERAL = r"\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\\?.\\?(?:[?*]|\{[^}]*\})|\\.|[^\w =:/@\"'-]"


type Window = Literal["head", "tail"] | None


class SearchFilter(NamedTuple):
    """An upper bound on what a command prints of the files that it reads."""

    literals: tuple[str, ...] = ("",)  # each matching line has one of them, in lower case
    has_context: bool = False  # lines near a match are printed too
    included_names: tuple[str, ...] = ()  # glob patterns
    excluded_names: tuple[str, ...] = ()  # of files and directories, or with a final `/` the latter
    excluded_files: tuple[str, ...] = ()  # these match no directory
    skips_hidden: bool = False
    skips_ignored: bool = False
    window: Window = None  # the end of each file that is printed
    prints_binary: bool = False  # the strings in a binary file are printed too

    def matches_text(self, text: str) -> bool:
        if "" in self.literals:
            return True
        return any(map(to_lowercase(text, self.literals).__contains__, self.literals))

    def matches_path(self, root: str, relative_path: str) -> bool:
        """Return whether the file at `relative_path` below the search's `root` is read."""
        *directories, name = relative_path.split("/")
        is_included = not self.included_names or _match_name(name, self.included_names)
        if not is_included or _match_name(name, self.excluded_files):
            return False
        for directory in directories:
            if not self.matches_directory(root, directory):
                return False
            root = f"{root}/{directory}"
        return not self._is_excluded(root, name)

    def matches_directory(self, parent: str, name: str) -> bool:
        """Return whether the search enters the directory `name` of `parent`."""
        return not (self._is_excluded(parent, name) or _match_name(f"{name}/", self.excluded_names))

    def _is_excluded(self, parent: str, name: str) -> bool:
        if self.skips_hidden and name.startswith(".") and not may_be_unignored(parent, name):
            return True
        return _match_name(name, self.excluded_names)


@lru_cache(CACHE_SIZE)
def _match_name(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def build_search_filter(command: ExecutedCommand) -> SearchFilter:
    """Return the filter of `command`. That of a program other than a search passes everything."""
    name, arguments = get_command_name(command), command.invocation.arguments
    if name in ("head", "tail") and re.fullmatch(_SMALL_WINDOW, " ".join(get_arguments(command))):
        return SearchFilter(window="head" if name == "head" else "tail")
    if name not in _SEARCH_PROGRAMS:
        return SearchFilter(prints_binary=name in ("strings", "cat", "xxd", "hexdump", "od"))
    is_ripgrep = name == "rg"
    if _has_option(arguments, _NAME_ONLY_OPTION if is_ripgrep else f"{_NAME_ONLY_OPTION}|-L$"):
        return SearchFilter(literals=())
    patterns = arguments.list_values("-e", "--regexp") or arguments.operands[:1]
    is_multiline = is_ripgrep and _has_option(arguments, "-U$")
    if not patterns or is_multiline or _has_option(arguments, _ANY_LINE_OPTION):
        patterns = [""]
    search = _build_ripgrep_filter(arguments) if is_ripgrep else _build_grep_filter(arguments)
    return search._replace(
        literals=tuple(chain.from_iterable(map(_list_required_literals, patterns))),
        prints_binary=_has_option(arguments, "-a$|--text$|--binary-files"),
        has_context=_has_option(arguments, _CONTEXT_OPTION),
    )


def _build_grep_filter(arguments: ParsedArguments) -> SearchFilter:
    """Return the filter for the files that grep reads.

    GNU grep reads a file that no pattern matches, unless the first pattern is an `--include`.
    """
    selectors = [name for name in arguments.options if re.match(_FILE_SELECTOR, name)]
    included = arguments.list_values("--include")
    is_selective = selectors[:1] == ["--include"] and all(map(_is_simple_glob, included))
    directories = filter(_is_simple_glob, arguments.list_values("--exclude-dir"))
    files = filter(_is_simple_glob, arguments.list_values("--exclude"))
    return SearchFilter(
        included_names=tuple(included) if is_selective else (),
        excluded_names=tuple(f"{name}/" for name in directories),
        excluded_files=() if included else tuple(files),
    )


def _build_ripgrep_filter(arguments: ParsedArguments) -> SearchFilter:
    """Return the filter for the files that rg reads. A selecting glob overrides its defaults."""
    if _has_option(arguments, "--iglob") or os.environ.get("RIPGREP_CONFIG_PATH"):
        return SearchFilter()
    globs = arguments.list_values("-g", "--glob")
    if included := tuple(glob for glob in globs if not glob.startswith("!")):
        return SearchFilter(included_names=included if all(map(_is_simple_glob, included)) else ())
    has_defaults = not _has_option(arguments, "-u|--unrestricted")
    return SearchFilter(
        excluded_names=tuple(filter(_is_simple_glob, (glob[1:] for glob in globs))),
        skips_hidden=has_defaults and not _has_option(arguments, r"-\.|--hidden|-t|--type$"),
        skips_ignored=has_defaults and not _has_option(arguments, "--no-ignore"),
    )


def _is_simple_glob(glob: str) -> bool:
    """Return whether `fnmatch` reads `glob` as grep and rg do, and it matches only a name."""
    return not re.search(rf"[/{{\\{UNKNOWN}]|\[[\^\[]", glob)


def _has_option(arguments: ParsedArguments, pattern: str) -> bool:
    return any(re.match(pattern, name) for name, _ in arguments.option_pairs)


def _list_required_literals(pattern: str) -> list[str]:
    """Return strings of which each match of `pattern` contains one, in any regex dialect."""
    if not is_known(pattern) or re.search(_UNSUPPORTED_SYNTAX, pattern):
        return [""]
    pattern = re.sub(r"(?<!\\)\\\|(?![?*{])|\n", "|", pattern)
    masked = re.sub(_NON_LITERAL, lambda match: "|" if match[0] == "|" else "\0", pattern)
    return [max(branch.lower().split("\0"), key=len) for branch in masked.split("|")]
