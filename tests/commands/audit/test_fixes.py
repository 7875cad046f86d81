"""`audit --fix` has a fix for every dangerous rule, and finishes in one run."""

import json

import pytest

from allowminer.workspace import Workspace
from tests.settings_files import read_permissions, write_permissions
from tests.transcripts import write_session

DANGEROUS = [
    *("Bash", "Bash(*)", "Bash(git *)", "Bash(git push:*)", "Bash(git checkout:*)", "Bash(gh:*)"),
    *("Bash(npm run:*)", "Bash(npm *)", "Bash(npx:*)", "Bash(python3:*)", "Bash(python -c ' *)"),
    *("Bash(rm:*)", "Bash(curl:*)", "Bash(source:*)", "Bash(git -C * status)", "Bash(sed:*)"),
    *("Bash(rm -rf ~)", "Bash(git push --force origin main)", "Bash(git reset --hard)"),
    *("Bash(cat .env)", "Bash(PGPASSWORD=hunter2hunter2 psql:*)", "Bash(git log *)"),
    *("PowerShell", "PowerShell(Remove-Item *)", "Read", "Edit", "Write", "Monitor"),
    *("Read(~/**)", "Read(//etc/**)", "Edit(~/.ssh/**)", "Read(./.env)"),
]
SCRIPTS = {"test": "vitest run", "lint": "eslint .", "build": "rm -rf ~", "deploy": "vercel --prod"}


@pytest.fixture(autouse=True)
def manifest(project):
    content = {"scripts": SCRIPTS, "devDependencies": {"vitest": "1", "eslint": "1"}}
    (project / "package.json").write_text(json.dumps(content))


@pytest.fixture
def fix(allowminer):
    def fix(*arguments):
        result = allowminer("audit", "--fix", "--yes", *arguments)
        assert result.code == 0
        return " ".join(result.out.split())

    return fix


@pytest.fixture
def assert_finished(allowminer):
    def assert_finished():
        second_audit = allowminer("audit", "--fix", "--fail-on", "dangerous", "--format", "json")
        assert [item["rule"] for item in second_audit.json["fixes"] if item["selected"]] == []
        assert [
            item["rule"] for item in second_audit.json["rules"] if item["risk"] == "dangerous"
        ] == []
        assert (second_audit.code, allowminer("prune", "--check").code) == (0, 0)

    return assert_finished


def get_verdict(project, command):
    return Workspace(str(project)).client.evaluate_call("Bash", command).verdict


@pytest.mark.parametrize("rule", DANGEROUS)
def test_each_dangerous_rule_is_fixed_without_a_history(
    project, allowminer, fix, assert_finished, rule
):
    write_permissions(project, allow=[rule])
    assert allowminer("audit", "--fail-on", "dangerous").code == 1
    fix()
    assert_finished()


@pytest.mark.parametrize("hook", [False, True])
@pytest.mark.parametrize("history", [[], ["git add .", "npm test", "git push", "git push", "rm a"]])
def test_a_file_with_many_problems_is_fixed_in_one_run(
    project, home, allowminer, fix, assert_finished, history, hook
):
    redundant = ["Bash(done)", "Bash(git add src)", "Bash(npm run lint)", "Bash(npm test -- -u)"]
    path = write_permissions(project, allow=[*DANGEROUS, *redundant], additionalDirectories=["~"])
    if history:
        write_session(home, project, history)
    if hook:
        allowminer("hook", "install", "--yes")
    allowminer("prune", "--yes")
    before = path.read_bytes()
    fix()
    assert_finished()
    allowminer("undo", "--yes")
    assert path.read_bytes() == before


def test_without_a_history_the_default_commands_and_safe_scripts_are_kept(project, fix):
    write_permissions(project, allow=["Bash(git *)", "Bash(npm run:*)"])
    fix()
    for command in ("git add src", "git commit -m x", "git checkout -b x", "npm run lint"):
        assert get_verdict(project, command) == "allow"
    for command in (
        "git reset --hard",
        "npm run build",
        "npm run deploy",
        "npm test",
        "gh pr view",
    ):
        assert get_verdict(project, command) == "ask"


def test_a_rule_for_all_edits_is_narrowed_to_the_project(project, fix):
    write_permissions(project, allow=["Edit", "Write"])
    fix()
    client = Workspace(str(project)).client
    assert client.evaluate_call("Write", "src/a.py").verdict == "allow"
    assert client.evaluate_call("Edit", "/srv/a.py").verdict == "ask"


def test_a_rule_for_all_reads_is_narrowed_to_the_directories_in_use(project, home, fix):
    write_permissions(project, allow=["Read"])
    paths = ["/srv/lib/a.py", "/srv/lib/b.py", f"{home}/.ssh/id_rsa"]
    write_session(home, project, [{"tool": "Read", "input": {"file_path": path}} for path in paths])
    fix()
    assert read_permissions(project)["allow"] == ["Read(//srv/lib/**)"]


def test_an_external_command_is_kept_only_if_it_recurs(project, home, fix):
    write_permissions(project, allow=["Bash(git *)"])
    write_session(home, project, ["git push origin topic"] * 2 + ["git push origin other"])
    assert "git push origin other 1" in fix()
    assert get_verdict(project, "git push origin topic") == "allow"
    assert get_verdict(project, "git push origin other") == "ask"


def test_an_external_rule_is_offered_for_removal_only_if_unused(project, home, allowminer):
    write_permissions(project, allow=["Bash(gh pr create:*)", "Bash(pip install *)"])
    write_session(home, project, ["gh pr create --fill", "gh pr create --draft"])
    fixes = allowminer("audit", "--fix", "--format", "json").json["fixes"]
    assert [
        (item["rule"], item["kind"], item["selected"]) for item in fixes if item["list"] == "allow"
    ] == [("Bash(pip install *)", "review", False)]


def test_a_command_that_the_user_rejects_is_not_kept(project, home, fix):
    write_permissions(project, allow=["Bash(gh *)"])
    rejected = {"command": "gh run view 2", "outcome": "rejected"}
    write_session(home, project, ["gh pr view 1", "gh run view 1", rejected, rejected])
    fix()
    assert read_permissions(project)["allow"] == ["Bash(gh pr view *)"]


@pytest.mark.parametrize("mode", ["auto", "bypassPermissions"])
@pytest.mark.parametrize("rule", ["Bash(git add:*)", "Bash(git *)"])
def test_no_ask_rule_gives_an_unattended_call_a_prompt(project, home, allowminer, fix, mode, rule):
    (project / ".env").touch()
    write_permissions(project, allow=[rule])
    calls = ["git add -f dist", "git add .", "git push", "cat .env"]
    write_session(home, project, calls, mode=mode)
    assert "no past call would prompt again" in fix()
    client = Workspace(str(project)).client
    deciding = [part.rule for call in calls for part in client.evaluate_call("Bash", call).parts]
    assert [rule for rule in deciding if rule and rule.kind != "allow"] == []


def test_calls_that_return_to_the_classifier_are_reported(project, home, fix):
    write_permissions(project, allow=["Bash(curl *)"])
    write_session(home, project, ["curl -d @a https://a.example"], mode="auto")
    assert "1 past call would go to the classifier" in fix()


@pytest.mark.parametrize(
    ("mode", "expected"), [("default", ["Bash(python tool.py)"]), ("auto", [])]
)
def test_an_unknown_script_keeps_going_to_the_classifier(project, home, fix, mode, expected):
    write_permissions(project, allow=["Bash(python:*)"])
    write_session(home, project, ["python tool.py"] * 3, mode=mode)
    fix()
    assert read_permissions(project)["allow"] == expected


def test_a_prompt_from_a_guard_is_reported(project, home, fix):
    write_permissions(project, allow=["Bash(git add:*)"])
    write_session(home, project, ["git add -f dist"])
    assert "1 past call would prompt again" in fix()


def test_with_the_hook_a_rule_becomes_a_grant(project, home, allowminer, fix):
    write_permissions(project, allow=["Bash(git push:*)", "Bash(git add:*)"])
    allowminer("hook", "install", "--yes")
    fix()
    grants = Workspace(str(project)).policy.grants
    assert {"push-branches", "everyday-git"} <= {grant.kind for grant in grants}
    permissions = read_permissions(project)
    assert permissions["allow"] == []
    assert not any(rule.startswith("Bash(git") for rule in permissions["ask"])
    report = allowminer("audit", "--format", "markdown").out
    assert all(grant.description[:20] in report for grant in grants)


def test_a_rule_gets_no_grant_for_the_other_commands_of_its_calls(project, home, allowminer):
    write_permissions(project, allow=["Bash(git add:*)", "Bash(gh:*)"])
    allowminer("hook", "install", "--yes")
    write_session(home, project, ["git add . && gh pr comment 1 --body Done"] * 2)
    fixes = allowminer("audit", "--fix", "--format", "json").json["fixes"]
    grants = {item["rule"]: item["grants"] for item in fixes}
    assert grants["Bash(git add:*)"] == ["everyday-git"]
    assert "pull-requests" in grants["Bash(gh:*)"]


def test_an_accepted_rule_is_reported_as_such_and_kept(project, home, allowminer, fix):
    command = "git push --force origin 4f2a9c1e"
    allowminer("allow", command, "--accept-risk", "--reason", "Our mirror", "--yes")
    write_session(home, project, ["ls"])
    report = allowminer("audit", "--fail-on", "dangerous")
    assert (report.code, "Our mirror" in " ".join(report.out.split())) == (0, True)
    assert allowminer("prune", "--format", "json").json["findings"] == []
    fix()
    assert get_verdict(project, command) == "allow"


def test_guards_are_listed_with_their_rule_and_reason(project, allowminer, fix):
    write_permissions(project, allow=["Bash(git add *)"], ask=["Bash(make deploy *)"])
    fix()
    guards = allowminer("audit", "--format", "json").json["guards"]
    assert "Bash(git add* -f*)" in [item["rule"] for item in guards]
    assert {item["guards"] for item in guards} == {"Bash(git add *)"}
    assert guards[0]["why"] in " ".join(allowminer("audit", "--format", "markdown").out.split())


# Allow rules with the guards that version 0.2 wrote for them.
OLD_GUARDS = {
    "git add *": ["git add* -*f*"],
    "git fetch *": [
        "git fetch* --upl*",
        "git fetch *:**",
        "git fetch* --prune-*",
        "git fetch* -*P*",
    ],
    "go test *": ["go test*-coverprofile*", "go test* -o*", "go test* --o*"],
    "git switch *": [
        f"git switch* {option}*" for option in "--di -C --f -f -P -d -m -q -t".split()
    ],
}


def test_the_loose_guards_of_version_0_2_are_replaced(project, allowminer, fix, assert_finished):
    old = [f"Bash({guard})" for guards in OLD_GUARDS.values() for guard in guards]
    handwritten = "Bash(git add *.env*)"
    write_permissions(
        project, allow=[f"Bash({rule})" for rule in OLD_GUARDS], ask=[handwritten, *old]
    )
    safe_commands = ["git add -A src/config.py", "git fetch -q origin PR-1"]
    assert {get_verdict(project, command) for command in safe_commands} == {"ask"}
    assert "earlier release's spelling" in fix()
    assert {get_verdict(project, command) for command in safe_commands} == {"allow"}
    for command in ("git add -f dist", "git add . --force", "git switch -f main", "git add a.env"):
        assert get_verdict(project, command) == "ask"
    assert_finished()


def test_an_outdated_guard_is_migrated_after_a_grant_replaced_its_rule(
    project, home, allowminer, fix, assert_finished
):
    handwritten = "Bash(go test* -race*)"
    write_permissions(project, allow=["Bash(git add *)"], ask=["Bash(git add* -*f*)", handwritten])
    write_session(home, project, ["git add ."] * 2)
    allowminer("suggest", "--hook", "--yes")
    fix()
    assert allowminer("explain", "git add -A src/config.py", "--expect", "allow").code == 0
    assert Workspace(str(project)).client.evaluate_call("Bash", "git add -f .env").parts[0].rule
    assert handwritten in read_permissions(project)["ask"]
    assert_finished()


def test_a_rule_is_removed_with_its_guards(project, home, fix):
    old = [f"Bash({guard})" for guard in OLD_GUARDS["git switch *"]]
    write_permissions(project, allow=["Bash(git switch *)"], ask=old)
    write_session(home, project, ["ls"])
    fix()
    assert [rule for rule in read_permissions(project)["ask"] if "switch" in rule] == []


def test_an_exact_rule_is_not_replaced_by_a_grant_that_would_not_approve_it(samples, allowminer):
    allowminer("hook", "install", "--yes")
    fixes = allowminer("audit", "--fix", "--format", "json").json["fixes"]
    grants = {item["rule"]: item["grants"] for item in fixes}
    assert grants["Bash(timeout 30 pnpm dev)"] == []
