"""Merges the equal offers of several projects, so that each is decided once."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.commands.suggest.plan import Offer, SuggestPlan
from allowminer.mining.grants import SuggestedGrant
from allowminer.mining.sandbox import BlockedHost
from allowminer.mining.suggested_rule import SuggestedRule


@dataclass(frozen=True, eq=False)
class MergedOffer[Item: Offer]:
    """One rule, grant or host, as each of the projects that need it is offered it."""

    members: Sequence[tuple[SuggestPlan, Item]]

    @property
    def plans(self) -> list[SuggestPlan]:
        return [plan for plan, _ in self.members]

    @cached_property
    def total(self) -> Item:
        """The first member, with the counts of all."""
        first, *others = [offer for _, offer in self.members]
        for other in others:
            first = _add_counts(first, other)
        return first

    @property
    def text(self) -> str:
        return get_offer_text(self.total)

    @property
    def is_for_every_project(self) -> bool:
        return is_for_every_project(self.total)

    @property
    def was_offered_before(self) -> bool:
        return all(
            not isinstance(offer, BlockedHost) and plan.was_offered_before(offer)
            for plan, offer in self.members
        )

    @property
    def is_rare(self) -> bool:
        return isinstance(self.total, SuggestedRule) and self.total.is_rare

    def list_past_calls(self) -> list[tuple[SuggestPlan, ToolCall]]:
        """Return the calls that ran and needed it, each with its project."""
        calls = []
        for plan, offer in self.members:
            if isinstance(offer, SuggestedGrant):
                calls += [(plan, call) for call in offer.past_calls]
            else:
                groups = [group for group in plan.uncovered.groups if self.text in group.rules]
                calls += [(plan, call) for group in groups for call in group.ran]
        return calls


def merge_offers[Item: Offer](
    plans: Sequence[SuggestPlan], list_offers: Callable[[SuggestPlan], Iterable[Item]]
) -> list[MergedOffer[Item]]:
    """Return the offers that `list_offers` gives for `plans`, with equal ones merged.

    For several projects, the selected ones come first, and then those that most projects need.
    """
    members_by_key: dict[Hashable, list[tuple[SuggestPlan, Item]]] = {}
    for plan in plans:
        for offer in list_offers(plan):
            members_by_key.setdefault(_get_merge_key(offer), []).append((plan, offer))
    merged = list(map(MergedOffer, members_by_key.values()))
    if len(plans) > 1:
        merged.sort(key=lambda offer: (not offer.total.selected, -len(offer.members)))
    return merged


def get_offer_text(offer: Offer) -> str:
    if isinstance(offer, BlockedHost):
        return offer.host
    return offer.grant.text if isinstance(offer, SuggestedGrant) else offer.rule.text


def count_calls(offer: Offer) -> int:
    return offer.calls if isinstance(offer, BlockedHost) else offer.evidence.calls


def is_for_every_project(offer: Offer) -> bool:
    if isinstance(offer, SuggestedGrant):
        return offer.for_every_project
    return isinstance(offer, SuggestedRule) and offer.scope == "user"


def _get_merge_key(offer: Offer) -> Hashable:
    """Return a key that differs if a rule's risk or guards do, as `make test` can by project."""
    if isinstance(offer, SuggestedRule):
        guards = frozenset(guard.text for guard in offer.guards)
        return offer.rule.text, offer.selected, offer.scope, offer.rating.risk, guards
    if isinstance(offer, BlockedHost):
        return offer.host
    if offer.for_every_project:
        return (offer.grant,)
    return offer.grant, offer.selected, offer.previous_path


def _add_counts[Item: Offer](first: Item, second: Item) -> Item:
    if isinstance(first, BlockedHost):
        return replace(first, calls=first.calls + count_calls(second))
    assert not isinstance(second, BlockedHost)
    evidence = first.evidence.add(second.evidence)
    return replace(
        first,
        evidence=evidence,
        prompts_removed=first.prompts_removed + second.prompts_removed,
        selected=first.selected or second.selected,
    )
