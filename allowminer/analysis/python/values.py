"""Abstract values: what is known of a value without running the program.

A `Value` is a set of alternatives. The empty set belongs to unreachable code.

The alternatives are named tuples, which are fast to import and to hash. Tuples with equal fields
are equal regardless of their class, so each class ends in a unique `tag`.
"""

import ast
import glob
import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Literal

from allowminer.cache import CACHE_SIZE
from allowminer.named_tuple import NamedTuple

MAX_ALTERNATIVES = 300
MAX_TEXT_LENGTH = 20_000
UNKNOWN_PART = "${UNKNOWN}"


class Kind(Enum):
    """Alternatives of which only the kind is known."""

    # Any object that is inert as long as only the allowlisted attributes are used on it.
    DATA = auto()
    NUMBER = auto()
    UNBOUND = auto()  # the variable may not be set
    # The result of `type(x)`. It may be a class such as `Path`, so it may only be inspected.
    TYPE = auto()
    TEMPORARY_DIRECTORY = auto()
    XML_TREE = auto()
    ARGUMENT_PARSER = auto()
    PARSED_ARGUMENTS = auto()

    __hash__ = object.__hash__  # that of `Enum` is written in Python, and is slow


class Constant(NamedTuple):
    """A number, `None` or the like."""

    value: object
    type_name: str  # keeps `1` and `True` apart
    tag: str = "Constant"


class Text(NamedTuple):
    """A string: an exact one, any that matches a glob, or one with unknown parts."""

    value: str
    certainty: Literal["exact", "glob", "partial"] = "exact"
    tag: str = "Text"

    @property
    def as_glob(self) -> str:
        if self.certainty == "exact":
            return glob.escape(self.value)
        return self.value


class PathObject(NamedTuple):
    text: Text
    tag: str = "PathObject"


class ContainerValue(NamedTuple):
    """A container's initial contents. Items added later are stored under its `site`."""

    site: Hashable  # the allocation site
    items: tuple[Value, ...]  # the values, in a dictionary
    is_ordered: bool = False  # `items` holds exactly its items, in their order
    keys: tuple[Value, ...] | None = None  # only a dictionary has them
    tag: str = "ContainerValue"


class Library(NamedTuple):
    """A built-in, or a library's module or one of its members, by its dotted name."""

    name: str
    tag: str = "Library"


class Method(NamedTuple):
    owner: Alternative
    name: str
    tag: str = "Method"


class Function(NamedTuple):
    """A function or lambda that the analyzed program defines."""

    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    outer: ScopeId
    tag: str = "Function"


class ProjectModule(NamedTuple):
    name: str
    path: str  # its file, or its directory if it is a package without `__init__.py`
    tag: str = "ProjectModule"


class ScopeId(NamedTuple):
    """A module, or the body of a function, class or comprehension in it."""

    module: ProjectModule
    node: ast.AST | None = None
    outer: ScopeId | None = None
    tag: str = "ScopeId"


class WebRequest(NamedTuple):
    url: Value
    method: str
    sends_data: bool
    tag: str = "WebRequest"


type Alternative = (
    Kind
    | Constant
    | Text
    | PathObject
    | ContainerValue
    | Library
    | Method
    | Function
    | ProjectModule
    | WebRequest
)
type Value = frozenset[Alternative]
_PRIMITIVE_TYPES = (Constant, Text)


def to_value(alternative: Alternative) -> Value:
    return frozenset((alternative,))


def make_constant(value: object) -> Value:
    if isinstance(value, str):
        return _make_exact_text(value)
    if isinstance(value, int) and value.bit_length() > 64:
        return to_value(Kind.NUMBER)
    return to_value(Constant(value, type(value).__name__))


@lru_cache(CACHE_SIZE)
def _make_exact_text(text: str) -> Value:
    return to_value(Text(text))


EMPTY: Value = frozenset()
DATA = to_value(Kind.DATA)
NUMBER = to_value(Kind.NUMBER)
NONE = make_constant(None)
UNKNOWN_TEXT = Text(UNKNOWN_PART, "partial")
ANY_NAME = Text("*", "glob")


class CallArguments(NamedTuple):
    site: Hashable
    positional: tuple[Value, ...] = ()
    keywords: dict[str, Value] = {}  # noqa: RUF012
    has_unpacked: bool = False  # further arguments come from `*x` or `**x`, and are data

    def get_argument(self, position: int | None, *names: str, default: Value = NONE) -> Value:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        if self.has_unpacked:
            return default | DATA
        return default

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]


def merge_values(values: Iterable[Value]) -> Value:
    """Return the union of `values`, without primitives if it has `Kind.DATA` or too many."""
    merged = EMPTY.union(*values)
    if len(merged) < 2 or (Kind.DATA not in merged and len(merged) <= MAX_ALTERNATIVES):
        return merged
    non_primitives = frozenset(
        [item for item in merged if type(item) not in _PRIMITIVE_TYPES and item is not Kind.NUMBER]
    )
    if Kind.DATA in merged or len(merged) - len(non_primitives) > MAX_ALTERNATIVES:
        return non_primitives | DATA
    return merged


def map_combinations(values: Sequence[Value], operation: Callable[..., Value]) -> Value:
    """Return the merged results of `operation` on each combination of alternatives in `values`."""
    combinations = list(itertools.islice(itertools.product(*values), MAX_ALTERNATIVES + 1))
    if len(combinations) > MAX_ALTERNATIVES:
        return DATA
    return merge_values(operation(*combination) for combination in combinations)


def as_text(item: Alternative) -> Text:
    """Return the result of `str` on `item`."""
    if isinstance(item, Text):
        return item
    if isinstance(item, PathObject):
        return item.text
    if isinstance(item, Constant) and item.type_name in ("int", "float", "bool", "NoneType"):
        return Text(str(item.value))
    if item is Kind.NUMBER:
        return ANY_NAME
    return UNKNOWN_TEXT


def as_path(item: Alternative) -> Text:
    """Return `item` as a path argument. A number would be a file descriptor, so it is unknown."""
    if isinstance(item, Text | PathObject):
        return as_text(item)
    return UNKNOWN_TEXT


def concatenate_texts(parts: Sequence[Text]) -> Text:
    certainties = {part.certainty for part in parts}
    if sum(len(part.value) for part in parts) > MAX_TEXT_LENGTH:
        return UNKNOWN_TEXT
    if "partial" in certainties:
        return Text("".join(part.value for part in parts), "partial")
    if "glob" not in certainties:
        return Text("".join(part.value for part in parts))
    pattern = ""
    for part in parts:
        # Next to other text, `**` would stop meaning "any depth". Two `*` must not start to.
        if "**" in pattern.rpartition("/")[2] and not part.value.startswith("/"):
            return UNKNOWN_TEXT
        if part.as_glob.startswith("**") and pattern and not pattern.endswith("/"):
            return UNKNOWN_TEXT
        if pattern.endswith("*") and part.as_glob.startswith("*"):
            pattern = pattern[:-1]
        pattern += part.as_glob
    return Text(pattern, "glob")


def get_exact_texts(value: Value) -> list[str] | None:
    """Return the sorted strings in `value`, or None unless every alternative is an exact string."""
    texts = [item.value for item in value if isinstance(item, Text) and item.certainty == "exact"]
    if len(texts) != len(value):
        return None
    return sorted(texts)


def is_always_false(value: Value) -> bool:
    return all(isinstance(item, Constant) and not item.value for item in value)
