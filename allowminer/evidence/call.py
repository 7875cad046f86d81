"""A Bash call and accessors for its commands, shared by the grants and the safeguards."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from allowminer.analysis.result import AnalysisResult, ExecutedCommand, flatten_commands
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import get_program_name
lazy from allowminer.evidence.repository import Repository

GIT_PATCH_OPTION = (
    r"-[pucLUW]$|-[UL].|--(?:patch|unified|cc$|dd$|binary|\w+-diff|color-words|diff-m)"
)
SETTINGS_COMMANDS = ("go env", "npm config get registry", "conda info", "helm repo list")
GIT_LOG_COMMANDS = ("git log", "git shortlog", "git reflog", "git reflog show", "git whatchanged")
C_COMPILERS = ("gcc", "g++", "cc", "c++", "clang", "clang++", "gfortran", "nvcc")

_GIT_CONTENT_COMMAND = (
    r"git (?:add|stage|commit|diff|range-diff|show|cat-file|blame|annotate|grep|remote|ls-remote"
    r"|config|notes show)(?: |$)"
)
_MESSAGE_FIELD = r"%\(\*?(?:contents|subject|body|trailers|raw)"  # in `--format` of a reference
_CONTAINER_TOOLS = ("docker", "podman", "kubectl", "nerdctl")


type RepositoryGetter = Callable[[str], Repository]


class BashCall(NamedTuple):
    analysis: AnalysisResult
    cwd: str  # the shell's working directory when the call starts
    check_filesystem: bool  # the call is about to run, so the filesystem is current
    checkouts: Sequence[str]  # the session's checkout, then the repository's other ones
    get_repository: RepositoryGetter  # returns the cached repository of a directory
    branch: str | None = None  # the branch that a past call ran on
    session: str | None = None  # None matches any session that the command names
    transcript_path: str | None = None  # of the calling session

    def iter_preceding_commands(self, command: ExecutedCommand) -> Iterator[ExecutedCommand]:
        """Yield the commands that start before `command` does, including those in scripts."""
        return takewhile(lambda other: other is not command, self.analysis.iter_commands())

    def iter_commands_before(self, command: ExecutedCommand) -> Iterator[ExecutedCommand]:
        """Yield the commands that may run before `command`. In a loop, later ones may too."""
        if not command.in_loop:
            return self.iter_preceding_commands(command)
        own_ids = set(map(id, flatten_commands([command])))
        return (other for other in self.analysis.iter_commands() if id(other) not in own_ids)


def has_succeeded_before(earlier: ExecutedCommand, command: ExecutedCommand) -> bool:
    """Return whether `command` runs only if `earlier` has succeeded. Numbers are per script."""
    return earlier.sources == command.sources and earlier.number in command.after_success_of


def get_command_name(command: ExecutedCommand) -> str | None:
    """Return the name of the catalog spec of `command`, such as `git push`, or None."""
    spec = command.invocation.spec
    return spec.name if spec else None


def get_category(command: ExecutedCommand) -> str | None:
    spec = command.invocation.spec
    return spec.category if spec else None


def get_arguments(command: ExecutedCommand) -> tuple[str, ...]:
    """Return the words of `command` after its runners, program and subcommands."""
    return command.words[command.invocation.action_length :]


def get_effective_cwd(command: ExecutedCommand) -> str:
    """Return the working directory of `command`, after options such as `git -C`."""
    return os.path.normpath(os.path.join(command.cwd, *command.invocation.arguments.directories))


def has_only_base_risk(command: ExecutedCommand) -> bool:
    """Return whether no option, variable or runner adds to the risk in the spec of `command`."""
    invocation = command.invocation
    return invocation.added_risk.is_safe and not invocation.hides_subcommand


def has_leading_options(command: ExecutedCommand) -> bool:
    """Return whether an option precedes the subcommand, as in `gh -R other/app pr create`."""
    program, *subcommands = (get_command_name(command) or "?").split()
    program_word, *other_words = command.words[: command.invocation.action_length][
        -1 - len(subcommands) :
    ]
    return not get_program_name(program_word).startswith(program) or other_words != subcommands


def is_in_container(command: ExecutedCommand) -> bool:
    return any(runner.startswith(_CONTAINER_TOOLS) for runner in command.invocation.runners)


def lists_reference_messages(command: ExecutedCommand) -> bool:
    """Return whether `command` lists git's tags or other references with their messages."""
    name, options = get_command_name(command), command.invocation.arguments.options
    if name == "git tag" and any(re.match(r"-n|-v$|--verify", option) for option in options):
        return True
    return name in ("git tag", "git for-each-ref", "git branch") and any(
        re.search(_MESSAGE_FIELD, word) for word in command.words
    )


def may_expose_stored_content(command: ExecutedCommand) -> bool:
    """Return whether `command` may print or commit content that git or another tool stores.

    It is false for a plain `git status`, and for a `git log` that prints only messages.
    """
    name, options = get_command_name(command) or "", command.invocation.arguments.options
    if not name.startswith("git "):
        is_printing = not {"-", "-o-", "-E", "/dev/stdout"}.isdisjoint(command.words)
        return name in SETTINGS_COMMANDS or (name in C_COMPILERS and is_printing)
    if lists_reference_messages(command):
        return True
    option_pattern = f"{GIT_PATCH_OPTION}|-v+$|--verbose|--cont(?!a)|-[mF]$|--(?:message|file)$"
    return bool(re.match(_GIT_CONTENT_COMMAND, name)) or any(
        re.match(option_pattern, option) for option in options
    )
