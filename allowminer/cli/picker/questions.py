"""Simple prompts: single choice, yes or no, a line of text, and a scrollable page."""

import shutil
from collections.abc import Mapping, Sequence

import questionary
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent, merge_key_bindings

from allowminer.cli.picker.screen import (
    ESCAPE_TIMEOUT_SECONDS,
    BackRequested,
    ScreenLine,
    fit_to_width,
    render_key_help,
    run_screen,
    wrap_paragraph,
)
from allowminer.cli.render.terminal import sanitize_for_terminal

# questionary marks the initial choice as `selected`, which would look like a second pointer.
_STYLE = questionary.Style([("selected", "noreverse"), ("pointer", "bold")])
_CHOICE_INDENT = 3  # the columns that questionary reserves for the pointer


def choose_option[Value](
    question: str,
    options: Mapping[str, Value],
    details: Mapping[str, str] | None = None,
    intro: Sequence[str] = (),
    default_index: int = 0,
) -> Value:
    """Return the value in `options` of the chosen title. `details` describes each title."""
    width = shutil.get_terminal_size().columns - _CHOICE_INDENT - 1
    choices = []
    for title in options:
        choices.append(questionary.Choice(fit_to_width(title, width).rstrip(), title))
        if details and title in details:
            detail_lines = wrap_paragraph(f"  {details[title]}", width)
            choices += [questionary.Separator(line.text) for line in detail_lines]
    choices += map(questionary.Separator, [" ", "up, down: move  enter: choose  esc: back"])
    lines = [
        line for text in (*intro, question) for line in (ScreenLine(), *wrap_paragraph(text, width))
    ]
    selection = questionary.select(
        "\n ".join(line.text for line in lines[1:]),
        choices,
        default=list(options)[default_index],
        qmark="",
        pointer=">",
        instruction=" ",
        style=_STYLE,
        erase_when_done=True,
    )
    return options[_ask_question(selection)]


def display_page(title: str, paragraphs: Sequence[str], *, is_dialog_step: bool = False) -> None:
    """Display a scrollable page. If `is_dialog_step`, Esc raises `BackRequested`."""
    scroll_offset = 0

    def draw(width: int, height: int) -> list[ScreenLine]:
        nonlocal scroll_offset
        lines = [*wrap_paragraph(title, width, "bold"), ScreenLine()]
        lines += [line for text in paragraphs for line in wrap_paragraph(text, width)]
        page_height = height - 1
        scroll_offset = max(0, min(scroll_offset, len(lines) - page_height))
        labels = ["up, down: scroll"] if len(lines) > page_height else []
        labels += ["enter: go on", "esc: back"] if is_dialog_step else ["esc: back"]
        return [
            *_pad_lines(lines[scroll_offset : scroll_offset + page_height], page_height),
            *render_key_help(labels, width),
        ]

    def scroll(offset: int) -> None:
        nonlocal scroll_offset
        scroll_offset += offset

    keys = _build_escape_bindings()
    keys.add("up")(lambda _: scroll(-1))
    keys.add("down")(lambda _: scroll(1))
    keys.add("pageup")(lambda event: scroll(2 - event.app.output.get_size().rows))
    keys.add("pagedown")(lambda event: scroll(event.app.output.get_size().rows - 2))
    keys.add("enter")(lambda event: event.app.exit())
    try:
        run_screen(draw, keys)
    except BackRequested:
        if is_dialog_step:
            raise


def confirm(question: str) -> bool:
    """Return whether the answer is yes, and ask again if it is neither yes nor no.

    `questionary.confirm` ignores other keys, so it would take "quit" and Enter for a yes.
    """
    while True:
        answer = ask_text(f"{question} [Y/n, esc: back]").lower()
        if answer in ("", "y", "yes"):
            return True
        if answer in ("n", "no"):
            return False


def ask_text(question: str) -> str:
    return _ask_question(questionary.text(sanitize_for_terminal(question), qmark="")).strip()


def _ask_question(question: questionary.Question) -> str:
    """Return the answer to `question`. Esc raises `BackRequested`."""
    application = question.application
    default_keys = application.key_bindings or KeyBindings()
    application.key_bindings = merge_key_bindings([default_keys, _build_escape_bindings()])
    application.ttimeoutlen = ESCAPE_TIMEOUT_SECONDS
    try:
        return str(question.unsafe_ask())
    except EOFError:  # Ctrl-D
        raise KeyboardInterrupt from None


def _build_escape_bindings() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", eager=True)
    def handle_escape(event: KeyPressEvent) -> None:
        event.app.exit(exception=BackRequested)

    return keys


def _pad_lines(lines: list[ScreenLine], height: int) -> list[ScreenLine]:
    return lines + [ScreenLine()] * (height - len(lines))
