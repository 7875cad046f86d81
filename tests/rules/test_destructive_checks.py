"""A script that overwrites a file or bumps versions is unsafe, even with the name of a check."""

import json

import pytest

from allowminer.workspace import Workspace


def is_safe_in_repeated_use(project, script):
    tools = dict.fromkeys(["@changesets/cli", "lerna", "standard-version", "jest"], "1")
    manifest = {"scripts": {"test": script}, "devDependencies": tools}
    (project / "package.json").write_text(json.dumps(manifest))
    invocation = Workspace(str(project)).analyzer.resolve_words(["npm", "test"])
    return invocation.rating.assume_repeated_use().is_safe


@pytest.mark.parametrize(
    "script",
    [
        "> app.db; jest",
        ": > tmp/dev.sqlite3; jest",
        "echo x > .env && vitest",
        "echo x >| src/index.ts && jest",
        "mytool &> README.md",
        "{ echo x; } > config.json; jest",
        "sh -c 'cat /dev/null > notes.txt'; jest",
        "echo x | tee app.db",
        "cp /dev/null app.db",
        "truncate -s 0 app.db",
        "changeset version && jest",
        "npx changeset version",
        "pnpm changeset version",
        "lerna version --no-push",
        "standard-version",
        "npm version patch",
        "yarn version --patch",
        "poetry version minor",
        "hatch version minor",
        "uv version --bump patch",
        "cargo set-version 2.0.0",
        "mvn versions:set",
    ],
)
def test_a_destructive_script_is_unsafe(project, script):
    assert not is_safe_in_repeated_use(project, script)


@pytest.mark.parametrize(
    "script",
    [
        "jest > test.log 2>&1",
        "jest --json > test-results.json",
        "jest >> history.txt 2>/dev/null",
        "mytool > dist/app.js",
        "mytool > src/schema.generated.ts",
        "mytool version && jest",
        "changeset status && jest",
    ],
)
def test_reports_and_build_output_are_safe(project, script):
    assert is_safe_in_repeated_use(project, script)
