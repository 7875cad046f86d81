"""Descriptions and JSON of a suggested rule or grant."""

import time
from collections.abc import Iterable

from allowminer.analysis.analyzer import Analyzer
from allowminer.cli.render.json_output import Json
from allowminer.cli.render.terminal import pluralize_count, print_warning, truncate_text
from allowminer.grants.grant import Grant
from allowminer.mining.evidence_text import describe_evidence_to_author
from allowminer.mining.grants import SuggestedGrant
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.replay.usage import UsageEvidence
from allowminer.rules.shared_values import UNKNOWN_VALUE_REASON, redact_unknown_values
lazy from allowminer.team.entries import TeamOffer

MAX_JSON_EXAMPLES = 3


def format_month_day(seconds: float) -> str:
    """Return the Unix time `seconds` as, for example, `Jan 4`, or "" if it is 0 (never used)."""
    if not seconds:
        return ""
    local_time = time.localtime(seconds)
    return f"{time.strftime('%b', local_time)} {local_time.tm_mday}"


def describe_origin(suggestion: SuggestedRule) -> str:
    if suggestion.evidence.calls:
        return describe_evidence_to_author(suggestion.evidence)
    if suggestion.replaces:
        return "It comes from your saved rules."
    return f"It is not in your history, but usually goes with {suggestion.default_source}."


def describe_risk(suggestion: SuggestedRule) -> str:
    rating = suggestion.rating
    if rating.example in ("", suggestion.rule.content):
        return f"Risk {rating.risk}: {rating.reason}."
    return f"Risk {rating.risk}: {rating.reason}, such as `{rating.example}`."


def describe_guarded_uses(suggestion: SuggestedRule) -> str:
    """Return the uses that still prompt, as the object of "It still asks for" in a sentence."""
    return "a use that " + (", or ".join(suggestion.guarded_uses) or "your own rules restrict")


def describe_suggested_rule(suggestion: SuggestedRule) -> str:
    sentences = [describe_risk(suggestion)]
    if suggestion.guards:
        sentences.append(f"It still asks for {describe_guarded_uses(suggestion)}.")
    return " ".join([*sentences, describe_origin(suggestion), *suggestion.notes])


def describe_suggested_grant(suggestion: SuggestedGrant) -> str:
    if suggestion.grant.is_limit and suggestion.previous_path:
        return f"You set this limit for {suggestion.previous_path}."
    if suggestion.grant.is_limit:
        return f"You rejected it {pluralize_count(suggestion.evidence.rejected, 'time')}."
    summary = f"At worst: {suggestion.grant.worst_case}"
    if suggestion.grant.is_safeguard:
        calls = pluralize_count(suggestion.evidence.calls, "past call")
        stopped = f" It would have stopped at least {calls}." if suggestion.evidence.calls else ""
        return f"Recommended in auto and bypass mode.{stopped} {summary}"
    if suggestion.evidence.calls:
        summary += f" {describe_evidence_to_author(suggestion.evidence)}"
    return summary


def serialize_suggested_rule(suggestion: SuggestedRule) -> Json:
    return {
        "rule": suggestion.rule.text,
        "risk": suggestion.rating.risk,
        "why": suggestion.rating.reason,
        "scope": suggestion.scope,
        "selected": suggestion.selected,
        **serialize_evidence(suggestion.evidence),
        "prompts_removed": suggestion.prompts_removed,
        "guards": [guard.text for guard in suggestion.guards],
        "examples": [truncate_text(example) for example in suggestion.examples[:MAX_JSON_EXAMPLES]],
        "also_admits": suggestion.rating.example,
        "replaces": [rule.text for rule in suggestion.replaces],
        "origin": suggestion.default_source or suggestion.origin,
        "notes": suggestion.notes,
    }


def serialize_grant(grant: Grant) -> Json:
    return {
        "grant": grant.text,
        "sentence": grant.description,
        "worst": grant.worst_case,
        "risk": grant.risk,
        "optional": grant.is_optional,
    }


def serialize_suggested_grant(suggestion: SuggestedGrant) -> Json:
    return {
        **serialize_grant(suggestion.grant),
        "selected": suggestion.selected,
        **serialize_evidence(suggestion.evidence),
        "prompts_removed": suggestion.prompts_removed,
        "examples": [truncate_text(example) for example in suggestion.examples[:MAX_JSON_EXAMPLES]],
    }


def serialize_evidence(evidence: UsageEvidence) -> dict[str, int]:
    return {
        "calls": evidence.calls,
        "sessions": evidence.sessions,
        "approved": evidence.approved,
        "rejected": evidence.rejected,
        "unattended": evidence.unattended,
    }


def warn_about_unknown_values(rules: Iterable[TeamOffer], analyzer: Analyzer) -> None:
    """Print each of `rules` that is left out of a shared file for a value, without that value."""
    for suggestion in rules:
        if suggestion.caution == UNKNOWN_VALUE_REASON and not suggestion.selected:
            rule_text = redact_unknown_values(suggestion.entry, analyzer)
            print_warning(
                f"Left out {rule_text}: {UNKNOWN_VALUE_REASON}. To share it, check it in the "
                "picker."
            )
