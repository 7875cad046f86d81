import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.claude_code.permissions.decision import Permissions
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.permissions.wrappers import list_restricting_spellings
from allowminer.claude_code.rule_index import RuleIndex
from allowminer.claude_code.rules import make_rule, parse_pattern, parse_rule
from allowminer.shell.parser import parse_shell
from allowminer.wildcard import match_wildcard

CONTENT = st.text("ab *:()\\", min_size=1, max_size=8)


@pytest.mark.parametrize(
    "text",
    ['Bash(node -e "console.log(Date.now())")', r'Bash(node -e "console.log\(Date.now\(\)\)")'],
)
def test_inner_parentheses_parse_with_and_without_escapes(text):
    assert parse_rule(text).content == 'node -e "console.log(Date.now())"'


@pytest.mark.parametrize(
    "entry", ["Bash(open", "Bash(a) b", "Bash()", "// note", "*", "mcp__a(b)", "", 7, None, {}]
)
def test_entries_that_the_client_skips(entry):
    assert parse_rule(entry) is None


@pytest.mark.parametrize(
    ("entry", "is_valid"),
    [
        ("mcp__github__create_pull_request(repo:acme*)", True),
        ("mcp__a__b(repo:*)", True),
        ("mcp__a__b(a.b : c d)", True),
        *((f"mcp__a__b({content})", False) for content in ("acme", "*", "", ":c", "repo:")),
        *((f"{tool}(repo:x)", False) for tool in ("mcp__a", "mcp__a__*", "mcp__*")),
    ],
)
def test_only_a_restriction_on_one_mcp_tool_takes_a_parameter(entry, is_valid):
    assert bool(parse_rule(entry, "deny")) == bool(parse_rule(entry, "ask")) == is_valid
    assert parse_rule(entry, "allow") is None


@given(CONTENT.filter(lambda content: content != "*"))
def test_rule_content_round_trips(content):
    assert parse_rule(make_rule("Bash", content).text).content == content


@given(st.text(max_size=30))
def test_any_text_is_a_rule_or_is_skipped(text):
    rule = parse_rule(f"Bash({text})")
    assert rule is None or parse_pattern(rule.content).chunks


@given(st.text("ab*", max_size=7), st.text("ab", max_size=7))
def test_wildcards_match_as_a_regular_expression_would(pattern, text):
    assert match_wildcard(pattern.split("*"), text) == bool(
        re.fullmatch(pattern.replace("*", ".*"), text)
    )


@given(
    st.lists(CONTENT, max_size=6),
    st.text("ab :", min_size=1, max_size=8).filter(lambda text: text[0] != " "),
)
def test_the_index_agrees_with_a_linear_scan(contents, text):
    rules = [make_rule("Bash", content) for content in contents]
    assert set(RuleIndex(rules).find_matches(text)) == {
        rule for rule in rules if parse_pattern(rule.content).matches(text)
    }


def test_the_restriction_prefilter_misses_no_spelling():
    contents = ["git push:*", "rm -rf src", "sudo *", "X=1 make *", "git*"]
    texts = ["git push", "g'i't push", "/bin/git push x", "env A=1 r\\m -rf src", "X='1' make a"]
    texts += ["timeout 5 git\tpush", "sudo ls", "ls", "2>x git push", "xargs rm -rf src"]
    for content in contents:
        rule = make_rule("Bash", content, "deny")
        bash = PermissionEvaluator(Permissions("/p", "/home/a", rules=(rule,))).bash
        for text in texts:
            [command] = parse_shell(text).commands
            is_matched = any(
                map(bash.restriction_index.find_matches, list_restricting_spellings(command))
            )
            assert bool(bash.find_restriction(command)) == is_matched, (content, text)
