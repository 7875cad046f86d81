import pytest

from allowminer.claude_code.rules import DIRECTORY_KEY, Rule, parse_rule
from allowminer.claude_code.settings.files import locate_settings_file
from allowminer.errors import UserError
from allowminer.workspace import Workspace
from tests.settings_files import read_permissions
from tests.team.fixtures import write_decisions, write_proposal


def load_decisions(project):
    return Workspace(str(project)).decisions


def build_rule(directory, text, scope="project", kind="allow"):
    return parse_rule(text, kind, locate_settings_file(scope, str(directory)))


def make_acceptance(text, reason="Yes.", **fields):
    return {"rule": text, "decision": "accepted", "reason": reason, **fields}


def test_the_latest_decision_applies_and_only_an_acceptance_explains_a_rule(project):
    write_decisions(
        project,
        {"rule": "A", "decision": "declined", "reason": "No."},
        make_acceptance("A", risk="project"),
        {"rule": "B", "decision": "declined", "reason": "No."},
        {"change": "remove deny C", "decision": "accepted", "reason": "Gone."},
        "a note",
        {"comment": "another"},
    )
    team_decisions = load_decisions(project)
    assert [declined.text for declined in team_decisions.list_declined_rules()] == ["B"]
    assert [team_decisions.get_reason(build_rule(project, text)) for text in "ABC"] == [
        "Yes.",
        None,
        None,
    ]
    assert team_decisions.get_reason(build_rule(project, "A"), "external") is None
    assert team_decisions.get_reason(build_rule(project, "A", scope="local")) is None
    assert team_decisions.get_reason(build_rule(project, "A", kind="deny")) is None


@pytest.mark.parametrize(
    ("recorded", "written"),
    [
        ("Edit(docs/api/**)", "Edit(./docs/api/**)"),
        ("Edit(/docs/api/**)", "Edit(docs/api/**)"),
        ("Bash(npm test:*)", "Bash(npm test *)"),
        (" Bash(npm test *) ", "Bash(npm test:*)"),
        ("mcp__db", "mcp__db__*"),
        ("WebFetch(domain:Docs.example)", "WebFetch(domain:docs.example)"),
    ],
)
def test_any_spelling_finds_the_decision(project, recorded, written):
    write_decisions(project, make_acceptance(recorded))
    assert load_decisions(project).get_reason(build_rule(project, written)) == "Yes."


def test_an_additional_directory_is_found_by_its_change(project):
    write_decisions(
        project, {"change": "add directory ../a", "decision": "accepted", "reason": "R"}
    )
    directory_rule = Rule(
        "../a", DIRECTORY_KEY, "../a", "allow", locate_settings_file("project", str(project))
    )
    assert load_decisions(project).get_reason(directory_rule) == "R"


def test_a_subdirectory_has_its_own_reasons_and_inherits_declines(project):
    web = project / "web"
    web.mkdir()
    write_decisions(project, make_acceptance("A", "Root."), {"rule": "B", "decision": "declined"})
    write_decisions(web, make_acceptance("C", "Web."))
    team_decisions = load_decisions(project)
    assert [team_decisions.get_reason(build_rule(web, text)) for text in "AC"] == [None, "Web."]
    assert team_decisions.is_declined(build_rule(web, "B"))


@pytest.mark.parametrize("word", ["Declined", "DECLINED", " declined "])
def test_the_letter_case_of_a_decision_does_not_matter(allowminer, home, project, word):
    write_decisions(project, {"rule": "Bash(cargo test *)", "decision": word, "risk": "Project"})
    proposal = write_proposal(home, "a", "Bash(cargo test *)")
    assert allowminer("review", proposal, "--yes").code == 0
    assert read_permissions(project, "project") == {}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"rule": "A", "decision": "rejected"}, 'must be "accepted" or "declined", not "rejected"'),
        ({"rule": "A", "decision": False}, '"decision" must be'),
        ({"rule": "A", "Decision": "declined"}, '"decision" must be'),
        ({"Rule": "A", "decision": "declined"}, 'needs a "rule" or a "change"'),
        ({"rule": "cargo test *", "decision": "declined"}, '"rule" must be a rule'),
        (make_acceptance("A", risk="low"), '"risk" must be'),
    ],
)
def test_an_invalid_entry_is_an_error(allowminer, home, project, entry, message):
    write_decisions(project, make_acceptance("B"), entry)
    result = allowminer("review", write_proposal(home, "a", "Bash(cargo test *)"), "--yes")
    assert result.code == 2
    assert "decision 2: " in result.err
    assert message in result.err
    assert read_permissions(project, "project") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 3}', "Upgrade"),
        ('{"version": 1, "decisions": {}}', "must be a list"),
        ("<<<<<<< a", "conflict"),
    ],
)
def test_a_malformed_log_is_not_treated_as_empty(project, text, message):
    write_decisions(project).write_text(text)
    with pytest.raises(UserError, match=message):
        load_decisions(project)
