"""The grants `run-script` and `run-program`, for programs that cannot be fully analyzed."""

import os
import re
import shlex
from collections.abc import Sequence

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import UNKNOWN, ExecutedCommand, is_known
from allowminer.evidence.call import (
    get_arguments,
    get_category,
    get_command_name,
    get_effective_cwd,
    has_leading_options,
    has_only_base_risk,
    is_in_container,
)
from allowminer.grants.commands import BUILD_CATEGORIES, EMPTY_PYTHON_PATH, list_set_requirements
from allowminer.grants.grant import Grant
from allowminer.grants.program_shapes import build_shape
from allowminer.grants.requirements import (
    ApprovalRefusedError,
    ProgramShape,
    Requirement,
    make_out_of_bounds_error,
)
from allowminer.heuristics.keywords import (
    DESTRUCTIVE_COMMAND,
    SUBCOMMAND,
    is_mode_option,
    rate_subcommand_names,
)
from allowminer.path_utils import is_subpath
lazy from allowminer.grants.targets.containers import is_local_daemon
lazy from allowminer.heuristics.destructive_sql import has_mutating_sql

_BUILD_OPTIONS = ("--release", "Release", "-c")
_TOOL_LAUNCHERS = ("cargo run", "dotnet run", "go run .")
# Names of risky programs and builtins that are far more often another tool's subcommand or operand.
_COMMON_WORDS = frozenset(
    """. alias batch bind complete console convert enable eval export history host link local log
    open print read render repeat replicate resend route sample serve service set split stack start
    strip view watch""".split()
)
_COMPOSE_COMMANDS = tuple(f"docker compose {name}" for name in ("up", "start", "stop", "restart"))
_CODE_OPTIONS = ("-c", "-e", "--command", "--code", "--script", "--sql", "--execute")


def check_unknown_program(command: ExecutedCommand, analyzer: Analyzer) -> list[Requirement]:
    """Return the requirements of a script, project program or unknown tool. Raise for others."""
    action = _normalize_action(command, analyzer)
    is_check = command.residual_risk.is_partial_check
    is_wrapped = _is_unknown_due_to_runner(command, analyzer)
    if is_wrapped and _has_unknown_runner(command, analyzer):
        action = shlex.join(command.words[: command.invocation.action_length])
    is_grantable = _is_grantable_program(command) or _controls_local_services(command, analyzer)
    if is_in_container(command) or not (is_check or is_wrapped or is_grantable):
        reason = command.residual_risk.reason
        if not reason.startswith("`"):  # some reasons start with a word of the command
            reason = f"`{action or command.words[0]}` {reason}"
        raise ApprovalRefusedError("risky command", reason)
    shape = _build_program_shape(command, action)
    risk_reason = _find_risk_reason(command, analyzer)
    if is_check:
        requirement = _build_script_requirement(command, action)
        if risk_reason:
            return [requirement]
        return [requirement._replace(wider_grant=Grant("run-program", shape.text), shape=shape)]
    if risk_reason:
        raise make_out_of_bounds_error(f"`{action}` {risk_reason}")
    return [Requirement("run-program", shape.text, action, shape=shape)]


def _normalize_action(command: ExecutedCommand, analyzer: Analyzer) -> str:
    """Return the action of `command`, naming a file the same for any cwd and path spelling."""
    action = " ".join(command.invocation.actions)
    if command.invocation.runs != "file":
        return action
    project = analyzer.project
    path = project.resolve_path(action, get_effective_cwd(command))
    if relative := project.get_relative_path(path):
        return relative if "/" in relative else f"./{relative}"
    if is_subpath(path, project.home):
        return "~" + path[len(project.home) :]
    return path


def _build_script_requirement(command: ExecutedCommand, action: str) -> Requirement:
    arguments = get_arguments(command)
    if not all(map(is_known, arguments)):
        raise ApprovalRefusedError("not understood", f"an argument of `{action}` is computed")
    if not arguments:  # a `run` line that names the script covers this too
        return Requirement("run-script", action, action, frozenset())
    return Requirement("run-script", f"{action} {shlex.join(arguments)}", action)


def _is_grantable_program(command: ExecutedCommand) -> bool:
    invocation = command.invocation
    is_unknown = command.residual_risk.risk == "unknown" or _is_rated_by_name(command)
    if not is_unknown or not invocation.added_risk.is_safe:
        return False
    if invocation.hides_subcommand or len(invocation.actions) != 1:
        return False
    if "://" in invocation.actions[0]:  # a URL in the position of the program
        return False
    if invocation.runs is None:  # such as `cargo run`, which no spec can rate
        return get_category(command) in BUILD_CATEGORIES and _has_spec_rating(command)
    is_inline_code = invocation.runs == "python" and invocation.spec is not None
    if is_inline_code or invocation.runs == "shell text":
        return False
    return command.residual_risk.is_unresolved or _is_rated_by_name(command)


def _controls_local_services(command: ExecutedCommand, analyzer: Analyzer) -> bool:
    """Return whether `command` starts or stops the project's Compose services on this machine.

    A shape holds no directory and no option before the subcommand, so both must be the default.
    """
    if get_command_name(command) not in _COMPOSE_COMMANDS or has_leading_options(command):
        return False
    if command.residual_risk.risk != "unknown" or not has_only_base_risk(command):
        return False
    if command.invocation.runners or analyzer.project.get_relative_path(command.cwd) != "":
        return False
    return is_local_daemon({**os.environ, **dict(command.assignments)}, command.cwd)


def _is_rated_by_name(command: ExecutedCommand) -> bool:
    """Return whether only the subcommand words of an unknown tool make `command` risky."""
    invocation = command.invocation
    if invocation.runs != "unknown program":
        return False
    words = command.words[invocation.action_length - 1 :]
    return command.residual_risk == rate_subcommand_names(words, in_script=False)


def _is_unknown_due_to_runner(command: ExecutedCommand, analyzer: Analyzer) -> bool:
    """Return whether only a runner such as `doppler run` is unknown, also inside a script."""
    if command.residual_risk.risk != "unknown" or command.residual_risk.confidence != "known":
        return False
    if _has_unknown_runner(command, analyzer):
        return not command.invocation.hides_subcommand and command.invocation.runs in (None, "task")
    unsafe_commands = [inner for inner in command.children if not _is_safe_or_unanalyzed(inner)]
    if not unsafe_commands or not command.invocation.added_risk.is_safe:
        return False
    return all(_is_unknown_due_to_runner(inner, analyzer) for inner in unsafe_commands)


def _is_safe_or_unanalyzed(command: ExecutedCommand) -> bool:
    return command.residual_risk.is_safe or command.residual_risk.is_unresolved


def _has_unknown_runner(command: ExecutedCommand, analyzer: Analyzer) -> bool:
    runners = map(analyzer.catalog.find_spec, command.invocation.runners)
    return any(runner and runner.rating[:3] == command.residual_risk[:3] for runner in runners)


def _has_spec_rating(command: ExecutedCommand) -> bool:
    spec = command.invocation.spec
    return spec is not None and command.residual_risk[:3] == spec.rating[:3]


def _build_program_shape(command: ExecutedCommand, action: str) -> ProgramShape:
    arguments = list(get_arguments(command))
    if action in ("cargo run", "dotnet run"):  # the build profile is no part of the shape
        end = arguments.index("--") if "--" in arguments else len(arguments)
        arguments[:end] = [word for word in arguments[:end] if word not in _BUILD_OPTIONS]
    if action == "go run" and arguments and not arguments[0].startswith("-"):
        action += f" {arguments.pop(0)}"
    settings = {item.subject for item in list_set_requirements(command, has_allow_rule=False)}
    settings.add(EMPTY_PYTHON_PATH)  # it needs no `set` line, but stored shapes have it
    assignments = [
        assignment.text
        for assignment in command.assignments
        if assignment.text in settings or is_mode_option(assignment.name)
    ]
    is_launcher = command.invocation.runs is None and not action.startswith("go run .")
    shape = build_shape(action, arguments, assignments, is_launcher=is_launcher)
    is_tool = command.invocation.runs == "unknown program" or action.startswith(_TOOL_LAUNCHERS)
    if is_tool and "--" not in arguments[1:]:
        return shape._replace(help_prefix=action)
    return shape


def _find_risk_reason(command: ExecutedCommand, analyzer: Analyzer) -> str | None:
    """Return why no shape describes what `command` does, or None."""
    input_text = " ".join([command.stdin.text or "", *_list_piped_words(command)])
    is_tool = command.invocation.runs == "unknown program"
    if (is_tool and input_text) or _is_destructive_text(input_text):
        return "with input that it may run"
    arguments = get_arguments(command)
    for index, argument in enumerate(arguments):
        if re.match(rf"[^\s/]*{UNKNOWN}", argument):
            return "with an argument that is computed"
        if argument.endswith("/dev/stdin"):
            return "with input that it may run"
        name, _, value = argument.partition("=")
        value = value or "".join(arguments[index + 1 : index + 2])
        is_code = name in _CODE_OPTIONS and not re.fullmatch(r"[\w./-]*", value)
        if is_code or _is_destructive_text(argument):
            return "with code that it may run"
        if _is_risky_command(arguments[index:], analyzer):
            return f"with `{argument}`, which it may run"
    return None


def _is_destructive_text(text: str) -> bool:
    if not any(map(str.isspace, text)):
        return False
    return has_mutating_sql(text) or bool(DESTRUCTIVE_COMMAND.search(text))


def _list_piped_words(command: ExecutedCommand) -> list[str]:
    return [word for source in command.stdin.piped_from for word in source.words]


def _is_risky_command(words: Sequence[str], analyzer: Analyzer) -> bool:
    if len(words) < 2 or not analyzer.catalog.find_spec(words[0]):
        return False
    if words[0] in _COMMON_WORDS and all(re.fullmatch(r"[\w=-]+|\.", word) for word in words):
        return False
    if words[0] == "eval" and SUBCOMMAND.fullmatch(words[1]):
        return False  # the shape stores the next word, which is checked as a program in its turn
    if words[0] == "." and words[1].startswith("--"):  # a directory, before another option
        return False
    return analyzer.resolve_words(words).rating.risk in ("external", "dangerous")
