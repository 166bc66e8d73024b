"""A house model's VaR through the validation tests, beside GJR-FHS: python apps/validate.py [SOURCE...]"""

import sys

import numpy as np

import regimecl as rcl

prices = rcl.read_prices(*sys.argv[1:])

# The house model here is a year of historical simulation. Each row is dated by the close at which it is made.
returns = np.log(prices["close"]).groupby(prices["asset"]).diff()
var = -returns.groupby(prices["asset"]).transform(lambda own: own.rolling(250).quantile(0.01))
house = prices[["date", "asset"]].assign(var_99=var)

run = rcl.validate(house, prices)
run.save("runs/house")
print(run.summary()[["breach_rate_99", "kupiec_99_exact_pass", "green_share", "pinball_ratio"]].round(4))
print(run.verdict())
