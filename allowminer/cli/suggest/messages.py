"""Sentences that summarize the histories and the plans of `suggest`, for each permission mode."""

from collections import Counter
from collections.abc import Sequence

from allowminer.cli.render.terminal import join_with_and, pluralize_count, shorten_path
from allowminer.cli.rule_views import format_month_day
from allowminer.commands.suggest.merged_offers import (
    get_offer_text,
    is_for_every_project,
    merge_offers,
)
from allowminer.commands.suggest.plan import SuggestPlan
from allowminer.commands.suggest.projects import compute_coverage, get_main_supervision
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.replay.modes import SUPERVISIONS, Check, Supervision

MAX_LISTED_ITEMS = 12

# What a call costs when nothing allows it.
COST_NOUNS: dict[Supervision, str] = {
    "manual": "prompt",
    "auto": "classifier check",
    "bypass": "prompt",
}


def format_projects(plans: Sequence[SuggestPlan]) -> str:
    """Return the path of the only project of `plans`, or a phrase such as "3 projects"."""
    if len(plans) == 1:
        return shorten_path(plans[0].workspace.root)
    return pluralize_count(len(plans), "project")


def describe_history(plans: Sequence[SuggestPlan]) -> list[str]:
    if not any(plan.uncovered.replayed for plan in plans):
        return []
    text = _describe_call_outcomes(plans)
    if any(call.tool == "PowerShell" for plan in plans for call, _ in plan.uncovered.replayed):
        text += " The hook stays silent for PowerShell, so only rules can allow those calls."
    return [text]


def _describe_call_outcomes(plans: Sequence[SuggestPlan]) -> str:
    """Return the outcome of the calls under the current settings, in the modes that they ran in."""
    calls: Counter[Supervision] = Counter()
    checks: Counter[tuple[Supervision, Check]] = Counter()
    for plan in plans:
        calls.update(plan.uncovered.count_by_supervision())
        checks.update(plan.uncovered.count_checks())
    sessions = {call.session for plan in plans for call, _ in plan.uncovered.replayed}
    prefix = (
        f"{format_projects(plans)}: {pluralize_count(calls.total(), 'call')} in "
        f"{pluralize_count(len(sessions), 'session')}"
    )
    if calls.keys() == {"manual"}:
        return f"{prefix}, of which {checks['manual', 'prompt']:,} would prompt today."

    def format_mode_prefix(supervision: Supervision) -> str:
        if len(calls) == 1:
            return f"In {supervision} mode"
        return f"Of the {calls[supervision]:,} in {supervision} mode"

    sentences = [f"{prefix}."]
    if calls["manual"]:
        prompts = checks["manual", "prompt"]
        sentences.append(f"{format_mode_prefix('manual')}, {prompts:,} would prompt.")
    if calls["auto"]:
        sentences.append(
            f"{format_mode_prefix('auto')}, {checks['auto', 'classifier']:,} would wait "
            "for its classifier. A rule or the hook lets a call skip that check."
        )
    if calls["bypass"]:
        sentences.append(
            f"{calls['bypass']:,} ran in bypass mode, where rules and the hook change nothing."
        )
    if blocked_count := checks["auto", "prompt"] + checks["bypass", "prompt"]:
        sentences.append(f"Your ask rules and protected paths stop {blocked_count:,} even so.")
    return " ".join(sentences)


def describe_last_run(plans: Sequence[SuggestPlan]) -> list[str]:
    if not (last_runs := [plan.since_last_run for plan in plans if plan.since_last_run]):
        return []
    call_count = sum(last_run.calls for last_run in last_runs)
    saved_count = sum(last_run.saved for last_run in last_runs)
    times = [last_run.time for last_run in last_runs]
    if not call_count:
        return [
            f"There have been no calls since the last suggest, on {format_month_day(max(times))}."
        ]
    calls = pluralize_count(call_count, "call")
    supervision = get_main_supervision(plans)
    if supervision == "bypass":
        savings = f"has allowed {saved_count:,} of {calls}"
    else:
        savings = (
            f"has saved you {pluralize_count(saved_count, COST_NOUNS[supervision])} in {calls}"
        )
    return [
        f"Since {format_month_day(min(times))}, what suggest wrote then {savings}. "
        f"{_describe_new_offers(plans)}"
    ]


def _describe_new_offers(plans: Sequence[SuggestPlan]) -> str:
    offers = merge_offers(plans, lambda plan: plan.offers)
    count = sum(not (offer.is_rare or offer.was_offered_before) for offer in offers)
    if count == 0:
        return "Nothing is new."
    if count == 1:
        return "1 offer is new."
    return f"{count:,} offers are new."


def _describe_savings(plans: Sequence[SuggestPlan]) -> str:
    """Return a phrase such as "75 of 116 prompts and 20 of 31 classifier checks"."""
    texts_by_mode = {}
    for supervision in SUPERVISIONS:
        removed_count = uncovered_count = 0
        for plan in plans:
            removed_count += plan.count_removed_prompts(supervision)
            uncovered_count += plan.get_effect().by_supervision[supervision].uncovered
        if uncovered_count:
            texts_by_mode[supervision] = (
                f"{removed_count:,} of {pluralize_count(uncovered_count, COST_NOUNS[supervision])}"
            )
    bypass_text = texts_by_mode.pop("bypass", None)
    if not bypass_text:
        return join_with_and(texts_by_mode.values())
    if not texts_by_mode:
        return f"{bypass_text} outside bypass mode"
    return f"{join_with_and(texts_by_mode.values())}, and {bypass_text} that bypass mode skipped"


def describe_result(plans: Sequence[SuggestPlan], subject: str) -> str:
    """Return a sentence on the savings of `plans`. `subject` names the selection, like "This"."""
    return f"{subject} would have removed {_describe_savings(plans)}."


def describe_coverage_basis(plans: Sequence[SuggestPlan]) -> str:
    """Return a phrase for the denominator of `format_coverage`."""
    supervision = get_main_supervision(plans)
    if supervision == "bypass":
        return "the prompts outside bypass mode"
    return f"those {COST_NOUNS[supervision]}s"


def format_coverage(plans: Sequence[SuggestPlan]) -> tuple[str, str]:
    """Return the percentages that rules alone and the hook remove, in the user's main mode."""
    by_rules, by_hook = compute_coverage(plans)
    return f"{by_rules:.0%}", f"{by_hook:.0%}"


def describe_previous_entries(plans: Sequence[SuggestPlan]) -> list[str]:
    """Return a sentence for each policy entry that is offered from a previous path."""
    sentences = []
    for plan in plans:
        project = format_projects([plan]) if len(plans) > 1 else "This project"
        sentences += [
            f"{project} was at {entry.path}, so the grants and limits stored for it move here."
            if entry.is_certain
            else f"{project} may have been at {entry.path}, which no longer exists. "
            "Of the lines stored for it, only the limits are preselected."
            for entry in plan.previous_entries
        ]
    return sentences


def describe_user_scope(plans: Sequence[SuggestPlan]) -> list[str]:
    """Return what the user scope means, on its first use, and which offers are kept from it."""
    sentences = []
    if _is_new_user_hook(plans):
        sentences.append(
            "The hook goes in your user settings, so it runs in every project. Common grants hold "
            "in every project too, even in a repository that you clone later. A project's own "
            "scripts, settings, ports and limits stay with that project."
        )
    texts_by_project: dict[str, set[str]] = {}
    for plan in plans:
        for text, project in plan.declined_elsewhere.items():
            texts_by_project.setdefault(project, set()).add(text)
    for project, texts in sorted(texts_by_project.items()):
        pronoun = "it is" if len(texts) == 1 else "they are"
        sentences.append(
            f"You declined {_format_list(sorted(texts))} in {shorten_path(project)}, "
            f"so {pronoun} offered project by project, and not for every project."
        )
    return sentences


def describe_selection(plans: Sequence[SuggestPlan]) -> list[str]:
    """Return what several `plans` write for every project, and how much for single projects."""
    if len(plans) == 1:
        return []
    common_texts: dict[str, None] = {}
    counts_by_noun: Counter[str] = Counter()
    single_plans: dict[SuggestPlan, None] = {}
    for plan in plans:
        for offer in (*plan.offers, *plan.safeguards):
            if offer.selected and is_for_every_project(offer):
                common_texts[get_offer_text(offer)] = None
            elif offer.selected:
                counts_by_noun["rule" if isinstance(offer, SuggestedRule) else "grant"] += 1
                single_plans[plan] = None
    sentences = [f"For every project: {_format_list(list(common_texts))}."] if common_texts else []
    if single_plans:
        counts = [pluralize_count(count, noun) for noun, count in sorted(counts_by_noun.items())]
        sentences.append(
            f"Only for {format_projects(list(single_plans))}: {join_with_and(counts)}."
        )
    return sentences


def describe_hook_reach(plans: Sequence[SuggestPlan]) -> list[str]:
    """Return a sentence on where the hook runs, if `plans` register it."""
    if _is_new_user_hook(plans):
        return [
            "The hook is on in every project. `allowminer grants list` shows a project's grants."
        ]
    if any(plan.hook_scope and not plan.workspace.hook_state.files for plan in plans):
        return ["`allowminer suggest --hook --scope user` sets up all your repositories at once."]
    return []


def _is_new_user_hook(plans: Sequence[SuggestPlan]) -> bool:
    return any(
        plan.hook_scope == "user" and not plan.workspace.hook_state.is_in_every_project
        for plan in plans
    )


def describe_grants_in_force(plans: Sequence[SuggestPlan]) -> list[str]:
    """Return a heading, a line for each scope with the hook's policy there, and how to revoke."""
    has_many_projects = len(plans) > 1
    labels = {
        "user": "Every project (user scope)",
        "project": "Single projects" if has_many_projects else "This project",
        "team": "Your teams" if has_many_projects else "Your team",
    }
    lines = []
    for scope, label in labels.items():
        holders: dict[str, list[SuggestPlan]] = {}
        for plan in plans:
            for grant, grant_scope in plan.grants_in_force if plan.hook_scope else ():
                if grant_scope == scope:
                    holders.setdefault(f"`{grant.text}`", []).append(plan)
        items = sorted(holders, key=lambda text: -len(holders[text]))
        if has_many_projects and scope != "user":
            items = [f"{text} in {format_projects(holders[text])}" for text in items]
        if items:
            lines.append(f"  {label}: {_join_first_items(items)}")
    if not lines:
        return []
    return [
        "Already granted, and not offered again:",
        *lines,
        "`allowminer grants list` explains them, and `allowminer grants remove` revokes one.",
    ]


def describe_moved_rules(plans: Sequence[SuggestPlan]) -> list[str]:
    sentences = []
    if moved := [rule for plan in plans for rule in plan.moved_rules]:
        guards = [guard for plan in plans for guard in plan.moved_guards]
        guard_clause = (
            f", and the {pluralize_count(len(guards), 'ask rule')} beside them" if guards else ""
        )
        files = "their settings files" if len(plans) > 1 else "the settings file"
        sentences.append(
            f"Grants take over from {len(moved):,} of your earlier rules{guard_clause}, "
            f"so those leave {files}."
        )
    moved_rules = set(moved)
    if retained_rules := dict.fromkeys(
        earlier.rule.text
        for plan in plans
        for earlier in plan.replaceable_rules
        if earlier.rule not in moved_rules
    ):
        sentences.append(
            f"Kept: {_format_list(list(retained_rules))}. "
            "The selected grants would not approve every past call that these allow."
        )
    return sentences


def _format_list(texts: Sequence[str]) -> str:
    return _join_first_items([f"`{text}`" for text in texts])


def _join_first_items(items: list[str]) -> str:
    """Return the first `MAX_LISTED_ITEMS` of `items` as a phrase, with the number of the others."""
    return join_with_and(items, MAX_LISTED_ITEMS if len(items) > MAX_LISTED_ITEMS + 1 else None)
