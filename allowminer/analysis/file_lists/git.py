"""The files that `git diff --name-only`, `git ls-files` and their like list."""

from collections.abc import Sequence

from allowminer.analysis.file_lists.result import UnknownListError
from allowminer.analysis.result import ExecutedCommand
from allowminer.git import runner, worktrees
from allowminer.lazy_regex import compile_lazily

TIMEOUT_SECONDS = 2

# Only these options are passed on to git. None of them writes a file or starts a program.
_OPTIONS = {
    "diff": compile_lazily(r"--(?:name-only|cached|staged|no-renames|diff-filter=[A-Za-z]+)"),
    "ls-files": compile_lazily(r"-[cmo]+|--(?:cached|modified|others|exclude-standard)"),
    "ls-tree": compile_lazily(r"-r|--name-only"),
}


def list_references(executed: ExecutedCommand, session_directory: str) -> list[str]:
    """Return the names that `executed`, a listing of branches or references, prints now."""
    _check_repository(executed.cwd, session_directory)
    return _read_output(executed.cwd, *executed.words[1:]).splitlines()


def is_listing_command(words: Sequence[str]) -> bool:
    """Return whether the git command `words` prints only the names of files."""
    subcommand, *arguments = words[1:] or [""]
    option_words = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if subcommand not in _OPTIONS or (
        subcommand != "ls-files" and "--name-only" not in option_words
    ):
        return False
    return not any(word.startswith(("/", "../")) for word in arguments) and all(
        word[:1] != "-" or word == "-z" or _OPTIONS[subcommand].fullmatch(word)
        for word in option_words
    )


def list_git_files(
    executed: ExecutedCommand, session_directory: str, earlier_changes: Sequence[ExecutedCommand]
) -> list[str]:
    """Return the files that `executed` may list after the commands in `earlier_changes`."""
    cwd, (_, subcommand, *arguments) = executed.cwd, executed.words
    _check_repository(cwd, session_directory)
    actions = {action for change in earlier_changes for action in change.invocation.actions or [""]}
    other_actions = actions - {"git add", "git commit"}
    if any(action.startswith(("git ", "gh ")) for action in other_actions):
        raise UnknownListError  # it may move a revision, or bring other files
    paths = _read_paths(cwd, subcommand, *arguments)
    if actions:
        pathspecs = arguments[arguments.index("--") :] if "--" in arguments else []
        if subcommand == "ls-files" and not pathspecs:
            pathspecs = [word for word in arguments if word[:1] != "-"]
        options = ["-co" if other_actions else "-mo", "--exclude-standard"]
        if subcommand == "diff":  # it prints paths from the root, wherever it runs
            options.append("--full-name")
            pathspecs = pathspecs or [":/"]
            paths += _read_paths(cwd, "diff", "--name-only", "--cached", *pathspecs)
        elif subcommand == "ls-tree":
            raise UnknownListError
        paths += _read_paths(cwd, "ls-files", *options, *pathspecs)
    return paths


def _read_paths(cwd: str, subcommand: str, *arguments: str) -> list[str]:
    options = ("-c", "diff.autoRefreshIndex=false", subcommand, "-z")
    return [path for path in _read_output(cwd, *options, *arguments).split("\0") if path]


def _read_output(cwd: str, *arguments: str) -> str:
    result = runner.run_git(cwd, *arguments, timeout=TIMEOUT_SECONDS)
    if not result.succeeded:
        raise UnknownListError
    return result.text


def _check_repository(cwd: str, session_directory: str) -> None:
    """Raise if `cwd` is in another repository, whose configuration could start programs."""
    roots = [worktrees.find_checkout_root(directory) for directory in (cwd, session_directory)]
    git_directories = {root and worktrees.find_git_dir(root) for root in roots}
    if len(git_directories) != 1 or None in git_directories:
        raise UnknownListError
