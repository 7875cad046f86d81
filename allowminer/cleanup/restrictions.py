"""The effect of ask and deny rules on an allow rule."""

import re
from collections.abc import Iterable

from allowminer.claude_code.coverage import CoverageIndex
from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.rules.risk import RuleRater
from allowminer.workspace import Workspace


def index_restrictions(workspace: Workspace) -> CoverageIndex:
    """Return the coverage of the ask and deny rules in force."""
    permissions = workspace.permissions
    restrictions = [rule for rule in permissions.rules if rule.kind != "allow"]
    return CoverageIndex(restrictions, permissions.root, permissions.home)


def find_overruling_rule(rule: Rule, covering: Iterable[Rule], rater: RuleRater) -> Rule | None:
    """Return the strictest of `covering` that overrides all that the allow rule `rule` allows."""
    restrictions = [other for other in covering if other.kind != "allow"]
    if restrictions and rule.tool == "Edit" and not rater.rate_saved_rule(rule).is_safe:
        # An Edit rule grants reading too, which a restriction on editing does not take back.
        restrictions = [other for other in restrictions if other.tool == "Read"]
    return min(restrictions, key=lambda other: other.kind != "deny", default=None)


def may_restrict(guard: Rule, rule: Rule) -> bool:
    """Return whether `guard` could match a command of `rule`, ignoring variables and wrappers."""
    if rule.kind != "allow" or rule.tool not in ("Bash", "Monitor"):
        return False
    guard_head = parse_pattern(guard.content).head
    program = re.escape(guard_head.partition(" ")[0])
    content = re.sub("[\"']", "", rule.content) or "*"
    offsets = [match.start() for match in re.finditer(rf"(?<![\w.-]){program}", content)]
    for offset in (0, *offsets):
        pattern = parse_pattern(content[offset:])
        if pattern.head.startswith(guard_head):
            return True
        if not pattern.is_exact and guard_head.startswith(pattern.head):
            return True
    return False
