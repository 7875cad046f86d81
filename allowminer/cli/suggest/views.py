"""Report blocks for a non-interactive `suggest`."""

from collections.abc import Mapping, Sequence
from typing import Any

from allowminer.cli import rule_views
from allowminer.cli.render.report import (
    Blocks,
    Cell,
    CodeSpan,
    Heading,
    Line,
    Table,
    Variants,
    build_truncated_table,
)
from allowminer.cli.render.terminal import (
    join_with_and,
    pluralize_count,
    shorten_path,
    truncate_text,
)
from allowminer.cli.rule_views import format_month_day
from allowminer.cli.safeguard_views import build_stop_blocks
from allowminer.cli.suggest import messages, unattended
from allowminer.commands.suggest.effect import sum_effects
from allowminer.commands.suggest.merged_offers import MergedOffer, merge_offers
from allowminer.commands.suggest.plan import SuggestPlan
from allowminer.commands.suggest.projects import count_edit_prompts, should_recommend_hook
from allowminer.mining.grants import SuggestedGrant
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.replay.safeguard_stops import split_stops

MAX_UNSELECTED_ROWS = 10
MAX_REMAINING_ROWS = 6
MAX_MERGED_ROWS = 25  # in a table for several projects

_RULE_TABLE_LEGEND = (
    'A rule of risk "read" only reads, and one of risk "project" runs or changes only this '
    'project. "Saves" is how many prompts a row removes, given the rows above it.'
)


def build_suggest_blocks(plans: Sequence[SuggestPlan]) -> Blocks:
    """Yield one merged report for a terminal, and a complete one for each project in a document."""
    if len(plans) > 1:
        yield from _build_overview_table(plans)
    yield Variants(
        terminal=_build_plan_blocks(plans, is_complete=False),
        document=(
            block for plan in plans for block in _build_plan_blocks([plan], is_complete=True)
        ),
    )


def _build_overview_table(plans: Sequence[SuggestPlan]) -> Blocks:
    rows: list[list[Cell]] = []
    for plan in plans:
        project = CodeSpan(shorten_path(plan.workspace.root))
        uncovered_count = plan.get_effect().total.uncovered
        selected_count = sum(offer.selected for offer in plan.offers)
        rows.append([project, uncovered_count, selected_count, plan.count_removed_prompts()])
    yield Table(["Project", "Calls not allowed", "Preselected", "Saves"], rows)


def _build_plan_blocks(plans: Sequence[SuggestPlan], *, is_complete: bool) -> Blocks:
    yield from messages.describe_last_run(plans)
    yield from messages.describe_history(plans)
    yield from messages.describe_user_scope(plans)
    if lines_in_force := messages.describe_grants_in_force(plans):
        yield Variants(
            terminal=[lines_in_force[0], *map(Line, lines_in_force[1:])], document=lines_in_force
        )
    grants = merge_offers(plans, lambda plan: plan.grants if plan.hook_scope else [])
    rules = merge_offers(plans, lambda plan: plan.rules)
    offers: list[MergedOffer[Any]] = [*grants, *rules]
    hidden = [
        offer for offer in offers if not is_complete and (offer.is_rare or offer.was_offered_before)
    ]
    yield from _build_grant_blocks(plans, [offer for offer in grants if offer not in hidden])
    yield from _build_rule_blocks(plans, [offer for offer in rules if offer not in hidden])
    yield from _build_hidden_offer_note(hidden)
    yield from _build_safeguard_blocks(plans)
    yield from _build_blocked_host_blocks(plans)
    yield from unattended.build_topic_blocks(plans)
    yield from _build_remaining_blocks(plans)
    yield from _build_result_blocks(plans)


def _build_offer_table(
    plans: Sequence[SuggestPlan],
    title: str,
    headers: Sequence[str],
    rows: Mapping[MergedOffer[Any], list[Cell]],
    limit: int | None = None,
) -> Blocks:
    """Yield a heading and the first `limit` of `rows`, with a column for where each is written."""
    table_rows = list(rows.values())
    if len(plans) > 1 or any(offer.is_for_every_project for offer in rows):
        headers = [headers[0], "Where", *headers[1:]]
        table_rows = [[row[0], _format_location(offer), *row[1:]] for offer, row in rows.items()]
    if limit is None:
        limit = MAX_MERGED_ROWS if len(plans) > 1 else len(rows)
    yield from build_truncated_table(title, headers, table_rows, limit)


def _format_location(offer: MergedOffer[Any]) -> str:
    return "everywhere" if offer.is_for_every_project else messages.format_projects(offer.plans)


def _build_grant_blocks(
    plans: Sequence[SuggestPlan], grants: Sequence[MergedOffer[SuggestedGrant]]
) -> Blocks:
    yield from messages.describe_previous_entries(plans)
    rows = {offer: _build_grant_row(offer.total) for offer in grants if offer.total.selected}
    title = "Preselected: what the hook may approve"
    yield from _build_offer_table(plans, title, ["Grant", "Calls", "Saves"], rows)
    rows = {
        offer: [*_build_grant_row(offer.total), offer.total.grant.worst_case]
        for offer in sorted(grants, key=lambda offer: -offer.total.prompts_removed)
        if not offer.total.selected
    }
    title = "Optional: check these in the picker, or add --optional"
    headers = ["Grant", "Calls", "Saves", "At worst"]
    yield from _build_offer_table(plans, title, headers, rows, MAX_UNSELECTED_ROWS)
    yield from messages.describe_moved_rules(plans)


def _build_grant_row(offer: SuggestedGrant) -> list[Cell]:
    return [offer.grant.description, offer.evidence.calls, offer.prompts_removed]


def _build_rule_blocks(
    plans: Sequence[SuggestPlan], rules: Sequence[MergedOffer[SuggestedRule]]
) -> Blocks:
    mined_rules = [offer for offer in rules if offer.total.origin != "usual command"]
    if selected := [offer for offer in mined_rules if offer.total.selected]:
        title = "Preselected: safe rules that your history needed"
        yield from _build_rule_table(plans, title, selected)
        yield _RULE_TABLE_LEGEND
    rows: dict[MergedOffer[Any], list[Cell]] = {
        offer: [CodeSpan(offer.text), offer.total.rating.risk, offer.total.default_source]
        for offer in rules
        if offer.total.origin == "usual command"
    }
    title = "Preselected: not in your history, but usual for this project's tools"
    yield from _build_offer_table(plans, title, ["Rule", "Risk", "Goes with"], rows)
    rows = {
        offer: [CodeSpan(offer.text), rule_views.describe_guarded_uses(offer.total)]
        for offer in rules
        if offer.total.selected and offer.total.guards
    }
    title = "Ask rules are written beside these, so that risky uses still prompt"
    yield from _build_offer_table(plans, title, ["Rule", "Still asks for"], rows)
    unselected = [offer for offer in mined_rules if not offer.total.selected]
    title = "Not preselected: for you to judge"
    yield from _build_rule_table(plans, title, unselected, MAX_UNSELECTED_ROWS)


def _build_rule_table(
    plans: Sequence[SuggestPlan],
    title: str,
    rules: Sequence[MergedOffer[SuggestedRule]],
    limit: int | None = None,
) -> Blocks:
    has_notes = any(_format_notes(merged.total) for merged in rules[:limit])
    headers = ["Rule", "Risk", "Calls", "Saves", "Used", *["Note"] * has_notes]
    rows: dict[MergedOffer[Any], list[Cell]] = {}
    for merged in rules:
        offer = merged.total
        counts = [offer.evidence.calls, offer.prompts_removed]
        last_used = format_month_day(offer.evidence.last_used)
        notes = [_format_notes(offer)] * has_notes
        rows[merged] = [CodeSpan(offer.rule.text), offer.rating.risk, *counts, last_used, *notes]
    yield from _build_offer_table(plans, title, headers, rows, limit)


def _format_notes(offer: SuggestedRule) -> str:
    notes = []
    if offer.replaces:
        notes.append(f"replaces {len(offer.replaces)} saved rules")
    if offer.is_built_in:
        notes.append("for loops and the like")
    if offer.caution:
        notes.append(offer.caution)
    elif offer.evidence.rejected and not offer.selected:
        notes.append(f"you rejected {offer.evidence.rejected}")
    return "; ".join(notes)


def _build_hidden_offer_note(hidden: Sequence[MergedOffer[Any]]) -> Blocks:
    phrases = []
    if skipped_count := sum(offer.was_offered_before for offer in hidden):
        phrases.append(f"{pluralize_count(skipped_count, 'offer')} that you passed over before")
    if rare_count := len(hidden) - skipped_count:
        phrases.append(f"{pluralize_count(rare_count, 'rule')} that only one call needed")
    if phrases:
        yield f"Not shown: {join_with_and(phrases)}. The picker lists them."


def _build_safeguard_blocks(plans: Sequence[SuggestPlan]) -> Blocks:
    offers = [(plan, offer) for plan in plans for offer in plan.safeguards]
    if listed := [(plan, offer) for plan, offer in offers if offer.selected]:
        yield Heading("Preselected: safeguards, which ask in every mode")
    elif listed := [(plan, offer) for plan, offer in offers if plan.is_recommended(offer)]:
        yield Heading(f"Recommended in {listed[0][0].supervision} mode: add --safeguards")
    else:
        return
    yield " ".join(dict.fromkeys(offer.grant.description for _, offer in listed))
    stops = [stop for plan in dict(listed) for stop in plan.safeguard_stops]
    if len(plans) > 1:
        stops.sort(key=lambda stop: -stop.call.time)
    if certain_stops := split_stops(stops)[0]:
        yield f"They would have stopped {pluralize_count(len(certain_stops), 'past call')}."
    yield from build_stop_blocks(stops)


def _build_blocked_host_blocks(plans: Sequence[SuggestPlan]) -> Blocks:
    if hosts := merge_offers(plans, lambda plan: plan.blocked_hosts):
        rows = [(CodeSpan(blocked.text), blocked.total.calls) for blocked in hosts]
        title = "Hosts that the sandbox blocked"
        yield from build_truncated_table(title, ["Host", "Calls"], rows, MAX_UNSELECTED_ROWS)
        yield "The picker can open them. None is preselected."


def _build_remaining_blocks(plans: Sequence[SuggestPlan]) -> Blocks:
    effect = sum_effects(plan.get_effect() for plan in plans if plan.supervision != "bypass")
    if remaining := effect.remaining_prompts[:MAX_REMAINING_ROWS]:
        yield Heading("What would still not be allowed")
        rows: list[list[Cell]] = [
            [truncate_text(row.category, 60), row.prompt_count, row.reason] for row in remaining
        ]
        yield Table(["What", "Calls", "Why"], rows)


def _build_result_blocks(plans: Sequence[SuggestPlan]) -> Blocks:
    offers = [offer for plan in plans for offer in plan.offers]
    if not offers:
        yield "Nothing more to suggest." if plans[0].hook_scope else "No rules to suggest."
    elif any(plan.uncovered.total for plan in plans) and any(offer.selected for offer in offers):
        yield messages.describe_result(plans, "What is preselected")
    if should_recommend_hook(plans):
        by_rules, by_hook = messages.format_coverage(plans)
        yield f"The hook would remove {by_hook}, where rules remove {by_rules}: add --hook."
    if edit_count := count_edit_prompts(plans):
        yield (
            f"File edits cause {pluralize_count(edit_count, 'prompt')}. To allow edits, run "
            "`allowminer suggest` in a terminal and answer its question about them."
        )
