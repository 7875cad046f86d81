"""The fixes that `audit --fix` offers, and the effect of the selected ones on past calls."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from allowminer.claude_code.coverage import CoverageIndex
from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.rules import Rule, Scope
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.cleanup.covered import CoveredRules
from allowminer.cleanup.findings import (
    Finding,
    collect_removed_rules,
    get_entry_key,
    make_removal_finding,
    plan_finding_changes,
    sort_findings,
)
from allowminer.cleanup.guards import find_orphaned_guards
from allowminer.cleanup.session_directories import SessionDirectories, activate_allow_rules
from allowminer.commands.audit.outdated_guards import (
    find_orphaned_guard_fixes,
    find_outdated_guard_fixes,
)
from allowminer.commands.audit.past_calls import ExecutedCallIndex
from allowminer.commands.audit.problems import AuditProblem
from allowminer.commands.audit.protection import find_protective_fixes
from allowminer.commands.audit.ratings import RatedRule
from allowminer.commands.audit.risky_rules import RiskyRuleFixer
from allowminer.commands.audit.safe_rules import find_safe_rule_fixes
from allowminer.commands.audit.unused_rules import find_unused_rule_fixes
from allowminer.grants.editing import build_policy_change
from allowminer.grants.grant import Grant, sort_grants
from allowminer.parallel import ProgressCallback
from allowminer.replay.diff import CallDifference, compare_with_baseline
from allowminer.replay.sessions import replay_calls
from allowminer.rules.accepted_risks import AcceptedRisks
from allowminer.storage.editor import FileChange
from allowminer.team.grant_changes import build_grant_change
from allowminer.workspace import Workspace


class FixPlan(NamedTuple):
    """The changes that a selection of fixes would write, and their effect on past calls."""

    changes: Sequence[FileChange] = ()
    also_removed: Sequence[Finding] = ()  # rules that a new one covers, and orphaned guards
    new_grants: Sequence[Grant] = ()
    team_grants: Sequence[Grant] = ()  # the lines for the team's grants file
    installs_hook: bool = False
    new_prompts: Sequence[ToolCall] = ()  # past calls that would prompt or be denied
    new_classifier_checks: Sequence[ToolCall] = ()  # those for auto mode's classifier


class HookSetup(NamedTuple):
    """The user's choice to replace rules with grants."""

    baseline: Workspace  # as it is on disk
    changes: list[FileChange]  # they install or repair the hook, if it needs that


class FixPlanner:
    def __init__(
        self,
        directories: SessionDirectories,
        allows: Sequence[RatedRule],
        problems: Sequence[AuditProblem],
        calls: Sequence[ToolCall],
        scope: Scope,
        *,
        is_complete: bool,
        hook_setup: HookSetup | None = None,
        progress: ProgressCallback | None = None,
    ) -> None:
        """Collect the fixes. Those in `scope` are preselected, and new rules go to its file.

        With `hook_setup`, `directories` already assumes its changes, and every plan includes them.
        """
        self._hook_setup = hook_setup or HookSetup(directories.workspace, [])
        self._directories = directories
        self._workspace = activate_allow_rules(directories.workspace)
        self._past_calls = ExecutedCallIndex(self._workspace, calls)
        self.scope = scope
        self.has_history = bool(calls)
        self._cached_plan = cache(self._build_plan)
        self._cached_redundant = cache(self._find_redundant_entries)

        default_mode = directories.workspace.permissions.mode
        team = self._workspace.team_grants
        can_share_grants = not team.error and (team.exists or hook_setup is not None)
        findings = []
        workspaces = {rated.workspace.session_directory: rated.workspace for rated in allows}
        for workspace in workspaces.values():
            fixer = RiskyRuleFixer(
                workspace,
                allows,
                calls,
                is_complete=is_complete,
                can_share_grants=can_share_grants,
                default_mode=default_mode,
                progress=progress,
            )
            findings += fixer.list_fixes(scope)
        if self._workspace.policy is not None and scope == "local":
            safe_rules = {rated.rule for rated in allows} - {fix.rule for fix in findings}
            findings += find_safe_rule_fixes(
                self._workspace, self._past_calls, safe_rules, selected=hook_setup is not None
            )
        removed_rules = collect_removed_rules(_filter_selected(findings))
        findings += find_outdated_guard_fixes(
            [rated for rated in allows if rated.rule not in removed_rules], scope
        )
        findings += find_orphaned_guard_fixes(self._workspace, directories.list_rules(), scope)
        for problem in problems:
            if problem.repair and problem.source.scope != "managed":
                findings.append(self._build_repair_fix(problem, scope, removed_rules))
        selected_fixes = _filter_selected(findings)
        redundant = self._cached_redundant(_filter_allow_findings(selected_fixes))
        protective_fixes, self.skipped_rules = self._find_protection([*selected_fixes, *redundant])
        findings += protective_fixes
        if is_complete:
            fixed_rules = {fix.rule for fix in (*findings, *redundant) if fix.kind != "old guard"}
            remaining = [rated for rated in allows if rated.rule not in fixed_rules]
            findings += find_unused_rule_fixes(self._workspace, remaining, calls, scope)
        self.findings = sort_findings(findings)

    @property
    def preselected(self) -> list[Finding]:
        return _filter_selected(self.findings)

    def list_added_guards(self) -> set[Rule]:
        """Return the guards that the preselected fixes add."""
        fixes = _filter_allow_findings(self.preselected)
        return {rule for fix in fixes for rule in fix.adds if rule.kind == "ask"}

    def plan_changes(self, selected_fixes: Sequence[Finding]) -> FixPlan:
        return self._cached_plan(frozenset(selected_fixes))

    def _find_protection(self, fixes: Sequence[Finding]) -> tuple[list[Finding], list[Rule]]:
        """Return the protective fixes and the skipped rules, for the rules left after `fixes`."""
        workspace = self._workspace.assume_changes(self._build_changes(fixes))
        file = workspace.settings.get_file(self.scope)
        if file.invalid_key or workspace.settings.is_managed_only:
            return [], []
        return find_protective_fixes(workspace, self._past_calls, file.source)

    def _build_plan(self, selection: frozenset[Finding]) -> FixPlan:
        fixes = [fix for fix in self.findings if fix._replace(selected=True) in selection]
        if not fixes:
            return FixPlan()
        redundant = self._cached_redundant(_filter_allow_findings(fixes))
        protective_rules = {rule for fix in fixes if fix.kind == "protect" for rule in fix.adds}
        redundant = [fix for fix in redundant if fix.rule not in protective_rules]
        changes = self._build_changes([*fixes, *redundant])
        before = self._hook_setup.baseline.assume_trusted()
        regressions = self._find_regressions(before, changes, [*fixes, *redundant])
        new_grants = self._list_new_grants(fixes)
        if before.policy is None and self._hook_setup.changes:  # stored lines come into force
            new_grants += [grant for grant in before.stored_policy.grants if not grant.is_limit]
        return FixPlan(
            changes,
            redundant,
            new_grants,
            self._list_team_grants(fixes),
            bool(self._hook_setup.changes),
            [change.call for change in regressions if change.after.check != "classifier"],
            [change.call for change in regressions if change.after.check == "classifier"],
        )

    def _find_regressions(
        self, before: Workspace, changes: Sequence[FileChange], fixes: Sequence[Finding]
    ) -> list[CallDifference]:
        """Return the past calls that get a stricter check once `changes` apply `fixes`."""
        rules = [rule for fix in fixes for rule in _list_tightening_rules(fix)]
        candidates = self._past_calls.select_candidates(rules)
        replayed = replay_calls(before.assume_changes(changes), candidates, "verdict")
        # Most calls still need no check afterwards, and are not replayed a second time.
        checked = [item for item in replayed if item.result.check != "none"]
        return [change for change in compare_with_baseline(before, checked) if change.is_stricter]

    def _build_changes(self, findings: Sequence[Finding]) -> list[FileChange]:
        changes = [*plan_finding_changes(findings), *self._hook_setup.changes]
        if team_grants := self._list_team_grants(findings):
            changes.append(build_grant_change(self._workspace.root, "team", team_grants))
        if grants := self._list_new_grants(findings):
            changes.append(build_policy_change(self._workspace.root, grants))
        return changes

    def _list_new_grants(self, findings: Sequence[Finding]) -> list[Grant]:
        grants = {grant for finding in findings for grant in finding.grants}
        return sort_grants(grants.difference(self._workspace.stored_policy.grants))

    def _list_team_grants(self, findings: Sequence[Finding]) -> list[Grant]:
        team_fixes = [finding for finding in findings if finding.rule.source.scope == "project"]
        grants = dict.fromkeys(grant for finding in team_fixes for grant in finding.grants)
        return [grant for grant in grants if grant not in self._workspace.team_grants.entries]

    def _find_redundant_entries(self, selected_fixes: tuple[Finding, ...]) -> list[Finding]:
        """Return the entries that `selected_fixes` make redundant, so that one run suffices."""
        if not selected_fixes:
            return []
        after = self._directories.workspace.assume_changes(self._build_changes(selected_fixes))
        directories = SessionDirectories(after, self._directories.recorded)
        return [
            *_find_newly_covered(directories, selected_fixes),
            *_find_newly_orphaned_guards(directories, selected_fixes),
        ]

    def _build_repair_fix(
        self, problem: AuditProblem, scope: Scope, removed_rules: set[Rule]
    ) -> Finding:
        """Return the fix, preselected unless it stops a past call or overrules a rule."""
        is_in_scope = problem.repair[0].source.scope == scope
        selected = is_in_scope and not self._past_calls.find_restricted_calls(problem.repair)
        rule = problem.rule
        if rule is None:
            reason = "is one of the team's rules that sessions in a subfolder lack"
            return Finding("protect", problem.repair[0], reason, selected, adds=problem.repair)
        if selected and problem.kind == "not in force":
            selected = not self._overrules_rule(problem.repair[0], removed_rules)
        finding = Finding("repair", rule, "misses what it is for", selected, adds=problem.repair)
        # An ask or deny rule that matches some call is retained next to its repair.
        if explain_dead_entry(rule.text, rule.kind):
            finding = finding._replace(removes=(rule,))
        return finding

    def _overrules_rule(self, repair: Rule, removed_rules: set[Rule]) -> bool:
        """Return whether `repair` covers a less strict rule of its file, `removed_rules` aside."""
        permissions = self._workspace.permissions
        coverage = CoverageIndex([repair], permissions.root, permissions.home)
        return any(
            coverage.find_covering(rule)
            for rule in permissions.rules
            if rule.source == repair.source
            and rule.kind not in ("deny", repair.kind)
            and rule not in removed_rules
        )


def _find_newly_covered(
    directories: SessionDirectories, selected_fixes: Sequence[Finding]
) -> list[Finding]:
    """Return the findings in which a new or newly guarded allow rule covers, or is covered."""
    changed_keys = {
        get_entry_key(rule)
        for finding in selected_fixes
        for rule in finding.adds
        if rule.kind == "allow"
    }
    changed_keys |= {
        get_entry_key(finding.rule) for finding in selected_fixes if finding.kind == "guard"
    }
    changed_files = {path for path, _, _ in changed_keys}
    accepted = AcceptedRisks(directories.workspace.root)
    findings = []
    for loaded in directories.list_files():
        if loaded.file.source.path not in changed_files:
            continue
        for covered in CoveredRules(directories, loaded).find_redundant_rules():
            if not covered.selected or not covered.covering_rule:
                continue
            keys = map(get_entry_key, (covered.rule, covered.covering_rule))
            if not changed_keys.isdisjoint(keys) and not accepted.get_reason(covered.rule):
                findings.append(covered)
    return findings


def _find_newly_orphaned_guards(
    directories: SessionDirectories, selected_fixes: Sequence[Finding]
) -> list[Finding]:
    rules = directories.list_rules()
    fix_by_guard = {}
    for allow in sorted(collect_removed_rules(selected_fixes)):
        for guard in find_orphaned_guards(directories.workspace, [allow], rules):
            fix_by_guard[guard] = make_removal_finding(
                "dead", guard, f"guarded `{allow.text}`", selected=True
            )
    return list(fix_by_guard.values())


def _filter_selected(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.selected]


def _filter_allow_findings(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    return tuple(finding for finding in sort_findings(findings) if finding.rule.kind == "allow")


def _list_tightening_rules(finding: Finding) -> list[Rule]:
    """Return the rules of `finding` whose removal or addition can make a call prompt."""
    removed = [rule for rule in finding.removes if rule.kind == "allow"]
    return removed + [rule for rule in finding.adds if rule.kind != "allow"]
