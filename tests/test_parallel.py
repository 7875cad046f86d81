import concurrent.futures.process
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import pytest

from allowminer import parallel
from allowminer.parallel import parallel_map
from tests.transcripts import write_session

PRELUDE = """
import multiprocessing, os, signal, sys, time
from allowminer import parallel
from allowminer.errors import UserError

def get_pid(_):
    return os.getpid()

def kill_self(_):
    os.kill(os.getpid(), signal.SIGKILL)

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    multiprocessing.set_start_method(sys.argv[1])
    parallel._get_cpu_count = lambda: 2
"""
requires_signals = pytest.mark.skipif(os.name != "posix", reason="sends signals")


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_get_cpu_count", lambda: 2)


@pytest.fixture(params=multiprocessing.get_all_start_methods())
def spawn(request, tmp_path):
    """Return a function that runs a script in a new process group, under each start method."""

    def spawn_script(*lines):
        script = tmp_path / "program.py"
        script.write_text(PRELUDE + "".join(f"    {line}\n" for line in lines))
        return subprocess.Popen(
            [sys.executable, "-u", script, request.param],
            env={**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    return spawn_script


@pytest.mark.parametrize("use_workers", [False, True])
def test_results_are_in_order_and_errors_propagate(use_workers):
    assert list(parallel_map(abs, range(0, -50, -1), use_workers=use_workers)) == list(range(50))
    assert list(parallel_map(abs, [], use_workers=use_workers)) == []
    with pytest.raises(ValueError, match="invalid literal"):
        list(parallel_map(int, ["1", "x"], use_workers=use_workers))
    assert multiprocessing.active_children() == []


@pytest.mark.parametrize(("cpu_count", "use_workers"), [(2, False), (1, True)])
def test_small_jobs_and_single_cores_stay_in_process(monkeypatch, cpu_count, use_workers):
    monkeypatch.setattr(parallel, "_get_cpu_count", lambda: cpu_count)
    assert set(parallel_map(lambda _: os.getpid(), range(4), use_workers=use_workers)) == {
        os.getpid()
    }


def test_a_machine_without_semaphores_stays_in_process(monkeypatch):
    def refuse(*_, **__):
        raise OSError("Function not implemented")

    monkeypatch.setattr(concurrent.futures.process, "ProcessPoolExecutor", refuse)
    assert list(parallel_map(abs, [-1, -2], use_workers=True)) == [1, 2]


def test_work_starts_before_the_first_result_is_requested(tmp_path):
    results = parallel_map(os.mkdir, [tmp_path / "a", tmp_path / "b"], use_workers=True)
    deadline = time.monotonic() + 30
    while not (tmp_path / "b").exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    results.close()


def test_closing_cancels_pending_items():
    parallel_map(time.sleep, [0.05] * 10_000, use_workers=True).close()
    assert multiprocessing.active_children() == []


def test_multiprocessing_is_imported_only_when_needed():
    code = "import sys, allowminer.history.loader\n"
    code += "sys.exit('multiprocessing' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent.parent, check=True)


def test_transcripts_are_read_under_every_start_method(spawn, home):
    paths = [str(write_session(home, "/p", ["ls", "make"])) for _ in range(3)]
    process = spawn(
        "from allowminer.claude_code.transcripts import batches",
        "from allowminer.history import loader",
        "batches._MIN_PARALLEL_BYTES = batches._BATCH_BYTES = 1",
        f"print(len(loader.load_history('/p', {paths}).calls))",
        "print(os.getpid() in parallel.parallel_map(get_pid, range(4), use_workers=True))",
    )
    assert process.communicate(timeout=60) == ("6\nFalse\n", "")


@requires_signals
def test_a_killed_worker_is_a_user_error(spawn):
    process = spawn(
        "try: list(parallel.parallel_map(kill_self, range(4), use_workers=True))",
        "except UserError as error: print(error)",
    )
    message = "A worker process was killed, perhaps because the machine ran out of memory.\n"
    assert process.communicate(timeout=60) == (message, "")


@requires_signals
@pytest.mark.parametrize("delay", [0, 0.3])
def test_ctrl_c_is_quiet_while_workers_start_or_work(spawn, delay):
    process = spawn(
        "waits = [0.05] * 5000",
        "try: results = parallel.parallel_map(time.sleep, waits, use_workers=True); "
        "print('go'); list(results)",
        "except KeyboardInterrupt: results.close(); print('interrupted')",
    )
    assert process.stdout.readline() == "go\n"
    time.sleep(delay)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60) == ("interrupted\n", "")


def test_waiting_for_results_takes_no_lock_that_ctrl_c_could_leave_held(monkeypatch):
    results = parallel_map(time.sleep, [0.01] * 20, use_workers=True)
    enter, thread_ids = threading.Condition.__enter__, set()
    monkeypatch.setattr(
        threading.Condition,
        "__enter__",
        lambda lock: thread_ids.add(threading.get_ident()) or enter(lock),
    )
    assert list(results) == [None] * 20
    assert thread_ids and threading.get_ident() not in thread_ids


@requires_signals
def test_workers_do_not_outlive_a_killed_parent(spawn):
    process = spawn(
        "results = parallel.parallel_map(time.sleep, [0, 90, 90], use_workers=True)",
        "next(results)",
        "kill_self(0)",
    )
    process.communicate(timeout=60)  # The pipes stay open for as long as a worker lives.
    assert process.returncode == -signal.SIGKILL


def test_maps_share_workers_until_the_context_ends(spawn):
    process = spawn(
        "get_pids = lambda: set(parallel.parallel_map(get_pid, range(9), use_workers=True))",
        "with parallel.share_workers(): print(len(get_pids() | get_pids() | get_pids()) <= 2)",
        "print(multiprocessing.active_children())",
    )
    assert process.communicate(timeout=60) == ("True\n[]\n", "")


def test_a_failed_map_does_not_cancel_another_on_the_shared_workers():
    with parallel.share_workers():
        outer_results = parallel_map(abs, range(20), use_workers=True)
        with pytest.raises(ValueError, match="invalid literal"):
            list(parallel_map(int, ["x", *"123"], use_workers=True))
        assert list(outer_results) == list(range(20))


def create_file_reader(path):
    """Return a function that returns the content that `path` has now."""
    return path.read_text().strip


@pytest.mark.parametrize("is_expensive", [False, True])
def test_a_later_job_on_the_shared_workers_sees_changed_files(tmp_path, is_expensive):
    path = tmp_path / "settings.json"
    jobs = [(partial(create_file_reader, path), [()] * 400)]
    with parallel.share_workers():
        for content in ("before", "after"):
            path.write_text(content)
            batches = parallel.starmap_batches(jobs, is_expensive=is_expensive)
            assert {result for batch in batches for result in batch} == {content}


def test_only_a_large_job_is_split_into_batches():
    jobs = [(partial(partial, abs), [(-1,)] * size) for size in (150, 0, 700)]
    assert list(map(len, parallel.starmap_batches(jobs))) == [150, *[100] * 7]


def test_a_process_with_threads_is_not_forked():
    stop_event = threading.Event()
    threading.Thread(target=stop_event.wait).start()
    try:
        assert parallel._select_start_method() is None
    finally:
        stop_event.set()
