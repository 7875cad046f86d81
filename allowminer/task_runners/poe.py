"""The tasks of Poe the Poet, from pyproject.toml or poe_tasks.toml, .yaml or .json."""

import os
from collections.abc import Sequence
from typing import Any

from allowminer.task_runners import placeholders
from allowminer.task_runners.files import (
    ManifestFiles,
    ManifestTable,
    find_file,
    iter_ancestors,
    resolve_path,
)
from allowminer.task_runners.planner import (
    Planner,
    as_environment,
    split_task_reference,
    strip_separator,
)
from allowminer.task_runners.pyproject import build_python_call
from allowminer.task_runners.tasks import TaskCommand, TaskRequest

FILE_NAMES = ("pyproject.toml", "poe_tasks.toml", "poe_tasks.yaml", "poe_tasks.json")


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    config = _find_config(files, directory)
    if config is None:
        return []
    return list(_PoeExpander(Planner(files, TaskRequest("poe")), config).tasks)


def expand_request(planner: Planner, directory: str) -> None:
    config = _find_config(planner.files, directory)
    if config is None or not planner.request.words:
        return
    name, *arguments = planner.request.words
    _PoeExpander(planner, config).expand_named_task(name, strip_separator(arguments), {})


def _find_config(files: ManifestFiles, directory: str) -> ManifestTable | None:
    for parent in iter_ancestors(directory):
        for name in FILE_NAMES:
            path = find_file(parent, [name])
            if path and _read_config(files, path).content:
                return _read_config(files, path)
    return None


def _read_config(files: ManifestFiles, path: str) -> ManifestTable:
    if path.endswith(".toml"):
        content = files.read_toml(path)
    elif path.endswith(".json"):
        content = files.read_json(path)
    else:
        content = files.read_yaml(path)
    if "tool" in content or os.path.basename(path) == "pyproject.toml":
        return content.get_table("tool", "poe")
    return content


class _PoeExpander:
    def __init__(self, planner: Planner, config: ManifestTable) -> None:
        self.planner = planner
        self.config = config
        self.tasks: dict[str, tuple[ManifestTable, str]] = {}  # each table with its directory
        self.environment = {"POE_ROOT": config.directory}
        self._load_config(config, config.directory, set())

    def _load_config(self, config: ManifestTable, directory: str, visited_paths: set[str]) -> None:
        visited_paths.add(config.path)
        self.planner.record_manifest(config.path)
        self.environment = self._merge_environment(self.environment, config)
        groups = config.get_table("groups")
        for owner in [config, *map(groups.get_table, groups)]:
            for name in owner.get_table("tasks"):
                self.tasks.setdefault(name, (owner.get_table("tasks"), directory))
        self.planner.check_table("poe", config)
        for entry in config.list_long_forms("include", "path"):
            path = resolve_path(config.directory, entry.get_text("path"))
            if not os.path.isfile(path):
                self.planner.record_unresolved(
                    "missing_include", config.path, entry.get_text("path")
                )
            elif path not in visited_paths:
                included = _read_config(self.planner.files, path)
                self._load_config(
                    included, resolve_path(directory, entry.get_text("cwd")), visited_paths
                )

    def expand_named_task(
        self, name: str, arguments: Sequence[str] | None, inherited: dict[str, str]
    ) -> bool:
        """Expand the task `name`. Return whether it exists."""
        if name not in self.tasks:
            return False
        tasks, directory = self.tasks[name]
        if self.planner.enter_task(tasks.path, name, repr(arguments), *inherited.items()):
            command = TaskCommand("", directory, name, tasks.path)
            kind = self.config.get_text("default_task_type", "cmd")
            self._expand_task(
                command, tasks.get(name), kind, arguments, self.environment | inherited
            )
        return True

    def _expand_task(
        self,
        command: TaskCommand,
        body: Any,
        default_kind: str,
        arguments: Sequence[str] | None,
        environment: dict[str, str],
    ) -> None:
        if isinstance(body, list):
            default_kind = "sequence"
        task = ManifestTable({"body": body}, command.manifest).get_long_form("body", default_kind)
        self.planner.check_table("poe task", task)
        environment = self._merge_environment(environment, task)
        for reference in [
            *task.get_text_list("deps"),
            *task.get_table("uses").get_text_mapping().values(),
        ]:
            self._expand_reference(command, reference, (), environment)
        environment |= dict.fromkeys(task.get_table("uses"), placeholders.COMPUTED)
        environment |= _bind_named_arguments(task, arguments)
        exported = {name: value for name, value in environment.items() if name != "POE_ROOT"}
        directory = resolve_path(command.directory, task.get_text("cwd"))
        task_command = command._replace(directory=directory, environment=as_environment(exported))
        self._expand_content(task_command, task, arguments, environment)
        item_kind = self.config.get_text("default_array_item_task_type", "ref")
        for item in task.get_list("sequence") + task.get_list("parallel"):
            self._expand_task(
                task_command, item, task.get_text("default_item_type", item_kind), None, environment
            )
        for item in task.get_list("control") + task.get_list("switch"):
            self._expand_task(task_command, item, "cmd", arguments, environment)

    def _expand_content(
        self,
        command: TaskCommand,
        task: ManifestTable,
        arguments: Sequence[str] | None,
        environment: dict[str, str],
    ) -> None:
        if "cmd" in task:  # one command, however many lines it takes
            lines = [
                line.partition(" #")[0].strip(" \\") for line in task.get_text("cmd").splitlines()
            ]
            text = " ".join(line for line in lines if not line.startswith("#"))
            text = text.replace("${POE_ROOT}", self.config.directory)
            self.planner.add_with_arguments(command._replace(text=text.strip()), arguments)
        if "shell" in task:
            interpreter = (task.get_text_list("interpreter") or ["sh"])[0].replace("posix", "sh")
            language = self.planner.resolve_shell_language(interpreter, command.manifest)
            self.planner.add_command(
                command._replace(text=task.get_text("shell"), language=language)
            )
        if "script" in task:
            self.planner.add_command(build_python_call(command, task.get_text("script")))
        if "expr" in task:
            self.planner.record_unresolved("unsupported", command.manifest, "expr")
        if "ref" in task:
            self._expand_reference(command, task.get_text("ref"), arguments or (), environment)
        if "capture_stdout" in task:
            self.planner.add_command(
                command._replace(text=f"true > {task.get_text('capture_stdout')}")
            )

    def _expand_reference(
        self,
        command: TaskCommand,
        reference: str,
        arguments: Sequence[str],
        environment: dict[str, str],
    ) -> None:
        name, *reference_arguments = split_task_reference(reference, command.manifest)
        if not self.expand_named_task(name, [*reference_arguments, *arguments], environment):
            self.planner.record_missing_task(command.manifest, name)

    def _merge_environment(
        self, environment: dict[str, str], owner: ManifestTable
    ) -> dict[str, str]:
        env_files = owner.get_long_form("envfile", "expected")
        names = env_files.get_text_list("expected") + env_files.get_text_list("optional")
        self.planner.record_env_files(self.config.directory, names)
        return environment | owner.get_table("env").get_field_values("default")


def _bind_named_arguments(task: ManifestTable, arguments: Sequence[str] | None) -> dict[str, str]:
    """Return a variable for each declared argument of `task`. Only its default can be known."""
    entries = task.list_long_forms("args", "name")
    if isinstance(task.get("args"), dict):
        declared = task.get_table("args")
        entries = [
            ManifestTable({"name": key, **declared.get_table(key).content}, task.path)
            for key in declared
        ]
    values = {}
    for entry in entries:
        values[entry.get_text("name")] = " ".join(entry.get_text_list("default"))
        if arguments:
            values[entry.get_text("name")] = placeholders.COMPUTED
    return values
