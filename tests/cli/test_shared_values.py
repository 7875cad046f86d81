"""A rule reaches a committed file unattended only if each value in it is known to be safe."""

import json

import pytest

from allowminer.claude_code.rules import parse_rule
from allowminer.claude_code.settings.files import locate_settings_file
from allowminer.rules.shared_values import UNKNOWN_VALUE_REASON, redact_unknown_values
from allowminer.workspace import Workspace
from tests.settings_files import read_permissions, write_permissions
from tests.transcripts import write_session

PASSWORD = "Tr0ub" + "4dor"
COMMANDS = [
    f"DB_PSW={PASSWORD} pytest",
    f"CONTRASENA={PASSWORD} pytest",
    f"env KENNWORT={PASSWORD} cargo test",
    f"SENHA='{PASSWORD} x' go test ./...",
    f"curl localhost:3000/bot/{PASSWORD}/status",
    f"docker compose exec -e MDP={PASSWORD} web pytest",
    f"mytool {PASSWORD} sync",
]


def write_history(home, project):
    for days_ago in (1, 2, 3):
        write_session(home, project, [*COMMANDS, "gh pr view 1"], days_ago=days_ago)


def read_shared_files(project):
    paths = [path for path in project.rglob("*.json") if path.name != "settings.local.json"]
    return "".join(path.read_text("utf-8") for path in paths)


def redact_rule(project, rule_text):
    rule = parse_rule(rule_text, "allow", locate_settings_file("project", str(project)))
    return redact_unknown_values(rule, Workspace(str(project)).analyzer)


@pytest.mark.parametrize(
    "rule_text",
    [
        "Bash(pnpm test *)",
        "Bash(PYTHONPATH= uv run pytest *)",
        "Bash(CI=true npm run build)",
        "Bash(NODE_ENV=test PORT=3001 npm run storybook:smoke:*)",
        "Bash(PYTHONPATH=billing uv run pytest -xvs billing/)",
        "Bash(timeout 300 go test -race -count=1 ./...)",
        "Bash(pnpm --filter @acme/shop test *)",
        "Bash(docker compose exec -T invoices pytest *)",
        "Bash(python manage.py test *)",
        "Bash(git fetch origin main)",
        "Bash(curl -s http://localhost:3001/api/v1/health)",
        "PowerShell(Get-ChildItem *)",
        "WebFetch(domain:docs.rs)",
        "Skill(review *)",
        "Edit(docs/**)",
        "mcp__linear__get_issue",
    ],
)
def test_ordinary_rules_have_only_known_values(project, rule_text):
    (project / "billing").mkdir()
    (project / "package.json").write_text('{"scripts": {"storybook:smoke": "jest"}}')
    assert redact_rule(project, rule_text) == rule_text


@pytest.mark.parametrize("password", [PASSWORD, "swordfish", "1234", "admin", "test@123", "пароль"])
@pytest.mark.parametrize(
    "template",
    [
        "Bash(ПАРОЛЬ={} pytest *)",
        "Bash(make test MDP={})",
        "Bash(pytest --db={})",
        "Bash(pytest -p{})",
        "Bash(npm run {} *)",
        "Bash(mytool {} *)",
        "Bash(curl localhost:3000/api/{}/status)",
        "Bash(curl https://sam:{}@api.example)",
        "Bash(curl 'https://api.example/?x={}')",
        "PowerShell($env:MDP='{}'; npm test)",
        "Skill(deploy {})",
        "WebSearch({})",
    ],
)
def test_passwords_are_unknown_values(project, template, password):
    assert password not in redact_rule(project, template.format(password))


@pytest.mark.parametrize(
    "arguments", ["propose --yes", "propose --output - ", "suggest --scope project --yes"]
)
def test_passwords_are_not_preselected(allowminer, home, project, arguments):
    write_history(home, project)
    result = allowminer(*arguments.split())
    shared = read_shared_files(project) + (result.out if "propose" in arguments else "")
    assert "Bash(gh pr view *)" in shared
    assert PASSWORD not in shared
    assert UNKNOWN_VALUE_REASON in " ".join((result.out + result.err).split())


def test_propose_names_the_omitted_rule_without_its_value(allowminer, home, project):
    write_history(home, project)
    result = allowminer("propose", "--yes")
    assert "Left out Bash(CONTRASENA=<value> pytest" in result.err
    assert PASSWORD not in result.err


def test_a_guard_copies_no_password_from_a_personal_rule(allowminer, home, project):
    write_permissions(project, deny=[f"Bash(gh pr view {PASSWORD} --comments)"])
    for _ in range(2):
        write_session(home, project, ["gh pr view 1", "gh pr view 2", "go test"])
    allowminer("suggest", "--scope", "project", "--yes")
    assert "Bash(go test" in read_shared_files(project)
    assert PASSWORD not in read_shared_files(project)


def test_a_named_rule_is_shared(allowminer, home, project):
    rule_text = "Bash(REGION=emea pytest *)"
    write_permissions(project, allow=[rule_text])
    assert allowminer("propose", "--rule", rule_text, "--yes").code == 0
    assert read_permissions(project, "project")["allow"] == [rule_text]


def test_rejections_omit_unknown_values(allowminer, home, project):
    commands = [f"npm run {PASSWORD}", f"make {PASSWORD}", "cargo test"]
    write_session(
        home, project, [{"command": command, "outcome": "rejected"} for command in commands]
    )
    proposal = allowminer("propose", "--output", "-").json
    assert [entry["rule"] for entry in proposal["rejections"]] == ["Bash(cargo test *)"]


def test_review_does_not_preselect_a_password(allowminer, home, project):
    write_history(home, project)
    proposal = allowminer("propose", "--output", "-").json
    proposal["rules"].append(proposal["rules"][0] | {"rule": f"Bash(MDP={PASSWORD} pytest *)"})
    (home / "sam.json").write_text(json.dumps(proposal))
    result = allowminer("review", home / "sam.json", "--yes")
    assert read_permissions(project, "project")["allow"] == ["Bash(gh pr view *)"]
    assert PASSWORD not in read_shared_files(project)
    assert "harmless" in result.out


def test_audit_replaces_a_team_rule_without_passwords(allowminer, home, project):
    write_permissions(project, "project", allow=["Bash(*)"])
    write_history(home, project)
    result = allowminer("audit", "--fix", "--scope", "project", "--yes")
    assert "Bash(gh pr view *)" in read_permissions(project, "project")["allow"]
    assert PASSWORD not in read_shared_files(project)
    assert "could contain a password" in " ".join(result.out.split())


def test_prune_offers_no_unknown_script_for_the_team_file(allowminer, home, project):
    (project / "package.json").write_text('{"scripts": {"test": "jest", "test:unit": "jest"}}')
    write_permissions(project, "project", allow=["Bash(npm run test:*)"])
    write_session(home, project, [f"npm run test:{PASSWORD}"])
    result = allowminer("prune", "--scope", "project", "--format", "json")
    assert "npm run test:unit" in result.out
    assert PASSWORD not in result.out
