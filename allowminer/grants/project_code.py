"""The grant `run-project-code`: inline and scratch code, and programs that the call has built.

The program may be built with `go build -o`, `cargo build`, `swift build` or a C compiler.

Python may call the project's command line with `CliRunner().invoke(cli, ["orders", "list"])`. Each
word must be a literal subcommand or option that is named like no such action.

A scratch script that is gone from the disk counts toward offering the grant, but not toward the
prompts that the grant would remove.
"""

import os
import re

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.evidence.call import (
    C_COMPILERS,
    BashCall,
    get_arguments,
    get_command_name,
    get_effective_cwd,
    is_in_container,
)
from allowminer.grants.grant import Grant
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
from allowminer.grants.unknown_programs import check_unknown_program
from allowminer.heuristics.directories import find_temporary_directory
from allowminer.path_utils import is_subpath, resolve_path
lazy from allowminer.evidence.data_flow import list_written_paths
lazy from allowminer.evidence.recoverability import find_unrecoverable_files
lazy from allowminer.evidence.unknown_options import list_overwritten_paths
lazy from allowminer.heuristics.code_effects import find_name_effect, is_risky_argument

RUN_PROJECT_CODE = Requirement("run-project-code")

# Where a build without an output option leaves its programs, below a directory of the project.
_OUTPUT_PATTERNS = {
    "cargo build": r"/target/(?:debug|release)/(?:examples/)?[\w-]+",
    "swift build": r"/\.build/(?:debug|release)/[\w-]+",
}
_COMPILERS = ("go build", *C_COMPILERS)
_SOURCE_FILE = r"\.(?:go|rs|swift|c|cc|cpp|cxx)$"


def check_unverified_code(
    command: ExecutedCommand, call: BashCall, analyzer: Analyzer
) -> list[Requirement]:
    """Return the requirements of `command`, whose code is not fully analyzed, or raise.

    For a file in the project, a `run-program` line can stand in for the grant.
    """
    invocation = command.invocation
    if command.scratch_risk and invocation.runs != "file":
        if exclusion := _find_exclusion(command, call):
            raise ApprovalRefusedError("risky command", f"`{invocation.actions[0]}` {exclusion}")
        return [RUN_PROJECT_CODE]
    requirement = find_requirement(command, call)
    if not requirement:
        return check_unknown_program(command, analyzer)
    is_in_project = analyzer.project.contains_path(
        invocation.actions[0], get_effective_cwd(command)
    )
    if command.scratch_risk and not (is_in_project and command.residual_risk.is_unresolved):
        return [requirement]
    shape = check_unknown_program(command, analyzer)[0].shape
    if not shape or not is_in_project:
        return [requirement]
    return [requirement._replace(shape=shape, wider_grant=Grant("run-program", shape.text))]


def find_requirement(command: ExecutedCommand, call: BashCall) -> Requirement | None:
    """Return the requirement of the code that `command` runs, or None if the grant excludes it."""
    if command.scratch_risk or _is_built_program(command, call):
        requirement = RUN_PROJECT_CODE
    elif not call.check_filesystem and _is_deleted_scratch_script(command, call):
        requirement = RUN_PROJECT_CODE._replace(is_undecided=True)
    else:
        return None
    return None if _find_exclusion(command, call) else requirement


def _find_exclusion(command: ExecutedCommand, call: BashCall) -> str | None:
    """Return why the text or the arguments of `command` exclude it from the grant, or None."""
    invocation = command.invocation
    if command.scratch_risk and not command.scratch_risk.is_safe:
        return command.scratch_risk.reason
    if is_in_container(command):
        return "runs in a container"
    has_text_argument = invocation.runs != "file" and not invocation.actions[0].endswith(" -")
    arguments = get_arguments(command)[has_text_argument:]
    if not all(map(is_known, arguments)) or any(map(is_risky_argument, arguments)):
        return "is given an argument that is computed, or is named like an action"
    paths = [resolve_path(word, get_effective_cwd(command)) for word in arguments]
    outputs = [path for path in paths if os.path.isfile(path)][1:]  # as in `convert IN OUT`
    outputs += [resolve_path(use.text, use.cwd) for use in list_overwritten_paths(command, call)]
    if any(find_unrecoverable_files(path, call) for path in outputs):
        return "may overwrite a file that git cannot restore"
    return None


def _is_deleted_scratch_script(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `command` ran a temporary Python or JavaScript file that no longer exists."""
    invocation = command.invocation
    if invocation.runs != "file" or not invocation.added_risk.is_safe:
        return False
    path = resolve_path(invocation.actions[0], get_effective_cwd(command))
    if not command.residual_risk.is_unresolved or not re.search(r"\.(?:py|[cm]?[jt]s)$", path):
        return False
    return bool(find_temporary_directory(path, call.checkouts)) and not os.path.lexists(path)


def _is_built_program(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `command` runs what `call` has built from the project."""
    invocation = command.invocation
    if invocation.runs != "file" or not invocation.added_risk.is_safe or is_in_container(command):
        return False
    if command.residual_risk.risk != "unknown":
        return False
    path = resolve_path(invocation.actions[0], get_effective_cwd(command))
    builds = []
    for earlier in call.iter_commands_before(command):
        written_paths = list_written_paths(earlier)
        if _is_build_of(path, earlier, call):
            builds.append(earlier)
        elif any(is_subpath(path, written) for written in written_paths):
            return False
        elif get_command_name(earlier) in ("cat", "tee", "echo", "printf", "cp", "mv") and any(
            re.search(_SOURCE_FILE, written) for written in written_paths
        ):
            return False  # the program may be scratch code in a language that is not searched
    targets = [word for build in builds for word in get_arguments(build) if word[:1] not in "-/"]
    return bool(builds) and not any(map(find_name_effect, [os.path.basename(path), *targets]))


def _is_build_of(path: str, command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `command` compiles the project's sources to the program at `path`."""
    name, cwd = get_command_name(command) or "", get_effective_cwd(command)
    checkouts = [root for root in call.checkouts if is_subpath(cwd, root)]
    if not checkouts or not command.residual_risk.is_safe or is_in_container(command):
        return False
    if name in _COMPILERS:
        operands = command.invocation.arguments.operands
        is_downloaded = any(re.match(r"[\w-]+\.[\w.]+/", operand) for operand in operands)
        return path in list_written_paths(command) and not is_downloaded
    output = re.search(f"{_OUTPUT_PATTERNS[name]}$", path) if name in _OUTPUT_PATTERNS else None
    return bool(
        output and is_subpath(cwd, path[: output.start()]) and is_subpath(path, checkouts[0])
    )
