"""A small history, and ways to write it down."""

import numpy as np
import pandas as pd


def bars(days=80, start="2008-06-02", level=1000.0, seed=0):
    """Open, high, low and close with two decimals, on business days."""
    random = np.random.default_rng(seed)
    close = level * np.exp(random.normal(0, 0.012, days).cumsum())
    first = np.append(level, close[:-1]) * np.exp(random.normal(0, 0.002, days))
    high = np.maximum(first, close) * random.uniform(1.002, 1.01, days)
    low = np.minimum(first, close) / random.uniform(1.002, 1.01, days)
    index = pd.bdate_range(start, periods=days, name="date").as_unit("us")
    return pd.DataFrame({"open": first, "high": high, "low": low, "close": close}, index).round(2)


def round_the_clock(days, late_from, late_until=None, seed=0):
    """Bars of a market that never shuts. Between the two rows, a close is the quote at the start of its bar."""
    steps = 1.3 * np.exp(np.random.default_rng(seed).normal(0, 0.001, (days + 1) * 48).cumsum())
    paths = np.lib.stride_tricks.sliding_window_view(steps, 49)[::48][:days]
    close = paths[:, -1].copy()
    close[late_from:late_until] = paths[late_from:late_until, 0]
    index = pd.bdate_range("2004-01-05", periods=days, name="date").as_unit("us")
    return pd.DataFrame({"open": paths[:, 0], "high": paths.max(1), "low": paths.min(1), "close": close}, index)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def lines(history, row):
    """A line per day from a template with the fields d, o, h, l, c, and O, H, L, C in German style; u is Unix time."""
    return [
        row.format(
            d=day,
            u=int(day.timestamp()),
            x=(day - pd.Timestamp("1899-12-30")).days,
            n=number,
            **dict(zip("ohlc", values, strict=True)),
            **dict(zip("OHLC", map(german, values), strict=True)),
        )
        for number, (day, *values) in enumerate(history.itertuples())
    ]


def save(path, *parts, encoding="utf-8"):
    """Write strings and lists of them as lines."""
    text = "".join(f"{line}\n" for part in parts for line in ([part] if isinstance(part, str) else part))
    path.write_bytes(text.encode(encoding))
    return path


def assert_holds(prices, history, fields=("open", "high", "low", "close")):
    assert prices["date"].tolist() == history.index.tolist()
    np.testing.assert_allclose(prices[list(fields)], history[list(fields)], rtol=1e-12)
