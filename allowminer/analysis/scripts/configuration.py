"""Configuration that adds commands to a check: hooks, `go:generate` lines and Composer's events.

As with tasks that are defined in code, the analysis can make the check unsafe, and never safe.

A file that does not parse, an unknown key and a limit each make the check `unknown`. A plain
install of what the project lists changes nothing. What is searched for each command:

- `pre-commit run`, `prek run`: Each `entry` in `.pre-commit-config.yaml`, whichever hook or stage
  you ask for.
- `lefthook run`: Each `run` of that group in `lefthook.yml`.
- `lint-staged`: Each command in `package.json` or `.lintstagedrc`. In JavaScript, each string that
  reads as a command, and whatever else a search of the code shows.
- `mvn`: The goals that a `pom.xml` binds to the phases that would run, also in profiles that may be
  active: commands of the exec and antrun plugins, goals that empty a database or use a remote one,
  destructive SQL, and goals that publish.
- `go generate`: The `//go:generate` lines in and below the directory.
- `composer dump-autoload`, `composer show` and the like: The scripts of the events that the command
  triggers, such as `init` and `post-autoload-dump`.
- `pnpm run`, `pnpm exec`: The install scripts of the workspace, such as `postinstall`, because pnpm
  11 and later first install what is out of date. `verifyDepsBeforeRun` and an older
  `packageManager` turn this off.
- `npm pack`: The scripts `prepack`, `prepare` and `postpack`. An unknown program counts here.
- `mise exec`, `mise ls` and the like: The scripts that `[env]` sources or runs. An unknown program
  counts here.
- `gulp`, `grunt`, `fastlane test`: The task or lane and those that it names, as far as a search of
  the code shows them.
"""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from allowminer.analysis import filesystem
from allowminer.analysis.resolution.resolved_command import ProgrammaticTasks, TaskDelegation
from allowminer.analysis.result import ScriptEffects, ScriptSource, is_known
from allowminer.analysis.scripts import maven
from allowminer.analysis.scripts.caller import ScriptCaller
from allowminer.analysis.scripts.configured_commands import (
    analyze_configured_command,
    drop_unknown_risk,
)
from allowminer.analysis.scripts.tasks import analyze_tasks
from allowminer.catalog.risk import Rating, make_not_understood_rating
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import to_posix_path
from allowminer.task_runners.files import (
    ManifestError,
    ManifestFiles,
    ManifestTable,
    find_nearest_file,
    read_text,
)
from allowminer.wildcard import match_wildcard
lazy from allowminer.analysis.scripts import source_scanner

# Yields the commands in one file, and the risks of what is done there without a command.
type _Reader = Callable[[ManifestFiles, str, ProgrammaticTasks], Iterator[str | Rating]]

_GENERATE = compile_lazily(r"(?m)^//go:generate[ \t]+(.*)")
_GENERATE_ALIAS = compile_lazily(r"-command\s+(\S+)\s+(.*)")
_GO_RUN_VERSION = compile_lazily(r"^(go run [^@]*)@[\w.+-]+")
_NON_COMMAND_LANGUAGES = ("fail", "pygrep", "docker", "docker_image")  # pre-commit's languages
_LEFTHOOK_PLACEHOLDER = compile_lazily(r"(?<!\$)\{\w+\}")
_JAVASCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".ts", ".cts", ".mts")
_COMPOSER_EVENTS = ("init", "pre-command-run", "command")  # of any built-in command
_COMPOSER_EVENTS_BY_COMMAND = {
    "dump-autoload": ("pre-autoload-dump", "post-autoload-dump"),
    "dumpautoload": ("pre-autoload-dump", "post-autoload-dump"),
    "status": ("pre-status-cmd", "post-status-cmd"),
}


def analyze_configuration(tasks: ProgrammaticTasks, caller: ScriptCaller) -> ScriptEffects | None:
    """Return the effects of `tasks`, or None if they are not defined in one of these formats."""
    effects = ScriptEffects()
    reader: _Reader
    try:
        match tasks.files[0]:
            case "composer.json":
                return _analyze_composer_events(tasks, caller)
            case ".pre-commit-config.yaml":
                reader = _iter_pre_commit_commands
            case "lefthook.yml":
                reader = _iter_lefthook_commands
            case ".lintstagedrc":
                reader = _iter_lint_staged_commands
            case "*.go":
                reader = _iter_generate_commands
            case "pom.xml":
                reader = maven.iter_bound_goals
            case _:
                return None
        for path in _find_configuration_files(tasks, caller):
            source = ScriptSource("file", os.path.basename(path), to_posix_path(path))
            directory = to_posix_path(os.path.dirname(path))
            items: Iterable[str | Rating]
            if reader is _iter_lint_staged_commands and path.endswith(_JAVASCRIPT_SUFFIXES):
                lines = caller.resolver.files.read_text(path).splitlines()
                search_effects, commands = source_scanner.scan_configuration(lines, source, caller)
                effects.merge(search_effects)
                items = map(_add_staged_files, commands)
            else:
                items = reader(caller.resolver.files, path, tasks)
            for item in dict.fromkeys(items):
                if isinstance(item, Rating):
                    effects.add_risk(item)
                else:
                    effects.merge(analyze_configured_command(item, directory, source, caller))
    except ManifestError as error:
        name = os.path.basename(error.unresolved.manifest)
        effects.add_risk(make_not_understood_rating(f"runs what {name} says, which cannot be read"))
    return effects


def _find_configuration_files(tasks: ProgrammaticTasks, caller: ScriptCaller) -> list[str]:
    """Return the files that an option names, the nearest above `tasks.cwd`, and all below it."""
    if not is_known(tasks.cwd):
        return []
    directory = filesystem.to_native_path(tasks.cwd)
    paths = [filesystem.to_native_path(name, tasks.cwd) for name in _list_config_options(tasks)]
    if not os.path.isdir(directory):  # `mvn -f other.xml`
        paths.append(directory)
        directory = os.path.dirname(directory)
    for start in (directory, os.path.dirname(directory)):
        paths.append(find_nearest_file(start, tasks.files) or "")
    project = caller.resolver.project
    if project.contains_path(".", tasks.cwd):
        for subdirectory, names in caller.resolver.files.list_tree(directory).items():
            paths += [
                os.path.join(subdirectory, name)
                for name in names
                if _match_any_pattern(name, tasks.files)
            ]
    paths = [path for path in dict.fromkeys(paths) if os.path.isfile(path)]
    return [
        path
        for path in paths
        if project.contains_path(path, "/") or _is_in_checkout(path, directory)
    ]


def _is_in_checkout(path: str, directory: str) -> bool:
    """Return whether `path` is in the checkout that contains `directory`."""
    root = filesystem.find_checkout_root(to_posix_path(directory))
    return root is not None and to_posix_path(path).startswith(root + "/")


def _match_any_pattern(name: str, patterns: tuple[str, ...]) -> bool:
    return any(match_wildcard(pattern.split("*"), name) for pattern in patterns)


def _list_config_options(tasks: ProgrammaticTasks) -> list[str]:
    """Return the values of `-c` and `--config`."""
    words = [part for word in tasks.arguments for part in word.split("=", 1)]
    return [value for option, value in pairwise(words) if option in ("-c", "--config")]


def _iter_pre_commit_commands(
    files: ManifestFiles, path: str, _: ProgrammaticTasks
) -> Iterator[str | Rating]:
    """Yield the command of every hook with an `entry`, since an argument can select any stage."""
    for repository in files.read_yaml(path).get_list("repos"):
        for item in ManifestTable(repository, path).get_list("hooks"):
            hook = ManifestTable(item, path)
            entry = hook.get_text("entry").strip()
            language = hook.get_text("language")
            if not entry or language in _NON_COMMAND_LANGUAGES:
                continue
            if language.endswith("script") and not entry.startswith(("/", ".")):
                entry = f"./{entry}"
            try:
                yield shlex.join([*shlex.split(entry), *hook.get_text_list("args")])
            except ValueError as error:
                raise ManifestError("unreadable", path, "a quote is not closed") from error


def _iter_lefthook_commands(
    files: ManifestFiles, path: str, tasks: ProgrammaticTasks
) -> Iterator[str | Rating]:
    groups = files.read_yaml(path)
    nodes = [groups.get(name) for name in tasks.names]
    visited_ids = set()  # YAML can refer to itself
    for node in nodes:  # the list grows
        if id(node) in visited_ids:
            continue
        visited_ids.add(id(node))
        if isinstance(node, list):
            nodes += node
        elif isinstance(node, dict):
            nodes += node.values()
            if isinstance(node.get("run"), str):
                yield _LEFTHOOK_PLACEHOLDER.sub("${UNKNOWN}", node["run"])


def _iter_lint_staged_commands(
    files: ManifestFiles, path: str, _: ProgrammaticTasks
) -> Iterator[str | Rating]:
    """Yield the command for each glob."""
    if os.path.basename(path) != "package.json":
        table = files.read_json(path) if path.endswith(".json") else files.read_yaml(path)
    elif '"lint-staged"' in files.read_text(path):  # another one may be an invalid fixture
        table = files.read_json(path).get_table("lint-staged")
    else:
        return
    for pattern in table:
        for group in table.get_list(pattern):
            for command in group if isinstance(group, list) else [group]:
                yield _add_staged_files(table.convert_to_text(command))


def _add_staged_files(command: str) -> str:
    """Return `command` followed by the files that lint-staged passes, which are not known."""
    return f"{command} ${{UNKNOWN}}"


def _iter_generate_commands(
    files: ManifestFiles, path: str, _: ProgrammaticTasks
) -> Iterator[str | Rating]:
    aliases: dict[str, str] = {}
    lines = files.get_or_compute(("generate", path), lambda: _GENERATE.findall(read_text(path)))
    for line in lines:
        if alias := _GENERATE_ALIAS.match(line):
            aliases[alias[1]] = alias[2]
            continue
        line = _GO_RUN_VERSION.sub(r"\1", line)  # a generator counts as one of the dependencies
        program, _space, arguments = line.partition(" ")
        yield f"{aliases.get(program, program)} {arguments}"


def _analyze_composer_events(tasks: ProgrammaticTasks, caller: ScriptCaller) -> ScriptEffects:
    effects = ScriptEffects()
    if "--no-scripts" in tasks.arguments:
        return effects
    for event in (*_COMPOSER_EVENTS, *_COMPOSER_EVENTS_BY_COMMAND.get(tasks.names[0], ())):
        script = TaskDelegation("composer", (event,), (event,), tasks.cwd, if_defined=True)
        effects.merge(drop_unknown_risk(analyze_tasks(script, caller)))
    return effects
