"""Discovery of the mise configuration and tasks that apply in a directory."""

import glob
import os
import re
import tomllib
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from allowminer.named_tuple import NamedTuple
from allowminer.task_runners.files import ManifestFiles, ManifestTable, iter_ancestors, resolve_path

# Without `.toml`. Of two files in one directory, the later one takes precedence.
CONFIG_NAMES = (
    ".config/mise/config .config/mise/mise .config/mise .mise/config mise/config mise .mise".split()
)
TASK_DIRECTORIES = "mise-tasks .mise-tasks mise/tasks .mise/tasks .config/mise/tasks".split()

# A lower-case `mise` with no `key=` after it starts an ordinary comment.
_HEADER = re.compile(r"(?m)^(?:#|//|::) ?(?:MISE|\[MISE\]|mise(?= +\S+ *=)) +(.*)$")


class MiseConfigFile(NamedTuple):
    root: str  # the directory that the file belongs to
    content: ManifestTable


class MiseTask(NamedTuple):
    name: str
    root: str
    content: ManifestTable


class MiseConfig:
    """The effective configuration of a directory, merged with that of its ancestors."""

    def __init__(self, files: ManifestFiles, directory: str, environments: list[str]) -> None:
        self.files = files
        self.configs: list[MiseConfigFile] = []  # the outermost first
        self.tasks: dict[str, list[MiseTask]] = {}
        self.missing_includes: list[tuple[str, str]] = []
        for root in reversed(list(iter_ancestors(directory))):
            configs = [files.read_toml(path) for path in _list_config_paths(root, environments)]
            self.configs += [MiseConfigFile(root, config) for config in configs]
            overriding_tasks: dict[str, list[MiseTask]] = {}
            for task in self._collect_tasks(root, configs):
                overriding_tasks.setdefault(task.name, []).append(task)
            self.tasks |= overriding_tasks

    def _collect_tasks(self, root: str, configs: list[ManifestTable]) -> list[MiseTask]:
        tables = [config.get_table("tasks") for config in configs]
        locations = [os.path.join(root, name) for name in TASK_DIRECTORIES]
        for config in configs:
            for name in config.get_table("task_config").get_text_list("includes"):
                matches = sorted(glob.glob(resolve_path(glob.escape(root), name)))
                if not matches and name not in TASK_DIRECTORIES:
                    self.missing_includes.append((config.path, name))
                locations += matches
        tasks = []
        for location in dict.fromkeys(locations):
            if os.path.isfile(location):
                tables.append(self.files.read_toml(location))
            for directory, _, names in os.walk(location):
                for path in sorted(os.path.join(directory, name) for name in names):
                    if path.endswith(".toml"):
                        tables.append(self.files.read_toml(path))
                    elif not os.path.basename(path).startswith("."):
                        tasks.append(self._read_file_task(root, location, path))
        for table in tables:
            tasks += [MiseTask(name, root, table.get_long_form(name, "run")) for name in table]
        return tasks

    def _read_file_task(self, root: str, location: str, path: str) -> MiseTask:
        """Return the task in the script `path`, which `#MISE` comments configure."""
        header = "\n".join(_HEADER.findall(self.files.read_text(path)))
        settings: dict[str, Any] = {"file": path}
        try:
            settings |= ManifestTable(tomllib.loads(header), path).content
        except ValueError:
            settings["unreadable"] = True
        name = os.path.relpath(path, location).replace(os.sep, ":").removesuffix(":_default")
        content = ManifestTable(settings, path)
        content.content["aliases"] = [*content.get_text_list("aliases"), name]
        return MiseTask(os.path.splitext(name)[0], root, content)

    def find_tasks(self, pattern: str) -> list[MiseTask]:
        if "{" in pattern:
            pattern = pattern.partition("{")[0] + "*"
        if not any(wildcard in pattern for wildcard in "*?["):
            return self._tasks_by_alias.get(pattern, [])
        aliases = [alias for alias in self._tasks_by_alias if fnmatchcase(alias, pattern)]
        return [task for alias in aliases for task in self._tasks_by_alias[alias]]

    @cached_property
    def _tasks_by_alias(self) -> dict[str, list[MiseTask]]:
        """The tasks, indexed by name and by each alias."""
        index: dict[str, list[MiseTask]] = {}
        for name, tasks in self.tasks.items():
            for alias in dict.fromkeys(
                [name, *(task_alias for task in tasks for task_alias in _list_aliases(task))]
            ):
                index.setdefault(alias, []).extend(tasks)
        return index


def _list_aliases(task: MiseTask) -> list[str]:
    return task.content.get_text_list("alias") + task.content.get_text_list("aliases")


def _list_config_paths(directory: str, environments: list[str]) -> list[str]:
    paths = sorted(glob.glob(os.path.join(glob.escape(directory), ".config/mise/conf.d/*.toml")))
    suffixes = ["", ".local"]
    for name in environments:
        suffixes += [f".{name}", f".{name}.local"]
    for suffix in suffixes:
        paths += [os.path.join(directory, f"{name}{suffix}.toml") for name in CONFIG_NAMES]
    return [path for path in paths if os.path.isfile(path)]
