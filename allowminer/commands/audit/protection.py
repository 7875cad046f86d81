"""Offers deny and ask rules for the project's secret files and publishing commands.

A rule against publishing is not preselected if the manifest marks the package as private. With the
hook, `git push *` would overrule `push-branches`, so only risky pushes get an ask rule, unless a
wildcard allow rule stays in force: that would allow a bare `git push` on the default branch.
"""

import os
import re
from collections.abc import Iterator

from allowminer.claude_code.coverage import CoverageIndex
from allowminer.claude_code.rules import Rule, SettingsSource, make_rule
from allowminer.cleanup.findings import Finding
from allowminer.cleanup.restrictions import index_restrictions, may_restrict
from allowminer.cleanup.wildcards import is_exact_rule
from allowminer.commands.audit.grants import is_granted
from allowminer.commands.audit.past_calls import ExecutedCallIndex
from allowminer.heuristics.file_types import is_secret_file
from allowminer.rules.project_files import list_project_files
from allowminer.rules.protective_rules import (
    find_protective_patterns,
    get_hook_patterns,
    get_narrower_patterns,
    is_unpublished,
)
from allowminer.workspace import Workspace

MAX_SECRET_FILES = 8


def find_protective_fixes(
    workspace: Workspace, past_calls: ExecutedCallIndex, source: SettingsSource
) -> tuple[list[Finding], list[Rule]]:
    """Return the rules to offer for `source`, and those skipped as they match a past call."""
    existing = index_restrictions(workspace)

    def is_missing(rule: Rule) -> bool:
        return rule not in workspace.permissions.rules and not existing.find_covering(rule)

    candidates = {
        rule: reason
        for rule, reason in _iter_protective_rules(workspace, source)
        if is_missing(rule)
    }
    allowed = _find_conflicting_rules(workspace, list(candidates), existing)
    skipped = [rule for rule in candidates if past_calls.find_restricted_calls([rule])]
    for rule in list(candidates):
        if rule not in allowed and _overrules_future_grant(workspace, rule):
            replacements = get_hook_patterns(rule.content)
        elif rule in skipped:
            replacements = get_narrower_patterns(rule.content)
        else:
            continue
        del candidates[rule]
        for content, reason in replacements.items():
            narrower = make_rule(rule.tool, content, rule.kind, source)
            if is_missing(narrower) and not past_calls.find_restricted_calls([narrower]):
                candidates[narrower] = reason

    allowed = _find_conflicting_rules(workspace, list(candidates), existing)
    offered = []
    for rule, reason in candidates.items():
        if rule not in allowed:
            selected = not is_unpublished(rule.content, workspace.session_directory)
            offered.append(Finding("protect", rule, reason, selected, adds=(rule,)))
    return offered, skipped


def _iter_protective_rules(
    workspace: Workspace, source: SettingsSource
) -> Iterator[tuple[Rule, str]]:
    for path in _find_secret_files(workspace.session_directory):
        yield make_rule("Read", f"./{path}", "deny", source), "may hold secrets"
    for content, reason in find_protective_patterns(
        workspace.analyzer, workspace.session_directory
    ):
        yield make_rule("Bash", content, "ask", source), reason


def _overrules_future_grant(workspace: Workspace, ask: Rule) -> bool:
    """Return whether `ask` covers a grant that the user can add, and no allow rule needs it."""
    if workspace.policy is None or not get_hook_patterns(ask.content):
        return False
    return not any(
        may_restrict(ask, rule) and not is_exact_rule(rule) for rule in workspace.permissions.rules
    )


def _find_conflicting_rules(
    workspace: Workspace, candidates: list[Rule], existing: CoverageIndex
) -> set[Rule]:
    """Return the `candidates` that would overrule an allow rule or a grant."""
    permissions = workspace.permissions
    coverage = CoverageIndex(candidates, permissions.root, permissions.home)
    conflicts: set[Rule] = set()
    for rule in permissions.rules:
        overruling = coverage.find_covering(rule)
        if rule.kind == "allow" and overruling and not existing.find_covering(rule):
            conflicts.update(overruling)
    policy = workspace.policy
    if policy and any(grant.kind == "push-branches" for grant in policy.grants):
        conflicts.update(coverage.find_covering(make_rule("Bash", "git push")))
    subjects = [grant.subject for grant in policy.grants if grant.kind == "run"] if policy else []
    for subject in filter(None, subjects):
        conflicts.update(coverage.find_covering(make_rule("Bash", subject)))
    for rule in candidates:
        if rule.tool == "Bash" and is_granted(workspace, rule.content.replace("*", "").strip()):
            conflicts.add(rule)
    return conflicts


def _find_secret_files(root: str) -> list[str]:
    """Return the relative paths of secret files under `root`, the shallowest first."""
    paths = [path for path in list_project_files(root) if is_secret_file(os.path.basename(path))]
    return [path for path in paths if re.fullmatch(r"[\w./ -]+", path)][:MAX_SECRET_FILES]
