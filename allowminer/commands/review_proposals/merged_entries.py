"""Merges proposals into one list. Only entries and counts are used; ratings are recomputed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Literal, NamedTuple

from allowminer.catalog.risk import RISK_RANK
from allowminer.claude_code.rules import Rule, parse_rule
from allowminer.mining.hook_bypass import HookBypass, find_hook_bypass
from allowminer.rules.shared_values import has_unknown_value
from allowminer.team.entries import TeamEntry, TeamOffer
from allowminer.team.proposal_file import (
    MAX_NARROWER,
    GrantRejection,
    ProposedEntry,
    ProposedGrant,
    ReceivedProposal,
    Rejection,
)
from allowminer.team.team_file import TeamFile, parse_shared_grant

CountField = Literal["calls", "sessions", "approved", "unattended", "prompts_removed"]


@dataclass
class MergedEntry:
    """One rule or grant, with what all proposals say about it. Authors are keyed by file name."""

    offer: TeamOffer
    proposed_by: dict[str, ProposedEntry] = field(default_factory=dict)
    has_quorum: bool = False
    rejected_by: dict[str, int] = field(default_factory=dict)
    narrower: tuple[TeamEntry, ...] = ()  # together these cover the calls of every author
    overlapping_declined: TeamEntry | None = None
    bypassed_restriction: Rule | None = None  # an ask or deny rule of the team
    covered_by: TeamEntry | None = None  # a wider entry that is preselected
    has_unknown_value: bool = False  # a value that could be a password
    hook_bypass: HookBypass | None = None  # only for a team that uses the hook

    @property
    def entry(self) -> TeamEntry:
        return self.offer.entry

    @property
    def is_preselected(self) -> bool:
        was_refused = self.rejected_by or self.overlapping_declined
        is_risky = self.bypassed_restriction or self.has_unknown_value
        if was_refused or is_risky or self.covered_by:
            return False
        return self.offer.rating.is_safe and self.has_quorum

    def sum_counts(self, field_name: CountField) -> int:
        return sum(getattr(proposed, field_name) for proposed in self.proposed_by.values())


class ExcludedEntry(NamedTuple):
    text: str
    reason: str
    author_count: int
    is_in_team_file: bool = False
    is_grant: bool = False


def merge_proposals(
    proposals: Sequence[ReceivedProposal], team: TeamFile, min_people: int
) -> tuple[list[MergedEntry], list[ExcludedEntry]]:
    """Return the merged entries, preselected and most proposed first, and the excluded ones."""
    return _Merger(team, min_people).merge_proposals(proposals)


def is_hook_used(proposals: Sequence[ReceivedProposal], team: TeamFile) -> bool:
    """Return whether `team` or one of `proposals` has a grant."""
    return team.has_grants or any(proposal.grants for _, proposal in proposals)


class _Merger:
    def __init__(self, team: TeamFile, min_people: int) -> None:
        self.team = team
        self.min_people = min_people
        self._parse_rule = cache(self._parse_uncached_rule)

    def merge_proposals(
        self, proposals: Sequence[ReceivedProposal]
    ) -> tuple[list[MergedEntry], list[ExcludedEntry]]:
        merged = []
        excluded = []
        for spelling, proposed_by in self._group_by_entry(proposals):
            entry = self._parse_entry(spelling)
            author_count = len(proposed_by)
            is_grant = isinstance(spelling, ProposedGrant)
            if entry is None:
                problem = "is not a grant" if is_grant else "is not a rule"
                excluded.append(
                    ExcludedEntry(spelling.text, problem, author_count, is_grant=is_grant)
                )
            elif reason := self.team.find_exclusion_reason(entry):
                is_present = self.team.find_covering_entry(entry) is not None
                excluded.append(
                    ExcludedEntry(entry.text, reason, author_count, is_present, is_grant)
                )
            else:
                merged.append(self._build_merged_entry(entry, proposed_by))
        entries = [item.entry for item in merged]
        rejected_by = self._count_rejections(proposals, entries)
        declined = self.team.find_declined_overlaps(entries)
        uses_hook = is_hook_used(proposals, self.team)
        for item in merged:
            item.rejected_by = dict(rejected_by[item.entry])
            item.overlapping_declined = declined.get(item.entry)
            if uses_hook and isinstance(item.entry, Rule) and not item.offer.rating.is_safe:
                item.hook_bypass = find_hook_bypass(item.entry, self.team.workspace)
        preselected = sorted(
            (item.entry for item in merged if item.is_preselected), key=attrgetter("text")
        )
        wider_entries = self.team.find_wider_entries(entries, preselected)
        for item in merged:
            item.covered_by = next(iter(wider_entries.get(item.entry, ())), None)
        merged.sort(key=_get_sort_key)
        excluded.sort(key=lambda item: (-item.author_count, item.text))
        return merged, excluded

    def _parse_entry(self, proposed: ProposedEntry | Rejection) -> TeamEntry | None:
        if isinstance(proposed, ProposedGrant | GrantRejection):
            return parse_shared_grant(proposed.text)
        return self._parse_rule(proposed.text)

    def _parse_uncached_rule(self, text: str) -> Rule | None:
        rule = parse_rule(text, "allow", self.team.file.source)
        return self.team.normalize_rule(rule) if rule else None

    def _group_by_entry(
        self, proposals: Sequence[ReceivedProposal]
    ) -> list[tuple[ProposedEntry, dict[str, ProposedEntry]]]:
        """Return the shortest spelling of each entry, and one claim for it from each proposal."""
        spellings: dict[Hashable, list[ProposedEntry]] = defaultdict(list)
        proposed_by: dict[Hashable, dict[str, ProposedEntry]] = defaultdict(dict)
        for name, proposal in proposals:
            for proposed in (*proposal.rules, *proposal.grants):
                key: Hashable = proposed.text
                if entry := self._parse_entry(proposed):
                    key = self.team.get_entry_key(entry)
                spellings[key].append(proposed)
                proposed_by[key].setdefault(name, proposed)
        return [
            (min(claims, key=lambda claim: (len(claim.text), claim.text)), proposed_by[key])
            for key, claims in spellings.items()
        ]

    def _build_merged_entry(
        self, entry: TeamEntry, proposed_by: dict[str, ProposedEntry]
    ) -> MergedEntry:
        offer = self.team.rate_entry(entry)
        return MergedEntry(
            offer,
            proposed_by,
            has_quorum=len(proposed_by) >= self.min_people,
            narrower=self._find_narrower_rules(offer, proposed_by.values()),
            bypassed_restriction=self.team.find_bypassed_restriction(offer),
            has_unknown_value=has_unknown_value(entry, self.team.rater.analyzer),
        )

    def _find_narrower_rules(
        self, wide_rule: TeamOffer, proposed: Iterable[ProposedEntry]
    ) -> tuple[Rule, ...]:
        """Return the authors' narrower rules, if each author names some and all are valid."""
        claims = [entry.narrower for entry in proposed]
        if not all(claims):
            return ()
        forms = set()
        for text in {text for claim in claims for text in claim}:
            form = self._parse_rule(text)
            if form is None or not self.team.is_narrower(form, wide_rule.entry):
                return ()
            forms.add(form)
        coverage = self.team.build_coverage(forms)
        widest = sorted(form for form in forms if not coverage.find_covering(form))
        if len(widest) > MAX_NARROWER:
            return ()
        for form in widest:
            is_riskier = (
                RISK_RANK[self.team.rate_rule(form).rating.risk] > RISK_RANK[wide_rule.rating.risk]
            )
            if is_riskier or self.team.find_exclusion_reason(form):
                return ()
        return tuple(widest)

    def _count_rejections(
        self, proposals: Sequence[ReceivedProposal], entries: list[TeamEntry]
    ) -> dict[TeamEntry, Counter[str]]:
        """Return the rejected calls by author for each of `entries`.

        A rejection names a kind of command, so it counts against wider and narrower entries.
        """
        by_rejected: dict[TeamEntry, Counter[str]] = defaultdict(Counter)
        for name, proposal in proposals:
            for rejection in (*proposal.rejections, *proposal.rejected_grants):
                rejected = self._parse_entry(rejection)
                if rejected and rejection.calls:
                    by_rejected[rejected][name] += rejection.calls
        counts: dict[TeamEntry, Counter[str]] = defaultdict(Counter)
        for entry, rejected in self.team.find_overlaps(entries, list(by_rejected)):
            counts[entry].update(by_rejected[rejected])
        return counts


def _get_sort_key(merged: MergedEntry) -> tuple[bool, int, int, str]:
    prompt_count = merged.sum_counts("prompts_removed")
    return not merged.is_preselected, -len(merged.proposed_by), -prompt_count, merged.entry.text
