"""Expansion of a project's tasks into the commands that its manifests define.

Each format has a module that implements `ManifestReader` and is imported on first use.

What is followed for each runner:

- npm, pnpm, Yarn, Bun, Lerna (`package.json`, `pnpm-workspace.yaml`, `lerna.json`): `pre` and
  `post` scripts, workspaces and filters, patterns such as `lint:*`, Wireit and the existing
  `output` that it deletes.
- Turborepo (`turbo.json`, `turbo.jsonc`): `dependsOn` with `^task` and `package#task`, `with`, each
  package's own file.
- Nx (`nx.json`, `project.json`, `package.json`): Commands, scripts, `dependsOn`, target defaults,
  configurations, forwarded arguments, env files such as `.env.production`.
- GNU make (`GNUmakefile`, `makefile`, `Makefile`): Prerequisites, includes, variables and
  overrides, exports, conditionals, pattern rules, `define`, `call`, `eval`, `$(shell ...)`,
  `$(MAKE)`, the default goal.
- just (`justfile`, `.justfile`): Dependencies and their arguments, imports, modules, aliases,
  variables, parameters, backticks, `#!` recipes, the default recipe.
- Task (`Taskfile.yml` and its other names): `deps`, calls of other tasks, `defer`, `status`,
  preconditions, includes, aliases, `vars`, `env`, `dir`, `for`.
- mise (`mise.toml` and its other names, task directories such as `mise-tasks`): `depends`,
  `depends_post`, aliases, `#MISE` comments, `env`, `vars`, `dir`, `MISE_ENV`.
- Poe the Poet (`pyproject.toml`, `poe_tasks.*`): Sequences, references, `deps`, `uses`, switches,
  includes, Python functions.
- PDM, Rye, taskipy (`pyproject.toml`): Scripts that call others, `pre_` and `post_` scripts,
  environments, Python functions.
- Hatch (`pyproject.toml`, `hatch.toml`): Scripts that call others, inherited environments, install
  commands.
- pixi (`pixi.toml`, `pyproject.toml`): `depends-on`, arguments, activation, the tasks of every
  feature.
- tox (`tox.ini`, `tox.toml`, `setup.cfg`, `pyproject.toml`): Commands and those before and after
  them, factors, `setenv`, references to other sections.
- Deno (`deno.json`, `deno.jsonc`): Dependencies, workspace members, the scripts of `package.json`.
- Composer (`composer.json`): `@script`, `@php`, `@putenv`, aliases, the events `init` and
  `pre-command-run`, `COMPOSER`.
- Cargo (`.cargo/config.toml`): Aliases.
- Mix (`mix.exs`): Aliases that are written out as a list, also those of an umbrella's apps and of
  implicit tasks such as `compile`.
"""

import importlib
import os

from allowminer.catalog.specs import Runner
from allowminer.named_tuple import NamedTuple
from allowminer.task_runners.files import (
    EXCLUDED_DIRECTORIES,
    ManifestError,
    ManifestFiles,
    iter_ancestors,
)
from allowminer.task_runners.planner import Planner
from allowminer.task_runners.protocol import ManifestReader
from allowminer.task_runners.tasks import TaskExpansion, TaskRequest
lazy from allowminer.task_runners import node_dependencies

__all__ = ["EXCLUDED_DIRECTORIES", "Manifests"]


class ManifestFormat(NamedTuple):
    module: str
    marker_names: str  # space-separated names of the entries that indicate such a manifest


FORMATS: dict[Runner, ManifestFormat] = {
    "npm": ManifestFormat("npm", "package.json package.yaml package.json5"),
    "turbo": ManifestFormat("turbo", "turbo.json turbo.jsonc"),
    "nx": ManifestFormat("nx", "nx.json project.json"),
    "make": ManifestFormat("make", "GNUmakefile makefile Makefile"),
    "just": ManifestFormat("just", "justfile Justfile JUSTFILE .justfile"),
    "task": ManifestFormat(
        "taskfile",
        "Taskfile.yml taskfile.yml Taskfile.yaml taskfile.yaml "
        "Taskfile.dist.yml taskfile.dist.yml Taskfile.dist.yaml taskfile.dist.yaml",
    ),
    "mise": ManifestFormat(
        "mise",
        "mise.toml .mise.toml mise.local.toml .mise.local.toml "
        "mise .mise .config mise-tasks .mise-tasks",
    ),
    "poe": ManifestFormat("poe", "pyproject.toml poe_tasks.toml poe_tasks.yaml poe_tasks.json"),
    "pdm": ManifestFormat("pdm", "pyproject.toml"),
    "rye": ManifestFormat("rye", "pyproject.toml"),
    "taskipy": ManifestFormat("taskipy", "pyproject.toml"),
    "hatch": ManifestFormat("hatch", "pyproject.toml hatch.toml"),
    "pixi": ManifestFormat("pixi", "pixi.toml pyproject.toml"),
    "deno": ManifestFormat("deno", "deno.json deno.jsonc package.json"),
    "composer": ManifestFormat("composer", "composer.json"),
    "cargo": ManifestFormat("cargo", ".cargo"),
    "tox": ManifestFormat("tox", "tox.ini setup.cfg pyproject.toml tox.toml"),
    "mix": ManifestFormat("mix", "mix.exs"),
}


class Manifests:
    """The manifests of one project. Each file is read once, when it is first needed."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._files = ManifestFiles()

    def expand_request(self, request: TaskRequest, directory: str) -> TaskExpansion:
        """Return what `request` would run from `directory`."""
        return self._files.get_or_compute(
            (request, directory), lambda: self._compute_expansion(request, directory)
        )

    def expand_in_all_directories(self, request: TaskRequest) -> list[TaskExpansion]:
        """Return the expansion for each project directory in which `request` may run something."""
        try:
            directories = self._find_manifest_directories(request.runner)
        except ManifestError as error:
            return [TaskExpansion(False, (), (), (error.unresolved,))]
        expansions = [self.expand_request(request, directory) for directory in directories]
        # Directories that inherit one manifest expand to the same commands.
        distinct = {expansion._replace(manifests=()): expansion for expansion in expansions}
        return [
            expansion
            for expansion in distinct.values()
            if expansion.is_defined or expansion.unresolved
        ]

    def list_task_names(self, runner: Runner, directory: str | None = None) -> list[str]:
        """Return the tasks available in `directory`, or in the whole project if it is None.

        An unreadable manifest adds no names. Only an expansion reports what is unresolved.
        """
        try:
            if directory is not None:
                names = _import_reader(runner).list_task_names(self._files, directory)
            else:
                directories = self._find_manifest_directories(runner)
                names = [
                    name for path in directories for name in self.list_task_names(runner, path)
                ]
        except ManifestError, RecursionError:
            return []
        return list(dict.fromkeys(names))

    def has_npm_dependency(self, name: str, directory: str) -> bool:
        """Return whether the project depends on an npm package or program called `name`."""
        try:
            return node_dependencies.has_dependency(self._files, name, directory)
        except ManifestError:
            return False

    def _compute_expansion(self, request: TaskRequest, directory: str) -> TaskExpansion:
        planner = Planner(self._files, request)
        for _ in planner.iter_passes():
            with planner.record_errors():
                _import_reader(request.runner).expand_request(planner, directory)
        for parent in iter_ancestors(directory):  # a manifest created there may take precedence
            for name in FORMATS[request.runner].marker_names.split():
                planner.record_manifest(os.path.join(parent, name))
            if parent == self.root:
                break
        return planner.build_expansion()

    def _find_manifest_directories(self, runner: Runner) -> list[str]:
        def scan_project() -> list[str]:
            marker_names = set(FORMATS[runner].marker_names.split())
            listing = self._files.list_tree(self.root)
            matches = [
                directory
                for directory, names in listing.items()
                if not marker_names.isdisjoint(names)
            ]
            return list(dict.fromkeys([self.root, *matches]))

        return self._files.get_or_compute(("folders", runner), scan_project)


def _import_reader(runner: Runner) -> ManifestReader:
    return importlib.import_module(f"{__name__}.{FORMATS[runner].module}")
