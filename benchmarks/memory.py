"""Samples the memory of a process and its descendants, on Linux."""

import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

_MAX_INTERVAL_SECONDS = 0.05


def sample_peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Wait for `process`, and return the peak sum of PSS in its tree, or 0 without /proc.

    PSS (proportional set size) divides a shared page among the processes that map it.
    """
    peak_bytes, start = 0, time.perf_counter()
    parent_ids: dict[int, int] = {}
    while process.poll() is None:
        _update_parent_ids(parent_ids)
        peak_bytes = max(peak_bytes, sum(map(_read_pss_bytes, _list_tree(process.pid, parent_ids))))
        time.sleep(min((time.perf_counter() - start) / 50, _MAX_INTERVAL_SECONDS))
    return peak_bytes / 1e6


def _update_parent_ids(parent_ids: dict[int, int]) -> None:
    """Add each new process to `parent_ids`, which maps a process id to its parent's."""
    for directory in Path("/proc").glob("[0-9]*"):
        if int(directory.name) not in parent_ids:
            with suppress(OSError, IndexError):  # the process has exited
                fields = (directory / "stat").read_bytes().rpartition(b")")[2].split()
                parent_ids[int(directory.name)] = int(fields[1])


def _list_tree(process_id: int, parent_ids: dict[int, int]) -> list[int]:
    children = [child for child, parent in parent_ids.items() if parent == process_id]
    return [process_id, *(*_list_tree(child, parent_ids) for child in children)]


def _read_pss_bytes(process_id: int) -> int:
    with suppress(OSError):  # the process has exited
        text = Path(f"/proc/{process_id}/smaps_rollup").read_text()
        if match := re.search(r"(?m)^Pss: +(\d+)", text):
            return int(match[1]) * 1024
    return 0
