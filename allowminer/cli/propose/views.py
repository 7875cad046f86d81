"""Report blocks, JSON and the pull-request description for `propose`."""

from collections.abc import Sequence

from allowminer.cli.render.json_output import Json
from allowminer.cli.render.report import (
    Blocks,
    Cell,
    CodeSpan,
    Heading,
    Table,
    build_truncated_table,
)
from allowminer.cli.render.terminal import pluralize_count
from allowminer.cli.rule_views import serialize_evidence, serialize_grant
from allowminer.cli.team_views import (
    ADOPTION_NOTE,
    build_guard_blocks,
    explain_risk,
    format_entry_counts,
    get_entry_header,
    get_risk_label,
)
from allowminer.commands.propose.run import COVERED_BY_GRANTS, ProposalDraft
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.team.entries import GrantOffer, TeamOffer, describe_evidence
from allowminer.team.team_file import TeamFile

MAX_UNSELECTED_ROWS = 10


def get_plural_noun(draft: ProposalDraft) -> str:
    return "rules or grants" if draft.uses_grants else "rules"


def describe_regular_use(draft: ProposalDraft) -> str:
    return "in your policy or in repeated use" if draft.uses_grants else "in repeated use"


def build_proposal_blocks(draft: ProposalDraft) -> Blocks:
    offers = [offer for offer in draft.offers if offer.caution != COVERED_BY_GRANTS]
    if not offers:
        yield f"You have no {get_plural_noun(draft)} to share that the team file lacks."
    preselected = [offer for offer in offers if offer.selected]
    unselected = [offer for offer in offers if not offer.selected]
    headers = [get_entry_header(offer.entry for offer in offers), "Risk", "Calls", "Prompts saved"]
    if preselected:
        yield Heading(f"Preselected: safe, and {describe_regular_use(draft)}")
        yield Table(headers, [_build_row(offer) for offer in preselected])
        yield from build_guard_blocks(
            [guard for offer in preselected for guard in draft.team.list_new_guards(offer)]
        )
    if unselected:
        rows = [[*_build_row(offer)[:3], _explain_not_preselected(offer)] for offer in unselected]
        yield from build_truncated_table(
            "Not preselected", [*headers[:3], "Why not"], rows, MAX_UNSELECTED_ROWS
        )
        flags = "--rule RULE or --grant LINE" if draft.uses_grants else "--rule RULE"
        yield f"To propose one of these, name it with {flags}."
    if covered_count := len(draft.offers) - len(offers):
        yield (
            f"Grants cover the safe uses of {pluralize_count(covered_count, 'more rule')}. "
            "For a team that does not use the hook, add --rules-only."
        )


def _build_row(offer: TeamOffer) -> list[Cell]:
    return [
        CodeSpan(offer.entry.text),
        get_risk_label(offer),
        offer.evidence.calls,
        offer.prompts_removed,
    ]


def _explain_not_preselected(offer: TeamOffer) -> str:
    if offer.caution:
        return offer.caution
    if not offer.rating.is_safe:
        return explain_risk(offer)
    if (isinstance(offer, GrantOffer) or offer.is_exact) and offer.evidence.sessions == 1:
        return "only one session used it"
    if offer.guards:
        return "it saves too few prompts to be worth its ask rules"
    return "it saves too few prompts"


def serialize_draft(draft: ProposalDraft) -> Json:
    """Return the offers as JSON. Unlike that of `suggest`, it has none of the author's calls."""
    rules = [_serialize_rule(offer) for offer in draft.offers if isinstance(offer, SuggestedRule)]
    if not draft.uses_grants:
        return {"rules": rules}
    grants = [
        serialize_grant(offer.entry) | _serialize_offer(offer)
        for offer in draft.offers
        if isinstance(offer, GrantOffer)
    ]
    return {"rules": rules, "grants": grants}


def _serialize_rule(offer: SuggestedRule) -> Json:
    return {
        "rule": offer.rule.text,
        **_serialize_offer(offer),
        "guards": [guard.text for guard in offer.guards],
        "also_admits": offer.rating.example,
    }


def _serialize_offer(offer: TeamOffer) -> Json:
    return {
        "risk": offer.rating.risk,
        "why": offer.rating.reason,
        "selected": offer.selected,
        **serialize_evidence(offer.evidence),
        "prompts_removed": offer.prompts_removed,
        "origin": offer.origin,
        "notes": offer.notes,
    }


def build_description_blocks(offers: Sequence[TeamOffer], team: TeamFile, reason: str) -> Blocks:
    """Yield the pull-request description. Its examples are synthetic, never the author's calls."""
    rules = [offer for offer in offers if isinstance(offer, SuggestedRule)]
    grants = [offer for offer in offers if isinstance(offer, GrantOffer)]
    if grants:
        yield Heading(f"Add {format_entry_counts(offer.entry for offer in offers)} for Claude Code")
    else:
        yield Heading(f"Add {pluralize_count(len(rules), 'Claude Code permission rule')}")
    if reason:
        yield f"Reason: {reason}"
    calls = pluralize_count(sum(offer.prompts_removed for offer in offers), "call")
    subject = "these" if grants else "these rules"
    yield f"In the author's history, {subject} allow {calls} that the team file does not."
    headers = ["Evidence", "Prompts removed", "Risk"]
    if grants:
        rows = [
            [*_build_description_row(offer), offer.entry.description, offer.entry.worst_case]
            for offer in grants
        ]
        yield Table(["Grant", *headers, "What it does", "At worst"], rows)
        yield ADOPTION_NOTE
    if rules:
        rows = [
            [*_build_description_row(offer), offer.rating.reason, _get_example(offer)]
            for offer in rules
        ]
        yield Table(["Rule", *headers, "What it allows", "For example"], rows)
    if any(rule.rating.risk == "project" for rule in rules):
        yield "Tests, builds and scripts run code that Claude can edit."
    yield from build_guard_blocks([guard for rule in rules for guard in team.list_new_guards(rule)])


def _build_description_row(offer: TeamOffer) -> list[Cell]:
    return [
        CodeSpan(offer.entry.text),
        describe_evidence(offer),
        offer.prompts_removed,
        get_risk_label(offer),
    ]


def _get_example(offer: SuggestedRule) -> CodeSpan:
    return CodeSpan("" if offer.rating.example == offer.rule.content else offer.rating.example)
