"""The scripts of Rye, from `[tool.rye.scripts]`."""

import shlex
from collections.abc import Sequence

from allowminer.task_runners.files import ManifestFiles, ManifestTable
from allowminer.task_runners.planner import Planner, as_environment, split_task_reference
from allowminer.task_runners.pyproject import add_python_call, read_tool_table
from allowminer.task_runners.tasks import TaskCommand


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    return list(read_tool_table(files, directory, "rye").get_table("scripts"))


def expand_request(planner: Planner, directory: str) -> None:
    scripts = read_tool_table(planner.files, directory, "rye").get_table("scripts")
    if planner.is_requested_in(scripts):
        name, *arguments = planner.request.words
        _expand_script(planner, scripts, TaskCommand("", directory, name, scripts.path), arguments)


def _expand_script(
    planner: Planner, scripts: ManifestTable, command: TaskCommand, arguments: Sequence[str]
) -> None:
    if not planner.enter_task(scripts.path, command.task, *arguments):
        return
    script = scripts.get_long_form(command.task, "cmd")
    planner.check_table("rye script", script)
    planner.record_env_files(scripts.directory, script.get_text_list("env-file"))
    command = command._replace(
        environment=as_environment(script.get_table("env").get_text_mapping())
    )
    if "call" in script:
        add_python_call(planner, command, script.get_text("call"), arguments)
    if "cmd" in script:
        text = shlex.join(_split_command(script, script.get("cmd")))
        planner.add_with_arguments(command._replace(text=text), arguments)
    for chain_item in script.get_list("chain"):
        name, *item_arguments = _split_command(script, chain_item)
        if name in scripts:
            _expand_script(planner, scripts, command._replace(task=name), item_arguments)
        else:
            planner.add_command(command._replace(text=shlex.join([name, *item_arguments])))


def _split_command(script: ManifestTable, command: object) -> list[str]:
    if isinstance(command, list) and command:
        return [script.convert_to_text(word) for word in command]
    return split_task_reference(script.convert_to_text(command), script.path)
