"""Finds the reviewer's past calls whose verdict the change alters."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from allowminer.claude_code.rules import Verdict
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.replay.diff import find_differences
from allowminer.workspace import Workspace


class ChangedCall(NamedTuple):
    tool: str
    subject: str
    before: Verdict
    after: Verdict
    call_count: int
    rejection_count: int


def find_changed_calls(
    calls: Sequence[ToolCall], before: Workspace, after: Workspace
) -> list[ChangedCall]:
    """Return the `calls` whose verdict differs, the most rejected first, then the most frequent."""
    groups: dict[tuple[str, str, Verdict, Verdict], list[ToolCall]] = defaultdict(list)
    for call, old, new in find_differences(calls, before, after):
        if old.verdict != new.verdict:
            groups[call.tool, call.subject, old.verdict, new.verdict].append(call)
    changes = []
    for key, group in groups.items():
        rejection_count = sum(call.outcome == "rejected" for call in group)
        changes.append(ChangedCall(*key, len(group), rejection_count))
    return sorted(
        changes, key=lambda change: (-change.rejection_count, -change.call_count, change.subject)
    )
