"""Parses a git command line into its subcommand, options and operands."""

import os
import posixpath
from functools import cache
from itertools import takewhile

from allowminer.analysis.filesystem import find_checkout_root, to_native_path
from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.catalog.options import ParsedArguments, has_option, split_arguments
from allowminer.catalog.specs import CommandCatalog
from allowminer.evidence.call import BashCall, is_in_container
from allowminer.evidence.errors import GitError
from allowminer.evidence.repository import Repository
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import get_program_name

# Unlike the catalog's safe options, this has every option before a subcommand that takes a value.
_LEADING_VALUE_OPTIONS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_REDIRECTING_NAMES = ("--git-dir", "--work-tree", "GIT_DIR", "GIT_WORK_TREE")
_get_builtin_catalog = cache(CommandCatalog)


class GitCommand(NamedTuple):
    subcommand: str
    arguments: ParsedArguments  # those between the subcommand and `--`
    separated_paths: tuple[str, ...]  # the words after `--`
    directory: str  # after `-C`
    is_redirected: bool  # `--git-dir` or a similar setting selects the repository

    @property
    def operands(self) -> tuple[str, ...]:
        return (*self.arguments.operands, *self.separated_paths)

    @property
    def revisions(self) -> list[str]:
        """The operands before `--`, with `-` spelled as git's plumbing needs it."""
        return list(map(expand_previous_branch, self.arguments.operands))

    @property
    def stash_action(self) -> str:
        """The subcommand of this `git stash`."""
        return (*self.arguments.operands, "push")[0]

    @property
    def stash_revision(self) -> str:
        """The stash that this `git stash pop` or `git stash apply` restores."""
        name = (*self.operands[1:], "0")[0]
        return f"stash@{{{name}}}" if name.isdigit() else name

    def has_option(self, *names: str) -> bool:
        return has_option(self.arguments, names)

    def get_values(self, *names: str) -> list[str]:
        """Return the values of the options that are called one of `names`."""
        return [value for name, value in self.arguments.option_pairs if name in names and value]

    def list_merge_sources(self) -> list[str]:
        """Return the revisions that this `git merge` or `git pull` merges."""
        if self.subcommand == "merge" and self.operands:
            return list(self.operands)
        remote, *branches = self.operands or [""]
        names = [name if remote == "." else f"{remote}/{name}" for name in branches]
        return names or ["@{upstream}"]

    def find_root(self) -> str | None:
        """Return the root of the checkout, or None if there is none yet."""
        if self.is_redirected or not is_known(self.directory):
            raise GitError(f"the repository of `git {self.subcommand}` is not known")
        if not os.path.isdir(to_native_path(self.directory)):
            return None
        root = find_checkout_root(self.directory)
        return root and os.path.realpath(to_native_path(root))

    def get_repository(self, call: BashCall) -> Repository:
        return call.get_repository(to_native_path(self.directory))


def expand_previous_branch(revision: str) -> str:
    """Return `@{-1}` for the shorthand `-`, and any other `revision` unchanged."""
    return "@{-1}" if revision == "-" else revision


def parse_git_command(command: ExecutedCommand, call: BashCall) -> GitCommand | None:
    """Return `command` with an alias expanded, or None unless it runs git on this machine."""
    spec = command.invocation.spec
    if not spec or spec.program != "git" or is_in_container(command):
        return None
    words = list(command.words)
    while words and get_program_name(words.pop(0)).removesuffix(".exe") != "git":
        pass
    settings = [assignment.name for assignment in command.assignments]
    directories = []
    while words and words[0].startswith("-"):
        option = words.pop(0)
        settings.append(option.partition("=")[0])
        value = words.pop(0) if words and option in _LEADING_VALUE_OPTIONS else ""
        if option == "-C":
            directories.append(value)
    if not words:
        return None
    # The analyzer's directories include a runner's, but also the value of `git switch -C`.
    runner_directories = takewhile(
        lambda path: path not in (*directories, *words),
        command.invocation.arguments.directories if command.invocation.runners else (),
    )
    directory = posixpath.normpath(posixpath.join(command.cwd, *runner_directories, *directories))
    if spec.name == "git" and os.path.isdir(to_native_path(directory)):
        alias = call.get_repository(to_native_path(directory)).get_config(f"alias.{words[0]}")
        words[:1] = (alias or "").split() or words[:1]
    subcommand, *words = words
    end = words.index("--") if "--" in words else len(words)
    if spec.name.split()[1:2] != [subcommand]:  # an alias, or an option hides the subcommand
        spec = _get_builtin_catalog().find_spec(f"git {subcommand}") or spec
    value_options = spec.values.union(spec.other_values)
    return GitCommand(
        subcommand,
        split_arguments(words[:end], spec, value_options),
        tuple(words[end + 1 :]),
        directory,
        any(name in _REDIRECTING_NAMES for name in settings),
    )
