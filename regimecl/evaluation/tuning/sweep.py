"""Choose the champion's settings by walking forward on the prices up to a day, and on none after it."""

import datetime as dt
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.readers.sources import as_prices
from regimecl.display import Displayed
from regimecl.errors import DataError, SettingsError
from regimecl.evaluation.backtesting.periods import output_start
from regimecl.evaluation.tuning.candidates import Candidate, candidates_of, nested
from regimecl.evaluation.tuning.journal import Journal
from regimecl.evaluation.tuning.ranking import ranked, scored, verdict
from regimecl.evaluation.tuning.trials import MEASURES, TrialBatch, score_trials
from regimecl.io.atomic import PathLike
from regimecl.io.dtypes import TEXT
from regimecl.model.forecasting.base import open_base
from regimecl.parallel import as_completed
from regimecl.progress import Progress
from regimecl.settings import Settings
from regimecl.settings.forecast import headline_horizon
from regimecl.settings.section import merged
from regimecl.wording import counted


@dataclass(frozen=True, repr=False)
class Sweep(Displayed):
    """What `tune` gives: the `best` settings, and the `candidates` and `trials` behind them.

    forecast_loss: The mean QLIKE at the headline horizon, over the forecasts whose outcome is known by `until`.
    past_loss: The geometric mean QLIKE of the weights at each regime's close on every earlier regime. It is scored in
        place of its rise, as a net that learns nothing forgets nothing.
    forecast_ratio, past_ratio: Each over the mean of `finetune`.
    score: The two ratios, mixed by `tune.retention_weight`. The lowest wins, and a tie keeps the current settings.
    score_error: Its standard error, which covers the seeds' noise and not the market's.
    average_forgetting, fz0, refused: Not scored. The last is the share of updates that the gate refused.
    """

    best: dict[str, Any]
    """The contents of `best.toml`, which any `config` argument takes."""
    candidates: pd.DataFrame
    """A row per candidate, averaged over the seeds, the best first and the references last."""
    trials: pd.DataFrame
    """A row per candidate and seed."""
    _findings: list[str]

    def __repr__(self) -> str:
        best = self.candidates.iloc[0]
        return f"<Sweep of {best['method']}: {counted(len(self.trials), 'trial')}, the best being {best['candidate']}>"

    def verdict(self) -> str:
        """What won and what to be wary of, a finding a line."""
        return "\n".join(self._findings)

    def extras(self) -> dict[str, pd.DataFrame]:
        """What the report is drawn from. As a run's extras, they show in the dashboard."""
        findings = pd.DataFrame({"finding": self._findings})
        return {"tuning_candidates": self.candidates, "tuning_verdict": findings}


def run_sweep(prices: Any, settings: Settings, out: PathLike | None, advance: Progress) -> tuple[Sweep, Journal]:
    """The journal holds the trials' scores, in `out` if that is a folder."""
    if settings.until is None:
        raise SettingsError("until: give the last day to tune on, so that later days are left to test the result")
    settings.method_specs()
    candidates = candidates_of(settings)
    prices = as_prices(prices, settings)
    panel, covariates = Panel.of(prices), read_covariates(settings, prices)
    first_day = _first_scored_day(settings, panel)
    base = open_base(settings.base)
    journal = Journal(out, settings, prices, covariates, base.digest if base else "")

    labels, keys, variants = _trials(candidates, settings.tune.seeds, journal)
    due = {key: variant for key, variant in variants.items() if key not in journal.scores}
    jobs = [
        TrialBatch(stack, prices, covariates, first_day, base.to_plain() if base else None)
        for stack in _stacks(settings, due)
    ]
    advance("tuning", 1 - len(due) / len(variants))
    for _, scores in as_completed(score_trials, jobs, settings.scheduler):
        journal.record(scores)
        advance("tuning", sum(key in journal.scores for key in variants) / len(variants))

    measures = pd.DataFrame([journal.scores[key] for key in keys], columns=MEASURES, dtype=float)
    trials = scored(pd.concat([labels, measures], axis=1), settings.tune.retention_weight)
    table = ranked(trials, candidates)
    winner = next(each for each in candidates if each.name == table["candidate"].iloc[0])
    best = _best_settings(settings, winner, _last_day_read(settings.until, panel))
    return Sweep(best, table, trials, verdict(trials, table, candidates)), journal


def _first_scored_day(settings: Settings, panel: Panel) -> np.datetime64:
    first_day, _ = output_start(settings, panel)
    headline = headline_horizon(settings.risk.horizons)
    if np.isnan(panel.outcomes(headline).variance[panel.seasoned & (panel.days >= first_day)]).all():
        raise DataError(
            f"too little history: no {headline}-day forecast from {first_day} on has its outcome by {settings.until}; "
            "choose a later `until`"
        )
    return first_day


def _trials(
    candidates: list[Candidate], seeds: int, journal: Journal
) -> tuple[pd.DataFrame, list[str], dict[str, dict[str, Any]]]:
    """A row and a key per candidate and seed, and by key a variant that gives all of its learning settings."""
    labels, keys, variants = [], [], {}
    for candidate in candidates:
        for seed in range(candidate.learning.seed, candidate.learning.seed + seeds):
            learning = candidate.learning.model_copy(update={"seed": seed})
            labels.append({"candidate": candidate.name, **candidate.values, "seed": seed})
            keys.append(journal.key(candidate.method, learning))
            variants[keys[-1]] = {"method": candidate.method, **learning.model_dump()}
    return pd.DataFrame(labels, dtype=object).astype({"candidate": TEXT, "seed": int}), keys, variants


def _stacks(settings: Settings, variants: Mapping[str, Any]) -> Iterator[Settings]:
    """Settings whose methods are a share of `variants` each, in as few and as even stacks as can be."""
    names, count = tuple(variants), ceil(len(variants) / settings.tune.stack)
    for place in range(count):
        share = names[place::count]
        yield settings.model_copy(update={"methods": share, "variants": {name: variants[name] for name in share}})


def _last_day_read(until: dt.date, panel: Panel) -> dt.date:
    """`until`, unless the prices end more than a holiday before it: days that were never read stay out of sample."""
    last_price = panel.days.max().item()
    return until if (until - last_price).days <= LONGEST_HOLIDAY_DAYS else last_price


def _best_settings(settings: Settings, winner: Candidate, last_day: dt.date) -> dict[str, Any]:
    """What the user set, with the winner's values. Without `until`, which would hide every later day."""
    given = settings.model_dump(
        mode="json", exclude_unset=True, exclude_none=True, exclude={"until", "scheduler", "tune"}
    )
    champion, changes = settings.methods[0], nested(winner.values.items())
    about = {"methods": list(settings.methods), "tuned_until": max(last_day, settings.tuned_until or last_day)}
    return merged(given, about | ({"variants": {champion: changes}} if champion in settings.variants else changes))
