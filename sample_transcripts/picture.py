"""Renders the picker, run on the samples, as the README's SVG screenshot: make picture"""

import html
import os
import sys
import tempfile
from itertools import groupby
from pathlib import Path

from pyte import Screen

from sample_transcripts.scratch import make_home
from tests.terminal import CTRL_C, ENTER, ESC, SPACE, Terminal

ROWS = 27
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 14
BACKGROUND, FOREGROUND = "#1e2127", "#d7dae0"


def capture_picker_screen() -> Screen:
    terminal = Terminal("suggest", rows=ROWS)
    terminal.answer_prompt("The hook (recommended)", ENTER)
    terminal.answer_prompt("What your history shows", ENTER)
    terminal.answer_prompt("What may Claude do", "/Push my", ENTER, SPACE)
    terminal.answer_prompt("[x] Push my branches", ESC)  # which clears the search
    terminal.wait_for("Read this project")
    terminal.wait_for("enter: go on")
    snapshot = Screen(terminal.screen.columns, terminal.screen.lines)
    snapshot.buffer.update({row: cells.copy() for row, cells in terminal.screen.buffer.items()})
    terminal.child.send(CTRL_C)
    terminal.wait_for_exit()
    return snapshot


def render_svg(screen: Screen) -> str:
    width = round(screen.columns * CELL_WIDTH + 2 * MARGIN)
    height = screen.lines * CELL_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="ui-monospace, Menlo, Consolas, monospace" font-size="14">',
        f'<rect width="100%" height="100%" rx="8" fill="{BACKGROUND}"/>',
    ]
    for row in range(screen.lines):
        lines += _render_row(screen, row)
    return "\n".join([*lines, "</svg>", ""])


def _render_row(screen: Screen, row: int) -> list[str]:
    cells = [
        screen.buffer[row].get(column, screen.default_char) for column in range(screen.columns)
    ]
    y = MARGIN + row * CELL_HEIGHT
    x = MARGIN
    elements = []
    for (is_bold, is_reversed), run in groupby(cells, lambda cell: (cell.bold, cell.reverse)):
        text = "".join(cell.data for cell in run)
        length = len(text) * CELL_WIDTH
        if is_reversed:
            size = f'width="{length:.1f}" height="{CELL_HEIGHT}"'
            elements.append(f'<rect x="{x:.1f}" y="{y}" {size} fill="{FOREGROUND}"/>')
        if text.strip():
            color = BACKGROUND if is_reversed else FOREGROUND
            style = f'fill="{color}" font-weight="{700 if is_bold else 400}"'
            geometry = f'x="{x:.1f}" y="{y + 14}" textLength="{length:.1f}"'
            content = html.escape(text).replace(" ", "&#160;")
            elements.append(f"<text {geometry} {style}>{content}</text>")
        x += length
    return elements


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="allowminer-") as home:
        os.environ.update(make_home(home))
        os.chdir(Path(home, "shop"))
        target.write_text(render_svg(capture_picker_screen()), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
