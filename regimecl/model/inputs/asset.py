"""What every net sees of one asset. Each input is scale-free and causal, and 0 where nothing is known.

Numbers in the inputs' names are half-lives or windows, in sessions.
"""

import numpy as np

from regimecl.model.inputs.bars import Bars, Columns


def asset_inputs(bars: Bars) -> Columns:
    columns = {"one": np.ones(len(bars.days))} | _sizes(bars) | _directions(bars)
    return columns | _ranges(bars) | _leverage(bars, columns)


def _sizes(bars: Bars) -> Columns:
    """Variance at each time scale: from squares, and from absolute returns, which one jump moves less."""
    sizes = np.abs(bars.returns)
    ewma = bars.filters.ewma
    plain = {f"variance {life}": ewma("squares", bars.squares, life) for life in (1, 3, 8, 21, 63, 250, 1000)}
    robust = {f"deviation {life}": np.pi / 2 * ewma("sizes", sizes, life) ** 2 for life in (2, 6, 20, 80, 160, 500)}
    return {name: bars.log_ratio(values) for name, values in (plain | robust).items()}


def _directions(bars: Bars) -> Columns:
    """Where the price has gone, in volatilities."""
    returns = bars.returns
    volatility = bars.volatility
    ewma = bars.filters.ewma
    columns = {
        f"trend {life}": ewma("returns", returns, life) / volatility * np.sqrt(1 + 3 * life) / 2
        for life in (0, 2, 6, 20, 80)
    }
    for life in (4, 20):
        total = ewma("squares", bars.squares, life) + 0.1 * volatility**2
        columns[f"downside {life}"] = ewma("falls", -returns * np.abs(returns), life) / total
    level = bars.filters.cumsum("log price", returns)
    for window in (20, 250):
        peak = bars.filters.trailing_max("log price", level, window)
        columns[f"drawdown {window}"] = (peak - level) / (volatility * np.sqrt(window))
    return columns


def _ranges(bars: Bars) -> Columns:
    """Variance from highs and lows. Opens are not used."""
    daily = bars.in_variance("range", bars.high - bars.low)
    ewma = bars.filters.ewma
    inputs = {("range variance", life): bars.log_ratio(ewma("range variance", daily, life)) for life in (0, 2, 8, 30)}
    inputs |= {
        ("range", life): 2 * (ewma("range", np.sqrt(daily), life) / bars.volatility - 0.9) for life in (1, 5, 20)
    }
    return {f"{name} {life}": bars.range_share(life) * values for (name, life), values in inputs.items()}


def _leverage(bars: Bars, columns: Columns) -> Columns:
    """How much falls have raised this asset's volatility: it tells a stock from gold without a name for either."""
    shocks = bars.shocks
    filters = bars.filters
    evidence = 1 - 0.5 ** (filters.ages(len(shocks)) / 250)
    fallen = -filters.delayed("shocks", filters.ewma("shocks", shocks, 3))
    leverage = 20 * evidence * filters.ewma("leverage", fallen * (np.abs(shocks) - 0.75), 500)
    return {"leverage": leverage} | {f"leveraged trend {life}": leverage * columns[f"trend {life}"] for life in (2, 20)}
