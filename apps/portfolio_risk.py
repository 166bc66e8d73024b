"""Tomorrow's risk of a long-short book, to copy and change: python apps/portfolio_risk.py [WEIGHTS.csv [SOURCE...]]"""

import sys

import regimecl as rcl

weights = sys.argv[1] if len(sys.argv) > 1 else {"AAPL": 0.4, "JPM": 0.3, "XOM": 0.3, "SP500": -0.5}
risk = rcl.portfolio_risk(rcl.read_prices(*sys.argv[2:]), weights, capital=10_000_000)

print(risk, risk.components.round(4), risk.stressed.round({"es_975": 4}), risk.verdict(), sep="\n\n")
