"""Dispatch of a call to a user-defined function, or to the handler of a library function."""

import ast
from functools import partial

from allowminer.analysis.python import containers, members
from allowminer.analysis.python.program import Program
from allowminer.analysis.python.result import INLINE_PATH
from allowminer.analysis.python.scopes import Scope
from allowminer.analysis.python.statements import StatementInterpreter
from allowminer.analysis.python.values import (
    DATA,
    NONE,
    CallArguments,
    Function,
    Library,
    Method,
    ScopeId,
    Value,
    merge_values,
    to_value,
)
lazy from allowminer.analysis.python.library_paths import record_library_paths


def dispatch_call(program: Program, callee: Value, call: CallArguments) -> Value:
    results = []
    for item in callee:
        match item:
            case Function():
                results.append(_call_function(program, item, call))
            case Library(name):
                results.append(members.call_library(program, name, call))
            case Method():
                results.append(members.call_method(program, item, call))
            case _:
                _record_method_paths(program, call)
                results.append(program.mark_escaped(to_value(item), *call.values))
    return merge_values(results)


def _record_method_paths(program: Program, call: CallArguments) -> None:
    """Record the paths of a method such as `write`, whose owner may be from an unknown library."""
    match call.site:
        case ast.Call(func=ast.Attribute(attr="write" | "load" | "read" as name)):
            if program.is_scratch and program.load_value("unknown module"):
                record_library_paths(program, name, call)


def _call_function(program: Program, function: Function, call: CallArguments) -> Value:
    """Return the result of `call`. Each pass analyzes `function` once for the same arguments."""
    key = (function, call.positional, tuple(call.keywords.items()), call.has_unpacked)
    result: Value | None = program.get_pass_state("result", key)
    if result is not None:
        return result
    if program.get_pass_state("running", function):
        # A recursive function is analyzed once more, with unknown arguments.
        program.store_flag("recursive", function)
        return program.mark_escaped(*call.values)
    # The summary of the outermost call covers nested ones, and no other program shares inline code.
    if program.call_depth or function.outer.module.path == INLINE_PATH:
        result = _run_function(program, function, call)
    else:
        result = program.run_step(key, partial(_run_function, program, function, call))
    program.set_pass_state(result, "result", key)
    if program.load_value("recursive", function):
        program.mark_escaped(result, to_value(function))
    return result


def _run_function(program: Program, function: Function, call: CallArguments) -> Value:
    node = function.node
    scope = Scope(program, ScopeId(function.outer.module, node, function.outer))
    _bind_parameters(scope, node.args, call)
    interpreter = StatementInterpreter(scope)
    program.set_pass_state(True, "running", function)
    program.call_depth += 1
    program.module_stack.append(function.outer.module)
    if isinstance(node, ast.Lambda):
        result = interpreter.evaluate(node.body)
    else:
        interpreter.run_body(node.body)
        if not isinstance(node.body[-1], ast.Return | ast.Raise):
            interpreter.return_values.append(NONE)
        result = merge_values(interpreter.return_values)
    program.set_pass_state(None, "running", function)
    program.call_depth -= 1
    program.module_stack.pop()
    if isinstance(node, ast.AsyncFunctionDef) or interpreter.has_yielded:
        result = program.mark_escaped(result)
    return result


def _bind_parameters(scope: Scope, parameters: ast.arguments, call: CallArguments) -> None:
    program = scope.program
    positional = [*parameters.posonlyargs, *parameters.args]
    for position, parameter in enumerate(positional):
        default = program.load_value("default", parameter)
        names = [parameter.arg]
        if parameter in parameters.posonlyargs:
            names = []
        scope.set_variable(parameter.arg, call.get_argument(position, *names, default=default))
    for parameter in parameters.kwonlyargs:
        default = program.load_value("default", parameter)
        scope.set_variable(parameter.arg, call.get_argument(None, parameter.arg, default=default))
    if parameters.vararg:
        extra_arguments = call.positional[len(positional) :]
        items = containers.make_tuple(*extra_arguments)
        if call.has_unpacked:
            items = containers.make_container(
                parameters.vararg, merge_values([*extra_arguments, DATA])
            )
        scope.set_variable(parameters.vararg.arg, items)
    if parameters.kwarg:
        scope.set_variable(parameters.kwarg.arg, program.mark_escaped(*call.keywords.values()))
