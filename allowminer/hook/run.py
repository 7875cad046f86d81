"""The hook's entry point, called before each Bash command. It approves, stops or is silent."""

import json
import os
import sys
lazy from collections.abc import Sequence
lazy from functools import cache

from allowminer.cache import DiskSnapshot
from allowminer.git import worktrees
from allowminer.hook.timeout import cancel_timeout, set_timeout_output
lazy from allowminer.claude_code.permissions.decision import MODES
lazy from allowminer.claude_code.registered_hooks import (
    PROMPTING_MODES,
    find_file_that_redirects_hook,
    iter_foreign_hook_paths,
)
lazy from allowminer.grants.policy import describe_refusal
lazy from allowminer.hook.dialog_hint import add_hint
lazy from allowminer.safeguards.checker import DENIAL_ADVICE, Hazard, format_reason
lazy from allowminer.workspace import Workspace

MAX_PAYLOAD_BYTES = 1_000_000
APPROVAL_REASON = "Approved by allowminer's hook policy"

_APPROVALS: dict[str, dict[str, object]] = {
    "PreToolUse": {"permissionDecision": "allow", "permissionDecisionReason": APPROVAL_REASON},
    "PermissionRequest": {"decision": {"behavior": "allow"}},
}


def main_and_exit() -> None:
    """Run `main` and exit without interpreter finalization, which takes a tenth of the time."""
    main()
    os._exit(0)


def main() -> None:
    """Print the answer to the payload on stdin. Any error leaves the decision to the client."""
    try:
        payload = json.loads(sys.stdin.buffer.read(MAX_PAYLOAD_BYTES))
        event = payload.get("hook_event_name", "PreToolUse")
        with DiskSnapshot():  # the safeguards and the grants ask git the same questions
            answer = compute_answer(event, payload) if event in _APPROVALS else None
        if answer:
            cancel_timeout()
            print(_format_output(event, answer), flush=True)
    except BrokenPipeError:  # Python would try to flush again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except BaseException:
        return


def compute_answer(event: str, payload: dict[str, object]) -> dict[str, object] | None:
    """Return the fields of a stop, an approval or a hint for `payload`, or None for silence."""
    tool_input, cwd = payload["tool_input"], payload["cwd"]
    if payload["tool_name"] != "Bash" or not isinstance(tool_input, dict):
        return None
    command = tool_input["command"]
    if not isinstance(command, str) or not isinstance(cwd, str) or not os.path.isabs(cwd):
        return None
    mode = payload.get("permission_mode", "default")
    if event == "PermissionRequest" and not _is_unforced_prompt(payload):
        return None

    session_directory = os.environ.get("CLAUDE_PROJECT_DIR") or worktrees.find_project_root(cwd)
    workspace = Workspace(session_directory, check_filesystem=True)
    workspace = workspace.assume_mode(
        next((known_mode for known_mode in MODES if known_mode == mode), "default")
    )
    can_approve = not tool_input.get("dangerouslyDisableSandbox") and _can_approve(workspace, event)
    if event == "PermissionRequest" and not can_approve:
        return None
    session = str(payload.get("session_id", ""))
    transcript_path = str(payload.get("transcript_path", ""))
    policy = workspace.stored_policy
    if policy.safeguards:
        is_ask_ignored = cache(lambda: workspace.is_hook_ask_ignored(command, cwd))

        def prepare_stop(hazards: Sequence[Hazard]) -> dict[str, object] | None:
            """Return the answer for `hazards`, and make it the answer at a timeout too."""
            stop = None
            if hazards and event == "PreToolUse":  # at the other event the prompt is already shown
                stop = _build_stop(hazards, is_denial=is_ask_ignored())
            set_timeout_output(_format_output(event, stop) if stop else "")
            return stop

        hazards = workspace.safeguard_checker.find_hazards(
            command, cwd, session, transcript_path, on_progress=prepare_stop
        )
        stop = prepare_stop(hazards)
        if hazards:
            return stop
    if not can_approve:
        return None
    requirements = workspace.approver.compute_requirements(
        command, cwd, session=session, transcript_path=transcript_path
    )
    if describe_refusal(requirements, policy) is None:
        return _APPROVALS[event]
    # At PreToolUse, `can_approve` implies that no file registers another hook. A program that
    # embeds the client has another entry point, and may register hooks of its own.
    is_terminal = os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "cli"
    if event != "PreToolUse" or mode not in PROMPTING_MODES or not is_terminal:
        return None
    updated_input = add_hint(workspace, tool_input, cwd, requirements)
    return {"updatedInput": updated_input} if updated_input else None


def _build_stop(hazards: Sequence[Hazard], *, is_denial: bool) -> dict[str, object]:
    """Return the fields of the `ask` for `hazards`, or with `is_denial` those of a `deny`."""
    reason = f"allowminer: {format_reason(hazards)}"
    if is_denial:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason + DENIAL_ADVICE}
    return {"permissionDecision": "ask", "permissionDecisionReason": reason}


def _format_output(event: str, answer: dict[str, object]) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **answer}})


def _can_approve(workspace: Workspace, event: str) -> bool:
    """Return whether the settings of `workspace` let the hook approve a call at `event`."""
    settings = workspace.settings
    if settings.is_managed_only or find_file_that_redirects_hook(settings):
        return False
    # Only one of the two events approves. See `registered_hooks` for why.
    return any(iter_foreign_hook_paths(settings)) == (event == "PermissionRequest")


def _is_unforced_prompt(payload: dict[str, object]) -> bool:
    """Return whether the prompt has suggestions, unlike one that a hook or ask rule forced."""
    mode = payload.get("permission_mode", "default")
    return mode in PROMPTING_MODES and "permission_suggestions" in payload
