"""A stress test to copy and change: python apps/scenarios.py [SOURCE...]"""

import sys

import regimecl as rcl

prices = rcl.read_prices(*sys.argv[1:])
assets = prices["asset"].unique()
scenarios = rcl.draw_scenarios(prices, like="crisis", paths=5000, weights=dict.fromkeys(assets, 1 / len(assets)))
scenarios.save("runs/scenarios.parquet")

print(scenarios.fidelity.set_index("source").T.round(3))
print(scenarios.risk.set_index("source").round(3))
