"""The call frame as CSV that is safe to print and to open in a spreadsheet."""

import csv
import re
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from allowminer.cli.render.terminal import sanitize_for_terminal
from allowminer.commands.stats.frame import build_call_frame
from allowminer.redaction import mask_secrets
from allowminer.replay.prompts import UncoveredCalls

COLUMNS = "time project session tool command mode outcome decider today cause program".split()

# Some spreadsheets also accept the full-width forms of the four operators.
_FORMULA_PREFIX = re.compile(r"\s*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]")
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NON_ASCII_OR_CONTROL = re.compile(r"[^\n\t -~]+")


def print_calls(replays: Sequence[UncoveredCalls]) -> None:
    """Print the header and one row for each call in `replays`."""
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(COLUMNS)
    rows = build_call_frame(replays)[COLUMNS].itertuples(index=False, name=None)
    for timestamp, project, session, tool, command, *labels, program in rows:
        writer.writerow(
            [
                datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds"),
                _sanitize_field(project),
                # Without context, `mask` classifies a UUID as a secret.
                session if _SESSION_ID.fullmatch(session) else _sanitize_field(session),
                *map(_sanitize_field, (tool, command, *labels)),
                program and _sanitize_field(program, command),
            ]
        )


@lru_cache(maxsize=4096)
def _sanitize_field(text: str, command: str = "") -> str:
    """Return `text` masked, escaped and not a formula. The secrets of `command` are masked too."""
    text = mask_secrets(text, command)
    prefix = "'" if _FORMULA_PREFIX.match(text) else ""
    return prefix + _NON_ASCII_OR_CONTROL.sub(lambda match: sanitize_for_terminal(match[0]), text)
