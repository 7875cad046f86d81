from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import click

from allowminer.cli import options
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.render.json_output import Json
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Block, Report
from allowminer.cli.render.terminal import print_paragraph, print_warning, report_progress
from allowminer.errors import UserError
lazy from allowminer.cli import picker
lazy from allowminer.cli.file_warnings import warn_about_invalid_files
lazy from allowminer.cli.grants import dialog, views
lazy from allowminer.cli.project_loader import load_projects
lazy from allowminer.cli.rule_views import serialize_grant
lazy from allowminer.commands.allow.policy_lines import plan_policy_lines
lazy from allowminer.commands.grants.adopt import PERSONAL_SCOPES, Adoption, AdoptOptions
lazy from allowminer.commands.grants.lines import StoredLine, list_stored_lines
lazy from allowminer.commands.grants.listing import list_lines
lazy from allowminer.commands.grants.removal import find_named_line, plan_removal
lazy from allowminer.commands.grants.usage import MAX_RECENT_CALLS, count_approvals
lazy from allowminer.hook.installation import get_cache_warning
lazy from allowminer.storage.editor import FileChange
lazy from allowminer.team.grant_changes import GrantScope
lazy from allowminer.workspace import Workspace


def _scope_option[Decorated: Callable[..., Any]](
    default: str | None, help_text: str, choices: Sequence[str] = ("user", "project", "team")
) -> Callable[[Decorated], Decorated]:
    return click.option(
        "--scope",
        type=click.Choice(choices),
        default=default,
        show_default=bool(default),
        help=help_text,
    )


def _writing_options[Decorated: Callable[..., Any]](command: Decorated) -> Decorated:
    return options.project(options.output_format()(options.dry_run(command)))


@click.group(epilog="Example: allowminer grants list")
def grants() -> None:
    """List, add, remove and adopt the hook's grants, limits and safeguards.

    A line holds for you in one project (scope project), or for you in every project (user), or is
    committed for your team (team). A team's grant takes effect only after you adopt it.
    """


@grants.command("list", epilog="Example: allowminer grants list --since 7d")
@_scope_option(None, "List only this scope.")
@options.project
@options.transcripts
@options.since
@click.option("--full", is_flag=True, help="Count every call of the period, not only the latest.")
@options.output_format()
def list_grants(
    scope: GrantScope | None,
    root: str,
    *,
    transcripts: tuple[str, ...],
    since: float | None,
    full: bool,
    output_format: str,
) -> None:
    """Show each line, its scope, and the calls that it approved."""
    workspace = _load_workspace(root)
    listing = list_lines(workspace, scope)
    [project] = load_projects(root, all_projects=False, transcripts=transcripts, since=since)
    with report_progress("Counting approvals") as update_progress:
        max_calls = None if full else MAX_RECENT_CALLS
        usage = count_approvals(
            project.workspace, project.history.calls, max_calls, update_progress
        )
    report = Report(
        views.build_listing_blocks(workspace, listing, usage, since),
        lambda: views.serialize_listing(workspace, listing, usage, since),
    )
    print_report(report, output_format)


@grants.command(epilog="Example: allowminer grants add --scope team 'never-push: release/*'")
@click.argument("lines", metavar="LINE...", nargs=-1, required=True)
@_scope_option("project", "Where to store the lines.")
@click.option("--accept-risk", is_flag=True, help="Add a line that is rated dangerous.")
@click.option(
    "--reason",
    metavar="TEXT",
    default="",
    help="Why. For the team, it is recorded beside the line.",
)
@_writing_options
@options.yes_to_diff
def add(
    lines: tuple[str, ...],
    scope: GrantScope,
    root: str,
    *,
    accept_risk: bool,
    reason: str,
    output_format: str,
    dry_run: bool,
    yes: bool,
) -> None:
    """Add grants, limits or safeguards. Put each LINE in quotes."""
    _refuse_unquoted_line(lines)
    workspace = _load_workspace(root)
    plan = plan_policy_lines(workspace, lines, scope, reason.strip(), accept_risk=accept_risk)
    _report_and_write(
        views.build_addition_blocks(plan, scope),
        {"scope": scope, "lines": list(map(serialize_grant, plan.grants))},
        plan.changes,
        root,
        Consent(yes, dry_run, output_format),
        plan.notes,
    )


@grants.command(epilog="Example: allowminer grants remove 'push-branches: origin'")
@click.argument("lines", metavar="[LINE]...", nargs=-1)
@_scope_option(None, "Where to remove them from. Default: project, or else user.")
@_writing_options
@options.yes_to_diff
def remove(
    lines: tuple[str, ...],
    scope: GrantScope | None,
    root: str,
    *,
    output_format: str,
    dry_run: bool,
    yes: bool,
) -> None:
    """Revoke lines. Without a LINE, pick them from a list."""
    _refuse_unquoted_line(lines)
    workspace = _load_workspace(root)
    consent = Consent(yes, dry_run, output_format)
    if scope == "team" and workspace.team_grants.error:
        raise UserError(workspace.team_grants.error)
    if lines:
        named_lines = [find_named_line(workspace.root, line, scope) for line in lines]
        _remove_lines(workspace, list(dict.fromkeys(named_lines)), consent)
        return
    if not Consent(yes, output_format=output_format).should_prompt:
        raise click.UsageError("Name the lines to remove. `allowminer grants list` shows them.")
    stored_lines = list_stored_lines(workspace.root, [scope] if scope else PERSONAL_SCOPES)
    if stored_lines:
        dialog.select_lines(stored_lines, partial(_remove_lines, workspace, consent=consent))
    else:
        print_paragraph(f"There are no lines in {views.SCOPE_TITLES[scope or 'project']}.")


def _remove_lines(workspace: Workspace, lines: Sequence[StoredLine], consent: Consent) -> None:
    plan = plan_removal(workspace, lines)
    records = [{"grant": line.text, "scope": line.scope} for line in lines]
    _report_and_write(
        views.build_removal_blocks(plan),
        {"lines": records},
        plan.changes,
        workspace.session_directory,
        consent,
        plan.notes,
    )


@grants.command(epilog="Example: allowminer grants adopt")
@click.argument("lines", metavar="[LINE]...", nargs=-1)
@_scope_option("project", "Where to copy the lines.", ("user", "project"))
@click.option(
    "--skip",
    multiple=True,
    metavar="LINE",
    help="Leave out this line, or keep a withdrawn one, and stop reporting it. Repeatable.",
)
@click.option("--accept-risk", is_flag=True, help="Also adopt lines that are rated dangerous.")
@_writing_options
@options.yes
def adopt(
    lines: tuple[str, ...],
    scope: GrantScope,
    root: str,
    *,
    skip: tuple[str, ...],
    accept_risk: bool,
    output_format: str,
    dry_run: bool,
    yes: bool,
) -> None:
    """Copy the team's lines to your policy, and install the hook.

    It also offers to drop the lines that the team has withdrawn. With a LINE, it adopts or drops
    only that one.
    """
    _refuse_unquoted_line(lines)
    adoption = Adoption(_load_workspace(root), AdoptOptions(scope, lines, skip, accept_risk))
    consent = Consent(yes, dry_run, output_format)
    warnings = views.list_adoption_warnings(adoption)
    for warning in warnings:
        print_warning(warning)
    offers = [offer for offer in adoption.offers if not offer.problem]
    if lines or not offers or not consent.should_prompt:
        _adopt_lines(adoption, consent)
        return
    picker.run_dialog_steps(
        partial(dialog.select_offers, offers, warnings), partial(_adopt_lines, adoption, consent)
    )


def _adopt_lines(adoption: Adoption, consent: Consent) -> None:
    blocks = [*views.build_adoption_blocks(adoption)] or [views.describe_no_offers(adoption)]
    if installation_note := views.describe_hook_installation(adoption):
        blocks.append(installation_note)
        if warning := get_cache_warning():
            print_warning(warning)
    root = adoption.workspace.session_directory
    _report_and_write(
        blocks, views.serialize_adoption(adoption), adoption.plan_changes(), root, consent
    )


def _load_workspace(root: str) -> Workspace:
    workspace = Workspace(root, check_filesystem=True).assume_mode("default")
    warn_about_invalid_files(workspace)
    return workspace


def _refuse_unquoted_line(lines: Sequence[str]) -> None:
    if any(line.endswith(":") for line in lines[:-1]):
        raise click.UsageError("Put each line in quotes, as in 'never-push: release/*'.")


def _report_and_write(
    blocks: Iterable[Block],
    json_report: Json,
    changes: Sequence[FileChange],
    root: str,
    consent: Consent,
    notes: Sequence[str] = (),
) -> None:
    """Print the report and write `changes`. `notes` come last, so that no diff displaces them."""
    if consent.output_format != "json":
        print_report(Report(blocks), consent.output_format)
    label = f"grants {click.get_current_context().info_name}"
    is_written = confirm_and_write(changes, label, root, consent)
    if consent.output_format == "json":
        json_report = {**json_report, "notes": notes, "written": is_written}
        print_report(Report((), lambda: json_report), "json")
    elif notes and (is_written or not changes or not consent.should_prompt):
        if changes:
            print_paragraph()
        print_report(Report(notes), consent.output_format)
