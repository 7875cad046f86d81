import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.commands.review_diff.comparison import compare_file_versions
from allowminer.commands.review_diff.revisions import SETTINGS_FILE, FileVersions
from allowminer.workspace import Workspace
from tests.team.fixtures import ADD, ADD_GUARDS, write_decisions

PUSH = "Bash(git push *)"
REMOVED_GUARD_LINES = [f"!weakened: remove ask {guard}" for guard in ADD_GUARDS]
CHECK = {"type": "command", "command": "./check.sh"}


def compare_settings(root, old, new):
    contents = (json.dumps(content).encode() for content in (old, new))
    return compare_file_versions(
        Workspace(str(root)), FileVersions(SETTINGS_FILE, "team", str(root), *contents), "b"
    )


def list_findings(root, old, new):
    return [finding for finding in compare_settings(root, old, new) if finding.kind != "tidied"]


def summarize_findings(root, old, new):
    """Return one sorted line for each finding, with `!` before one that fails."""
    results = list_findings(root, old, new)
    return sorted(
        f"{'!' * finding.is_failure}{finding.kind}: {finding.edit.action} {finding.edit.entry}"
        for finding in results
    )


def test_a_restriction_lost_from_an_invalid_file_fails(project):
    rules = {"deny": [PUSH], "blockReadsOutsideWorkingDirectories": True}
    old = {"model": 5, "permissions": rules}
    assert summarize_findings(project, old, {"permissions": rules}) == []
    assert f"!weakened: remove deny {PUSH}" in summarize_findings(project, old, {"model": 5})
    repaired = summarize_findings(project, old, {"permissions": {"deny": [PUSH]}})
    assert any(line.startswith("!") and "blockReads" in line for line in repaired)
    broken = list_findings(project, old, {"model": 5, "permissions": {**rules, "ask": "x"}})
    assert (broken[0].requirement, "with its deny rules" in broken[0].effect) == ("a fix", True)


def build_hook_settings(event="PreToolUse", matcher="Bash", hook=CHECK):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [hook]}]}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        # No change.
        ({"allow": ["Bash(npx:*)", "Bash(a)"]}, {"allow": ["Bash(a)", "Bash(npx *)"]}, []),
        ({"deny": ["Read(./.env)", "Bash(rm:*)"]}, {"deny": ["Bash(rm *)", "Read(.env)"]}, []),
        ({"allow": ["Bash", "mcp__db"]}, {"allow": ["Bash(*)", "mcp__db__*"]}, []),
        ({"deny": [PUSH, PUSH, "Write(a/**)"]}, {"deny": [PUSH], "ask": []}, []),
        ({"defaultMode": "default"}, {"defaultMode": "manual"}, []),
        ({"additionalDirectories": ["../lib"]}, {"additionalDirectories": ["./../lib/"]}, []),
        # Allow rules.
        (
            {"allow": ["Bash(npx *)"]},
            {"allow": ["Bash(npx *)", "WebSearch"]},
            ["allowed: add allow WebSearch"],
        ),
        ({}, {"allow": ["Bash(npx *)"]}, ["!allowed: add allow Bash(npx *)"]),
        ({}, {"allow": ["Bash(mytool *)"]}, ["!allowed: add allow Bash(mytool *)"]),
        ({}, {"allow": [ADD], "ask": ADD_GUARDS}, [f"allowed: add allow {ADD}"]),
        ({}, {"allow": [ADD]}, [f"!allowed: add allow {ADD}"]),
        (
            {},
            {"allow": ["Bash(rm*)", "Bash(rm**)"]},
            ["!allowed: add allow Bash(rm*)", "!allowed: add allow Bash(rm**)"],
        ),
        (
            {"allow": [PUSH]},
            {"allow": [PUSH, "Bash(git push:*)"]},
            ["redundant: add allow Bash(git push:*)"],
        ),
        (
            {"allow": [PUSH]},
            {"allow": [PUSH, "Bash(git push -u *)"]},
            ["redundant: add allow Bash(git push -u *)"],
        ),
        (
            {"allow": [PUSH]},
            {"allow": ["Bash(git push -u *)"]},
            ["narrowed: add allow Bash(git push -u *)", f"tightened: remove allow {PUSH}"],
        ),
        (
            {"allow": ["Bash(*)"]},
            {"allow": ["Bash(*)", "Bash(rm *)"]},
            ["!allowed: add allow Bash(rm *)"],
        ),
        (
            {"allow": ["Bash(*)"]},
            {"allow": ["Bash(*)", "Bash(tsc)"]},
            ["redundant: add allow Bash(tsc)"],
        ),
        (
            {"deny": [PUSH]},
            {"deny": [PUSH], "allow": ["Bash(git push)"]},
            ["dead: add allow Bash(git push)"],
        ),
        ({}, {"allow": ["Write(a/**)", 7]}, ["dead: add allow Write(a/**)", "dead: add allow 7"]),
        (
            {"ask": ["Edit(~/.ssh/**)"]},
            {"ask": ["Edit(~/.ssh/**)"], "allow": ["Edit(~/.ssh/**)"]},
            ["!allowed: add allow Edit(~/.ssh/**)"],
        ),
        (
            {"allow": ["Bash(npx *"]},
            {"allow": ["Bash(npx *)"]},
            ["!allowed: add allow Bash(npx *)"],
        ),
        (
            {},
            {"ask": ["Bash(TOKEN=hunter2hunter2 a"]},
            ["!secret: add ask Bash(TOKEN=hunter2hunter2 a"],
        ),
        # Protection.
        ({"deny": [PUSH]}, {}, [f"!weakened: remove deny {PUSH}"]),
        ({"ask": [PUSH]}, {}, [f"!weakened: remove ask {PUSH}"]),
        (
            {"deny": [PUSH]},
            {"ask": [PUSH]},
            [f"!weakened: remove deny {PUSH}", f"changed: add ask {PUSH}"],
        ),
        (
            {"ask": [PUSH]},
            {"deny": [PUSH]},
            [f"tightened: add deny {PUSH}", f"changed: remove ask {PUSH}"],
        ),
        (
            {"deny": [PUSH]},
            {"deny": ["Bash(git *)"]},
            ["tightened: add deny Bash(git *)", f"changed: remove deny {PUSH}"],
        ),
        (
            {"deny": [PUSH]},
            {"deny": ["Bash(git push)"]},
            [f"!weakened: remove deny {PUSH}", "tightened: add deny Bash(git push)"],
        ),
        (
            {"deny": ["Edit(a/**)"]},
            {"deny": ["Write(a/**)"]},
            ["!weakened: remove deny Edit(a/**)", "dead: add deny Write(a/**)"],
        ),
        ({"deny": [PUSH]}, {"deny": [PUSH], "ask": [PUSH]}, [f"redundant: add ask {PUSH}"]),
        # Guards.
        ({"allow": [ADD], "ask": ADD_GUARDS}, {"allow": [ADD]}, REMOVED_GUARD_LINES),
        ({"allow": [ADD], "ask": ADD_GUARDS}, {}, [f"tightened: remove allow {ADD}"]),
        (
            {"allow": [ADD], "ask": ADD_GUARDS},
            {"allow": ["Bash(git add src *)"]},
            [
                *REMOVED_GUARD_LINES,
                "narrowed: add allow Bash(git add src *)",
                f"tightened: remove allow {ADD}",
            ],
        ),
        (
            {"allow": [ADD, "Bash(git *)"], "ask": ADD_GUARDS},
            {"allow": ["Bash(git *)"]},
            [*REMOVED_GUARD_LINES, f"changed: remove allow {ADD}"],
        ),
        (
            {"allow": [ADD, "Bash(which git)", "Bash(git commit *)"], "ask": ADD_GUARDS},
            {"allow": ["Bash(which git)", "Bash(git commit *)"]},
            [f"tightened: remove allow {ADD}"],
        ),
        (
            {"allow": [ADD, "Bash(A=1 git *)"], "ask": ADD_GUARDS},
            {"allow": ["Bash(A=1 git *)"]},
            [*REMOVED_GUARD_LINES, f"tightened: remove allow {ADD}"],
        ),
        # Exemptions.
        (
            {"deny": ["Read(*.pem)"]},
            {"deny": ["Read(*.pem)", "Read(!a.pem)"]},
            ["!weakened: add deny Read(!a.pem)"],
        ),
        (
            {"deny": ["Read(*.pem)"]},
            {"deny": ["Read(!a.pem)", "Read(*.pem)"]},
            ["dead: add deny Read(!a.pem)"],
        ),
        (
            {"deny": ["Read(!a.pem)", "Read(*.pem)"]},
            {"deny": ["Read(*.pem)", "Read(!a.pem)"]},
            ["!weakened: move deny Read(!a.pem)"],
        ),
        (
            {"deny": ["Read(!a.pem)", "Read(*.pem)"]},
            {"deny": ["Read(!a.pem)", "Read(*.pem)", "Read(!a.pem)"]},
            ["!weakened: move deny Read(!a.pem)"],
        ),
        (
            {"deny": ["Read(./*.pem)"]},
            {"deny": ["Read(*.pem)", "Read(!a.pem)"]},
            ["!weakened: add deny Read(!a.pem)"],
        ),
        (
            {"deny": ["Read(*.pem)", "Read(!a.pem)", "Read(*.pem)"]},
            {"deny": ["Read(*.pem)", "Read(!a.pem)"]},
            ["!weakened: move deny Read(!a.pem)"],
        ),
        (
            {"deny": ["Read(*.pem)", "Read(!a.pem)"]},
            {"deny": ["Read(*.pem)"]},
            ["tightened: remove deny Read(!a.pem)"],
        ),
        # Modes, directories and switches.
        ({}, {"defaultMode": "acceptEdits"}, ["!weakened: set defaultMode acceptEdits"]),
        (
            {},
            {"defaultMode": "bypassPermissions"},
            ["!weakened: set defaultMode bypassPermissions"],
        ),
        (
            {},
            {"defaultMode": ["plan"]},
            [
                '!weakened: set defaultMode ["plan"]',
                "!skipped: invalid value of permissions.defaultMode",
            ],
        ),
        (
            {"defaultMode": "dontAsk"},
            {"defaultMode": "default"},
            ["!weakened: set defaultMode default"],
        ),
        ({"defaultMode": "default"}, {}, ["!weakened: set defaultMode (none)"]),
        ({"defaultMode": "plan"}, {"defaultMode": "default"}, ["changed: set defaultMode default"]),
        ({"defaultMode": "acceptEdits"}, {}, ["tightened: set defaultMode (none)"]),
        ({}, {"additionalDirectories": ["~"]}, ["!allowed: add directory ~"]),
        ({}, {"additionalDirectories": ["src"]}, ["redundant: add directory src"]),
        ({}, {"additionalDirectories": ["..\\lib"]}, ["!allowed: add directory ..\\lib"]),
        (
            {},
            {"additionalDirectories": ["\\\\host\\share"]},
            ["!allowed: add directory \\\\host\\share"],
        ),
        ({}, {"additionalDirectories": ["src\\lib"]}, ["redundant: add directory src\\lib"]),
        ({"additionalDirectories": ["../a"]}, {}, ["tightened: remove directory ../a"]),
        (
            {"disableBypassPermissionsMode": "disable"},
            {},
            ["!weakened: remove permissions.disableBypassPermissionsMode"],
        ),
    ],
)
def test_permissions(project, old, new, expected):
    assert summarize_findings(project, {"permissions": old}, {"permissions": new}) == sorted(
        expected
    )


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({}, build_hook_settings(), ["!allowed: add hook PreToolUse: ./check.sh"]),
        (build_hook_settings(), {}, ["!weakened: remove hook PreToolUse: ./check.sh"]),
        (build_hook_settings("Stop"), {}, ["changed: remove hook Stop: ./check.sh"]),
        (build_hook_settings(matcher="Bash|Edit"), build_hook_settings(matcher="Edit|Bash"), []),
        (
            build_hook_settings(),
            build_hook_settings(matcher="Edit"),
            [
                "!allowed: add hook PreToolUse: ./check.sh",
                "!weakened: remove hook PreToolUse: ./check.sh",
            ],
        ),
        ({}, {"hooks": {"Stop": "./a.sh"}}, ['!allowed: add hook Stop: "./a.sh"']),
        (
            build_hook_settings(),
            build_hook_settings() | {"disableAllHooks": True},
            ["!weakened: change disableAllHooks"],
        ),
        (
            {"sandbox": {"enabled": True}},
            {"sandbox": {"enabled": False}},
            ["!weakened: change sandbox.enabled"],
        ),
        (
            {"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": False}},
            {"sandbox": {"enabled": True}},
            ["!weakened: remove sandbox.autoAllowBashIfSandboxed"],
        ),
        ({}, {"model": "opus"}, ["changed: change model"]),
    ],
)
def test_other_keys(project, old, new, expected):
    assert summarize_findings(project, old, new) == sorted(expected)


def test_a_directory_that_is_a_link_out_of_the_project_is_outside(project):
    (project / "link").symlink_to("/")
    [finding] = list_findings(project, {}, {"permissions": {"additionalDirectories": ["link"]}})
    assert (finding.is_failure, finding.risk) == (True, "dangerous")


def test_a_removed_guard_shows_what_its_rule_now_admits(project):
    [finding] = list_findings(
        project,
        {"permissions": {"allow": [ADD], "ask": ADD_GUARDS}},
        {"permissions": {"allow": [ADD], "ask": ADD_GUARDS[1:]}},
    )
    assert (finding.risk, finding.example) == ("dangerous", "git add -f .env")


@pytest.mark.parametrize(
    ("entry", "fails"),
    [
        ({"rule": "Bash(npx:*)", "decision": "accepted", "reason": "Ours."}, False),
        (
            {"rule": "Bash(npx *)", "decision": "accepted", "reason": "Ours.", "risk": "dangerous"},
            False,
        ),
        (
            {"rule": "Bash(npx *)", "decision": "accepted", "reason": "Ours.", "risk": "project"},
            True,
        ),
        ({"rule": "Bash(npx *)", "decision": "accepted", "reason": " "}, True),
        ({"rule": "Bash(npx *)", "decision": "accepted", "reason": True}, True),
        ({"rule": "Bash(npx *)", "decision": "declined", "reason": "No."}, True),
        ({"rule": "Bash(*)", "decision": "accepted", "reason": "Ours."}, True),
        ({"change": "remove deny Bash(npx *)", "decision": "accepted", "reason": "Ours."}, True),
    ],
)
def test_a_recorded_reason_must_match_the_rule_and_its_risk(project, entry, fails):
    write_decisions(project, entry)
    assert [
        finding.is_failure
        for finding in list_findings(project, {}, {"permissions": {"allow": ["Bash(npx *)"]}})
    ] == [fails]


RULES = [
    "Bash(git *)",
    PUSH,
    ADD,
    *ADD_GUARDS,
    "Bash(npx *)",
    "Bash(done)",
    "Read(.env)",
    "Edit(a/**)",
    "mcp__db",
    "// note",
]


@given(
    st.dictionaries(st.sampled_from(["allow", "ask", "deny"]), st.lists(st.sampled_from(RULES))),
    st.randoms(),
)
def test_shuffling_and_respelling_are_no_change(tmp_path_factory, lists, random):
    def respell_rule(rule):
        return rule.replace(" *)", ":*)") if random.random() < 0.5 else rule

    shuffled = {
        kind: [respell_rule(rule) for rule in random.sample(rules, len(rules))]
        for kind, rules in lists.items()
    }
    assert (
        list_findings(
            tmp_path_factory.getbasetemp(), {"permissions": lists}, {"permissions": shuffled}
        )
        == []
    )


COMMENTED_SETTINGS = b"""{
  // Shared rules
  "permissions": {"deny": ["Read(//etc/**)",], /* keep */ "allow": ["Bash(git push *)"],},
}"""


@pytest.mark.parametrize(
    ("new_content", "expected_failures"),
    [
        (COMMENTED_SETTINGS, []),
        (b'{"permissions": {"deny": ["Read(//etc/**)"]}}', []),
        (b"{}", ["remove deny"]),
        (None, ["remove deny"]),
        (
            b'{"permissions": {"deny": ["Read(//etc/**)"], "allow": ["Bash(git push *)"]}}',
            ["add allow"],
        ),
    ],
)
def test_an_old_file_with_comments_retains_only_its_restrictions(
    project, new_content, expected_failures
):
    directory = project / "web"
    directory.mkdir()
    file = FileVersions(
        f"web/{SETTINGS_FILE}", "team", str(directory), COMMENTED_SETTINGS, new_content
    )
    results = compare_file_versions(Workspace(str(project)), file, "main")
    assert [finding.edit.action for finding in results if finding.is_failure] == expected_failures
