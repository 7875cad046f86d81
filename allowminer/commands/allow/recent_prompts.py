"""Selects the latest calls that prompted or were refused, for bare `allow` and `allow --last`."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from allowminer.claude_code.permissions.decision import Mode
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.commands.allow.checks import is_allowed
from allowminer.commands.allow.plan import AllowOptions
from allowminer.history.recent import RecentCall, load_recent_calls
from allowminer.replay.modes import infer_mode
from allowminer.workspace import Workspace

MAX_PROMPTS = 20
MAX_EVALUATIONS = 100  # bounds the time where no call prompted, or all are allowed by now

# `unrecorded` is for a call that ran and would prompt today, with no record of who allowed it.
PromptStatus = Literal["waiting", "approved", "rejected", "refused", "unrecorded"]


class RecentPrompt(NamedTuple):
    call: ToolCall
    status: PromptStatus
    was_rejected: bool  # this call, or a recent one with the same input
    workspace: Workspace  # of its session directory, in the mode of the settings
    mode: Mode

    def apply_to(self, options: AllowOptions) -> AllowOptions:
        """Return `options` with the fields that describe the call replaced by this call's."""
        call = self.call
        return options._replace(
            command=call.subject,
            cwd=call.cwd or call.session_directory,
            session=call.session,
            tool=call.tool,
            mode=self.mode,
            outside_sandbox=call.outside_sandbox,
        )


def find_last_prompt(root: str) -> RecentPrompt | None:
    """Return the latest prompt, even if it is allowed by now: a rerun must not take an older one.

    The calls of one reply are all recorded at once and then prompt in order. So among the waiting
    calls of a session, the open dialog belongs to the first one that is not allowed.
    """
    prompts = _iter_prompts(root)
    last = next(prompts, None)
    if last is None or last.status != "waiting":
        return last
    waiting_prompts = [last]
    for prompt in prompts:
        if prompt.call.session != last.call.session or prompt.status != "waiting":
            break
        waiting_prompts.append(prompt)
    return next((prompt for prompt in waiting_prompts[::-1] if _is_unresolved(prompt)), last)


def list_recent_prompts(root: str) -> list[RecentPrompt]:
    """Return the latest distinct prompts that would occur again, newest first."""
    seen_inputs: set[tuple[str, str]] = set()
    prompts: list[RecentPrompt] = []
    for prompt in _iter_prompts(root):
        key = prompt.call.tool, prompt.call.subject
        if key not in seen_inputs and _is_unresolved(prompt):
            prompts.append(prompt)
        seen_inputs.add(key)
        if len(prompts) == MAX_PROMPTS or len(seen_inputs) == MAX_EVALUATIONS:
            break
    return prompts


def _iter_prompts(root: str) -> Iterator[RecentPrompt]:
    get_workspace = cache(Workspace(root, check_filesystem=True).assume_directory)
    recent_calls = load_recent_calls(root)
    rejected_inputs = {
        (call.tool, call.subject) for call, _ in recent_calls if call.outcome == "rejected"
    }
    evaluation_count = 0
    for recent in recent_calls:
        call = recent.call
        workspace = get_workspace(call.session_directory)
        mode = infer_mode(call, workspace.permissions.mode)
        if (status := _get_status(recent, mode)) is None:
            continue
        was_rejected = (call.tool, call.subject) in rejected_inputs
        prompt = RecentPrompt(call, status, was_rejected, workspace, mode)
        if status == "unrecorded":
            evaluation_count += 1
            if evaluation_count > MAX_EVALUATIONS or not _is_unresolved(prompt):
                continue
        yield prompt


def _get_status(recent: RecentCall, mode: Mode) -> PromptStatus | None:
    """Return the status of a call that ran in `mode`, or None if it cannot have prompted."""
    call = recent.call
    if recent.progress == "waiting":
        return "waiting"
    if call.outcome == "rejected":
        return "rejected"
    if call.outcome == "blocked":
        return "refused"
    if call.decider == "person":
        return "approved"
    has_started = call.outcome == "ran" or recent.progress == "running"
    if has_started and not call.decider and mode in ("default", "acceptEdits"):
        return "unrecorded"
    return None


def _is_unresolved(prompt: RecentPrompt) -> bool:
    """Return whether today's settings would not simply run the call of `prompt`."""
    options = prompt.apply_to(AllowOptions("", ""))
    return not is_allowed(prompt.workspace.assume_mode(prompt.mode), options)
