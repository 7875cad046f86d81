"""Reviews `!path` entries, which exempt from the deny or ask rules that precede them."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from allowminer.claude_code.coverage import is_negated
from allowminer.claude_code.rules import Rule
from allowminer.commands.review_diff.findings import DiffEdit, DiffFinding
from allowminer.team.team_file import TeamFile


class _Exemption(NamedTuple):
    rule: Rule
    exempts_from: list[Rule]


def is_exemption(rule: Rule) -> bool:
    return rule.kind != "allow" and is_negated(rule)


def review_exemptions(old: TeamFile, new: TeamFile) -> Iterator[DiffFinding]:
    """Yield a finding for each exemption that is new, or that applies to an additional rule."""
    old_exemptions = _index_exemptions(old)
    for rule_key, exemption in _index_exemptions(new).items():
        rule = exemption.rule
        previous = old_exemptions.get(rule_key)
        verb = "add" if previous is None else "move"
        index = new.file.get_entries(rule.kind).index(rule.text)
        edit = DiffEdit(f"{verb} {rule.kind}", rule.text, ("permissions", rule.kind), index)
        if weakened_rule := _find_weakened_rule(exemption, previous, old, new):
            yield DiffFinding(edit, "weakened", f"exempts from {weakened_rule.text}", "a reason")
        elif previous is None and exemption.exempts_from:
            yield DiffFinding(edit, "changed", "exempts from a new rule")
        elif previous is None:
            yield DiffFinding(edit, "dead", "follows no rule to exempt from")


def _find_weakened_rule(
    exemption: _Exemption, previous: _Exemption | None, old: TeamFile, new: TeamFile
) -> Rule | None:
    """Return a rule of `old` that `exemption` weakens and its `previous` version did not."""
    exempted_keys: set[Hashable] = set()
    if previous:
        exempted_keys = {old.get_rule_key(rule) for rule in previous.exempts_from}
    newly_exempted = [
        rule for rule in exemption.exempts_from if new.get_rule_key(rule) not in exempted_keys
    ]
    coverage = new.build_coverage(newly_exempted)
    for rule in old.active_rules:
        if rule.kind not in ("deny", exemption.rule.kind) or is_exemption(rule):
            continue
        if old.get_rule_key(rule) in exempted_keys:
            continue
        if rule in newly_exempted or coverage.find_covering(rule):
            return rule
    return None


def _index_exemptions(team: TeamFile) -> dict[Hashable, _Exemption]:
    """Return the exemptions of `team` by their canonical keys.

    A rule that is repeated after an exemption applies again, so only its last copy counts.
    """
    last_index = {team.get_rule_key(rule): index for index, rule in enumerate(team.rules)}
    rules = [team.rules[index] for index in sorted(last_index.values())]
    exemptions = {}
    for index, rule in enumerate(rules):
        if is_exemption(rule):
            exempted = [other for other in rules[:index] if _can_exempt(rule, other)]
            exemptions[team.get_rule_key(rule)] = _Exemption(rule, exempted)
    return exemptions


def _can_exempt(exemption: Rule, earlier: Rule) -> bool:
    is_relative = bool(earlier.content) and earlier.content[0] not in "/~!"
    return is_relative and (earlier.kind, earlier.tool) == (exemption.kind, exemption.tool)
