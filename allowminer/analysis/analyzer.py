"""The entry point for analyzing shell text, including every script that it runs."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

from allowminer.analysis.environment import extract_assigned_paths, rate_assignment
from allowminer.analysis.interpreter.resolver import CommandResolver
from allowminer.analysis.interpreter.result_builder import (
    MAX_COST,
    MAX_SCRIPT_COST,
    AnalysisAborted,
    AnalysisLimitError,
    Budget,
    ResultBuilder,
    WrittenFiles,
)
from allowminer.analysis.interpreter.shell_interpreter import ShellInterpreter
from allowminer.analysis.interpreter.state import ShellState
from allowminer.analysis.resolution.programs import ProgramResolver
from allowminer.analysis.resolution.project_tasks import ProjectTasks
from allowminer.analysis.resolution.resolved_command import (
    Delegation,
    ResolvedCommand,
    TaskDelegation,
)
from allowminer.analysis.result import (
    WILDCARD_PLACEHOLDER,
    AnalysisContext,
    AnalysisResult,
    EnvironmentAssignment,
    ExecutedCommand,
    Invocation,
    ScriptEffects,
    ScriptSource,
    Stdin,
)
from allowminer.cache import CACHE_SIZE, DiskSnapshot
from allowminer.catalog import load_catalog
from allowminer.catalog.risk import (
    ANY_CODE,
    READ_ONLY,
    Rating,
    get_highest_risk,
    make_unresolved_rating,
)
from allowminer.catalog.specs import CommandCatalog, CommandSpec
from allowminer.heuristics.directories import OutputChecker, ProjectPaths
from allowminer.path_utils import to_posix_path
from allowminer.shell.parser import parse_shell
from allowminer.shell.syntax import Command, Script, split_assignment
lazy from allowminer.analysis.interpreter.globbing import escape_glob, expand_glob
lazy from allowminer.analysis.rating import rate_analysis, rate_resources
lazy from allowminer.analysis.scripts.caller import ScriptCaller
lazy from allowminer.analysis.scripts.configured_commands import analyze_configured_command
lazy from allowminer.analysis.scripts.script_analyzer import ScriptAnalyzer
lazy from allowminer.task_runners import Manifests
lazy from allowminer.task_runners.tasks import TaskExpansion

MAX_LENGTH = 10_000  # apart from here-documents


class Analyzer:
    """Analyzer for one project. It caches manifests, so it must not outlive a change to them."""

    def __init__(
        self,
        session_directory: str,
        catalog: CommandCatalog | None = None,
        checkouts: Sequence[str] = (),
        get_confined_commands: Callable[[], frozenset[str]] = frozenset,
        is_task_output: OutputChecker | None = None,
    ) -> None:
        """`checkouts` are the project's other working trees.

        `get_confined_commands` returns those whose operands cannot leave the project under a rule.
        `is_task_output` tells from git and the disk whether a path holds only regenerated output.
        """
        self.project = ProjectPaths(session_directory, checkouts, is_task_output)
        self.catalog = catalog or load_catalog()
        self._get_confined_commands = get_confined_commands
        self._tasks = ProjectTasks(self.project, in_any_directory=False, shared=None)
        resolver = ProgramResolver(self.catalog, self.project, self._tasks)
        self._resolvers = {
            check_filesystem: CommandResolver(resolver, check_filesystem=check_filesystem)
            for check_filesystem in (False, True)
        }
        self._cached_invocation = lru_cache(CACHE_SIZE)(self._build_invocation)
        self._cached_exact_invocation = lru_cache(CACHE_SIZE)(self._build_exact_invocation)
        self._cached_directories = lru_cache(CACHE_SIZE)(self._find_directories_containing)

    @property
    def manifests(self) -> Manifests:
        return self._tasks.manifests

    def analyze(
        self,
        text: str,
        context: AnalysisContext,
        script: Script | None = None,
        on_command: Callable[[ExecutedCommand], None] | None = None,
    ) -> AnalysisResult:
        """Return what `text` would do. `script` is `text` parsed, if the caller has it already.

        `on_command` is called with each top-level command as soon as it is analyzed.
        """
        # In the hook, the grants reuse the analysis of the safeguards where it equals their own.
        key = self, text, context.cwd, context.check_filesystem
        reusable_results: list[AnalysisResult] = DiskSnapshot.read_once(key, list)
        if context.stop_at_unresolved and reusable_results:
            return reusable_results[0]
        interpreter = self._create_interpreter(self._resolvers[context.check_filesystem])
        builder = interpreter.builder
        if len(text) > MAX_LENGTH and _measure_without_here_documents(text) > MAX_LENGTH:
            builder.add_unresolved("limit", f"it is longer than {MAX_LENGTH:,} characters")
            return builder.build_result()
        builder.stop_at_unresolved = context.stop_at_unresolved
        builder.on_command = on_command
        try:
            interpreter.interpret_script(text, ShellState(to_posix_path(context.cwd)), script)
            if builder.may_match_new_file and builder.may_create_files():
                builder.add_unresolved(
                    "files", "a pattern could match a file that another part creates"
                )
        except AnalysisAborted:
            pass
        interpreter.close()
        result = builder.build_result()
        if not builder.depends_on_mode:
            reusable_results.append(result)
        return result

    def analyze_hook(self, text: str, cwd: str, source: ScriptSource) -> ScriptEffects:
        """Return the commands and known risks of `text`, a hook that is about to run in `cwd`."""
        resolver = self._resolvers[True]
        interpreter = self._create_interpreter(resolver)
        call = resolver.resolve_command(("git",), cwd, in_script=False)
        caller = ScriptCaller(
            call, (), ShellState(cwd), Stdin(), interpreter, Budget(MAX_SCRIPT_COST)
        )
        effects = analyze_configured_command(text, cwd, source, caller)
        if self._script_analyzer.has_reached_limit:
            effects.add_risk(Rating("unknown", "has more steps than can be analyzed"))
        interpreter.close()
        return effects

    def list_delegations(self, command: ExecutedCommand) -> list[Delegation]:
        """Return the tasks, files and texts that `command` runs directly."""
        resolver, in_script = self._resolvers[True], bool(command.sources)
        return resolver.resolve_command(command.words, command.cwd, in_script=in_script).delegations

    def expand_tasks(
        self, tasks: TaskDelegation, assignments: tuple[EnvironmentAssignment, ...]
    ) -> list[TaskExpansion]:
        """Return what the manifests define for `tasks`, in an environment with `assignments`."""
        return self._tasks.expand_tasks(tasks, assignments)

    def rate_text(self, text: str, cwd: str | None = None) -> Rating:
        """Return the highest risk among the programs, paths and hosts of `text`."""
        result = self.analyze(text, AnalysisContext(cwd or self.project.session_directory))
        return rate_analysis(result, self.project)

    def rate_resources(self, text: str) -> Rating:
        """Return the risk that `resolve_words` omits: paths, hosts and unsupported syntax."""
        return rate_resources(
            self.analyze(text, AnalysisContext(self.project.session_directory)), self.project
        )

    def resolve_command(self, command: Command) -> Invocation:
        """Return `resolve_words` of `command`. `action_length` includes the environment prefix."""
        return _resolve_command(command, self._cached_invocation)

    def resolve_exact_command(self, command: Command) -> Invocation:
        """Return `resolve_command` in half the time, but `wildcard_rating` may be too low."""
        return _resolve_command(command, self._cached_exact_invocation)

    def resolve_words(
        self, words: Sequence[str], prefix: tuple[EnvironmentAssignment, ...] = ()
    ) -> Invocation:
        """Return the invocation that a rule with `words` matches.

        A rule applies in every directory, so a task is rated by its definitions in all of them.
        """
        return self._cached_invocation(tuple(words), prefix)

    def rate_subcommands(self, spec: CommandSpec) -> list[Rating]:
        """Return the highest risk of each subcommand, with its words as the example."""
        return self._rule_resolver.program_resolver.rate_subcommands(spec)

    def is_in_project(self, path: str) -> bool:
        return self.project.contains_path(path, self.project.session_directory)

    @cached_property
    def _rule_resolver(self) -> CommandResolver:
        tasks = ProjectTasks(self.project, in_any_directory=True, shared=self._tasks)
        return CommandResolver(
            ProgramResolver(self.catalog, self.project, tasks, self._get_confined_commands()),
            check_filesystem=False,
        )

    @cached_property
    def _script_analyzer(self) -> ScriptAnalyzer:
        return ScriptAnalyzer()

    def _create_interpreter(self, resolver: CommandResolver) -> ShellInterpreter:
        builder = ResultBuilder("typed", (), Budget(MAX_COST), WrittenFiles())
        # The lambda defers the import of the script analyzer until a command runs a script.
        return ShellInterpreter(
            resolver, builder, lambda *arguments: self._script_analyzer.analyze_scripts(*arguments)
        )

    def _build_exact_invocation(
        self, words: tuple[str, ...], prefix: tuple[EnvironmentAssignment, ...]
    ) -> Invocation:
        resolver = self._rule_resolver
        call = resolver.resolve_command(words, self.project.session_directory, in_script=False)
        assignments = [*prefix, *call.assignments]
        added_risk = resolver.rate_downloads(call)
        for assignment in assignments:
            added_risk = get_highest_risk(added_risk, self._rate_assignment(assignment, call.spec))
        if not call.delegations:
            return call.build_invocation(added_risk)
        invocation = call.build_invocation(
            added_risk, self._analyze_scripts(call, assignments).rating
        )
        # Where no script has its name, the word may still run a program.
        local_call = self._resolvers[False].resolve_command(
            words, self.project.session_directory, in_script=False
        )
        if local_call.spec and not local_call.delegations:
            rating = get_highest_risk(invocation.rating, local_call.build_invocation().rating)
            return invocation._replace(rating=rating)
        return invocation

    def _build_invocation(
        self, words: tuple[str, ...], prefix: tuple[EnvironmentAssignment, ...]
    ) -> Invocation:
        """Return the invocation, analyzing its scripts again to trace a wildcard's arguments."""
        resolver = self._rule_resolver
        invocation = self._cached_exact_invocation(words, prefix)
        call = resolver.resolve_command(words, self.project.session_directory, in_script=False)
        if not call.delegations:
            return invocation
        assignments = [*prefix, *call.assignments]
        wildcard_rating = get_highest_risk(invocation.wildcard_rating, invocation.rating)
        if wildcard_rating.risk != "dangerous":
            wildcard_call = resolver.resolve_command(
                (*words, WILDCARD_PLACEHOLDER), self.project.session_directory, in_script=False
            )
            effects = self._analyze_scripts(wildcard_call, assignments)
            wildcard_rating = get_highest_risk(wildcard_rating, effects.rating)
            specs = [
                executed.invocation.spec
                for executed in effects.commands
                if executed.invocation.spec and WILDCARD_PLACEHOLDER in executed.words
            ]
            invocation = invocation._replace(forwarded_specs=tuple(dict.fromkeys(specs)))
        if wildcard_rating.is_partial_check:
            wildcard_rating = make_unresolved_rating(wildcard_rating.reason)
        return invocation._replace(wildcard_rating=wildcard_rating)

    def _rate_assignment(
        self, assignment: EnvironmentAssignment, spec: CommandSpec | None
    ) -> Rating:
        rating = rate_assignment(assignment, spec=spec) or READ_ONLY
        if not all(map(self.is_in_project, extract_assigned_paths(assignment))):
            return get_highest_risk(
                rating, Rating("unknown", f"{assignment.name} points outside the project")
            )
        return rating

    def _analyze_scripts(
        self, call: ResolvedCommand, assignments: Sequence[EnvironmentAssignment]
    ) -> ScriptEffects:
        interpreter = self._create_interpreter(self._rule_resolver)
        effects = ScriptEffects()
        try:
            for variant in (call, *self._resolve_in_subdirectories(call)):
                state = ShellState(variant.cwd)
                effects.merge(
                    self._script_analyzer.analyze_scripts(
                        interpreter, variant, assignments, state, Stdin()
                    )
                )
        except AnalysisLimitError, RecursionError:
            effects.add_risk(ANY_CODE)
        interpreter.close()
        return effects

    def _resolve_in_subdirectories(self, call: ResolvedCommand) -> list[ResolvedCommand]:
        """Return `call` resolved in each subdirectory that has its script.

        After a `cd`, a rule for `./scripts/test.sh` matches the script of another package.
        """
        if call.runs != "file" or call.directories or call.actions[0].startswith(("/", "..", "~")):
            return []
        directories = self._cached_directories(call.actions[0])
        return [
            self._rule_resolver.resolve_command(call.words, directory, in_script=False)
            for directory in directories
        ]

    def _find_directories_containing(self, path: str) -> list[str]:
        root = self.project.session_directory
        directories = []
        for pattern in ("*", "*/*"):
            for match in expand_glob(f"{pattern}/{escape_glob(path)}", root) or ():
                directory = match[: -len(path) - 1]
                if not directory.startswith(("node_modules/", "vendor/")):
                    directories.append(f"{root}/{directory}")
        return directories


def _resolve_command(command: Command, resolve: Callable[..., Invocation]) -> Invocation:
    """Return `resolve(words, prefix)`, with the environment prefix counted in `action_length`."""
    prefix = tuple([EnvironmentAssignment(*split_assignment(word)) for word in command.assignments])
    invocation = resolve(tuple([word.text for word in command.words]), prefix)
    if not prefix:
        return invocation
    return invocation._replace(action_length=invocation.action_length + len(prefix))


def _measure_without_here_documents(text: str) -> int:
    redirects = [
        redirect for command in parse_shell(text).commands for redirect in command.redirects
    ]
    return len(text) - sum(
        len(redirect.document.body) for redirect in redirects if redirect.document
    )
