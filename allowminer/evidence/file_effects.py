"""The paths whose content a command discards, as opposed to editing, appending or moving it."""

import os
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import Literal

from allowminer.analysis.result import UNKNOWN, ExecutedCommand, PathUse
from allowminer.catalog.options import find_risky_option, has_option, list_discard_rows
from allowminer.catalog.outputs import is_application_log
from allowminer.catalog.specs import CommandSpec
from allowminer.evidence.call import get_arguments, get_command_name, get_effective_cwd
from allowminer.heuristics.keywords import has_data_name
from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple
lazy from allowminer.analysis.resolution.find_exec import list_find_actions
lazy from allowminer.evidence import implicit_paths

_ACTION_BY_PROGRAM: dict[str, Action] = {
    "truncate": "overwrite",
    "shred": "overwrite",
    "unlink": "delete",
}

_QUIET_SED = compile_lazily(r"-[Ersuz]*n|--(?:qui|sil)")  # it keeps only the lines that it prints

type Action = Literal["delete", "overwrite"]


class FileEffect(NamedTuple):
    path: str  # absolute, perhaps a glob
    action: Action
    is_recursive: bool = False
    is_tool_output: bool = False  # a tool writes its result there
    is_authored: bool = False  # the call spells out the new content, as the Write tool does
    sources: tuple[str, ...] = ()  # of a copy or a move
    name_patterns: tuple[str, ...] = ()  # if any, only files with a matching name are affected
    is_output_directory: bool = False  # the tool that empties it has also filled it


def _get_absolute_path(use: PathUse) -> str:
    return os.path.join(use.cwd, use.text)


def list_paths(command: ExecutedCommand, *accesses: str) -> list[str]:
    """Return the absolute paths that `command` uses with one of `accesses`."""
    return [_get_absolute_path(use) for use in command.paths if use.access in accesses]


def list_moved_paths(command: ExecutedCommand) -> list[str]:
    """Return the paths that `command` renames: it reads them as trees and removes them."""
    spec = command.invocation.spec
    if spec and spec.effect == "move":
        return list_paths(command, "remove")
    searched_paths = list_paths(command, "search") if list_paths(command, "write") else []
    return [
        _get_absolute_path(use)
        for use in command.paths
        if use.access == "remove"
        and not use.recursive
        and _get_absolute_path(use) in searched_paths
    ]


def iter_file_effects(command: ExecutedCommand) -> Iterator[FileEffect]:
    """Yield the removals, replacements and truncations of `command`, without its scripts'."""
    moved_paths = list_moved_paths(command)
    for use in command.paths:
        path = _get_absolute_path(use)
        if UNKNOWN in path:
            continue
        if use.access == "remove" and path not in moved_paths:
            yield FileEffect(path, "delete", use.recursive)
        elif use.access == "write" and (effect := _classify_write(use, command)):
            yield effect
    yield from _iter_argument_effects(command)
    yield from _iter_implicit_effects(command)


def _iter_implicit_effects(command: ExecutedCommand) -> Iterator[FileEffect]:
    """Yield the effects of `command` on paths that its arguments do not name as targets."""
    spec = command.invocation.spec
    if not spec:
        return
    for row in list_discard_rows(command.words, spec):
        for path, is_default in implicit_paths.iter_discarded_paths(row, command):
            if "overwrites" in row:
                yield FileEffect(path, "overwrite")
            else:
                is_output = is_default or os.path.isfile(os.path.join(path, "index.html"))
                is_output = is_output and "strict" not in row
                yield FileEffect(
                    path,
                    "delete",
                    is_recursive=True,
                    is_tool_output=True,
                    is_output_directory=is_output,
                )
    if spec.program in ("tar", "unzip", "perl", "sort", "cp", "mv", "install", "ln"):
        for path in implicit_paths.list_replaced_files(command, spec.program):
            yield FileEffect(path, "overwrite")


def _classify_write(use: PathUse, command: ExecutedCommand) -> FileEffect | None:
    """Return the effect of the write `use`, or None if it keeps or edits the content."""
    if use.is_append:
        return None
    path = _get_absolute_path(use)
    spec, arguments = command.invocation.spec, command.invocation.arguments
    producers = (command, *command.stdin.piped_from)
    is_tool_output = any(other.residual_risk.risk != "read" for other in producers)
    if not command.sources and is_application_log(use.text):
        is_tool_output = False
    is_authored = get_command_name(command) in ("cat", "tee") and bool(command.stdin.text)
    effect = FileEffect(path, "overwrite", use.recursive, is_tool_output, is_authored)
    if use.is_redirect:
        return effect
    if spec and spec.effect in ("copy", "move"):
        return None if _keeps_target(command) else effect._replace(sources=_list_sources(command))
    if spec and spec.effect == "write":
        return None if has_option(arguments, ("-a", "--append")) else effect
    if spec and spec.program in ("sed", "gsed", "perl"):
        is_filter = spec.program != "perl" and any(map(_QUIET_SED.match, command.words[1:]))
        return None if path in list_paths(command, "read", "change") and not is_filter else effect
    is_rewrite = path in list_paths(command, "read", "search") and not has_data_name(path)
    return None if is_rewrite and command.invocation.runs and not use.is_unread else effect


def _iter_argument_effects(command: ExecutedCommand) -> Iterator[FileEffect]:
    """Yield the effects that the arguments of `command` imply and that its paths do not list."""
    spec, arguments = command.invocation.spec, command.invocation.arguments
    if not spec:
        return
    effects = []
    if action := _ACTION_BY_PROGRAM.get(spec.program):
        effects += [FileEffect(operand, action) for operand in arguments.operands]
    elif spec.program == "dd":
        targets = [operand[3:] for operand in arguments.operands if operand.startswith("of=")]
        effects += [FileEffect(target, "overwrite") for target in targets]
    elif spec.program == "find":
        effects += _iter_find_effects(get_arguments(command), spec)
    elif spec.program in ("cp", "mv", "ln", "install", "rsync"):
        effects += _list_transfer_effects(command, spec.program)
    elif spec.effect in ("remove", "remove tree") and not list_paths(command, "remove"):
        effects += [
            FileEffect(operand, "delete", is_recursive=True) for operand in arguments.operands
        ]
    for name, value in arguments.option_pairs:
        option = find_risky_option(name, spec, before_subcommand=False)
        if value and option and (option.is_output or name in ("-o", "--output")):
            effects.append(FileEffect(value, "overwrite", is_recursive=True, is_tool_output=True))
    for effect in effects:
        if effect.path and UNKNOWN not in effect.path:
            yield effect._replace(path=os.path.join(get_effective_cwd(command), effect.path))


def _list_sources(command: ExecutedCommand) -> tuple[str, ...]:
    operands = command.invocation.arguments.operands
    return tuple(os.path.join(get_effective_cwd(command), operand) for operand in operands[:-1])


def _keeps_target(command: ExecutedCommand) -> bool:
    """Return whether an option stops the copy or move `command` from discarding its target."""
    options = ("-n", "--no-clobber", "--dry-run", "--ignore-existing", "-b", "--backup")
    return has_option(command.invocation.arguments, options)


def _list_transfer_effects(command: ExecutedCommand, program: str) -> list[FileEffect]:
    """Return the effects of a copy, move or link whose target the analyzer has not resolved."""
    arguments, sources = command.invocation.arguments, _list_sources(command)
    is_resolved = command.invocation.spec and command.invocation.spec.effect
    if not sources or (is_resolved and list_paths(command, "write")):
        return []
    if program == "ln":
        if not has_option(arguments, ("-f", "--force")):
            return []
    elif _keeps_target(command) or has_option(arguments, ("--target-directory",)):
        return []
    target = os.path.join(get_effective_cwd(command), arguments.operands[-1])
    if not os.path.isdir(target):
        is_relinked = program == "ln" and os.path.islink(target)
        return [] if is_relinked else [FileEffect(target, "overwrite", sources=sources)]
    targets = [os.path.join(target, os.path.basename(source)) for source in sources]
    if any(option.startswith("--delete") for option in arguments.options):
        return [FileEffect(path, "delete", is_recursive=True) for path in targets]
    sources = tuple(map(os.path.normpath, sources))
    return [FileEffect(path, "overwrite", is_recursive=True, sources=sources) for path in targets]


def _iter_find_effects(words: Sequence[str], spec: CommandSpec) -> Iterator[FileEffect]:
    """Yield the removals of `find` with the arguments `words`."""
    operands = dropwhile(lambda word: word in ("-H", "-L", "-P"), words)
    roots = list(takewhile(lambda word: word[:1] not in "-(!", operands)) or ["."]
    for action in list_find_actions(words, spec, ignores_empty_files=True):
        program = os.path.basename("".join(action.words[:1]))
        if program not in ("rm", "-delete") or action.name_patterns == ():
            continue
        patterns = action.name_patterns or ()
        if program == "rm":  # a matching directory is removed with its content
            patterns += tuple(f"{pattern}/**" for pattern in patterns)
        for root in roots:
            yield FileEffect(root, "delete", is_recursive=True, name_patterns=patterns)
