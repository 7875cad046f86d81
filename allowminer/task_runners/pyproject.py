"""Functions shared by the task runners that are configured in pyproject.toml."""

import os
import re
from collections.abc import Sequence

from allowminer.task_runners.files import ManifestFiles, ManifestTable, find_nearest_file
from allowminer.task_runners.planner import Planner
from allowminer.task_runners.tasks import TaskCommand


def read_tool_table(
    files: ManifestFiles, directory: str, tool: str, *tool_files: str
) -> ManifestTable:
    """Return `[tool.NAME]` of the nearest project, or one of `tool_files` if that is as near."""
    path = find_nearest_file(directory, (*tool_files, "pyproject.toml"))
    if not path:
        return ManifestTable({}, os.path.join(directory, "pyproject.toml"))
    if os.path.basename(path) in tool_files:
        return files.read_toml(path)
    return files.read_toml(path).get_table("tool", tool)


def add_python_call(
    planner: Planner, command: TaskCommand, reference: str, arguments: Sequence[str] | None
) -> None:
    """Add the call of `reference`, which finds `arguments` in `sys.argv`."""
    command = build_python_call(command, reference)
    if command.language == "shell":
        planner.add_with_arguments(command, arguments)
        return
    planner.add_command(command)
    if arguments:
        planner.record_unresolved("computed", command.manifest, command.task)


def build_python_call(command: TaskCommand, reference: str) -> TaskCommand:
    """Return `command` set to run `reference`, `module:function` with optional arguments."""
    module, _, call = reference.partition(":")
    if not call:
        return command._replace(text=f"python -m {module}")
    if "(" not in call:
        call += "()"
    name = re.split(r"[.(]", call)[0]
    return command._replace(text=f"from {module} import {name}\n{call}", language="python")
