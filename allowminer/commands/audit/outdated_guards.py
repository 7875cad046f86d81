"""The fixes that migrate the guards of earlier releases."""

from collections.abc import Iterable

from allowminer.claude_code.rules import Rule, Scope
from allowminer.cleanup.findings import Finding
from allowminer.cleanup.guard_migration import (
    GuardMigration,
    migrate_guards,
    migrate_orphaned_guard,
)
from allowminer.commands.audit.ratings import RatedRule
from allowminer.workspace import Workspace


def find_outdated_guard_fixes(allows: Iterable[RatedRule], scope: Scope) -> list[Finding]:
    """Return a fix for each of `allows` that has outdated guards."""
    fixes = []
    for rated in allows:
        rule, workspace = rated.rule, rated.workspace
        if rule.tool != "Bash":
            continue
        migration = migrate_guards(rule, workspace.permissions.rules, workspace.analyzer)
        fixes += _make_fixes(rule, "has guards in an earlier release's spelling", migration, scope)
    return fixes


def find_orphaned_guard_fixes(
    workspace: Workspace, rules: list[Rule], scope: Scope
) -> list[Finding]:
    """Return a fix for each outdated guard whose allow rule a grant has replaced.

    `rules` are those of every settings file in the project.
    """
    if workspace.policy is None or scope != "local":
        return []
    fixes = []
    for rule in workspace.permissions.rules:
        if rule.source.scope == "local":
            migration = migrate_orphaned_guard(rule, rules, workspace.analyzer)
            fixes += _make_fixes(rule, "is in an earlier release's spelling", migration, scope)
    return fixes


def _make_fixes(
    rule: Rule, reason: str, migration: GuardMigration | None, scope: Scope
) -> list[Finding]:
    if migration is None:
        return []
    scopes = {guard.source.scope for guard in (*migration.removes, *migration.adds)}
    if "managed" in scopes:
        return []
    return [
        Finding("old guard", rule, reason, scopes == {scope}, migration.removes, migration.adds)
    ]
