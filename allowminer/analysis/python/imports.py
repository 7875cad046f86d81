"""Import resolution: to a project module, which is analyzed too, or to a library."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from allowminer.analysis.python import members, pure_allowlist
from allowminer.analysis.python.program import Program
from allowminer.analysis.python.result import INLINE_PATH
from allowminer.analysis.python.values import (
    EMPTY,
    Alternative,
    Library,
    ProjectModule,
    ScopeId,
    Value,
    merge_values,
    to_value,
)
from allowminer.lazy_regex import compile_lazily

MAX_CHARACTERS = 500_000
MAX_SOURCES = 100
MAX_CACHED_FILES = 128
# The limits for a program that also imports a library which is not known.
MAX_SOURCES_IF_UNKNOWN = 12
MAX_DEPTH_IF_UNKNOWN = 3

type ModuleRunner = Callable[[Program, ProjectModule, ast.Module], None]

# Importing one of these opens a browser or a window, or runs tests.
_SIDE_EFFECT_MODULES = frozenset("antigravity idlelib test turtle turtledemo".split())
_LIBRARY_NAMES = (sys.stdlib_module_names - _SIDE_EFFECT_MODULES) | {
    name.partition(".")[0] for name in members.MODULES
}
# The analyzed program may run on an older Python, whose standard library still imports these.
_REMOVED_MODULES = frozenset(
    """aifc asynchat asyncore audioop cgi cgitb chunk crypt distutils imghdr imp lib2to3 mailcap
    nntplib pipes smtpd sndhdr sre_compile sre_constants sre_parse sunau telnetlib uu""".split()
)
_ENCODING = compile_lazily(r"(?:.*\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_SUPPORTED_ENCODINGS = ("utf-8", "utf8", "ascii")


def parse_module(program: Program, source: str | None, name: str) -> ast.Module | None:
    if source is None:
        program.add_unresolved("unreadable", name)
        return None
    if len(source) > MAX_CHARACTERS:
        program.add_unresolved("too_large", name)
        return None
    if "# /// script" in source:  # such a header makes `uv run` and `pipx run` install packages
        program.add_unresolved("unknown_module", "the packages that its header lists")
    tree = program.query(parse_source, source, name)
    if tree is None:
        program.add_unresolved("unreadable", name)
    return tree


def parse_source(source: str, path: str) -> ast.Module | None:
    """Return the syntax tree of `source`, or None. Summaries need the same nodes for one file."""
    if path == INLINE_PATH:
        return _parse_inline_code(source)
    return _parse_file(source, path)


@lru_cache(MAX_CACHED_FILES)
def _parse_file(source: str, path: str) -> ast.Module | None:
    return _parse_text(source)


@lru_cache(1)  # the scanner of scratch code needs it next
def _parse_inline_code(source: str) -> ast.Module | None:
    return _parse_text(source)


def _parse_text(source: str) -> ast.Module | None:
    source = source.removeprefix("\ufeff")
    encoding = "coding" in source and _ENCODING.match(source.replace("\r", "\n"))
    if encoding and encoding[1].lower() not in _SUPPORTED_ENCODINGS:
        return None
    if re.search("[\x00-\x05]", source):  # the analyzer's placeholders for unknown text
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def run_file(program: Program, module: ProjectModule, run_module: ModuleRunner) -> None:
    if not _mark_imported(program, module):
        return
    if not _is_within_import_limits(program):
        program.module_stack.append(module)
        program.add_unresolved("too_large", "not all of the modules that it imports were read")
        program.module_stack.pop()
        return
    program.effects.sources.add(module.path)
    if program.mark_visited("source", module.path):
        _add_to_counter(program, "source count", 1)
    tree = parse_module(program, program.load_source(module.path), module.path)
    if tree:
        _add_to_counter(program, "import depth", 1)
        program.run_step((module, tree), partial(run_module, program, module, tree))
        _add_to_counter(program, "import depth", -1)


def _mark_imported(program: Program, module: ProjectModule) -> bool:
    """Mark `module` as imported, and return whether it was not before."""
    if not program.mark_visited("imported", module):
        return False
    directory = get_package_directory(module)
    if directory is not None:
        packages = program.get_pass_state("packages", directory) or EMPTY
        program.set_pass_state(packages | {module}, "packages", directory)
    return True


def _get_counter(program: Program, name: str) -> int:
    return program.get_pass_state(name) or 0


def _add_to_counter(program: Program, name: str, amount: int) -> None:
    program.set_pass_state(_get_counter(program, name) + amount, name)


def _is_within_import_limits(program: Program) -> bool:
    source_count = _get_counter(program, "source count")
    if not program.uses_unknown_module:
        return source_count < MAX_SOURCES
    return (
        source_count < MAX_SOURCES_IF_UNKNOWN
        and _get_counter(program, "import depth") < MAX_DEPTH_IF_UNKNOWN
    )


def iter_bindings(
    program: Program,
    node: ast.Import | ast.ImportFrom,
    importer: ProjectModule,
    run_module: ModuleRunner,
) -> Iterator[tuple[str, Value]]:
    """Yield each name that the import statement `node` binds, with its value."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            chain = _import_module(program, alias.name, run_module)
            if any(map(_is_namespace_package, chain[-1])):  # an installed package would come first
                program.add_unresolved("unknown_module", alias.name)
            if alias.asname:
                yield alias.asname, chain[-1]
            else:
                yield alias.name.partition(".")[0], chain[0]
        return
    if node.level:
        owner = _import_relative(program, node, importer, run_module)
    else:
        owner = _import_module(program, node.module or "", run_module)[-1]
    for alias in node.names:
        if alias.name == "*":
            program.add_unresolved("unsupported", "import *")
            yield members.STAR_IMPORTS, owner
        else:
            yield alias.asname or alias.name, _import_member(program, owner, alias.name, run_module)


def _is_namespace_package(item: Alternative) -> bool:
    return isinstance(item, ProjectModule) and not item.path.endswith(".py")


def _import_member(program: Program, owner: Value, name: str, run_module: ModuleRunner) -> Value:
    for module in owner:
        if isinstance(module, ProjectModule):
            _import_submodule(program, module, name, run_module)
    return members.resolve_attribute(program, owner, name)


def _import_module(program: Program, dotted_name: str, run_module: ModuleRunner) -> list[Value]:
    """Import `dotted_name`, and return the value of each of its prefixes."""
    root_name, *submodule_names = dotted_name.split(".")
    candidates = [
        find_module(program, directory, root_name, root_name)
        for directory in program.module_directories
    ]
    modules = [module for module in candidates if module]
    if root_name in _LIBRARY_NAMES:
        # A directory without `__init__.py` counts only if nothing else has its name.
        modules = [module for module in modules if module.path.endswith(".py")]
        if modules:
            program.add_unresolved("shadowed_module", root_name)
    elif not modules and program.is_scratch:
        modules = _find_installed_project_modules(program, root_name)
    if not modules:
        return _import_library(program, dotted_name)
    chain = [
        merge_values(to_value(_load_module(program, module, run_module)) for module in modules)
    ]
    for name in submodule_names:
        chain.append(_import_submodules(program, chain[-1], name, run_module))
    return chain


def _find_installed_project_modules(program: Program, name: str) -> list[ProjectModule]:
    """Return the modules that `name` probably is, if the project is installed as editable."""
    cwd = program.working_directories[0]
    candidates = [
        find_module(program, path, name, name) for path in (cwd, os.path.join(cwd, "src"))
    ]
    modules = [module for module in candidates if module and module.path.endswith(".py")]
    if modules:
        program.add_unresolved("unknown_module", name)
    return modules


def _import_submodules(
    program: Program, packages: Value, name: str, run_module: ModuleRunner
) -> Value:
    modules = [item for item in packages if isinstance(item, ProjectModule)]
    submodules = merge_values(
        _import_submodule(program, module, name, run_module) for module in modules
    )
    return submodules or program.add_unresolved("unknown_module", name)


def _import_library(program: Program, dotted_name: str) -> list[Value]:
    parts = dotted_name.split(".")
    if dotted_name not in members.MODULES and dotted_name not in _LIBRARY_NAMES:
        program.add_unresolved("unknown_module", dotted_name)
    if parts[0] not in pure_allowlist.SIMPLE_MODULES:
        program.store_flag("module that is not simple")
    for directory in program.module_directories:
        if program.mark_visited("listed", directory):
            for name in program.query(_list_shadowing_names, directory):
                program.add_unresolved("shadowed_module", name)
    return [to_value(Library(".".join(parts[: count + 1]))) for count in range(len(parts))]


def _list_shadowing_names(directory: str) -> list[str]:
    """Return each name in `directory` that shadows a library module, as `types.py` does.

    Any library may import that module indirectly.
    """
    try:
        names = os.listdir(directory)
    except OSError, ValueError:
        return []
    return [
        name
        for name in filter(is_library_name, names)
        if name.endswith((".py", ".pyc", ".so", ".pyd"))
        or os.path.isfile(os.path.join(directory, name, "__init__.py"))
    ]


def is_library_name(file_name: str) -> bool:
    name = file_name.partition(".")[0]
    return name in _LIBRARY_NAMES or name in _REMOVED_MODULES


def _import_relative(
    program: Program, node: ast.ImportFrom, importer: ProjectModule, run_module: ModuleRunner
) -> Value:
    directory = importer.path
    for _ in range(node.level):
        directory = os.path.dirname(directory)
    packages = program.get_pass_state("packages", directory)
    if not packages:
        return program.add_unresolved("unknown_module", "." * node.level + (node.module or ""))
    value: Value = packages
    for name in filter(None, (node.module or "").split(".")):
        value = _import_submodules(program, value, name, run_module)
    return value


def find_module(
    program: Program, directory: str, name: str, full_name: str
) -> ProjectModule | None:
    base = os.path.join(directory, name)
    for path in (os.path.join(base, "__init__.py"), f"{base}.py"):
        if program.query(os.path.lexists, path) or program.load_source(path) is not None:
            return ProjectModule(full_name, path)
    if program.query(os.path.isdir, base):
        return ProjectModule(full_name, base)
    return None


def get_package_directory(module: ProjectModule) -> str | None:
    if os.path.basename(module.path) == "__init__.py":
        return os.path.dirname(module.path)
    if module.path.endswith(".py"):
        return None
    return module.path


def _load_module(
    program: Program, module: ProjectModule, run_module: ModuleRunner
) -> ProjectModule:
    if module.path.endswith(".py"):
        run_file(program, module, run_module)
    else:
        _mark_imported(program, module)
    return module


def _import_submodule(
    program: Program, package: ProjectModule, name: str, run_module: ModuleRunner
) -> Value:
    directory = get_package_directory(package)
    module = directory and find_module(program, directory, name, f"{package.name}.{name}")
    if not module:
        return EMPTY
    value = to_value(_load_module(program, module, run_module))
    program.store_value(value, ScopeId(package), name)
    program.store_shared_value(value, ScopeId(package), name)
    return value


def run_as_main(program: Program, dotted_name: str, run_module: ModuleRunner) -> None:
    """Analyze the module `dotted_name` as `python -m` runs it."""
    package, _, name = dotted_name.rpartition(".")
    directories: list[str | None] = list(program.module_directories)
    if package:
        owners = _import_module(program, package, run_module)[-1]
        directories = [
            get_package_directory(item) for item in owners if isinstance(item, ProjectModule)
        ]
    modules = [
        find_module(program, directory, name, "__main__") for directory in filter(None, directories)
    ]
    if not any(modules):
        program.add_unresolved("unknown_module", dotted_name)
    for module in filter(None, modules):
        if get_package_directory(module):
            run_as_main(program, f"{dotted_name}.__main__", run_module)
        else:
            run_file(program, module, run_module)
