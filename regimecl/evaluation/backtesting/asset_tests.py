"""One asset's share of the validation pack: its losses, breaches and tests, for every model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from regimecl.evaluation.backtesting.alignment import AlignedAsset, Scored
from regimecl.evaluation.statistics import coverage, exact, pit, soundness
from regimecl.evaluation.statistics.behaviour import movement, peak_to_trough
from regimecl.evaluation.statistics.losses import fz0, pinball, qlike
from regimecl.evaluation.statistics.shortfall import acerbi_szekely
from regimecl.evaluation.statistics.traffic_light import WINDOW, ZONES, rolling_zones
from regimecl.model.tails.table import NORMAL_MULTIPLES
from regimecl.settings import Settings
from regimecl.settings.forecast import level_column

Columns = dict[str, Any]
"""Rows of a table, as arrays or as one value for all. A frame for each asset would take longer than its tests."""

FEWEST_STORMY_DAYS = 50
_LEAST = 1e-12
"""Stands in where a user's VaR is zero, as on a day without positions."""


def daily_losses(asset: AlignedAsset) -> dict[str, np.ndarray]:
    """Each loss of `loss_horizons`, shaped [models, that horizon's days]."""
    returns, figures = asset.horizons[1].outcomes.total, asset.horizons[1].figures
    return {
        f"qlike_{horizon}d": qlike(scored.outcomes.variance, scored.figures["vol"] ** 2)
        for horizon, scored in asset.horizons.items()
    } | {
        "pinball": pinball(returns, figures["var_99"], 0.99),
        "fz0": fz0(returns, figures["var_975"], figures["es_975"], 0.975),
    }


def breached(scored: Scored) -> np.ndarray:
    """Whether the loss passed the 99% VaR, shaped [models, days]."""
    return scored.outcomes.total < -scored.figures["var_99"]


def breach_counts(scored: Scored) -> np.ndarray:
    """As `breached`, but NaN for a model that gives no 99% VaR, which would otherwise seem never to breach."""
    return np.where(np.isnan(scored.figures["var_99"]), np.nan, breached(scored))


def implied_vol(figures: dict[str, np.ndarray]) -> np.ndarray:
    """The one-day `vol`, or where a model gives none, that of a normal with its VaR."""
    vol = figures["vol"]
    for name in ("var_99", "var_975"):
        vol = np.where(np.isnan(vol), np.maximum(figures[name] / NORMAL_MULTIPLES[name], _LEAST), vol)
    return vol


def dated_breaches(asset: AlignedAsset, models: np.ndarray) -> Iterator[Columns]:
    for horizon, scored in asset.horizons.items():
        model, day = np.nonzero(breached(scored))
        yield {
            "model": models[model],
            "asset": asset.name,
            "date": scored.days[day].astype("datetime64[us]"),
            "horizon": horizon,
            "realised_on": scored.outcomes.closes[day].astype("datetime64[us]"),
            "realised_return": scored.outcomes.total[day],
            "var_99": scored.figures["var_99"][model, day],
        }


def pit_counts(asset: AlignedAsset, models: np.ndarray, bins: int) -> Columns:
    edges = np.linspace(0, 1, bins + 1)
    return {
        "model": models.repeat(bins),
        "asset": asset.name,
        "low": np.tile(edges[:-1], len(models)),
        "high": np.tile(edges[1:], len(models)),
        "count": np.concatenate([pit.histogram(values, bins) for values in asset.horizons[1].figures["pit"]]),
    }


def risk_tests(asset: AlignedAsset, model: int, settings: Settings) -> dict[str, float | str | None]:
    """Breach rates, any `fault`, and a p-value named `*_p` for each test of one model's VaR, ES and distribution."""
    daily = asset.horizons[1]
    figures = {name: values[model] for name, values in daily.figures.items()}
    row: dict[str, float | str | None] = {}
    for level in settings.risk.var_levels:
        if (column := level_column("var", level)) in figures:
            returns, var = _beside(daily, model, column)
            breached_days = int(np.sum(returns < -var))
            row[level_column("breaches", level)] = breached_days if len(var) == len(daily.days) else np.nan
            row[level_column("breach_rate", level)] = _share(returns < -var)
            row[f"{level_column('kupiec', level)}_p"] = coverage.kupiec(returns, var, level)
            row[f"{level_column('kupiec', level)}_exact_p"] = exact.kupiec(breached_days, len(returns), level)
    if "var_99_up" in figures:
        changes, var = _beside(daily, model, "var_99_up")
        row["breach_rate_99_up"] = _share(changes > var)
        row["kupiec_99_up_exact_p"] = exact.kupiec(int(np.sum(changes > var)), len(changes), 0.99)
    returns, var = _beside(daily, model, "var_99")
    breaches = returns < -var
    row["binomial_p"] = coverage.binomial(returns, var, 0.99)
    row["independence_p"] = coverage.independence(returns, var)
    row["christoffersen_p"] = coverage.christoffersen(returns, var, 0.99)
    row["independence_exact_p"] = exact.independence(breaches)
    row["christoffersen_exact_p"] = exact.christoffersen(breaches, 0.99)
    row["fault"] = soundness.fault(
        daily.outcomes.total, implied_vol(figures), np.maximum(figures["var_99"], _LEAST), figures["es_975"]
    )
    returns, var, es = _beside(daily, model, "var_975", "es_975")
    shortfall = acerbi_szekely(returns, var, es, 0.975)
    row |= {f"es_{name}": value for name, value in shortfall._asdict().items()}
    row["pit_p"] = pit.uniformity(figures["pit"])
    for horizon, scored in asset.horizons.items():
        if horizon > 1:
            total, var = _beside(scored, model, "var_99")
            row[f"breach_rate_99_{horizon}d"] = _share(total < -var)
            row[f"coverage_{horizon}d_p"] = coverage.overlapping_coverage(total, var, 0.99, horizon)
    days, _, zones = rolling_zones(breaches)
    row["zone"] = ZONES[zones[-1]] if len(zones) else None
    return row | {f"{name}_share": _share(zones[days == WINDOW] == place) for place, name in enumerate(ZONES)}


def behaviour(asset: AlignedAsset, model: int, qlikes: np.ndarray, horizon: int) -> dict[str, float]:
    """How restless one model's 99% VaR is, and the mean of its `qlikes` at `horizon` on stormy days."""
    var = asset.horizons[1].figures["var_99"][model]
    var = var[var > 0]
    in_storms = qlikes[np.isin(asset.horizons[horizon].days, asset.stormy)]
    stormy = in_storms.mean() if len(in_storms) >= FEWEST_STORMY_DAYS else np.nan
    return {"movement": movement(var), "peak_to_trough": peak_to_trough(var), "stormy_qlike": stormy}


def _beside(scored: Scored, model: int, *columns: str) -> list[np.ndarray]:
    """The returns, and a model's figures. Without one of those there are no days, on which no test gives a result."""
    series = [scored.outcomes.total, *(scored.figures[column][model] for column in columns)]
    return [values[:0] for values in series] if any(np.isnan(values[:1]).any() for values in series) else series


def _share(flags: np.ndarray) -> float:
    return flags.mean() if len(flags) else np.nan
