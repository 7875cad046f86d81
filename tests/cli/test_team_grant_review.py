"""Grants, limits and safeguards in `propose`, `review FILE…` and `review --base`."""

import json
from pathlib import Path

import jsonschema
import pytest

from allowminer.grants.policy import TEAM_FILE
from allowminer.rules.team_decisions import get_decisions_path
from tests.cli.test_review import SARIF_SCHEMA
from tests.grants.test_team_grants import MADE_UP_KEY, format_team_file, write_team_file
from tests.settings_files import read_permissions, write_permissions
from tests.team.fixtures import commit_all, read_decisions, write_decisions, write_proposal
from tests.terminal import ENTER, Terminal
from tests.transcripts import write_session

LIMIT = "never-push: release/*"
SAFEGUARD = "ask-before: data-loss"
PUSH_RULE = "Bash(git push *)"
FORMATS = ["table", "json", "markdown", "sarif"]


@pytest.fixture
def set_policy(allowminer, home, project):
    """A function that installs the hook, and stores the lines for this project and for all."""

    def set_policy(*lines, user_lines=()):
        allowminer("hook", "install", "--yes")
        path = home / ".claude/allowminer/hook-policy.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(
            json.dumps({"version": 3, "projects": {str(project): lines, "*": user_lines}})
        )

    return set_policy


@pytest.fixture
def review_change(allowminer, project):
    """A function that commits the lines `old`, writes the lines `new` and reviews that."""

    def review_change(old, new, output_format="json"):
        write_team_file(project, format_team_file(*old))
        commit_all(project)
        write_team_file(project, new if isinstance(new, str) else format_team_file(*new))
        return allowminer("review", "--base", "main", "--format", output_format)

    return review_change


def write_grant_proposal(home, name, *lines, **fields):
    grants = [{"grant": line, "calls": 3, "prompts_removed": 3} for line in lines]
    return write_proposal(home, name, version=2, grants=grants, **fields)


def read_lines(project):
    return json.loads((project / TEAM_FILE).read_text())["grants"]


def get_grants(result):
    return {entry["grant"]: entry for entry in result.json["grants"]}


def get_record_version(project):
    return json.loads(Path(get_decisions_path(str(project))).read_text())["version"]


def test_a_user_without_the_hook_sees_and_writes_the_old_formats(allowminer, home, project):
    write_session(home, project, ["gh pr view 1"] * 3)
    assert list(allowminer("propose", "--format", "json").json) == ["rules"]
    allowminer("propose", "-o", home / "p.json", "--yes")
    proposal = json.loads((home / "p.json").read_text())
    assert (proposal["version"], "grants" in proposal) == (1, False)
    write_permissions(project, "project", allow=[PUSH_RULE])
    result = allowminer("review", home / "p.json", "--yes")
    assert ("grant" in result.out.replace(str(home), ""), get_record_version(project)) == (False, 1)
    assert "which you do not use" in allowminer("propose", "--grant", "run-checks").err


def test_grants_replace_rules_for_the_same_calls(allowminer, home, project, set_policy):
    set_policy("run-checks", LIMIT)
    for _ in range(2):
        write_session(home, project, ["cargo test", "cargo test && acme deploy"])
    result = allowminer("propose", "--yes")
    assert (read_lines(project), get_record_version(project)) == (["run-checks", LIMIT], 2)
    assert not (project / ".claude/settings.json").exists()
    assert result.out.startswith("### Add 1 grant and 1 limit for Claude Code")
    assert "| `run-checks` | 4 calls in 2 sessions, 4 approved, saved locally | 2 |" in result.out
    assert allowminer("propose", "--rules-only", "--yes").code == 0
    assert read_permissions(project, "project")["allow"] == ["Bash(cargo test *)"]


def test_a_proposal_holds_only_safe_values_unless_they_are_named(
    allowminer, home, project, set_policy
):
    set_policy(
        "run-checks",
        "set: DB_NAME=hunter2",
        "never-run: acme hunter2",
        "never-push: hunter2",
        "run-program: acme show hunter2",
        f"set: KEY={MADE_UP_KEY}",
        f"read-folder: {home}/lib",
        user_lines=["never-push: develop", "fetch-from: other.example"],
    )
    rejected = {"command": "acme wipe hunter2", "outcome": "rejected"}
    for _ in range(2):
        write_session(home, project, ["DB_NAME=hunter2 cargo test", "acme show hunter2", rejected])
    result = allowminer("propose", "-o", "-")
    assert [entry["grant"] for entry in result.json["grants"]] == ["run-checks"]
    assert "hunter2" not in result.out + result.err
    assert "Left out set: <value>" in result.err
    offered = " ".join(get_grants(allowminer("propose", "--format", "json")))
    assert not any(text in offered for text in ("KEY", "read-folder", "develop", "other.example"))
    assert "hunter2" in allowminer("propose", "-o", "-", "--grant", "set: DB_NAME=hunter2").out


def test_a_grant_that_is_not_safe_needs_a_reason(allowminer, project, set_policy):
    set_policy("push-branches")
    arguments = ["propose", "--grant", "push-branches: origin", "--yes"]
    assert "needs a --reason" in allowminer(*arguments).err
    assert allowminer(*arguments, "--reason", "Topics").code == 0
    assert read_decisions(project) == {"push-branches": ("accepted", "Topics")}


def test_rejections_travel_with_a_proposal(allowminer, home, project, set_policy):
    set_policy()
    write_session(
        home,
        project,
        [
            {"command": command, "outcome": "rejected"}
            for command in ("git rebase main", "docker volume ls")
        ],
    )
    allowminer("propose", "-o", home / "a.json", "--yes")
    other = write_grant_proposal(home, "b", "read-with: docker")
    grants = get_grants(
        allowminer("review", home / "a.json", other, "--min-people", 1, "--format", "json")
    )
    assert grants["never-run: git rebase"]["selected"]
    assert (
        grants["read-with: docker"]["rejected_by"],
        grants["read-with: docker"]["selected"],
    ) == ({"a.json": 1}, False)


def test_a_new_proposal_keeps_no_grant_of_the_old_one(allowminer, home, project, set_policy):
    set_policy("run-checks")
    write_session(home, project, ["gh pr view 1"] * 3)
    allowminer("propose", "-o", home / "p.json", "--yes")
    allowminer("propose", "-o", home / "p.json", "--yes", "--rules-only")
    assert json.loads((home / "p.json").read_text())["grants"] == []


def test_merging_preselects_and_excludes_grants_like_rules(allowminer, home, project):
    write_team_file(project, format_team_file("read-project"))
    write_decisions(
        project,
        {"grant": "everyday-git", "decision": "declined", "reason": "No."},
        {"grant": "run: git fetch []", "decision": "declined"},
    )
    common = [
        "run-checks",
        "run-checks: node",
        SAFEGUARD,
        "run: git fetch",
        "set: DB=hunter2",
        "read-folder: /opt/lib",
    ]
    excluded = {
        "read-project: git": "is in the team file already",
        "everyday-git": "was declined: No.",
        "run-program: acme deploy": "is dangerous",
        "run: git push": "approves nothing",
        "run: any git (project)": "is not a grant",
        "Bash(ls *)": "is not a grant",
        "read-folder: /home/sam/lib": "holds a personal path",
        "never-run: a\x1b[2Jb": "holds a line break",
    }
    paths = [
        write_grant_proposal(home, "a", *common, "push-branches", "shell-edits", *excluded),
        write_grant_proposal(home, "b", *common, "push-branches: origin"),
    ]
    result = allowminer("review", *paths, "--format", "json", "--yes")
    assert get_grants(result)["push-branches"]["people"] == 2
    reasons = [entry["why"] for entry in result.json["not_offered"]]
    assert len(reasons) == len(excluded)
    assert all(any(reason.startswith(start) for reason in reasons) for start in excluded.values())
    assert read_lines(project) == ["read-project", "run-checks", SAFEGUARD]


def test_flags_accept_narrow_and_decline_grants(allowminer, home, project):
    path = write_grant_proposal(home, "a", "run-checks", "pull-requests", "dev-servers")
    assert (
        "needs a --reason" in allowminer("review", path, "--accept", "pull-requests", "--yes").err
    )
    assert (
        "nearest is `dev-servers`"
        in allowminer("review", path, "--decline", "dev-server", "--reason", "No").err
    )
    arguments = [
        "--accept",
        "pull-requests",
        "--decline",
        "dev-servers",
        "--narrow",
        "run-checks",
        "run-checks: node",
    ]
    assert allowminer("review", path, *arguments, "--reason", "Agreed", "--yes").code == 0
    assert read_lines(project) == ["run-checks: node", "pull-requests"]
    assert allowminer("review", path, "--format", "json").json["grants"] == []
    assert allowminer("undo", "--yes").code == 0
    assert not (project / TEAM_FILE).exists()


def test_the_picker_declines_a_grant(home, project):
    terminal = Terminal("review", write_grant_proposal(home, "a", "dev-servers"), rows=24)
    terminal.answer_prompt("At worst: The server", "d")
    terminal.answer_prompt("Why decline dev-servers?", "Shared ports", ENTER)
    terminal.answer_prompt("Declined: dev-servers", ENTER)
    terminal.answer_prompt("Write this?", "y", ENTER)
    assert terminal.wait_for_exit() == 0
    assert read_decisions(project) == {"dev-servers": ("declined", "Shared ports")}


def test_an_unreadable_grants_file_stops_a_merge_of_grants(allowminer, home, project):
    write_team_file(project, "{")
    result = allowminer("review", write_grant_proposal(home, "a", "run-checks"), "--yes")
    assert (result.code, (project / TEAM_FILE).read_text()) == (2, "{")


def test_a_rule_that_bypasses_the_hook_is_reported_and_replaced(allowminer, home, project):
    write_permissions(project, "project", allow=["Bash(git push:*)", "Bash(gh pr view *)"])
    path = write_proposal(
        home, "a", "Bash(gh pr create *)", version=2, grants=[{"grant": "run-checks"}]
    )
    [bypass] = allowminer("review", path, "--format", "json").json["hook_bypasses"]
    assert (bypass["rule"], bypass["grants"]) == ("Bash(git push:*)", ["push-branches"])
    assert "needs a --reason" in allowminer("review", "--replace", PUSH_RULE).err
    assert "No grant replaces" in allowminer("review", "--replace", "Bash(gh pr view *)").err
    assert allowminer("review", "--replace", PUSH_RULE, "--reason", "Topics", "--yes").code == 0
    assert read_permissions(project, "project")["allow"] == ["Bash(gh pr view *)"]
    assert read_lines(project) == ["push-branches"]


def test_an_accepted_rule_is_written_if_only_the_replaced_rule_covers_it(allowminer, project):
    write_permissions(project, "project", allow=[PUSH_RULE])
    rule = "Bash(git push origin docs)"
    allowminer("review", "--replace", PUSH_RULE, "--accept", rule, "--reason", "Docs", "--yes")
    assert read_permissions(project, "project")["allow"] == [rule]


@pytest.mark.parametrize("output_format", FORMATS)
def test_a_bypass_is_reported_with_a_change_and_does_not_fail(
    project, review_change, output_format
):
    write_permissions(project, "project", allow=[PUSH_RULE])
    result = review_change([], ["run-checks"], output_format)
    assert (result.code, "past the hook's checks" in result.out) == (0, True)


@pytest.mark.parametrize(
    ("old", "new", "kinds"),
    [
        ([], ["run-checks"], ["allowed"]),
        ([], [LIMIT, SAFEGUARD, "# A comment"], ["tightened"] * 2),
        ([], ["run-chekcs", "run: git push"], ["dead"] * 2),
        (["push-branches"], [], ["tightened"]),
        (["push-branches", LIMIT], ["Never Push: release/*", "push-branches: origin"], []),
        (["run-checks"], ["run-checks: node"], ["narrowed", "tightened"]),
        (["never-push: a"], ["never-push: a, b"], ["tightened", "changed"]),
        (["nevr-push: a"], ["never-push: a"], ["tightened", "changed"]),
    ],
)
def test_a_safe_change_passes(review_change, old, new, kinds):
    result = review_change(old, new)
    assert (result.code, [finding["kind"] for finding in result.json["findings"]]) == (0, kinds)


def test_a_grant_that_skips_git_hooks_needs_a_reason(review_change):
    assert review_change([], ["run: git commit --no-verify"]).code == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([], ["push-branches"]),
        ([], ["read-folder: /opt/lib"]),
        ([], ["run-program: acme deploy"]),
        (["push-branches"], ["push-branches: upstream"]),
        (["run-program: acme show"], ["run-program: acme show [--all]"]),
        ([LIMIT], []),
        ([LIMIT], [f"# {LIMIT}"]),
        (["never-push: a, b"], ["never-push: a"]),
        (["nevr-push: a"], []),
        ([SAFEGUARD], ""),
    ],
)
def test_a_risky_change_fails_until_it_has_a_reason(allowminer, project, review_change, old, new):
    if new == "":
        review_change(old, old)
        (project / TEAM_FILE).unlink()
    else:
        review_change(old, new)
    assert allowminer("review", "--base", "main").code == 1
    assert allowminer("review", "--base", "main", "--reason", "Agreed", "--yes").code == 0


@pytest.mark.parametrize(
    "new",
    [
        [f"set: KEY={MADE_UP_KEY}"],
        [f"# {MADE_UP_KEY}"],
        json.dumps({"version": 1, "note": MADE_UP_KEY}),
        ["read-folder: /home/sam/lib"],
        ["nevr-push: main"],
        "<<<<<<< HEAD",
        '{"version": 2, "grants": []}',
        '{"version": 1, "grants": [], "grants": []}',
        '{"version": 1, "grants": [1]}',
    ],
)
def test_an_invalid_change_fails_whatever_the_reason(allowminer, review_change, new):
    sarif = review_change([], new, "sarif")
    jsonschema.validate(sarif.json, json.loads(SARIF_SCHEMA.read_text("utf-8-sig")))
    for output_format in FORMATS:
        result = allowminer("review", "--base", "main", "--format", output_format)
        assert (result.code, MADE_UP_KEY in result.out + result.err) == (1, False)
    assert allowminer("review", "--base", "main", "--reason", "Agreed", "--yes").code == 2


def test_a_linked_grants_file_fails(allowminer, project, review_change):
    review_change([LIMIT], [LIMIT])
    (project / TEAM_FILE).rename(project / "grants.json")
    (project / TEAM_FILE).symlink_to("../grants.json")
    assert allowminer("review", "--base", "main").code == 1


def test_sarif_locates_a_grant(review_change):
    result = review_change(["run-checks"], ["run-checks", "push-branches"], "sarif")
    [finding] = result.json["runs"][0]["results"]
    location = finding["locations"][0]["physicalLocation"]
    assert (
        finding["level"],
        location["artifactLocation"]["uri"],
        location["region"]["startLine"],
    ) == ("error", TEAM_FILE, 5)


@pytest.mark.parametrize("has_hook", [True, False])
def test_the_reviewers_calls_are_replayed_with_the_new_grants(
    home, project, set_policy, review_change, has_hook
):
    if has_hook:
        set_policy()
    write_session(home, project, ["cargo test"])
    [call] = review_change([], ["run-checks"]).json["own_calls"]
    assert (call["before"], call["after"]) == ("ask", "allow")
