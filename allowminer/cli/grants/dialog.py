"""The pickers of `grants remove` and `grants adopt`."""

from collections.abc import Callable, Sequence

from allowminer.cli import picker
from allowminer.cli.grants.views import SCOPE_TITLES, describe_grant
from allowminer.cli.render.terminal import print_paragraph
from allowminer.commands.grants.adopt import AdoptionOffer
from allowminer.commands.grants.lines import StoredLine
from allowminer.grants.team_grants import is_restriction

_GROUP_TITLES = {
    "new": "New grants",
    "dangerous": "Dangerous grants: check one only if you accept its worst case",
    "restriction": "Limits and safeguards: they hold anyway, and a copy outlasts edits",
    "left out": "Lines that you left out before",
    "withdrawn": "Withdrawn by the team: check to keep as your own",
}


def select_lines(lines: Sequence[StoredLine], remove: Callable[[list[StoredLine]], None]) -> None:
    """Run a checklist of `lines`, and pass the checked ones to `remove`."""
    rows = [
        picker.ChecklistRow(
            line.text,
            checked=False,
            detail=describe_grant(line.grant),
            group=f"In {SCOPE_TITLES[line.scope]}",
            value=line,
        )
        for line in lines
    ]

    def remove_checked() -> None:
        if checked_lines := [row.value for row in rows if row.checked]:
            remove(checked_lines)
        else:
            print_paragraph("No line was checked, so nothing was written.")

    question = "Which lines do you want to remove?"
    picker.run_dialog_steps(lambda: picker.run_checklist(question, rows), remove_checked)


def select_offers(offers: Sequence[AdoptionOffer], warnings: Sequence[str]) -> None:
    """Let the user decide on `offers`, which are updated in place. A checked row is in force."""
    rows = [
        picker.ChecklistRow(
            offer.grant.text,
            bool(offer.is_accepted) != (offer.state == "withdrawn"),
            describe_grant(offer.grant),
            title,
            ["" if is_restriction(offer.grant) else offer.grant.risk],
            offer,
        )
        for group, title in _GROUP_TITLES.items()
        for offer in offers
        if _get_group(offer) == group
    ]
    question = " ".join([*warnings[:1], "Which of the team's lines do you want in your policy?"])
    picker.run_checklist(question, rows, ["Risk"])
    for row in rows:
        row.value.is_accepted = row.checked != (row.value.state == "withdrawn")


def _get_group(offer: AdoptionOffer) -> str:
    """Return the key of `_GROUP_TITLES` under which `offer` is listed."""
    if offer.is_dangerous:
        return "dangerous"
    return "restriction" if offer.state == "new" and is_restriction(offer.grant) else offer.state
