import click

from allowminer.cli import options
from allowminer.cli.confirmation import Consent, confirm_edits
from allowminer.cli.render.terminal import print_paragraph
from allowminer.storage.undo import perform_undo, plan_undo


@click.command(epilog="Example: allowminer undo --dry-run")
@options.project
@options.dry_run
@options.yes_to_diff
def undo(root: str, *, dry_run: bool, yes: bool) -> None:
    """Take back the last write for this project.

    Rules that Claude Code has saved since are kept. Run it again to go further back.
    """
    if not (plan := plan_undo(root)):
        print_paragraph("Nothing to undo.")
        return
    print_paragraph(f"The last write was `{plan.label}`, on {plan.time:%Y-%m-%d at %H:%M}.")
    if confirm_edits(plan.edits, root, Consent(yes, dry_run)):
        perform_undo(plan)
        print_paragraph("Undone.")
