"""The tasks of taskipy, from `[tool.taskipy.tasks]`."""

import re
from collections.abc import Sequence

from allowminer.task_runners.files import ManifestFiles, ManifestTable, resolve_path
from allowminer.task_runners.planner import Planner, check_text_length
from allowminer.task_runners.pyproject import read_tool_table
from allowminer.task_runners.tasks import TaskCommand


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    return list(read_tool_table(files, directory, "taskipy").get_table("tasks"))


def expand_request(planner: Planner, directory: str) -> None:
    config = read_tool_table(planner.files, directory, "taskipy")
    if not planner.is_requested_in(config.get_table("tasks")):
        return
    name, *arguments = planner.request.words
    _expand_task(planner, config, f"pre_{name}", None)
    _expand_task(planner, config, name, arguments)
    _expand_task(planner, config, f"post_{name}", None)


def _expand_task(
    planner: Planner, config: ManifestTable, name: str, arguments: Sequence[str] | None
) -> None:
    if name not in config.get_table("tasks"):
        return
    planner.record_task(name)
    task = config.get_table("tasks").get_long_form(name, "cmd")
    settings = config.get_table("settings")
    planner.check_table("taskipy task", task)
    planner.check_table("taskipy settings", settings)
    text = task.get_text("cmd")
    if task.get("use_vars") or settings.get("use_vars"):
        text = _interpolate(planner, text, config.get_table("variables"))
    text = f"{settings.get_text('runner')} {text}".strip()
    directory = resolve_path(config.directory, task.get_text("cwd", settings.get_text("cwd")))
    planner.add_with_arguments(TaskCommand(text, directory, name, config.path), arguments)


def _interpolate(planner: Planner, text: str, variables: ManifestTable) -> str:
    def resolve_reference(reference: re.Match[str]) -> str:
        if reference[1] not in variables:
            return reference[0]
        planner.count_operation(variables.path)
        return _interpolate(
            planner, variables.get_long_form(reference[1], "var").get_text("var"), variables
        )

    return check_text_length(re.sub(r"\{([\w-]+)\}", resolve_reference, text), variables.path)
