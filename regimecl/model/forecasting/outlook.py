"""The latest forecasts, with what a reader needs beside them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from regimecl.data.series import weekday, with_levels
from regimecl.model.forecasting.fitted import FittedModel


@dataclass(frozen=True)
class Outlook:
    rows: pd.DataFrame
    """Those of `Forecaster.forecast`, with `annual_vol` and the `regime`. Other models' rows may follow."""
    recent: pd.DataFrame
    """As in `FittedModel`."""
    lead: str

    @classmethod
    def of(cls, model: FittedModel, *rivals: pd.DataFrame) -> Self:
        """Of the `rivals`' forecasts, it takes those made on the same days as the model's."""
        cursor = model.state.cursor
        past = model.state.past
        made = model.latest[["asset", "date"]].drop_duplicates()
        rows = pd.concat([model.latest, *(made.merge(rival) for rival in rivals)], ignore_index=True)
        sessions: Any = 252
        if past:
            panel = past.tape.recent
            weekends = pd.Series(weekday(panel.days) >= 5).groupby(np.take(panel.assets, panel.asset_of)).mean()
            rows, sessions = with_levels(rows, panel.levels), np.where(rows["asset"].map(weekends) > 0.2, 365, 252)
        annual_vol = rows["vol"] * np.sqrt(sessions / rows["horizon"])
        return cls(rows.assign(annual_vol=annual_vol, regime=cursor.regimes[-1].state), model.recent, cursor.lead)
