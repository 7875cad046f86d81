"""Finds the team's ask and deny rules that sessions in a subdirectory do not load."""

import os

from allowminer.claude_code.coverage import PATH_TOOLS, is_negated
from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.permissions.path_patterns import anchor_path_pattern
from allowminer.claude_code.rules import Rule, make_rule
from allowminer.cleanup.findings import assign_source
from allowminer.cleanup.restrictions import index_restrictions
from allowminer.cleanup.session_directories import SessionDirectories
from allowminer.commands.audit.problems import AuditProblem, build_option_repair
from allowminer.rules.restricted_options import parse_restricted_option
from allowminer.workspace import Workspace

MAX_LISTED_DIRECTORIES = 3


def find_unloaded_restrictions(directories: SessionDirectories) -> list[AuditProblem]:
    """Return the problem, if any, with a copy in the local file as its repair.

    Every session in the repository loads the local file.
    """
    workspace = directories.workspace
    root_workspace = workspace.assume_directory(workspace.root).assume_trusted()
    team_file = root_workspace.settings.get_file("project").source
    restrictions = [
        rule
        for rule in root_workspace.permissions.rules
        if rule.kind != "allow" and rule.source.path == team_file.path
        if not is_negated(rule) and not explain_dead_entry(rule.text, rule.kind)
    ]
    names = set()
    missing: dict[Rule, None] = {}
    for session in directories.workspaces:
        directory = session.session_directory
        if not restrictions or directory == session.root or not os.path.isdir(directory):
            continue
        if unloaded := _find_missing_restrictions(session, root_workspace, restrictions):
            names.add(os.path.relpath(directory, session.root) + "/")
            missing |= dict.fromkeys(unloaded)
    if not missing:
        return []
    local_file = root_workspace.settings.get_file("local").source
    copies = assign_source(
        [copy for rule in missing for copy in _build_copies(rule, root_workspace)], local_file
    )
    reason = (
        f"is not loaded by sessions that start in {_format_directory_names(sorted(names))}, "
        f"so they lack {len(missing)} of its ask and deny rules, "
        f"such as `{next(iter(missing)).text}`. "
        "Start at the top, or copy the rules into the local file or the folder's own settings"
    )
    return [AuditProblem("not loaded", team_file, reason, "external", repair=copies)]


def _find_missing_restrictions(
    session: Workspace, root_workspace: Workspace, restrictions: list[Rule]
) -> list[Rule]:
    coverage = index_restrictions(session)
    unloaded = []
    for rule in restrictions:
        equivalents = [other for other in session.permissions.rules if other.text == rule.text]
        equivalents += coverage.find_covering(_make_path_absolute(rule, root_workspace))
        if not any(other.kind in ("deny", rule.kind) for other in equivalents):
            unloaded.append(rule)
    return unloaded


def _build_copies(rule: Rule, root_workspace: Workspace) -> list[Rule]:
    """Return the copy of `rule`, together with its repair if it is too narrow."""
    option = parse_restricted_option(rule, root_workspace.analyzer)
    if option:
        return [rule, *build_option_repair(root_workspace, option)]
    return [_make_path_absolute(rule, root_workspace)]


def _make_path_absolute(rule: Rule, root_workspace: Workspace) -> Rule:
    """Return `rule` with an absolute path, as a relative one depends on the start directory."""
    if rule.tool not in PATH_TOOLS or not rule.content or rule.content.startswith(("~", "//")):
        return rule
    path = anchor_path_pattern(
        rule, root_workspace.session_directory, root_workspace.permissions.home
    )
    return make_rule(rule.tool, "/" + path, rule.kind, rule.source)


def _format_directory_names(names: list[str]) -> str:
    text = ", ".join(names[:MAX_LISTED_DIRECTORIES])
    if len(names) > MAX_LISTED_DIRECTORIES:
        text += f" and {len(names) - MAX_LISTED_DIRECTORIES} more"
    return text
