import click

from allowminer.cli import options
from allowminer.cli.confirmation import Consent
lazy from allowminer.cli.review.diff import review_change
lazy from allowminer.cli.review.proposals import review_proposals
lazy from allowminer.commands.review_proposals.run import MergeOptions

_EXAMPLES = """\b
Example: allowminer review proposals/*.json
Example: allowminer review --base origin/main"""


@click.command(epilog=_EXAMPLES)
@click.argument("files", nargs=-1, type=click.Path())
@click.option("--base", metavar="REF", help="Judge the changes to the settings since this git ref.")
@click.option(
    "--accept",
    multiple=True,
    metavar="RULE",
    help="Accept this rule or grant, or this finding of --base. Repeatable.",
)
@click.option(
    "--decline",
    multiple=True,
    metavar="RULE",
    help="Decline this rule or grant for good. Repeatable.",
)
@click.option(
    "--narrow",
    multiple=True,
    nargs=2,
    metavar="RULE NARROWER",
    help="Accept a narrower rule instead.",
)
@click.option(
    "--replace",
    multiple=True,
    metavar="RULE",
    help="Exchange this rule for the grants that cover its safe uses. Repeatable.",
)
@click.option(
    "--reason", default="", help="The reason to record. With --base alone: for all that fails."
)
@click.option(
    "--min-people",
    type=click.IntRange(min=1),
    metavar="N",
    help="Preselect what this many people ask for. Default: 2, or 1 for one proposal.",
)
@options.project
@options.transcripts
@options.since
@options.output_format("sarif")
@options.dry_run
@options.yes
def review(
    files: tuple[str, ...],
    base: str | None,
    accept: tuple[str, ...],
    decline: tuple[str, ...],
    narrow: tuple[tuple[str, str], ...],
    replace: tuple[str, ...],
    reason: str,
    min_people: int | None,
    root: str,
    transcripts: tuple[str, ...],
    since: float | None,
    output_format: str,
    *,
    dry_run: bool,
    yes: bool,
) -> int:
    """Merge teammates' proposals into the team file, or judge a change to the settings.

    With FILES, you accept, narrow or decline each proposed rule and grant. --yes accepts those
    that are preselected, which are never above `project` risk. With --accept, --narrow, --replace
    or --decline, only those that you name are decided.

    With --base, it exits with 1 if the change adds a rule or grant above `project` risk, weakens a
    protection, or runs code on teammates' machines, unless the team has recorded a reason.
    """
    consent = Consent(yes, dry_run, output_format)
    reason = reason.strip()
    if base is not None:
        if files or decline or narrow or replace or min_people:
            raise click.UsageError(
                "--base cannot go with proposal files, --decline, --narrow, --replace"
                " or --min-people."
            )
        if accept and not reason:
            raise click.UsageError("With --base, --accept needs a --reason.")
        return review_change(root, base, accept, reason, transcripts, since, consent)

    if not (files or accept or decline or narrow or replace):
        raise click.UsageError("Give some proposal files, or --base REF.")
    if output_format == "sarif" or transcripts:
        raise click.UsageError("--format sarif and --transcripts need --base.")
    review_proposals(
        root, MergeOptions(files, accept, decline, narrow, reason, min_people, replace), consent
    )
    return 0
