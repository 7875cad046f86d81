"""Rates the allow rules of a settings file, and determines which entries are in force."""

from typing import NamedTuple

from allowminer.catalog.risk import Rating, get_highest_risk
from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.permissions.auto_mode import is_suspended_in_auto_mode
from allowminer.claude_code.permissions.tools import FILE_ACCESS
from allowminer.claude_code.rules import DIRECTORY_KEY, Rule
from allowminer.claude_code.settings.entries import list_file_entries
from allowminer.cleanup.repairs import is_missing_second_slash
from allowminer.cleanup.restrictions import find_overruling_rule, index_restrictions
from allowminer.cleanup.session_directories import (
    LoadedFile,
    SessionDirectories,
    activate_allow_rules,
)
from allowminer.cleanup.wildcards import is_exact_rule
from allowminer.rules.accepted_risks import AcceptedRisks
from allowminer.rules.saved_guards import Guard, find_guarded_rules
from allowminer.workspace import Workspace


class RatedRule(NamedTuple):
    rule: Rule
    rating: Rating  # of the riskiest call that it admits, in any directory that loads it
    workspace: Workspace  # of the first start directory that loads it
    is_dropped_in_auto_mode: bool
    team_reason: str | None
    personal_reason: str | None  # given to `allowminer allow --accept-risk`

    @property
    def is_accepted(self) -> bool:
        return bool(self.team_reason or self.personal_reason)

    @property
    def worst_case(self) -> str:
        """The effect of the riskiest call, with an example unless the rule's text is one."""
        reason, example = self.rating.reason, self.rating.example
        if example in ("", self.rule.content) or self.rule.tool in (*FILE_ACCESS, DIRECTORY_KEY):
            return reason
        return f"allows `{example}` ({reason})"


class ClassifiedEntries(NamedTuple):
    allows: list[RatedRule]  # includes additional directories
    restrictions: list[Rule]  # the ask and deny rules in force
    guards: list[Guard]
    inactive: list[Rule]  # allow entries that are dead, overruled or not in force


def classify_entries(directories: SessionDirectories, loaded: LoadedFile) -> ClassifiedEntries:
    workspace = activate_allow_rules(loaded.workspace)
    sessions = _list_distinct_sessions(directories, loaded)
    coverages = {session.rater: index_restrictions(session) for session in sessions}
    accepted = AcceptedRisks(workspace.root)
    active_rules = set(workspace.permissions.rules)
    is_skipped = bool(loaded.file.invalid_key)
    entries = ClassifiedEntries([], [], [], [])
    for rule in dict.fromkeys(list_file_entries(loaded.file)):
        if rule.tool == DIRECTORY_KEY:
            is_active = not is_skipped
        else:
            is_active = rule in active_rules and not explain_dead_entry(rule.text, rule.kind)
        if rule.kind != "allow":
            if is_active:
                entries.restrictions.append(rule)
            continue
        is_active = is_active and not is_missing_second_slash(rule)
        ratings = [
            rater.rate_saved_rule(rule)
            for rater, coverage in coverages.items()
            if is_active and not find_overruling_rule(rule, coverage.find_covering(rule), rater)
        ]
        if not ratings:
            entries.inactive.append(rule)
            continue
        rating = get_highest_risk(*ratings)
        team_reason = workspace.decisions.get_reason(rule, rating.risk)
        is_dropped = is_suspended_in_auto_mode(rule, workspace.permissions)
        personal_reason = accepted.get_reason(rule)
        entries.allows.append(
            RatedRule(rule, rating, workspace, is_dropped, team_reason, personal_reason)
        )
    wildcards = [rule for rule in workspace.permissions.rules if not is_exact_rule(rule)]
    for rule in entries.restrictions:
        entries.guards.extend(find_guarded_rules(rule, wildcards, workspace.analyzer))
    return entries


def _list_distinct_sessions(directories: SessionDirectories, loaded: LoadedFile) -> list[Workspace]:
    """Return the workspaces that load `loaded`, except those with no fewer restrictions.

    A rule admits more in a start directory that does not load some of the ask and deny rules.
    """
    by_restrictions: dict[frozenset[str], Workspace] = {}
    for workspace in [loaded.workspace, *directories.find_loading_workspaces(loaded.file.source)]:
        rules = workspace.permissions.rules
        restrictions = frozenset(rule.text for rule in rules if rule.kind != "allow")
        if not any(restrictions >= earlier for earlier in by_restrictions):
            by_restrictions[restrictions] = activate_allow_rules(workspace)
    return list(by_restrictions.values())
