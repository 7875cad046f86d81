"""Functions that top-level text defines and calls. The state records which ones are defined.

A function is not followed if it has the name of a known program, calls itself, or is given a
computed argument.
"""

import shlex

from allowminer.analysis.interpreter.expansion import ExpandedCommand
from allowminer.analysis.interpreter.jobs import check_order_independent
from allowminer.analysis.interpreter.script_builtins import call_function_bodies
from allowminer.analysis.interpreter.state import (
    FUNCTION_ARGUMENTS,
    FUNCTION_PREFIX,
    Outcome,
    ShellState,
    States,
    decode_list,
    encode_list,
    make_state_set,
    make_unchanged_outcome,
)
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Command, ShellBlock, Word
from allowminer.shell.words import parse_literal
lazy from allowminer.analysis.interpreter.protocol import Shell

_POSITIONS = tuple("123456789")
# A shell calls these itself, or has them as builtins that the catalog does not list.
_RESERVED_NAME = compile_lazily(
    r"command_not_found.*|zsh.*|chpwd|periodic|precmd|preexec|disown|return|caller|suspend|times"
)
_PLAIN_NAME = compile_lazily(r"[a-z][a-z\d_]*")


def define_function(shell: Shell, block: ShellBlock, states: States) -> States:
    """Return `states` with the function `block` defined."""
    name, body = block.variable, block.bodies[0][0].node
    is_plain = _PLAIN_NAME.fullmatch(name) and not _RESERVED_NAME.fullmatch(name)
    has_block = isinstance(body, ShellBlock) and body.kind in ("group", "subshell")
    if not is_plain or not has_block or shell.resolver.catalog.find_spec(name):
        shell.builder.add_unresolved("shell", f"the function {name} could replace a command")
    return make_state_set(state.set_variable(FUNCTION_PREFIX + name, "defined") for state in states)


def call_function(shell: Shell, expanded: ExpandedCommand) -> Outcome | None:
    """Return the states after a call, or None if the function is not defined in this state."""
    builder, state = shell.builder, expanded.state
    name, *arguments = expanded.words
    if not state.get_variable(FUNCTION_PREFIX + name):
        return None
    if name in shell.call_stack:
        builder.add_unresolved("shell", f"the function {name} calls itself")
        return make_unchanged_outcome(state)
    # A placeholder or a pattern may stand for any number of arguments.
    is_literal = "".join("".join(arguments).split()).isprintable() and not expanded.glob_spans
    if expanded.prefix or not is_literal or expanded.redirects.stdin_text is not None:
        builder.add_unresolved("value", f"what the function {name} is given is not known")
    if expanded.command.redirects:
        expanded.words = ()
        shell.recorder.record_command(expanded)
    variables = dict.fromkeys(_POSITIONS, "") | dict(zip(_POSITIONS, arguments, strict=False))
    variables[FUNCTION_ARGUMENTS] = encode_list(arguments)
    # Every call shares the numbers of the body's commands, so their order is not known.
    start_index, succeeded = len(builder.visited_commands), builder.succeeded
    builder.succeeded = frozenset()
    builder.unordered_depth += 1
    next_states = call_function_bodies(shell, name, variables, state)
    builder.unordered_depth -= 1
    builder.succeeded = succeeded
    check_order_independent(builder, builder.visited_commands[start_index:], "a function")
    if expanded.redirects.paths:  # where a redirect fails, the function does not run
        return next_states, next_states | {state: None}
    return next_states, next_states


def insert_arguments(command: Command, state: ShellState) -> Command:
    """Return `command` with the function's literal arguments for each `"$@"` after its program."""
    arguments = state.get_variable(FUNCTION_ARGUMENTS)
    if arguments is None:
        return command
    words: list[Word] = []
    for word in command.words:
        if words and word.raw == '"$@"':
            words += (_quote_argument(text) for text in decode_list(arguments))
        else:
            words.append(word)
    return command._replace(words=tuple(words))


def _quote_argument(text: str) -> Word:
    """Return a word whose value is `text`. An option keeps its leading dash outside the quotes."""
    dash = "-" * text.startswith("-")
    return parse_literal(dash + shlex.quote(text.removeprefix(dash)))
