"""The migration of guards from the spellings of earlier releases to the current ones.

Only `audit --fix` and `prune` run it. To the rest of the package, a guard of release 0.2 is a
handwritten ask rule. Each data/guards-RELEASE.toml lists, by program, the patterns that one
release appended to the words of an allow rule. To retire a spelling, add it to such a file.
"""

import tomllib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from allowminer.analysis.analyzer import Analyzer
from allowminer.claude_code.rules import Rule, make_rule, parse_pattern
from allowminer.cleanup.restrictions import may_restrict
from allowminer.rules import guards
from allowminer.rules.saved_guards import (
    WildcardCommand,
    find_guarded_rules,
    find_outdated_option,
    resolve_wildcard,
)


class GuardMigration(NamedTuple):
    """The outdated guards to remove, and the current guards to add to the same file."""

    removes: tuple[Rule, ...]
    adds: tuple[Rule, ...]


def find_outdated_guards(allow: Rule, rules: Sequence[Rule], analyzer: Analyzer) -> list[Rule]:
    """Return those of `rules` that only an earlier release writes as guards of `allow`."""
    asks = [rule for rule in rules if rule.kind == "ask" and rule.tool == allow.tool]
    if not asks or allow.kind != "allow" or parse_pattern(allow.content or "*").is_exact:
        return []
    wildcard = resolve_wildcard(allow, analyzer)
    if not wildcard:
        return []
    return [ask for ask in asks if _is_outdated(ask, wildcard)]


def migrate_guards(allow: Rule, rules: Sequence[Rule], analyzer: Analyzer) -> GuardMigration | None:
    """Return the migration of the guards of `allow`, or None if they are up to date.

    An outdated guard stays while it is the current guard of another of `rules`.
    """
    outdated = find_outdated_guards(allow, rules, analyzer)
    wildcard = resolve_wildcard(allow, analyzer) if outdated else None
    if not wildcard:
        return None
    contents = guards.build_guard_contents(wildcard.prefix, wildcard.options)
    adds = _make_missing_guards(contents, outdated[0], rules)
    removes = tuple(ask for ask in outdated if not _is_current(ask, rules, analyzer))
    return GuardMigration(removes, adds) if removes or adds else None


def migrate_orphaned_guard(
    ask: Rule, rules: Sequence[Rule], analyzer: Analyzer
) -> GuardMigration | None:
    """Return the migration of `ask` if it is an outdated guard of none of `rules`, else None.

    Without its allow rule it could also be handwritten, so it is only ever respelled: its
    replacements are the current guards for the risky options that it matches.
    """
    if ask.kind != "ask" or ask.tool != "Bash" or any(may_restrict(ask, rule) for rule in rules):
        return None
    pattern = parse_pattern(ask.content)
    wildcard = resolve_wildcard(make_rule("Bash", f"{pattern.head.strip()} *"), analyzer)
    if not wildcard or not _is_outdated(ask, wildcard):
        return None
    options = [
        option
        for option in wildcard.options
        if pattern.matches(f"{wildcard.prefix} {option.rating.example}")
    ]
    if not options:
        return None
    contents = guards.build_guard_contents(wildcard.prefix, options)
    return GuardMigration((ask,), _make_missing_guards(contents, ask, rules))


def _make_missing_guards(
    contents: list[str], outdated: Rule, rules: Sequence[Rule]
) -> tuple[Rule, ...]:
    """Return an ask rule for each of `contents` that the file of `outdated` lacks."""
    expected = [make_rule(outdated.tool, content, "ask", outdated.source) for content in contents]
    return tuple(guard for guard in expected if guard not in rules)


def _is_outdated(ask: Rule, wildcard: WildcardCommand) -> bool:
    if any(
        ask.content == guards.build_guard_content(wildcard.prefix, option)
        for option in wildcard.options
    ):
        return False
    if find_outdated_option(ask, wildcard):
        return True
    program = wildcard.spec.name.partition(" ")[0]
    patterns = _load_retired_patterns().get(program, ())
    return any(ask.content == wildcard.prefix + pattern for pattern in patterns)


def _is_current(ask: Rule, rules: Sequence[Rule], analyzer: Analyzer) -> bool:
    return any(guard.origin == "current" for guard in find_guarded_rules(ask, rules, analyzer))


@cache
def _load_retired_patterns() -> dict[str, list[str]]:
    """Return the guard patterns of all earlier releases, by program."""
    patterns_by_program: dict[str, list[str]] = defaultdict(list)
    for path in (Path(__file__).parent / "data").glob("guards-*.toml"):
        for program, patterns in tomllib.loads(path.read_text("utf-8")).items():
            patterns_by_program[program] += patterns
    return patterns_by_program
