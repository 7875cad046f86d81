"""Function calls and the builtins that only scripts may use. At top level each is unresolved."""

from collections.abc import Iterable, Sequence

from allowminer.analysis.interpreter.state import (
    ARGUMENTS,
    DIRECTORY_STACK,
    SHADOWED_PREFIX,
    ShellState,
    States,
    drop_arguments,
    encode_list,
    make_state_set,
    merge_states,
)
from allowminer.analysis.result import (
    TOKEN,
    UNKNOWN,
    EnvironmentAssignment,
    ScriptSource,
    sanitize_for_parser,
)
from allowminer.catalog.risk import Rating
from allowminer.heuristics.file_types import is_production_env_file, is_secret_file
from allowminer.lazy_regex import compile_lazily
lazy from allowminer.analysis.interpreter.protocol import Shell

MAX_TRAP_DIRECTORIES = 4

_NAME = compile_lazily(r"[A-Za-z_]\w*")
_INERT_BUILTINS = ("[[", "shopt", "setopt", "umask", "ulimit", "hash", "wait", "unalias", "disown")


def call_function(
    shell: Shell, words: Sequence[str], prefix: Sequence[EnvironmentAssignment], state: ShellState
) -> States:
    """Return the states after the call `words`. Shells differ in whether `prefix` outlives it."""
    if words[0] in shell.call_stack:
        return {state: None}
    entry_state = state
    for name, value in prefix:
        entry_state = entry_state.set_variable(name, value).export_variable(name)
    arguments = {ARGUMENTS: encode_list(words[1:])}
    next_states = call_function_bodies(shell, words[0], arguments, entry_state)
    return next_states | _restore_variables(next_states, state, dict(prefix))


def call_function_bodies(
    shell: Shell, name: str, variables: dict[str, str], state: ShellState
) -> States:
    """Return the states after any definition of the function `name`, with local `variables`."""
    outer_keys = [key for key, _ in state.variables if key.startswith(SHADOWED_PREFIX)]
    entry_state = state
    for key in outer_keys:
        entry_state = entry_state.unset_variable(key)
    for variable, value in variables.items():
        entry_state = entry_state.set_variable(variable, value)
    shell.call_stack.append(name)
    outer_returns, shell.return_states = shell.return_states, {}
    exit_states: States = {}
    for body in list(shell.functions[name]):
        exit_states |= shell.interpret_body(body, {entry_state: None})
    exit_states |= shell.return_states
    shell.return_states = outer_returns
    shell.call_stack.pop()
    return _restore_variables(map(_drop_locals, exit_states), state, [*variables, *outer_keys])


def _drop_locals(state: ShellState) -> ShellState:
    """Return `state` with the values that its local variables shadow."""
    for key, value in state.variables:
        if key.startswith(SHADOWED_PREFIX):
            name, state = key.removeprefix(SHADOWED_PREFIX), state.unset_variable(key)
            state = _set_or_unset(state, name, value.removeprefix("=") if value else None)
    return state


def _restore_variables(
    states: Iterable[ShellState], outer_state: ShellState, names: Iterable[str]
) -> States:
    """Return `states` with the values that `names` have in `outer_state`."""
    for name in names:
        states = [_set_or_unset(state, name, outer_state.get_variable(name)) for state in states]
    return make_state_set(states)


def _set_or_unset(state: ShellState, name: str, value: str | None) -> ShellState:
    return state.unset_variable(name) if value is None else state.set_variable(name, value)


def update_directory_stack(words: Sequence[str], state: ShellState) -> tuple[str, ShellState]:
    """Return the target of `cd`, `pushd` or `popd`, and `state` with its new stack and OLDPWD."""
    name, *arguments = words
    operands = [word for word in arguments if word not in ("-P", "-L", "--")]
    stack = state.get_list(DIRECTORY_STACK)
    target = operands[0] if len(operands) == 1 else UNKNOWN
    if name == "pushd":
        stack.append(state.cwd)
    elif name == "popd":
        target = stack.pop() if stack and not operands else UNKNOWN
    elif target == "-":
        target = state.get_variable("OLDPWD") or UNKNOWN
    return target, state.set_variable("OLDPWD", state.cwd).set_variable(
        DIRECTORY_STACK, encode_list(stack)
    )


def _run_shift(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    count = words[1] if len(words) > 1 else "1"
    remaining = (
        drop_arguments(state.get_list(ARGUMENTS), int(count)) if count.isdecimal() else [UNKNOWN]
    )
    return {state.set_variable(ARGUMENTS, encode_list(remaining)): None}


def _run_let(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    for name in _NAME.findall(" ".join(words[1:])):
        state = state.set_variable(name, TOKEN)
    return {state: None}


def _run_eval(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    return _run_text(shell, " ".join(words[1:]), state)


def _run_trap(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    """Record the trap's text. It runs later, perhaps at exit, when more variables are set."""
    if len(words) > 2 and words[1] not in ("-", ""):
        shell.traps.setdefault(words[1], state)
    return {state: None}


def run_traps(shell: Shell, states: States) -> None:
    """Interpret each trap in `states`, those at the script's end, and in those at each `exit`."""
    if shell.exit_states:
        states = merge_states(states | shell.exit_states, MAX_TRAP_DIRECTORIES)
    for text, state in list(shell.traps.items()):
        for exit_state in states or [state]:
            _run_text(shell, text, exit_state)


def _run_text(shell: Shell, text: str, state: ShellState) -> States:
    if UNKNOWN in text:
        shell.builder.add_unresolved("script", "it runs a text that is computed")
    return shell.interpret_text(sanitize_for_parser(text), state)


def _run_source(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    if len(words) < 2:
        return {state: None}
    if words[2:]:
        entry_state = state.set_variable(ARGUMENTS, encode_list(words[2:]))
        return _restore_variables(_run_source(shell, words[:2], entry_state), state, [ARGUMENTS])
    name = words[1]
    builder = shell.builder
    path = shell.resolver.project.resolve_path(name, state.cwd)
    if is_production_env_file(path):
        builder.risks.append(Rating("external", f"loads {name}, a live system's settings"))
    if is_secret_file(path) or path in shell.call_stack:
        return {state: None}  # its variables stay as unknown as any that are not set
    if not shell.resolver.project.contains_path(path, state.cwd):
        builder.add_unresolved("script", f"it sources {name}, which is not in the project")
        return {state: None}
    next_states: States = {}
    shell.call_stack.append(path)
    outer_sources, outer_returns = builder.sources, shell.return_states
    builder.sources, shell.return_states = (*outer_sources, ScriptSource("file", name, path)), {}
    for text in builder.files.get_possible_texts(path, state):
        if text is None:
            builder.add_unresolved("script", f"it sources {name}, which cannot be read")
            next_states[state] = None
        else:
            next_states |= shell.interpret_text(
                sanitize_for_parser(text), state.set_variable("BASH_SOURCE", path)
            )
    next_states |= shell.return_states
    builder.sources, shell.return_states = outer_sources, outer_returns
    shell.call_stack.pop()
    outer_path = state.get_variable("BASH_SOURCE") or ""
    return {next_state.set_variable("BASH_SOURCE", outer_path): None for next_state in next_states}


def _run_no_op(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    return {state: None}


HANDLERS = {
    **dict.fromkeys((*_INERT_BUILTINS, "exec"), _run_no_op),
    **dict.fromkeys(("let", "(("), _run_let),
    **dict.fromkeys(("source", "."), _run_source),
    "shift": _run_shift,
    "eval": _run_eval,
    "trap": _run_trap,
}
