"""The flags that commands share."""

import os
import re
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from allowminer.git import worktrees
from allowminer.path_utils import is_subpath, to_posix_path


def _resolve_root(
    _context: click.Context, _parameter: click.Parameter, directory: str | None
) -> str:
    return os.path.abspath(directory) if directory else worktrees.find_project_root(os.getcwd())


def _parse_since(_context: click.Context, _parameter: click.Parameter, text: str) -> float | None:
    if text == "all":
        return None
    if match := re.fullmatch(r"(\d{1,5})([hdw])", text):
        return time.time() - int(match[1]) * {"h": 3600, "d": 86400, "w": 604800}[match[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError, OverflowError:
        raise click.BadParameter(
            "give a span such as 7d, a date such as 2027-01-31, or all."
        ) from None


def _store_also_directories(
    context: click.Context, _parameter: click.Parameter, directories: object
) -> None:
    context.meta["also"] = directories


project = click.option(
    "--project",
    "root",
    type=click.Path(exists=True, file_okay=False),
    callback=_resolve_root,
    help="The project. Default: the repository around the working directory.",
)
all_projects = click.option(
    "--all-projects", is_flag=True, help="Every project that has transcripts."
)
_transcripts = click.option(
    "--transcripts",
    multiple=True,
    type=click.Path(),
    help="A file or folder to take as this project's history. Repeatable.",
)
_also = click.option(
    "--also",
    multiple=True,
    metavar="FOLDER",
    expose_value=False,
    callback=_store_also_directories,
    help="Add the sessions that started in another folder of this project. Repeatable.",
)
since = click.option(
    "--since",
    default="30d",
    show_default=True,
    callback=_parse_since,
    metavar="7d|DATE|all",
    help="How far back to read.",
)
dry_run = click.option("--dry-run", is_flag=True, help="Show the diff and write nothing.")
yes = click.option("--yes", "-y", is_flag=True, help="Write what is preselected, without asking.")
yes_to_diff = click.option("--yes", "-y", is_flag=True, help="Write without asking.")


def transcripts[Decorated: Callable[..., Any]](command: Decorated) -> Decorated:
    """Add `--transcripts` and `--also` to `command`."""
    return _transcripts(_also(command))


def get_also_directories() -> tuple[str, ...]:
    """Return the values of `--also`, which is not passed to the command function."""
    context = click.get_current_context(silent=True)
    return context.meta.get("also", ()) if context else ()


def resolve_cwd(root: str) -> str:
    """Return the working directory if it is within `root`, or else `root`."""
    cwd = os.getcwd()
    return cwd if is_subpath(to_posix_path(cwd), to_posix_path(root)) else root


def refuse_unquoted_command() -> None:
    """Raise `UsageError` if there are extra arguments. The command needs `allow_extra_args`."""
    context = click.get_current_context()
    if context.args:
        raise click.UsageError(
            f"Put the whole command in quotes, as in: {context.command_path} 'git status'"
        )


def output_format[Decorated: Callable[..., Any]](
    *extra_formats: str,
) -> Callable[[Decorated], Decorated]:
    choices = click.Choice(["table", "json", "markdown", *extra_formats])
    return click.option(
        "--format",
        "output_format",
        type=choices,
        default="table",
        show_default=True,
        help="How to print.",
    )


def scope[Decorated: Callable[..., Any]](
    default: str | None, help_text: str
) -> Callable[[Decorated], Decorated]:
    choices = click.Choice(["local", "project", "user"])
    help_text += " `local` is yours in this project, and `project` is the team's committed file."
    return click.option(
        "--scope", type=choices, default=default, show_default=bool(default), help=help_text
    )
