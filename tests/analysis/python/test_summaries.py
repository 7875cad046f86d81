"""A summary of a module or a call must never change a result."""

from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.analysis.python import (
    analyze_python_code,
    analyze_python_file,
    paths,
    read_source_file,
    statements,
    summaries,
)
from allowminer.analysis.python.values import PathObject, Text

HELPER = """
import os, shutil, subprocess, sys
from pathlib import Path
import unknown_library
import shared

TARGETS = ["first.txt"]

def remove_targets():
    for target in TARGETS:
        os.remove(target)

def save(path):
    Path(path).write_text("")

def count_down(count):
    return count_down(count - 1) if count else open(sys.argv[1])

class Store:
    def load(self):
        return Path("store.json").read_text()

    def wipe(self):
        shutil.rmtree("data")
        subprocess.run(["git", "status"])
"""
PROGRAMS = [
    "import helper",
    "import shared, helper",
    "import helper; helper.Store().load()",
    "import helper; helper.Store().wipe()",
    "import helper; helper.remove_targets()",
    "import helper; helper.remove_targets(); helper.TARGETS.append('second.txt')",
    "import helper; helper.save('a.txt')",
    "import helper; open('a.txt').read(); helper.save('a.txt')",
    "import helper, os; os.chdir('/elsewhere'); helper.save('a.txt')",
    "import helper; helper.count_down(3)",
    "import helper; print(helper.save, helper.TARGETS); helper.remove_targets()",
]


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setattr(summaries, "SUMMARY_CACHE", summaries.SummaryCache())


@pytest.fixture
def cwd(tmp_path):
    cwd = tmp_path / "app"
    cwd.mkdir()
    (cwd / "helper.py").write_text(HELPER)
    (cwd / "shared.py").write_text("open('shared.txt')")
    return cwd


def analyze_uncached(*arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summaries, "SUMMARY_CACHE", summaries.SummaryCache())
        patch.setattr(summaries, "MAX_SUMMARIES_PER_STEP", 0)
        return analyze_python_code(*arguments, **options)


def test_result_does_not_depend_on_earlier_programs(cwd):
    for source in (*PROGRAMS, *reversed(PROGRAMS)):
        for is_scratch, argument in ((True, "one"), (True, "two"), (False, "one")):
            expected = analyze_uncached(source, str(cwd), [argument], is_scratch=is_scratch)
            actual = analyze_python_code(source, str(cwd), [argument], is_scratch=is_scratch)
            assert actual == expected, source


def test_imported_module_is_interpreted_only_for_the_first_program(cwd, monkeypatch):
    analyze_python_code("import helper; print(1)", str(cwd))
    module_names = []
    run_module = statements.run_module

    def record_module(program, module, tree):
        module_names.append(module.name)
        run_module(program, module, tree)

    monkeypatch.setattr(statements, "run_module", record_module)
    analyze_python_code("import helper; print(2)", str(cwd))
    assert set(module_names) == {"__main__"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("helper.py", "open('other.txt')"),
        ("shared.py", "open('other.txt')"),
        ("shared/__init__.py", "open('other.txt')"),
        ("unknown_library.py", ""),
        ("enum.py", ""),
    ],
)
def test_changed_file_invalidates_summary(cwd, name, text):
    before = analyze_python_code("import helper", str(cwd))
    (cwd / name).parent.mkdir(exist_ok=True)
    (cwd / name).write_text(text)
    after = analyze_python_code("import helper", str(cwd))
    assert before != after == analyze_uncached("import helper", str(cwd))


def test_changed_link_invalidates_summary(cwd):
    (cwd / "script.py").write_text("import os; open(os.path.realpath('link'))")
    analyze_python_file("script.py", str(cwd))
    (cwd / "link").symlink_to("target")
    [use] = analyze_python_file("script.py", str(cwd)).paths
    assert use.path == str(cwd.resolve() / "target")


def test_changed_home_directory_invalidates_summary(cwd, monkeypatch):
    (cwd / "script.py").write_text("import os; open(os.path.expanduser('~/a'))")
    analyze_python_file("script.py", str(cwd))
    monkeypatch.setenv("HOME", str(cwd))
    [use] = analyze_python_file("script.py", str(cwd)).paths
    assert use.path == str(cwd / "a")


def test_summary_repeats_the_calls_of_the_loader(cwd):
    loaded_paths = []

    def load_source(path):
        loaded_paths.append(path)
        return read_source_file(path)

    analyze_python_code("import helper", str(cwd), (), load_source)
    expected_paths = loaded_paths.copy()
    loaded_paths.clear()
    analyze_python_code("import helper", str(cwd), (), load_source)
    assert loaded_paths == expected_paths


def test_summary_counts_toward_the_visit_limit(cwd, monkeypatch):
    monkeypatch.setattr(summaries, "MAX_NODE_VISITS", 100)
    (cwd / "long.py").write_text("pass\n" * 60 + "open('last.txt')")
    assert not analyze_python_code("import long", str(cwd)).unresolved
    source = "pass\n" * 60 + "import long"
    result = analyze_python_code(source, str(cwd))
    assert result.unresolved
    assert result == analyze_uncached(source, str(cwd))


@given(st.text("/.ab", max_size=8))
def test_path_properties_match_pathlib(path):
    expected = PurePosixPath(path)
    assert paths.to_path_objects({Text(path)}) == {PathObject(Text(str(expected)))}
    assert paths.get_property(Text(path), "parent") == {PathObject(Text(str(expected.parent)))}
    for name in ("name", "stem", "suffix"):
        assert paths.get_property(Text(path), name) == {Text(getattr(expected, name))}
