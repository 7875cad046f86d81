"""Methods of a value of unknown type that are pure only with certain arguments."""

import ast

from allowminer.analysis.python import files, pure_allowlist
from allowminer.analysis.python.program import Program
from allowminer.analysis.python.result import DestructiveCall
from allowminer.analysis.python.values import (
    DATA,
    NONE,
    CallArguments,
    ContainerValue,
    Kind,
    Text,
    Value,
    to_value,
)

_PATH_METHODS = ("replace", "rename", "copy")
_DISPATCH_METHODS = ("agg", "aggregate", "apply", "transform")
_SAVE_METHODS = ("save", "to_csv", "to_json", "to_string", "to_markdown")
_TARGET_KEYWORDS = ("fp", "path_or_buf", "buf")
_SAVE_KEYWORDS = "format header indent index optimize orient quality sep".split()

METHODS = frozenset([*_PATH_METHODS, *_DISPATCH_METHODS, *_SAVE_METHODS, "drop"])


def call_method(program: Program, name: str, call: CallArguments) -> Value:
    if name in _DISPATCH_METHODS:
        _check_method_names(program, name, call)
        return DATA
    if name in _PATH_METHODS:
        _check_path_overload(program, name, call)
    elif name in _SAVE_METHODS:
        _record_save(program, name, call)
    elif not call.values:  # pandas' `drop` takes arguments, and MongoDB's takes none
        program.effects.destructive_calls.add(DestructiveCall("destroys_data", name))
    return program.mark_escaped(*call.values)


def _check_path_overload(program: Program, name: str, call: CallArguments) -> None:
    """Record an unknown write if `call` may be unary, like `Path.replace` but not `str.replace`."""
    may_be_unary = len(call.positional) == 1 or (call.has_unpacked and len(call.positional) < 2)
    if may_be_unary or "target" in call.keywords:
        program.add_unresolved("unknown_write", name)


def _record_save(program: Program, name: str, call: CallArguments) -> None:
    target = call.get_argument(0, *_TARGET_KEYWORDS)
    if name == "save" or target != NONE:
        files.record_library_path(program, target, "write")
    if call.keywords.keys() - {*_TARGET_KEYWORDS, *_SAVE_KEYWORDS} or len(call.positional) > 2:
        program.add_unresolved("unsupported", name)


def _check_method_names(program: Program, name: str, call: CallArguments) -> None:
    """Record as unresolved each argument that may name a method outside the allowlist.

    pandas dispatches on any method name here, as in `table.agg("to_csv", path)`.
    """
    if call.has_unpacked:
        program.add_unresolved("unsupported", name)
    pending_items = [item for value in call.values for item in value]
    while pending_items:
        item = pending_items.pop()
        if isinstance(item, ContainerValue) and _is_immutable_argument(item, call):
            program.mark_escaped(*(item.keys or ()))
            pending_items += [element for value in item.items for element in value]
        elif isinstance(item, ContainerValue) or item is Kind.DATA:
            program.add_unresolved("unsupported", name)
        elif isinstance(item, Text) and item.value not in pure_allowlist.ATTRIBUTES:
            program.add_unresolved("unknown_name", item.value)
        else:
            program.mark_escaped(to_value(item))


def _is_immutable_argument(container: ContainerValue, call: CallArguments) -> bool:
    """Return whether `container` is a tuple or a literal in `call`, which no other code mutates."""
    if container.site is None:
        return True
    if not isinstance(call.site, ast.Call):
        return False
    nodes = list(ast.walk(call.site))
    return container.site in nodes and not any(isinstance(node, ast.NamedExpr) for node in nodes)
