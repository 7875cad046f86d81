import difflib
import errno
import itertools
import json
import os
import signal
import stat
import struct
import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer import config_paths
from allowminer.errors import UserError
from allowminer.storage import backups, diff, editor, undo
from allowminer.storage.editor import FileChange, commit_edits, preview_changes
from allowminer.storage.splice import Add, Remove, Set
from tests.platforms import posix_only

ALLOW = ("permissions", "allow")


def format_settings(*rules):
    return json.dumps({"permissions": {"allow": rules}}, indent=2) + "\n"


def build_addition(path, rule="new", **options):
    return FileChange(str(path), (Add(ALLOW, rule),), **options)


def commit_changes(*changes):
    commit_edits(preview_changes(changes), "test", os.getcwd())


def list_backups():
    return sorted(Path(config_paths.get_state_dir()).glob("backups/*"))


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def run_git(*arguments):
    return subprocess.check_output(["git", *arguments], text=True)


@pytest.fixture
def local(project):
    path = project / ".claude" / "settings.local.json"
    path.parent.mkdir()
    path.write_text(format_settings("old"))
    return path


@pytest.fixture
def team(local):
    path = local.with_name("settings.json")
    path.write_text(format_settings())
    return path


def run_after_backup(monkeypatch, action, run_count=1):
    """Call `action` between staging and the rename, to simulate a concurrent writer."""
    save, remaining_runs = backups.save_backup, iter(range(run_count))

    def save_and_run_action(*arguments):
        directory = save(*arguments)
        if next(remaining_runs, None) is not None:
            action()
        return directory

    monkeypatch.setattr(backups, "save_backup", save_and_run_action)


def test_preview_shows_a_diff_and_writes_nothing(local):
    (edit,) = preview_changes([build_addition(local)])
    assert edit.format_diff() == [
        f"--- {local}",
        f"+++ {local}",
        "@@ -1,7 +1,8 @@",
        " {",
        '   "permissions": {',
        '     "allow": [',
        '-      "old"',
        '+      "old",',
        '+      "new"',
        "     ]",
        "   }",
        " }",
    ]
    assert local.read_text() == format_settings("old")
    assert not os.path.exists(config_paths.get_state_dir())


def test_the_diff_hides_secrets(local):
    local.write_text('{"env": {"API_TOKEN": "FAKE"}}')
    (edit,) = preview_changes([build_addition(local)])
    assert "FAKE" not in "".join(edit.format_diff()) + repr(edit)
    assert edit.format_diff()[3] == '-{"env": {"API_TOKEN": "<secret>"}}'


def test_the_diff_of_a_long_file_holds_only_the_removed_lines():
    old = [f"rule {number % 7000}" for number in range(10_000)]
    new = old[:7000:2]
    changed = [line for line in diff.compute_unified_diff(old, new) if line[0] in "+-"]
    assert changed == ["-" + line for line in old[1:7000:2] + old[7000:]]


@given(st.lists(st.sampled_from("abcdefgh")), st.lists(st.sampled_from("abcdefgh")))
def test_a_diff_turns_the_old_lines_into_the_new(old, new):
    result, position = [], 0
    for line in diff.compute_unified_diff(old, new):
        if line[0] == "@":
            start = max(int(line.split()[1][1:].split(",")[0]) - 1, 0)
            result, position = result + old[position:start], start
            continue
        if line[0] != "+":
            assert old[position] == line[1:]
            position += 1
        if line[0] != "-":
            result.append(line[1:])
    assert result + old[position:] == new


@given(st.sets(st.integers(0, 30)), st.sets(st.integers(0, 30)))
def test_a_diff_of_distinct_lines_is_that_of_difflib(old, new):
    old, new = [[str(number) for number in sorted(side)] for side in (old, new)]
    assert (
        diff.compute_unified_diff(old, new) == list(difflib.unified_diff(old, new, lineterm=""))[2:]
    )


def test_no_change_is_no_edit(local):
    assert (
        preview_changes(
            [build_addition(local, "old"), FileChange("missing.json", (Remove(ALLOW, "a"),))]
        )
        == []
    )


@posix_only
def test_keeps_a_bom_line_ends_and_the_mode(local):
    local.write_bytes(format_settings("old").replace("\n", "\r\n").encode("utf-8-sig"))
    local.chmod(0o640)
    commit_changes(build_addition(local))
    assert local.read_bytes() == format_settings("old", "new").replace("\n", "\r\n").encode(
        "utf-8-sig"
    )
    assert get_mode(local) == 0o640
    assert os.listdir(local.parent) == [local.name]


@pytest.mark.skipif(
    os.name == "nt" or os.geteuid() != 0, reason="only root can write a file for another owner"
)
def test_keeps_the_owner(local):
    os.chown(local, 1234, 1234)
    commit_changes(build_addition(local))
    assert (local.stat().st_uid, local.stat().st_gid) == (1234, 1234)


@posix_only
@posix_only
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("patch", "rules"), [(Add(ALLOW, "new"), ["old", "new"]), (Remove(ALLOW, "old"), [])]
)
def test_keeps_a_hard_link(local, home, encoding, patch, rules):
    local.write_text(format_settings("old"), encoding)
    os.link(local, link := home / "link.json")
    commit_changes(FileChange(str(local), (patch,)))
    assert local.samefile(link)
    assert json.loads(link.read_bytes()) == {"permissions": {"allow": rules}}
    undo.perform_undo(undo.plan_undo("."))
    assert link.read_text(encoding) == format_settings("old")


@pytest.mark.skipif(sys.platform != "linux", reason="sets an access control list as Linux has it")
@pytest.mark.parametrize("is_on_file", [True, False])
def test_keeps_the_access_control_list_and_inherits_none(local, is_on_file):
    entries = [(1, 6, -1), (2, 6, 1234), (4, 4, -1), (16, 6, -1), (32, 0, -1)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        if is_on_file:
            os.setxattr(local, "system.posix_acl_access", access_list)
        else:
            os.setxattr(local.parent, "system.posix_acl_default", access_list)
    except OSError:
        pytest.skip("the file system has no access control lists")
    expected = {name: os.getxattr(local, name) for name in os.listxattr(local)}
    commit_changes(build_addition(local))
    assert local.read_text() == format_settings("old", "new")
    assert {name: os.getxattr(local, name) for name in os.listxattr(local)} == expected


def test_creates_files_and_directories(home):
    public, private, plain = home / "a" / "public.json", home / "b" / "private.json", home / "plain"
    plain.touch()
    commit_changes(build_addition(public), build_addition(private, is_private=True))
    assert public.read_bytes() == private.read_bytes() == format_settings("new").encode()
    assert (get_mode(public), get_mode(private)) == (get_mode(plain), 0o600)


@posix_only
def test_writes_through_a_symlink_and_joins_changes_to_one_file(local, home):
    link = home / "link.json"
    link.symlink_to(local)
    (edit,) = preview_changes([build_addition(link, "a"), build_addition(local, "b")])
    commit_edits([edit], "test", str(home))
    assert link.is_symlink()
    assert local.read_text() == format_settings("old", "a", "b")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"{} // note", ", line 1, column 4: a comment, which JSON does not allow."),
        (b'{"\xe9": 1}', ", line 1, column 3: the text is not UTF-8."),
        (b'{"permissions": 1}', ': "permissions" must be an object.'),
    ],
)
def test_refuses_an_invalid_file_at_preview_and_commit(local, data, message):
    edits = preview_changes([build_addition(local)])
    local.write_bytes(data)
    for attempt in (
        lambda: commit_edits(edits, "test", "."),
        lambda: preview_changes([build_addition(local)]),
    ):
        with pytest.raises(UserError) as error:
            attempt()
        assert str(error.value) == f"{local}{message}"
    assert local.read_bytes() == data


def test_keeps_what_the_client_saved_after_the_preview(local):
    edits = preview_changes([build_addition(local)])
    local.write_text(format_settings("old", "client"))
    commit_edits(edits, "test", ".")
    assert local.read_text() == format_settings("old", "client", "new")


def test_keeps_what_the_client_saved_just_before_the_rename(local, team, monkeypatch):
    run_after_backup(monkeypatch, lambda: local.write_text(format_settings("old", "client")))
    commit_changes(build_addition(team), build_addition(local))
    assert (team.read_text(), local.read_text()) == (
        format_settings("new"),
        format_settings("old", "client", "new"),
    )
    (backup,) = list_backups()
    assert [(backup / f"{number}.before").read_text() for number in (0, 1)] == [
        format_settings(),
        format_settings("old", "client"),
    ]


def test_no_backup_if_the_client_saved_the_same_rule(local, monkeypatch):
    run_after_backup(monkeypatch, lambda: local.write_text(format_settings("old", "new")))
    commit_changes(build_addition(local))
    assert (local.read_text(), list_backups()) == (format_settings("old", "new"), [])


def test_stops_retrying_a_file_that_keeps_changing(local, monkeypatch):
    count = itertools.count()
    run_after_backup(
        monkeypatch, lambda: local.write_text(format_settings(next(count))), run_count=100
    )
    with pytest.raises(UserError, match="another program keeps changing it"):
        commit_changes(build_addition(local))
    assert (os.listdir(local.parent), list_backups()) == ([local.name], [])


def test_refuses_a_file_truncated_by_a_concurrent_save(local):
    edits = preview_changes([build_addition(local)])
    with local.open("w") as client:
        with pytest.raises(UserError, match="another program has just emptied it"):
            commit_edits(edits, "test", ".")
        client.write(format_settings("old", "client"))
    assert local.read_text() == format_settings("old", "client")


def test_the_content_of_a_deleted_file_is_not_restored(local):
    edits = preview_changes([build_addition(local)])
    local.unlink()
    commit_edits(edits, "test", ".")
    assert local.read_text() == format_settings("new")


def test_one_read_only_file_stops_the_whole_write(local, team):
    local.chmod(0o444)
    with pytest.raises(UserError) as error:
        commit_changes(build_addition(team), build_addition(local))
    assert str(error.value) == f"Cannot write {local}: it is read-only."
    assert (team.read_text(), local.read_text(), list_backups()) == (
        format_settings(),
        format_settings("old"),
        [],
    )
    assert len(os.listdir(local.parent)) == 2


@posix_only
def test_never_replaces_a_special_file():
    os.mkfifo("pipe")
    with pytest.raises(UserError, match="it is not a regular file"):
        commit_changes(build_addition("pipe"))


def test_never_writes_a_file_too_large_to_read(local):
    with pytest.raises(UserError, match="larger than the limit of 20 MB"):
        commit_changes(FileChange(str(local), (Set(("big",), "x" * (20 << 20)),)))


def test_no_write_without_a_backup(local):
    os.makedirs(config_paths.get_state_dir())
    Path(config_paths.get_state_dir(), "backups").touch()
    with pytest.raises(UserError, match="Cannot write a backup"):
        commit_changes(build_addition(local))
    assert local.read_text() == format_settings("old")


# Two settings files, four copies and a record.
@pytest.mark.parametrize("file_limit", range(7))
def test_a_full_disk_loses_nothing(local, team, monkeypatch, file_limit):
    files = itertools.count()

    def sync_or_fail(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode) and next(files) >= file_limit:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync_or_fail)
    with pytest.raises(UserError, match=r"^Cannot write .*: No space left on device\.$"):
        commit_changes(build_addition(team), build_addition(local))
    assert (team.read_text(), local.read_text(), list_backups()) == (
        format_settings(),
        format_settings("old"),
        [],
    )
    assert len(os.listdir(local.parent)) == 2


def test_a_failure_between_two_files_can_be_undone(local, team, monkeypatch):
    run_after_backup(monkeypatch, lambda: local.write_text("{"))
    with pytest.raises(UserError) as error:
        commit_changes(build_addition(team), build_addition(local))
    assert str(error.value).endswith(f"Already written: {team}. `allowminer undo` takes that back.")
    local.write_text(format_settings("old"))
    undo.perform_undo(undo.plan_undo("."))
    assert (team.read_text(), local.read_text()) == (format_settings(), format_settings("old"))


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_every_addition_is_written_before_any_removal(home, monkeypatch, order):
    """Three files move their rules in a cycle, so no order of whole-file writes is sufficient."""
    paths = [home / f"{index}.json" for index in range(3)]
    for index, path in enumerate(paths):
        path.write_text(format_settings(f"rule {index}"))
    publish = editor.atomic.publish_file

    def publish_and_check(staged, target):
        publish(staged, target)
        assert all(f"rule {index}" in "".join(map(Path.read_text, paths)) for index in order)

    with monkeypatch.context() as patch:
        patch.setattr(editor.atomic, "publish_file", publish_and_check)
        patches = [
            (Remove(ALLOW, f"rule {n}"), Add(ALLOW, f"rule {(n + 1) % 3}")) for n in range(3)
        ]
        commit_changes(*(FileChange(str(paths[index]), patches[index]) for index in order))
    assert list(map(Path.read_text, paths)) == [format_settings(f"rule {n}") for n in (1, 2, 0)]
    undo.perform_undo(undo.plan_undo("."))
    assert list(map(Path.read_text, paths)) == [format_settings(f"rule {n}") for n in (0, 1, 2)]


def run_in_child(action):
    if (child := os.fork()) == 0:
        status = 1
        try:
            action()
            status = 0
        finally:
            os._exit(status)
    return child


def wait_for_exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*fork")
@posix_only
def test_killed_at_any_point_of_moving_a_rule(local, team, monkeypatch):
    move = [FileChange(str(local), (Remove(ALLOW, "old"),)), build_addition(team, "old")]
    states = [
        (format_settings("old"), format_settings()),
        (format_settings("old"), format_settings("old")),
        (format_settings(), format_settings("old")),
    ]
    observed_states = set()
    commit_changes(build_addition("warm.json"))
    monkeypatch.setattr(editor.gitignore, "ignore_if_local", lambda path: None)

    def commit_until_killed(point):
        calls = itertools.count()

        def count_disk_calls(frame, event, function):
            touches_disk = event == "c_call" and function.__name__ in (
                "open",
                "write",
                "fsync",
                "replace",
                "mkdir",
            )
            if touches_disk and next(calls) == point:
                os.kill(os.getpid(), signal.SIGKILL)

        edits = preview_changes(move)
        sys.setprofile(count_disk_calls)
        commit_edits(edits, "move", ".")

    for point in itertools.count():
        code = wait_for_exit_code(run_in_child(lambda point=point: commit_until_killed(point)))
        observed_states.add((local.read_text(), team.read_text()))
        if (plan := undo.plan_undo(".")).label == "move":
            undo.perform_undo(plan)
        assert (local.read_text(), team.read_text()) == states[0]
        if code != -signal.SIGKILL:
            break
    assert (code, observed_states) == (0, set(states))
    assert len(os.listdir(local.parent)) == 2


@pytest.mark.filterwarnings("ignore:.*fork")
@posix_only
def test_several_writers_at_once(local):
    rules = [f"rule {number}" for number in range(6)]
    edits = [preview_changes([build_addition(local, rule)]) for rule in rules]
    children = [run_in_child(lambda edit=edit: commit_edits(edit, "test", ".")) for edit in edits]
    assert [wait_for_exit_code(child) for child in children] == [0] * 6
    assert sorted(json.loads(local.read_text())["permissions"]["allow"]) == ["old", *rules]
    assert len(list_backups()) == 6


def test_waiting_for_the_lock_times_out(local, monkeypatch):
    monkeypatch.setattr(editor, "LOCK_TIMEOUT_SECONDS", 0)
    with editor.lock_writes(), pytest.raises(UserError, match=r"^Another allowminer is writing"):
        commit_changes(build_addition(local))


@posix_only
def test_the_backup_is_private_and_versioned(local, project):
    commit_changes(build_addition(local))
    (backup,) = list_backups()
    assert get_mode(backup) == get_mode(backup.parent) == 0o700
    assert {path.name: get_mode(path) for path in backup.iterdir()} == dict.fromkeys(
        ["0.before", "0.after", "record.json"], 0o600
    )
    assert json.loads((backup / "record.json").read_text()) | {"time": None} == {
        "version": 1,
        "label": "test",
        "time": None,
        "root": str(project),
        "files": [{"path": str(local), "target": str(local), "existed": True, "checksum": ANY}],
    }


def test_old_backups_are_removed(team, monkeypatch):
    monkeypatch.setattr(backups, "MAX_BACKUPS", 2)
    for rule in "abcd":
        commit_changes(build_addition(team, rule))
    assert [path.name for path in list_backups()] == ["000003", "000004"]


def test_only_the_local_file_gets_ignored_and_only_once(local, team, project):
    exclude = project / ".git" / "info" / "exclude"
    exclude.write_text("*.log")
    commit_changes(build_addition(local), build_addition(team))
    assert run_git("status", "--porcelain", "-uall") == "?? .claude/settings.json\n"
    (project / ".gitignore").write_text("!settings.local.json\n")
    commit_changes(build_addition(local, "more"))
    assert exclude.read_text() == "*.log\n**/.claude/settings.local.json\n"


def test_an_ignored_file_needs_no_entry(local, project):
    (project / ".gitignore").write_text(".claude/\n")
    commit_changes(build_addition(local))
    assert "settings" not in (project / ".git" / "info" / "exclude").read_text()


def test_ignores_a_new_file_in_a_worktree(project, home):
    run_git("commit", "-q", "--allow-empty", "-m", "start")
    run_git("worktree", "add", "-q", home / "tree")
    commit_changes(build_addition(home / "tree" / "api" / ".claude" / "settings.local.json"))
    assert run_git("-C", home / "tree", "status", "--porcelain") == ""


def test_writes_without_git(local, monkeypatch):
    monkeypatch.setenv("PATH", "")
    commit_changes(build_addition(local))
    assert local.read_text() == format_settings("old", "new")
