"""The risk of a file or text that is run, in whatever language."""

from typing import Literal

from allowminer.analysis import filesystem
from allowminer.analysis.interpreter.state import ARGUMENTS, create_shell_state, encode_list
from allowminer.analysis.resolution.resolved_command import CodeDelegation
from allowminer.analysis.result import ScriptEffects, ScriptSource, is_known, mask_placeholders
from allowminer.analysis.scripts.caller import (
    ScriptCaller,
    analyze_as_top_level,
    analyze_project_script,
)
from allowminer.catalog.risk import (
    ANY_CODE,
    Rating,
    make_not_understood_rating,
    make_unresolved_rating,
)
from allowminer.catalog.specs import CommandCatalog, Language
from allowminer.heuristics.keywords import (
    is_production_test,
    rate_subcommand_names,
    rate_unsafe_name,
)
from allowminer.shell.syntax import get_program_name
lazy from allowminer.analysis.scripts.python import (
    analyze_python_file,
    analyze_python_module,
    analyze_python_text,
)
lazy from allowminer.analysis.scripts.scratch_javascript import analyze_scratch_javascript
lazy from allowminer.analysis.scripts.source_scanner import scan_source_code

_BUILD_PROFILE_DIRECTORIES = ("target/release", ".build/release")
_JAVASCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")


def analyze_code(code: CodeDelegation, caller: ScriptCaller) -> ScriptEffects:
    if code.kind == "file":
        return _analyze_file(code, caller)
    if code.kind == "module":
        return analyze_python_module(code, caller)
    text = code.subject if code.kind == "text" else caller.stdin.text
    is_piped = code.kind == "stdin" and caller.stdin.piped_from
    if text is None or is_piped or (caller.builder.is_top_level and not is_known(text)):
        return ScriptEffects(ANY_CODE)
    if code.language == "shell":
        return _analyze_shell_text(text, code, caller)
    if code.language == "python":
        effects = analyze_python_text(text, code.arguments, caller)
    else:
        effects = ScriptEffects(ANY_CODE)
        # Node.js takes an option after the text as its own.
        if caller.builder.is_top_level and not any(word[:1] == "-" for word in code.arguments):
            effects = analyze_scratch_javascript(text, None, caller)
            effects.add_unverified_risk(ANY_CODE)
    if caller.call.has_unknown_cwd:
        effects.scratch_risk = None
    return effects


def _analyze_shell_text(text: str, code: CodeDelegation, caller: ScriptCaller) -> ScriptEffects:
    state = create_shell_state(caller.call.cwd, caller.assignments)
    source = ScriptSource("inline", caller.call.actions[0])
    if not caller.builder.is_top_level:
        state = state.set_variable(ARGUMENTS, encode_list(code.arguments[1:]))
        return analyze_project_script(text, state, source, caller)
    is_in_container = any(name.startswith("docker ") for name in caller.call.runners)
    if is_in_container and caller.builder.is_strict_mode():
        return ScriptEffects(ANY_CODE)  # `read-target` analyzes it apart from this machine's files
    if code.kind == "stdin":
        caller.builder.add_unresolved(
            "syntax", "a command could read the rest of the shell's input"
        )
    if caller.call.has_unknown_cwd:
        caller.builder.add_unresolved(
            "value", "the folder in which the shell text runs is not known"
        )
    return analyze_as_top_level(text, state, source, caller)


def _analyze_file(code: CodeDelegation, caller: ScriptCaller) -> ScriptEffects:
    project, call = caller.resolver.project, caller.call
    path = project.resolve_path(code.subject, call.cwd)
    name = mask_placeholders(code.subject.removeprefix("./"))
    effects = ScriptEffects()
    for text in caller.builder.files.get_possible_texts(path, caller.state):
        language = code.language or _detect_language(text or "", path, caller.resolver.catalog)
        if text is None or language == "other":
            effects.merge(_analyze_unsupported_file(name, path, text, caller))
        elif language == "python":
            effects.merge(analyze_python_file(path, text, code, caller))
        else:
            effects.merge(_analyze_shell_file(path, text, code, caller))
    if call.has_unknown_cwd:
        effects.add_risk(make_unresolved_rating(f"runs {name} from a folder that is not known"))
    if effects.residual_risk.is_safe:
        if is_production_test(name):
            effects.add_risk(rate_unsafe_name(name))
    else:  # names count only for what is not known
        directory, _, file = name.rpartition("/")
        effects.add_risk(rate_unsafe_name(file))
        if not directory.endswith(_BUILD_PROFILE_DIRECTORIES):
            effects.add_risk(rate_unsafe_name(get_program_name(directory)))
        if call.in_script:
            effects.add_risk(rate_subcommand_names(("", *code.arguments), in_script=True))
    return effects


def _analyze_unsupported_file(
    name: str, path: str, text: str | None, caller: ScriptCaller
) -> ScriptEffects:
    effects = scan_source_code((text or "").splitlines(), ScriptSource("file", name, path), caller)
    if text is not None and _is_scratch_javascript(path, caller):
        effects.merge(analyze_scratch_javascript(text, path, caller))
    effects.add_unverified_risk(make_unresolved_rating(f"runs {name}, which cannot be read"))
    if text is None and filesystem.is_oversized_text(path):
        effects.add_risk(make_not_understood_rating(f"runs {name}, which is too large to read"))
    return effects


def _is_scratch_javascript(path: str, caller: ScriptCaller) -> bool:
    """Return whether a JavaScript runtime runs `path`, a file that is not the project's own."""
    runners = map(caller.resolver.catalog.find_spec, caller.call.runners[-1:])
    if not any(runner and runner.category == "node" for runner in runners):
        return False
    is_new = any(caller.builder.files.load_versions(path))
    is_scratch = is_new or not caller.resolver.project.contains_path(path, "/")
    return is_scratch and caller.builder.is_top_level and path.endswith(_JAVASCRIPT_SUFFIXES)


def _analyze_shell_file(
    path: str, text: str, code: CodeDelegation, caller: ScriptCaller
) -> ScriptEffects:
    source = ScriptSource("file", code.subject, path)
    state = create_shell_state(caller.call.cwd, caller.assignments)
    is_project_code = caller.resolver.project.contains_path(path, "/")
    if caller.builder.is_top_level and (
        not is_project_code or caller.builder.files.load_versions(path)
    ):
        for position, argument in enumerate(code.arguments, 1):
            state = state.set_variable(str(position), argument)
        return analyze_as_top_level(text, state, source, caller)
    state = state.set_variable("0", path).set_variable("BASH_SOURCE", path)
    state = state.set_variable(ARGUMENTS, encode_list(code.arguments))
    effects = analyze_project_script(text, state, source, caller)
    rating = Rating("project", f"runs the project's own {source.name}")
    if not effects.rating.is_safe:
        reason = f"runs {source.name}, which {effects.rating.reason}"
        rating = effects.rating._replace(reason=reason, example="")
    if rating.is_partial_check:  # only a build tool's task can be one
        rating = rating._replace(confidence="unresolved")
    effects.rating = effects.residual_risk = rating
    return effects


def _detect_language(text: str, path: str, catalog: CommandCatalog) -> Language | Literal["other"]:
    """Return the language of an executable file. A shell runs one without a shebang itself."""
    interpreter = filesystem.parse_shebang(text)
    if interpreter is None:
        if path.endswith(".sh") or "." not in get_program_name(path):
            return "shell"
        return "other"
    spec = catalog.find_spec(interpreter.rstrip("0123456789."))
    return (spec and spec.language) or "other"
