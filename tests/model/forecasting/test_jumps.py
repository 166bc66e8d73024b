"""A split, a bad print or a frozen feed must not own the forecast, and a real crash must still come through."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.doubts import bounded
from regimecl.data.filters import FilterBank
from regimecl.data.jumps import screen
from regimecl.data.panel import Panel
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import load_settings
from tests.markets import QUICK, closes, long_prices

KO, DAY = closes(["KO"], "2016", "2018-09")["KO"], pd.Timestamp("2018-06-15")
SPLITS = {"5:4": 0.8, "4:3": 0.75, "3:2": 2 / 3, "2:1": 0.5, "10:1": 0.1, "1:10": 10}
PRINTS = {"high print": 1.2, "low print": 0.9, "slipped digit": 10}


def walked(prices):
    """The one-day forecasts by date, and the notices."""
    run = rcl.backtest(prices, challengers=[], config=QUICK)
    return run.forecasts.query("horizon == 1").set_index("date"), run.notices


@cache
def clean():
    return walked(KO)[0][DAY:]


@pytest.mark.parametrize("fault", [*SPLITS, *PRINTS])
def test_a_split_or_a_bad_print_is_soon_forgotten_and_marked_meanwhile(fault):
    spoilt = (
        KO * np.where(KO.index >= DAY, SPLITS.get(fault, 1), 1) * np.where(KO.index == DAY, PRINTS.get(fault, 1), 1)
    )
    forecasts, notices = walked(spoilt)
    ratio = (forecasts["var_99"][DAY:] / clean()["var_99"]).to_numpy()
    assert ratio[0] < 4 and ratio[5] < 1.15 and ratio[10:].max() < 1.3 and ratio[30:].max() < 1.2 and ratio.min() > 0.85
    assert forecasts["suspect"][DAY:].tolist() == [day < 30 for day in range(len(ratio))]
    assert any(f"KO on {DAY:%F}" in notice for notice in notices)


@pytest.mark.parametrize("factor", [0.95, 1.06])
def test_a_print_that_the_next_session_undoes_is_forgotten_although_it_was_no_jump(factor):
    forecasts, notices = walked(KO * np.where(KO.index == DAY, factor, 1))
    ratio = (forecasts["var_99"][DAY:] / clean()["var_99"]).to_numpy()
    assert ratio[0] > 1.5 and ratio[5:].max() < 1.1 and forecasts["suspect"][DAY:].iloc[1]
    assert any(f"KO on {DAY:%F}" in notice for notice in notices)


def test_filters_forget_a_bad_print_wherever_the_walk_pauses():
    prices = KO * np.where(KO.index == DAY, 0.95, 1)
    whole = rcl.Forecaster(config=QUICK).fit(prices)
    for pause in "2018-06-14", "2018-06-15", "2018-06-18":
        pieces = rcl.Forecaster(config=QUICK).fit(prices, until=pause).update(prices[pause:])
        pd.testing.assert_frame_equal(pieces.forecast(), whole.forecast(), check_exact=True)


def test_a_print_of_the_lead_is_forgotten_alike_by_a_walk_and_by_the_detector_alone():
    prices = KO * np.where(KO.index == "2017-06-15", 1.06, 1)
    walk = Walk(load_settings(QUICK), long_prices(prices.to_frame()))
    pd.testing.assert_frame_equal(rcl.detect_regimes(prices), walk.regime_table())


def test_the_ceiling_after_a_jump_gives_way_to_a_rise_that_the_model_foresees():
    panel = screen(Panel.of(long_prices((KO * np.where(KO.index >= DAY, 0.5, 1)).to_frame())))
    rows, since = np.arange(len(panel.days)), panel.since_jump
    said = 0.01 * np.where(since < 30, 2, 1) * np.where(since == 20, 3, 1)
    vol = bounded(said[:, None], [1], panel, rows, {})[:, 0]
    assert vol[since == 19] < 0.012 and vol[since == 21] < 0.012 and 0.025 < vol[since == 20] < 0.033


def test_a_quiet_range_shows_that_a_jump_was_no_crash():
    def believed(span):
        bars = long_prices((KO * np.where(KO.index >= DAY, 0.75, 1)).to_frame())
        panel = screen(
            Panel.of(bars.assign(high=bars["close"] * np.where(bars["date"] == DAY, 1 + span, 1.01), low=bars["close"]))
        )
        return -panel.guarded[panel.days == DAY].item()

    assert believed(0.01) < 0.02 and believed(0.25) > 0.05


def test_a_broken_peg_comes_through_within_days():
    returns = np.random.default_rng(3).normal(size=400) * np.append(np.full(360, 3e-4), np.full(40, 0.012))
    returns[360] = np.log(0.85)
    forecasts, _ = walked(pd.Series(np.exp(returns.cumsum()), KO.index[:400], name="PEG"))
    assert forecasts["vol"][KO.index[363] : KO.index[389]].between(0.006, 0.04).all()


def test_frozen_closes_are_marked_by_the_third_day_and_do_not_lower_the_forecast():
    prices = closes(["JPM"], "2018", "2020-04")["JPM"]
    prices["2020-02-24":"2020-03-31"] = prices["2020-02-21"]
    forecasts, notices = walked(prices)
    frozen = forecasts["2020-02-26":"2020-03-31"]
    assert frozen["suspect"].all() and not forecasts["suspect"][:"2020-02-24"].any()
    assert (frozen["vol"] >= forecasts["vol"]["2020-02-21"]).all() and any("frozen" in notice for notice in notices)


def test_a_forecaster_and_a_store_carry_the_mark(tmp_path):
    split, later = KO * np.where(KO.index >= DAY, 0.75, 1), "2018-06-20"
    assert rcl.Forecaster(config=QUICK).fit(split, until="2018-06-14").forecast(split[:later])["suspect"].all()
    store = rcl.Store(tmp_path)
    store.retrain(split, until=DAY, config=QUICK)
    status = store.retrain(split, until=later)
    assert store.forecast()["suspect"].all() and status["suspect"] == {"KO": f"{DAY:%F}"}
    assert list(store.events()["kind"]).count("suspect") == 1
    assert store.retrain(split)["suspect"] == {} and not store.forecast()["suspect"].any()


def test_screening_in_pieces_is_screening_at_once():
    random = np.random.default_rng(0)
    for _ in range(10):
        prints = random.choice([0, 1, -3], 200, p=[0.96, 0.02, 0.02]) * random.lognormal(0, 0.2, 200)
        moves = random.normal(0, 0.001, 200) * (np.arange(200) % 90 < 80)
        panel = Panel.of(long_prices(pd.DataFrame({"X": np.exp(prints + moves.cumsum())}, KO.index[:200])))
        whole, bank, cut = screen(panel), FilterBank(), random.integers(1, 199)
        head = Panel(
            ("X",),
            ("X",),
            panel.listed,
            np.array([0, cut]),
            *(getattr(panel, name)[:cut] for name in Panel.ROW_COLUMNS),
        )
        parts = screen(head, bank), screen(panel.ending(panel.age > cut), bank)
        for name in whole.ROW_COLUMNS:
            np.testing.assert_array_equal(
                np.append(*(getattr(part, name) for part in parts)), getattr(whole, name), name
            )


def test_ordinary_days_and_coarse_ticks_are_left_alone():
    ticks = 1 + 0.01 * np.random.default_rng(0).choice([-1, 0, 1], len(KO), p=[0.02, 0.96, 0.02]).cumsum()
    panel = screen(Panel.of(long_prices(KO.to_frame().assign(PENNY=ticks))))
    known = panel.age > 100  # nothing tells yet how often a new asset's price stands still
    assert np.array_equal(panel.guarded[known], panel.returns[known]) and not panel.suspect[known].any()
