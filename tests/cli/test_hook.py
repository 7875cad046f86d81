import json
import os
import sys
from pathlib import Path

import pytest

from allowminer import __version__
from allowminer.grants.policy import TEAM_FILE, VERSION, get_policy_path, read_policy
from allowminer.registration.installed_release import FIRST_RELEASE_BY_POLICY_VERSION
from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.transcripts import write_session

OTHER_HOOK = {"type": "command", "command": "./check.sh"}
OTHER_HOOKS = {
    "PreToolUse": [{"matcher": "Bash", "hooks": [OTHER_HOOK]}],
    "Stop": [{"hooks": [OTHER_HOOK]}],
}
HOOK_ONLY_COMMANDS = [
    "curl -s localhost:3000/a",
    "curl -s localhost:3000/b",
    "echo $(git rev-parse HEAD)",
]


def read_hook_groups(project, scope="local"):
    path = get_settings_path(project, scope)
    return (
        json.loads(path.read_text()).get("hooks", {}).get("PreToolUse", []) if path.exists() else []
    )


def write_settings(project, scope="local", **settings):
    path = write_permissions(project, scope)
    path.write_text(json.dumps(settings, indent=4) + "\n")
    return path


def normalize_whitespace(text):
    return " ".join(text.split())


@pytest.mark.parametrize("scope", ["local", "project", "user"])
def test_install_registers_the_hook_in_exec_form_in_one_file(allowminer, project, scope):
    result = allowminer("hook", "install", "--scope", scope, "--yes")
    assert result.code == 0 and "has nothing for this project yet" in normalize_whitespace(
        result.out
    )
    # A file that the team shares cannot name one person's Python.
    command, *arguments = (
        ["allowminer"] if scope == "project" else [sys.executable, "-E", "-P", "-m", "allowminer"]
    )
    hook = {"type": "command", "command": command, "args": [*arguments, "hook", "run"]}
    assert read_hook_groups(project, scope) == [
        {"matcher": "Bash", "hooks": [{**hook, "timeout": 5, "onFailure": "continue"}]}
    ]
    assert [
        other for other in ("local", "project", "user") if read_hook_groups(project, other)
    ] == [scope]


@pytest.mark.parametrize("options", [[], ["--dry-run"], ["--dry-run", "--yes"]])
def test_install_needs_consent(allowminer, project, options):
    result = allowminer("hook", "install", *options)
    assert "othing was written" in result.out + result.err
    assert not get_settings_path(project).exists()


def test_installing_twice_changes_nothing(allowminer, project):
    allowminer("hook", "install", "--yes")
    before = get_settings_path(project).read_bytes()
    assert "already installed" in allowminer("hook", "install", "--yes").out
    assert get_settings_path(project).read_bytes() == before


def test_other_hooks_are_unchanged(allowminer, project):
    path = write_settings(project, hooks=OTHER_HOOKS, model="opus")
    before = path.read_bytes()
    allowminer("hook", "install", "--yes")
    assert (
        read_hook_groups(project)[0] == OTHER_HOOKS["PreToolUse"][0]
        and len(read_hook_groups(project)) == 2
    )
    allowminer("hook", "uninstall", "--yes")
    assert path.read_bytes() == before


@pytest.mark.parametrize("settings", [{}, {"model": "opus"}, {"hooks": {"Stop": []}}])
def test_uninstall_leaves_no_empty_lists(allowminer, project, home, monkeypatch, settings):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work-config"))
    path = write_settings(project, **settings)
    allowminer("hook", "install", "--yes")
    allowminer("hook", "uninstall", "--yes")
    assert json.loads(path.read_text()) == settings


def test_installing_from_a_cache_says_so(allowminer, project, home, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(home / "tools/allowminer"))
    assert "cache" not in allowminer("hook", "install", "--dry-run").err
    monkeypatch.setattr(sys, "prefix", str(home / ".cache/uv/archive-v0/a1"))
    warning = normalize_whitespace(allowminer("hook", "install", "--yes").err)
    assert "runs from a cache" in warning
    assert "install allowminer`" not in warning  # the name is not reserved in any package index
    assert "runs from a cache" in normalize_whitespace(
        "".join(allowminer("suggest", "--hook", "--yes")[1:])
    )


@pytest.mark.parametrize("remaining_file", ["nothing", "python"])
def test_a_missing_interpreter_is_detected_and_repaired(allowminer, project, home, remaining_file):
    allowminer("suggest", "--hook", "--yes")
    python = home / "gone/bin/python"
    if remaining_file == "python":
        python.parent.mkdir(parents=True)
        python.symlink_to(sys.executable)
        (home / "gone/pyvenv.cfg").touch()
    path = get_settings_path(project)
    path.write_text(path.read_text().replace(sys.executable, str(python)))
    assert allowminer("explain", "git -C . fetch", "--expect", "ask").code == 0
    for command in (["hook", "status"], ["audit"], ["explain", "git -C . fetch"]):
        assert "allowminer is gone from" in normalize_whitespace(allowminer(*command).out)
    allowminer("suggest", "--hook", "--yes")
    assert allowminer("explain", "git -C . fetch", "--expect", "allow").code == 0
    assert len(read_hook_groups(project)) == 1


def test_status_lists_each_grant_and_each_invalid_line(allowminer, write_policy, project):
    assert "not installed" in allowminer("hook", "status").out
    allowminer("hook", "install", "--yes")
    write_policy("push-branches")
    result = allowminer("hook", "status")
    assert result.code == 0 and "Push my branches" in normalize_whitespace(result.out)
    write_policy("push-branches", "pull-request")
    result = allowminer("hook", "status", "--format", "json")
    assert result.code == 1 and result.json["status"] == "working"
    assert [grant["grant"] for grant in result.json["grants"]] == ["push-branches"]
    assert [problem["line"] for problem in result.json["problems"]] == ["pull-request"]


def test_an_entry_from_a_moved_allowminer_is_replaced(allowminer, project):
    moved = {
        "type": "command",
        "command": "/gone/python",
        "args": ["-E", "-P", "-m", "allowminer", "hook", "run"],
    }
    write_settings(
        project, hooks={"PreToolUse": [{"matcher": "Bash", "hooks": [OTHER_HOOK, moved]}]}
    )
    allowminer("hook", "install", "--yes")
    assert [
        [hook["command"] for hook in group["hooks"]] for group in read_hook_groups(project)
    ] == [
        ["./check.sh"],
        [sys.executable],
    ]


@pytest.mark.parametrize(
    "command", ["./not-allowminer hook run", "./check.sh && allowminer hook run"]
)
def test_uninstall_ignores_a_hook_that_only_has_the_same_suffix(allowminer, project, command):
    hooks = [{"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}]
    write_settings(project, hooks={"PreToolUse": hooks})
    assert "not installed" in allowminer("hook", "uninstall", "--yes").out
    assert read_hook_groups(project) == hooks


def test_undo_reverts_an_install_and_an_uninstall(allowminer, project):
    path = write_settings(project, hooks=OTHER_HOOKS)
    before = path.read_bytes()
    allowminer("hook", "install", "--yes")
    installed = path.read_bytes()
    allowminer("hook", "uninstall", "--yes")
    allowminer("undo", "--yes")
    assert path.read_bytes() == installed != before
    allowminer("undo", "--yes")
    assert path.read_bytes() == before


def test_uninstall_takes_one_scope_or_all_and_keeps_the_policy(allowminer, write_policy, project):
    policy = write_policy("run: git fetch")
    for scope in ("local", "project", "user"):
        allowminer("hook", "install", "--scope", scope, "--yes")
    allowminer("hook", "uninstall", "--scope", "project", "--yes")
    assert [bool(read_hook_groups(project, scope)) for scope in ("local", "project", "user")] == [
        True,
        False,
        True,
    ]
    allowminer("hook", "uninstall", "--yes")
    assert (
        not read_hook_groups(project) and not read_hook_groups(project, "user") and policy.exists()
    )
    assert allowminer("hook", "uninstall", "--yes")[:2] == (0, "The hook is not installed.\n")


@pytest.mark.parametrize("text", ["{", '{"hooks": []}', '{"hooks": {"PreToolUse": {}}}'])
def test_settings_that_cannot_take_the_hook_are_not_touched(allowminer, project, text):
    path = write_settings(project)
    path.write_text(text)
    result = allowminer("hook", "install", "--yes")
    assert result.code and "settings.local.json" in result.err and path.read_text() == text


def test_a_policy_outside_a_claude_directory_is_guarded_by_a_rule(
    allowminer, project, home, monkeypatch
):
    allowminer("hook", "install", "--yes")
    assert read_permissions(project) == {}
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work-config"))
    allowminer("hook", "install", "--yes")
    assert read_permissions(project) == {
        "ask": [f"Edit(/{home}/work-config/allowminer/hook-policy.json)"]
    }
    allowminer("hook", "uninstall", "--yes")
    assert not read_permissions(project).get("ask")


def test_run_answers_a_payload(allowminer, write_policy, project):
    write_policy("run: git fetch")
    payload = {"tool_name": "Bash", "tool_input": {"command": "git fetch"}, "cwd": str(project)}
    assert (
        allowminer("hook", "run", stdin=json.dumps(payload)).json["hookSpecificOutput"][
            "permissionDecision"
        ]
        == "allow"
    )
    assert allowminer("hook", "run", stdin="{") == (0, "", "")


def test_log_lists_what_a_hook_approved(allowminer, write_policy, project, home):
    write_policy("run: git fetch")
    by_hook = [
        {"command": command, "decider": "hook"} for command in ("git fetch origin", "make deploy")
    ]
    write_session(
        home,
        project,
        [*by_hook, "git pull", {"command": "rm x", "decider": "hook", "outcome": "blocked"}],
    )
    write_session(home, project, [{"command": "git fetch old", "decider": "hook"}], days_ago=20)
    rows = allowminer("hook", "log", "--since", "7d", "--format", "json").json["approved"]
    assert [(row["command"], row["in_policy"], row["project"]) for row in rows] == [
        ("git fetch origin", True, str(project)),
        ("make deploy", False, str(project)),
    ]
    table = normalize_whitespace(allowminer("hook", "log").out)
    assert (
        "git fetch origin yes" in table
        and "make deploy no" in table
        and "A hook approved 3 calls." in table
    )


def test_suggest_offers_the_hook_and_installs_it_only_when_asked(allowminer, project, home):
    for _ in range(3):
        write_session(
            home, project, [*HOOK_ONLY_COMMANDS, "git push", "curl -s -X DELETE localhost:3000/a"]
        )
    assert "add --hook" in normalize_whitespace(allowminer("suggest", "--yes").out)
    assert not read_hook_groups(project) and not Path(get_policy_path()).exists()
    before = (
        get_settings_path(project).read_bytes() if get_settings_path(project).exists() else None
    )

    allowminer("suggest", "--yes", "--hook")
    assert read_hook_groups(project) and not any(
        grant.is_optional for grant in read_policy(str(project)).grants
    )
    for command, is_approved in {
        **dict.fromkeys(HOOK_ONLY_COMMANDS, True),
        "curl -s -X DELETE localhost:3000/a": False,
    }.items():
        assert is_approved_by_hook(allowminer, project, command) == is_approved

    allowminer("undo", "--yes")
    assert (
        get_settings_path(project).read_bytes() if get_settings_path(project).exists() else None
    ) == before
    assert read_policy(str(project)).grants == ()


def is_approved_by_hook(allowminer, project, command):
    payload = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(project)}
    return bool(allowminer("hook", "run", stdin=json.dumps(payload)).out)


def test_a_cloud_tool_s_grant_covers_only_that_tool_s_reading(allowminer, project, home):
    commands = ["(pytest)", "(ruff check)", "(mypy .)", "(gh pr view)", "(az account show)"]
    for _ in range(2):
        write_session(home, project, commands)
    allowminer("suggest", "--yes", "--hook")
    expected = {
        "az group list": True,
        "az account get-access-token": False,
        "aws sts get-caller-identity": False,
    }
    assert {
        command: is_approved_by_hook(allowminer, project, command) for command in expected
    } == expected


def test_explain_reports_the_hook_s_decision(allowminer, write_policy, project):
    def run_explain(command):
        return normalize_whitespace(allowminer("explain", command).out)

    write_policy("run: curl []")
    assert "The hook can approve this" in run_explain("(curl localhost)")
    allowminer("hook", "install", "--yes")
    assert "allowminer's hook approves it" in run_explain("(curl localhost)")
    assert "The hook stays silent, because its policy lacks" in run_explain("(curl -v localhost)")
    write_settings(project, "user", disableAllHooks=True)
    assert "hook approves it" not in run_explain("(curl localhost)")


def test_predicted_hook_savings_hold_after_the_rules_are_written(allowminer, samples):
    predicted = allowminer("suggest", "--format", "json").json["hook"]["prompts_removed"]
    allowminer("suggest", "--yes")
    assert (
        allowminer("suggest", "--hook", "--format", "json").json["hook"]["prompts_removed"]
        >= predicted
        > 10
    )
    allowminer("suggest", "--hook", "--yes")
    policy = read_policy(str(samples))
    allowminer("suggest", "--hook", "--yes")
    assert read_policy(str(samples)) == policy


def create_installation(directory, release, library="python3.12"):
    """Create a virtual environment for Python 3.12, whose programs leave a file `ran` if run."""
    base_python = directory / "base/python3.12"
    files = {
        base_python: f"#!/bin/sh\ntouch {directory}/ran\n",
        directory / "bin/allowminer": f"#!{directory}/bin/python\n",
        directory / "pyvenv.cfg": f"home = {base_python.parent}\n",
        directory / f"lib/{library}/site-packages/allowminer-{release}.dist-info/METADATA": "",
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    (directory / "bin/python").symlink_to(base_python)


def register_program(allowminer, project, scope, program):
    allowminer("hook", "install", "--scope", scope, "--yes")
    path = get_settings_path(project, scope)
    path.write_text(path.read_text().replace(sys.executable, str(program)))


@pytest.mark.parametrize("scope", ["local", "user", "project"])
@pytest.mark.parametrize("fault", ["old release", "deleted Python", "upgraded Python"])
def test_an_unusable_installation_fails_status_and_is_repaired(
    allowminer, project, home, write_policy, monkeypatch, fault, scope
):
    directory = home / "old"
    release = "0.3.0" if fault == "old release" else "0.4.0"
    create_installation(directory, release, "python3.11" if "upgraded" in fault else "python3.12")
    if fault == "deleted Python":
        (directory / "base/python3.12").unlink()
    monkeypatch.setenv("PATH", str(directory / "bin"), prepend=os.pathsep)
    write_policy("everyday-git")
    register_program(allowminer, project, scope, directory / "bin/python")

    result = allowminer("hook", "status")
    assert result.code == 1 and "`allowminer hook install`" in normalize_whitespace(result.out)
    assert "hook approves nothing" in normalize_whitespace(allowminer("audit").out)
    assert allowminer("explain", "git fetch", "--expect", "ask").code == 0
    allowminer("hook", "install", "--yes")
    assert allowminer("hook", "status").code == 0
    (group,) = read_hook_groups(project, "user" if scope == "user" else "local")
    assert group["hooks"][0]["command"] == sys.executable
    assert not (directory / "ran").exists()


@pytest.mark.parametrize(
    ("release", "is_replaced"),
    [("0.2.0", True), ("0.4.0", True), (__version__, False), ("10.1.0", False)],
)
def test_writing_the_policy_replaces_the_entry_of_an_earlier_release(
    allowminer, project, home, release, is_replaced
):
    create_installation(home / "old", release)
    register_program(allowminer, project, "local", home / "old/bin/python")
    assert allowminer("hook", "status").code == 0
    allowminer("allow", "git fetch", "--yes")
    assert (read_hook_groups(project)[0]["hooks"][0]["command"] == sys.executable) == is_replaced
    assert allowminer("hook", "status").code == 0


@pytest.mark.parametrize("scope", ["local", "user"])
def test_status_names_an_earlier_release_and_fails_if_the_team_has_limits(
    allowminer, project, home, write_policy, scope
):
    write_policy("everyday-git")
    create_installation(home / "old", "0.4.0")
    allowminer("hook", "install", "--yes")
    register_program(allowminer, project, scope, home / "old/bin/python")
    result = allowminer("hook", "status")
    assert result.code == 0 and "an older allowminer" in normalize_whitespace(result.out)

    (project / TEAM_FILE).write_text('{"version": 1, "grants": ["never-run: git rebase"]}')
    result = allowminer("hook", "status", "--format", "json")
    assert (result.code, result.json["older_programs"]) == (1, [str(home / "old/bin/python")])
    allowminer("hook", "install", "--yes")
    result = allowminer("hook", "status")
    assert result.code == 0 and "an older allowminer" not in normalize_whitespace(result.out)


def test_the_current_policy_version_has_a_first_release():
    assert VERSION in FIRST_RELEASE_BY_POLICY_VERSION


def test_an_entry_that_does_not_match_bash_is_repaired(allowminer, project):
    allowminer("hook", "install", "--yes")
    path = get_settings_path(project)
    path.write_text(path.read_text().replace('"Bash"', '"Edit"'))
    assert allowminer("hook", "status").code == 1
    allowminer("hook", "install", "--yes")
    assert [group["matcher"] for group in read_hook_groups(project)] == ["Bash"]


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        (["allow", "mytool sync", "--yes"], 2),
        (["allow", "Skill(review)", "--yes"], 2),
        (["allow", "push-branches", "--yes"], 2),
        (["hook", "install", "--yes"], 2),
        (["hook", "install", "--scope", "local", "--yes"], 2),
        (["hook", "status"], 1),
        (["hook", "status", "--format", "json"], 1),
        (["hook", "uninstall", "--dry-run"], 0),
        (["suggest", "--hook", "--yes"], 2),
        (["explain", "git fetch", "--expect", "allow"], 1),
    ],
)
def test_an_invalid_settings_file_is_named_with_its_key(
    allowminer, project, write_policy, arguments, exit_code
):
    write_policy("everyday-git")
    allowminer("hook", "install", "--yes")
    path = write_settings(
        project, includeCoAuthoredBy="false", **json.loads(get_settings_path(project).read_text())
    )
    before = path.read_bytes()
    result = allowminer(*arguments)
    output = normalize_whitespace(result.out + result.err)
    assert "settings.local.json" in output and '"includeCoAuthoredBy"' in output
    assert "not installed" not in output and "already installed" not in output
    assert (result.code, path.read_bytes()) == (exit_code, before)


@pytest.mark.parametrize("arguments", [["allow", "mytool"], ["hook", "install"]])
def test_an_invalid_file_does_not_block_a_write_to_another(allowminer, project, arguments):
    write_settings(project, "project", includeCoAuthoredBy="false")
    result = allowminer(*arguments, "--yes")
    assert result.code == 0 and '"includeCoAuthoredBy"' in result.err
    assert get_settings_path(project).exists()
