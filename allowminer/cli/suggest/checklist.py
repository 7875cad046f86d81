"""The checklist of the rules, grants and hosts of one or more plans."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from allowminer import config_paths
from allowminer.claude_code.rules import Scope
from allowminer.cli import picker, rule_views
from allowminer.cli.picker import ChecklistRow, RowAction
from allowminer.cli.render.terminal import shorten_path
from allowminer.cli.suggest import messages
from allowminer.cli.suggest.evidence import format_evidence
from allowminer.commands.suggest.merged_offers import MergedOffer, count_calls, merge_offers
from allowminer.commands.suggest.plan import Offer, SuggestPlan
from allowminer.mining.dismissals import Dismissal, ListName
from allowminer.mining.grants import SuggestedGrant
from allowminer.mining.sandbox import BlockedHost
from allowminer.mining.suggested_rule import SuggestedRule

MIN_COLLAPSED_ROWS = 4  # rows of one server or kind

_RARE_GROUP = "Used only once"
_SKIPPED_GROUP = "Passed over before"
_USER_GROUP = "In every project, also future ones"
_OPTIONAL_USER_GROUP = "Optional, in every project"
_PROJECT_GROUP_PREFIX = "Only in "
_SCOPE_LABELS: dict[Scope, str] = {
    "local": "For you, in {projects} (.claude/settings.local.json)",
    "project": "For everyone who clones it (.claude/settings.json)",
    "user": "For you, in every project (~/.claude/settings.json)",
}


class SuggestChecklist:
    """A checklist whose rows persist, so that reopening it restores the selection.

    The value of each row is a `MergedOffer`.
    """

    def __init__(self, plans: Sequence[SuggestPlan]) -> None:
        self.plans = plans
        self._has_many_projects = len(plans) > 1
        offers = merge_offers(plans, SuggestPlan.list_interactive_offers)
        rows = [self._build_row(merged) for merged in offers]
        titles = list(dict.fromkeys(row.group for row in rows))
        titles.sort(key=_get_group_sort_key)
        self.rows = sorted(rows, key=lambda row: titles.index(row.group))
        self._originals: dict[ChecklistRow, MergedOffer[Any]] = {
            row: row.value for row in self.rows
        }
        self._dismissed: set[ChecklistRow] = set()
        self._get_cached_status = lru_cache(maxsize=1)(self._compute_status)

    def select_offers(self) -> None:
        actions = [
            RowAction("e", "evidence", self._display_evidence, _is_rule_or_grant),
            RowAction("n", "narrow", self._narrow_rule, self._can_narrow),
            RowAction("f", "file", self._change_scope, _is_rule),
            RowAction("p", "projects", self._choose_projects, self._can_choose_projects),
            RowAction("d", "dismiss", self._toggle_dismissed, _is_rule_or_grant),
        ]
        picker.run_checklist(
            f"What may Claude do without asking in {messages.format_projects(self.plans)}?",
            self.rows,
            ["Risk", "Calls", "Saves", "Used"],
            actions,
            self._format_status,
            self._find_collapsed_groups(),
        )
        self._update_plans()

    def _find_collapsed_groups(self) -> set[str]:
        sizes = Counter(row.group for row in self.rows if _is_collapsible(row))
        large_groups = {title for title, size in sizes.items() if size >= MIN_COLLAPSED_ROWS}
        return {_RARE_GROUP, _SKIPPED_GROUP, *large_groups}

    def _build_row(self, merged: MergedOffer[Any]) -> ChecklistRow:
        row = ChecklistRow("", merged.total.selected, group=self._get_group_title(merged))
        self._fill_row(row, merged)
        return row

    def _get_group_title(self, merged: MergedOffer[Offer]) -> str:
        offer = merged.total
        if isinstance(offer, BlockedHost):
            return "Hosts that the sandbox blocked"
        if isinstance(offer, SuggestedGrant) and offer.grant.is_safeguard:
            return offer.grant.texts.group
        if merged.was_offered_before:
            return _SKIPPED_GROUP
        if merged.is_rare and not merged.text.startswith("mcp__"):
            return _RARE_GROUP
        if merged.is_for_every_project:
            if isinstance(offer, SuggestedGrant) and not offer.grant.texts.group:
                return _OPTIONAL_USER_GROUP if offer.grant.is_optional else _USER_GROUP
            if self._has_many_projects and isinstance(offer, SuggestedRule) and offer.selected:
                return _USER_GROUP
        elif self._has_many_projects and len(merged.members) == 1:
            return _PROJECT_GROUP_PREFIX + messages.format_projects(merged.plans)
        if isinstance(offer, SuggestedGrant):
            default_title = (
                "Optional grants" if offer.grant.is_optional else "What the hook may approve"
            )
            return offer.grant.texts.group or default_title
        if offer.rule.tool.startswith("mcp__"):
            return f"Tools of the MCP server {offer.rule.tool.split('__')[1]}"
        if offer.rule.tool == "WebFetch":
            return "Web pages"
        if offer.origin == "usual command":
            owner = "these projects'" if self._has_many_projects else "this project's"
            return f"Usual commands of {owner} tools"
        return "Safe rules that your history needed" if offer.selected else "For you to judge"

    def _fill_row(self, row: ChecklistRow, merged: MergedOffer[Offer]) -> None:
        offer = merged.total
        row.value = merged
        row.keywords = merged.text
        if self._has_many_projects and not merged.is_for_every_project:
            row.keywords += "".join(
                f" {os.path.basename(plan.workspace.root)}" for plan in merged.plans
            )
        if isinstance(offer, BlockedHost):
            row.title = offer.host + self._format_location(row)
            row.detail = "Any command in the sandbox could then send data to this host."
            row.cells = ["external", f"{offer.calls:,}", "", ""]
            return
        if isinstance(offer, SuggestedGrant):
            row.title = offer.grant.summary
            if offer.for_every_project:
                row.title = re.sub(r"this (?=project|repository)", "the ", row.title)
            row.detail = rule_views.describe_suggested_grant(offer)
            holders = [
                plan
                for plan in merged.plans
                if offer.grant in plan.workspace.personal_policy.grants
            ]
            if holders:
                row.detail = f"Already granted in {messages.format_projects(holders)}. {row.detail}"
            risk = offer.grant.risk
        else:
            row.title = offer.rule.text
            if offer.scope != "local" and (offer.scope, row.group) != ("user", _USER_GROUP):
                row.title += f" to the {offer.scope} file"
            row.detail = rule_views.describe_suggested_rule(offer)
            risk = offer.rating.risk
        row.title += self._format_location(row)
        if project := merged.plans[0].declined_elsewhere.get(merged.text):
            reason = f"Not for every project: you declined it in {shorten_path(project)}."
            row.detail = f"{reason} {row.detail}"
        counts = [f"{offer.evidence.calls:,}", f"{offer.prompts_removed:,}"]
        row.cells = [risk, *counts, rule_views.format_month_day(offer.evidence.last_used)]

    def _format_location(self, row: ChecklistRow) -> str:
        """Return a suffix that names the projects of `row`, unless a heading does."""
        merged = row.value
        if merged.is_for_every_project:
            is_implied = row.group in (_USER_GROUP, _OPTIONAL_USER_GROUP) or _is_rule(row)
            return "" if is_implied else " (every project)"
        if row.group.startswith(_PROJECT_GROUP_PREFIX):
            return ""
        if self._has_many_projects or self.plans[0].hook_scope == "user":
            return f" (in {messages.format_projects(merged.plans)})"
        return ""

    def _format_status(self) -> str:
        if not any(plan.uncovered.total for plan in self.plans):
            return ""
        return self._get_cached_status(tuple((row.checked, row.value) for row in self.rows))

    def _compute_status(self, _choices: object) -> str:
        self._update_plans()
        return messages.describe_result(self.plans, "That")

    def _update_plans(self) -> None:
        offers_by_plan: dict[SuggestPlan, list[Offer]] = {plan: [] for plan in self.plans}
        for plan in self.plans:
            plan.dismissals = []
        for row, original in self._originals.items():
            chosen = dict(row.value.members) if row.checked else {}
            for plan, offer in original.members:
                offers_by_plan[plan].append(
                    replace(chosen.get(plan, offer), selected=plan in chosen)
                )
            if _is_rule_or_grant(row):
                self._record_dismissals(row, original)
        for plan, offers in offers_by_plan.items():
            plan.set_offers(offers)

    def _record_dismissals(self, row: ChecklistRow, original: MergedOffer[Offer]) -> None:
        """Add to each plan of `original` that `row` was dismissed, unchecked or withheld there."""
        list_name: ListName = "unchecked"
        if row.checked and row.value.text == original.text:
            plans = [plan for plan in original.plans if plan not in row.value.plans]
        elif row in self._dismissed and not row.checked:
            plans, list_name = original.plans, "dismissed"
        else:
            plans = original.plans if original.total.selected else []
        is_everywhere = (
            original.is_for_every_project
            and not row.checked
            and (self._has_many_projects or not _is_rule(row))
        )
        for plan in plans:
            plan.dismissals.append(Dismissal(list_name, original.text, is_everywhere))

    def _display_evidence(self, row: ChecklistRow) -> None:
        past_calls = self._originals[row].list_past_calls()
        evidence = format_evidence(row.value, past_calls, with_projects=self._has_many_projects)
        offer = row.value.total
        title = offer.grant.description if isinstance(offer, SuggestedGrant) else row.title
        picker.display_page(title, [row.detail, *evidence])

    def _can_narrow(self, row: ChecklistRow) -> bool:
        if not _is_rule(row) or len(row.value.members) > 1:
            return False
        return "*" in row.value.total.rule.content or row.value.total.origin == "narrowed"

    def _narrow_rule(self, row: ChecklistRow) -> None:
        self._update_plans()
        [plan] = row.value.plans
        original = replace(dict(self._originals[row].members)[plan], scope=row.value.total.scope)
        forms = {f"Keep {original.rule.text}": original}
        for narrower in plan.suggest_narrower_rules(original):
            forms[f"{narrower.rule.text}  (saves {narrower.prompts_removed:,})"] = narrower
        if len(forms) == 1:
            picker.display_page(
                original.rule.text, ["Your history shows no narrower form of this rule."]
            )
            return
        self._replace_members(row, [(plan, picker.choose_option("Which form of the rule?", forms))])

    def _change_scope(self, row: ChecklistRow) -> None:
        offer = row.value.total
        scopes = offer.list_scopes(config_paths.get_home_dir())
        projects = messages.format_projects(row.value.plans)
        scopes_by_label = {
            _SCOPE_LABELS[scope].format(
                projects=projects if self._has_many_projects else "this project"
            ): scope
            for scope in scopes
        }
        question = f"Where should {offer.rule.text} go?"
        scope = picker.choose_option(
            question, scopes_by_label, default_index=scopes.index(offer.scope)
        )
        self._replace_members(
            row, [(plan, replace(member, scope=scope)) for plan, member in row.value.members]
        )

    def _can_choose_projects(self, row: ChecklistRow) -> bool:
        original = self._originals[row]
        return len(original.members) > 1 or (original.is_for_every_project and not _is_rule(row))

    def _choose_projects(self, row: ChecklistRow) -> None:
        """Ask which of the projects that need `row` get it."""
        original = self._originals[row]
        members = list(original.members)
        question = f"Where should `{original.text}` hold?"
        if original.is_for_every_project and picker.choose_option(
            question,
            {_USER_GROUP: True, "Only in the projects that I choose": False},
            default_index=int(not row.value.is_for_every_project),
        ):
            self._replace_members(row, members)
            return
        project_rows = [
            ChecklistRow(
                shorten_path(plan.workspace.root),
                plan in row.value.plans,
                cells=[f"{count_calls(offer):,}"],
            )
            for plan, offer in members
        ]
        choices = picker.run_checklist(question, project_rows, ["Calls"])
        if not any(choices):
            row.checked = False
            return
        chosen = [member for member, is_chosen in zip(members, choices, strict=True) if is_chosen]
        self._replace_members(row, [(plan, _restrict_to_project(offer)) for plan, offer in chosen])

    def _replace_members(self, row: ChecklistRow, members: list[tuple[SuggestPlan, Offer]]) -> None:
        self._dismissed.discard(row)
        row.checked = True
        self._fill_row(row, MergedOffer(members))

    def _toggle_dismissed(self, row: ChecklistRow) -> None:
        """Dismiss `row`, or restore it if it is dismissed. Checking the row also restores it."""
        self._fill_row(row, row.value)
        if row in self._dismissed and not row.checked:
            self._dismissed.discard(row)
            return
        self._dismissed.add(row)
        row.checked = False
        row.title = f"(never offer) {row.title}"


def _get_group_sort_key(title: str) -> tuple[int, str]:
    """Return a key that puts the user scope first, and single projects and old offers last."""
    if title.startswith(_PROJECT_GROUP_PREFIX):
        return 1, title
    ranks = {_USER_GROUP: -2, _OPTIONAL_USER_GROUP: -1, _RARE_GROUP: 2, _SKIPPED_GROUP: 3}
    return ranks.get(title, 0), ""


def _restrict_to_project(offer: Offer) -> Offer:
    if isinstance(offer, SuggestedGrant):
        return replace(offer, for_every_project=False)
    if isinstance(offer, SuggestedRule) and offer.scope == "user":
        return replace(offer, scope="local")
    return offer


def _is_rule(row: ChecklistRow) -> bool:
    return isinstance(row.value.total, SuggestedRule)


def _is_rule_or_grant(row: ChecklistRow) -> bool:
    return not isinstance(row.value.total, BlockedHost)


def _is_collapsible(row: ChecklistRow) -> bool:
    """Return whether the group of `row` is one project's, or its rows differ only in a name."""
    offer = row.value.total
    if row.group.startswith(_PROJECT_GROUP_PREFIX):
        return True
    if row.group in (_USER_GROUP, _OPTIONAL_USER_GROUP):
        return False
    if isinstance(offer, SuggestedGrant):
        return bool(offer.grant.texts.group)
    return _is_rule(row) and offer.rule.tool.startswith("mcp__")
