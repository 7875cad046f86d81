"""The scripts of Hatch's environments, from pyproject.toml or hatch.toml.

`hatch run ENVIRONMENT:WORD` runs a script, or else the program of that name.
"""

import re
import shlex
from collections.abc import Sequence

from allowminer.task_runners import placeholders
from allowminer.task_runners.files import ManifestFiles, ManifestTable
from allowminer.task_runners.planner import Planner, as_environment
from allowminer.task_runners.pyproject import read_tool_table
from allowminer.task_runners.tasks import TaskCommand

DEFAULT_ENVIRONMENT = "default"
_FIELD = re.compile(r"(?<![${])\{(\w+)(?::([^{}]*))?\}")


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    environments = _read_environments(files, directory)
    names = list(environments.get_table(DEFAULT_ENVIRONMENT, "scripts"))
    for environment in environments:
        if environment != DEFAULT_ENVIRONMENT:
            names += [
                f"{environment}:{script}"
                for script in environments.get_table(environment, "scripts")
            ]
    return names


def expand_request(planner: Planner, directory: str) -> None:
    if not planner.request.words:
        return
    environments = _read_environments(planner.files, directory)
    word, *arguments = planner.request.words
    name, colon, script = word.partition(":")
    if not colon:
        name = planner.get_known_variable("HATCH_ENV") or DEFAULT_ENVIRONMENT
        script = word
    name = name.partition(".")[0] or DEFAULT_ENVIRONMENT  # `test.py3.12` is in the matrix of `test`
    environment = _Environment(planner, environments, name)
    if script in environment.scripts:
        environment.expand_script(script, shlex.join(arguments))
    elif colon and name in environments:
        planner.record_task(word)
        environment.add_command(word, shlex.quote(script), arguments)


def _read_environments(files: ManifestFiles, directory: str) -> ManifestTable:
    config = read_tool_table(files, directory, "hatch", "hatch.toml")
    if "envs" in config:
        return config.get_table("envs")
    return read_tool_table(files, directory, "hatch").get_table("envs")


class _Environment:
    def __init__(self, planner: Planner, environments: ManifestTable, name: str) -> None:
        self.planner = planner
        self.path = environments.path
        self.directory = environments.directory
        self.scripts: dict[str, list[str]] = {}
        self.variables: dict[str, str] = {}
        self.setup_commands: list[str] = []  # runs when the environment is created
        visited_names = set()
        while name not in visited_names:  # each environment inherits from its template
            visited_names.add(name)
            config = environments.get_table(name)
            planner.check_table("hatch environment", config)
            for table in (config.get_table("scripts"), config.get_table("extra-scripts")):
                self.scripts = {key: table.get_text_list(key) for key in table} | self.scripts
            self.variables = config.get_table("env-vars").get_text_mapping() | self.variables
            self.setup_commands += config.get_text_list("pre-install-commands")
            self.setup_commands += config.get_text_list("post-install-commands")
            if re.search("scripts|env-vars|-commands", repr(config.get("overrides"))):
                planner.record_unresolved("unknown_key", self.path, "overrides")
            name = config.get_text("template", DEFAULT_ENVIRONMENT)

    def expand_script(self, name: str, arguments: str) -> None:
        if not self.planner.enter_task(self.path, name, arguments):
            return
        lines = self.scripts[name]
        if not any("{args" in line for line in lines):
            lines = [f"{line} {{args}}" for line in lines]
        for line in lines:
            text = self._interpolate(line.removeprefix("- "), arguments).strip()
            first_word, _, script_arguments = text.partition(" ")
            if first_word in self.scripts and first_word != name:
                self.expand_script(first_word, script_arguments)
            else:
                self.add_command(name, text, ())

    def add_command(self, name: str, text: str, arguments: Sequence[str]) -> None:
        variables = {key: self._interpolate(value, "") for key, value in self.variables.items()}
        command = TaskCommand(text, self.directory, name, self.path, as_environment(variables))
        for line in self.setup_commands:
            self.planner.add_command(command._replace(text=self._interpolate(line, "")))
        self.planner.add_with_arguments(command, arguments)

    def _interpolate(self, text: str, arguments: str) -> str:
        def resolve_field(field: re.Match[str]) -> str:
            name, modifier = field[1], field[2] or ""
            if name == "args":
                return arguments or modifier
            if name == "root":
                return self.directory
            if name == "env":
                variable, colon, default = modifier.partition(":")
                if colon:
                    return self.planner.get_known_variable(variable) or default
                return self.planner.resolve_variable(variable)
            return placeholders.COMPUTED

        return _FIELD.sub(resolve_field, text)
