"""Infers the subcommands of a program that has no spec from the variation in its calls."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from allowminer.claude_code.rules import make_rule
from allowminer.heuristics.keywords import SUBCOMMAND
from allowminer.replay.missing_rules import MissingRule, is_literal
from allowminer.workspace import Workspace

MAX_DEPTH = 2


def generalize_subcommands(
    workspace: Workspace, missing_rules: Iterable[MissingRule]
) -> dict[MissingRule, MissingRule]:
    """Map each of `missing_rules` that has an inferred subcommand to a wildcard rule.

    A word is a subcommand if it looks like one and calls vary after it. Other rules stay exact.
    """
    prefixes = {
        missing: _list_prefixes(missing) for missing in missing_rules if missing.unknown_word_count
    }
    commands_by_prefix: dict[str, set[str]] = defaultdict(set)
    programs_with_subcommands = set()
    for missing, candidates in prefixes.items():
        for prefix in candidates:
            commands_by_prefix[prefix].add(missing.example)
        if len(candidates) > 1:
            programs_with_subcommands.add(candidates[-1])

    def is_usable(prefix: str) -> bool:
        return len(commands_by_prefix[prefix]) > 1 and prefix not in programs_with_subcommands

    rate = cache(lambda prefix: workspace.rater.rate_saved_rule(make_rule("Bash", f"{prefix} *")))
    generalized = {}
    for missing, candidates in prefixes.items():
        prefix = next(filter(is_usable, candidates), "")
        if is_literal(prefix) and rate(prefix).risk == missing.risk:
            generalized[missing] = missing._replace(
                content=f"{prefix} *", reason=rate(prefix).reason
            )
    return generalized


def _list_prefixes(missing: MissingRule) -> list[str]:
    """Return the candidate prefixes of `missing.example`, from the longest to the bare program."""
    words = missing.example.split(" ")
    length = missing.unknown_word_count
    prefixes = [" ".join(words[:length])]
    for word in words[length : length + MAX_DEPTH]:
        if not SUBCOMMAND.fullmatch(word):
            break
        prefixes.insert(0, f"{prefixes[0]} {word}")
    return prefixes
