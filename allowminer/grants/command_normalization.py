"""Rewrites a command with the equivalent words that an ask or deny rule uses."""

from collections.abc import Iterator
from functools import lru_cache

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import AnalysisContext, ExecutedCommand
from allowminer.claude_code.rule_index import RuleIndex
from allowminer.evidence.call import get_arguments
from allowminer.grants.commands import BUILD_CATEGORIES

_SYNONYMS = {
    **dict.fromkeys(("pnpm", "yarn", "bun"), "npm"),
    **{"i": "install", "t": "test", "run-script": "run", "python3": "python", "pip3": "pip"},
}


def iter_rule_spellings(
    command: ExecutedCommand, rules: RuleIndex, analyzer: Analyzer
) -> Iterator[list[str]]:
    """Yield the words of `command` as each equivalent rule among `rules` spells them.

    For a rule on `npx playwright`, `pnpm exec playwright test` becomes `npx playwright test`.
    """
    actions = [_normalize_words(action.split()) for action in command.invocation.actions]
    action_words = {word for action in actions for word in action}
    for head, words in _normalize_heads(rules).items():
        if action_words.isdisjoint(words):
            continue
        for rule_command in _analyze_first_command(head, command.cwd, analyzer):
            if len(rule_command.invocation.actions) != 1 or not _has_only_build_runners(
                rule_command, analyzer
            ):
                continue
            prefix = rule_command.words[: rule_command.invocation.action_length]
            rule_action = _normalize_words(rule_command.invocation.actions[0].split())
            for action in actions:
                if action[: len(rule_action)] == rule_action:
                    yield [*prefix, *action[len(rule_action) :], *get_arguments(command)]


@lru_cache(maxsize=16)
def _normalize_heads(rules: RuleIndex) -> dict[str, list[str]]:
    """Return each rule's text before its first wildcard, mapped to its normalized words."""
    wildcard_heads = [
        pattern.head for group in rules.wildcard_rules.values() for pattern, _ in group
    ]
    return {head: _normalize_words(head.split()) for head in (*rules.exact_rules, *wildcard_heads)}


@lru_cache(maxsize=1024)
def _analyze_first_command(text: str, cwd: str, analyzer: Analyzer) -> tuple[ExecutedCommand, ...]:
    return analyzer.analyze(text, AnalysisContext(cwd)).commands[:1]


def _normalize_words(words: list[str]) -> list[str]:
    return [_SYNONYMS.get(word, word) for word in words]


def _has_only_build_runners(command: ExecutedCommand, analyzer: Analyzer) -> bool:
    """Return whether all runners are build tools. A rule on `sudo make` restricts `sudo`."""
    runners = map(analyzer.catalog.find_spec, command.invocation.runners)
    return all(runner and runner.category in BUILD_CATEGORIES for runner in runners)
