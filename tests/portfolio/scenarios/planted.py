"""Markets whose regimes are known, and settings that learn them quickly."""

import numpy as np
import pandas as pd

from regimecl.data.panel import Panel
from regimecl.data.readers.sources import as_prices
from regimecl.model.regimes.detection import find_regimes
from regimecl.portfolio.scenarios.episodes import episodes_of
from regimecl.portfolio.scenarios.matrix import ReturnMatrix
from regimecl.settings import load_settings

SESSIONS = 240
QUICK = {"scenarios": {"steps": 3, "paths": 40}}
"""For tests of everything but the fit."""


def planted(*regimes, assets=4):
    """Closes and their dated regimes, from a (state, volatility, correlation) per regime."""
    rng = np.random.default_rng(0)
    spells = [
        volatility
        * rng.multivariate_normal(np.zeros(assets), correlation + (1 - correlation) * np.eye(assets), SESSIONS)
        for _, volatility, correlation in regimes
    ]
    days = pd.bdate_range("2011-01-03", periods=len(regimes) * SESSIONS + 1)
    levels = np.vstack([np.zeros(assets), *spells]).cumsum(axis=0)
    dated = [{"start": days[1 + place * SESSIONS].date(), "state": one[0]} for place, one in enumerate(regimes)]
    return pd.DataFrame(100 * np.exp(levels), days, [f"A{number}" for number in range(assets)]), {"dated": dated}


def prepared(closes, **config):
    settings = load_settings(config)
    panel = Panel.of(as_prices(closes, settings))
    history = ReturnMatrix.of(panel, settings.lead)
    return history, episodes_of(history.days, find_regimes(panel, settings), settings), settings


def mean_correlation(days):
    return np.corrcoef(days.T)[np.triu_indices(days.shape[1], 1)].mean()
