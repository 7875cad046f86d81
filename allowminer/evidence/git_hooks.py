"""Finds the git hooks that a command starts, and analyzes them as scripts."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import AnalysisResult, ExecutedCommand, ScriptSource
from allowminer.catalog.risk import Rating
from allowminer.evidence.call import BashCall, get_command_name
from allowminer.evidence.errors import UnsafePathError
from allowminer.evidence.git_command import GitCommand, parse_git_command
from allowminer.git import worktrees
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import is_subpath, to_posix_path
lazy from allowminer.evidence.incoming_commits import (
    build_working_tree_query,
    find_checkout_of_fetched_commits,
)

_COMMIT_HOOKS = "prepare-commit-msg post-commit"
_MERGE_HOOKS = "pre-merge-commit prepare-commit-msg commit-msg post-merge"
_REBASE_HOOKS = f"pre-rebase post-checkout post-rewrite {_COMMIT_HOOKS}"
_HOOKS_BY_SUBCOMMAND = {
    "am": "applypatch-msg pre-applypatch post-applypatch",
    "checkout": "post-checkout",
    "cherry-pick": _COMMIT_HOOKS,
    "commit": f"pre-commit commit-msg {_COMMIT_HOOKS}",
    "merge": _MERGE_HOOKS,
    "pull": f"{_MERGE_HOOKS} {_REBASE_HOOKS}",
    "push": "pre-push",
    "rebase": _REBASE_HOOKS,
    "restore": "post-checkout",
    "revert": _COMMIT_HOOKS,
    "switch": "post-checkout",
    "worktree": "post-checkout",
}
_UNIVERSAL_HOOKS = ("reference-transaction", "post-index-change")
_VERIFYING_HOOKS = ("pre-commit", "commit-msg", "pre-merge-commit", "pre-push", "pre-rebase")
_FORGE_CHECKOUTS = ("gh pr checkout", "glab mr checkout")
# A hook may rewrite the message file, so a temporary path represents it.
_MESSAGE_FILE = "/tmp/git-hook/COMMIT_EDITMSG"
# The generated code that locates a hook manager, and the command that it amounts to.
_LAUNCHERS = (
    (r"^# start templated$.*?hook-impl.*?^fi$", "pre-commit run"),
    (r"^call_lefthook\(\).*?^\}$", ""),
    (r"^call_lefthook run \"?([\w-]+)[^\n]*", r"lefthook run \1"),
)


class GitHook(NamedTuple):
    name: str  # such as `pre-commit`
    rating: Rating  # safe unless the hook is known to do damage or to publish
    call: BashCall  # the hook's commands, as a call that the finders accept


def find_git_hooks(command: ExecutedCommand, call: BashCall, analyzer: Analyzer) -> list[GitHook]:
    """Return the installed hooks that `command` may start, if it is a git command that writes."""
    if not call.check_filesystem or command.residual_risk.risk == "read":
        return []
    git = parse_git_command(command, call)
    if not git or not (root := git.find_root()):
        return []
    directory = _find_hooks_directory(git, root, call)
    hooks = []
    for name in _list_hook_names(git):
        path = to_posix_path(os.path.join(directory, name))
        if text := _build_hook_script(path):
            cwd = to_posix_path(root)
            effects = analyzer.analyze_hook(text, cwd, ScriptSource("file", name, path))
            analysis = AnalysisResult(tuple(effects.commands), ())
            hooks.append(GitHook(name, effects.rating, call._replace(analysis=analysis, cwd=cwd)))
    return hooks


def find_replaced_hook_file(
    command: ExecutedCommand, call: BashCall, hooks: Sequence[GitHook]
) -> str | None:
    """Return a file that defines a hook of `command` and that git may first replace, or None.

    `hooks` are the present hooks of `command`. Their analysis does not hold for a version that
    `command` or an earlier git command of `call` checks out.
    """
    git = parse_git_command(command, call) if call.check_filesystem else None
    if not git or not (root := git.find_root()):
        return None
    repository = call.get_repository(root)
    pathspecs = sorted(set(_iter_hook_pathspecs(git, root, call, hooks)))
    for other in [*call.iter_commands_before(command), command] if pathspecs else ():
        other_git = parse_git_command(other, call)
        if not other_git or other.residual_risk.risk == "read" or other_git.find_root() != root:
            continue
        if query := build_working_tree_query(other_git, call):
            options = ["--name-only", "--no-renames", "--ignore-missing"]
            if names := repository.run_git(query[0], *options, *query[1:], "--", *pathspecs).text:
                return names.strip().partition("\n")[0]
    return None


def may_run_fetched_hook(
    command: ExecutedCommand, call: BashCall, hooks: Sequence[GitHook]
) -> bool:
    """Return whether commits that `call` has yet to fetch may define a hook of `command`.

    Those commits may change one of its present `hooks`, or add a hook to the working tree.
    """
    git = parse_git_command(command, call) if call.check_filesystem else None
    if not git or not (root := git.find_root()):
        return False
    if not any(_iter_hook_pathspecs(git, root, call, hooks)):
        return False
    commands = [*call.iter_commands_before(command), command]
    if any(get_command_name(other) in _FORGE_CHECKOUTS for other in commands):
        return True
    git_commands = [
        other_git
        for other in commands
        if (other_git := parse_git_command(other, call)) and other_git.find_root() == root
    ]
    return find_checkout_of_fetched_commits(git_commands, call) is not None


def _iter_hook_pathspecs(
    git: GitCommand, root: str, call: BashCall, hooks: Sequence[GitHook]
) -> Iterator[str]:
    """Yield a pathspec for each file in `root` that may define `hooks` or another hook of `git`."""
    directory = to_posix_path(_find_hooks_directory(git, root, call))
    paths = [
        f"{parent}/{name}"
        for parent in (directory, directory.removesuffix("/_"))  # husky 9 runs the parent's files
        for name in _list_hook_names(git)
    ]
    for hook in hooks:
        for inner in hook.call.analysis.iter_commands():
            paths += [source.path for source in inner.sources if source.path]
            if spec := inner.invocation.spec:
                yield from (f":(glob){pattern}" for pattern in spec.defined_in)
    posix_root = to_posix_path(root)
    for path in paths:
        real_path = to_posix_path(os.path.realpath(filesystem.to_native_path(path)))
        if is_subpath(real_path, posix_root) and not is_subpath(real_path, f"{posix_root}/.git"):
            yield f":(literal){real_path}"


def _find_hooks_directory(git: GitCommand, root: str, call: BashCall) -> str:
    if configured := git.get_repository(call).get_config("core.hookspath"):
        return os.path.normpath(os.path.join(root, os.path.expanduser(configured)))
    return os.path.join(worktrees.find_git_dir(root) or root, "hooks")


def _list_hook_names(git: GitCommand) -> list[str]:
    names = _HOOKS_BY_SUBCOMMAND.get(git.subcommand, "").split()
    if git.subcommand == "worktree" and git.operands[:1] != ("add",):
        names = []
    if git.has_option("--amend"):
        names.append("post-rewrite")
    if "--no-verify" in git.arguments.options and not git.has_option("--verify"):
        names = [name for name in names if name not in _VERIFYING_HOOKS]
    return list(dict.fromkeys([*names, *_UNIVERSAL_HOOKS]))


def _build_hook_script(path: str) -> str | None:
    """Return shell text that is equivalent to the hook at `path`, or None if git ignores it."""
    if not _is_executable_file(path):
        return None
    directory, _, name = path.rpartition("/")
    arguments = _MESSAGE_FILE if name.endswith("-msg") else '"$FIRST" "$SECOND" "$THIRD"'
    text = filesystem.read_text(path)
    if text is None:
        raise UnsafePathError(f"the git hook {name} cannot be read")
    if directory.endswith("/_") and re.fullmatch(r'(#.*\n)*\. ".*/h"\s*', text):  # husky 9
        script = f"{directory.removesuffix('/_')}/{name}"
        return f"sh {shlex.quote(script)} {arguments}" if filesystem.is_file(script) else None
    script = text
    for pattern, replacement in _LAUNCHERS:
        script = re.sub(pattern, replacement, script, count=1, flags=re.MULTILINE | re.DOTALL)
    if script == text:
        interpreter = filesystem.parse_shebang(text) or "sh"
        return f"{shlex.join([interpreter, path])} {arguments}"
    if _is_executable_file(f"{path}.legacy"):  # pre-commit also runs the hook that it replaced
        script += f"\n{shlex.quote(path)}.legacy {arguments}"
    return script


def _is_executable_file(path: str) -> bool:
    return filesystem.is_file(path) and os.access(filesystem.to_native_path(path), os.X_OK)
