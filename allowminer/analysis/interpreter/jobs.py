"""Background jobs in top-level text: their ids, and the builtins that wait for or stop them.

A job's id is a placeholder that only `$!` and `jobs -p` produce. So a `kill` whose operands are all
such placeholders stops only what the same call started.

A job may also be named by `%1`, by a variable that holds its id, or by a PID file that the same
call wrote. The checks of a git command depend on what runs before it, so no job, trap or function
may change a repository, and no job may remove a file. A `while` loop may not start jobs.
"""

import re
from collections.abc import Sequence

from allowminer.analysis.interpreter.expansion import ExpandedCommand
from allowminer.analysis.interpreter.result_builder import ResultBuilder
from allowminer.analysis.interpreter.state import (
    RUNNING_JOBS,
    Body,
    Outcome,
    ShellState,
    States,
    encode_list,
    make_state_set,
    make_unchanged_outcome,
)
from allowminer.analysis.result import (
    JOB_ID,
    TOKEN,
    ExecutedCommand,
    flatten_commands,
    is_known,
)
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import ListItem
lazy from allowminer.analysis.file_lists.pipelines import prints_only_to_pipe
lazy from allowminer.analysis.interpreter.protocol import Shell

_LAST_JOB = "!"
_JOB_ID = compile_lazily(rf"{JOB_ID}\d*{JOB_ID[-1]}")
_JOB_SPEC = compile_lazily(r"%(?:[1-9]\d?|[%+-])")
_SIGNAL = r"(?:0|1|2|3|9|15|(?:SIG)?(?:HUP|INT|QUIT|KILL|TERM))"
_SIGNAL_OPTION = compile_lazily(rf"-{_SIGNAL}")
_TRAP_CONDITION = compile_lazily(r"EXIT|0|(?:SIG)?(?:HUP|INT|TERM)")
_UNQUOTED_TEXT = compile_lazily(r"[^'\"\\<]*")


def interpret_job(shell: Shell, items: Sequence[ListItem], states: States) -> States:
    """Return the states after the and-or list `items` is started in the background.

    Bash runs the whole list in a subshell. Zsh runs only its last pipeline there, and starts no
    job if the commands before that skip it.
    """
    builder = shell.builder
    body = shell.foreground_bodies.setdefault(
        id(items[0]), (*items[:-1], items[-1]._replace(is_background=False))
    )
    if not builder.is_top_level:  # bash runs a script, and no grant covers a script's job ids
        shell.interpret_subshell(body, states)
        return states
    last_pipeline_index = max(index for index, item in enumerate(body) if item.separator != "|")
    builder.job_count += 1
    builder.needs_job_control |= builder.pipeline_depth > 0
    start_index, changed_files = len(builder.visited_commands), builder.changes_files
    builder.unordered_depth += 1
    shell.interpret_subshell(body, states)
    builder.unordered_depth -= 1
    commands = builder.visited_commands[start_index:]
    check_order_independent(builder, commands, "a background job")
    if any(use.access == "remove" for command in commands for use in command.paths):
        builder.add_unresolved("background", "a background job removes a file")
    started, skipped = dict(states), {}
    if last_pipeline_index:
        changes_files, builder.changes_files = builder.changes_files, changed_files
        passed, failed = shell.interpret_list(body[:last_pipeline_index], states)
        builder.changes_files = changes_files
        is_and = body[last_pipeline_index].separator == "&&"
        started |= passed if is_and else failed
        skipped = make_state_set(  # before any job, `$!` is 0 in zsh
            state.set_variable(_LAST_JOB, state.get_variable(_LAST_JOB) or TOKEN)
            for state in (failed if is_and else passed)
        )
    job_id = _format_job_id(builder.get_command_number(("job", id(body[0]))))
    return skipped | make_state_set(
        _set_running_jobs(state, {*state.get_list(RUNNING_JOBS), job_id}).set_variable(
            _LAST_JOB, job_id
        )
        for state in started
    )


def check_order_independent(
    builder: ResultBuilder, commands: Sequence[ExecutedCommand], context: str
) -> None:
    """Record each of `commands` that changes a repository, whose checks depend on the order."""
    for command in flatten_commands(commands):
        spec = command.invocation.spec
        if spec and spec.category in ("git", "forge") and command.residual_risk.risk != "read":
            builder.add_unresolved("background", f"`{spec.name}` runs in {context}")


def enter_subshell(states: States) -> States:
    """Return `states` without their running jobs, for which a subshell cannot wait."""
    return make_state_set(state.unset_variable(RUNNING_JOBS) for state in states)


def record_shell_exit(builder: ResultBuilder, states: States) -> None:
    """Record whether a job outlives a shell that exits in one of `states`."""
    builder.needs_job_control |= any(state.get_variable(RUNNING_JOBS) for state in states)


def run_job_builtin(shell: Shell, expanded: ExpandedCommand) -> Outcome | None:
    """Return the states after a command whose operands are this call's jobs, or None for others.

    In another command, a job's id becomes an ordinary number. `echo` keeps it, for a PID file.
    """
    name, *arguments = expanded.words
    state = expanded.state
    targets = _list_targets(name, arguments)
    if targets is None or expanded.prefix or not all(_is_own_job(word, state) for word in targets):
        if name != "echo":
            expanded.words = tuple(_JOB_ID.sub(TOKEN, word) for word in expanded.words)
        return None
    if name == "wait":
        running_jobs = set(state.get_list(RUNNING_JOBS)).difference(targets) if targets else set()
        state = _set_running_jobs(state, running_jobs)
    else:
        shell.builder.needs_job_control = True
    shell.recorder.record_builtin(expanded)
    if expanded.redirects.paths:  # where a redirect fails, it does not wait
        return {state: None}, {state: None, expanded.state: None}
    return make_unchanged_outcome(state)


def _list_targets(name: str, arguments: list[str]) -> list[str] | None:
    """Return the processes that a job control command names, or None for another command."""
    if name in ("wait", "disown"):
        return arguments
    if name not in ("kill", "pkill"):
        return None
    has_signal = bool(arguments and _SIGNAL_OPTION.fullmatch(arguments[0]))
    if name == "pkill":  # with no pattern, it stops the children of one process
        arguments = arguments[has_signal:]
        is_by_parent = len(arguments) == 2 and arguments[0] == "-P"
        return arguments[1:] if is_by_parent and _JOB_ID.fullmatch(arguments[1]) else None
    if arguments[:1] == ["-s"] and re.fullmatch(_SIGNAL, "".join(arguments[1:2])):
        arguments, has_signal = arguments[1:], True
    arguments = arguments[has_signal:]
    if arguments[:1] == ["--"]:
        arguments, has_signal = arguments[1:], True
    # Only the job itself can have created a process group that has its id.
    return [
        word[1:] if has_signal and word[:1] == "-" and _JOB_ID.fullmatch(word[1:]) else word
        for word in arguments
    ] or None


def _is_own_job(word: str, state: ShellState) -> bool:
    if _JOB_SPEC.fullmatch(word):
        return state.get_variable(_LAST_JOB) is not None
    return bool(_JOB_ID.fullmatch(word))


def find_job_output(shell: Shell, body: Body, state: ShellState) -> str | None:
    """Return a job's id if the substitution `body` is `jobs -p` or reads this call's PID file."""
    command = shell.recorder.last_command
    if not command or len(body) != 1 or command.command is not body[0].node:
        return None
    if not prints_only_to_pipe(command.command.redirects) or command.assignments:
        return None
    if command.words == ("jobs", "-p") and state.get_variable(_LAST_JOB):
        return _format_job_id("")
    if len(command.words) != 2 or command.words[0] != "cat" or command.words[1][:1] == "-":
        return None
    path = shell.resolver.project.resolve_path(command.words[1], command.cwd)
    if ".." in command.words[1] or not shell.builder.files.load_versions(path):
        return None
    texts = shell.builder.files.get_possible_texts(path, state)
    if all(text and _JOB_ID.fullmatch(text) for text in texts):
        return texts[0] if len(texts) == 1 else _format_job_id("")
    return None


def set_trap(shell: Shell, expanded: ExpandedCommand) -> Outcome | None:
    """Record a trap for the shell's exit, or return None for any other use of `trap`."""
    text, *conditions = expanded.words[1:] or ("",)
    if _UNQUOTED_TEXT.fullmatch(text):  # `trap "kill $pid" EXIT`
        text = _JOB_ID.sub("$!", text)
    is_plain = is_known(text) and text.isprintable() and text[:1] not in "-"
    if not is_plain or not conditions or not all(map(_TRAP_CONDITION.fullmatch, conditions)):
        return None
    if expanded.prefix or expanded.glob_spans or shell.builder.sources or shell.is_in_trap:
        return None
    shell.trap_states.setdefault(text, {})[expanded.state] = None
    shell.recorder.record_builtin(expanded)
    return make_unchanged_outcome(expanded.state)


def run_exit_traps(shell: Shell) -> None:
    """Interpret each trap in every state since it was set, as the shell can exit in any of them."""
    builder = shell.builder
    start_index = len(builder.visited_commands)
    shell.is_in_trap = True
    builder.unordered_depth += 1
    for text, states in shell.trap_states.items():
        for state in states:
            shell.interpret_text(text, state)
    builder.unordered_depth -= 1
    check_order_independent(builder, builder.visited_commands[start_index:], "a trap")


def _format_job_id(number: int | str) -> str:
    return f"{JOB_ID}{number}{JOB_ID[-1]}"


def _set_running_jobs(state: ShellState, job_ids: set[str]) -> ShellState:
    if not job_ids:
        return state.unset_variable(RUNNING_JOBS)
    return state.set_variable(RUNNING_JOBS, encode_list(sorted(job_ids)))
