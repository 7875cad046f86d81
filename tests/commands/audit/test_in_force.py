"""`audit` considers only the files and rules that each session loads."""

import json
import subprocess

import pytest

from allowminer.commands.audit.run import AuditOptions, audit_project
from allowminer.workspace import Workspace
from tests.settings_files import read_permissions, write_permissions
from tests.transcripts import write_session


def write_file(directory, name, content):
    path = directory / ".claude" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def run_audit(project, **options):
    return audit_project(Workspace(str(project)), AuditOptions(**options))


def list_problem_kinds(project):
    return [problem.kind for problem in run_audit(project).problems]


@pytest.mark.parametrize("directory", [".", "web"])
@pytest.mark.parametrize(
    ("invalid_setting", "key"),
    [
        ({"cleanupPeriodDays": 0}, "cleanupPeriodDays"),
        ({"env": ["A"]}, "env"),
        ({"model": 5}, "model"),
    ],
)
def test_a_file_that_the_client_skips_fails_and_its_key_is_named(
    project, allowminer, directory, invalid_setting, key
):
    rules = {"allow": ["Bash(make *)"], "deny": ["Bash(rm *)"]}
    write_file(project / directory, "settings.json", {"permissions": rules, **invalid_setting})
    for arguments in ([], ["--fail-on", "dangerous"], ["--scope", "project"]):
        result = allowminer("audit", *arguments)
        assert (result.code, key in result.out) == (1, True)
    audit = run_audit(project)
    assert audit.allows == []
    assert [rule.text for rule in audit.restrictions] == ["Bash(rm *)"]


def test_fix_writes_nothing_into_a_file_that_the_client_skips(project, allowminer):
    path = write_file(project, "settings.local.json", {"cleanupPeriodDays": 0})
    before = path.read_bytes()
    assert allowminer("audit", "--fix", "--yes").code == 1
    assert path.read_bytes() == before


def test_fix_loses_no_restriction_of_an_invalid_file(project, allowminer):
    rules = {"allow": ["Bash(rm *)"], "deny": ["Bash(git push --force)"], "ask": ["Bash(make *)"]}
    for scope, name in (("local", "settings.local.json"), ("project", "settings.json")):
        path = write_file(project, name, {"permissions": rules, "model": 5})
        assert allowminer("audit", "--fix", "--yes", "--scope", scope).code == 1
        after = json.loads(path.read_text())["permissions"]
        assert all(set(rules[kind]) <= set(after[kind]) for kind in ("deny", "ask"))


def test_a_skipped_deny_lowers_no_risk(project):
    team = {"permissions": {"deny": ["Bash(rm *)"], "ask": "Bash(make *)"}}
    write_file(project, "settings.json", team)
    write_permissions(project, allow=["Bash(rm *)"])
    assert [rated.rating.risk for rated in run_audit(project).allows] == ["dangerous"]


def test_rules_that_wait_for_trust_are_rated(project, home):
    (home / ".claude/.claude.json").write_text("{}")
    write_permissions(project, "project", allow=["Bash(rm *)"])
    assert run_audit(project).count_failures("dangerous") == 1
    assert list_problem_kinds(project) == ["waits for trust"]


def test_the_files_of_subdirectories_are_reported_and_fixed(project, allowminer):
    rules = {"permissions": {"allow": ["Bash(rm *)"]}}
    path = write_file(project / "apps/web", "settings.local.json", rules)
    (project / ".gitignore").write_text("node_modules\nsettings.local.json\n")
    write_file(project / "node_modules/x", "settings.local.json", rules)
    assert [rated.rule.source.path for rated in run_audit(project).allows] == [str(path)]
    assert "apps/web" in allowminer("audit").out
    allowminer("audit", "--fix", "--yes")
    assert json.loads(path.read_text())["permissions"]["allow"] == []


def test_the_same_wide_rule_in_two_files_is_narrowed_to_its_calls(project, home, allowminer):
    write_file(project / "web", "settings.local.json", {"permissions": {"allow": ["Bash(gh *)"]}})
    write_permissions(project, allow=["Bash(gh *)"])
    write_session(home, project / "web", ["gh pr view 1"])
    assert "no past call would prompt again" in allowminer("audit", "--fix", "--yes").out
    assert read_permissions(project)["allow"] == ["Bash(gh pr view *)"]


def test_an_invalid_file_in_a_subdirectory_is_named(project, allowminer):
    write_file(project / "web", "settings.json", {}).write_text("{,}")
    write_permissions(project, allow=["Bash(done)"])
    result = allowminer("audit")
    assert (result.code, "web/.claude/settings.json, line 1" in result.out) == (1, True)
    assert allowminer("prune", "--check").code == 1


def test_a_merge_conflict_in_another_worktree_is_ignored(project, home, allowminer):
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", home / "branch"], check=True)
    write_file(home / "branch", "settings.json", {}).write_text("<<<<<<< HEAD")
    write_session(home, home / "branch", ["rm a"])
    write_permissions(project, allow=["Bash(done)", "Bash(rm *)"])
    assert allowminer("prune", "--yes").code == 0
    assert allowminer("audit", "--fix", "--yes").code == 0
    assert read_permissions(project)["allow"] == []


def test_sessions_that_start_where_the_teams_deny_rules_do_not_load(project, home, allowminer):
    (project / "web").mkdir()
    write_permissions(project, "project", deny=["Bash(git push *)", "Read(/keys/**)"])
    write_session(home, project, ["ls"])
    assert list_problem_kinds(project) == []
    write_session(home, project / "web", ["ls"])
    (problem,) = run_audit(project).problems
    assert (problem.kind, "start in web/" in problem.reason) == ("not loaded", True)

    allowminer("audit", "--fix", "--yes")
    assert read_permissions(project)["deny"] == ["Bash(git push *)", f"Read(/{project}/keys/**)"]
    assert list_problem_kinds(project) == []
    assert allowminer("prune", "--check").code == 0


def test_a_subdirectory_that_repeats_the_team_denies_has_no_problem(project):
    rules = {"permissions": {"deny": ["Bash(git push *)", "Read(.env)"]}}
    write_file(project, "settings.json", rules)
    write_file(project / "web", "settings.json", rules)
    assert list_problem_kinds(project) == []


def test_a_local_rule_is_rated_where_the_teams_deny_does_not_load(project, home):
    (project / "web").mkdir()
    write_permissions(project, "project", deny=["Bash(rm *)"])
    write_permissions(project, allow=["Bash(rm *)"])
    assert [rule.text for rule in run_audit(project).inactive] == ["Bash(rm *)"]
    write_session(home, project / "web", ["ls"])
    assert [rated.rating.risk for rated in run_audit(project).allows] == ["dangerous"]


@pytest.mark.parametrize("kind", ["ask", "deny"])
@pytest.mark.parametrize(
    ("rule", "missed"),
    [
        ("Bash(git commit --no-verify)", "git commit --no-verify -m x"),
        ("Bash(git push --force)", "git push origin topic --force"),
        ("Bash(git push --force *)", "git push origin --force"),
    ],
)
def test_a_restriction_that_is_too_narrow_is_repaired(project, allowminer, kind, rule, missed):
    write_permissions(project, "project", **{kind: [rule]})
    (problem,) = run_audit(project).problems
    assert problem.kind == "too narrow"
    assert (problem.risk == "dangerous") == ("*" not in rule)

    repaired = Workspace(str(project)).assume_rules(problem.repair)
    assert repaired.client.evaluate_call("Bash", missed).parts[0].rule.kind == kind
    allowminer("audit", "--fix", "--yes", "--scope", "project")
    assert rule in read_permissions(project, "project")[kind]
    assert list_problem_kinds(project) == []


def test_a_hook_with_a_missing_interpreter_is_reported(project, allowminer):
    hook = {"type": "command", "command": "/gone/python", "args": "-m allowminer hook run".split()}
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]}
    write_file(project, "settings.local.json", {"hooks": hooks})
    report = allowminer("audit", "--format", "json").json
    assert (report["hook"]["active"], report["problems"][0]["kind"]) == (False, "hook")
    assert "/gone/python" in allowminer("audit").out


def test_a_policy_line_that_can_have_no_effect(project, home):
    policy = {"version": 2, "projects": {str(project): ["push-brnaches", "read-project"]}}
    write_file(home, "allowminer/hook-policy.json", policy)
    (problem,) = run_audit(project).problems
    assert (problem.kind, "push-brnaches" in problem.reason) == ("policy", True)


def write_managed(tmp_path, content):
    (tmp_path / "managed").mkdir()
    (tmp_path / "managed/managed-settings.json").write_text(json.dumps(content))


def test_managed_settings_that_discard_other_rules(project, tmp_path, allowminer):
    write_managed(tmp_path, {"allowManagedPermissionRulesOnly": True})
    path = write_permissions(project, allow=["Bash(rm *)"], deny=["Bash(git push *)"])
    audit = run_audit(project)
    assert (audit.allows, audit.restrictions, audit.count_failures("dangerous")) == ([], [], 1)
    before = path.read_bytes()
    allowminer("audit", "--fix", "--yes")
    assert path.read_bytes() == before


def test_managed_settings_that_make_auto_mode_ignore_every_shell_rule(project, tmp_path):
    write_managed(tmp_path, {"autoMode": {"classifyAllShell": True}})
    write_permissions(project, allow=["Bash(cargo test)", "WebSearch"])
    dropped = [
        rated.rule.text for rated in run_audit(project).allows if rated.is_dropped_in_auto_mode
    ]
    assert dropped == ["Bash(cargo test)"]


def test_the_teams_reason_is_found_in_another_spelling(project):
    write_permissions(project, "project", allow=["Edit(./docs/api/**)"])
    decision = {"rule": "Edit(docs/api/**)", "decision": "Accepted", "reason": "Generated"}
    write_file(project, "allowminer-decisions.json", {"version": 1, "decisions": [decision]})
    assert [rated.team_reason for rated in run_audit(project).allows] == ["Generated"]


def test_a_file_saved_as_utf_16_is_written_back_as_it_was(project, allowminer):
    path = write_permissions(project, allow=["Bash(done)", "Bash(rm *)", "WebSearch"])
    path.write_bytes(path.read_text().encode("utf-16"))
    allowminer("prune", "--yes")
    allowminer("audit", "--fix", "--yes")
    assert json.loads(path.read_text("utf-16"))["permissions"]["allow"] == ["WebSearch"]
