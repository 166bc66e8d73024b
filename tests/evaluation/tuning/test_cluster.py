"""A sweep gives the same figures wherever it runs."""

import pandas as pd
import pytest

from tests import test_parallel
from tests.evaluation.tuning.small import reference_sweep, small_sweep
from tests.test_parallel import cluster, loopback  # noqa: F401

pytestmark = pytest.mark.slow

# An audit hook runs before the call that it reports, so a node is stopped before it aims anywhere but loopback.
GUARD = """
import sys
def stay_on_loopback(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        with open({log!r}, "a") as log:
            print(event, host, file=log)
        raise OSError("only loopback is allowed")
sys.addaudithook(stay_on_loopback)
"""


@pytest.fixture
def guarded_cluster(request, monkeypatch, tmp_path):
    log = tmp_path / "addresses.txt"
    log.touch()
    monkeypatch.setattr(test_parallel, "NODE", GUARD.format(log=str(log)) + test_parallel.NODE)
    nodes = request.getfixturevalue("cluster")
    monkeypatch.setattr("regimecl.parallel.CONNECT_SECONDS", 60.0)
    yield nodes
    assert not log.read_text()


def assert_as_in_one_process(sweep):
    pd.testing.assert_frame_equal(sweep.trials, reference_sweep().trials, check_exact=True)
    assert sweep.best == reference_sweep().best


def test_on_local_cores(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    assert_as_in_one_process(small_sweep({"tune": {"stack": 5}}))


def test_on_a_cluster_and_again_when_a_worker_is_killed_midway(guarded_cluster, tmp_path):
    assert_as_in_one_process(small_sweep({"tune": {"stack": 3}}, scheduler=guarded_cluster.address))
    victim, killed_at = guarded_cluster.workers[0], []

    def kill_a_worker(_, done):
        if done and not killed_at:
            victim.kill()
            killed_at.append(done)

    options = {"scheduler": guarded_cluster.address, "progress": kill_a_worker, "out": tmp_path / "sweep"}
    assert_as_in_one_process(small_sweep({"tune": {"stack": 1}}, **options))
    assert killed_at == [0.1]
    assert victim.wait() != 0
