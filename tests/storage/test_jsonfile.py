import os
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import allowminer
from allowminer.errors import UserError
from allowminer.storage import jsonfile
from tests.platforms import posix_only


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", {}),
        (b" \r\n", {}),
        (b"\xef\xbb\xbf", {}),
        (b'\xef\xbb\xbf{"permissions":{}}\r\n', {"permissions": {}}),
        (b'{"a": 1, "a": 2}', {"a": 2}),
        (b'{"a": ' + b"9" * 5000 + b"}", {"a": float("inf")}),
    ],
    ids=range(6),
)
def test_parses(data, expected):
    assert jsonfile.parse_bytes(data, "f") == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{\n  // hush\n  "a": 1}', "line 2, column 3: a comment, which JSON does not allow"),
        (b'{"a": 1 /* hush */}', "line 1, column 9: a comment, which JSON does not allow"),
        (b'{"a": [1,\n]}', "line 1, column 9: a trailing comma"),
        (b'{"a": 1,\n}', "line 1, column 8: a trailing comma"),
        (b'{\n<<<<<<< HEAD\n"a": 1}', "line 2, column 1: merge conflict markers"),
        (b"{}\n{}", "line 2, column 1: extra data after the closing brace"),
        (b'{"a": ["hush"\n "b"]}', "line 2, column 2: a comma or closing bracket is missing"),
        (b'{"a": ["hush"', "line 1, column 14: the file ends too early"),
        (b'{"a": "hush', "line 1, column 7: a string is never closed"),
        (
            b'{"a": "C:\\hush"}',
            "line 1, column 10: an invalid escape; a backslash is written as two",
        ),
        (b"{'hush': 1}", "line 1, column 2: expected a key in double quotes"),
        (b'{"NaN": NaN}', "line 1, column 9: a number that JSON does not have"),
        (b'\n["hush"]', "line 2, column 1: the top level is not an object"),
        (b'\xef\xbb\xbf{\n"hush\xe9": 1}', "line 2, column 6: the text is not UTF-8"),
        ("{}".encode("utf-16")[:-1], "line 1, column 2: the text is not UTF-16-LE"),
        pytest.param(b"[" * 1_000_000, "line 1, column 501: the nesting is too deep", id="deep"),
    ],
)
def test_reports_position_and_cause_without_quoting_the_file(data, message):
    with pytest.raises(UserError) as error:
        jsonfile.parse_bytes(data, "f.json")
    assert str(error.value) == f"f.json, {message}."


@given(
    st.binary()
    | st.lists(st.sampled_from([*'{}[]",:\\ \n1-', "NaN", '"a"'])).map("".join).map(str.encode)
)
def test_any_bytes_give_an_object_or_a_user_error(data):
    with suppress(UserError):
        assert isinstance(jsonfile.parse_bytes(data, "f"), dict)


def test_a_missing_file_is_empty(home):
    (home / "file").touch()
    for path in ("missing.json", "file/below.json"):
        assert jsonfile.read_bytes(path) is None
        assert jsonfile.load_object(path) == jsonfile.load_versioned(path, 1) == {}


@posix_only
def test_an_unreadable_file_is_not_treated_as_empty():
    with pytest.raises(UserError, match=r"^Cannot read \.claude: Is a directory\.$"):
        jsonfile.load_object(".claude")


def test_size_limit(home):
    (home / "big.json").touch()
    os.truncate("big.json", jsonfile.MAX_BYTES)
    assert len(jsonfile.read_bytes("big.json")) == jsonfile.MAX_BYTES
    os.truncate("big.json", jsonfile.MAX_BYTES + 1)
    with pytest.raises(UserError, match="larger than the limit of 20 MB"):
        jsonfile.read_bytes("big.json")


@posix_only
def test_does_not_block_on_a_named_pipe():
    os.mkfifo("pipe")
    assert jsonfile.load_object("pipe") == {}


@pytest.mark.parametrize("version", [1, 2])
def test_reads_this_version_and_older_ones(home, version):
    (home / "f").write_text(f'{{"version": {version}}}')
    assert jsonfile.load_versioned("f", 2) == {"version": version}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"version": 3}',
            "f has format version 3, and this allowminer reads 2. Upgrade allowminer.",
        ),
        *(
            (text, 'f has no valid "version". This allowminer expects "version": 2.')
            for text in ("", "{}", '{"version": "1"}', '{"version": true}')
        ),
    ],
)
def test_refuses_other_versions(home, text, message):
    (home / "f").write_text(text)
    with pytest.raises(UserError) as error:
        jsonfile.load_versioned("f", 2)
    assert str(error.value) == message


def test_imports_nothing_slow():
    slow_modules = {"dataclasses", "pathlib", "typing"}
    code = f"import sys, allowminer.storage.jsonfile; print({slow_modules} & set(sys.modules))"
    source = os.path.dirname(os.path.dirname(allowminer.__file__))
    assert (
        subprocess.check_output([sys.executable, "-S", "-c", code], cwd=source, text=True)
        == "set()\n"
    )


@pytest.mark.parametrize(
    "data", ["{}".encode("utf-16-le"), "\ufeff{}".encode("utf-16-be"), "{}".encode("utf-32")]
)
def test_an_encoding_that_the_client_skips_is_refused(data):
    with pytest.raises(UserError, match="Claude Code does not read this encoding"):
        jsonfile.parse_bytes(data, "settings")
