"""Nx: the targets of project.json and package.json, with the defaults in nx.json.

Nx infers project dependencies from source code, so `^build` is treated as `build` in every project.
The code of a plugin or an executor is not read.
"""

import os
import re
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from allowminer.named_tuple import NamedTuple
from allowminer.task_runners import package_json, placeholders
from allowminer.task_runners.files import (
    ManifestFiles,
    ManifestTable,
    find_file,
    find_nearest_file,
    resolve_path,
)
from allowminer.task_runners.monorepo import find_monorepo
from allowminer.task_runners.name_index import NameIndex
from allowminer.task_runners.package_managers import check_settings
from allowminer.task_runners.planner import Planner, as_environment
from allowminer.task_runners.tasks import TaskCommand

_RUN_COMMANDS = ("nx:run-commands", "@nx/workspace:run-commands", "@nrwl/workspace:run-commands")
# On the command line, these replace the options of `nx:run-commands`.
_OVERRIDE_OPTION = (
    r"--(commands?|args|cwd|env|env-?[fF]ile|(no-)?forward-?[aA]ll-?[aA]rgs)([=.].*)?"
)
_SPREAD_TOKEN = "..."  # in a list, the items that a target inherits


class _NxProject(NamedTuple):
    name: str
    directory: str
    package: ManifestTable
    configs: tuple[ManifestTable, ...]  # the `nx` key of package.json, then project.json

    def list_target_names(self) -> list[str]:
        names = list(self.package.get_table("scripts"))
        for config in self.configs:
            names += config.get_table("targets")
        return names

    def has_target(self, name: str) -> bool:
        tables = [config.get_table("targets") for config in self.configs]
        return any(name in table for table in [self.package.get_table("scripts"), *tables])


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    path = find_nearest_file(directory, ("nx.json",))
    if not path:
        return []
    projects = _find_projects(files, os.path.dirname(path))
    return [name for project in projects for name in project.list_target_names()]


def expand_request(planner: Planner, directory: str) -> None:
    path = find_nearest_file(directory, ("nx.json",))
    if path and planner.request.words:
        _NxExpander(planner, planner.files.read_jsonc(path)).expand_requested()
    if planner.is_defined:
        check_settings(planner, directory)


def _find_projects(files: ManifestFiles, root: str) -> list[_NxProject]:
    def scan_workspace() -> list[_NxProject]:
        directories = {
            directory
            for directory, names in files.list_tree(root).items()
            if "project.json" in names
        }
        if find_file(root, ["package.json"]):
            directories.update(map(os.path.dirname, find_monorepo(files, root).packages))
            if "nx" in files.read_json(os.path.join(root, "package.json")):
                directories.add(root)
        return [_read_project(files, directory) for directory in sorted(directories)]

    return files.get_or_compute(("nx projects", root), scan_workspace)


def _read_project(files: ManifestFiles, directory: str) -> _NxProject:
    package = ManifestTable({}, os.path.join(directory, "package.json"))
    if os.path.isfile(package.path):
        package = files.read_json(package.path)
    configs = [package.get_table("nx")]
    path = find_file(directory, ["project.json"])
    if path:
        configs.append(files.read_jsonc(path))
    name = package.get_text("name", os.path.basename(directory))
    for config in configs:
        name = config.get_text("name", name)
    return _NxProject(name, directory, package, tuple(configs))


class _NxExpander:
    def __init__(self, planner: Planner, config: ManifestTable) -> None:
        self.planner = planner
        self.config = config
        planner.record_manifest(config.path)
        planner.check_table("nx", config)
        for name in config.get_table("tasksRunnerOptions"):
            planner.check_table("nx task runner", config.get_table("tasksRunnerOptions", name))
        self.projects = _find_projects(planner.files, config.directory)
        self.configurations: set[str] = set()  # those that the caller names
        self._default_keys: NameIndex[None] = NameIndex("*?[")
        for key in config.get_table("targetDefaults"):
            self._default_keys.add(key, None)

    def expand_requested(self) -> None:
        request = self.planner.request
        word, *arguments = request.words
        arguments = [argument for argument in arguments if argument != "--"]
        self.configurations = {argument.rpartition("=")[2] for argument in arguments}
        if "--prod" in arguments:
            self.configurations.add("production")
        project_name, _, name = word.partition(":")
        if request.packages is not None:
            projects = self._select_projects(request.packages.selectors)
            names = word.split(",")
        elif name and any(project.name == project_name for project in self.projects):
            projects = self._select_projects([project_name])
            names = [name]
        else:
            projects = self.projects
            names = [word]
        for project in projects:
            for name in names:
                self._expand_target(project, self._strip_configuration(project, name), arguments)

    def _strip_configuration(self, project: _NxProject, name: str) -> str:
        """Return the target in `name`, recording a suffix such as `:production` as a configuration.

        A target that is itself called `build:production` takes precedence.
        """
        if project.has_target(name) or ":" not in name:
            return name
        name, _, configuration = name.rpartition(":")
        self.configurations.add(configuration)
        self.planner.record_task(configuration)
        return name

    def _select_projects(self, selectors: Sequence[str]) -> list[_NxProject]:
        """Return the projects that match `selectors`, or all if one matches none, as a tag does."""
        selected = []
        for pattern in ",".join(selectors).split(","):
            matches = [project for project in self.projects if fnmatchcase(project.name, pattern)]
            if not matches:
                return self.projects
            selected += matches
        return selected

    def _expand_target(
        self, project: _NxProject, name: str, arguments: Sequence[str] | None
    ) -> None:
        is_listed = project.has_target(name)
        if not is_listed and not self.config.get_list("plugins"):
            return
        if not self.planner.enter_task(project.configs[-1].path, name, "nx", repr(arguments)):
            return
        if not is_listed:
            self.planner.record_unresolved(
                "unsupported", self.config.path, f"{name}, which a plugin may add"
            )
        target = self._resolve_target(project, name)
        self.planner.check_table("nx target", target)
        self._add_runtime_inputs(project, name, target)
        for dependency in target.get_list("dependsOn"):
            self._expand_dependency(project, target, dependency, arguments)
        self._record_env_files(project, name, target)
        executor = target.get_text("executor")
        for options in self._list_option_sets(target):
            if executor in _RUN_COMMANDS or "command" in target:
                self.planner.check_table("nx command options", options)
                self._add_commands(project, name, options, arguments)
            elif executor in ("nx:run-script", ""):
                script = options.get_text("script", name)
                package_json.expand_script(self.planner, project.package, script, arguments)
                if is_listed and script not in project.package.get_table("scripts"):
                    self.planner.record_unresolved(
                        "unsupported", target.path, f"{name}, which a plugin may add"
                    )
            elif executor != "nx:noop":
                self.planner.record_task(executor.rpartition(":")[2])
                self.planner.record_unresolved("unsupported", target.path, executor)

    def _record_env_files(self, project: _NxProject, name: str, target: ManifestTable) -> None:
        """Record the files that Nx loads for the target `name` and for its configurations."""
        configurations = {*self.configurations, target.get_text("defaultConfiguration")}
        configurations.intersection_update(target.get_table("configurations"))
        stems = [
            name,
            *(f"{prefix}{item}" for item in configurations for prefix in ("", f"{name}.")),
        ]
        names = [".env", ".env.local", ".local.env"]
        for stem in sorted(stems):
            names += [f".env.{stem}", f".env.{stem}.local", f".{stem}.env", f".{stem}.local.env"]
        for directory in (project.directory, self.config.directory):
            self.planner.record_existing_env_files(directory, names)

    def _add_runtime_inputs(self, project: _NxProject, name: str, target: ManifestTable) -> None:
        """Add the commands whose output Nx hashes, from `target` and from every named input."""
        inputs = target.list_long_forms("inputs", "fileset")
        for config in (self.config, *project.configs):
            named_inputs = config.get_table("namedInputs")
            for key in named_inputs:
                inputs += named_inputs.list_long_forms(key, "fileset")
        for entry in inputs:
            self.planner.add_command(
                TaskCommand(entry.get_text("runtime"), self.config.directory, name, entry.path)
            )

    def _resolve_target(self, project: _NxProject, name: str) -> ManifestTable:
        """Return the target `name` of `project`, merged with its defaults."""
        project_layers = [config.get_table("targets", name) for config in project.configs]
        executors = [layer.get_text("executor") for layer in project_layers]
        keys = [key for key, _ in self._default_keys.get_candidates(name, *executors)]
        keys = [key for key in keys if fnmatchcase(name, key) or key in executors]
        layers = [self.config.get_table("targetDefaults", key) for key in keys]
        if name in project.package.get_table("scripts"):
            package_json.expand_script(self.planner, project.package, name)
        merged: dict[str, Any] = {"options": {}, "configurations": {}, "dependsOn": []}
        for layer in layers + project_layers:
            combined = {
                "options": merged["options"] | layer.get_table("options").content,
                "configurations": merged["configurations"]
                | layer.get_table("configurations").content,
                "dependsOn": merged["dependsOn"] + layer.get_list("dependsOn"),
            }
            merged = merged | layer.content | combined
        return ManifestTable(merged, project.configs[-1].path)

    def _list_option_sets(self, target: ManifestTable) -> list[ManifestTable]:
        options = target.get_table("options").content
        if "command" in target:
            options = {"command": target.get("command"), **options}
        option_sets = [ManifestTable(options, target.path)]
        configurations = target.get_table("configurations")
        for name in configurations:
            if name in self.configurations or name == target.get_text("defaultConfiguration"):
                option_sets.append(
                    ManifestTable(options | configurations.get_table(name).content, target.path)
                )
        return option_sets

    def _expand_dependency(
        self,
        project: _NxProject,
        target: ManifestTable,
        dependency: object,
        arguments: Sequence[str] | None,
    ) -> None:
        projects = [project]
        forwarded = None
        if isinstance(dependency, dict):
            entry = ManifestTable(dependency, target.path)
            self.planner.check_table("nx dependency", entry)
            name = entry.get_text("target")
            if entry.get("params") == "forward":
                forwarded = arguments
            if entry.get("dependencies") or entry.get_text_list("projects") not in ([], ["self"]):
                projects = self._select_projects(entry.get_text_list("projects"))
        else:
            name = target.convert_to_text(dependency)
            project_name, _, suffix = name.partition(":")
            if name.startswith("^"):
                projects = self.projects
                name = name[1:]
            elif suffix and any(candidate.name == project_name for candidate in self.projects):
                self._expand_target(project, name, None)
                projects = self._select_projects([project_name])
                name = suffix
        for candidate in projects:
            matches = []
            if any(wildcard in name for wildcard in "*?["):
                matches = [
                    target_name
                    for target_name in candidate.list_target_names()
                    if fnmatchcase(target_name, name)
                ]
            for target_name in matches or [name]:
                self._expand_target(candidate, target_name, forwarded)

    def _add_commands(
        self,
        project: _NxProject,
        name: str,
        options: ManifestTable,
        arguments: Sequence[str] | None,
    ) -> None:
        root = self.config.directory
        values = {
            "projectRoot": os.path.relpath(project.directory, root),
            "projectName": project.name,
            "workspaceRoot": root,
        }

        def interpolate_fields(text: str) -> str:
            for key, value in values.items():
                text = text.replace("{" + key + "}", value)
            return re.sub(r"\{args\.[^}]*\}", lambda _: placeholders.COMPUTED, text)

        directory = resolve_path(root, interpolate_fields(options.get_text("cwd")))
        environment = as_environment(options.get_table("env").get_text_mapping())
        self.planner.record_env_files(root, options.get_text_list("envFile"))
        entries = [ManifestTable({"command": options.get("command")}, options.path)]
        entries += options.list_long_forms("commands", "command")
        for argument in arguments or ():
            if override := re.fullmatch(_OVERRIDE_OPTION, argument, re.DOTALL):
                self.planner.record_unresolved("unknown_key", options.path, f"--{override[1]}")
        if any(_SPREAD_TOKEN in options.get_list(key) for key in ("command", "commands", "args")):
            self.planner.record_unresolved("unknown_key", options.path, _SPREAD_TOKEN)
        argument_text = " ".join(
            [*options.get_text_list("args"), *map(shlex.quote, arguments or ())]
        )
        for entry in entries:
            command = " ".join(entry.get_text_list("command"))
            forwards_arguments = (options.content | entry.content).get("forwardAllArgs", True)
            if command and forwards_arguments and "{args" not in command:
                command += " {args}"
            text = interpolate_fields(command).replace("{args}", argument_text).strip()
            task_command = TaskCommand(text, directory, name, options.path, environment)
            if arguments is not None:
                task_command = task_command._replace(argument_use="shell_text")
            self.planner.add_command(task_command)
