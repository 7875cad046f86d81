import json

import pytest

from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.team.fixtures import ADD, ADD_GUARDS, read_decisions, write_decisions
from tests.terminal import CTRL_C, DOWN, ENTER, SPACE, Terminal
from tests.transcripts import write_session

VIEW_RULE, CREATE_RULE = "Bash(gh pr view *)", "Bash(gh pr create *)"


def write_two_sessions(home, project, *calls):
    for _ in range(2):
        write_session(home, project, list(calls))


def get_offered_rules(allowminer):
    return {
        entry["rule"]: entry for entry in allowminer("propose", "--format", "json").json["rules"]
    }


def create_proposal(allowminer, home, *arguments):
    assert allowminer("propose", "--output", home / "out.json", "--yes", *arguments).code == 0
    return json.loads((home / "out.json").read_text())


def test_applies_rules_with_their_guards_and_prints_only_the_description(allowminer, home, project):
    write_two_sessions(home, project, "git add src", "gh pr view 4711", "gh pr create --fill")
    result = allowminer("propose", "--yes", "--reason", "Daily @all")
    team = read_permissions(project, "project")
    assert (sorted(team["allow"]), team["ask"]) == ([VIEW_RULE, ADD], ADD_GUARDS)
    assert read_decisions(project) == dict.fromkeys([VIEW_RULE, ADD], ("accepted", "Daily @all"))
    lines = result.out.splitlines()
    assert lines[:3] == ["### Add 2 Claude Code permission rules", "", "Reason: Daily @&#8203;all"]
    evidence = "2 calls in 2 sessions, 2 approved"
    assert f"| `{ADD}` | {evidence} | 2 | project | stages changes | `git add -A` |" in lines
    assert f"| `{ADD}` | `{ADD_GUARDS[0]}` | stages ignored files, such as .env |" in lines
    assert all(guard in result.out for guard in ADD_GUARDS)
    assert "4711" not in result.out


@pytest.mark.parametrize(
    "arguments",
    [[], ["--dry-run"], ["--yes", "--dry-run"], ["-o", "p.json"], ["-o", "p.json", "--dry-run"]],
)
def test_writes_nothing_without_consent(allowminer, home, project, arguments):
    write_two_sessions(home, project, "gh pr view 1")
    before = set(home.rglob("*"))
    result = allowminer("propose", *arguments)
    assert (result.code, set(home.rglob("*"))) == (0, before)
    assert VIEW_RULE in result.out


@pytest.mark.parametrize("scope", ["local", "user"])
@pytest.mark.parametrize("personal_rule", ["Bash(gh pr view:*)", "Bash(*)"])
def test_calls_under_the_authors_own_rules_are_still_evidence(
    allowminer, home, project, scope, personal_rule
):
    write_permissions(project, scope, allow=[personal_rule])
    write_two_sessions(home, project, {"command": "gh pr view 1", "decider": "rule"})
    [(rule, entry)] = get_offered_rules(allowminer).items()
    assert (
        rule,
        entry["selected"],
        entry["calls"],
        entry["prompts_removed"],
        entry["approved"],
    ) == (
        VIEW_RULE,
        True,
        2,
        2,
        0,
    )


def test_saved_rules_of_any_shape_get_their_evidence(allowminer, home, project):
    write_permissions(project, allow=["Edit(docs/**)", "Bash(mytool:*)", "mcp__tracker"])
    edit = {"tool": "Edit", "input": {"file_path": str(project / "docs/a.md")}}
    write_two_sessions(
        home, project, edit, "mytool a", "mytool b", {"tool": "mcp__tracker__get_issue"}
    )
    calls = {rule: entry["calls"] for rule, entry in get_offered_rules(allowminer).items()}
    assert calls.items() >= {"Edit(docs/**)": 2, "Bash(mytool *)": 4, "mcp__tracker": 2}.items()


def test_only_portable_working_rules_come_from_the_local_file(allowminer, home, project):
    (project / "ui").mkdir()
    (project / "package.json").write_text('{"workspaces": ["ui"]}')
    (project / "ui/package.json").write_text('{"name": "@acme/ui", "scripts": {"build": "tsc"}}')
    portable = ["Bash(yarn workspace @acme/ui build)"]
    others = [
        "Read(//home/sam/**)",
        f"Bash(git -C {project} status)",
        "Bash(API_TOKEN=hunter2hunter2 cargo test *)",
        "Bash(npx:*)",
        "Bash(done)",
        "Bash(ls:*)",
        "Bash(cd web && cargo test)",
        "Write(docs/**)",
    ]
    local = write_permissions(project, allow=[*others, *portable])
    before = local.read_bytes()
    assert list(get_offered_rules(allowminer)) == portable
    assert allowminer("propose", "--yes").code == 0
    assert (read_permissions(project, "project"), local.read_bytes()) == (
        {"allow": portable},
        before,
    )


def test_saved_rules_with_arguments_or_that_the_author_overrides_are_not_preselected(
    allowminer, project
):
    write_permissions(
        project,
        allow=["Bash(cargo test acme:*)", "Bash(go vet ./acme)", VIEW_RULE, "Bash(cargo build:*)"],
    )
    write_permissions(project, "user", ask=["Bash(gh *)"])
    offers = get_offered_rules(allowminer)
    assert (len(offers), [rule for rule, entry in offers.items() if entry["selected"]]) == (
        4,
        ["Bash(cargo build *)"],
    )


def test_what_the_team_has_decided_is_not_offered_again(allowminer, home, project):
    write_two_sessions(home, project, "gh pr view 1", "cargo test", "go vet ./...")
    write_permissions(project, "project", allow=["Bash(gh pr view:*)"], ask=["Bash(go *)"])
    write_decisions(
        project, {"rule": "Bash(cargo test:*)", "decision": "declined", "reason": "Too slow."}
    )
    assert get_offered_rules(allowminer) == {}
    assert "it was declined: Too slow." in allowminer("propose", "--rule", "Bash(cargo test *)").err


def test_a_rejection_counts_against_the_part_that_caused_it(allowminer, home, project):
    write_two_sessions(home, project, "gh pr view 1", "gh pr create --fill", "cargo test")
    refused = ["gh pr view 1 && gh pr create --fill", "cargo test"]
    write_session(
        home,
        project,
        [{"command": command, "outcome": "rejected"} for command in refused],
        days_ago=0,
    )
    offers = {
        rule: (entry["rejected"], entry["selected"])
        for rule, entry in get_offered_rules(allowminer).items()
    }
    assert offers == {
        VIEW_RULE: (0, True),
        CREATE_RULE: (1, False),
        "Bash(cargo test *)": (1, False),
    }


def test_a_proposal_holds_no_arguments_paths_or_secrets(allowminer, home, project):
    calls = [
        "cargo test acme_merger",
        f"git add {project}/acme.txt",
        "API_TOKEN=hunter2hunter2 go vet ./...",
        "go list",
    ]
    refused = [
        "gh pr create --title acme",
        "git add -f acme.txt",
        "cat /srv/acme/a.txt",
        "sh -c 'rm acme'",
        f"{home}/acme.sh",
    ]
    write_two_sessions(
        home, project, *calls, *({"command": command, "outcome": "rejected"} for command in refused)
    )
    content = create_proposal(allowminer, home, "--reason", "Daily checks")
    counts = {"calls": 2, "sessions": 2, "approved": 2, "prompts_removed": 2}
    assert sorted(content["rules"], key=lambda entry: entry["rule"]) == [
        {"rule": "Bash(cargo test *)", **counts},
        {"rule": ADD, **counts},
        {"rule": "Bash(go list *)", **counts, "narrower": ["Bash(go list)"]},
    ]
    assert content["rejections"] == [{"rule": "Bash(gh pr create *)", "calls": 2}]
    assert list(content) == ["version", "author", "created", "rules", "rejections", "reason"]
    assert not get_settings_path(project, "project").exists()


def test_a_wide_saved_rule_names_the_narrower_ones_that_would_do(allowminer, home, project):
    write_permissions(project, allow=["Bash(mytool *)"])
    write_two_sessions(home, project, "mytool")
    [proposed_rule] = create_proposal(allowminer, home, "--rule", "Bash(mytool:*)")["rules"]
    assert (proposed_rule["rule"], proposed_rule["saved"], proposed_rule["narrower"]) == (
        "Bash(mytool *)",
        True,
        ["Bash(mytool)"],
    )


def test_the_author_id_persists_after_an_undo(allowminer, home, project):
    write_two_sessions(home, project, "gh pr view 1")
    first = create_proposal(allowminer, home)
    allowminer("undo", "--yes")
    assert not (home / "out.json").exists()
    second, third = (
        create_proposal(allowminer, home, "--reason", "Once"),
        create_proposal(allowminer, home),
    )
    assert first["author"] == second["author"] == third["author"]
    assert (first["created"] < third["created"], third["reason"]) == (True, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "package.json"], "exists and is not a proposal"),
        (["--reason", "use TOKEN=hunter2hunter2"], "holds a secret"),
        (["--reason", "see /home/sam/notes"], "holds a personal path"),
        (["--rule", CREATE_RULE], "needs a --reason"),
        (["--rule", "Bash(npx *)"], "is dangerous"),
        (["--rule", "Bash(go vet *)"], "is not in your history"),
        (["--rule", "go vet"], "is not a rule"),
    ],
)
def test_refusals(allowminer, home, project, arguments, message):
    write_two_sessions(home, project, "gh pr view 1", "gh pr create --fill")
    (project / "package.json").write_text('{"version": 1}')
    result = allowminer("propose", "--yes", *arguments)
    assert (result.code, message in result.err, "hunter2" in result.err) == (2, True, False)
    assert ((project / "package.json").read_text(), (project / ".claude").exists()) == (
        '{"version": 1}',
        False,
    )


def test_the_home_directory_is_not_a_project(allowminer):
    assert "holds your user settings" in allowminer("propose", "--yes").err


def test_what_is_proposed_from_the_samples_passes_review(allowminer, samples):
    allowminer("propose", "--yes")
    report = allowminer("review", "--base", "HEAD", "--format", "json").json
    assert len(report["findings"]) > 15
    assert {(entry["kind"], entry["risk"]) for entry in report["findings"]} == {
        ("allowed", "read"),
        ("allowed", "project"),
    }


def test_the_picker_asks_for_the_reason_for_a_risky_rule(home, project):
    write_two_sessions(home, project, "gh pr view 1", "gh pr create --fill")
    terminal = Terminal("propose")
    terminal.answer_prompt("Which rules", DOWN, DOWN, SPACE, ENTER)
    terminal.answer_prompt("Why does the team need", ENTER)
    terminal.answer_prompt("Why does the team need", "Drafts only", ENTER, count=2)
    terminal.answer_prompt("Write this?", ENTER)
    assert terminal.wait_for_exit() == 0
    assert "### Add 2 Claude Code permission rules" in terminal.text
    assert read_decisions(project) == {
        VIEW_RULE: ("accepted", "Evidence: 2 calls in 2 sessions, 2 approved."),
        CREATE_RULE: ("accepted", "Drafts only"),
    }


def test_ctrl_c_in_the_picker_writes_nothing(home, project):
    write_two_sessions(home, project, "gh pr view 1")
    terminal = Terminal("propose")
    terminal.answer_prompt("Which rules", CTRL_C)
    assert (terminal.wait_for_exit(), (project / ".claude").exists()) == (130, False)


def test_a_dash_prints_the_proposal_and_nothing_else(allowminer, home, project):
    write_two_sessions(home, project, "gh pr view 1")
    first, second = (
        allowminer("propose", "--output", "-", *extra_flags) for extra_flags in ([], ["--yes"])
    )
    assert [entry["rule"] for entry in first.json["rules"]] == [VIEW_RULE]
    assert first.json["author"] == second.json["author"]
    assert [path.name for path in project.iterdir()] == [".git"]
    (home / "mine.json").write_text(first.out)
    assert allowminer("review", home / "mine.json", "--yes").code == 0
    assert read_permissions(project, "project") == {"allow": [VIEW_RULE]}


SECRET = "q7Zp2LxV9mKd4RtY8wBn3HcJ"


@pytest.mark.parametrize("arguments", [["--yes"], ["--output", "-"], ["--format", "json"], []])
@pytest.mark.parametrize(
    "command",
    [
        f"STRIPE_SK={SECRET} cargo test",
        f"SUPABASE_SERVICE_ROLE={SECRET} cargo test",
        f"mvn verify -Dsonar.login={SECRET}",
        f"DB=postgresql+asyncpg://app:ab/{SECRET}@localhost/a pytest",
    ],
)
def test_a_secret_is_neither_printed_nor_shared(allowminer, home, project, command, arguments):
    write_permissions(project, allow=[f"Bash({command})", f"Bash({command} *)"])
    write_two_sessions(
        home, project, command, "gh pr view 1", {"command": command, "outcome": "rejected"}
    )
    result = allowminer("propose", *arguments)
    shared = [path for path in (project / ".claude").iterdir() if "local" not in path.name]
    assert VIEW_RULE in result.out
    assert SECRET not in f"{result}{[path.read_text() for path in shared]}"


@pytest.mark.parametrize("is_saved", [False, True])
def test_another_spelling_of_what_the_team_denies_is_not_preselected(
    allowminer, home, project, is_saved
):
    rule = "Bash(uv run pytest *)"
    write_permissions(project, "project", deny=["Bash(pytest *)"])
    write_permissions(project, allow=[rule] * is_saved)
    write_two_sessions(home, project, "uv run pytest -q")
    assert get_offered_rules(allowminer)[rule]["selected"] is False
    result = allowminer("propose", "--rule", rule, "--yes")
    assert "bypasses the deny rule Bash(pytest *), so it needs a --reason" in result.err


def test_one_interruption_of_a_frequent_command_is_no_rejection(allowminer, home, project):
    write_two_sessions(home, project, *["cargo test"] * 10)
    write_session(home, project, [{"command": "cargo test", "outcome": "rejected"}])
    content = create_proposal(allowminer, home)
    assert ([entry["rule"] for entry in content["rules"]], content["rejections"]) == (
        ["Bash(cargo test *)"],
        [],
    )
