"""A scrolling single-choice list, whose items are described only when they become visible."""

from collections.abc import Callable, Sequence
from functools import cache

from prompt_toolkit.key_binding import KeyBindings

from allowminer.cli.picker.screen import (
    BackRequested,
    ScreenLine,
    compute_scroll_offset,
    fit_to_width,
    render_key_help,
    run_screen,
    wrap_paragraph,
)

LINES_PER_ITEM = 4


def choose_item[Item](
    question: str, items: Sequence[Item], describe: Callable[[Item], Sequence[str]]
) -> Item:
    """Return the chosen one of `items`. `describe` returns its `LINES_PER_ITEM` lines."""
    get_lines = cache(lambda index: describe(items[index]))
    cursor = scroll_offset = 0

    def draw(width: int, height: int) -> list[ScreenLine]:
        nonlocal scroll_offset
        lines = [*wrap_paragraph(question, width, "bold"), ScreenLine()]
        page_size = max(1, (height - len(lines) - 2) // LINES_PER_ITEM)
        scroll_offset = compute_scroll_offset(scroll_offset, cursor, page_size, len(items))
        for index in range(scroll_offset, min(scroll_offset + page_size, len(items))):
            title, *details = get_lines(index)
            pointer, style = (">", "reverse") if index == cursor else (" ", "bold")
            lines.append(ScreenLine(fit_to_width(f"{pointer} {title}", width), style))
            for detail in details:
                lines.append(ScreenLine(fit_to_width(f"    {detail}", width)))
        labels = [f"{cursor + 1} of {len(items)}", "up, down: move", "enter: choose", "esc: cancel"]
        return [*lines, ScreenLine(), *render_key_help(labels, width)]

    def move_cursor(offset: int) -> None:
        nonlocal cursor
        cursor = max(0, min(cursor + offset, len(items) - 1))

    keys = KeyBindings()
    keys.add("up")(lambda _: move_cursor(-1))
    keys.add("down")(lambda _: move_cursor(1))
    keys.add("enter")(lambda event: event.app.exit())
    keys.add("escape", eager=True)(lambda event: event.app.exit(exception=BackRequested))
    run_screen(draw, keys)
    return items[cursor]
