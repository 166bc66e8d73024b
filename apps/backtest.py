"""A backtest to copy and change: python apps/backtest.py [SOURCE...]"""

import sys

import regimecl as rcl

prices = rcl.read_prices(*sys.argv[1:])
run = rcl.backtest(prices, methods=["si+agem+replay", "finetune", "joint"], challengers=["gjr-fhs", "har"])
run.save("runs/backtest")

print(run.summary()[["qlike_1d_ratio", "qlike_10d_ratio", "fz0_difference", "breach_rate_99"]].round(4))
print(run.forgetting()[["average_forgetting", "backward_transfer", "forward_transfer"]].round(4))
print(run.verdict())
