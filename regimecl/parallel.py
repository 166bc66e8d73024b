"""A map over independent jobs: on local cores, or on an existing Dask scheduler."""

import contextlib
import os
import pickle
import queue
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from regimecl.errors import RegimeclError, SettingsError, SourceError

Job = TypeVar("Job")
Result = TypeVar("Result")

CONNECT_SECONDS = 10.0
QUIET_SECONDS = 5.0
"""How long a cluster may finish nothing before it is asked whether it has workers."""
NO_WORKER_SECONDS = 60.0
"""How long a cluster may be without any worker before the map gives up."""


def as_completed(
    function: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str | None = None, in_process: bool = False
) -> Iterator[tuple[int, Result]]:
    """Yield `(index, function(jobs[index]))` as each job finishes. An error in a job is raised here.

    Jobs run on the Dask `scheduler` if there is one, else on local cores, or in this process when `in_process` says
    that starting workers would not pay. Numerical libraries get one thread a job, so results do not depend on where
    they ran. `function` must be importable and free of side effects, as a lost job is run again.
    """
    if jobs and scheduler is not None:
        return _on_cluster(function, jobs, scheduler)
    workers = 1 if in_process else min(1 + spare_cores(), len(jobs))
    if workers <= 1:
        return (_run(function, index, job) for index, job in enumerate(jobs))
    return _on_cores(function, jobs, workers)


def spare_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count()) - 1


@contextlib.contextmanager
def started(function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Callable[[], list[Result]]]:
    """Start `jobs` on local cores, while the caller does work of its own. Gives what waits for their results."""
    if not jobs:
        yield list
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        running = _on_cores(partial(_filed, function, folder), jobs, workers=len(jobs) + 1)
        yield lambda: [_read(file) for _, file in sorted(running)]


def _filed(function: Callable[[Job], Result], folder: str, job: Job) -> Path:
    """The file that holds a job's result. Through a pipe, a backtest's tables would take over a second."""
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        pickle.dump(function(job), file, pickle.HIGHEST_PROTOCOL)
    return Path(file.name)


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def _run(function: Callable[[Job], Result], index: int, job: Job) -> tuple[int, Result]:
    with _thread_pools(len(sys.modules)).limit(limits=1):
        return index, function(job)


@lru_cache(1)
def _thread_pools(_modules: int) -> ThreadpoolController:
    """Finding them costs as much as a small job, so that is done again only after an import."""
    return ThreadpoolController()


def _run_parcel(parcel: bytes) -> tuple[int, Any]:
    """Only a worker opens a job. A scheduler that did would import its libraries, and answer nobody meanwhile."""
    return _run(*pickle.loads(parcel))


def _on_cores(function: Callable[[Job], Result], jobs: Sequence[Job], workers: int) -> Iterator[tuple[int, Result]]:
    from joblib import Parallel, delayed, parallel_config

    # After an error of the caller's, joblib would add that it has cancelled the jobs.
    warnings.filterwarnings("ignore", r"\d+ tasks ", module="joblib")
    # Idle workers leave soon, to give their memory back to whatever comes next.
    with parallel_config(
        "loky", inner_max_num_threads=1, idle_worker_timeout=5, initializer=_exit_with, initargs=(os.getpid(),)
    ):
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    return _collected(pool(delayed(_run)(function, index, job) for index, job in enumerate(jobs)))


def _collected(running: Iterator[tuple[int, Result]]) -> Iterator[tuple[int, Result]]:
    try:
        yield from running
    except BrokenExecutor as error:
        raise RegimeclError(
            "a worker process was killed, most likely for lack of memory; "
            "set the environment variable LOKY_MAX_CPU_COUNT=1 to run without workers"
        ) from error


def _exit_with(parent: int) -> None:
    """Keep a worker from outliving a parent that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_cluster(function: Callable[[Job], Result], jobs: Sequence[Job], address: str) -> Iterator[tuple[int, Result]]:
    with _connect(address) as client:
        import cloudpickle
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            # Not `distributed.wait`: each call of it leaves a coroutine behind for every job that is pending.
            done: queue.SimpleQueue[Any] = queue.SimpleQueue()
            for index, job in enumerate(jobs):
                # Jobs travel inside their tasks, not scattered, so the scheduler can rerun those of a lost worker.
                parcel = cloudpickle.dumps((function, index, job))
                client.submit(_run_parcel, parcel, pure=False).add_done_callback(done.put)
            for _ in jobs:
                yield _next_result(client, done, address)
        except KilledWorker:
            raise SourceError(f"a job killed several workers of {address} in turn; give them more memory") from None
        except (CancelledError, CommClosedError):
            raise SourceError(f"lost the Dask scheduler at {address}; restart it and run again") from None


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise SettingsError('scheduler: Dask is not installed; run `pip install "regimecl[cluster]"`') from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise SourceError(
            f"no Dask scheduler answers at {address}; start one, or leave out `scheduler` to use local cores"
        ) from None
    except (ValueError, TypeError) as error:
        raise SettingsError(f"scheduler: cannot use {address!r} ({error}); write it as tcp://HOST:PORT") from None


def _next_result(client: Any, done: queue.SimpleQueue[Any], address: str) -> Any:
    """Dask would wait for ever on a cluster without workers. One that is scaling up is given some time."""
    from distributed.exceptions import WorkerStartTimeoutError

    while True:
        with contextlib.suppress(queue.Empty):
            ready = done.get(timeout=QUIET_SECONDS)
            try:
                return ready.result(timeout=NO_WORKER_SECONDS)
            except TimeoutError:  # the job's own, or its result went down with a worker and is pending again
                if ready.status == "error":
                    raise
                done.put(ready)
        try:
            if not client.nthreads():
                client.wait_for_workers(1, NO_WORKER_SECONDS)
        except WorkerStartTimeoutError:
            raise SourceError(f"the Dask scheduler at {address} has no workers; start some") from None
        except OSError as error:
            raise CancelledError from error
