"""Make's variables, and the expansion of text that refers to them or calls functions."""

import glob
import os
import re
import shlex
from collections.abc import Callable
from typing import Literal

from allowminer.named_tuple import NamedTuple
from allowminer.task_runners import placeholders
from allowminer.task_runners.files import ManifestError, resolve_path
from allowminer.task_runners.make.syntax import (
    find_outside_references,
    find_reference_end,
    split_arguments,
)
from allowminer.task_runners.make.text_functions import TEXT_FUNCTIONS, substitute_pattern
from allowminer.task_runners.planner import Planner, as_environment, check_text_length
from allowminer.task_runners.tasks import Environment, TaskCommand

type VariableOrigin = Literal["default", "environment", "file", "command line", "override"]

SPECIAL_NAME = re.compile(r"\.[A-Z][A-Z_]+|MAKEFILES")  # of a target or a variable

_MODIFIERS = ("export", "override", "private")
_BUILT_IN = {
    "MAKE": "make",
    "SHELL": "/bin/sh",
    "RM": "rm -f",
    "CC": "cc",
    "CXX": "g++",
    "CPP": "cc -E",
    "AR": "ar",
    "MAKEFILE_LIST": "",
    "MAKECMDGOALS": "",
}


class MakeVariable(NamedTuple):
    text: str
    is_deferred: bool = False  # set with `=`, and so expanded at each use
    origin: VariableOrigin = "file"
    is_exported: bool = False


type VariableScope = dict[str, MakeVariable]  # variables that shadow the global ones


class MakeAssignment(NamedTuple):
    name: str
    operator: str
    text: str
    modifiers: tuple[str, ...] = ()


def parse_assignment(line: str) -> MakeAssignment | None:
    start = find_outside_references(line, ":=")
    if start is None:
        return None
    operator = re.match(r":{0,3}=", line[start:])
    if not operator:
        return None
    end = start + operator.end()
    if line[start] == "=" and line[:start].endswith(("+", "?", "!")):
        start -= 1
    words = line[:start].split()
    modifiers = []
    while len(words) > 1 and words[0] in _MODIFIERS:
        modifiers.append(words.pop(0))
    if not words:
        return None
    return MakeAssignment(" ".join(words), line[start:end], line[end:].lstrip(), tuple(modifiers))


class MakeVariables:
    def __init__(
        self, planner: Planner, directory: str, path: str, read_text: Callable[[str], None]
    ) -> None:
        """Define the initial variables. `read_text` parses the Makefile lines of `$(eval …)`."""
        self.planner = planner
        self.directory = directory
        self.path = path
        self.table: VariableScope = {}
        self._read_text = read_text
        self._exported: set[str] = set()
        self._exports_all = False
        self._export_candidates: dict[str, None] = {}  # avoids a scan of `table` per recipe
        self._outer_scope: VariableScope = {}  # that of the `$(eval …)` which is being read
        for name, text in {**_BUILT_IN, "CURDIR": directory, "PWD": directory}.items():
            self.table[name] = MakeVariable(text, origin="default")
        for name, text in planner.request.environment:
            if name != "SHELL":
                self.table[name] = MakeVariable(text, True, "environment")
                self._export_candidates[name] = None

    def apply_command_line(self, goals: list[str], assignments: list[str]) -> None:
        """Record `goals` and `assignments`. A recursive make receives the same `assignments`."""
        self.table["MAKECMDGOALS"] = MakeVariable(" ".join(goals), origin="default")
        self.table["MAKE"] = MakeVariable(shlex.join(["make", *assignments]), origin="default")
        for assignment in filter(None, map(parse_assignment, assignments)):
            self.assign(assignment)
            name = self.expand(assignment.name)
            self.table[name] = self.table[name]._replace(origin="command line", is_exported=True)
            self._export_candidates[name] = None

    def assign(self, assignment: MakeAssignment, scope: VariableScope | None = None) -> None:
        """Apply `assignment` to a target's `scope`, or globally if `scope` is None."""
        name = self.expand(assignment.name, scope).strip()
        old = self._find_variable(name, scope)
        origin: VariableOrigin = "file"
        if "override" in assignment.modifiers:
            origin = "override"
        elif old and self._should_ignore_assignment(name, old, assignment):
            return
        new = self._evaluate_assignment(assignment, old, scope)
        is_exported = "export" in assignment.modifiers or bool(old and old.is_exported)
        if old and old.origin == "environment":
            is_exported = True
        if is_exported:
            self._export_candidates[name] = None
        if scope is None:
            scope = self.table
        scope[name] = new._replace(origin=origin, is_exported=is_exported)
        if SPECIAL_NAME.fullmatch(name):
            self.planner.check_keys("make variables", {name: ""}, self.path)
        elif name in ("MAKEFLAGS", "GNUMAKEFLAGS"):
            flags = self.expand(assignment.text, scope).split()
            self.planner.check_keys("make flags", dict.fromkeys(flags), self.path)

    def _should_ignore_assignment(
        self, name: str, old: MakeVariable, assignment: MakeAssignment
    ) -> bool:
        if old.origin == "environment" and assignment.operator not in ("?=", "+="):
            # It takes precedence if it came from the command line of a parent make.
            return self.planner.assume_condition("the environment wins", name)
        return old.origin in ("command line", "override")

    def _evaluate_assignment(
        self, new: MakeAssignment, old: MakeVariable | None, scope: VariableScope | None
    ) -> MakeVariable:
        if new.operator == "!=":
            return MakeVariable(self._record_shell_call(self.expand(new.text, scope)))
        if new.operator.startswith(":"):
            return MakeVariable(self.expand(new.text, scope))
        if old and new.operator == "?=":
            return old
        if old and new.operator == "+=":
            text = new.text
            if not old.is_deferred:
                text = self.expand(text, scope)
            return old._replace(text=check_text_length(f"{old.text} {text}".lstrip(), self.path))
        return MakeVariable(new.text, is_deferred=True)

    def export_variables(self, names: list[str]) -> None:
        """Export the variables in `names`, or every variable if `names` is empty."""
        self._exported.update(names)
        self._export_candidates |= dict.fromkeys(names)
        if not names:
            self._exports_all = True

    def build_environment(self, scope: VariableScope | None) -> Environment:
        values = {}
        names = self.table if self._exports_all else self._export_candidates
        candidates = {name: self.table[name] for name in names if name in self.table}
        for name, variable in (candidates | (scope or {})).items():
            is_exported = variable.is_exported or name in self._exported
            if self._exports_all and variable.origin == "file":
                is_exported = name not in _BUILT_IN and name.isidentifier()
            if is_exported:
                values[name] = self._expand_variable(name, scope)
        return as_environment(values)

    def get_raw_value(self, name: str) -> str:
        if name not in self.table:
            return ""
        return self.table[name].text

    def is_set(self, name: str) -> bool:
        variable = self._find_variable(name, None)
        if variable is None:
            return self.planner.assume_condition("is set", name)
        return self._is_true(variable.text)

    def _find_variable(self, name: str, scope: VariableScope | None) -> MakeVariable | None:
        return (scope or {}).get(name) or self._outer_scope.get(name) or self.table.get(name)

    def _is_true(self, text: str) -> bool:
        if not placeholders.is_known(text):
            return self.planner.assume_condition("is not empty", text)
        return bool(text.strip())

    def expand(self, text: str, scope: VariableScope | None = None) -> str:
        result = ""
        position = 0
        while text.find("$", position) != -1:
            start = text.index("$", position)
            end = find_reference_end(text, start)
            if end is None:
                raise ManifestError("unreadable", self.path, "a `$(` is not closed")
            result += text[position:start] + self._expand_reference(text[start + 1 : end], scope)
            check_text_length(result, self.path)
            position = end
        return result + text[position:]

    def _expand_reference(self, text: str, scope: VariableScope | None) -> str:
        self.planner.count_operation(self.path)
        if text in ("$", ""):
            return "$"
        if len(text) == 1:
            return self._expand_variable(text, scope)
        text = text[1:-1]
        call = re.match(r"([a-z-]+)\s+", text)
        if call:
            return self._call_function(
                call[1], re.sub(r"\s*\\\n\s*", " ", text[call.end() :]), scope
            )
        name, colon, substitution = self.expand(text, scope).partition(":")
        if not colon or "=" not in substitution:
            return self._expand_variable(name + colon + substitution, scope)
        pattern, _, replacement = substitution.partition("=")
        if "%" not in pattern:
            pattern, replacement = "%" + pattern, "%" + replacement
        return self._apply_function(
            substitute_pattern, [pattern, replacement, self._expand_variable(name, scope)]
        )

    def _expand_variable(self, name: str, scope: VariableScope | None) -> str:
        if not placeholders.is_known(name):
            return placeholders.COMPUTED
        variable = self._find_variable(name, scope)
        if variable is None:
            return self.planner.resolve_variable(name)
        if not variable.is_deferred:
            return variable.text
        if variable.origin == "environment":  # such as PATH=./bin:${PATH}
            scope = (scope or {}) | {name: MakeVariable(placeholders.encode_unset_variable(name))}
        return self.expand(variable.text, scope)

    def _apply_function(self, function: Callable[..., str], arguments: list[str]) -> str:
        if not all(map(placeholders.is_known, arguments)):
            return placeholders.encode_computed_value(*arguments)
        try:
            return function(*arguments)
        except (TypeError, ValueError) as error:
            raise ManifestError("unreadable", self.path, "a function is called wrongly") from error

    def _call_function(self, function: str, text: str, scope: VariableScope | None) -> str:
        if function in TEXT_FUNCTIONS:
            argument_count, implementation = TEXT_FUNCTIONS[function]
            arguments = [
                self.expand(argument, scope) for argument in split_arguments(text, argument_count)
            ]
            return self._apply_function(implementation, arguments)
        if function in ("if", "or", "and"):
            return self._evaluate_conditional(function, text, scope)
        if function == "foreach":
            return self._expand_foreach(text, scope)
        if function == "call":
            name, *values = [self.expand(argument, scope) for argument in split_arguments(text)]
            numbered = dict.fromkeys("123456789", MakeVariable(""))
            for number, value in enumerate([name, *values]):
                numbered[str(number)] = MakeVariable(value)
            if name.strip() not in self.table:
                self.planner.record_unresolved("computed", self.path, f"call {name}")
            return self._expand_variable(name.strip(), (scope or {}) | numbered)
        return self._call_with_text(function, self.expand(text, scope), scope)

    def _call_with_text(self, function: str, text: str, scope: VariableScope | None) -> str:
        match function:
            case "shell":
                return self._record_shell_call(text)
            case "info" | "warning":
                self.planner.add_command(
                    TaskCommand(_build_echo_command(text), self.directory, function, self.path)
                )
                return ""
            case "error":
                return ""
            case "eval":
                outer = self._outer_scope
                self._outer_scope = outer | (scope or {})
                self._read_text(text)
                self._outer_scope = outer
                return ""
            case "value":
                return self.get_raw_value(text.strip())
            case "origin":
                return self._get_origin(text.strip(), scope)
            case "wildcard":
                return self._apply_function(self._expand_wildcards, [text])
            case "abspath" | "realpath":
                return self._apply_function(self._resolve_paths, [text])
        self.planner.record_unresolved("unsupported", self.path, function)
        return placeholders.COMPUTED

    def _evaluate_conditional(self, function: str, text: str, scope: VariableScope | None) -> str:
        if function == "if":
            arguments = [*split_arguments(text, 3), "", ""]
            condition, then, otherwise = arguments[:3]
            if self._is_true(self.expand(condition, scope)):
                return self.expand(then, scope)
            return self.expand(otherwise, scope)
        value = ""
        for argument in split_arguments(text):
            value = self.expand(argument.strip(), scope)
            if self._is_true(value) == (function == "or"):
                break
        return value

    def _expand_foreach(self, text: str, scope: VariableScope | None) -> str:
        name, words, body = [*split_arguments(text, 3), "", ""][:3]
        name = self.expand(name, scope).strip()
        results = []
        for word in self.expand(words, scope).split():
            results.append(self.expand(body, (scope or {}) | {name: MakeVariable(word)}))
        return " ".join(results)

    def _record_shell_call(self, command: str) -> str:
        self.planner.add_command(TaskCommand(command, self.directory, "shell", self.path))
        if command.strip() == "pwd":
            return self.directory
        return placeholders.encode_command_output(command)

    def _get_origin(self, name: str, scope: VariableScope | None) -> str:
        variable = self._find_variable(name, scope)
        if variable:
            return variable.origin
        if self.planner.assume_condition("is set", name):
            return "environment"
        return "undefined"

    def _expand_wildcards(self, text: str) -> str:
        patterns = map(os.path.expanduser, text.split())
        matches = [sorted(glob.glob(pattern, root_dir=self.directory)) for pattern in patterns]
        return " ".join(path for paths in matches for path in paths)

    def _resolve_paths(self, text: str) -> str:
        return " ".join(resolve_path(self.directory, path) for path in text.split())


def _build_echo_command(text: str) -> str:
    """Return an `echo` of the placeholders in `text`: only environment values can leak secrets."""
    unknown_values = placeholders.find_placeholders(text)
    if not unknown_values:
        return ""
    return "echo " + " ".join(unknown_values)
