"""The effects of one command's words, before any script that they run is analyzed."""

from typing import Literal

from allowminer.analysis.result import (
    NO_ARGUMENTS,
    Access,
    EnvironmentAssignment,
    Invocation,
    NetworkRequest,
    PathUse,
    TargetKind,
    Unresolved,
)
from allowminer.catalog.options import Option, ParsedArguments
from allowminer.catalog.risk import READ_ONLY, Rating, get_highest_risk
from allowminer.catalog.specs import CommandSpec, Language, Runner
from allowminer.named_tuple import NamedTuple


class TaskDelegation(NamedTuple):
    """The tasks that a task runner is asked to run."""

    runner: Runner
    names: tuple[str, ...]
    words: tuple[str, ...]  # the names with their arguments, without the runner's own options
    cwd: str
    packages: tuple[str, ...] | None = None  # of a workspace. An empty selection is all of them
    in_root_package: bool = False
    file: str | None = None  # the manifest, if an option names it
    if_defined: bool = False  # the words have a meaning even if no manifest defines them
    has_unknown_cwd: bool = False  # which of the project's directories it runs in is not known

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[1:]


class ProgrammaticTasks(NamedTuple):
    """Tasks that are defined in code, which can be analyzed only in part."""

    names: tuple[str, ...]
    files: tuple[str, ...]  # patterns for the files that define them
    cwd: str
    arguments: tuple[str, ...] = ()


class CodeDelegation(NamedTuple):
    """A file or a text that is run."""

    kind: Literal["file", "module", "text", "stdin"]
    subject: str  # the path, the module's name or the text
    arguments: tuple[str, ...]
    # None for an executable file, whose first line names its language.
    language: Language | Literal["other"] | None


type Delegation = TaskDelegation | ProgrammaticTasks | CodeDelegation


class ResolvedCommand:
    """One command's effects, accumulated from left to right through its runners."""

    def __init__(self, words: tuple[str, ...], cwd: str, *, in_script: bool, depth: int) -> None:
        self.words = words
        self.depth = depth  # of guesses at what an unknown option hides
        self.in_script = in_script
        self.index = 0  # the next word to read, and in the end the length of the action
        self.cwd = cwd  # after options such as `git -C`
        self.directories: list[str] = []  # as those options give them
        self.has_unknown_cwd = False  # in a container, or in some package of a workspace
        self.spec: CommandSpec | None = None
        self.actions: tuple[str, ...] = ()
        self.arguments: ParsedArguments = NO_ARGUMENTS
        self.leading_options: list[Option] = []  # those before the current program's subcommand
        self.runners: list[str] = []
        self.runs: TargetKind | None = None
        self.hides_subcommand = False
        self.assignments: list[EnvironmentAssignment] = []
        self.paths: list[PathUse] = []
        self.requests: list[NetworkRequest] = []
        self.unresolved: list[Unresolved] = []
        self.inert_words: list[str] = []  # checked as paths, or safe with any value
        self.packages: list[tuple[str, ...]] = []  # each is downloaded unless the project has it
        self.delegations: list[Delegation] = []
        self.program_risk = READ_ONLY  # of the innermost program
        self.added_risk = READ_ONLY  # of runners and risky options
        self.resource_risk = READ_ONLY  # of what `paths` and `requests` say
        self.wildcard_risk = READ_ONLY  # of additional arguments

    @property
    def remaining(self) -> tuple[str, ...]:
        return self.words[self.index :]

    def skip_dashes(self) -> None:
        if self.remaining[:1] == ("--",):
            self.index += 1

    def add_risk(self, rating: Rating | None) -> None:
        self.added_risk = get_highest_risk(self.added_risk, rating)

    def add_resource_risk(self, rating: Rating) -> None:
        self.resource_risk = get_highest_risk(self.resource_risk, rating)

    def add_wildcard_risk(self, *ratings: Rating) -> None:
        if self.wildcard_risk is READ_ONLY and ratings:  # a program's own words say more
            self.wildcard_risk = ratings[0]
        self.wildcard_risk = get_highest_risk(self.wildcard_risk, *ratings)

    def add_path(self, text: str, access: Access, *, recursive: bool = False) -> None:
        if text != "/dev/null":
            self.paths.append(PathUse(text, self.cwd, access, recursive))

    def build_invocation(
        self, extra_risk: Rating | None = None, script_risk: Rating | None = None
    ) -> Invocation:
        """Return the invocation, with `extra_risk` for its assignments and downloads."""
        added_risk = get_highest_risk(self.added_risk, extra_risk)
        rating = get_highest_risk(self.program_risk, self.resource_risk, added_risk)
        if script_risk and script_risk is not READ_ONLY:
            rating = get_highest_risk(script_risk, rating)
        arguments = self.arguments
        if self.directories or arguments.directories:
            arguments = arguments._replace(directories=tuple(self.directories))
        wildcard_rating = get_highest_risk(self.wildcard_risk, added_risk, script_risk)
        action_length = min(self.index, len(self.words))
        return Invocation(  # keywords would double the time of this frequent call
            rating,
            wildcard_rating,
            action_length,
            self.actions,
            self.spec,
            arguments,
            tuple(self.runners),
            self.runs,
            added_risk,
            self.hides_subcommand,
        )
