"""Real processes that are killed, run out of disk, or meet each other."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w

import regimecl as rcl
from tests.fixtures import make_wider as made
from tests.store.desk import FIRST_NIGHT, PRICES, REPLAY, SETTINGS, Desk

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")]

KILLED = -signal.SIGKILL if os.name == "posix" else None


@pytest.fixture(scope="module")
def victim():
    command, root = [sys.executable, "-m", "tests.store.victim"], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout.readline() == "ready\n"  # or its start would count as a command's time

        def run(desk, *arguments, **harm):
            request = {"arguments": list(map(str, arguments)), "store": str(desk.path), **harm}
            print(json.dumps(request), file=server.stdin, flush=True)
            return int(server.stdout.readline())

        yield run


def served(desk):
    """All that a reader gets, if anything, less times and the numbers of nights, which a logged failure shifts."""
    try:
        status = desk.store.status()
    except rcl.DataError as error:
        assert re.search("has ended yet|is not a|store.json", str(error))
        return None
    if status["as_of"] is None:
        return None
    assert desk.store.verify() == []
    store = desk.store
    tables = store.ledger(), store.prices(), store.versions().drop(columns="stored"), store.crisis_losses()
    texts = [table.drop(columns=["published_at", "night"], errors="ignore") for table in tables]
    return status["as_of"], status["version"], *(int(pd.util.hash_pandas_object(text).sum()) for text in texts)


def layout(desk):
    """The files, whatever night numbered them."""
    return sorted(Path(name).name if name.startswith(("state/", "base/")) else name for name in desk.files())


class Trial:
    """One command on fresh copies of a store. After any harm, `recover` must bring a copy level with a whole twin."""

    def __init__(self, victim, fresh, call, recover):
        self.victim, self.fresh, self.call, self.recover = victim, fresh, call, recover
        twin = fresh()
        self.before, began = served(twin), time.monotonic()
        assert victim(twin, *call) == 0
        self.seconds, self.after = time.monotonic() - began, served(twin)
        recover(twin)
        self.recovered, self.seen = (served(twin), layout(twin)), {}

    def __call__(self, **harm):
        """The exit code, and whether the command had committed."""
        desk = self.fresh()
        code = self.victim(desk, *self.call, **harm)
        remains = frozenset(item for item in desk.files().items() if item[0] not in ("running", "store.sqlite-shm"))
        if remains not in self.seen:
            self.seen[remains] = self.check(desk, harm)
        elif not self.seen[remains]:
            self.check_status(desk, harm)
        shutil.rmtree(desk.path, ignore_errors=True)
        return code, self.seen[remains]

    def check(self, desk, harm):
        """Most kills come while a command computes, and leave the very same bytes. Those are recovered from once."""
        left = served(desk)
        assert left in (self.before, self.after), harm
        if left != self.after:
            self.check_status(desk, harm)
        self.recover(desk)
        assert (served(desk), layout(desk)) == self.recovered, harm
        return left == self.after

    def check_status(self, desk, harm):
        if self.before and (marks := desk.path / "running").exists() and marks.read_bytes().strip():
            assert desk.store.status()["outcome"] == "failed", harm

    def at_each_change(self, harm, step=1):
        results = (self(**{harm: point}) for point in itertools.count(step, step))
        return list(itertools.takewhile(lambda result: result != (0, True), results))


@pytest.fixture
def night(victim, copy_of_first_night, tmp_path):
    """It trains and prunes."""
    config, feed = tmp_path / "settings.toml", Desk(tmp_path).feed("2009-07-02")
    config.write_text("store.keep_versions = 2")
    call = "retrain", feed, *REPLAY, "--config", config
    return Trial(victim, copy_of_first_night, call, lambda desk: desk.store.retrain(feed, config=config, until="2019"))


@pytest.fixture
def first_call(victim, tmp_path_factory, tmp_path):
    """Once it has made a store, a bare call goes on with it."""
    config, feed = tmp_path / "settings.toml", Desk(tmp_path).feed("2007-08-02", PRICES[["SP500"]])
    config.write_text(tomli_w.dumps(SETTINGS | {"warmup_years": 0.5}))

    def recover(desk):
        desk.store.retrain(*[feed] * (not (desk.path / "store.json").exists()), config=config, until="2019")

    return Trial(
        victim, lambda: Desk(tmp_path_factory.mktemp("new")), ("retrain", feed, *REPLAY, "--config", config), recover
    )


@pytest.fixture
def migration(victim, tmp_path_factory, tmp_path):
    def of_release_1():
        desk = Desk(tmp_path_factory.mktemp("old"))
        shutil.copytree(Path(__file__).parents[1] / "fixtures/1.0.0/wider/store", desk.path)
        return desk

    feed = Desk(tmp_path).feed(made.LATER, made.REVISED)
    return Trial(victim, of_release_1, ("retrain", feed, *REPLAY), lambda desk: desk.store.retrain(feed, until="2019"))


@pytest.fixture
def rollback(victim, copy_of_first_night, first_night):
    def recover(desk):
        desk.store.rollback(to=first_night.store.status()["version"] - 1)
        desk.night("2009-06-11")

    return Trial(victim, copy_of_first_night, ("rollback",), recover)


@pytest.mark.parametrize("command", ["first_call", "night", "rollback", "migration"])
def test_kills_at_random_moments(request, command):
    """REGIMECL_KILLS sets how many there are of each. A command that ends before its moment does not count."""
    trial, random, wanted = request.getfixturevalue(command), np.random.default_rng(0), os.getenv("REGIMECL_KILLS", "4")
    results = (trial(kill_after=random.uniform(0.001, 1.05) * trial.seconds) for _ in itertools.count())
    committed = []
    while len(committed) < int(wanted):
        code, done = next(results)
        assert code in (KILLED, 0)
        committed += [done] * (code == KILLED)
    print(f"{command}: {len(committed)} kills, {sum(committed)} after the commit, {len(trial.seen)} different remains")


def test_a_night_killed_before_each_change_on_disk(night):
    results = night.at_each_change("kill_at")
    assert len(results) > 25 and set(results) == {(KILLED, False), (KILLED, True)}


def test_a_disk_that_fills_before_each_change(night):
    results = night.at_each_change("full_from")
    assert len(results) > 10 and set(results) == {(3, False)}


@pytest.mark.parametrize("size", [100, 20_000, 90_000])
def test_a_write_that_fails_half_way(night, size):
    assert night(largest_file=size) == (3, False)


def test_the_first_night_killed_before_every_other_change_on_disk(first_call):
    assert len(first_call.at_each_change("kill_at", step=2)) > 25


@pytest.mark.parametrize("harm", ["kill_at", "full_from"])
def test_a_migration_cut_short_before_each_change_on_disk(migration, harm):
    assert len(migration.at_each_change(harm)) > 15


@pytest.mark.parametrize("harm", ["kill_at", "full_from"])
def test_a_migration_from_format_2_cut_short_before_each_change_on_disk(victim, tmp_path_factory, harm):
    def of_release_2():
        desk = Desk(tmp_path_factory.mktemp("old"))
        shutil.copytree(Path(__file__).parents[1] / "fixtures/2.0.0/store", desk.path)
        return desk

    call = "retrain", "--until", "2000"  # which migrates, and walks no day
    trial = Trial(victim, of_release_2, call, lambda desk: desk.store.retrain(until="2000"))
    assert len(trial.at_each_change(harm)) > 3


def test_a_rollback_killed_before_each_change_on_disk(rollback):
    assert len(rollback.at_each_change("kill_at")) > 15


def test_of_two_jobs_one_exits_6_and_readers_see_whole_nights(desk, july):
    """The first job is stopped while it holds the store, and then watched until it ends."""
    before, after = (each.published() for each in (desk, july))
    command = [sys.executable, "-m", "regimecl", "retrain", desk.feed("2009-07-02"), "--store", desk.path, *REPLAY]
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
