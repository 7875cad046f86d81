from hypothesis import given
from hypothesis import strategies as st

from allowminer.mining.ranking import rank_rules


def test_rules_that_only_help_together_are_ranked_together():
    weights = {frozenset("ab"): 10.0, frozenset("c"): 3.0, frozenset("dx"): 50.0}
    assert rank_rules(weights, dict.fromkeys("abcd", 1.0)) == ["a", "b", "c"]


@given(
    st.dictionaries(st.frozensets(st.sampled_from("abcdefg"), min_size=1), st.floats(0.1, 9)),
    st.sets(st.sampled_from("abcdefg")),
)
def test_exactly_the_rules_that_help_are_ranked_once(prompts, offered):
    expected = {rule for rules in prompts if rules <= offered for rule in rules}
    assert sorted(rank_rules(prompts, dict.fromkeys(offered, 1.0))) == sorted(expected)
