"""Syntax and library members that Python 3.12 to 3.15 added."""

import pytest

from allowminer.analysis.python import analyze_python_code

IMPORTS = """import os, typing
from dataclasses import dataclass, field
from pathlib import Path
"""


def analyze_source(directory, source):
    return analyze_python_code(IMPORTS + source, str(directory))


def get_path_uses(result, directory):
    return {f"{use.access} {use.path.removeprefix(f'{directory}/')}" for use in result.paths}


@pytest.mark.parametrize(
    "source",
    [
        "lazy import json\nlazy from re import sub\nprint(json.dumps(sub('a', 'b', 'c')))",
        "__lazy_modules__ = ['json']\nimport json",
        "x = 1; print(t'{x!r:>{x}} {x=}')",
        "print([*row for row in [[1], [2]]], {*row for row in []}, {**row for row in [{}]})",
        "try: int('x')\nexcept ValueError, TypeError: pass",
        "def first[T: int = int, *Ts, **P](items: list[T]) -> T: return items[0]\nfirst([1])",
        "class Box[T]:\n def get(self) -> T | None: pass",
        "type Rows[T] = list[T] | Later\nclass Later: pass",
        """print(f"{"a" + f"{"b"}"}")""",
    ],
)
def test_new_syntax_without_effects_is_resolved(tmp_path, source):
    assert not any(analyze_source(tmp_path, source))


@pytest.mark.parametrize(
    "source",
    [
        "lazy from os import remove\nremove('a')",
        "lazy import os as system\nsystem.remove('a')",
        "lazy import helper\nprint(helper.VALUE)",
        "__lazy_modules__ = ['helper']\nimport helper\nprint(helper.VALUE)",
        "t'{os.remove('a')}'",
        "t'{1:{os.remove('a')}}'",
        "for name in [*names for names in [['a']]]: os.remove(name)",
        "for name in (*names for names in [['a']]): os.remove(name)",
        "{*[os.remove('a')] for _ in 'x'}",
        "{**{1: os.remove('a')} for _ in 'x'}",
        "try: pass\nexcept ValueError, os.remove('a'): pass",
        "try: pass\nexcept* ValueError, TypeError: os.remove('a')",
        "def run[T: os.remove('a')](): pass",
        "def run[*Ts = *os.remove('a')](): pass",
        "class Box[T, U = os.remove('a')]: pass\nBox[int]",
        "type Alias = os.remove('a')",
        "type Alias[**P = os.remove('a')] = int",
        "name = 'b'\n@dataclass\nclass Row:\n size: os.remove(name)\n name = 'a'",
        "name = 'b'\ndef run(size: os.remove(name)): pass\nname = 'a'",
        """f"{f"{os.remove("a")}"}" """,
        "Path('a').move('b')",
        "Path('a').move_into(target_dir='b')",
    ],
)
def test_new_syntax_hides_no_effect(tmp_path, source):
    (tmp_path / "helper.py").write_text("import os\nVALUE = os.remove('a')")
    assert "remove a" in get_path_uses(analyze_source(tmp_path, source), tmp_path)


@pytest.mark.parametrize(
    ("call", "expected"),
    [("copy('b')", "b"), ("copy_into('b')", "b/a"), ("move('b')", "b"), ("move_into('b')", "b/a")],
)
def test_path_transfers_write_their_target(tmp_path, call, expected):
    uses = get_path_uses(analyze_source(tmp_path, f"Path('a').{call}"), tmp_path)
    assert {"read a", f"write {expected}"} <= uses


USER_DEFINED_ATTRIBUTES = (
    "class Own:\n copy = move = move_into = walk = evaluate = evaluate_bound = 1\n"
)


@pytest.mark.parametrize(
    "source",
    [
        "lazy import acme",
        "t'{open}'.values[0]('a', 'w')",
        "[*items for items in [[eval]]][0]('1')",
        "{**table for table in [{1: open}]}[1]('a', 'w')",
        "Path('a').copy('b')",
        "list(Path('/').walk())",
        "typing.cast(1, Path('a')).copy('b')",
        "typing.cast(1, Path('a')).copy(target='b')",
        "list(map(Path('a').copy, ['b']))",
        "Path('a').info.exists()",
        USER_DEFINED_ATTRIBUTES + "typing.cast(1, Path('a')).move('b')",
        USER_DEFINED_ATTRIBUTES + "typing.cast(1, Path('a')).walk()",
        USER_DEFINED_ATTRIBUTES
        + "typing.TypeVar('T', bound='print(1)').evaluate_bound(1).evaluate()",
        "spec = field()\n@dataclass\nclass Row:\n size: open = spec\nspec.type('a', 'w')",
        "import annotationlib; annotationlib.ForwardRef('print(1)').evaluate()",
        "from compression import zstd; zstd.open('a', 'w')",
        "from concurrent import interpreters; interpreters.create().exec('print(1)')",
    ],
)
def test_new_indirect_effects_are_unresolved(tmp_path, source):
    assert analyze_source(tmp_path, source).unresolved


@pytest.mark.parametrize(
    "name", ["annotationlib.py", "compression/__init__.py", "_py_warnings.py", "sre_compile.py"]
)
def test_added_and_removed_standard_modules_can_be_shadowed(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("")
    result = analyze_python_code("lazy import shutil", str(tmp_path))
    assert [construct.kind for construct in result.unresolved] == ["shadowed_module"]
