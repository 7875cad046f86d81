"""Classification of a call's outcome and decider from the record of its result."""

import re

import msgspec

from allowminer.claude_code.transcripts.calls import Decider, Outcome
from allowminer.claude_code.transcripts.records import (
    ContentBlock,
    Record,
    RecordedDecision,
    decode_leniently,
)

CallResolution = tuple[Outcome, Decider]

_RAN: CallResolution = ("ran", "")
_REJECTED: CallResolution = ("rejected", "person")
_BLOCKED: CallResolution = ("blocked", "")
_UNKNOWN: CallResolution = ("unknown", "")

# How the text of an error starts. Hooks and people can write anything there, so what is not listed
# is unknown.
_RESOLUTION_BY_ERROR: dict[str, CallResolution] = {
    r"Exit code -?\d": _RAN,
    r"The user doesn't want to (proceed with this tool use|take this action)": _REJECTED,
    r"Permission for this tool use was denied": _REJECTED,
    r"Permission to use \S+ has been denied because .* in don't ask mode": ("blocked", "mode"),
    r"Permission to (use|read|edit|write) .* has been denied": ("blocked", "rule"),
    r"<tool_use_error>File is in a directory that is denied by your": ("blocked", "rule"),
    r"PreToolUse:\S+ hook": ("blocked", "hook"),
    r"Permission for this action was denied by the Claude Code auto": ("blocked", "classifier"),
    r"[^\n]* is temporarily unavailable, so auto mode cannot": ("blocked", "classifier"),
    r"This command requires approval|This \w+ command contains multiple operations": _BLOCKED,
    r"Claude requested permissions to |[^\n]* was blocked\. For security,": _BLOCKED,
    r"<tool_use_error>Blocked: ": _BLOCKED,
    r"<tool_use_error>(Sibling tool call errored|Cancelled: |InputValidationError)": _UNKNOWN,
}
_DECIDER_BY_REASON: dict[str | None, Decider] = {
    "rule": "rule",
    "hook": "hook",
    "classifier": "classifier",
    "mode": "mode",
}
_SKIPPED_CALL_PREFIX = "This call didn't run"
_REASON_PREFIX = "allowminer: "
_MAX_REASON_LENGTH = 500


class _TextBlock(msgspec.Struct):
    text: str = ""


class _HookAnswer(msgspec.Struct, rename="camel"):
    permission_decision: str = ""
    permission_decision_reason: str = ""


class _HookOutput(msgspec.Struct, rename="camel"):
    hook_specific_output: _HookAnswer | None = None


def classify_result(result: ContentBlock, record: Record, entrypoint: str | None) -> CallResolution:
    decision = record.permission_decision
    # An allowed call counts as run even if it then failed or was interrupted.
    if decision and (decision.decision == "accept" or not result.is_error):
        return "ran", _identify_decider(decision, entrypoint)
    if not result.is_error:
        return _RAN
    # The client records a skipped call with the decision on the earlier call that was refused.
    if _decode_text(result).startswith(_SKIPPED_CALL_PREFIX):
        return _UNKNOWN
    if record.tool_denial_by_person:
        return _REJECTED
    text_resolution = _classify_error_text(result)
    is_refused = decision is not None and decision.decision == "reject"
    if (
        decision
        and is_refused
        and (resolution := _classify_refusal(decision, entrypoint, text_resolution))
    ):
        return resolution
    if text_resolution:
        return text_resolution
    # The kind of denial comes last because it is coarse: hooks are recorded as rules, and headless
    # refusals as people.
    kind = record.tool_denial_kind or ""
    if kind == "user-rejected" and not _is_headless(entrypoint):
        return _REJECTED
    if kind.startswith("automode"):
        return "blocked", "classifier"
    if kind or is_refused:
        return _BLOCKED
    return _UNKNOWN


def extract_refusal_reason(result: ContentBlock) -> str:
    """Return the reason in a refusal by auto mode's classifier, without its advice to Claude."""
    reason = _decode_text(result).partition("Reason: ")[2]
    reason = reason.partition(". If you have other tasks")[0]
    return reason[:_MAX_REASON_LENGTH].strip()


def extract_safeguard_reason(stdout: str) -> str:
    """Return the reason in `stdout` if that is a stop by allowminer's hook, or else ""."""
    output = decode_leniently(stdout.encode(), _HookOutput) if _REASON_PREFIX in stdout else None
    answer = output and output.hook_specific_output
    if not answer or answer.permission_decision not in ("ask", "deny"):
        return ""
    text, _, reason = answer.permission_decision_reason.partition(_REASON_PREFIX)
    return "" if text else reason


def is_unexplained_stop(result: ContentBlock, record: Record) -> bool:
    """Return whether a rejection has no evidence that a person answered a prompt."""
    if record.tool_denial_by_person or record.permission_decision:
        return False
    return "the user said:" not in _decode_text(result)


def extract_blocked_hosts(record: Record) -> tuple[str, ...]:
    violations = record.sandbox_violations or ()
    hosts = (violation.host for violation in violations if violation.kind == "network")
    return tuple(dict.fromkeys(filter(None, hosts)))


def _classify_error_text(result: ContentBlock) -> CallResolution | None:
    text = _decode_text(result)
    for pattern, resolution in _RESOLUTION_BY_ERROR.items():
        if re.match(pattern, text, re.DOTALL):
            return resolution
    return None


def _classify_refusal(
    decision: RecordedDecision, entrypoint: str | None, text_resolution: CallResolution | None
) -> CallResolution | None:
    # Editors and the SDK record a deny rule as `user_reject` too. Only the reason or the text tells
    # it from a person's "No" to the prompt of an ask rule.
    if decision.source == "user_reject" and text_resolution != _REJECTED:
        if decision.reason_type in _DECIDER_BY_REASON:
            return "blocked", _DECIDER_BY_REASON[decision.reason_type]
        if text_resolution and text_resolution[0] == "blocked":
            return text_resolution
    decider = _identify_decider(decision, entrypoint)
    if decider == "person":
        return _REJECTED
    if decider:
        return "blocked", decider
    return None


def _identify_decider(decision: RecordedDecision, entrypoint: str | None) -> Decider:
    if decision.source == "hook":
        return "hook"
    if decision.source.startswith("user_"):
        if decision.reason_type == "rule" and decision.decision == "accept":
            return "rule"
        if _is_headless(entrypoint):
            return ""
        return "person"
    if decision.reason_type in _DECIDER_BY_REASON:
        return _DECIDER_BY_REASON[decision.reason_type]
    if decision.source == "config":
        return "rule"
    return ""


def _is_headless(entrypoint: str | None) -> bool:
    """Return whether `entrypoint` is the SDK, where the recorded user answer is a program's."""
    return entrypoint is not None and entrypoint.startswith("sdk-")


def _decode_text(result: ContentBlock) -> str:
    content = bytes(result.content)
    if content.startswith(b"["):
        return "".join(part.text for part in decode_leniently(content, list[_TextBlock]) or [])
    return decode_leniently(content, str) or ""
