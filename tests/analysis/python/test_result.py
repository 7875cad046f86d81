import os
from typing import get_args

import pytest

from allowminer.analysis.python import (
    analyze_python_code,
    analyze_python_file,
    analyze_python_module,
    values,
)
from allowminer.analysis.python.result import (
    REPORTING_ORDER,
    DestructiveCall,
    HttpCall,
    SubprocessCommand,
    UnresolvedConstructKind,
)
from allowminer.analysis.result import RANDOM

IMPORTS = "import ast, glob, io, json, os, re, shutil, subprocess, sys\nfrom pathlib import Path\n"


@pytest.fixture
def cwd(tmp_path):
    cwd = tmp_path / "app"
    cwd.mkdir()
    return cwd


def analyze_source(cwd, source, *arguments):
    return analyze_python_code(IMPORTS + source, str(cwd), arguments)


def get_path_uses(result, cwd):
    """Return strings such as `read a.py`, with paths relative to `cwd`."""
    assert result.unresolved == ()
    return {f"{use.access} {use.path.removeprefix(f'{cwd}/')}" for use in result.paths}


def write_files(cwd, files):
    for name, text in files.items():
        (cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (cwd / name).write_text(text)


@pytest.mark.parametrize(
    "source",
    [
        "d = json.load(sys.stdin); print([x['name'] for x in d if x.get('ok')], type(d))",
        "for line in sys.stdin:\n m = re.search(r'(\\d+)', line)\n if m: print(m.group(1))",
        "from collections import Counter\nprint(Counter(sys.stdin.read().split()).most_common(3))",
        "import statistics as st, math; print(f'{st.mean([1, 2]):.2f}', math.log(2))",
        "from datetime import datetime, UTC; print(datetime.now(UTC).replace(hour=0).isoformat())",
        "import yaml; print(yaml.safe_load(sys.stdin), yaml.load('a', Loader=yaml.SafeLoader))",
        "import csv; print(sum(float(r['x']) for r in csv.DictReader(sys.stdin)))",
        "import hashlib, base64; print(hashlib.sha256(base64.b64decode('')).hexdigest())",
        "from importlib.metadata import version; print(version('click'))",
        "import numpy as np; a = np.array([1, 2]); print(a.mean(), a.shape, np.__version__)",
        "import pandas as pd; print(pd.read_csv(sys.stdin).groupby('a').agg({'b': 'sum'}))",
        "def walk(x, depth=0):\n for k in x: walk(x[k], depth + 1)\nwalk(json.loads('{}'))",
        "d = {'a': 1}; print(max(d, key=d.get), '{} {n:>5}'.format(1, n=2), '%d' % 3)",
        "class Row:\n def __init__(self, n): self.size = n\nprint(Row(1).size)",
        "from dataclasses import dataclass\n@dataclass\nclass A:\n cost: Path | None\nA(None).cost",
        "print([n.name for n in ast.walk(ast.parse('')) if isinstance(n, ast.FunctionDef)])",
        "try: int('x')\nexcept ValueError as e: print(type(e).__name__, e, file=sys.stderr)",
        "match json.loads('1'):\n case {'a': x, **rest}: print(x, rest)\n case _: pass",
        "print('DROP TABLE users'.lower(), 'HOME' in os.environ, getattr(re, 'S'))",
    ],
)
def test_code_that_only_computes_and_prints(cwd, source):
    assert not any(analyze_source(cwd, source))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "p = 'a.py'; s = open(p).read(); open(p, 'w').write(s.replace('a', 'b'))",
            "read a.py, write a.py",
        ),
        (
            "p = Path('a'); p.read_text(); p = Path('b') / 'c'; p.write_text('')",
            "read a, write b/c",
        ),
        ("for n in ['a', 'b']: open(f'src/{n}.txt')", "read src/a.txt, read src/b.txt"),
        ("for p, t in {'a': 'x', 'b': 'y'}.items(): open(p, 'a').write(t)", "write a, write b"),
        ("for p, old in [('a', '/x'), ('b', '/y')]: io.open(p, mode='rb')", "read a, read b"),
        ("def edit(p): Path(p).write_text('')\nedit('a'); edit(p='b')", "write a, write b"),
        ("[open(f) for f in sorted(glob.glob('r/*.json'))]", "list r/*.json, read r/*.json"),
        ("for p in Path('s').rglob('*.py'): p.read_bytes()", "list s/**/*.py, read s/**/*.py"),
        ("for n in os.listdir('d'): open(os.path.join('d', n))", "list d, read d/*"),
        ("for d, _, ns in os.walk('s'): open(f'{d}/{ns[0]}')", "list s, read s/*, read s/**/*"),
        ("for i in range(3): open(f'run{i:02d}.log')", "read run*.log"),
        ("open('%s/%s' % ('a', 'b')); open('{}.{e}'.format('c', e='d'))", "read a/b, read c.d"),
        ("names = []\nfor n in 'a b'.split(): names.append(n)\nopen(names[0])", "read a, read b"),
        ("Path('a/b.txt').with_suffix('.md').unlink()", "remove a/b.md"),
        ("open('a', 'r+')", "read a, write a"),
        ("open('a', input())", "read a, write a"),
        ("os.rename('a', 'b')", "read a, remove a, write b"),
        ("shutil.copy('d/a', 'b')", "read d/a, write b, write b/a"),
        ("list(map(open, ['a']))", "read a"),
        ("o = open; o('a', 'w')", "write a"),
        ("from io import open as show; show('a')", "read a"),
        ("print = open\nprint('a', 'w')", "write a"),
        ("if input(): open = print\nopen('a', 'w')", "write a"),
        ("open = print\ndel open\nopen('a', 'w')", "write a"),
        ("p = 'a'\ndef f(): open(p)\np = 'b'\nf()", "read a, read b"),
        ("p = 'a'\ndef f():\n global p\n p = 'b'\nf()\nopen(p)", "read a, read b"),
        ("p = 'a'; g = (open(p) for _ in [1]); p = 'b'; list(g)", "read a, read b"),
        ("p = 'a'\ntry:\n p = 'b'; int(''); p = 'c'\nexcept: open(p)", "read a, read b, read c"),
        ("p = 'a'\nwhile input():\n open(p)\n p = 'b'", "read a, read b"),
        ("a = ['a']; b = a; b[0] = 'b'; open(a[0])", "read a, read b"),
        ("a = ['a']; b = a; b += ['b']; open(a[-1])", "read a, read b"),
        ("from PIL import Image; Image.open('a').crop((0,)).save('b')", "read a, write b"),
        ("import pandas as pd; pd.read_csv('a.csv').to_csv('b.csv')", "read a.csv, write b.csv"),
        ("import xml.etree.ElementTree as ET; ET.parse('a.xml').getroot().tag", "read a.xml"),
        ("ast.parse('(', filename='a')", "read a"),
        ("import xml.dom.minidom as m; m.parse('a.xml').toprettyxml()", "read a.xml"),
        ("for _, names, _ in os.walk('s'): names.remove('.git')", "list s"),
        ("a = ['a', 'b']; a.remove('a'); open(a[0])", "read a, read b"),
        ("os.chdir('/srv'); open('a')", "list /srv, read a, read /srv/a"),
        (
            "import tempfile\nwith tempfile.TemporaryDirectory() as d: open(d + '/a', 'w')",
            f"write /tmp/{RANDOM}, write /tmp/{RANDOM}/a",
        ),
    ],
)  # fmt: skip
def test_paths(cwd, source, expected):
    assert get_path_uses(analyze_source(cwd, source), cwd) == set(expected.split(", "))


def test_the_home_directory(cwd, home):
    result = analyze_source(cwd, "open(os.path.expanduser('~/a')); (Path.home() / 'b').read_text()")
    assert get_path_uses(result, cwd) == {f"read {home}/a", f"read {home}/b"}


def test_arguments(cwd):
    assert get_path_uses(analyze_source(cwd, "open(sys.argv[2])", "a", "b"), cwd) == {"read b"}
    assert get_path_uses(analyze_source(cwd, "[open(p) for p in sys.argv[1:]]", "a"), cwd) == {
        "read a"
    }
    assert analyze_source(cwd, "open(sys.argv[1])", None).unresolved


def test_options(cwd):
    source = """import argparse
parser = argparse.ArgumentParser(formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument('-o', '--out', type=Path, default=Path('out.txt'))
parser.parse_args().out.write_text('')"""
    assert get_path_uses(analyze_source(cwd, source), cwd) == {"write out.txt"}
    for words in (["--out", "/x"], ["--ou=/x"], ["-o/x"]):
        assert "write /x" in get_path_uses(analyze_source(cwd, source, *words), cwd)


@pytest.mark.parametrize(
    "source",
    [
        "eval('1')",
        "exec('pass')",
        "__import__('os')",
        "import importlib; importlib.import_module('os')",
        "getattr(os, 'sys' + input())('ls')",
        "getattr(json, 'codecs').open('a', 'w')",
        "json.codecs.open('a', 'w')",
        "os.path.os.system('ls')",
        "from glob import os as o",
        "sys.modules['os']",
        "import posix; print(posix.environ)",
        "globals()['open']",
        "vars(os)",
        "__builtins__.open",
        "().__class__.__base__.__subclasses__()",
        "(lambda: 0).__globals__",
        "(x for x in '').gi_frame.f_builtins",
        "class A: gi_frame = f_builtins = 1\n(x for x in '').gi_frame.f_builtins",
        "type(sys.stdin.buffer)('a')",
        "[type(Path())].pop(input()).__class__('a')",
        "type('A', (), {})",
        "'{0.gi_frame}'.format(1)",
        "'{0:{1.real}}'.format(1, 2)",
        "input().format(1)",
        "str.format('{0.real}', 1)",
        "'{a.real}'.format_map({})",
        "import operator; operator.attrgetter('__class__')",
        "import string; string.Formatter()",
        "import functools; functools.partial(open, 'a', 'w')()",
        "import functools; functools.reduce(os.rename, ['a', 'b'])",
        "import collections; collections.defaultdict(os.getcwd)",
        "dict(f=open)['f']('a', 'w')",
        "def f(): yield open\nnext(f())('a', 'w')",
        "def f(*a):\n if a: f(*a[1:])('a', 'w')\n return open\nf(*input())",
        "class A:\n f = open\nA.f('a', 'w')",
        "class A(Path): pass",
        "class A(metaclass=print): pass",
        "class A:\n def __eq__(self, other): other('a', 'w')\nA() == open",
        "try: raise ValueError(open)\nexcept ValueError as e: e.args[0]('a', 'w')",
        "@os.system\ndef f(): pass",
        "def f(x: os.remove(input())): pass",
        "match 1:\n case int(__class__=c): pass",
        "import pickle; pickle.loads(b'')",
        "import yaml; yaml.load('', Loader=yaml.UnsafeLoader)",
        "import yaml; yaml.unsafe_load('')",
        "import numpy as np; np.load('a', allow_pickle=True)",
        "import numpy as np; np.array([]).tofile('a')",
        "import numpy as np\nclass A: tofile = 1\nnp.array([]).tofile('a')",
        "import pandas as pd; pd.DataFrame().query('@x')",
        "import pandas as pd; pd.DataFrame().agg('to_pickle', 'a')",
        "import pandas as pd; pd.read_csv('https://host.example/a')",
        "import pandas as pd; pd.read_csv('~/.netrc')",
        "class A:\n def apply(self, d): [f('a', 'w') for f in d]\nA().apply({open: 1})",
        "class A:\n def agg(self, x): x[0] = '/b'\na = ['sum']; A().agg(a); open(a[0])",
        "import xml.etree.ElementTree as ET; ET.parse('a').write('b')",
        "import zipfile; zipfile.ZipFile('a', 'w')",
        "import zipfile; zipfile.ZipFile('a').extractall()",
        "import logging; logging.basicConfig(filename='a')",
        "import argparse; argparse.ArgumentParser(fromfile_prefix_chars='@')",
        "import sqlite3; sqlite3.connect('a')",
        "import socket; socket.socket()",
        "import antigravity",
        "import some_library",
        "# /// script\n# dependencies = ['some-library']\n# ///",
        "from os import *",
        "open(input())",
        "open('data/' + input())",
        "open(3)",
        "open('a', opener=print)",
        "open(*json.loads(input()))",
        "dict(p=Path('a'))['p'].replace('b')",
        "dict(p=Path('a'))['p'].replace(target='b')",
        "dict(p=Path('a'))['p'].unlink()",
        "p = Path('a'); dict(p=p)['p']._str = '/b'; p.read_text()",
        "a = ['a']; dict(a=a)['a'].append('/b'); open(a[-1])",
        "import random; a = ['echo', 'rm']; random.shuffle(a); subprocess.run(a)",
        "p = 'a'\nwhile input(): p += '/..'\nopen(p)",
        "for d, ds, _ in os.walk('.'): ds.append('..')",
        "os.chdir('..')",
        "os.environ['PATH'] = '.'",
        "os.symlink('/', 'a')",
        "sys.stdout = 1",
        "subprocess.run(['ls'], env={})",
        "subprocess.run(['ls'], executable='rm')",
        "subprocess.run(['sh'], input='rm a')",
        "import urllib.request as u; u.urlopen('file:///etc/passwd')",
        "open('json.py', 'w'); import json",
        "print(",
        "print('\x01')",
    ],
)
def test_untracked_effects_are_unresolved(cwd, source):
    assert analyze_source(cwd, source).unresolved


def test_an_encoding_line_cannot_hide_code(cwd):
    assert analyze_python_code("# coding: utf-7\n# +AAo-import os", str(cwd)).unresolved


def test_commands(cwd):
    result = analyze_source(
        cwd,
        "for n in ('1', 'a b'): subprocess.run(['gh', 'pr', 'view', n], check=True).stdout\n"
        "os.system('make test'); subprocess.call('ls | wc', shell=True, cwd='web')\n"
        "subprocess.check_output([sys.executable, *['-m', 'pytest']])",
    )
    assert result.unresolved == ()
    assert result.commands == (
        SubprocessCommand("gh pr view 'a b'", str(cwd)),
        SubprocessCommand("gh pr view 1", str(cwd)),
        SubprocessCommand("make test", str(cwd)),
        SubprocessCommand("ls | wc", str(cwd / "web")),
        SubprocessCommand("python -m pytest", str(cwd)),
    )


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("os.system(f'rm -rf {input()}')", "rm -rf ${UNKNOWN}"),
        ("subprocess.run(['git', 'push', input()])", 'git push "${UNKNOWN}"'),
        ("c = ['git', 'push']; c.append('-f'); subprocess.run(c)", 'git push "${UNKNOWN}"'),
    ],
)
def test_a_partly_known_command_is_reported_and_unresolved(cwd, source, text):
    result = analyze_source(cwd, source)
    assert result.commands[-1].text == text
    assert result.unresolved[0].kind == "unknown_command"


def test_hosts(cwd):
    result = analyze_source(
        cwd,
        "import requests, urllib.request as u\n"
        "u.urlopen('https://a.example/', timeout=3).read()\n"
        "u.urlopen(u.Request('https://b.example/', method='DELETE'))\n"
        "requests.post('https://c.example/', json={}).json()",
    )
    assert result.unresolved == ()
    assert result.hosts == (
        HttpCall("https://a.example/", "GET"),
        HttpCall("https://b.example/", "DELETE"),
        HttpCall("https://c.example/", "POST", sends_data=True),
    )


@pytest.mark.parametrize(
    ("source", "variables"),
    [
        ("print(os.environ['A'], os.getenv('B'), os.environ.get('C'))", ("A", "B", "C")),
        ("print(os.environ)", ("*",)),
        ("from os import environ as e; print([e])", ("*",)),
        ("[print(k, v) for k, v in os.environ.items()]", ("*",)),
        ("print(os.getenv(input()))", ("*",)),
        ("print(os.path.expandvars('$A'))", ("*",)),
    ],
)
def test_environment(cwd, source, variables):
    assert analyze_source(cwd, source).variables == variables


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("shutil.rmtree(input())", DestructiveCall("removes_tree", "rmtree")),
        (
            "import psycopg\nsql = f'drop table {input()}'\npsycopg.connect().execute(sql)",
            DestructiveCall("destroys_data", "DROP TABLE"),
        ),
        (
            "from app import db; db.execute('TRUNCATE users')",
            DestructiveCall("destroys_data", "TRUNCATE"),
        ),
        (
            "from app import Base; Base.metadata.drop_all()",
            DestructiveCall("destroys_data", "drop_all"),
        ),
        (
            "import boto3; boto3.client('s3').upload_file('a')",
            DestructiveCall("publishes", "upload_file"),
        ),
        ("os.kill(1, 9)", DestructiveCall("kills_process", "kill")),
    ],
)
def test_destructive_calls(cwd, source, expected):
    assert analyze_source(cwd, source).destructive_calls == (expected,)


def test_imported_project_modules_are_analyzed(cwd):
    write_files(
        cwd,
        {
            "tools/run.py": "from lib import store\nimport helper\nstore.save(helper.NAME)",
            "tools/helper.py": "NAME = 'a'\nif __name__ == '__main__': open('never', 'w')",
            "tools/lib/__init__.py": "open('on-import')",
            "tools/lib/store.py": "from .root import ROOT\ndef save(n): open(ROOT / n, 'w')\n"
            "def unused(): eval('')",
            "tools/lib/root.py": "from pathlib import Path\nfrom . import store\n"
            "ROOT = Path(__file__).parents[2]",
        },
    )
    result = analyze_python_file("tools/run.py", str(cwd))
    assert get_path_uses(result, cwd) == {"read on-import", "write a"}
    assert len(result.sources) == 5


def test_a_directory_that_is_added_to_the_search_path(cwd):
    write_files(cwd, {"src/wipe.py": "import shutil; shutil.rmtree('data')"})
    assert get_path_uses(analyze_source(cwd, "sys.path.insert(0, 'src'); import wipe"), cwd) == {
        "remove data"
    }


def test_a_module_that_is_run(cwd):
    write_files(cwd, {"pkg/__init__.py": "open('a')", "pkg/__main__.py": "open('b')"})
    assert get_path_uses(analyze_python_module("pkg", str(cwd)), cwd) == {"read a", "read b"}
    assert analyze_python_module("pytest", str(cwd)) is None


@pytest.mark.parametrize("name", ["json.py", "json/__init__.py", "enum.py", "re.pyc"])
def test_a_file_that_shadows_a_standard_module(cwd, name):
    write_files(cwd, {name: ""})
    result = analyze_python_code("import json", str(cwd))
    assert {construct.kind for construct in result.unresolved} == {"shadowed_module"}


def test_a_plain_directory_shadows_no_module(cwd):
    write_files(cwd, {"json/data.txt": "", "test/__init__.py": ""})
    assert analyze_python_code("import json", str(cwd)).unresolved == ()


def test_a_file_that_is_not_on_disk_yet(cwd):
    files = {
        str(cwd / "new.py"): "\ufeffimport other\r\n",
        str(cwd / "other.py"): "open('a')",
    }
    assert get_path_uses(analyze_python_file("new.py", str(cwd), load_source=files.get), cwd) == {
        "read a"
    }


def test_writing_a_module_before_importing_it(cwd):
    write_files(cwd, {"helper.py": ""})
    assert analyze_source(cwd, "open('helper.py', 'w').write(input()); import helper").unresolved


def test_an_unreadable_file_is_unresolved(cwd):
    os.mkfifo(cwd / "pipe.py")
    for name in ("missing.py", "pipe.py"):
        assert [construct.kind for construct in analyze_python_file(name, str(cwd)).unresolved] == [
            "unreadable"
        ]


@pytest.mark.parametrize(
    "source",
    [
        "#" * 600_000,
        "x = " + "[" * 500 + "]" * 500,
        "x = 1" + " + 1" * 20_000,
        "s = 'ab'\n" + "s = s + s\n" * 60 + "open(s)",
    ],
    ids=["long", "nested", "deep", "doubling"],
)
def test_limits(cwd, source):
    assert analyze_source(cwd, source).unresolved


def test_values_of_different_classes_are_never_equal():
    classes = [values.Constant, values.Text, values.Method, values.Function, values.ProjectModule]
    assert len({cls("a", "exact") for cls in classes}) == len(classes)
    assert values.Library("a") != values.PathObject("a")


def test_reporting_order_has_every_kind():
    assert sorted(REPORTING_ORDER) == sorted(get_args(UnresolvedConstructKind.__value__))
