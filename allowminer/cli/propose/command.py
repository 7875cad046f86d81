from collections.abc import Sequence
from functools import partial

import click

from allowminer.cli import options
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.render.json_output import encode_json
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Report, Variants
from allowminer.cli.render.terminal import print_raw, print_warning, report_progress
lazy from allowminer.cli import picker
lazy from allowminer.cli.project_loader import load_projects
lazy from allowminer.cli.propose import views
lazy from allowminer.cli.propose.dialog import ProposePicker
lazy from allowminer.cli.rule_views import warn_about_unknown_values
lazy from allowminer.cli.team_views import format_entry_counts
lazy from allowminer.commands.propose.author import save_author_id
lazy from allowminer.commands.propose.run import ProposalDraft, ProposeOptions, draft_proposal
lazy from allowminer.mining.suggested_rule import SuggestedRule
lazy from allowminer.team.entries import TeamOffer
lazy from allowminer.team.proposal_file import (
    build_proposal_change,
    check_destination,
    encode_proposal,
)
lazy from allowminer.workspace import Workspace

STDOUT = "-"


@click.command(epilog="Example: allowminer propose --output my-rules.json")
@options.project
@options.transcripts
@options.since
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Write a proposal instead of the team file. With -, print it.",
)
@click.option(
    "--rule",
    "--grant",
    "entries",
    multiple=True,
    metavar="TEXT",
    help="Propose only this offered rule or grant. Repeatable.",
)
@click.option("--rules-only", is_flag=True, help="Propose no grants, although you use the hook.")
@click.option("--reason", default="", help="Why the team needs them.")
@options.output_format()
@options.dry_run
@options.yes
def propose(
    root: str,
    transcripts: tuple[str, ...],
    since: float | None,
    output: str | None,
    entries: tuple[str, ...],
    reason: str,
    output_format: str,
    *,
    rules_only: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Share your rules with your team, and your grants if you use the hook.

    It adds them to .claude/settings.json and .claude/allowminer-grants.json, and prints a
    description for the pull request. With --output it writes a proposal for `allowminer review`
    instead, which holds only rules, grants, counts and your reason.
    """
    if output == STDOUT:
        output_format = "json"  # stdout holds the proposal alone
    elif output:
        check_destination(output)
    elif yes and output_format == "table":
        output_format = "markdown"  # `propose --yes > description.md` holds the description alone
    consent = Consent(yes, dry_run, output_format)
    [project] = load_projects(root, all_projects=False, transcripts=transcripts, since=since)
    if not project.history.calls:
        print_warning(project.describe_empty_history())
    with report_progress("Replaying calls") as update_progress:
        draft = draft_proposal(
            Workspace(root),
            ProposeOptions(project.history, entries, reason.strip(), update_progress, rules_only),
        )
    if output == STDOUT or output_format == "markdown":
        warn_about_unknown_values(draft.offers, draft.team.rater.analyzer)
    if output == STDOUT:
        _print_proposal(draft, consent)
    elif consent.should_prompt and draft.offers:
        _select_and_write(draft, output, consent)
    else:
        blocks = [Variants(terminal=views.build_proposal_blocks(draft))]
        print_report(Report(blocks, partial(views.serialize_draft, draft)), output_format)
        _write_offers(draft, draft.filter_selected(draft.offers), output, "", consent)


def _select_and_write(draft: ProposalDraft, output: str | None, consent: Consent) -> None:
    """Write the entries that the user selects. Esc at a later prompt reopens the list unchanged."""
    offer_picker = ProposePicker(draft)

    def write_selected() -> None:
        selected = offer_picker.list_selected()
        risk_reason = "" if output else offer_picker.ask_risk_reason(selected)
        _write_offers(draft, selected, output, risk_reason, consent)

    picker.run_dialog_steps(offer_picker.select_offers, write_selected)


def _write_offers(
    draft: ProposalDraft,
    selected: Sequence[TeamOffer],
    output: str | None,
    risk_reason: str,
    consent: Consent,
) -> None:
    is_written = False
    if output:
        _write_proposal(draft, selected, output, consent)
    elif selected:
        changes = draft.build_team_changes(selected, risk_reason)
        is_written = confirm_and_write(changes, "propose", draft.team.directory, consent)
    elif draft.offers or not consent.is_terminal_format:
        consent.print_status(
            f"No {views.get_plural_noun(draft)} are selected, so the team file stays as it is."
        )

    rules = [offer for offer in selected if isinstance(offer, SuggestedRule)]
    if is_written and any(offer.origin == "saved rules" for offer in rules):
        consent.print_status("Once this is merged, `allowminer prune` clears your local copies.")
    description = Report(
        views.build_description_blocks(selected, draft.team, draft.reason or risk_reason)
    )
    if is_written and consent.is_terminal_format:
        print_raw("\nA description for the pull request:\n", bold=True)
        print_report(description, "markdown")
    elif selected and consent.output_format == "markdown":
        print_report(description, "markdown")


def _write_proposal(
    draft: ProposalDraft, selected: Sequence[TeamOffer], path: str, consent: Consent
) -> None:
    proposal = draft.build_proposal(selected)
    if not (proposal.rules or proposal.rejections or proposal.has_grants):
        consent.print_status(
            f"No {views.get_plural_noun(draft)} are selected, so there is no proposal to write."
        )
    elif confirm_and_write(
        [build_proposal_change(path, proposal)], "propose --output", draft.team.directory, consent
    ):
        save_author_id(proposal.author)
        counts = format_entry_counts(offer.entry for offer in selected)
        consent.print_status(f"It holds {counts}. Send it to whoever runs `allowminer review`.")


def _print_proposal(draft: ProposalDraft, consent: Consent) -> None:
    """Print the proposal as JSON. This changes no settings, so it needs no --yes."""
    proposal = draft.build_proposal(draft.filter_selected(draft.offers))
    # It holds no secret, and masking could misclassify the author's random id as one.
    print_raw(encode_json(encode_proposal(proposal)))
    if not consent.dry_run:
        save_author_id(proposal.author)
