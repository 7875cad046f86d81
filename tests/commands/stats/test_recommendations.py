import json
import shlex

import pytest

from allowminer.commands.stats.scripts import ProjectScript
from tests.settings_files import write_permissions
from tests.transcripts import write_session

PIPELINE = "(cd tests && pytest -q) 2>&1 | tail -5"


def count_prompts_by_kind(stats):
    return [
        (recommendation.kind, recommendation.uncovered.prompts)
        for recommendation in stats.recommendations
    ]


def test_a_repeated_pipeline_gets_a_script_and_a_rule_that_covers_it(
    home, project, load_stats, allowminer
):
    (project / "scripts").mkdir()
    (project / "scripts/check-pytest.sh").touch()
    write_session(home, project, [{"command": PIPELINE, "cwd": project / "my api"}] * 3)
    [recommendation] = load_stats().recommendations
    assert recommendation.script == ProjectScript(
        "scripts/check-pytest-2.sh",
        f'#!/usr/bin/env bash\ncd "$(dirname "$0")/.."/\'my api\' || exit\n{PIPELINE}\n',
        "Bash(./scripts/check-pytest-2.sh)",
    )
    write_permissions(project, allow=[recommendation.script.rule])
    assert allowminer("explain", "./scripts/check-pytest-2.sh", "--expect", "allow").code == 0


@pytest.mark.parametrize(
    "command",
    [
        "pytest $(git diff --name-only) && rm -rf build",
        "pytest $(git diff --name-only) && git push",
        "echo $AWS_SECRET_ACCESS_KEY | wc -c",
        "cat $(find . -name '*.conf')",
        "(cat .env) | sort",
        "(cat .e*) | sort",
        "(cat *.pem) | sort",
        "for f in .e*; do cat $f; done",
        "(git show HEAD:.env) | sort",
        "(cat ~/.ssh/config) | sort",
        "(ls) > .git/hooks/pre-commit",
        "(ls) > $OUT",
        "for f in ~/.ssh/*; do cat $f; done",
        "F=--force; git push $F",
        "(mystery) | sort",
        "(pytest --token ghp_" + "a1B2c3" * 6 + ")",
        "(echo '\x1b[2J')",
    ],
)
def test_no_script_is_offered_for_an_unsafe_command(home, project, load_stats, command):
    write_permissions(project, allow=["Bash(rm *)", "Bash(git push *)"])
    write_session(home, project, [command] * 3)
    stats = load_stats()
    assert stats.potential.by_no_rule.prompts == 3
    assert [
        recommendation.script for recommendation in stats.recommendations if recommendation.script
    ] == []


def test_no_script_for_what_was_rejected(home, project, load_stats):
    write_session(home, project, [PIPELINE] * 3 + [{"command": PIPELINE, "outcome": "rejected"}])
    assert [recommendation.script for recommendation in load_stats().recommendations] == [None]


def test_each_prompt_has_one_recommendation_unless_a_rule_covers_it(home, project, load_stats):
    edits = [{"tool": "Edit", "input": {"file_path": f"{project}/{name}.py"}} for name in "abcde"]
    hooked = [f"source .venv/bin/activate && pytest {name}" for name in "abcd"]
    write_session(
        home,
        project,
        [*edits, *hooked, "mystery $A", "mystery $B", *["rm -rf src"] * 6, *["mypy"] * 9],
    )
    stats = load_stats()
    assert count_prompts_by_kind(stats) == [
        ("accept edits", 5),
        ("hook", 4),
        ("habit", 2),
        ("keep", 6),
    ]
    assert stats.potential.by_no_rule.prompts == 17


def test_the_hook_is_not_advised_where_hooks_are_off(home, project, load_stats):
    write_permissions(project).write_text(json.dumps({"disableAllHooks": True}))
    write_session(home, project, ["cd a && git status", "cd b && git status"])
    assert count_prompts_by_kind(load_stats()) == [("habit", 2)]


@pytest.mark.parametrize(
    ("rule", "calls", "prefix"),
    [
        ("Bash(gh *)", ["gh run list"] * 2, "No rejection is on record"),
        (
            "Bash(gh *)",
            ["gh run list"] * 2 + [{"command": "gh x", "outcome": "rejected"}],
            "Keep this ask rule: you rejected 1",
        ),
        ("Bash(rm *)", ["rm -rf src"] * 2, "Keep this ask rule: it holds back"),
        ("Bash(cat .env*)", ["cat .env"] * 2, "Keep this ask rule: it holds back"),
        (
            "Read(./.env)",
            [{"tool": "Read", "input": {"file_path": ".env"}}] * 2,
            "Keep this ask rule: it holds back",
        ),
        (
            "Bash(git log *--output*)",
            ["git log --grep=--output"] * 2,
            "Keep this ask rule: it guards Bash(git log *)",
        ),
    ],
)
def test_an_ask_rule_is_questioned_only_where_it_guards_nothing(
    home, project, load_stats, rule, calls, prefix
):
    write_permissions(project, ask=[rule], allow=["Bash(gh run list *)", "Bash(git log *)"])
    write_session(home, project, calls)
    [recommendation] = load_stats().recommendations
    assert (
        recommendation.title,
        recommendation.uncovered.prompts,
        recommendation.advice[: len(prefix)],
    ) == (rule, 2, prefix)


def test_no_rule_is_advised_where_only_managed_rules_count(tmp_path, home, project, load_stats):
    (tmp_path / "managed").mkdir()
    (tmp_path / "managed/managed-settings.json").write_text(
        json.dumps({"allowManagedPermissionRulesOnly": True})
    )
    write_session(home, project, [PIPELINE] * 3 + ["gh pr view 1"])
    stats = load_stats()
    assert (count_prompts_by_kind(stats), stats.potential.by_no_rule.prompts) == ([("habit", 3)], 4)


def test_an_optional_grant_is_named_where_it_would_help(home, project, load_stats):
    write_session(home, project, ["gh pr create --fill", "gh pr create --draft --fill"])
    [recommendation] = load_stats().recommendations
    assert (recommendation.kind, "`pull-requests`" in recommendation.advice) == ("grant", True)


def test_allow_is_recommended_for_calls_of_unknown_risk(home, project, load_stats):
    write_permissions(project).write_text(json.dumps({"disableAllHooks": True}))
    write_session(home, project, ["mytool check --out 'a b'"] * 2)
    write_session(home, project, [{"tool": "mcp__db__get_row"}] * 2)
    commands = {(item.kind, item.title): item.command for item in load_stats().recommendations}
    assert commands[("allow", "mcp__db__get_row")] is None
    assert shlex.split(commands[("allow", "mytool")]) == [
        "allowminer",
        "allow",
        "mytool check --out 'a b'",
    ]


def test_in_a_long_history_the_recommendations_use_the_latest_calls(
    home, project, allowminer, monkeypatch
):
    monkeypatch.setattr("allowminer.commands.stats.run.LATEST_CALL_COUNT", 2)
    monkeypatch.setattr("allowminer.commands.stats.run.MIN_LATEST_CALLS", 2)
    write_session(home, project, [f"cd web && git log -{number}" for number in range(1, 6)])
    out = allowminer("stats").out
    assert "5 would prompt today" in out
    assert "The hook would cover 100% of the latest 2" in out
