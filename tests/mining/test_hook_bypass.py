import pytest

from allowminer.claude_code.rules import parse_rule
from allowminer.mining.hook_bypass import find_hook_bypass
from allowminer.workspace import Workspace


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("Bash(git push *)", ["push-branches"]),
        ("Bash(git push -u origin:*)", ["push-branches"]),
        ("Bash(git push)", ["push-branches"]),
        ("Bash(rm *)", ["temporary-files", "shell-edits"]),
        ("Bash(rm -rf *)", ["temporary-files", "shell-edits"]),
        ("Bash(git reset *)", ["everyday-git"]),
        ("Bash(npm *)", ["run-checks"]),
        ("Bash(./mvnw *)", ["run-checks"]),
        ("Bash", ["read-project", "run-checks", "everyday-git"]),
        ("Bash(git commit *)", None),
        ("Bash(npm ci)", None),
        ("Bash(npm publish *)", None),
        ("Bash(terraform *)", None),
        ("Bash(acme list *)", None),
        ("Read(~/**)", None),
    ],
)
def test_finds_the_grants_for_a_rule_that_bypasses_the_hook(project, rule, expected):
    bypass = find_hook_bypass(parse_rule(rule), Workspace(str(project)))
    assert (bypass and [grant.text for grant in bypass.grants]) == expected


def test_the_reason_names_the_command_and_the_grant(project):
    bypass = find_hook_bypass(parse_rule("Bash(git push *)"), Workspace(str(project)))
    assert bypass.reason == (
        "carries `git push --force` past the hook's checks. "
        "The grant `push-branches` covers its safe uses"
    )
