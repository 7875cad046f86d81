"""Which rules `suggest --yes` writes: safe ones in repeated use, that add no prompt."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.mining.prompt_regressions import PromptRegressionCheck
from allowminer.mining.restrictions import find_bypassed_restriction
from allowminer.mining.savings import PromptSavings
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.replay.modes import infer_recent_supervision
from allowminer.replay.prompts import UncoveredCalls

MIN_USES = 2
# A settings file that is much longer than this goes unread.
MAX_MINED_RULES = 35
MAX_RULES = 40
MAX_GUARDS = 10
MAX_TOTAL_GUARDS = 30  # with suggested guards; applies only to the default rules
# A rule that saves this many prompts for each of its guards gets them even beyond that limit.
MIN_SAVINGS_PER_GUARD = 15


class Preselection:
    def __init__(
        self, uncovered: UncoveredCalls, savings: PromptSavings, unchecked: Collection[str]
    ) -> None:
        workspace = uncovered.workspace
        calls = [call for call, _ in uncovered.replayed]
        self._rater = workspace.rater
        self._savings = savings
        self._unchecked = unchecked
        self._supervision = infer_recent_supervision(calls, workspace.permissions.mode)
        self._regressions = PromptRegressionCheck(uncovered)
        self._auto_client = workspace.assume_mode("auto").client
        self._hits = uncovered.count_rule_hits()
        directories = sorted(
            {
                workspace.session_directory,
                *(call.session_directory or workspace.session_directory for call in calls),
            }
        )
        self._workspaces = [
            workspace.assume_directory(directory).assume_mode("default")
            for directory in directories
        ]
        local_rules = [rule for rule in workspace.permissions.rules if rule.source.scope == "local"]
        self._count_by_kind = Counter(rule.kind for rule in local_rules)
        asks = {rule.content for rule in local_rules if rule.kind == "ask"}
        self._saved_ask_count = len(asks)
        optional = {
            guard
            for rule in local_rules
            if rule.kind == "allow"
            for guard in self._rater.rate_proposed_rule(rule).suggested_guards
        }
        self._count_by_kind["ask"] -= len(optional & asks)

    def add_caution(self, offer: SuggestedRule) -> SuggestedRule:
        """Return `offer` with `caution` set to the reason not to preselect it, if any."""
        if not offer.rating.is_safe:
            return offer
        return replace(offer, caution=self._find_caution(offer))

    def select_rules(self, offered: Mapping[str, SuggestedRule]) -> set[str]:
        """Return the texts of the `offered` rules to preselect.

        Dropping one rule can make another useless, so this iterates to a fixed point.
        """
        selected = {rule for rule, offer in offered.items() if _is_eligible(offer)}
        while True:
            losses = self._savings.count_losses(selected)
            mined = [offered[rule] for rule in sorted(selected) if not offered[rule].replaces]
            dropped = (
                _find_conflicting_rules(mined, losses)
                or self._find_low_savings_rules(mined, losses)
                or self._find_overguarded_rule(mined, losses)
            )
            if not dropped:
                return selected
            selected -= dropped

    def select_defaults(
        self, selected: Sequence[SuggestedRule], defaults: Iterable[SuggestedRule]
    ) -> list[SuggestedRule]:
        """Return those of `defaults` that can join `selected` within the rule and guard limits."""
        capacity = MAX_RULES - self._count_by_kind["allow"] - len(selected)
        added: list[SuggestedRule] = []
        for offer in defaults:
            if offer.caution or offer.evidence.is_refused or len(added) >= capacity:
                continue
            is_within_limit = self._count_guards([*selected, *added, offer]) <= MAX_GUARDS
            guards = {guard.text for rule in (*selected, *added, offer) for guard in rule.guards}
            if offer.guards and self._saved_ask_count + len(guards) > MAX_TOTAL_GUARDS:
                continue
            if is_within_limit or not self._list_required_guards(offer):
                added.append(offer)
        return added

    def explain_omission(self, offer: SuggestedRule) -> SuggestedRule:
        """Return `offer`, with the reason why it is not preselected if it is eligible."""
        if not _is_eligible(offer):
            return offer
        if offer.guards:
            return replace(offer, caution="it saves too little for the ask rules that it needs")
        return replace(offer, caution="it saves less than the others")

    def _find_caution(self, offer: SuggestedRule) -> str | None:
        if offer.rule.text in self._unchecked:
            return "you unchecked it last time"
        if offer.evidence.is_refused:
            return "you have rejected calls like these"
        for workspace in self._workspaces:
            if bypassed := find_bypassed_restriction(workspace, offer.rule, offer.guards):
                return f"it would bypass the {bypassed.kind} rule {bypassed.text}"
        if self._supervision == "auto" and self._auto_client.is_suspended(offer.rule):
            return "auto mode sets such a rule aside"
        if self._supervision == "bypass" and offer.guards:
            return "it needs ask rules beside it, and those prompt even in bypass mode"
        if self._regressions.is_caused_by(offer.guards):
            return "the ask rules that it needs would prompt for calls that ran without a prompt"
        return None

    def _find_low_savings_rules(
        self, mined: Sequence[SuggestedRule], losses: Counter[str]
    ) -> set[str]:
        """Return the `mined` rules that save nothing, or else those beyond `MAX_MINED_RULES`.

        Rules in force count against the limit too, so that a second run preselects no more.
        """
        useless = {offer.rule.text for offer in mined if not losses[offer.rule.text]}
        if useless:
            return useless
        by_calls = sorted(mined, key=lambda offer: offer.evidence.calls, reverse=True)
        mined_texts = [offer.rule.text for offer in by_calls]
        # The sort is stable, so a tie retains the earlier item.
        savings: list[tuple[int, str | None]] = [(hits, None) for hits in self._hits.values()]
        savings += [(losses[rule], rule) for rule in mined_texts]
        savings.sort(key=lambda pair: pair[0], reverse=True)
        return {rule for _, rule in savings[MAX_MINED_RULES:] if rule}

    def _find_overguarded_rule(
        self, mined: Sequence[SuggestedRule], losses: Counter[str]
    ) -> set[str]:
        def get_savings_per_guard(offer: SuggestedRule) -> float:
            return losses[offer.rule.text] / len(self._list_required_guards(offer))

        guarded = [offer for offer in mined if self._list_required_guards(offer)]
        if not guarded or self._count_guards(mined) <= MAX_GUARDS:
            return set()
        weakest = min(guarded, key=get_savings_per_guard)
        if get_savings_per_guard(weakest) >= MIN_SAVINGS_PER_GUARD:
            return set()
        return {weakest.rule.text}

    def _count_guards(self, rules: Iterable[SuggestedRule]) -> int:
        new_guards = {guard.text for offer in rules for guard in self._list_required_guards(offer)}
        return self._count_by_kind["ask"] + len(new_guards)

    def _list_required_guards(self, offer: SuggestedRule) -> list[Rule]:
        """Return the guards of `offer` that count against `MAX_GUARDS`."""
        optional = self._rater.rate_proposed_rule(offer.rule).suggested_guards
        return [guard for guard in offer.guards if guard.content not in optional]


def _find_conflicting_rules(mined: Sequence[SuggestedRule], losses: Counter[str]) -> set[str]:
    """Return a wildcard rule or the exact rules that its guards override, whichever saves less."""
    for wildcard in mined:
        patterns = [parse_pattern(guard.content) for guard in wildcard.guards]
        overridden = {
            offer.rule.text
            for offer in mined
            if offer.is_exact and any(pattern.matches(offer.rule.content) for pattern in patterns)
        }
        if sum(losses[rule] for rule in overridden) > losses[wildcard.rule.text]:
            return {wildcard.rule.text}
        if overridden:
            return overridden
    return set()


def _is_eligible(offer: SuggestedRule) -> bool:
    """Return whether `offer` is safe and in repeated use.

    An exact command that only one session used is unlikely to recur.
    """
    if not offer.rating.is_safe or offer.caution:
        return False
    if offer.is_exact:
        return offer.evidence.sessions >= MIN_USES
    return offer.evidence.calls + len(offer.replaces) >= MIN_USES
