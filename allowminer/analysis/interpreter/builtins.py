"""The effect of builtins and function calls on the shell's state.

Top-level text and scripts share one handler for each builtin. Top-level text reaches it only
through `_check_top_level`. The builtins that only a script may use are loaded from
`script_builtins`.
"""

import os
from collections.abc import Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.environment import (
    can_affect_shell,
    is_inert_variable,
    is_shell_variable,
    rate_assignment,
)
from allowminer.analysis.interpreter.expansion import ExpandedCommand
from allowminer.analysis.interpreter.result_builder import ResultBuilder
from allowminer.analysis.interpreter.state import (
    ARGUMENTS,
    EXPORTS_ALL,
    FUNCTION_ARGUMENTS,
    FUNCTION_PREFIX,
    Outcome,
    ShellState,
    States,
    encode_list,
    make_unchanged_outcome,
)
from allowminer.analysis.result import UNKNOWN, EnvironmentAssignment, Invocation, PathUse, is_known
from allowminer.catalog.specs import CommandSpec
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Command, is_assignment
lazy from allowminer.analysis.interpreter import functions, jobs, script_builtins
lazy from allowminer.analysis.interpreter.protocol import Shell
lazy from allowminer.heuristics.toolchains import (
    is_installation_directory,
    is_toolchain_setup_script,
)

MAX_DIRECTORY_DEPTH = 40
_LOCAL_BUILTINS = ("local", "declare", "typeset")
DECLARATION_BUILTINS: tuple[str, ...] = ("export", "readonly", *_LOCAL_BUILTINS)

_ACTIVATE_SCRIPT = compile_lazily(r"(?:.*/)?\.?v?env[\w.-]*/(?:bin|Scripts)/activate")
_PLAIN_SET = compile_lazily(r"set(?: [-+][eux]+| [-+][eux]*o pipefail)+")
_TRACE_SET = compile_lazily(r"set (?!--).*(?:[-+][a-z]*[xv]|xtrace|verbose)")
_STRING_TEST = compile_lazily(r"\[\[(?: (?:! )?(?:-[nz] X|X (?:==?|!=) X) (?:&&|\|\||\]\]))+")
_ACTIVATE_SPEC = {"risk": "project", "why": "switches to a virtual environment or toolchain"}
# Without these, a program uses its default installation.
_UNSETTABLE_VARIABLES = ("VIRTUAL_ENV", "JAVA_HOME", "GOROOT", "PYTHONPATH", "NODE_OPTIONS")
_DIRECTORY_BUILTINS = ("cd", "pushd", "popd")
_TOP_LEVEL_BUILTINS = ("cd", "read", "export", "break", "continue", "exit", "set", "unset")


def run_builtin(shell: Shell, expanded: ExpandedCommand) -> Outcome | None:
    """Return the states after a builtin, or None if the catalog must resolve the command."""
    words = expanded.words
    if not words:
        return None
    if words[0] in ("source", ".") and len(words) == 2:
        directory, name = os.path.split(words[1])
        if is_toolchain_setup_script(words[1]) or (
            name == "activate"
            and is_installation_directory(directory, expanded.state.cwd, shell.resolver.project)
        ):
            return _activate_environment(shell, expanded, is_project_code=False)
        if _ACTIVATE_SCRIPT.fullmatch(words[1]):
            return _activate_environment(shell, expanded, is_project_code=True)
    if shell.builder.is_top_level:
        return _run_top_level(shell, expanded)
    return _run_in_script(shell, expanded)


def assign_variable(builder: ResultBuilder, state: ShellState, name: str, value: str) -> ShellState:
    """Return `state` with `name` set. A variable that is in the environment stays exported."""
    if builder.is_top_level:
        if name in os.environ or name in state.exported or not is_inert_variable(name):
            builder.add_unresolved("shell", f"setting {name} could steer the shell or a program")
        builder.assigned_names.add(name)
    elif state.get_variable(EXPORTS_ALL) or name in os.environ:
        state = state.export_variable(name)
    return state.set_variable(name, value)


def _run_top_level(shell: Shell, expanded: ExpandedCommand) -> Outcome | None:
    name, state = expanded.words[0], expanded.state
    if name in ("[[", "(("):
        if not _is_string_test(expanded.command):
            shell.builder.add_unresolved("syntax", f"it holds a {name} test")
        return make_unchanged_outcome(state)
    if name in shell.functions and (outcome := functions.call_function(shell, expanded)):
        return outcome
    if name == "time" and not shell.functions.keys().isdisjoint(expanded.words):
        shell.builder.add_unresolved("shell", "`time` may run a function")
    if name == "trap":
        return jobs.set_trap(shell, expanded)
    if shell.builder.job_count and (outcome := jobs.run_job_builtin(shell, expanded)):
        return outcome
    is_supported = name in _TOP_LEVEL_BUILTINS or (
        name in ("local", "return") and state.get_variable(FUNCTION_ARGUMENTS) is not None
    )
    if not is_supported or not _check_top_level(shell.builder, expanded):
        return None
    if name == "cd":
        return _change_directory(shell, expanded)
    shell.recorder.record_builtin(expanded)
    next_states = _HANDLERS[name](shell, expanded.words, state)
    if name in ("export", "local", "unset") and expanded.redirects.paths:  # the redirect may fail
        return next_states, {state: None}
    return next_states, next_states


def _is_string_test(command: Command) -> bool:
    """Return whether `command` is a `[[` test that reads no file and evaluates no arithmetic."""
    shape = [word.raw if word.raw[0] in "-=![]&|()<>" else "X" for word in command.words]
    has_process = any(piece.kind == "process" for word in command.words for piece in word.parts)
    has_computed_pattern = any(
        operator.raw in ("=", "==", "!=")
        and any(piece.kind != "text" and not piece.is_quoted for piece in word.parts)
        for operator, word in zip(command.words, command.words[1:], strict=False)
    )
    is_plain = not has_process and not has_computed_pattern and not command.redirects
    return is_plain and bool(_STRING_TEST.fullmatch(" ".join(shape)))


def _check_top_level(builder: ResultBuilder, expanded: ExpandedCommand) -> bool:
    """Record a builtin's unresolved parts, and return whether its arguments are supported."""
    name, *arguments = expanded.words
    sets_only_ifs = name == "read" and all(
        assignment.name == "IFS" for assignment in expanded.prefix
    )
    if expanded.prefix and not sets_only_ifs:
        builder.add_unresolved("shell", f"{name} has an environment prefix")
    if expanded.glob_spans and name != "cd":
        builder.add_unresolved("files", f"{name} is given a pattern")
    match name:
        case "set":
            return bool(_PLAIN_SET.fullmatch(" ".join(expanded.words)))
        case "unset":
            return bool(arguments) and all(
                _can_unset(variable, expanded.state) for variable in arguments
            )
        case "local":
            return bool(arguments) and all(map(is_assignment, arguments))
        case "exit" | "return":
            has_plain_status = len(arguments) <= 1 and all(map(str.isdigit, arguments))
            return has_plain_status and not expanded.command.redirects
        case "break" | "continue" if arguments not in ([], ["1"], ["2"], ["3"]):
            builder.add_unresolved("shell", f"{name} could steer the shell")
        case "export":
            if not arguments or not all(map(is_assignment, arguments)):
                return False
            for argument in arguments:
                _check_export(builder, EnvironmentAssignment(*argument.split("=", 1)))
    return True


def _can_unset(name: str, state: ShellState) -> bool:
    """Return whether `unset` removes only the variable `name`, which the shell does not use."""
    is_function = state.get_variable(FUNCTION_PREFIX + name) is not None
    return not is_function and (is_inert_variable(name) or name in _UNSETTABLE_VARIABLES)


def _check_export(builder: ResultBuilder, assignment: EnvironmentAssignment) -> None:
    is_plain = is_known(assignment.value) and not rate_assignment(assignment)
    is_special = is_shell_variable(assignment.name) and assignment.name not in ("COLUMNS", "LINES")
    if not is_plain or is_special or can_affect_shell(assignment):
        builder.add_unresolved("shell", f"{assignment.name} could steer the shell or a program")


def _run_in_script(shell: Shell, expanded: ExpandedCommand) -> Outcome | None:
    name, state = expanded.words[0], expanded.state
    if len(expanded.words) > 1 and _runs_in_same_shell(shell, name, expanded.words[1]):
        expanded.words = expanded.words[1:]
        return _run_in_script(shell, expanded)
    if name == "exec" and len(expanded.words) > 1:  # it has options before its command
        return None
    if UNKNOWN in name:  # it could be any of them
        for function in list(shell.functions):
            script_builtins.call_function(shell, (function, UNKNOWN), (), state)
        return None
    is_function = name in shell.functions and name not in shell.call_stack
    if name in _DIRECTORY_BUILTINS and not is_function:
        return _change_directory(shell, expanded)
    handler = _HANDLERS.get(name) or script_builtins.HANDLERS.get(name)
    # The scan for secrets needs to know which files are loaded, and whether the shell traces.
    affects_output = name in ("source", ".") or _TRACE_SET.match(" ".join(expanded.words))
    if affects_output or (expanded.redirects.paths and (is_function or handler)):
        shell.recorder.record_command(expanded)
    if is_function:
        next_states = script_builtins.call_function(shell, expanded.words, expanded.prefix, state)
        if name in shell.may_be_undefined and shell.resolver.catalog.find_spec(name):
            shell.recorder.record_program(expanded)
    elif handler:
        next_states = handler(shell, expanded.words, state)
    else:
        return None
    return next_states, next_states


def _runs_in_same_shell(shell: Shell, modifier: str, name: str) -> bool:
    """Return whether the command `name` after `modifier` acts as it does without it."""
    if modifier == "time" and name in shell.functions:
        return True
    if modifier in ("command", "time"):
        return name in _DIRECTORY_BUILTINS or name in _HANDLERS
    return modifier in ("exec", "builtin") and name[:1] != "-"


def _activate_environment(
    shell: Shell, expanded: ExpandedCommand, *, is_project_code: bool
) -> Outcome:
    if expanded.prefix or expanded.glob_spans:
        shell.builder.add_top_level_unresolved("shell", "source changes the shell")
    spec = CommandSpec("source activate", "python", _ACTIVATE_SPEC, None)
    invocation = Invocation(spec.rating, spec.rating, 2, (spec.name,), spec)
    path, cwd = expanded.words[1], expanded.state.cwd
    uses = []
    if is_project_code:
        uses = [PathUse(path, cwd, "load"), PathUse(os.path.dirname(path), cwd, "work")]
    if shell.builder.files.load_versions(shell.resolver.project.resolve_path(path, cwd)):
        shell.builder.add_unresolved("script", f"{path} is written and then run")
    may_fail = shell.builder.changes_files or expanded.redirects.paths
    shell.recorder.record_command(expanded, invocation, *uses)
    if is_project_code and not may_fail and filesystem.is_file(path, cwd):
        return {expanded.state: None}, {}
    return make_unchanged_outcome(expanded.state)


def _change_directory(shell: Shell, expanded: ExpandedCommand) -> Outcome:
    builder, state = shell.builder, expanded.state
    if builder.is_top_level:
        target = _get_top_level_target(builder, expanded.words[1:])
    else:
        target, state = script_builtins.update_directory_stack(expanded.words, state)
    if target.startswith(("~", "$")):  # it was quoted, and is a plain name
        target = f"./{target}"
    directory = shell.resolver.project.resolve_path(target, state.cwd)
    if directory.count("/") > MAX_DIRECTORY_DEPTH:
        builder.add_unresolved("limit", f"a folder is more than {MAX_DIRECTORY_DEPTH} levels deep")
        directory = f"/{UNKNOWN}"
    elif UNKNOWN in target:
        directory = f"/{UNKNOWN}"
    may_be_removed = builder.is_top_level and (builder.changes_files or builder.loop_depth)
    # Where a path goes through a directory that does not exist, the shells do not shorten it.
    is_accessible = filesystem.is_directory(directory) and filesystem.is_directory(
        target, state.cwd
    )
    is_accessible = is_accessible and not filesystem.is_access_denied(directory, os.X_OK)
    shell.recorder.record_builtin(expanded, PathUse(target, state.cwd, "enter"))
    changed_states = {state._replace(cwd=directory): None}
    if is_accessible and not may_be_removed and not expanded.redirects.paths:
        return changed_states, {}
    return changed_states, {state: None}


def _get_top_level_target(builder: ResultBuilder, arguments: Sequence[str]) -> str:
    is_plain = len(arguments) == 1 and arguments[0][:1] not in "-+" and is_known(arguments[0])
    may_be_empty = is_plain and arguments[0].startswith(tuple(builder.predicted_directories))
    if not is_plain or may_be_empty or (arguments[0][0] not in "/." and "CDPATH" in os.environ):
        builder.add_unresolved("value", "where `cd` leads is not known")
        return UNKNOWN
    return arguments[0]


def _run_declare(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    options = "".join(word for word in words[1:] if word[:1] == "-")
    arguments = [word for word in words[1:] if word[:1] != "-"]
    if not arguments and "f" not in options.lower():
        shell.builder.add_unresolved("script", f"`{words[0]}` may print the environment")
    if "n" in options and words[0] != "export":
        shell.builder.add_unresolved("script", f"`{words[0]} -n` makes an alias of a variable")
    is_in_function = not shell.functions.keys().isdisjoint(shell.call_stack)
    is_local = is_in_function and words[0] in _LOCAL_BUILTINS and set(options).isdisjoint("gpfF")
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if UNKNOWN in name:
            shell.builder.add_unresolved("value", "it sets variables whose names are not known")
            continue
        if is_local:
            state = state.make_local(name)
        if words[0] == "export" or "x" in options:
            state = state.export_variable(name)
        if equals and words[0] == "export":  # `_check_top_level` checks these names
            state = state.set_variable(name, value)
        elif equals or words[0] == "local":
            state = assign_variable(shell.builder, state, name, value)
    return {state: None}


def _run_set(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    if len(words) == 1:
        shell.builder.add_unresolved("script", "`set` prints the environment")
    if "--" in words:
        return {state.set_variable(ARGUMENTS, encode_list(words[words.index("--") + 1 :])): None}
    for index, word in enumerate(words[1:], 1):
        if word[:1] in "-+" and ("a" in word or "allexport" in words[index + 1 : index + 2]):
            state = state.set_variable(EXPORTS_ALL, "on" if word[:1] == "-" else "")
        elif word[:1] not in "-+" and not words[index - 1].endswith("o"):
            return {state.set_variable(ARGUMENTS, encode_list(words[index:])): None}
    return {state: None}


def _run_read(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    """Assign an unknown value to each variable that `words` names."""
    names = words[2:] if "-r" in words[1:2] else words[1:]
    for name in names or ["REPLY"]:
        if name.isidentifier() or shell.builder.is_top_level:  # an option becomes unresolved
            state = assign_variable(shell.builder, state, name, UNKNOWN)
    if words[0] == "getopts":
        state = state.set_variable("OPTARG", UNKNOWN + UNKNOWN.join(state.get_list(ARGUMENTS)))
    return {state: None}


def _run_jump(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    """Record `state` for the enclosing loop. Top-level text may also continue after the jump."""
    shell.jump_states[state] = None
    return {state: None} if shell.builder.is_top_level else {}


def _run_exit(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    """Return no state, which is why `cd web || exit 1` leaves only one directory."""
    if shell.builder.job_count:
        jobs.record_shell_exit(shell.builder, {state: None})
    if shell.traps:
        shell.exit_states[state] = None
    return {}


def _run_unset(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    for name in words[1:]:
        state = state.unset_variable(name)
    return {state: None}


def _run_return(shell: Shell, words: Sequence[str], state: ShellState) -> States:
    shell.return_states[state] = None
    return {}


_HANDLERS = {
    **dict.fromkeys(DECLARATION_BUILTINS, _run_declare),
    **dict.fromkeys(("read", "mapfile", "readarray", "getopts"), _run_read),
    **dict.fromkeys(("break", "continue"), _run_jump),
    "set": _run_set,
    "exit": _run_exit,
    "return": _run_return,
    "unset": _run_unset,
}
