"""Types for a task runner invocation and its expansion.

A manifest is a file that defines named tasks, such as package.json or a Makefile.
"""

from typing import Literal

from allowminer.catalog.specs import Runner
from allowminer.named_tuple import NamedTuple

type Environment = tuple[tuple[str, str], ...]
type Language = Literal["shell", "python", "other"]

# How a command receives a caller's arguments. As `shell_text` they are not quoted, so that an
# argument can hold a further command.
type ArgumentUse = Literal["none", "words", "shell_text"]

type UnresolvedKind = Literal[
    "unreadable",  # a file cannot be opened, does not parse, or has the wrong shape
    "too_large",  # a file or an expansion exceeds a limit
    "missing_include",
    "missing_task",  # a task or package that is needed is defined nowhere
    "computed",  # a value is known only when the task runs
    "unsupported",  # a feature of the format that is not read
    "unknown_key",  # a key, setting, attribute or special target that may run anything
]


ROOT_PACKAGE = "//"  # the selector for the root package of a monorepo
ENVIRONMENT_ONLY = ""  # the task name for what a runner executes to load its environment


class PackageSelection(NamedTuple):
    """The monorepo packages in which to run a task. Empty `selectors` select all packages."""

    selectors: tuple[str, ...] = ()  # as given to `--filter` or `--workspace`
    includes_root: bool = False  # also selects the root package


class TaskRequest(NamedTuple):
    """An invocation of a task runner."""

    runner: Runner
    words: tuple[str, ...] = ()  # tasks, arguments and NAME=value, without the runner's options
    packages: PackageSelection | None = None
    file: str | None = None  # a manifest that the caller names
    environment: Environment = ()


class TaskCommand(NamedTuple):
    """A command or script that the runner would execute.

    A run-time value appears in `text` and `environment` as `${NAME}` or `$(command)`.
    """

    text: str
    directory: str
    task: str
    manifest: str
    environment: Environment = ()
    language: Language = "shell"
    argument_use: ArgumentUse = "none"
    positional: tuple[str, ...] = ()  # `$1` and the following


class UnresolvedDefinition(NamedTuple):
    """A part of a manifest that may run and could not be resolved."""

    kind: UnresolvedKind
    manifest: str
    subject: str


class TaskExpansion(NamedTuple):
    """Everything that a request would run.

    If `is_defined` is False and `unresolved` is empty, the task does not exist.
    """

    is_defined: bool
    tasks: tuple[str, ...]  # every task that is reached, with its dependencies
    commands: tuple[TaskCommand, ...]
    unresolved: tuple[UnresolvedDefinition, ...]
    env_files: tuple[str, ...] = ()  # such as `.env`: the runner loads them, and we never open them
    manifests: tuple[str, ...] = ()  # the paths that affect the expansion, existing or not
