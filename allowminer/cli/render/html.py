"""Renders a report as an HTML page with no scripts or external resources.

All text passes through `_escape_text`.
"""

import html
import re
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files

from allowminer.cli.render.report import (
    Advice,
    AdviceList,
    Block,
    Cell,
    CodeSpan,
    Heading,
    KeyFigures,
    Line,
    Note,
    Report,
    Section,
    Table,
    Variants,
)
from allowminer.cli.render.terminal import pluralize_count, sanitize_for_terminal
from allowminer.redaction import mask_secrets

# Together these bound the size of the page, however long the history is.
MAX_EXPANDABLE_ROWS = 30
MAX_COMMANDS_PER_ROW = 10
MAX_COMMAND_LENGTH = 500
MAX_COMMAND_LINES = 10

_PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<nav>{links}</nav>
<main>
{sections}
</main>
</body>
</html>"""

_TITLE = "Claude Code permission checks"


def render_page(report: Report) -> str:
    """Return the page as pure ASCII, so that it survives any encoding of stdout."""
    style = files("allowminer.cli.render").joinpath("report.css").read_text("utf-8")
    blocks = list(report.blocks)
    sections = [block for block in blocks if isinstance(block, Section)]
    links = "".join(
        f'<a href="#{_format_section_id(section)}">{_escape_text(section.name)}</a>'
        for section in sections
    )
    body = "\n".join(map(_render_block, blocks))
    text = _PAGE_TEMPLATE.format(
        title=_escape_text(report.title), style=style, links=links, sections=body
    )
    return text.encode("ascii", "xmlcharrefreplace").decode()


def _escape_text(text: str) -> str:
    return html.escape(sanitize_for_terminal(text))


def _render_prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", _escape_text(text))


def _format_section_id(section: Section) -> str:
    return section.name.lower().replace(" ", "-")


def _render_section(section: Section) -> str:
    heading = f"<h1>{_TITLE}</h1>"
    if section.title:
        heading = f"<h2>{_escape_text(section.title)}</h2>"
    blocks = "\n".join(map(_render_block, section.blocks))
    return f'<section id="{_format_section_id(section)}">\n{heading}\n{blocks}\n</section>'


def _render_block(block: Block) -> str:
    match block:
        case Section():
            return _render_section(block)
        case Variants(_, document):
            return "\n".join(map(_render_block, document))
        case Heading(text):
            return f"<h2>{_escape_text(text)}</h2>"
        case KeyFigures():
            return _render_figures(block)
        case Table():
            return _render_table(block) if block.rows else ""
        case AdviceList():
            return _render_advice_list(block)
        case Note(text):
            return f'<p class="note">{_render_prose(text)}</p>'
        case str(text) | Line(text):
            return f"<p>{_render_prose(text)}</p>"


def _render_figures(figures: KeyFigures) -> str:
    tiles = []
    for label, number in figures.by_label.items():
        tiles.append(f"<p><strong>{number:,}</strong> {_escape_text(label)}</p>")
    return f'<div class="figures">{"".join(tiles)}</div>'


def _render_details(label: str, content: str) -> str:
    return f"<details><summary>{label}</summary>\n{content}\n</details>"


def _render_advice_list(advice: AdviceList) -> str:
    def render_cards(items: Sequence[Advice]) -> str:
        return f'<div class="cards">{"".join(map(_render_advice, items))}</div>'

    text = render_cards(advice.items[: advice.limit])
    if hidden_items := advice.items[advice.limit :]:
        text += _render_details(f"{len(hidden_items):,} more", render_cards(hidden_items))
    return text


def _render_advice(advice: Advice) -> str:
    parts = [f"<h3>{_escape_text(advice.title)}</h3>"]
    if advice.example:
        parts.append(f'<p class="note">Such as <code>{_escape_text(advice.example)}</code></p>')
    parts.append(f"<p>{_render_prose(advice.text)}</p>")
    if advice.snippet:
        lines = "\n".join(map(_escape_text, advice.snippet.splitlines()))
        parts.append(f"<pre>{lines}</pre>")
    return f"<article>{''.join(parts)}</article>\n"


def _render_table(table: Table) -> str:
    """Return the first `table.limit` rows and a collapsed full table that replaces them."""
    command_lists = []
    if table.count_commands:
        indexes = range(min(len(table.rows), MAX_EXPANDABLE_ROWS))
        command_lists = [_render_commands(table.count_commands(index)) for index in indexes]
    preview = _render_rows(table, table.limit, command_lists)
    if table.limit is None or len(table.rows) <= table.limit:
        return preview
    full_table = _render_details(
        f"All {len(table.rows):,} rows", _render_rows(table, None, command_lists)
    )
    return f'<div class="folding">{full_table}\n{preview}</div>'


def _render_rows(table: Table, limit: int | None, command_lists: Sequence[str]) -> str:
    """Return the first `limit` rows. Each of `command_lists` is the HTML that its row opens to."""
    headers = []
    for header, cell in zip(table.headers, table.rows[0], strict=True):
        classes = _get_css_class(cell)
        if header in table.bar_classes:
            classes += f" {table.bar_classes[header]}"
        headers.append(f'<th class="{classes}">{_escape_text(header)}</th>')
    commands_by_index = {index: text for index, text in enumerate(command_lists) if text}
    rows = [
        [_render_cell(first, is_toggle=index in commands_by_index), *map(_render_cell, others)]
        for index, (first, *others) in enumerate(table.rows[:limit])
    ]
    bars = list(map(table.get_bar_segments, table.rows))
    if max_total := max(sum(bar.values()) for bar in bars):
        headers.append('<th class="bar"></th>')
        for row, bar in zip(rows, bars, strict=False):
            row.append(_render_bar(bar, max_total))
    lines = [f"<tr>{''.join(headers)}</tr>"]
    for index, row in enumerate(rows):
        lines.append(f"<tr>{''.join(row)}</tr>")
        if commands := commands_by_index.get(index):
            lines.append(f'<tr class="commands"><td colspan="{len(row)}">{commands}</td></tr>')
    return f'<div class="table"><table>\n{"\n".join(lines)}\n</table></div>'


def _render_commands(counts: Counter[str]) -> str:
    """Return a list of the most frequent commands in `counts`, or "" if it is empty."""
    if not counts:
        return ""
    frequent_commands = counts.most_common(MAX_COMMANDS_PER_ROW)
    items = [
        f"<dt>{count:,}&times;</dt><dd><pre>{_escape_command(command)}</pre></dd>"
        for command, count in frequent_commands
    ]
    text = f"<dl>{''.join(items)}</dl>"
    if omitted_count := counts.total() - sum(count for _, count in frequent_commands):
        text += f'<p class="note">And {pluralize_count(omitted_count, "more call")}.</p>'
    return text


def _escape_command(command: str) -> str:
    """Return the start of `command`. It is masked whole, since a partial secret is not detected."""
    masked = mask_secrets(command)
    lines = masked[:MAX_COMMAND_LENGTH].split("\n")[:MAX_COMMAND_LINES]
    suffix = "" if "\n".join(lines) == masked else "…"
    return "\n".join(_escape_text(line.expandtabs(4)) for line in lines) + suffix


def _get_css_class(cell: Cell) -> str:
    if isinstance(cell, int):
        return "number"
    if isinstance(cell, CodeSpan):
        return "code"
    return "text"


def _render_cell(cell: Cell, *, is_toggle: bool = False) -> str:
    """Return a table cell. With `is_toggle`, it shows and hides the next row, through CSS."""
    if isinstance(cell, int):
        return f'<td class="number">{cell:,}</td>'
    content = _escape_text(cell) if isinstance(cell, CodeSpan) else _render_prose(cell)
    if is_toggle:
        content = f'<details class="toggle"><summary>{content}</summary></details>'
    return f'<td class="{_get_css_class(cell)}">{content}</td>'


def _render_bar(segments: dict[str, int], max_total: int) -> str:
    """Return a stacked bar of `segments`. It is `aria-hidden`, since the row has the numbers."""
    parts = []
    offset = 0.0
    for css_class, value in segments.items():
        if value:
            percent = max(100 * value / max_total, 0.5)
            geometry = f'x="{offset:.1f}%" width="{percent:.1f}%" height="12"'
            parts.append(f'<rect class="{css_class}" {geometry}/>')
            offset += percent
    svg = f'<svg width="100%" height="12" aria-hidden="true">{"".join(parts)}</svg>'
    return f'<td class="bar">{svg}</td>'
