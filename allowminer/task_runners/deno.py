"""The tasks of deno.json. Deno also runs the scripts of package.json."""

import os
from collections.abc import Sequence

from allowminer.task_runners import package_json
from allowminer.task_runners.files import ManifestFiles, find_file, iter_ancestors
from allowminer.task_runners.planner import Planner, strip_separator
from allowminer.task_runners.tasks import TaskCommand

FILE_NAMES = ("deno.json", "deno.jsonc")


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    paths = filter(None, (find_file(parent, FILE_NAMES) for parent in iter_ancestors(directory)))
    return [name for path in paths for name in files.read_jsonc(path).get_table("tasks")]


def expand_request(planner: Planner, directory: str) -> None:
    if not planner.request.words:
        return
    name, *arguments = planner.request.words
    directories = [directory]
    if planner.request.packages is not None:
        directories += _list_workspace_members(planner.files, directory)
    for task_directory in directories:
        _expand_matching_tasks(planner, task_directory, name, strip_separator(arguments))


def _list_workspace_members(files: ManifestFiles, directory: str) -> list[str]:
    """Return every directory with a manifest below the outermost deno.json."""
    roots = [parent for parent in iter_ancestors(directory) if find_file(parent, FILE_NAMES)]
    listing = files.list_tree((roots or [directory])[-1])
    return [member for member in listing if find_file(member, [*FILE_NAMES, "package.json"])]


def _expand_matching_tasks(
    planner: Planner, directory: str, pattern: str, arguments: Sequence[str] | None
) -> bool:
    """Expand the nearest tasks that match `pattern`, searching upward. Return whether any does."""
    has_match = False
    for parent in iter_ancestors(directory):
        path = find_file(parent, FILE_NAMES)
        if path:
            tasks = planner.files.read_jsonc(path).get_table("tasks")
            for name in package_json.match_task_names(pattern, tasks):
                has_match = True
                _expand_task(planner, directory, path, name, arguments)
        if has_match and "*" not in pattern:
            break
        path = find_file(parent, package_json.FILE_NAMES)
        if path:
            package = planner.files.read_json(path)
            for name in package_json.match_task_names(pattern, package.get_table("scripts")):
                has_match = True
                package_json.expand_script(planner, package, name, arguments)
        if has_match and "*" not in pattern:
            break
    return has_match


def _expand_task(
    planner: Planner, directory: str, path: str, name: str, arguments: Sequence[str] | None
) -> None:
    if not planner.enter_task(path, name, repr(arguments)):
        return
    task = planner.files.read_jsonc(path).get_table("tasks").get_long_form(name, "command")
    planner.check_table("deno task", task)
    manifest_directory = os.path.dirname(path)
    for dependency in task.get_text_list("dependencies"):
        match_results = [
            _expand_matching_tasks(planner, search_directory, dependency, None)
            for search_directory in (directory, manifest_directory)
        ]
        if not any(match_results):
            planner.record_missing_task(path, dependency)
    if task.get_text("command"):
        planner.add_with_arguments(
            TaskCommand(task.get_text("command"), manifest_directory, name, path), arguments
        )
