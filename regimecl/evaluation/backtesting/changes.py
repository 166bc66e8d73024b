"""Why each asset's VaR moved since its last session."""

import numpy as np
import pandas as pd

from regimecl.model.tails.table import KEYS

OF_THE_NET = ["own", "market", "season", "implied", "events", "series", "retraining"]
CAUSES = [*OF_THE_NET, "steadiness", "tail_scaling"]


def explained(parts: pd.DataFrame, forecasts: pd.DataFrame) -> pd.DataFrame:
    """The net's `parts` of each change in log volatility, with what else moved the VaR that `forecasts` published.

    `forecasts` hold at least each asset's last two sessions, by date.
    """
    figures = ["date", "vol", "var_99", "suspect"]
    previous = forecasts.groupby(["model", "asset", "horizon"], sort=False)[figures].shift().add_prefix("previous_")
    rows = parts.merge(forecasts.filter([*KEYS, *figures[1:]]).join(previous).dropna(), on=KEYS)
    vol, var = (np.log(rows[name] / rows[f"previous_{name}"]) for name in ("vol", "var_99"))
    # The bounds after a jump or a freeze are set by the asset's own moves.
    rest = vol - rows[OF_THE_NET].sum(axis=1)
    doubted = rows["suspect"] | rows["previous_suspect"].astype(bool)
    rows = rows.assign(own=rows["own"] + rest * doubted, steadiness=rest * ~doubted, tail_scaling=var - vol)
    return rows.assign(since=rows["previous_date"], change=var)[
        [*KEYS, "since", "previous_var_99", "var_99", "change", *CAUSES]
    ]
