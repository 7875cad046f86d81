from functools import partial

import click

from allowminer.cli import options
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Report
from allowminer.cli.render.terminal import print_warning, report_progress
lazy from allowminer.cli.file_warnings import warn_about_inactive_files
lazy from allowminer.cli.project_loader import load_projects
lazy from allowminer.cli.stats import csv_output, json_output, sections
lazy from allowminer.commands.stats.run import StatsOptions, compute_stats, replay_projects


@click.command(epilog="Example: allowminer stats --all-projects --format html > stats.html")
@options.project
@options.all_projects
@options.transcripts
@options.since
@options.output_format("html", "csv")
@click.option("--full", is_flag=True, help="List every table and row, as JSON and HTML do.")
def stats(
    root: str,
    *,
    all_projects: bool,
    transcripts: tuple[str, ...],
    since: float | None,
    output_format: str,
    full: bool,
) -> None:
    """Show where your prompts come from, what would remove them, and which rules are in use.

    Each past call is judged by today's settings, in the permission mode that it ran in. Nothing is
    written.
    """
    projects = load_projects(root, all_projects=all_projects, transcripts=transcripts, since=since)
    if not all_projects:
        warn_about_inactive_files(projects[0].workspace)
    has_calls = any(project.history.calls for project in projects)
    if not has_calls and all_projects:
        print_warning("No calls in this period. Try --since all.")
    elif not has_calls:
        print_warning(projects[0].describe_empty_history())
    inputs = [(project.workspace, StatsOptions(project.history)) for project in projects]
    if output_format == "csv":
        with report_progress("Replaying calls") as update:
            replays = replay_projects(inputs, update)
        csv_output.print_calls(replays)
        return
    with report_progress("Replaying calls") as update:
        result = compute_stats(inputs, update)
    if result.backup_error:
        print_warning(f"The change since the last suggest is left out. {result.backup_error}")

    get_json = partial(json_output.serialize_stats, result, since)
    blocks = sections.build_sections(result, is_brief=output_format == "table" and not full)
    report = Report(blocks, get_json, title="allowminer stats")
    print_report(report, output_format, full=full)
