"""The tasks of mise, from its configuration files and from task scripts."""

import os
import re
import shlex
from collections.abc import Sequence

from allowminer.task_runners import placeholders
from allowminer.task_runners.files import (
    ManifestError,
    ManifestFiles,
    ManifestTable,
    iter_ancestors,
    resolve_path,
)
from allowminer.task_runners.known_keys import flatten_table
from allowminer.task_runners.mise.project import MiseConfig, MiseTask
from allowminer.task_runners.planner import (
    Planner,
    as_environment,
    check_text_length,
    split_task_reference,
    strip_separator,
)
from allowminer.task_runners.tasks import ENVIRONMENT_ONLY, TaskCommand

_EARLY_CONFIG_NAMES = (".miserc.toml", ".miserc.local.toml", ".config/miserc.toml")
_TEMPLATE = re.compile(r"\{\{-?\s*(.*?)\s*-?\}\}|\{%.*?%\}")
_TAKES_ARGUMENTS = re.compile(r"\{\{-?\s*(?:arg|option|flag)\(")


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    return list(MiseConfig(files, directory, []).tasks)


def expand_request(planner: Planner, directory: str) -> None:
    environments = (planner.get_known_variable("MISE_ENV") or "").split(",")
    for parent in iter_ancestors(directory):
        for path in (resolve_path(parent, name) for name in _EARLY_CONFIG_NAMES):
            planner.record_manifest(path)
            if os.path.isfile(path):
                planner.check_table("miserc", planner.files.read_toml(path))
                environments += planner.files.read_toml(path).get_text_list("env")
    config = MiseConfig(planner.files, directory, list(filter(None, environments)))
    calls: list[list[str]] = [[]]
    for word in planner.request.words:
        if word == ":::":
            calls.append([])
        else:
            calls[-1].append(word)
    expander = _MiseExpander(planner, config, directory)
    if planner.request.words == (ENVIRONMENT_ONLY,):
        planner.is_defined = True
        return
    missing_tasks = []
    for call in calls:
        name, *arguments = call or ["default"]
        if not expander.expand_matching_tasks(name, strip_separator(arguments), {}):
            missing_tasks.append(name)
    if planner.is_defined:
        for name in missing_tasks:
            planner.record_missing_task(directory, name)


class _MiseExpander:
    def __init__(self, planner: Planner, mise_config: MiseConfig, directory: str) -> None:
        self.planner = planner
        self.mise_config = mise_config
        self.values = {"cwd": directory}  # the template variables
        self.environment: dict[str, str] = {}
        self.default_directories: dict[str, str] = {}
        for path, name in mise_config.missing_includes:
            planner.record_unresolved("missing_include", path, name)
        for root, config in mise_config.configs:
            planner.record_manifest(config.path)
            self._check_config(config)
            self.values = self._merge_variables(self.values | {"config_root": root}, config)
            self.environment = self._merge_environment(self.environment, config, self.values)
            if "dir" in config.get_table("task_config"):
                self.default_directories[root] = config.get_table("task_config").get_text("dir")

    def _check_config(self, config: ManifestTable) -> None:
        """Record the unknown keys of `config`, outside its tasks."""
        self.planner.check_table("mise", config)
        self.planner.check_table("mise hooks", config.get_table("hooks"))
        self.planner.check_table("mise task_config", config.get_table("task_config"))
        settings = flatten_table(config.get_table("settings").content, depth=2)
        self.planner.check_keys("mise settings", settings, config.path)
        self._check_templates(config, ("tasks", "env", "vars"))

    def _check_templates(self, table: ManifestTable, interpreted_keys: Sequence[str]) -> None:
        """Record each key of `table`, except `interpreted_keys`, whose template runs a command."""
        for key in table:
            if key not in interpreted_keys and "exec(" in repr(table.get(key)):
                self.planner.record_unresolved("unknown_key", table.path, key)

    def expand_matching_tasks(
        self, pattern: str, arguments: Sequence[str] | None, overrides: dict[str, str]
    ) -> bool:
        """Expand the tasks whose name or alias matches `pattern`. Return whether any does."""
        tasks = self.mise_config.find_tasks(pattern)
        for task in tasks:
            if self.planner.enter_task(
                task.content.path, task.name, repr(arguments), *overrides.items()
            ):
                self._expand_task(task, arguments, overrides)
        return bool(tasks)

    def _expand_task(
        self, task: MiseTask, arguments: Sequence[str] | None, overrides: dict[str, str]
    ) -> None:
        content = task.content
        if content.get("unreadable"):
            raise ManifestError("unreadable", content.path, "its `#MISE` lines do not parse")
        self.planner.check_table("mise task", content)
        self._check_templates(content, ("run", "run_windows", "env", "vars", "dir", "file"))
        values = self._merge_variables(self.values | {"config_root": task.root}, content)
        environment = self._merge_environment(self.environment | overrides, content, values)
        values |= {f"env.{name}": value for name, value in environment.items()}
        for dependency in content.get_list("depends") + content.get_list("depends_post"):
            self._expand_reference(content, dependency, values)
        directory = content.get_text("dir", self.default_directories.get(task.root, ""))
        directory = resolve_path(task.root, self._interpolate(directory, values, content.path))
        command = TaskCommand("", directory, task.name, content.path, as_environment(environment))
        if "file" in content:
            path = resolve_path(
                task.root, self._interpolate(content.get_text("file"), values, content.path)
            )
            self.planner.add_with_arguments(command._replace(text=shlex.quote(path)), arguments)
        entries = content.get_list("run")
        for entry in entries:
            if isinstance(entry, dict):
                self._expand_reference(content, entry, values)
            else:
                script = command._replace(text=content.convert_to_text(entry))
                self._add_script(task, script, values, arguments if entry is entries[-1] else None)

    def _add_script(
        self,
        task: MiseTask,
        command: TaskCommand,
        values: dict[str, str],
        arguments: Sequence[str] | None,
    ) -> None:
        text = self._interpolate(command.text, values, command.manifest)
        if _TAKES_ARGUMENTS.search(command.text) or "usage" in task.content:
            self.planner.add_command(command._replace(text=text, argument_use="words"))
        if text.lstrip().startswith("#!"):
            first_line, _, script = text.lstrip().partition("\n")
            language = self.planner.resolve_script_language(first_line, command.manifest)
            command = command._replace(text=script, language=language)
            if arguments is not None:
                command = command._replace(positional=tuple(arguments), argument_use="words")
            self.planner.add_command(command)
            return
        language = self.planner.resolve_shell_language(
            task.content.get_text("shell", "sh"), command.manifest
        )
        self.planner.add_with_arguments(command._replace(text=text, language=language), arguments)

    def _expand_reference(
        self, content: ManifestTable, reference: object, values: dict[str, str]
    ) -> None:
        """Expand `reference`: `NAME=value task arguments`, a list of words, or a table."""
        overrides = {}
        if isinstance(reference, dict):
            entry = ManifestTable(reference, content.path)
            overrides = entry.get_table("env").get_text_mapping()
            argument_text = shlex.join(entry.get_text_list("args"))
            lines = [
                f"{name} {argument_text}"
                for name in entry.get_text_list("task") + entry.get_text_list("tasks")
            ]
        elif isinstance(reference, list):
            lines = [shlex.join(map(content.convert_to_text, reference))]
        else:
            lines = [content.convert_to_text(reference)]
        for line in lines:
            words = split_task_reference(
                self._interpolate(line, values, content.path), content.path
            )
            while len(words) > 1 and "=" in words[0]:
                name, _, value = words.pop(0).partition("=")
                overrides[name] = value
            if (
                not self.expand_matching_tasks(words[0], words[1:], overrides)
                and "*" not in words[0]
            ):
                self.planner.record_missing_task(content.path, words[0])

    def _merge_variables(self, values: dict[str, str], content: ManifestTable) -> dict[str, str]:
        values = dict(values)
        raw_values = content.get_table("vars").get_field_values("value", placeholders.COMPUTED)
        for name, value in raw_values.items():
            values[f"vars.{name}"] = self._interpolate(value, values, content.path)
        return values

    def _merge_environment(
        self, environment: dict[str, str], content: ManifestTable, values: dict[str, str]
    ) -> dict[str, str]:
        environment = dict(environment)
        for table in content.get_list("env"):
            env = ManifestTable(table, content.path)
            for name in env:
                scope = values | {f"env.{key}": value for key, value in environment.items()}
                entry = env.get_long_form(name, "value")
                if name in ("_", "mise"):
                    self._load_env_sources(entry, scope)
                elif entry.get("value") not in (None, False):
                    environment[name] = self._interpolate(
                        entry.get_text("value"), scope, content.path
                    )
        return environment

    def _load_env_sources(self, sources: ManifestTable, values: dict[str, str]) -> None:
        root = values["config_root"]
        self.planner.check_table("mise env sources", sources)
        for kind in ("file", "source"):
            for entry in sources.get_list(kind):
                if isinstance(entry, dict):
                    entry = entry.get("path")
                path = self._interpolate(sources.convert_to_text(entry), values, sources.path)
                if kind == "file":
                    self.planner.record_env_files(root, [path])
                else:
                    command = shlex.join(["source", resolve_path(root, path)])
                    self.planner.add_command(TaskCommand(command, root, "env", sources.path))

    def _interpolate(self, text: str, values: dict[str, str], path: str) -> str:
        def resolve_template(template: re.Match[str]) -> str:
            name = template[1] or ""
            if name in values:
                return values[name]
            if re.fullmatch(r"env\.\w+", name):
                return self.planner.resolve_variable(name.removeprefix("env."))
            for _, command in re.findall(r"""exec\(\s*command\s*=\s*(["'`])(.*?)\1""", template[0]):
                self.planner.add_command(TaskCommand(command, values["config_root"], "exec", path))
            if "exec(" in template[0]:
                self.planner.record_unresolved("computed", path, "exec")
            if not name:  # `{% if … %}`: the text of every branch stays, each on its own line
                self.planner.record_unresolved("computed", path, template[0])
                return "\n"
            return placeholders.COMPUTED

        return check_text_length(_TEMPLATE.sub(resolve_template, text), path)
