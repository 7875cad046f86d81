"""Replays whole histories against the current settings, in parallel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.parallel import ProgressCallback, starmap_batches
from allowminer.replay.modes import infer_mode
from allowminer.replay.replayer import ReplayDetail, Replayer, ReplayResult
from allowminer.workspace import Workspace

LATEST_CALL_COUNT = 1500
# The hook analyzes less text than this in about the time that the workers take to start.
MIN_PARALLEL_CHARACTERS = 150_000


class ReplayedCall(NamedTuple):
    call: ToolCall
    result: ReplayResult


class ReplayJob(NamedTuple):
    workspace: Workspace
    calls: Sequence[ToolCall]
    detail: ReplayDetail = "both"
    # This many of the latest Bash calls, and all calls that did not run, get `latest_detail`.
    # That is enough for examples, and to compare rules with the hook.
    latest_count: int = 0
    latest_detail: ReplayDetail = "both"
    # An earlier replay of `calls` in `workspace`. Its results are reused if they have the detail.
    earlier_replay: Sequence[ReplayedCall] = ()


def replay_calls(
    workspace: Workspace, calls: Sequence[ToolCall], detail: ReplayDetail = "both"
) -> list[ReplayedCall]:
    """Return `calls` with their results, each in its own session directory and recorded mode."""
    [replayed] = replay_jobs([ReplayJob(workspace, calls, detail)])
    return replayed


def replay_jobs(
    jobs: Sequence[ReplayJob],
    progress: ProgressCallback | None = None,
    on_start: Callable[[], None] | None = None,
) -> Iterator[list[ReplayedCall]]:
    """Yield the replayed calls of each job. Workers process later jobs while the caller runs.

    `on_start` is called in this process once the workers have started, to overlap with them.
    """
    keys_by_job = [_deduplicate_keys(job) for job in jobs]
    worker_jobs = [
        (partial(Replayer, job.workspace), keys)
        for job, (keys, _) in zip(jobs, keys_by_job, strict=True)
    ]
    done_count = 0
    total = sum(len(keys) for keys, _ in keys_by_job)
    interned: dict[ReplayResult, ReplayResult] = {}
    is_expensive = sum(map(_count_analyzed_characters, jobs)) > MIN_PARALLEL_CHARACTERS
    with closing(starmap_batches(worker_jobs, is_expensive=is_expensive)) as batches:
        if on_start:
            on_start()
        for job, (keys, sources) in zip(jobs, keys_by_job, strict=True):
            results: list[ReplayResult] = []
            while len(results) < len(keys):
                batch = next(batches)
                results += map(interned.setdefault, batch, batch, strict=False)
                done_count += len(batch)
                if progress:
                    progress(done_count, total)
            yield [
                ReplayedCall(call, results[source] if isinstance(source, int) else source)
                for call, source in zip(job.calls, sources, strict=True)
            ]


def _count_analyzed_characters(job: ReplayJob) -> int:
    """Return the length of the distinct latest commands of `job` if the hook analyzes them."""
    detail = job.latest_detail if job.latest_count else job.detail
    if detail not in ("grants", "both") and job.workspace.policy is None:
        return 0
    latest_calls = job.calls[-LATEST_CALL_COUNT:]
    return sum(map(len, {call.subject for call in latest_calls if call.tool == "Bash"}))


def _deduplicate_keys(job: ReplayJob) -> tuple[list[tuple[object, ...]], list[int | ReplayResult]]:
    """Return the fields of each distinct `ReplayKey`, and the source of each call's result.

    That is the index of its key, or its result from `job.earlier_replay`.
    """
    default_mode = job.workspace.permissions.mode
    cutoff_time = _find_cutoff_time(job)
    index_by_key: dict[tuple[object, ...], int] = {}
    sources: list[int | ReplayResult] = []
    for call, earlier in zip_longest(job.calls, [result for _, result in job.earlier_replay]):
        subject = call.subject
        detail = job.detail
        if job.latest_count and (call.time >= cutoff_time or call.outcome != "ran"):
            detail = job.latest_detail
        if earlier and (earlier.verdict != "ask" or earlier.detail == detail):
            sources.append(earlier)
            continue
        is_bash = call.tool == "Bash"
        branch = call.branch if is_bash and "git" in subject else ""
        session = call.session if is_bash and call.session in subject else ""
        mode = infer_mode(call, default_mode)
        call_fields = (call.tool, subject, call.cwd, call.session_directory)
        key = (*call_fields, mode, detail, branch, session, call.outside_sandbox)
        sources.append(index_by_key.setdefault(key, len(index_by_key)))
    return list(index_by_key), sources


def _find_cutoff_time(job: ReplayJob) -> float:
    times = sorted(call.time for call in job.calls if call.tool == "Bash")
    if not job.latest_count or len(times) <= job.latest_count:
        return float("-inf")
    return times[-job.latest_count]
