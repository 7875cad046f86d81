"""The command group, and the handler that distinguishes expected errors from bugs."""

import errno
import gc
import os
import sys
from importlib import import_module

import click

from allowminer import __version__
from allowminer.cli import streams
from allowminer.errors import UserError
from allowminer.parallel import share_workers
lazy from allowminer.cli.render.terminal import print_warning

# Each key is a subpackage with a command of the same name. It is imported only when it runs, so
# that --help is fast.
COMMAND_SUMMARIES = {
    "suggest": "Pick what Claude may do without asking. Start here.",
    "explain": "Say whether a command would prompt, and why.",
    "prune": "Remove rules that do nothing.",
    "audit": "Show what your rules let through, and fix the dangerous ones.",
    "stats": "Show where your prompts come from.",
    "propose": "Take rules to your team.",
    "review": "Judge teammates' proposals, or a change to the team file.",
    "allow": "Let one command run without a prompt.",
    "grants": "List, add, revoke or adopt what the hook may approve.",
    "hook": "Check, install or remove the hook that approves safe commands.",
    "undo": "Take back the last write.",
    "notice": "Print the plugin's weekly notice, if one is due.",
}


class _LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMAND_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMAND_SUMMARIES:
            return None
        module = import_module(f"allowminer.cli.{cmd_name}.command")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which here means findings
            streams.redirect_to_devnull(sys.stdout)
            return 2

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMAND_SUMMARIES.items()))


@click.group(
    cls=_LazyCommandGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Example: allowminer suggest",
)
@click.version_option(__version__, message="allowminer %(version)s")
def cli() -> None:
    """Remove Claude Code's prompts for safe commands, and keep those for dangerous ones.

    Exit codes: 0 done, 1 findings, 2 could not run.
    """


def main() -> None:
    # Histories are many small objects with no cycles. Scanning them would take a third of the time.
    gc.disable()
    streams.prepare_streams()
    try:
        exit_code = run_cli(sys.argv[1:])
    except OSError:  # not even the error message could be written
        exit_code = 2
    if not streams.flush_streams():
        exit_code = 2
    gc.freeze()  # or the interpreter would scan everything again at exit
    sys.exit(exit_code)


def run_cli(arguments: list[str]) -> int:
    # An old client drops the arguments of the hook, and blocks the call on exit code 2.
    arguments = arguments or ["--help"]
    try:
        with share_workers():
            exit_code = cli.main(arguments, "allowminer", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort, KeyboardInterrupt:
        click.echo("Cancelled.", err=True)
        return 130
    except Exception as error:
        if os.environ.get("ALLOWMINER_DEBUG") and not isinstance(error, UserError):
            raise
        _report_error(error)
        return 2
    return exit_code if isinstance(exit_code, int) else 0


def _report_error(error: Exception) -> None:
    if isinstance(error, OSError) and error.errno == errno.ENOSPC and error.filename is None:
        print_warning(f"Error: Cannot write the output: {error.strerror}.")
    elif isinstance(error, UserError | OSError):
        print_warning(f"Error: {error}")
    else:
        print_warning(f"allowminer has a bug: {error!r}. Set ALLOWMINER_DEBUG=1 to see where.")
