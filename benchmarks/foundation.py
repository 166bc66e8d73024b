"""amazon/chronos-2 as a zero-shot rival, put through `validate` beside the net and GJR-FHS.

    pip install chronos-forecasting
    python benchmarks/foundation.py SOURCE... [--start 2013] [--every 10]

Chronos continues each day's true range, which is the absolute return where there are no highs and lows. Its variance
is the mean square of its quantiles, times the factor that QLIKE would have liked best on its own earlier forecasts, so
no wrong level is held against it. Given a column `implied_vol`, it and the net are also scored with that.
"""

import argparse

import numpy as np
import pandas as pd
import torch
from chronos import Chronos2Pipeline

import regimecl as rcl

MODEL, CONTEXT, HORIZONS = "amazon/chronos-2", 512, (1, 10)
WARM_UP = pd.DateOffset(years=2)
"""Its forecasts begin so long before the first scored day, to settle the factor."""


def chronos_rows(pipeline: Chronos2Pipeline, bars: pd.DataFrame, days: pd.Index) -> pd.DataFrame:
    """One asset's `vol` by date and horizon. `bars` are on their dates."""
    logs = np.log(bars[["high", "low", "close"]])
    reach = logs.assign(before=logs["close"].shift())
    sizes = (reach.max(axis=1) - reach.min(axis=1)).to_numpy(np.float32)
    beside = {name: bars[name].ffill().to_numpy(np.float32) for name in bars.columns.intersection(["implied_vol"])}
    spans = [slice(max(end - CONTEXT, 1), end) for end in bars.index.get_indexer(days) + 1]
    tasks = [
        {"target": sizes[span], "past_covariates": {name: values[span] for name, values in beside.items()}}
        for span in spans
    ]
    quantiles = torch.cat(pipeline.predict(tasks, prediction_length=max(HORIZONS), batch_size=32)).numpy()
    levels = np.array(pipeline.quantiles)
    chances = np.diff([0, *(levels[1:] + levels[:-1]) / 2, 1])
    variances = np.einsum("q,dqh->dh", chances, np.square(quantiles.clip(0))).cumsum(axis=1)

    rows, squares = [], logs["close"].diff() ** 2
    for horizon in HORIZONS:
        variance = pd.Series(variances[:, horizon - 1], days).reindex(bars.index)
        known_by_today = squares.rolling(horizon).sum() / variance.shift(horizon)
        vol = np.sqrt(variance * known_by_today.expanding().mean())
        rows.append(vol.dropna().to_frame("vol").assign(horizon=horizon))
    return pd.concat(rows).reset_index()


def scores(pipeline: Chronos2Pipeline, prices: pd.DataFrame, start: pd.Timestamp, every: int) -> pd.DataFrame:
    """One asset's losses over GJR-FHS's, on the days that Chronos forecast."""
    tables, asset = [], prices["asset"].iloc[0]
    days = pd.Index(prices["date"][60:])
    days = days[days >= start - WARM_UP][::every]
    sides = {"": prices.drop(columns="implied_vol", errors="ignore"), " with implied volatility": prices}
    for label, given in list(sides.items())[: 1 + ("implied_vol" in prices)]:
        chronos = chronos_rows(pipeline, given.set_index("date"), days).assign(asset=asset, model=MODEL + label)
        net = rcl.backtest(given, challengers=[]).forecasts.assign(model="the default" + label)
        tables += [chronos, net.loc[net["date"].isin(days), chronos.columns]]
    run = rcl.validate(pd.concat(tables), sides[""], dated="made", start=start)
    return run.summary()[[f"qlike_{horizon}d_ratio" for horizon in HORIZONS]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--start", type=pd.Timestamp, default="2013")
    parser.add_argument("--every", type=int, default=10, help="sessions between its forecasts, which are slow")
    given = parser.parse_args()
    pipeline = Chronos2Pipeline.from_pretrained(MODEL, device_map="cpu")
    by_asset = {
        asset: scores(pipeline, prices.reset_index(drop=True), given.start, given.every)
        for asset, prices in rcl.read_prices(*given.sources).groupby("asset", sort=False)
    }
    table = pd.concat(by_asset, names=["asset"])
    print(table.round(3).to_string(), table.groupby("model", sort=False).mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
