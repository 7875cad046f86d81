"""Rates inline and scratch JavaScript, given that the project's modules and dependencies may run.

The text is searched and not parsed, so a word counts in a string or a comment too.
"""

import posixpath
import re

from allowminer.analysis import filesystem
from allowminer.analysis.result import Access, PathUse, ScriptEffects, ScriptSource, is_known
from allowminer.analysis.scripts.caller import ScriptCaller
from allowminer.analysis.scripts.source_scanner import scan_source_code
from allowminer.heuristics import code_effects
from allowminer.lazy_regex import compile_lazily

_STANDARD_MODULES = frozenset(
    """assert assert/strict buffer crypto events fs fs/promises module os path perf_hooks
    querystring readline stream string_decoder timers/promises url util zlib""".split()
)
_MODULE_SUFFIXES = ("", ".js", ".ts", ".mjs", ".cjs", ".tsx", ".json", "/index.js", "/index.ts")
_LITERAL = r"""(?P<quote>['"`])(?P<text>[^'"`$\\\n]*)(?P=quote)"""
_IMPORT = compile_lazily(
    rf"(?:\b(?:require(?:\.resolve)?|import)\s*\(\s*(?=\S+\s*\))|\b(?:from|import)\s*(?=['\"])){_LITERAL}"
    r"(?!\s*\+)"
)
_FILE_CALL = compile_lazily(
    rf"\b(?P<function>readFile|writeFile|appendFile|readdir|mkdir|exists|stat)(?:Sync)?\(\s*(?:{_LITERAL}|0)"
    r"(?=\s*[,)])"
)
_ACCESS_BY_FUNCTION: dict[str, Access] = {
    "readFile": "read",
    **dict.fromkeys(("readdir", "exists", "stat"), "list"),
}
# These are removed before the search, which would take them for effects.
_EXEMPT_CODE = compile_lazily(
    r"process\.std(?:out|err)\.write|process\.env\.NODE_ENV\b|\.push\(|/[a-z]*\.exec\("
    r"|\bimport\.meta\b|\bexport (?=const|function|default|async|class|\{)|\bexports\b"
    # An import under the function's own name, whose calls are then checked.
    r"|(?<=[{,])\s*(?:(?:read|write|append)File(?:Sync)?|createRequire)(?=\s*[,}])"
    r"(?=[\w\s,]*\}\s*(?:from\b|=\s*require))"
    r"|\b(?:const|let) require = createRequire\b"
    # A component of a parsed literal is no address.
    r"""|\bnew URL\((['"])[\w:/.?&=%#-]*\1\)\.(?:pathname|search|searchParams|hash|protocol)\b"""
)
# What is left of these after the calls with a literal path have been removed.
_UNRESOLVED_NAME = compile_lazily(
    r"(?:(?:read|append|copy|load|output)(?:File|J(?:son|SON))|open|openAsBlob|cp|copy|[fl]ch(?:mod|own)"
    r"|rename|move|link|mkdir|mkdtemp|l?utimes|[fl]truncate|emptyDir|toFile)(?:Sync)?"
    r"|(?:create|File)?ReadStream|Utf8Stream|createRequire|_load|_compile"
    r"|require|eval|Function|Worker|Bun|Deno|getBuiltinModule|binding|dlopen|chdir|loadEnvFile"
    r"|XMLHttpRequest|EventSource|env|report|globalThis|global"
    # Inline code has every built-in module as a variable.
    r"|child_process|cluster|dgram|dns|https?|http2|inspector|net|repl|sqlite|tls|v8|vm|worker_threads"
)
_UNRESOLVED_SYNTAX = compile_lazily(
    r"\bimport\s*\(|\b(?:from|import)\s*['\"]|\$\s*[`(]|\\u|\bfs\s*\["
    r"|\bprocess\b(?!\s*\.)"
    r"""|\bflag['"]?\s*:\s*['"`]w"""  # this option makes a read or an append truncate the file
)
_STRING = compile_lazily(r"""(?=(['"`])((?:(?!\1).)*)\1)""", re.DOTALL)  # at every quote
_METHOD_CALL = compile_lazily(r"\b(\w+)(?:\(\))?\s*\.(?=(\w+)\()")
_IDENTIFIER = compile_lazily(r"[A-Za-z_]\w*")


def analyze_scratch_javascript(text: str, path: str | None, caller: ScriptCaller) -> ScriptEffects:
    """Return the paths and the `scratch_risk` of `text`. `path` is None for inline code."""
    effects = ScriptEffects()
    cwd = caller.call.cwd
    directory = posixpath.dirname(path) if path else cwd
    effect = None
    for match in _IMPORT.finditer(text):
        effect = effect or _check_import(match["text"], directory, effects, caller)
    for match in _FILE_CALL.finditer(text):
        if match["text"] is not None:
            access = _ACCESS_BY_FUNCTION.get(match["function"], "write")
            is_append = match["function"] in ("appendFile", "mkdir")
            effects.paths.append(PathUse(match["text"], cwd, access, is_append=is_append))
    remainder = _FILE_CALL.sub("(", _IMPORT.sub(" ", _EXEMPT_CODE.sub(" ", text)))
    if not is_known(text):
        effect = "has a part that is computed"
    effects.set_scratch_effect(effect or _find_effect(remainder, caller))
    return effects


def _find_effect(code: str, caller: ScriptCaller) -> str | None:
    """Return the first visible effect in `code`, or None."""
    if _UNRESOLVED_SYNTAX.search(code):
        return "has a part that is not understood"
    for match in _IDENTIFIER.finditer(code):
        name = match[0]
        if _UNRESOLVED_NAME.fullmatch(name) or code_effects.is_write_name(name):
            return f"uses `{name}` in a way that is not understood"
        if effect := code_effects.find_name_effect(name.removesuffix("Sync")):
            return f"uses `{name}`, which is named like something that {effect}"
        if code_effects.is_settings_name(name) and not _is_field_access(code, match.end()):
            return f"may print the secrets in `{name}`"
    for owner, method in _METHOD_CALL.findall(code):
        if code_effects.is_acting_method(owner, method):
            return f"uses `{method}`, which may change or start something"
    for _, text in _STRING.findall(code):
        if effect := code_effects.find_string_effect(text):
            return effect
        if "\n" not in text and filesystem.is_file(text, caller.call.cwd):
            return f"passes {text} to a function that may read or replace it"
    return None


def _is_field_access(code: str, index: int) -> bool:
    """Return whether the name that ends at `index` is only bound, or has one field read."""
    field = re.match(r"(?:\(\))?\??\.(\w+)|\s*=(?!=)|[\w\s,]*\}\s*(?:=|;|\n)(?!>)", code[index:])
    return bool(field and not code_effects.may_expose_settings(field[1] or ""))


def _check_import(
    name: str, directory: str, effects: ScriptEffects, caller: ScriptCaller
) -> str | None:
    """Return why the module `name` may not be imported from `directory`, or None."""
    if name.removeprefix("node:") in _STANDARD_MODULES:
        return None
    refusal = f"imports `{name}`"
    parts = re.split(r"[/.]", name if name[:1] != "/" else posixpath.basename(name))
    if any(map(code_effects.find_name_effect, filter(None, parts))):
        return refusal
    if not name.startswith((".", "/")):
        package = "/".join(name.split("/")[: 1 + name.startswith("@")])
        is_declared = caller.resolver.manifests.has_dependency(package, caller.call.cwd)
        return None if is_declared and not code_effects.is_client_package(package) else refusal
    if any(code_effects.is_settings_name(part) or part in ("scripts", "bin") for part in parts):
        return refusal
    stem = posixpath.normpath(posixpath.join(directory, name))
    candidates = [stem + suffix for suffix in _MODULE_SUFFIXES] + [stem.removesuffix(".js") + ".ts"]
    written_files = caller.builder.files
    paths = [
        path for path in candidates if filesystem.is_file(path) or written_files.load_versions(path)
    ]
    for path in paths:
        effects.paths.append(PathUse(path, "/", "read"))
        if path.endswith(".json"):
            continue
        is_new = any(written_files.load_versions(path)) or not filesystem.is_file(path)
        if is_new or not caller.resolver.project.contains_path(path, "/"):
            return refusal
        effects.paths.append(PathUse(path, "/", "load"))
        lines = (filesystem.read_text(path) or "").splitlines()
        rating = scan_source_code(lines, ScriptSource("file", name, path), caller).rating
        if not rating.is_safe:
            return rating.reason
    return None if paths else refusal
