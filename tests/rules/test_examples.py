"""Every example of a rule's worst case is a command that someone could type."""

import shlex
from itertools import pairwise

import pytest

from allowminer.catalog.risk import RISK_RANK
from allowminer.claude_code.rules import make_rule, parse_pattern
from allowminer.rules.guards import list_spec_options
from allowminer.shell.parser import parse_shell
from tests.rules.worst_case import get_permissive_workspace


def rate_rule(content, restrictions=()):
    asks = [make_rule("Bash", restriction, "ask") for restriction in restrictions]
    workspace = (
        get_permissive_workspace().assume_rules(asks) if asks else get_permissive_workspace()
    )
    return workspace.rater.rate_saved_rule(make_rule("Bash", content))


def list_wildcard_rules():
    """Return a wildcard rule for each known command, and for each prefix of its examples."""
    catalog = get_permissive_workspace().analyzer.catalog
    prefixes = set(catalog.list_names())
    for name in catalog.list_names():
        for example in catalog.find_spec(name).examples:
            words = example.split("'")[0].split('"')[0].split()
            prefixes.update(" ".join(words[:end]) for end in range(1, len(words) + 1))
    return [f"{prefix} *" for prefix in sorted(prefixes) if not set(prefix) & set("*$|<>;&")]


def validate_example(example, content):
    if parse_shell(example).error:
        return "does not parse"
    if not parse_pattern(content).matches(example):
        return "is not admitted by the rule"
    added = shlex.split(example)[len(content.split()) - 2 :]
    if any(first == second for first, second in pairwise(added)):
        return "repeats a word"
    return None


def test_the_example_of_every_rule_is_valid():
    errors = []
    for content in list_wildcard_rules():
        example = rate_rule(content).example
        if example and (error := validate_example(example, content)):
            errors.append((content, example, error))
    assert errors == []


def test_every_spelling_of_a_guarded_option_has_its_risk():
    analyzer = get_permissive_workspace().analyzer
    safe_examples = []
    for name in analyzer.catalog.list_names():
        spec = analyzer.catalog.find_spec(name)
        for option in list_spec_options(spec, spec.program):
            example = f"{spec.name} {option.rating.example}"
            if (
                RISK_RANK[analyzer.rate_text(example).risk]
                <= RISK_RANK["project"]
                < RISK_RANK[option.rating.risk]
            ):
                safe_examples.append(example)
    assert safe_examples == []


@pytest.mark.parametrize(
    ("content", "example"),
    [
        ("gh pr create *", "gh pr create --fill"),
        ("gh repo fork *", "gh repo fork"),
        ("git remote set-url:*", "git remote set-url origin https://host.example/x"),
        ("git push origin *", "git push origin --force"),
        ("git show *", "git show --output=README.md"),
        ("aws s3 ls *", "aws s3 ls --debug"),
        ("rm -rf *", "rm -rf src"),
    ],
)
def test_an_example_continues_the_words_of_its_rule(content, example):
    assert rate_rule(content).example == example


def test_an_example_shows_what_a_narrow_restriction_misses():
    rating = rate_rule("git reset *", ["git reset --hard *", "git reset* --mer*"])
    assert rating.example == "git reset HEAD~3 --hard"
