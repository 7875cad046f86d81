"""`explain` names the rule or grant that almost matches."""

import pytest

from tests.settings_files import write_permissions


def get_near_misses(allowminer, command):
    return allowminer("explain", command, "--format", "json").json["near_misses"]


@pytest.mark.parametrize(
    ("content", "command", "difference"),
    [
        ("pytest *", "FOO=1 pytest -x", "would match without `FOO=1`"),
        ("pytest *", "ls && uv run pytest -x", "would match without `uv run`"),
        ("pytest *", "FOO=1 python -m pytest", "would match without `FOO=1 python -m`"),
        ("pytest *", "env A=1 pytest", "would match without `env A=1`"),
        ("git fetch *", "git -C web fetch origin", "would match without `-C web`"),
        ("mytool sync", "mytool sync --all", "would match without `--all`"),
        (
            "pytest *",
            ".venv/bin/pytest",
            "would match with `pytest` in place of `.venv/bin/pytest`",
        ),
        ("./bin/ci *", "bin/ci a", "would match with `./bin/ci` in place of `bin/ci`"),
        ("uv run pytest *", "pytest -x", "would match with `uv run` in front"),
        (
            "python -m pytest *",
            "python3 -m pytest",
            "would match with `python` in place of `python3`",
        ),
        ("npm run test *", "npm run test:unit", "matches only whole words, so not `test:unit`"),
        ("pytest *", "pytest > out.txt", "matches, but does not cover the redirect `> out.txt`"),
        ("pytest *", "mytool pytest", None),
        ("git fetch *", "git push origin fetch", None),
        ("git fetch *", "git -C web push fetch", None),
        ("mytool a *", "mytool b", None),
    ],
)
def test_a_rule_almost_matches(allowminer, project, content, command, difference):
    write_permissions(project, allow=[f"Bash({content})"])
    expected = [f"`Bash({content})` {difference}."] if difference else []
    assert get_near_misses(allowminer, command) == expected


@pytest.mark.parametrize(
    ("line", "command", "difference"),
    [
        ("run-program: mytool list [--json]", "mytool list --json --all", "without `--all`"),
        ("run-program: mytool sync --dry-run", "mytool sync", "with `--dry-run`"),
        (
            "run-program: mytool a --env dev",
            "mytool a --env qa",
            "without `--env qa` and with `--env dev`",
        ),
        ("run: git fetch [--all]", "git fetch --all --prune", "without `--prune`"),
        ("run-program: mytool list", "mytool show --all", None),
    ],
)
def test_a_grant_almost_matches(allowminer, project, write_policy, line, command, difference):
    allowminer("hook", "install", "--yes")
    write_policy(line)
    expected = [f"The grant `{line}` would match {difference}."] if difference else []
    assert get_near_misses(allowminer, command) == expected


def test_the_report_prints_it_masked(allowminer, project):
    write_permissions(project, allow=["Bash(pytest *)"])
    output = allowminer("explain", "DB_PASSWORD=hunter2x pytest").out
    assert "`Bash(pytest *)` would match without `DB_PASSWORD=<secret>`." in output
