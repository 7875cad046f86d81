"""Merges similar saved exact rules, which count as approvals, into one wildcard rule."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.rules import Rule, make_rule, parse_pattern
from allowminer.mining.suggested_rule import SuggestedRule, build_suggestion
from allowminer.redaction import has_secret
from allowminer.replay.generalization import generalize_rules
from allowminer.replay.missing_rules import RuleFinder
from allowminer.shell.parser import parse_single_command
from allowminer.shell.syntax import Command
from allowminer.workspace import Workspace

MIN_RULES = 2
MAX_EXAMPLES = 3


def suggest_wildcards(workspace: Workspace, saved_rules: Iterable[Rule]) -> list[SuggestedRule]:
    """Return a wildcard for each group of exact `saved_rules` that no wildcard in force covers."""
    finder = RuleFinder(workspace)
    missing_by_rule = {}
    for rule in saved_rules:
        if command := _parse_widenable_command(workspace, rule):
            missing_by_rule[rule] = finder.find_for_command(command)
    generalized = generalize_rules(workspace, set(missing_by_rule.values()))

    groups: dict[str, list[Rule]] = defaultdict(list)
    for rule, missing in missing_by_rule.items():
        content = generalized[missing].content
        if content and content.endswith(" *") and not has_secret(content):
            groups[content].append(rule)

    offers = []
    for content, group in groups.items():
        if len(group) >= MIN_RULES:
            offers.append(_build_wildcard_offer(workspace, make_rule("Bash", content), group))
    offers = [offer for offer in offers if len(offer.replaces) >= MIN_RULES]
    return sorted(offers, key=lambda offer: (-len(offer.replaces), offer.rule.text))


def _parse_widenable_command(workspace: Workspace, rule: Rule) -> Command | None:
    if rule.kind != "allow" or rule.tool != "Bash" or not _is_exact(rule):
        return None
    command = parse_single_command(rule.content)
    if not command or not command.words or any(word.has_expansion for word in command.words):
        return None
    bash = workspace.client.bash
    if bash.find_restriction(command) or not all(map(_is_exact, bash.find_allow_rules(command))):
        return None
    return command


def _is_exact(rule: Rule) -> bool:
    return parse_pattern(rule.content or "*").is_exact


def _build_wildcard_offer(workspace: Workspace, wildcard: Rule, group: list[Rule]) -> SuggestedRule:
    offer = build_suggestion(workspace, wildcard)
    client = PermissionEvaluator(workspace.permissions._replace(rules=(wildcard, *offer.guards)))
    replaced = tuple(rule for rule in group if _can_replace(client, rule))
    examples = tuple(rule.content for rule in replaced[:MAX_EXAMPLES])
    return replace(offer, replaces=replaced, examples=examples, origin="saved rules")


def _can_replace(client: PermissionEvaluator, exact_rule: Rule) -> bool:
    """Return whether the rules of `client` allow the command of `exact_rule`.

    An exact rule can allow what no wildcard can, such as `find -delete`. Paths are checked alike
    under both, so a path that prompts is ignored.
    """
    return all(
        part.path for part in client.evaluate_call("Bash", exact_rule.content).blocking_parts
    )
