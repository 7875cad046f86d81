"""Finds the guards that the removal of an allow rule orphans."""

from collections.abc import Collection, Sequence

from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.cleanup.guard_migration import find_outdated_guards
from allowminer.cleanup.restrictions import may_restrict
from allowminer.cleanup.wildcards import is_exact_rule
from allowminer.rules.saved_guards import find_guarded_rules, find_guards
from allowminer.workspace import Workspace


def find_orphaned_guards(
    workspace: Workspace,
    removed_rules: Collection[Rule],
    rules: Sequence[Rule],
    *,
    include_retired: bool = True,
) -> list[Rule]:
    """Return the generated guards of `removed_rules` that no other of `rules` could need.

    Only a guard in the file of its allow rule counts. `include_retired` adds the spellings of
    data/guards-*.toml, which otherwise count as handwritten.
    """
    analyzer = workspace.analyzer
    generated: list[Rule] = []
    for allow in removed_rules:
        if allow.kind != "allow" or allow.tool != "Bash" or "*" not in allow.content:
            continue
        asks = [ask for ask in rules if ask.kind == "ask" and ask.source.path == allow.source.path]
        guards = find_guards(allow, asks, analyzer)
        generated += [guard.ask for guard in guards if guard.origin != "handwritten"]
        if include_retired:
            generated += find_outdated_guards(allow, asks, analyzer)
    if not generated:
        return []
    remaining_rules = [rule for rule in rules if rule not in removed_rules]
    return [
        ask
        for ask in dict.fromkeys(generated)
        if not any(_may_require(rule, ask) for rule in remaining_rules)
        and not find_guarded_rules(ask, remaining_rules, analyzer)
    ]


def _may_require(allow: Rule, guard: Rule) -> bool:
    if not may_restrict(guard, allow):
        return False
    if not is_exact_rule(allow):
        return True
    return all(chunk.strip() in allow.content for chunk in parse_pattern(guard.content).chunks)
