"""Prints the blocks of a report to a terminal, or as Markdown."""

import re
import sys
from collections.abc import Iterable, Iterator

from allowminer.cli.render.report import (
    Advice,
    AdviceList,
    Block,
    Heading,
    Line,
    Note,
    Section,
    Table,
    Variants,
)
from allowminer.cli.render.tables import (
    escape_markdown,
    format_markdown_code,
    render_markdown_table,
    render_terminal_table,
)
from allowminer.cli.render.terminal import (
    get_terminal_width,
    print_paragraph,
    print_raw,
    sanitize_for_terminal,
)

MAX_BAR_LENGTH = 24
MIN_BAR_LENGTH = 5


def print_terminal(blocks: Iterable[Block], *, full: bool) -> None:
    needs_blank_line = False
    for block in _flatten_blocks(blocks, is_terminal=True, full=full):
        if needs_blank_line and not isinstance(block, Line):
            print_raw()
        needs_blank_line = not isinstance(block, Heading)
        match block:
            case Heading(text, colour):
                print_paragraph(text, colour=colour, bold=True)
            case Line(text, colour, bold):
                print_paragraph(text, colour=colour, bold=bold)
            case Table():
                table = _add_bars(block, get_terminal_width() - _estimate_width(block) - 2)
                print_raw(render_terminal_table(table.headers, table.rows))
            case Advice():
                _print_terminal_advice(block)
            case str():
                print_paragraph(block)


def print_markdown(blocks: Iterable[Block], *, full: bool) -> None:
    for index, block in enumerate(_flatten_blocks(blocks, is_terminal=False, full=full)):
        if index:
            print_raw()
        match block:
            case Heading(text):
                print_raw(f"### {escape_markdown(text)}")
            case Table():
                table = _add_bars(block, MAX_BAR_LENGTH)
                print_raw(render_markdown_table(table.headers, table.rows))
            case Advice():
                _print_markdown_advice(block)
            case str(text) | Line(text):
                print_raw(escape_markdown(text))


def _flatten_blocks(
    blocks: Iterable[Block], *, is_terminal: bool, full: bool
) -> Iterator[str | Heading | Line | Table | Advice]:
    """Yield the printable blocks, with variants resolved and, unless `full`, limits applied."""
    for block in blocks:
        match block:
            case Variants(terminal, document):
                variant = terminal if is_terminal else document
                yield from _flatten_blocks(variant, is_terminal=is_terminal, full=full)
            case Section(_, title, children):
                if title:
                    yield Heading(title if full else title + _describe_limit(children[0]))
                yield from _flatten_blocks(children, is_terminal=is_terminal, full=full)
            case Table(_, rows, limit) if rows:
                yield block if full else block._replace(rows=rows[:limit])
            case AdviceList(items, limit):
                yield from items if full else items[:limit]
            case Note(text):
                yield text
            case str() | Heading() | Line():
                yield block


def _describe_limit(block: Block) -> str:
    match block:
        case Table(_, items, int(limit)) | AdviceList(items, limit) if len(items) > limit:
            return f" ({limit} of {len(items):,}; --full lists all)"
    return ""


def _estimate_width(table: Table) -> int:
    columns = zip(table.headers, *table.rows, strict=True)
    return sum(max(len(str(cell)) for cell in column) + 3 for column in columns)


def _add_bars(table: Table, available_width: int) -> Table:
    """Return `table` with a column of bars, if it has any and they fit `available_width`."""
    values = [sum(table.get_bar_segments(row).values()) for row in table.rows]
    max_value = max(values)
    if not max_value or available_width < MIN_BAR_LENGTH:
        return table
    max_length = min(available_width, MAX_BAR_LENGTH)
    character = "█" if (sys.stdout.encoding or "").lower().startswith("utf") else "#"
    rows = []
    for row, value in zip(table.rows, values, strict=True):
        length = max(1, round(max_length * value / max_value)) if value else 0
        rows.append([*row, character * length])
    return Table([*table.headers, ""], rows)


def _sanitize_lines(text: str) -> str:
    return "\n".join(map(sanitize_for_terminal, text.splitlines()))


def _print_terminal_advice(advice: Advice) -> None:
    print_paragraph(advice.title)
    if advice.example:
        print_raw(f"  such as: {sanitize_for_terminal(advice.example)}")
    print_paragraph(f"  {advice.text}")
    snippet = _sanitize_lines(advice.snippet)
    if "\n" in snippet:  # a script is neither wrapped nor indented, so that it can be pasted
        print_raw(f"\n{snippet}")
    elif snippet:
        print_raw(f"    {snippet}")


def _print_markdown_advice(advice: Advice) -> None:
    print_raw(f"{escape_markdown(advice.title)}\n")
    if advice.example:
        print_raw(f"- Such as {format_markdown_code(advice.example)}")
    print_raw(f"- {escape_markdown(advice.text)}")
    if snippet := _sanitize_lines(advice.snippet):
        longest_run = max(map(len, re.findall("`+", snippet)), default=0)
        fence = "`" * max(3, longest_run + 1)
        print_raw(f"\n{fence}bash\n{snippet}\n{fence}")
