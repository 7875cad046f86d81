"""The result types of the analyzer. Nothing here depends on Claude Code.

A `reason` is a sentence for the user. Base decisions on the typed fields only.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from allowminer.catalog.options import ParsedArguments
from allowminer.catalog.risk import READ_ONLY, Rating, get_highest_risk
from allowminer.catalog.specs import CommandSpec
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import Command

# Placeholders for the part of a value that is computed when the command runs. The parser refuses
# control characters, so no command can contain them.
UNKNOWN = "\x01"  # any text
TOKEN = "0\x02"  # a number, date or commit id, or nothing where its command fails
NUMBERS = TOKEN + "\x03"  # tokens with blanks around them, which split outside quotes
INTEGER = TOKEN + "\x10"  # a token that is one decimal number, so arithmetic may use it
BRANCH = TOKEN + "\x04"  # the current branch's name, which can hold slashes and punctuation
JOB_ID = TOKEN + "\x1a"  # starts the process id of a job that the same call started
SIGNED = UNKNOWN + "\x11"  # one decimal number, which looks like an option if it is negative
# Starts a list of files. Its index in `ResultBuilder.file_lists` and `LIST_END` follow.
FILE_LIST = UNKNOWN + "\x0e"
LIST_END = "\x0f"  # doubled if the list is in quotes
RANDOM = "tmp.\x05"  # the name that `mktemp` generates for a new file or directory
# Represents the arguments that a rule's wildcard matches, to trace which programs receive them.
WILDCARD_PLACEHOLDER = "any-further-words"

_CONTROL_CHARACTER_TABLE = dict.fromkeys([*range(9), *range(11, 32), 127])

_SCRATCH_CODE_RATING = Rating("project", "runs the project's modules and dependencies")

NO_ARGUMENTS = ParsedArguments((), (), (), ())

type Access = Literal[
    "read",  # a file's content, or a directory's names
    "search",  # every file below a directory is read
    "list",  # a directory in which the shell matches a pattern
    "enter",  # `cd`, or an option such as `git -C`
    "work",  # a program runs there and loads code or configuration from it
    "load",  # a script that was analyzed, or a directory in a variable such as PYTHONPATH
    "change",  # given to a formatter, compiler or the like, which may or may not change it
    "create",  # `mkdir`, `touch`, `chmod +x`: no content is lost
    "write",  # its content is replaced or added to: `>`, `tee`, `cp`, `sed -i`, `curl -o`
    "remove",  # `rm`, or the source of `mv`
]
MUTATING_ACCESSES: tuple[Access, ...] = ("change", "create", "write", "remove")

type UnresolvedKind = Literal[
    "syntax",  # text that the parser cannot read, or that bash and zsh read differently
    "value",  # a value that is computed, and could be an option, a path or a program
    "shell",  # the command changes the shell itself, as `eval` and `alias` do
    "background",  # a job, trap or function does something whose checks depend on the order
    "files",  # which files are touched is not known: links are followed, or a pattern is unclear
    "script",  # a script or manifest that is missing, does not parse, or is not understood
    "limit",  # more than the analyzer's limits allow
]

type TargetKind = Literal["task", "file", "python", "javascript", "shell text", "unknown program"]


class AnalysisContext(NamedTuple):
    """The working directory and options of one analysis."""

    cwd: str
    # Whether the command is about to run, so that patterns and links can be looked up on disk.
    check_filesystem: bool = False
    # For a caller that refuses text with any unresolved part. The result may end at the first one.
    stop_at_unresolved: bool = False


class Unresolved(NamedTuple):
    """A part of the text that the analyzer could not resolve."""

    kind: UnresolvedKind
    reason: str


class PathUse(NamedTuple):
    """A path that a command may access. Any argument counts, unless it is known to be text."""

    text: str  # as the program gets it: perhaps relative, perhaps with placeholders
    cwd: str  # from which a relative path starts
    access: Access
    recursive: bool = False  # all that is below it too: `rm -r`, `cp -r`, `mv`, `--outDir`
    is_append: bool = False  # it is opened in a mode that keeps its content
    is_unread: bool = False  # Python replaces it before it has read it
    is_redirect: bool = False  # the shell opens it, before the program starts


class NetworkRequest(NamedTuple):
    """A request that a command sends to another process or host."""

    host: str  # in lower case, without a port
    url: str
    # Known for `curl` only. None for an address that is given to some other program.
    method: str | None = None
    sends_data: bool = False  # a body, or a header that is not about content types
    follows_redirects: bool = False
    # It sends data, its method is not for reading, or its path is named like `/api/reset`.
    may_change: bool = True

    @property
    def is_local(self) -> bool:
        return self.host in ("localhost", "127.0.0.1", "[::1]")


class EnvironmentAssignment(NamedTuple):
    """`NAME=value` in a program's environment or after `make`, or a property such as `-Dx=y`."""

    name: str  # a property's includes its option: `-Dx`
    value: str

    @property
    def text(self) -> str:
        return f"{self.name}={self.value}"


class ScriptSource(NamedTuple):
    """A script through which a command is reached."""

    kind: Literal["task", "file", "inline"]  # `inline` is text such as that of `bash -c`
    name: str  # the task's name, or the file as the command names it
    path: str | None = None  # of the manifest or file
    env_files: tuple[str, ...] = ()  # such as `.env`, which the task runner loads


class Invocation(NamedTuple):
    """One program with its arguments, behind any runners such as `timeout` or `uv run`."""

    # Of exactly these words, including the scripts that they run.
    rating: Rating
    # The highest risk that additional arguments could cause, apart from `spec`'s risky options.
    # Its example is the words to add.
    wildcard_rating: Rating
    # How many words say what is done: 3 in `uv run pytest -x`. A rule's star goes after them.
    action_length: int
    # What is done, in one spelling: `pytest`, `git commit`, `pnpm run lint`, `scripts/test.sh`.
    # `make lint test` has two.
    actions: tuple[str, ...]
    spec: CommandSpec | None = None  # of the innermost program
    arguments: ParsedArguments = NO_ARGUMENTS  # those after the action
    runners: tuple[str, ...] = ()  # the names of their specs, outermost first
    # What the innermost program is, if it is no program with a spec of its own.
    runs: TargetKind | None = None
    # The highest risk of its runners, risky options and assignments, without that of `spec`.
    added_risk: Rating = READ_ONLY
    # An option stands before the subcommand, so where it works or what it does is uncertain.
    hides_subcommand: bool = False
    # The specs of the programs to which its scripts would pass additional arguments.
    forwarded_specs: tuple[CommandSpec, ...] = ()


class Stdin(NamedTuple):
    """A command's standard input. A redirected file is among the command's `paths` instead."""

    text: str | None = None  # of a here-document or here-string
    piped_from: tuple[ExecutedCommand, ...] = ()  # the commands of the pipeline's previous stage


class ExecutedCommand(NamedTuple):
    """One possible execution of a simple command. A loop or an `if` can yield several."""

    command: Command  # as written
    words: tuple[str, ...]  # as the program gets them. Empty for the redirects of a block
    cwd: str
    invocation: Invocation
    # The risk that is left if all of `paths` and `requests` are acceptable. It is `read` for
    # `rm -r x`, `sed -i` and `curl -o x URL`, and `project` for `go build -o x`. It includes
    # `assignments` and `children`.
    residual_risk: Rating
    assignments: tuple[EnvironmentAssignment, ...] = ()
    paths: tuple[PathUse, ...] = ()
    requests: tuple[NetworkRequest, ...] = ()
    stdin: Stdin = Stdin()
    sources: tuple[ScriptSource, ...] = ()  # outermost first
    children: tuple[ExecutedCommand, ...] = ()  # of the tasks and script files that it runs
    # Commands are numbered in the order in which they are first reached.
    number: int = 0
    # The numbers of the commands that must have succeeded, as `a` must have for `b` in `a && b`.
    # Any other earlier command may have failed, or not have run.
    after_success_of: frozenset[int] = frozenset()
    in_loop: bool = False  # so later commands may have run before it
    # For inline or scratch code that is not fully analyzed: `residual_risk` without the risk of
    # running the project's modules and dependencies.
    scratch_risk: Rating | None = None
    has_file_list: bool = False  # some of `words` come from a list such as that of `find`

    @property
    def may_change_files(self) -> bool:
        if self.residual_risk.risk != "read":
            return True
        return bool(self.paths) and any(use.access in MUTATING_ACCESSES for use in self.paths)


class AnalysisResult(NamedTuple):
    # In the order in which they run, including those in substitutions and in `bash -c`.
    commands: tuple[ExecutedCommand, ...]
    # Those of the text itself. One inside a task or script file affects its command's rating.
    unresolved: tuple[Unresolved, ...]
    needs_job_control: bool = False  # a job may outlive the call, or the call stops one

    def iter_commands(self) -> Iterator[ExecutedCommand]:
        return flatten_commands(self.commands)


class ScriptEffects:
    """The combined effects of the tasks, files and texts that one command runs."""

    def __init__(self, rating: Rating = READ_ONLY) -> None:
        self.rating = rating
        self.residual_risk = rating  # apart from `paths` and `requests`
        self.scratch_risk: Rating | None = None  # as in `ExecutedCommand`
        self.commands: list[ExecutedCommand] = []
        self.paths: list[PathUse] = []
        self.requests: list[NetworkRequest] = []

    def add_risk(self, *ratings: Rating | None) -> None:
        self.add_unverified_risk(*ratings)
        self.scratch_risk = self.scratch_risk and get_highest_risk(self.scratch_risk, *ratings)

    def set_scratch_effect(self, effect: str | None) -> None:
        """Set `scratch_risk` from `effect`, which a search of the code found, if any."""
        self.scratch_risk = Rating("unknown", effect) if effect else _SCRATCH_CODE_RATING

    def add_unverified_risk(self, *ratings: Rating | None) -> None:
        """Add `ratings`, which say only that code is not analyzed, to all but `scratch_risk`."""
        self.rating = get_highest_risk(self.rating, *ratings)
        self.residual_risk = get_highest_risk(self.residual_risk, *ratings)

    def merge(self, other: ScriptEffects) -> None:
        if self.scratch_risk or other.scratch_risk:
            self.scratch_risk = get_highest_risk(
                self.scratch_risk or self.residual_risk, other.scratch_risk or other.residual_risk
            )
        self.rating = get_highest_risk(self.rating, other.rating)
        self.residual_risk = get_highest_risk(self.residual_risk, other.residual_risk)
        self.commands += other.commands
        self.paths += other.paths
        self.requests += other.requests


def flatten_commands(commands: Sequence[ExecutedCommand]) -> Iterator[ExecutedCommand]:
    """Yield each of `commands`, followed by the commands of the tasks and files that it runs."""
    stack = list(reversed(commands))
    while stack:
        command = stack.pop()
        yield command
        stack += reversed(command.children)


def is_known(value: str) -> bool:
    """Return whether `value` has no placeholder for a computed part."""
    return UNKNOWN not in value and TOKEN not in value


def convert_to_tokens(value: str) -> str:
    """Return `value` with its computed numbers as plain tokens, as a program gets them."""
    return value.replace(NUMBERS, TOKEN).replace(INTEGER, TOKEN)


def mask_placeholders(value: str) -> str:
    """Return `value` with each placeholder replaced by `…`, for display."""
    value = re.sub(rf"{FILE_LIST}\d+{LIST_END}+", UNKNOWN, value) if FILE_LIST in value else value
    for placeholder in (BRANCH, NUMBERS, INTEGER, TOKEN, SIGNED, UNKNOWN, RANDOM[-1]):
        value = value.replace(placeholder, "…")
    return "".join(value.split(JOB_ID[-1])[::2])


def sanitize_for_parser(text: str) -> str:
    """Return `text` without the control characters that the parser rejects."""
    text = text.replace(UNKNOWN, "${UNKNOWN}")
    return text.translate(_CONTROL_CHARACTER_TABLE)
