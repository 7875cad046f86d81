"""What the team accepted or declined, and why.

A record of decisions is committed beside the team's settings file. See docs/reference.md.
Several commands import this module, so it loads nothing slow.
"""

import os
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

from allowminer import config_paths
from allowminer.catalog.risk import RISK_RANK, RISKS, Risk
from allowminer.claude_code.coverage import canonicalize_rule
from allowminer.claude_code.rules import DIRECTORY_KEY, Rule, SettingsSource, parse_rule
from allowminer.errors import UserError
from allowminer.grants.grant import Grant, parse_grant
from allowminer.storage import jsonfile

VERSION = 2
RULES_ONLY_VERSION = 1  # written until a grant is decided, so that older releases can read the log

type DecisionAnswer = Literal["accepted", "declined"]
ANSWERS: tuple[DecisionAnswer, ...] = ("accepted", "declined")

# An allow rule, a line of the team's grants file, or the name of another change.
type DecisionSubject = Rule | Grant | str


class TeamDecision(NamedTuple):
    subject: DecisionSubject
    answer: DecisionAnswer
    reason: str
    risk: Risk | None = None  # at the time of the decision

    def get_acceptance_reason(self, risk: Risk | None) -> str | None:
        """Return the reason for an acceptance, or None if `risk` exceeds the accepted risk."""
        if self.answer != "accepted" or not self.reason:
            return None
        if risk and self.risk and RISK_RANK[risk] > RISK_RANK[self.risk]:
            return None
        return self.reason


def get_decisions_path(directory: str) -> str:
    return os.path.join(directory, ".claude", "allowminer-decisions.json")


def get_grant_key(grant: Grant) -> tuple[str, str, frozenset[str]]:
    """Return a key that is equal for all spellings of `grant`."""
    return grant.kind, grant.subject or grant.spec.default_subject, frozenset(grant.options)


class DecisionLog:
    """The decisions on one directory's settings. The last one on a subject applies."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.path = get_decisions_path(directory)
        self._latest_by_key: dict[Hashable, TeamDecision] = {}
        self._entries_by_key: dict[Hashable, list[dict[str, Any]]] = {}
        content = jsonfile.load_versioned(self.path, VERSION)
        self.version: int = content.get("version", RULES_ONLY_VERSION)
        entries = content.get("decisions", [])
        if not isinstance(entries, list):
            raise UserError(f'{self.path}: "decisions" must be a list.')
        for number, entry in enumerate(entries, 1):
            if _is_comment(entry):
                continue
            decision = _parse_decision(entry, directory, f"{self.path}, decision {number}")
            key = self._get_key(decision.subject)
            self._latest_by_key[key] = decision
            self._entries_by_key.setdefault(key, []).append(entry)

    def get_latest(self, subject: DecisionSubject) -> TeamDecision | None:
        """Return the last decision on `subject`, in any spelling."""
        return self._latest_by_key.get(self._get_key(subject))

    def get_entries(self, subject: DecisionSubject) -> list[dict[str, Any]]:
        """Return the stored entries for `subject`, oldest first."""
        return self._entries_by_key.get(self._get_key(subject), [])

    def list_declined_rules(self) -> list[Rule]:
        return [subject for subject in self._list_declined() if isinstance(subject, Rule)]

    def list_declined_grants(self) -> list[Grant]:
        return [subject for subject in self._list_declined() if isinstance(subject, Grant)]

    def _list_declined(self) -> list[DecisionSubject]:
        decisions = self._latest_by_key.values()
        return [decision.subject for decision in decisions if decision.answer == "declined"]

    def _get_key(self, subject: DecisionSubject) -> Hashable:
        if isinstance(subject, str):
            return subject
        if isinstance(subject, Grant):
            return get_grant_key(subject)
        if subject.tool == DIRECTORY_KEY:
            return f"add directory {subject.content}"
        return canonicalize_rule(subject, self.directory, config_paths.get_home_dir())


class TeamDecisions:
    """Looks up the team's decision on a rule, in any equivalent spelling."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._logs = {root: DecisionLog(root)}

    def load_log(self, directory: str) -> DecisionLog:
        """Return the log beside the settings file of `directory`, which may be a subdirectory."""
        if directory not in self._logs:
            self._logs[directory] = DecisionLog(directory)
        return self._logs[directory]

    def get_reason(self, rule: Rule, risk: Risk | None = None) -> str | None:
        """Return why the team accepted the allow rule or additional directory `rule`, or None.

        With `risk`, a reason that was given for a lower risk does not count.
        """
        if rule.source.scope != "project" or rule.kind != "allow":
            return None
        decision = self.load_log(rule.source.anchor or self.root).get_latest(rule)
        return decision.get_acceptance_reason(risk) if decision else None

    def is_declined(self, rule: Rule) -> bool:
        """Return whether `rule` is declined in its directory's log, or else in the root's."""
        directories = [self.root]
        if rule.source.scope in ("project", "local") and rule.source.anchor:
            directories.insert(0, rule.source.anchor)
        for directory in directories:
            decision = self.load_log(directory).get_latest(rule)
            if decision:
                return decision.answer == "declined"
        return False

    def list_declined_rules(self) -> list[Rule]:
        return self.load_log(self.root).list_declined_rules()


def _is_comment(entry: object) -> bool:
    """Return whether `entry` is a comment, which users put in the list because JSON has none."""
    if not isinstance(entry, dict):
        return True
    keys = {key.lower() for key in entry}
    return keys.isdisjoint({"rule", "grant", "change", "decision"})


def _parse_decision(entry: dict[str, Any], directory: str, location: str) -> TeamDecision:
    """Parse `entry`. Raise UserError at `location`, so that a typo cannot undo a decline."""
    subject = _parse_subject(entry, directory, location)
    answer = _parse_choice(entry, "decision", ANSWERS, location)
    risk = _parse_choice(entry, "risk", RISKS, location) if entry.get("risk") else None
    reason = entry.get("reason")
    return TeamDecision(subject, answer, reason.strip() if isinstance(reason, str) else "", risk)


def _parse_subject(entry: dict[str, Any], directory: str, location: str) -> DecisionSubject:
    text = entry.get("rule")
    change = entry.get("change")
    if text is None and isinstance(change, str):
        return change
    if text is None and isinstance(line := entry.get("grant"), str):
        if grant := parse_grant(line):
            return grant
        raise UserError(f'{location}: "grant" must be a policy line, such as "run-checks".')
    if not isinstance(text, str):
        raise UserError(f'{location}: it needs a "rule" or a "change", or else a "grant".')
    source = SettingsSource(
        "project", os.path.join(directory, ".claude", "settings.json"), directory
    )
    rule = parse_rule(text.strip(), "allow", source)
    if rule is None:
        raise UserError(f'{location}: "rule" must be a rule, such as "Bash(npm test *)".')
    return rule


def _parse_choice[Word: str](
    entry: dict[str, Any], key: str, allowed_values: tuple[Word, ...], location: str
) -> Word:
    value = entry.get(key)
    for choice in allowed_values:
        if isinstance(value, str) and value.strip().lower() == choice:
            return choice
    choices = " or ".join(f'"{choice}"' for choice in allowed_values)
    if isinstance(value, str):
        raise UserError(f'{location}: "{key}" must be {choices}, not "{value[:40]}".')
    raise UserError(f'{location}: "{key}" must be {choices}.')
