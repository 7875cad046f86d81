"""The findings of a review: each is one effect of a change to a settings file."""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal, get_args

from allowminer.catalog.risk import Risk
from allowminer.claude_code.rules import Rule
from allowminer.grants.grant import Grant
from allowminer.rules.saved_guards import Guard
from allowminer.rules.team_decisions import DecisionSubject

# Ordered by descending severity.
DiffFindingKind = Literal[
    "skipped",  # the client would skip the whole file
    "invalid",  # the grants file, or a line of it, cannot be shared as it is
    "allowed",
    "weakened",
    "secret",
    "dead",
    "redundant",
    "narrowed",
    "tightened",
    "changed",
    "bypass",  # an allow rule carries commands past the hook's checks
    "tidied",  # an entry that had no effect is gone
]
FINDING_KINDS: tuple[DiffFindingKind, ...] = get_args(DiffFindingKind)

ReviewRequirement = Literal["nothing", "a reason", "a fix"]

SettingsKey = tuple[str, ...]  # the names that lead to a value in a JSON file


@dataclass(frozen=True)
class DiffEdit:
    """A change to one entry, as the diff shows it."""

    action: str  # such as `add allow` or `remove deny`
    entry: str
    key: SettingsKey
    index: int | None = None  # in the list at `key`
    value: str = ""  # the new one, where the entry is only a key and the value is safe to display
    label: str = ""  # replaces the entry in the record of decisions


@dataclass(frozen=True)
class DiffFinding:
    edit: DiffEdit
    kind: DiffFindingKind
    effect: str  # the end of a sentence that starts with "It"
    requirement: ReviewRequirement = "nothing"
    risk: Risk | None = None
    example: str = ""
    rule: Rule | None = None  # an allow rule that is added
    guards: tuple[Guard, ...] = ()  # the ask rules added or removed with an allow rule
    file: str = ""  # relative to the repository root
    reason: str | None = None  # from the team's record of decisions
    grant: Grant | None = None  # a line that is added to the grants file

    @property
    def subject(self) -> DecisionSubject:
        """The key of this finding in the record of decisions.

        One record serves all files of a directory, so any file but the team file is named.
        """
        if self.grant:
            return self.grant
        file_name = self.file.rpartition("/")[2]
        change = f"{self.edit.action} {self.edit.label or self.edit.entry}"
        if file_name not in ("", "settings.json"):
            return f"{change} in {file_name}"
        return self.rule or change

    @property
    def name(self) -> str:
        """The identifier that `--accept` takes."""
        subject = self.subject
        if isinstance(subject, Rule | Grant):
            return subject.text
        return subject

    @property
    def is_failure(self) -> bool:
        return self.requirement != "nothing" and self.reason is None


def format_value(value: object) -> str:
    """Return a string as it is, and any other `value` as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True)


def compute_digest(value: object) -> str:
    """Return a hash of `value`, to record a reason for that value without copying a secret."""
    text = json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
