"""The command that runs a script, and the two ways to interpret a script's shell text."""

from collections.abc import Sequence

from allowminer.analysis.interpreter.result_builder import Budget, ResultBuilder
from allowminer.analysis.interpreter.shell_interpreter import ShellInterpreter
from allowminer.analysis.interpreter.state import ShellState
from allowminer.analysis.rating import rate_analysis
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.result import (
    EnvironmentAssignment,
    ScriptEffects,
    ScriptSource,
    Stdin,
    sanitize_for_parser,
)
from allowminer.lazy_regex import compile_lazily

_HERE_DOCUMENT_SUBSTITUTION = compile_lazily(r"\$\([\s\\]*cat[\s\\]*<<")


class ScriptCaller:
    """The command that delegates to a script, and the interpreter that runs that command."""

    def __init__(
        self,
        call: ResolvedCommand,
        assignments: Sequence[EnvironmentAssignment],
        state: ShellState,
        stdin: Stdin,
        interpreter: ShellInterpreter,
        script_budget: Budget,
    ) -> None:
        self.call = call
        self.assignments = tuple(
            assignment for assignment in assignments if assignment.name[:1] != "-"
        )
        self.state = state
        self.stdin = stdin
        self.interpreter = interpreter
        self.builder = interpreter.builder
        self.resolver = interpreter.resolver
        self.script_budget = script_budget  # shared by all the scripts of one top-level command


def analyze_project_script(
    text: str, state: ShellState, source: ScriptSource, caller: ScriptCaller
) -> ScriptEffects:
    """Return the effects of `text`, which is one of the project's own scripts."""
    sources = (*caller.builder.sources, source)
    builder = ResultBuilder("script", sources, caller.script_budget, caller.builder.files)
    interpreter = ShellInterpreter(caller.resolver, builder, caller.interpreter.analyze_scripts)
    interpreter.interpret_script(sanitize_for_parser(text), state)
    interpreter.close()
    result = builder.build_result()
    effects = ScriptEffects()
    effects.commands += result.commands
    effects.add_risk(rate_analysis(result, caller.resolver.project), *builder.risks)
    return effects


def analyze_as_top_level(
    text: str, state: ShellState, source: ScriptSource, caller: ScriptCaller
) -> ScriptEffects:
    """Return the rating of `text`, whose commands are added to the top-level result.

    Each of them is thus checked against rules and grants.
    """
    builder, interpreter = caller.builder, caller.interpreter
    if _HERE_DOCUMENT_SUBSTITUTION.search(text):
        builder.add_unresolved(
            "syntax", "the bash of macOS can end a substitution in its here-document"
        )
    command_count, unresolved_count = len(builder.commands), len(builder.unresolved)
    outer_sources = builder.sources
    jumps, interpreter.jump_states = interpreter.jump_states, {}
    builder.sources = (*outer_sources, source)
    interpreter.interpret_text(text, state._replace(overwritten=caller.state.overwritten))
    builder.sources, interpreter.jump_states = outer_sources, jumps
    result = builder.build_result()
    text_result = result._replace(
        commands=result.commands[command_count:], unresolved=result.unresolved[unresolved_count:]
    )
    effects = ScriptEffects()
    effects.rating = rate_analysis(text_result, caller.resolver.project)
    return effects
