"""Parallel reading of transcripts, in batches."""

import os
import stat
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial

from allowminer.claude_code.transcripts.reader import Transcript, read_transcript
from allowminer.parallel import ProgressCallback, parallel_map

_BATCH_BYTES = 16 * 2**20
# Less than this is read by the time the workers have started.
_MIN_PARALLEL_BYTES = 32 * 2**20


def iter_transcripts(
    paths: Iterable[str], since: float, progress: ProgressCallback | None = None
) -> Generator[tuple[str, Transcript]]:
    """Yield each path with its calls from `since` on. Older and missing files are omitted."""
    sizes = _measure_recent_files(paths, since)
    bytes_read, total_bytes = 0, sum(sizes.values())
    batches = list(_iter_batches(sizes))
    results = parallel_map(
        partial(_read_batch, since), batches, use_workers=total_bytes >= _MIN_PARALLEL_BYTES
    )
    with closing(results):
        for batch, result in zip(batches, results, strict=True):
            yield from result.items()
            bytes_read += sum(sizes[path] for path in batch)
            if progress:
                progress(bytes_read, total_bytes)


def _measure_recent_files(paths: Iterable[str], since: float) -> dict[str, int]:
    """Return the size of each regular file in `paths` that was written from `since` on."""
    sizes = {}
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and status.st_mtime >= since:
                sizes[path] = status.st_size
    return sizes


def _iter_batches(sizes: dict[str, int]) -> Iterator[list[str]]:
    """Yield batches of paths, largest files first, so that the workers finish together."""
    batch, batch_bytes = [], 0
    for path in sorted(sizes, key=sizes.__getitem__, reverse=True):
        batch.append(path)
        batch_bytes += sizes[path]
        if batch_bytes >= _BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


def _read_batch(since: float, paths: list[str]) -> dict[str, Transcript]:
    return {path: transcript for path in paths if (transcript := read_transcript(path, since))}
