"""Rates inline and scratch Python, given that the project's modules and dependencies may run."""

import ast
import glob
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping

from allowminer.analysis import filesystem
from allowminer.analysis.python import files, members
from allowminer.analysis.python.imports import parse_source
from allowminer.analysis.python.result import PythonAnalysis, UnresolvedConstruct
from allowminer.analysis.scripts.caller import ScriptCaller
from allowminer.heuristics import code_effects
from allowminer.lazy_regex import compile_lazily
from allowminer.redaction.names import is_credential_name

# The modules of the standard library that may be imported besides those that the reader knows.
_STANDARD_MODULES = frozenset(
    """array builtins cmath concurrent.futures contextvars dis enum gc graphlib importlib.resources
    importlib.util inspect locale mimetypes numbers pickle pkgutil queue reprlib resource threading
    tokenize tracemalloc unittest unittest.mock weakref""".split()
)
_EXCLUDED_MODULES = ("subprocess", "urllib.request", "py_compile")
# A member of these has an effect unless the reader knows it.
_SYSTEM_MODULES = ("os.", "shutil.", "pathlib.", "io.", "tempfile.", "zipfile.", "urllib.")
_FILE_METHODS = ("read_text", "read_bytes", "rename", "move", "move_into", "copy_into")
_CODE_LOADERS = frozenset(
    """eval __import__ import_module resolve_name spec_from_file_location SourceFileLoader
    walk_packages breakpoint call_command run_path run_module globals locals system""".split()
)
_CONTAINER_METHODS = frozenset("insert update remove clear".split())
_CONTAINER_TYPES = frozenset("dict list set sorted Counter defaultdict deque OrderedDict".split())
_EXEMPT_ATTRIBUTE = compile_lazily(
    r"sys\.path\.(?:insert|remove)|sys\.std(?:out|err)\.flush|(?:\w+\.)?random\.seed"
    r"|platform\.(?:system|release)|(?:np|numpy|torch)\.(?:prod|insert|delete)|model\.eval"
)
_ACCEPTABLE_UNSUPPORTED_SUBJECT = compile_lazily(
    r"setting |__|a class with|import \*|format|agg|apply|transform|type$"
)
_NON_DESTRUCTIVE_WRITES = ("mkdir", "makedirs", "tempfile", "copy", "replace")
_MANIFESTS = (
    *"pyproject.toml setup.py setup.cfg Pipfile *.lock environment.y*ml".split(),
    *("*requirements*.txt", "requirements/*.txt"),
)
_DISTRIBUTION_BY_MODULE = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv",
    "fitz": "pymupdf",
    "jwt": "pyjwt",
    "mpl_toolkits": "matplotlib",
    "rest_framework": "djangorestframework",
    "skimage": "scikit_image",
    "sklearn": "scikit_learn",
}


def find_python_effect(
    result: PythonAnalysis, texts: Mapping[str, str | None], caller: ScriptCaller
) -> str | None:
    """Return an effect of a scratch program that `run-project-code` excludes, or None.

    `texts` has the source of each module that is not the project's own, by its path.
    """
    for call in result.destructive_calls:
        return f"reaches `{call.subject}`, which may delete or publish something"
    if any(use.access == "remove" for use in result.paths):
        return "deletes a file"
    if result.commands:
        return "starts a process"
    if result.hosts:
        return "sends a request"
    for name in filter(is_credential_name, result.variables):
        return f"reaches code that reads {name}, which it may print"
    for path, construct in result.unresolved_by_module:
        is_in_project = bool(path) and caller.resolver.project.contains_path(path, "/")
        is_project_module = is_in_project and path not in texts
        if not _is_acceptable_construct(construct, is_project_module=is_project_module):
            kind = construct.kind.replace("_", " ")
            return f"has a part that is not understood ({kind}: {construct.subject})"
    local_names = {
        name for path in result.sources for name in re.split(r"[/\\]", path.removesuffix(".py"))
    }
    for path, text in texts.items():
        tree = None if text is None else parse_source(text, path)
        if not tree:
            return "cannot be read"
        for effect in _TreeScanner(tree).iter_effects(
            lambda name: name in local_names or _is_dependency(name, caller)
        ):
            return effect
    return None


def _is_acceptable_construct(construct: UnresolvedConstruct, *, is_project_module: bool) -> bool:
    """Return whether `construct` is only a use of code that the reader does not follow."""
    kind, subject = construct
    if kind in ("unknown_command", "unknown_host", "shadowed_module"):
        return False
    if kind == "unknown_write":
        return is_project_module and subject in _NON_DESTRUCTIVE_WRITES
    if is_project_module:
        return True
    if kind == "unknown_module":
        return subject != "sys.path" and " " not in subject
    if kind == "unknown_name":
        is_file_access = subject.rpartition(".")[2] in _FILE_METHODS
        return not is_file_access and not subject.startswith((*_SYSTEM_MODULES, "getattr"))
    if kind == "passed_on":
        is_capability = subject in members.HANDLERS or subject in files.PATH_METHODS
        return subject == "type" or not is_capability
    return kind == "unsupported" and bool(_ACCEPTABLE_UNSUPPORTED_SUBJECT.match(subject))


def _is_dependency(name: str, caller: ScriptCaller) -> bool:
    """Return whether the project has, declares or has installed the top-level module `name`."""
    return caller.resolver.files.get_or_compute(
        ("Python dependency", name, caller.call.cwd), lambda: _search_dependency(name, caller)
    )


def _search_dependency(name: str, caller: ScriptCaller) -> bool:
    project = caller.resolver.project
    distribution = _DISTRIBUTION_BY_MODULE.get(name, name).replace("_", "[-_.]")
    declaration = re.compile(rf"(?im)(?:^|[\"' -])(?:py)?{distribution}(?![a-z])")
    directories = [project.session_directory]
    directory = caller.call.cwd
    while project.get_relative_path(directory) is not None and directory != "/":
        directories.append(directory)
        directory = os.path.dirname(directory)
    for root in map(filesystem.to_native_path, dict.fromkeys(directories)):
        locations = ("", "*/", "*/src/", ".venv/lib/*/site-packages/", "venv/lib/*/site-packages/")
        for location in locations:
            if any(glob.glob(f"{location}{name}{end}", root_dir=root) for end in (".py", "/*.py")):
                return True
        for pattern in (*_MANIFESTS, "*/pyproject.toml", "*/requirements*.txt"):
            for path in glob.glob(pattern, root_dir=root):
                if declaration.search(filesystem.read_text(path, root) or ""):
                    return True
    return False


class _TreeScanner:
    """Searches the names and strings of one module, whether or not its code is reached."""

    def __init__(self, tree: ast.Module) -> None:
        self._nodes = list(ast.walk(tree))
        self._parents = {
            child: node for node in self._nodes for child in ast.iter_child_nodes(node)
        }
        self._imported_names: dict[str, str] = {}  # the original name of each alias
        self._local_names: set[str] = set()
        self._non_containers: set[str] = set()
        for node in self._nodes:
            match node:
                case ast.alias(name=name):
                    self._imported_names[node.asname or name] = name
                    self._non_containers.add(node.asname or name)
                case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                    self._local_names.add(name)
                    if not _assigns_container(self._parents[node]):
                        self._non_containers.add(name)
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                    self._local_names.add(name)

    def iter_effects(self, is_available: Callable[[str], bool]) -> Iterator[str]:
        """Yield the visible effects. `is_available` tells the top-level modules of the project."""
        for node in self._nodes:
            for module in _list_imported_modules(node):
                if not _is_permitted_module(module, is_available):
                    yield f"imports `{module}`"
            if effect := self._find_effect(node):
                yield effect

    def _find_effect(self, node: ast.AST) -> str | None:
        match node:
            case ast.alias(name=name) if self._is_exposing_import(node):
                return f"may print the secret in `{name}`"
            case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                return next(filter(None, map(_find_name_effect, name.split("."))), None)
            case ast.Name(id=name) if name in self._imported_names:
                return self._find_settings_effect(node, self._imported_names[name])
            case ast.Name(id=name) if name not in self._local_names:
                return _find_name_effect(name) or self._find_settings_effect(node, name)
            case ast.Attribute(attr=name) if code_effects.is_acting_method(
                _get_name(node.value), name
            ):
                return f"uses `{name}`, which may change or start something"
            case ast.Attribute(attr=name) if not self._is_exempt_attribute(node):
                return _find_name_effect(name) or self._find_settings_effect(node, name)
            case ast.Constant(value=str(text)) if not self._is_printed(node):
                return code_effects.find_string_effect(text)
        return None

    def _is_exposing_import(self, node: ast.alias) -> bool:
        """Return whether `node` takes a value that may be a secret from a module of settings."""
        module = getattr(self._parents[node], "module", None) or ""
        if not code_effects.is_settings_name(module) or code_effects.is_settings_name(node.name):
            return False
        return node.name == "*" or code_effects.may_expose_settings(node.name)

    def _is_printed(self, node: ast.AST) -> bool:
        """Return whether the string `node` is only a part of an argument of `print`."""
        parent = self._parents[node]
        if isinstance(parent, ast.JoinedStr):
            parent = self._parents[parent]
        return isinstance(parent, ast.Call) and getattr(parent.func, "id", "") == "print"

    def _is_exempt_attribute(self, node: ast.Attribute) -> bool:
        match node, self._parents[node]:
            case ast.Attribute(value=ast.Name(id=name)), _ if node.attr in _CONTAINER_METHODS:
                return name in self._local_names and name not in self._non_containers
            case ast.Attribute(attr="apply"), ast.Call(args=[ast.Lambda()]):
                return True
            case ast.Attribute(attr="drop"), ast.Call(keywords=[ast.keyword(arg="columns")]):
                return True
            case ast.Attribute(attr="invoke"), ast.Call(args=[_, ast.List(words)], keywords=[]):
                return self._is_cli_runner(node.value) and all(map(_is_safe_argument, words))
        names = []
        owner: ast.expr = node
        while isinstance(owner, ast.Attribute):
            names.append(owner.attr)
            owner = owner.value
        names.append(getattr(owner, "id", "?"))
        return bool(_EXEMPT_ATTRIBUTE.fullmatch(".".join(reversed(names))))

    def _is_cli_runner(self, node: ast.expr) -> bool:
        """Return whether `node` is a `CliRunner()` of Click or Typer, or a variable for one."""
        values: list[ast.AST | None] = [node]
        if isinstance(node, ast.Name):
            values = [
                getattr(self._parents[other], "value", None)
                for other in self._nodes
                if isinstance(other, ast.Name | ast.arg)
                and getattr(other, "id", getattr(other, "arg", None)) == node.id
                and not isinstance(getattr(other, "ctx", None), ast.Load)
            ]
        return bool(values) and all(
            isinstance(value, ast.Call) and _get_name(value) == "CliRunner" for value in values
        )

    def _find_settings_effect(self, node: ast.AST, name: str) -> str | None:
        """Return an effect if `node` is a settings object, unless one named field of it is used."""
        if not code_effects.is_settings_name(name) or name == "basicConfig":
            return None
        parent = self._parents[node]
        if isinstance(parent, ast.Call) and parent.func is node:
            if parent.keywords and re.fullmatch(r"[A-Z]\w*Config", name):  # built from arguments
                return None
            parent = self._parents[parent]
        match parent:
            case ast.Attribute(attr=field) | ast.Subscript(slice=ast.Constant(value=str(field))):
                if not code_effects.may_expose_settings(field):
                    return None
        return f"may print the secrets in `{name}`"


def _find_name_effect(name: str) -> str | None:
    effect = "runs other code" if name in _CODE_LOADERS else code_effects.find_name_effect(name)
    return effect and f"uses `{name}`, which is named like something that {effect}"


def _is_safe_argument(node: ast.expr) -> bool:
    """Return whether `node` is a literal subcommand or option, named like no action and no file."""
    match node:
        case ast.Constant(value=str(word)) if re.fullmatch(r"[\w-]+", word):
            return not code_effects.is_risky_argument(word)
    return False


def _get_name(node: ast.expr) -> str:
    """Return the last identifier of a name, an attribute or a call, or an empty string."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call():
            return _get_name(node.func)
    return ""


def _assigns_container(node: ast.AST) -> bool:
    """Return whether `node` assigns a new builtin container."""
    match node:
        case ast.Assign(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return name in _CONTAINER_TYPES
        case ast.Assign(value=value):
            return isinstance(value, ast.List | ast.Dict | ast.Set | ast.ListComp | ast.DictComp)
    return False


def _list_imported_modules(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and not node.level:
        is_package = node.module in ("urllib", "concurrent")
        return [
            f"{node.module}.{alias.name}" if is_package else node.module or ""
            for alias in node.names
        ]
    return []


def _is_permitted_module(module: str, is_available: Callable[[str], bool]) -> bool:
    root_name = module.partition(".")[0]
    if module in _EXCLUDED_MODULES or code_effects.is_client_package(root_name):
        return False
    if root_name in sys.stdlib_module_names:
        return module in members.MODULES or module in _STANDARD_MODULES
    return root_name in members.MODULES or is_available(root_name)
