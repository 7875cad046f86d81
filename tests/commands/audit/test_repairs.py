"""`audit` reports ineffective rules, and its repairs do not affect other calls."""

import json
import subprocess

import pytest

from allowminer.workspace import Workspace
from tests.settings_files import read_permissions, write_permissions
from tests.transcripts import write_session


def get_rule_kind(project, command):
    """Return the kind of the rule that decides `command`, or None if no rule does."""
    rule = Workspace(str(project)).client.evaluate_call("Bash", command).parts[0].rule
    return rule and rule.kind


def run_fix(allowminer, *arguments):
    assert allowminer("audit", "--fix", "--yes", *arguments).code == 0
    fixes = allowminer("audit", "--fix", "--format", "json", *arguments).json["fixes"]
    assert [fix["rule"] for fix in fixes if fix["selected"]] == []


def run_git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


@pytest.mark.parametrize("suffix", ["", " *", ":*"])
def test_a_repair_denies_no_asked_or_safe_command(project, allowminer, suffix):
    write_permissions(
        project,
        allow=["Bash(git commit *)"],
        deny=[f"Bash(git push -f{suffix})", f"Bash(git commit -n{suffix})"],
        ask=[f"Bash(git push --force-with-lease{suffix})"],
    )
    run_fix(allowminer)
    expected = {
        "git push origin a -f": "deny",
        "git push origin a --force": "deny",
        "git commit --no-verify -m x": "deny",
        "git commit -m x -n": "ask",
        "git push --force-with-lease": "ask",
        "git push origin a --force-with-lease --force-if-includes": "ask",
        "git commit -m 'Use grep -n here'": "ask",
        "git commit -m 'Forbid --no-verify'": "ask",
        "git commit -m 'Fix sign-in'": "allow",
    }
    assert {command: get_rule_kind(project, command) for command in expected} == expected


@pytest.mark.parametrize("kind", ["ask", "allow"])
def test_a_spelling_that_the_file_names_is_not_denied(project, allowminer, kind):
    rules = {kind: ["Bash(git push --force origin topic)"]}
    write_permissions(project, deny=["Bash(git push -f)"], **rules)
    run_fix(allowminer)
    assert get_rule_kind(project, "git push --force origin topic") == "ask"
    assert get_rule_kind(project, "git push origin topic -f") == "deny"


@pytest.mark.parametrize("kind", ["ask", "deny"])
def test_a_repair_does_not_overrule_an_allow_rule(project, allowminer, kind):
    rules = {kind: ["Bash(cargo test --all)"]}
    write_permissions(project, allow=["Bash(cargo test --all-features)"], **rules)
    run_fix(allowminer)
    assert get_rule_kind(project, "cargo test --all-features") == "allow"
    assert get_rule_kind(project, "cargo test -q --all") == kind


def test_a_respelled_deny_that_overrules_an_allow_rule_is_not_preselected(project, allowminer):
    write_permissions(project, allow=["Edit(docs/api/**)"], deny=["Write(docs/**)"])
    run_fix(allowminer)
    assert read_permissions(project)["deny"] == ["Write(docs/**)"]


@pytest.mark.parametrize("kind", ["ask", "deny"])
@pytest.mark.parametrize(
    "entry",
    [
        {"tool": "Bash", "command": "terraform destroy *"},
        *(["Bash(rm *)"], 7, None, True, "", "Bash()", "terraform destroy *"),
        *("sudo", ".env", "*.pem", "//etc/passwd", "--force"),
    ],
)
def test_a_restriction_that_the_client_skips_fails_the_audit(project, allowminer, kind, entry):
    write_permissions(project, **{kind: [entry, "Bash(git push *)", "mcp__tracker", "// note"]})
    result = allowminer("audit", "--fail-on", "dangerous", "--format", "json")
    assert (result.code, [problem["kind"] for problem in result.json["problems"]]) == (
        1,
        ["not in force"],
    )
    assert "not in force" in allowminer("audit", "--fix", "--yes").out
    assert entry in read_permissions(project)[kind]


def test_review_reports_a_deny_entry_that_is_no_string(project, allowminer):
    run_git("commit", "--allow-empty", "-m", "Start")
    write_permissions(project, "project", deny=[{"tool": "Bash", "command": "terraform destroy *"}])
    assert "Claude Code skips it" in " ".join(allowminer("review", "--base", "HEAD").out.split())


@pytest.mark.parametrize("tool", ["Read", "Edit"])
@pytest.mark.parametrize(
    ("scope", "path"),
    [
        *[("user", path) for path in ("/mnt/c/Notes/**", "/tmp/**", "/nas/My Notes/*.md", "/data")],
        ("local", "/Users/sam/notes/**"),
    ],
)
def test_a_missing_slash_is_named_and_the_rule_is_kept(project, allowminer, tool, scope, path):
    write_permissions(project, scope, allow=[f"{tool}({path})"])
    report = allowminer("audit", "--format", "json").json
    (problem,) = report["problems"]
    assert "one slash" in problem["why"] and f"{tool}(/{path})" in problem["why"]
    assert report["rules"] == []
    run_fix(allowminer, "--scope", scope)
    assert read_permissions(project, scope)["allow"] == [f"{tool}({path})"]


@pytest.mark.parametrize("path", ["/**", "/projects/**", "/.credentials.json", "/mnt/../**"])
def test_a_path_into_the_configuration_directory_stays_dangerous(project, allowminer, path):
    write_permissions(project, "user", allow=[f"Read({path})"])
    assert allowminer("audit", "--fail-on", "dangerous").code == 1


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        *[(head, "npm run test:e2e") for head in ("npm test", "npm run test")],
        ("npm start", "npm run start:dev"),
        ("CI=1 npm test", "CI=1 npm run test:e2e"),
        *[
            (f"{runner} test", f"{runner} test:e2e")
            for runner in ("pnpm", "yarn", "bun", "deno task")
        ],
        *[(head, None) for head in ("npm install", "deno test", "pnpm exec test")],
    ],
)
def test_the_repair_for_a_script_is_a_working_command(project, home, allowminer, head, expected):
    scripts = dict.fromkeys(["test", "test:e2e", "start", "start:dev", "install:all"], "tsc")
    (project / "package.json").write_text(json.dumps({"scripts": scripts}))
    (project / "deno.json").write_text(json.dumps({"tasks": scripts}))
    write_session(home, project, ["npm test:e2e"])
    write_permissions(project, allow=[f"Bash({head}:*)"])
    findings = allowminer("prune", "--format", "json").json["findings"]
    added = [
        rule["rule"] for finding in findings for rule in finding["adds"] if rule["list"] == "allow"
    ]
    assert added == ([f"Bash({expected} *)"] if expected else [])


def test_with_the_hook_the_push_grant_can_be_added_after_a_fix(project, allowminer):
    run_git("commit", "--allow-empty", "-m", "Start")
    run_git("remote", "add", "origin", "https://git.example/shop.git")
    run_git("switch", "-c", "fix/cart")
    allowminer("hook", "install", "--yes")
    run_fix(allowminer)
    assert get_rule_kind(project, "git push -u origin fix/cart") is None
    assert allowminer("allow", "git push -u origin fix/cart", "--yes").code == 0
    assert allowminer("explain", "git push -u origin fix/cart", "--expect", "allow").code == 0
    for arguments in (
        "origin main",
        "origin HEAD:master",
        "-f",
        "origin :a",
        "origin +a",
        "--tags",
    ):
        assert get_rule_kind(project, f"git push {arguments}") == "ask"


def test_with_the_hook_a_push_that_a_wide_rule_allows_still_asks(project, allowminer):
    write_permissions(project, "user", allow=["Bash(git *)"])
    allowminer("hook", "install", "--yes")
    run_fix(allowminer)
    assert get_rule_kind(project, "git push") == "ask"


def test_no_protective_rule_overrules_a_granted_script(project, allowminer):
    scripts = {"release:check": "tsc", "deploy": "vercel --prod"}
    manifest = {"scripts": scripts, "devDependencies": {"typescript": "5"}}
    (project / "package.json").write_text(json.dumps(manifest))
    allowminer("hook", "install", "--yes")
    allowminer("allow", "npm run release:check", "--yes")
    assert Workspace(str(project)).policy.grants
    run_fix(allowminer)
    assert allowminer("explain", "npm run release:check", "--expect", "allow").code == 0
    assert get_rule_kind(project, "npm run deploy") == "ask"
