"""Report blocks and JSON for `hook status` and `hook log`."""

import time
from collections.abc import Sequence

from allowminer.cli.finding_views import build_grant_blocks
from allowminer.cli.render.json_output import Json
from allowminer.cli.render.report import Block, Blocks, CodeSpan, Heading, Report, Table
from allowminer.cli.render.terminal import (
    join_with_and,
    pluralize_count,
    shorten_path,
    truncate_text,
)
from allowminer.grants.policy import TEAM_FILE, get_policy_path
from allowminer.registration.state import is_pre_tool_use_only
lazy from allowminer.claude_code.transcripts.calls import ToolCall
lazy from allowminer.cli.rule_views import serialize_grant
lazy from allowminer.cli.safeguard_views import build_stop_blocks, serialize_stops
lazy from allowminer.hook.status import HookStatusReport
lazy from allowminer.replay.safeguard_stops import SafeguardStop

NO_GRANTS_MESSAGE = "Its policy has nothing for this project yet: run `allowminer suggest --hook`."


def build_status_blocks(hook_status: HookStatusReport, root: str) -> Blocks:
    state = hook_status.state
    if state.is_working:
        paths = [shorten_path(file.source.path, root) for file in state.files]
        yield f"The hook is installed in {join_with_and(paths)}."
    elif state.status == "not installed":
        command = "grants adopt" if hook_status.team_difference.new else "suggest --hook"
        yield f"{state.description} `allowminer {command}` sets it up."
    else:
        yield state.description
    if state.is_working and hook_status.other_hook_files:
        yield _describe_other_hooks(hook_status, root)
    elif state.is_working and is_pre_tool_use_only(state):
        yield (
            "Its entry is from an earlier version, and would approve nothing beside another hook. "
            "`allowminer hook install` brings it up to date."
        )
    if state.is_working and hook_status.older_programs:
        yield (
            f"It runs {join_with_and(hook_status.older_programs)}, an older allowminer, which may "
            "ignore newer grants and the team's limits. Upgrade that installation, or run "
            "`allowminer hook install`."
        )

    difference = hook_status.team_difference
    team_restrictions = hook_status.team_restrictions
    if own_grants := [grant for grant in hook_status.grants if grant not in team_restrictions]:
        yield Heading(f"Its policy for this project, in {shorten_path(get_policy_path())}")
        yield from build_grant_blocks(own_grants)
    elif state.is_working and not difference.new:
        yield NO_GRANTS_MESSAGE
    if team_restrictions:
        yield Heading(f"The team's limits and safeguards, in {TEAM_FILE}")
        yield from build_grant_blocks(team_restrictions)
    if difference.summary:
        yield difference.summary
    if hook_status.problems:
        yield Heading("Lines that have no effect")
        for problem in hook_status.problems:
            yield f"`{problem.line}` {problem.reason}."


def _describe_other_hooks(hook_status: HookStatusReport, root: str) -> str:
    paths = join_with_and(shorten_path(path, root) for path in hook_status.other_hook_files)
    prefix = f"Another hook, in {paths}, could change a command after this one has approved it."
    if hook_status.is_blocked:
        return f"{prefix} So this one approves nothing until you run `allowminer hook install`."
    return (
        f"{prefix} So this one answers when the prompt appears, and sees the command that will "
        "run. In auto mode it leaves the decision to the classifier."
    )


def serialize_status(hook_status: HookStatusReport) -> Json:
    difference = hook_status.team_difference
    return {
        "status": hook_status.state.status,
        "message": hook_status.state.description,
        "files": [file.source.path for file in hook_status.state.files],
        "other_hooks": hook_status.other_hook_files,
        "older_programs": hook_status.older_programs,
        "policy": get_policy_path(),
        "grants": [serialize_grant(grant) for grant in hook_status.grants],
        "problems": [
            {"line": problem.line, "why": problem.reason} for problem in hook_status.problems
        ],
        "team": {
            "not_adopted": [grant.text for grant in difference.new],
            "left_out": [grant.text for grant in difference.declined],
            "withdrawn": [grant.text for grant in difference.withdrawn],
        },
    }


def build_log_report(
    approvals: Sequence[tuple[str, ToolCall, bool]], stops: Sequence[SafeguardStop]
) -> Report:
    """Return the log. Each of `approvals` has a project, a call and whether it is in the policy."""
    records = []
    rows = []
    for project, call, is_in_policy in approvals:
        timestamp = time.strftime("%Y-%m-%d %H:%M", time.localtime(call.time))
        record = {"time": timestamp, "project": project, "command": call.subject}
        records.append({**record, "in_policy": is_in_policy})
        rows.append(
            [timestamp, CodeSpan(truncate_text(call.subject)), "yes" if is_in_policy else "no"]
        )
    calls = pluralize_count(len(rows), "call")
    summary = f"A hook approved {calls}. Claude Code records this from version 2.1.295 on."
    blocks: list[Block] = [Table(["Time", "Command", "In policy"], rows), summary]
    if stops:
        blocks += [Heading("What the safeguards stop"), *build_stop_blocks(stops, len(stops))]
    return Report(
        blocks,
        lambda: {
            "approved": records,
            "stopped": serialize_stops(stops, is_certain=True),
            "possibly_stopped": serialize_stops(stops, is_certain=False),
        },
    )
