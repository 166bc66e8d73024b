import asyncio
import gc
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from regimecl import parallel
from regimecl.errors import DataError, RegimeclError, SettingsError, SourceError
from regimecl.parallel import as_completed

ROOT = Path(__file__).parents[1]

# Dask learns the machine's address by aiming a socket at a public one, so every node is told the answer instead.
NODE = """
import asyncio, sys, distributed, distributed.utils
distributed.utils._get_ip = lambda *_, **__: "127.0.0.1"
async def serve():
    local = dict(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0")
    node = distributed.Worker(sys.argv[1], nthreads=1, **local) if sys.argv[1:] else distributed.Scheduler(**local)
    async with node:
        print(node.address, flush=True)
        await node.finished()
asyncio.run(serve())
"""


def in_order(*arguments, **options):
    return [result for _, result in sorted(as_completed(*arguments, **options))]


def square(number):
    if number < 0:
        raise DataError("negative")
    time.sleep(0.1)
    return number**2


def threads(_):
    np.ones((2, 2)) @ np.ones((2, 2))
    return os.getpid(), {pool["num_threads"] for pool in threadpool_info()}


def die_in_a_worker(job):
    parent, number = job
    if number == 2 and os.getpid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)


@pytest.fixture
def loopback(monkeypatch):
    monkeypatch.setattr("distributed.utils._get_ip", lambda *_, **__: "127.0.0.1")
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 3.0)


@pytest.fixture
def silent_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def cluster(loopback):
    started = []

    def start(*arguments):
        started.append(subprocess.Popen([sys.executable, "-c", NODE, *arguments], stdout=subprocess.PIPE, cwd=ROOT))
        return started[-1].stdout.readline().decode().strip()

    try:
        address = start()
        assert start(address)
        assert start(address)
        yield SimpleNamespace(address=address, scheduler=started[0], workers=started[1:])
    finally:
        for process in started:
            process.kill()
            process.communicate()


def test_small_work_stays_in_this_process_on_one_thread():
    assert in_order(threads, [0, 1], in_process=True) == [(os.getpid(), {1})] * 2
    assert in_order(square, []) == []


def test_started_jobs_keep_their_order_and_leave_no_file_however_they_end(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with parallel.started(square, [3, 2]) as results:
        assert results() == [9, 4]
    with pytest.raises(DataError, match="negative"), parallel.started(square, [2, -1]) as results:
        results()
    assert not list(tmp_path.glob("tmp*"))


def test_local_workers_keep_the_order_use_one_thread_and_pass_errors_on(two_cores):
    assert in_order(square, [3, 1, 2, 5]) == [9, 1, 4, 25]
    for process, counts in in_order(threads, [0, 1]):
        assert process != os.getpid()
        assert counts == {1}
    with pytest.raises(DataError, match="negative"):
        in_order(square, [1, -1])


def test_a_killed_local_worker_is_an_error_whose_fix_works(monkeypatch):
    jobs = [(os.getpid(), number) for number in range(5)]
    with monkeypatch.context() as patch:
        patch.setattr("joblib.cpu_count", lambda: 2)
        with pytest.raises(RegimeclError, match=r"killed.*memory.*LOKY_MAX_CPU_COUNT=1"):
            in_order(die_in_a_worker, jobs)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert in_order(die_in_a_worker, jobs) == list(range(5))
    assert parallel.spare_cores() == 0


@pytest.mark.slow
def test_local_workers_do_not_outlive_a_killed_parent():
    script = """
import time, joblib
from regimecl.parallel import as_completed
joblib.cpu_count = lambda: 2
for _ in as_completed(time.sleep, [0, 60, 60]):
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        parent.kill()
        parent.communicate(timeout=30)  # the pipe closes only when the workers have gone too
    assert parent.returncode == -signal.SIGKILL


def test_without_dask_the_extra_is_named(monkeypatch, silent_port):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SettingsError, match=r"regimecl\[cluster\]"):
        in_order(square, [1], silent_port)


@pytest.mark.slow
def test_a_bad_address_is_named(loopback, silent_port):
    with pytest.raises(SourceError, match=f"no Dask scheduler answers at tcp://{silent_port}"):
        in_order(square, [1], f"tcp://{silent_port}")
    with pytest.raises(SettingsError, match="tcp://HOST:PORT"):
        in_order(square, [1], f"pigeon://{silent_port}")


@pytest.mark.slow
def test_a_cluster_survives_a_killed_worker(cluster):
    with pytest.raises(DataError, match="negative"):
        in_order(square, [1, -1], cluster.address)
    done = []
    for result in as_completed(square, range(30), cluster.address):
        done.append(result)
        if len(done) == 3:
            time.sleep(0.5)  # so that finished results are lost with it, as well as running jobs
            cluster.workers[0].kill()
    assert sorted(done) == [(number, number**2) for number in range(30)]


@pytest.mark.slow
def test_waiting_on_a_cluster_holds_memory_in_proportion_to_the_jobs(cluster):
    jobs = 100
    results = as_completed(square, range(jobs), cluster.address)
    for _ in range(jobs // 2):
        next(results)
    gc.collect()
    waiting = [task for task in gc.get_objects() if type(task) is asyncio.Task and not task.done()]
    assert len(list(results)) == jobs // 2
    assert len(waiting) <= jobs


@pytest.mark.slow
@pytest.mark.parametrize(("lost", "cause"), [("workers", "has no workers"), ("scheduler", "lost the Dask scheduler")])
def test_a_lost_cluster_is_an_error_and_not_a_hang(cluster, monkeypatch, lost, cause):
    monkeypatch.setattr(parallel, "NO_WORKER_SECONDS", 2.0)
    results = as_completed(square, range(100), cluster.address)
    next(results)
    time.sleep(0.5)
    for process in cluster.workers if lost == "workers" else [cluster.scheduler]:
        process.kill()
    with pytest.raises(SourceError, match=cause):
        list(results)


@pytest.mark.slow
def test_challengers_give_the_same_figures_wherever_they_are_fitted(cluster, two_cores, monkeypatch):
    from regimecl.data.panel import Panel
    from regimecl.evaluation.challengers import forecasts as walk
    from regimecl.settings import load_settings
    from tests.markets import closes, long_prices

    panel = Panel.of(long_prices(closes(start="2000")))

    def forecasts(**config):
        walked = walk.walk_challengers(panel, load_settings(challengers="gjr-fhs,har", **config))
        return pd.concat(challenger.forecasts for challenger in walked.values())

    here = forecasts()
    pd.testing.assert_frame_equal(forecasts(scheduler=cluster.address), here, check_exact=True)
    monkeypatch.setattr(walk, "PARALLEL_FROM", 0)
    pd.testing.assert_frame_equal(forecasts(), here, check_exact=True)
