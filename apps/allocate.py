"""Long-only weights that remember crises, to copy and change: python apps/allocate.py [SOURCE...]"""

import sys

import regimecl as rcl

# Each class has a memory of its own. An asset that is not named here belongs to its market.
classes = {"JPM": "banks", "BAC": "banks", "XOM": "energy", "CVX": "energy"}
result = rcl.allocate(rcl.read_prices(*sys.argv[1:]), config={"asset_classes": classes})

crises = result.by_crisis()[["crisis", "strategy", "max_drawdown", "es_975"]]
print(result.weights.iloc[-1].round(3), crises.round(4), result.verdict(), sep="\n\n")
