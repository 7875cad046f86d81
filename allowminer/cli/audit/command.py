"""`allowminer audit`."""

from functools import partial
from itertools import chain

import click

from allowminer.catalog.risk import RISKS, Risk
from allowminer.cli import options
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.render.output import print_blocks, print_report
from allowminer.cli.render.report import Report
from allowminer.cli.render.terminal import (
    pluralize_count,
    print_raw,
    print_warning,
    report_progress,
)
lazy from allowminer.claude_code.rules import Scope
lazy from allowminer.cli.audit import fix_views, views
lazy from allowminer.cli.audit.json_output import serialize_audits
lazy from allowminer.cli.project_loader import load_projects, load_projects_without_history
lazy from allowminer.commands.audit.run import (
    AuditOptions,
    AuditResult,
    audit_project,
    audit_projects,
)


@click.command(epilog="Example: allowminer audit --scope project --fail-on dangerous")
@options.project
@options.all_projects
@options.transcripts
@options.since
@options.scope(
    None, "Audit only this file. Default: all, and --fix preselects changes to the local one."
)
@click.option("--fix", is_flag=True, help="Offer a fix for each risky rule, and protective rules.")
@click.option(
    "--hook",
    is_flag=True,
    help="With --fix, install the hook and replace the rules that grants can replace.",
)
@click.option(
    "--fail-on",
    type=click.Choice(RISKS),
    help="Exit with 1 if a rule or problem has at least this risk.",
)
@options.output_format()
@options.dry_run
@options.yes
def audit(
    root: str,
    *,
    all_projects: bool,
    transcripts: tuple[str, ...],
    since: float | None,
    scope: Scope | None,
    fix: bool,
    hook: bool,
    fail_on: Risk | None,
    output_format: str,
    dry_run: bool,
    yes: bool,
) -> int:
    """Show the worst that each of your rules lets through, and what else is wrong in the files.

    Only --fix writes, and only after showing the diff.
    """
    if (yes or dry_run) and not fix:
        raise click.UsageError("--yes and --dry-run go with --fix.")
    if hook and not fix:
        raise click.UsageError("--hook goes with --fix.")
    if hook and scope == "user":
        raise click.UsageError("--hook replaces a project's rules, so it cannot take --scope user.")
    if fix or transcripts or options.get_also_directories():
        projects = load_projects(
            root, all_projects=all_projects, transcripts=transcripts, since=since
        )
    else:
        projects = load_projects_without_history(root, all_projects=all_projects)
    with report_progress("Replaying calls") as update_progress:
        audit_options = AuditOptions(
            scope=scope, should_fix=fix, use_hook=hook, progress=update_progress
        )
        if all_projects:
            audits = audit_projects(
                {project.workspace: project.history for project in projects}, audit_options
            )
        else:
            audits = [
                audit_project(project.workspace, audit_options._replace(history=project.history))
                for project in projects
            ]
    if fix and not all_projects and not projects[0].history.calls:
        print_warning(
            "There is no history to go by, so a wide rule is narrowed to everyday safe "
            "commands. To read older sessions, add --since all."
        )

    consent = Consent(yes, dry_run, output_format)
    if consent.should_prompt and fix:
        _run_interactive_fixes(audits, consent, all_projects=all_projects)
    else:
        _report_and_write_fixes(audits, root, consent, all_projects=all_projects)

    failure_count = sum(result.count_failures(fail_on) for result in audits)
    if failure_count and fail_on:
        consent.print_status(f"Failed: {failure_count:,} with risk {fail_on} or worse.")
    elif failure_count:
        consent.print_status(
            "Failed: a settings file is invalid, so Claude Code skips all or most of it."
        )
    return int(bool(failure_count))


def _run_interactive_fixes(
    audits: list[AuditResult], consent: Consent, *, all_projects: bool
) -> None:
    for index, audit in enumerate(audits):
        if index:
            print_raw()
        print_blocks(views.build_audit_blocks(audit, with_heading=all_projects))
        if fixes := audit.fixes:
            if audit.hook_offer and fix_views.ask_for_hook(audit.hook_offer):
                fixes = audit.hook_offer.build_fixes()
            fix_views.select_and_write_fixes(fixes, audit.workspace.session_directory, consent)


def _report_and_write_fixes(
    audits: list[AuditResult], root: str, consent: Consent, *, all_projects: bool
) -> None:
    """Print the report of `audits`, and write their preselected fixes if `consent` permits."""
    plans = []
    blocks = []
    for audit in audits:
        blocks.append(views.build_audit_blocks(audit, with_heading=all_projects))
        if fixes := audit.fixes:
            plans.append(fixes.plan_changes(fixes.preselected))
            blocks.append(
                fix_views.build_preselected_blocks(
                    fixes, plans[-1], audit.workspace.session_directory
                )
            )
        if audit.hook_offer:
            blocks.append(fix_views.build_hook_offer_blocks(audit.hook_offer))
    get_json = partial(serialize_audits, audits, all_projects=all_projects)
    print_report(Report(chain(*blocks), get_json), consent.output_format)
    changes = [change for plan in plans for change in plan.changes]
    new_prompt_count = sum(len(plan.new_prompts) for plan in plans)
    is_written = confirm_and_write(changes, fix_views.UNDO_LABEL, root, consent)
    if is_written and new_prompt_count:
        consent.print_status(
            f"As listed above, {pluralize_count(new_prompt_count, 'past call')} would now prompt."
        )
    if is_written and any(audit.hook_offer for audit in audits):
        consent.print_status(
            "To replace rules and guards with the hook's grants instead, run `allowminer undo` "
            "and then `allowminer audit --fix --hook`."
        )
