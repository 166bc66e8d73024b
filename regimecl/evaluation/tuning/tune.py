"""The public `tune`, and the folder that it leaves."""

from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from regimecl.display import backend
from regimecl.evaluation.tuning.sweep import Sweep, run_sweep
from regimecl.io.atomic import PathLike
from regimecl.io.spreadsheet import csv_bytes
from regimecl.progress import Progress, silent
from regimecl.settings import Config, load_settings
from regimecl.settings.dates import DateLike

BEST, TRIALS, CANDIDATES, REPORT = "best.toml", "trials.csv", "candidates.csv", "report.html"


def tune(
    prices: Any = None,
    method: str | None = None,
    *,
    until: DateLike = None,
    out: PathLike | None = None,
    lead: str | None = None,
    seed: int | None = None,
    scheduler: str | None = None,
    base: PathLike | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> Sweep:
    """Sweep the settings of `method` (the champion by default) on `prices` (the sample by default) up to `until`.

    The table `[tune]` of the settings says what is tried.

    Args:
        prices: Anything that `read_prices` takes or gives; the sample by default.
        method: The method to tune.
        until: The last day that chooses the settings, so only later days can test them.
        out: A folder for the results. The trials that it already holds are not run again.
        lead: The asset that regimes are read from; by default the first of the oldest.
        seed: Determines every random choice.
        scheduler: The address of a Dask scheduler; local cores by default.
        base: What the methods start from: `default`, `none` or a folder that `pretrain` wrote.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        progress: Called with a stage's name and the fraction of it that is done.

    Returns:
        A `Sweep`. Its losses are QLIKE as ratios to fine-tuning's, so lower is better.

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> grid = {"ewc.strength": [0.3, 3.0]}
        >>> sweep = rcl.tune(prices, "ewc", until="1992", config={"tune": {"grid": grid, "seeds": 1}})
        >>> rcl.Forecaster(config=sweep.best).method
        'ewc'
    """
    settings = load_settings(config, until=until, lead=lead, seed=seed, base=base, scheduler=scheduler)
    if method is not None:
        settings = load_settings(settings, methods=[method, *settings.methods[1:]])
    sweep, journal = run_sweep(prices, settings, out, progress or silent)
    journal.record({}, partial(_write, sweep))
    return sweep


def _write(sweep: Sweep, draft: Path) -> None:
    (draft / BEST).write_text(tomli_w.dumps(sweep.best), encoding="utf-8")
    (draft / TRIALS).write_bytes(csv_bytes(sweep.trials))
    (draft / CANDIDATES).write_bytes(csv_bytes(sweep.candidates))
    backend().write_report(sweep, draft / REPORT)
