"""Starts the hook as its settings entry does, and checks its decisions."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from benchmarks.measuring import Baseline, Process, ScratchHome

EVERYDAY_COMMAND = "pytest -q 2>&1 | tail -20"
DEFAULT_GRANTS = "read-project run-checks everyday-git"
OPTIONAL_GRANTS = "temporary-files read-with-python shell-edits push-branches"
SAFEGUARDS = "'ask-before: data-loss' 'ask-before: secret-exposure'"

_SESSION_ID = "00000000-0000-4000-8000-000000000000"


class HookCall(NamedTuple):
    label: str
    command: str
    expected_decision: Literal["allow", "ask", "none"] = "allow"
    max_ratio: float | None = None
    event: str = "PreToolUse"


class InstalledHook:
    """The hook in the project of `home`, installed with the policy lines `quoted_lines` added."""

    def __init__(self, home: ScratchHome, quoted_lines: str) -> None:
        self._home = home
        home.run_allowminer("hook install --yes")
        home.run_allowminer(f"grants add --yes {quoted_lines}")
        settings = json.loads((home.project / ".claude/settings.local.json").read_text())
        self._entries = {
            event: entry
            for event, groups in settings["hooks"].items()
            for group in groups
            for entry in group["hooks"]
            if "allowminer" in str(entry)
        }
        self._transcript = home.path / f"{_SESSION_ID}.jsonl"
        record = {"type": "user", "timestamp": datetime.now(UTC).isoformat()}
        self._transcript.write_text(json.dumps(record) + "\n")

    def build_process(self, command: str, event: str = "PreToolUse", cwd: str = "") -> Process:
        """Return the process that the client starts for the Bash call `command`."""
        payload = {
            "session_id": _SESSION_ID,
            "transcript_path": str(self._transcript),
            "cwd": cwd or str(self._home.project),
            "permission_mode": "auto",
            "hook_event_name": event,
            "tool_name": "Bash",
            "tool_input": {"command": command},
        }
        if event == "PermissionRequest":
            payload |= {"permission_mode": "default", "permission_suggestions": []}
        entry = self._entries[event]
        return Process([entry["command"], *entry["args"]], json.dumps(payload))

    def report_calls(
        self, calls: Sequence[HookCall], baseline_name: str, baseline: Process, run_count: int
    ) -> None:
        """Print a row for each of `calls`. Exit on a wrong decision, which may be a fast one."""
        processes = [self.build_process(call.command, call.event) for call in calls]
        for call, process in zip(calls, processes, strict=True):
            decision = _parse_decision(self._home.run_process(process).stdout)
            if decision != call.expected_decision:
                raise SystemExit(f"{call.label}: expected {call.expected_decision}, got {decision}")
        baseline_timing, *timings = self._home.measure_processes([baseline, *processes], run_count)
        for call, timing in zip(calls, timings, strict=True):
            Baseline(baseline_name, baseline_timing).report_timing(
                f"The hook, {call.label}", timing, call.max_ratio
            )


def _parse_decision(stdout: str) -> str:
    output = json.loads(stdout or "{}").get("hookSpecificOutput", {})
    return output.get("permissionDecision") or output.get("decision", {}).get("behavior", "none")
