"""A change that `prune` or `audit --fix` offers, and the edits that apply it."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from allowminer.claude_code.rules import DIRECTORY_KEY, Rule, SettingsSource
from allowminer.grants.grant import Grant
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, JsonPatch, KeyPath, Remove, Replace

# In the order in which they are shown. docs/reference.md explains each.
FindingKind = Literal[
    "wide",
    "grant",
    "remove",
    "guard",
    "old guard",
    "dead",
    "duplicate",
    "covered",
    "one-off",
    "secret",
    "repair",
    "protect",
    "fold",
    "shadowed",
    "comment",
    "gone",
    "review",
    "built-in",
    "unused",
]
_INDEX_BY_KIND = {kind: index for index, kind in enumerate(get_args(FindingKind))}


class Finding(NamedTuple):
    kind: FindingKind
    rule: Rule  # what it is about. An entry that is no rule has an empty `tool`
    reason: str
    selected: bool = False
    removes: tuple[Rule, ...] = ()
    adds: tuple[Rule, ...] = ()  # the first replaces the first of `removes`
    covering_rule: Rule | None = None  # the rule that repeats, covers or overrules it
    keeps_first: bool = False  # only the later copies are removed
    widens: bool = False  # what it adds allows more than what it removes
    grants: tuple[Grant, ...] = ()  # for the hook's policy, in place of what it removes


def make_removal_finding(
    kind: FindingKind,
    rule: Rule,
    reason: str,
    *,
    selected: bool = False,
    covering_rule: Rule | None = None,
) -> Finding:
    return Finding(kind, rule, reason, selected, removes=(rule,), covering_rule=covering_rule)


def make_secret_finding(rule: Rule) -> Finding:
    return make_removal_finding("secret", rule, "holds a secret, which you should also rotate")


def sort_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings` sorted with the preselected first, then by kind."""
    return sorted(
        findings, key=lambda finding: (not finding.selected, _INDEX_BY_KIND[finding.kind])
    )


def assign_source(rules: Iterable[Rule], source: SettingsSource) -> tuple[Rule, ...]:
    return tuple(rule._replace(source=source) for rule in rules)


def get_list_name(rule: Rule) -> str:
    """Return the name of the list that contains `rule` in its file."""
    if rule.tool == DIRECTORY_KEY:
        return DIRECTORY_KEY
    return rule.kind


def collect_removed_rules(findings: Iterable[Finding]) -> set[Rule]:
    """Return the rules of which `findings` leave no copy."""
    removed: set[Rule] = set()
    for finding in findings:
        if not finding.keeps_first:
            removed.update(finding.removes)
    return removed


def select_applicable_findings(findings: Sequence[Finding]) -> list[Finding]:
    """Return the selected `findings`, except those whose covering rule is also being removed."""
    selected = [finding for finding in findings if finding.selected]
    removed_keys = {get_entry_key(rule) for rule in collect_removed_rules(selected)}
    return [
        finding
        for finding in selected
        if finding.covering_rule is None or get_entry_key(finding.covering_rule) not in removed_keys
    ]


def get_entry_key(rule: Rule) -> tuple[str, str, str]:
    """Return a key for the entry `rule` that does not depend on the session directory."""
    return rule.source.path, get_list_name(rule), rule.text


def plan_finding_changes(findings: Sequence[Finding]) -> list[FileChange]:
    """Return the changes for `findings`, additions first, so a repaired entry keeps its index."""
    additions: list[FileChange] = []
    removals: list[FileChange] = []
    for finding in findings:
        # Several narrower rules are appended, so that they stay together.
        is_split = finding.kind == "wide" and sum(rule.kind == "allow" for rule in finding.adds) > 1
        if finding.removes and finding.adds and not is_split:
            additions += _plan_replacement(finding.removes[0], finding.adds[0])
        for rule in finding.adds:
            additions.append(_make_change(rule, Add(_get_json_key(rule), rule.entry)))
        for rule in finding.removes:
            removals.append(
                _make_change(rule, Remove(_get_json_key(rule), rule.entry, finding.keeps_first))
            )
    return additions + removals


def _plan_replacement(old: Rule, new: Rule) -> list[FileChange]:
    if _get_json_key(old) != _get_json_key(new):
        return []
    return [_make_change(new, Replace(_get_json_key(new), old.entry, new.entry))]


def _get_json_key(rule: Rule) -> KeyPath:
    return "permissions", get_list_name(rule)


def _make_change(rule: Rule, patch: JsonPatch) -> FileChange:
    return FileChange(rule.source.path, (patch,))
