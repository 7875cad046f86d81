"""Offers to remove the external and unknown allow rules that no past call needed."""

import re
from collections.abc import Sequence

from allowminer.claude_code.rules import SHELL_TOOLS, Rule, Scope
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.cleanup.findings import Finding, make_removal_finding
from allowminer.cleanup.wildcards import is_exact_rule
from allowminer.commands.audit.ratings import RatedRule
from allowminer.replay.call_index import CallIndex
from allowminer.replay.rule_matches import group_calls_by_rule, is_recorded
from allowminer.workspace import Workspace

MIN_HISTORY_CALLS = 200  # in a shorter history, the absence of a call is no evidence

# An argument with a number, a path or quoted text. `make smoke` and `./setup` have none.
_PARTICULAR_ARGUMENT = re.compile(r""" .*[\d/\\"']""")


def find_unused_rule_fixes(
    workspace: Workspace, allows: Sequence[RatedRule], calls: Sequence[ToolCall], scope: Scope
) -> list[Finding]:
    """Return a removal for each external or unknown rule of `scope` that none of `calls` needed.

    Only an exact local rule with particular arguments is preselected, given enough `calls`.
    """
    candidates = [
        rated
        for rated in allows
        if rated.rule.source.scope == scope and not rated.rating.is_safe and not rated.is_accepted
    ]
    rules = [rated.rule for rated in candidates]
    used_rules = group_calls_by_rule(workspace, rules, CallIndex(calls).select_candidates(rules))
    findings = []
    for rated in candidates:
        rule = rated.rule
        if rule in used_rules:
            continue
        reason = f"is rated {rated.rating.risk}: {rated.worst_case}"
        if len(calls) >= MIN_HISTORY_CALLS and _is_for_one_call(rule):
            reason = f"is for one command, which none of your last {len(calls):,} calls repeats"
            findings.append(make_removal_finding("one-off", rule, reason, selected=True))
        else:
            reason += "; no past call needed it" if calls and is_recorded(rule) else ""
            findings.append(make_removal_finding("review", rule, reason))
    return findings


def _is_for_one_call(rule: Rule) -> bool:
    if rule.tool not in SHELL_TOOLS or rule.source.scope != "local" or not is_exact_rule(rule):
        return False
    return bool(_PARTICULAR_ARGUMENT.search(rule.content))
