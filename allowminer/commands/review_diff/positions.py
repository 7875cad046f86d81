"""Locates a key or a list entry in a JSON file, by line and column."""

from functools import cache
from typing import NamedTuple

from allowminer.commands.review_diff.findings import SettingsKey
from allowminer.storage import jsonfile
from allowminer.storage.jsontree import JsonContainer, JsonDocument, JsonEntry


class Position(NamedTuple):
    line: int
    column: int


class PositionIndex:
    def __init__(self, content: bytes, name: str) -> None:
        self._text = jsonfile.decode_text(content, name).removeprefix(jsonfile.BOM)
        if not self._text.strip():
            self._text = "{}"
        self._document = JsonDocument(self._text)
        self._cached_offsets = cache(_compute_offsets)

    def find_span(self, key: SettingsKey, index: int | None) -> tuple[Position, Position]:
        """Return the start and the exclusive end of the value at `key` and `index`.

        A removed value gets the span of the list or object that contained it.
        """
        container: JsonContainer | None = self._document.root
        bracket_offset = len(self._document.prefix)
        start, end = bracket_offset, bracket_offset + 1
        for name in key:
            if container is None or container.is_list or not (entry := container.get_member(name)):
                return self._locate_offset(start), self._locate_offset(end)
            start = self._cached_offsets(container, bracket_offset)[entry]
            end = start + len(entry.label.rstrip(": \t\r\n"))
            bracket_offset = start + len(entry.label)
            container = container.parse_child(entry)
        if index is not None and container is not None:
            entry = container.entries[index]
            start = self._cached_offsets(container, bracket_offset)[entry]
            end = start + len(entry.text)
        return self._locate_offset(start), self._locate_offset(end)

    def _locate_offset(self, offset: int) -> Position:
        line = self._text.count("\n", 0, offset) + 1
        return Position(line, offset - self._text.rfind("\n", 0, offset))


def _compute_offsets(container: JsonContainer, bracket_offset: int) -> dict[JsonEntry, int]:
    """Return the start offset of each entry of `container`, which opens at `bracket_offset`."""
    offsets = {}
    offset = bracket_offset
    for entry in container.entries:
        offset += len(entry.before_comma) + 1 + len(entry.prefix)  # the 1 is the bracket or a comma
        offsets[entry] = offset
        offset += len(entry.label) + len(entry.text)
    return offsets
