"""The checklist, with counts on each row, groups that toggle together, search and actions."""

import textwrap
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from allowminer.cli.picker.rows import ChecklistItem, ChecklistRow, RowGroup, RowList
from allowminer.cli.picker.screen import (
    BackRequested,
    ScreenLine,
    compute_scroll_offset,
    fit_to_width,
    render_key_help,
    run_screen,
    wrap_paragraph,
)
from allowminer.cli.render.terminal import pluralize_count, sanitize_for_terminal

MAX_DETAIL_LINES = 4
MAX_TITLE_LINES = 2
PAGE_SIZE = 10

_OFFSETS_BY_KEY = {
    "up": -1,
    "down": 1,
    "pageup": -PAGE_SIZE,
    "pagedown": PAGE_SIZE,
    "home": -(10**6),
    "end": 10**6,
}


class RowAction(NamedTuple):
    """A key binding for the row under the cursor. `run` may prompt, and may modify the row."""

    key: str
    label: str
    run: Callable[[ChecklistRow], None]
    applies_to: Callable[[ChecklistRow], bool] = lambda row: True


def run_checklist(
    question: str,
    rows: Sequence[ChecklistRow],
    headers: Sequence[str] = (),
    actions: Sequence[RowAction] = (),
    get_status: Callable[[], str] | None = None,
    collapsed_groups: Collection[str] = (),
) -> list[bool]:
    """Run the checklist, update `rows` in place, and return whether each is checked.

    `get_status` returns a sentence on the effect of the checked rows. `collapsed_groups` names the
    groups whose rows are initially hidden.
    """
    view = _ChecklistView(question, RowList(rows, collapsed_groups), headers, actions, get_status)
    while invocation := run_screen(view.draw, view.build_key_bindings()):
        action, row = invocation
        with suppress(KeyboardInterrupt):
            action.run(row)
    return [row.checked for row in rows]


class _ChecklistView:
    def __init__(
        self,
        question: str,
        rows: RowList,
        headers: Sequence[str],
        actions: Sequence[RowAction],
        get_status: Callable[[], str] | None,
    ) -> None:
        self.question = question
        self.row_list = rows
        self.headers = headers
        self.actions = actions
        self.get_status = get_status
        self.is_searching = False
        self.scroll_offset = 0
        self._column_widths: list[int] = []

    def draw(self, width: int, height: int) -> list[ScreenLine]:
        self._column_widths = self._measure_columns()
        header_lines = [*wrap_paragraph(self.question, width, "bold"), *self._render_status(width)]
        header_lines.append(
            self._render_columns(self._format_search_prompt(), self.headers, width, "underline")
        )
        detail_lines = self._render_detail(width, min(MAX_DETAIL_LINES, height // 5))
        help_lines = render_key_help(self._list_key_labels(), width)
        help_lines += [ScreenLine()] * (2 - len(help_lines))  # keeps the list height constant
        list_height = max(1, height - len(header_lines) - len(detail_lines) - len(help_lines) - 1)

        item_lines: list[ScreenLine] = []
        start = end = 0  # line range of the item under the cursor
        for index, item in enumerate(self.row_list.list_visible_items()):
            lines = self._render_item(item, is_current=index == self.row_list.cursor, width=width)
            if index == self.row_list.cursor:
                start, end = len(item_lines), len(item_lines) + len(lines) - 1
            item_lines += lines
        self.scroll_offset = min(
            start, compute_scroll_offset(self.scroll_offset, end, list_height, len(item_lines))
        )
        has_more_below = len(item_lines) > self.scroll_offset + list_height
        item_lines = item_lines[self.scroll_offset : self.scroll_offset + list_height]
        item_lines += [ScreenLine()] * (list_height - len(item_lines))
        separator = "── more below " if has_more_below else ""
        return [
            *header_lines,
            *item_lines,
            ScreenLine(separator.ljust(width, "─")),
            *detail_lines,
            *help_lines,
        ]

    def _render_status(self, width: int) -> list[ScreenLine]:
        checked_count = sum(row.checked for row in self.row_list.rows)
        text = f"{checked_count} of {len(self.row_list.rows)} checked."
        if self.get_status:
            text += f" {self.get_status()}"
        return wrap_paragraph(text, width, max_lines=2)

    def _format_search_prompt(self) -> str:
        if self.is_searching:
            return f"Search: {self.row_list.query}_"
        return f"Search: {self.row_list.query}" if self.row_list.query else ""

    def _render_item(
        self, item: ChecklistItem, *, is_current: bool, width: int
    ) -> list[ScreenLine]:
        marker = ">" if is_current else " "
        style = "reverse" if is_current else ""
        if isinstance(item, RowGroup):
            title = f"{marker} {_format_checkbox(item.rows)} {item.title}"
            cells: Sequence[str] = ()
            if item.is_collapsed:
                title += f" ({len(item.rows)} folded)"
                cells = _sum_columns(item.rows)
            return [self._render_columns(title, cells, width, f"{style} bold")]
        prefix = f"{marker} {'  ' if item.group else ''}{_format_checkbox([item])} "
        first_line, *other_lines = _wrap_title(item.title, self._compute_title_width(item, width))
        lines = [self._render_columns(prefix + first_line, item.cells, width, style)]
        return lines + [
            ScreenLine(fit_to_width(" " * len(prefix) + text, width), style) for text in other_lines
        ]

    def _compute_title_width(self, row: ChecklistRow, width: int) -> int:
        used_width = len(">   [x] ") + sum(
            column_width + 1 for column_width in self._column_widths[: len(row.cells)]
        )
        return max(10, width - used_width)

    def _measure_columns(self) -> list[int]:
        columns = zip_longest(
            self.headers, *(row.cells for row in self.row_list.rows), fillvalue=""
        )
        return [max(map(len, column)) for column in columns]

    def _render_columns(
        self, title: str, cells: Sequence[str], width: int, style: str
    ) -> ScreenLine:
        cell_widths = zip(cells, self._column_widths, strict=False)
        cell_text = "".join(
            f" {sanitize_for_terminal(cell):>{column_width}}" for cell, column_width in cell_widths
        )
        return ScreenLine(fit_to_width(title, width - len(cell_text)) + cell_text, style)

    def _render_detail(self, width: int, height: int) -> list[ScreenLine]:
        item = self.row_list.get_current_item()
        if item is None:
            text = "Nothing matches. Esc clears the search."
        elif isinstance(item, RowGroup):
            text = (
                f"Space checks or unchecks this group of {pluralize_count(len(item.rows), 'row')}."
            )
            if item.is_collapsed:
                titles = (row.title for row in item.rows[:20])
                text += f" It has {'; '.join(map(sanitize_for_terminal, titles))}."
        elif self._is_title_truncated(item, width):
            text = f"{sanitize_for_terminal(item.title)[:600]} {item.detail}"
        else:
            text = item.detail
        lines = wrap_paragraph(text, width, max_lines=max(1, height))
        return lines + [ScreenLine()] * (height - len(lines))

    def _is_title_truncated(self, row: ChecklistRow, width: int) -> bool:
        return (
            len(sanitize_for_terminal(row.title))
            > MAX_TITLE_LINES * self._compute_title_width(row, width) - 10
        )

    def _list_key_labels(self) -> list[str]:
        if self.is_searching:
            return ["enter: keep the matches", "esc: clear the search"]
        item = self.row_list.get_current_item()
        labels = ["space: check", "/: search"]
        if isinstance(item, RowGroup):
            labels.append("right: unfold" if item.is_collapsed else "left: fold")
        labels += [f"{action.key}: {action.label}" for action in self._list_actions(item)]
        escape_label = "esc: clear the search" if self.row_list.query else "esc: back"
        return [*labels, "enter: go on", escape_label]

    def _list_actions(self, item: ChecklistItem | None) -> list[RowAction]:
        if not isinstance(item, ChecklistRow):
            return []
        return [action for action in self.actions if action.applies_to(item)]

    def build_key_bindings(self) -> KeyBindings:
        keys = KeyBindings()
        searching = Condition(lambda: self.is_searching)
        for key, offset in _OFFSETS_BY_KEY.items():
            keys.add(key)(self._make_move_handler(offset))
        keys.add("left")(lambda _: self.row_list.collapse_group())
        keys.add("right")(lambda _: self.row_list.expand_group())
        keys.add("enter")(self._handle_enter)
        keys.add("escape", eager=True)(self._handle_escape)
        keys.add("backspace", filter=searching)(
            lambda _: self.row_list.set_query(self.row_list.query[:-1])
        )
        keys.add("<any>", filter=searching)(self._handle_search_key)
        keys.add("<any>", filter=~searching)(self._handle_command_key)
        return keys

    def _make_move_handler(self, offset: int) -> Callable[[KeyPressEvent], None]:
        return lambda _: self.row_list.move_cursor(offset)

    def _handle_enter(self, event: KeyPressEvent) -> None:
        if self.is_searching:
            self.is_searching = False
        else:
            event.app.exit()

    def _handle_escape(self, event: KeyPressEvent) -> None:
        if self.is_searching or self.row_list.query:
            self.is_searching = False
            self.row_list.set_query("")
        else:
            event.app.exit(exception=BackRequested)

    def _handle_search_key(self, event: KeyPressEvent) -> None:
        if event.data.isprintable():
            self.row_list.set_query(self.row_list.query + event.data)

    def _handle_command_key(self, event: KeyPressEvent) -> None:
        item = self.row_list.get_current_item()
        if event.data == " ":
            self.row_list.toggle_item()
        elif event.data == "/":
            self.is_searching = True
        elif event.data in ("j", "k"):
            self.row_list.move_cursor(1 if event.data == "j" else -1)
        for action in self._list_actions(item):
            if event.data == action.key:
                event.app.exit(result=(action, item))


@lru_cache(maxsize=4096)
def _wrap_title(title: str, available_width: int) -> list[str]:
    """Return `title` as one or two lines. The second is truncated later, by `fit_to_width`."""
    text = sanitize_for_terminal(title)
    if len(text) <= available_width:
        return [text]
    first_line = textwrap.wrap(
        text[: 2 * available_width], available_width, break_on_hyphens=False
    )[0]
    return [first_line, text[len(first_line) :].lstrip()]


def _sum_columns(rows: Sequence[ChecklistRow]) -> list[str]:
    """Return the sum of each column of counts, and "" for every other column."""
    totals = []
    for column in zip(*(row.cells for row in rows), strict=False):
        digits = [cell.replace(",", "") for cell in column]
        is_count = all(map(str.isdecimal, digits))
        totals.append(f"{sum(map(int, digits)):,}" if is_count else "")
    return totals


def _format_checkbox(rows: Sequence[ChecklistRow]) -> str:
    if all(row.checked for row in rows):
        return "[x]"
    return "[-]" if any(row.checked for row in rows) else "[ ]"
