"""`+`, `/`, `%`, slices and the other operators."""

import ast

from allowminer.analysis.python import containers, paths, strings
from allowminer.analysis.python.program import Program
from allowminer.analysis.python.values import (
    DATA,
    MAX_ALTERNATIVES,
    NUMBER,
    Alternative,
    Constant,
    ContainerValue,
    Kind,
    PathObject,
    Text,
    Value,
    make_constant,
    merge_values,
    to_value,
)


def apply_binary(
    program: Program, left: Value, operator: ast.operator, right: Value, site: ast.AST
) -> Value:
    if len(left) * len(right) > MAX_ALTERNATIVES:
        return program.mark_escaped(left, right)
    return merge_values(
        _apply_to_pair(program, left_item, operator, right_item, site)
        for left_item in left
        for right_item in right
    )


def _apply_to_pair(
    program: Program, left: Alternative, operator: ast.operator, right: Alternative, site: ast.AST
) -> Value:
    match left, operator, right:
        case Text(), ast.Add(), Text():
            return strings.concatenate_values([to_value(left), to_value(right)])
        case (Text(), ast.Add(), Kind.DATA) | (Kind.DATA, ast.Add(), Text()):
            return strings.concatenate_values([to_value(left), to_value(right)])
        case Text(), ast.Mod(), _:
            return strings.format_percent(left, to_value(right))
        case PathObject(), ast.Div(), Text() | PathObject():
            return paths.to_path_objects(paths.join_values([to_value(left), to_value(right)]))
        case ContainerValue(keys=None), ast.Add(), ContainerValue(keys=None):
            return containers.concatenate_containers(program, left, right, site)
    if _is_number(left) and _is_number(right):
        return NUMBER
    return program.mark_escaped(to_value(left), to_value(right))


def _is_number(item: Alternative) -> bool:
    if isinstance(item, Constant):
        return isinstance(item.value, int | float)
    return item is Kind.NUMBER


def apply_unary(program: Program, operator: ast.unaryop, value: Value) -> Value:
    if isinstance(operator, ast.Not):
        return DATA
    match operator, list(value):
        case ast.USub(), [Constant(value=int(number))]:
            return make_constant(-number)
    if all(map(_is_number, value)):
        return NUMBER
    return program.mark_escaped(value)


def slice_value(program: Program, owner: Value, bounds: slice | None, site: ast.AST) -> Value:
    """Return `owner[bounds]`. `bounds` is None if it is unknown."""
    results = []
    for item in owner:
        if isinstance(item, ContainerValue):
            results.append(containers.slice_container(program, item, bounds, site))
        elif isinstance(item, Text) and item.certainty == "exact" and bounds:
            results.append(make_constant(item.value[bounds]))
        else:
            results.append(program.mark_escaped(to_value(item)))
    return merge_values(results)
