"""Finds the allow rules that carry commands past the hook's checks, and the grants for them.

The client runs a command that an allow rule matches even when the hook withholds its approval.
"""

import re
from typing import NamedTuple

from allowminer.catalog.risk import RISK_RANK, Rating
from allowminer.claude_code.rules import Rule, make_rule, parse_pattern
from allowminer.grants.commands import BUILD_CATEGORIES
from allowminer.grants.grant import Grant
from allowminer.mining.grants import find_replacement_grants
from allowminer.workspace import Workspace

_WHOLE_SHELL_GRANTS = ("read-project", "run-checks", "everyday-git")
# A rule that adds only options to one of these, as `rm -rf *` does, has the same grants.
_CHECKED_COMMANDS = ("git push", "rm", "cp", "mv", "curl")


class HookBypass(NamedTuple):
    rule: Rule
    rating: Rating  # of the riskiest command that `rule` allows
    grants: tuple[Grant, ...]  # at least one

    @property
    def reason(self) -> str:
        """What `rule` allows and what replaces it, as a predicate with no final period."""
        example = f"`{self.rating.example}`" if self.rating.example else "commands"
        names = " and ".join(f"`{grant.text}`" for grant in self.grants)
        subject = f"grant {names} covers" if len(self.grants) == 1 else f"grants {names} cover"
        return f"carries {example} past the hook's checks. The {subject} its safe uses"


def find_hook_bypass(rule: Rule, workspace: Workspace) -> HookBypass | None:
    """Return how the allow `rule` bypasses the hook's checks, or None if no grant is stricter.

    The ask and deny rules of `workspace` count. Whether the hook is installed does not.
    """
    if (rule.tool, rule.kind) != ("Bash", "allow"):
        return None
    rating = workspace.rater.rate_saved_rule(rule)
    if RISK_RANK[rating.risk] < RISK_RANK["external"]:
        return None
    pattern = parse_pattern(rule.content or "*")
    if pattern.is_exact:  # the user chose its arguments, but not the branch of a bare push
        is_bare_push = pattern.head.split() in (["git", "push"], ["git", "push", "origin"])
        grants = [Grant("push-branches")] if is_bare_push else []
    else:
        grants = _find_wildcard_grants(rule, pattern.head.strip(), workspace)
    return HookBypass(rule, rating, tuple(grants)) if grants else None


def _find_wildcard_grants(rule: Rule, command: str, workspace: Workspace) -> list[Grant]:
    """Return the grants for the safe uses of `rule`, whose wildcard follows `command`."""
    if not command:
        return list(map(Grant, _WHOLE_SHELL_GRANTS))
    for name in _CHECKED_COMMANDS:
        if re.fullmatch(rf"{name}(?: -[\w-]+| origin)+", command):
            rule = make_rule("Bash", f"{name} *")
    grants = find_replacement_grants(rule, workspace)
    grants = [grant for grant in grants if grant.kind != "run-program"]
    if grants or " " in command:
        return grants
    spec = workspace.analyzer.resolve_words([command]).spec
    return [Grant("run-checks")] if spec and spec.category in BUILD_CATEGORIES else []
