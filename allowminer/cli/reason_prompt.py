"""Asks for the reason that `propose` and `review` record."""

from allowminer.cli import picker
from allowminer.cli.render.terminal import print_paragraph
from allowminer.errors import UserError
from allowminer.team.recording import check_reason


def ask_reason(question: str, root: str) -> str:
    while True:
        reason = picker.ask_text(question)
        if not reason:
            print_paragraph("The team's record needs a reason. Esc goes back.")
            continue
        try:
            check_reason(reason, root)
            return reason
        except UserError as error:
            print_paragraph(str(error))
