"""The rows of the checklist, their groups, and their visibility."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from allowminer.cli.render.terminal import sanitize_for_terminal


@dataclass(eq=False)
class ChecklistRow:
    title: str
    checked: bool
    detail: str = ""  # displayed while the cursor is on the row
    group: str = ""  # adjacent rows with the same value share a heading, which toggles them
    cells: Sequence[str] = ()  # short texts, such as counts, under the checklist's headers
    value: Any = None  # opaque to the checklist
    keywords: str = ""  # a search matches these too


@dataclass
class RowGroup:
    title: str
    rows: list[ChecklistRow]  # those that match the search
    is_collapsed: bool


ChecklistItem = ChecklistRow | RowGroup


class RowList:
    def __init__(self, rows: Sequence[ChecklistRow], collapsed_groups: Collection[str]) -> None:
        self.rows = rows
        self.collapsed_groups = set(collapsed_groups)
        self.query = ""
        self.cursor = 0
        row_indexes = (
            index
            for index, item in enumerate(self.list_visible_items())
            if isinstance(item, ChecklistRow)
        )
        self.cursor = next(row_indexes, 0)

    def list_visible_items(self) -> list[ChecklistItem]:
        """Return the visible groups and rows. A search also matches rows of collapsed groups."""
        items: list[ChecklistItem] = []
        for title, members in groupby(filter(self._match_query, self.rows), lambda row: row.group):
            rows = list(members)
            is_collapsed = title in self.collapsed_groups and not self.query
            if title:
                items.append(RowGroup(title, rows, is_collapsed))
            if not is_collapsed:
                items += rows
        return items

    def get_current_item(self) -> ChecklistItem | None:
        items = self.list_visible_items()
        self.cursor = max(0, min(self.cursor, len(items) - 1))
        return items[self.cursor] if items else None

    def move_cursor(self, offset: int) -> None:
        self.cursor += offset
        self.get_current_item()

    def toggle_item(self) -> None:
        item = self.get_current_item()
        if isinstance(item, ChecklistRow):
            item.checked = not item.checked
        elif item:
            should_check = not all(row.checked for row in item.rows)
            for row in item.rows:
                row.checked = should_check

    def expand_group(self) -> None:
        if isinstance(item := self.get_current_item(), RowGroup):
            self.collapsed_groups.discard(item.title)

    def collapse_group(self) -> None:
        """Collapse the group that contains the cursor, and move the cursor to its heading."""
        items = self.list_visible_items()
        for index in reversed(range(min(self.cursor + 1, len(items)))):
            if isinstance(item := items[index], RowGroup):
                self.collapsed_groups.add(item.title)
                self.cursor = index
                return

    def set_query(self, text: str) -> None:
        """Filter by `text`, and move the cursor to the first match.

        If `text` is "", it keeps its row.
        """
        previous_item = self.get_current_item()
        self.query = text
        rows = [
            (index, item)
            for index, item in enumerate(self.list_visible_items())
            if isinstance(item, ChecklistRow)
        ]
        previous_indexes = [index for index, row in rows if row is previous_item and not text]
        self.cursor = next(iter(previous_indexes or [index for index, _ in rows]), 0)

    def _match_query(self, row: ChecklistRow) -> bool:
        return not self.query or any(
            self.query.lower() in sanitize_for_terminal(text).lower()
            for text in (row.title, row.keywords)
        )
