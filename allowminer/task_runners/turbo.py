"""Turborepo: package.json scripts, with the dependencies that turbo.json gives them."""

import os
from collections.abc import Sequence

from allowminer.task_runners import package_json
from allowminer.task_runners.files import ManifestFiles, ManifestTable, find_file
from allowminer.task_runners.monorepo import Monorepo, find_monorepo
from allowminer.task_runners.package_managers import check_settings
from allowminer.task_runners.planner import Planner, split_at_separator
from allowminer.task_runners.tasks import ROOT_PACKAGE

FILE_NAMES = ("turbo.json", "turbo.jsonc")


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    tasks = _read_tasks(files, find_monorepo(files, directory).root)
    return [name.rpartition("#")[2] for name in tasks]


def expand_request(planner: Planner, directory: str) -> None:
    monorepo = find_monorepo(planner.files, directory)
    names, arguments = split_at_separator(planner.request.words)
    if not find_file(monorepo.root, package_json.FILE_NAMES):
        return
    turbo = _TurboExpander(planner, monorepo)
    for name in names:
        turbo.expand_requested(name, directory, arguments)
    if planner.is_defined:
        check_settings(planner, directory)


def _read_tasks(files: ManifestFiles, directory: str) -> ManifestTable:
    path = find_file(directory, FILE_NAMES)
    if not path:
        return ManifestTable({}, os.path.join(directory, FILE_NAMES[0]))
    config = files.read_jsonc(path)
    if "pipeline" in config:  # the name before version 2
        return config.get_table("pipeline")
    return config.get_table("tasks")


class _TurboExpander:
    def __init__(self, planner: Planner, monorepo: Monorepo) -> None:
        self.planner = planner
        self.monorepo = monorepo
        self.tasks = _read_tasks(planner.files, monorepo.root)
        planner.record_manifest(self.tasks.path)
        if os.path.isfile(self.tasks.path):
            config = planner.files.read_jsonc(self.tasks.path)
            planner.check_table("turbo", config)
            planner.check_table("turbo flags", config.get_table("futureFlags"))

    def expand_requested(self, name: str, directory: str, arguments: Sequence[str]) -> None:
        if "#" in name:
            self._expand_reference(name, self.monorepo.root_package, arguments)
            return
        packages = self.monorepo.select_packages(self.planner, directory)
        root_package = self.monorepo.root_package
        if f"{ROOT_PACKAGE}#{name}" in self.tasks:
            packages = [*packages, root_package]
        elif root_package not in self.monorepo.packages:
            packages = [path for path in packages if path != root_package]
        for path in packages:
            self._expand_task(path, name, arguments)

    def _expand_task(self, path: str, name: str, arguments: Sequence[str] | None) -> None:
        if not self.planner.mark_visited(path, "turbo", name, repr(arguments)):
            return
        package = self.planner.files.read_json(path)
        for definition in self._find_definitions(package, name):
            self.planner.record_task(name)
            self.planner.record_manifest(definition.path)
            self.planner.check_table("turbo task", definition)
            for reference in definition.get_text_list("dependsOn") + definition.get_text_list(
                "with"
            ):
                self._expand_reference(reference, path, None)
        package_json.expand_script(self.planner, package, name, arguments)

    def _find_definitions(self, package: ManifestTable, name: str) -> list[ManifestTable]:
        """Return every definition of `name` that may apply: precedence differs between versions."""
        owner = package.get_text("name")
        if package.path == self.monorepo.root_package:
            owner = ROOT_PACKAGE
        candidates = [(self.tasks, name), (self.tasks, f"{owner}#{name}")]
        for directory in self._collect_config_directories(package.directory, set()):
            candidates.append((_read_tasks(self.planner.files, directory), name))
        return [tasks.get_table(key) for tasks, key in candidates if key in tasks]

    def _collect_config_directories(self, directory: str, visited: set[str]) -> list[str]:
        """Return `directory` and those of the packages whose turbo.json it extends."""
        path = find_file(directory, FILE_NAMES)
        if path and directory not in visited:
            visited.add(directory)
            config = self.planner.files.read_jsonc(path)
            self.planner.check_table("turbo", config)
            for name in config.get_text_list("extends"):
                for base_package in self.monorepo.packages_by_name.get(name, ()):
                    self._collect_config_directories(os.path.dirname(base_package), visited)
        return sorted(visited)

    def _expand_reference(self, reference: str, path: str, arguments: Sequence[str] | None) -> None:
        if reference.startswith("$"):  # an environment variable, or `$TURBO_EXTENDS$`
            return
        owner, _, name = reference.removeprefix("^").rpartition("#")
        if reference.startswith("^"):
            packages = self.monorepo.list_dependencies(path)
        elif owner == ROOT_PACKAGE:
            packages = [self.monorepo.root_package]
        elif owner:
            packages = self.monorepo.packages_by_name.get(owner, [])
            if not packages:
                self.planner.record_missing_task(self.tasks.path, reference)
        else:
            packages = [path]
        for package in packages:
            self._expand_task(package, name, arguments)
