"""The scripts of package.json, as package managers, Deno, Nx and Turborepo run them."""

import glob
import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase

from allowminer.lazy_regex import compile_lazily
from allowminer.task_runners.files import ManifestError, ManifestTable, resolve_path
from allowminer.task_runners.planner import Planner, as_environment
from allowminer.task_runners.tasks import TaskCommand

FILE_NAMES = ("package.json",)
MAX_OUTPUT_PATTERNS = 200

_EXTENDED_GLOB = compile_lazily(r"[{\[]|[?*+@!]?\(")
_WIREIT = compile_lazily(r"\bwireit\b")


def match_task_names(pattern: str, tasks: ManifestTable) -> list[str]:
    """Return the names in `tasks` that `pattern` may select, as a name or as a glob."""
    if pattern in tasks and "*" not in pattern:
        return [pattern]
    basic_glob = pattern
    if extension := _EXTENDED_GLOB.search(pattern):
        basic_glob = pattern[: extension.start()] + "*"
    if "*" not in basic_glob and "?" not in basic_glob:
        return []
    return [name for name in tasks if name == pattern or fnmatchcase(name, basic_glob)]


def expand_script(
    planner: Planner, package: ManifestTable, name: str, arguments: Sequence[str] | None = None
) -> None:
    """Add the script `name` with its `pre` and `post` scripts, if `package` defines it."""
    if name not in package.get_table("scripts"):
        return
    _expand_without_hooks(planner, package, f"pre{name}", None)
    _expand_without_hooks(planner, package, name, arguments)
    _expand_without_hooks(planner, package, f"post{name}", None)


def _expand_without_hooks(
    planner: Planner, package: ManifestTable, name: str, arguments: Sequence[str] | None
) -> None:
    scripts = package.get_table("scripts")
    if name not in scripts or not planner.enter_task(package.path, name, repr(arguments)):
        return
    command = TaskCommand(scripts.get_text(name), package.directory, name, package.path)
    if command.text.strip() == "wireit":
        command = _resolve_wireit_command(planner, package, command)
    elif name in package.get_table("wireit") and _WIREIT.search(command.text):
        planner.add_with_arguments(_resolve_wireit_command(planner, package, command), arguments)
    if arguments and ("$@" in command.text or "$1" in command.text):  # Yarn substitutes these
        command = command._replace(positional=tuple(arguments))
    if command.text.strip():
        planner.add_with_arguments(command, arguments)


def _resolve_wireit_command(
    planner: Planner, package: ManifestTable, command: TaskCommand
) -> TaskCommand:
    """Return `command` as the `wireit` key of `package` defines it, and add its dependencies."""
    task = package.get_table("wireit", command.task)
    planner.check_table("wireit task", task)
    for dependency in task.list_long_forms("dependencies", "script"):
        name = dependency.get_text("script")
        owner = package
        if name.startswith("."):
            directory, _, name = name.partition(":")
            owner = planner.files.read_json(
                resolve_path(package.directory, f"{directory}/package.json")
            )
        if name in owner.get_table("scripts"):
            expand_script(planner, owner, name)
        elif planner.enter_task(owner.path, name):
            planner.add_command(
                _resolve_wireit_command(
                    planner, owner, TaskCommand("", owner.directory, name, owner.path)
                )
            )
    # Wireit deletes `output` before a run, and even without `clean` before it restores its cache.
    deletes_output = task.get("clean") is not False or "files" in task
    if deletes_output and (paths := _list_wireit_output(task)):
        planner.add_command(command._replace(text=shlex.join(["rm", "-rf", "--", *paths])))
    variables = task.get_table("env").get_field_values("default")
    return command._replace(text=task.get_text("command"), environment=as_environment(variables))


def _list_wireit_output(task: ManifestTable) -> list[str]:
    """Return the existing paths that the `output` globs of `task` match, ignoring exclusions."""
    paths = []
    patterns = [pattern for pattern in task.get_text_list("output") if pattern[:1] != "!"]
    for pattern in patterns:  # the list grows
        if len(patterns) > MAX_OUTPUT_PATTERNS:
            raise ManifestError("too_large", task.path, "`output` has too many patterns")
        if braces := re.fullmatch(r"(.*)\{([^{}]*)\}(.*)", pattern):
            patterns += [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
            continue
        pattern = re.sub(r"/\*\*(/\*)?$", "", pattern).lstrip("/")  # `/` is the package's root
        pattern = re.sub(r"[?*+@!]?\([^/]*", "*", pattern)  # an extended glob
        paths += glob.glob(pattern, root_dir=task.directory, recursive=True, include_hidden=True)
    return sorted(set(paths))
