"""The effect that a selection of rules and grants would have had on the prompts in a history."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass, field
from operator import add
from typing import NamedTuple

from allowminer.catalog.risk import RISK_RANK, is_safe_risk
from allowminer.commands.suggest.file_edits import is_file_edit
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import RefusalCause
from allowminer.replay.missing_rules import MissingRule
from allowminer.replay.modes import SUPERVISIONS, Supervision
from allowminer.replay.prompts import CallGroup, UncoveredCalls

_HOOK_REFUSALS: dict[RefusalCause, tuple[str, str]] = {
    "not understood": ("Complex shell", "the hook cannot tell what it would do"),
    "risky command": ("Other commands", "no grant covers them"),
    "path": ("Other paths", "the command reads or writes where no grant lets it"),
    "restriction": ("Ask and deny rules", "they overrule the hook"),
    "out of bounds": ("Beyond a grant", "the command does more than its grant allows"),
    "set aside": ("Left to Claude Code", "the settings or the mode keep the hook out"),
}


class RemainingPrompts(NamedTuple):
    """Prompts that remain for one reason."""

    category: str
    reason: str
    prompt_count: int


@dataclass
class PromptCounts:
    """Counts of calls that ran."""

    uncovered: int = 0  # the current settings do not allow them
    by_rules: int = 0
    by_hook: int = 0  # beyond those
    hook_evaluated: int = 0  # uncovered calls that were evaluated against the hook
    # Of those, the calls that the rules allow, and that the hook allows without Bash rules.
    by_rules_alone: int = 0
    by_hook_alone: int = 0

    def __add__(self, other: PromptCounts) -> PromptCounts:
        return PromptCounts(*map(add, astuple(self), astuple(other), strict=True))


@dataclass
class SelectionEffect:
    total: PromptCounts = field(default_factory=PromptCounts)
    by_supervision: dict[Supervision, PromptCounts] = field(
        default_factory=lambda: {name: PromptCounts() for name in SUPERVISIONS}
    )
    remaining_prompts: list[RemainingPrompts] = field(default_factory=list)


def sum_effects(effects: Iterable[SelectionEffect]) -> SelectionEffect:
    """Return the effect in all the projects of `effects` together."""
    result = SelectionEffect()
    remaining: Counter[tuple[str, str]] = Counter()
    for effect in effects:
        result.total += effect.total
        for supervision, counts in effect.by_supervision.items():
            result.by_supervision[supervision] += counts
        remaining.update({row[:2]: row.prompt_count for row in effect.remaining_prompts})
    result.remaining_prompts = _sort_remaining(remaining)
    return result


def _sort_remaining(counts: Counter[tuple[str, str]]) -> list[RemainingPrompts]:
    keys = sorted(counts, key=lambda key: (-counts[key], key))
    return [RemainingPrompts(*key, counts[key]) for key in keys]


def compute_effect(
    uncovered: UncoveredCalls, rules: Collection[str], policy: Policy, *, with_hook: bool
) -> SelectionEffect:
    """Return the effect of `rules` and `policy` on `uncovered`.

    The hook's share is always counted, but its prompts count as remaining unless `with_hook`.
    """
    effect = SelectionEffect()
    selected = frozenset(rules)
    remaining: Counter[tuple[str, str]] = Counter()
    for group in uncovered.groups:
        count = len(group.ran)
        result = group.result
        by_rules = group.is_fixable and group.rules <= selected
        by_hook = policy.can_approve(result.hook_requirements)
        was_evaluated = result.detail in ("grants", "both")
        by_other_rules = by_rules and all(missing.tool != "Bash" for missing in group.missing)
        for counts in (effect.total, effect.by_supervision[result.supervision]):
            counts.uncovered += count
            counts.by_rules += count * by_rules
            counts.by_hook += count * (by_hook and not by_rules)
            counts.hook_evaluated += count * was_evaluated
            counts.by_rules_alone += count * (was_evaluated and by_rules)
            counts.by_hook_alone += count * (was_evaluated and (by_hook or by_other_rules))
        if count and not by_rules and not (by_hook and with_hook):
            remaining[_find_main_cause(group, selected, policy if with_hook else None)] += count
    effect.remaining_prompts = _sort_remaining(remaining)
    return effect


def _find_main_cause(
    group: CallGroup, selected: frozenset[str], policy: Policy | None
) -> tuple[str, str]:
    """Return the category and reason of the prompt: a risky part, else a blocker, else a rule."""
    result = group.result
    if policy is not None and result.hook_requirements is not None:
        grants = sorted(
            requirement.grant.text
            for requirement in policy.find_unmet_requirements(result.hook_requirements)
        )
        return grants[0], "this grant is not selected"
    unselected = [missing for missing in group.missing if missing.rule not in selected]
    riskiest = max(unselected, key=_get_severity_key, default=None)
    if riskiest and RISK_RANK[riskiest.risk] >= RISK_RANK["external"]:
        return riskiest.action, riskiest.reason
    if policy is not None and result.hook_refusal and (not riskiest or is_safe_risk(riskiest.risk)):
        return _HOOK_REFUSALS[result.hook_refusal]
    if is_file_edit(group):
        return "File edits", "each edit asks, unless you accept edits or have Edit rules"
    if result.blockers and not (riskiest and policy is not None):
        return result.blockers[0].cause.capitalize(), result.blockers[0].reason
    if not riskiest:
        return "Other calls", "no rule would help"
    if riskiest.content is not None and is_safe_risk(riskiest.risk):
        return riskiest.action, "its rule is not selected"
    return riskiest.action, riskiest.reason


def _get_severity_key(missing: MissingRule) -> tuple[int, bool]:
    return RISK_RANK[missing.risk], missing.content is None
