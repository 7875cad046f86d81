"""Formats a review as a SARIF 2.1.0 log, with the location of each finding."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from allowminer import __version__
from allowminer.commands.review_diff.findings import DiffEdit, DiffFinding, DiffFindingKind
from allowminer.commands.review_diff.positions import PositionIndex
from allowminer.commands.review_diff.revisions import SETTINGS_FILE
from allowminer.commands.review_diff.run import DiffReview
from allowminer.storage import jsonfile


class _Description(NamedTuple):
    title: str
    details: str
    help: str


_RECORD_HELP = (
    "If this is intended, run `allowminer review --base REF --reason TEXT`"
    " and commit the record that it writes."
)
_NO_ACTION_HELP = "Nothing needs to be done."
_DESCRIPTIONS: dict[DiffFindingKind, _Description] = {
    "skipped": _Description(
        "Claude Code skips this file",
        "One value of the wrong type makes Claude Code skip a settings file.",
        "Correct or remove the value. Until then, its allow rules and hooks do not hold.",
    ),
    "invalid": _Description(
        "An invalid grants file or line",
        "The file cannot be read, or a line is a misspelled limit or holds a personal path.",
        "Correct or remove it. `allowminer grants list` shows what is in force.",
    ),
    "bypass": _Description(
        "A rule that bypasses the hook's checks",
        "Claude Code runs what this rule matches, even where the hook withholds its approval.",
        "Run `allowminer review --replace RULE --reason TEXT` to exchange it for grants.",
    ),
    "allowed": _Description(
        "Newly allowed",
        "A new rule, grant, folder or hook lets something happen without a prompt.",
        f"Narrow a rule whose risk is above `project`. {_RECORD_HELP}",
    ),
    "weakened": _Description(
        "Weakened protection",
        "The change removes a protection, runs code, opens the sandbox or redirects traffic.",
        f"Check what it does on a teammate's machine. {_RECORD_HELP}",
    ),
    "secret": _Description(
        "A secret in a shared file",
        "Everyone who can read the repository can read this value.",
        "Remove the secret from the file, and replace it with a new one.",
    ),
    "dead": _Description(
        "An addition that does nothing",
        "The entry can never match a call, or a stricter rule overrides it.",
        "Correct the entry or remove it. `allowminer prune` can do either.",
    ),
    "redundant": _Description(
        "An addition that another entry covers",
        "Another entry already matches every call that this one does.",
        "Remove the entry. `allowminer prune` can do that.",
    ),
    "narrowed": _Description(
        "A rule in place of a wider one",
        "The new rule allows nothing that was not allowed before.",
        _NO_ACTION_HELP,
    ),
    "tightened": _Description(
        "Stricter than before",
        "The change allows less, or adds a protection.",
        _NO_ACTION_HELP,
    ),
    "changed": _Description(
        "Another change",
        "The change is harmless, or is to a setting that allowminer does not know.",
        f"Look an unknown setting up in Claude Code's documentation. {_RECORD_HELP}",
    ),
}

# SARIF reads brackets as a link, and braces as a placeholder.
_ESCAPES = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def build_sarif_log(review: DiffReview, sanitize: Callable[[str], str]) -> dict[str, Any]:
    """Return the log of `review`. `sanitize` makes user-supplied text safe to display."""
    findings = [*review.findings, *_build_bypass_findings(review)]
    # A finding about a whole file has no key, and that file need not be valid JSON.
    contents = dict.fromkeys((finding.file for finding in findings), b"")
    contents |= {
        finding.file: review.files[finding.file].after or b""
        for finding in findings
        if finding.edit.key
    }
    positions = {path: PositionIndex(content, path) for path, content in contents.items()}
    results = [_build_result(finding, positions[finding.file], sanitize) for finding in findings]
    rules = [_build_rule(kind, description) for kind, description in _DESCRIPTIONS.items()]
    driver = {"name": "allowminer", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
        ],
    }


def _build_bypass_findings(review: DiffReview) -> Iterator[DiffFinding]:
    for bypass in review.hook_bypasses:
        content = jsonfile.parse_bytes(review.files[SETTINGS_FILE].after or b"", SETTINGS_FILE)
        entries = content["permissions"]["allow"]
        index = entries.index(bypass.rule.text) if bypass.rule.text in entries else None
        edit = DiffEdit("allow", bypass.rule.text, ("permissions", "allow"), index)
        yield DiffFinding(edit, "bypass", bypass.reason, file=SETTINGS_FILE)


def _build_rule(kind: DiffFindingKind, description: _Description) -> dict[str, Any]:
    return {
        "id": kind,
        "shortDescription": {"text": description.title},
        "fullDescription": {"text": description.details},
        "help": {"text": description.help},
    }


def _build_result(
    finding: DiffFinding, positions: PositionIndex, sanitize: Callable[[str], str]
) -> dict[str, Any]:
    start, end = positions.find_span(finding.edit.key, finding.edit.index)
    region = {
        "startLine": start.line,
        "startColumn": start.column,
        "endLine": end.line,
        "endColumn": end.column,
    }
    uri = quote(finding.file, errors="surrogateescape")
    return {
        "ruleId": finding.kind,
        "level": _get_level(finding),
        "message": {"text": sanitize(_format_message(finding)).translate(_ESCAPES)},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }


def _get_level(finding: DiffFinding) -> str:
    if finding.is_failure:
        return "error"
    if finding.requirement != "nothing" or finding.kind in ("dead", "redundant", "bypass"):
        return "warning"
    return "note"


def _format_message(finding: DiffFinding) -> str:
    sentences = [f"{finding.edit.action} {finding.edit.entry} - it {finding.effect}."]
    if finding.risk:
        sentences.append(f"Risk: {finding.risk}.")
    if finding.example:
        sentences.append(f"Worst case: {finding.example}.")
    if finding.grant:
        sentences.append(f"At worst: {finding.grant.worst_case}")
    for guard in finding.guards:
        sentences.append(f"Its guard {guard.ask.text} is for a use that {guard.reason}.")
    if finding.reason:
        sentences.append(f"The team's reason: {finding.reason}")
    return " ".join(sentences)
