import numpy as np
import pandas as pd
from scipy.signal import lfilter

from regimecl.data.filters import FilterBank
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.model.forecasting.long_run import toward_long_run
from tests.markets import closes, long_prices


def long_variances(wide):
    """From baselines that are exactly the long-run variance."""
    panel = screen(Panel.of(long_prices(wide)))
    daily = np.concatenate(
        [own.ewma("", panel.guarded[rows] ** 2, 2500) for _, rows, own in panel.filtered(FilterBank())]
    )
    plain, variances = (np.outer(daily, [60, 250]) for _ in range(2))
    toward_long_run(variances, [60, 250], panel, FilterBank())
    return variances, plain


def test_a_series_that_reverts_gets_the_volatility_of_its_long_returns():
    logs = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(0, 0.06, 6000))
    variances, plain = long_variances(pd.DataFrame({"FEAR": 20 * np.exp(logs)}, pd.bdate_range("1995", periods=6000)))
    for place, horizon in enumerate([60, 250]):
        realised = np.std(logs[horizon:] - logs[:-horizon])
        assert 0.9 < np.sqrt(variances[2000:, place]).mean() / realised < {60: 1.15, 250: 1.35}[horizon]
        assert np.sqrt(plain[2000:, place]).mean() > 1.6 * realised


def test_stocks_move_by_under_a_hundredth():
    np.testing.assert_allclose(
        *long_variances(closes(["SP500", "JPM", "KO", "AMD", "XOM", "CVX"], "1990", "2022")), rtol=0.01
    )
