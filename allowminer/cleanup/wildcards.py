"""Detects allow rules whose wildcard matches more than is safe or than was intended."""

import re

from allowminer.catalog.risk import RISK_RANK, Rating
from allowminer.claude_code.rules import SHELL_TOOLS, Rule, parse_pattern
from allowminer.rules.risk import RuleRater


def is_risky(rating: Rating) -> bool:
    return RISK_RANK[rating.risk] >= RISK_RANK["external"]


def is_exact_rule(rule: Rule) -> bool:
    """Return whether `rule` names one command, skill or MCP tool, so that none is narrower."""
    if rule.tool in SHELL_TOOLS:
        return parse_pattern(rule.content or "*").is_exact
    if rule.tool == "Skill":
        return bool(rule.content) and "*" not in rule.content
    return rule.tool.startswith("mcp__") and rule.tool.count("__") > 1 and "*" not in rule.tool


def is_wide(rule: Rule, rater: RuleRater) -> bool:
    """Return whether `rule` admits external or dangerous calls that guards cannot exclude."""
    if is_exact_rule(rule):
        return False
    return is_risky(rater.rate_saved_rule(rule)) and is_risky(rater.rate_proposed_rule(rule).rating)


def describe_wildcard_problem(rule: Rule) -> str | None:
    """Return how a `*` in `rule` differs from its likely intent, or None."""
    content = rule.content
    if rule.tool not in SHELL_TOOLS or not content:
        return None
    if content.endswith(":*") and "*" in content[:-2]:
        return "only its last `*` is a wildcard: before `:*`, a `*` matches itself"
    if rule.kind != "allow":
        return None
    if ":* " in content:
        return "`:*` means any arguments only at the end of a rule; here it needs a real colon"
    pattern = parse_pattern(content)
    if pattern.is_exact or pattern.is_prefix or content.endswith(":**"):
        return None
    before, after = pattern.chunks[:2]
    if not before:
        return "its leading `*` lets any program stand first"
    if before.endswith((" ", "=")) and after.startswith(" "):
        return "its inner `*` spans words, so another subcommand or program can stand there"
    if not after and re.search(r"[a-z]$", before):
        return "its `*` has no space before it, so it matches longer words too"
    return "its `*` is no file pattern: it matches any text, with spaces and further arguments"
