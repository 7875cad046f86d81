"""Cargo's aliases and settings, from the `.cargo/config.toml` of a directory and its ancestors."""

import os
import shlex

from allowminer import config_paths
from allowminer.task_runners.files import ManifestFiles, ManifestTable, find_file, iter_ancestors
from allowminer.task_runners.known_keys import find_unknown_keys, flatten_table
from allowminer.task_runners.planner import Planner
from allowminer.task_runners.tasks import TaskCommand

FILE_NAMES = (".cargo/config", ".cargo/config.toml")

_SUBCOMMANDS_WITHOUT_RUNNER = "build b check c clippy doc d fmt tree metadata clean".split()


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    return [name for aliases in _read_alias_tables(files, directory) for name in aliases]


def expand_request(planner: Planner, directory: str) -> None:
    if not planner.request.words:
        return
    name, *arguments = planner.request.words
    _check_settings(planner, directory, name)
    tables = [
        aliases for aliases in _read_alias_tables(planner.files, directory) if name in aliases
    ]
    if not tables:
        return
    nearest = tables[0]
    if isinstance(nearest.get(name), list):  # lists are joined, the outermost first
        words = [word for aliases in reversed(tables) for word in aliases.get_text_list(name)]
    else:
        words = nearest.get_text(name).split()
    planner.record_task(name)
    command = TaskCommand(shlex.join(["cargo", *words]), directory, name, nearest.path)
    planner.add_with_arguments(command, arguments)


def _check_settings(planner: Planner, directory: str, subcommand: str) -> None:
    """Record the unknown keys that affect `subcommand`, except in the user's own file."""
    for config in _read_configs(planner.files, directory):
        if os.path.dirname(config.directory) == config_paths.get_home_dir():
            continue
        for key in find_unknown_keys("cargo config", flatten_table(config.content, depth=3)):
            name = key.rpartition(".")[2]
            if name != "runner" or subcommand not in _SUBCOMMANDS_WITHOUT_RUNNER:
                planner.record_task(subcommand)
                planner.record_unresolved("unknown_key", config.path, name)


def _read_alias_tables(files: ManifestFiles, directory: str) -> list[ManifestTable]:
    return [config.get_table("alias") for config in _read_configs(files, directory)]


def _read_configs(files: ManifestFiles, directory: str) -> list[ManifestTable]:
    paths = [find_file(parent, FILE_NAMES) for parent in iter_ancestors(directory)]
    return [files.read_toml(path) for path in paths if path]
