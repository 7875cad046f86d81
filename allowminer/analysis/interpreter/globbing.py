"""Expansion of globs such as `src/*.py`."""

import os
from itertools import islice
lazy import glob

from allowminer.analysis import filesystem
from allowminer.analysis.result import UNKNOWN, PathUse, is_known
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Word
lazy from allowminer.analysis.interpreter.result_builder import ResultBuilder

MAX_MATCHES = 2000
MAX_WILDCARD_LEVELS = 4
MAX_RECURSIVE_DIRECTORIES = 500

_WILDCARD = compile_lazily(r"[*?\[]")
# Python's glob and the shells agree only on plain sets. `"` stands for a quoted character.
_AMBIGUOUS_GLOB = compile_lazily(r'\\|\*\*|\[!?\]|\[[^\]/]*["\[^]')
_DOTFILE_GLOB = compile_lazily(r"(?:^|/)\.[*?\[]")


def escape_glob(text: str) -> str:
    return _WILDCARD.sub(r"[\g<0>]", text)


def get_glob_root(pattern: str) -> str:
    """Return the directory in which the first wildcard of `pattern` is matched."""
    return os.path.dirname(_WILDCARD.split(pattern)[0])


def expand_glob(pattern: str, cwd: str) -> list[str] | None:
    """Return the sorted matches, or None if there are too many or the search would be too slow."""
    level_count = sum(bool(_WILDCARD.search(part)) for part in pattern.split("/"))
    if level_count > MAX_WILDCARD_LEVELS or not is_known(cwd) or "\0" in pattern:
        return None
    matches = sorted(
        islice(glob.iglob(pattern, root_dir=filesystem.to_native_path(cwd)), MAX_MATCHES + 1)
    )
    if len(matches) > MAX_MATCHES:
        return None
    return [match.replace(os.sep, "/") for match in matches]


def _expand_recursive_glob(pattern: str, cwd: str) -> list[str] | None:
    """Return what `ROOT/**/REST` matches at any depth, as in zsh, and at one, as in bash."""
    prefix, _, suffix = pattern.partition("**/")
    matches: set[str] = set()
    directories, directory_count = [prefix], 0
    while directories:
        directory = directories.pop()
        children = expand_glob(f"{directory}*/", cwd)
        directory_matches = expand_glob(directory + suffix, cwd)
        if children is None or directory_matches is None or not suffix:
            return None
        matches.update(directory_matches)
        directories += map(escape_glob, children)
        directory_count += len(children)
        if directory_count > MAX_RECURSIVE_DIRECTORIES or len(matches) > MAX_MATCHES:
            return None
    return sorted(matches)


def expand_top_level_glob(
    builder: ResultBuilder,
    word: Word,
    parts: list[tuple[str, bool]],
    cwd: str,
    *,
    check_filesystem: bool,
) -> list[str]:
    """Return the fields of `word`. `parts` has the value of each piece and whether it is quoted."""
    text = "".join(value for value, _ in parts)
    pattern = "".join(escape_glob(value) if quoted else value for value, quoted in parts)
    unquoted = "".join('"' if quoted else value for value, quoted in parts)
    prefix = _WILDCARD.split(text)[0]
    root = get_glob_root(text)
    is_recursive = f"/{unquoted}".count("/**/") == 1 and text[len(root) :].lstrip("/")[:3] == "**/"
    is_ambiguous = (
        _AMBIGUOUS_GLOB.search(unquoted.replace("**/", "*/", is_recursive))
        or _DOTFILE_GLOB.search(pattern)
        or any(
            pattern.startswith(directory) and expand_glob(pattern[len(directory) :], cwd) != []
            for directory in builder.predicted_directories
        )
    )
    if not is_known(text) or is_ambiguous or "/../" in f"{text[len(root) :]}/":
        builder.add_unresolved("files", f"the files that {text} matches are not known")
        return [text + UNKNOWN]
    builder.globbed_paths.append(PathUse(root or ".", cwd, "list"))
    builder.may_match_new_file |= not prefix or (prefix[0] == "-" and "=" not in prefix)
    if not check_filesystem:
        return [text]
    matches = (_expand_recursive_glob if is_recursive else expand_glob)(pattern, cwd)
    if matches is None:
        builder.add_unresolved("limit", f"{text} may match more than {MAX_MATCHES:,} files")
        return [text + UNKNOWN]
    for directory in sorted({os.path.dirname(match.rstrip("/")) for match in matches} - {root}):
        builder.globbed_paths.append(PathUse(directory or ".", cwd, "list"))
    has_wildcard_in_value = _WILDCARD.findall(unquoted) != _WILDCARD.findall(word.unquoted)
    if matches not in ([], [text]) and has_wildcard_in_value:
        builder.add_unresolved(
            "syntax", f"bash matches the value in {word.raw} against files, but not zsh"
        )
    return matches or [text]
