"""Detects whether new ask rules would add a prompt to a past call, in its recorded mode."""

from collections.abc import Sequence
from functools import cache

from allowminer.claude_code.rules import Rule
from allowminer.replay.call_index import CallIndex
from allowminer.replay.diff import CallDifference
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.sessions import replay_calls

_FIRST_BATCH_SIZE = 20  # one call is enough, and it is usually among the first candidates


class PromptRegressionCheck:
    """Replays unprompted calls: an ask rule overrides allow rules, auto mode and bypass mode."""

    def __init__(self, uncovered: UncoveredCalls) -> None:
        self._workspace = uncovered.workspace
        unprompted = [
            replayed
            for replayed in uncovered.replayed
            if replayed.call.outcome == "ran" and replayed.result.check in ("none", "classifier")
        ]
        self._client_calls = CallIndex(call for call, result in unprompted if not result.by_hook)
        self._hook_calls = CallIndex(call for call, result in unprompted if result.by_hook)
        self._results = {id(call): result for call, result in unprompted}
        self._adds_prompt = cache(self._replay_with_guards)

    def is_caused_by(self, guards: Sequence[Rule]) -> bool:
        return self._adds_prompt(tuple(guards))

    def _replay_with_guards(self, guards: tuple[Rule, ...]) -> bool:
        calls = [
            *self._client_calls.select_literal_candidates(guards),
            *self._hook_calls.select_candidates(guards),
        ]
        workspace = self._workspace.assume_rules(guards)
        return any(
            CallDifference(call, self._results[id(call)], result).is_stricter
            for batch in (calls[:_FIRST_BATCH_SIZE], calls[_FIRST_BATCH_SIZE:])
            if batch
            for call, result in replay_calls(workspace, batch, "verdict")
        )
