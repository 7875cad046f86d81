"""The state that accumulates while a format's reader expands a request."""

import os
import shlex
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from allowminer import config_paths
from allowminer.task_runners import placeholders
from allowminer.task_runners.files import ManifestError, ManifestFiles, ManifestTable, resolve_path
from allowminer.task_runners.known_keys import find_unknown_keys
from allowminer.task_runners.tasks import (
    Environment,
    Language,
    TaskCommand,
    TaskExpansion,
    TaskRequest,
    UnresolvedDefinition,
    UnresolvedKind,
)

MAX_TASKS = 20_000
MAX_TEXT_LENGTH = 500_000
MAX_PASSES = 40
MAX_OPERATIONS = 150_000  # lines and references to variables, in all passes together

_SHELLS = frozenset("sh bash zsh dash ksh".split())


class Planner:
    """A builder of a task expansion that evaluates undecidable conditions in multiple passes.

    Every branch is taken in at least one pass. Not every combination of branches is.
    """

    def __init__(self, files: ManifestFiles, request: TaskRequest) -> None:
        self.files = files
        self.request = request
        self.is_defined = False
        # These dictionaries serve as ordered sets.
        self._tasks: dict[str, None] = {}
        self._commands: dict[TaskCommand, None] = {}
        self._unresolved: dict[UnresolvedDefinition, None] = {}
        self._env_files: dict[str, None] = {}
        self._manifests: dict[str, None] = {}
        self._visited: set[Hashable] = set()
        self._conditions: set[Hashable] = set()
        self._assumptions: frozenset[Hashable] = frozenset()
        self._pending_assumptions = [self._assumptions]
        self._operation_count = 0

    def iter_passes(self) -> Iterator[None]:
        for _ in range(MAX_PASSES):
            self._assumptions = self._pending_assumptions.pop(0)
            self._visited.clear()
            yield
            if not self._pending_assumptions:
                return
        self.record_unresolved("computed", "", f"more than {MAX_PASSES} conditions")

    def count_operation(self, manifest: str) -> None:
        self._operation_count += 1
        if self._operation_count > MAX_OPERATIONS:
            subject = f"more than {MAX_OPERATIONS:,} lines and references"
            raise ManifestError("too_large", manifest, subject)

    def assume_condition(self, *condition: Hashable) -> bool:
        """Return whether the undecidable `condition` is assumed true in this pass."""
        if condition not in self._conditions:
            self._conditions.add(condition)
            self._pending_assumptions.append(self._assumptions | {condition})
        return condition in self._assumptions

    @contextmanager
    def record_errors(self) -> Iterator[None]:
        try:
            yield
        except ManifestError as error:
            self.record_unresolved(*error.unresolved)
        except RecursionError:
            self.record_unresolved("too_large", "", "definitions that nest too deeply")

    def is_requested_in(self, tasks: ManifestTable) -> bool:
        """Return whether the request's first word is one of `tasks`."""
        return bool(self.request.words) and self.request.words[0] in tasks

    def record_task(self, task: str) -> None:
        self.is_defined = True
        self._tasks[task] = None

    def enter_task(self, manifest: str, task: str, *variant: Hashable) -> bool:
        """Record that `task` runs. Return False if this `variant` was visited, to break cycles."""
        self.record_task(task)
        return self.mark_visited(manifest, task, *variant)

    def record_manifest(self, path: str) -> None:
        self._manifests[path] = None

    def mark_visited(self, manifest: str, *key: Hashable) -> bool:
        """Mark `key` in `manifest` as visited. Return whether this is its first visit this pass."""
        self.record_manifest(manifest)
        if (manifest, key) in self._visited:
            return False
        if len(self._visited) >= MAX_TASKS:
            raise ManifestError("too_large", manifest, f"more than {MAX_TASKS:,} tasks")
        self._visited.add((manifest, key))
        return True

    def record_missing_task(self, manifest: str, task: str) -> None:
        """Record that `task` is a dependency without a definition."""
        if not placeholders.is_known(task):
            self.record_unresolved("computed", manifest, task)
            return
        self._tasks[task] = None
        self.record_unresolved("missing_task", manifest, task)

    def add_command(self, command: TaskCommand) -> None:
        if not command.text.strip():
            return
        for text in (command.text, command.directory, *command.positional):
            if not placeholders.is_known(check_text_length(text, command.manifest)):
                self.record_unresolved("computed", command.manifest, command.task)
        environment = tuple(
            (name, placeholders.as_shell(value)) for name, value in command.environment
        )
        command = command._replace(
            task=placeholders.as_shell(command.task),
            text=placeholders.as_shell(command.text),
            directory=placeholders.as_shell(command.directory),
            environment=environment,
            positional=tuple(map(placeholders.as_shell, command.positional)),
        )
        self._commands[command] = None
        self.record_manifest(command.manifest)

    def add_with_arguments(self, command: TaskCommand, arguments: Sequence[str] | None) -> None:
        """Add `command` with `arguments` appended. None means that it accepts no arguments."""
        if arguments is not None:
            text = " ".join([command.text.rstrip(), *map(shlex.quote, arguments)])
            command = command._replace(text=text, argument_use="words")
        self.add_command(command)

    def record_unresolved(self, kind: UnresolvedKind, manifest: str, subject: str) -> None:
        """Record an unresolved `subject`. An empty `manifest` means the one recorded last."""
        manifest = manifest or next(reversed(self._manifests), "")
        unresolved = UnresolvedDefinition(
            kind, placeholders.as_shell(manifest), placeholders.as_shell(subject)
        )
        self._unresolved[unresolved] = None

    def check_keys(self, section: str, values_by_key: Mapping[str, object], manifest: str) -> None:
        """Record each key of `values_by_key` that is not known in `section` of `KNOWN_KEYS`."""
        for key in find_unknown_keys(section, values_by_key):
            self.record_unresolved("unknown_key", manifest, key)

    def check_table(self, section: str, table: ManifestTable) -> None:
        """Record each key of `table` that is not known in `section` of `KNOWN_KEYS`."""
        self.check_keys(section, table.content, table.path)

    def resolve_script_language(self, interpreter: str, manifest: str) -> Language:
        """Return the language of `interpreter`, and record its arguments that are not known."""
        language = detect_language(interpreter)
        if language != "other":
            arguments = _split_interpreter(interpreter)[1:]
            self.check_keys("interpreter arguments", dict.fromkeys(arguments), manifest)
        return language

    def record_env_files(self, directory: str, names: Iterable[str]) -> None:
        for name in names:
            self._env_files[placeholders.as_shell(resolve_path(directory, name))] = None

    def record_existing_env_files(self, directory: str, names: Iterable[str]) -> None:
        """Record those of `names` that exist, for a runner that looks for optional files."""
        paths = [resolve_path(directory, name) for name in names]
        self.record_env_files(directory, filter(os.path.isfile, paths))

    def resolve_shell_language(self, shell: str, manifest: str) -> Language:
        """Return the language of `shell`. An unknown one is parsed as `sh`, to expose any risk."""
        language = self.resolve_script_language(shell, manifest)
        if language != "other":
            return language
        self.record_unresolved("unknown_key", manifest, "shell")
        return "shell"

    def get_known_variable(self, name: str) -> str | None:
        """Return the environment variable `name`, or None unless the request determines it."""
        environment = {"HOME": config_paths.get_home_dir(), **dict(self.request.environment)}
        return environment.get(name)

    def resolve_variable(self, name: str) -> str:
        value = self.get_known_variable(name)
        if value is None:
            return placeholders.encode_unset_variable(name)
        return value

    def build_expansion(self) -> TaskExpansion:
        if not self.is_defined and not self._unresolved:
            return TaskExpansion(False, (), (), ())
        return TaskExpansion(
            self.is_defined,
            tuple(map(placeholders.as_shell, self._tasks)),
            tuple(self._commands),
            tuple(self._unresolved),
            tuple(self._env_files),
            tuple(self._manifests),
        )


def check_text_length(text: str, manifest: str) -> str:
    """Return `text`, or raise if it is too long: nested variables can grow exponentially."""
    if len(text) > MAX_TEXT_LENGTH:
        raise ManifestError(
            "too_large", manifest, f"a text of more than {MAX_TEXT_LENGTH:,} characters"
        )
    return text


def as_environment(variables: Mapping[str, str]) -> Environment:
    return tuple(variables.items())


def strip_separator(words: Sequence[str]) -> tuple[str, ...]:
    """Return `words` without a leading `--`."""
    if words and words[0] == "--":
        return tuple(words[1:])
    return tuple(words)


def split_at_separator(words: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the `words` before the first `--`, and those after it."""
    if "--" not in words:
        return tuple(words), ()
    index = words.index("--")
    return tuple(words[:index]), tuple(words[index + 1 :])


def split_task_reference(text: str, manifest: str) -> list[str]:
    """Return the words of `text`, a reference to another task such as `test --fast`."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ManifestError("unreadable", manifest, "a quote is not closed") from error
    return words or [""]


def detect_language(interpreter: str) -> Language:
    """Return the language of `interpreter`, which is a `#!` line or a shell setting."""
    program = "".join(_split_interpreter(interpreter)[:1]).rpartition("/")[2]
    if program in _SHELLS:
        return "shell"
    if program.startswith("python") or program == "uv":
        return "python"
    return "other"


def _split_interpreter(interpreter: str) -> list[str]:
    """Return the program and arguments of `interpreter`, without a leading `env`."""
    words = interpreter.removeprefix("#!").split()
    while words and (words[0].rpartition("/")[2] == "env" or words[0].startswith("-")):
        words.pop(0)
    return words
