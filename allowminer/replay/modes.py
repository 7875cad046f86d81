"""The permission mode that a past call ran in, and what a call without a rule costs there."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from allowminer.claude_code.permissions.decision import Decision, Mode
lazy from allowminer.claude_code.transcripts.calls import ToolCall

# Who approves a call: the user, auto mode's classifier, or nobody.
Supervision = Literal["manual", "auto", "bypass"]
# The check that a call is subject to before it runs.
Check = Literal["none", "prompt", "classifier", "denied"]

SUPERVISIONS: tuple[Supervision, ...] = ("manual", "auto", "bypass")
WEEK_SECONDS = 7 * 86400


def infer_mode(call: ToolCall, default: Mode) -> Mode:
    """Return the mode that `call` ran in. `default` is the initial mode in the current settings.

    A transcript records the mode only occasionally, so `call.decider` is better evidence. Plan mode
    and dontAsk mode count as the default mode: a rule has the same effect in them.
    """
    if call.decider == "classifier":
        return "auto"
    recorded = call.mode or default
    if recorded == "auto":
        return "auto"
    if recorded == "bypassPermissions":
        return "bypassPermissions"
    if default == "acceptEdits":
        return "acceptEdits"
    if recorded == "acceptEdits" and call.decider != "person":
        return "acceptEdits"
    return "default"


def get_supervision(mode: Mode) -> Supervision:
    if mode == "auto":
        return "auto"
    if mode == "bypassPermissions":
        return "bypass"
    return "manual"


def get_check(decision: Decision) -> Check:
    if decision.verdict == "allow":
        return "none"
    if decision.verdict == "deny":
        return "denied"
    if decision.arbiter == "classifier":
        return "classifier"
    return "prompt"


def infer_recent_supervision(calls: Sequence[ToolCall], default: Mode) -> Supervision:
    """Return the most common supervision in the last week of `calls`."""
    if not calls:
        return get_supervision(default)
    week_start = max(call.time for call in calls) - WEEK_SECONDS
    recent = [call for call in calls if call.time >= week_start]
    counts = Counter([get_supervision(infer_mode(call, default)) for call in recent])
    return max(SUPERVISIONS, key=counts.__getitem__)
