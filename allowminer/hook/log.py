"""`allowminer hook log`: the past calls that a hook approved or stopped."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.grants.requirements import Refusal
from allowminer.parallel import parallel_starmap
from allowminer.replay.safeguard_stops import SafeguardStop, find_safeguard_stops
from allowminer.safeguards.checker import POSSIBLE_LOSS, Hazard, parse_reason
from allowminer.workspace import Workspace


class HookApproval(NamedTuple):
    call: ToolCall
    is_in_policy: bool  # by the current policy, since a transcript does not name the hook


def list_hook_stops(workspace: Workspace, calls: Sequence[ToolCall]) -> list[SafeguardStop]:
    """Return those of `calls` that a safeguard stopped, or that one that is on would or might.

    Without a recorded reason, a prompt in bypass mode counts too, since that mode has only forced
    ones. A session with a recorded reason ran under the safeguards, so its other calls passed.
    """
    safeguards = workspace.stored_policy.safeguards
    kinds = {*safeguards, "restriction", *[POSSIBLE_LOSS] * ("data-loss" in safeguards)}
    guarded_sessions = {call.session for call in calls if call.safeguard_reason}
    other_calls = [call for call in calls if safeguards and call.session not in guarded_sessions]
    stops_by_id = {
        stop.call.id: stop._replace(hazards=hazards)
        for stop in find_safeguard_stops(workspace, other_calls)
        if (hazards := [hazard for hazard in stop.hazards if hazard.kind in kinds])
    }
    for call in other_calls:
        stop = stops_by_id.get(call.id)
        is_forced = (call.tool, call.mode, call.decider) == ("Bash", "bypassPermissions", "person")
        if is_forced and (not stop or stop.basis == "state"):
            hazard = Hazard("unknown", "prompted in bypass mode, for a hook or an ask rule")
            stops_by_id[call.id] = SafeguardStop(call, [hazard], "recorded")
    for call in calls:
        if call.safeguard_reason:
            hazards = parse_reason(call.safeguard_reason)
            stops_by_id[call.id] = SafeguardStop(call, hazards, "recorded")
    return [stops_by_id[call.id] for call in calls if call.id in stops_by_id]


def list_hook_approvals(workspace: Workspace, calls: Iterable[ToolCall]) -> list[HookApproval]:
    """Return those of `calls` that a hook approved, each checked against the current policy."""
    approved = [
        call for call in calls if (call.tool, call.decider, call.outcome) == ("Bash", "hook", "ran")
    ]
    keys = [
        (call.subject, call.cwd, call.session_directory, call.branch, call.session)
        for call in approved
    ]
    distinct_keys = list(dict.fromkeys(keys))
    results = parallel_starmap(partial(_PolicyCheck, workspace), distinct_keys)
    results_by_key = dict(zip(distinct_keys, results, strict=True))
    return [
        HookApproval(call, results_by_key[key]) for call, key in zip(approved, keys, strict=True)
    ]


class _PolicyCheck:
    def __init__(self, workspace: Workspace) -> None:
        self._get_workspace = cache(workspace.assume_directory)

    def __call__(self, command: str, cwd: str, directory: str, branch: str, session: str) -> bool:
        """Return whether the policy of the session `directory` approves `command`."""
        workspace = self._get_workspace(directory)
        requirements = workspace.approver.compute_requirements(
            command, cwd or workspace.session_directory, None, branch, session
        )
        if isinstance(requirements, Refusal):
            return False
        return not workspace.stored_policy.find_unmet_requirements(requirements)
