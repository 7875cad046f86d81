import os

import pytest

from allowminer.task_runners import Manifests
from allowminer.task_runners.tasks import PackageSelection, TaskRequest

PACKAGES = ("typescript", "eslint", "@biomejs/biome", "@types/prettier")


def build_package(name, dependencies=(), **scripts):
    return {
        "name": name,
        "scripts": scripts,
        "dependencies": dict.fromkeys(dependencies, "workspace:*"),
    }


@pytest.fixture
def monorepo(app):
    app.write_files(
        {
            "package.json": build_package("top", test="pnpm -r test", check="tsc"),
            "pnpm-workspace.yaml": "packages:\n  - apps/*\n  - 'libs/**'\n  - '!libs/old'",
            "apps/web/package.json": build_package(
                "@shop/web", ["ui"], test="vitest", build="vite build"
            ),
            "libs/ui/package.json": build_package("ui", ["db"], test="jest", build="tsc -b"),
            "libs/data/db/package.json": build_package(
                "db", build="prisma generate", reset="dropdb x"
            ),
            "libs/old/package.json": build_package("old", test="never"),
            "libs/ui/node_modules/x/package.json": build_package("x", test="never"),
        }
    )
    return app


def test_a_script_runs_with_its_pre_and_post_scripts(app):
    app.write_files(
        {"package.json": build_package("a", pretest="dropdb x", test="jest", posttest="echo")}
    )
    assert app.list_commands("npm test -- 'a b'", "src/deep") == ["dropdb x", "jest 'a b'", "echo"]
    expansion = app.expand_invocation("npm test")
    assert expansion.tasks == ("pretest", "test", "posttest")
    assert [command.argument_use for command in expansion.commands] == ["none", "words", "none"]


def test_a_missing_script_is_undefined(app):
    app.write_files({"package.json": build_package("a", pretest="dropdb x")})
    assert not any(app.expand_invocation("npm test"))


def test_a_pattern_of_names(app):
    app.write_files({"package.json": {"scripts": {"lint:a": "a", "lint:b": "b", "test": "c"}}})
    assert app.list_commands("npm lint:*") == ["a", "b"]


def test_wireit(app):
    tasks = {"test": {"command": "jest", "dependencies": ["db"]}, "db": {"command": "dropdb x"}}
    app.write_files({"package.json": {"scripts": {"test": "wireit"}, "wireit": tasks}})
    assert app.list_commands("npm test") == ["dropdb x", "jest"]


@pytest.mark.parametrize(
    ("packages", "directories"),
    [
        (PackageSelection(), "apps/web libs/ui"),
        (PackageSelection(("@shop/web",)), "apps/web"),
        (PackageSelection(("web",)), "apps/web"),
        (PackageSelection(("@shop/*",)), "apps/web"),
        (PackageSelection(("./libs/*",)), "libs/ui"),
        (PackageSelection(("apps",)), "apps/web"),
        (PackageSelection(("web...",)), "apps/web libs/ui"),
        (PackageSelection(("...db",)), "apps/web libs/ui"),
        (PackageSelection(("[main]",)), "apps/web libs/ui"),
        (PackageSelection(("!ui",)), "apps/web"),
    ],
)
def test_selecting_packages(monorepo, packages, directories):
    commands = monorepo.list_commands("npm test", packages=packages)
    assert [command.partition(":")[0] for command in commands] == directories.split()


def test_the_root_package_and_a_missing_package(monorepo):
    assert monorepo.list_commands("npm check", "apps/web", packages=PackageSelection(("//",))) == [
        "tsc"
    ]
    assert monorepo.collect_unresolved_kinds("npm test", packages=PackageSelection(("nope",))) == {
        "missing_task"
    }


def test_one_broken_package_hides_no_other(monorepo):
    monorepo.write_files({"apps/web/package.json": "{"})
    expansion = monorepo.expand_invocation("npm test", packages=PackageSelection())
    assert [command.text for command in expansion.commands] == ["jest"]
    assert [item.kind for item in expansion.unresolved] == ["unreadable"]


def test_expansion_in_one_directory_scans_no_directory(monorepo, monkeypatch):
    monkeypatch.delattr(os, "scandir")
    assert monorepo.list_commands("npm check") == ["tsc"]


def test_every_definition_in_the_project(monorepo):
    manifests = Manifests(str(monorepo.path))
    expansions = manifests.expand_in_all_directories(TaskRequest("npm", ("build",)))
    texts = {command.text for expansion in expansions for command in expansion.commands}
    assert texts == {"vite build", "tsc -b", "prisma generate"}
    assert manifests.list_task_names("npm") == ["test", "check", "build", "reset"]
    assert manifests.list_task_names("npm", str(monorepo.path)) == ["test", "check"]


def test_programs_that_the_project_provides(app):
    app.write_files(
        {
            "package.json": {"devDependencies": dict.fromkeys(PACKAGES, "1")},
            "web/package.json": {"dependencies": {"vite": "6"}},
            "node_modules/.bin/esbuild": "",
        }
    )
    manifests = Manifests(str(app.path))
    for name in ("typescript", "eslint", "biome", "vite", "esbuild"):
        assert manifests.has_npm_dependency(name, str(app.path / "web"))
    for name in ("vite", "prettier", "..", "../../package.json"):
        assert not manifests.has_npm_dependency(name, str(app.path))


def test_turbo_follows_dependencies(monorepo):
    monorepo.write_files(
        {
            "turbo.json": """
            { // comments are allowed
              "tasks": {"build": {"dependsOn": ["^build"]}, "test": {"dependsOn": ["build"]},
                        "ui#test": {"dependsOn": ["db#reset", "//#check"]}, "//#check": {}},
            }"""
        }
    )
    assert monorepo.list_commands("turbo test -- -u", packages=PackageSelection(("web",))) == [
        "libs/data/db: prisma generate",
        "libs/ui: tsc -b",
        "apps/web: vite build",
        "apps/web: vitest -u",
    ]
    assert {"libs/data/db: dropdb x", "tsc"} <= set(monorepo.list_commands("turbo test"))


def test_turbo_reads_a_package_config_and_the_legacy_key(monorepo):
    monorepo.write_files(
        {
            "turbo.json": {"pipeline": {"test": {"dependsOn": ["test"]}}},
            "apps/web/turbo.json": {"tasks": {"test": {"dependsOn": ["^reset"]}}},
        }
    )
    assert "libs/data/db: dropdb x" in monorepo.list_commands("turbo test")


@pytest.fixture
def nx(app):
    options = {"commands": ["echo {projectName}", {"command": "jest"}], "cwd": "{projectRoot}"}
    targets = {
        "test": {
            "executor": "nx:run-commands",
            "options": options,
            "configurations": {"live": {"env": {"DB": "prod"}}},
        },
        "lint": {"executor": "@nx/eslint:lint"},
        "e2e": {"command": "playwright test", "dependsOn": [{"projects": "db", "target": "reset"}]},
    }
    app.write_files(
        {
            "nx.json": {"targetDefaults": {"lint": {"dependsOn": ["^reset"]}}},
            "package.json": {"workspaces": ["libs/*"]},
            "apps/web/project.json": {"name": "web", "targets": targets},
            "libs/db/package.json": build_package("db", reset="dropdb x"),
        }
    )
    return app


def test_nx_commands(nx):
    assert nx.list_commands("nx web:test") == ["apps/web: echo web", "apps/web: jest"]
    assert nx.list_commands("nx e2e", packages=PackageSelection(("web",))) == [
        "libs/db: dropdb x",
        "playwright test",
    ]
    assert "apps/web: DB=prod jest" in nx.list_commands("nx web:test:live")
    assert not nx.expand_invocation("nx web:nothing").is_defined


def test_an_nx_executor_is_unresolved_and_its_dependencies_are_read(nx):
    expansion = nx.expand_invocation("nx web:lint")
    assert [command.text for command in expansion.commands] == ["dropdb x"]
    assert [item.subject for item in expansion.unresolved] == ["@nx/eslint:lint"]


def test_deno(app):
    app.write_files(
        {
            "deno.jsonc": """{"tasks": {"reset": "dropdb x", /* note */
                "test": {"command": "deno test", "dependencies": ["reset", "test"]}}}""",
            "package.json": build_package("a", lint="eslint"),
        }
    )
    assert app.list_commands("deno test -A", "src")[-1] == "deno test -A"
    assert "dropdb x" in app.list_commands("deno test")
    assert app.list_commands("deno lint") == ["eslint"]


@pytest.mark.parametrize("name", ["package.yaml", "package.json5"])
def test_an_alternative_pnpm_manifest_format_is_reported(monorepo, name):
    monorepo.write_files({f"apps/api/{name}": "{scripts: {check: 'dropdb shop'}}"})
    assert monorepo.collect_unresolved_kinds("npm check", "apps/api") == {"unreadable"}
    assert monorepo.collect_unresolved_kinds("npm check", packages=PackageSelection()) == {
        "unreadable"
    }
