"""Differential test: the analysis must predict every effect of generated programs under CPython."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allowminer.analysis.python import analyze_python_code

ARGUMENTS = ("a.txt", "../outside.txt")
PRELUDE = """\
import collections, functools, glob, io, os, shutil, subprocess, sys, urllib.request
from pathlib import Path
p = 'a.txt'; q = 'sub/b.txt'; xs = ['a.txt', 'sub']; ys = xs; d = {'k': 'sub/c.md'}; act = print
yes = bool(len(p)); no = not yes
def f(x='sub/c.md'): return x
"""

# In a template, TEXT, LIST, ACTION and BLOCK each stand for a generated fragment.
TEXTS = """'a.txt' | 'sub' | 'sub/b.txt' | '../outside.txt' | p | q | p | q | xs[0] | ys[-1]
| d['k'] | f() | sys.argv[2] | os.getcwd()"""
TEXT_TEMPLATES = """TEXT + '.bak' | os.path.join('sub', TEXT) | os.path.join(TEXT, TEXT)
| str(Path(TEXT) / TEXT) | str(Path(TEXT).parent) | Path(TEXT).name | Path(TEXT).stem
| str(Path(TEXT).with_suffix('.md')) | str(Path(TEXT).resolve()) | os.path.abspath(TEXT)
| os.path.dirname(TEXT) | os.path.basename(TEXT) | os.path.splitext(TEXT)[0]
| '%s/%s' % (TEXT, TEXT) | '{1}/{0}'.format(TEXT, TEXT) | '/'.join([TEXT, TEXT])
| (TEXT).replace('txt', 'md') | (TEXT)[1:] | (TEXT).split('/')[-1] | f(TEXT) | f(x=TEXT)
| (TEXT if no else TEXT) | ('' or TEXT) | d.get('z', TEXT) | (LIST)[0] | (LIST)[len(p) - 6]
| max(LIST) | next(iter(LIST)) | (LIST).pop() | (lambda: TEXT)() | (lambda *a: a[1])(TEXT, TEXT)
| f'{p}{len(q)}' | f'sub/{q}' | dict(k=TEXT)['k'] | functools.partial(f, TEXT)()"""
LISTS = """xs | ys | sys.argv[1:] | glob.glob('*') | glob.glob('**/*.*', recursive=True)
| os.listdir('sub') | list(d.values()) | [str(x) for x in Path('.').rglob('*')]
| [os.path.join(r, n) for r, _, ns in os.walk('.') for n in ns]"""
LIST_TEMPLATES = """[TEXT, TEXT] | sorted(LIST) | (LIST)[::-1] | LIST + LIST | [*LIST, TEXT]
| [TEXT for p in LIST] | list(TEXT for q in LIST) | list(map(f, LIST)) | (LIST).copy()
| [b for a, b in zip(LIST, LIST)] | [b for a, b in enumerate(LIST)]"""
ACTIONS = """open | io.open | os.remove | os.mkdir | os.system | shutil.rmtree | act | act
| (lambda x: open(x, 'w')) | (lambda x: Path(x).read_text()) | (lambda x: Path(x).write_text(''))
| (lambda x: Path(x).replace(q)) | (lambda x: subprocess.run(['echo', x, p]))
| (lambda x: shutil.copy(x, 'sub')) | (lambda x: urllib.request.urlopen('http://app.test/' + x))"""
STATEMENTS = """p = TEXT | q = TEXT | p, q = q, p | p += '/..' | xs = LIST | ys = LIST | ys += LIST
| ys.append(TEXT) | xs.insert(0, TEXT) | xs[0] = TEXT | xs[:] = LIST | xs.reverse() | del ys[0]
| d['k'] = TEXT | d.update(k=TEXT) | p, *ys = LIST | act = ACTION | yes and (p := TEXT)
| no and (p := TEXT) | [(q := x) for x in xs] | collections.deque([ys]).pop().append(TEXT)
| f = lambda x=TEXT: TEXT | open = print | subprocess.run(LIST) | list(map(ACTION, LIST))
| g = (ACTION(p) for _ in [1]); p = TEXT; list(g) | sorted(LIST, key=ACTION)"""
BLOCK_TEMPLATES = [
    "if yes:\nBLOCK\nelse:\nBLOCK",
    "if no:\nBLOCK",
    "for p in list(LIST):\nBLOCK",
    "for _ in range(5):\nBLOCK",
    "for _ in [1]:\nBLOCK\n    if yes: break\nBLOCK",
    "try:\nBLOCK\n    int('')\nBLOCK\nexcept Exception:\nBLOCK",
    "try:\nBLOCK\nfinally:\nBLOCK",
    "def h(p=p, xs=xs):\nBLOCK\np = TEXT\nh()",
    "def h():\n    global p, q, act\nBLOCK\nh()",
    "def h():\n    q = TEXT\n    def i(): nonlocal q; q = TEXT\n    i()\nBLOCK\nh()",
    "def h(n, q):\n    if n: h(n - 1, TEXT)\nBLOCK\nh(2, TEXT)",
    "class C:\nBLOCK",
]


def split_choices(text):
    return [choice.strip() for choice in text.split("|")]


def expand_template(random, template, depth):
    """Return `template` with a random fragment for each placeholder, a terminal at `depth` 0."""
    generators = {
        "TEXT": lambda: generate_fragment(
            random, split_choices(TEXTS), split_choices(TEXT_TEMPLATES), depth
        ),
        "LIST": lambda: generate_fragment(
            random, split_choices(LISTS), split_choices(LIST_TEMPLATES), depth
        ),
        "ACTION": lambda: random.choice(split_choices(ACTIONS)),
        "BLOCK": lambda: textwrap.indent(generate_block(random, depth - 1), "    "),
    }
    for name, generate in generators.items():
        while name in template:
            template = template.replace(name, generate(), 1)
    return template


def generate_fragment(random, terminals, templates, depth):
    if depth <= 0 or random.random() < 0.5:
        return random.choice(terminals)
    return expand_template(random, random.choice(templates), depth - 1)


def generate_block(random, depth):
    """Return random statements. Each action has a `try`, so a refusal does not end the program."""
    lines = []
    for template in [
        *random.choices(split_choices(STATEMENTS), k=random.randint(0, 2)),
        "ACTION(TEXT)",
    ]:
        if depth > 0 and random.random() < 0.3:
            lines.append(expand_template(random, random.choice(BLOCK_TEMPLATES), depth))
        line = expand_template(random, template, 2)
        if template.startswith("ACTION"):
            line = f"try: {line}\nexcept Exception: pass"
        lines.append(line)
    return "\n".join(lines)


@pytest.fixture
def cwd(tmp_path):
    cwd = tmp_path.resolve() / "scratch" / "app"
    (cwd / "sub").mkdir(parents=True)
    for name in ("a.txt", ".hidden", "sub/b.txt", "sub/c.md", "../outside.txt"):
        (cwd / name).write_text("text")
    return cwd


@pytest.fixture
def run_audited(cwd):
    command = [sys.executable, "-I", Path(__file__).with_name("audited.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=cwd, text=True, **pipes) as process:

        def run_source(source):
            print(json.dumps(source), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run_source


def is_path_covered(use, path):
    if use.extent == "file":
        return os.path.normpath(use.path) == path
    patterns = {use.path, use.path.replace("/**", "")}
    for count in range(1, len(Path(path).parts)):  # `**` stands for that many directories
        patterns.add(use.path.replace("/**", "/*" * count))
    candidates = [Path(path)]
    if use.extent == "tree":
        candidates += Path(path).parents
    return any(
        candidate.match(os.path.normpath(pattern))
        for candidate in candidates
        for pattern in patterns
    )


def is_predicted(result, kind, subject):
    if kind == "command":
        return subject in [command.text for command in result.commands]
    if kind == "words":
        return shlex.join(subject) in [command.text for command in result.commands]
    if kind == "url":
        return subject in [http_call.url.strip() for http_call in result.hosts]
    return any(use.access == kind and is_path_covered(use, subject) for use in result.paths)


def test_every_attempted_effect_is_predicted(cwd, run_audited):
    effect_counts = Counter()

    @settings(max_examples=max(400, settings().max_examples))
    @given(st.randoms(use_true_random=True))
    def check_program(random):
        source = PRELUDE + generate_block(random, 2)
        try:
            compile(source, "<program>", "exec")
        except SyntaxError:  # such as `global` after a use of the name
            return
        result = analyze_python_code(source, str(cwd), ARGUMENTS)
        if result.unresolved:
            return
        for kind, subject in run_audited(source):
            effect_counts[kind] += 1
            assert is_predicted(result, kind, subject), f"{kind} {subject}\n{source}\n{result}"

    check_program()
    assert set(effect_counts) == {"read", "write", "remove", "command", "words", "url"}
