"""A regex scan for shell commands and destructive calls in languages that are not parsed.

The matches can make that code unsafe, and never safe.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.interpreter.state import create_shell_state
from allowminer.analysis.result import ScriptEffects, ScriptSource
from allowminer.analysis.scripts.caller import ScriptCaller, analyze_project_script
from allowminer.catalog.risk import is_reportable, make_not_understood_rating
from allowminer.heuristics.destructive_calls import rate_library_calls
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import to_posix_path
lazy from allowminer.task_runners.files import ManifestError

MAX_LINE_LENGTH = 1000  # a longer one is generated
MAX_IMPORTS = 20

_STRINGS = r"""((?:[\s,\[]*(?:"[^"\n]*"|'[^'\n]*'|`[^`]*`))+)"""
_SPAWN_FUNCTION = (
    r"\b(?:sh|system|run|commandLine|shell_exec|passthru|execa?|execaCommand|spawn|execFile"
    r"|Run|RunV|Command)(?:Sync|Async)?!?"
)
_COMMAND = compile_lazily(rf"""(?:{_SPAWN_FUNCTION}(?:\(| (?=['"]))|(?:\$|execa)(?=`)){_STRINGS}""")
_VARIABLE_COMMAND = compile_lazily(rf"{_SPAWN_FUNCTION}\(\s*\w")
_STORED_STRING = compile_lazily(
    r"""[=\[,]\s*(?:"([^"\n]* [^"\n]*)"|'([^'\n]* [^'\n]*)')(?=\s*[,;\]\n])"""
)
_REMOVAL = compile_lazily(
    r"\b(?:rm|rm_rf?|rm_f|rmdir|rimraf|rmtree|emptyDir|RemoveAll|fse?\.remove"
    r"|(?<!\.)del|deleteAsync|deleteSync)(?:\.sync|Sync)?"
    rf"""(?:\(| (?=['"])){_STRINGS}"""
)
_PACKAGE_OUTPUT = compile_lazily(r"[#$]?\{\w+\}/dist/?")
# Inside a message, as in `'Not found. Run "npm ci" first.'`, this word starts nothing.
_ADVICE = compile_lazily(r"""(?:(?<=[.!:] )|(?<=['"`]))Run (?=['"])|(?<=[Pp]lease )run (?=['"])""")
_RUBY_BACKTICKS = compile_lazily(r"(?m)^[ \t]*(?:\w+ = )?`([^`\n]*)`")
# An import that takes no names from a file is there to run it.
_SIDE_EFFECT_IMPORT = compile_lazily(
    r"""(?m)^(?:await )?(?:import|require)[ (]['"](\.\.?/[^'"\n]+)['"]"""
)
_RELATIVE_IMPORT = compile_lazily(r"""\b(?:from|import|require)[ (]*['"](\.\.?/[^'"\n]+)['"]""")
_IMPORT_EXTENSIONS = ("", ".js", ".mjs", ".cjs", ".ts")
_STRING = compile_lazily(r""""([^"]*)"|'([^']*)'|`([^`]*)`""")
_INTERPOLATION = compile_lazily(r"[#$]?\{[^}]*\}")
_INNERMOST_INTERPOLATION = compile_lazily(r"\$\{[^{}]*\}")
_JAVASCRIPT_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`]*`"""
# The group is a string that is neither in a comment, nor an import's path, nor an object's key.
_JAVASCRIPT_VALUE = compile_lazily(
    rf"\s//.*|\b(?:from|import|require)[ (]*(?:{_JAVASCRIPT_STRING})"
    rf"|[{{,]\s*(?:{_JAVASCRIPT_STRING})\s*:|({_JAVASCRIPT_STRING})"
)
_COMMAND_START = compile_lazily(r"\.\.?/\w|\w[\w./=:@-]* +\S")


def scan_source_code(
    lines: Sequence[str], source: ScriptSource, caller: ScriptCaller
) -> ScriptEffects:
    """Return the known risks of `lines`, and of the files that they import only to run them."""
    code, is_complete = _collect_code(lines, source, _SIDE_EFFECT_IMPORT.findall)
    return _scan_code(code, source, caller, is_complete=is_complete)


def scan_configuration(
    lines: Sequence[str], source: ScriptSource, caller: ScriptCaller
) -> tuple[ScriptEffects, list[str]]:
    """Return the known risks of loading the JavaScript `lines`, and the commands that they list.

    Any string that reads as a command counts, also in a file that `lines` import by relative path.
    """
    code, is_complete = _collect_code(lines, source, _RELATIVE_IMPORT.findall)
    commands = [
        text
        for text in _iter_string_values(code)
        if _COMMAND_START.match(text) or caller.resolver.catalog.find_spec(text.strip())
    ]
    return _scan_code(code, source, caller, is_complete=is_complete), commands


def _scan_code(
    code: str, source: ScriptSource, caller: ScriptCaller, *, is_complete: bool
) -> ScriptEffects:
    effects = ScriptEffects()
    ratings = list(rate_library_calls(code))
    if not is_complete:
        ratings.append(make_not_understood_rating("is too large to be searched"))
    for text in dict.fromkeys(_iter_commands(code, source, caller)):
        state = create_shell_state(caller.call.cwd, caller.assignments)
        command_effects = analyze_project_script(
            _INTERPOLATION.sub("${UNKNOWN}", text), state, source, caller
        )
        effects.commands += command_effects.commands
        ratings.append(command_effects.rating)
    for rating in ratings:
        if is_reportable(rating):
            reason = f"runs `{source.name}`, which {rating.reason}"
            effects.add_risk(rating._replace(reason=reason, example=""))
    return effects


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//", "*", "/*"))


def _collect_code(
    lines: Sequence[str], source: ScriptSource, list_imports: Callable[[str], list[str]]
) -> tuple[str, bool]:
    """Return `lines` and the files that `list_imports` finds in them, and whether that is all.

    Comments are left out. A long line or an unreadable import makes the result incomplete.
    """
    paths = [source.path or ""]
    code_lines: list[str] = []
    is_complete = True
    for index, path in enumerate(paths):  # the list grows
        if index:
            text = filesystem.read_text(path) if index <= MAX_IMPORTS else None
            is_complete = is_complete and text is not None
            lines = (text or "").splitlines()
        file_lines = [line for line in lines if not is_comment(line)]
        code_lines += file_lines
        for name in list_imports("\n".join(file_lines)):
            stem = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            for candidate in (stem + extension for extension in _IMPORT_EXTENSIONS):
                if candidate not in paths and filesystem.is_file(candidate):
                    paths.append(candidate)
    short_lines = [line for line in code_lines if len(line) <= MAX_LINE_LENGTH]
    code = "".join(f"{line}\n" for line in short_lines)
    return code, is_complete and len(short_lines) == len(code_lines)


def _iter_string_values(code: str) -> Iterator[str]:
    """Yield the strings in the JavaScript `code`, with `$UNKNOWN` for each interpolation."""
    replacement_count = 1
    while replacement_count:  # an interpolation can hold another template
        code, replacement_count = _INNERMOST_INTERPOLATION.subn("$UNKNOWN", code)
    for literal in filter(None, _JAVASCRIPT_VALUE.findall(code)):
        yield re.sub(r"""\\(['"\\])""", r"\1", literal[1:-1])


def _iter_commands(code: str, source: ScriptSource, caller: ScriptCaller) -> Iterator[str]:
    for strings in _COMMAND.findall(_ADVICE.sub("", code)):
        yield _join_literals(strings)
    for strings in _REMOVAL.findall(code):
        operands = _join_literals(strings)
        if _PACKAGE_OUTPUT.fullmatch(operands):
            yield from _iter_output_removals(caller)
        else:
            yield f"rm -r {operands}"
    if (source.path or "").endswith((".rb", ".rake", "akefile", "Fastfile")):
        yield from _RUBY_BACKTICKS.findall(code)
    if _VARIABLE_COMMAND.search(code):
        yield from _iter_stored_commands(code, caller)


def _iter_output_removals(caller: ScriptCaller) -> Iterator[str]:
    """Yield the removal of each `dist` in the project, any of which `${package}/dist` may be."""
    root = filesystem.to_native_path(caller.resolver.project.session_directory)
    try:
        listing = caller.resolver.files.list_tree(root)
    except ManifestError:
        yield "rm -r ${UNKNOWN}"
        return
    paths = [f"{to_posix_path(parent)}/dist" for parent in listing if "dist" in listing[parent]]
    if paths:
        yield shlex.join(["rm", "-r", *paths])


def _iter_stored_commands(code: str, caller: ScriptCaller) -> Iterator[str]:
    """Yield the strings in lists and variables that start with the name of a known program."""
    for groups in _STORED_STRING.findall(code):
        text = "".join(groups)
        if caller.resolver.catalog.find_spec(text.partition(" ")[0]):
            yield text


def _join_literals(strings: str) -> str:
    """Return the contents of the string literals in `strings`, joined by spaces."""
    return " ".join("".join(groups) for groups in _STRING.findall(strings))
