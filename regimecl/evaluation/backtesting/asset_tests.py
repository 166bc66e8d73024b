"""The tests of each model on each asset, and of all assets' breaches together."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from regimecl.evaluation.backtesting.periods import loss_horizons
from regimecl.evaluation.backtesting.record import RunRecord
from regimecl.evaluation.backtesting.scoring import Figures, Scored
from regimecl.evaluation.statistics import coverage, multiple, pit, soundness
from regimecl.evaluation.statistics.behaviour import movement, peak_to_trough, stormy_days
from regimecl.evaluation.statistics.comparison import diebold_mariano
from regimecl.evaluation.statistics.shortfall import acerbi_szekely
from regimecl.evaluation.statistics.traffic_light import WINDOW, ZONES, rolling_zones
from regimecl.model.tails.table import NORMAL_MULTIPLES
from regimecl.settings.forecast import level_column

Row = dict[str, Any]

FEWEST_STORMY_DAYS = 50
_LEAST = 1e-12
"""Stands in where a user's VaR is zero, as on a day without positions."""


def asset_tests(run: RunRecord, scored: Scored) -> Iterator[Row]:
    """A row per asset and model."""
    stormy = np.hstack([stormy_days(scored.panel.returns[span]) for span in scored.panel.spans()])[scored.rows]
    long_losses = scored.losses[f"qlike_{run.headline_horizon}d"]
    for (asset, span), lacking in zip(scored.spans.items(), scored.lacking, strict=True):
        for place, model in enumerate(run.models):
            figures = {
                horizon: {name: values[place, span] for name, values in columns.items()}
                for horizon, columns in scored.figures.items()
            }
            row = {"model": model, "asset": asset, "lacking_days": lacking[place]}
            row |= risk_tests(figures, run.settings.risk.var_levels)
            in_storms = long_losses[place, span][stormy[span] & ~np.isnan(long_losses[place, span])]
            row["stormy_qlike"] = in_storms.mean() if len(in_storms) >= FEWEST_STORMY_DAYS else np.nan
            for loss, horizon in loss_horizons(run.horizons).items():
                losses = scored.losses[loss][:, span]
                rival = losses[run.models.index(run.reference)] if run.reference and run.reference != model else np.nan
                row[f"dm_{loss}"], row[f"dm_{loss}_p"] = diebold_mariano(losses[place] - rival, horizon)
            yield row


def risk_tests(by_horizon: dict[int, Figures], var_levels: Iterable[float]) -> Row:
    """One series' breach rates, any `fault`, and a p-value named `*_p` for each test of its VaR, ES and PIT."""
    daily = by_horizon[1]
    row = Row()
    returns = daily["return"]
    var = daily["var_99"]
    for level in var_levels:
        if (column := level_column("var", level)) in daily:
            breached = _breached(returns, daily[column])
            kupiec = level_column("kupiec", level)
            row[level_column("breaches", level)] = breached.sum() if len(breached) == len(returns) else np.nan
            row[level_column("breach_rate", level)] = _share(breached)
            row[f"{kupiec}_p"], row[f"{kupiec}_exact_p"] = coverage.kupiec(breached, level)
    if "var_99_up" in daily:
        breached = _breached(-returns, daily["var_99_up"])
        row["breach_rate_99_up"] = _share(breached)
        row["kupiec_99_up_exact_p"] = coverage.kupiec(breached, 0.99).exact
    breached = _breached(returns, var)
    row["binomial_p"] = coverage.binomial(breached, 0.99)
    row["independence_p"], row["independence_exact_p"] = coverage.independence(breached)
    row["christoffersen_p"], row["christoffersen_exact_p"] = coverage.christoffersen(breached, 0.99)
    row["fault"] = soundness.fault(returns, _implied_vol(daily), np.maximum(var, _LEAST), daily["es_975"])
    shortfall = acerbi_szekely(returns, daily["var_975"], daily["es_975"], 0.975)
    row |= zip(("es_z1", "es_z1_p", "es_z2", "es_z2_p"), shortfall, strict=True)
    row["pit_p"] = pit.uniformity(daily["pit"])
    for horizon, figures in list(by_horizon.items())[1:]:
        overlapping = _breached(figures["return"], figures["var_99"])
        row[f"breach_rate_99_{horizon}d"] = _share(overlapping)
        row[f"coverage_{horizon}d_p"] = coverage.overlapping_coverage(overlapping, 0.99, horizon)
    days, _, zones = rolling_zones(breached)
    row["zone"] = ZONES[zones[-1]] if len(zones) else None
    row |= {f"{name}_share": _share(zones[days == WINDOW] == place) for place, name in enumerate(ZONES)}
    return row | {"movement": movement(var[var > 0]), "peak_to_trough": peak_to_trough(var[var > 0])}


def pooled_tests(run: RunRecord, scored: Scored) -> Iterator[Row]:
    """A row per model."""
    closes, _ = scored.outcomes[1]["realised_on"].factorize()
    errors = scored.figures[1]["return"] / _implied_vol(scored.figures[1])
    for model, breaches, own in zip(run.models, scored.breaches, errors, strict=True):
        cluster, p = multiple.pooled_coverage(breaches, [own[span] for span in scored.spans.values()], closes)
        yield {"model": model, "breach_cluster": cluster, "pooled_99_p": p}


def _implied_vol(figures: Figures) -> np.ndarray:
    """The one-day `vol`, or where a model gives none, that of a normal with its VaR."""
    vol = figures["vol"]
    for name in ("var_99", "var_975"):
        vol = np.where(np.isnan(vol), np.maximum(figures[name] / NORMAL_MULTIPLES[name], _LEAST), vol)
    return vol


def _breached(returns: np.ndarray, var: np.ndarray) -> np.ndarray:
    """Of the days that have both. Without such a VaR there are none, on which no test gives a result."""
    return (returns < -var)[~np.isnan(returns + var)]


def _share(flags: np.ndarray) -> float:
    return flags.mean() if len(flags) else np.nan
