"""Finds the few exact rules that can replace a wildcard rule which needs many guards."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from allowminer.claude_code.permissions.wrappers import strip_wrappers
from allowminer.claude_code.rules import Rule, make_rule, parse_pattern
from allowminer.cleanup.one_offs import get_one_off_reason
from allowminer.commands.audit.default_branches import list_default_branches
from allowminer.redaction import has_secret
from allowminer.replay.missing_rules import is_literal
from allowminer.rules.default_commands import load_default_commands
from allowminer.shell.parser import parse_single_command
from allowminer.workspace import Workspace

MAX_READABLE_GUARDS = 2  # a rule with no more than this keeps its wildcard
MAX_SINGLE_USES = 2  # more commands that ran only once show that the arguments vary
MAX_EXACT_CHECKS = 12  # for one wide rule, counting the checks that ran only once

_ATTACHED_VALUE = re.compile(r"([^*$]+ -[\w.]+=)\S+")


def needs_arguments(rule: Rule) -> bool:
    """Return whether the wildcard `rule` is for a command whose arguments vary, as `git add`."""
    head = f" {parse_pattern(rule.content).head.strip()}"
    names = load_default_commands()["audit"]["varying_arguments"]
    return any(head.endswith(f" {name}") for name in names)


def has_listed_forms(rule: Rule) -> bool:
    """Return whether the usual forms of the command of `rule` are known without a history."""
    forms = load_default_commands()["audit"]["exact_forms"]
    return parse_pattern(rule.content).head.strip() in forms


def count_commands(texts: Sequence[str]) -> Counter[str]:
    """Count the simple commands in `texts`, without the wrappers that the client skips."""
    counts: Counter[str] = Counter()
    for text, count in Counter(texts).items():
        if command := parse_single_command(text):
            counts[" ".join(word.raw for word in strip_wrappers(command.words))] += count
    return counts


def find_exact_forms(
    workspace: Workspace, rule: Rule, run_counts: Mapping[str, int]
) -> list[Rule] | None:
    """Return the exact rules for the usual and the past uses of the wildcard `rule`.

    `run_counts` has the number of past calls by command. The result is None if those rules would
    miss a past use that the guarded wildcard allows, or would be no fewer than its guards.
    """
    pattern = parse_pattern(rule.content)
    guards = [parse_pattern(guard.content) for guard in workspace.rater.build_guards(rule)]
    if rule.tool != "Bash" or not pattern.is_prefix or len(guards) <= MAX_READABLE_GUARDS:
        return None
    used = {
        command: count
        for command, count in run_counts.items()
        if pattern.matches(command) and not any(guard.matches(command) for guard in guards)
    }
    defaults = _list_default_commands(workspace, pattern.head.strip())
    single_use_count = sum(used[command] == 1 for command in used.keys() - defaults)
    if single_use_count > MAX_SINGLE_USES:
        return None
    commands = dict.fromkeys([*defaults, *used])
    forms = [make_rule("Bash", command, "allow", rule.source) for command in commands]
    if len(forms) > len(guards) or not all(_can_save(workspace, form) for form in forms):
        return None
    return forms


def find_filter_rule(workspace: Workspace, command: str) -> Rule | None:
    """Return a rule such as `mvn test -Dtest=*` if `command` ends in the name of a test."""
    match = _ATTACHED_VALUE.fullmatch(command)
    if not match:
        return None
    rule = make_rule("Bash", f"{match[1]}*")
    return rule if is_filter_rule(workspace, rule) else None


def is_filter_rule(workspace: Workspace, rule: Rule) -> bool:
    """Return whether `rule` is safe with one guard against any word after its wildcard."""
    rating, guards, _ = workspace.rater.rate_proposed_rule(rule)
    return guards == (f"{rule.content} *",) and rating.is_safe


def find_filter_forms(
    workspace: Workspace, rule: Rule, run_counts: Counter[str], restricted_count: int
) -> list[Rule] | None:
    """Return exact rules for the past uses of the filter `rule`, if they miss fewer calls.

    `restricted_count` past calls match its guard, which takes even `2>&1` for another word.
    """
    pattern = parse_pattern(rule.content)
    counts = {
        make_rule("Bash", command, "allow", rule.source): count
        for command, count in run_counts.most_common()
        if pattern.matches(command)
    }
    safe_counts = {form: count for form, count in counts.items() if _can_save(workspace, form)}
    missed_count = sum(list(safe_counts.values())[MAX_EXACT_CHECKS:])
    if missed_count >= restricted_count:
        return None
    return list(safe_counts)[:MAX_EXACT_CHECKS]


def _list_default_commands(workspace: Workspace, head: str) -> list[str]:
    commands = []
    for template in load_default_commands()["audit"]["exact_forms"].get(head, [""]):
        branches = list_default_branches(workspace)[:1] if "{" in template else [""]
        commands += [f"{head} {template.format(branch=branch)}".strip() for branch in branches]
    return commands


def _can_save(workspace: Workspace, form: Rule) -> bool:
    if not is_literal(form.content) or has_secret(form.text) or get_one_off_reason(form):
        return False
    return workspace.rater.rate_saved_rule(form).is_safe
