from collections.abc import Sequence
from functools import cache, partial

import click

from allowminer.claude_code.rules import Scope
from allowminer.cli import options
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Report
from allowminer.cli.render.terminal import print_warning, report_progress, shorten_path
lazy from allowminer.cli.file_warnings import warn_about_inactive_files
lazy from allowminer.cli.project_loader import LoadedProject, load_project_and_others, load_projects
lazy from allowminer.cli.rule_views import warn_about_unknown_values
lazy from allowminer.cli.suggest import json_output, messages, views
lazy from allowminer.cli.suggest.dialog import SuggestDialog
lazy from allowminer.commands.suggest.plan import SuggestPlan
lazy from allowminer.commands.suggest.projects import build_changes_by_plan
lazy from allowminer.commands.suggest.run import SuggestOptions, plan_suggestions_for_projects
lazy from allowminer.hook.installation import get_cache_warning
lazy from allowminer.workspace import Workspace


@click.command(epilog="Example: allowminer suggest --since 7d --hook")
@options.project
@options.all_projects
@options.transcripts
@options.since
@options.scope(
    None, "The settings file to write. Default: local. With the hook, user is for every project."
)
@click.option("--hook", is_flag=True, help="Install the hook, with grants in place of Bash rules.")
@click.option(
    "--optional",
    is_flag=True,
    help="With the hook, also select the optional grants, such as pushing your branches.",
)
@click.option(
    "--safeguards",
    is_flag=True,
    help="With the hook, ask before data is lost or a secret gets out, in every mode.",
)
@options.output_format()
@options.dry_run
@options.yes
def suggest(
    root: str,
    *,
    all_projects: bool,
    transcripts: tuple[str, ...],
    since: float | None,
    scope: Scope | None,
    hook: bool,
    optional: bool,
    safeguards: bool,
    output_format: str,
    dry_run: bool,
    yes: bool,
) -> None:
    """Pick what Claude may do without asking, from what your past sessions needed.

    It writes allow rules, or with --hook it installs a hook that reads each Bash command and
    approves what you have granted. A project with no sessions gets the usual commands of its tools.
    """
    is_user_scope = scope == "user" and not all_projects

    @cache
    def load_histories(*, with_others: bool) -> list[LoadedProject]:
        if with_others:
            return load_project_and_others(root, transcripts=transcripts, since=since)
        return load_projects(
            root,
            all_projects=all_projects,
            transcripts=transcripts,
            since=since,
            require_rejections=scope in (None, "user"),
        )

    def build_plans(earlier_plans: Sequence[SuggestPlan], *, hook: bool) -> list[SuggestPlan]:
        """Return the plans. Grants for every project are judged by every project's history."""
        jobs: list[tuple[Workspace, SuggestOptions]] = []
        for project in load_histories(with_others=is_user_scope and hook):
            # `--scope` moves only the rules of the projects that the user asked about.
            project_scope = None if is_user_scope and jobs else scope
            job_options = SuggestOptions(
                project.history,
                project_scope,
                hook,
                optional,
                safeguards,
                shows_stops=output_format != "json",
            )
            jobs.append((project.workspace, job_options))
        with report_progress("Replaying calls") as update:
            return plan_suggestions_for_projects(jobs, update, earlier_plans)

    hook = hook or (is_user_scope and Workspace(root).hook_state.is_in_every_project)
    plans = build_plans((), hook=hook)
    has_hook = hook or any(plan.hook_scope for plan in plans)
    if optional and not has_hook:
        raise click.UsageError("--optional selects grants for the hook, so it needs --hook.")
    if safeguards and not has_hook:
        raise click.UsageError("--safeguards are part of the hook, so it needs --hook.")
    _warn_about_projects(load_histories(with_others=is_user_scope and hook), hook=hook)

    consent = Consent(yes, dry_run, output_format)
    write_plans = partial(_write_plans, root=root, consent=consent, all_projects=all_projects)
    if consent.should_prompt and any(plan.has_questions for plan in plans):
        SuggestDialog(plans, partial(build_plans, plans, hook=True)).run(write_plans)
        return
    get_json = partial(json_output.serialize_plans, plans, all_projects=all_projects)
    print_report(Report(views.build_suggest_blocks(plans), get_json), output_format)
    if output_format != "json":
        for plan in plans:
            warn_about_unknown_values(plan.rules, plan.workspace.analyzer)
    write_plans(plans)


def _warn_about_projects(projects: Sequence[LoadedProject], *, hook: bool) -> None:
    warnings = []
    for project in projects:
        workspace = project.workspace
        directories = {call.session_directory for call in project.history.calls}
        warn_about_inactive_files(workspace, directories, with_project=len(projects) > 1)
        state = workspace.hook_state
        if workspace.settings.is_managed_only:
            warnings.append(
                "Your organisation's managed settings allow only its own rules "
                "(allowManagedPermissionRulesOnly), so neither a rule nor the hook would work here."
            )
        elif (hook and state.is_forbidden) or (state.has_broken_program and not hook):
            prefix = f"{shorten_path(workspace.root)}: " if len(projects) > 1 else ""
            warnings.append(prefix + state.description)
    if not any(project.history.calls for project in projects):
        warnings.append(projects[0].describe_empty_history())
    for warning in dict.fromkeys(warnings):
        print_warning(warning)


def _write_plans(
    plans: Sequence[SuggestPlan], *, root: str, consent: Consent, all_projects: bool
) -> None:
    changes_by_plan, errors = build_changes_by_plan(plans)
    for error in errors:
        print_warning(error)
    plans = list(changes_by_plan)
    changes = [change for plan in plans for change in changes_by_plan[plan]]
    if consent.should_prompt and not any(plan.has_selection for plan in plans):
        consent.print_status("Nothing is selected.")
    is_user_hook = any(plan.hook_scope == "user" for plan in plans)
    label = "suggest --hook --scope user" if is_user_hook else "suggest"
    if all_projects:
        label = "suggest --all-projects"
    if not confirm_and_write(changes, label, root, consent, messages.describe_selection(plans)):
        return
    if any(plan.hook_scope for plan in plans) and (warning := get_cache_warning()):
        print_warning(warning)
    if any(plan.uncovered.total for plan in plans):
        consent.print_status(messages.describe_result(plans, "This"))
    for text in messages.describe_hook_reach(plans):
        consent.print_status(text)
    if any(plan.has_unrated_rules for plan in plans):
        flag = " --all-projects" if len(plans) > 1 else ""
        consent.print_status(
            f"`allowminer audit{flag}` shows whether the rules that you had before are safe."
        )
