"""Output primitives. All output passes through them, to mask secrets and escape control codes."""

import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import click

from allowminer import config_paths, redaction

# Letters that print as nothing, although Unicode calls them printable.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\uffa0"
    "\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)


def sanitize_for_terminal(text: str, context: str = "") -> str:
    """Return `text` as one line, with secrets masked and control and bidi characters escaped.

    `context` is the command that `text` is part of or refers to. Its secrets are masked too.
    """
    text = redaction.mask_secrets(text, context)
    if text.isascii() and text.isprintable():
        return text
    return "".join(_escape_character(character) for character in text)


def _escape_character(character: str) -> str:
    if character.isprintable() and not _INVISIBLE.match(character):
        return character
    if character == "\n":
        return "⏎"
    return character.encode("unicode_escape").decode()


def truncate_text(text: str, max_length: int = 160) -> str:
    """Return `text` cut to `max_length`. It is masked first: a partial secret is not detected."""
    text = sanitize_for_terminal(text)
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def get_terminal_width() -> int:
    return max(40, shutil.get_terminal_size().columns)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def shorten_path(path: str, root: str = "") -> str:
    for directory, prefix in ((root, ""), (config_paths.get_home_dir(), "~" + os.sep)):
        if directory and path.startswith(directory + os.sep):
            return prefix + path[len(directory) + 1 :]
    return path


def pluralize_count(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    if re.search(r"[^aeiou]y$", noun):
        return f"{count:,} {noun[:-1]}ies"
    return f"{count:,} {noun}s"


def format_date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def join_with_and(items: Iterable[str], limit: int | None = None) -> str:
    """Return `items` as a phrase. Those after the first `limit` are only counted."""
    items = list(items)
    if limit is not None and len(items) > limit:
        items[limit:] = [f"{len(items) - limit:,} more"]
    *others, last = items or [""]
    if not others:
        return last
    return f"{', '.join(others)} and {last}"


def print_raw(
    text: str = "", *, err: bool = False, colour: str | None = None, bold: bool = False
) -> None:
    """Print `text`, which must have passed through `sanitize_for_terminal`."""
    if (colour or bold) and not os.environ.get("NO_COLOR"):
        text = click.style(text, fg=colour, bold=bold)
    click.echo(text, err=err)


def print_paragraph(
    text: str = "", *, err: bool = False, colour: str | None = None, bold: bool = False
) -> None:
    """Print `text` sanitized. It is wrapped only on a terminal, so that a program can search it."""
    text = sanitize_for_terminal(text)
    stream = sys.stderr if err else sys.stdout
    if stream.isatty():
        indent = " " * (len(text) - len(text.lstrip()))
        text = textwrap.fill(
            text,
            get_terminal_width(),
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )
    print_raw(text, err=err, colour=colour, bold=bold)


def print_warning(text: str) -> None:
    print_paragraph(text, err=True)


@contextmanager
def report_progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that draws a progress line on stderr, after the first half second."""
    start_time, is_drawn = time.monotonic(), False

    def update(done: int, total: int) -> None:
        nonlocal is_drawn
        if sys.stderr.isatty() and time.monotonic() - start_time > 0.5:
            click.echo(f"\r{label} {done / max(total, 1):.0%}", err=True, nl=False)
            is_drawn = True

    try:
        yield update
    finally:
        if is_drawn:
            click.echo("\r" + " " * (len(label) + 5) + "\r", err=True, nl=False)
