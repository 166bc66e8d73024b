"""Choose the champion's settings by walking forward on the prices up to a day, and on none after it."""

import datetime as dt
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w

from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.readers.sources import as_prices
from regimecl.display import backend
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.backtesting.periods import output_start
from regimecl.evaluation.tuning.candidates import candidates_of
from regimecl.evaluation.tuning.journal import Journal
from regimecl.evaluation.tuning.ranking import ranked, scored, verdict
from regimecl.evaluation.tuning.sweep import Sweep
from regimecl.evaluation.tuning.trials import MEASURES, Course, score_trials
from regimecl.io.atomic import PathLike
from regimecl.io.dtypes import TEXT
from regimecl.io.spreadsheet import csv_bytes
from regimecl.model.forecasting.model_spec import ModelSpec
from regimecl.parallel import as_completed
from regimecl.progress import Progress, silent
from regimecl.schema import nested
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike
from regimecl.settings.forecast import headline_horizon
from regimecl.settings.section import merged

BEST = "best.toml"
REPORT = "report.html"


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
    if settings.until is None:
        raise SettingsError("until: give the last day to tune on, so that later days are left to test the result")
    settings.method_specs()
    candidates = candidates_of(settings)
    prices = as_prices(prices, settings)
    course = Course(
        prices, read_covariates(settings, prices), _first_day(settings, Panel.of(prices)), ModelSpec.new(settings)
    )
    journal = Journal(out, settings, course)
    labels = []
    variants = []
    for candidate in candidates:
        for own_seed in range(candidate.learning.seed, candidate.learning.seed + settings.tune.seeds):
            labels.append({"candidate": candidate.name, **candidate.values, "seed": own_seed})
            variants.append(candidate.learning.model_dump() | {"method": candidate.method, "seed": own_seed})
    keys = list(map(journal.key, variants))
    _run(dict(zip(keys, variants, strict=True)), settings, course, journal, progress or silent)

    measures = pd.DataFrame(map(journal.scores.get, keys), columns=MEASURES, dtype=float)
    trials = pd.DataFrame(labels, dtype=object).astype({"candidate": TEXT, "seed": int}).join(measures)
    trials = scored(trials, settings.tune.retention_weight)
    table = ranked(trials, candidates)
    best = _best_settings(settings, candidates[table.index[0]].values, settings.until)
    sweep = Sweep(best, table.reset_index(drop=True), trials, list(verdict(trials, table, candidates)))
    journal.record({}, partial(_write, sweep))
    return sweep


def _first_day(settings: Settings, panel: Panel) -> np.datetime64:
    """Of the forecasts that are scored."""
    first_day, _ = output_start(settings, panel)
    headline = headline_horizon(settings.risk.horizons)
    if not (panel.has_min_history & (panel.days >= first_day) & ~panel.last(headline)).any():
        raise DataError(
            f"too little history: no {headline}-day forecast from {first_day} on has its outcome by {settings.until}; "
            "choose a later `until`"
        )
    return first_day


def _run(variants: dict[str, Any], settings: Settings, course: Course, journal: Journal, progress: Progress) -> None:
    """The trials that the journal lacks, in as few and as even stacks as can be."""
    due = tuple(key for key in variants if key not in journal.scores)
    count = ceil(len(due) / settings.tune.stack)
    shares = [{key: variants[key] for key in due[place::count]} for place in range(count)]
    stacks = [settings.model_copy(update={"methods": tuple(share), "variants": share}) for share in shares]
    progress("tuning", 1 - len(due) / len(variants))
    for _, scores in as_completed(partial(score_trials, course), stacks, settings.scheduler):
        journal.record(scores)
        progress("tuning", len(variants.keys() & journal.scores) / len(variants))


def _best_settings(settings: Settings, values: dict[str, Any], until: dt.date) -> dict[str, Any]:
    """What the user set, with the winner's values. Without `until`, which would hide every later day."""
    given = settings.model_dump(
        mode="json", exclude_unset=True, exclude_none=True, exclude={"until", "scheduler", "tune"}
    )
    champion = settings.champion
    changes = nested(values)
    about = {"methods": list(settings.methods), "tuned_until": max(until, settings.tuned_until or until)}
    return merged(given, about | ({"variants": {champion: changes}} if champion in settings.variants else changes))


def _write(sweep: Sweep, draft: Path) -> None:
    (draft / BEST).write_text(tomli_w.dumps(sweep.best), encoding="utf-8")
    (draft / "trials.csv").write_bytes(csv_bytes(sweep.trials))
    (draft / "candidates.csv").write_bytes(csv_bytes(sweep.candidates))
    backend().write_report(sweep, draft / REPORT)
