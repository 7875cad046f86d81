import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer import config_paths
from allowminer.errors import UserError
from allowminer.storage.editor import FileChange, commit_edits, preview_changes
from allowminer.storage.revert import revert_change
from allowminer.storage.splice import Add, Remove, Replace, Set, apply_patches
from allowminer.storage.undo import perform_undo, plan_undo
from tests.platforms import posix_only

ALLOW = ("permissions", "allow")
DENY = ("permissions", "deny")


def format_settings(*rules):
    return json.dumps({"permissions": {"allow": rules}}, indent=2) + "\n"


def commit_patches(path, *patches, label="test", root="."):
    commit_edits(preview_changes([FileChange(str(path), patches)]), label, str(root))


def save_as_client(path, *patches):
    path.write_text(apply_patches(path.read_text(), patches))


def undo_latest_write():
    plan = plan_undo(".")
    perform_undo(plan)
    return plan.label


@pytest.fixture
def path(project):
    (project / ".claude").mkdir()
    return project / ".claude" / "settings.json"


def test_nothing_to_undo():
    assert plan_undo(".") is None


def test_repeated_undo_restores_the_exact_bytes(path):
    original = b'\xef\xbb\xbf{"permissions" : {"allow": [\r\n"\\u0061" ,\r\n\r\n  "b"]}}'
    path.write_bytes(original)
    commit_patches(path, Remove(ALLOW, "a"), label="prune")
    pruned = path.read_bytes()
    commit_patches(path, Add(DENY, "c"), label="suggest")
    assert (undo_latest_write(), path.read_bytes()) == ("suggest", pruned)
    assert (undo_latest_write(), path.read_bytes()) == ("prune", original)
    assert plan_undo(".") is None


def test_removes_a_file_that_it_created(path):
    commit_patches(path, Set(("a",), 1))
    plan = plan_undo(".")
    assert plan.time.tzinfo
    assert [edit.format_diff() for edit in plan.edits] == [
        [f"--- {path}", "+++ /dev/null", "@@ -1,3 +0,0 @@", "-{", '-  "a": 1', "-}"]
    ]
    perform_undo(plan)
    assert not path.exists()


@pytest.mark.parametrize(
    ("before", "patches", "later_rules", "expected"),
    [
        ("a", [Add(ALLOW, "b")], "abx", "ax"),
        ("a", [Add(ALLOW, "a"), Add(ALLOW, "b")], "abx", "ax"),
        ("a", [Add(ALLOW, "b")], "abb", "ab"),
        ("a", [Add(DENY, "b")], "ax", "ax"),
        ("abcde", [Remove(ALLOW, rule) for rule in "acdz"], "bex", "abcdex"),
        ("abc", [Remove(ALLOW, "c")], "ax", "acx"),
        ("abc", [Remove(ALLOW, "a"), Remove(ALLOW, "b")], "cb", "acb"),
        ("ab", [Remove(ALLOW, "b")], "", "b"),
        ("aba", [Remove(ALLOW, "a", keep_first=True)], "abx", "abax"),
        ("abac", [Remove(ALLOW, "a", keep_first=True), Remove(ALLOW, "c")], "b", "bc"),
        ("abc", [Replace(ALLOW, "b", "n")], "xanc", "xabc"),
    ],
)
def test_keeps_what_changed_since(path, before, patches, later_rules, expected):
    path.write_text(format_settings(*before))
    commit_patches(path, *patches)
    current = json.loads(path.read_text())
    current["permissions"]["allow"] = list(later_rules)
    path.write_text(json.dumps(current, indent=2) + "\n")
    undo_latest_write()
    assert path.read_text() == format_settings(*expected)


@pytest.mark.parametrize(
    "text", ['{"l": ["a", "b", "c", "d"]}', '{"l": [\n "a",\n "b",\n\n "c",\n "d"\n]}']
)
@pytest.mark.parametrize("rule", "abcd")
def test_a_removed_entry_returns_to_its_line_and_group(text, rule):
    pruned, later = apply_patches(text, [Remove(("l",), rule)]), [Set(("x",), 1)]
    assert revert_change(text, pruned, apply_patches(pruned, later)) == apply_patches(text, later)


def test_reverts_only_values_unchanged_since_the_write(path):
    path.write_text('{"a": 1.0, "b": 1}')
    commit_patches(path, Set(("a",), 2), Set(("b",), 2), Set(("c", "d"), 2), Add(("e",), 2))
    save_as_client(path, Set(("b",), 3), Set(("e",), "no list"))
    undo_latest_write()
    assert path.read_text() == '{"a": 1.0, "b": 3, "e": "no list"}'


def test_a_created_file_stays_with_its_version_if_more_was_saved_in_it(path):
    commit_patches(path, Set(("version",), 1), Add(("l",), "a"))
    save_as_client(path, Add(("l",), "x"))
    undo_latest_write()
    assert json.loads(path.read_text()) == {"version": 1, "l": ["x"]}


def test_keeps_what_the_client_saved_after_the_plan(path):
    commit_patches(path, Add(ALLOW, "a"))
    plan = plan_undo(".")
    save_as_client(path, Add(ALLOW, "x"))
    perform_undo(plan)
    assert path.read_text() == format_settings("x")


def test_skips_a_write_with_no_remaining_effect(path):
    path.write_text(format_settings())
    commit_patches(path, Add(ALLOW, "a"), label="first")
    commit_patches(path, Remove(ALLOW, "a"), label="second")
    save_as_client(path, Add(ALLOW, "a"))
    assert (undo_latest_write(), path.read_text(), plan_undo(".")) == (
        "first",
        format_settings(),
        None,
    )


def test_a_deleted_file_stays_deleted(path):
    path.write_text(format_settings("a"))
    commit_patches(path, Remove(ALLOW, "a"))
    path.unlink()
    assert plan_undo(".") is None


def test_leaves_a_broken_file_alone_until_it_is_repaired(path):
    commit_patches(path, Add(ALLOW, "a"))
    path.write_text("{")
    with pytest.raises(UserError, match="line 1, column 2"):
        plan_undo(".")
    path.write_text(format_settings("a", "x"))
    undo_latest_write()
    assert path.read_text() == format_settings("x")


def test_a_read_only_file_can_be_tried_again(path):
    commit_patches(path, Add(ALLOW, "a"))
    path.chmod(0o444)
    with pytest.raises(UserError, match="read-only"):
        undo_latest_write()
    path.chmod(0o644)
    undo_latest_write()
    assert not path.exists()


def test_one_plan_is_performed_once(path):
    commit_patches(path, Add(ALLOW, "a"))
    plan = plan_undo(".")
    perform_undo(plan)
    path.write_text(format_settings("a"))
    with pytest.raises(UserError, match="already been undone"):
        perform_undo(plan)


def test_sees_this_project_and_the_user_file_but_no_other_project(path, home):
    other, user = home / "other", home / ".claude" / "settings.json"
    commit_patches(path, Add(ALLOW, "a"), label="here")
    commit_patches(user, Add(ALLOW, "a"), label="user", root=other)
    both = [
        FileChange(str(file), (Add(ALLOW, "b"),))
        for file in (user, other / ".claude" / "settings.json")
    ]
    commit_edits(preview_changes(both), "other", str(other))
    commit_patches(
        home / ".claude" / "settings.local.json", Add(ALLOW, "a"), label="home", root=home
    )
    assert (undo_latest_write(), undo_latest_write(), plan_undo(".")) == ("user", "here", None)
    assert user.read_text() == format_settings("b")


def test_worktrees_are_one_project(path, home):
    subprocess.run(["git", "commit", "-q", "--allow-empty", "-m", "start"], check=True)
    subprocess.run(["git", "worktree", "add", "-q", home / "tree"], check=True)
    commit_patches(path, Add(ALLOW, "a"), root=home / "tree")
    assert undo_latest_write() == "test"


@posix_only
def test_follows_the_write_and_not_a_symlink_that_has_moved(path, home):
    first, second = home / "first.json", home / "second.json"
    second.write_text(format_settings("a"))
    path.symlink_to(first)
    commit_patches(path, Add(ALLOW, "a"))
    path.unlink()
    path.symlink_to(second)
    undo_latest_write()
    assert (first.exists(), second.read_text()) == (False, format_settings("a"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("record.json", '{"version": 2}', "Upgrade allowminer"),
        ("record.json", '{"version": 1, "files": 3}', "is damaged"),
        ("record.json", '{"version": 1, "fi', "is damaged"),
        ("record.json", "", "is damaged"),
        ("0.before", None, "is damaged"),
        ("0.before", "", "is damaged"),
        ("0.before", "{}", "is damaged"),
        ("0.after", "", "is damaged"),
    ],
)
def test_refuses_a_backup_that_it_cannot_trust(path, name, text, message):
    path.write_text(format_settings("a"))
    commit_patches(path, Add(ALLOW, "b"))
    file = Path(config_paths.get_state_dir(), "backups", "000001", name)
    file.unlink() if text is None else file.write_text(text)
    with pytest.raises(UserError, match=message):
        plan_undo(".")


@pytest.mark.parametrize(
    "change",
    [
        {"label": None},
        {"root": 7},
        {"time": "0001-01-01T00:00:00+23:00"},
        {"files": []},
        {"files": [{"path": "/a\0", "target": "/a", "existed": True}]},
        {"files": [{"path": "/a", "target": "/a", "existed": "no"}]},
    ],
)
def test_refuses_a_record_with_a_wrong_value(path, change):
    commit_patches(path, Add(ALLOW, "b"))
    record = Path(config_paths.get_state_dir(), "backups", "000001", "record.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(UserError, match="is damaged"):
        plan_undo(".")


def test_utf_16_stays_utf_16(path):
    def encode_settings(*rules):
        return ("\ufeff" + format_settings(*rules).replace("\n", "\r\n")).encode("utf-16-le")

    path.write_bytes(encode_settings("a"))
    [edit] = preview_changes([FileChange(str(path), (Add(ALLOW, "b"),))])
    assert '+      "b"' in edit.format_diff()
    commit_edits([edit], "test", ".")
    assert path.read_bytes() == encode_settings("a", "b")
    path.write_bytes(encode_settings("a", "b", "saved since"))
    undo_latest_write()
    assert path.read_bytes() == encode_settings("a", "saved since")


def test_another_projects_grants_and_dismissals_are_left_alone(home, project):
    for path in (
        home / ".claude/allowminer/hook-policy.json",
        Path(config_paths.get_state_dir(), "a.json"),
    ):
        commit_patches(path, Add(("entries",), "a"), root=home / "other")
    assert plan_undo(".") is None
    assert plan_undo(str(home / "other")) is not None


RULES = st.sampled_from("abcde")
KEYS = st.sampled_from([ALLOW, DENY])
PATCHES = (
    st.builds(Add, KEYS, RULES)
    | st.builds(Remove, KEYS, RULES, st.booleans())
    | st.builds(Replace, KEYS, RULES, RULES)
)


@given(st.lists(RULES), st.lists(PATCHES), st.lists(st.builds(Add, KEYS, st.sampled_from("xyz"))))
def test_leaves_the_rules_that_the_client_alone_would_have_left(rules, steps, saves):
    def parse_sorted_rules(text):
        return {name: sorted(entries) for name, entries in json.loads(text)["permissions"].items()}

    before = format_settings(*rules)
    after = apply_patches(before, steps)
    assert parse_sorted_rules(
        revert_change(before, after, apply_patches(after, saves))
    ) == parse_sorted_rules(apply_patches(before, saves))


@given(st.lists(RULES), st.lists(st.builds(Remove, st.just(ALLOW), RULES, st.booleans())))
def test_removed_entries_return_to_their_indexes(rules, steps):
    before = format_settings(*rules)
    after = apply_patches(before, steps)
    assert revert_change(before, after, apply_patches(after, [Add(ALLOW, "x")])) == format_settings(
        *rules, "x"
    )
