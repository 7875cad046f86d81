import pytest

from allowminer.commands.review_proposals.run import MergeOptions, review_proposal_files
from allowminer.team.proposal_file import read_proposals
from allowminer.workspace import Workspace
from benchmarks.proposals import write_proposals
from tests.settings_files import write_permissions
from tests.team.fixtures import write_decisions, write_proposal

TEST, VIEW = "Bash(cargo test *)", "Bash(gh pr view *)"


def merge_files(project, *paths, min_people=1):
    return review_proposal_files(
        Workspace(str(project)), MergeOptions(list(map(str, paths)), min_people=min_people)
    )


def merge_by_rule(project, *paths):
    return {entry.entry.text: entry for entry in merge_files(project, *paths).entries}


def test_spellings_are_one_rule_and_a_proposal_counts_once(project, home):
    first, second = (
        write_proposal(home, "a", VIEW, "Bash(gh pr view:*)", VIEW),
        write_proposal(home, "b", "Bash(gh  pr view:*)"),
    )
    [entry] = merge_files(project, first, second).entries
    assert (entry.entry.text, list(entry.proposed_by), entry.sum_counts("prompts_removed")) == (
        VIEW,
        ["a.json", "b.json"],
        6,
    )


@pytest.mark.parametrize("step", [1, -1])
def test_only_the_newest_proposal_of_an_author_counts(project, home, step):
    old = write_proposal(home, "old", VIEW, TEST, author="x", created="2027-01-04T10:00:00+02:00")
    new = write_proposal(home, "new", VIEW, author="x")
    received, superseded = read_proposals(map(str, [old, new, new][::step]))
    assert ([entry.name for entry in received], superseded) == (
        ["new.json"],
        [("old.json", "new.json")],
    )


def test_files_of_one_name_are_two_people(project, home):
    (home / "a").mkdir()
    paths = [
        write_proposal(home, "p", VIEW, author="x"),
        write_proposal(home / "a", "p", VIEW, author="y"),
    ]
    assert len(merge_by_rule(project, *paths)[VIEW].proposed_by) == 2


@pytest.mark.parametrize(
    "kind", [TEST, "Bash(cargo test:*)", "Bash(cargo test --doc *)", "Bash(cargo *)"]
)
def test_a_rejection_counts_against_wider_and_narrower_rules(project, home, kind):
    rejecting = write_proposal(home, "b", rejections=[{"rule": kind, "calls": 2}])
    rules = merge_by_rule(project, write_proposal(home, "a", TEST, VIEW), rejecting)
    assert [(rules[rule].rejected_by, rules[rule].is_preselected) for rule in (TEST, VIEW)] == [
        ({"b.json": 2}, False),
        ({}, True),
    ]


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (["Bash(cargo test)"], ["Bash(cargo test)"]),
        (["Bash(cargo test --doc *)"], ["Bash(cargo test --doc *)", "Bash(cargo test)"]),
        ([], []),
        (["Bash(cargo *)"], []),
        (["Bash(rm -rf src)"], []),
        (["Bash(cargo test:*)"], []),
        (["Bash(cargo test /home/sam/x)"], []),
        (["not a rule"], []),
    ],
)
def test_a_narrower_rule_must_be_narrower_and_cover_every_author(project, home, claim, expected):
    first = write_proposal(home, "a", {"rule": TEST, "narrower": ["Bash(cargo test)"]})
    second = write_proposal(home, "b", {"rule": TEST, "narrower": claim})
    assert [
        entry.text for entry in merge_by_rule(project, first, second)[TEST].narrower
    ] == expected


def test_a_rule_that_a_preselected_one_covers_is_not_preselected(project, home):
    rules = merge_by_rule(
        project, write_proposal(home, "a", TEST), write_proposal(home, "b", "Bash(cargo test)")
    )
    assert {rule: entry.is_preselected for rule, entry in rules.items()} == {
        TEST: True,
        "Bash(cargo test)": False,
    }


def test_rules_that_the_team_has_decided_are_not_offered(project, home):
    write_permissions(project, "project", allow=["Bash(gh pr view:*)"], deny=["Bash(go *)"])
    write_decisions(
        project, {"rule": "Bash(cargo test:*)", "decision": "declined", "reason": "Too slow."}
    )
    result = merge_files(
        project, write_proposal(home, "a", VIEW, "Bash(go vet *)", TEST, "Bash(cargo test --doc *)")
    )
    assert {entry.text: entry.reason for entry in result.excluded} == {
        VIEW: "is in the team file already",
        "Bash(go vet *)": "is overridden by the deny rule Bash(go *)",
        TEST: "was declined: Too slow.",
    }
    assert [
        (entry.overlapping_declined.text, entry.is_preselected) for entry in result.entries
    ] == [("Bash(cargo test:*)", False)]


def test_the_benchmarks_proposals_are_valid_and_their_order_does_not_matter(project, home):
    paths = write_proposals(home / "proposals", 5, 40)
    forward, backward = merge_files(project, *paths), merge_files(project, *paths[::-1])
    assert (forward.entries, forward.excluded) == (backward.entries, backward.excluded)
    assert (
        sum(len(entry.proposed_by) for entry in forward.entries)
        + sum(entry.author_count for entry in forward.excluded)
        == 200
    )


@pytest.mark.parametrize(
    ("author_count", "min_people", "preselected"),
    [
        (1, None, [TEST, VIEW]),
        (2, None, [VIEW]),
        (3, None, [VIEW]),
        (3, 1, [VIEW, TEST]),
        (2, 3, []),
    ],
)
def test_preselection_requires_a_quorum(project, home, author_count, min_people, preselected):
    paths = [write_proposal(home, "a", VIEW, TEST)]
    paths += [write_proposal(home, name, VIEW) for name in "bc"[: author_count - 1]]
    choices = merge_files(project, *paths, min_people=min_people).choices
    assert [choice.offer.rule.text for choice in choices] == preselected


@pytest.mark.parametrize(
    ("kind", "restriction", "rule"),
    [
        ("deny", "Bash(pytest *)", "Bash(uv run pytest *)"),
        ("deny", "Bash(pytest *)", "Bash(python -m pytest *)"),
        ("ask", "Bash(git commit *)", "Bash(git -C web commit *)"),
    ],
)
def test_a_rule_that_bypasses_a_team_restriction_is_not_preselected(
    project, home, kind, restriction, rule
):
    write_permissions(project, "project", **{kind: [restriction]})
    result = merge_files(project, write_proposal(home, "a", rule), write_proposal(home, "b", rule))
    assert (result.choices, result.entries[0].bypassed_restriction.text) == ([], restriction)


def test_a_rule_gets_a_guard_for_an_option_that_the_team_denies(project, home):
    write_permissions(project, "project", deny=["Bash(git commit --no-verify)"])
    [choice] = merge_files(project, write_proposal(home, "a", "Bash(git commit *)")).choices
    assert any("--no-v" in guard.text for guard in choice.offer.guards)
