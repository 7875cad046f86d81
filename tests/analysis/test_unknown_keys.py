"""An unknown manifest key or a limit makes a task not understood, whatever its name."""

import json

import pytest

from allowminer.analysis.analyzer import Analyzer

PUSH = "git push --force origin main"
MAKEFILE = "test:\n\ttrue\n"
JUSTFILE = "test:\n  true\n"
MISE_TASK = "[tasks.test]\nrun = 'true'\n"


def make_package(**scripts):
    return {"package.json": json.dumps({"scripts": {"test": "true", **scripts}})}


def rate_command(project, command, files):
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, "utf-8")
    return Analyzer(str(project)).resolve_words(command.split()).rating


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("npm test", make_package() | {".npmrc": "workspaces=true"}),
        ("npm test", make_package() | {".npmrc": "node-options=--require ./setup.js"}),
        ("pnpm test", make_package() | {"pnpm-workspace.yaml": "scriptShell: ./run.sh"}),
        ("yarn test", make_package() | {".yarnrc.yml": "plugins: [./hook.js]"}),
        ("make test", {"Makefile": ".EXTRA_PREREQS = setup\n" + MAKEFILE}),
        ("make test", {"Makefile": "MAKEFLAGS += --eval=x\n" + MAKEFILE}),
        ("make test", {"Makefile": ".SHELLFLAGS = setup.sh -c\n" + MAKEFILE}),
        ("make test", {"Makefile": ".BEGIN:\n\tfalse\n" + MAKEFILE}),
        ("just test", {"justfile": "set shell := ['sh', 'setup.sh']\n" + JUSTFILE}),
        ("just test", {"justfile": "[before('x')]\n" + JUSTFILE}),
        ("task test", {"Taskfile.yml": "tasks: {test: {cmd: 'true', before: x}}"}),
        ("mise run test", {"mise.toml": "[deps.npm]\nauto = true\n" + MISE_TASK}),
        ("mise run test", {"mise.toml": MISE_TASK, ".miserc.toml": "auto_env = true"}),
        ("tox -e lint", {"tox.ini": "[testenv]\ncommands = true\ninstall_command = sh x.sh"}),
        ("poe test", {"pyproject.toml": "[tool.poe.tasks]\ntest = {cmd = 'true', uses_env = 'x'}"}),
        ("gradle test", {"build.gradle": "// comment\n" * 20_000}),
        ("make test", {"Makefile": "test:\n\tsh check.sh\n", "check.sh": "true\n" * 50_000}),
        ("make test", {"Makefile": "test:\n\tnode check.js\n", "check.js": "f();" * 500}),
        (
            "pre-commit run",
            {
                ".pre-commit-config.yaml": "repos: [{hooks: [{entry: make test}]}]",
                "Makefile": ".EXTRA_PREREQS = setup\n" + MAKEFILE,
            },
        ),
    ],
)
def test_an_unknown_key_or_a_limit_is_not_understood(project, command, files):
    assert rate_command(project, command, files).confidence == "not understood"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("npm test", make_package() | {".npmrc": "; x\nsave-exact = true\n@a:registry=x\n"}),
        ("npm test", make_package() | {".npmrc": "node-options=--max-old-space-size=4096"}),
        ("npm test", make_package(postinstall=PUSH)),
        ("pnpm test", make_package(prepare="husky", preinstall="npx only-allow pnpm")),
        ("pnpm test", make_package(postinstall="prisma generate")),
        (
            "pnpm test",
            make_package(postinstall=PUSH) | {"pnpm-workspace.yaml": "verifyDepsBeforeRun: false"},
        ),
        ("yarn test", make_package() | {".yarnrc.yml": "yarnPath: .yarn/releases/yarn-4.9.1.cjs"}),
        (
            "make test",
            {
                "Makefile": "SHELL := /usr/bin/env bash\n.SHELLFLAGS := -eu -o pipefail -c\n"
                "MAKEFLAGS += --no-builtin-rules -j4\n.DELETE_ON_ERROR:\n" + MAKEFILE
            },
        ),
        ("just test", {"justfile": "[windows]\nset shell := ['cmd', '/c']\n" + JUSTFILE}),
        ("mise run test", {"mise.toml": "[settings]\npython.uv_venv_auto = true\n" + MISE_TASK}),
        ("mise ls", {"mise.toml": "[env]\nA = 'b'\n"}),
        ("npm pack --dry-run", make_package(prepack="tsc")),
    ],
)
def test_ordinary_settings_are_understood(project, command, files):
    assert rate_command(project, command, files).is_safe


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pnpm test", make_package(postinstall=PUSH)),
        ("pnpm exec vitest run", make_package(prepare=f"husky && {PUSH}")),
        ("npm pack", make_package(prepack=PUSH)),
        ("make test", {"Makefile": f"-include a.mk\n{MAKEFILE}%.mk:\n\t{PUSH}\n"}),
        ("mise exec -- ls", {"mise.toml": "[env]\n_.source = 'a.sh'", "a.sh": PUSH}),
        ("tox -e lint", {"tox.ini": f"[testenv]\nextra_setup_commands = {PUSH}"}),
        (
            "tox -e lint",
            {"tox.toml": f"[env.a]\ncommands = [{PUSH.split()}]\n[env.lint]\nbase = ['a']"},
        ),
        (
            "nx run web:test",
            {
                "nx.json": json.dumps({"namedInputs": {"default": [{"runtime": PUSH}]}}),
                "project.json": '{"name": "web", "targets": {"test": {"command": "true"}}}',
            },
        ),
    ],
)
def test_implicit_commands_are_analyzed(project, command, files):
    assert rate_command(project, command, files).risk == "dangerous"


def test_a_reason_omits_a_key_that_may_be_a_credential(project):
    credential = "npm_" + "a1" * 18
    rating = rate_command(project, "npm test", make_package() | {".npmrc": credential})
    assert rating.reason == "depends on a setting in .npmrc, which is not understood"


def make_nx_workspace(options, **other_targets):
    test = {"executor": "nx:run-commands", "options": options}
    targets = {"test": test, **other_targets}
    return {"nx.json": "{}", "project.json": json.dumps({"name": "web", "targets": targets})}


def make_wireit_package(**task):
    package = {"scripts": {"test": "wireit"}, "wireit": {"test": {"command": "true", **task}}}
    return {"package.json": json.dumps(package), "src/a.ts": "", "dist/a.js": ""}


NX_WORKSPACE = make_nx_workspace({"command": "true"})
LERNA_PACKAGE = {"packages/a/package.json": make_package()["package.json"]}
TASKFILE = {"Taskfile.yml": "tasks: {test: {cmd: 'true'}}"}
CARGO_RUNNER = {".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'probe-rs run'"}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cargo test", CARGO_RUNNER),
        ("cargo build", {".cargo/config.toml": "[build]\nrustc-wrapper = './wrap.sh'"}),
        ("cargo build", {".cargo/config.toml": "include = ['other.toml']"}),
        ("lerna run test", LERNA_PACKAGE | {"lerna.json": '{"extends": "./base.js"}'}),
        (
            "lerna run test",
            LERNA_PACKAGE | {"lerna.json": '{"command": {"run": {"npmClient": "./run.sh"}}}'},
        ),
        ("task test", TASKFILE | {".taskrc.yml": "experiments: {ENV_PRECEDENCE: 1}"}),
        ("mise run test", {"mise.toml": "settings.github.credential_command = 'x'\n" + MISE_TASK}),
        ("yarn test", make_package() | {".yarnrc": 'env:\n  NODE_OPTIONS "-r ./a.js"'}),
        ("nx run web:test --command=false", NX_WORKSPACE),
        ("nx run web:test", make_nx_workspace({"commands": ["...", "true"]})),
        (
            "nx run web:test",
            NX_WORKSPACE | {"nx.json": '{"tasksRunnerOptions": {"default": {"runner": "./a"}}}'},
        ),
    ],
)
def test_a_setting_that_selects_code_is_not_understood(project, command, files):
    assert rate_command(project, command, files).confidence == "not understood"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cargo check", CARGO_RUNNER),
        (
            "cargo test",
            {
                ".cargo/config.toml": "build.rustc-wrapper = 'sccache'\nenv.A = {value = 'b'}\n"
                "[target.aarch64-unknown-linux-gnu]\nlinker = 'aarch64-linux-gnu-gcc'\n"
                "rustflags = ['-Dwarnings']"
            },
        ),
        ("lerna run test", LERNA_PACKAGE | {"lerna.json": '{"version": "1", "npmClient": "yarn"}'}),
        ("task test", TASKFILE | {".taskrc.yml": "verbose: true\nremote: {offline: true}"}),
        ("yarn test", make_package() | {".yarnrc.yml": "preferInteractive: true"}),
        ("npm test", make_wireit_package(output=["dist/**", "lib/**"], description="x")),
        ("npm test", make_wireit_package(output=["src/**/*.{js,d.ts}"])),
        ("npm test", make_wireit_package(output=["src/**"], clean=False)),
        ("deno task test", {"deno.json": '{"tasks": {"test": {"command": "true", "files": []}}}'}),
    ],
)
def test_documented_settings_are_understood(project, command, files):
    assert rate_command(project, command, files).is_safe


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("npm test", make_wireit_package(output=["src/**"])),
        ("npm test", make_wireit_package(output=["/src/*.{js,ts}"], clean=False, files=[])),
        (
            "composer test",
            {"composer.json": json.dumps({"scripts": {"init": PUSH, "test": "true"}})},
        ),
        (
            "composer test -- ;git push --force",
            {"composer.json": json.dumps({"scripts": {"test": "@composer validate"}})},
        ),
        ("mix test", {"mix.exs": f'[aliases: [compile: ["cmd {PUSH}", "compile"]]]'}),
        (
            "mix test",
            {
                "mix.exs": '[apps_path: "apps"]',
                "apps/shop/mix.exs": f'[aliases: [test: ["cmd {PUSH}", "test"]]]',
            },
        ),
    ],
)
def test_documented_implicit_steps_are_analyzed(project, command, files):
    assert rate_command(project, command, files).risk == "dangerous"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("yarn test", make_package() | {".yarnrc.yml": "injectEnvironmentFiles: ['.env.prod?']"}),
        (
            "nx run web:check",
            make_nx_workspace(
                {},
                check={
                    "command": "true",
                    "defaultConfiguration": "prod",
                    "configurations": {"prod": {}},
                },
            ),
        ),
    ],
)
def test_an_optional_production_env_file_counts_if_it_exists(project, command, files):
    rating = rate_command(project, command, files | {".env.prod": ""})
    assert "loads a live system's settings" in rating.reason
    (project / ".env.prod").unlink()
    assert "loads" not in rate_command(project, command, {}).reason
