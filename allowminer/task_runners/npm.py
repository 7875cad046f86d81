"""The package scripts that an invocation of npm, pnpm, Yarn or Bun runs."""

from allowminer.task_runners.files import (
    ManifestFiles,
    find_nearest_file,
    find_package_json,
    iter_ancestors,
)
from allowminer.task_runners.package_json import expand_script, match_task_names
from allowminer.task_runners.package_managers import check_settings
from allowminer.task_runners.planner import Planner, strip_separator
lazy from allowminer.task_runners import nx
lazy from allowminer.task_runners.monorepo import find_monorepo


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    return list(files.read_nearest_json(directory, "package.json").get_table("scripts"))


def expand_request(planner: Planner, directory: str) -> None:
    if not planner.request.words:
        return
    name, *arguments = planner.request.words
    for path in _select_manifests(planner, directory):
        with planner.record_errors():
            package = planner.files.read_json(path)
            for script in match_task_names(name, package.get_table("scripts")):
                expand_script(planner, package, script, strip_separator(arguments))
    if planner.request.packages is not None and (
        lerna_path := find_nearest_file(directory, ("lerna.json",))
    ):
        nx.expand_request(planner, directory)  # Lerna uses the dependencies in nx.json
        planner.record_manifest(lerna_path)
        lerna_config = planner.files.read_jsonc(lerna_path)
        planner.check_table("lerna", lerna_config)
        planner.check_table("lerna", lerna_config.get_table("command", "run"))
    if planner.is_defined:
        check_settings(planner, directory)


def _select_manifests(planner: Planner, directory: str) -> list[str]:
    if planner.request.packages is not None:
        monorepo = find_monorepo(planner.files, directory)
        return monorepo.select_packages(planner, directory)
    for parent in iter_ancestors(directory):
        path = find_package_json(parent)
        if path:
            return [path]
    return []
