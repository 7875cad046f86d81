"""Interprets lists, pipelines, conditions and loops, tracking every possible shell state."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from allowminer.analysis.interpreter.builtins import assign_variable
from allowminer.analysis.interpreter.commands import CommandInterpreter
from allowminer.analysis.interpreter.expansion import Expander
from allowminer.analysis.interpreter.recorder import CommandRecorder
from allowminer.analysis.interpreter.resolver import CommandResolver
from allowminer.analysis.interpreter.result_builder import (
    MAX_SCRIPT_COST,
    AnalysisLimitError,
    Budget,
    ResultBuilder,
)
from allowminer.analysis.interpreter.state import (
    Body,
    Outcome,
    ShellState,
    States,
    make_state_set,
    merge_states,
)
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.result import (
    FILE_LIST,
    INTEGER,
    UNKNOWN,
    EnvironmentAssignment,
    ScriptEffects,
    Stdin,
)
from allowminer.shell import syntax
from allowminer.shell.parser import parse_shell
from allowminer.shell.syntax import Command, Script, ShellBlock, WordPart
lazy from allowminer.analysis.interpreter import command_substitution, functions, jobs, list_values
lazy from allowminer.analysis.interpreter.script_builtins import run_traps
lazy from allowminer.shell.extended import parse_extended, recover_commands

MAX_STATES = 32
MAX_SCRIPT_STATES = 4
MAX_ITERATIONS = 12  # of a loop, before its states are taken to be unknown

# Returns the effects of the tasks, files and texts that a command runs.
type AnalyzeScripts = Callable[
    [ShellInterpreter, ResolvedCommand, Sequence[EnvironmentAssignment], ShellState, Stdin],
    ScriptEffects,
]

_SEQUENCE = r"\$\(seq(?: \d+){1,3}\)"
# Bash and zsh agree on these too little for top-level text.
_AMBIGUOUS_CONSTRUCTS = (
    "&!",
    "backticks",
    "continued word",
    "continued here-document",
    "translated text",
)


class ShellInterpreter:
    def __init__(
        self, resolver: CommandResolver, builder: ResultBuilder, analyze_scripts: AnalyzeScripts
    ) -> None:
        self.resolver = resolver
        self.analyze_scripts = analyze_scripts
        self.builder = builder
        self.expander = Expander(
            builder,
            resolver.project.home,
            check_filesystem=resolver.check_filesystem,
            substitute_command=self._substitute_command,
        )
        self.recorder = CommandRecorder(builder, resolver, partial(analyze_scripts, self))
        self.command_interpreter = CommandInterpreter(self)
        self.functions: dict[str, list[Body]] = {}
        self.may_be_undefined: set[str] = set()  # those that are defined under a condition
        self.condition_depth = 0  # how many enclose the current command
        self.call_stack: list[str] = []  # the functions and sourced files that are running
        self.traps: dict[str, ShellState] = {}  # each text, with the state in which it was set
        self.trap_states: dict[str, States] = {}  # in top-level text: where each trap may run
        self.is_in_trap = False
        # Each job without its `&`, by the `id` of its first item. Kept, so that ids are stable.
        self.foreground_bodies: dict[int, Body] = {}
        self.jump_states: States = {}  # at each `break` and `continue`
        self.return_states: States = {}
        self.exit_states: States = {}  # at each `exit` after a script has set a trap
        self._scripts: list[Script] = []  # kept, so that no command's `id` is used again

    def interpret_script(self, text: str, state: ShellState, script: Script | None = None) -> None:
        """Interpret all of `text` and its traps. An exceeded limit is recorded as unresolved."""
        try:
            next_states = self.interpret_text(text, state, script)
            if self.traps:
                run_traps(self, next_states)
            if self.trap_states:
                jobs.run_exit_traps(self)
        except (AnalysisLimitError, RecursionError) as error:
            is_too_deep = isinstance(error, RecursionError)
            self.builder.add_unresolved(
                "limit", "it is nested too deeply" if is_too_deep else str(error)
            )
            self._interpret_after_limit(text, state)

    def close(self) -> None:
        """Break the reference cycles, whose memory would be kept until the process ends."""
        del self.expander, self.recorder, self.command_interpreter

    def _interpret_after_limit(self, text: str, state: ShellState) -> None:
        """Interpret each command of a script once more, with a new budget."""
        builder = self.builder
        if builder.is_top_level or text in builder.budget.exhausted_texts:
            return
        builder.budget.exhausted_texts.add(text)
        builder.budget = Budget(MAX_SCRIPT_COST)
        with suppress(AnalysisLimitError, RecursionError):
            self._interpret_visible_commands(text, state)

    def interpret_text(self, text: str, state: ShellState, script: Script | None = None) -> States:
        """Return the possible states after `text`. `script` is `text` parsed, if available."""
        builder = self.builder
        builder.budget.consume(len(text) // 1000)
        script = script or parse_shell(text)
        if script.error:
            script = parse_extended(text)
        self._scripts.append(script)
        if script.error:
            builder.add_unresolved("syntax", f"it holds {script.error}")
            self._interpret_visible_commands(text, state)
            return {state: None}
        if not script.commands:
            builder.add_top_level_unresolved("syntax", "it holds no command")
        for construct in script.constructs.intersection(_AMBIGUOUS_CONSTRUCTS):
            builder.add_top_level_unresolved("syntax", f"it holds {construct}")
        passed, failed = self.interpret_list(script.body, {state: None}, is_outermost=True)
        if builder.job_count:
            jobs.record_shell_exit(builder, passed | failed)
        return passed | failed

    def _interpret_visible_commands(self, text: str, state: ShellState) -> None:
        """Interpret what parses in `text`, so that a syntax error hides no dangerous command."""
        body = tuple(syntax.ListItem(";", command) for command in recover_commands(text))
        self._scripts.append(Script(body, [], [], set(), ""))
        self.interpret_body(body, {state: None})

    def interpret_body(self, body: Body, states: States) -> States:
        passed, failed = self.interpret_list(body, states)
        return passed | failed

    def interpret_list(self, body: Body, states: States, *, is_outermost: bool = False) -> Outcome:
        builder = self.builder
        passed: States = states
        failed: States = {}
        outer_succeeded = succeeded = builder.succeeded
        for stages in _split_pipelines(body):
            joiner, negated = stages[0].separator, stages[0].is_negated
            states = passed | failed or states
            if joiner == "&&":
                entry_states = passed
            elif joiner == "||":
                entry_states = failed
            else:
                if is_outermost and builder.interrupted_states:
                    states = states | builder.interrupted_states
                entry_states = states
            builder.succeeded = succeeded if joiner == "&&" else outer_succeeded
            # Unreachable commands are interpreted too.
            is_conditional = joiner != ";" or _has_branches(stages[0])
            self.condition_depth += is_conditional
            if stages[-1].is_background:
                new_passed = new_failed = jobs.interpret_job(self, stages, entry_states)
            else:
                new_passed, new_failed = self._interpret_pipeline(stages, entry_states or states)
            self.condition_depth -= is_conditional
            succeeded = builder.succeeded
            if self.trap_states and not self.is_in_trap and not builder.sources:
                for trap_states in self.trap_states.values():
                    trap_states |= entry_states | new_passed | new_failed
            # No grant needs this for a script, where a long `&&` chain would make it quadratic.
            if builder.is_top_level and joiner != "||" and not negated and len(stages) == 1:
                succeeded |= {builder.get_command_number(id(stages[0]))}
            if negated:
                new_passed, new_failed = new_failed, new_passed
            if joiner == "||":  # an earlier success skips it
                new_passed = new_passed | passed
            if joiner == "&&":
                new_failed = new_failed | failed
            passed, failed = self._limit_states(new_passed), self._limit_states(new_failed)
        builder.succeeded = outer_succeeded
        return passed, failed

    def _limit_states(self, states: States) -> States:
        if len(states) <= MAX_SCRIPT_STATES:
            return states
        if len(states) <= MAX_STATES and self.builder.is_top_level:
            return states
        self.builder.add_top_level_unresolved("limit", "it could run in too many ways")
        return merge_states(states, MAX_SCRIPT_STATES)

    def _interpret_pipeline(self, stages: Sequence[syntax.ListItem], states: States) -> Outcome:
        if len(stages) == 1:
            return self._interpret_stage(stages[0], states)
        builder, outer_input = self.builder, self.builder.piped_from
        builder.pipeline_depth += 1
        first_index = len(builder.visited_commands)
        for stage_index, stage in enumerate(stages):
            start_index = len(builder.visited_commands)
            builder.pipe_inputs[id(stage.node)] = stages[:stage_index], first_index, start_index
            passed, failed = self._interpret_stage(stage, states)
            builder.piped_from = tuple(builder.visited_commands[start_index:])
        builder.pipeline_depth -= 1
        builder.piped_from = outer_input
        # Bash runs the last stage in a subshell, and zsh does not.
        next_states = states | passed | failed
        return next_states, next_states

    def _interpret_stage(self, stage: syntax.ListItem, states: States) -> Outcome:
        if isinstance(stage.node, ShellBlock):
            next_states = self._interpret_block(stage.node, states)
            return next_states, next_states
        passed: States = {}
        failed: States = {}
        for state in states:
            new_passed, new_failed = self.command_interpreter.run_command(
                stage.node, id(stage), state
            )
            passed |= new_passed
            failed |= new_failed
        return passed, failed

    def _interpret_block(self, block: ShellBlock, states: States) -> States:
        if not block.redirects:
            return self._dispatch_block(block, states)
        for state in states:
            self.command_interpreter.add_block_redirects(block.redirects, id(block), state)
        # Where a redirect fails, nothing in the block runs.
        return states | self._dispatch_block(block, states)

    def _dispatch_block(self, block: ShellBlock, states: States) -> States:
        if block.kind in ("for", "while"):
            return self._interpret_loop(block, states)
        if block.kind == "if":
            return self._interpret_if(block.bodies, states)
        if block.kind == "case":
            return self._interpret_case(block, states)
        if block.kind == "function":
            return self._define_function(block, states)
        if block.kind == "subshell":
            self.interpret_subshell(block.bodies[0], states)
            return states
        return self.interpret_body(block.bodies[0], states)

    def interpret_subshell(self, body: Body, states: States) -> None:
        jumps, returns = dict(self.jump_states), dict(self.return_states)
        if self.builder.job_count:
            states = jobs.enter_subshell(states)
        exit_states = self.interpret_body(body, states)
        if self.builder.job_count:
            jobs.record_shell_exit(self.builder, exit_states)
        self.jump_states, self.return_states = jumps, returns

    def _interpret_if(self, bodies: Sequence[Body], states: States) -> States:
        next_states: States = {}
        for condition, branch in zip(bodies[::2], bodies[1::2], strict=False):
            passed, failed = self.interpret_list(condition, states)
            states = passed | failed or states
            next_states |= self.interpret_body(branch, passed or states)
            states = failed or states
        if len(bodies) % 2:
            states = self.interpret_body(bodies[-1], states)
        return next_states | states

    def _interpret_case(self, block: ShellBlock, states: States) -> States:
        """Return the states after any branch, or none. A branch may fall through to the next."""
        for state in states:
            for word in block.items:
                self.expander.expand_word(word, state)
        if any(word.has_expansion for word in block.items[1:]):
            self.builder.add_top_level_unresolved("syntax", "a pattern of `case` is computed")
        falls_through = any("fall through" in script.constructs for script in self._scripts)
        next_states = states
        for body in block.bodies:
            next_states = self._limit_states(
                next_states | self.interpret_body(body, next_states if falls_through else states)
            )
        return next_states

    def _define_function(self, block: ShellBlock, states: States) -> States:
        bodies = self.functions.setdefault(block.variable, [])
        if block.bodies[0] not in bodies:
            bodies.append(block.bodies[0])
        if self.condition_depth:
            self.may_be_undefined.add(block.variable)
        if self.builder.is_top_level:
            return functions.define_function(self, block, states)
        return states

    def _interpret_loop(self, block: ShellBlock, states: States) -> States:
        outer_jumps, self.jump_states = self.jump_states, {}
        self.builder.loop_depth += 1
        next_states: States = {}
        is_piped = id(block) in self.builder.pipe_inputs
        if block.kind == "for":
            for state in states:
                next_states |= self._interpret_for(block, state)
        elif is_piped and (read_loop := list_values.predict_read_loop(self, block)):
            variable, items = read_loop
            for_loop = ShellBlock("for", block.bodies[1:], (), variable)
            for state in self.interpret_body(block.bodies[0], states):
                next_states |= self._interpret_unordered_for(for_loop, items, state)
        else:
            job_count = self.builder.job_count
            next_states = self._interpret_while(block, states)
            if self.builder.job_count > job_count:
                self.builder.add_unresolved("background", "a loop starts jobs without limit")
        self.builder.loop_depth -= 1
        self.jump_states |= outer_jumps  # `break 2` leaves the loop around this one too
        return next_states

    def _interpret_for(self, block: ShellBlock, state: ShellState) -> States:
        items = [*self._expand_loop_items(word, state) for word in block.items]
        self.builder.budget.consume(len(items) // 2)
        self.command_interpreter.add_globbed_directories(id(block), state)
        if not items or any(word.has_expansion or word.is_glob for word in block.items):
            return self._interpret_unordered_for(block, items or [UNKNOWN], state)
        states = {state: None}
        for item in items:
            states = (
                self._limit_states(
                    self._interpret_iteration(block, item, states) | self.jump_states
                )
                or states
            )
        return states

    def _expand_loop_items(self, word: syntax.Word, state: ShellState) -> Iterator[str]:
        for field in self.expander.expand_fields(word, state, match_files=True):
            if FILE_LIST in field:
                yield from list_values.expand_loop_item(self, field, state.cwd)
            else:
                yield INTEGER if re.fullmatch(_SEQUENCE, word.raw) else field

    def _interpret_iteration(self, block: ShellBlock, item: str, states: States) -> States:
        entry_states = make_state_set(
            assign_variable(self.builder, state, block.variable, item) for state in states
        )
        return self.interpret_body(block.bodies[0], entry_states)

    def _interpret_unordered_for(
        self, block: ShellBlock, items: list[str], state: ShellState
    ) -> States:
        """Return the states after a loop whose iteration count and order are unknown."""
        reached = frontier = {assign_variable(self.builder, state, block.variable, UNKNOWN): None}
        for _ in range(MAX_ITERATIONS):
            next_states: States = {}
            for item in dict.fromkeys(items):
                next_states |= self._interpret_iteration(block, item, frontier)
            next_states = make_state_set(
                next_state.set_variable(block.variable, UNKNOWN)
                for next_state in next_states | self.jump_states
            )
            frontier = make_state_set(
                next_state
                for next_state in self._limit_states(next_states)
                if next_state not in reached
            )
            if not frontier:
                return reached
            reached = reached | frontier
        return self._widen_states(reached)

    def _interpret_while(self, block: ShellBlock, states: States) -> States:
        condition, body = block.bodies
        for _ in range(MAX_ITERATIONS):
            condition_states = self.interpret_body(condition, states) or states
            reached = self._limit_states(
                states | self.interpret_body(body, condition_states) | self.jump_states
            )
            if reached == states:
                return condition_states | self.jump_states
            states = reached
        return self._widen_states(states)

    def _widen_states(self, states: States) -> States:
        self.builder.add_unresolved("value", "a loop goes on changing its folder or variables")
        return merge_states(states, 1)

    def _substitute_command(self, piece: WordPart, state: ShellState) -> str:
        """Interpret the substitution `piece`, and return what is known of its output."""
        builder = self.builder
        is_simple = len(piece.body) == 1 and isinstance(piece.body[0].node, Command)
        if (builder.sources or not is_simple) and "\n" in piece.text and "<<" in piece.text:
            builder.add_top_level_unresolved(
                "syntax", "bash can misread a here-document in a substitution"
            )
        self.recorder.last_command = None
        start_index = len(builder.visited_commands)
        globbed_paths, builder.globbed_paths = builder.globbed_paths, []
        self.interpret_subshell(piece.body, {state: None})
        builder.globbed_paths = globbed_paths
        if piece.kind == "process":
            return "/dev/null"
        return command_substitution.predict_output(self, piece.body, state, start_index)


def _has_branches(item: syntax.ListItem) -> bool:
    return isinstance(item.node, ShellBlock) and item.node.kind not in ("function", "group")


def _split_pipelines(body: Body) -> list[list[syntax.ListItem]]:
    """Return the pipelines of `body`. A background and-or list counts as one."""
    pipelines: list[list[syntax.ListItem]] = []
    for item in body:
        if item.separator == "|":
            pipelines[-1].append(item)
        else:
            pipelines.append([item])
        while item.is_background and pipelines[-1][0].separator != ";":
            pipelines[-2:] = [pipelines[-2] + pipelines[-1]]
    return pipelines
