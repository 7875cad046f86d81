"""The scripts of composer.json."""

import re
import shlex
from collections.abc import Sequence

from allowminer.task_runners.files import ManifestFiles, ManifestTable
from allowminer.task_runners.planner import (
    Planner,
    as_environment,
    split_task_reference,
    strip_separator,
)
from allowminer.task_runners.tasks import TaskCommand

_STARTUP_EVENTS = ("init", "pre-command-run")  # Composer dispatches them before every command
_PHP_CALLBACK = r"[\w\\]+::\w+|[\w\\]*\\\w*Command"
_SAFE_CALLBACK = "Composer\\Config::disableProcessTimeout"


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    return list(files.read_nearest_json(directory, "composer.json").get_table("scripts"))


def expand_request(planner: Planner, directory: str) -> None:
    if not planner.request.words:
        return
    file_name = planner.get_known_variable("COMPOSER") or "composer.json"
    manifest = planner.files.read_nearest_json(directory, file_name)
    name, *arguments = planner.request.words
    aliases = manifest.get_table("scripts-aliases")
    names = [name] + [script for script in aliases if name in aliases.get_text_list(script)]
    variables: dict[str, str] = {}
    for script in names:
        if script in manifest.get_table("scripts"):
            for event in _STARTUP_EVENTS:
                _expand_script(planner, manifest, event, (), variables)
            _expand_script(planner, manifest, script, strip_separator(arguments), variables)


def _expand_script(
    planner: Planner,
    manifest: ManifestTable,
    name: str,
    arguments: Sequence[str],
    variables: dict[str, str],
) -> None:
    """Expand the script `name`. `variables` collects `@putenv` values, which outlive a script."""
    scripts = manifest.get_table("scripts")
    if name not in scripts:
        return
    if not planner.enter_task(manifest.path, name, tuple(arguments), as_environment(variables)):
        return
    for line in scripts.get_text_list(name):
        first_word, _, operands = line.strip().partition(" ")
        if first_word == "@putenv":
            variable, _, value = operands.partition("=")
            variables[variable] = value
        elif re.fullmatch(_PHP_CALLBACK, line):
            if line != _SAFE_CALLBACK:
                planner.record_unresolved("unsupported", manifest.path, line)
        elif first_word.startswith("@") and first_word not in ("@php", "@composer"):
            referenced_script, *script_arguments = split_task_reference(
                _insert_arguments(line[1:], arguments), manifest.path
            )
            if referenced_script not in scripts:
                planner.record_missing_task(manifest.path, referenced_script)
            _expand_script(planner, manifest, referenced_script, script_arguments, variables)
        else:
            text = line.strip().removeprefix("@")
            command = TaskCommand(
                _insert_arguments(text, arguments),
                manifest.directory,
                name,
                manifest.path,
                as_environment(variables),
                argument_use="words",
            )
            planner.add_command(command)
            if first_word == "@composer" and arguments:  # some versions do not quote them
                text = " ".join([text, *arguments])
                planner.add_command(command._replace(text=text, argument_use="shell_text"))


def _insert_arguments(line: str, arguments: Sequence[str]) -> str:
    if "@no_additional_args" in line:
        return line.replace("@no_additional_args", "").strip()
    if "@additional_args" not in line:
        line += " @additional_args"
    return line.replace("@additional_args", shlex.join(arguments)).strip()
