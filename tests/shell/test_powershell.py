import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.shell.powershell import parse_powershell


def parse_words(text):
    return [[word.text for word in command.words] for command in parse_powershell(text).commands]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b\r\nc 'd e' # f", [["a", "b"], ["c", "d e"]]),
        ("a 2>&1 |\n  b -c 1,2", [["a"], ["b", "-c", "1,2"]]),
        ("a `\n  b", [["a", "b"]]),
        ("a 'it''s' \"x`\"y\" “z; w”", [["a", "it's", 'x"y', "z; w"]]),
        ("a -m @'\nb; 'c'\n'@; d", [["a", "-m", "b; 'c'"], ["d"]]),
        ("a <# ; b #> c", [["a", "c"]]),
        ("7z l a", [["7z", "l", "a"]]),
    ],
)
def test_plain_commands(text, expected):
    assert parse_words(text) == expected
    assert parse_powershell(text).features == set()


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("a && inner x", "chain"),
        ("a (inner x)", "subexpression"),
        ('a "b $(inner x)"', "subexpression"),
        ("a | % { inner x }", "script block"),
        ("$b=inner x", "assignment"),
        ("if($b){inner x}", "expression"),
        ("& 'inner' x", "call operator"),
        ("inner x; a 'b", "syntax error"),
    ],
)
def test_commands_are_found_inside_other_syntax(text, feature):
    assert ["inner", "x"] in parse_words(text)
    assert feature in parse_powershell(text).features


def test_deep_nesting_is_refused():
    assert "syntax error" in parse_powershell("a " + "(" * 5000 + ")" * 5000).features


_TOKENS = """a 1 $x $( @( @{ ( ) { } ' " @' '@ ` ; | && & . , > 2>&1 < # <# #> = if “ \0""".split()


@given(st.lists(st.sampled_from([*_TOKENS, " ", " ", "\n"]), max_size=14).map("".join))
def test_the_first_command_is_always_parsed(text):
    assert parse_words(f"first x; {text}")[0] == ["first", "x"]
