import os
from functools import partial

import click

from allowminer.claude_code.rules import Scope
from allowminer.cli import options
from allowminer.cli.allow.views import print_grant_scope, print_plan
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.file_warnings import warn_about_inactive_files
from allowminer.cli.render.terminal import (
    is_interactive,
    print_paragraph,
    print_warning,
    shorten_path,
    truncate_text,
)
from allowminer.commands.allow.entry import plan_entry
from allowminer.commands.allow.plan import AllowOptions
from allowminer.commands.allow.tool_call import plan_call
from allowminer.commands.explain import SESSION_VARIABLE
from allowminer.errors import UserError
from allowminer.workspace import Workspace
lazy from allowminer.cli.allow import recent_views
lazy from allowminer.cli.picker import choose_item
lazy from allowminer.commands.allow.recent_prompts import (
    RecentPrompt,
    find_last_prompt,
    list_recent_prompts,
)


@click.command(
    epilog="Examples: allowminer allow --last; allowminer allow 'git push -u origin fix/cart'",
    context_settings={"allow_extra_args": True},
)
@click.argument("command", required=False)
@click.option("--last", is_flag=True, help="Take the latest call that prompted or was refused.")
@click.option(
    "--tool",
    metavar="NAME",
    help="The tool, if not Bash. COMMAND is then its path, URL or name.",
)
@options.scope(
    "local", "The file for a rule. A grant is for this project, or with `user` for every project."
)
@options.project
@click.option("--accept-risk", is_flag=True, help="Allow a dangerous command or rule.")
@click.option("--reason", metavar="TEXT", help="Why you accept the risk. `audit` shows it.")
@options.dry_run
@options.yes_to_diff
def allow(
    command: str | None,
    tool: str | None,
    scope: Scope,
    root: str,
    *,
    last: bool,
    accept_risk: bool,
    reason: str | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Write the narrowest rule or grant that lets COMMAND run without a prompt.

    Without COMMAND, pick one of the latest calls that prompted or were refused.

    COMMAND can also be a rule, such as 'Skill(review)', or a line of the hook's policy, such as
    push-branches. That entry is then checked and written as it is.
    """
    options.refuse_unquoted_command()
    reason = (reason or "").strip() or None
    if accept_risk != bool(reason):
        raise click.UsageError("--accept-risk and --reason TEXT go together.")
    has_call = command is not None or tool is not None
    if last and has_call:
        raise click.UsageError(
            "--last takes its call from the transcripts: give no COMMAND or --tool."
        )
    if yes and not last and not has_call:
        raise click.UsageError("--yes needs a COMMAND or --last.")
    allow_options = AllowOptions(
        command or "",
        options.resolve_cwd(root),
        reason,
        os.environ.get(SESSION_VARIABLE, ""),
        grant_scope="user" if scope == "user" else "project",
        scope=scope,
        tool=tool or "Bash",
    )
    workspace = Workspace(root, check_filesystem=True)
    if not has_call:
        prompt = _get_last_prompt(root) if last else _choose_prompt(root, allow_options)
        if prompt is None:
            return
        recent_views.print_prompt(prompt, root)
        workspace, allow_options = prompt.workspace, prompt.apply_to(allow_options)
    warn_about_inactive_files(workspace)
    if workspace.hook_state.has_broken_program:
        print_warning(workspace.hook_state.description)
    # A recorded command is never an entry: Claude could spell one as a rule or a policy line.
    can_be_entry = has_call and tool is None
    plan = plan_entry(workspace, allow_options) if can_be_entry else None
    plan = plan or plan_call(workspace, allow_options)
    print_plan(plan, root)
    if plan.grants and scope != "local":
        print_grant_scope(workspace, scope)
    confirm_and_write(plan.changes, "allow", root, Consent(yes, dry_run))


def _get_last_prompt(root: str) -> RecentPrompt:
    prompt = find_last_prompt(root)
    if prompt is None:
        raise UserError(
            f"No recent call in {shorten_path(root)} prompted or was refused. Run this in the "
            "session's project, add --project DIR, or give the command in quotes."
        )
    return prompt


def _choose_prompt(root: str, allow_options: AllowOptions) -> RecentPrompt | None:
    """Return the prompt that the user picks. With no terminal, list them and return None."""
    prompts = list_recent_prompts(root)
    describe = partial(recent_views.describe_prompt, options=allow_options)
    if not prompts:
        print_paragraph(f"No recent call in {shorten_path(root)} would prompt again.")
        return None
    if is_interactive():
        return choose_item("Which call should run without a prompt?", prompts, describe)
    for title, *details in map(describe, prompts):
        print_paragraph(truncate_text(title))
        for detail in details:
            print_paragraph(f"    {truncate_text(detail, 300)}")
    print_warning("Nothing was written. Pick a call in a terminal, or add --last or a COMMAND.")
    return None
