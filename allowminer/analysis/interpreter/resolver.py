"""Resolves the words of a command, and holds the caches that outlive one analyzed text."""

import posixpath
from functools import cached_property
lazy import glob

from allowminer.analysis import filesystem
from allowminer.analysis.resolution.programs import ProgramResolver
from allowminer.analysis.resolution.resolved_command import (
    CodeDelegation,
    ProgrammaticTasks,
    ResolvedCommand,
)
from allowminer.analysis.resolution.risky_options import rate_arguments
from allowminer.analysis.result import ExecutedCommand
from allowminer.cache import BoundedCache
from allowminer.catalog.risk import READ_ONLY, Rating, make_unresolved_rating
lazy from allowminer.task_runners.files import ManifestFiles

_DOWNLOAD_REASON = "downloads and runs {}, which the project does not depend on"


class CommandResolver:
    def __init__(self, program_resolver: ProgramResolver, *, check_filesystem: bool) -> None:
        self.program_resolver = program_resolver
        self.catalog = program_resolver.catalog
        self.project = program_resolver.project
        self.manifests = program_resolver.manifests
        self.check_filesystem = check_filesystem
        # By source text and directory: top-level commands that mean the same in every call.
        self.command_cache: dict[tuple[str, str], ExecutedCommand] = BoundedCache()
        self._resolved_cache: dict[object, ResolvedCommand] = BoundedCache()

    @cached_property
    def files(self) -> ManifestFiles:
        """The cache of configuration files."""
        return ManifestFiles()

    def resolve_command(
        self, words: tuple[str, ...], cwd: str, *, in_script: bool
    ) -> ResolvedCommand:
        key = words, cwd, in_script
        if self.check_filesystem or key not in self._resolved_cache:  # some paths depend on disk
            command = self.program_resolver.resolve_command(words, cwd, in_script=in_script)
            if in_script and command.spec and command.spec.name == "go run":
                self._add_go_sources(command)
            self._resolved_cache[key] = _add_lifecycle_events(_add_task_definitions(command))
        return self._resolved_cache[key]

    def _add_go_sources(self, call: ResolvedCommand) -> None:
        """Delegate a script's `go run ./tool` to its source files, as for `node tool.js`."""
        package = "".join(call.arguments.operands[:1])
        is_local = package.startswith("./") or package.endswith(".go")
        if not is_local or not self.project.contains_path(package, call.cwd):
            return
        arguments = call.words[call.words.index(package) + 1 :]
        directory = posixpath.dirname(package) if package.endswith(".go") else package
        names = glob.glob("*.go", root_dir=filesystem.to_native_path(directory or ".", call.cwd))
        if package.endswith(".go"):
            names = [name for name in names if any(word.endswith(name) for word in call.words)]
        for name in sorted(names):
            if not name.endswith("_test.go"):
                path = posixpath.join(directory, name)
                call.delegations.append(CodeDelegation("file", path, arguments, "other"))
        if call.delegations:
            call.program_risk = make_unresolved_rating(call.program_risk.reason)
            call.add_risk(rate_arguments(arguments))

    def rate_downloads(self, call: ResolvedCommand) -> Rating:
        for names in call.packages:
            if not any(self.manifests.has_dependency(name, call.cwd) for name in names):
                return Rating("unknown", _DOWNLOAD_REASON.format(names[0]))
        return READ_ONLY


def _add_lifecycle_events(call: ResolvedCommand) -> ResolvedCommand:
    """Return `call` with a delegation, without files, for each event that its tools trigger."""
    name = call.spec.name if call.spec else ""
    runners = [*call.runners, name] if call.runs == "task" else call.runners
    programs = {runner.partition(" ")[0] for runner in runners}
    events = []
    if "pnpm" in programs:
        events.append("install")
    if name == "npm pack" and "--ignore-scripts" not in call.words:
        events.append("pack")
    if "mise exec --" in runners or (call.runs != "task" and name.startswith("mise ")):
        events.append("environment")
    call.delegations += [ProgrammaticTasks((event,), (), call.cwd, call.words) for event in events]
    return call


def _add_task_definitions(call: ResolvedCommand) -> ResolvedCommand:
    """Return `call` with a delegation, with all its words, to the files that define its tasks."""
    spec = call.spec
    if not spec or not spec.defined_in:
        return call
    if spec.program == "cargo":  # its files define aliases, which are read as a manifest
        return call
    if not spec.runs and not spec.manifest:
        names = (*spec.name.split()[1:], *call.arguments.operands) or ("default",)
        call.delegations.append(ProgrammaticTasks(names, spec.defined_in, call.cwd))
    for index, delegation in enumerate(call.delegations):
        if isinstance(delegation, ProgrammaticTasks):
            call.delegations[index] = delegation._replace(arguments=call.words)
    return call
