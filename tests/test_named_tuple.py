"""`allowminer.named_tuple.NamedTuple` is held to `typing.NamedTuple`."""

import copy
import pickle
import typing
from itertools import combinations, product

import pytest

from allowminer.named_tuple import COMPILE_THRESHOLD, NamedTuple


class Point(NamedTuple):
    x: int
    y: int = 0


def define_row(base):
    class Row(base):
        name: str
        count: int | None
        cls: tuple[str, ...] = ()
        parent: Row | None = None

        @property
        def label(self):
            return self.name.upper()

    return Row


def construct(row_type, args, kwargs):
    try:
        return repr(row_type(*args, **kwargs))
    except TypeError:
        return TypeError


@pytest.mark.parametrize("instance_count", [0, COMPILE_THRESHOLD + 1])
def test_constructor_binds_arguments_like_typing(instance_count):
    expected_type = define_row(typing.NamedTuple)
    names = ["parent", "name", "count", "cls", "unknown"]
    for arg_count, keyword_count in product(range(6), range(5)):
        for keywords in combinations(names, keyword_count):
            row_type = define_row(NamedTuple)
            for _ in range(instance_count):
                row_type("a", 1)
            arguments = range(arg_count), {name: name for name in keywords}
            assert construct(row_type, *arguments) == construct(expected_type, *arguments)


@pytest.mark.parametrize("base", [NamedTuple, typing.NamedTuple])
def test_methods(base):
    row_type = define_row(base)
    row = row_type("a", 1)
    assert (row.label, row.count, hash(row)) == ("A", 1, hash(("a", 1, (), None)))
    assert row._replace(count=2) == copy.replace(row, count=2) == row_type("a", 2)
    assert row._asdict() == {"name": "a", "count": 1, "cls": (), "parent": None}
    assert type(row_type._make(row)) is type(row._replace()) is row_type
    assert row_type.__match_args__ == row_type._fields == ("name", "count", "cls", "parent")
    with pytest.raises(TypeError):
        row._replace(unknown=1)
    with pytest.raises(TypeError):
        row_type._make(["a"])
    with pytest.raises(AttributeError):
        row.extra = 1


def test_pickle_round_trip():
    point = pickle.loads(pickle.dumps(Point(1)))
    assert (type(point), point) == (Point, (1, 0))


def test_annotations_are_not_evaluated():
    class Row(NamedTuple):
        value: undefined.Type[int, ...] | None  # noqa: F821

    assert Row._fields == ("value",)


def test_required_field_cannot_follow_default():
    with pytest.raises(TypeError, match="without a default"):

        class Row(NamedTuple):
            first: int = 0
            second: int
