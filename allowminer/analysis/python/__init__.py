"""Static analysis of the effects that a Python program may have.

An abstract interpreter walks the syntax tree. Each function or attribute is on the allowlist of
pure ones, has a handler that records its effects, or is reported as unresolved. A value that cannot
be tracked further becomes plain data, and `Program.mark_escaped` ensures that no capability, such
as `open` or a module, ever does.
"""

import fnmatch
import os
from collections.abc import Callable, Sequence

from allowminer.analysis.python import calls, imports, statements
from allowminer.analysis.python.program import Program
from allowminer.analysis.python.result import INLINE_PATH, PythonAnalysis
from allowminer.analysis.python.summaries import ProgramTooLargeError, SourceLoader
from allowminer.analysis.python.values import DATA, ProjectModule, make_constant

MAX_PASSES = 12
MAX_PASSES_IF_UNRESOLVED = 3
MAX_SCRATCH_PASSES = 8  # if unresolved. Each pass follows one more level of method calls

type ScriptArguments = Sequence[str | None]  # None represents an unknown argument


def read_source_file(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read(imports.MAX_CHARACTERS + 1)
    except OSError, ValueError:
        return None


def analyze_python_code(
    source: str,
    cwd: str,
    arguments: ScriptArguments = (),
    load_source: SourceLoader = read_source_file,
    module_directories: Sequence[str] = (),
    *,
    is_scratch: bool = False,
) -> PythonAnalysis:
    """Return the effects of `source`, as run by `python -c` or from a here-document.

    `module_directories` are the entries of PYTHONPATH. `is_scratch` is for code that is not the
    project's own: its arguments to unknown functions are then searched for paths.
    """

    def run_pass(program: Program) -> None:
        tree = imports.parse_module(program, source, INLINE_PATH)
        if tree:
            statements.run_module(program, ProjectModule("__main__", INLINE_PATH), tree)

    return _analyze_to_fixpoint(
        run_pass,
        cwd,
        [None, *arguments],
        load_source,
        [cwd, *module_directories],
        is_scratch=is_scratch,
    )


def analyze_python_file(
    path: str,
    cwd: str,
    arguments: ScriptArguments = (),
    load_source: SourceLoader = read_source_file,
    module_directories: Sequence[str] = (),
    *,
    is_scratch: bool = False,
) -> PythonAnalysis:
    """Return the effects of `python PATH`, which searches the script's directory for modules."""
    module = ProjectModule("__main__", os.path.join(cwd, path))

    def run_pass(program: Program) -> None:
        imports.run_file(program, module, statements.run_module)

    script_directories = [os.path.dirname(module.path)]
    if os.path.islink(module.path):
        script_directories = [os.path.dirname(os.path.realpath(module.path))]
    return _analyze_to_fixpoint(
        run_pass,
        cwd,
        [path, *arguments],
        load_source,
        [*script_directories, *module_directories],
        is_scratch=is_scratch,
    )


def analyze_python_module(
    name: str,
    cwd: str,
    arguments: ScriptArguments = (),
    load_source: SourceLoader = read_source_file,
    module_directories: Sequence[str] = (),
) -> PythonAnalysis | None:
    """Return the effects of `python -m NAME`, or None if the project has no such module."""

    def run_pass(program: Program) -> None:
        imports.run_as_main(program, name, statements.run_module)

    result = _analyze_to_fixpoint(
        run_pass, cwd, [None, *arguments], load_source, [cwd, *module_directories]
    )
    if not result.sources:
        return None
    return result


def _analyze_to_fixpoint(
    run_pass: Callable[[Program], None],
    cwd: str,
    argv: ScriptArguments,
    load_source: SourceLoader,
    module_directories: Sequence[str],
    *,
    is_scratch: bool = False,
) -> PythonAnalysis:
    argv_values = [DATA if word is None else make_constant(word) for word in argv]
    program = Program(
        cwd,
        argv_values,
        load_source,
        calls.dispatch_call,
        module_directories,
        is_scratch=is_scratch,
    )
    max_passes_if_unresolved = MAX_SCRATCH_PASSES if is_scratch else MAX_PASSES_IF_UNRESOLVED
    try:
        for pass_number in range(1, MAX_PASSES + 1):
            program.start_pass()
            run_pass(program)
            if program.is_converged:
                break
            if program.effects.unresolved and pass_number >= max_passes_if_unresolved:
                program.add_unresolved(
                    "too_large", "it has other gaps, and so was read only in part"
                )
                break
        else:
            raise ProgramTooLargeError
    except ProgramTooLargeError, RecursionError:
        program.module_stack.clear()
        program.add_unresolved("too_large", "the program is too long or too intricate to follow")
    _check_written_code(program)
    return program.effects.build_result()


def _check_written_code(program: Program) -> None:
    """Record as unresolved each write to a module that `program` could then import."""
    for use in program.effects.paths:
        if use.access != "write":
            continue
        path = os.path.normpath(use.path)
        for directory in map(os.path.normpath, program.module_directories):
            if not path.startswith(directory + os.sep):
                continue
            root_name = os.path.relpath(path, directory).partition(os.sep)[0]
            if imports.is_library_name(root_name) and path.endswith((".py", ".pyc", ".so")):
                program.add_unresolved("shadowed_module", root_name)
        for source in map(os.path.normpath, program.effects.sources):
            if source == path or (
                use.extent not in ("file", "unread") and fnmatch.fnmatchcase(source, path)
            ):
                program.add_unresolved("unsupported", "writing a module that it runs")
