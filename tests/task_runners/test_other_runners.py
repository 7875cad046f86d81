import pytest

from allowminer.task_runners import FORMATS, Manifests
from allowminer.task_runners.files import MAX_BYTES

# In each of these, `test` reaches `dropdb x` through a feature specific to that runner.
ROUTES = {
    "npm": ("package.json", '{"scripts":\n{"pretest": "dropdb x", "test": "jest"}}'),
    "make": ("Makefile", "A = dropdb \\\n x\ntest: db\ndb:\n\t$(A)\n"),
    "just": ("justfile", "alias test := t\nt: db\ndb:\n  dropdb x\n"),
    "task": ("Taskfile.yml", "tasks:\n  test:\n    deps: [db]\n  db: dropdb x\n"),
    "mise": (
        "mise.toml",
        "[tasks]\ntest = {depends = ['d']}\ndb = {alias = 'd', run = 'dropdb x'}",
    ),
    "poe": ("pyproject.toml", "[tool.poe.tasks]\ntest = ['db']\ndb = 'dropdb x'"),
    "pdm": ("pyproject.toml", "[tool.pdm.scripts]\ntest = 'pytest'\npre_test = 'dropdb x'"),
    "rye": ("pyproject.toml", "[tool.rye.scripts]\ntest = {chain = ['db']}\ndb = ['dropdb', 'x']"),
    "taskipy": ("pyproject.toml", "[tool.taskipy.tasks]\ntest = 'pytest'\npost_test = 'dropdb x'"),
    "hatch": ("hatch.toml", "[envs.default.scripts]\ntest = ['db x', 'pytest']\ndb = 'dropdb'"),
    "pixi": (
        "pixi.toml",
        "[tasks]\ntest = {depends-on = ['db']}\n[feature.a.tasks]\ndb = 'dropdb x'",
    ),
    "deno": ("deno.json", '{"tasks":\n{"test": {"dependencies": ["db"]}, "db": "dropdb x"}}'),
    "composer": ("composer.json", '{"scripts":\n{"test": ["@db x"], "db": "dropdb"}}'),
    "tox": (
        "tox.ini",
        "[db]\ncommands = dropdb x\n[testenv:test]\ncommands_pre = {[db]commands}\n",
    ),
}


@pytest.mark.parametrize("runner", ROUTES)
@pytest.mark.parametrize(
    ("prefix", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("\ufeff\n\n", "\n")]
)
def test_each_runner_accepts_a_bom_and_any_line_ending(app, runner, prefix, newline):
    name, text = ROUTES[runner]
    app.write_files({name: prefix + text.replace("\n", newline)})
    assert "dropdb x" in app.list_commands(f"{runner} test")
    assert "test" in Manifests(str(app.path)).list_task_names(runner)


@pytest.mark.parametrize("runner", ROUTES)
@pytest.mark.parametrize(
    ("text", "kind"),
    [("{[ nonsense", "unreadable"), ("a\0", "unreadable"), (" " * MAX_BYTES + "x", "too_large")],
    ids=["broken", "binary", "large"],
)
def test_an_unreadable_manifest_is_unresolved(app, runner, text, kind):
    (app.path / ROUTES[runner][0]).write_text(text)
    assert app.collect_unresolved_kinds(f"{runner} test") == {kind}
    assert Manifests(str(app.path)).list_task_names(runner) == []


@pytest.mark.parametrize("runner", FORMATS)
def test_without_a_manifest_there_is_no_task(app, runner):
    assert not any(app.expand_invocation(f"{runner} test"))
    assert not any(app.expand_invocation(runner))


@pytest.mark.parametrize("scripts", ["[1]", '{"test": ["a"]}', '"a"'])
def test_a_value_of_the_wrong_type_is_unresolved(app, scripts):
    app.write_files({"package.json": f'{{"scripts": {scripts}}}'})
    assert app.collect_unresolved_kinds("npm test") == {"unreadable"}


def test_mise_configuration(app):
    app.write_files(
        {
            ".config/mise/config.toml": """
                [env]
                DB = "test"
                _.file = ".env.production"
                [vars]
                tool = "jest"
                [tasks.test]
                depends = ["lint:*", "DB=prod seed --all"]
                dir = "{{config_root}}/web"
                run = ["one {{env.DB}}", {task = "done"}, "{{vars.tool}}"]
                [task_config]
                includes = ["more.toml", "mise-tasks"]
                """,
            "more.toml": "seed = 'seed'\ndone = 'two'",
            "mise-tasks/lint/go.sh": '#!/bin/sh\n#MISE depends=["done"]\ngo vet',
            "mise.live.toml": "[env]\nDB = 'live'",
        }
    )
    assert app.list_commands("mise test -- -u", "src") == [
        "DB=test two",
        "DB=test ROOT/mise-tasks/lint/go.sh",
        "DB=prod seed --all",
        "web: DB=test one test",
        "web: DB=test jest -u",
    ]
    assert app.list_commands("mise done ::: seed") == ["DB=test two", "DB=test seed"]
    assert app.list_commands("mise done", environment=(("MISE_ENV", "live"),)) == ["DB=live two"]
    assert app.expand_invocation("mise done").env_files == (str(app.path / ".env.production"),)


def test_mise_templates_that_run_commands(app):
    app.write_files({"mise.toml": """[tasks]\ntest = "x {{exec(command='dropdb x')}}" """})
    expansion = app.expand_invocation("mise test")
    assert expansion.commands[0].text == "dropdb x"
    assert {item.kind for item in expansion.unresolved} == {"computed"}


def test_poe(app):
    app.write_files(
        {
            "pyproject.toml": """
                [tool.poe]
                include = "more.toml"
                env = {A = "1"}
                [tool.poe.tasks]
                test = {cmd = "pytest\\n -x", deps = ["seed"], cwd = "api"}
                both = {sequence = ["test -q", {shell = "a | b"}], env = {A = "2"}}
                """,
            "more.toml": "[tool.poe.tasks]\nseed = {script = 'app.db:reset'}",
        }
    )
    seed = "from app.db import reset\nreset()"
    assert app.list_commands("poe test -k a") == [f"A=1 {seed}", "api: A=1 pytest -x -k a"]
    assert app.list_commands("poe both") == [f"A=2 {seed}", "api: A=2 pytest -x -q", "A=2 a | b"]
    assert app.expand_invocation("poe seed").commands[0].language == "python"


def test_pdm(app):
    text = """
        [tool.pdm.scripts]
        _ = {env = {A = "1"}}
        lint = {cmd = ["ruff", "check", "{args:src}"]}
        all = {composite = ["lint", "mypy"]}
        """
    app.write_files({"pyproject.toml": text})
    assert app.list_commands("pdm lint") == ["A=1 ruff check src"]
    assert app.list_commands("pdm all a.py") == ["A=1 ruff check a.py", "A=1 mypy a.py"]


def test_hatch(app):
    text = """
        [tool.hatch.envs.default]
        scripts = {test = "pytest {args:tests}"}
        [tool.hatch.envs.live]
        env-vars = {DB = "prod"}
        """
    app.write_files({"pyproject.toml": text})
    assert app.list_commands("hatch live:test") == ["DB=prod pytest tests"]
    assert app.list_commands("hatch live:mypy a") == ["DB=prod mypy a"]
    assert not app.expand_invocation("hatch mypy").is_defined


def test_composer(app):
    scripts = {
        "test": ["Composer\\Config::disableProcessTimeout", "@putenv DB=prod", "@php artisan test"],
        "seed": "App\\Seeder::run",
    }
    app.write_files({"composer.json": {"scripts": scripts, "scripts-aliases": {"test": ["t"]}}})
    assert app.list_commands("composer t -- -v") == ["DB=prod php artisan test -v"]
    assert app.collect_unresolved_kinds("composer seed") == {"unsupported"}


def test_cargo_aliases(app):
    app.write_files(
        {".cargo/config.toml": "[alias]\nxtask = 'run -p xtask --'\nship = ['publish']"}
    )
    assert app.list_commands("cargo xtask a", "core") == ["core: cargo run -p xtask -- a"]
    assert app.list_commands("cargo ship") == ["cargo publish"]


def test_tox(app):
    text = """
        [tox]
        envlist = py{311,312}-pg, lint
        [testenv]
        setenv =
            pg: DB = postgres
        commands =
            py312: mypy \\
                src
            !pg: never
            - pytest {posargs:tests}
        [testenv:lint]
        changedir = {toxinidir}/src
        commands = ruff check
        """
    app.write_files({"tox.ini": text})
    assert app.list_commands("tox py311-pg -- -x") == ["DB=postgres pytest -x"]
    assert list(dict.fromkeys(app.list_commands("tox"))) == [
        "DB=postgres pytest tests",
        "DB=postgres mypy  src",
        "src: ruff check",
    ]


def test_tox_in_toml(app):
    posargs = "{replace = 'posargs', default = ['tests']}"
    app.write_files({"tox.toml": f"[env.a]\ncommands = [['pytest', {posargs}]]"})
    assert app.list_commands("tox a") == ["pytest tests"]


MIX = """
    defmodule App.MixProject do
      def project, do: [app: :app, aliases: aliases()]

      defp aliases do
        [
          # Start afresh.
          "ecto.reset": ["ecto.drop", "ecto.create"],
          test: ["ecto.reset", "test"],
          seed: [fn _ -> IO.puts("a, b") end, "run seeds.exs"]
        ]%s
      end
    end
    """


def test_mix_aliases(app):
    app.write_files({"mix.exs": MIX % ""})
    assert app.list_commands("mix test a.exs") == [
        "mix ecto.drop",
        "mix ecto.create",
        "mix test a.exs",
    ]
    assert app.collect_unresolved_kinds("mix seed") == {"unsupported"}
    assert not any(app.expand_invocation("mix format"))


def test_mix_aliases_that_are_computed(app):
    app.write_files({"mix.exs": MIX % " ++ more()"})
    assert app.collect_unresolved_kinds("mix format") == {"computed"}
