"""What a model's present weights and tails say on any days. Nothing is learnt, and the model does not change."""

import numpy as np
import pandas as pd

from regimecl.continual.descent import one_thread
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.model.forecasting.inputs import Inputs
from regimecl.model.forecasting.state import ModelState
from regimecl.model.tails.table import published_table
from regimecl.settings import Settings


def recalled(state: ModelState, prices: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Forecasts for some `rows` of the prices' panel. All days are predicted, as each is held around the one before."""
    settings = state.settings
    panel = screen(Panel.of(prices))
    bank = FilterBank()
    method = settings.champion
    covariates = covariates_of(state, prices, settings)
    inputs = Inputs(panel, bank, settings, state.model_spec, covariates)
    examples = inputs.examples(covariates, bank, state.cursor.regimes, list(state.cursor.walked))
    with one_thread():
        moments = state.moments(state.predict(method, examples.samples), examples, panel, {})
    shown = np.searchsorted(examples.rows, rows)
    risk = state.tails[method].today(panel, rows, moments.mean[shown], moments.vol[shown])
    return published_table(method, panel, rows, settings.risk.horizons, moments.figures(risk, shown))


def covariates_of(state: ModelState, prices: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """For whole histories. Walked assets that they lack stay named, or one's series would pass for the market's."""
    if state.past:
        last = state.past.tape.sequel(prices)
        prices = pd.concat([prices, last[~last["asset"].isin(prices["asset"])]], ignore_index=True)
    return read_covariates(settings, prices)
