"""Scanning of text that contains references such as `$(call f,$(X))`."""

import re

_CLOSERS = {"(": ")", "{": "}"}
_BRACKET = re.compile(r"[(){}]")


def find_reference_end(text: str, start: int) -> int | None:
    """Return the offset after the reference whose `$` is at `start`, or None if it is unclosed."""
    opener = text[start + 1 : start + 2]
    if opener not in _CLOSERS:
        return start + 2
    depth = 0
    for bracket in _BRACKET.finditer(text, start + 1):
        if bracket[0] == opener:
            depth += 1
        elif bracket[0] == _CLOSERS[opener]:
            depth -= 1
        if depth == 0:
            return bracket.end()
    return None


def find_outside_references(text: str, characters: str) -> int | None:
    """Return the offset of the first of `characters` that is neither escaped nor in a reference."""
    pattern = re.compile(f"[${characters}]")
    match = pattern.search(text)
    while match:
        position = match.end()
        if match[0] == "$":
            position = find_reference_end(text, match.start()) or len(text)
        elif not text.endswith("\\", 0, match.start()):
            return match.start()
        match = pattern.search(text, position)
    return None


def split_arguments(text: str, max_count: int | None = None) -> list[str]:
    """Return the function arguments in `text`. The last of `max_count` keeps further commas."""
    arguments: list[str] = []
    depth = 0
    start = 0
    for delimiter in re.finditer(r"[(){},]", text):
        if delimiter[0] in "({":
            depth += 1
        elif delimiter[0] in ")}":
            depth -= 1
        elif depth == 0 and len(arguments) + 1 != max_count:
            arguments.append(text[start : delimiter.start()])
            start = delimiter.end()
    return [*arguments, text[start:]]
