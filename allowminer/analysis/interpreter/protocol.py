"""The interface through which builtins and simple commands use the interpreter that runs them."""

from typing import Protocol

from allowminer.analysis.interpreter.expansion import Expander
from allowminer.analysis.interpreter.recorder import CommandRecorder
from allowminer.analysis.interpreter.resolver import CommandResolver
from allowminer.analysis.interpreter.result_builder import ResultBuilder
from allowminer.analysis.interpreter.state import Body, Outcome, ShellState, States


class Shell(Protocol):
    """Implemented by `ShellInterpreter`, which documents the attributes."""

    resolver: CommandResolver
    builder: ResultBuilder
    expander: Expander
    recorder: CommandRecorder
    functions: dict[str, list[Body]]
    may_be_undefined: set[str]
    call_stack: list[str]
    traps: dict[str, ShellState]
    trap_states: dict[str, States]
    is_in_trap: bool
    foreground_bodies: dict[int, Body]
    jump_states: States
    return_states: States
    exit_states: States

    def interpret_text(self, text: str, state: ShellState) -> States: ...
    def interpret_list(self, body: Body, states: States) -> Outcome: ...
    def interpret_subshell(self, body: Body, states: States) -> None: ...
    def interpret_body(self, body: Body, states: States) -> States: ...
