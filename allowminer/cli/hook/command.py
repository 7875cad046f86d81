from functools import partial

import click

from allowminer.claude_code.registered_hooks import find_files_with_hook
from allowminer.claude_code.rules import Scope
from allowminer.cli import options
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.file_warnings import warn_about_invalid_files
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Report
from allowminer.cli.render.terminal import print_paragraph, print_warning, shorten_path
from allowminer.hook import installation
from allowminer.workspace import Workspace
lazy from allowminer.cli.hook import views
lazy from allowminer.cli.project_loader import load_projects
lazy from allowminer.hook.log import list_hook_approvals, list_hook_stops
lazy from allowminer.hook.run import main
lazy from allowminer.hook.status import get_hook_status


@click.group(epilog="Example: allowminer hook status")
def hook() -> None:
    """Check, install or remove the hook that approves safe Bash commands.

    To set it up, run `allowminer suggest --hook`. That also lets you pick what it may approve.
    """


@hook.command(epilog="Example: allowminer hook install --scope user")
@options.project
@options.scope(None, "The settings file that registers the hook. Default: local.")
@options.dry_run
@options.yes_to_diff
def install(root: str, scope: Scope | None, *, dry_run: bool, yes: bool) -> None:
    """Register the hook, or repair its entry. Other hooks are left alone."""
    workspace = Workspace(root)
    state = workspace.hook_state
    if state.is_forbidden:
        print_paragraph(state.description)
    if state.is_forbidden and scope != "project":  # teammates may have other settings
        print_paragraph("Nothing was written.")
        return
    file = workspace.settings.get_file(scope or "local")
    changes = [installation.build_install_change(file)]
    if scope is None:  # a broken entry is repaired in the file that holds it
        changes = installation.plan_installation(workspace.settings) or changes
    workspace.settings.check_valid(change.path for change in changes)
    warn_about_invalid_files(workspace)
    if installation.has_current_entries(file):
        print_paragraph(f"The hook is already installed in {shorten_path(file.source.path, root)}.")
    if scope != "project" and (warning := installation.get_cache_warning()):
        print_warning(warning)
    is_written = confirm_and_write(changes, "hook install", root, Consent(yes, dry_run))
    if is_written and (state := Workspace(root).hook_state).has_broken_program:
        print_warning(state.description)
    if is_written and not workspace.personal_policy.grants:
        print_paragraph(views.NO_GRANTS_MESSAGE)


@hook.command(epilog="Example: allowminer hook uninstall --yes")
@options.project
@options.scope(None, "The settings file to take it from. Default: each that has it.")
@options.dry_run
@options.yes_to_diff
def uninstall(root: str, scope: Scope | None, *, dry_run: bool, yes: bool) -> None:
    """Remove the hook. Its policy is kept."""
    workspace = Workspace(root)
    warn_about_invalid_files(workspace)
    installed_files = find_files_with_hook(workspace.settings)
    scopes = [scope] if scope else ["local", "project", "user"]
    files = [file for file in installed_files if file.source.scope in scopes]
    if not files and scope:
        print_paragraph(f"The hook is not installed in the {scope} file.")
    elif not files and installed_files:
        print_paragraph(
            "The hook is installed in managed settings, which only your organisation can change."
        )
    elif not files:
        print_paragraph("The hook is not installed.")
    changes = [installation.build_uninstall_change(file) for file in files]
    confirm_and_write(changes, "hook uninstall", root, Consent(yes, dry_run))


@hook.command(epilog="Example: allowminer hook run < payload.json")
def run() -> None:
    """Answer one hook payload on stdin. Claude Code calls this."""
    main()


@hook.command(epilog="Example: allowminer hook status --format json")
@options.project
@options.output_format()
def status(root: str, output_format: str) -> None:
    """Say whether the hook works here, and what it may approve.

    Exits with 1 if it is installed and does not work, or if a line of its policy has no effect.
    """
    workspace = Workspace(root, check_filesystem=True).assume_mode("default")
    warn_about_invalid_files(workspace)
    hook_status = get_hook_status(workspace)
    blocks = views.build_status_blocks(hook_status, root)
    print_report(Report(blocks, partial(views.serialize_status, hook_status)), output_format)
    if hook_status.needs_attention:
        click.get_current_context().exit(1)


@hook.command(epilog="Example: allowminer hook log --since 7d")
@options.project
@options.all_projects
@options.transcripts
@options.since
@options.output_format()
def log(
    root: str,
    *,
    all_projects: bool,
    transcripts: tuple[str, ...],
    since: float | None,
    output_format: str,
) -> None:
    """List the calls that the hook approved or stopped.

    They come from the transcripts, which do not name the hook that approved a call. "In policy"
    says whether this one would approve it today.
    """
    approvals = []
    stops = []
    projects = load_projects(root, all_projects=all_projects, transcripts=transcripts, since=since)
    for project in projects:
        workspace, calls = project.workspace, project.history.calls
        stops += list_hook_stops(workspace, calls)
        approvals += [
            (project.root, *approval) for approval in list_hook_approvals(workspace, calls)
        ]
    print_report(views.build_log_report(approvals, stops), output_format)
