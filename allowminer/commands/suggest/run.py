"""`suggest` without the command line: from a workspace and its history to a plan."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from allowminer import config_paths
from allowminer.claude_code.permissions.sandbox import RETRY_GUARD
from allowminer.claude_code.rules import Scope, make_rule
from allowminer.claude_code.transcripts.calls import History
from allowminer.cleanup.rule_to_grant import find_replaceable_rules
from allowminer.commands.suggest.file_edits import FileEdits, find_file_edits
from allowminer.commands.suggest.plan import SinceLastRun, SuggestPlan
from allowminer.commands.suggest.user_scope_promotion import (
    offer_project_grants,
    promote_common_grants,
    promote_common_rules,
)
from allowminer.errors import UserError
from allowminer.grants.moved_projects import find_previous_entries
from allowminer.mining import dismissals
from allowminer.mining.grants import SuggestedGrant, mine_grants
from allowminer.mining.rules import mine_rules
from allowminer.mining.sandbox import find_blocked_hosts
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.parallel import ProgressCallback
from allowminer.replay.last_suggest import find_last_suggest
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.safeguard_stops import ALL_SAFEGUARDS, SafeguardStop, find_safeguard_stops
from allowminer.replay.sessions import LATEST_CALL_COUNT, ReplayJob, replay_jobs
from allowminer.rules.shared_values import UNKNOWN_VALUE_REASON, has_unknown_value
from allowminer.storage.backups import iter_backups
from allowminer.workspace import Workspace


class SuggestOptions(NamedTuple):
    history: History
    scope: Scope | None = None  # the file that the user named
    hook: bool = False
    select_optional: bool = False  # select the optional grants too
    select_safeguards: bool = False
    shows_stops: bool = False  # the caller shows the past calls that a safeguard would stop


def plan_suggestions(
    workspace: Workspace, options: SuggestOptions, progress: ProgressCallback | None = None
) -> SuggestPlan:
    [plan] = _generate_plans([(workspace, options)], progress, ())
    return plan


def plan_suggestions_for_projects(
    projects: Sequence[tuple[Workspace, SuggestOptions]],
    progress: ProgressCallback | None = None,
    earlier_plans: Sequence[SuggestPlan] = (),
) -> list[SuggestPlan]:
    """Return a plan for each project. What suits all of them gets the user scope.

    A project reuses the replay of one of `earlier_plans` that has the same `Workspace` object.
    """
    plans = list(_generate_plans(projects, progress, earlier_plans))
    scopes = {options.scope for _, options in projects}
    if not scopes <= {None, "user"}:
        return plans
    if len(plans) > 1:
        promote_common_rules(plans)
    if not _may_share_hook(*projects[0]):
        return plans
    options = projects[0][1]
    hook_plans = [plan for plan in plans if plan.hook_scope]
    if "user" in scopes:
        for plan in hook_plans:
            offer_project_grants(
                plan,
                select_optional=options.select_optional,
                select_safeguards=options.select_safeguards,
            )
    if "user" in scopes or len(hook_plans) > 1:
        promote_common_grants(hook_plans, is_requested="user" in scopes)
    return plans


def _generate_plans(
    projects: Sequence[tuple[Workspace, SuggestOptions]],
    progress: ProgressCallback | None,
    earlier_plans: Sequence[SuggestPlan],
) -> Iterator[SuggestPlan]:
    earlier_replays = {plan.workspace: plan.uncovered.replayed for plan in earlier_plans}
    jobs = [
        ReplayJob(
            workspace,
            options.history.calls,
            "grants" if _should_use_hook(workspace, options) else "rules",
            math.ceil(LATEST_CALL_COUNT / len(projects)),
            earlier_replay=earlier_replays.get(workspace, ()),
        )
        for workspace, options in projects
    ]
    stops: dict[Workspace, list[SafeguardStop]] = {}

    def find_stops() -> None:
        for workspace, options in projects:
            if _may_show_stops(workspace, options):
                stops[workspace] = find_safeguard_stops(workspace, options.history.calls)

    replays = replay_jobs(jobs, progress, on_start=find_stops)
    for (workspace, options), replayed in zip(projects, replays, strict=True):
        uncovered = UncoveredCalls(workspace, replayed, options.history.checkouts)
        plan = build_suggest_plan(uncovered, options)
        plan.safeguard_stops = stops.get(workspace, [])
        yield plan


def _may_show_stops(workspace: Workspace, options: SuggestOptions) -> bool:
    """Return whether a safeguard is offered, with the calls that it would have stopped."""
    lacks_safeguard = not set(ALL_SAFEGUARDS).issubset(workspace.stored_policy.grants)
    return options.shows_stops and lacks_safeguard and _should_use_hook(workspace, options)


def build_suggest_plan(uncovered: UncoveredCalls, options: SuggestOptions) -> SuggestPlan:
    """Return the plan for a history that is already replayed."""
    workspace = uncovered.workspace
    if workspace.settings.is_managed_only:
        return SuggestPlan(uncovered, [], [], None, FileEdits(0, {}))
    plan = SuggestPlan(uncovered, [], [], None, find_file_edits(uncovered))

    plan.excluded = dismissals.load_dismissed(workspace.root)
    if options.scope == "project":
        plan.excluded |= {rule.text for rule in workspace.decisions.list_declined_rules()}
    unchecked = dismissals.load_unchecked(workspace.root)
    with_hook = _should_use_hook(workspace, options)
    rules = mine_rules(uncovered, plan.excluded, unchecked, with_hook=with_hook)
    plan.rules = [_assign_scope(workspace, offer, options.scope) for offer in rules]
    plan.blocked_hosts = find_blocked_hosts(workspace, options.history.calls)

    if not workspace.hook_state.is_forbidden:
        plan.grants = mine_grants(
            uncovered, workspace, select_optional=options.select_optional, dismissed=plan.excluded
        )
    if with_hook:
        # The hook is personal, so it never goes to the team's file.
        is_user_scope = options.scope == "user" and _may_share_hook(workspace, options)
        plan.hook_scope = "user" if is_user_scope else "local"
        _offer_replacement_grants(plan)
        plan.safeguards = [
            SuggestedGrant(grant, selected=options.select_safeguards)
            for grant in ALL_SAFEGUARDS
            if grant not in workspace.stored_policy.grants
            and (options.select_safeguards or grant.text not in plan.excluded)
        ]
        plan.declined_safeguards = {grant for grant in ALL_SAFEGUARDS if grant.text in unchecked}
    for index, offer in enumerate(plan.grants):
        is_selected_by_flag = options.select_optional and offer.grant.is_optional
        if offer.grant.text in unchecked and not is_selected_by_flag:
            plan.grants[index] = replace(offer, selected=False)
    if with_hook:
        _offer_previous_entries(plan, options.history)
    _compare_with_last_run(plan)
    return plan


def _should_use_hook(workspace: Workspace, options: SuggestOptions) -> bool:
    state = workspace.hook_state
    return state.is_working or (options.hook and not state.is_forbidden)


def _may_share_hook(workspace: Workspace, options: SuggestOptions) -> bool:
    """Return whether the user asked for the hook, or already has it in every project."""
    return options.hook or workspace.hook_state.is_in_every_project


def _assign_scope(workspace: Workspace, offer: SuggestedRule, scope: Scope | None) -> SuggestedRule:
    """Return `offer` moved to `scope`, if it may be written there.

    A rule that the team file already has is missing only where that file is not loaded.
    """
    if not scope or scope not in offer.list_scopes(config_paths.get_home_dir()):
        return offer
    if scope == "project":
        if workspace.decisions.is_declined(offer.rule):
            return replace(offer, selected=False, caution="your team has declined it")
        if offer.rule.text in workspace.settings.get_file("project").get_entries("allow"):
            return offer
        if offer.rating.is_safe and _would_share_unknown_value(workspace, offer):
            offer = replace(offer, selected=False, caution=UNKNOWN_VALUE_REASON)
    return replace(offer, scope=scope)


def _would_share_unknown_value(workspace: Workspace, offer: SuggestedRule) -> bool:
    """Return whether the rule, or a guard taken from a personal rule, has an unknown value."""
    derived_guards = set(offer.guards).difference(workspace.rater.build_guards(offer.rule))
    commands = [re.split(r"\*| -", guard.content)[0] for guard in derived_guards - {RETRY_GUARD}]
    rules = [offer.rule, *(make_rule("Bash", command) for command in commands)]
    return any(has_unknown_value(rule, workspace.analyzer) for rule in rules)


def _offer_replacement_grants(plan: SuggestPlan) -> None:
    """Add to `plan` the grants that replace saved rules, whose calls mining does not see."""
    plan.replaceable_rules = find_replaceable_rules(plan.workspace, plan.uncovered.replayed)
    required = {grant for saved in plan.replaceable_rules for grant in saved.grants}
    required = {grant for grant in required if grant.text not in plan.excluded}
    required.difference_update(plan.workspace.stored_policy.grants)
    required.difference_update(offer.grant for offer in plan.grants)
    for grant in sorted(required, key=lambda grant: grant.text):
        plan.grants.append(SuggestedGrant(grant, selected=True))
    plan.grants.sort(key=lambda offer: not offer.selected)


def _offer_previous_entries(plan: SuggestPlan, history: History) -> None:
    """Add to `plan` the lines that the policy holds under a previous path of the project.

    Of an entry that may be another project's, only the limits are preselected.
    """
    candidates = [match.directory for match in history.ambiguous_matches]
    settings = plan.workspace.settings
    plan.previous_entries = find_previous_entries(settings, history.checkouts, candidates)
    offers = {offer.grant: offer for offer in plan.grants}
    for entry in plan.previous_entries:
        for grant in entry.grants:
            if grant.is_safeguard:
                plan.safeguards = [offer for offer in plan.safeguards if offer.grant != grant]
            if grant.is_limit or grant not in plan.workspace.stored_policy.grants:
                offer = offers.get(grant, SuggestedGrant(grant))
                is_restriction = grant.is_limit or grant.is_safeguard
                selected = offer.selected or entry.is_certain or is_restriction
                offers[grant] = replace(offer, selected=selected, previous_path=entry.path)
    plan.grants = sorted(offers.values(), key=lambda offer: not offer.selected)


def _compare_with_last_run(plan: SuggestPlan) -> None:
    try:
        last_write = find_last_suggest(plan.workspace, iter_backups())
    except UserError:  # a damaged backup is for `undo` to report
        return
    if not last_write:
        return
    later_calls = last_write.select_later_calls(plan.uncovered.replayed)
    plan.since_last_run = SinceLastRun(
        last_write.time, len(later_calls), len(last_write.find_removed_prompts(later_calls))
    )
