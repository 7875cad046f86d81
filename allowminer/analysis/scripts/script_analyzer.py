"""Analyzes the scripts that a command delegates to, and caches the reusable results."""

from collections.abc import Sequence

from allowminer.analysis.interpreter.result_builder import MAX_SCRIPT_COST, Budget
from allowminer.analysis.interpreter.shell_interpreter import ShellInterpreter
from allowminer.analysis.interpreter.state import ShellState
from allowminer.analysis.resolution.resolved_command import (
    CodeDelegation,
    Delegation,
    ProgrammaticTasks,
    ResolvedCommand,
    TaskDelegation,
)
from allowminer.analysis.result import EnvironmentAssignment, ScriptEffects, Stdin
from allowminer.analysis.scripts.caller import ScriptCaller
from allowminer.cache import BoundedCache
from allowminer.catalog.risk import make_not_understood_rating
lazy from allowminer.analysis.scripts.code import analyze_code
lazy from allowminer.analysis.scripts.configuration import analyze_configuration
lazy from allowminer.analysis.scripts.lifecycle import analyze_lifecycle
lazy from allowminer.analysis.scripts.programmatic_tasks import analyze_programmatic_tasks
lazy from allowminer.analysis.scripts.tasks import analyze_tasks

MAX_DEPTH = 16  # of scripts that run scripts

_DEPTH_LIMIT_RATING = make_not_understood_rating(
    "runs more scripts within scripts than can be followed"
)


class ScriptAnalyzer:
    def __init__(self) -> None:
        self._budget = Budget(MAX_SCRIPT_COST)
        self._cache: dict[object, ScriptEffects] = BoundedCache()
        # For the current top-level command. A script that is still being analyzed has None.
        self._visited: dict[object, ScriptEffects | None] = {}
        self._depth = 0

    @property
    def has_reached_limit(self) -> bool:
        """Whether the scripts of the last top-level command exceeded `MAX_SCRIPT_COST`."""
        return bool(self._budget.exhausted_texts)

    def analyze_scripts(
        self,
        interpreter: ShellInterpreter,
        call: ResolvedCommand,
        assignments: Sequence[EnvironmentAssignment],
        state: ShellState,
        stdin: Stdin,
    ) -> ScriptEffects:
        """Return the effects of the tasks, files and texts that `call` runs."""
        if self._depth >= MAX_DEPTH:
            return ScriptEffects(_DEPTH_LIMIT_RATING)
        if not self._depth:
            self._visited = {}
            self._budget = Budget(MAX_SCRIPT_COST)
        caller = ScriptCaller(call, assignments, state, stdin, interpreter, self._budget)
        effects = ScriptEffects()
        self._depth += 1
        try:
            for delegation in call.delegations:
                effects.merge(self._analyze_once(delegation, caller))
        finally:
            self._depth -= 1
        return effects

    def _analyze_once(self, delegation: Delegation, caller: ScriptCaller) -> ScriptEffects:
        """Return the effects of `delegation`. A script that reaches itself again adds none."""
        files, resolver = caller.builder.files, caller.resolver
        is_top_level_code = isinstance(delegation, CodeDelegation) and caller.builder.is_top_level
        if is_top_level_code:  # its commands may count as top-level ones
            return _analyze_delegation(delegation, caller)
        inputs = caller.call.cwd, caller.assignments, caller.stdin.text, len(files.contents)
        key = resolver, delegation, inputs
        # A result from inside another script may omit a cycle, and is not cached.
        is_outermost = self._depth == 1 and not caller.builder.sources
        is_cacheable = is_outermost and not files and not resolver.check_filesystem
        if is_cacheable and key in self._cache:
            return self._cache[key]
        if key in self._visited:
            return self._visited[key] or ScriptEffects()
        self._visited[key] = None
        effects = self._visited[key] = _analyze_delegation(delegation, caller)
        if is_cacheable and not files:
            self._cache[key] = effects
        return effects


def _analyze_delegation(delegation: Delegation, caller: ScriptCaller) -> ScriptEffects:
    """Return the effects of `delegation`, importing only the analyzer for its type."""
    if isinstance(delegation, TaskDelegation):
        return analyze_tasks(delegation, caller)
    if isinstance(delegation, ProgrammaticTasks):
        if not delegation.files:
            return analyze_lifecycle(delegation, caller)
        return analyze_configuration(delegation, caller) or analyze_programmatic_tasks(
            delegation, caller
        )
    return analyze_code(delegation, caller)
