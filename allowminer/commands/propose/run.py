"""Finds the entries to propose, and turns the selected ones into a proposal or a change."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from allowminer.claude_code.rules import Rule
from allowminer.claude_code.transcripts.calls import History, ToolCall
from allowminer.commands.propose.author import load_author_id
from allowminer.commands.propose.candidates import RuleCandidates
from allowminer.commands.propose.grant_candidates import GrantCandidates
from allowminer.commands.propose.rejections import collect_rejections
from allowminer.errors import UserError
from allowminer.grants.grant import Grant
from allowminer.grants.team_grants import MAX_LINE_COUNT
from allowminer.mining.dismissals import load_dismissed
from allowminer.mining.grants import find_replacement_grants
from allowminer.mining.preselection import MIN_USES
from allowminer.mining.savings import RulesByPart, count_marginal_savings
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.parallel import ProgressCallback
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.sessions import ReplayJob, replay_jobs
from allowminer.storage.editor import FileChange
from allowminer.team.entries import GrantOffer, TeamOffer, describe_evidence, is_covering_line
from allowminer.team.proposal_file import MAX_RULES, Proposal, ProposedEntry, ProposedGrant
from allowminer.team.recording import EntryChoice, build_choice_changes, check_reason
from allowminer.team.team_file import TeamFile
from allowminer.workspace import Workspace

COVERED_BY_GRANTS = "grants cover its safe uses"


class ProposeOptions(NamedTuple):
    history: History
    entries: Sequence[str] = ()  # offer these alone
    reason: str = ""
    progress: ProgressCallback | None = None
    rules_only: bool = False  # offer no grants, although the author uses the hook


class ProposalDraft:
    """The offered entries, before the author's selection."""

    def __init__(
        self,
        team: TeamFile,
        uncovered: UncoveredCalls,
        rules: RuleCandidates,
        grants: GrantCandidates | None,
        options: ProposeOptions,
    ) -> None:
        """Collect the offers. `grants` is None for an author who proposes only rules."""
        self.team = team
        self.reason = options.reason
        self.uses_grants = grants is not None
        self._uncovered = uncovered
        self._rules = rules
        self._grants = grants
        self._get_prompt_counts = cache(self._count_prompts)  # the picker asks on each redraw
        offers = self._select_named(options.entries) if options.entries else self._list_offers()
        self.offers = self._assign_savings(offers)

    def filter_selected(self, offers: Sequence[TeamOffer]) -> list[TeamOffer]:
        """Return the selected `offers`, with their savings recomputed without the others."""
        return self._assign_savings([offer for offer in offers if offer.selected])

    def build_team_changes(
        self, selected: Sequence[TeamOffer], risk_reason: str = ""
    ) -> list[FileChange]:
        """Return the changes to the team's files. `risk_reason` is for entries that need one."""
        choices = []
        for offer in selected:
            problem = self.team.explain_required_reason(offer)
            evidence = f"Evidence: {describe_evidence(offer)}."
            reason = self.reason or (risk_reason if problem else evidence)
            if not reason:
                raise UserError(f"{offer.entry.text} {problem}, so it needs a --reason.")
            choices.append(EntryChoice(offer, "accepted", reason))
        return build_choice_changes(choices, self.team)

    def build_proposal(self, selected: Sequence[TeamOffer]) -> Proposal:
        rules = [offer for offer in selected if isinstance(offer, SuggestedRule)][:MAX_RULES]
        grants = [offer for offer in selected if isinstance(offer, GrantOffer)][:MAX_LINE_COUNT]
        return Proposal(
            load_author_id(),
            datetime.now(UTC),
            tuple(
                _build_proposed(ProposedEntry, offer, self._rules.find_narrower_rules(offer.rule))
                for offer in rules
            ),
            collect_rejections(self._uncovered, self.team),
            self.reason,
            tuple(_build_proposed(ProposedGrant, offer) for offer in grants),
            self._grants.collect_rejections() if self._grants else (),
        )

    def _list_offers(self) -> list[TeamOffer]:
        """Return the offers, the preselected first. A rule yields to grants for the same calls."""
        grants = self._grants.list_offered_grants() if self._grants else []
        rules = self._rules.list_offered_rules()
        if self._grants:
            rules = self._deselect_needless_rules(rules, grants)
        offers: list[TeamOffer] = [*grants, *rules]
        return sorted(
            offers, key=lambda offer: (not offer.selected, offer.caution == COVERED_BY_GRANTS)
        )

    def _deselect_needless_rules(
        self, rules: Sequence[SuggestedRule], grants: Sequence[GrantOffer]
    ) -> list[SuggestedRule]:
        """Return `rules`, in which a Bash rule stays selected only if it adds to `grants`.

        Such a rule would bypass the hook's checks, and its guards would overrule the grants.
        """
        grant_texts = _get_selected_grant_texts(grants)
        approved = self._collect_approved_calls(grant_texts)
        lines = [*self.team.grants.entries, *(offer.entry for offer in grants if offer.selected)]

        def is_covered(rule: Rule) -> bool:
            calls = self._rules.usage.get_calls(rule)
            if calls and approved.issuperset(calls):
                return True
            required = find_replacement_grants(rule, self.team.workspace)
            return bool(required) and all(
                any(is_covering_line(line, grant) for line in lines) for grant in required
            )

        rules = [
            replace(offer, selected=False, caution=COVERED_BY_GRANTS)
            if is_covered(offer.rule)
            else offer
            for offer in rules
        ]
        selected = frozenset(offer.rule.text for offer in rules if offer.selected)
        savings: Counter[str] = Counter()
        for parts, prompt_count in self._get_prompt_counts(grant_texts).items():
            if not any(map(selected.isdisjoint, parts)):
                savings.update(dict.fromkeys(frozenset[str]().union(*parts), prompt_count))
        for index, offer in enumerate(rules):
            is_used_bash_rule = offer.rule.tool == "Bash" and offer.evidence.calls
            if offer.selected and is_used_bash_rule and savings[offer.rule.text] < MIN_USES:
                caution = "it saves too few prompts beyond the grants"
                rules[index] = replace(offer, selected=False, caution=caution)
        return rules

    def _select_named(self, texts: Sequence[str]) -> list[TeamOffer]:
        """Return the candidates that `texts` name in any spelling, or raise UserError."""
        candidates: list[TeamOffer] = [
            *(self._grants.offers if self._grants else ()),
            *self._rules.offers,
        ]
        by_key = {self.team.get_entry_key(offer.entry): offer for offer in candidates}
        selected = {}
        for text in texts:
            entry = self.team.parse_entry(text)
            offer = by_key.get(self.team.get_entry_key(entry))
            if offer is None:
                source = "policy" if isinstance(entry, Grant) else "local file"
                reason = (
                    self.team.find_exclusion_reason(entry) or f"is not in your history or {source}"
                )
                if isinstance(entry, Grant) and not self._grants:
                    reason = "is for the hook, which you do not use here"
                raise UserError(f"Cannot propose {text}: it {reason}.")
            selected[offer.entry] = replace(offer, selected=True)
        return list(selected.values())

    def _assign_savings(self, offers: Sequence[TeamOffer]) -> list[TeamOffer]:
        """Return `offers`, each with the prompts that it removes beyond the offers before it.

        A call that the selected grants approve does not count for a rule.
        """
        prompt_counts = self._get_prompt_counts(_get_selected_grant_texts(offers))
        savings = count_marginal_savings([offer.entry.text for offer in offers], prompt_counts)
        return [
            replace(offer, prompts_removed=savings[index]) for index, offer in enumerate(offers)
        ]

    def _count_prompts(self, grant_texts: frozenset[str]) -> Counter[RulesByPart]:
        counts = Counter(self._rules.usage.count_prompts(self._collect_approved_calls(grant_texts)))
        if self._grants:
            counts.update(self._grants.count_prompts())
        return counts

    def _collect_approved_calls(self, grant_texts: frozenset[str]) -> set[ToolCall]:
        return self._grants.collect_approved_calls(grant_texts) if self._grants else set()


def _get_selected_grant_texts(offers: Sequence[TeamOffer]) -> frozenset[str]:
    return frozenset(
        offer.entry.text for offer in offers if offer.selected and isinstance(offer, GrantOffer)
    )


def _build_proposed[Proposed: ProposedEntry](
    struct_type: type[Proposed], offer: TeamOffer, narrower: tuple[str, ...] = ()
) -> Proposed:
    return struct_type(
        text=offer.entry.text,
        calls=offer.evidence.calls,
        sessions=offer.evidence.sessions,
        approved=offer.evidence.approved,
        unattended=offer.evidence.unattended,
        prompts_removed=offer.prompts_removed,
        saved=offer.origin == "saved rules",
        narrower=narrower,
    )


def draft_proposal(workspace: Workspace, options: ProposeOptions) -> ProposalDraft:
    team = TeamFile(workspace)
    team.check_writable()
    check_reason(options.reason, team.directory)
    if workspace.settings.is_managed_only:
        raise UserError(
            "Managed settings allow only managed rules here,"
            " so Claude Code would ignore the team file."
        )

    # Without the author's own allow rules and grants, the calls that those allow still count.
    teammate = workspace.drop_personal_allows()
    uses_grants = not options.rules_only and workspace.policy is not None
    job = ReplayJob(
        teammate, options.history.calls, "both" if uses_grants else "rules", latest_count=1
    )
    [replayed] = replay_jobs([job], options.progress)
    uncovered = UncoveredCalls(teammate, replayed, options.history.checkouts)

    local_files = [file for file in workspace.settings.files if file.source.scope == "local"]
    saved = [rule for file in local_files for rule in file.rules]
    dismissed = load_dismissed(workspace.root)
    rules = RuleCandidates(team, uncovered, saved, dismissed)
    grants = GrantCandidates(team, uncovered, dismissed) if uses_grants else None
    return ProposalDraft(team, uncovered, rules, grants, options)
