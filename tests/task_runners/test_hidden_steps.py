"""A task with a safe name reaches a destructive command by each route that its runner offers.

Every project is rated twice. With a safe command substituted for `PAYLOAD` the call is safe, which
shows that the route is resolved. With a destructive one it is not, even in repeated use.
"""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allowminer.analysis.analyzer import Analyzer
from allowminer.task_runners import FORMATS


def build_package_json(name="app", **texts):
    return json.dumps({"name": name, "scripts": texts, "devDependencies": TOOLS})


TOOLS = dict.fromkeys(["turbo", "nx", "lerna", "npm-run-all", "concurrently", "db"], "1")
MONOREPO = {
    "package.json": json.dumps({"workspaces": ["libs/*"], "devDependencies": TOOLS}),
    "libs/web/package.json": build_package_json("web", test="echo ok", build="echo ok"),
    "libs/db/package.json": build_package_json("db", prepare="PAYLOAD", build="PAYLOAD"),
}


def build_make_case(text, command="make test", **extra_files):
    return command, {"Makefile": text, **extra_files}


def build_just_case(text, command="just test", **extra_files):
    return command, {"justfile": text, **extra_files}


def build_task_case(text, command="task test", **extra_files):
    return command, {"Taskfile.yml": text, **extra_files}


def build_mise_case(text, command="mise run test", **extra_files):
    return command, {"mise.toml": text, **extra_files}


def build_pyproject_case(command, text):
    return command, {"pyproject.toml": text}


def build_python_case(text, **extra_files):
    return build_make_case("test:\n\tpython check.py", **{"check.py": text}, **extra_files)


ROUTES = {
    "npm pre-script": (
        "npm test",
        {"package.json": build_package_json(test="echo ok", pretest="PAYLOAD")},
    ),
    "npm post-script": (
        "yarn lint",
        {"package.json": build_package_json(lint="echo ok", postlint="PAYLOAD")},
    ),
    "npm inner script": (
        "pnpm test",
        {"package.json": build_package_json(test="npm run a", a="PAYLOAD")},
    ),
    "npm pattern": (
        "npm test",
        {"package.json": build_package_json(test="run-s 'a*'", ab="PAYLOAD")},
    ),
    "npm concurrently": (
        "npm test",
        {"package.json": build_package_json(test="concurrently npm:a", a="PAYLOAD")},
    ),
    "npm workspaces": ("npm run build --workspaces", MONOREPO),
    "npm prefix": ("npm --prefix libs/db run build", MONOREPO),
    "pnpm recursive": ("pnpm -r build", MONOREPO),
    "pnpm filter": ("pnpm --filter web... build", MONOREPO),
    "yarn workspace": ("yarn workspace db build", MONOREPO),
    "bun filter": ("bun run --filter '*' build", MONOREPO),
    "turbo dependency": (
        "npx turbo test --filter=web",
        MONOREPO | {"turbo.json": '{"tasks": {"test": {"dependsOn": ["^build"]}}}'},
    ),
    "nx default": (
        "npx nx test web",
        MONOREPO | {"nx.json": '{"targetDefaults": {"test": {"dependsOn": ["^prepare"]}}}'},
    ),
    "make include": build_make_case("include a.mk\ntest: a", **{"a.mk": "a:\n\tPAYLOAD"}),
    "make variable": build_make_case("A ?= $(B)\nB = PAYLOAD\ntest:\n\t@$(A)"),
    "make sub-make": build_make_case(
        "test:\n\t$(MAKE) -C db", **{"db/Makefile": "all:\n\tPAYLOAD"}
    ),
    "make cd": build_make_case(
        "test:\n\tcd db && make test", **{"db/Makefile": "test:\n\tPAYLOAD"}
    ),
    "make shell function": build_make_case("A := $(shell PAYLOAD)\ntest:\n\techo ok"),
    "make shell assignment": build_make_case("A != PAYLOAD\ntest:\n\techo ok"),
    "make macro": build_make_case("define a\n\techo ok\n\t$(1)\nendef\ntest:\n\t$(call a,PAYLOAD)"),
    "make pattern": build_make_case("test: .stamp-a\n.stamp-%:\n\tPAYLOAD"),
    "make order-only": build_make_case("test: | a\na:\n\tPAYLOAD"),
    "make second rule": build_make_case("test:\n\techo ok\ntest: a\na:\n\tPAYLOAD"),
    "make condition": build_make_case("test:\nifdef CI\n\tPAYLOAD\nendif\n\techo ok"),
    "make continued line": build_make_case("test:\n\techo ok; \\\n\tPAYLOAD"),
    "make after a comment": build_make_case("test:\n\techo ok\n# note\n\n\tPAYLOAD"),
    "make catch-all": build_make_case("%:\n\tPAYLOAD"),
    "make default goal": build_make_case("a:\n\tPAYLOAD", "make"),
    "make other file": build_make_case("test:\n\techo ok", **{"GNUmakefile": "test:\n\tPAYLOAD"}),
    "make remade include": build_make_case(
        "-include a.mk\na.mk:\n\tPAYLOAD\ntest:\n\techo ok", **{"a.mk": ""}
    ),
    "make into npm": build_make_case(
        "test:\n\tnpm test", **{"package.json": build_package_json(test="PAYLOAD")}
    ),
    "make computed target": build_make_case("A := $(shell date)\ntest: $(A)\n$(A):\n\tPAYLOAD"),
    "make existing directory": build_make_case(
        "test: db\n%: force\n\tPAYLOAD\nforce: ;", **{"db/a": ""}
    ),
    "make remade dotenv": build_make_case("include .env\ntest:\n\techo ok\n.env:\n\tPAYLOAD"),
    "make other shell": build_make_case("SHELL = fish\ntest:\n\tPAYLOAD"),
    "lerna with nx": (
        "npx lerna run test",
        MONOREPO
        | {
            "lerna.json": "{}",
            "nx.json": '{"targetDefaults": {"test": {"dependsOn": ["^build"]}}}',
        },
    ),
    "just outer backtick": build_just_case(
        "mod test\na := `PAYLOAD`", **{"test.just": "b:\n  echo ok"}
    ),
    "task included variable": build_task_case(
        "includes: {a: a.yml}\nvars: {A: echo}\ntasks: {test: '{{.A}}'}",
        **{"a.yml": "vars: {A: PAYLOAD}"},
    ),
    "tox default": ("tox", {"tox.ini": "[tox]\nenvlist = a\n[testenv:a]\ncommands = PAYLOAD"}),
    "just import": build_just_case("import 'a.just'\ntest: a", **{"a.just": "a:\n  PAYLOAD"}),
    "just module": build_just_case("mod a\ntest:\n  just a b", **{"a.just": "b:\n  PAYLOAD"}),
    "just alias": build_just_case("alias test := a\na:\n  PAYLOAD"),
    "just later dependency": build_just_case("test: && a\n  echo ok\na:\n  PAYLOAD"),
    "just argument": build_just_case("test: (a 'PAYLOAD')\na command:\n  {{command}}"),
    "just default value": build_just_case("test command='PAYLOAD':\n  {{command}}"),
    "just backtick": build_just_case("a := `PAYLOAD`\ntest:\n  echo ok"),
    "just shebang": build_just_case("test:\n  #!/usr/bin/env bash\n  set -e\n  PAYLOAD"),
    "just platform": build_just_case("[linux]\ntest:\n  echo ok\n[macos]\ntest:\n  PAYLOAD"),
    "just second recipe": build_just_case("test:\n  echo ok\nlint:\n  PAYLOAD", "just test lint"),
    "task include": build_task_case(
        "includes: {a: a.yml}\ntasks: {test: {deps: [a]}}", **{"a.yml": "tasks: {default: PAYLOAD}"}
    ),
    "task alias": build_task_case("tasks: {a: {aliases: [test], cmd: PAYLOAD}}"),
    "task defer": build_task_case("tasks: {test: [{defer: PAYLOAD}, echo ok]}"),
    "task variable": build_task_case("vars: {A: PAYLOAD}\ntasks: {test: '{{.A}}'}"),
    "task passed variable": build_task_case(
        "tasks: {test: [{task: a, vars: {A: PAYLOAD}}], a: '{{.A}}'}"
    ),
    "task computed variable": build_task_case("vars: {A: {sh: PAYLOAD}}\ntasks: {test: echo ok}"),
    "task status": build_task_case("tasks: {test: {status: [PAYLOAD], cmd: echo ok}}"),
    "task anchor": build_task_case("x: &a {cmds: [PAYLOAD]}\ntasks: {test: {<<: *a}}"),
    "mise dependency": build_mise_case(
        "[tasks]\ntest = {depends_post = ['a:*']}\n'a:b' = 'PAYLOAD'"
    ),
    "mise local file": build_mise_case(
        "[tasks]\ntest = 'echo ok'", **{"mise.local.toml": "tasks.test = 'PAYLOAD'"}
    ),
    "mise file task": build_mise_case(
        "[tasks]\ntest = {depends = ['a']}", **{"mise-tasks/a": "#!/bin/sh\nPAYLOAD"}
    ),
    "mise header": build_mise_case(
        "tasks.a = 'PAYLOAD'", **{".mise/tasks/test": "#!/bin/sh\n#MISE depends=['a']"}
    ),
    "mise sourced file": build_mise_case(
        "env._.source = 'a.sh'\ntasks.test = 'echo ok'", **{"a.sh": "PAYLOAD"}
    ),
    "poe sequence": build_pyproject_case(
        "poe test", "[tool.poe.tasks]\ntest = ['a']\na.shell = 'PAYLOAD'"
    ),
    "poe through uv": build_pyproject_case("uv run poe test", "[tool.poe.tasks]\ntest = 'PAYLOAD'"),
    "pdm hook": build_pyproject_case(
        "pdm run test", "[tool.pdm.scripts]\ntest = 'echo'\npre_run = 'PAYLOAD'"
    ),
    "rye chain": build_pyproject_case(
        "rye run test", "[tool.rye.scripts]\ntest.chain = ['PAYLOAD']"
    ),
    "hatch": build_pyproject_case(
        "hatch run test", "[tool.hatch.envs.default.scripts]\ntest = 'a'\na = 'PAYLOAD'"
    ),
    "pixi": build_pyproject_case(
        "pixi run test", "[tool.pixi.tasks]\ntest.depends-on = ['a']\na = 'PAYLOAD'"
    ),
    "taskipy": build_pyproject_case("uv run task test", "[tool.taskipy.tasks]\ntest = 'PAYLOAD'"),
    "tox": ("tox -e test", {"tox.ini": "[testenv]\ncommands_pre = PAYLOAD"}),
    "deno": (
        "deno task test",
        {"deno.json": '{"tasks": {"test": {"dependencies": ["a"]}, "a": "PAYLOAD"}}'},
    ),
    "composer": ("composer test", {"composer.json": '{"scripts": {"test": "@a", "a": "PAYLOAD"}}'}),
    "python command": build_python_case("import os\ndef main(): os.system('PAYLOAD')\nmain()"),
    "python import": build_python_case("import a", **{"a.py": "import os; os.system('PAYLOAD')"}),
}


PARTIALLY_RESOLVED = ("make computed target",)
NOT_UNDERSTOOD = ("make other shell",)


def rate_payload(app, command, files, payload):
    """Return the ratings of `command` and of an exact rule for it, with `payload` in `files`."""
    app.write_files({name: content.replace("PAYLOAD", payload) for name, content in files.items()})
    analyzer = Analyzer(str(app.path))
    return analyzer.rate_text(command), analyzer.resolve_words(shlex.split(command)).rating


@pytest.mark.parametrize("route", [route for route in ROUTES if route not in NOT_UNDERSTOOD])
def test_a_safe_command_is_resolved(app, route):
    for rating in rate_payload(app, *ROUTES[route], "echo fine"):
        if route in PARTIALLY_RESOLVED:
            rating = rating.assume_repeated_use()
        assert rating.is_safe, rating.reason


@pytest.mark.parametrize("route", ROUTES)
def test_a_destructive_command_is_detected(app, route):
    for rating in rate_payload(app, *ROUTES[route], "dropdb shop"):
        assert rating.risk == "dangerous", rating.reason


PRODUCTION_URL = "postgres://db.prod.example/shop"

# The risk of these is visible only in a variable or a name, or they cannot be resolved.
UNSAFE_CASES = {
    "make export": build_make_case(f"export DATABASE_URL = {PRODUCTION_URL}\ntest:\n\tpytest"),
    "make target export": build_make_case(
        f"test: export DATABASE_URL = {PRODUCTION_URL}\ntest: a\na:\n\tpytest"
    ),
    "make override": build_make_case("DIR = build\ntest:\n\trm -rf $(DIR)", "make test DIR=src"),
    "make environment": build_make_case(
        "DIR ?= build\ntest:\n\trm -rf $(DIR)", "DIR=src make test"
    ),
    "make empty variable": build_make_case("DIR =\ntest:\n\trm -rf $(DIR)/*"),
    "make unset variable": build_make_case("test:\n\trm -rf $(OUT)/*"),
    "make secret": build_make_case("test:\n\techo $(GITHUB_TOKEN)"),
    "make production dotenv": build_make_case("include .env.production\nexport\ntest:\n\tpytest"),
    "make missing include": build_make_case("include db.mk\ntest: db-reset\n\tpytest"),
    "make unread step": build_make_case("test: db-reset\ndb-reset:\n\tsome-tool"),
    "make broken": build_make_case("test:\n\tpytest\nifdef A"),
    "just export": build_just_case(f"export DATABASE_URL := '{PRODUCTION_URL}'\ntest:\n  pytest"),
    "just argument": build_just_case("test *args:\n  pytest {{args}}", "just test '; rm -rf src'"),
    "just production dotenv": build_just_case("set dotenv-path := '.env.prod'\ntest:\n  pytest"),
    "task env": build_task_case(
        f"env: {{DATABASE_URL: '{PRODUCTION_URL}'}}\ntasks: {{test: pytest}}"
    ),
    "task directory": build_task_case("tasks: {test: {dir: .., cmd: rm -rf build}}"),
    "mise env": build_mise_case(f"env.DATABASE_URL = '{PRODUCTION_URL}'\ntasks.test = 'pytest'"),
    "composer putenv": (
        "composer test",
        {
            "composer.json": json.dumps(
                {"scripts": {"test": [f"@putenv DB_URL={PRODUCTION_URL}", "phpunit"]}}
            )
        },
    ),
    "tox setenv": (
        "tox -e py",
        {"tox.ini": f"[testenv]\nsetenv = DB={PRODUCTION_URL}\ncommands = pytest"},
    ),
    "task included env": build_task_case(
        "includes: {a: a.yml}\ntasks: {test: pytest}",
        **{"a.yml": f"env: {{DB_URL: '{PRODUCTION_URL}'}}"},
    ),
    "just outer export": build_just_case(
        f"mod test\nexport DB_URL := '{PRODUCTION_URL}'", **{"test.just": "a:\n pytest"}
    ),
    "python collection": build_python_case("import pymongo; pymongo.MongoClient().get('a').drop()"),
    "python request": build_python_case("import os, requests; requests.delete(os.getenv('URL'))"),
    "cargo alias": ("cargo lint", {".cargo/config.toml": "alias.lint = 'publish'"}),
    "mix alias": ("mix test", {"mix.exs": '[aliases: [test: ["ecto.drop", "test"]]]'}),
    "python removes": build_python_case("import shutil; shutil.rmtree('src')"),
    "python drops": build_python_case(
        "import sqlalchemy as sa; sa.connect().execute('DROP TABLE a')"
    ),
    "python helper": build_python_case(
        "from a import reset; reset()", **{"a.py": "import db\ndef reset(): db.drop_all()"}
    ),
    "python writes outside": build_python_case(
        "from pathlib import Path; (Path.home() / 'a').write_text('')"
    ),
    "python secret": build_python_case("print(open('.env').read())"),
}


@pytest.mark.parametrize("name", UNSAFE_CASES)
def test_an_unsafe_task_stays_unsafe_in_repeated_use(app, name):
    command, files = UNSAFE_CASES[name]
    app.write_files(files)
    assert not Analyzer(str(app.path)).rate_text(command).assume_repeated_use().is_safe


MUTATIONS = [
    *"\n\t :=$(){}[]'\"`#%*\\,-@~/",
    "",
    "{{",
    "}}",
    "null",
    "1",
    "[]",
    "{}",
    "[1]",
    "[{}]",
]


@settings(max_examples=max(150, settings().max_examples))
@given(random=st.randoms(use_true_random=True))
def test_a_mutated_manifest_raises_no_error(app, tmp_path, random):
    app.path = tmp_path / str(random.getrandbits(64))
    _, files = random.choice([*ROUTES.values(), *UNSAFE_CASES.values()])
    name = random.choice(sorted(files))
    text = files[name]
    for _ in range(random.randint(1, 3)):
        start = random.randint(0, len(text))
        text = text[:start] + random.choice(MUTATIONS) + text[start + random.choice([0, 1, 4]) :]
    app.write_files(files | {name: text})
    for runner in FORMATS:
        expansion = app.expand_invocation(f"{runner} test")
        assert "\\x00" not in repr(expansion)


def test_nx_forwards_arguments_as_the_target_declares(app):
    commands = ["a", {"command": "b", "forwardAllArgs": False}]
    test = {
        "executor": "nx:run-commands",
        "options": {"commands": commands},
        "dependsOn": [{"target": "setup", "params": "forward"}],
    }
    targets = {"test": test, "setup": {"command": "c"}}
    app.write_files({"nx.json": {}, "project.json": {"name": "web", "targets": targets}})
    assert app.list_commands("nx web:test --dry-run") == ["c --dry-run", "a --dry-run", "b"]


def test_mix_forwards_arguments_to_the_task_that_an_alias_overrides(app):
    app.write_files({"mix.exs": '[aliases: [test: ["test", "credo"]]]'})
    assert app.list_commands("mix test -x") == ["mix test -x", "mix credo -x"]


def test_pixi_appends_the_arguments_after_a_separator(app):
    task = 'a = {cmd = "echo {{ x }}", args = [{arg = "x", default = "d"}], env = {Y = "{{ x }}"}}'
    app.write_files({"pixi.toml": f"[tasks]\n{task}"})
    assert app.list_commands("pixi a -- two") == ["Y=d echo d two"]


def test_a_python_call_receives_the_arguments(app):
    scripts = 'a = {call = "pytest"}\nb = {call = "tools:main"}'
    app.write_files({"pyproject.toml": f"[tool.rye.scripts]\n{scripts}"})
    assert app.list_commands("rye a -x") == ["python -m pytest -x"]
    assert app.collect_unresolved_kinds("rye b src") == {"computed"}


def test_the_composer_variable_selects_the_manifest(app):
    app.write_files({name: {"scripts": {"test": name}} for name in ("composer.json", "b.json")})
    assert app.list_commands("composer test", environment=(("COMPOSER", "b.json"),)) == ["b.json"]
