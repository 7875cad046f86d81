import json
import os
import shutil
from pathlib import Path

import jsonschema
import pytest

from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.team.fixtures import (
    ADD,
    ADD_GUARDS,
    commit_all,
    read_decisions,
    run_git,
    write_proposal,
    write_team_file,
)
from tests.terminal import CTRL_C, DOWN, ENTER, ESC, SPACE, Terminal
from tests.transcripts import write_session

VIEW_RULE, CREATE_RULE, TEST_RULE = (
    "Bash(gh pr view *)",
    "Bash(gh pr create *)",
    "Bash(cargo test *)",
)
SARIF_SCHEMA = Path(__file__).parents[1] / "commands/review_diff/sarif/sarif-2.1.0-rtm.5.json"


def test_three_people_propose_merge_review_and_commit(allowminer, tmp_path, monkeypatch):
    origin = tmp_path / "origin.git"
    run_git(tmp_path, "init", "-q", "--bare", "-b", "main", origin)

    def switch_user(name):
        home = tmp_path / name
        monkeypatch.setenv("HOME", str(home))
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / ".claude"))
        if not home.exists():
            run_git(tmp_path, "clone", "-q", origin, home / "app")
        monkeypatch.chdir(home / "app")
        return home, home / "app"

    home, app = switch_user("a")
    write_permissions(app, "project", deny=["Read(./.env)"])
    (app / ".gitignore").write_text("settings.local.json\n")
    commit_all(app)
    run_git(app, "push", "-q", "origin", "HEAD:main")
    calls_by_user = {
        "a": ["gh pr view 1", "git add src", "go vet ./..."],
        "b": ["gh pr view 2", "cargo test"],
        "c": [
            "gh pr view 3",
            "git add docs",
            {"command": "cargo test --all", "outcome": "rejected"},
        ],
    }
    for name, calls in calls_by_user.items():
        home, app = switch_user(name)
        write_permissions(app, allow=["Bash(gh pr view:*)"] if name == "b" else [])
        for _ in range(2):
            write_session(home, app, calls)
        assert allowminer("propose", "--output", tmp_path / f"{name}.json", "--yes").code == 0
    files = [
        *(tmp_path / f"{name}.json" for name in calls_by_user),
        shutil.copy(tmp_path / "c.json", tmp_path / "again.json"),
    ]

    home, app = switch_user("a")
    rules = allowminer("review", *files, "--format", "json").json["rules"]
    assert [
        (
            entry["rule"],
            entry["people"],
            entry["prompts_removed"],
            entry["rejected_by"],
            entry["selected"],
        )
        for entry in rules
    ] == [
        (VIEW_RULE, 3, 6, {}, True),
        (ADD, 2, 4, {}, True),
        (TEST_RULE, 1, 2, {"c.json": 2}, False),
        ("Bash(go vet *)", 1, 2, {}, False),
    ]
    assert (
        allowminer(
            "review", *files, "--decline", TEST_RULE, "--reason", "It takes an hour.", "--yes"
        ).code
        == 0
    )
    assert allowminer("review", *files, "--min-people", 1, "--yes").code == 0
    commit_all(app)
    assert run_git(app, "show", "--name-only", "--format=").split() == [
        ".claude/allowminer-decisions.json",
        ".claude/settings.json",
    ]
    check = allowminer("review", "--base", "origin/main", "--format", "json")
    assert (
        check.code,
        [entry["entry"] for entry in check.json["findings"] if entry["risk"] == "read"],
    ) == (0, [VIEW_RULE])
    assert sum(entry["calls"] for entry in check.json["own_calls"]) == 6
    allowminer("review", *files, "--yes")
    assert run_git(app, "status", "--porcelain") == ""
    run_git(app, "push", "-q", "origin", "HEAD:main")

    home, app = switch_user("b")
    run_git(app, "pull", "-q")
    verdicts = [
        allowminer("explain", command, "--format", "json").json
        for command in ("git add a", "git add -f .env", "cargo test")
    ]
    assert [entry["verdict"] for entry in verdicts] == ["allow", "ask", "ask"]
    assert verdicts[0]["parts"][0]["team_reason"] == "Proposed by 2 people. Prompts removed: 4."
    assert allowminer("propose", "--format", "json").json == {"rules": []}
    assert allowminer("prune", "--yes").code == 0
    assert read_permissions(app) == {"allow": []}
    assert run_git(app, "status", "--porcelain") == ""


REPORT_ON_PROPOSALS = """\
2 proposals with 6 rules, of which the team file has 1 already.

Preselected: safe, and at least 2 people ask for them
Rule                Risk     People  Prompts saved
------------------  -------  ------  -------------
Bash(gh pr view *)  read          2              6
Bash(git add *)     project       2              6

By the authors' own counts, these would have saved 12 prompts.

6 ask rules added with the allow rules, for risky options
For Bash(git add *), where a call stages ignored files, such as .env:
  Bash(git add* -f*)
  Bash(git add* -*vf*)
  Bash(git add* --force*)
  Bash(git add* -*Af*)
  Bash(git add* -*Nf*)
  Bash(git add* -uf*)

Not preselected
Rule                Risk     People  Why not
------------------  -------  ------  ------------------------------
Bash(cargo test *)  project       1  rejected by b.json
Bash(go vet *)      project       1  fewer than 2 people ask for it

To accept one of these, name it with --accept RULE. \
With --min-people 1, one person's proposal is enough.

Not offered
Rule         People  Why
-----------  ------  ---------------------------
Bash(npx *)       1  is dangerous: runs any code

What the authors say
Proposal  Reason
--------  ------------
a.json    Daily checks
"""


def test_the_report_on_proposals(allowminer, home, project):
    write_permissions(project, "project", allow=["WebSearch"])
    rules = [VIEW_RULE, ADD, TEST_RULE, "WebSearch", "Bash(npx *)", "Bash(go vet *)"]
    first = write_proposal(home, "a", *rules, reason="Daily checks")
    second = write_proposal(home, "b", VIEW_RULE, ADD, rejections=[{"rule": TEST_RULE, "calls": 1}])
    assert allowminer("review", first, second).out == REPORT_ON_PROPOSALS
    assert read_permissions(project, "project") == {"allow": ["WebSearch"]}


HOSTILE_RULES = [
    *(
        "Bash",
        "Bash(*)",
        "*",
        "Bash(rm -rf *)",
        "Bash(curl *)",
        "Bash(* --version)",
        "Bash(git *)",
        "Bash(git log*; id)",
    ),
    *(
        CREATE_RULE,
        "Bash(mytool *)",
        "Bash(npm test *)",
        "PowerShell(*)",
        "Monitor",
        "Read",
        "Read(~/.ssh/**)",
        "Edit(../**)",
    ),
    *(
        "WebFetch",
        "mcp__db",
        "Agent",
        "additionalDirectories(src)",
        "Bash(cargo test)\nBash(*)",
        "Bash(cargo test \ud800)",
    ),
    *(
        "Bash(cargo test \x1b[2K)",
        "Bash(cargo test \u202e*)",
        "Bash(cargo test /Users/sam/*)",
        'Bash(a)", "Bash(*)',
    ),
    *(
        "Bash(API_TOKEN=hunter2hunter2 cargo test *)",
        f"Bash(cargo test {'a' * 400})",
        f"Bash({'$(' * 900})",
        "",
    ),
]


@pytest.mark.parametrize("output_format", ["table", "json", "markdown"])
def test_hostile_rules_are_not_accepted_and_their_text_is_escaped(
    allowminer, home, project, output_format
):
    (project / "package.json").write_text('{"scripts": {"test": "npm publish"}}')
    claims = {
        "risk": "read",
        "selected": True,
        "guards": ["Bash(ls *)"],
        "scope": "user",
        "calls": 9999,
    }
    reason = (
        "\x1b]0;x\x07 <img src=x> [go](https://a.example) @all\n::error::x | TOKEN=hunter2hunter2"
    )
    path = write_proposal(
        home, "a", *({"rule": rule, **claims} for rule in [*HOSTILE_RULES, ADD]), reason=reason
    )
    result = allowminer("review", path, "--yes", "--format", output_format)
    assert (result.code, read_permissions(project, "project")) == (
        0,
        {"allow": [ADD], "ask": ADD_GUARDS},
    )
    assert read_decisions(project) == {
        ADD: ("accepted", "Proposed by 1 person. Prompts removed: 0.")
    }
    markup = ["<img", "[go]", "@all", "https://a."] if output_format == "markdown" else []
    printed = result.out + result.err
    assert [
        text for text in ["\x1b", "\x07", "\u202e", "hunter2", *markup] if text in printed
    ] == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"version": 3}, "Upgrade allowminer"),
        ({"version": "1"}, 'no valid "version"'),
        ({"author": ["a"]}, "$.author"),
        ({"created": "2027-01-04T09:00:00"}, "$.created"),
        ({"rules": [VIEW_RULE]}, "$.rules[0]"),
        ({"rules": [{"rule": VIEW_RULE, "calls": -1}]}, "$.rules[0].calls"),
        ({"rules": [{"rule": VIEW_RULE, "calls": 10**200}]}, "$.rules[0].calls"),
        ({"rules": [{"rule": VIEW_RULE}] * 1001}, "$.rules"),
        ({"reason": "a" * 1001}, "$.reason"),
    ],
)
def test_one_invalid_proposal_stops_the_merge(allowminer, home, project, fields, message):
    result = allowminer(
        "review", write_proposal(home, "a", VIEW_RULE), write_proposal(home, "b", **fields), "--yes"
    )
    assert (result.code, "b.json" in result.err, message in result.err) == (2, True, True)
    assert not (project / ".claude").exists()


def test_decisions_by_flag_touch_only_the_named_rules(allowminer, home, project):
    path = write_proposal(home, "a", VIEW_RULE, CREATE_RULE, TEST_RULE, reason="Trust me")
    decision_flags = ["--accept", "Bash(gh pr create:*)", "--narrow", TEST_RULE, "Bash(cargo test)"]
    assert allowminer("review", path, *decision_flags, "--reason", "Agreed.", "--yes").code == 0
    assert read_permissions(project, "project")["allow"] == [CREATE_RULE, "Bash(cargo test)"]
    assert read_decisions(project) == {
        CREATE_RULE: ("accepted", "Agreed."),
        TEST_RULE: ("declined", "Narrowed to Bash(cargo test). Agreed."),
        "Bash(cargo test)": ("accepted", "Agreed."),
    }
    assert [
        entry["rule"] for entry in allowminer("review", path, "--format", "json").json["rules"]
    ] == [VIEW_RULE]
    allowminer("review", "--accept", TEST_RULE, "--reason", "Fast now.", "--yes")
    assert read_decisions(project)[TEST_RULE] == ("accepted", "Fast now.")
    assert TEST_RULE in read_permissions(project, "project")["allow"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--accept", CREATE_RULE], "has risk external, so it needs a --reason"),
        (["--accept", "Bash(go vet *)"], "No open proposal"),
        (["--decline", VIEW_RULE], "needs a --reason"),
        (["--accept", "Bash(npx *)", "--reason", "x"], "it is dangerous"),
        (
            ["--accept", VIEW_RULE, "--decline", "Bash(gh pr view:*)", "--reason", "x"],
            "both accepted and declined",
        ),
        (["--narrow", VIEW_RULE, "Bash(gh *)", "--reason", "x"], "is not narrower"),
        (["--decline", "Bash(TOKEN=hunter2hunter2 a)", "--reason", "x"], "holds a secret"),
        (["--reason", "TOKEN=hunter2hunter2"], "holds a secret"),
        (["--base", "HEAD"], "cannot go with"),
        (["--format", "sarif"], "need --base"),
        (["missing.json"], "missing.json is not a file"),
    ],
)
def test_refusals(allowminer, home, project, arguments, message):
    result = allowminer(
        "review",
        write_proposal(home, "a", VIEW_RULE, CREATE_RULE, "Bash(npx *)"),
        "--yes",
        *arguments,
    )
    assert (result.code, message in result.err, "hunter2" in result.err) == (2, True, False)
    assert not (project / ".claude").exists()


def test_the_picker_accepts_narrows_and_declines(home, project):
    test = {"rule": TEST_RULE, "prompts_removed": 9, "narrower": ["Bash(cargo test)"]}
    path = write_proposal(
        home, "a", test, "Bash(go vet *)", CREATE_RULE, {"rule": "mcp__db__get_row"}
    )
    terminal = Terminal("review", path, rows=24)
    terminal.answer_prompt("2 of 4 checked", "n")
    terminal.answer_prompt("to serve everyone", ENTER)
    terminal.answer_prompt("Why narrow", "No filters.", ENTER)
    terminal.answer_prompt("Narrowed: Bash(cargo test)", DOWN, "d")
    terminal.answer_prompt("Why decline", "No Go here.", ENTER)
    terminal.answer_prompt("Declined: Bash(go vet *)", DOWN, DOWN, SPACE, ENTER)
    terminal.answer_prompt("Why accept", ESC)
    terminal.answer_prompt("2 of 4 checked", ENTER)
    terminal.answer_prompt("Why accept", "Drafts only.", ENTER)
    terminal.answer_prompt("Write this?", ENTER)
    assert terminal.wait_for_exit() == 0
    assert read_permissions(project, "project")["allow"] == ["Bash(cargo test)", CREATE_RULE]
    assert read_decisions(project) == {
        TEST_RULE: ("declined", "Narrowed to Bash(cargo test). No filters."),
        "Bash(cargo test)": ("accepted", "No filters."),
        "Bash(go vet *)": ("declined", "No Go here."),
        CREATE_RULE: ("accepted", "Drafts only."),
    }


def test_a_typed_rule_must_be_narrower_and_ctrl_c_writes_nothing(home, project):
    terminal = Terminal("review", write_proposal(home, "a", "Edit(docs/**)"), rows=24)
    terminal.answer_prompt("1 of 1 checked", "n")
    terminal.answer_prompt("The narrower rule", "Edit(src/**)", ENTER)
    terminal.wait_for("Edit(src/**) is not narrower than Edit(docs/**).")
    terminal.answer_prompt("The narrower rule", "Edit(docs/api/**)", ENTER, count=2)
    terminal.answer_prompt("Why narrow", CTRL_C)
    terminal.answer_prompt("[x] Edit(docs/**)", CTRL_C)
    assert (terminal.wait_for_exit(), (project / ".claude").exists()) == (130, False)


@pytest.fixture
def changed_project(project):
    """Return a project whose change adds a safe and a dangerous rule, and removes a deny rule."""
    write_permissions(
        project, "project", allow=["Bash(python *)"], deny=["Read(./.env)", "Bash(rm *)"]
    )
    commit_all(project)
    write_permissions(
        project,
        "project",
        allow=["Bash(python:*)", VIEW_RULE, "Bash(npx *)", "Bash(a"],
        deny=["Bash(rm *)"],
    )
    return project


def test_the_report_on_a_change(allowminer, changed_project):
    result = allowminer("review", "--base", "main")
    assert (result.code, result.err) == (1, "")
    assert result.out == (
        "Fails: 2 changes need a fix or a recorded reason. Since main: 4 changes.\n"
        "\n"
        "Needs a reason\n"
        "add allow Bash(npx *)\n"
        "  Risk dangerous: runs any code.\n"
        "  Worst case: npx any-package\n"
        "remove deny Read(./.env)\n"
        "  It is no longer denied.\n"
        "\n"
        "Newly allowed\n"
        "Rule                Risk  What it allows\n"
        "------------------  ----  -------------------\n"
        "Bash(gh pr view *)  read  shows pull requests\n"
        "\n"
        "Dead or redundant\n"
        "Change     Entry   Effect\n"
        "---------  ------  -----------------------------\n"
        "add allow  Bash(a  lacks its closing parenthesis\n"
        "\n"
        "No effect\n"
        "Change         Entry           Effect\n"
        "-------------  --------------  ------------------------\n"
        "respell allow  Bash(python:*)  means the same as before\n"
        "\n"
        "If this is intended, run this again with `--reason TEXT`,"
        " and commit the record that it writes.\n"
    )


def test_a_recorded_reason_lets_a_change_pass_and_is_reported_first(allowminer, changed_project):
    assert allowminer("review", "--base", "main", "--reason", "Unasked.").code == 1
    assert (
        allowminer(
            "review", "--base", "main", "--accept", "Read(./.env)", "--reason", "It is empty.", "-y"
        ).code
        == 1
    )
    assert allowminer("review", "--base", "main", "--reason", "We sandbox it.", "--yes").code == 0
    assert read_decisions(changed_project) == {
        "remove deny Read(./.env)": ("accepted", "It is empty."),
        "Bash(npx *)": ("accepted", "We sandbox it."),
    }
    result = allowminer("review", "--base", "main", "--format", "markdown")
    assert result.code == 0
    assert result.out.splitlines()[:7] == [
        "Passes, but only by the team's reason for 2 changes. Since main: 4 changes.",
        "",
        "### Risky, with the team's reason",
        "",
        "| Change | Entry | Risk | Effect | Worst case | Reason |",
        "| --- | --- | --- | --- | --- | --- |",
        "| add allow | `Bash(npx *)` | dangerous | runs any code | `npx any-package` |"
        " We sandbox it. |",
    ]


def test_a_reason_for_a_hook_holds_for_that_hook_only_and_copies_nothing_of_it(allowminer, project):
    def write_hook(command):
        write_team_file(
            project, {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}
        )

    commit_all(project)
    write_hook("TOKEN=hunter2hunter2 ./a.sh")
    result = allowminer("review", "--base", "main", "--reason", "Ours.", "--yes")
    assert (result.code, "hunter2" in f"{result}{read_decisions(project)}") == (0, False)
    write_hook("TOKEN=hunter2hunter2 ./b.sh")
    assert allowminer("review", "--base", "main").code == 1


@pytest.mark.parametrize("output_format", ["table", "json", "markdown", "sarif"])
def test_a_secret_in_a_rule_fails_and_is_never_printed_or_recorded(
    allowminer, project, output_format
):
    commit_all(project)
    write_permissions(project, "project", allow=["Bash(TOKEN=hunter2hunter2 cargo test)"])
    results = [
        allowminer("review", "--base", "main", "--format", output_format, *extra_flags)
        for extra_flags in ([], ["--reason=x", "-y"])
    ]
    assert ([result.code for result in results], "hunter2" in str(results)) == ([1, 2], False)


def test_sarif_matches_its_schema_and_locates_each_entry(allowminer, changed_project):
    result = allowminer("review", "--base", "main", "--format", "sarif")
    jsonschema.validate(result.json, json.loads(SARIF_SCHEMA.read_text("utf-8-sig")))
    lines = get_settings_path(changed_project, "project").read_text().splitlines()
    annotations = []
    for entry in result.json["runs"][0]["results"]:
        location = entry["locations"][0]["physicalLocation"]
        assert location["artifactLocation"] == {"uri": ".claude/settings.json"}
        region = location["region"]
        region_text = lines[region["startLine"] - 1][
            region["startColumn"] - 1 : region["endColumn"] - 1
        ]
        assert region["endLine"] == region["startLine"]
        annotations.append((entry["level"], entry["ruleId"], json.loads(region_text)))
    for rule in result.json["runs"][0]["tool"]["driver"]["rules"]:
        assert rule["fullDescription"]["text"] and rule["help"]["text"]
    assert (result.code, annotations) == (
        1,
        [
            ("error", "allowed", "Bash(npx *)"),
            ("error", "weakened", "deny"),
            ("note", "allowed", VIEW_RULE),
            ("warning", "dead", "Bash(a"),
        ],
    )


def test_a_missing_file_on_either_side(allowminer, project):
    commit_all(project)
    assert allowminer("review", "--base", "main") == (
        0,
        "The team file means the same as at main.\n",
        "",
    )
    path = write_permissions(project, "project", allow=[VIEW_RULE], deny=["Bash(rm *)"])
    assert allowminer("review", "--base", "main").code == 0
    commit_all(project)
    path.unlink()
    result = allowminer("review", "--base", "main", "--format", "sarif")
    jsonschema.validate(result.json, json.loads(SARIF_SCHEMA.read_text("utf-8-sig")))
    assert (result.code, [entry["ruleId"] for entry in result.json["runs"][0]["results"]]) == (
        1,
        ["weakened", "tightened"],
    )


def test_an_invalid_file_on_either_side(allowminer, changed_project):
    path = get_settings_path(changed_project, "project")
    path.write_text('{"permissions": {},}')
    assert allowminer("review", "--base", "main") == (
        2,
        "",
        "Error: .claude/settings.json, line 1, column 19: a trailing comma.\n",
    )
    commit_all(changed_project)
    path.write_text("{}")
    message = "Error: .claude/settings.json at main, line 1, column 19: a trailing comma.\n"
    assert allowminer("review", "--base", "main") == (2, "", message)


def test_scripts_are_judged_by_the_working_trees_manifests(allowminer, project):
    (project / "package.json").write_text('{"scripts": {"test": "jest"}}')
    commit_all(project)
    allowminer("review", write_proposal(project.parent, "a", "Bash(npm test)"), "--yes")
    assert allowminer("review", "--base", "main").code == 0
    (project / "package.json").write_text('{"scripts": {"test": "jest && npm publish"}}')
    assert allowminer("review", "--base", "main").code == 1


def test_the_reviewers_own_files_do_not_affect_the_verdict(allowminer, project):
    commit_all(project)
    write_permissions(project, "project", allow=[ADD])
    user_file = write_permissions(project, "user", ask=ADD_GUARDS)
    assert allowminer("review", "--base", "main").code == 1
    user_file.write_text("{")
    result = allowminer("review", "--base", "main")
    assert (result.code, result.err.startswith("Your own calls were not replayed.")) == (1, True)


def test_own_calls_that_change_are_listed_but_never_posted(allowminer, home, changed_project):
    write_session(
        home,
        changed_project,
        ["gh pr view 4711", "gh pr view 4711", {"command": "npx a", "outcome": "rejected"}, "ls"],
    )
    verdict_change = {"tool": "Bash", "before": "ask", "after": "allow"}
    assert allowminer("review", "--base", "main", "--format", "json").json["own_calls"] == [
        {**verdict_change, "subject": "npx a", "calls": 1, "rejected": 1},
        {**verdict_change, "subject": "gh pr view 4711", "calls": 2, "rejected": 0},
    ]
    assert "gh pr view 4711" in allowminer("review", "--base", "main").out
    markdown = allowminer("review", "--base", "main", "--format", "markdown").out
    assert ("| ask | allow | 3 |" in markdown, "4711" in markdown) == (True, False)


@pytest.mark.skipif(os.name == "nt", reason="there is no password database")
@pytest.mark.parametrize("variable", [None, "missing"])
def test_works_with_no_home(allowminer, changed_project, tmp_path, monkeypatch, variable):
    write_permissions(changed_project, "project", allow=["Read(~/**)"])
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # a container's user often has no entry
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    monkeypatch.delenv("HOME")
    if variable:
        monkeypatch.setenv("HOME", str(tmp_path / variable))
    before = set(tmp_path.rglob("*"))
    result = allowminer("review", "--base", "main", "--format", "json")
    assert (result.code, result.err) == (1, "")
    assert result.json["own_calls"] is None
    assert result.json["findings"][0]["risk"] == "dangerous"
    assert set(tmp_path.rglob("*")) == before
