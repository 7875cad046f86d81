"""Standard input, output and error, which may be closed, full or in any encoding."""

import io
import os
import sys
from typing import Any, NoReturn, TextIO

from allowminer.errors import UserError


class _ClosedStream(io.BufferedIOBase):
    """A substitute for a closed stream, so that only a command that uses it fails."""

    def __init__(self, name: str) -> None:
        self._message = f"Standard {name} is closed."

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> NoReturn:
        raise UserError(self._message)

    read1 = read

    def write(self, data: Any) -> int:
        if data:
            raise UserError(self._message)
        return 0


def prepare_streams() -> None:
    """Replace closed standard streams, which are None, and make encoding errors non-fatal."""
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(_ClosedStream("input"), "utf-8")
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_ClosedStream("output"), "utf-8")
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def flush_streams() -> bool:
    """Return whether all output was written. The rest is discarded, or Python exits with 120."""
    is_written = True
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            redirect_to_devnull(stream)
            is_written = False
    return is_written


def redirect_to_devnull(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
