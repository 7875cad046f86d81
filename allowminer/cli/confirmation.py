"""Prints the diff, asks for confirmation and writes the changes, for every command."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from allowminer.cli.render.terminal import (
    is_interactive,
    join_with_and,
    print_paragraph,
    print_raw,
    sanitize_for_terminal,
    shorten_path,
)
from allowminer.storage import editor
lazy from allowminer.cli.picker import confirm

MAX_LISTED_PATHS = 6

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@dataclass(frozen=True)
class Consent:
    """The flags that authorize a write. In any format but `table`, stdout holds only the report."""

    yes: bool = False
    dry_run: bool = False
    output_format: str = "table"

    @property
    def is_terminal_format(self) -> bool:
        return self.output_format == "table"

    @property
    def should_prompt(self) -> bool:
        return not self.yes and not self.dry_run and self.is_terminal_format and is_interactive()

    def print_status(self, text: str = "") -> None:
        print_paragraph(text, err=not self.is_terminal_format)


def confirm_and_write(
    changes: Iterable[editor.FileChange],
    label: str,
    root: str,
    consent: Consent,
    summary: Sequence[str] = (),
) -> bool:
    """Write `changes` if confirmed, and return whether a file changed. `undo` prints `label`.

    The paragraphs of `summary` follow the diff.
    """
    edits = editor.preview_changes(changes)
    if not edits or not confirm_edits(edits, root, consent, summary):
        return False
    editor.commit_edits(edits, label, root)
    consent.print_status(f"Wrote {_format_paths(edits, root)}. `allowminer undo` takes it back.")
    return True


def confirm_edits(
    edits: Sequence[editor.Edit], root: str, consent: Consent, summary: Sequence[str] = ()
) -> bool:
    if consent.yes or consent.dry_run or consent.should_prompt:
        for edit in edits:
            _print_diff(edit, root, err=not consent.is_terminal_format)
        for text in ("", *summary):
            consent.print_status(text)
    if consent.dry_run:
        consent.print_status("Dry run: nothing was written.")
    elif consent.should_prompt:
        if len(edits) > 1:  # the first diff is often off the screen by now
            print_paragraph(f"This changes {_format_paths(edits, root)}.")
        if confirm("Write this?"):
            return True
        print_paragraph("Nothing was written.")
    elif not consent.yes:
        print_paragraph(
            "Nothing was written. Add --yes to write, or --dry-run to see the diff.", err=True
        )
    return consent.yes and not consent.dry_run


def _format_paths(edits: Sequence[editor.Edit], root: str) -> str:
    paths = [shorten_path(edit.path, root) for edit in edits]
    if len(paths) > MAX_LISTED_PATHS:
        return f"{len(paths)} files"
    return join_with_and(paths)


def _print_diff(edit: editor.Edit, root: str, *, err: bool) -> None:
    print_raw(err=err)
    lines = edit.format_diff()
    for header in lines[:2]:
        sign, _, path = header.partition(" ")
        print_raw(
            sanitize_for_terminal(f"{sign} {shorten_path(path, root)}"),
            err=err,
            colour=_COLOURS[sign[0]],
            bold=True,
        )
    for line in lines[2:]:
        print_raw(
            sanitize_for_terminal(line.replace("\t", "    ")),
            err=err,
            colour=_COLOURS.get(line[:1]),
        )
