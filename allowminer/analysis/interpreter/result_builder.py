"""The mutable state that accumulates the result of interpreting one text."""

from collections.abc import Callable, Sequence
from typing import Literal

from allowminer.analysis import filesystem
from allowminer.analysis.interpreter.state import ShellState, States
from allowminer.analysis.result import (
    MUTATING_ACCESSES,
    AnalysisResult,
    ExecutedCommand,
    PathUse,
    ScriptSource,
    Unresolved,
    UnresolvedKind,
    is_known,
    mask_placeholders,
)
from allowminer.catalog.risk import Rating
from allowminer.shell.syntax import ListItem
lazy from allowminer.analysis.file_lists.result import FileList

MAX_COST = 10_000
MAX_SCRIPT_COST = 5_000  # of all the scripts that one command leads to


class AnalysisLimitError(Exception):
    """The analysis exceeded its `Budget`."""


class AnalysisAborted(Exception):
    """Ends the analysis at the first unresolved part, if `stop_at_unresolved` is set."""


class Budget:
    """A limit on the cost of an analysis. Interpreting one simple command costs 1."""

    def __init__(self, limit: int) -> None:
        self._limit = self._remaining = limit
        self.exhausted_texts: set[str] = set()  # the texts for which it was not enough

    def extend(self, cost: int) -> None:
        self._remaining += cost

    def consume(self, cost: int = 1) -> None:
        self._remaining -= cost
        if self._remaining < 0:
            raise AnalysisLimitError(f"it has more than {self._limit:,} steps")


class WrittenFiles:
    """The files that a command writes, since it may go on to run them."""

    def __init__(self) -> None:
        self.contents: dict[str, list[str | None]] = {}  # None stands for any content
        self.trees: list[str] = []  # anything below these may have been replaced
        self.loaded_paths: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self.contents)

    def record_write(self, path: str, content: str | None, *, recursive: bool = False) -> None:
        versions = self.contents.setdefault(filesystem.resolve_real_path(path), [])
        if content not in versions:
            versions.append(content)
        if recursive:
            self.trees.append(filesystem.resolve_real_path(path) + "/")

    def load_versions(self, path: str) -> list[str | None]:
        """Record `path` as loaded, and return each content that may have been written to it."""
        if not self.contents:
            self.loaded_paths.add(path)
            return []
        real_path = filesystem.resolve_real_path(path)
        self.loaded_paths.add(real_path)
        if self.is_in_new_tree(real_path):
            return [None]
        return self.contents.get(real_path, [])

    def get_possible_texts(self, path: str, state: ShellState) -> list[str | None]:
        """Return each content that `path` may have when it runs. None is an unknown content."""
        if not is_known(path) or "\0" in path:
            return [None]
        written = self.load_versions(path)
        if written and (
            filesystem.resolve_real_path(path) in state.overwritten or not filesystem.exists(path)
        ):
            return written
        return [*written, filesystem.read_text(path)]

    def get_written_text(self, path: str, state: ShellState) -> str | None:
        """Return the one text that the call has certainly written to `path`, or None."""
        if not is_known(path) or filesystem.resolve_real_path(path) not in state.overwritten:
            return None
        text, *other_texts = self.load_versions(path)
        return None if other_texts else text

    def is_in_new_tree(self, path: str) -> bool:
        return path.startswith(tuple(self.trees))

    def is_loaded(self, path: str) -> bool:
        return filesystem.resolve_real_path(path) in map(
            filesystem.resolve_real_path, self.loaded_paths
        )


class ResultBuilder:
    """Accumulates the commands and unresolved parts of one text.

    Top-level text must mean the same in bash and zsh, and any ambiguity is unresolved. A project's
    script is run by a known shell, so only what could hide an effect is unresolved.
    """

    def __init__(
        self,
        kind: Literal["typed", "script"],
        sources: tuple[ScriptSource, ...],
        budget: Budget,
        files: WrittenFiles,
    ) -> None:
        self.is_top_level = kind == "typed"
        self.sources = sources
        self.budget = budget
        self.files = files
        # The predicted outputs of substitutions, which are empty instead if their command fails.
        self.predicted_directories: set[str] = set()
        self.commands: list[ExecutedCommand] = []
        self.visited_commands: list[ExecutedCommand] = []  # each time that a command was reached
        self.unresolved: dict[Unresolved, None] = {}
        self.stop_at_unresolved = False
        self.depends_on_mode = False  # `is_strict_mode` was called before any unresolved part
        self.on_command: Callable[[ExecutedCommand], None] | None = None
        self.risks: list[Rating] = []  # of a script, apart from those of its commands
        self.succeeded: frozenset[int] = frozenset()
        # Where an error may end the rest of a line, the shell goes on in one of these states.
        self.interrupted_states: States = {}
        self.loop_depth = 0  # how many enclose the current command
        self.pipeline_depth = 0
        self.unordered_depth = 0  # of jobs, traps and functions, which may run after later commands
        self.job_count = 0
        self.needs_job_control = False
        self.piped_from: tuple[ExecutedCommand, ...] = ()  # of the pipeline's previous stage
        self.globbed_paths: list[PathUse] = []  # globbed directories that belong to no command yet
        self.file_lists: list[FileList] = []  # the values of the placeholders `FILE_LIST`
        # By the `id` of a pipeline's node: the earlier stages and their span in `visited_commands`.
        self.pipe_inputs: dict[int, tuple[Sequence[ListItem], int, int]] = {}
        self.assigned_names: set[str] = set()  # in top-level text, so not in the environment
        self.changes_files = False
        # A pattern could match a new file that is named like an option, or a list could gain one.
        self.may_match_new_file = False
        self._numbers: dict[object, int] = {}
        self._command_keys: set[object] = set()

    def add_unresolved(self, kind: UnresolvedKind, reason: str) -> None:
        self.unresolved[Unresolved(kind, mask_placeholders(reason))] = None
        if self.stop_at_unresolved:
            raise AnalysisAborted

    def is_strict_mode(self) -> bool:
        """Return `stop_at_unresolved`, and record that the result depends on it."""
        self.depends_on_mode |= not self.unresolved
        return self.stop_at_unresolved

    def add_top_level_unresolved(self, kind: UnresolvedKind, reason: str) -> None:
        if self.is_top_level:
            self.add_unresolved(kind, reason)

    def get_command_number(self, node_id: object) -> int:
        """Return the sequence number of the syntax node `node_id`, assigning one on first use."""
        return self._numbers.setdefault(node_id, len(self._numbers))

    @property
    def is_unordered(self) -> bool:
        """Whether later commands may run before the current one."""
        return bool(self.loop_depth or self.unordered_depth)

    @property
    def command_count(self) -> int:
        return len(self._numbers)

    def may_create_files(self) -> bool:
        """Return whether one of several commands may add a file, as an edit does not."""
        return self.command_count > 1 and any(
            command.residual_risk.risk != "read"
            or any(
                use.access in MUTATING_ACCESSES and not filesystem.is_file(use.text, use.cwd)
                for use in command.paths
            )
            for command in self.commands
        )

    def add_command(self, executed: ExecutedCommand, index: int | None = None) -> None:
        """Record `executed`, at `index` or else at the end.

        A duplicate is only recorded as visited.
        """
        self.visited_commands.append(executed)
        key = (
            executed.number,
            executed.words,
            executed.cwd,
            executed.assignments,
            executed.paths,
            executed.stdin.text,
            executed.residual_risk,
        )
        if key not in self._command_keys:
            self._command_keys.add(key)
            self.commands.insert(len(self.commands) if index is None else index, executed)
            if self.on_command:
                self.on_command(executed)

    def build_result(self) -> AnalysisResult:
        return AnalysisResult(tuple(self.commands), tuple(self.unresolved), self.needs_job_control)
