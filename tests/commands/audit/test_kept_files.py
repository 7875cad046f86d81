"""The file that `prune` and `audit --fix` leave is one that its owner would keep."""

import json

import pytest

from allowminer.workspace import Workspace
from tests.settings_files import read_permissions, write_permissions
from tests.transcripts import write_session


@pytest.fixture
def clean(allowminer, project):
    def clean(*rules):
        write_permissions(project, allow=[f"Bash({rule})" for rule in rules])
        allowminer("prune", "--yes")
        assert allowminer("audit", "--fix", "--yes").code == 0
        fixes = allowminer("audit", "--fix", "--format", "json").json["fixes"]
        assert [fix["rule"] for fix in fixes if fix["selected"]] == []
        assert allowminer("prune", "--check").code == 0
        return [rule[5:-1] for rule in read_permissions(project)["allow"]]

    return clean


def write_files(project, contents):
    for name, content in contents.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(content)


def list_allowed(project, *commands):
    client = Workspace(str(project)).client
    return [text for text in commands if client.evaluate_call("Bash", text).verdict == "allow"]


def list_guards(project):
    return [rule for rule in read_permissions(project).get("ask", []) if "git push" not in rule]


@pytest.mark.parametrize("directory", [".", "services/api"])
@pytest.mark.parametrize("rule", ["mvn:*", "mvn test:*"])
def test_a_java_project_keeps_its_test_runs_and_gains_no_python_rule(
    project, clean, rule, directory
):
    write_files(project, {f"{directory}/pom.xml": "<project/>", "scripts/generate.py": ""})
    assert not any("python" in text for text in clean(rule, "python3:*", "npx:*", "cargo:*"))
    runs = ["mvn test", "mvn test -Dtest=OrderTest", "mvn test -Dtest=OrderTest#total"]
    risky = ["mvn test deploy", "mvn test -Dtest=OrderTest deploy", "mvn test -Dtest= deploy"]
    assert list_allowed(project, *runs, *risky, "cargo test", "npx jest") == runs


@pytest.mark.parametrize(
    "calls",
    [
        [f"mvn -q test -Dtest=Case{number}Test" for number in range(30)],
        ["mvn test -Dtest=CartTest", "mvn test -Dtest=OrderTest -q", "mvn -pl core verify"],
        [f"mvn test -Dtest={name} 2>&1 | tail -5" for name in ("CartTest", "OrderTest")],
    ],
)
def test_every_past_maven_run_stays_allowed(project, home, clean, calls):
    write_files(project, {"pom.xml": "<project/>"})
    write_session(home, project, calls)
    assert len(clean("mvn:*")) < 8
    assert list_allowed(project, *calls, "mvn -q test -Dtest=A deploy") == calls


@pytest.mark.parametrize("rule", ["mvn test -Dtest= *", "mvn test -Dtest=*", "mvn test -Dother=*"])
def test_a_maven_wildcard_without_a_guard_is_dangerous(project, allowminer, rule):
    write_permissions(project, allow=[f"Bash({rule})"])
    assert allowminer("audit", "--fail-on", "dangerous").code == 1


@pytest.mark.parametrize("history", [[], ["ls"]])
def test_the_checks_of_manifests_in_subdirectories_are_kept(project, home, clean, history):
    scripts = json.dumps({"scripts": {"build": "tsc"}, "devDependencies": {"typescript": "5"}})
    write_files(project, {"web/app/package.json": scripts, "api/go.mod": "module api\n"})
    if history:
        write_session(home, project, history)
    clean("npm run:*", "go build:*")
    assert len(list_allowed(project, "npm run build", "go build ./...")) == 2


def test_a_check_that_the_user_rejects_is_not_kept(project, home, clean):
    write_files(project, {"Cargo.toml": ""})
    write_session(home, project, [{"command": "cargo fmt", "outcome": "rejected"}] * 2)
    clean("cargo:*")
    assert list_allowed(project, "cargo build", "cargo fmt") == ["cargo build"]


def test_exact_rules_replace_a_wildcard_with_many_guards(project, home, clean):
    write_session(home, project, ["git fetch --all"] * 2 + ["timeout 9 git fetch --tags"])
    clean("git fetch:*", "git rebase:*")
    retained = ["git fetch --all", "git fetch --tags", "git fetch origin", "git rebase --continue"]
    assert list_allowed(project, *retained, "git fetch -f origin main:main") == retained
    assert list_guards(project) == []


def test_a_wildcard_stays_if_the_history_shows_that_its_arguments_vary(project, home, clean):
    write_session(home, project, [f"git fetch origin {name}" for name in ("a", "b", "c")])
    assert clean("git fetch:*") == ["git fetch:*"]
    assert "Bash(git fetch* --force*)" in list_guards(project)


def test_a_second_spelling_of_a_test_runner_does_not_repeat_its_guards(project, clean):
    write_files(project, {"pyproject.toml": "[tool.pytest]\n"})
    assert clean("pytest:*", "python3:*") == ["pytest:*", "python3 -m pytest"]
    assert all(guard.startswith("Bash(pytest") for guard in list_guards(project))


@pytest.mark.parametrize(
    "rule", ["git push origin main", "git push -u origin main:*", "git push origin HEAD:master"]
)
def test_a_push_to_the_default_branch_is_removed(clean, rule):
    assert clean(rule, "git push origin topic") == ["git push origin topic"]


def test_a_push_to_the_default_branch_is_not_added(project, home, clean):
    write_session(home, project, ["git push origin main"] * 3)
    assert clean("git push:*") == []


def test_an_accepted_push_to_the_default_branch_stays(project, allowminer):
    command = "git push --force origin main"
    allowminer("allow", command, "--accept-risk", "--reason", "A mirror", "--yes")
    allowminer("audit", "--fix", "--yes")
    assert list_allowed(project, command) == [command]


def test_rules_with_an_identifier_are_removed(clean):
    one_offs = [
        *("gh pr view 12", "gh pr checks 14:*", "gh api repos/acme/shop/pulls/7/comments"),
        *("docker logs 3fa2b1c4d5e6", "acme show 0b5e7c1a-91d2-4c3e-8f00-1a2b3c4d5e6f"),
        *("acme report 2026-03-14", "git checkout -b fix-cart", "git rm src/old.py"),
    ]
    retained = ["acme --tenant 0b5e7c1a-91d2-4c3e-8f00-1a2b3c4d5e6f:*", "acme serve --port 8080"]
    assert clean(*one_offs, *retained) == retained


@pytest.mark.parametrize(("call_count", "is_removed"), [(5, False), (200, True)])
def test_an_unused_exact_rule_is_a_one_off_only_in_a_long_history(
    project, home, clean, call_count, is_removed
):
    write_session(home, project, ["acme load used/a.csv"] + ["ls"] * call_count)
    retained = ["acme load used/a.csv", "acme sync", "acme list:*"]
    unused = "acme load old/b.csv"
    assert clean(*retained, unused) == (retained if is_removed else [*retained, unused])


def test_unused_external_and_unknown_rules_are_offered(project, home, allowminer):
    write_permissions(
        project, allow=["Bash(brew install:*)", "Bash(acme:*)", "mcp__a__b", "mcp__a__c"]
    )
    write_session(home, project, [{"tool": "mcp__a__c"}])
    fixes = allowminer("audit", "--fix", "--format", "json").json["fixes"]
    offered = {fix["rule"] for fix in fixes if fix["kind"] == "review" and not fix["selected"]}
    assert offered == {"Bash(brew install:*)", "Bash(acme:*)", "mcp__a__b"}


@pytest.mark.parametrize("is_private", [False, True])
def test_a_private_package_gets_no_rule_for_publishing(project, clean, is_private):
    write_files(project, {"package.json": json.dumps({"private": is_private})})
    clean("git commit:*")
    assert list_guards(project) == ([] if is_private else ["Bash(npm publish *)"])
