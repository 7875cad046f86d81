"""`allowminer audit`: the risks and problems in the settings of a project."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from allowminer.catalog.risk import RISK_RANK, Risk
from allowminer.claude_code.rules import Rule, Scope
from allowminer.claude_code.transcripts.calls import History
from allowminer.cleanup.session_directories import SessionDirectories
from allowminer.commands.audit.fixes import FixPlanner, HookSetup
from allowminer.commands.audit.hook import (
    HookReport,
    build_hook_report,
    find_bypass_problems,
    find_hook_problems,
)
from allowminer.commands.audit.problems import AuditProblem, find_file_problems
from allowminer.commands.audit.ratings import RatedRule, classify_entries
from allowminer.commands.audit.subdirectories import find_unloaded_restrictions
from allowminer.errors import UserError
from allowminer.grants.grant import Grant, sort_grants
from allowminer.hook.installation import plan_installation
from allowminer.parallel import ProgressCallback
from allowminer.rules.saved_guards import Guard
from allowminer.workspace import Workspace

MIN_RULES_FOR_HOOK = 5  # replaced rules and avoided guards that make the hook worth an offer
MAX_OFFER_CALLS = 1000  # the offer replays only the latest calls, as most runs do not take it


class AuditOptions(NamedTuple):
    history: History = History([], 0, 0)
    scope: Scope | None = None  # None audits every file, and preselects fixes for the local ones
    should_fix: bool = False
    use_hook: bool = False  # install the hook if needed, and replace rules with grants
    # The user's file serves every project, so only these show every use of its rules.
    other_projects: Sequence[History] | None = None
    excluded_paths: Collection[str] = ()  # the real paths of files that another audit has reported
    progress: ProgressCallback | None = None  # of replaying the history


class HookOffer(NamedTuple):
    """What the hook would change in a project that does not have it."""

    build_fixes: Callable[[], FixPlanner]  # the alternative to the audit's own
    replaced_rules: list[Rule]
    grants: list[Grant]
    avoided_guard_count: int
    is_estimate: bool  # it rests on the latest calls only


class AuditResult(NamedTuple):
    workspace: Workspace
    files: list[str]  # their real paths
    allows: list[RatedRule]  # the allow rules and additional directories in force, riskiest first
    restrictions: list[Rule]  # the ask and deny rules in force
    guards: list[Guard]  # those of the ask rules that guard an allow rule
    inactive: list[Rule]  # allow entries that are dead, overruled or not in force
    problems: list[AuditProblem]
    hook: HookReport
    fixes: FixPlanner | None = None
    hook_offer: HookOffer | None = None

    def count_failures(self, fail_on: Risk | None) -> int:
        """Return the number of rules and problems whose risk is at least `fail_on`.

        A file that the client skips always counts, even if `fail_on` is None.
        """
        if fail_on is None:
            return sum(problem.kind == "skipped file" for problem in self.problems)
        risks = [rated.rating.risk for rated in self.allows if not rated.personal_reason]
        risks += [problem.risk for problem in self.problems if problem.risk]
        return sum(RISK_RANK[risk] >= RISK_RANK[fail_on] for risk in risks)


def audit_project(workspace: Workspace, options: AuditOptions) -> AuditResult:
    """Return the audit of `workspace`. Ask and deny rules of every file affect the ratings."""
    directories = SessionDirectories.from_history(workspace, options.history)
    audit = _inspect_files(directories, options)
    if not options.should_fix:
        return audit
    if options.use_hook:
        if workspace.hook_state.is_forbidden:
            raise UserError(f"--hook cannot be used. {workspace.hook_state.description}")
        return audit._replace(fixes=_build_hook_planner(directories, options))
    fixes = _build_fix_planner(directories, audit, options)
    return audit._replace(fixes=fixes, hook_offer=_find_hook_offer(directories, fixes, options))


def _inspect_files(directories: SessionDirectories, options: AuditOptions) -> AuditResult:
    """Return the ratings and problems of the files that `directories` load."""
    workspace = directories.workspace
    hook = build_hook_report(workspace)
    audit = AuditResult(workspace, [], [], [], [], [], [], hook)
    for loaded in directories.list_files():
        path = os.path.realpath(loaded.file.source.path)
        if options.scope not in (None, loaded.file.source.scope):
            continue
        if path in options.excluded_paths or path in audit.files:
            continue
        entries = classify_entries(directories, loaded)
        audit.files.append(path)
        audit.allows.extend(entries.allows)
        audit.restrictions.extend(entries.restrictions)
        audit.guards.extend(entries.guards)
        audit.inactive.extend(entries.inactive)
        audit.problems.extend(find_file_problems(loaded))
    for source, error in directories.unreadable.items():
        if directories.is_below(source.anchor) and options.scope in (None, source.scope):
            reason = f"Claude Code skips all or most of this file, as it is not valid JSON. {error}"
            audit.problems.append(AuditProblem("skipped file", source, reason, "dangerous"))
    audit.allows.sort(key=_get_risk_sort_key)
    if options.scope != "user":
        audit.problems.extend(find_unloaded_restrictions(directories))
    if options.scope != "project":
        audit.problems.extend(find_hook_problems(workspace, hook.state))
    audit.problems.extend(find_bypass_problems(workspace, audit.allows))
    return audit


def audit_projects(
    histories: Mapping[Workspace, History], options: AuditOptions
) -> list[AuditResult]:
    """Return an audit of each project. A shared file is audited with the first project only."""
    audits: list[AuditResult] = []
    reported: set[str] = set()
    for workspace, history in histories.items():
        other_histories = [histories[other] for other in histories if other is not workspace]
        project_options = options._replace(
            history=history, other_projects=other_histories, excluded_paths=reported
        )
        audits.append(audit_project(workspace, project_options))
        reported = reported.union(audits[-1].files)
        if options.scope == "user":
            break
    return audits


def _find_hook_offer(
    directories: SessionDirectories, fixes: FixPlanner, options: AuditOptions
) -> HookOffer | None:
    """Return the offer of the hook, if it is not installed and grants would replace enough."""
    workspace = directories.workspace
    local_file = workspace.settings.get_file("local")
    if workspace.hook_state.status != "not installed" or fixes.scope != "local":
        return None
    if local_file.invalid_key or not any(rule.tool == "Bash" for rule in local_file.rules):
        return None
    calls = options.history.calls[-MAX_OFFER_CALLS:]
    hook_fixes = _build_hook_planner(
        directories, options._replace(history=replace(options.history, calls=calls))
    )
    grant_fixes = [fix for fix in hook_fixes.preselected if fix.grants]
    avoided_count = len(fixes.list_added_guards() - hook_fixes.list_added_guards())
    if not grant_fixes or len(grant_fixes) + avoided_count < MIN_RULES_FOR_HOOK:
        return None
    return HookOffer(
        partial(_build_hook_planner, directories, options._replace(progress=None)),
        [fix.rule for fix in grant_fixes],
        sort_grants(grant for fix in grant_fixes for grant in fix.grants),
        avoided_count,
        is_estimate=len(calls) < len(options.history.calls),
    )


def _build_hook_planner(directories: SessionDirectories, options: AuditOptions) -> FixPlanner:
    """Return the fixes for the project as it is once the hook works."""
    setup = HookSetup(directories.workspace, plan_installation(directories.workspace.settings))
    with_hook = SessionDirectories(
        directories.workspace.assume_changes(setup.changes), directories.recorded
    )
    return _build_fix_planner(with_hook, _inspect_files(with_hook, options), options, setup)


def _build_fix_planner(
    directories: SessionDirectories,
    audit: AuditResult,
    options: AuditOptions,
    hook_setup: HookSetup | None = None,
) -> FixPlanner:
    calls = list(options.history.calls)
    is_complete = True
    if options.scope == "user":
        is_complete = options.other_projects is not None
        for history in options.other_projects or ():
            calls += history.calls
    return FixPlanner(
        directories,
        audit.allows,
        audit.problems,
        calls,
        options.scope or "local",
        is_complete=is_complete,
        hook_setup=hook_setup,
        progress=options.progress,
    )


def _get_risk_sort_key(rated: RatedRule) -> tuple[int, bool, bool]:
    """Order by descending risk, then Bash before other tools, then whole tools first."""
    return -RISK_RANK[rated.rating.risk], rated.rule.tool != "Bash", bool(rated.rule.content)
