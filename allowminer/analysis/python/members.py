"""Attribute resolution, and calls to library functions and methods."""

from allowminer.analysis.python import (
    command_line,
    containers,
    data_methods,
    external_effects,
    files,
    paths,
    pure_allowlist,
    strings,
)
from allowminer.analysis.python.program import CallHandler, Program
from allowminer.analysis.python.values import (
    DATA,
    EMPTY,
    NONE,
    UNKNOWN_TEXT,
    Alternative,
    CallArguments,
    ContainerValue,
    Kind,
    Library,
    Method,
    PathObject,
    ProjectModule,
    ScopeId,
    Text,
    Value,
    as_path,
    get_exact_texts,
    make_constant,
    merge_values,
    to_value,
)
lazy from allowminer.analysis.python.destructive_calls import record_destructive_calls
lazy from allowminer.analysis.python.library_paths import record_library_paths

STAR_IMPORTS = "*"  # the variable that holds the modules named by a module's `import *`
_UNKNOWN_OWNER = "?."
_METADATA_ATTRIBUTES = ("__name__", "__qualname__", "__doc__", "__version__", "__file__")
_SAFE_LOADERS = frozenset(Library(f"yaml.{name}") for name in ("SafeLoader", "CSafeLoader"))
_XML_METHODS = frozenset("getroot find findall findtext iter iterfind".split())


def resolve_attribute(program: Program, value: Value, name: str) -> Value:
    if program.is_scratch:
        program.store_flag("used", name)
    return merge_values([_resolve_attribute(program, item, name) for item in value])


def _resolve_attribute(program: Program, item: Alternative, name: str) -> Value:
    if name in _METADATA_ATTRIBUTES:
        return DATA
    if name == "__class__":
        return to_value(Kind.TYPE)
    program.count_visit()
    match item:
        case Library() if item.name.startswith(_UNKNOWN_OWNER):
            return _record_unknown_attribute(program, name)
        case Library():
            return resolve_library_member(program, f"{item.name}.{name}")
        case ProjectModule():
            value = program.load_value(ScopeId(item), name) - to_value(Kind.UNBOUND)
            value = value or find_star_import(program, item, name)
            return value or _record_unknown_attribute(program, name)
        case PathObject(text) if name in paths.PROPERTIES:
            return paths.get_property(text, name)
        case Kind.PARSED_ARGUMENTS if not name.startswith("_"):
            return command_line.get_option_value(program, name)
    if name in _get_method_names(item):
        return to_value(Method(item, name))
    program.mark_escaped(to_value(item))
    return _resolve_data_attribute(program, name)


def find_star_import(program: Program, importer: ProjectModule, name: str) -> Value:
    """Return what `name` is in the project modules that `importer` reaches through `import *`."""
    modules = [importer]
    for module in modules:
        owners = program.load_value(ScopeId(module), STAR_IMPORTS)
        modules += [item for item in owners - set(modules) if isinstance(item, ProjectModule)]
    values = (program.load_value(ScopeId(module), name) for module in modules[1:])
    return merge_values(values) - to_value(Kind.UNBOUND)


def _get_method_names(item: Alternative) -> frozenset[str]:
    match item:
        case Text(certainty="exact" | "glob"):
            return strings.METHODS
        case PathObject():
            return paths.METHODS | files.PATH_METHODS
        case ContainerValue():
            return containers.METHODS
        case Kind.XML_TREE:
            return _XML_METHODS
        case Kind.ARGUMENT_PARSER:
            return command_line.PARSER_METHODS
    return frozenset()


def _resolve_data_attribute(program: Program, name: str) -> Value:
    if name == "type":
        program.store_flag("type attribute")
    if name in pure_allowlist.ATTRIBUTES:
        return DATA
    if name in data_methods.METHODS:
        return to_value(Method(Kind.DATA, name))
    if name in files.PATH_METHODS:
        return to_value(Method(PathObject(UNKNOWN_TEXT), name))
    if _is_user_defined_attribute(program, name):
        return DATA
    return _record_unknown_attribute(program, name)


def _record_unknown_attribute(program: Program, name: str) -> Value:
    """Record `name` as unresolved. The result keeps `name`, to detect a destructive call."""
    program.add_unresolved("unknown_name", name)
    return to_value(Library(_UNKNOWN_OWNER + name))


def _is_user_defined_attribute(program: Program, name: str) -> bool:
    if not program.load_value("attribute", name) or program.load_value("module that is not simple"):
        return False
    if name in pure_allowlist.RESERVED_ATTRIBUTES:
        return False
    return is_assignable(name) and not name.startswith(pure_allowlist.RESERVED_PREFIXES)


def is_assignable(name: str) -> bool:
    """Return whether the attribute `name` is public. A private one could mutate a tracked path."""
    return not name.startswith("_")


def resolve_library_member(program: Program, name: str) -> Value:
    """Return the value of the builtin or library member with the dotted `name`."""
    owner, _, member_name = name.rpartition(".")
    if name == "sys.argv":
        return to_value(program.argv)
    if name == "os.sep":
        return make_constant("/")
    if name == "os.devnull":
        return make_constant("/dev/null")
    if name in HANDLERS or name in MODULES or pure_allowlist.is_pure(name):
        return to_value(Library(name))
    if Library(name) in _SAFE_LOADERS | command_line.FORMATTERS:
        return to_value(Library(name))
    if pure_allowlist.is_pure(owner):
        return _resolve_data_attribute(program, member_name)
    return _record_unknown_attribute(program, name)


def call_library(program: Program, name: str, call: CallArguments) -> Value:
    if name in HANDLERS:
        return HANDLERS[name](program, call)
    if not pure_allowlist.is_pure(name):
        record_destructive_calls(program, name, call)
        if program.is_scratch:
            record_library_paths(program, name.rpartition(".")[2], call)
        program.add_unresolved("unknown_name", name.removeprefix(_UNKNOWN_OWNER))
    if name == "collections.namedtuple":
        _define_fields(program, call.get_argument(1, "field_names"))
    if name == "types.SimpleNamespace":
        for field in call.keywords:
            program.store_flag("attribute", field)
    return program.mark_escaped(*call.values)


def _define_fields(program: Program, fields: Value) -> None:
    lists = frozenset(item for item in fields if isinstance(item, ContainerValue))
    for item in (fields - lists) | containers.merge_items(program, lists):
        for name in as_path(item).value.replace(",", " ").split():
            program.store_flag("attribute", name)


def call_method(program: Program, method: Method, call: CallArguments) -> Value:
    match method.owner:
        case Text() as text:
            return strings.call_method(program, text, method.name, call)
        case PathObject(text) if method.name in paths.METHODS:
            return paths.call_method(program, text, method.name, call)
        case PathObject(text):
            return files.call_path_method(program, text, method.name, call)
        case ContainerValue() as container:
            return containers.call_method(program, container, method.name, call)
        case Kind.ARGUMENT_PARSER:
            return command_line.call_parser_method(program, method.name, call)
        case Kind.DATA:
            return data_methods.call_method(program, method.name, call)
    return program.mark_escaped(*call.values)


def _handle_getattr(program: Program, call: CallArguments) -> Value:
    names = get_exact_texts(call.get_argument(1))
    if names is None:
        return program.add_unresolved("unknown_name", "getattr with a computed name")
    attribute_values = [resolve_attribute(program, call.get_argument(0), name) for name in names]
    return merge_values([*attribute_values, call.get_argument(2, default=EMPTY)])


def _handle_yaml_load(program: Program, call: CallArguments) -> Value:
    if not call.get_argument(1, "Loader") <= _SAFE_LOADERS:
        program.add_unresolved("unsupported", "yaml.load, which can run code")
    return program.mark_escaped(call.get_argument(0, "stream"))


def _handle_logging_config(program: Program, call: CallArguments) -> Value:
    if call.has_unpacked or call.keywords.keys() - {"level", "format", "datefmt", "stream"}:
        program.add_unresolved("unsupported", "logging.basicConfig")
    return program.mark_escaped(*call.values)


def _handle_sys_path_insert(program: Program, call: CallArguments) -> Value:
    for text in map(as_path, merge_values(call.positional[-1:]) or DATA):
        if text.certainty != "exact" or call.has_unpacked:
            return program.add_unresolved("unknown_module", "sys.path")
        for directory in paths.join_values(
            [merge_values(map(make_constant, program.working_directories)), to_value(text)]
        ):
            program.store_value(to_value(directory), "module directories")
    return NONE


HANDLERS: dict[str, CallHandler] = {
    **containers.HANDLERS,
    **strings.HANDLERS,
    **paths.HANDLERS,
    **files.HANDLERS,
    **external_effects.HANDLERS,
    **command_line.HANDLERS,
    **dict.fromkeys(("yaml.load", "yaml.load_all"), _handle_yaml_load),
    **dict.fromkeys(("sys.path.insert", "sys.path.append"), _handle_sys_path_insert),
    "getattr": _handle_getattr,
    "logging.basicConfig": _handle_logging_config,
}


def _list_dotted_prefixes(name: str) -> list[str]:
    owner = name.rpartition(".")[0]
    return [owner, *_list_dotted_prefixes(owner)] if owner else []


# Every dotted name that leads to a known function: `os`, `os.path`, `sys.path` and so on.
MODULES = pure_allowlist.MODULES.union(
    *map(_list_dotted_prefixes, [*HANDLERS, *pure_allowlist.MODULES])
)
