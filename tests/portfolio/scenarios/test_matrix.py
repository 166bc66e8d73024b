import numpy as np
import pandas as pd
import pytest

from regimecl.portfolio.scenarios.matrix import backfilled
from regimecl.portfolio.scenarios.windows import block_bootstrap, circular_windows, windows
from tests.markets import closes
from tests.portfolio.scenarios.planted import prepared


def test_other_calendars_are_read_at_the_leads_closes():
    days = pd.date_range("2021-01-04", periods=200)
    level = pd.Series(100 * np.exp(0.001 * np.arange(200) + 0.01 * (np.arange(200) % 2)), days)
    weekdays = level[days.day_of_week < 5]
    frame = pd.DataFrame(
        {"lead": weekdays, "coin": level, "tokyo": weekdays.drop("2021-01-06"), "late": weekdays["2021-01-08":]}
    )
    frame["gone"], frame["brief"] = weekdays[:"2021-05-28"], weekdays[-30:]

    history, _, _ = prepared(frame)

    assert history.assets == ("lead", "coin", "tokyo", "late", "gone")
    returns = pd.DataFrame(history.returns, pd.DatetimeIndex(history.days), history.assets)
    np.testing.assert_allclose(returns["coin"], returns["lead"], atol=1e-12)
    assert returns.loc["2021-01-06":"2021-01-07", "tokyo"].tolist() == pytest.approx([0, 0.002])
    assert returns["late"].first_valid_index() == pd.Timestamp("2021-01-11")
    assert returns.loc["2021-06-10":, "gone"].isna().all()


def test_a_proxy_has_the_assets_beta_its_peers_and_the_crisis_volatility():
    rng = np.random.default_rng(0)
    level = np.repeat([0.04, 0.01], 2000)[:, None]
    market, sector, *own = rng.normal(size=(4, 4000))
    milder = 0.01 * (level / 0.01) ** 0.7  # real stocks' own moves grow less in a crisis than the market's do
    true = level * np.outer(market, [1, 2, 2]) + milder * np.column_stack([0 * market, *(2 * sector + own)])
    given = true.copy()
    given[:2000, 1:] = np.nan

    filled = backfilled(given, rng)

    np.testing.assert_array_equal(filled[2000:], true[2000:])
    assert filled[:2000].std(axis=0) == pytest.approx(true[:2000].std(axis=0), rel=0.15)
    np.testing.assert_allclose(np.corrcoef(filled[:2000].T), np.corrcoef(true.T), atol=0.1)


def test_a_named_crisis_is_learnt_after_the_regime_that_it_ended_in():
    history, episodes, _ = prepared(closes(until="2009"))
    (place,) = (place for place, episode in enumerate(episodes) if episode.named)
    named, regime = episodes[place], episodes[place - 1]

    assert [str(day) for day in history.days[named.rows][[0, -1]]] == ["2008-09-02", "2009-03-31"]
    assert regime.start < named.stop <= regime.stop


def test_windows_and_blocks_are_runs_of_whole_days():
    returns = np.arange(7)[:, None] * [1, 10]
    assert windows(returns, 6)[..., 0].tolist() == [[0, 1, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6]]
    assert windows(returns, 9).shape == (0, 9, 2)
    assert np.bincount(circular_windows(returns, 3)[..., 0].ravel()).tolist() == [3] * 7

    drawn = block_bootstrap(returns, 200, 5, 3, np.random.default_rng(0))
    np.testing.assert_array_equal(drawn[..., 1], 10 * drawn[..., 0])
    assert (np.diff(drawn[..., 0]) % 7 == 1).all(axis=0).tolist() == [True, True, False, True]
