"""Records an expanded command as an `ExecutedCommand`."""

import posixpath
from collections.abc import Callable, Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.environment import (
    can_affect_shell,
    extract_assigned_paths,
    rate_assignment,
)
from allowminer.analysis.interpreter.expansion import ARITHMETIC_BUILTINS, ExpandedCommand
from allowminer.analysis.interpreter.resolver import CommandResolver
from allowminer.analysis.interpreter.result_builder import ResultBuilder
from allowminer.analysis.interpreter.state import ShellState
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.result import (
    BRANCH,
    TOKEN,
    UNKNOWN,
    EnvironmentAssignment,
    ExecutedCommand,
    Invocation,
    PathUse,
    ScriptEffects,
    Stdin,
    flatten_commands,
    is_known,
)
from allowminer.catalog.risk import READ_ONLY, Rating, get_highest_risk
from allowminer.path_utils import to_posix_path
from allowminer.shell.syntax import Command
lazy from allowminer.analysis.interpreter import computed_arguments
lazy from allowminer.analysis.interpreter.windows import normalize_windows_paths
lazy from allowminer.analysis.interpreter.written_text import get_written_text

_NO_PROGRAM = Invocation(READ_ONLY, READ_ONLY, 0, ())


class CommandRecorder:
    def __init__(
        self,
        builder: ResultBuilder,
        resolver: CommandResolver,
        analyze_scripts: Callable[
            [ResolvedCommand, Sequence[EnvironmentAssignment], ShellState, Stdin], ScriptEffects
        ],
    ) -> None:
        self.builder = builder
        self.resolver = resolver
        self.analyze_scripts = analyze_scripts
        self.last_command: ExecutedCommand | None = None

    def record_command(
        self, expanded: ExpandedCommand, invocation: Invocation = _NO_PROGRAM, *paths: PathUse
    ) -> None:
        """Record a command that starts no program."""
        executed = self._build_command(expanded, invocation, invocation.rating, (), paths)
        self.builder.add_command(executed)
        self.last_command = executed
        self._record_writes(executed, expanded)

    def record_builtin(self, expanded: ExpandedCommand, *paths: PathUse) -> None:
        """Record a builtin whose effect the interpreter applies itself."""
        spec = self.resolver.catalog.find_spec(expanded.words[0])
        invocation = Invocation(READ_ONLY, READ_ONLY, 1, expanded.words[:1], spec)
        self.record_command(expanded, invocation, *paths)

    def record_cached(self, cached: ExecutedCommand, command: Command, node_id: int) -> None:
        """Record `cached` as the execution of `command`, the syntax node with `node_id`."""
        builder = self.builder
        executed = ExecutedCommand(
            command,
            cached.words,
            cached.cwd,
            cached.invocation,
            cached.residual_risk,
            cached.assignments,
            cached.paths,
            cached.requests,
            Stdin(None, builder.piped_from),
            builder.sources,
            (),  # children
            builder.get_command_number(node_id),
            builder.succeeded,
            builder.is_unordered,
        )
        builder.add_command(executed)
        builder.changes_files = builder.changes_files or executed.may_change_files
        self.last_command = executed

    def _build_command(
        self,
        expanded: ExpandedCommand,
        invocation: Invocation,
        residual_risk: Rating,
        assignments: Sequence[EnvironmentAssignment],
        paths: Sequence[PathUse],
    ) -> ExecutedCommand:
        builder, redirects = self.builder, expanded.redirects
        paths = (*expanded.globbed_paths, *redirects.paths, *paths)
        if self.resolver.project.is_on_windows:
            paths = normalize_windows_paths(paths, builder)
        return ExecutedCommand(
            expanded.command,
            expanded.words,
            expanded.state.cwd,
            invocation,
            residual_risk,
            tuple(assignments),
            paths,
            (),  # requests
            Stdin(redirects.stdin_text, builder.piped_from),
            builder.sources,
            (),  # children
            builder.get_command_number(expanded.node_id),
            builder.succeeded,
            builder.is_unordered,
            None,  # scratch_risk
            expanded.has_file_list,
        )

    def record_program(self, expanded: ExpandedCommand) -> ShellState:
        """Record a program and the scripts that it runs, and return the resulting state."""
        executed = self._record_invocation(expanded)
        self.last_command = executed
        values = dict(expanded.prefix).values() if expanded.prefix else ()
        has_token = TOKEN in "".join((*expanded.words, *values))
        if has_token and self.builder.is_top_level and expanded.words[:1] != ("echo",):
            self._record_empty_token_variants(expanded)
        if self.builder.predicted_directories:
            self._record_empty_directory_variant(expanded)
        return self._record_writes(executed, expanded)

    def _record_empty_token_variants(self, expanded: ExpandedCommand) -> None:
        variants = computed_arguments.list_empty_token_variants(
            [*expanded.words, *(assignment.text for assignment in expanded.prefix)]
        )
        if variants is None:
            self.builder.add_unresolved("limit", "too many arguments are computed")
        for words in variants or ():
            end = len(words) - len(expanded.prefix)
            prefix = [EnvironmentAssignment(*text.split("=", 1)) for text in words[end:]]
            self._record_variant(expanded, tuple(words[:end]), prefix)

    def _record_empty_directory_variant(self, expanded: ExpandedCommand) -> None:
        words = computed_arguments.remove_predicted_directories(expanded, self.builder)
        if words != expanded.words:
            self._record_variant(expanded, words, expanded.prefix)

    def _record_variant(
        self, expanded: ExpandedCommand, words: tuple[str, ...], prefix: list[EnvironmentAssignment]
    ) -> None:
        variant = ExpandedCommand(expanded.command, expanded.node_id, expanded.state)
        variant.words, variant.prefix, variant.redirects = words, prefix, expanded.redirects
        variant.has_file_list = expanded.has_file_list
        self._record_writes(self._record_invocation(variant), variant)

    def _record_invocation(self, expanded: ExpandedCommand) -> ExecutedCommand:
        builder, state = self.builder, expanded.state
        call = self.resolver.resolve_command(
            expanded.words, state.cwd, in_script=not builder.is_top_level
        )
        environment = list(call.assignments)
        if state.exported or expanded.prefix:
            inherited = (*state.get_environment(), *expanded.prefix)
            environment[:0] = {assignment.name: assignment for assignment in inherited}.values()
        paths = self._check_paths(expanded, call)
        added_risk = self.resolver.rate_downloads(call)
        for assignment in environment:
            added_risk = get_highest_risk(
                added_risk,
                rate_assignment(assignment, in_script=not builder.is_top_level, spec=call.spec),
            )
            paths += [
                PathUse(path, call.cwd, "load") for path in extract_assigned_paths(assignment)
            ]
        if not call.delegations:
            residual_risk = get_highest_risk(call.program_risk, call.added_risk, added_risk)
            executed = self._build_command(
                expanded, call.build_invocation(added_risk), residual_risk, environment, paths
            )
            if call.requests:
                executed = executed._replace(requests=tuple(call.requests))
            builder.add_command(executed)
            return executed
        number = builder.get_command_number(expanded.node_id)
        index = len(builder.commands)
        stdin = Stdin(expanded.redirects.stdin_text, builder.piped_from)
        effects = self.analyze_scripts(call, environment, state, stdin)
        invocation = call.build_invocation(added_risk, effects.rating)
        residual_risk = get_highest_risk(
            effects.residual_risk, call.program_risk, invocation.added_risk
        )
        if effects.commands:
            environment += _find_argument_assignments(call, effects.commands, environment)
        executed = self._build_command(
            expanded, invocation, residual_risk, environment, paths + effects.paths
        )
        executed = executed._replace(
            requests=(*call.requests, *effects.requests),
            children=tuple(effects.commands),
            number=number,
            scratch_risk=effects.scratch_risk
            and get_highest_risk(effects.scratch_risk, call.program_risk, invocation.added_risk),
        )
        builder.add_command(executed, index)
        return executed

    def _check_paths(self, expanded: ExpandedCommand, call: ResolvedCommand) -> list[PathUse]:
        """Record the unresolved parts of `call`, and return its paths."""
        builder = self.builder
        name = call.spec.program if call.spec else ""
        if not builder.is_top_level:
            return [] if name in ("test", "[") else list(call.paths)
        for unresolved in call.unresolved:
            builder.add_unresolved(*unresolved)
        for assignment in expanded.prefix:
            if UNKNOWN in assignment.value or BRANCH in assignment.value:
                builder.add_unresolved("value", f"the value of {assignment.name} is not known")
            if can_affect_shell(assignment):
                builder.add_unresolved("shell", f"{assignment.name} could steer the shell")
        if self._can_change_shell(call):
            builder.add_unresolved("shell", f"{name or call.words[0]} changes the shell")
        is_plain = all(word.is_inert for word in expanded.command.words)
        should_check_values = call.words and (not is_plain or name in ARITHMETIC_BUILTINS)
        if should_check_values and not computed_arguments.check_arguments(builder, expanded, call):
            return []
        if should_check_values and computed_arguments.prints_no_content(expanded.command, call):
            return [use for use in call.paths if UNKNOWN not in use.text]
        return list(call.paths)

    def _can_change_shell(self, call: ResolvedCommand) -> bool:
        for name in call.runners:
            runner = self.resolver.catalog.find_spec(name)
            if runner and runner.changes_shell:
                return True
        return bool(call.spec and call.spec.changes_shell)

    def _record_writes(self, executed: ExecutedCommand, expanded: ExpandedCommand) -> ShellState:
        """Record the writes of `executed`, and return the state with the files it overwrites."""
        builder, state = self.builder, expanded.state
        builder.changes_files = builder.changes_files or executed.may_change_files
        for use in executed.paths:
            if not builder.files.trees and use.access != "write":
                continue
            path = posixpath.join(use.cwd, to_posix_path(use.text))
            if use.access != "write":
                if builder.files.is_in_new_tree(posixpath.normpath(path)):
                    builder.add_top_level_unresolved("files", f"{use.text} may by then be a link")
            elif is_known(path) and "\0" not in path:
                content = get_written_text(executed, path)
                may_run_first = builder.is_unordered or builder.pipeline_depth or builder.job_count
                if may_run_first and builder.files.is_loaded(path):
                    builder.add_unresolved("script", f"{use.text} is run and also written")
                builder.files.record_write(path, content, recursive=use.recursive)
                if content is not None:
                    state = state._replace(
                        overwritten=state.overwritten | {filesystem.resolve_real_path(path)}
                    )
        return state


def _find_argument_assignments(
    call: ResolvedCommand,
    children: Sequence[ExecutedCommand],
    environment: Sequence[EnvironmentAssignment],
) -> list[EnvironmentAssignment]:
    """Return the assignments in `children` that take an argument of `call`: `DB=$1 pytest`."""
    commands = [executed for executed in flatten_commands(children) if executed.assignments]
    tasks = {source.name for executed in children for source in executed.sources}
    arguments = {word for delegation in call.delegations for word in delegation.arguments} - tasks
    assignments: dict[EnvironmentAssignment, None] = {}
    for assignment in (assignment for executed in commands for assignment in executed.assignments):
        parts = {assignment.value, *assignment.value.split("/")}
        if assignment not in environment and not arguments.isdisjoint(parts):
            assignments[assignment] = None
    return list(assignments)
