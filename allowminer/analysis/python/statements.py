"""Abstract interpretation of statements. Every branch counts, and loops run any number of times."""

import ast
from collections.abc import Callable, Sequence

from allowminer.analysis.python import containers, files, imports, members, operators
from allowminer.analysis.python.expressions import ExpressionEvaluator
from allowminer.analysis.python.program import Program
from allowminer.analysis.python.scopes import UNBOUND, EarlyExitBlock, Scope, join_scopes
from allowminer.analysis.python.values import (
    DATA,
    EMPTY,
    NONE,
    CallArguments,
    ContainerValue,
    Library,
    ProjectModule,
    ScopeId,
    Value,
    merge_values,
)

PRECISE_ITERATIONS = 2


def run_module(program: Program, module: ProjectModule, tree: ast.Module) -> None:
    program.module_stack.append(module)
    StatementInterpreter(Scope(program, ScopeId(module))).run_body(tree.body)
    program.module_stack.pop()


class StatementInterpreter(ExpressionEvaluator):
    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.return_values: list[Value] = []

    def run_body(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            self.program.count_visit()
            self._run_statement(node)

    def _run_statement(self, node: ast.stmt) -> None:
        program = self.program
        match node:
            case ast.Expr():
                self.evaluate(node.value)
            case ast.Assign():
                value = self.evaluate(node.value)
                for target in node.targets:
                    self.assign_target(target, value)
            case ast.AnnAssign():
                self._run_annotated_assignment(node)
            case ast.AugAssign():
                self._run_augmented_assignment(node)
            case ast.Delete():
                self._delete_targets(node.targets)
            case ast.If():
                self._run_if(node)
            case ast.For() | ast.AsyncFor():
                self._run_for(node)
            case ast.While():
                self._run_to_fixpoint(lambda: self._run_while_iteration(node))
                with EarlyExitBlock(self.scope):
                    self.run_body(node.orelse)
            case ast.With() | ast.AsyncWith():
                self._run_with(node)
            case ast.Try() | ast.TryStar():
                self._run_try(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._define_function(node)
            case ast.ClassDef():
                self._define_class(node)
            case ast.TypeAlias():
                self._declare_type_parameters(node.type_params)
                self._evaluate_annotation(node.value)
                self.assign_target(node.name, DATA)
            case ast.Return():
                self.return_values.append(self.evaluate(node.value) if node.value else NONE)
            case ast.Import() | ast.ImportFrom():
                module = self.scope.id.module
                for name, value in imports.iter_bindings(program, node, module, run_module):
                    self.scope.set_variable(name, value)
            case ast.Global() if self.scope.id.node:
                self.scope.globals.update(node.names)
            case ast.Nonlocal():
                self.scope.nonlocals.update(node.names)
            case ast.Raise() | ast.Assert():
                parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
                values = [self.evaluate(part) for part in parts]
                if isinstance(node, ast.Assert):
                    values.pop(0)
                program.mark_escaped(*values)
            case ast.Match():
                self._run_match(node)
            case ast.Pass() | ast.Break() | ast.Continue() | ast.Global():
                pass
            case _:
                program.add_unresolved("unsupported", type(node).__name__)

    def _run_annotated_assignment(self, node: ast.AnnAssign) -> None:
        self._evaluate_annotation(node.annotation)
        is_field = node.value and isinstance(self.scope.id.node, ast.ClassDef)
        if is_field and self.program.load_value("type attribute"):  # `Field.type` is the annotation
            self.program.mark_escaped(self._open_annotation_scope(node).evaluate(node.annotation))
        if node.value:
            self.assign_target(node.target, self.evaluate(node.value))
        elif isinstance(node.target, ast.Name) and members.is_assignable(node.target.id):
            self.program.store_flag("attribute", node.target.id)  # a field of a dataclass
        else:
            self.program.add_unresolved("unsupported", "an annotation without a value")

    def _evaluate_annotation(self, node: ast.expr | None) -> None:
        """Record the effects of `node`, both if it is evaluated at once and if it is deferred."""
        if node:
            self._visit_annotation(node)
            self._open_annotation_scope(node)._visit_annotation(node)

    def _open_annotation_scope(self, node: ast.AST) -> StatementInterpreter:
        """Return an evaluator that sees every value of each variable, class variables included."""
        return StatementInterpreter(
            Scope(self.program, ScopeId(self.scope.id.module, node, self.scope.id))
        )

    def _declare_type_parameters(self, parameters: Sequence[ast.type_param]) -> None:
        """Bind the names of `parameters`, and record the effects of their bounds and defaults."""
        for parameter in parameters:
            assert isinstance(parameter, ast.TypeVar | ast.ParamSpec | ast.TypeVarTuple)
            self.scope.set_shared_variable(self.scope.id, parameter.name, DATA)
            for part in ast.iter_child_nodes(parameter):
                assert isinstance(part, ast.expr)
                self._evaluate_annotation(part)

    def _visit_annotation(self, node: ast.expr | None) -> None:
        """Record the effects of the annotation `node`. A class such as `Path` does not escape."""
        match node:
            case None | ast.Name() | ast.Constant():
                pass
            case ast.Attribute(value=ast.Name() as owner) if self._is_from_library(owner):
                pass
            case ast.Subscript() if self._is_from_library(node.value):
                self._visit_annotation(node.slice)
            case ast.BinOp(op=ast.BitOr()):
                self._visit_annotation(node.left)
                self._visit_annotation(node.right)
            case ast.Tuple() | ast.List():
                for item in node.elts:
                    self._visit_annotation(item)
            case _:
                self.evaluate(node)

    def _is_from_library(self, node: ast.expr) -> bool:
        return all(isinstance(item, Library) for item in self.evaluate(node))

    def _run_augmented_assignment(self, node: ast.AugAssign) -> None:
        """Apply the operator of `node`. `+=` mutates a list in place, which affects its aliases."""
        old_value = self.evaluate(node.target)
        operand = self.evaluate(node.value)
        lists = EMPTY
        if isinstance(node.op, ast.Add):
            lists = frozenset(item for item in old_value if isinstance(item, ContainerValue))
        for item in lists:
            assert isinstance(item, ContainerValue)
            containers.add_item(self.program, item, containers.merge_items(self.program, operand))
        new_value = operators.apply_binary(self.program, old_value - lists, node.op, operand, node)
        if lists:  # a tuple gives a new one instead
            items = containers.merge_items(self.program, lists | operand)
            new_value |= lists | containers.make_container(node, items)
        self.assign_target(node.target, new_value)

    def _delete_targets(self, targets: list[ast.expr]) -> None:
        for target in targets:
            if isinstance(target, ast.Name):
                self.scope.set_variable(target.id, UNBOUND)
            elif isinstance(target, ast.Tuple | ast.List):
                self._delete_targets(target.elts)
            else:
                self.assign_target(target, DATA)

    def _run_if(self, node: ast.If) -> None:
        self.evaluate(node.test)
        before = dict(self.scope.variables)
        if not self._is_inactive_main_guard(node.test):
            self.run_body(node.body)
        after_body = self.scope.variables
        self.scope.variables = before
        self.run_body(node.orelse)
        self.scope.variables = join_scopes(after_body, self.scope.variables)

    def _is_inactive_main_guard(self, test: ast.expr) -> bool:
        """Return whether `test` is `__name__ == "__main__"` in an imported module."""
        match test:
            case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
                return self.scope.id.module.name != "__main__"
        return False

    def _run_for(self, node: ast.For | ast.AsyncFor) -> None:
        items = containers.merge_items(self.program, self.evaluate(node.iter))

        def run_iteration() -> None:
            self.assign_target(node.target, items)
            self.run_body(node.body)

        self._run_to_fixpoint(run_iteration)
        with EarlyExitBlock(self.scope):
            self.run_body(node.orelse)

    def _run_while_iteration(self, node: ast.While) -> None:
        self.evaluate(node.test)
        self.run_body(node.body)

    def _run_to_fixpoint(self, run_iteration: Callable[[], None]) -> None:
        """Call `run_iteration` until no variable gains a new value."""
        scope = self.scope
        iteration_count = 0
        while True:
            iteration_count += 1
            before = dict(scope.variables)
            with EarlyExitBlock(self.scope):
                run_iteration()
            changed_names = [
                name for name, value in scope.variables.items() if value != before.get(name)
            ]
            if iteration_count > PRECISE_ITERATIONS:
                for name in changed_names:
                    self._widen_variable(name, before.get(name, UNBOUND))
            if scope.variables == before:
                return

    def _widen_variable(self, name: str, old_value: Value) -> None:
        self.program.mark_escaped(self.scope.variables[name] - old_value)
        self.scope.set_variable(name, merge_values([old_value, DATA]))

    def _run_with(self, node: ast.With | ast.AsyncWith) -> None:
        with EarlyExitBlock(self.scope):  # a context manager may suppress an exception
            for item in node.items:
                entered = files.enter_context(self.program, self.evaluate(item.context_expr))
                if item.optional_vars:
                    self.assign_target(item.optional_vars, entered)
            self.run_body(node.body)

    def _run_try(self, node: ast.Try | ast.TryStar) -> None:
        scope = self.scope
        before = dict(scope.variables)
        start_index = len(scope.assignments)
        self.run_body(node.body)
        self.run_body(node.orelse)
        after = scope.variables
        for handler in node.handlers:
            scope.variables = scope.merge_since(before, start_index)
            if handler.type:
                self.evaluate(handler.type)
            if handler.name:
                scope.set_variable(handler.name, DATA)
            self.run_body(handler.body)
            if handler.name:
                scope.set_variable(handler.name, UNBOUND)
            after = join_scopes(after, scope.variables)
        scope.variables = after
        if node.finalbody:
            scope.variables = scope.merge_since(before, start_index)
            self.run_body(node.finalbody)

    def _run_match(self, node: ast.Match) -> None:
        self.program.mark_escaped(self.evaluate(node.subject))
        for case in node.cases:
            with EarlyExitBlock(self.scope):
                self._bind_pattern(case.pattern)
                if case.guard:
                    self.evaluate(case.guard)
                self.run_body(case.body)

    def _bind_pattern(self, pattern: ast.pattern) -> None:
        for part in ast.iter_child_nodes(pattern):
            if isinstance(part, ast.pattern):
                self._bind_pattern(part)
            elif isinstance(part, ast.expr):
                self.program.mark_escaped(self.evaluate(part))
        match pattern:
            case ast.MatchClass():
                for attribute in pattern.kwd_attrs:
                    self.program.mark_escaped(
                        members.resolve_attribute(self.program, DATA, attribute)
                    )
            case ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                self.scope.set_variable(name, DATA)
            case ast.MatchMapping(rest=str(name)):
                self.scope.set_variable(name, DATA)

    def _define_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._declare_type_parameters(node.type_params)
        for part in ast.iter_child_nodes(node.args):
            if isinstance(part, ast.arg):
                self._evaluate_annotation(part.annotation)
        self._evaluate_annotation(node.returns)
        self._bind_decorated(node, lambda: self.make_function(node))

    def _define_class(self, node: ast.ClassDef) -> None:
        """Bind the class `node` as plain data, and analyze each method with unknown arguments."""
        self._declare_type_parameters(node.type_params)
        if node.keywords:
            self.program.add_unresolved("unsupported", "a class with keywords")
        self._bind_decorated(node, lambda: self._run_class_body(node))

    def _run_class_body(self, node: ast.ClassDef) -> Value:
        self.program.mark_escaped(*map(self.evaluate, node.bases))
        scope = self.open_inner_scope(node, runs_inline=self.scope.id.node is None)
        StatementInterpreter(scope).run_body(node.body)
        for name, value in scope.assignments:
            self.program.store_flag("attribute", name)
            used_name = node.name if name.startswith("__") else name
            if self.program.skips_unused_code and not self.program.load_value("used", used_name):
                self.program.add_unresolved("unknown_name", name)
            else:
                self.program.mark_escaped(value)
        return DATA

    def _bind_decorated(
        self,
        node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
        build_value: Callable[[], Value],
    ) -> None:
        if node.decorator_list and self.program.skips_unused_code:
            self.program.add_unresolved("unknown_name", node.name)
            self.scope.set_variable(node.name, build_value())
            return
        decorators = [
            (decorator_node, self.evaluate(decorator_node))
            for decorator_node in node.decorator_list
        ]
        value = build_value()
        for site, decorator in reversed(decorators):
            value = self.program.call_value(decorator, CallArguments((site, "decorator"), (value,)))
        self.scope.set_variable(node.name, value)
