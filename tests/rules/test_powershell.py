import pytest

from allowminer.claude_code.rules import make_rule
from allowminer.workspace import Workspace
from tests.settings_files import write_permissions
from tests.transcripts import write_session


@pytest.mark.parametrize(
    ("content", "risk"),
    [
        ("dotnet test *", "project"),
        ("DotNet.exe test:*", "project"),
        ("git status", "read"),
        ("Get-ChildItem *", "read"),
        ("gci src -Recurse | Select-Object -First 3", "read"),
        ("Get-Process *", "read"),
        ("grep *", "unknown"),
        ("Get-Content C:\\other\\a.txt", "unknown"),
        ("mytool *", "unknown"),
        (".\\Select-Object.ps1 *", "unknown"),
        ("git status $x", "unknown"),
        ("git status > a.txt", "unknown"),
        ("Get-Content -Path web\\.env", "dangerous"),
        ("dir env:", "dangerous"),
        ("del *", "dangerous"),
        ("Microsoft.PowerShell.Management\\Remove-Item *", "dangerous"),
        ("Remove-*", "dangerous"),
        ("iex *", "dangerous"),
        ("cmd.exe /c *", "dangerous"),
        ("& *", "dangerous"),
        ("python *", "dangerous"),
        ("GIT RESET --HARD", "dangerous"),
        ("git branch -d topic", "dangerous"),  # the rule also allows -D
        ("git status; if ($?) { Stop-Process -Id 1 }", "dangerous"),
    ],
)
def test_the_risk_of_a_rule(project, content, risk):
    assert (
        Workspace(str(project)).rater.rate_saved_rule(make_rule("PowerShell", content)).risk == risk
    )


def test_guards_use_the_spelling_of_their_rule_and_lower_its_risk(project):
    rule = make_rule("PowerShell", "git.exe add *")
    rater = Workspace(str(project)).rater
    guards = [guard.text for guard in rater.build_guards(rule)]
    assert guards and all(guard.startswith("PowerShell(git.exe add") for guard in guards)
    assert not rater.rate_saved_rule(rule).is_safe
    write_permissions(project, ask=guards)
    assert Workspace(str(project)).rater.rate_saved_rule(rule).is_safe


def test_suggest_writes_rules_for_native_programs_only(allowminer, home, project):
    commands = [
        "dotnet test 2>&1 | Select-Object -Last 20",
        "git status\nGet-ChildItem src | Sort-Object Name",
        "git add .; git commit -m 'Fix it'",
        "Remove-Item -Recurse bin",
        "git reset --hard",
    ]
    for _ in range(2):
        write_session(
            home, project, [{"tool": "PowerShell", "command": command} for command in commands]
        )
    assert allowminer("suggest", "--yes").code == 0

    workspace = Workspace(str(project))
    allowed = [rule for rule in workspace.permissions.rules if rule.kind == "allow"]
    assert {rule.content for rule in allowed if rule.tool == "PowerShell"} == {
        "dotnet test *",
        "git add *",
        "git commit *",
    }
    later_commands = [*commands, "dotnet test --no-build", "git add -f .env"]
    verdicts = [
        workspace.client.evaluate_call("PowerShell", command).verdict for command in later_commands
    ]
    assert verdicts == ["allow", "allow", "allow", "ask", "ask", "allow", "ask"]
