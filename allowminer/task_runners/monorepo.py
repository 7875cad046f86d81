"""The packages of a JavaScript monorepo, and the evaluation of `--filter` selectors.

A selector that cannot be evaluated, such as "changed since main", selects all packages.
"""

import os
from fnmatch import fnmatchcase
from functools import cached_property, partial

from allowminer.task_runners import node_dependencies
from allowminer.task_runners.files import (
    ManifestFiles,
    find_file,
    find_nearest_file,
    find_package_json,
    iter_ancestors,
    resolve_path,
)
from allowminer.task_runners.planner import Planner
from allowminer.task_runners.tasks import ROOT_PACKAGE, PackageSelection


class Monorepo:
    """A workspace whose packages are each identified by the path of their package.json."""

    def __init__(self, files: ManifestFiles, root: str, patterns: list[str]) -> None:
        self.files = files
        self.root = root
        self.root_package = os.path.join(root, "package.json")
        self._patterns = patterns

    @cached_property
    def packages(self) -> list[str]:
        directories: set[str] = set()
        for pattern in self._patterns:
            if not pattern.startswith("!"):
                directories.update(_glob_directories(self.root, pattern.split("/")))
        for pattern in self._patterns:
            if pattern.startswith("!") and not _has_alternatives(pattern):
                directories.difference_update(_glob_directories(self.root, pattern[1:].split("/")))
        paths = [find_package_json(directory) for directory in sorted(directories)]
        return [path for path in paths if path]

    @cached_property
    def packages_by_name(self) -> dict[str, list[str]]:
        paths_by_name: dict[str, list[str]] = {}
        for path in self._list_packages_with_root():
            paths_by_name.setdefault(self.files.read_json(path).get_text("name"), []).append(path)
        return paths_by_name

    def list_dependencies(self, path: str) -> list[str]:
        """Return the workspace packages on which the package at `path` depends, transitively."""
        dependencies: dict[str, None] = {}
        pending = [path]
        while pending:
            package = self.files.read_json(pending.pop())
            for name in sorted(node_dependencies.collect_dependencies(package)):
                unvisited = [
                    dependency
                    for dependency in self.packages_by_name.get(name, ())
                    if dependency not in dependencies
                ]
                dependencies.update(dict.fromkeys(unvisited))
                pending += unvisited
        return list(dependencies)

    def select_packages(self, planner: Planner, directory: str) -> list[str]:
        selection = planner.request.packages or PackageSelection()
        selected = []
        if selection.includes_root:
            selected.append(self.root_package)
        if all(selector.startswith("!") for selector in selection.selectors):
            selected += self._list_default_packages()
        for selector in selection.selectors:
            if selector.startswith("!"):
                continue
            matches = self._match_selector(selector, directory)
            if not matches:
                planner.record_unresolved("missing_task", self.root_package, selector)
            selected += matches
        for selector in selection.selectors:
            if selector.startswith("!"):
                excluded = self.packages_by_name.get(selector[1:], [])
                selected = [path for path in selected if path not in excluded]
        return list(dict.fromkeys(selected))

    def _list_packages_with_root(self) -> list[str]:
        if self.root_package in self.packages or not os.path.isfile(self.root_package):
            return self.packages
        return [self.root_package, *self.packages]

    def _list_default_packages(self) -> list[str]:
        """Return all packages, with the root under Yarn 2 or if npm or pnpm includes it."""
        if find_file(self.root, [".yarnrc.yml"]):
            return self._list_packages_with_root()
        settings = {
            ".npmrc": "include-workspace-root",
            "pnpm-workspace.yaml": "includeWorkspaceRoot",
        }
        for name, setting in settings.items():
            path = find_file(self.root, [name])
            if path and setting in self.files.read_text(path):
                return self._list_packages_with_root()
        return self.packages

    def _match_selector(self, selector: str, directory: str) -> list[str]:
        if selector.startswith("...") or "[" in selector:
            return self._list_default_packages()
        if selector.endswith("..."):
            matches = self._match_selector(
                selector.removesuffix("...").removesuffix("^"), directory
            )
            return matches + [
                dependency for path in matches for dependency in self.list_dependencies(path)
            ]
        if selector == ROOT_PACKAGE:
            return [self.root_package]
        if selector.startswith("{") and "," not in selector:
            selector = selector.strip("{}")
        if _has_alternatives(selector):
            return self._list_default_packages()
        return self._match_by_name(selector) + self._match_by_path(selector, directory)

    def _match_by_name(self, pattern: str) -> list[str]:
        """Return the packages whose name matches `pattern`. As in pnpm, the scope is optional."""
        if pattern.startswith("."):
            return []
        matches = []
        for name, paths in self.packages_by_name.items():
            if fnmatchcase(name, pattern) or fnmatchcase(name.rpartition("/")[2], pattern):
                matches += paths
        return matches

    def _match_by_path(self, pattern: str, directory: str) -> list[str]:
        """Return the packages in or below the directories that match `pattern`."""
        locations = {resolve_path(directory, pattern), resolve_path(self.root, pattern)}
        matches = []
        for path in self._list_packages_with_root():
            if any(_is_at_or_below(path, location) for location in locations):
                matches.append(path)
        return matches


def find_monorepo(files: ManifestFiles, directory: str) -> Monorepo:
    return files.get_or_compute(
        ("monorepo", directory), lambda: _discover_monorepo(files, directory)
    )


def _discover_monorepo(files: ManifestFiles, directory: str) -> Monorepo:
    for parent in iter_ancestors(directory):
        patterns = _read_package_patterns(files, parent)
        if patterns:
            return files.get_or_compute(
                ("packages", parent), partial(Monorepo, files, parent, patterns)
            )
    # Without a list of packages, `pnpm --recursive` takes every one that it finds.
    path = find_nearest_file(directory, ("package.json",))
    if path:
        directory = os.path.dirname(path)
    return Monorepo(files, directory, ["**"])


def _read_package_patterns(files: ManifestFiles, directory: str) -> list[str]:
    patterns = []
    path = find_file(directory, ["pnpm-workspace.yaml"])
    if path:
        patterns += files.read_yaml(path).get_text_list("packages")
    path = find_file(directory, ["package.json"])
    if path:
        patterns += (
            files.read_json(path).get_long_form("workspaces", "packages").get_text_list("packages")
        )
    path = find_file(directory, ["lerna.json"])
    if path:
        patterns += files.read_jsonc(path).get_text_list("packages")
    return patterns


def _has_alternatives(pattern: str) -> bool:
    return "{" in pattern or "(" in pattern


def _is_at_or_below(path: str, location: str) -> bool:
    return path.startswith(location + os.sep) or fnmatchcase(path, os.path.join(location, "*"))


def _glob_directories(directory: str, parts: list[str]) -> list[str]:
    """Return the paths below `directory` that match the glob `parts`, skipping node_modules."""
    if not parts:
        return [os.path.normpath(directory)]
    part, *remaining_parts = parts
    if _has_alternatives(part):
        return _glob_directories(directory, ["**"])
    if not any(wildcard in part for wildcard in "*?["):
        return _glob_directories(os.path.join(directory, part), remaining_parts)
    matches = []
    if part == "**":
        matches += _glob_directories(directory, remaining_parts)
        remaining_parts = parts
    for entry in _list_subdirectories(directory):
        is_loop = part == "**" and entry.is_symlink()
        if fnmatchcase(entry.name, part) and not is_loop:
            matches += _glob_directories(entry.path, remaining_parts)
    return matches


def _list_subdirectories(directory: str) -> list[os.DirEntry[str]]:
    try:
        entries = list(os.scandir(directory))
    except OSError:
        return []
    visible = [entry for entry in entries if not entry.name.startswith(".")]
    return [entry for entry in visible if entry.name != "node_modules" and entry.is_dir()]
