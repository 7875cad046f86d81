"""Parallel `map` and `starmap` over a pool of worker processes."""

import gc
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import chdir, closing, contextmanager, suppress
from functools import cache, lru_cache
from itertools import batched, count, starmap
from operator import call
from typing import Any
lazy import multiprocessing
lazy import pickle
lazy import signal
lazy import threading
lazy from concurrent.futures import Future
lazy from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
lazy from queue import SimpleQueue

from allowminer.errors import UserError

ArgumentTuple = tuple[Any, ...]  # the arguments of one call
type WorkerFactory[Result] = Callable[[], Callable[..., Result]]
type _ResultQueue[Result] = SimpleQueue[tuple[BaseException | None, Result | None]]
ProgressCallback = Callable[[int, int], None]  # receives the completed count and the total

_MIN_PARALLEL_ITEMS = 1000
# Small batches keep every worker busy to the end, and large ones cost less to send.
_TARGET_BATCH_COUNT = 32
_MIN_BATCHES_PER_WORKER = 2
_MIN_BATCH_SIZE = 100
_MAX_BATCH_SIZE = 1000
_MAX_WHOLE_JOB_SIZE = 3000  # Ctrl-C waits for the batches that have started
# Beyond this, the process that collects the results is the bottleneck.
_MAX_WORKERS = 8
# multiprocessing starts its processes with `python -c`, which imports from the working directory.
# In the standard library's own directory, no file of the user's project can shadow a module.
_WORKER_START_DIRECTORY = os.path.dirname(os.__file__)
# A worker's heap is mostly caches, which the default thresholds would scan over and over.
_WORKER_GC_THRESHOLDS = (100_000, 1, 1)

_job_ids = count()


class _PoolOwner:
    """Starts a pool when one is needed, and keeps it until `shut_down`."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def get_pool(self) -> ProcessPoolExecutor:
        if not self._pool:
            cwd = os.getcwd()
            context = multiprocessing.get_context(_select_start_method())
            with chdir(_WORKER_START_DIRECTORY):
                self._pool = ProcessPoolExecutor(
                    _get_worker_count(), context, _prepare_worker, (cwd,)
                )
        return self._pool

    def shut_down(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(cancel_futures=True)


_shared_owners: list[_PoolOwner] = []


@contextmanager
def share_workers() -> Iterator[None]:
    """Make the maps in this context use one pool, whose workers start with the first of them.

    The workers then start once, and are forked before this process has loaded a history.
    """
    _shared_owners.append(_PoolOwner())
    try:
        yield
    finally:
        _shared_owners.pop().shut_down()


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, use_workers: bool
) -> Generator[Result]:
    """Return `map(function, items)`, computed in worker processes if `use_workers`.

    Both must be picklable. The workers are running by the time this returns. Closing the generator
    cancels the items that have not started.
    """
    items = list(items)
    if use_workers and _can_use_workers(len(items)):
        results = _map_in_workers(function, items)
        try:
            next(results)
        except OSError, NotImplementedError:
            pass  # Some sandboxes allow no semaphores or no further processes.
        else:
            return results
    return (function(item) for item in items)


def starmap_batches[Result](
    jobs: Sequence[tuple[WorkerFactory[Result], Sequence[ArgumentTuple]]],
    *,
    is_expensive: bool = False,
) -> Generator[list[Result]]:
    """Yield the results of `jobs` in batches that never span two jobs.

    A job is a picklable factory, such as a `partial` of a class, and the argument tuples for the
    function that it returns. Each process calls the factory once, so the function's caches also
    serve later batches. With `is_expensive`, workers start even for a small number of items.
    """
    total = sum(len(arguments) for _, arguments in jobs)
    batches = [
        (factory, batch, job_id)
        for (factory, arguments), job_id in zip(jobs, _job_ids, strict=False)
        for batch in batched(arguments, _select_batch_size(len(arguments), total), strict=False)
    ]
    if (is_expensive or total > _MIN_PARALLEL_ITEMS) and _can_use_workers(len(batches)):
        pickle_factory = cache(pickle.dumps)
        items = [(pickle_factory(factory), batch, job_id) for factory, batch, job_id in batches]
        return parallel_map(_run_batch, items, use_workers=True)
    get_function = lru_cache(maxsize=1)(call)
    return (list(starmap(get_function(factory), batch)) for factory, batch, _ in batches)


def parallel_starmap[Result](
    factory: WorkerFactory[Result],
    arguments: Sequence[ArgumentTuple],
    progress: ProgressCallback | None = None,
    *,
    is_expensive: bool = False,
) -> list[Result]:
    results: list[Result] = []
    with closing(starmap_batches([(factory, arguments)], is_expensive=is_expensive)) as batches:
        for batch in batches:
            results += batch
            if progress:
                progress(len(results), len(arguments))
    return results


def _select_batch_size(job_size: int, total: int) -> int:
    """Return the batch size for a job with `job_size` of the `total` items of all jobs.

    A job that is a small part of the work stays whole, so that only one worker fills its caches.
    """
    max_share = total // (_MIN_BATCHES_PER_WORKER * _get_worker_count())
    if 0 < job_size <= min(max_share, _MAX_WHOLE_JOB_SIZE):
        return job_size
    return min(max(total // _TARGET_BATCH_COUNT, _MIN_BATCH_SIZE), _MAX_BATCH_SIZE)


def _run_batch(batch: tuple[bytes, Sequence[ArgumentTuple], int]) -> list[Any]:
    pickled_factory, arguments, job_id = batch
    return list(starmap(_get_worker_function(pickled_factory, job_id), arguments))


@lru_cache(maxsize=1)
def _get_worker_function(pickled_factory: bytes, _job_id: int) -> Any:
    """Return the factory's function, a new one for each job, since files may have changed."""
    return pickle.loads(pickled_factory)()


def _can_use_workers(item_count: int) -> bool:
    return min(_get_cpu_count(), item_count) > 1


def _select_start_method() -> str | None:
    """Return `fork`, with which a worker repeats no import, if it is safe. None is the default.

    It is safe on Linux in a process with one thread. `threading` misses those of numpy's libraries.
    """
    with suppress(OSError):
        if sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1:
            return multiprocessing.get_start_method(allow_none=True) or "fork"
    return None


def _get_worker_count() -> int:
    return min(_get_cpu_count(), _MAX_WORKERS)


def _get_cpu_count() -> int:
    return os.process_cpu_count() or 1


def _map_in_workers[Item, Result](
    function: Callable[[Item], Result], items: list[Item]
) -> Generator[Any]:
    """Yield None once all `items` are submitted, then the results."""
    owner = _shared_owners[-1] if _shared_owners else _PoolOwner()
    pending: deque[tuple[Future[Result], _ResultQueue[Result]]] = deque()
    try:
        pool = owner.get_pool()
        with chdir(_WORKER_START_DIRECTORY), _block_sigint():
            futures = (pool.submit(function, item) for item in items)
            pending += ((future, _create_result_queue(future)) for future in futures)
        yield None
        while pending:
            error, result = pending.popleft()[1].get()
            if error:
                raise error
            yield result
    except BrokenProcessPool:
        raise UserError(
            "A worker process was killed, perhaps because the machine ran out of memory."
        ) from None
    finally:
        for future, _ in pending:
            future.cancel()
        if owner not in _shared_owners:
            owner.shut_down()


def _create_result_queue[Result](future: Future[Result]) -> _ResultQueue[Result]:
    """Return a queue that receives the `(exception, result)` of `future`.

    Ctrl-C in `future.result()` can leave its lock held, and the pool then hangs.
    """
    result_queue: _ResultQueue[Result] = SimpleQueue()

    def put_outcome(finished: Future[Result]) -> None:
        if not finished.cancelled():
            error = finished.exception()
            result_queue.put((error, None if error else finished.result()))

    future.add_done_callback(put_outcome)
    return result_queue


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT. Workers inherit the signal mask, so Ctrl-C cannot interrupt their startup."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _prepare_worker(cwd: str) -> None:
    os.chdir(cwd)
    gc.freeze()
    gc.set_threshold(*_WORKER_GC_THRESHOLDS)
    gc.enable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent does. A pool's workers would wait forever for a killed parent."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
