"""Detection of the worktrees created in a history, of which git has no record after removal."""

import posixpath
from collections.abc import Iterable, Iterator

from allowminer import config_paths
from allowminer.claude_code.transcripts import recorded_paths
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.shell.parser import parse_shell

_VALUE_OPTIONS = ("-b", "-B", "--reason")


def find_added_worktrees(calls: Iterable[ToolCall], checkouts: list[str]) -> set[str]:
    """Return the targets of each `git worktree add` in `calls` that ran in one of `checkouts`."""
    added = set()
    for call in calls:
        if call.tool != "Bash" or call.outcome != "ran" or "worktree add" not in call.subject:
            continue
        for cwd, directory in _iter_worktree_adds(call):
            is_in_checkout = any(recorded_paths.is_within(cwd, checkout) for checkout in checkouts)
            if is_in_checkout and not recorded_paths.is_within(cwd, directory):
                added.add(directory)
    return added


def _iter_worktree_adds(call: ToolCall) -> Iterator[tuple[str, str]]:
    """Yield the working directory and the target of each `git worktree add` in `call`."""
    cwd = recorded_paths.normalize_slashes(call.cwd)
    for command in parse_shell(call.subject).commands:
        words = [word.text for word in command.words]
        match words:
            case ["cd", directory]:
                cwd = _resolve_path(directory, cwd)
                continue
            case ["git", "-C", directory, "worktree", "add", *arguments]:
                git_cwd = _resolve_path(directory, cwd)
            case ["git", "worktree", "add", *arguments]:
                git_cwd = cwd
            case _:
                continue
        if target := _find_first_operand(arguments):
            target = _resolve_path(target, git_cwd)
            if "$" not in git_cwd + target:
                yield git_cwd, target


def _find_first_operand(arguments: list[str]) -> str | None:
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if not argument.startswith("-") and previous not in _VALUE_OPTIONS:
            return argument
    return None


def _resolve_path(path: str, cwd: str) -> str:
    if path.startswith("~/"):
        path = config_paths.get_home_dir() + path[1:]
    if not recorded_paths.is_absolute(path):
        path = f"{cwd}/{path}"
    return posixpath.normpath(recorded_paths.normalize_slashes(path))
