"""The default commands of a project's manifests and tools, from data/default_commands.toml."""

import glob
import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from allowminer.heuristics.keywords import is_check_name
from allowminer.task_runners import Manifests

MAX_TASKS = 12


class DefaultCommand(NamedTuple):
    command: str
    origin: str  # a manifest, or "your use of cargo"


def iter_default_commands(project_root: str, session_directory: str) -> Iterator[DefaultCommand]:
    """Yield the default commands for the manifests in `session_directory`."""
    root = Path(session_directory)
    launchers = {}
    for tool, choices in load_default_commands()["launchers"].items():
        launchers[tool] = next(word for file, word in choices.items() if (root / file).exists())
    tasks = _iter_task_commands(Manifests(project_root), session_directory)
    for template, manifest in (
        *tasks,
        *_iter_commands_by_file(root),
        *_iter_commands_by_mention(root),
    ):
        yield DefaultCommand(template.format(**launchers), manifest)


@cache
def load_default_commands() -> dict[str, Any]:
    path = Path(__file__).parent / "data" / "default_commands.toml"
    return tomllib.loads(path.read_text("utf-8"))


def _iter_task_commands(manifests: Manifests, directory: str) -> Iterator[DefaultCommand]:
    for manifest, runner in load_default_commands()["task_runners"].items():
        if not Path(directory, manifest).exists():
            continue
        tasks = manifests.list_task_names(runner["runner"], directory)
        names = filter(_is_default_task, tasks)
        for name in sorted(names, key=len)[:MAX_TASKS]:
            prefix = runner["command"]
            if (manifest, name) == ("package.json", "test"):
                prefix = prefix.removesuffix(" run")
            yield DefaultCommand(f"{prefix} {name}", manifest)


def _iter_commands_by_file(root: Path) -> Iterator[DefaultCommand]:
    for pattern, commands in load_default_commands()["by_file"].items():
        if matches := glob.glob(pattern, root_dir=root):
            yield from (DefaultCommand(command, min(matches)) for command in commands)


def _iter_commands_by_mention(root: Path) -> Iterator[DefaultCommand]:
    for manifest, tools in load_default_commands()["by_mention"].items():
        if not (root / manifest).is_file():
            continue
        text = (root / manifest).read_text("utf-8", errors="replace")
        for tool, commands in tools.items():
            if tool in text:
                yield from (DefaultCommand(command, manifest) for command in commands)


def _is_default_task(name: str) -> bool:
    """Return whether `name` is a safe task name of up to two parts, unlike `build:bin:linux`."""
    is_short = bool(re.fullmatch(r"[\w-]+(:[\w-]+)?", name))
    return is_short and "watch" not in name and is_check_name(name)
