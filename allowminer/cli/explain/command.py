import json
import os
import sys
from functools import cache, partial
from typing import Any

import click

from allowminer.claude_code.permissions.decision import MODES, Mode
from allowminer.claude_code.rules import SHELL_TOOLS, Verdict
from allowminer.cli import options
from allowminer.cli.explain import views
from allowminer.cli.file_warnings import warn_about_inactive_files
from allowminer.cli.render.json_output import print_json
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Report
from allowminer.commands.explain import SESSION_VARIABLE, Explainer, ExplainOptions
from allowminer.errors import UserError
from allowminer.workspace import Workspace

_SUBJECT_KEYS = ("command", "file_path", "notebook_path", "path", "url", "skill")


@click.command(
    epilog="Example: allowminer explain 'cd web && git status'",
    context_settings={"allow_extra_args": True},
)
@click.argument("command", required=False)
@click.option(
    "--project",
    "start",
    type=click.Path(exists=True, file_okay=False),
    help="The folder that the session starts in. Default: the working directory.",
)
@click.option(
    "--tool",
    default="Bash",
    show_default=True,
    help="The tool. For Read, WebFetch and the like, COMMAND is the path, URL or name.",
)
@click.option(
    "--mode", type=click.Choice(MODES), help="The permission mode. Default: that of the settings."
)
@click.option("--outside-sandbox", is_flag=True, help="Judge it as a retry outside the sandbox.")
@click.option(
    "--session",
    metavar="ID",
    default="",
    envvar=SESSION_VARIABLE,
    show_envvar=True,
    help="The session that makes the call. The hook approves only that session's scratchpad.",
)
@click.option(
    "--batch",
    is_flag=True,
    help='Read JSON lines of {"command": …} on stdin, and answer each with one line.',
)
@click.option(
    "--expect",
    type=click.Choice(["allow", "ask", "deny"]),
    help="Exit with 1 on any other verdict.",
)
@options.output_format()
def explain(
    command: str | None,
    start: str | None,
    tool: str,
    mode: Mode | None,
    *,
    outside_sandbox: bool,
    session: str,
    batch: bool,
    expect: Verdict | None,
    output_format: str,
) -> int:
    """Say whether COMMAND would prompt, part by part, with the deciding rule and the fix.

    Nothing is run. It cannot know what other hooks or auto mode's classifier would decide.
    """
    options.refuse_unquoted_command()
    needs_command = tool in SHELL_TOOLS and not batch
    if (batch and command is not None) or (needs_command and command is None):
        raise click.UsageError("Give one COMMAND, in quotes, or --batch.")
    workspace = Workspace(os.path.abspath(start or "."), check_filesystem=True)
    if mode:
        workspace = workspace.assume_mode(mode)
    warn_about_inactive_files(workspace)
    cwd = options.resolve_cwd(workspace.session_directory)
    call = ExplainOptions(tool, command or "", cwd, outside_sandbox, session)
    if batch:
        return _explain_batch(workspace, call, expect)

    explanation = Explainer(workspace).explain(call)
    blocks = views.build_explanation_blocks(explanation, call.subject, workspace)
    print_report(
        Report(blocks, partial(views.serialize_explanation, explanation, call.subject)),
        output_format,
    )
    return int(expect is not None and explanation.verdict != expect)


def _explain_batch(workspace: Workspace, defaults: ExplainOptions, expect: Verdict | None) -> int:
    """Print a JSON line for each line of stdin, and return the exit code.

    An invalid line gets an error result, so that input and output lines correspond.
    """

    @cache
    def get_explainer(session_directory: str) -> Explainer:
        directory = os.path.normpath(os.path.join(workspace.session_directory, session_directory))
        return Explainer(workspace.assume_directory(directory))

    verdicts = set()
    for line in filter(bytes.strip, sys.stdin.buffer):
        try:
            session_directory, call = _parse_batch_line(line, defaults)
            result = views.serialize_explanation(
                get_explainer(session_directory).explain(call), call.subject
            )
        except (ValueError, RecursionError, UserError) as error:
            message = f"This line is not a JSON object with a command: {error}"
            result = {"verdict": "error", "parts": [], "error": message}
        print_json(result, indent=0)
        verdicts.add(result["verdict"])
    if "error" in verdicts:
        return 2
    return int(expect is not None and bool(verdicts - {expect}))


def _parse_batch_line(line: bytes, defaults: ExplainOptions) -> tuple[str, ExplainOptions]:
    """Return the session directory in `line`, or "", and its call, completed from `defaults`."""
    request = json.loads(line)
    if not isinstance(request, dict) or not isinstance(request.get("input", {}), dict):
        raise UserError("it is not an object")
    fields: dict[str, Any] = {**request.get("input", {}), **request}
    tool = request.get("tool", defaults.tool)
    session_directory = request.get("start", "")
    cwd = request.get("cwd", "" if session_directory else defaults.cwd)
    subjects = [fields[key] for key in _SUBJECT_KEYS if key in fields]
    if not subjects and tool != "Bash":
        subjects = [""]
    if not subjects or not all(
        isinstance(text, str) for text in (tool, session_directory, cwd, subjects[0])
    ):
        raise UserError('it needs a "command" that is a string')
    outside_sandbox = fields.get("dangerouslyDisableSandbox", defaults.outside_sandbox) is True
    session = str(request.get("session", defaults.session))
    return session_directory, ExplainOptions(tool, subjects[0], cwd, outside_sandbox, session)
