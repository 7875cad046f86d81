"""Report blocks, JSON and checklist details for merged proposals."""

from collections.abc import Collection, Sequence

from allowminer.cli.render.json_output import Json
from allowminer.cli.render.report import (
    Blocks,
    Cell,
    CodeSpan,
    Heading,
    Table,
    build_truncated_table,
)
from allowminer.cli.render.terminal import join_with_and, pluralize_count, truncate_text
from allowminer.cli.rule_views import serialize_grant
from allowminer.cli.team_views import (
    build_bypass_blocks,
    build_guard_blocks,
    explain_risk,
    get_risk_label,
    serialize_bypass,
)
from allowminer.commands.review_proposals.merged_entries import MergedEntry
from allowminer.commands.review_proposals.run import MergeResult
from allowminer.grants.grant import Grant
from allowminer.rules.shared_values import UNKNOWN_VALUE_REASON
from allowminer.team.recording import EntryChoice, list_added_offers
from allowminer.team.team_file import TeamFile

MAX_ROWS = 20
MAX_NAMES = 5


def build_merge_blocks(merge: MergeResult) -> Blocks:
    """Yield every entry that `--yes` would write, and the first `MAX_ROWS` of the other lists."""
    yield _format_summary(merge)
    yield from _build_preselected_blocks(merge)
    yield from _build_unselected_blocks(merge)
    yield from _build_excluded_blocks(merge)
    yield from build_bypass_blocks(merge.hook_bypasses)
    yield from _build_reason_blocks(merge)


def build_context_blocks(merge: MergeResult) -> Blocks:
    """Yield the parts of the report that the checklist does not display."""
    yield _format_summary(merge)
    yield from _build_excluded_blocks(merge)
    yield from _build_reason_blocks(merge)


def build_new_guard_blocks(choices: Sequence[EntryChoice], team: TeamFile) -> Blocks:
    offers = list_added_offers(choices, team)
    return build_guard_blocks(guard for offer in offers for guard in team.list_new_guards(offer))


def _format_summary(merge: MergeResult) -> str:
    entry_count = len(merge.entries) + len(merge.excluded)
    entries = pluralize_count(entry_count, "rule")
    if any(proposal.grants for _, proposal in merge.proposals):
        entries = "1 grant" if entry_count == 1 else f"{entry_count:,} rules and grants"
    text = f"{pluralize_count(len(merge.proposals), 'proposal')} with {entries}"
    if existing_count := sum(excluded.is_in_team_file for excluded in merge.excluded):
        text += f", of which the team file has {existing_count:,} already"
    return f"{text}."


def _build_preselected_blocks(merge: MergeResult) -> Blocks:
    entries = [merged for merged in merge.entries if merged.is_preselected]
    if not entries:
        return
    if merge.min_people > 1:
        yield Heading(f"Preselected: safe, and at least {merge.min_people} people ask for them")
    else:
        yield Heading("Preselected: safe, and nobody rejected such calls")
    rows = [[*_build_row(merged), merged.sum_counts("prompts_removed")] for merged in entries]
    yield Table([_get_entry_header(merge), "Risk", "People", "Prompts saved"], rows)
    removed = pluralize_count(
        sum(merged.sum_counts("prompts_removed") for merged in entries), "prompt"
    )
    yield f"By the authors' own counts, these would have saved {removed}."
    yield from build_new_guard_blocks(merge.choices, merge.team)


def _build_unselected_blocks(merge: MergeResult) -> Blocks:
    entries = [merged for merged in merge.entries if not merged.is_preselected]
    if not entries:
        return
    rows = [
        [*_build_row(merged), "; ".join(list_objections(merged, merge.min_people))]
        for merged in entries
    ]
    yield from build_truncated_table(
        "Not preselected", [_get_entry_header(merge), "Risk", "People", "Why not"], rows, MAX_ROWS
    )
    advice = "To accept one of these, name it with --accept RULE."
    if any(merged.offer.rating.is_safe and not merged.has_quorum for merged in entries):
        advice += " With --min-people 1, one person's proposal is enough."
    yield advice


def _build_excluded_blocks(merge: MergeResult) -> Blocks:
    entries = [excluded for excluded in merge.excluded if not excluded.is_in_team_file]
    rows = [
        (
            CodeSpan(truncate_text(excluded.text)),
            excluded.author_count,
            truncate_text(excluded.reason),
        )
        for excluded in entries
    ]
    yield from build_truncated_table(
        "Not offered", [_get_entry_header(merge), "People", "Why"], rows, MAX_ROWS
    )


def _build_reason_blocks(merge: MergeResult) -> Blocks:
    rows = [
        (CodeSpan(name), truncate_text(proposal.reason, 300))
        for name, proposal in merge.proposals
        if proposal.reason
    ]
    yield from build_truncated_table("What the authors say", ["Proposal", "Reason"], rows, MAX_ROWS)


def _get_entry_header(merge: MergeResult) -> str:
    return "Rule or grant" if merge.uses_hook else "Rule"


def _build_row(merged: MergedEntry) -> list[Cell]:
    return [CodeSpan(merged.entry.text), get_risk_label(merged.offer), len(merged.proposed_by)]


def list_objections(merged: MergedEntry, min_people: int) -> list[str]:
    """Return the reasons against accepting `merged` unchanged."""
    objections = []
    if merged.hook_bypass:
        objections.append(merged.hook_bypass.reason)
    elif not merged.offer.rating.is_safe:
        objections.append(explain_risk(merged.offer))
    elif merged.has_unknown_value:
        objections.append(UNKNOWN_VALUE_REASON)
    if merged.rejected_by:
        objections.append(f"rejected by {_format_names(merged.rejected_by)}")
    if merged.bypassed_restriction:
        objections.append(
            f"bypasses the {merged.bypassed_restriction.kind} rule "
            f"{merged.bypassed_restriction.text}"
        )
    if merged.overlapping_declined:
        objections.append(f"{merged.overlapping_declined.text} was declined")
    if merged.covered_by:
        objections.append(f"{merged.covered_by.text} covers it")
    if not objections and not merged.has_quorum:
        objections.append(f"fewer than {min_people} people ask for it")
    if merged.narrower:
        objections.append(
            f"{join_with_and(rule.text for rule in merged.narrower)} would serve everyone"
        )
    return objections


def describe_support(merged: MergedEntry) -> str:
    calls = pluralize_count(merged.sum_counts("calls"), "call")
    prompts = pluralize_count(merged.sum_counts("prompts_removed"), "prompt")
    return f"From {_format_names(merged.proposed_by)}: {calls}, {prompts} saved."


def _format_names(names: Collection[str]) -> str:
    text = ", ".join(list(names)[:MAX_NAMES])
    if len(names) > MAX_NAMES:
        text += f" and {len(names) - MAX_NAMES} more"
    return text


def serialize_merge(merge: MergeResult) -> Json:
    proposals = [
        {"file": name, "created": proposal.created.isoformat(), "reason": proposal.reason}
        for name, proposal in merge.proposals
    ]
    not_offered = [
        {
            "grant" if excluded.is_grant else "rule": excluded.text,
            "people": excluded.author_count,
            "why": excluded.reason,
        }
        for excluded in merge.excluded
    ]
    entries = [_serialize_entry(merged) for merged in merge.entries]
    content: Json = {
        "proposals": proposals,
        "min_people": merge.min_people,
        "rules": [entry for entry in entries if "rule" in entry],
        "not_offered": not_offered,
    }
    if merge.uses_hook:
        content["grants"] = [entry for entry in entries if "grant" in entry]
        content["hook_bypasses"] = list(map(serialize_bypass, merge.hook_bypasses))
    return content


def _serialize_entry(merged: MergedEntry) -> Json:
    rating = merged.offer.rating
    entry = merged.entry
    return {
        **(serialize_grant(entry) if isinstance(entry, Grant) else {"rule": entry.text}),
        "risk": rating.risk,
        "why": rating.reason,
        "also_admits": rating.example,
        "guards": [guard.text for guard in merged.offer.guards],
        "selected": merged.is_preselected,
        "people": len(merged.proposed_by),
        "proposed_by": list(merged.proposed_by),
        "calls": merged.sum_counts("calls"),
        "sessions": merged.sum_counts("sessions"),
        "approved": merged.sum_counts("approved"),
        "unattended": merged.sum_counts("unattended"),
        "prompts_removed": merged.sum_counts("prompts_removed"),
        "rejected_by": merged.rejected_by,
        "narrower": [rule.text for rule in merged.narrower],
        "near_declined": merged.overlapping_declined and merged.overlapping_declined.text,
        "gets_round": merged.bypassed_restriction and merged.bypassed_restriction.text,
        "has_unknown_value": merged.has_unknown_value,
        "covered_by": merged.covered_by and merged.covered_by.text,
    }
