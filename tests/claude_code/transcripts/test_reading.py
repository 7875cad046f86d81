import os
import time

import pytest

from allowminer import parallel
from allowminer.claude_code.transcripts import batches, reader
from allowminer.claude_code.transcripts.calls import ToolCall
from tests.transcripts import (
    REJECTED,
    ROOT,
    make_record,
    make_tool_result,
    make_tool_use,
    read_history,
    write_records,
    write_session,
)

BASE_TIME = 1_800_000_000


def make_use(call_id, seconds=BASE_TIME, **fields):
    return make_record(
        "assistant",
        [make_tool_use(call_id, "Bash", {"command": f"make {call_id}"})],
        seconds,
        **fields,
    )


def make_result(call_id, *arguments, **fields):
    return make_record("user", [make_tool_result(call_id, *arguments)], **fields)


def make_prompt(mode):
    return make_record("user", "Go.", permissionMode=mode)


def wrap_in_progress(inner):
    message = {key: inner[key] for key in ("type", "message", "timestamp")}
    data = {"type": "agent_progress", "agentId": "a1", "message": message}
    return {"type": "progress", "data": data, "cwd": "/outer", "sessionId": "parent"}


@pytest.fixture
def read(tmp_path):
    """Return a function that reads lists of records as files, the first being the oldest."""

    def read(*files):
        paths = [
            write_records(tmp_path / f"{9 - index}.jsonl", records)
            for index, records in enumerate(files)
        ]
        for index, path in enumerate(paths):
            os.utime(path, (BASE_TIME + index, BASE_TIME + index))
        history = read_history(sorted(paths), None)
        assert (history.file_count, history.damaged_count) == (len(files), 0)
        return history.calls

    return read


def test_a_call_takes_its_own_directory_and_time(read):
    calls = read(
        [
            make_prompt("plan"),
            make_use("call_1", BASE_TIME + 0.25, cwd="/a"),
            make_result("call_1", cwd="/a/b"),
        ]
    )
    assert calls == [
        ToolCall(
            "call_1",
            "Bash",
            "make call_1",
            "/a",
            "session",
            BASE_TIME + 0.25,
            "plan",
            "ran",
            "",
            ROOT,
        )
    ]


@pytest.mark.parametrize(
    ("tool", "tool_input", "subject"),
    [
        ("Bash", {"command": "ls", "timeout": 5, "run_in_background": True}, "ls"),
        ("Monitor", {"command": "tail -f log"}, "tail -f log"),
        ("PowerShell", {"command": "Get-Item a"}, "Get-Item a"),
        *[(tool, {"file_path": "/a"}, "/a") for tool in ("Read", "Edit", "Write", "MultiEdit")],
        ("NotebookEdit", {"notebook_path": "/a.ipynb"}, "/a.ipynb"),
        ("Grep", {"pattern": "x", "path": "/a"}, "/a"),
        ("Glob", {"pattern": "*.py"}, ROOT),
        ("WebFetch", {"url": "https://docs.example.com/a"}, "https://docs.example.com/a"),
        ("Skill", {"skill": "release-notes"}, "release-notes"),
        ("WebSearch", {"query": "x"}, ""),
        ("mcp__box__run", {"command": ["ls"], "path": 3, "url": {}}, ""),
        ("Agent", {"prompt": "Go."}, None),
        ('Bash" garbled', {"command": "ls"}, None),
        ("Bash", {}, None),
    ],
)
def test_subjects(read, tool, tool_input, subject):
    calls = read([make_record("assistant", [make_tool_use("a", tool, tool_input)])])
    assert [(call.tool, call.subject) for call in calls] == (
        [] if subject is None else [(tool, subject)]
    )


def test_results_come_in_any_order_or_never(read):
    two_calls = make_record(
        "assistant",
        [
            {"type": "text", "text": "Two."},
            *(make_use(name)["message"]["content"][0] for name in "ab"),
        ],
    )
    calls = read(
        [
            make_result("unmatched"),
            two_calls,
            make_use("c"),
            make_result("b", REJECTED, True),
            make_prompt("default"),
            make_result("a"),
        ]
    )
    assert {call.id: call.outcome for call in calls} == {
        "a": "ran",
        "b": "rejected",
        "c": "unknown",
    }


def test_only_assistant_records_make_calls(read):
    others = [
        {**make_use("a"), "type": "call-started"},
        {"type": "api-request-blob", "message": 7, "data": [make_use("b")], "cwd": {}},
        {"type": "progress", "data": {"type": "mcp_progress", "message": "Half way."}},
        {"type": "summary", "summary": "Tests"},
        make_record("user", "<bash-input>make</bash-input>"),
        make_record(
            "user", [{"type": "text", "text": "[Request interrupted by user for tool use]"}]
        ),
    ]
    assert read(others) == []


def test_the_mode_is_carried_forward_from_prompts_and_mode_records(read):
    records = [
        make_use("a", BASE_TIME),
        make_prompt("plan"),
        make_use("b", BASE_TIME + 1),
        make_record("user", "More."),
        make_use("c", BASE_TIME + 2),
    ]
    records += [
        {"type": "permission-mode", "permissionMode": "auto"},
        {"type": "mode", "mode": "normal"},
    ]
    assert [call.mode for call in read([*records, make_use("d", BASE_TIME + 3)])] == [
        "",
        "plan",
        "plan",
        "auto",
    ]


def test_a_sub_agent_has_the_mode_of_its_session_at_the_time(read):
    launch = make_record("assistant", [make_tool_use("task", "Agent", {})], BASE_TIME)
    parent = [
        make_prompt("bypassPermissions"),
        launch,
        make_prompt("default"),
        make_use("later", BASE_TIME + 9),
    ]
    calls = read(
        parent,
        [make_use("agent", BASE_TIME + 1, isSidechain=True)],
        [make_use("other", BASE_TIME + 2, sessionId="other")],
    )
    assert {call.id: call.mode for call in calls} == {
        "agent": "bypassPermissions",
        "other": "",
        "later": "default",
    }


def test_old_clients_wrap_sub_agent_records_in_progress(read):
    calls = read(
        [
            make_prompt("default"),
            wrap_in_progress(make_use("a")),
            wrap_in_progress(make_result("a", REJECTED, True)),
        ]
    )
    assert calls == [
        ToolCall(
            "a",
            "Bash",
            "make a",
            "/outer",
            "parent",
            BASE_TIME,
            "default",
            "rejected",
            "person",
            ROOT,
            unexplained_stop=True,
        )
    ]


@pytest.mark.parametrize(
    "files",
    [
        pytest.param(
            [[wrap_in_progress(make_use("a"))], [make_use("a"), make_result("a")]],
            id="progress and the sub-agent's file",
        ),
        pytest.param(
            [[make_use("a"), make_result("a"), make_use("a")]], id="again before compaction"
        ),
        pytest.param([[make_use("a"), make_result("a")] * 2], id="twice in one file"),
        pytest.param(
            [
                [make_use("a"), make_result("a")],
                [make_use("a", sessionId="fork"), make_result("a")],
            ],
            id="fork",
        ),
        pytest.param(
            [
                [make_use("a", sessionId="fork", session_id="session"), make_result("a")],
                [make_use("a")],
            ],
            id="marked fork",
        ),
    ],
)
def test_a_repeated_call_counts_once_in_its_first_session(read, files):
    assert [(call.session, call.outcome) for call in read(*files)] == [("session", "ran")]


def test_calls_are_sorted_by_time_across_files(read):
    assert [
        call.id
        for call in read(
            [make_use("c", BASE_TIME + 2), make_use("a")], [make_use("b", BASE_TIME + 1)]
        )
    ] == [
        "a",
        "b",
        "c",
    ]


@pytest.mark.parametrize(
    "timestamp", ["2027-01-15T08:00:00Z", "2027-01-15T09:00:00+01:00", "2027-01-15T08:00:00"]
)
def test_times_are_utc_unless_they_say_otherwise(read, timestamp):
    assert read([make_use("a", timestamp=timestamp)])[0].time == BASE_TIME


def test_since_skips_old_files_and_old_calls(home):
    since = time.time() - 7 * 86400
    stale = write_session(home, "/p", ["stale"])
    os.utime(stale, (since - 1, since - 1))
    history = read_history(
        [stale, write_session(home, "/p", ["old"], days_ago=8), write_session(home, "/p", ["new"])],
        since,
    )
    assert ([call.subject for call in history.calls], history.file_count) == (["new"], 2)


@pytest.mark.parametrize("lines_between", [0, 17])
def test_a_result_may_come_before_its_call(read, lines_between):
    others = [make_result(f"other{index}") for index in range(lines_between)]
    [call] = read([make_result("a", REJECTED, True), *others, make_use("a")])
    assert call.outcome == "rejected"


def test_the_branch_and_the_sandbox(home):
    calls = [
        {"command": "npm ci", "blocked_hosts": ["a.example", "b.example", "a.example"]},
        {"command": "npm ci", "outside_sandbox": True, "branch": "HEAD"},
    ]
    first, second = read_history([write_session(home, "/p", calls, branch="topic")]).calls
    assert (first.branch, first.outside_sandbox) == ("topic", False)
    assert first.blocked_hosts == ("a.example", "b.example")
    assert (second.branch, second.outside_sandbox, second.blocked_hosts) == ("", True, ())


def test_the_classifiers_reason_is_kept_without_its_advice(read):
    text = (
        "Permission for this action was denied by the Claude Code auto mode classifier. "
        "Reason: It deploys.. If you have other tasks, do those."
    )
    assert read([make_use("a"), make_result("a", text, True)])[0].refusal == "It deploys."


@pytest.mark.parametrize(
    ("text", "fields", "unexplained"),
    [
        (REJECTED, {}, True),
        (f"{REJECTED} To tell you how to proceed, the user said: no", {}, False),
        (REJECTED, {"toolDenialByPerson": True}, False),
    ],
)
def test_a_bare_rejection_may_be_an_interruption(read, text, fields, unexplained):
    assert (
        read([make_use("a"), make_result("a", text, True, **fields)])[0].unexplained_stop
        == unexplained
    )


@pytest.fixture
def in_workers(monkeypatch):
    monkeypatch.setattr(parallel, "_get_cpu_count", lambda: 2)
    monkeypatch.setattr(batches, "_MIN_PARALLEL_BYTES", 0)
    monkeypatch.setattr(batches, "_BATCH_BYTES", 1)


def test_workers_give_the_same_history_and_report_progress(home, request):
    paths = [write_session(home, "/p", ["ls"] * count) for count in (3, 2, 1)]
    serial_history, events = read_history(paths, None), []
    request.getfixturevalue("in_workers")
    assert read_history(paths, None, lambda *progress: events.append(progress)) == serial_history
    sizes = [path.stat().st_size for path in paths]
    assert events == [(sum(sizes[:count]), sum(sizes)) for count in (1, 2, 3)]


def test_a_line_that_a_worker_skips_is_counted(home, in_workers):
    paths = [write_session(home, "/p", ["ls"]) for _ in range(3)]
    os.truncate(paths[1], 2 * reader.MAX_LINE_BYTES)
    history = read_history(paths, None)
    assert (len(history.calls), history.damaged_count) == (3, 1)


@pytest.mark.parametrize("decider", ["person", "rule", "hook", "classifier", "mode", ""])
def test_the_test_helper_writes_what_it_is_asked_to(home, decider):
    expected = [("ran", decider), ("rejected", "person"), ("unknown", "")]
    expected += [] if decider == "person" else [("blocked", decider)]
    path = write_session(
        home, "/p", [{"command": "ls", "outcome": pair[0], "decider": pair[1]} for pair in expected]
    )
    assert [(call.outcome, call.decider) for call in read_history([path], None).calls] == expected
