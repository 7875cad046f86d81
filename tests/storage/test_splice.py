import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.errors import UserError
from allowminer.storage.splice import Add, Remove, Replace, Set, apply_patches

ALLOW = ("permissions", "allow")
LIST_KEY = ("l",)


def test_new_file():
    hook = {"matcher": "Bash", "hooks": [{"type": "command", "args": ["a", "b"]}]}
    patches = [
        Add(ALLOW, "Bash(ls é)"),
        Add(ALLOW, "Read"),
        Add(("hooks", "PreToolUse"), hook),
        Set(("version",), 1),
    ]
    expected = """\
{
  "permissions": {
    "allow": [
      "Bash(ls é)",
      "Read"
    ]
  },
  "hooks": {
    "PreToolUse": [
      {
        "matcher": "Bash",
        "hooks": [
          {"type": "command", "args": ["a", "b"]}
        ]
      }
    ]
  },
  "version": 1
}
"""
    assert apply_patches("", patches) == apply_patches("{}\n", patches) == expected


@pytest.mark.parametrize(
    ("text", "patch", "expected"),
    [
        ('{"l": ["a"]}', Add(LIST_KEY, "b"), '{"l": ["a", "b"]}'),
        ('{"l":["a","b"]}', Add(LIST_KEY, "c"), '{"l":["a","b","c"]}'),
        ('{"l": []}', Add(LIST_KEY, "a"), '{"l": ["a"]}'),
        ('{"l": [1]}', Add(LIST_KEY, True), '{"l": [1, true]}'),
        ('{"l": []}', Add(LIST_KEY, "\ud800"), '{"l": ["\\ud800"]}'),
        ('{\r\n\t"l": []\r\n}', Add(LIST_KEY, "a"), '{\r\n\t"l": [\r\n\t\t"a"\r\n\t]\r\n}'),
        (
            '{\n    "é": 1.50\n}',
            Add(LIST_KEY, "a"),
            '{\n    "é": 1.50,\n    "l": [\n        "a"\n    ]\n}',
        ),
        ('{"l": [\n "a",\n\n "b"\n]}', Add(LIST_KEY, "c"), '{"l": [\n "a",\n\n "b",\n "c"\n]}'),
        (
            '{"l": [ "a"\n     , "b"\n     ]}',
            Add(LIST_KEY, "c"),
            '{"l": [ "a"\n     , "b"\n     , "c"\n     ]}',
        ),
        ('{"l": ["a"], "l": ["b"]}', Add(LIST_KEY, "a"), '{"l": ["a"], "l": ["b", "a"]}'),
        ('\ufeff{"l": []}', Add(LIST_KEY, "a"), '\ufeff{"l": ["a"]}'),
        ('{"l": ["a", "b", "a"]}', Remove(LIST_KEY, "a"), '{"l": ["b"]}'),
        ('{"l": ["a", "b", "a"]}', Remove(LIST_KEY, "a", keep_first=True), '{"l": ["a", "b"]}'),
        (
            '{"l": ["\\u00e9", null, {"a": "]"}]}',
            Remove(LIST_KEY, "é"),
            '{"l": [null, {"a": "]"}]}',
        ),
        ('{"l": [{"a": 1, "b": 2}, 3]}', Remove(LIST_KEY, {"b": 2, "a": 1}), '{"l": [3]}'),
        ('{"l": [\n "a"\n]}', Remove(LIST_KEY, "a"), '{"l": []}'),
        ('{"l": [\n "a",\n "b"\n]}', Remove(LIST_KEY, "b"), '{"l": [\n "a"\n]}'),
        (
            '{"l": [\r\n "a",\r\n\r\n "b",\r\n "c"\r\n]}',
            Remove(LIST_KEY, "b"),
            '{"l": [\r\n "a",\r\n\r\n "c"\r\n]}',
        ),
        (
            '{"l": [\n "a", "b",\n "c", "d"\n]}',
            Remove(LIST_KEY, "c"),
            '{"l": [\n "a", "b",\n "d"\n]}',
        ),
        ('{"l": ["a",  "b", "a"]}', Replace(LIST_KEY, "a", "c"), '{"l": ["c",  "b"]}'),
        ('{"l": ["a", "b"]}', Replace(LIST_KEY, "a", "b"), '{"l": ["b"]}'),
        ('{"a" : 1 , "b": 2}', Set(("a",), [3]), '{"a" : [3] , "b": 2}'),
        ('{"a": 1}', Set(("b", "c"), None), '{"a": 1, "b": {"c": null}}'),
    ],
)
def test_changes_only_the_entries_concerned(text, patch, expected):
    assert apply_patches(text, [patch]) == expected


@pytest.mark.parametrize(
    ("text", "patch"),
    [
        (" ", Remove(ALLOW, "a")),
        ("{ }", Replace(ALLOW, "a", "b")),
        ('{"l": [ ]}', Remove(LIST_KEY, "a")),
        ('{"l": ["\\u0061"]}', Add(LIST_KEY, "a")),
        ('{"l": ["a"]}', Replace(LIST_KEY, "a", "a")),
        ('{"l": [ 1.0 ]}', Set(LIST_KEY, (1,))),
    ],
)
def test_a_redundant_patch_changes_nothing(text, patch):
    assert apply_patches(text, [patch]) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"permissions": []}', 'f: "permissions" must be an object.'),
        ('{"permissions": null}', 'f: "permissions" must be an object.'),
        ('{"permissions": {"allow": "hush"}}', 'f: "permissions.allow" must be a list.'),
        ('{"permissions": {},}', "f, line 1, column 19: a trailing comma."),
    ],
)
def test_refuses(text, message):
    with pytest.raises(UserError) as error:
        apply_patches(text, [Add(ALLOW, "a")], "f")
    assert str(error.value) == message


def test_many_patches():
    rules = [f"Bash(job {number})" for number in range(20_000)]
    patches = [Remove(LIST_KEY, rule) for rule in rules[::2]]
    assert apply_patches(json.dumps({"l": rules}, indent=2), patches) == json.dumps(
        {"l": rules[1::2]}, indent=2
    )


VALUES = st.sampled_from(["a", "b", "é\u2028", '"],\\', 7, None, {"k": []}])
KEYS = st.sampled_from([ALLOW, ("permissions", "deny")])
PATCHES = st.lists(
    st.builds(Add, KEYS, VALUES)
    | st.builds(Remove, KEYS, VALUES, st.booleans())
    | st.builds(Replace, KEYS, VALUES, VALUES)
)
SETTINGS = st.fixed_dictionaries(
    {
        "permissions": st.fixed_dictionaries(
            {"allow": st.lists(VALUES)}, optional={"deny": st.lists(VALUES)}
        )
    },
    optional={"other": VALUES},
)


def apply_to_model(settings, patches):
    settings = json.loads(json.dumps(settings))
    permissions = settings["permissions"]
    for patch in patches:
        name = patch.key[1]
        if isinstance(patch, Add) and patch.value not in permissions.setdefault(name, []):
            permissions[name].append(patch.value)
        if isinstance(patch, Add) or name not in permissions:
            continue
        entries = permissions[name]
        old, new = (
            (patch.value, patch.value) if isinstance(patch, Remove) else (patch.old, patch.new)
        )
        if old not in entries or (isinstance(patch, Replace) and old == new):
            continue
        permissions[name] = [entry for entry in entries if entry != old]
        if patch.keep_first if isinstance(patch, Remove) else new not in entries:
            permissions[name].insert(entries.index(old), new)
    return settings


@given(SETTINGS, PATCHES, st.data())
def test_matches_the_model_in_any_layout(settings, steps, data):
    space = st.sampled_from(["", " ", "\n", "\r\n\t", "\n\n  "])
    text = "".join(
        data.draw(space) + part for part in json.JSONEncoder(indent=0).iterencode(settings)
    )
    assert apply_patches(text, []) == text
    assert json.loads(apply_patches(text, steps)) == apply_to_model(settings, steps)


@given(SETTINGS, PATCHES, st.sampled_from([2, 4, "\t", None]), st.sampled_from(["\n", "\r\n"]))
def test_a_formatted_file_stays_formatted(settings, steps, indent, newline):
    def format_json(value):
        return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", newline)

    steps = [patch for patch in steps if "{" not in repr(patch)]
    assert apply_patches(format_json(settings), steps) == format_json(
        apply_to_model(settings, steps)
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"a": {"b": [1]}, "c": 2}', '{"c": 2}'),
        ('{"a": {"b": [1], "c": []}}', '{"a": {"c": []}}'),
        ('{"a": {"b": [1, 2]}}', '{"a": {"b": [2]}}'),
        ('{"a": {"b": []}}', '{"a": {"b": []}}'),
        ('{"a": {"b": [3], "b": [1]}}', '{"a": {"b": [3], "b": []}}'),
    ],
)
def test_drop_empty_removes_emptied_containers(before, after):
    assert apply_patches(before, [Remove(("a", "b"), 1, drop_empty=True)]) == after
