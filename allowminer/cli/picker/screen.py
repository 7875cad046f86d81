"""A full-screen view that is drawn as a list of lines, at any terminal size."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from prompt_toolkit import Application
from prompt_toolkit.application import get_app
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, Layout, Window
from prompt_toolkit.utils import get_cwidth

from allowminer.cli.render.terminal import sanitize_for_terminal

ESCAPE_TIMEOUT_SECONDS = 0.05  # for the rest of an escape sequence


class BackRequested(KeyboardInterrupt):
    """Raised to return to the previous step. If there is none, it cancels like Ctrl-C."""


class ScreenLine(NamedTuple):
    text: str = ""
    style: str = ""


DrawCallback = Callable[[int, int], Sequence[ScreenLine]]  # takes the width and the height


def run_dialog_steps(*steps: Callable[[], object]) -> None:
    """Run `steps` in order. Esc returns to the last step that prompted, or cancels if none did.

    A step returns False if it had nothing to ask.
    """
    visited_indexes: list[int] = []
    index = 0
    while index < len(steps):
        try:
            if steps[index]() is not False:
                visited_indexes.append(index)
            index += 1
        except BackRequested:
            if not visited_indexes:
                raise
            index = visited_indexes.pop()


def run_screen(draw: DrawCallback, keys: KeyBindings) -> Any:
    """Run the view, and return the value that a handler in `keys` passes to `event.app.exit`."""

    def render_fragments() -> StyleAndTextTuples:
        size = get_app().output.get_size()
        lines = draw(size.columns - 1, size.rows)[: size.rows]
        fragments: StyleAndTextTuples = []
        for line in lines:
            fragments += [(line.style, line.text), ("", "\n")]
        return fragments[:-1]

    @keys.add("c-c")
    def cancel(event: KeyPressEvent) -> None:
        event.app.exit(exception=KeyboardInterrupt)

    window = Window(FormattedTextControl(render_fragments, show_cursor=False))
    application: Application[Any] = Application(Layout(window), key_bindings=keys, full_screen=True)
    application.ttimeoutlen = ESCAPE_TIMEOUT_SECONDS
    return application.run()


def wrap_paragraph(
    text: str, width: int, style: str = "", max_lines: int | None = None
) -> list[ScreenLine]:
    text = sanitize_for_terminal(text)
    indent = " " * (len(text) - len(text.lstrip()))
    wrapper = textwrap.TextWrapper(
        width,
        subsequent_indent=indent,
        max_lines=max_lines,
        placeholder=" …",
        break_on_hyphens=False,
    )
    return [ScreenLine(line, style) for line in wrapper.wrap(text) or [""]]


def render_key_help(labels: Iterable[str], width: int) -> list[ScreenLine]:
    """Return `labels` wrapped to `width`, with no label split across lines."""
    lines = [""]
    for label in labels:
        if lines[-1] and len(lines[-1]) + len(label) > width:
            lines.append("")
        lines[-1] += f"{label}  "
    return [ScreenLine(line.rstrip(), "bold") for line in lines]


def fit_to_width(text: str, width: int) -> str:
    """Return `text` padded or truncated to `width`, keeping its end, where a wildcard would be."""
    text = sanitize_for_terminal(text)
    if get_cwidth(text) > width:
        suffix = text[-min(16, width // 4) :]
        prefix = text[:width]
        while prefix and get_cwidth(f"{prefix}…{suffix}") > width:
            prefix = prefix[:-1]
        text = f"{prefix}…{suffix}"
    return text + " " * (width - get_cwidth(text))


def compute_scroll_offset(offset: int, cursor: int, height: int, line_count: int) -> int:
    """Return the scroll offset nearest to `offset` at which line `cursor` is visible."""
    offset = min(offset, cursor, max(0, line_count - height))
    return max(offset, cursor - height + 1)
