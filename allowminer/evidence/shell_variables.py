"""Determines which variables a script's command prints, and which files define them."""

import re

from allowminer.analysis.result import UNKNOWN, ExecutedCommand
from allowminer.evidence.call import BashCall
from allowminer.evidence.data_flow import outputs_file_content
from allowminer.path_utils import resolve_path

_SHELL_TRACE_OPTION = (
    r"(?:^|[ /])(?:set|(?:ba|da|k|z)?sh)(?: [-+]\S+| pipefail| errexit| nounset)*?"
    r" (?:([-+])[a-z]*[xv][a-z]*|([-+])[a-z]*o (?:xtrace|verbose)|--verbose)(?= |$)"
)
# `${#NAME}` and `${NAME:+set}` do not expand to the value.
_VARIABLE_REFERENCE = r"(?<!\\)\$\{?([A-Za-z_]\w*+)(?!:?\+)"


def is_traced(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `command` starts or runs in a shell with the option `-x` or `-v`."""
    is_tracing = False
    for other in [*call.iter_preceding_commands(command), command]:
        is_set = other.words[:1] == ("set",)
        if not other.sources:
            is_tracing = False
        if match := re.search(_SHELL_TRACE_OPTION, " ".join(other.words)):
            is_tracing = "+" not in match.groups() and (bool(other.sources) or not is_set)
    return is_tracing


def list_loaded_files(command: ExecutedCommand) -> list[str]:
    """Return the files that `command` loads into a shell or an environment."""
    names = re.findall(r"\0--env-file[=\0]([^\0]+)", "\0".join(command.words))
    if command.words[:1] in (("source",), (".",)):
        names += command.words[1:2]
    return [resolve_path(name, command.cwd) for name in names]


def list_definition_files(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return the files that may define the variables of `command`."""
    paths = [path for source in command.sources for path in source.env_files]
    paths += [source.path for source in command.sources if source.kind == "file" and source.path]
    for other in call.iter_preceding_commands(command):
        paths += list_loaded_files(other)
    return list(dict.fromkeys(paths))


def list_printed_variables(command: ExecutedCommand, call: BashCall) -> list[str]:
    """Return the variables whose values `command`, or the shell's trace of it, would print."""
    text = " ".join([*command.words, command.stdin.text or ""])
    names = re.findall(_VARIABLE_REFERENCE, command.command.source)
    concealed_names = re.findall(r"\$\{#(\w+)|\$\{(\w+):?\+", command.command.source)
    names += [
        name
        for name in re.findall(rf"{UNKNOWN}(\w+){UNKNOWN}", text)
        if not any(name in pair for pair in concealed_names)
    ]
    if command.words[:1] == ("printenv",):
        names += command.words[1:]
    if names and (_prints_arguments(command, call) or is_traced(command, call)):
        return names
    return []


def _prints_arguments(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `command` echoes text that no program such as `docker login` consumes."""
    is_document = command.words == ("cat",) and command.stdin.text is not None
    return (is_document or command.words[:1] in (("echo",), ("printf",), ("printenv",))) and all(
        outputs_file_content(other)
        for other in call.analysis.iter_commands()
        if any(producer.command is command.command for producer in other.stdin.piped_from)
    )
