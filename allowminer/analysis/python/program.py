"""The analysis state of one program: its recorded effects and its abstract store."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from allowminer import config_paths
from allowminer.analysis.python import pure_allowlist
from allowminer.analysis.python.result import (
    Access,
    DestructiveCall,
    Extent,
    PythonPathUse,
    UnresolvedConstruct,
    UnresolvedConstructKind,
)
from allowminer.analysis.python.summaries import SourceLoader, Summary, TracedState
from allowminer.analysis.python.values import (
    DATA,
    EMPTY,
    Alternative,
    CallArguments,
    Constant,
    ContainerValue,
    Function,
    Kind,
    Library,
    Method,
    PathObject,
    ProjectModule,
    ScopeId,
    Text,
    Value,
    WebRequest,
    as_path,
    merge_values,
    to_value,
)

PRECISE_PASSES = 4

_PER_PASS = object()  # starts each key of the state that lasts only one pass
# A value of these types has no capability, so nothing follows from its escape.
_INERT_TYPES = frozenset([Constant, Text, PathObject])


type CallDispatcher = Callable[[Program, Value, CallArguments], Value]


class Program(TracedState):
    """The state of a fixpoint analysis.

    Code can use a value that later code stores, such as an item appended to a list. So the store
    persists between passes, and passes repeat until it stops growing.
    """

    def __init__(
        self,
        cwd: str,
        argv: Sequence[Value],
        load_source: SourceLoader,
        dispatcher: CallDispatcher,
        search_path: Sequence[str],
        *,
        is_scratch: bool,
    ) -> None:
        super().__init__(load_source)
        self.is_scratch = is_scratch
        self._home_directory = config_paths.get_home_dir()
        self._dispatcher = dispatcher
        self._pass_count = 0
        self.module_stack: list[ProjectModule] = []  # the last one's code is being analyzed
        self.call_depth = 0
        self.set_state(("argv",), ContainerValue("sys.argv", tuple(argv), is_ordered=True))
        self.set_state(("initial", "working directories"), (cwd,))
        self.set_state(("initial", "module directories"), tuple(search_path))

    def start_pass(self) -> None:
        self._pass_count += 1
        self._visit_count = 0
        self._summary = Summary()
        self._state = {key: value for key, value in self._state.items() if key[0] is not _PER_PASS}
        self.set_state(("widens",), self._pass_count > PRECISE_PASSES + 1)

    def get_pass_state(self, *key: Hashable) -> Any:
        """Return what `set_pass_state` has set for `key` in the current pass, or None."""
        return self.get_state((_PER_PASS, key))

    def set_pass_state(self, value: object, *key: Hashable) -> None:
        self.set_state((_PER_PASS, key), value)

    def mark_visited(self, *key: Hashable) -> bool:
        """Mark `key` as visited in the current pass, and return whether it was not before."""
        state_key = _PER_PASS, key
        if self.get_state(state_key):
            return False
        self.set_state(state_key, True)
        return True

    def run_step[Result](self, subject: Hashable, run: Callable[[], Result]) -> Result:
        """Return the result of `run`, which interprets the module or call `subject`."""
        importer = self.module_stack[-1] if self.module_stack else None
        step = subject, importer, self.call_depth > 0, self.is_scratch, self._home_directory
        return self.run_summarized(step, run)

    @property
    def is_converged(self) -> bool:
        """Whether each value that the pass loaded from the store is still the stored one."""
        return all(self._state.get(key) == value for key, value in self._summary.loads)

    @property
    def argv(self) -> ContainerValue:
        argv: ContainerValue = self.get_state(("argv",))
        return argv

    @property
    def uses_unknown_module(self) -> bool:
        """Whether an import is unresolved, so that analysis only seeks destructive calls."""
        return bool(self.get_state(("unknown module",)))

    @property
    def is_in_entry_module(self) -> bool:
        return bool(self.module_stack) and self.module_stack[-1].name == "__main__"

    @property
    def skips_unused_code(self) -> bool:
        """Whether the current module's methods and decorated functions count only if they are used.

        That holds for what scratch code imports, once the analysis cannot be complete anyway.
        """
        is_imported = self.is_scratch and not self.is_in_entry_module
        return is_imported and bool(self.load_value("unknown module"))

    def call_value(self, callee: Value, call: CallArguments) -> Value:
        return self._dispatcher(self, callee, call)

    def add_unresolved(self, kind: UnresolvedConstructKind, subject: str) -> Value:
        path = self.module_stack[-1].path if self.module_stack else ""
        self.effects.unresolved.add((path, UnresolvedConstruct(kind, subject)))
        if kind == "unknown_module":
            self.store_flag("unknown module")
        return DATA

    def load_value(self, *key: Hashable) -> Value:
        value: Value | None = self.get_state(key)
        self._summary.loads.add((key, value))
        return value or EMPTY

    def store_value(self, value: Value, *key: Hashable) -> None:
        old_value = self.get_state(key) or EMPTY
        if value <= old_value:
            return
        new_value = merge_values([old_value, value])
        if new_value == old_value:
            return
        if old_value and self.get_state(("widens",)):
            new_value = merge_values([self.mark_escaped(new_value - old_value), self._state[key]])
        self.set_state(key, new_value)

    def store_flag(self, *key: Hashable) -> None:
        """Store `DATA` under `key`, which holds nothing else, so no summary needs its old value."""
        self.set_state(key, DATA)

    def store_shared_value(self, value: Value, owner: ScopeId, name: str) -> None:
        """Store `value` for the variable `name` of `owner`, as assigned at an unknown time."""
        self.store_flag("has shared", owner)
        self.store_value(value, "shared", owner, name)

    def mark_escaped(self, *values: Value) -> Value:
        """Record that `values` flow to untracked code and may return as any data. Return `DATA`.

        Soundness rests on this invariant: a capability never becomes plain data.
        """
        for value in values:
            for item in value:
                is_inert = item is Kind.DATA or type(item) in _INERT_TYPES
                if not is_inert and self.mark_visited("escaped", item):
                    self._escape_alternative(item)
        return DATA

    def _escape_alternative(self, item: Alternative) -> None:
        match item:
            case ContainerValue():
                self.mark_escaped(*item.items, *(item.keys or ()), self.get_added_items(item))
                if item.site is not None:  # a tuple has none, because it cannot change
                    self.store_value(DATA, "added", item.site)
                    self.store_value(DATA, "added keys", item.site)
            case Function():
                self.mark_escaped(
                    self.call_value(to_value(item), CallArguments(item.node, has_unpacked=True))
                )
            case Library(name) if name == "os.environ":
                self.effects.variables.add("*")
                self.add_unresolved("passed_on", name)
            case Library(name) if not pure_allowlist.is_pure(name):
                self.add_unresolved("passed_on", name)
            case Method(owner, name):
                if name not in pure_allowlist.ATTRIBUTES or owner is Kind.XML_TREE:
                    self.add_unresolved("passed_on", name)
                self.mark_escaped(to_value(owner))
            case ProjectModule(name):
                self.add_unresolved("passed_on", name)
            case Kind.PARSED_ARGUMENTS:
                self.store_value(DATA, "any option")
                self.mark_escaped(self.load_value("all options"))
            case WebRequest():
                self.add_unresolved("passed_on", "urllib.request.Request")
            case Kind.TYPE | Kind.XML_TREE | Kind.ARGUMENT_PARSER:
                self.add_unresolved("passed_on", item.name.lower())

    def get_added_items(self, container: ContainerValue) -> Value:
        return self.load_value("added", container.site)

    @property
    def working_directories(self) -> list[str]:
        """Every directory that may be the working directory at some time."""
        return self._list_directories("working directories")

    @property
    def module_directories(self) -> list[str]:
        """Every project directory that `import` may search."""
        return self._list_directories("module directories")

    def _list_directories(self, key: str) -> list[str]:
        stored_directories = sorted(as_path(item).value for item in self.load_value(key))
        return list(dict.fromkeys([*self.get_state(("initial", key)), *stored_directories]))

    def record_path_use(
        self,
        paths: Iterable[Alternative],
        access: Access,
        subject: str,
        *,
        is_recursive: bool = False,
        is_append: bool = False,
    ) -> None:
        for text in map(as_path, paths):
            if text.certainty == "partial":
                self._record_unknown_path(access, subject, is_recursive=is_recursive)
                continue
            extent: Extent = "end" if is_append else "file"
            if is_recursive:
                extent = "tree"
            elif text.certainty == "glob":
                extent = "glob"
            for cwd in self.working_directories:
                if text.certainty == "glob":
                    cwd = Text(cwd).as_glob
                use = PythonPathUse(os.path.join(cwd, text.value), access, extent)
                is_replacement = (access, extent) == ("write", "file")
                if is_replacement and not self.get_pass_state("file read", use.path):
                    use = use._replace(extent="unread")
                elif (access, extent) == ("read", "file"):
                    self.set_pass_state(True, "file read", use.path)
                self.effects.paths.add(use)

    def _record_unknown_path(self, access: Access, subject: str, *, is_recursive: bool) -> None:
        if access in ("read", "list"):
            self.add_unresolved("unknown_read", subject)
        else:
            self.add_unresolved("unknown_write", subject)
        if access == "remove" and is_recursive:
            self.effects.destructive_calls.add(DestructiveCall("removes_tree", subject))


type CallHandler = Callable[[Program, CallArguments], Value]
