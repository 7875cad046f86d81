"""A `NamedTuple` that is cheap to define, for the modules that the hook imports.

`typing.NamedTuple` imports `typing`, `annotationlib` and `ast`, evaluates every annotation, which
resolves lazy imports, and compiles a constructor for each class. That takes a third of a hook call.
Type checkers see `typing.NamedTuple`. Unlike it, this class does not support type parameters.
"""

from collections import _tuplegetter, namedtuple  # type: ignore[attr-defined]
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from types import CellType, FunctionType
lazy from typing import Any, Self

__all__ = ["NamedTuple"]

TYPE_CHECKING = False

# A class with more instances than this gets the constructor that `namedtuple` compiles.
COMPILE_THRESHOLD = 100
_VALUE_WITH_FAKE_GLOBALS = 2  # of `annotationlib.Format`


class _NamedTupleBase(tuple[object, ...]):
    """The methods that `collections.namedtuple` would generate for each class."""

    __slots__ = ()
    _fields: tuple[str, ...]
    _field_defaults: dict[str, Any]
    _instance_numbers: Iterator[int]

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        """Bind the arguments to the fields, until it pays to compile a constructor for `cls`."""
        if next(cls._instance_numbers) < COMPILE_THRESHOLD:
            values, unused_kwargs = [*args], {**kwargs}
            for field in cls._fields[len(args) :]:
                if field in unused_kwargs:
                    values.append(unused_kwargs.pop(field))
                elif field in cls._field_defaults:
                    values.append(cls._field_defaults[field])
            if len(values) == len(cls._fields) and not unused_kwargs:
                return tuple.__new__(cls, values)
        compiled = namedtuple(cls.__name__, cls._fields, defaults=cls._field_defaults.values())  # type: ignore[misc]
        cls.__new__ = compiled.__new__  # type: ignore[assignment,method-assign]
        return cls(*args, **kwargs)  # raises TypeError for invalid arguments

    @classmethod
    def _make(cls, values: Iterable[Any]) -> Self:
        result = tuple.__new__(cls, values)
        if len(result) != len(cls._fields):
            raise TypeError(f"Expected {len(cls._fields)} arguments, got {len(result)}")
        return result

    def _replace(self, /, **changes: Any) -> Self:
        result = tuple.__new__(type(self), map(changes.pop, self._fields, self))  # noqa: B912
        if changes:
            raise TypeError(f"Got unexpected field names: {list(changes)!r}")
        return result

    __replace__ = _replace

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"{type(self).__name__}({fields})"


class _Placeholder(dict[str, object]):
    """A namespace in which every name, and every type expression on one, evaluates to itself."""

    def __getitem__(self, _operand: object) -> Self:
        return self

    __getattr__ = __or__ = __ror__ = __getitem__  # type: ignore[assignment]


def _list_annotated_names(annotate: Callable[[int], dict[str, Any]]) -> tuple[str, ...]:
    """Return the names in a class's `annotate` function, without resolving any name in it."""
    closure = tuple(CellType(_Placeholder()) for _ in annotate.__code__.co_freevars)
    function = FunctionType(annotate.__code__, _Placeholder(), closure=closure)
    return tuple(function(_VALUE_WITH_FAKE_GLOBALS))


class _NamedTupleMeta(type):
    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> type:
        """Return a plain subclass of `_NamedTupleBase`, since a metaclass slows `isinstance`."""
        if len(bases) > 1:
            raise TypeError(f"{name} can inherit only from NamedTuple")
        annotate = namespace.get("__annotate_func__")
        fields = _list_annotated_names(annotate) if annotate else ()
        defaults = {field: namespace[field] for field in fields if field in namespace}
        if tuple(defaults) != fields[len(fields) - len(defaults) :]:
            raise TypeError(f"In {name}, a field without a default follows one with a default")
        namespace |= {field: _tuplegetter(index, None) for index, field in enumerate(fields)}
        namespace.update(
            __slots__=(),
            __match_args__=fields,
            _fields=fields,
            _field_defaults=defaults,
            _instance_numbers=count(),
        )
        return type(name, (_NamedTupleBase,), namespace)


if TYPE_CHECKING:
    from typing import NamedTuple
else:
    NamedTuple = type.__new__(_NamedTupleMeta, "NamedTuple", (), {})
