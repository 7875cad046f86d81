"""Writes transcripts as the client does, and reads them back, for tests."""

import json
import os
import re
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

from allowminer.history.loader import load_history

ROOT = os.path.abspath("/home/dev/project")
REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
MIN_VERSION_WITH_DECISIONS = (2, 1, 295)

_DEFAULT_DECIDER = {"auto": "classifier", "bypassPermissions": "mode", "dontAsk": "rule"}
_SOURCES = {
    "person": {"source": "user_temporary", "grantScope": "once"},
    "rule": {"source": "config", "reasonType": "rule"},
    "hook": {"source": "hook", "reasonType": "hook"},
    "classifier": {"source": "config", "reasonType": "classifier"},
    "mode": {"source": "config", "reasonType": "mode"},
}
_REFUSALS = {
    "rule": "Permission to use {tool} has been denied.",
    "hook": "PreToolUse:{tool} hook error: [check.sh]: Not here.",
    "classifier": (
        "Permission for this action was denied by the Claude Code auto mode classifier. "
        "Reason: Risky."
    ),
    "mode": (
        "Permission to use {tool} has been denied because Claude Code is running in don't ask mode."
    ),
    "": "This command requires approval",
}


def read_history(paths, since=None, progress=None):
    """Return the history of a project at `ROOT`, the default `cwd` of `make_record`."""
    return load_history(ROOT, [str(path) for path in paths], since, progress)


def write_session(
    home, cwd, calls, *, session=None, version="2.1.358", mode="default", days_ago=1, branch="main"
):
    """Write one session that started in `cwd`, with its calls a second apart. Returns its path.

    A call is a Bash command, or a dict with `command` (or `tool` and `input`) and any of `outcome`,
    `decider`, `cwd`, `branch`, `outside_sandbox`, `blocked_hosts`, `start_delay` and `duration`,
    which delays its result and the later calls. Unless it says otherwise, a call ran and a person
    approved it (the classifier in auto mode, the mode in bypass mode), and a blocked call was
    blocked by a rule. Versions before 2.1.295 do not record who let a call run.
    """
    session = session or str(uuid.uuid4())
    start_time = time.time() - days_ago * 86400 - len(calls)
    records_decisions = tuple(map(int, version.split("."))) >= MIN_VERSION_WITH_DECISIONS
    common = {"cwd": str(cwd), "sessionId": session, "version": version, "gitBranch": branch}
    records = [make_record("user", "Go.", start_time, permissionMode=mode, **common)]
    for index, call in enumerate(calls):
        call = {"command": call} if isinstance(call, str) else call
        call_id, tool, outcome = (
            f"toolu_{uuid.uuid4().hex[:24]}",
            call.get("tool", "Bash"),
            call.get("outcome", "ran"),
        )
        tool_input = {"command": call["command"]} if "command" in call else call.get("input", {})
        if call.get("outside_sandbox"):
            tool_input["dangerouslyDisableSandbox"] = True
        fields = {**common, "cwd": str(call.get("cwd", cwd))}
        fields["gitBranch"] = call.get("branch", branch)
        records.append(
            make_record(
                "assistant",
                [make_tool_use(call_id, tool, tool_input)],
                start_time + index,
                **fields,
            )
        )
        if outcome == "unknown":
            continue
        if "start_delay" in call:
            run_time = start_time + index + call["start_delay"]
            records.append(make_record("call-started", "", run_time, toolUseId=call_id))
        start_time += call.get("duration", 0)
        decider = call.get(
            "decider", _DEFAULT_DECIDER.get(mode, "person") if outcome == "ran" else "rule"
        )
        if records_decisions and decider and outcome != "rejected":
            fields["permissionDecision"] = {
                "decision": "accept" if outcome == "ran" else "reject",
                **_SOURCES[decider],
            }
        if hosts := call.get("blocked_hosts"):
            fields["sandboxViolations"] = [
                {"kind": "network", "host": host, "port": 443} for host in hosts
            ]
        text = (
            _REFUSALS[decider].format(tool=tool)
            if outcome == "blocked"
            else "ok"
            if outcome == "ran"
            else REJECTED
        )
        records.append(
            make_record(
                "user",
                [make_tool_result(call_id, text, outcome != "ran")],
                start_time + index,
                **fields,
            )
        )
    directory = Path(home, ".claude", "projects", re.sub("[^A-Za-z0-9]", "-", str(cwd)))
    return write_records(directory / f"{session}.jsonl", records)


def make_record(role, content, seconds=1_800_000_000, **fields):
    return {
        "type": role,
        "message": {"role": role, "content": content},
        "timestamp": datetime.fromtimestamp(seconds, UTC)
        .isoformat(timespec="milliseconds")
        .replace("+00:00", "Z"),
        "entrypoint": "cli",
        "cwd": ROOT,
        "sessionId": "session",
        **fields,
    }


def make_tool_use(call_id, tool, tool_input):
    return {"type": "tool_use", "id": call_id, "name": tool, "input": tool_input}


def make_tool_result(call_id, content="ok", is_error=False):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}


def write_records(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"".join(json.dumps(record, separators=(",", ":")).encode() + b"\n" for record in records)
    )
    return path
