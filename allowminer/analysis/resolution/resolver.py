"""The callback interface for the modules that resolve runners, tasks and arguments."""

from typing import Protocol

from allowminer.analysis.resolution.project_tasks import ProjectTasks
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.catalog.risk import Rating
from allowminer.catalog.specs import CommandCatalog, CommandSpec
from allowminer.heuristics.directories import ProjectPaths


class Resolver(Protocol):
    """Implemented by `ProgramResolver`."""

    catalog: CommandCatalog
    project: ProjectPaths
    manifests: ProjectTasks

    def resolve_command(
        self, words: tuple[str, ...], cwd: str, *, in_script: bool, depth: int
    ) -> ResolvedCommand: ...
    def rate_subcommands(self, spec: CommandSpec) -> list[Rating]: ...
    def find_spec(self, word: str) -> CommandSpec | None: ...
    def resolve_program(self, call: ResolvedCommand) -> None: ...
    def resolve_unknown(self, call: ResolvedCommand, action: str) -> None: ...
    def resolve_file(self, call: ResolvedCommand, interpreter: CommandSpec | None) -> None: ...
    def resolve_subcommands(self, call: ResolvedCommand, spec: CommandSpec) -> None: ...
    def change_directory(self, call: ResolvedCommand, directory: str) -> None: ...
