"""Describes the evidence for a rule, to its author or to the team."""

from allowminer.replay.usage import UsageEvidence


def describe_evidence_to_author(evidence: UsageEvidence) -> str:
    """Return a sentence in the second person. Only a recorded approval is called one."""
    outcomes = _format_outcomes(
        evidence, "you approved {:,}", "{:,} ran in auto or bypass mode", "you rejected {:,}"
    )
    return "; ".join([f"{_format_usage(evidence)} needed it", *outcomes]) + "."


def describe_evidence_to_team(evidence: UsageEvidence, *, is_saved: bool) -> str:
    """Return an impersonal phrase, for the team's record and the pull request."""
    phrases = [_format_usage(evidence)] if evidence.calls else []
    phrases += _format_outcomes(
        evidence, "{:,} approved", "{:,} in auto or bypass mode", "{:,} rejected"
    )
    if is_saved:
        phrases.append("saved locally")
    return ", ".join(phrases)


def _format_usage(evidence: UsageEvidence) -> str:
    calls = "call" if evidence.calls == 1 else "calls"
    sessions = "session" if evidence.sessions == 1 else "sessions"
    return f"{evidence.calls:,} {calls} in {evidence.sessions:,} {sessions}"


def _format_outcomes(evidence: UsageEvidence, *templates: str) -> list[str]:
    """Fill `templates` with the approved, unattended and rejected counts, omitting zeros."""
    counts = (evidence.approved, evidence.unattended, evidence.rejected)
    return [text.format(count) for text, count in zip(templates, counts, strict=True) if count]
