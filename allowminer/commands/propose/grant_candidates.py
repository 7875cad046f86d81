"""Finds the grants, limits and safeguards to propose, in the author's history and policy."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.grants.adoption import AdoptionRecord
from allowminer.grants.grant import EVERY_PROJECT, Grant, parse_grant
from allowminer.grants.policy import VERSION, Policy, get_policy_path
from allowminer.grants.team_grants import MAX_LINE_COUNT, is_restriction
from allowminer.mining.grants import collect_grant_evidence, mine_grants
from allowminer.mining.preselection import MIN_USES
from allowminer.mining.savings import RulesByPart
from allowminer.mining.suggested_rule import SuggestionOrigin
from allowminer.replay.prompts import CallGroup, UncoveredCalls
from allowminer.replay.usage import UsageEvidence, compute_usage
from allowminer.rules.shared_values import UNKNOWN_VALUE_REASON, has_unknown_value
from allowminer.team.entries import GrantOffer, TeamEntry
from allowminer.team.grant_changes import read_scope_lines
from allowminer.team.privacy import find_sharing_problem
from allowminer.team.proposal_file import GrantRejection
from allowminer.team.team_file import TeamFile


class GrantCandidates:
    """The lines that the team's grants file lacks, judged for a teammate who has adopted it."""

    def __init__(
        self, team: TeamFile, uncovered: UncoveredCalls, dismissed: Collection[str]
    ) -> None:
        self._team = team
        root = team.workspace.root
        self._saved = uncovered.workspace.personal_policy.grants
        self._project_lines = set(map(parse_grant, read_scope_lines(root, "project")))
        self._withdrawn = (
            AdoptionRecord(root).compare(team.grants, uncovered.workspace.personal_policy).withdrawn
        )
        lines = [grant.text for grant in team.grants.entries]
        adopter = uncovered.workspace.assume_files(
            {get_policy_path(): {"version": VERSION, "projects": {EVERY_PROJECT: lines}}}
        )
        self._mined_evidence = collect_grant_evidence(uncovered, adopter.stored_policy)
        mined = mine_grants(uncovered, adopter, dismissed=dismissed)
        self._preselected = {
            offer.grant for offer in mined if offer.selected and offer.evidence != UsageEvidence()
        }
        # Of two spellings, the author's is kept.
        by_key = {
            team.get_entry_key(grant): grant
            for grant in [*(offer.grant for offer in mined), *self._saved]
        }
        grants = [grant for grant in by_key.values() if not team.find_exclusion_reason(grant)]
        self._parts_by_group = _match_grants(uncovered.groups, adopter.stored_policy, grants)
        self.offers = self._build_offers(grants)

    def list_offered_grants(self) -> list[GrantOffer]:
        """Return the lines to offer. A line for every project needs a use in this one."""
        offers = [
            offer
            for offer in self.offers
            if offer.evidence.calls or offer.evidence.rejected or self._is_saved_here(offer.entry)
        ]
        declined = self._team.find_declined_overlaps([offer.entry for offer in offers])
        for index, offer in enumerate(offers):
            caution = self._find_caution(offer, declined.get(offer.entry))
            selected = offer.rating.is_safe and not caution and self._is_in_regular_use(offer)
            offers[index] = replace(offer, selected=selected, caution=caution)
        covered = self._team.find_wider_entries(
            [offer.entry for offer in offers], [offer.entry for offer in offers if offer.selected]
        )
        return [offer for offer in offers if offer.entry not in covered]

    def count_prompts(self) -> Counter[RulesByPart]:
        """Return the number of prompts by the texts of the grants that would remove them."""
        counts: Counter[RulesByPart] = Counter()
        for group, parts in self._parts_by_group.items():
            counts[parts] += len(group.ran)
        return counts

    def collect_approved_calls(self, grant_texts: Collection[str]) -> set[ToolCall]:
        """Return the calls that the team's grants and `grant_texts` together approve."""
        return {
            call
            for group, parts in self._parts_by_group.items()
            if not any(part.isdisjoint(grant_texts) for part in parts)
            for call in group.ran
        }

    def collect_rejections(self) -> tuple[GrantRejection, ...]:
        """Return the grants whose calls the author rejected, if their values are harmless."""
        rejections = [
            GrantRejection(grant.text, evidence.rejected)
            for grant, evidence in self._mined_evidence.items()
            if evidence.is_refused
            and not grant.is_limit
            and not find_sharing_problem(grant.text, self._team.directory)
            and not has_unknown_value(grant, self._team.rater.analyzer)
        ]
        rejections.sort(key=lambda rejection: (-rejection.calls, rejection.text))
        return tuple(rejections[:MAX_LINE_COUNT])

    def _build_offers(self, grants: Iterable[Grant]) -> list[GrantOffer]:
        calls_by_text: dict[str, list[ToolCall]] = defaultdict(list)
        for group, parts in self._parts_by_group.items():
            for text in frozenset().union(*parts):
                calls_by_text[text] += group.ran
        rejection_counts = {
            self._team.get_entry_key(grant): evidence.rejected
            for grant, evidence in self._mined_evidence.items()
        }
        offers = []
        for grant in grants:
            rejection_count = rejection_counts.get(self._team.get_entry_key(grant), 0)
            evidence = compute_usage(calls_by_text[grant.text], rejection_count)
            origin: SuggestionOrigin = "saved rules" if grant in self._saved else "history"
            offers.append(GrantOffer(grant, evidence, origin=origin))
        return sorted(
            offers,
            key=lambda offer: (offer.entry.kind_index, -offer.evidence.calls, offer.entry.text),
        )

    def _is_saved_here(self, grant: Grant) -> bool:
        """Return whether `grant` is saved for this project, or for all with nothing specific."""
        if grant in self._project_lines:
            return True
        return grant in self._saved and (grant.subject is None or grant.is_safeguard)

    def _find_caution(self, offer: GrantOffer, declined: TeamEntry | None) -> str | None:
        """Return why `offer` must not be preselected, regardless of its risk, or None."""
        if declined:
            return f"the team declined {declined.text}"
        # A recorded decision on a line that is neither declined nor in the file is an acceptance.
        was_accepted = self._team.get_record(offer.entry).get_latest(offer.entry)
        if was_accepted or offer.entry in self._withdrawn:
            return "the team had it, and has removed it"
        if offer.evidence.is_refused and not offer.entry.is_limit:
            return "you have rejected calls like these"
        if offer.rating.is_safe and has_unknown_value(offer.entry, self._team.rater.analyzer):
            return UNKNOWN_VALUE_REASON
        return None

    def _is_in_regular_use(self, offer: GrantOffer) -> bool:
        grant = offer.entry
        if grant in self._preselected:
            return True
        needs_no_calls = grant.subject is None or is_restriction(grant)
        return grant in self._saved and (needs_no_calls or offer.evidence.sessions >= MIN_USES)


def _match_grants(
    groups: Iterable[CallGroup], team_policy: Policy, grants: Sequence[Grant]
) -> dict[CallGroup, RulesByPart]:
    """Return, for each requirement of a group that `team_policy` lacks, the `grants` that meet it.

    The groups that no policy would approve are omitted.
    """
    policy = Policy(tuple(grants))
    parts_by_group = {}
    for group in groups:
        if (requirements := group.result.hook_requirements) is not None:
            parts_by_group[group] = tuple(
                frozenset(
                    grant.text
                    for grant in policy.iter_covering_grants(requirement)
                    if not team_policy.find_limit(requirement)
                )
                for requirement in team_policy.find_unmet_requirements(requirements)
            )
    return parts_by_group
