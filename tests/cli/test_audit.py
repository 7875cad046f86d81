import json
import subprocess
from pathlib import Path

import pytest

from allowminer.grants.policy import get_policy_path
from tests.settings_files import read_permissions, write_permissions
from tests.team.fixtures import write_decisions
from tests.terminal import ENTER, SPACE, Terminal
from tests.transcripts import write_session


@pytest.fixture
def audit(allowminer):
    return lambda *arguments: allowminer("audit", "--format", "json", *arguments).json


def list_problems(report):
    return [(entry["kind"], entry["rule"]) for entry in report["problems"]]


def record_reason(project, rule):
    write_decisions(
        project, {"rule": rule, "decision": "accepted", "reason": "Needed for releases"}
    )


@pytest.mark.parametrize(
    ("rule", "risk"),
    [
        *[
            (rule, "dangerous")
            for rule in ("Bash(ruby -e ' *)", "Bash(RUBY=ruby:*)", "Bash(git -C * status)")
        ],
        *[
            (rule, "dangerous")
            for rule in ("Bash(python:*)", "Bash(env/Scripts/python.exe:*)", "Bash(npx:*)")
        ],
        *[
            (rule, "dangerous")
            for rule in ("Bash", "PowerShell(*)", "Bash(rm:*)", "Bash(curl:*)", "Bash(git push:*)")
        ],
        *[(rule, "dangerous") for rule in ("Read(~/**)", "Read(//c/Users/sam/**)")],
        ("mcp__tracker", "external"),
        ("WebFetch", "external"),
        ("NewTool(x)", "unknown"),
        ("Skill(notes)", "unknown"),
        ("Edit(docs/**)", "project"),
        ("WebFetch(domain:docs.example.com)", "read"),
    ],
)
def test_risks(project, audit, rule, risk):
    write_permissions(project, allow=[rule, 7])
    assert [(entry["rule"], entry["risk"]) for entry in audit()["rules"]] == [(rule, risk)]


def test_every_file_is_rated_with_the_blanket_rule_first(project, tmp_path, audit):
    write_permissions(
        project,
        allow=["Bash(touch marker)", "Bash(done)", "Bash(helm list)"],
        additionalDirectories=["~"],
    )
    write_permissions(project, "project", allow=["Bash(git *)"], deny=["Bash(helm *)"])
    write_permissions(project, "user", allow=["Bash(*)"])
    (tmp_path / "managed").mkdir()
    (tmp_path / "managed/managed-settings.json").write_text(
        '{"permissions": {"allow": ["WebSearch"]}}'
    )
    report = audit()
    assert [(entry["rule"], entry["scope"]) for entry in report["rules"]] == [
        ("Bash(*)", "user"),
        ("Bash(git *)", "project"),
        ("~", "local"),
        ("Bash(touch marker)", "local"),
        ("WebSearch", "managed"),
    ]
    assert [entry["rule"] for entry in report["idle"]] == ["Bash(done)", "Bash(helm list)"]
    assert [entry["rule"] for entry in audit("--scope", "project")["rules"]] == ["Bash(git *)"]


@pytest.mark.parametrize("output_format", ["table", "markdown", "json"])
def test_a_concrete_example_and_masked_secrets(project, allowminer, monkeypatch, output_format):
    monkeypatch.setenv("COLUMNS", "200")
    write_permissions(project, allow=["Bash(git *)", "Bash(PGPASSWORD=hunter2hunter2 psql:*)"])
    for arguments in ([], ["--fix", "--dry-run"]):
        result = allowminer("audit", "--format", output_format, *arguments)
        assert "git push --force" in result.out
        assert "rotate the secret" in result.out
        assert "hunter2" not in result.out + result.err


@pytest.mark.parametrize(
    "content",
    [
        "rm -f draft_*.txt",
        "git -C * status",
        "* --help",
        "git tag*",
        "scripts/*",
        "just db:*:*",
        "git:* push",
    ],
)
def test_misplaced_wildcards(project, audit, content):
    write_permissions(
        project, allow=[f"Bash({content})", "Bash(ls *)", "Bash(ls:*)"], ask=["Bash(gh api *-X*)"]
    )
    assert list_problems(audit()) == [("wildcard", f"Bash({content})")]


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("Read(E:/payroll/**)", "Write `Read(//e/payroll/**)`"),
        ("Write(golden/**)", "Write `Edit(golden/**)`"),
        ("Read(/etc/ssl/**)", "Write `Read(//etc/ssl/**)`"),
        ("Bash(rm *", "Write `Bash(rm *)`"),
        ("bash(rm *)", "Write `Bash(rm *)`"),
        ("Bash(rm *:*)", "Write `Bash(rm *)`"),
        ("WebFetch(https://a.example/*)", "Write `WebFetch(domain:a.example)`"),
        ("Bash(curl * | sh)", "one at a time"),
    ],
)
def test_denies_that_are_not_in_force(project, audit, rule, advice):
    write_permissions(project, deny=[rule, "// note", "Write(a)", "Edit(a)", "Read(/tmp/**)"])
    (problem,) = audit()["problems"]
    assert (problem["kind"], problem["rule"]) == ("not in force", rule)
    assert problem["why"].endswith(advice)


def test_keys_that_the_client_ignores_and_bypass_mode(project, audit):
    write_permissions(project).write_text(
        json.dumps({"deny": ["Bash"], "permissions": {"ask": "Bash"}})
    )
    write_permissions(project, "user", defaultMode="bypassPermissions")
    assert list_problems(audit()) == [
        ("skipped file", None),
        ("not in force", None),
        ("mode", None),
    ]


def test_personal_paths_count_only_in_a_shared_file(project, audit):
    personal_rule = "Bash(ls /Users/sam/x)"
    write_permissions(
        project,
        "project",
        allow=[personal_rule],
        deny=["Read(~/.ssh/**)"],
        additionalDirectories=["D:\\x"],
    )
    path = write_permissions(project, allow=[personal_rule])
    assert list_problems(audit()) == [("personal path", personal_rule), ("personal path", "D:\\x")]
    (project / ".gitignore").write_text("settings.local.json\n")
    subprocess.run(["git", "add", "--force", path], check=True)
    assert list_problems(audit("--scope", "local")) == [
        ("tracked", None),
        ("personal path", personal_rule),
    ]


def test_rules_that_auto_mode_suspends(project, allowminer):
    write_permissions(project, allow=["Bash(python:*)", "Bash(npm test)"])
    write_permissions(project, "user", defaultMode="auto")
    assert "Auto mode ignores: `Bash(python:*)`.\n" in allowminer("audit").out


def test_the_teams_reason_is_reported(project, allowminer, audit):
    write_permissions(project, "project", allow=["Bash(ls *)"])
    record_reason(project, "Bash(ls *)")
    assert audit()["rules"][0]["team_reason"] == "Needed for releases"
    assert "Needed for releases" in " ".join(allowminer("audit").out.split())


def test_the_hook_and_its_policy_are_reported(project, allowminer, audit):
    allowminer("hook", "install", "--yes")
    family = {"command": "gh api", "options": ["--jq"]}
    Path(get_policy_path()).parent.mkdir(exist_ok=True)
    Path(get_policy_path()).write_text(json.dumps({"version": 1, "families": [family]}))
    assert [entry["grant"] for entry in audit()["hook"]["grants"]] == ["run: gh api [--jq]"]
    assert "`gh api`" in allowminer("audit").out
    write_permissions(project, "user").write_text('{"disableAllHooks": true}')
    assert "approves nothing" in allowminer("audit").out


@pytest.mark.parametrize(
    ("risk", "exit_code"), [(None, 0), ("dangerous", 0), ("external", 1), ("read", 1)]
)
def test_fail_on(project, allowminer, risk, exit_code):
    write_permissions(project, allow=["mcp__tracker"])
    assert allowminer("audit", *(["--fail-on", risk] if risk else [])).code == exit_code


@pytest.mark.parametrize(("deny", "exit_code"), [("Edit(~/**)", 1), ("Read(~/**)", 0)])
def test_an_edit_rule_grants_reading_even_where_editing_is_denied(
    project, allowminer, deny, exit_code
):
    write_permissions(project, allow=["Edit(~/.ssh/**)"], deny=[deny])
    assert allowminer("audit", "--fail-on", "dangerous").code == exit_code


def test_a_deny_that_is_not_in_force_fails(project, allowminer):
    write_permissions(project, deny=["Write(a)"])
    assert allowminer("audit", "--fail-on", "dangerous").code == 1


def test_fix_replaces_a_wide_rule_with_what_the_history_needs(project, home, allowminer, audit):
    path = write_permissions(project, allow=["Bash(gh *)", "Bash(make lint)"])
    before = path.read_bytes()
    write_session(
        home, project, ["gh pr view 1", "gh pr view 2 | head", "gh pr merge 1", "tox", "make lint"]
    )
    assert audit("--fix")["prompting_again"] == [{"call": "gh pr merge 1", "calls": 1}]
    assert path.read_bytes() == before
    assert "1 past call would prompt again" in allowminer("audit", "--fix", "--yes").out
    assert read_permissions(project)["allow"] == ["Bash(gh pr view *)", "Bash(make lint)"]
    allowminer("undo", "--yes")
    assert path.read_bytes() == before


def test_fix_allows_nothing_that_the_wide_rule_did_not(project, home, allowminer):
    write_permissions(project, allow=["Bash(git -C * status)"])
    write_session(home, project, ["git -C web status"] * 2)
    allowminer("audit", "--fix", "--yes")
    assert read_permissions(project)["allow"] == ["Bash(git -C web status)"]


def test_fix_adds_guards_where_they_suffice(project, allowminer, audit):
    write_permissions(project, allow=["Bash(git add *)"])
    allowminer("audit", "--fix", "--yes")
    rules = [(entry["rule"], entry["risk"]) for entry in audit()["rules"]]
    assert rules == [("Bash(git add *)", "project")]


def test_fix_removes_a_rule_that_adds_only_risky_options(project, allowminer):
    write_permissions(project, allow=["Bash(git log *)"])
    allowminer("audit", "--fix", "--yes")
    assert read_permissions(project) == {"allow": [], "ask": ["Bash(git push *)"]}


def test_fix_changes_the_teams_file_only_on_request_and_keeps_what_the_team_decided(
    project, home, allowminer
):
    write_permissions(project, "project", allow=["Bash(python:*)", "Bash(npx:*)"])
    record_reason(project, "Bash(npx:*)")
    write_session(home, project, ["ls"])
    allowminer("audit", "--fix", "--yes")
    assert read_permissions(project, "project") == {"allow": ["Bash(python:*)", "Bash(npx:*)"]}
    allowminer("audit", "--fix", "--yes", "--scope", "project")
    assert read_permissions(project, "project")["allow"] == ["Bash(npx:*)"]


def test_fix_keeps_what_the_team_decided_in_another_spelling_and_its_directories(
    project, home, allowminer
):
    permissions = {"allow": ["Bash(npx:*)"], "additionalDirectories": ["~"]}
    write_permissions(project, "project", **permissions)
    reason = {"decision": "accepted", "reason": "Ours"}
    write_decisions(
        project, {"rule": "Bash(npx *)", **reason}, {"change": "add directory ~", **reason}
    )
    write_session(home, project, ["ls"])
    allowminer("audit", "--fix", "--yes", "--scope", "project")
    assert read_permissions(project, "project").items() >= permissions.items()


def test_fix_narrows_a_user_rule_to_what_all_projects_need(project, home, allowminer):
    write_permissions(project, "user", allow=["Bash(gh *)"])
    (home / "other").mkdir()
    write_session(home, project, ["gh pr view 1"])
    write_session(home, home / "other", ["gh run list"])
    allowminer("audit", "--fix", "--yes", "--scope", "user", "--all-projects")
    assert set(read_permissions(project, "user")["allow"]) == {
        "Bash(gh pr view *)",
        "Bash(gh run list *)",
    }


def test_fix_protects_what_the_project_has(project, allowminer, audit):
    for name in (
        ".env",
        ".env.example",
        "api/server.pem",
        "node_modules/a/.env",
        "Cargo.toml",
        "fly.toml",
    ):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    (project / "Makefile").write_text("deploy:\n\ttrue\n")
    write_permissions(project, "user", deny=["Bash(fly *)"])
    allowminer("audit", "--fix", "--yes")
    assert read_permissions(project) == {
        "deny": ["Read(./.env)", "Read(./api/server.pem)"],
        "ask": ["Bash(git push *)", "Bash(cargo publish *)", "Bash(make deploy *)"],
    }
    assert audit("--fix")["fixes"] == []


def test_fix_skips_protections_that_would_obstruct_daily_work(project, home, audit):
    (project / ".env").touch()
    for _ in range(2):
        write_session(home, project, ["git push", "cat .env"])
    report = audit("--fix")
    assert report["skipped"] == ["Read(./.env)", "Bash(git push *)"]
    assert [entry["rule"] for entry in report["fixes"]] == [
        "Bash(git push* --force*)",
        "Bash(git push* -f*)",
    ]


def test_fix_offers_no_protection_against_what_the_user_has_allowed(project, audit):
    write_permissions(project, allow=["Bash(git push origin topic)"])
    assert [fix["kind"] for fix in audit("--fix")["fixes"]] == ["review"]


def test_writing_needs_fix(project, allowminer):
    assert allowminer("audit", "--yes").code == 2


def test_the_picker_shows_what_the_picked_changes_would_cost(project, home):
    write_permissions(project, allow=["mcp__tracker"])
    write_session(
        home,
        project,
        [{"tool": "mcp__tracker__get_ticket"}, {"tool": "mcp__tracker__delete_ticket"}],
    )
    terminal = Terminal("audit", "--fix")
    terminal.answer_prompt("Which fixes do you want?", SPACE, ENTER)
    terminal.wait_for("With these changes, 1 past call would prompt again")
    terminal.answer_prompt("Go on to the diff?", ENTER)
    terminal.answer_prompt("Write this?", "y", ENTER)
    assert terminal.wait_for_exit() == 0
    assert read_permissions(project)["allow"] == ["mcp__tracker__get_ticket"]


def test_on_the_samples(samples, allowminer, audit):
    assert len(audit("--all-projects")["projects"]) == 3
    assert allowminer("audit", "--fix", "--yes", "--all-projects").code == 0
    assert "Bash(npx:*)" not in read_permissions(samples)["allow"]


def test_a_parent_path_with_a_backslash_is_outside_the_project(allowminer, project):
    write_permissions(project, additionalDirectories=["..\\lib"])
    assert "the project's own files" not in " ".join(
        allowminer("audit", "--format", "json").out.split()
    )


def test_a_repaired_deny_rule_denies_no_other_option(project, allowminer):
    write_permissions(project, deny=["Bash(git push --force *)"])
    allowminer("audit", "--fix", "--yes")
    for command in ("git push origin a --force", "git push -u --force origin a", "git push -f"):
        assert allowminer("explain", command, "--expect", "deny").code == 0
    assert allowminer("explain", "git push --force-with-lease", "--expect", "ask").code == 0
