"""The abstract state of the shell at one point of a script."""

from collections.abc import Iterable
lazy from bisect import bisect_left

from allowminer.analysis.result import UNKNOWN, WILDCARD_PLACEHOLDER, EnvironmentAssignment
from allowminer.named_tuple import NamedTuple
from allowminer.shell import syntax

# An array, and a script's arguments, are kept as one text.
SEPARATOR = "\x07"
EMPTY_LIST = "\x06"
ARGUMENTS = "@"
# Shell state that is stored among the variables, under names that no variable can have.
EXPORTS_ALL = "-a"  # `set -a` is in force
DIRECTORY_STACK = "pushd stack"
FUNCTION_PREFIX = "function "  # before the name of a function that top-level text has defined
# Before the name of a local variable. The value is `=` and the shadowed value, or empty if unset.
SHADOWED_PREFIX = "shadowed "
FUNCTION_ARGUMENTS = "function arguments"  # in top-level text, where only `"$@"` expands to them
RUNNING_JOBS = "running jobs"


class ShellState(NamedTuple):
    cwd: str
    variables: tuple[tuple[str, str], ...] = ()  # sorted by name
    exported: frozenset[str] = frozenset()
    overwritten: frozenset[str] = frozenset()  # the files whose content on disk is surely gone

    def get_variable(self, name: str) -> str | None:
        if not self.variables:  # avoids an import for most commands
            return None
        index = bisect_left(self.variables, (name,))
        if index < len(self.variables) and self.variables[index][0] == name:
            return self.variables[index][1]
        return None

    def get_list(self, name: str) -> list[str]:
        return decode_list(self.get_variable(name) or EMPTY_LIST)

    def set_variable(self, name: str, value: str) -> ShellState:
        start = bisect_left(self.variables, (name,))
        end = start + (self.get_variable(name) is not None)
        variables = (*self.variables[:start], (name, value), *self.variables[end:])
        return self._replace(variables=variables)

    def unset_variable(self, name: str) -> ShellState:
        variables = tuple(pair for pair in self.variables if pair[0] != name)
        return self._replace(variables=variables, exported=self.exported - {name})

    def make_local(self, name: str) -> ShellState:
        """Return the state with the value of `name` saved until the current function returns."""
        if self.get_variable(SHADOWED_PREFIX + name) is not None:
            return self
        value = self.get_variable(name)
        return self.set_variable(SHADOWED_PREFIX + name, "" if value is None else f"={value}")

    def export_variable(self, name: str) -> ShellState:
        return self._replace(exported=self.exported | {name})

    def get_environment(self) -> list[EnvironmentAssignment]:
        if not self.exported:
            return []
        return [
            EnvironmentAssignment(name, value)
            for name, value in self.variables
            if name in self.exported
        ]


# A dictionary, so that states are always visited in the same order.
type States = dict[ShellState, None]
type Outcome = tuple[States, States]  # after success, and after failure
type Body = tuple[syntax.ListItem, ...]


def make_unchanged_outcome(state: ShellState) -> Outcome:
    """Return the outcome of a command that leaves `state` whether or not it succeeds."""
    return {state: None}, {state: None}


def make_state_set(states: Iterable[ShellState]) -> States:
    return dict.fromkeys(states)


def create_shell_state(cwd: str, environment: Iterable[EnvironmentAssignment]) -> ShellState:
    variables = dict(environment)
    return ShellState(cwd, tuple(sorted(variables.items())), frozenset(variables))


def merge_states(states: States, max_directories: int) -> States:
    """Return one state for each working directory, in which values that differ are unknown.

    With more than `max_directories`, return a single state whose directory is unknown.
    """
    states_by_cwd: dict[str, list[ShellState]] = {}
    exceeds_limit = len({state.cwd for state in states}) > max_directories
    for state in states:
        states_by_cwd.setdefault(f"/{UNKNOWN}" if exceeds_limit else state.cwd, []).append(state)
    return make_state_set(_merge_group(cwd, group) for cwd, group in states_by_cwd.items())


def _merge_group(cwd: str, states: list[ShellState]) -> ShellState:
    values: dict[str, set[str]] = {}
    for state in states:
        for name, value in state.variables:
            values.setdefault(name, set()).add(value)
    # All the values are kept between the placeholders, since one may name a production system.
    variables = {name: _merge_values(sorted(candidates)) for name, candidates in values.items()}
    exported = frozenset().union(*(state.exported for state in states))
    overwritten = frozenset.intersection(*(state.overwritten for state in states))
    return ShellState(cwd, tuple(sorted(variables.items())), exported, overwritten)


def _merge_values(values: list[str]) -> str:
    if len(values) == 1:
        return values[0]
    parts = {part for value in values for part in value.split(UNKNOWN) if part}
    return UNKNOWN + UNKNOWN.join(sorted(parts)[:8]).replace(SEPARATOR, " ")[:400] + UNKNOWN


def drop_arguments(arguments: list[str], count: int) -> list[str]:
    """Return `arguments` after the first `count`. A last one that may be many is never dropped."""
    is_open_ended = arguments and (
        arguments[-1] == WILDCARD_PLACEHOLDER or UNKNOWN in arguments[-1]
    )
    return arguments[count:] or (arguments[-1:] if is_open_ended else [])


def encode_list(words: Iterable[str]) -> str:
    words = list(words)
    return SEPARATOR.join(words) if words else EMPTY_LIST


def decode_list(value: str) -> list[str]:
    if value == EMPTY_LIST:
        return []
    return value.split(SEPARATOR)
