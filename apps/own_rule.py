"""A trading rule of your own, with the usual delay and costs: python apps/own_rule.py [SOURCE...]"""

import sys

import regimecl as rcl


def trend(known):
    """Hold what rose over the last year, at equal forecast risk, and half as much in a crisis."""
    rising = known.returns.tail(250).sum() > 0
    weights = rising * 0.012 / known.forecasts["vol"] / len(rising)
    return weights.fillna(0) * (0.5 if known.regime == "crisis" else 1)


result = rcl.backtest_strategy(rcl.read_prices(*sys.argv[1:]), rule=trend)

columns = ["return", "sharpe", "max_drawdown", "turnover"]
print(result.summary()[columns].round(3), result.verdict(), sep="\n\n")
print(result.by_state().query("strategy.str.startswith('rule')")[["state", *columns]].round(3))
