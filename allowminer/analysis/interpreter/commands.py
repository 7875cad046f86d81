"""Interprets one simple command in one shell state: its assignments, words and builtins."""

import re
from collections.abc import Sequence

from allowminer.analysis.interpreter import builtins
from allowminer.analysis.interpreter.expansion import ExpandedCommand
from allowminer.analysis.interpreter.redirects import expand_redirects
from allowminer.analysis.interpreter.state import (
    SEPARATOR,
    Outcome,
    ShellState,
    decode_list,
    encode_list,
    make_unchanged_outcome,
)
from allowminer.analysis.result import (
    INTEGER,
    NUMBERS,
    RANDOM,
    SIGNED,
    TOKEN,
    UNKNOWN,
    EnvironmentAssignment,
    convert_to_tokens,
)
from allowminer.shell.syntax import Command, Redirect, Word
lazy from allowminer.analysis.interpreter.computed_arguments import resolve_computed_program
lazy from allowminer.analysis.interpreter.functions import insert_arguments
lazy from allowminer.analysis.interpreter.list_values import record_list_consumer
lazy from allowminer.analysis.interpreter.protocol import Shell

_NO_COMMAND = Command("", "", (), (), (), True)
_MAX_CACHED_LENGTH = 500
_MKTEMP_ASSIGNMENT = (
    r"""\w+=("?)\$\(mktemp(?: -d)?(?: ("?)/tmp/(?P<prefix>\w[\w.-]*?)X{3,}\2)?\)"""
    r"(?P<suffix>(?:/\w[\w.-]*)*)\1"
)
_LINE_PROGRAMS = ("sed", "head", "tail")  # as their option, a negative number is harmless
_DEFAULT_PATH = "/usr/bin"  # represents the directories in the user's PATH


class CommandInterpreter:
    def __init__(self, shell: Shell) -> None:
        self.shell = shell
        self.builder = shell.builder
        self.expander = shell.expander
        self.resolver = shell.resolver
        self.recorder = shell.recorder

    def run_command(self, command: Command, node_id: int, state: ShellState) -> Outcome:
        self.builder.budget.consume()
        is_list_runner = _is_list_runner(command)
        is_standalone = not is_list_runner and self._can_use_cache(state)
        if is_standalone and (
            cached := self.resolver.command_cache.get((command.source, state.cwd))
        ):
            self.builder.budget.consume(len(command.redirects))
            self.recorder.record_cached(cached, command, node_id)
            return make_unchanged_outcome(state)
        if self.shell.call_stack and self.builder.is_top_level:
            command = insert_arguments(command, state)
        expanded = ExpandedCommand(command, node_id, state)
        if command.redirects:
            expanded.redirects = expand_redirects(command.redirects, state, self.expander)
        if not command.words:
            return self._run_assignments(expanded)
        self._expand_words(expanded)
        outcome = builtins.run_builtin(self.shell, expanded)
        if outcome is not None:
            return outcome
        may_use_list = is_list_runner or self.builder.file_lists
        if (
            may_use_list
            and self.builder.is_top_level
            and record_list_consumer(self.shell, expanded)
        ):
            return make_unchanged_outcome(state)
        next_state = self.recorder.record_program(expanded)
        if is_standalone and not self.builder.unresolved:
            self._cache_last_command()
        return make_unchanged_outcome(next_state)

    def add_block_redirects(
        self, redirects: Sequence[Redirect], node_id: int, state: ShellState
    ) -> None:
        expanded = ExpandedCommand(_NO_COMMAND._replace(redirects=tuple(redirects)), node_id, state)
        expanded.redirects = expand_redirects(redirects, state, self.expander)
        self.recorder.record_command(expanded)

    def add_globbed_directories(self, node_id: int, state: ShellState) -> None:
        """Record a command for the directories in which the globs of a loop were matched."""
        if self.builder.globbed_paths:
            expanded = ExpandedCommand(_NO_COMMAND, node_id, state)
            expanded.globbed_paths, self.builder.globbed_paths = (
                tuple(self.builder.globbed_paths),
                [],
            )
            self.recorder.record_command(expanded)

    def _can_use_cache(self, state: ShellState) -> bool:
        """Return whether no earlier command, and no filesystem check, can affect the result."""
        builder = self.builder
        if not builder.is_top_level or self.resolver.check_filesystem:
            return False
        if builder.unresolved or builder.files.trees or builder.job_count:
            return False
        if self.shell.functions or builder.predicted_directories:
            return False
        return not state.exported and not builder.globbed_paths

    def _cache_last_command(self) -> None:
        """Cache the last command if it has no computed word, writes no file and runs no script.

        A history repeats commands such as `head -20` far more often than whole calls.
        """
        executed = self.recorder.last_command
        if not executed or not _is_literal(executed.command):
            return
        if any(use.access == "write" for use in executed.paths):
            return
        if not self.resolver.resolve_command(
            executed.words, executed.cwd, in_script=False
        ).delegations:
            self.resolver.command_cache[executed.command.source, executed.cwd] = executed

    def _run_assignments(self, expanded: ExpandedCommand) -> Outcome:
        state, words = expanded.state, expanded.command.assignments
        if expanded.command.redirects:
            self.builder.add_top_level_unresolved(
                "syntax", "zsh runs a program for a bare redirect"
            )
            self.recorder.record_command(expanded)
        may_create_file = self.builder.is_top_level and len(words) == 1 and "mktemp" in words[0].raw
        if may_create_file and (match := re.fullmatch(_MKTEMP_ASSIGNMENT, words[0].raw)):
            return self._assign_temporary_file(words[0], match, state)
        for word in words:
            name, value = self.expand_assignment(word, state)
            if self.builder.is_top_level and self.builder.loop_depth:
                value = UNKNOWN if _is_accumulating(word, name, value) else value
            state = builtins.assign_variable(self.builder, state, name, value)
        return make_unchanged_outcome(state)

    def _assign_temporary_file(
        self, word: Word, match: re.Match[str], state: ShellState
    ) -> Outcome:
        """Return the outcome of `file=$(mktemp)`. If `mktemp` fails, it prints nothing."""
        name, _ = self.expand_assignment(word, state)
        path = f"/tmp/{match['prefix'] or ''}{RANDOM}"
        passed, failed = (
            builtins.assign_variable(self.builder, state, name, output + match["suffix"])
            for output in (path, "")
        )
        return {passed: None}, {failed: None}

    def expand_assignment(self, word: Word, state: ShellState) -> EnvironmentAssignment:
        if word.unquoted.count("=") > 1 and re.match(r"\w+=(?:.*:)?=[^=]", word.unquoted):
            self.builder.add_top_level_unresolved("syntax", f"{word.raw} expands in zsh")
        if word.raw.startswith("PATH=") and state.get_variable("PATH") is None:
            state = state.set_variable("PATH", _DEFAULT_PATH)
        name, _, value = self.expander.expand_word(word, state, is_assignment=True).partition("=")
        if not name.isidentifier():
            self.builder.add_top_level_unresolved(
                "syntax", f"{name} is more than a variable's name"
            )
        if name.endswith("+"):
            name = name[:-1]
            old_value = state.get_variable(name) or ""
            if word.parts and word.parts[-1].kind == "array" and old_value:
                return EnvironmentAssignment(
                    name, encode_list([*decode_list(old_value), *decode_list(value)])
                )
            return EnvironmentAssignment(name, old_value + value)
        if "[" in name:
            return EnvironmentAssignment(name.partition("[")[0], UNKNOWN + value)
        if word.unquoted.startswith(f"{name}=~/"):
            value = self.expander.home + value[1:]
        return EnvironmentAssignment(name, value)

    def _expand_words(self, expanded: ExpandedCommand) -> None:
        command, state, builder = expanded.command, expanded.state, self.builder
        for word in command.assignments:
            name, value = self.expand_assignment(word, state)
            value = convert_to_tokens(value).replace(SEPARATOR, " ")
            expanded.prefix.append(EnvironmentAssignment(name, value))
        if len(command.assignments) > 1 and _has_dependent_assignments(expanded):
            builder.add_top_level_unresolved(
                "value", "one part of the prefix may depend on another"
            )
        first_word = command.words[0]
        words: list[str] = []
        is_declaration = first_word.raw in builtins.DECLARATION_BUILTINS
        if command.source.startswith("gh api "):
            state = _join_numbers(state)
        for word in command.words:
            if word.is_inert:
                words.append(word.text)
            elif is_declaration and "=" in word.unquoted:
                words.append(self.expand_assignment(word, state).text)
            else:
                fields = self.expander.expand_fields(word, state)
                if word.is_glob:
                    expanded.glob_spans.append(range(len(words), len(words) + len(fields)))
                builder.budget.consume(len(fields) // 2 + sum(map(len, fields)) // 1000)
                words += fields
        if first_word.raw in _LINE_PROGRAMS:
            words = [word.replace(SIGNED, TOKEN) for word in words]
        expanded.words = tuple(words)
        if builder.is_top_level and (
            first_word.has_expansion or first_word.is_glob or first_word.has_braces
        ):
            expanded.words = resolve_computed_program(expanded, builder, self.resolver.catalog)
        if builder.globbed_paths:
            expanded.globbed_paths, builder.globbed_paths = tuple(builder.globbed_paths), []


def _is_accumulating(word: Word, name: str, value: str) -> bool:
    """Return whether `word` appends text to its own variable, which no loop would stop changing."""
    is_appending = word.raw.startswith(f"{name}+=") or any(
        piece.kind == "variable" and piece.text[1:].strip("{}") == name for piece in word.parts
    )
    return is_appending and (UNKNOWN in value or len(f"_{value}_".split()) > 1)


def _join_numbers(state: ShellState) -> ShellState:
    """Return `state` with each list of numbers as one, for a program that rejects more operands."""
    variables = ((name, INTEGER if value == NUMBERS else value) for name, value in state.variables)
    return state._replace(variables=tuple(variables))


def _is_list_runner(command: Command) -> bool:
    """Return whether `command` may run another command on a list of files."""
    program = command.words[0].raw if command.words else ""
    has_action = program == "find" and ("-exec" in command.source or "-delete" in command.source)
    return has_action or program == "xargs"


def _is_literal(command: Command) -> bool:
    if command.assignments or len(command.source) > _MAX_CACHED_LENGTH:
        return False
    for redirect in command.redirects:
        if redirect.access or redirect.operator.startswith("<"):
            return False
    for word in command.words:
        if not word.is_inert and (word.has_expansion or word.is_glob or word.has_braces):
            return False
    return True


def _has_dependent_assignments(expanded: ExpandedCommand) -> bool:
    """Return whether one assignment of the environment prefix may depend on another."""
    if not any(word.has_expansion for word in expanded.command.assignments[1:]):
        return False
    return any(expanded.state.get_variable(name) is not None for name, _ in expanded.prefix)
