"""A justfile together with its imports, and the values of its expressions."""

import os
import shlex
from collections.abc import Mapping
from functools import cached_property

from allowminer import config_paths
from allowminer.task_runners import placeholders
from allowminer.task_runners.files import ManifestError, find_file, resolve_path
from allowminer.task_runners.just.syntax import (
    FileReference,
    JustExpression,
    Recipe,
    parse_justfile,
    parse_template,
)
from allowminer.task_runners.planner import Planner, check_text_length
from allowminer.task_runners.tasks import TaskCommand

FILE_NAMES = ("justfile", "Justfile", "JUSTFILE", ".justfile")

type ParameterValues = Mapping[str, str]


class JustModule:
    def __init__(
        self,
        planner: Planner,
        path: str,
        invocation_directory: str,
        parent: JustModule | None = None,
    ) -> None:
        self.planner = planner
        self.path = path
        self.module_chain: list[JustModule] = [self]  # its ancestors and itself, outermost first
        if parent:
            self.module_chain = [*parent.module_chain, self]
        self.invocation_directory = invocation_directory
        self.settings: dict[str, list[JustExpression]] = {}
        self.variables: dict[str, JustExpression] = {}
        self.exported: set[str] = set()
        self.recipes: dict[str, list[Recipe]] = {}  # a name can have one for each platform
        self.aliases: dict[str, str] = {}
        self.values: dict[str, str] = {}
        self._submodules: dict[str, tuple[FileReference, str]] = {}
        self._read_file(path, set())

    def _read_file(self, path: str, visited_paths: set[str]) -> None:
        if path in visited_paths:
            return
        visited_paths.add(path)
        self.planner.record_manifest(path)
        files = self.planner.files
        justfile = files.get_or_compute(
            ("just", path), lambda: parse_justfile(files.read_text(path), path)
        )
        self.planner.check_keys("just settings", justfile.settings, path)
        attributes = dict.fromkeys(sorted(justfile.directive_attributes))
        self.planner.check_keys("just directive attributes", attributes, path)
        self.settings = justfile.settings | self.settings
        self.variables = justfile.variables | self.variables
        self.aliases = justfile.aliases | self.aliases
        self.exported |= justfile.exported
        for recipe in justfile.recipes:
            self.recipes.setdefault(recipe.name, []).append(recipe)
        for reference in justfile.references:
            if reference.name:
                self._submodules[reference.name] = (reference, path)
                continue
            imported = self._resolve_reference(reference, path)
            if imported:
                self._read_file(imported, visited_paths)

    def _resolve_reference(self, reference: FileReference, referrer: str) -> str | None:
        directory = os.path.dirname(referrer)
        name = reference.name
        if reference.path:
            name = self.evaluate(reference.path, {})
        if placeholders.is_known(name):
            location = resolve_path(directory, name)
            if reference.path and os.path.isfile(location):
                return location
            module_path = find_file(directory, [f"{name}.just"]) or find_file(
                location, ["mod.just", *FILE_NAMES]
            )
            if module_path or reference.is_optional:
                return module_path
        self.planner.record_unresolved("missing_include", referrer, name)
        return None

    def load_submodule(self, name: str) -> JustModule | None:
        if name not in self._submodules:
            return None
        path = self._resolve_reference(*self._submodules[name])
        if not path:
            return None
        return JustModule(self.planner, path, self.invocation_directory, self)

    def get_setting(self, name: str) -> str:
        values = [self.evaluate(value, {}) for value in self.settings.get(name, ())]
        return " ".join(values)

    @property
    def directory(self) -> str:
        """The working directory of recipes and backticks."""
        return resolve_path(os.path.dirname(self.path), self.get_setting("working-directory"))

    @cached_property
    def exported_values(self) -> dict[str, str]:
        """The exported variables. Like just, this evaluates all others too, backticks included."""
        values = {name: self.resolve_variable(name) for name in self.variables}
        if self.get_setting("export") == "true":
            return values
        return {name: value for name, value in values.items() if name in self.exported}

    def interpolate(self, text: str, parameters: ParameterValues) -> str:
        result = ""
        for segment in parse_template(text, self.path):
            result = check_text_length(result + self.evaluate(segment, parameters), self.path)
        return result

    def resolve_variable(self, name: str) -> str:
        if name not in self.values:
            if name in self.variables:
                self.values[name] = self.evaluate(self.variables[name], {})
            elif name in ("true", "false"):
                return name
            elif name.isupper():  # one of just's constants, nearly all of which are colours
                return ""
            else:
                raise ManifestError("unreadable", self.path, f"`{name}` is not defined")
        return self.values[name]

    def evaluate(self, expression: JustExpression, parameters: ParameterValues) -> str:
        match expression.kind:
            case "text":
                return expression.text
            case "template":
                return self.interpolate(expression.text, parameters)
            case "variable":
                if expression.text in parameters:
                    return parameters[expression.text]
                return self.resolve_variable(expression.text)
            case "command":
                return self._record_shell_call(expression.text, [])
            case "if":
                condition, then, otherwise = expression.parts
                if self._is_true(self.evaluate(condition, parameters)):
                    return self.evaluate(then, parameters)
                return self.evaluate(otherwise, parameters)
        values = [self.evaluate(part, parameters) for part in expression.parts]
        if expression.kind == "operator":
            return check_text_length(self._apply_operator(expression.text, *values), self.path)
        return check_text_length(self._call_function(expression.text, values), self.path)

    def _is_true(self, value: str) -> bool:
        if placeholders.is_known(value):
            return bool(value)
        return self.planner.assume_condition(value)

    def _apply_operator(self, operator: str, left: str, right: str) -> str:
        if operator == "+":
            return left + right
        if operator == "/":
            return f"{left}/{right}"
        if operator in ("&&", "||"):
            if self._is_true(left) == (operator == "||"):
                return left
            return right
        if "~" in operator or not placeholders.is_known(left + right):
            matches = self.planner.assume_condition(left, right)
        else:
            matches = left == right
        if matches == operator.startswith("="):
            return "true"
        return ""

    def _record_shell_call(self, command: str, arguments: list[str]) -> str:
        self.planner.resolve_shell_language(self.get_setting("shell") or "sh", self.path)
        task_command = TaskCommand(
            command, self.directory, "shell", self.path, positional=tuple(arguments)
        )
        self.planner.add_command(task_command)
        return placeholders.encode_command_output(command)

    def _call_function(self, function: str, values: list[str]) -> str:
        match [function.replace("_directory", "_dir"), *values]:
            case ["shell", command, *arguments]:
                return self._record_shell_call(command, arguments)
            case ["env" | "env_var", name]:
                return self.planner.resolve_variable(name)
            case ["env" | "env_var_or_default", name, default]:
                return self.planner.get_known_variable(name) or default
            case ["justfile"]:
                return self.module_chain[0].path
            case ["justfile_dir"]:
                return os.path.dirname(self.module_chain[0].path)
            case ["source_dir" | "module_dir"]:
                return os.path.dirname(self.path)
            case ["invocation_dir" | "invocation_dir_native"]:
                return self.invocation_directory
            case ["home_dir"]:
                return config_paths.get_home_dir()
            case ["just_executable"]:
                return "just"
            case ["require" | "which", program]:
                return program
            case ["quote", text]:
                return shlex.quote(text)
            case ["join", first, *components]:
                return os.path.join(first, *components)
            case ["trim", text]:
                return text.strip()
            case ["replace", text, old, new] if placeholders.is_known(text + old):
                return text.replace(old, new)
            case ["shell-expanded", text] if "$" not in text:
                return os.path.expanduser(text)
            case ["error" | "assert", *_]:
                return ""
            case ["read", path]:
                return self._record_shell_call(shlex.join(["cat", path]), [])
        return placeholders.encode_computed_value(function, *values)
