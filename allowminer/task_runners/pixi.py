"""The tasks of pixi, from pixi.toml or `[tool.pixi]`, for every feature and platform."""

import re
import shlex
from collections.abc import Sequence

from allowminer.task_runners import placeholders
from allowminer.task_runners.files import ManifestFiles, ManifestTable, resolve_path
from allowminer.task_runners.planner import Planner, as_environment, split_at_separator
from allowminer.task_runners.pyproject import read_tool_table
from allowminer.task_runners.tasks import TaskCommand


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    return [
        name for section in _read_sections(files, directory) for name in section.get_table("tasks")
    ]


def expand_request(planner: Planner, directory: str) -> None:
    if planner.request.words:
        name, *arguments = planner.request.words
        _expand_named_task(planner, _read_sections(planner.files, directory), name, arguments)


def _read_sections(files: ManifestFiles, directory: str) -> list[ManifestTable]:
    config = read_tool_table(files, directory, "pixi", "pixi.toml")
    features = [config, *map(config.get_table("feature").get_table, config.get_table("feature"))]
    sections = list(features)
    for feature in features:
        targets = feature.get_table("target")
        sections += [targets.get_table(name) for name in targets if not name.startswith("win")]
    return sections


def _expand_named_task(
    planner: Planner, sections: list[ManifestTable], name: str, arguments: Sequence[str]
) -> bool:
    """Expand every task called `name`. Return whether one exists."""
    owners = [section for section in sections if name in section.get_table("tasks")]
    if owners and planner.enter_task(owners[0].path, name, *arguments):
        for owner in owners:
            _expand_task(planner, sections, owner.get_table("tasks"), name, arguments)
    return bool(owners)


def _expand_task(
    planner: Planner,
    sections: list[ManifestTable],
    tasks: ManifestTable,
    name: str,
    arguments: Sequence[str],
) -> None:
    task = tasks.get_long_form(name, "cmd")
    if any(isinstance(item, dict) for item in task.get_list("cmd")):  # an alias of other tasks
        task = tasks.get_long_form(name, "depends-on")
    planner.check_table("pixi task", task)
    bound_arguments, extra_arguments = split_at_separator(arguments)
    values = _bind_arguments(task, bound_arguments)
    dependencies = task.list_long_forms("depends-on", "task") + task.list_long_forms(
        "depends_on", "task"
    )
    for dependency in dependencies:
        passed_arguments = [
            _interpolate(_resolve_argument(argument), values)
            for argument in dependency.get_list("args")
        ]
        if not _expand_named_task(planner, sections, dependency.get_text("task"), passed_arguments):
            planner.record_missing_task(task.path, dependency.get_text("task"))
    environment: dict[str, str] = {}
    for section in sections:
        planner.check_table("pixi activation", section.get_table("activation"))
        environment |= section.get_table("activation", "env").get_text_mapping()
        for script in section.get_table("activation").get_text_list("scripts"):
            planner.add_command(
                TaskCommand(f"source {script}", task.directory, "activation", task.path)
            )
    for variable, value in task.get_table("env").get_text_mapping().items():
        environment[variable] = _interpolate(value, values)
    text = _interpolate(" ".join(task.get_text_list("cmd")), values)
    directory = resolve_path(task.directory, _interpolate(task.get_text("cwd"), values))
    command = TaskCommand(text, directory, name, task.path, as_environment(environment))
    if values:
        text = " ".join([text, *map(shlex.quote, extra_arguments)])
        planner.add_command(command._replace(text=text, argument_use="shell_text"))
    elif text:
        planner.add_with_arguments(command, arguments)


def _resolve_argument(argument: object) -> str:
    if isinstance(argument, str):
        return argument
    return placeholders.COMPUTED


def _bind_arguments(task: ManifestTable, arguments: Sequence[str]) -> dict[str, str]:
    values = {
        entry.get_text("arg"): entry.get_text("default")
        for entry in task.list_long_forms("args", "arg")
    }
    return values | dict(zip(values, arguments, strict=False))


def _interpolate(text: str, values: dict[str, str]) -> str:
    pattern = r"\{\{\s*(.*?)\s*\}\}|\{%.*?%\}"
    return re.sub(pattern, lambda template: values.get(template[1], placeholders.COMPUTED), text)
