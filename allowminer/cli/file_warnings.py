"""Warnings about settings files that exist but that the client does not apply."""

from collections.abc import Iterable

from allowminer.claude_code.settings.trust import find_untrusted_files
from allowminer.cli.render.terminal import print_warning, shorten_path
from allowminer.workspace import Workspace


def warn_about_invalid_files(
    workspace: Workspace, other_directories: Iterable[str] = (), *, with_project: bool = False
) -> None:
    """Print the path and the invalid keys of each settings file that fails validation.

    `with_project` keeps the project's directory in the path.
    """
    root = "" if with_project else workspace.root
    reasons_by_path = {}
    for directory in (workspace.session_directory, *sorted(other_directories)):
        for file in workspace.assume_directory(directory).settings.skipped_files:
            reasons_by_path[file.source.path] = file.skip_reason
    for path, reason in reasons_by_path.items():
        print_warning(f"{shorten_path(path, root)} is invalid. {reason}")


def warn_about_inactive_files(
    workspace: Workspace, other_directories: Iterable[str] = (), *, with_project: bool = False
) -> None:
    warn_about_invalid_files(workspace, other_directories, with_project=with_project)
    root = "" if with_project else workspace.root
    for file in find_untrusted_files(workspace.settings):
        print_warning(
            f"The allow rules in {shorten_path(file.source.path, root)} are not in force "
            "until you accept Claude Code's trust dialog for this project."
        )
