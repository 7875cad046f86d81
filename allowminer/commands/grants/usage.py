"""Counts the past calls that each grant approved."""

from collections import Counter
from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.grants.grant import Grant
from allowminer.grants.team_grants import is_restriction
from allowminer.parallel import ProgressCallback, parallel_starmap
from allowminer.workspace import Workspace

MAX_RECENT_CALLS = 3000


class GrantUsage(NamedTuple):
    call_counts: Counter[Grant]  # a call counts for each grant that it needs
    start_time: float | None = None  # of the oldest counted call, if older ones were left out
    is_estimate: bool = False  # the transcript of a counted call does not say who allowed it


def count_approvals(
    workspace: Workspace,
    calls: Iterable[ToolCall],
    max_calls: int | None,
    progress: ProgressCallback | None = None,
) -> GrantUsage:
    """Return the usage in the last `max_calls` of `calls` that the hook may have approved.

    A transcript does not name the grant, so each call is checked against the current policy.
    """
    if all(map(is_restriction, workspace.personal_policy.grants)):
        return GrantUsage(Counter())
    candidates = [
        call
        for call in calls
        if (call.tool, call.outcome) == ("Bash", "ran") and call.decider in ("hook", "")
    ]
    start_time = None
    if max_calls and len(candidates) > max_calls:
        candidates = candidates[-max_calls:]
        start_time = candidates[0].time
    counts_by_key = Counter(
        (call.subject, call.cwd, call.session_directory, call.branch, call.session, call.decider)
        for call in candidates
    )
    results = parallel_starmap(partial(_GrantFinder, workspace), list(counts_by_key), progress)
    call_counts: Counter[Grant] = Counter()
    is_estimate = False
    for (key, call_count), grants in zip(counts_by_key.items(), results, strict=True):
        call_counts.update(dict.fromkeys(grants, call_count))
        is_estimate |= bool(grants) and not key[-1]
    return GrantUsage(call_counts, start_time, is_estimate)


class _GrantFinder:
    def __init__(self, workspace: Workspace) -> None:
        self._policy = workspace.personal_policy
        # A call that edited files and was approved ran where edits are allowed.
        self._get_workspace = cache(
            lambda directory: workspace.assume_directory(directory).assume_mode("acceptEdits")
        )

    def __call__(
        self, command: str, cwd: str, directory: str, branch: str, session: str, decider: str
    ) -> set[Grant]:
        """Return the grants that approve `command` together, or none."""
        workspace = self._get_workspace(directory)
        cwd = workspace.client.paths.select_replay_cwd(cwd)
        if not decider:
            decision = workspace.client.evaluate_call("Bash", command, cwd, is_recorded=True)
            if decision.verdict == "allow":
                return set()
        requirements = workspace.approver.compute_requirements(command, cwd, None, branch, session)
        return self._policy.find_approving_grants(requirements) or set()
