"""Task lookup in the project's manifests. Most commands run no task, so they load lazily."""

from functools import cached_property

from allowminer.analysis import filesystem
from allowminer.analysis.resolution.resolved_command import TaskDelegation
from allowminer.analysis.result import EnvironmentAssignment, is_known
from allowminer.heuristics.directories import ProjectPaths
lazy from allowminer.task_runners import Manifests
lazy from allowminer.task_runners.tasks import (
    ROOT_PACKAGE,
    PackageSelection,
    TaskExpansion,
    TaskRequest,
)


class ProjectTasks:
    def __init__(
        self, project: ProjectPaths, *, in_any_directory: bool, shared: ProjectTasks | None
    ) -> None:
        """`in_any_directory` is for a rule, which applies in every directory of the project."""
        self._project = project
        self._in_any_directory = in_any_directory
        self._shared = shared

    @cached_property
    def manifests(self) -> Manifests:
        if self._shared:
            return self._shared.manifests
        return Manifests(filesystem.to_native_path(self._project.session_directory))

    def expand_tasks(
        self, tasks: TaskDelegation, assignments: tuple[EnvironmentAssignment, ...] = ()
    ) -> list[TaskExpansion]:
        """Return the possible expansions of `tasks`: none if no manifest defines them."""
        packages = None
        if tasks.packages is not None:
            packages = PackageSelection(tasks.packages, tasks.in_root_package)
        elif tasks.in_root_package:
            packages = PackageSelection((ROOT_PACKAGE,))
        environment = tuple((name, value) for name, value in assignments if is_known(value))
        request = TaskRequest(tasks.runner, tasks.words, packages, tasks.file, environment)
        expansions = []
        if is_known(tasks.cwd):
            expansions.append(
                self.manifests.expand_request(request, filesystem.to_native_path(tasks.cwd))
            )
        has_no_location = (
            not packages and not tasks.file and tasks.cwd == self._project.session_directory
        )
        if tasks.has_unknown_cwd or (self._in_any_directory and has_no_location):
            expansions += [
                expansion
                for expansion in self.manifests.expand_in_all_directories(request)
                if expansion not in expansions
            ]
        return [
            expansion for expansion in expansions if expansion.is_defined or expansion.unresolved
        ]

    def has_dependency(self, package: str, directory: str) -> bool:
        """Return whether a dependency of the project is `package`, or provides that program."""
        return self.manifests.has_npm_dependency(package, filesystem.to_native_path(directory))
