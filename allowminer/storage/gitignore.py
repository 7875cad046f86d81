"""Exclusion of the local settings file from git. The client excludes only a file it created."""

import os
from contextlib import suppress
from pathlib import Path

from allowminer.git import runner, worktrees

_LOCAL_SETTINGS_NAME = "settings.local.json"
_NOT_IGNORED = 1  # the exit code of `git check-ignore`


def ignore_if_local(path: str) -> None:
    """Add `path` to `info/exclude` if it is a local settings file that git does not ignore."""
    if os.path.basename(path) != _LOCAL_SETTINGS_NAME:
        return
    directory = Path(path).parent.resolve()
    if (
        runner.run_git(
            str(directory), "check-ignore", "--quiet", "--no-index", _LOCAL_SETTINGS_NAME
        ).exit_code
        != _NOT_IGNORED
    ):
        return
    excludes = runner.run_git(str(directory), "rev-parse", "--git-path", "info/exclude")
    if not excludes.succeeded:
        return
    pattern = _LOCAL_SETTINGS_NAME
    if directory.name == ".claude":
        pattern = f"**/.claude/{_LOCAL_SETTINGS_NAME}"
    with suppress(OSError):  # a read-only .git is no reason to refuse the write
        _add_line(directory / excludes.text, pattern.encode())


def is_tracked(path: str, *, on_failure: bool = False) -> bool:
    """Return whether `path` is in git's index, which ignoring it later does not change.

    `on_failure` is the result if git fails inside a checkout.
    """
    directory, name = os.path.split(path)
    result = runner.run_git(directory, "ls-files", "--", name)
    if not result.succeeded and worktrees.find_checkout_root(directory):
        return on_failure
    return bool(result.stdout)


def _add_line(path: Path, line: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("ab+") as file:
        file.seek(0)
        content = file.read()
        if line in content.splitlines():
            return
        if content and not content.endswith(b"\n"):
            file.write(b"\n")
        file.write(line + b"\n")
