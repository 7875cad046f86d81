"""Finds the past calls that new ask or deny rules would match."""

from collections.abc import Iterable, Sequence
from functools import cache

from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.rules import Rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.replay.call_index import CallIndex
from allowminer.workspace import Workspace


class ExecutedCallIndex(CallIndex):
    """An index of the calls that ran. Restricting a rejected call is no regression."""

    def __init__(self, workspace: Workspace, calls: Iterable[ToolCall]) -> None:
        super().__init__(call for call in calls if call.outcome == "ran")
        self._workspace = workspace

    def find_restricted_calls(self, restrictions: Sequence[Rule]) -> list[ToolCall]:
        """Return the calls that `restrictions` match, regardless of the other rules."""
        candidates = self.select_literal_candidates(restrictions)
        if not candidates:
            return []
        permissions = self._workspace.permissions
        client = PermissionEvaluator(
            permissions._replace(rules=tuple(restrictions), mode="default")
        )

        @cache
        def is_restricted(tool: str, subject: str, cwd: str) -> bool:
            return any(part.rule for part in client.evaluate_call(tool, subject, cwd).parts)

        return [call for call in candidates if is_restricted(call.tool, call.subject, call.cwd)]
