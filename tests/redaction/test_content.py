import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.redaction.content import find_secret_lines, select_lines

VALUE = "Zq8Lr2Vx7Tn4" + "Kd9Wb3Hs6Mc1Yf5P"


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [("session", True), ("PHPSESSID", True), ("connect.sid", True), ("theme", False)],
)
@pytest.mark.parametrize(
    "template", ['"name": "{}",\n  "value": "{}",', "shop.test\tFALSE\t/\tTRUE\t0\t{}\t{}"]
)
def test_a_session_cookie_is_a_secret(template, name, is_secret):
    assert bool(find_secret_lines(template.format(name, VALUE))) == is_secret


@pytest.mark.parametrize(("prefix", "is_secret"), [("", True), ("a note\n", True), ("a", False)])
def test_a_token_counts_at_the_start_of_a_line_but_not_inside_a_word(prefix, is_secret):
    assert bool(find_secret_lines(f"{prefix}ghp" + f"_{VALUE}\n")) == is_secret


@pytest.mark.parametrize(
    "template",
    [
        '{"variables":{"NAME":{"value":"VALUE"}}}',
        '"NAME": {\n  "sensitive": true,\n  "type": "string",\n  "value": "VALUE"\n}',
        'variable "NAME" {\n  description = "For the shop"\n  default     = "VALUE"\n}',
        "NAME:\r\n  value: VALUE\r\n",
        '[NAME]\nvalue = "VALUE"',
        "NAME: >-\n  VALUE",
        "<NAME>\n  VALUE\n</NAME>",
        'const NAME =\n  "VALUE";',
        'NAME = (\n    "VALUE"\n)',
        'NAME = """VALUE"""',
        '"NAME": ["VALUE"]',
        'connect(process.env.NAME || "VALUE")',
        'connect(os.getenv("NAME") or "VALUE")',
    ],
)
def test_a_value_may_stand_apart_from_its_name(template):
    text = template.replace("VALUE", VALUE)
    [line] = find_secret_lines(text.replace("NAME", "db_password"))
    assert VALUE in line
    assert not find_secret_lines(text.replace("NAME", "sort_key_name"))
    assert not find_secret_lines(
        template.replace("NAME", "db_password").replace("VALUE", "change-me")
    )


@given(st.text("abAİÉ\u212a?\n"), st.lists(st.text("abiék?", max_size=2), max_size=3))
def test_selected_lines_are_those_that_contain_a_literal(text, literals):
    expected = [
        line for line in text.split("\n") if any(literal in line.lower() for literal in literals)
    ]
    assert select_lines(text, literals) == expected
