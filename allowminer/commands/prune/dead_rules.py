"""Entries that can match no call: broken rules, pieces of shell syntax and comments."""

import re
from collections.abc import Sequence

from allowminer.claude_code.dead_rules import PATH_RULE_TOOLS, explain_dead_entry, is_comment
from allowminer.claude_code.rules import DIRECTORY_KEY, Rule
from allowminer.cleanup.findings import (
    Finding,
    collect_removed_rules,
    get_list_name,
    make_removal_finding,
)

_HERE_DOCUMENT_START = re.compile(r"""Bash\([^\n]*<<-? ?['"]*(\w+)['"]*""")
_MAX_HERE_DOCUMENT_LINES = 200


def find_dead_entries(entries: Sequence[Rule]) -> list[Finding]:
    """Return a finding for each of `entries`, all from one file, that can match no call."""
    findings = _find_split_here_documents(entries)
    removed = collect_removed_rules(findings)
    rule_by_key = {(rule.kind, rule.tool, rule.content): rule for rule in entries}
    for rule in dict.fromkeys(entries):
        if rule in removed or rule.tool == DIRECTORY_KEY:
            continue
        reason = explain_dead_entry(rule.text, rule.kind)
        if not reason:
            continue
        if is_comment(rule.text):
            findings.append(make_removal_finding("comment", rule, reason))
        elif rule.kind == "allow":
            findings.append(make_removal_finding("dead", rule, reason, selected=True))
        elif rule.tool in PATH_RULE_TOOLS:
            # A dead ask or deny is meant to protect something, so it is retained for repair,
            # unless the file also has it in the spelling that works.
            effective = rule_by_key.get((rule.kind, PATH_RULE_TOOLS[rule.tool], rule.content))
            if effective:
                findings.append(
                    make_removal_finding(
                        "dead", rule, reason, selected=True, covering_rule=effective
                    )
                )
    return findings


def _find_split_here_documents(entries: Sequence[Rule]) -> list[Finding]:
    """Return a finding for each here-document that an old client saved as one entry per line."""
    allows = [rule for rule in entries if get_list_name(rule) == "allow"]
    findings = []
    for start, first in enumerate(allows):
        match = _HERE_DOCUMENT_START.fullmatch(first.text)
        if not match:
            continue
        window = allows[start : start + _MAX_HERE_DOCUMENT_LINES]
        texts = [rule.text for rule in window]
        last_line = f"{match[1]})"
        if last_line not in texts:
            continue
        lines = window[: texts.index(last_line) + 1]
        fragments = tuple(dict.fromkeys(rule for rule in lines if not rule.tool))
        reason = f"is a here-document that was saved as {len(fragments)} entries"
        findings.append(Finding("dead", first, reason, selected=True, removes=fragments))
    return findings
