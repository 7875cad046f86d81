"""Abstract string construction from known parts."""

import re
import string
from collections.abc import Sequence

from allowminer.analysis.python import containers
from allowminer.analysis.python.program import CallHandler, Program
from allowminer.analysis.python.values import (
    DATA,
    MAX_TEXT_LENGTH,
    UNKNOWN_TEXT,
    Alternative,
    CallArguments,
    Constant,
    ContainerValue,
    Kind,
    Text,
    Value,
    as_text,
    concatenate_texts,
    make_constant,
    map_combinations,
    merge_values,
    to_value,
)

_COMPUTED_METHODS = frozenset(
    """lower upper strip lstrip rstrip removeprefix removesuffix replace split rsplit splitlines
    partition rpartition""".split()
)
METHODS = _COMPUTED_METHODS | {"format", "join"}


def concatenate_values(parts: Sequence[Value]) -> Value:
    """Return the concatenation of `parts`, each converted as by `str`."""
    texts = [frozenset(map(as_text, part)) for part in parts]
    return map_combinations(texts, lambda *combination: to_value(concatenate_texts(combination)))


def format_field(value: Value, specification: str | None) -> Value:
    """Return `value` formatted as an f-string field. `specification` is None if it is computed."""
    if specification == "":
        return value
    is_number = all(item is Kind.NUMBER or isinstance(item, Constant) for item in value)
    if is_number and specification and re.fullmatch(r"\d*(?:\.\d+)?[dfg]?", specification):
        return to_value(Kind.NUMBER)
    return DATA


def format_percent(template: Text, values: Value) -> Value:
    """Return `template % values`, which is only partly known unless every field is `%s`."""
    literals = template.value.split("%s")
    if template.certainty != "exact" or "%" in "".join(literals):
        return to_value(Text(template.value + UNKNOWN_TEXT.value, "partial"))
    results = []
    for item in values:
        fields: tuple[Value, ...] = (to_value(item),)
        if isinstance(item, ContainerValue) and item.site is None and item.is_ordered:  # a tuple
            fields = item.items
        if len(fields) != len(literals) - 1:
            fields = (DATA,) * (len(literals) - 1)
        parts = [make_constant(literals[0])]
        for field, literal in zip(fields, literals[1:], strict=True):
            parts += [field, make_constant(literal)]
        results.append(concatenate_values(parts))
    return merge_values(results)


def call_method(program: Program, text: Text, name: str, call: CallArguments) -> Value:
    if name == "format":
        return _handle_format(program, text, call)
    if name == "join":
        return _handle_join(program, text, call.get_argument(0))
    if text.certainty != "exact" or call.keywords or call.has_unpacked:
        return DATA
    return map_combinations(
        call.positional, lambda *operands: _evaluate_method(text.value, name, operands, call)
    )


def _evaluate_method(
    text: str, name: str, operands: Sequence[Alternative], call: CallArguments
) -> Value:
    arguments: list[object] = []
    for item in operands:
        if isinstance(item, Constant) or (isinstance(item, Text) and item.certainty == "exact"):
            arguments.append(item.value)
        else:
            return DATA
    if len(text) > MAX_TEXT_LENGTH or (
        name == "replace" and len(text) * len(repr(arguments)) > 10**7
    ):
        return DATA
    try:
        result = getattr(text, name)(*arguments)
    except TypeError, ValueError, OverflowError:
        return DATA
    if isinstance(result, str):
        return make_constant(result)
    return to_value(ContainerValue(call.site, tuple(map(make_constant, result)), is_ordered=True))


def _handle_join(program: Program, separator: Text, value: Value) -> Value:
    results = []
    for item in value:
        items = containers.get_ordered_items(program, item)
        if items is None:
            results.append(DATA)
            continue
        parts = [part for element in items for part in (to_value(separator), element)]
        results.append(concatenate_values(parts[1:]))
    return merge_values(results)


def _handle_format(program: Program, template: Text, call: CallArguments) -> Value:
    """Return the result of `template.format`.

    A field such as `{0.name}` is unresolved: it reads attributes, and so could reach the
    environment.
    """
    if template.certainty != "exact":
        return program.add_unresolved("unsupported", "format with a computed template")
    try:
        fields = list(string.Formatter().parse(template.value))
    except ValueError:
        return program.add_unresolved("unsupported", "format")
    parts = []
    position = 0
    for literal, name, specification, conversion in fields:
        parts.append(make_constant(literal))
        if name is None:
            continue
        if re.search(r"[.\[]", name) or re.search(r"\{[^}]*[.\[]", specification or ""):
            return program.add_unresolved("unsupported", "format with attributes")
        if not name:
            name = str(position)
            position += 1
        if name.isascii() and name.isdigit():
            value = call.get_argument(int(name[:9]))
        else:
            value = call.get_argument(None, name, default=DATA)
        if conversion:
            value = DATA
        parts.append(format_field(value, specification))
    if any("{" in (field[2] or "") for field in fields):  # a nested field shifts the positions
        return DATA
    return concatenate_values(parts)


def _handle_str(program: Program, call: CallArguments) -> Value:
    return concatenate_values([call.get_argument(0, "object", default=make_constant(""))])


HANDLERS: dict[str, CallHandler] = {"str": _handle_str}
