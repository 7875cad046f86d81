import pytest

from tests.settings_files import write_permissions
from tests.transcripts import write_session

LOOP = 'for f in a b; do mypy "$f"; done'


def summarize_effects(stats):
    return [
        (effect.uses_later_calls, effect.call_count, effect.before.prompts, effect.after.prompts)
        for effect in stats.last_suggest
    ]


@pytest.fixture
def suggested(home, project, allowminer):
    write_session(
        home, project, ["gh pr view 1", "gh pr view 2", "gh pr view 3", "terraform apply", "ls"]
    )
    assert allowminer("suggest", "--yes").code == 0


def test_with_no_calls_since_the_whole_period_is_replayed(suggested, load_stats):
    stats = load_stats()
    assert summarize_effects(stats) == [(False, 5, 4, 1)]
    assert (
        stats.last_suggest[0].rules_added,
        stats.last_suggest[0].rules_removed,
        stats.last_suggest[0].has_hook_changed,
    ) == (
        1,
        0,
        False,
    )


def test_later_calls_are_preferred(home, project, suggested, load_stats):
    write_session(home, project, ["gh pr view 9", "mypy", "ls"], days_ago=-0.1)
    assert summarize_effects(load_stats()) == [(True, 3, 2, 1)]


def test_later_edits_by_hand_are_not_credited_to_it(project, suggested, load_stats):
    write_permissions(project, allow=["Bash(gh pr view *)", "Bash(terraform apply)"])
    stats = load_stats()
    assert (summarize_effects(stats), stats.totals.uncovered.prompts) == ([(False, 5, 3, 0)], 0)


def test_other_writes_do_not_hide_it_and_undo_does(suggested, load_stats, allowminer):
    allowminer("hook", "install", "--yes")
    assert summarize_effects(load_stats()) == [(False, 5, 4, 1)]
    allowminer("undo", "--yes")
    allowminer("undo", "--yes")
    assert summarize_effects(load_stats()) == []


def test_another_projects_write_is_not_counted(home, project, load_stats, allowminer):
    (home / "other").mkdir()
    write_session(home, home / "other", ["gh pr view 1", "gh pr view 2"])
    assert "Wrote" in allowminer("suggest", "--project", home / "other", "--yes").out
    assert summarize_effects(load_stats()) == []


def test_the_hook_and_its_policy_are_part_of_the_change(home, project, load_stats, allowminer):
    write_session(home, project, [LOOP, LOOP])
    allowminer("hook", "install", "--yes")
    allowminer("suggest", "--hook", "--yes")
    stats = load_stats()
    assert (summarize_effects(stats), stats.last_suggest[0].has_hook_changed) == (
        [(False, 2, 2, 0)],
        True,
    )
