import re
import shlex
import shutil
import subprocess

import pytest

FILES = {
    "Taskfile.yml": """
        version: '3'
        includes:
          db: {taskfile: ./db, dir: ./db, aliases: [d], vars: {NAME: shop}}
          extra: {taskfile: ./missing.yml, optional: true}
        vars:
          TOOL: jest
          MODE: '{{.MODE | default "fast"}}'
        tasks:
          default: one
          test:
            aliases: [t]
            deps: [db:reset]
            cmds:
              - defer: {task: done, vars: {WHAT: all}}
              - '{{.TOOL}} {{if eq .MODE "fast"}}-x{{else}}-y{{end}} {{.CLI_ARGS}}'
          done: ['two {{.WHAT}}']
          each:
            cmds:
              - {for: [a, b], cmd: 'lint {{.ITEM}}'}
        """,
    "db/Taskfile.yml": """
        version: '3'
        tasks:
          reset: ['dropdb {{.NAME}}', {task: seed}, {task: ':default'}]
          seed: {cmd: seed}
        """,
}
CASES = {
    "": "one",
    "d:seed": "seed",
    "t -- 'a b'": "dropdb shop, seed, one, two all, jest -x 'a b'",
    "test MODE=slow": "dropdb shop, seed, one, two all, jest -y",
    "each default": "lint a, lint b, one",
}


@pytest.mark.parametrize("words", CASES)
def test_expanded_commands(app, words):
    app.write_files(FILES)
    expansion = app.expand_invocation(f"task {words}", "src")
    assert expansion.unresolved == ()
    assert {command.text.strip() for command in expansion.commands} == set(CASES[words].split(", "))


@pytest.mark.skipif(not shutil.which("task"), reason="needs Task")
@pytest.mark.parametrize("words", CASES)
def test_real_task_agrees(app, words):
    app.write_files(FILES)
    command = ["task", "--dry", *shlex.split(words)]
    output = subprocess.run(command, cwd=app.path, capture_output=True, text=True).stderr
    assert set(re.findall(r"\] (.*?) *\n", output)) == set(CASES[words].split(", "))


def test_directory_and_environment(app):
    text = """
        env: {A: 1}
        dotenv: [.env.production]
        tasks:
          a: {dir: web, env: {B: '{{.A}}'}, status: [one], preconditions: [{sh: two}], cmds: [x]}
        """
    app.write_files({"Taskfile.yaml": text})
    assert app.list_commands("task a") == [f"web: A=1 B=1 {text}" for text in ("two", "one", "x")]
    assert app.expand_invocation("task a").env_files[0].endswith(".env.production")


def test_a_task_with_a_wildcard(app):
    app.write_files({"Taskfile.yml": "tasks: {'db:*': 'rake db:{{index .MATCH 0}}'}"})
    assert app.expand_invocation("task db:drop").tasks == ("db:drop", "db:*")
    assert app.collect_unresolved_kinds("task db:drop") == {"computed"}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("includes: {x: other.yml}\ntasks: {a: x}", "missing_include"),
        ("includes: {x: 'https://host.example/t.yml'}\ntasks: {a: x}", "missing_include"),
        ("tasks: {a: {deps: [b]}}", "missing_task"),
        ("vars: {V: {sh: date}}\ntasks: {a: 'x {{.V}}'}", "computed"),
        ("tasks: {a: 'x {{.V'}", "unreadable"),
        ("tasks: [a]", "unreadable"),
        pytest.param("#" * 300_000, "too_large", id="large"),
        ("tasks: !!python/object/apply:os.system [x]", "unreadable"),
    ],
)
def test_unresolved_kinds(app, text, kind):
    app.write_files({"Taskfile.yml": text})
    assert app.collect_unresolved_kinds("task a") == {kind}


def test_cycles(app):
    app.write_files({"Taskfile.yml": "includes: {x: Taskfile.yml}\ntasks: {a: [one, {task: a}]}"})
    assert app.list_commands("task a") == ["one"]
