"""Real processes that are killed, run out of disk, or meet each other."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w

import regimecl as rcl
from tests.fixtures import make_wider as made
from tests.store.desk import FIRST_NIGHT, PRICES, SETTINGS, Desk

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")]

KILLED = -signal.SIGKILL if os.name == "posix" else None


@pytest.fixture(scope="module")
def victim():
    command = [sys.executable, "-P", Path(__file__).with_name("victim.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def run(desk, *arguments, **harm):
            request = {"arguments": list(map(str, arguments)), "store": str(desk.path), **harm}
            print(json.dumps(request), file=server.stdin, flush=True)
            return int(server.stdout.readline())

        yield run


def served(desk):
    """All that a reader gets, less times and the numbers of nights, which a logged failure shifts."""
    status = desk.store.status()
    assert desk.store.verify() == []
    tables = desk.store.ledger(), desk.store.prices(), desk.store.versions().drop(columns="stored")
    texts = [table.drop(columns=["published_at", "night"], errors="ignore") for table in tables]
    return status["as_of"], status["version"], *(int(pd.util.hash_pandas_object(text).sum()) for text in texts)


def layout(desk):
    """The files, whatever night numbered them."""
    return sorted(
        Path(name).name if name.startswith(("state/", "base/", "checkpoint/")) else name for name in desk.files()
    )


@pytest.fixture
def survives(victim, copy_of_first_night, tmp_path):
    """Cut short a night that trains and prunes. Gives its exit code, and whether it had committed."""
    config = tmp_path / "settings.toml"
    config.write_text("store.keep_versions = 2")
    whole = copy_of_first_night()
    call = "retrain", whole.feed("2009-07-02"), "--config", config
    before = served(whole)
    assert victim(whole, *call) == 0
    after = served(whole)

    def attempt(**harm):
        desk = copy_of_first_night()
        code = victim(desk, *call, **harm)
        left = served(desk)
        assert left in (before, after), harm
        if left == before and (desk.path / "running").read_bytes().strip():
            assert desk.store.status()["outcome"] == "failed", harm
        desk.store.retrain(call[1], config=config)
        assert (served(desk), layout(desk)) == (after, layout(whole)), harm
        return code, left == after

    return attempt


def until_unharmed(attempt):
    return list(itertools.takewhile(lambda result: result != (0, True), map(attempt, itertools.count(1))))


def test_a_night_killed_before_each_change_on_disk(survives):
    results = until_unharmed(lambda point: survives(kill_at=point))
    assert len(results) > 25 and set(results) == {(KILLED, False), (KILLED, True)}


def test_a_night_killed_at_random_moments(survives, victim, desk):
    began = time.monotonic()
    victim(desk, "retrain", desk.feed("2009-07-02"))
    moments = np.random.default_rng(0).uniform(0.01, 1.1, 15) * (time.monotonic() - began)
    assert KILLED in {survives(kill_after=moment)[0] for moment in moments}


def test_a_disk_that_fills_before_each_change(survives):
    results = until_unharmed(lambda point: survives(full_from=point))
    assert len(results) > 10 and set(results) == {(3, False)}


@pytest.mark.parametrize("size", [100, 20_000, 90_000])
def test_a_write_that_fails_half_way(survives, size):
    assert survives(largest_file=size) == (3, False)


def test_the_first_night_killed_before_every_other_change_on_disk(victim, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text(tomli_w.dumps(SETTINGS | {"warmup_years": 0.5}))
    whole = Desk(tmp_path)
    call = "retrain", whole.feed("2007-08-02", PRICES[["SP500"]]), "--config", config
    assert victim(whole, *call) == 0

    def attempt(point):
        desk = Desk(tmp_path / str(point))
        code = victim(desk, *call, kill_at=2 * point)
        with suppress(rcl.DataError):
            assert served(desk) == served(whole)
        desk.store.retrain(*[call[1]] * (not (desk.path / "store.json").exists()), config=config)
        assert (served(desk), layout(desk)) == (served(whole), layout(whole)), point
        return code, True

    results = until_unharmed(attempt)
    assert len(results) > 25


@pytest.mark.parametrize("harm", ["kill_at", "full_from"])
def test_a_migration_cut_short_before_each_change_on_disk(victim, tmp_path, harm):
    def of_release_1(name):
        desk = Desk(tmp_path / name)
        shutil.copytree(Path(__file__).parents[1] / "fixtures/1.0.0/wider/store", desk.path)
        return desk

    whole, feed = of_release_1("whole"), tmp_path / "revised.csv"
    made.REVISED[: made.LATER].to_csv(feed)
    before = served(whole)
    assert victim(whole, "retrain", feed) == 0
    after = served(whole)

    def attempt(point):
        desk = of_release_1(str(point))
        code = victim(desk, "retrain", feed, **{harm: point})
        assert served(desk) in (before, after), point
        desk.store.retrain(feed)
        assert (served(desk), layout(desk)) == (after, layout(whole)), point
        return code, True

    assert len(until_unharmed(attempt)) > 15


def test_a_rollback_killed_before_each_change_on_disk(victim, copy_of_first_night):
    whole = copy_of_first_night()
    before = served(whole)
    target = whole.store.rollback()["version"]
    after = served(whole)
    whole.night("2009-06-11")

    def attempt(point):
        desk = copy_of_first_night()
        code = victim(desk, "rollback", kill_at=point)
        assert served(desk) in (before, after), point
        desk.store.rollback(to=target)
        desk.night("2009-06-11")
        assert served(desk) == served(whole), point
        return code, True

    results = until_unharmed(attempt)
    assert len(results) > 15


def test_of_two_jobs_one_exits_6_and_readers_see_whole_nights(desk, july):
    """The first job is stopped while it holds the store, and then watched until it ends."""
    before, after = (each.published() for each in (desk, july))
    command = [sys.executable, "-m", "regimecl", "retrain", desk.feed("2009-07-02"), "--store", desk.path]
    with subprocess.Popen(command) as first:
        while not (desk.path / "running").read_bytes().strip():
            assert first.poll() is None
            time.sleep(0.01)
        first.send_signal(signal.SIGSTOP)
        try:
            second = subprocess.run(command, capture_output=True, text=True)
            assert desk.store.status()["as_of"] == FIRST_NIGHT
        finally:
            first.send_signal(signal.SIGCONT)
        while first.poll() is None:
            seen = desk.published()
            assert seen.equals(before) or seen.equals(after)
            assert desk.store.status()["damaged"] == []
    assert (first.returncode, second.returncode) == (0, 6) and "another job" in second.stderr
    assert desk.published().equals(after)
