"""What is too slow for a page, and runs as a `Job`. Each takes the callback for its progress last."""

import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import regimecl as rcl
from regimecl.progress import Progress
from regimecl.settings import Settings, load_settings

_OWN_FOLDER = re.compile(re.escape(str(Path(tempfile.gettempdir(), "regimecl-"))) + r"\w+[/\\]\w+[/\\]")


class Upload(NamedTuple):
    name: str
    contents: bytes


class Inputs(NamedTuple):
    prices: pd.DataFrame
    settings: Settings
    implied: Sequence[Upload] = ()
    events: Sequence[Upload] = ()
    """At most one."""


def forecast(inputs: Inputs, _: Progress) -> tuple[pd.DataFrame, list[str]]:
    """With its notices."""
    logging.getLogger("regimecl").addHandler(logged := BufferingHandler(sys.maxsize))
    with _with_series(inputs) as settings:
        return rcl.forecast(inputs.prices, config=settings), [record.getMessage() for record in logged.buffer]


def backtest(inputs: Inputs, out: Path, progress: Progress) -> None:
    with _with_series(inputs) as settings:
        run = rcl.backtest(inputs.prices, config=settings, progress=progress)
    progress("testing and saving", 0)
    run.save(out)


def ledger_tests(store: Path, _: Progress) -> object:
    """The validation tests of a store's whole ledger, which the server then never has to hold."""
    from regimecl.views.ledger import ledger_run

    if hasattr(os, "nice"):
        os.nice(5)  # the morning's first pages come first
    return ledger_run(rcl.Store(store))._validation


@contextmanager
def on_disk(*uploads: Upload) -> Iterator[list[str]]:
    """The paths of copies. Each has a folder of its own, and as much of its name as is safe, which names its series."""
    with tempfile.TemporaryDirectory(prefix="regimecl-") as folder:
        paths = [
            Path(tempfile.mkdtemp(dir=folder), re.sub(r"[^\w.,()^=+ -]|^\.*$|^\.", "_", name[-60:]))
            for name, _ in uploads
        ]
        for path, upload in zip(paths, uploads, strict=True):
            path.write_bytes(upload.contents)
        yield list(map(str, paths))


def without_folders(message: object) -> str:
    """With each copy of `on_disk` under its name alone."""
    return _OWN_FOLDER.sub("", str(message))


@contextmanager
def _with_series(inputs: Inputs) -> Iterator[Settings]:
    with on_disk(*inputs.implied) as implied, on_disk(*inputs.events) as events:
        yield load_settings(inputs.settings, data={"implied": implied or None, "events": next(iter(events), None)})
