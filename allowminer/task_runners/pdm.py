"""The scripts of PDM, from `[tool.pdm.scripts]`."""

import re
import shlex
from collections.abc import Sequence

from allowminer.task_runners.files import ManifestFiles, ManifestTable, resolve_path
from allowminer.task_runners.planner import Planner, as_environment, split_task_reference
from allowminer.task_runners.pyproject import add_python_call, read_tool_table
from allowminer.task_runners.tasks import TaskCommand

_ARGUMENTS = re.compile(r"\{args(?::([^}]*))?\}")
_SHARED_OPTIONS_KEY = "_"  # its options apply to every script


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    return [
        name
        for name in read_tool_table(files, directory, "pdm").get_table("scripts")
        if name != _SHARED_OPTIONS_KEY
    ]


def expand_request(planner: Planner, directory: str) -> None:
    scripts = read_tool_table(planner.files, directory, "pdm").get_table("scripts")
    if not planner.is_requested_in(scripts):
        return
    name, *arguments = planner.request.words
    for hook in ("pre_run", "pre_script", "post_script", "post_run"):
        _expand_script(planner, scripts, hook, (), {})
    _expand_script(planner, scripts, name, arguments, {})


def _expand_script(
    planner: Planner,
    scripts: ManifestTable,
    name: str,
    arguments: Sequence[str],
    parent_environment: dict[str, str],
) -> None:
    """Expand the script `name`. `parent_environment` is that of the calling composite script."""
    if name not in scripts or not planner.enter_task(
        scripts.path, name, *arguments, *parent_environment.items()
    ):
        return
    _expand_script(planner, scripts, f"pre_{name}", (), parent_environment)
    script = scripts.get_long_form(name, "cmd")
    environment: dict[str, str] = {}
    directory = scripts.directory
    for options in (scripts.get_table(_SHARED_OPTIONS_KEY), script):
        planner.check_table("pdm script", options)
        environment |= options.get_table("env").get_text_mapping()
        directory = resolve_path(scripts.directory, options.get_text("working_dir", directory))
        env_files = options.get_long_form("env_file", "override").get_text_list("override")
        planner.record_env_files(scripts.directory, env_files)
    environment |= parent_environment
    command = TaskCommand(
        "", directory, name, scripts.path, as_environment(environment), argument_use="words"
    )
    if "call" in script:
        add_python_call(planner, command, script.get_text("call"), arguments)
    for text in _insert_arguments(_list_lines(script), arguments):
        first_word = text.partition(" ")[0]
        if "composite" in script and first_word in scripts:
            script_arguments = split_task_reference(text, scripts.path)[1:]
            _expand_script(planner, scripts, first_word, script_arguments, environment)
        else:
            planner.add_command(command._replace(text=text.replace("{pdm}", "pdm")))
    _expand_script(planner, scripts, f"post_{name}", (), parent_environment)


def _list_lines(script: ManifestTable) -> list[str]:
    """Return the commands of `script` as shell text, with their `{args}` placeholders."""
    lines = script.get_text_list("shell") + script.get_text_list("composite")
    if isinstance(script.get("cmd"), list):
        return [*lines, " ".join(map(_quote_word, script.get_text_list("cmd")))]
    return lines + [text.replace("\n", " ") for text in script.get_text_list("cmd")]


def _quote_word(word: str) -> str:
    if _ARGUMENTS.fullmatch(word):
        return word
    return shlex.quote(word)


def _insert_arguments(lines: list[str], arguments: Sequence[str]) -> list[str]:
    """Return `lines` with `arguments` at each `{args}`, or appended to all if none has one."""
    if not any(map(_ARGUMENTS.search, lines)):
        lines = [f"{line.rstrip()} {{args}}" for line in lines]
    argument_text = shlex.join(arguments)
    return [
        _ARGUMENTS.sub(lambda match: argument_text or match[1] or "", line).strip()
        for line in lines
    ]
