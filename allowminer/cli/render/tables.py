"""Masks, escapes and wraps table cells for tabulate, which lays them out."""

import re
from collections.abc import Sequence

lazy import tabulate
lazy from wcwidth import wcswidth

from allowminer.cli.render.report import Cell, CodeSpan
from allowminer.cli.render.terminal import get_terminal_width, sanitize_for_terminal

_MIN_COLUMN_WIDTH = 12
_COLUMN_GAP = 2
_MARKUP = re.compile(r"`[^`|\\<]+`(?!`)|[\\`*_\[\]<>|#&~@$]|:(?=//)|(?<=www)\.|^[-+=]")
_ENTITIES = {"<": "&lt;", "@": "@&#8203;", ":": "&#58;"}


def render_terminal_table(headers: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    """Return a table that fits the terminal. The widest columns are wrapped, never truncated."""
    columns = list(zip(*rows, strict=True))
    texts = [[_format_terminal_cell(cell) for cell in row] for row in rows]
    widths = _compute_column_widths(
        headers, texts, [_has_cell_type(column, CodeSpan) for column in columns]
    )
    tabulate.MIN_PADDING = 0  # the default widens each header by 2, beyond `widths`
    return tabulate.tabulate(
        [list(map(_wrap_cell, row, widths, strict=True)) for row in texts],
        headers,
        colalign=["right" if _has_cell_type(column, int) else "left" for column in columns],
        disable_numparse=True,
        preserve_whitespace=True,
    )


def _format_terminal_cell(cell: Cell) -> str:
    if isinstance(cell, int):
        return f"{cell:,}"
    return sanitize_for_terminal(cell)


def _has_cell_type(column: Sequence[Cell], cell_type: type) -> bool:
    return any(isinstance(cell, cell_type) for cell in column)


def _compute_column_widths(
    headers: Sequence[str], rows: Sequence[Sequence[str]], is_code: Sequence[bool]
) -> list[int]:
    """Return widths that fit the terminal. Prose shrinks before code, which wraps less legibly."""
    widths = [max(map(_measure_width, column)) for column in zip(headers, *rows, strict=True)]
    widths = [min(column_width, get_terminal_width()) for column_width in widths]
    min_widths = [max(_MIN_COLUMN_WIDTH, len(header)) for header in headers]
    available_width = get_terminal_width() - _COLUMN_GAP * (len(widths) - 1)
    while sum(widths) > available_width:
        shrinkable = [
            index for index, column_width in enumerate(widths) if column_width > min_widths[index]
        ]
        if not shrinkable:
            break
        widest = max(shrinkable, key=lambda index: widths[index] / (1 + is_code[index]))
        widths[widest] -= 1
    return widths


def _measure_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return max(len(text), int(wcswidth(text)))


def _wrap_cell(text: str, max_width: int) -> str:
    lines = []
    while _measure_width(text[: max_width + 1]) > max_width:
        end = max_width
        while _measure_width(text[:end]) > max_width:
            end -= 1
        end = _find_line_break(text, end, max_width) or end
        lines.append(text[:end])
        text = text[end:].lstrip(" ")
    return "\n".join([*lines, text])


def _find_line_break(text: str, end: int, max_width: int) -> int:
    """Return the index of the space up to `end` at which to wrap `text`, or 0 to split a word."""
    index = text.rfind(" ", 0, end + 1)
    if text.startswith(" *)", index):  # alone on a line, it would make the rule look exact
        index = max(text.rfind(" ", 0, index), 0) or index
    next_word = text[index + 1 : index + 2 + max_width].partition(" ")[0]
    if index < end // 3 and _measure_width(next_word) > max_width:
        return 0
    return max(index, 0)


def render_markdown_table(headers: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    """Return a table with unpadded cells, so that one long cell does not enlarge every row."""
    row_format = tabulate.DataRow("| ", " | ", " |")
    table_format = tabulate.TableFormat(None, None, None, None, row_format, row_format, 0, None)
    return tabulate.tabulate(
        [["---"] * len(headers), *(list(map(_format_markdown_cell, row)) for row in rows)],
        headers,
        table_format,
        stralign=None,
        disable_numparse=True,
    )


def _format_markdown_cell(cell: Cell) -> str:
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, CodeSpan) and cell:
        return format_markdown_code(cell).replace("|", "\\|")
    return escape_markdown(cell)


def format_markdown_code(text: str) -> str:
    text = sanitize_for_terminal(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def escape_markdown(text: str) -> str:
    """Return `text` with markup, links and mentions escaped. Simple code spans are preserved."""
    return _MARKUP.sub(_escape_markup, sanitize_for_terminal(text))


def _escape_markup(match: re.Match[str]) -> str:
    is_code_span = len(match[0]) > 1
    if is_code_span:
        return match[0]
    return _ENTITIES.get(match[0], "\\" + match[0])
