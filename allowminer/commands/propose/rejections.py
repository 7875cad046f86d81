"""Counts the calls that the author rejected, by kind of command and without arguments."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from allowminer.claude_code.rules import SHELL_TOOLS, make_rule, parse_pattern, parse_rule
from allowminer.replay.missing_rules import MissingRule, is_literal
from allowminer.replay.prompts import UncoveredCalls, find_blamed_rules
from allowminer.replay.rejections import is_refused
from allowminer.rules.shared_values import has_unknown_value
from allowminer.team.privacy import find_sharing_problem
from allowminer.team.proposal_file import MAX_RULES, Rejection
from allowminer.team.team_file import TeamFile


def collect_rejections(uncovered: UncoveredCalls, team: TeamFile) -> tuple[Rejection, ...]:
    """Return the rejected kinds of command. As in `suggest`, a low rejection rate is ignored."""
    get_kind = cache(lambda missing: _generalize_to_kind(missing, team))

    def collect_kinds(missing_rules: Iterable[MissingRule]) -> set[str]:
        return {kind for kind in map(get_kind, missing_rules) if kind}

    rejected: Counter[str] = Counter()
    for group in uncovered.groups:
        if group.rejected:
            rejected.update(
                dict.fromkeys(collect_kinds(find_blamed_rules(group)), len(group.rejected))
            )
    if not rejected:
        return ()

    run_counts: Counter[str] = Counter()
    for group in uncovered.groups:
        run_counts.update(dict.fromkeys(collect_kinds(group.missing), len(group.ran)))
    rejections = []
    for kind in sorted(rejected, key=lambda kind: (-rejected[kind], kind)):
        if is_refused(run_counts[kind], rejected[kind]) and _is_shareable(kind, team):
            rejections.append(Rejection(kind, rejected[kind]))
    return tuple(rejections[:MAX_RULES])


def _is_shareable(rule_text: str, team: TeamFile) -> bool:
    """Return whether `rule_text` may go into a proposal, although its author never selects it."""
    rule = parse_rule(rule_text, "allow", team.file.source)
    if rule is None or find_sharing_problem(rule_text, team.directory):
        return False
    return not has_unknown_value(rule, team.rater.analyzer)


def _generalize_to_kind(missing: MissingRule, team: TeamFile) -> str | None:
    """Return the rule text for the kind of command in `missing`.

    Return None for a path, and for a use that no proposed rule would allow.
    """
    if missing.tool in ("Read", "Edit") or missing.risk == "dangerous":
        return None
    if missing.tool not in SHELL_TOOLS:
        return missing.rule or None
    # A variable in front of the command has a value, which is as private as an argument.
    if missing.rule.endswith(" *)") and "=" not in missing.rule:
        return missing.rule
    if not is_literal(missing.action) or "=" in missing.action:
        return None
    kind = make_rule(missing.tool, f"{missing.action} *")
    if missing.content is None and missing.example:
        guards = team.rate_rule(kind).guards
        if any(parse_pattern(guard.content).matches(missing.example) for guard in guards):
            return None
    return kind.text
