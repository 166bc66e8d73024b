import numpy as np
import pytest

from regimecl.errors import SettingsError
from regimecl.portfolio.strategies.accounts import check_timing, trade
from regimecl.settings.portfolio import TradingSettings
from tests.portfolio.books import board_of

HOLD = np.nan
FREE = {"cost_bps": 0, "borrowing_spread": 0}


def books(aligned, orders, **trading):
    orders = np.array(orders, float).reshape(len(aligned.days), -1)
    return trade(aligned, {"rule": orders}, TradingSettings(**trading))


def test_a_case_worked_out_on_paper():
    """With 1,000 in cash, costs of 1%, and orders for 50%, 50% and 200% on the first three days:

    day 2: the first order buys 500, which costs 5, and misses that day's +30%: 995, half of it invested.
    day 3: +10% makes 547.25 of 1,044.75. Selling 24.875 costs 0.24875: 1,044.50125.
    day 4: -20% leaves 417.8005 of 940.051125. Buying 1,462.30175 costs 14.6230175: 925.4281075.
    day 5: +5% on twice the capital, less a day's interest at 36.5% on the loan: 925.4281075 * 1.099.
    """
    aligned = board_of({"A": [0.5, 0.3, 0.1, -0.2, 0.05]}, days=np.arange("2024-01-01", "2024-01-07", dtype="M8[D]"))
    daily = books(aligned, [0.5, 0.5, 2, HOLD, HOLD], cost_bps=100, borrowing_spread=0.365)
    wealth = 1000 * (1 + daily["return"]).cumprod()
    assert daily["date"].dt.day.tolist() == [3, 4, 5, 6]
    assert wealth.tolist() == pytest.approx([995, 1044.50125, 925.4281075, 925.4281075 * 1.099], rel=1e-12)
    assert daily["turnover"].tolist() == pytest.approx([0.5, 24.875 / 1044.75, 1462.30175 / 940.051125, 0])
    assert daily["exposure"].tolist() == pytest.approx([0.5, 0.5, 2, 2.1 / 1.099])


def test_buy_and_hold_drifts_and_a_short_gains_from_a_fall():
    aligned = board_of({"A": [0, 0, 1.0, 0.5], "B": [0, 0, -0.5, -0.2]})
    daily = books(aligned, [[0.5, -0.25], *[[HOLD, HOLD]] * 3], **FREE)
    assert (1 + daily["return"]).prod() == pytest.approx(0.75 + 0.5 * 3 - 0.25 * 0.4)
    assert daily["turnover"].tolist() == [0.75, 0, 0]


def test_cash_earns_by_calendar_days():
    aligned = board_of({"A": [0.0] * 3}, days=["2024-01-03", "2024-01-04", "2024-01-05", "2024-01-08"])
    assert books(aligned, [0.25] * 3, cash_rate=0.365, **FREE)["return"].tolist() == pytest.approx(
        [0.001, 0.75 * 0.003]
    )


def test_an_order_waits_for_its_market_to_open():
    aligned = board_of({"A": [0, 0.1, 0.1, 0.1], "B": [0, np.nan, 0.2, 0.2]}, market=None)
    daily = books(aligned, [[0.5, 0.5], *[[HOLD, HOLD]] * 3], **FREE)
    assert daily["exposure"][0] == 0.5
    assert daily["return"].tolist() == pytest.approx([0, 0.05, (0.055 + 0.5 * 0.2) / 1.05])


def test_a_trade_is_not_sized_on_another_markets_close_of_the_same_day():
    def gain_of_tokyo(new_york):
        aligned = board_of({"tokyo": [0, 0, 0, 0.1], "ny": [0, 0, new_york, 0]}, market=None)
        wealth = (1 + books(aligned, [[0.5, 0.5]] * 4, **FREE)["return"]).cumprod()
        return wealth.diff().iloc[-1]

    assert gain_of_tokyo(-0.4) == pytest.approx(gain_of_tokyo(0.4))


def test_a_same_day_trade_needs_one_market():
    returns = {"A": [0.1, 0.2], "B": [0, 0]}
    assert books(board_of(returns), [[1, 0]] * 2, delay=0, **FREE)["return"].tolist() == pytest.approx([0, 0.2])
    with pytest.raises(SettingsError, match="close together"):
        check_timing(board_of(returns, market=None), TradingSettings(delay=0))


def test_a_ruined_strategy_stays_ruined():
    daily = books(board_of({"A": [0, 0, -0.6, 1.0, 0.1]}), [2] * 5, **FREE)
    assert daily["return"].tolist() == [0, -1, 0, 0]
    assert daily["exposure"].tolist() == [2, 0, 0, 0]
