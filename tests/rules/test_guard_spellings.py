"""Guards for output options and bundles, their spelling, and the migration of those of 0.3."""

from itertools import permutations

import pytest

from allowminer.claude_code.rules import make_rule
from allowminer.cleanup.guard_migration import migrate_guards
from allowminer.rules.saved_guards import find_guards
from allowminer.workspace import Workspace
from tests.rules.worst_case import (
    build_safe_wildcards,
    compute_verdicts,
    get_permissive_workspace,
    get_wildcard_rules,
)
from tests.settings_files import read_permissions, write_permissions
from tests.transcripts import write_session

GUARDS_OF_0_3 = {
    "git merge *": ["git merge* --abo*"],
    "git add *": ["git add* -f*", "git add* --for*", "git add* -Af*"],
    "git fetch *": ["git fetch* --upl*", "git fetch *:**", "git fetch* --prune-tags*"],
    "rails test *": ["rails test* -e*", "rails test* db:**", "rails test* --environment*"],
}


def get_verdicts(project, *commands):
    client = Workspace(str(project)).client
    return {client.evaluate_call("Bash", command).verdict for command in commands}


def test_preselected_rules_prompt_for_an_overwrite(allowminer, home, project):
    history = ["go build ./...", "go build -o bin/app ./cmd/app", "pytest -q", "git add -A"]
    for _ in range(2):
        write_session(home, project, history)
    assert allowminer("suggest", "--yes").code == 0
    safe_commands = ["pytest tests/test_a.py", "git add -A src/form.js nginx.conf"]
    assert get_verdicts(project, *history, *safe_commands) == {"allow"}
    destructive_commands = [
        "go build -o main.go",
        "pytest --junitxml=README.md",
        "git add -Avf .env",
    ]
    assert get_verdicts(project, *destructive_commands) == {"ask"}


def test_a_frequent_output_option_gets_an_exact_rule(allowminer, home, project):
    report = "pytest --junitxml=build/junit.xml"
    for _ in range(2):
        write_session(home, project, [report, report, "pytest -q"])
    assert allowminer("suggest", "--yes").code == 0
    assert get_verdicts(project, report) == {"allow"}
    assert get_verdicts(project, "pytest --junitxml=README.md") == {"ask"}


def test_every_order_of_a_forcing_bundle_prompts():
    bundles = ["".join(letters) for size in range(1, 5) for letters in permutations("AvNf", size)]
    commands = [f"git add -{bundle} .env" for bundle in bundles]
    expected = ["ask" if "f" in bundle else "allow" for bundle in bundles]
    assert compute_verdicts(commands, get_wildcard_rules(["git add"])) == expected


def test_no_guard_ends_in_a_double_star():
    contents = [guard.content for _, *guards in build_safe_wildcards().values() for guard in guards]
    assert "git merge* --abort*" in contents
    assert [content for content in contents if content.endswith("**")] == []


@pytest.mark.parametrize(("content", "old_guards"), GUARDS_OF_0_3.items())
def test_guards_of_0_3_are_recognised_and_migrated(content, old_guards):
    workspace = get_permissive_workspace()
    allow = make_rule("Bash", content)
    asks = [make_rule("Bash", guard, "ask") for guard in old_guards]
    origins = {guard.ask: guard.origin for guard in find_guards(allow, asks, workspace.analyzer)}
    assert list(origins) == asks
    assert "handwritten" not in origins.values()
    assert workspace.assume_rules(asks).rater.rate_saved_rule(allow).is_safe

    migration = migrate_guards(allow, [allow, *asks], workspace.analyzer)
    assert list(migration.removes) == [ask for ask in asks if origins[ask] == "outdated"]
    migrated = {*asks, *migration.adds} - set(migration.removes)
    assert migrated >= set(workspace.rater.build_guards(allow))


def test_audit_respells_the_guards_of_0_3(allowminer, project):
    allows = ["Bash(git merge *)", "Bash(git fetch *)"]
    asks = [f"Bash({guard})" for rule in allows for guard in GUARDS_OF_0_3[rule[5:-1]]]
    write_permissions(project, allow=allows, ask=asks)
    allowminer("audit", "--fix", "--yes")
    assert not {"Bash(git merge* --abo*)", "Bash(git fetch *:**)"} & {
        *read_permissions(project)["ask"]
    }
    assert get_verdicts(project, "git merge main", "git fetch origin main") == {"allow"}
    destructive_commands = ["git merge --abort", "git fetch origin +a:b", "git fetch -f origin a:b"]
    assert get_verdicts(project, *destructive_commands) == {"ask"}
