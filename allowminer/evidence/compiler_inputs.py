"""Finds the source files and headers whose string literals end up in a C compiler's output."""

import os
import re

from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import get_arguments
from allowminer.evidence.errors import UnsafePathError
from allowminer.path_utils import resolve_path

MAX_INPUT_FILES = 2_000

_INCLUDE = r'(?m)^[ \t]*#[ \t]*(?:include|import|embed)[ \t]*["<]([^">\n]+)'
_SOURCE_NAME = r"(?i)\.(?:[ch](?:c|h|pp|xx)?|cu|mm?|s|f\d*)$"


def list_compiler_outputs(command: ExecutedCommand) -> list[str]:
    """Return the output files of `command`, relative to its working directory. `-` is stdout."""
    words = get_arguments(command)
    if outputs := _list_values(words, "-o"):
        return ["-" if output == "/dev/stdout" else output for output in outputs]
    if "-E" in words or "--preprocess" in words:
        return ["-"]
    suffix = ".s" if "-S" in words else ".o" if "-c" in words else None
    names = [os.path.basename(word) for word in words if re.search(_SOURCE_NAME, word)]
    return [os.path.splitext(name)[0] + suffix for name in names] if suffix else ["a.out"]


def list_compiler_inputs(command: ExecutedCommand) -> list[str]:
    """Return the absolute paths of the inputs of `command`, without the system's headers."""
    words, outputs = get_arguments(command), list_compiler_outputs(command)
    directories = [
        os.path.join(command.cwd, value)
        for option in ("-I", "-iquote")
        for value in _list_values(words, option)
    ]
    pending = [
        os.path.join(command.cwd, word) for word in words if word[:1] != "-" and word not in outputs
    ]
    paths: dict[str, None] = {}
    while pending:
        path = resolve_path(pending.pop())
        if path in paths or not (os.path.isfile(path) or path.endswith(".o")):
            continue
        paths[path] = None
        if len(paths) > MAX_INPUT_FILES:
            raise UnsafePathError(f"the compiler reads more than {MAX_INPUT_FILES:,} files")
        if re.search(_SOURCE_NAME, path) and os.access(path, os.R_OK):
            with open(path, encoding="utf-8", errors="replace") as file:
                names = re.findall(_INCLUDE, file.read())
            roots = [os.path.dirname(path), *directories]
            pending += [os.path.join(root, name) for name in names for root in roots]
    return list(paths)


def _list_values(words: tuple[str, ...], option: str) -> list[str]:
    return [
        word.removeprefix(option) or next_word
        for word, next_word in zip(words, [*words[1:], ""], strict=False)
        if word.startswith(option)
    ]
