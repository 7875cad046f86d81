"""The variables of a module, function, class or comprehension, at one point in its code."""

import builtins

from allowminer.analysis.python import members, pure_allowlist
from allowminer.analysis.python.program import Program
from allowminer.analysis.python.values import (
    DATA,
    EMPTY,
    Kind,
    ScopeId,
    Value,
    make_constant,
    merge_values,
    to_value,
)

UNBOUND = to_value(Kind.UNBOUND)

type Variables = dict[str, Value]


class Scope:
    """A scope whose local variables are tracked flow-sensitively.

    A function body may run at any time, so an outer variable has every value ever assigned to it.
    """

    def __init__(
        self, program: Program, scope_id: ScopeId, inline_parent: Scope | None = None
    ) -> None:
        """Pass `inline_parent` for code that runs immediately, such as a list comprehension."""
        self.program = program
        self.id = scope_id
        self.inline_parent = inline_parent
        self.variables: Variables = {}
        self.assignments: list[tuple[str, Value]] = []  # all so far, in order
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()

    def get_variable(self, name: str) -> Value:
        value = self._find_variable(name)
        if value is None:
            imported_value = members.find_star_import(self.program, self.id.module, name)
            return imported_value or self.program.add_unresolved("unknown_name", name)
        return value

    def _find_variable(self, name: str) -> Value | None:
        if name in self.globals:
            return self._find_outer_variable(ScopeId(self.id.module), name)
        local_value = self.variables.get(name, UNBOUND)
        if self.program.load_value("has shared", self.id):  # few have, and a summary lists each key
            local_value |= self.program.load_value("shared", self.id, name)
        if Kind.UNBOUND not in local_value:
            return local_value
        if self.inline_parent:
            outer_value = self.inline_parent._find_variable(name)
        else:
            outer_value = self._find_outer_variable(self.id.outer, name)
        if (
            outer_value is None
            and local_value == UNBOUND
            and not self.program.load_value(self.id, name)
        ):
            return None  # not even a later line of a loop sets it
        return merge_values([local_value - UNBOUND, outer_value or EMPTY])

    def _find_outer_variable(self, scope_id: ScopeId | None, name: str) -> Value | None:
        outer_value = EMPTY
        while scope_id:
            outer_value |= self.program.load_value(scope_id, name)
            scope_id = scope_id.outer
        builtin_value = self._find_builtin(name)
        if not outer_value:
            return builtin_value
        return merge_values([outer_value - UNBOUND, builtin_value or EMPTY])

    def _find_builtin(self, name: str) -> Value | None:
        module = self.id.module
        if name == "__name__":
            return make_constant(module.name)
        if name == "__file__" and module.path.endswith(".py"):
            return make_constant(module.path)
        if name in ("__doc__", "__file__"):
            return DATA
        if name in vars(builtins) or name in ("exit", "quit"):
            return members.resolve_library_member(self.program, name)
        return None

    def set_variable(self, name: str, value: Value) -> None:
        self._check_name(name)
        if name in self.globals:
            self.set_shared_variable(ScopeId(self.id.module), name, value)
        elif name in self.nonlocals:
            outer = self.id.outer
            while outer and outer.node:
                self.set_shared_variable(outer, name, value)
                outer = outer.outer
        else:
            self.variables[name] = value
            self.assignments.append((name, value))
            self.program.store_value(value | UNBOUND, self.id, name)

    def set_shared_variable(self, owner: ScopeId, name: str, value: Value) -> None:
        """Record an assignment to `name` in scope `owner`, at an unknown time."""
        self._check_name(name)
        self.program.store_value(value | UNBOUND, owner, name)
        self.program.store_shared_value(value, owner, name)

    def _check_name(self, name: str) -> None:
        if (
            name.startswith("__")
            and name.endswith("__")
            and name not in pure_allowlist.DEFINABLE_DUNDERS
        ):
            self.program.add_unresolved("unsupported", name)

    def merge_since(self, snapshot: Variables, start_index: int) -> Variables:
        """Return `snapshot` merged with every assignment from `start_index` on.

        These are the variables if the code after `snapshot` may stop at any point.
        """
        variables = dict(snapshot)
        for name, value in self.assignments[start_index:]:
            variables[name] = merge_values([variables.get(name, UNBOUND), value])
        return variables


class EarlyExitBlock:
    """Merges the variables of every point in a block, which may be skipped or left early."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __enter__(self) -> None:
        self._snapshot = dict(self._scope.variables)
        self._start_index = len(self._scope.assignments)

    def __exit__(self, *_exception: object) -> None:
        self._scope.variables = self._scope.merge_since(self._snapshot, self._start_index)


def join_scopes(first: Variables, second: Variables) -> Variables:
    merged = dict(first)
    for name, _ in first.items() ^ second.items():
        merged[name] = merge_values([first.get(name, UNBOUND), second.get(name, UNBOUND)])
    return merged
