"""Replays the same calls before and after a change to the settings."""

from collections.abc import Sequence
from typing import NamedTuple

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.replay.modes import Check
from allowminer.replay.replayer import ReplayResult
from allowminer.replay.sessions import ReplayedCall, ReplayJob, replay_calls, replay_jobs
from allowminer.workspace import Workspace

_RANK_BY_CHECK: dict[Check, int] = {"none": 0, "classifier": 1, "prompt": 2, "denied": 3}


class CallDifference(NamedTuple):
    """A call that a change decides differently."""

    call: ToolCall
    before: ReplayResult
    after: ReplayResult

    @property
    def is_stricter(self) -> bool:
        """Whether the call gains a prompt, classifier check or denial in its recorded mode."""
        return _RANK_BY_CHECK[self.after.check] > _RANK_BY_CHECK[self.before.check]


def compare_with_baseline(
    baseline: Workspace, replayed: Sequence[ReplayedCall]
) -> list[CallDifference]:
    """Return each call of `replayed` with its result in `baseline`, even if that is the same."""
    baseline_results = replay_calls(baseline, [call for call, _ in replayed], "verdict")
    pairs = zip(baseline_results, replayed, strict=True)
    return [CallDifference(call, old, new) for (call, old), (_, new) in pairs]


def find_differences(
    calls: Sequence[ToolCall], before: Workspace, after: Workspace
) -> list[CallDifference]:
    """Return the `calls` whose verdict or check differs between `before` and `after`.

    Derive the workspaces with `assume_rules`, `assume_files` or `assume_changes`, so that the
    change applies in every session directory.
    """
    old, new = replay_jobs(
        [ReplayJob(before, calls, "verdict"), ReplayJob(after, calls, "verdict")]
    )
    changed = []
    for (call, old_result), (_, new_result) in zip(old, new, strict=True):
        if (old_result.verdict, old_result.check) != (new_result.verdict, new_result.check):
            changed.append(CallDifference(call, old_result, new_result))
    return changed
