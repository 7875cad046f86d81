import shlex
import shutil
import subprocess

import pytest

FILES = {
    "justfile": """
        import 'db.just'
        import? 'local.just'
        mod web
        alias t := test
        target := "dev"
        url := "db-" + target / 'main'
        mode := if target == "prod" { "slow" } else if target != "dev" { "odd" } else { "fast" }

        [private]
        first:
            one

        # A comment.
        [group('checks'), doc("Runs: tests")]
        test kind='unit' *rest: (reset url) && done
            @jest {{ kind }} {{mode}} \\
                {{rest}}

            -echo '{{{{}}' {{ quote("a b") }}
        done:
          two
        all: web::build
        """,
    "db.just": "reset name:\n  dropdb {{name}}",
    "web/mod.just": "build:\n  vite build",
}
CASES = {
    "": "one",
    "t": "dropdb db-dev/main, jest unit fast, echo '{{}}' 'a b', two",
    "target=prod test e2e a b": "dropdb db-prod/main, jest e2e slow a b, echo '{{}}' 'a b', two",
    "reset x done": "dropdb x, two",
    "web build": "vite build",
    "web::build": "vite build",
    "web": "vite build",
    "all": "vite build",
}


@pytest.mark.parametrize("words", CASES)
def test_expanded_commands(app, words):
    app.write_files(FILES)
    expansion = app.expand_invocation(f"just {words}", "src")
    assert expansion.unresolved == ()
    assert {command.text.strip() for command in expansion.commands} == set(CASES[words].split(", "))


@pytest.mark.skipif(not shutil.which("just"), reason="needs just")
@pytest.mark.parametrize("words", CASES)
def test_real_just_agrees(app, words):
    app.write_files(FILES)
    command = ["just", "--dry-run", *shlex.split(words)]
    output = subprocess.run(command, cwd=app.path, capture_output=True, text=True).stderr
    assert {line.strip() for line in output.splitlines()} == set(CASES[words].split(", "))


def test_working_directories(app):
    app.write_files(
        FILES | {"sub/justfile": "[working-directory: 'x']\na:\n  one\n[no-cd]\nb:\n  two"}
    )
    assert app.list_commands("just web build") == ["web: vite build"]
    assert app.list_commands("just a b", "sub/deep") == ["sub/x: one", "sub/deep: two"]
    assert app.list_commands("just sub/a") == ["sub/x: one"]


def test_fallback_to_the_parent_justfile(app):
    app.write_files({"justfile": "a:\n  one", "sub/justfile": "set fallback\nb:\n  two"})
    assert app.list_commands("just a", "sub") == ["one"]


def test_arguments_are_not_quoted(app):
    app.write_files(
        {"justfile": "a *args:\n  x {{args}}\n[positional-arguments]\nb *args:\n  y $@"}
    )
    (command,) = app.expand_invocation("just a '; rm z'").commands
    assert (command.text, command.argument_use) == ("x ; rm z", "shell_text")
    (command,) = app.expand_invocation("just b '; rm z'").commands
    assert (command.positional, command.argument_use) == (("; rm z",), "words")


def test_the_environment(app):
    text = """
        set dotenv-filename := ".env.production"
        export DB := env("DB", "test")
        a $LEVEL='1':
          x
        """
    app.write_files({"justfile": text})
    assert app.list_commands("just a", environment=(("DB", "prod"),)) == ["DB=prod LEVEL=1 x"]
    assert app.expand_invocation("just a").env_files == (str(app.path / ".env.production"),)


def test_backticks_run_whatever_the_recipe(app):
    app.write_files({"justfile": "v := `one`\na:\n  x\nb:\n  y {{v}}"})
    assert app.list_commands("just a") == ["one", "x"]
    assert app.collect_unresolved_kinds("just b") == {"computed"}


def test_a_platform_condition_expands_both_branches(app):
    app.write_files(
        {"justfile": "a:\n  {{ if os() == 'linux' { 'x' } else { 'y' } }}\n[windows]\na:\n  z"}
    )
    assert sorted(app.list_commands("just a")) == ["x", "y"]


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("a:\n  #!/usr/bin/env bash", "shell"),
        ("[script('python3')]\na:", "python"),
        ("a:\n  #!/usr/bin/env node", "other"),
    ],
)
def test_a_recipe_that_is_one_script(app, header, language):
    app.write_files({"justfile": f"{header}\n  one\n    two"})
    (command,) = app.expand_invocation("just a").commands
    assert (command.text, command.language) == ("one\n  two", language)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("import 'x.just'\na:", "missing_include"),
        ("a: b", "missing_task"),
        ("a:\n  {{ env('URL') }}", "computed"),
        ("a:\n  {{ nothing }}", "unreadable"),
        ("a b c", "unreadable"),
        ("x := x\na:", "too_large"),
    ],
)
def test_unresolved_kinds(app, text, kind):
    app.write_files({"justfile": text})
    assert app.collect_unresolved_kinds("just a") == {kind}
