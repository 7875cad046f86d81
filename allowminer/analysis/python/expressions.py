"""Abstract evaluation of expressions, which also records their effects."""

import ast
from collections.abc import Sequence

from allowminer.analysis.python import containers, external_effects, members, operators, strings
from allowminer.analysis.python.scopes import UNBOUND, Scope
from allowminer.analysis.python.values import (
    DATA,
    EMPTY,
    NUMBER,
    CallArguments,
    Constant,
    ContainerValue,
    Function,
    Kind,
    Library,
    ScopeId,
    Value,
    make_constant,
    merge_values,
    to_value,
)

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_ENVIRONMENT = to_value(Library("os.environ"))


class ExpressionEvaluator:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.program = scope.program
        self.has_yielded = False

    def evaluate(self, node: ast.expr) -> Value:
        value = self._evaluate_receiver(node)
        if value >= _ENVIRONMENT:  # used as a whole, it may be printed
            external_effects.record_variable_read(self.program, DATA)
        return value

    def _evaluate_receiver(self, node: ast.expr) -> Value:
        """Return the value of `node`, of which the caller uses only one attribute or item."""
        program = self.program
        program.count_visit()
        match node:
            case ast.Constant():
                return make_constant(node.value)
            case ast.Name():
                return self.scope.get_variable(node.id)
            case ast.Attribute():
                return self._evaluate_attribute(node)
            case ast.Call():
                return program.call_value(self.evaluate(node.func), self._evaluate_arguments(node))
            case ast.Subscript():
                return self._evaluate_subscript(node)
            case ast.JoinedStr():
                return strings.concatenate_values([self.evaluate(part) for part in node.values])
            case ast.FormattedValue():
                return self._evaluate_format_field(node)
            case ast.TemplateStr() | ast.Interpolation():  # a template holds the values themselves
                return self._evaluate_children(node)
            case ast.List() | ast.Tuple() | ast.Set():
                return self._evaluate_sequence(node)
            case ast.Dict():
                return self._evaluate_dict(node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._evaluate_comprehension(node)
            case ast.BinOp():
                left = self.evaluate(node.left)
                return operators.apply_binary(
                    program, left, node.op, self.evaluate(node.right), node
                )
            case ast.UnaryOp():
                return operators.apply_unary(program, node.op, self.evaluate(node.operand))
            case ast.BoolOp():
                return merge_values([self.evaluate(operand) for operand in node.values])
            case ast.IfExp():
                self.evaluate(node.test)
                return merge_values([self.evaluate(node.body), self.evaluate(node.orelse)])
            case ast.Compare():
                return self._evaluate_comparison(node)
            case ast.Lambda():
                return self.make_function(node)
            case ast.NamedExpr():
                return self._evaluate_named_expression(node)
            case ast.Await():
                return program.mark_escaped(self.evaluate(node.value))
            case ast.Yield() | ast.YieldFrom() | ast.Slice() | ast.Starred():
                self.has_yielded |= isinstance(node, ast.Yield | ast.YieldFrom)
                return self._evaluate_children(node)
        return program.add_unresolved("unsupported", type(node).__name__)

    def _evaluate_children(self, node: ast.expr) -> Value:
        """Evaluate the subexpressions of `node`, mark them escaped, and return `DATA`."""
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        return self.program.mark_escaped(*map(self.evaluate, parts))

    def _evaluate_attribute(self, node: ast.Attribute) -> Value:
        owner = self._evaluate_receiver(node.value)
        match node.value:
            case ast.Call(func=ast.Name(id="super"), args=[]) if node.attr == "__init__":
                if self.scope.get_variable("super") == to_value(Library("super")):
                    return DATA
        return members.resolve_attribute(self.program, owner, node.attr)

    def _evaluate_arguments(self, node: ast.Call) -> CallArguments:
        positional, unpacked = self._expand_starred(node.args)
        has_unpacked = unpacked is not None
        self.program.mark_escaped(unpacked or EMPTY)
        keywords = {}
        for keyword in node.keywords:
            if keyword.arg:
                keywords[keyword.arg] = self.evaluate(keyword.value)
            else:
                has_unpacked = True
                self.program.mark_escaped(self.evaluate(keyword.value))
        return CallArguments(node, tuple(positional), keywords, has_unpacked)

    def _expand_starred(self, nodes: Sequence[ast.expr]) -> tuple[list[Value], Value | None]:
        """Return the items at known positions, and the union of any others or None.

        Positions are unknown from the first `*x` of unknown length onwards.
        """
        positioned: list[Value] = []
        unpositioned: list[Value] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                (unpositioned or positioned).append(self.evaluate(node))
                continue
            value = self.evaluate(node.value)
            lists = [containers.get_ordered_items(self.program, item) for item in value]
            if len(lists) == 1 and lists[0] is not None and not unpositioned:
                positioned += lists[0]
            else:
                unpositioned.append(containers.merge_items(self.program, value))
        if not unpositioned:
            return positioned, None
        return positioned, merge_values(unpositioned)

    def _evaluate_sequence(self, node: ast.List | ast.Tuple | ast.Set) -> Value:
        items, unpacked = self._expand_starred(node.elts)
        if unpacked is not None:
            return to_value(ContainerValue(node, (*items, unpacked)))
        if isinstance(node, ast.Tuple):
            return containers.make_tuple(*items)
        return to_value(ContainerValue(node, tuple(items), is_ordered=isinstance(node, ast.List)))

    def _evaluate_dict(self, node: ast.Dict) -> Value:
        keys = []
        items = []
        for key, item in zip(node.keys, node.values, strict=True):
            if key is None:  # `**other`
                keys.append(DATA)
                items.append(self.program.mark_escaped(self.evaluate(item)))
            else:
                keys.append(self.evaluate(key))
                items.append(self.evaluate(item))
        return to_value(ContainerValue(node, tuple(items), keys=tuple(keys)))

    def _evaluate_format_field(self, node: ast.FormattedValue) -> Value:
        value = self.evaluate(node.value)
        specification: str | None = ""
        if node.format_spec:
            self.evaluate(node.format_spec)
            specification = None
            match node.format_spec:
                case ast.JoinedStr(values=[ast.Constant(value=str(text))]):
                    specification = text
        if node.conversion not in (-1, ord("s")):
            return DATA
        return strings.format_field(value, specification)

    def _evaluate_subscript(self, node: ast.Subscript) -> Value:
        owner = self._evaluate_receiver(node.value)
        if owner == _ENVIRONMENT:
            return external_effects.record_variable_read(self.program, self.evaluate(node.slice))
        if isinstance(node.slice, ast.Slice):
            return operators.slice_value(
                self.program, owner, self._evaluate_slice(node.slice), node
            )
        index = self.evaluate(node.slice)
        results = []
        for item in owner:
            if isinstance(item, ContainerValue):
                results.append(containers.get_item(self.program, item, index))
            else:
                results.append(self.program.mark_escaped(to_value(item), index))
        return merge_values(results)

    def _evaluate_slice(self, node: ast.Slice) -> slice | None:
        bounds = []
        for part in (node.lower, node.upper, node.step):
            value = make_constant(None)
            if part:
                value = self.evaluate(part)
            self.program.mark_escaped(value)
            match list(value):
                case [Constant(value=int() | None as bound)]:
                    bounds.append(bound)
        if len(bounds) != 3 or bounds[2] == 0:
            return None
        return slice(*bounds)

    def _evaluate_comparison(self, node: ast.Compare) -> Value:
        for operand in (node.left, *node.comparators):
            self._evaluate_receiver(operand)
        return DATA

    def _evaluate_named_expression(self, node: ast.NamedExpr) -> Value:
        """Assign the value of `node` and return it.

        The variable also keeps its old values, because `a or (x := b)` may skip the assignment.
        """
        value = self.evaluate(node.value)
        name = node.target.id
        scope = self.scope
        if isinstance(scope.id.node, Comprehension):
            outer = scope.id.outer
            while outer:
                scope.set_shared_variable(outer, name, value)
                outer = outer.outer
        else:
            scope.set_variable(name, merge_values([scope.variables.get(name, UNBOUND), value]))
        return value

    def make_function(self, node: FunctionNode) -> Value:
        arguments = node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        for parameter, default in defaults:
            if default:
                self.program.store_value(self.evaluate(default), "default", parameter)
        return to_value(Function(node, self._get_enclosing_scope_id()))

    def _get_enclosing_scope_id(self) -> ScopeId:
        """Return the nearest non-class scope: methods and comprehensions see no class variables."""
        scope_id = self.scope.id
        while isinstance(scope_id.node, ast.ClassDef) and scope_id.outer:
            scope_id = scope_id.outer
        return scope_id

    def open_inner_scope(self, node: ast.AST, *, runs_inline: bool) -> Scope:
        scope_id = ScopeId(self.scope.id.module, node, self._get_enclosing_scope_id())
        if runs_inline and not isinstance(self.scope.id.node, ast.ClassDef):
            return Scope(self.program, scope_id, self.scope)
        return Scope(self.program, scope_id)

    def _evaluate_comprehension(self, node: Comprehension) -> Value:
        inner = ExpressionEvaluator(
            self.open_inner_scope(node, runs_inline=not isinstance(node, ast.GeneratorExp))
        )
        evaluator = self  # the first `for` is evaluated outside
        for clause in node.generators:
            items = containers.merge_items(self.program, evaluator.evaluate(clause.iter))
            inner.assign_target(clause.target, items)
            evaluator = inner
            for condition in clause.ifs:
                inner.evaluate(condition)
        # An iteration of an inner `for` sees the assignments of the previous iteration.
        names = [name for name, _ in inner.scope.assignments]
        for name, value in inner.scope.assignments:
            if names.count(name) > 1:
                inner.scope.set_shared_variable(inner.scope.id, name, value)
        if isinstance(node, ast.DictComp):
            key = inner.evaluate(node.key)
            if node.value is None:  # `{**other for other in mappings}`
                return to_value(
                    ContainerValue(node, (self.program.mark_escaped(key),), keys=(DATA,))
                )
            return to_value(ContainerValue(node, (inner.evaluate(node.value),), keys=(key,)))
        elements, unpacked = inner._expand_starred([node.elt])
        return containers.make_container(node, merge_values([*elements, unpacked or EMPTY]))

    def assign_target(self, target: ast.expr, value: Value) -> None:
        program = self.program
        match target:
            case ast.Name():
                self.scope.set_variable(target.id, value)
            case ast.Tuple() | ast.List():
                self._assign_unpacked(target.elts, value)
            case ast.Subscript():
                self._assign_item(target, value)
            case ast.Attribute():
                if self.evaluate(target.value) - DATA or not members.is_assignable(target.attr):
                    program.add_unresolved("unsupported", f"setting {target.attr}")
                program.store_flag("attribute", target.attr)
                program.mark_escaped(value)
            case _:
                program.add_unresolved("unsupported", type(target).__name__)

    def _assign_unpacked(self, targets: list[ast.expr], value: Value) -> None:
        if not any(isinstance(target, ast.Starred) for target in targets):
            parts = containers.unpack_value(self.program, value, len(targets))
            for target, part in zip(targets, parts, strict=True):
                self.assign_target(target, part)
            return
        items = containers.merge_items(self.program, value)
        for target in targets:
            if isinstance(target, ast.Starred):
                self.assign_target(target.value, containers.make_container(target, items))
            else:
                self.assign_target(target, items)

    def _assign_item(self, target: ast.Subscript, value: Value) -> None:
        owner = self._evaluate_receiver(target.value)
        index = self.evaluate(target.slice)
        self.program.mark_escaped(index)
        if isinstance(target.slice, ast.Slice):
            value = containers.merge_items(self.program, value)
        elif Kind.DATA in index:  # it may be a slice
            value = self.program.mark_escaped(value)
        for item in owner:
            if isinstance(item, ContainerValue):
                containers.add_item(self.program, item, value or NUMBER)
                if item.keys is not None:
                    self.program.store_value(index, "added keys", item.site)
            elif to_value(item) == _ENVIRONMENT:
                self.program.add_unresolved("unsupported", "changing the environment")
            else:
                self.program.mark_escaped(to_value(item), value)
