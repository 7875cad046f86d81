"""Finds the rules that another rule makes redundant: duplicate, covered and overruled ones."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import Literal, NamedTuple

from allowminer.claude_code.coverage import PATH_TOOLS, CoverageIndex, canonicalize_rule, is_negated
from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.permissions.auto_mode import is_always_suspended
from allowminer.claude_code.rules import DIRECTORY_KEY, Rule, SettingsSource
from allowminer.claude_code.settings.directories import resolve_directory_entry
from allowminer.claude_code.settings.entries import list_file_entries
from allowminer.claude_code.settings.trust import drop_untrusted
from allowminer.cleanup.findings import (
    Finding,
    FindingKind,
    get_entry_key,
    get_list_name,
    make_removal_finding,
)
from allowminer.cleanup.one_offs import get_one_off_reason
from allowminer.cleanup.restrictions import find_overruling_rule
from allowminer.cleanup.session_directories import (
    LoadedFile,
    SessionDirectories,
    activate_allow_rules,
    is_same_file,
)
from allowminer.cleanup.wildcards import describe_wildcard_problem, is_wide
from allowminer.path_utils import to_posix_path
from allowminer.redaction import has_secret
from allowminer.storage.gitignore import is_tracked
from allowminer.workspace import Workspace

_Anchor = Literal["home", "root", "file", "user's file", "working directory"]


class RetainedRule(NamedTuple):
    """An allow rule that is retained although `other` appears to cover it."""

    rule: Rule
    other: Rule
    # A session directory whose sessions lack the other rule. None if that rule is risky.
    uncovered_directory: str | None


class CoveredRules:
    """Finds the redundant rules of one file.

    A rule is redundant only if another covers it in every session that loads it.
    """

    def __init__(
        self,
        session_directories: SessionDirectories,
        loaded: LoadedFile,
        removed_rules: Collection[Rule] = (),
    ) -> None:
        """Index the rules in force. `removed_rules`, of any file, are already due for removal."""
        self._source = loaded.file.source
        self._entries = list_file_entries(loaded.file)
        self._sessions = session_directories.find_candidate_workspaces(self._source)
        self._removed_keys = set(map(get_entry_key, removed_rules))
        workspace = activate_allow_rules(loaded.workspace)
        self._rater = workspace.rater
        self._paths = workspace.client.paths

        files = workspace.settings.loaded_files
        self._is_shared = self._is_aliased([file.source for file in workspace.settings.files])
        rules = [rule for file in files for rule in list_file_entries(file) if rule.tool]
        self._coverage = CoverageIndex(rules, self._paths.root, self._paths.home)
        directory_rules = [rule for rule in rules if rule.tool == DIRECTORY_KEY]
        self._directories = {
            rule: resolve_directory_entry(rule.content, self._paths) for rule in directory_rules
        }

        self._can_cover = cache(self._can_file_cover)
        self._is_reliable = cache(self._check_reliability)
        self._get_uncovered_directory = cache(self._find_uncovered_directory)
        self._get_external_entries = cache(self._collect_external_entries)
        self.retained_rules: list[RetainedRule] = []

    def find_redundant_rules(self) -> list[Finding]:
        counts = Counter(self._entries)
        # The order of a list with a `!` exemption matters, and so may a repeat in it.
        ordered_lists = {rule.kind for rule in counts if is_negated(rule)}
        rules = [rule for rule in counts if rule.tool and rule.kind not in ordered_lists]
        rules = [rule for rule in rules if get_entry_key(rule) not in self._removed_keys]
        covering = {rule: self._find_covering_rules(rule) for rule in rules}
        covers = self._resolve_covers(covering)

        findings = []
        for rule in rules:
            is_allow = rule.kind == "allow"
            if counts[rule] > 1 and not (is_allow and rule in covers):
                reason = f"is in the list {counts[rule]} times; the first stays"
                duplicate = make_removal_finding("duplicate", rule, reason, selected=True)
                findings.append(duplicate._replace(keeps_first=True))
            if rule in covers:
                findings.append(self._report_covered(rule, covers[rule]))
            elif is_allow:
                findings += self._report_overruled(rule, covering[rule])
        return findings

    def _report_covered(self, rule: Rule, cover: Rule) -> Finding:
        """Return the finding for `rule`. An ask or deny is not preselected: it backs up `cover`."""
        kind: FindingKind = "duplicate" if self._is_equivalent(rule, cover) else "covered"
        reason = "is the same as" if kind == "duplicate" else "is covered by"
        selected = rule.kind == "allow"
        return make_removal_finding(kind, rule, reason, selected=selected, covering_rule=cover)

    def _report_overruled(self, rule: Rule, covering: Sequence[Rule]) -> list[Finding]:
        restrictions = [other for other in covering if other.kind != "allow"]
        universal = [
            other for other in restrictions if self._get_uncovered_directory(other) is None
        ]
        strictest = find_overruling_rule(rule, universal, self._rater)
        if strictest is None:
            return []
        reason = f"is overruled by {strictest.kind}"
        return [make_removal_finding("shadowed", rule, reason, covering_rule=strictest)]

    def _resolve_covers(self, covering: dict[Rule, list[Rule]]) -> dict[Rule, Rule]:
        """Map each redundant rule to its retained cover. Of two equal rules, the first is kept."""
        covers: dict[Rule, Rule] = {}
        for rule in reversed(covering):
            remaining = [other for other in covering[rule] if other not in covers]
            cover = self._choose_cover(rule, remaining)
            if cover:
                covers[rule] = cover
        for rule in covers:
            while covers[rule] in covers:
                covers[rule] = covers[covers[rule]]
        return covers

    def _choose_cover(self, rule: Rule, candidates: Sequence[Rule]) -> Rule | None:
        skipped = []
        for other in candidates:
            if other.kind != rule.kind or get_entry_key(other) in self._removed_keys:
                continue
            if not self._can_cover(other.source) or not _has_compatible_anchor(other, rule):
                continue
            if not self._is_reliable(other) and not self._is_duplicate(rule, other):
                skipped.append(RetainedRule(rule, other, None))
            elif directory := self._get_uncovered_directory(other):
                skipped.append(RetainedRule(rule, other, directory))
            else:
                return other
        if rule.kind == "allow":
            self.retained_rules += skipped[:1]
        return None

    def _find_covering_rules(self, rule: Rule) -> list[Rule]:
        if rule.tool != DIRECTORY_KEY:
            return self._coverage.find_covering(rule)
        location = self._directories[rule]
        ancestors = [other for other, root in self._directories.items() if location.is_within(root)]
        return [other for other in ancestors if other != rule]

    def _is_equivalent(self, rule: Rule, other: Rule) -> bool:
        if rule.tool == DIRECTORY_KEY:
            return self._directories[rule] == self._directories[other]
        root, home = self._paths.root, self._paths.home
        return canonicalize_rule(rule, root, home) == canonicalize_rule(other, root, home)

    def _is_duplicate(self, rule: Rule, other: Rule) -> bool:
        """Return whether the rules are equivalent, also in auto mode, which matches on spelling."""
        is_equally_suspended = is_always_suspended(rule) == is_always_suspended(other)
        return is_equally_suspended and self._is_equivalent(rule, other)

    def _check_reliability(self, rule: Rule) -> bool:
        """Return False if auto mode ignores `rule`, or prune or audit would offer to remove it."""
        if rule.kind != "allow":
            return True
        if is_always_suspended(rule) or is_wide(rule, self._rater):
            return False
        if describe_wildcard_problem(rule) or has_secret(rule.text):
            return False
        if rule.tool == DIRECTORY_KEY:
            return True
        return not explain_dead_entry(rule.text, rule.kind) and not get_one_off_reason(rule)

    def _is_aliased(self, sources: Sequence[SettingsSource]) -> bool:
        """Return whether a symlink makes this file another of `sources` too, such as the team's."""
        others = [source for source in sources if source != self._source]
        return any(is_same_file(source, self._source) for source in others)

    def _can_file_cover(self, other: SettingsSource) -> bool:
        """Return whether `other` is loaded wherever this file is, in any project or machine."""
        source = self._source
        if other == source:
            return True
        if source.scope == "project" or self._is_shared:
            return False
        if source.scope == "user":
            return other.scope == "managed"
        real_directory = os.path.dirname(os.path.realpath(source.path))
        if other.scope == "project":
            return real_directory == os.path.realpath(os.path.dirname(other.path))
        if other.scope == "local" and os.path.realpath(source.path) != _get_unlinked_path(source):
            return False
        return not is_tracked(source.path, on_failure=True)

    def _find_uncovered_directory(self, other: Rule) -> str | None:
        """Return a session directory that loads this file and in which `other` is not in force."""
        if other.source == self._source:
            return None
        key = (other.source.scope, get_list_name(other), other.text)
        for workspace in self._sessions:
            if key not in self._get_external_entries(workspace):
                return workspace.session_directory
        return None

    def _collect_external_entries(self, workspace: Workspace) -> set[tuple[str, str, str]]:
        """Return `(scope, list, text)` for other files' rules, unless untrusted or skipped."""
        rules = set(workspace.permissions.rules)
        keys: set[tuple[str, str, str]] = set()
        for file in drop_untrusted(workspace.settings).loaded_files:
            if is_same_file(file.source, self._source):
                continue
            for rule in list_file_entries(file):
                if rule in rules or rule.tool == DIRECTORY_KEY:
                    keys.add((file.source.scope, get_list_name(rule), rule.text))
        return keys


def _get_unlinked_path(source: SettingsSource) -> str:
    """Return the real path that a local file has if it is no symlink to a possibly shared file."""
    return os.path.join(os.path.realpath(source.anchor), ".claude", os.path.basename(source.path))


def _has_compatible_anchor(other: Rule, rule: Rule) -> bool:
    """Return whether `other` covers `rule` from any session directory and any teammate's home."""
    if rule.tool not in (*PATH_TOOLS, DIRECTORY_KEY) or not rule.content:
        return True
    anchors = {_classify_anchor(other), _classify_anchor(rule)}
    if anchors == {"home", "root"}:
        return rule.source.scope != "project"
    return len(anchors) == 1 and _count_parent_segments(other) == _count_parent_segments(rule)


def _classify_anchor(rule: Rule) -> _Anchor:
    path = to_posix_path(rule.content)
    if path.startswith("~"):
        return "home"
    if not path.startswith("/"):
        return "working directory"
    if rule.tool == DIRECTORY_KEY or path.startswith("//"):
        return "root"
    if rule.source.scope == "user":
        return "user's file"
    return "file"


def _count_parent_segments(rule: Rule) -> int:
    return os.path.normpath(rule.content).split(os.sep).count("..")
