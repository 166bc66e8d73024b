"""Runs commands in processes that are cut short. Each is forked from this one, which has done the slow imports.

A request is a line of JSON on standard input; the answer is the exit code, negative for a signal.
"""

import errno
import gc
import itertools
import json
import os
import resource
import signal
import sys
import tempfile
import threading
from pathlib import Path

import torch

import regimecl.store.nightly.reproduction  # noqa: F401
from regimecl.cli.app import main
from regimecl.store.database.connection import Database
from tests.store.desk import SETTINGS, Desk

CHANGES = ("commit", "os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.utime", "shutil.rmtree")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def before_change(number, store, act, onward=False):
    """Call `act` just before the store's `number`th change on disk, and if `onward` before each later one."""
    count = itertools.count(1)

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        # rmtree names entries relative to their directory.
        if (writes or event in CHANGES) and (store in str(arguments[0]) or not os.path.isabs(str(arguments[0]))):  # noqa: PTH117
            place = next(count)
            if place == number or (onward and place > number):
                act(event, arguments)

    def before_commit(db, commit=Database.commit):
        hook("commit", [store])
        commit(db)
        hook("commit", [store])

    Database.commit = before_commit  # SQLite writes in C, which no audit sees
    sys.addaudithook(hook)


def no_space(event, arguments):
    if event in ("open", "os.mkdir") and not os.path.exists(arguments[0]):  # noqa: PTH110
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def run(arguments, store, kill_at=None, kill_after=None, full_from=None, largest_file=None):
    if kill_at:
        before_change(kill_at, store, lambda *_: die())
    if kill_after:
        threading.Timer(kill_after, die).start()
    if full_from:
        before_change(full_from, store, no_space, onward=True)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv = ["regimecl", *arguments, "--store", store]
    try:
        main()
    except SystemExit as stop:
        return stop.code or 0


def warm_up():
    """A store's first nights do the imports and build the schemas that are put off until they are needed."""
    with tempfile.TemporaryDirectory() as folder:
        for day in ("2007-06-29", "2007-07-02"):
            Desk(Path(folder)).night(day, config=SETTINGS | {"warmup_years": 0.4})


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)  # a forked child would wait for ever on OpenMP's threads
    warm_up()
    gc.freeze()  # or each child's first collection would copy every page
    print("ready", flush=True)
    for line in sys.stdin:
        child = os.fork()
        if not child:
            code = 1
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                os.dup2(1, 2)
                code = run(**json.loads(line))
            finally:
                os._exit(code)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
