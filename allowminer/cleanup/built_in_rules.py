"""Allow rules for commands that the client allows by itself."""

from allowminer.claude_code.permissions.bash import is_read_only_text
from allowminer.claude_code.permissions.read_only import READ_ONLY_PROGRAMS
from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.workspace import Workspace

# The client's read-only check refuses many uses of find, jq and printf, so their rules do work.
_BUILT_IN_PROGRAMS = (READ_ONLY_PROGRAMS | {"git", "docker"}) - {"find", "jq", "printf"}


def is_built_in(workspace: Workspace, rule: Rule) -> bool:
    """Return whether the client allows the safe, standalone uses of `rule` without any rule."""
    pattern = parse_pattern(rule.content)
    if rule.tool != "Bash" or not (pattern.is_exact or pattern.is_prefix):
        return False
    if pattern.head.partition(" ")[0] not in _BUILT_IN_PROGRAMS:
        return False
    if not is_read_only_text(pattern.head):
        return False
    return workspace.rater.rate_proposed_rule(rule).rating.risk == "read"
