import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.rules import RULE_KINDS, parse_rule


@pytest.mark.parametrize(
    "entry",
    [
        *(
            "Bash(do)",
            "Bash(then make:*)",
            "Bash(for *)",
            "Bash(while read line)",
            "Bash(__NEW_LINE__ date)",
        ),
        *(
            "Bash(cd * && make)",
            "Bash(make a | tee *)",
            "Bash(make :*)",
            "Bash(make )",
            "Bash(# note *)",
        ),
        *(
            "Bash()",
            "Bash(make",
            "*",
            "mcp__a__b(x)",
            "Grep(src/**)",
            "WebFetch(a.example)",
            "// note",
            7,
            None,
        ),
    ],
)
def test_dead_allow_entries(entry):
    assert explain_dead_entry(entry, "allow")


@pytest.mark.parametrize(
    "entry",
    [
        *(
            "Bash(docker ps)",
            "Bash(format:*)",
            "Bash(do*)",
            "Bash(for x in a; do make; done)",
            "Bash([[ -f *)",
        ),
        *(
            "Bash(a && b)",
            "Bash(a && b:*)",
            'Bash(grep "a|b" *)',
            "Bash(bash * | x *)",
            "Bash(python -c ' *)",
        ),
        *(
            "Bash(A=1:*)",
            "Bash(rm -rf x <<E)",
            "Bash(__NEW_LINE__; rm -rf x)",
            "Write",
            "NewTool(x)",
            "mcp__a__*",
        ),
    ],
)
def test_effective_allow_entries(entry):
    assert explain_dead_entry(entry, "allow") is None


@pytest.mark.parametrize(
    ("entry", "is_dead"),
    [
        ("*", False),
        ("Bash(for *)", False),
        ("Bash(command:*)", False),
        ("Bash(command:rm *)", True),
        ("Read(E:/a)", True),
    ],
)
def test_dead_deny_entries(entry, is_dead):
    assert bool(explain_dead_entry(entry, "deny")) is is_dead


@given(
    st.text("Bash()*: \\'\"&|;\n<a", max_size=12),
    st.sampled_from(["{}", "Bash({})"]),
    st.sampled_from(RULE_KINDS),
)
def test_an_entry_that_the_client_skips_is_dead(text, shape, kind):
    assert explain_dead_entry(shape.format(text), kind) or parse_rule(shape.format(text), kind)
