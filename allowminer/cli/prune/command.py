"""`allowminer prune`."""

from functools import partial

import click

from allowminer.cli import options
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Blocks, Report
from allowminer.cli.render.terminal import pluralize_count, report_progress
lazy from allowminer.claude_code.rules import Scope
lazy from allowminer.cleanup.findings import (
    Finding,
    plan_finding_changes,
    select_applicable_findings,
)
lazy from allowminer.cli import finding_views
lazy from allowminer.cli.project_loader import load_projects
lazy from allowminer.cli.prune import views
lazy from allowminer.commands.prune.run import prune_projects


@click.command(epilog="Example: allowminer prune --scope project --check")
@options.project
@options.all_projects
@options.transcripts
@options.since
@options.scope("local", "Which settings files to prune.")
@click.option(
    "--check", is_flag=True, help="Write nothing, and exit with 1 if there is something to remove."
)
@options.output_format()
@options.dry_run
@options.yes
def prune(
    root: str,
    *,
    all_projects: bool,
    transcripts: tuple[str, ...],
    since: float | None,
    scope: Scope,
    check: bool,
    output_format: str,
    dry_run: bool,
    yes: bool,
) -> int:
    """Remove rules that do nothing: dead ones, duplicates, covered rules and one-offs.

    What is preselected allows nothing new and weakens no ask or deny rule. In a terminal you can
    also choose rules that may be of no more use.
    """
    if check and yes:
        raise click.UsageError("--check writes nothing, so it cannot go with --yes.")
    projects = load_projects(root, all_projects=all_projects, transcripts=transcripts, since=since)
    with report_progress("Replaying calls") as update:
        histories = {project.workspace: project.history for project in projects}
        results = prune_projects(histories, scope, update, all_projects=all_projects)
    display_root = "" if all_projects else root

    consent = Consent(yes, dry_run or check, output_format)
    files = [pruned for _, files in results for pruned in files]

    def build_blocks() -> Blocks:
        for pruned in files:
            if not consent.should_prompt:
                yield from views.build_preselected_blocks(pruned, display_root)
            if not consent.should_prompt and not check:
                yield from views.build_unselected_blocks(pruned, display_root)
            yield from views.build_summary_blocks(pruned, display_root)

    print_report(Report(build_blocks(), partial(views.serialize_results, results)), output_format)
    if check:
        return int(any(pruned.removable_count for pruned in files))

    label = "prune --all-projects" if all_projects else "prune"

    def write_selected(findings: list[Finding]) -> None:
        applicable = select_applicable_findings(findings)
        retained_count = sum(finding.selected for finding in findings) - len(applicable)
        if retained_count:
            consent.print_status(
                f"Keeping {pluralize_count(retained_count, 'rule')}, because the rule that "
                "covers it goes."
            )
        confirm_and_write(plan_finding_changes(applicable), label, root, consent)

    findings = [finding for pruned in files for finding in pruned.findings]
    if consent.should_prompt:
        question = "Which rules should go or change?"
        finding_views.select_findings(
            question, findings, views.HEADINGS, display_root, write_selected
        )
    else:
        write_selected(findings)
    return 0
