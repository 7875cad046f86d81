import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.claude_code.coverage import CoverageIndex, canonicalize_rule
from allowminer.claude_code.permissions.path_patterns import anchor_path_pattern, match_path_pattern
from allowminer.claude_code.rules import SettingsSource, make_rule, parse_pattern, parse_rule

ROOT, HOME = "/home/dev/project", "/home/dev"


def parse_prefixed_rule(text):
    kind, _, rule_text = text.partition(" ")
    return parse_rule(rule_text, kind) if kind in ("ask", "deny") else parse_rule(text)


def is_covering(broad, narrow):
    return CoverageIndex([broad, narrow], ROOT, HOME).find_covering(narrow) == [broad]


@pytest.mark.parametrize(
    ("first", "second", "is_equal"),
    [
        ("Bash(cargo fmt:*)", "Bash(cargo fmt *)", True),
        ("Bash", "Bash(*)", True),
        (r"Bash(node -e 'f\(\)')", "Bash(node -e 'f()')", True),
        ("PowerShell(Get-Item *)", "PowerShell(get-item:*)", True),
        ("Read(~/lib/**)", "Read(//home/dev/lib/**)", True),
        ("WebFetch(domain:A.example.)", "WebFetch(domain:a.example)", True),
        ("mcp__tracker", "mcp__tracker__*", True),
        ("Task(reviewer)", "Agent(reviewer)", True),
        ("Skill(/ship)", "Skill(ship)", True),
        ("Bash(ls *)", "Bash(ls*)", False),
        ("Read", "Read(*)", False),
        ("deny Read", "deny Read(*)", True),
        ("deny mcp__a__b(repo:x*)", "deny mcp__a__b", False),
        ("Bash(a && b:*)", "Bash(a && b *)", False),
        ("Read(/lib/**)", "Read(//lib/**)", False),
        ("deny Read(!a)", "deny Read(a)", False),
    ],
)
def test_canonical_keys(first, second, is_equal):
    assert (
        canonicalize_rule(parse_prefixed_rule(first), ROOT, HOME)
        == canonicalize_rule(parse_prefixed_rule(second), ROOT, HOME)
    ) is is_equal


@pytest.mark.parametrize(
    ("broad", "narrow"),
    [("Read", "Read(*)"), ("Write", "Write(*)"), ("deny mcp__a__b", "deny mcp__a__b(repo:x*)")],
)
def test_a_bare_tool_covers_its_narrower_form_and_not_the_reverse(broad, narrow):
    assert is_covering(parse_prefixed_rule(broad), parse_prefixed_rule(narrow))
    assert not is_covering(parse_prefixed_rule(narrow), parse_prefixed_rule(broad))


def test_a_single_slash_has_another_anchor_in_the_user_file():
    user, local = (
        parse_rule("Read(/a)", "allow", SettingsSource("", "", anchor))
        for anchor in (f"{HOME}/.claude", ROOT)
    )
    assert canonicalize_rule(user, ROOT, HOME) != canonicalize_rule(local, ROOT, HOME)


@pytest.mark.parametrize(
    ("broad", "narrow"),
    [
        ("Bash(mkdir:*)", "Bash(mkdir -p out)"),
        ("Bash(git log *)", "Bash(git log)"),
        ("Bash(git *)", "Bash(git log:*)"),
        ("Bash(git tag*)", "Bash(git tag *)"),
        ("Bash(rm *)", "Bash(rm -f a_*.txt)"),
        ("Bash(pytest *)", "Bash(timeout 30 pytest -q 2>&1)"),
        ("Bash", "Bash(a && b)"),
        ("deny Bash(helm *)", "Bash(cd x && helm list)"),
        ("ask Bash(git *)", "Bash(FOO=1 git push)"),
        ("deny Bash(rm *)", "deny Bash(rm -rf *)"),
        ("PowerShell(Get-Item *)", "PowerShell(get-item a)"),
        ("Read(//srv/**)", "Read(//srv/app/**/*.log)"),
        ("Edit(docs/**)", "Edit(docs/a.md)"),
        ("deny Read(secrets/**)", "Edit(secrets/a)"),
        ("WebFetch(domain:*.a.example)", "WebFetch(domain:*.docs.a.example)"),
        ("WebFetch", "WebFetch(domain:a.example)"),
        ("Skill(ship *)", "Skill(ship)"),
        ("mcp__tracker", "mcp__tracker__get_*"),
        ("deny mcp__*", "mcp__tracker"),
    ],
)
def test_covered(broad, narrow):
    assert is_covering(parse_prefixed_rule(broad), parse_prefixed_rule(narrow))


@pytest.mark.parametrize(
    ("broad", "narrow"),
    [
        ("Bash(ls *)", "Bash(lsof)"),
        ("Bash(ls *)", "Bash(ls*)"),
        ("Bash(npm run test:*)", "Bash(npm run test:e2e)"),
        ("Bash(* --help *)", "Bash(npm --help *)"),
        ("Bash(tox *)", "Bash(SUITE=billing tox *)"),
        ("Bash(make *)", "Bash(make lint || echo failed)"),
        ("Bash(make *)", "Bash(make lint && deploy:*)"),
        ("Bash(find *)", "Bash(find . -delete)"),
        ("Bash(echo *)", "Bash(echo a > out)"),
        ("Bash(echo *)", "Bash(echo $X)"),
        ("Bash(echo *)", "Bash(echo {a,b})"),
        ("Bash(source *)", "Bash(source x)"),
        ("Bash(git *)", "PowerShell(git status)"),
        ("PowerShell(git *)", "PowerShell(git status; del a)"),
        ('Bash("C:/Apps/m.exe" *)', 'Bash("/c/Apps/m.exe" a)'),
        ("deny Bash(git clean *)", "Bash(git *)"),
        ("Read(//srv/app/**)", "Read(//srv/apple/**)"),
        ("Read(//srv/*/a)", "Read(//srv/**/a)"),
        ("Read(//srv/a?)", "Read(//srv/a*)"),
        ("Read", "Read(//srv/**)"),
        ("Edit(//srv/**)", "Read(//srv/**)"),
        ("WebFetch(domain:*.a.example)", "WebFetch(domain:a.example)"),
        ("mcp__tracker", "mcp__tracker2__get"),
        ("mcp__tracker__get_*", "mcp__tracker"),
    ],
)
def test_not_covered(broad, narrow):
    assert not is_covering(parse_prefixed_rule(broad), parse_prefixed_rule(narrow))


def test_a_deny_with_an_exemption_covers_nothing():
    rules = [
        parse_prefixed_rule(text)
        for text in ("deny Read(*.env)", "deny Read(!a.env)", "Read(a.env)")
    ]
    assert CoverageIndex(rules, ROOT, HOME).find_covering(rules[2]) == []


def build_text_strategy(parts, separator=""):
    return st.lists(st.sampled_from(parts), min_size=1, max_size=4).map(separator.join)


@given(
    st.lists(build_text_strategy(["a", "b", " ", "*", " *", ":*"]).map("a".__add__), max_size=12),
    st.lists(build_text_strategy("ab :")),
)
def test_a_covering_pattern_matches_all_that_the_covered_one_does(contents, tails):
    rules = [make_rule("Bash", content) for content in contents]
    coverage = CoverageIndex(rules, ROOT, HOME)
    for narrow in rules:
        texts = [
            text
            for tail in tails
            if parse_pattern(narrow.content).matches(text := f"a{tail}".strip())
        ]
        for broad in coverage.find_covering(narrow):
            assert all(map(parse_pattern(broad.content).matches, texts))


@given(
    st.lists(build_text_strategy(["a", "b", "*", "**", "a*", "?"], "/"), max_size=10),
    st.lists(build_text_strategy(["a", "b", "ab"], "/")),
)
def test_a_covering_path_rule_matches_all_that_the_covered_one_does(patterns, paths):
    rules = [make_rule("Read", f"//{pattern}") for pattern in patterns]
    coverage = CoverageIndex(rules, ROOT, HOME)
    for narrow in rules:
        matched = [
            path
            for path in paths
            if match_path_pattern(anchor_path_pattern(narrow, ROOT, HOME), path)
        ]
        for broad in coverage.find_covering(narrow):
            assert all(
                match_path_pattern(anchor_path_pattern(broad, ROOT, HOME), path) for path in matched
            )
