"""How often a table that is a day off is caught, and a right one refused: python benchmarks/shifts.py [SOURCE...]"""

import sys

import numpy as np
import pandas as pd

import regimecl as rcl
from regimecl.data.panel import Panel
from regimecl.evaluation.challengers.shifts import find_shift
from regimecl.evaluation.challengers.units import usual_sizes

run = rcl.backtest(rcl.read_prices(*sys.argv[1:]))
panel = Panel.of(run.prices)
usual, trials = usual_sizes(panel), []
for (model, _), own in run.forecasts.query("horizon == 1").groupby(["model", "asset"], sort=False):
    var, rows = own["var_99"].to_numpy(), panel.rows_of(own)
    for days in (250, 1000):
        for first in range(1, len(rows) - days, days):
            span = slice(first, first + days)
            right, *off = (find_shift(var[span], rows[span] + move, panel, usual) is not None for move in (0, -1, 1))
            trials.append((model, days, right, np.mean(off)))

table = pd.DataFrame(trials, columns=["model", "days", "refused", "caught"]).groupby(["days", "model"], sort=False)
print(table.agg(tables=("refused", "size"), refused=("refused", "sum"), caught=("caught", "mean")).round(2))
