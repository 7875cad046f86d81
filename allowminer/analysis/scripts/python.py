"""Converts the result of the Python analyzer to `ScriptEffects`."""

import os
from urllib.parse import urlsplit

from allowminer.analysis import filesystem, python
from allowminer.analysis.interpreter.globbing import expand_glob, get_glob_root
from allowminer.analysis.interpreter.state import create_shell_state
from allowminer.analysis.python import result as python_result
from allowminer.analysis.python.imports import is_library_name
from allowminer.analysis.python.summaries import SourceLoader
from allowminer.analysis.rating import rate_path, rate_request
from allowminer.analysis.resolution.resolved_command import CodeDelegation
from allowminer.analysis.result import (
    UNKNOWN,
    WILDCARD_PLACEHOLDER,
    NetworkRequest,
    PathUse,
    ScriptEffects,
    ScriptSource,
    is_known,
    sanitize_for_parser,
)
from allowminer.analysis.scripts.caller import (
    ScriptCaller,
    analyze_as_top_level,
    analyze_project_script,
)
from allowminer.catalog.risk import (
    ANY_CODE,
    NO_SPEC,
    Rating,
    get_highest_risk,
    make_not_understood_rating,
    make_unresolved_rating,
)
from allowminer.heuristics.keywords import is_action_path, is_secret_name
from allowminer.path_utils import to_posix_path
lazy from allowminer.analysis.scripts.scratch_python import find_python_effect

PROGRAM_COST = 200  # analyzing one takes about as long as that many commands

_DANGER_RATINGS: dict[python_result.DestructiveKind, Rating] = {
    "removes_tree": Rating("dangerous", "deletes a folder"),
    "destroys_data": Rating("dangerous", "deletes data"),
    "kills_process": Rating("dangerous", "kills a process"),
    "publishes": Rating("external", "publishes or sends something"),
}
_SECRET_READ_RATING = Rating("dangerous", "may print secrets from the environment")
# A build script usually only passes the environment to the programs that it starts.
_ENVIRONMENT_READ_RATING = make_unresolved_rating("reads the environment, which may hold secrets")
_PUBLIC_VARIABLES = ("HOME", "PWD", "PATH", "USER", "TMPDIR", "CI", "VIRTUAL_ENV")
_FILE_CHANGE_RATING = Rating("dangerous", "changes files")


def analyze_python_text(
    text: str, arguments: tuple[str, ...], caller: ScriptCaller
) -> ScriptEffects:
    is_scratch = caller.builder.is_top_level
    source = text.replace(UNKNOWN, "UNKNOWN")
    texts = {python_result.INLINE_PATH: source}
    converter = _ResultConverter(caller, is_project_code=not is_scratch, texts=texts)
    effects = converter.convert_result(
        python.analyze_python_code(
            source, *converter.build_context(arguments), is_scratch=is_scratch
        )
    )
    if not is_known(text):
        effects.add_risk(make_unresolved_rating("runs Python of which a part is computed"))
    if caller.builder.is_top_level and effects.residual_risk.risk == "unknown":
        effects.add_unverified_risk(ANY_CODE._replace(reason=effects.residual_risk.reason))
    return effects


def analyze_python_file(
    path: str, text: str, code: CodeDelegation, caller: ScriptCaller
) -> ScriptEffects:
    is_new = bool(caller.builder.files.load_versions(path))
    is_project_code = caller.resolver.project.contains_path(path, "/") and not is_new
    converter = _ResultConverter(
        caller,
        is_project_code=is_project_code or not caller.builder.is_top_level,
        texts={path: text},
    )
    return converter.convert_result(
        python.analyze_python_file(
            filesystem.to_native_path(path),
            *converter.build_context(code.arguments),
            is_scratch=not converter.is_project_code,
        )
    )


def analyze_python_module(code: CodeDelegation, caller: ScriptCaller) -> ScriptEffects:
    converter = _ResultConverter(caller, is_project_code=True)
    result = python.analyze_python_module(code.subject, *converter.build_context(code.arguments))
    return converter.convert_result(result) if result else ScriptEffects(NO_SPEC)


class _ResultConverter:
    def __init__(
        self, caller: ScriptCaller, *, is_project_code: bool, texts: dict[str, str] | None = None
    ) -> None:
        self.caller = caller
        self.is_project_code = is_project_code
        self.texts = texts or {}
        self.new_texts: dict[str, str | None] = {}  # of the imported files that the call writes
        self.effects = ScriptEffects()

    def build_context(
        self, arguments: tuple[str, ...]
    ) -> tuple[str, python.ScriptArguments, SourceLoader, list[str]]:
        """Return the cwd, arguments, loader and search path for the Python analyzer."""
        caller, cwd = self.caller, filesystem.to_native_path(self.caller.call.cwd)
        known_arguments: list[str | None] = [word if is_known(word) else None for word in arguments]
        if WILDCARD_PLACEHOLDER in arguments:
            known_arguments[arguments.index(WILDCARD_PLACEHOLDER) :] = [None] * 4
        search_path = dict(caller.assignments).get("PYTHONPATH", "")
        directories = [os.path.join(cwd, part) for part in search_path.split(":") if part]
        return cwd, known_arguments, self._load_source, directories

    def _load_source(self, path: str) -> str | None:
        path = to_posix_path(os.path.normpath(path))
        if path in self.texts:
            return self.texts[path]
        if not self.caller.builder.files.load_versions(path):
            return python.read_source_file(filesystem.to_native_path(path))
        text, *other_texts = self.caller.builder.files.get_possible_texts(path, self.caller.state)
        if text is None or other_texts:
            self.effects.add_risk(Rating("unknown", "imports a file that the command changes"))
        written_texts = self.caller.builder.files.load_versions(path)
        if self._is_in_project(path) and not any(written_texts) and filesystem.is_file(path):
            return python.read_source_file(filesystem.to_native_path(path))  # before an edit
        self.new_texts[path] = None if other_texts else text
        return text

    def _is_in_project(self, path: str) -> bool:
        return self.caller.resolver.project.contains_path(path, "/")

    def _find_scratch_effect(self, result: python_result.PythonAnalysis) -> str | None:
        """Return the effect that excludes the program from `run-project-code`, or None."""
        if any(map(_may_shadow_library, self.caller.builder.files.contents)):
            return "may import a file that the command writes"
        texts: dict[str, str | None] = {}
        for path in (python_result.INLINE_PATH, *result.sources):
            normal_path = to_posix_path(os.path.normpath(path))
            if normal_path in self.texts:
                texts[path] = self.texts[normal_path]
            elif normal_path in self.new_texts:
                texts[path] = self.new_texts[normal_path]
            elif path in result.sources and not self._is_in_project(normal_path):
                texts[path] = python.read_source_file(path)
        return find_python_effect(result, texts, self.caller)

    def convert_result(self, result: python_result.PythonAnalysis) -> ScriptEffects:
        effects = self.effects
        self.caller.builder.budget.consume(PROGRAM_COST)
        effects.add_risk(*(_DANGER_RATINGS[danger.kind] for danger in result.destructive_calls))
        for unresolved in result.unresolved[:1]:
            reason = f"runs Python that is not understood ({unresolved.kind.replace('_', ' ')})"
            if all(item.kind == "too_large" for item in result.unresolved):
                effects.add_risk(make_not_understood_rating(reason))
            else:
                effects.add_risk(make_unresolved_rating(reason))
        effects.add_risk(*map(self._rate_variable, result.variables))
        if any(map(_may_shadow_library, self.caller.builder.files.contents)):
            effects.add_risk(Rating("unknown", "may import a file that the command writes"))
        for use in result.paths:
            self._add_path(use._replace(path=to_posix_path(use.path)))
        sources = [to_posix_path(path) for path in result.sources if os.path.isabs(path)]
        effects.paths += [PathUse(path, "/", "load") for path in sources]
        for contact in result.hosts:
            self._add_request(contact)
        for path_use in effects.paths:  # one of its commands may run a file that it writes
            if result.commands and path_use.access == "write":
                self.caller.builder.files.record_write(
                    path_use.text, None, recursive=path_use.recursive
                )
        for command in result.commands:
            self._add_command(command._replace(cwd=to_posix_path(command.cwd)))
        project = self.caller.resolver.project
        for path in effects.paths:
            program_rating = (
                _FILE_CHANGE_RATING if path.access == "remove" else effects.residual_risk
            )
            effects.rating = get_highest_risk(
                effects.rating, rate_path(path, program_rating, project)
            )
        effects.rating = get_highest_risk(effects.rating, *map(rate_request, effects.requests))
        if not self.is_project_code and not effects.residual_risk.is_safe:
            effects.set_scratch_effect(self._find_scratch_effect(result))
        return effects

    def _rate_variable(self, name: str) -> Rating | None:
        """Return the risk of reading the environment variable `name`."""
        is_top_level = self.caller.builder.is_top_level
        if name == "*" or is_secret_name(name):
            return _SECRET_READ_RATING if is_top_level else _ENVIRONMENT_READ_RATING
        is_public = name in _PUBLIC_VARIABLES or name in dict(self.caller.assignments)
        if is_top_level and not is_public:
            return _ENVIRONMENT_READ_RATING if self.is_project_code else _SECRET_READ_RATING
        return None

    def _add_path(self, use: python_result.PythonPathUse) -> None:
        paths, is_tree = self.effects.paths, use.extent == "tree"
        is_pattern = use.extent in ("glob", "tree") and any(
            character in use.path for character in "*?["
        )
        if not is_pattern and is_tree and use.access == "read":
            paths.append(PathUse(use.path, "/", "search"))
        elif not is_pattern:
            is_append, is_unread = use.extent == "end", use.extent == "unread"
            paths.append(PathUse(use.path, "/", use.access, is_tree, is_append, is_unread))
        elif use.access == "list":
            paths.append(PathUse(get_glob_root(use.path), "/", "list"))
        elif use.access != "read":
            paths.append(PathUse(get_glob_root(use.path), "/", use.access, recursive=True))
        else:
            paths.append(PathUse(get_glob_root(use.path), "/", "search"))
            paths += [PathUse(path, "/", "read") for path in _list_glob_candidates(use.path)]

    def _add_request(self, contact: python_result.HttpCall) -> None:
        try:
            url = urlsplit(contact.url)
        except ValueError:
            self.effects.add_risk(Rating("external", "contacts an address that is not plain"))
            return
        only_reads = contact.method in ("GET", "HEAD") and not is_action_path(url.path)
        request = NetworkRequest(
            url.hostname or "", contact.url, contact.method, contact.sends_data
        )
        self.effects.requests.append(request._replace(may_change=not only_reads))

    def _add_command(self, command: python_result.SubprocessCommand) -> None:
        caller = self.caller
        state = create_shell_state(command.cwd, caller.assignments)
        source = ScriptSource("inline", "python")
        if command.cwd != caller.call.cwd:
            self.effects.paths.append(PathUse(command.cwd, "/", "enter"))
        if self.is_project_code:
            self.effects.merge(analyze_project_script(command.text, state, source, caller))
        else:
            self.effects.merge(
                analyze_as_top_level(sanitize_for_parser(command.text), state, source, caller)
            )


def _may_shadow_library(path: str) -> bool:
    """Return whether `path` is named like a library, as `enum.py` is, which another may import."""
    *_, directory, file = path.split("/")
    if not file.endswith((".py", ".pyc", ".so")):
        return False
    return is_library_name(directory if file.startswith("__init__.") else file.partition(".")[0])


def _list_glob_candidates(pattern: str) -> list[str]:
    """Return the matches of `pattern` and a sample name. Any may be a secret or a link."""
    shallow = pattern.replace("/**/", "/")
    directory, _, name = shallow.rpartition("/")
    hidden = expand_glob(f"{directory}/.{name}", "/") if name.startswith("*") else []
    matches = [*(expand_glob(shallow, "/") or []), *(hidden or [])]
    return [*matches, os.path.join(get_glob_root(pattern), name.replace("*", "x"))]
