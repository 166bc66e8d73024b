"""Volatility targeting and a VaR limit on the lead asset: python apps/strategy_backtest.py [SOURCE...]"""

import sys

import regimecl as rcl

result = rcl.backtest_strategy(rcl.read_prices(*sys.argv[1:]), target_vol=0.12, max_leverage=2, cost_bps=3)

columns = ["return", "sharpe", "sharpe_low", "sharpe_high", "max_drawdown", "turnover", "vol_miss"]
print(result.summary()[columns].round(3), result.verdict(), sep="\n\n")
# For a tear sheet: quantstats.reports.html(result.returns.iloc[:, 0], result.returns["buy-and-hold"])
