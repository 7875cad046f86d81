"""Files that are damaged, unusual or changing."""

import codecs
import copy
import io
import json
import os
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from allowminer.claude_code.transcripts import batches, reader
from tests.transcripts import (
    REJECTED,
    make_record,
    make_tool_result,
    make_tool_use,
    read_history,
    write_session,
)


def make_record_pair(name):
    decision = {"decision": "accept", "source": "config", "reasonType": "rule"}
    return [
        make_record(
            "assistant",
            [make_tool_use(name, "Bash", {"command": f"echo {name}"})],
            session_id="session",
        ),
        make_record(
            "user",
            [make_tool_result(name, "Exit code 1", True)],
            permissionDecision=decision,
            permissionMode="auto",
        ),
    ]


def encode_lines(records, **options):
    return b"".join(json.dumps(record, **options).encode() + b"\n" for record in records)


FIRST, LAST = encode_lines(make_record_pair("first")), encode_lines(make_record_pair("last"))
CLEAN = FIRST + LAST


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "s.jsonl").write_bytes(content)
        return read_history([tmp_path / "s.jsonl"], None)

    return read


def collect_ran_ids(history):
    return {call.id for call in history.calls if call.outcome == "ran"}


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(codecs.BOM_UTF8 + CLEAN, id="byte order mark"),
        pytest.param(codecs.BOM_UTF8 + b"\r\n" + CLEAN, id="byte order mark alone"),
        pytest.param(CLEAN.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(b"\n" + CLEAN.replace(b"\n", b"\n \t\n\n"), id="blank lines"),
        pytest.param(CLEAN.rstrip(), id="no final newline"),
        pytest.param(CLEAN + FIRST[:90], id="half-written last line"),
        pytest.param(CLEAN + '{"type":"user","cwd":"é'.encode()[:-1], id="half-written character"),
        pytest.param(
            encode_lines(
                make_record_pair("first") + make_record_pair("last"),
                separators=(" ,\t", " : "),
                sort_keys=True,
            ),
            id="spacing",
        ),
        pytest.param(CLEAN.replace(b"Bash", rb"\u0042ash"), id="escapes"),
    ],
)
def test_equivalent_encodings(read, content):
    assert read(content) == read(CLEAN)
    assert (collect_ran_ids(read(content)), read(content).damaged_count) == ({"first", "last"}, 0)


@pytest.mark.parametrize(
    "line",
    [
        b"// a comment",
        FIRST[:90],
        b"[]",
        b"null",
        b"\0\0\xff",
        b'{"type":7}',
        b'{"type":"user","message":7}',
        pytest.param(b'{"a":' + b"[" * 100_000, id="deep nesting"),
        *(
            encode_lines([{**make_record_pair("a")[0], "timestamp": timestamp}]).strip()
            for timestamp in ("", "noon", 7, "9999-01-01T00:00:00Z")
        ),
        encode_lines(
            [make_record("assistant", [make_tool_use("a", "Bash", {"command": ["ls"]})])]
        ).strip(),
        encode_lines([make_record("assistant", [make_tool_use("a", "Bash", "ls")])]).strip(),
        encode_lines(
            [make_record("assistant", [make_tool_use("", "Bash", {"command": "ls"})])]
        ).strip(),
    ],
)
def test_a_damaged_line_is_skipped_and_counted(read, line):
    assert read(FIRST + line + b"\n" + LAST) == replace(read(CLEAN), damaged_count=1)


@pytest.mark.parametrize(
    ("raw_bytes", "expected"),
    [
        (rb"\ud83d", "\ufffd"),
        (rb"\uDE00x", "\ufffdx"),
        (b"\xff", "\ufffd"),
        (rb"\ud83d \ud83d\ude00 \\ud83d", "\ufffd 😀 \\ud83d"),
    ],
)
def test_broken_characters_lose_no_call(read, raw_bytes, expected):
    records = [
        make_record(
            "assistant",
            [make_tool_use("a", "Bash", {"command": "echo HERE", "description": "HERE"})],
        ),
        make_record(
            "user", [make_tool_result("a", f"{REJECTED} HERE", True)], toolUseResult="HERE"
        ),
    ]
    history = read(encode_lines(records).replace(b"HERE", raw_bytes))
    assert [(call.subject, call.outcome) for call in history.calls] == [
        (f"echo {expected}", "rejected")
    ]
    assert history.damaged_count == 0


@pytest.fixture
def after_listing(monkeypatch):
    """Return a function that registers a callback to run between listing and reading files."""

    def register_callback(callback):
        original = batches._iter_batches
        monkeypatch.setattr(
            batches, "_iter_batches", lambda sizes: (callback(), original(sizes))[1]
        )

    return register_callback


def test_a_file_deleted_after_listing_is_omitted(home, after_listing):
    paths = [write_session(home, "/p", [name]) for name in ("kept", "gone")]
    after_listing(paths[1].unlink)
    history = read_history(paths, None)
    assert (
        [call.subject for call in history.calls],
        history.file_count,
        history.damaged_count,
    ) == (
        ["kept"],
        1,
        0,
    )


def test_a_file_that_cannot_be_read_counts_as_damage(home, after_listing):
    path = write_session(home, "/p", ["ls"])
    after_listing(lambda: (path.unlink(), path.mkdir()))
    history = read_history([path])
    assert (history.calls, history.file_count, history.damaged_count) == ([], 1, 1)


def test_a_line_finished_during_the_read_is_no_damage(read, monkeypatch):
    class GrowingFile(io.BufferedReader):
        def readline(self, limit):
            line = super().readline(limit)
            if line == LAST[:50]:
                with open(self.name, "ab") as file:
                    file.write(LAST[50:])
            return line

    monkeypatch.setattr(
        reader, "open", lambda path, *_, **__: GrowingFile(io.FileIO(path)), raising=False
    )
    assert read(FIRST + LAST[:50]) == read(FIRST)


@pytest.fixture
def peak_megabytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()


@pytest.mark.parametrize("is_last_line", [False, True])
def test_a_line_over_the_limit_is_skipped_in_bounded_memory(home, peak_megabytes, is_last_line):
    path = write_session(home, "/p", ["ls"])
    later_lines = write_session(home, "/p", ["pwd"]).read_bytes()
    os.truncate(path, 2**28)
    if not is_last_line:
        with path.open("ab") as file:
            file.write(b"\n" + later_lines)
    history = read_history([path], None)
    expected = {"ls"} if is_last_line else {"ls", "pwd"}
    assert ({call.subject for call in history.calls}, history.damaged_count) == (expected, 1)
    assert peak_megabytes() < 140


def test_a_line_at_the_limit_is_read(read, monkeypatch):
    monkeypatch.setattr(reader, "MAX_LINE_BYTES", max(map(len, CLEAN.splitlines())))
    assert collect_ran_ids(read(CLEAN)) == {"first", "last"}


def test_memory_scales_with_calls_not_bytes(home, peak_megabytes):
    with open(home / "s.jsonl", "wb") as file:
        for name in map(str, range(200)):
            file.write(
                encode_lines(
                    [
                        make_record_pair(name)[0],
                        make_record("user", [make_tool_result(name, "x" * 100_000)]),
                    ]
                )
            )
    assert len(read_history([home / "s.jsonl"], None).calls) == 200
    assert peak_megabytes() < 4


def iter_slots(value):
    for key, child in (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else []
    ):
        yield value, key
        yield from iter_slots(child)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "message", "content"]), inner)
    ),
    max_leaves=5,
)
FUZZ_RECORDS = [
    *make_record_pair("victim"),
    {"type": "progress", "data": {"message": make_record_pair("wrapped")[0]}},
]


def assert_other_calls_intact(history):
    assert collect_ran_ids(history) >= {"first", "last"}
    for call in history.calls:
        assert isinstance(call.time, float)
        assert (call.id + call.tool + call.subject + call.cwd + call.session + call.mode).encode()


@pytest.mark.parametrize("value", [None, True, 7, "text", [7], {"a": 7}])
def test_any_type_in_any_field_costs_at_most_its_line(read, value):
    for index in range(len(list(iter_slots(FUZZ_RECORDS)))):
        records = copy.deepcopy(FUZZ_RECORDS)
        parent, key = list(iter_slots(records))[index]
        parent[key] = value
        history = read(FIRST + encode_lines(records) + LAST)
        assert_other_calls_intact(history)
        assert history.damaged_count <= 1


@given(st.lists(st.tuples(st.integers(0, 99), JSON), max_size=4))
def test_fuzzed_fields(read, changes):
    records = copy.deepcopy(FUZZ_RECORDS)
    slots = list(iter_slots(records))
    for index, value in changes:
        parent, key = slots[index % len(slots)]
        parent[key] = value
    assert_other_calls_intact(read(FIRST + encode_lines(records) + LAST))


@given(
    st.lists(
        st.tuples(
            st.integers(0, len(encode_lines(FUZZ_RECORDS))),
            st.integers(0, 20),
            st.binary(max_size=6),
        ),
        max_size=4,
    )
)
def test_fuzzed_bytes(read, changes):
    content = bytearray(encode_lines(FUZZ_RECORDS))
    for start, length, replacement in changes:
        content[start : start + length] = replacement
    assert_other_calls_intact(read(FIRST + content + b"\n" + LAST))
