"""Everything that `suggest` offers for one project, and the edits that apply the selection."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from allowminer.claude_code.rules import Rule, Scope, make_rule
from allowminer.cleanup.rule_to_grant import ReplaceableRule, find_obsolete_guards
from allowminer.commands.suggest.effect import SelectionEffect, compute_effect
from allowminer.commands.suggest.file_edits import MIN_EDITS, EditChoice, FileEdits
from allowminer.grants.editing import build_adoption_change, build_policy_change
from allowminer.grants.grant import Grant, parse_grant
from allowminer.grants.moved_projects import PreviousEntry
from allowminer.grants.policy import Policy
from allowminer.hook.installation import plan_installation
from allowminer.mining import sandbox
from allowminer.mining.dismissals import Dismissal, plan_list_additions
from allowminer.mining.grants import SuggestedGrant
from allowminer.mining.narrowing import list_narrower_forms
from allowminer.mining.sandbox import BlockedHost
from allowminer.mining.suggested_rule import (
    SuggestedRule,
    build_suggestion,
    plan_rule_changes,
    plan_rule_removal,
)
from allowminer.replay.diff import find_differences
from allowminer.replay.modes import Supervision, infer_recent_supervision
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.safeguard_stops import SafeguardStop
from allowminer.storage.editor import FileChange
from allowminer.team.grant_changes import read_scope_lines
from allowminer.workspace import Workspace
lazy from allowminer.mining.safeguards import add_stop_evidence

type Offer = SuggestedRule | SuggestedGrant | BlockedHost


class SinceLastRun(NamedTuple):
    time: float  # of the last write
    calls: int  # made since
    saved: int  # of those, how many only that write allows


@dataclass(eq=False)
class SuggestPlan:
    """The offers for one project. The picker changes the selection, and the rest is derived."""

    uncovered: UncoveredCalls
    rules: list[SuggestedRule]
    grants: list[SuggestedGrant]
    hook_scope: Scope | None  # the file for the hook, if it is to be used
    file_edits: FileEdits
    replaceable_rules: list[ReplaceableRule] = field(default_factory=list)
    previous_entries: list[PreviousEntry] = field(default_factory=list)
    blocked_hosts: list[BlockedHost] = field(default_factory=list)
    safeguards: list[SuggestedGrant] = field(default_factory=list)  # those not yet in the policy
    safeguard_stops: list[SafeguardStop] = field(default_factory=list)  # if they are shown
    declined_safeguards: set[Grant] = field(default_factory=set)  # unchecked in an earlier run
    since_last_run: SinceLastRun | None = None
    excluded: set[str] = field(default_factory=set)  # dismissed or declined earlier
    edit_choice: EditChoice = "keep asking"
    dismissals: list[Dismissal] = field(default_factory=list)
    # The project that keeps a rule or a policy line from the user scope, by the text of that.
    declined_elsewhere: dict[str, str] = field(default_factory=dict)
    _cached_effect: tuple[object, SelectionEffect] | None = None  # with the choices that it is for

    @property
    def workspace(self) -> Workspace:
        return self.uncovered.workspace

    @cached_property
    def supervision(self) -> Supervision:
        calls = [call for call, _ in self.uncovered.replayed]
        return infer_recent_supervision(calls, self.workspace.permissions.mode)

    @cached_property
    def grants_in_force(self) -> list[tuple[Grant, str]]:
        """The lines of the stored policy, each with its scope: `user`, `project` or `team`."""
        grants_by_scope = {
            scope: set(map(parse_grant, read_scope_lines(self.workspace.root, scope)))
            for scope in ("user", "project")
        }
        entries = []
        for grant in self.workspace.stored_policy.grants:
            scopes = [scope for scope, grants in grants_by_scope.items() if grant in grants]
            is_personal = grant in self.workspace.personal_policy.grants
            entries += [
                (grant, scope) for scope in scopes or ["project" if is_personal else "team"]
            ]
        return entries

    def is_recommended(self, safeguard: SuggestedGrant) -> bool:
        """Return whether `safeguard` was not declined, and most calls run without a person."""
        is_unattended = self.supervision in ("auto", "bypass")
        return is_unattended and safeguard.grant not in self.declined_safeguards

    @property
    def offers(self) -> list[SuggestedGrant | SuggestedRule]:
        """The grants and rules. Grants are always mined, but are offered only with the hook."""
        if self.hook_scope:
            return [*self.grants, *self.rules]
        return list(self.rules)

    @property
    def should_offer_edits(self) -> bool:
        """Whether to offer acceptEdits, which would replace any mode but the manual one."""
        return self.supervision == "manual" and self.file_edits.prompt_count >= MIN_EDITS

    @property
    def has_questions(self) -> bool:
        could_use_hook = not self.hook_scope and bool(self.grants)
        has_rows = (
            self.offers or self.blocked_hosts or any(map(self.is_recommended, self.safeguards))
        )
        return bool(has_rows or self.should_offer_edits or could_use_hook)

    @property
    def has_selection(self) -> bool:
        offers = (*self.offers, *self.blocked_hosts, *self.safeguards)
        is_any_selected = any(offer.selected for offer in offers)
        return is_any_selected or self.edit_choice != "keep asking"

    @property
    def selected_rules(self) -> list[SuggestedRule]:
        return [offer for offer in self.rules if offer.selected]

    @property
    def selected_grants(self) -> list[SuggestedGrant]:
        return [offer for offer in self.grants if offer.selected]

    @property
    def policy(self) -> Policy:
        return self.workspace.stored_policy.add_grants(
            offer.grant for offer in self.selected_grants
        )

    @property
    def offered_policy(self) -> Policy:
        """The stored policy with every offered grant, selected or not."""
        return self.workspace.stored_policy.add_grants(offer.grant for offer in self.grants)

    @property
    def moved_rules(self) -> list[Rule]:
        """The saved rules that the selected grants replace."""
        policy = self.policy
        return [saved.rule for saved in self.replaceable_rules if saved.is_replaced_by(policy)]

    @property
    def moved_guards(self) -> list[Rule]:
        return find_obsolete_guards(self.workspace, self.moved_rules)

    @property
    def has_unrated_rules(self) -> bool:
        """Whether this is a first run that leaves allow rules in force without rating them."""
        allow_rules = {rule for rule in self.workspace.permissions.rules if rule.kind == "allow"}
        return not self.since_last_run and not allow_rules.issubset(self.moved_rules)

    def was_offered_before(self, offer: SuggestedRule | SuggestedGrant) -> bool:
        """Return whether `offer` is unselected and the last run could already have offered it."""
        if offer.selected or not self.since_last_run:
            return False
        if isinstance(offer, SuggestedGrant) and (
            offer.previous_path or offer.grant in self.workspace.personal_policy.grants
        ):
            return False
        return offer.evidence.first_used < self.since_last_run.time

    def list_interactive_offers(self) -> list[Offer]:
        """Return all that the picker offers. Only there is a recommended safeguard preselected."""
        safeguards = [
            replace(
                add_stop_evidence(offer, self.safeguard_stops),
                selected=offer.selected or self.is_recommended(offer),
            )
            for offer in self.safeguards
        ]
        return [*self.offers, *safeguards, *self.blocked_hosts]

    def set_offers(self, offers: Sequence[Offer]) -> None:
        """Store `offers`, the user's version of `list_interactive_offers`."""
        self.rules = [offer for offer in offers if isinstance(offer, SuggestedRule)]
        self.blocked_hosts = [offer for offer in offers if isinstance(offer, BlockedHost)]
        if self.hook_scope:
            grants = [offer for offer in offers if isinstance(offer, SuggestedGrant)]
            self.grants = [offer for offer in grants if not offer.grant.is_safeguard]
            self.safeguards = [offer for offer in grants if offer.grant.is_safeguard]

    def get_effect(self) -> SelectionEffect:
        choices = (self.selected_rules, self.policy, self.edit_choice)
        if not self._cached_effect or self._cached_effect[0] != choices:
            self._cached_effect = choices, self._compute_effect()
        return self._cached_effect[1]

    def count_removed_prompts(self, supervision: Supervision | None = None) -> int:
        """Return the prompts that the selection removes, in the mode `supervision` or in all."""
        effect = self.get_effect()
        counts = effect.by_supervision[supervision] if supervision else effect.total
        return counts.by_rules + (counts.by_hook if self.hook_scope else 0)

    def _compute_effect(self) -> SelectionEffect:
        mined = [offer.rule.text for offer in self.selected_rules if offer.origin != "narrowed"]
        effect = compute_effect(
            self.uncovered, mined, self.policy, with_hook=self.hook_scope is not None
        )
        narrowed = [offer for offer in self.selected_rules if offer.origin == "narrowed"]
        for counts in (effect.total, effect.by_supervision[self.supervision]):
            counts.by_rules += sum(offer.prompts_removed for offer in narrowed)
            counts.by_rules += self.file_edits.count_removed_prompts(self.edit_choice)
        return effect

    def suggest_narrower_rules(self, wide: SuggestedRule) -> list[SuggestedRule]:
        """Return the narrower forms of `wide`, each with its savings beside the selected rules."""
        groups = [group for group in self.uncovered.groups if wide.rule.text in group.rules]
        calls = [call for group in groups for call in group.ran]
        other_rules = [
            selected.rule for selected in self.selected_rules if selected.rule != wide.rule
        ]
        baseline = self.workspace.assume_rules(other_rules)
        offers = []
        for content in list_narrower_forms(wide.rule, wide.examples):
            offer = build_suggestion(self.workspace, make_rule(wide.rule.tool, content))
            if offer.rating.risk == "dangerous":
                continue
            offer = sandbox.add_retry_guard(self.workspace, offer)
            changed = find_differences(
                calls, baseline, baseline.assume_rules([offer.rule, *offer.guards])
            )
            removed_count = sum(difference.after.verdict == "allow" for difference in changed)
            offer = replace(offer, evidence=wide.evidence, scope=wide.scope, origin="narrowed")
            offers.append(replace(offer, prompts_removed=removed_count, selected=True))
        return offers

    def build_changes(self) -> list[FileChange]:
        workspace = self.workspace
        changes = plan_rule_changes(workspace, self.selected_rules)
        changes += self.file_edits.plan_changes(workspace, self.edit_choice)
        changes += sandbox.plan_allowed_hosts(
            workspace, [host for host in self.blocked_hosts if host.selected]
        )
        if self.hook_scope:
            changes += map(plan_rule_removal, [*self.moved_rules, *self.moved_guards])
            changes += plan_installation(workspace.settings, self.hook_scope)
            offers = [offer for offer in (*self.grants, *self.safeguards) if offer.selected]
            if user_grants := [offer.grant for offer in offers if offer.for_every_project]:
                changes.append(
                    build_policy_change(workspace.root, user_grants, for_every_project=True)
                )
            grants = [offer.grant for offer in offers if not offer.for_every_project]
            changes.append(build_policy_change(workspace.root, grants))
            changes += [
                build_adoption_change(workspace.root, entry) for entry in self.previous_entries
            ]
        workspace.settings.check_valid(change.path for change in changes if change.patches)
        return changes + plan_list_additions(workspace.root, self.dismissals)
