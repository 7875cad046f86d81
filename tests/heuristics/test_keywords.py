"""A verb that makes a task's name risky also stops a grant."""

import pytest

from allowminer.heuristics.keywords import find_risky_keyword, rate_name


@pytest.mark.parametrize("verb", "undeploy unpublish terminate revoke downgrade populate".split())
def test_destructive_verb(verb):
    assert rate_name(f"ci:{verb}").risk == "dangerous"
    assert find_risky_keyword(f"/api/{verb}") == verb


@pytest.mark.parametrize("verb", "install reinstall sync bump upgrade update distribute".split())
def test_external_verb(verb):
    assert rate_name(f"ci:{verb}").risk == "external"
    assert find_risky_keyword(f"--{verb}-all") == verb


@pytest.mark.parametrize("word", ["clean", "force", "env", "cron", "trigger"])
def test_ambiguous_word_only_stops_a_grant(word):
    assert rate_name(word) is None
    assert find_risky_keyword(word) == word
