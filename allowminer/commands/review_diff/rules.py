"""Reviews changes to the allow, ask and deny lists, ignoring order and spelling."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any

from allowminer.catalog.risk import RISK_RANK, Rating
from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.permissions.auto_mode import is_always_suspended
from allowminer.claude_code.rules import (
    RULE_KINDS,
    SHELL_TOOLS,
    Rule,
    Verdict,
    parse_pattern,
    parse_rule,
)
from allowminer.cleanup.restrictions import find_overruling_rule, may_restrict
from allowminer.commands.review_diff.exemptions import is_exemption, review_exemptions
from allowminer.commands.review_diff.findings import (
    DiffEdit,
    DiffFinding,
    ReviewRequirement,
    format_value,
)
from allowminer.redaction import has_secret
from allowminer.rules.saved_guards import Guard
from allowminer.team.privacy import find_privacy_problem
from allowminer.team.team_file import TeamFile

# The lists whose rules can substitute for a rule of each list.
_SUBSTITUTE_KINDS: dict[Verdict, tuple[Verdict, ...]] = {
    "deny": ("deny",),
    "ask": ("deny", "ask"),
    "allow": ("allow",),
}


class RuleDiff:
    """Reports each added or removed entry as a finding, or as a guard of one."""

    def __init__(self, old: TeamFile, new: TeamFile) -> None:
        self.old = old
        self.new = new
        self._added = _subtract_rules(new, old)
        self._removed = _subtract_rules(old, new)
        # For each allow rule, the guards that were added or removed with it.
        self._guards_by_allow: dict[Rule, list[Guard]] = {}
        self._guard_rules: set[Rule] = set()
        for guard in [*self._find_added_guards(), *self._find_removed_guards()]:
            self._guards_by_allow.setdefault(guard.allow, []).append(guard)
            self._guard_rules.add(guard.ask)

    def _find_added_guards(self) -> Iterator[Guard]:
        for ask in self._added:
            for guard in self.new.find_guarded_rules(ask):
                if guard.allow in self._added:
                    yield guard

    def _find_removed_guards(self) -> Iterator[Guard]:
        """Yield the generated guards of removed allow rules. Only these need no reason."""
        for ask in self._removed:
            for guard in self.old.find_guarded_rules(ask):
                if guard.allow not in self._removed or guard.origin == "handwritten":
                    continue
                if not any(may_restrict(ask, rule) for rule in self.new.active_rules):
                    yield guard

    def iter_findings(self) -> Iterator[DiffFinding]:
        for kind in RULE_KINDS:
            yield from self._review_additions(kind)
            yield from self._review_removals(kind)
        yield from review_exemptions(self.old, self.new)

    def _review_additions(self, kind: Verdict) -> Iterator[DiffFinding]:
        old_entries = self.old.file.get_entries(kind)
        old_texts = set(map(format_value, old_entries))
        old_counts = Counter(self._get_entry_key(entry, kind) for entry in old_entries)
        new_counts: Counter[Hashable] = Counter()
        for index, entry in enumerate(self.new.file.get_entries(kind)):
            key = self._get_entry_key(entry, kind)
            new_counts[key] += 1
            edit = DiffEdit(f"add {kind}", format_value(entry), ("permissions", kind), index)
            if new_counts[key] > old_counts[key]:
                finding = self._review_addition(edit, entry, kind, is_duplicate=new_counts[key] > 1)
                if finding:
                    yield finding
            elif edit.entry not in old_texts:
                respelling = replace(edit, action=f"respell {kind}")
                yield DiffFinding(respelling, "tidied", "means the same as before")

    def _review_addition(
        self, edit: DiffEdit, entry: Any, kind: Verdict, *, is_duplicate: bool
    ) -> DiffFinding | None:
        if has_secret(edit.entry):
            effect = "holds a secret: remove the rule, and replace the secret"
            return DiffFinding(edit, "secret", effect, "a fix")
        rule = parse_rule(entry, kind, self.new.file.source)
        dead = explain_dead_entry(entry, kind)
        if dead or rule is None:
            return DiffFinding(edit, "dead", dead or "is not a rule")
        if is_exemption(rule):
            return None
        if is_duplicate:
            return DiffFinding(edit, "redundant", "is in the list already")
        if kind == "allow":
            return self._attach_guards(self._review_new_allow(rule, edit), rule)
        if rule in self._guard_rules:
            return None
        return self._review_new_restriction(rule, edit)

    def _review_new_allow(self, rule: Rule, edit: DiffEdit) -> DiffFinding:
        rater = self.new.rater
        rating = rater.rate_saved_rule(rule)
        restriction = find_overruling_rule(
            rule, self.new.find_covering_rules(rule, "deny", "ask"), rater
        )
        if restriction:
            effect = f"is overridden by the {restriction.kind} rule {restriction.text}"
            return DiffFinding(edit, "dead", effect)
        for other in _find_wider_allows(self.new, rule, rating):
            is_as_risky = RISK_RANK[rater.rate_saved_rule(other).risk] >= RISK_RANK[rating.risk]
            if is_as_risky and self.new.is_narrower(rule, other):
                return DiffFinding(edit, "redundant", f"is covered by {other.text}")
        if replaced := _find_wider_allows(self.old, rule, rating):
            return DiffFinding(edit, "narrowed", f"was allowed by {replaced[0].text} before")
        requirement: ReviewRequirement = "nothing" if rating.is_safe else "a reason"
        effect = "; ".join([rating.reason, *self._iter_remarks(rule, rating)])
        example = rating.example or _format_generic_example(rule)
        return DiffFinding(edit, "allowed", effect, requirement, rating.risk, example, rule)

    def _iter_remarks(self, rule: Rule, rating: Rating) -> Iterator[str]:
        guarded = self.new.rate_rule(rule)
        guards = guarded.guards
        missing = [
            guard.text for guard in guards if not self.new.find_covering_rules(guard, "deny", "ask")
        ]
        if missing and RISK_RANK[guarded.rating.risk] < RISK_RANK[rating.risk]:
            yield f"with the ask rules {', '.join(missing)} its risk is only {guarded.rating.risk}"
        if privacy_problem := find_privacy_problem(rule.text, self.new.directory):
            yield f"it {privacy_problem}"
        if decline_reason := self.new.find_decline_reason(rule):
            yield f"it {decline_reason}"

    def _review_new_restriction(self, rule: Rule, edit: DiffEdit) -> DiffFinding:
        for other in self.new.find_covering_rules(rule, *_SUBSTITUTE_KINDS[rule.kind]):
            if other.kind != rule.kind or self.new.is_narrower(rule, other):
                effect = f"is covered by the {other.kind} rule {other.text}"
                return DiffFinding(edit, "redundant", effect)
        if rule.kind == "deny":
            return DiffFinding(edit, "tightened", "is now denied")
        if self.old.find_covering_rules(rule, "deny"):
            return DiffFinding(edit, "changed", "was denied before")
        if guards := self.new.find_guarded_rules(rule):
            effect = f"guards {guards[0].allow.text} from a use that {guards[0].reason}"
            return DiffFinding(edit, "tightened", effect)
        return DiffFinding(edit, "tightened", "now always asks")

    def _review_removals(self, kind: Verdict) -> Iterator[DiffFinding]:
        remaining_counts = Counter(
            self._get_entry_key(entry, kind) for entry in self.new.file.get_entries(kind)
        )
        reported: set[Hashable] = set()
        for entry in self.old.file.get_entries(kind):
            key = self._get_entry_key(entry, kind)
            remaining_counts[key] -= 1
            if remaining_counts[key] >= 0:
                continue
            edit = DiffEdit(f"remove {kind}", format_value(entry), ("permissions", kind))
            rule = parse_rule(entry, kind, self.old.file.source)
            if rule is None or explain_dead_entry(entry, kind):
                yield DiffFinding(edit, "tidied", "did nothing")
            elif rule not in self._removed or key in reported:
                yield DiffFinding(edit, "tidied", "was in the list twice")
            elif rule not in self._guard_rules:
                yield self._attach_guards(self._review_removal(rule, edit), rule)
            reported.add(key)

    def _review_removal(self, rule: Rule, edit: DiffEdit) -> DiffFinding:
        if is_exemption(rule):
            return DiffFinding(edit, "tightened", "is no longer exempt")
        if covering := self.new.find_covering_rules(rule, *_SUBSTITUTE_KINDS[rule.kind]):
            effect = f"is covered by the {covering[0].kind} rule {covering[0].text}"
            return DiffFinding(edit, "changed", effect)
        if rule.kind == "allow":
            return DiffFinding(edit, "tightened", "is no longer allowed")
        for guard in self.old.find_guarded_rules(rule):
            guarded = guard.allow
            rating = self.new.rater.rate_saved_rule(guarded)
            if self.new.find_covering_rules(guarded, "allow") and not rating.is_safe:
                effect = f"guarded {guarded.text}, which now {rating.reason}"
                return DiffFinding(
                    edit, "weakened", effect, "a reason", rating.risk, rating.example
                )
        if rule.kind == "ask":
            return DiffFinding(edit, "weakened", "no longer always asks", "a reason")
        if self.new.find_covering_rules(rule, "ask"):
            return DiffFinding(edit, "weakened", "now only asks", "a reason")
        return DiffFinding(edit, "weakened", "is no longer denied", "a reason")

    def _attach_guards(self, finding: DiffFinding, rule: Rule) -> DiffFinding:
        return replace(finding, guards=tuple(self._guards_by_allow.get(rule, ())))

    def _get_entry_key(self, entry: Any, kind: Verdict) -> Hashable:
        """Return the comparison key of `entry`: its text if it is dead, so a repair is a change."""
        rule = parse_rule(entry, kind, self.new.file.source)
        if rule is None or explain_dead_entry(entry, kind):
            return json.dumps(entry)
        return self.new.get_rule_key(rule)


def _subtract_rules(team: TeamFile, other: TeamFile) -> dict[Rule, None]:
    """Return, as an ordered set, the active rules of `team` that `other` has in no spelling."""
    other_keys = {other.get_rule_key(rule) for rule in other.active_rules}
    return dict.fromkeys(
        rule for rule in team.active_rules if team.get_rule_key(rule) not in other_keys
    )


def _format_generic_example(rule: Rule) -> str:
    """Return an example call of `rule`, for use where its rating has none."""
    if rule.tool not in SHELL_TOOLS:
        return ""
    return "<anything>".join(parse_pattern(rule.content).chunks)


def _find_wider_allows(team: TeamFile, rule: Rule, rating: Rating) -> list[Rule]:
    """Return the allow rules of `team` that cover `rule`.

    Auto mode suspends the widest rules, so those do not count for a risky `rule`.
    """
    covering = team.find_covering_rules(rule, "allow")
    if rating.is_safe or is_always_suspended(rule):
        return covering
    return [other for other in covering if not is_always_suspended(other)]
