"""The line in the client's permission dialog that says why the hook stayed silent.

The dialog prints a call's `description`, which a PreToolUse hook can set through `updatedInput`.
That field replaces the whole input and the last hook to answer wins, so the caller and
`_has_unlisted_hooks` must rule out every other hook.
"""

import os
import sys
lazy import subprocess

from allowminer.claude_code.permissions.decision import NO_RULE, Decision
from allowminer.grants.policy import describe_refusal
from allowminer.grants.requirements import Refusal, Requirements
from allowminer.workspace import Workspace
lazy from allowminer.redaction import has_secret, mask_secrets

MAX_REASON_LENGTH = 120
_FIX_ADVICE = "To allow it from now on: allowminer allow --last"
# Prefixes of the client's flags that can register a hook which no settings file lists.
_HOOK_FLAGS = (b"--settings", b"--managed-settings", b"--plugin", b"--agents", b"--add-dir")


def add_hint(
    workspace: Workspace,
    tool_input: dict[str, object],
    cwd: str,
    requirements: Requirements | Refusal,
) -> dict[str, object] | None:
    """Return `tool_input` with the hint appended to its `description`, or None to leave it alone.

    `requirements` are those of its command, which the policy does not meet.
    """
    command, description = str(tool_input["command"]), tool_input.get("description", "")
    if not isinstance(description, str) or _has_unlisted_hooks():
        return None
    decision = workspace.client.evaluate_call("Bash", command, cwd)
    if decision.verdict != "ask":
        return None
    reason = mask_secrets(describe_refusal(requirements, workspace.stored_policy) or "", command)
    reason = "".join(character if character.isprintable() else " " for character in reason)
    if len(reason) > MAX_REASON_LENGTH:
        reason = f"{reason[: MAX_REASON_LENGTH - 1]}…"
    lines = [description, f"allowminer did not approve this: {reason}."]
    if _is_fixable(workspace, command, cwd, requirements, decision):
        lines.append(_FIX_ADVICE)
    return {**tool_input, "description": "\n".join(filter(None, lines))}


def _is_fixable(
    workspace: Workspace,
    command: str,
    cwd: str,
    requirements: Requirements | Refusal,
    decision: Decision,
) -> bool:
    """Return whether `allow` can remove the prompt, with no limit lifted and no risk accepted."""
    if has_secret(command):
        return False
    if isinstance(requirements, Refusal):
        return (
            requirements.cause == "risky command"
            and "*" not in command
            and all(part.cause == NO_RULE for part in decision.blocking_parts)
            and workspace.analyzer.rate_text(command, cwd).risk != "dangerous"
        )
    policy = workspace.stored_policy
    return not any(
        policy.find_limit(requirement) or requirement.grant.risk == "dangerous"
        for requirement in policy.find_unmet_requirements(requirements)
    )


def _has_unlisted_hooks() -> bool:
    """Return whether the client's command line may register a hook, or cannot be read."""
    process_id = os.environ.get("CLAUDE_PID", "")
    if not process_id.isdigit() or "CLAUDE_CODE_PLUGIN_DIRS" in os.environ:
        return True
    try:
        command_line = _read_command_line(process_id)
    except OSError:
        return True
    return not command_line or any(flag in command_line for flag in _HOOK_FLAGS)


def _read_command_line(process_id: str) -> bytes:
    """Return the arguments of the process `process_id`. On Windows this raises OSError."""
    if sys.platform == "darwin":
        command = ["/bin/ps", "-ww", "-o", "args=", "-p", process_id]
        return subprocess.run(command, capture_output=True, check=False).stdout
    with open(f"/proc/{process_id}/cmdline", "rb") as file:
        return file.read()
