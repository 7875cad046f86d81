"""The ratings of build, clean and test tasks that replace their own ignored output."""

import json
import subprocess

import pytest

from allowminer.workspace import Workspace

GO_TOOL = {"tools/report/main.go": "package main\n"}
BUILD_SCRIPT = {"build.js": "fs.rmSync(`${packageDirectory}/dist`, { recursive: true })\n"}


def rate_recipe(project, recipe, files):
    """Return the rating of `make test` with `recipe`, after staging the `files` not ignored."""
    files = {"Makefile": f"test:\n\t{recipe}\n", **files}
    files[".gitignore"] = "dist\n/dist-*\n/build\n/tool.exe\n/temp\n"
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, "utf-8")
    subprocess.run(["git", "add", "-A"], cwd=project, check=True)
    workspace = Workspace(str(project), check_filesystem=True)
    return workspace.analyzer.resolve_words(["make", "test"]).rating


@pytest.mark.parametrize(
    ("recipe", "files"),
    [
        ("CGO_CFLAGS= GOFLAGS= go build -o tool.exe .", {}),
        ("rm -rf dist dist-serverless", {}),
        ("rm -rf build", {"setup.py": "", "build/lib/a.py": "an older version"}),
        ("gotestsum --jsonfile temp/a.json", {"temp/a.json": '{"Time":"0","Action":"start"}'}),
        ("gotestsum -- -tags=e2e ./...", {"e2e/a_test.go": ""}),
        ("golangci-lint run --output.json.path=/tmp/report.json", {}),
        ("vitest bench --outputJson=temp/bench.json", {}),
        ("php -d memory_limit=1G -d xdebug.mode=coverage vendor/bin/phpunit", {}),
        ("infection --threads=max", {}),
    ],
)
def test_a_task_that_replaces_its_output_is_safe(project, recipe, files):
    assert rate_recipe(project, recipe, files).is_safe


@pytest.mark.parametrize(
    ("recipe", "files"),
    [
        ("CGO_CFLAGS=-O2 go build -o tool.exe .", {}),
        ('gotestsum --jsonfile "$$ARTIFACTS/test-events.json"', {}),
        ("go run ./tools/report -color", GO_TOOL),
        ("go run tools/report/main.go", GO_TOOL),
        ("node build.js", BUILD_SCRIPT | {"packages/a/dist/a.js": ""}),
        ("php check.php", {"check.php": """die('Not found. Run "composer install" first.');"""}),
    ],
)
def test_a_task_with_an_unread_part_is_a_partial_check(project, recipe, files):
    assert rate_recipe(project, recipe, files).is_partial_check


@pytest.mark.parametrize(
    ("recipe", "files"),
    [
        ("CGO_CFLAGS=-O2 go build -o main.go .", {"main.go": ""}),
        ("rm -rf dist-notes", {"dist-notes/plan.md": "only copy"}),
        ("rm -rf build", {"build/lib/a.py": "only copy"}),
        ("rm -rf build", {"setup.py": "", "build/release.py": "only copy"}),
        ('gotestsum --jsonfile "$$ARTIFACTS/package.json"', {}),
        ('gotestsum --jsonfile "$$ARTIFACTS/$$NAME.json"', {}),
        ('rm -rf "$$ARTIFACTS/test-events.json"', {}),
        ("gotestsum -- -exec ./wrap.sh ./...", {}),
        ("gotestsum -- -coverprofile=main.go ./...", {"main.go": ""}),
        ("golangci-lint run --output.json.path=main.go", {"main.go": ""}),
        ("php -d auto_prepend_file=a.php vendor/bin/phpunit", {}),
        ("php -d memory_limit=1G -r 'unlink(1);'", {}),
        ("go run ./tools/report deploy", GO_TOOL),
        ("go run ./tools/absent", GO_TOOL),
        ("go run ./tools/report", GO_TOOL | {"tools/report/b.go": 'os.RemoveAll("src")'}),
        ("go run ./cmd/deploy", {"cmd/deploy/main.go": ""}),
        ("node build.js", BUILD_SCRIPT | {"packages/a/dist/users.sqlite3": "only copy"}),
        ("node build.js", {"build.js": "fs.rmSync(`${home}/.cache`)"}),
        ("ruby check.rb", {"check.rb": 'run "git push --force"'}),
    ],
)
def test_a_similar_task_that_can_lose_data_is_no_check(project, recipe, files):
    rating = rate_recipe(project, recipe, files)
    assert not rating.is_safe
    assert not rating.is_partial_check


@pytest.mark.parametrize("event", ["init", "command", "pre-status-cmd"])
def test_a_composer_query_runs_its_event_scripts(project, event):
    manifest = json.dumps({"scripts": {event: "git push --force"}})
    rating = rate_recipe(project, "composer status", {"composer.json": manifest})
    assert rating.risk == "dangerous"
