"""`review FILE…`: show the merged proposals, ask, and write."""

from collections.abc import Sequence
from functools import partial

from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.render.output import print_blocks, print_report
from allowminer.cli.render.report import Report
from allowminer.cli.render.terminal import print_warning
from allowminer.cli.review import proposals_views as views
from allowminer.cli.team_views import ADOPTION_NOTE, has_grant
from allowminer.commands.review_proposals.run import (
    MergeOptions,
    MergeResult,
    review_proposal_files,
)
from allowminer.team.recording import EntryChoice, build_choice_changes
from allowminer.workspace import Workspace
lazy from allowminer.cli import picker
lazy from allowminer.cli.review.dialog import ReviewPicker


def review_proposals(root: str, options: MergeOptions, consent: Consent) -> None:
    merge = review_proposal_files(Workspace(root), options)
    for name, newer in merge.superseded:
        print_warning(f"{name} has the same author as {newer}, so only {newer} counts.")
    has_rows = merge.entries or merge.hook_bypasses
    if consent.should_prompt and has_rows and not options.has_named_entries:
        print_blocks(views.build_context_blocks(merge))
        _select_and_write(merge, options.reason, consent)
        return
    blocks = views.build_merge_blocks(merge)
    if options.has_named_entries:
        blocks = views.build_new_guard_blocks(merge.choices, merge.team)
    print_report(Report(blocks, partial(views.serialize_merge, merge)), consent.output_format)
    _write_choices(merge, merge.choices, consent)


def _select_and_write(merge: MergeResult, reason: str, consent: Consent) -> None:
    """Ask for the choices and write them. Esc at a later prompt reopens the list unchanged."""
    entry_picker = ReviewPicker(merge, reason)

    def write_selected() -> None:
        choices = entry_picker.collect_choices()
        print_blocks(views.build_new_guard_blocks(choices, merge.team))
        _write_choices(merge, choices, consent)

    picker.run_dialog_steps(entry_picker.select_entries, write_selected)


def _write_choices(merge: MergeResult, choices: Sequence[EntryChoice], consent: Consent) -> None:
    for choice in choices:
        if choice.answer != "declined" or choice.is_removal:
            continue
        if covering := merge.team.find_covering_entry(choice.offer.entry):
            print_warning(f"Declining removes nothing: the team file still has {covering.text}.")
    changes = build_choice_changes(choices, merge.team)
    if not changes:
        consent.print_status("Nothing to write.")
    elif confirm_and_write(changes, "review", merge.team.directory, consent):
        consent.print_status("Commit the change to share it.")
        if has_grant(choice.offer.entry for choice in choices if choice.answer == "accepted"):
            consent.print_status(ADOPTION_NOTE)
