"""Offers grants in place of the local file's safe Bash rules, as `suggest --hook` does."""

from collections.abc import Collection

from allowminer.claude_code.rules import Rule
from allowminer.cleanup.findings import Finding
from allowminer.cleanup.rule_to_grant import find_replaceable_rules, needs_own_line
from allowminer.commands.audit.past_calls import ExecutedCallIndex
from allowminer.replay.sessions import replay_calls
from allowminer.workspace import Workspace


def find_safe_rule_fixes(
    workspace: Workspace,
    past_calls: ExecutedCallIndex,
    safe_rules: Collection[Rule],
    *,
    selected: bool,
) -> list[Finding]:
    """Return a fix for each of `safe_rules` whose past calls its grants would all approve."""
    rules = [rule for rule in safe_rules if (rule.tool, rule.source.scope) == ("Bash", "local")]
    if not rules:
        return []
    replayed = replay_calls(workspace, past_calls.select_candidates(rules), "verdict")
    reason = "lets its commands skip the hook's checks"
    return [
        Finding("grant", saved.rule, reason, selected, removes=(saved.rule,), grants=saved.grants)
        for saved in find_replaceable_rules(workspace, replayed)
        if saved.requirements is not None
        and saved.rule in safe_rules
        # One exact rule is no harder to read than a grant of its own.
        and not needs_own_line(saved.rule, saved.grants)
    ]
