"""The table and JSON of the past calls that the safeguards would stop."""

from collections.abc import Sequence

from allowminer.cli.render.json_output import Json, format_timestamp
from allowminer.cli.render.report import Block, Cell, CodeSpan, Table
from allowminer.cli.render.terminal import format_date, pluralize_count, truncate_text
from allowminer.redaction import mask_secrets
from allowminer.replay.safeguard_stops import SafeguardStop, split_stops
from allowminer.safeguards.checker import format_reason

MAX_ROWS = 8
MAX_COMMAND_LENGTH = 50

_TEXT_NOTE = "A safeguard asked before these calls, or would ask because of their text."


def build_stop_blocks(stops: Sequence[SafeguardStop], limit: int = MAX_ROWS) -> list[Block]:
    """Return a table of the certain `stops`, and one of those that depend on the files."""
    certain_stops, possible_stops = split_stops(stops)
    blocks: list[Block] = []
    if certain_stops:
        blocks.append(_build_table(certain_stops, limit))
    if any(stop.basis == "text" for stop in certain_stops):
        blocks.append(_TEXT_NOTE)
    if possible_stops:
        blocks += [
            f"For {pluralize_count(len(possible_stops), 'past call')}, a stop depends on the state "
            "of the files at the time, which is not known. The hook asks only if something that "
            "git cannot restore would be lost.",
            _build_table(possible_stops, limit),
        ]
    return blocks


def _build_table(stops: Sequence[SafeguardStop], limit: int) -> Table:
    rows: list[list[Cell]] = [
        [
            format_date(call.time),
            CodeSpan(truncate_text(call.subject, MAX_COMMAND_LENGTH)),
            f"asked, {call.outcome}" if basis == "recorded" else call.outcome,
            hazards[0].phrase,
        ]
        for call, hazards, basis in stops
    ]
    return Table(["Date", "Command", "Outcome", "At stake"], rows, limit)


def serialize_stops(stops: Sequence[SafeguardStop], *, is_certain: bool) -> list[Json]:
    """Return the certain `stops` or, without `is_certain`, those that depend on the files."""
    certain_stops, possible_stops = split_stops(stops)
    return [
        {
            "time": format_timestamp(call.time),
            "command": mask_secrets(call.subject),
            "outcome": call.outcome,
            "basis": basis,
            "kinds": sorted({hazard.kind for hazard in hazards}),
            "why": format_reason(hazards),
        }
        for call, hazards, basis in (certain_stops if is_certain else possible_stops)
    ]
