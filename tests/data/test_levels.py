"""Yields, spreads and prices that reach zero move by differences, from the reader to the store."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.readers.sources import as_prices, inspect_prices
from regimecl.views.today.freshness import backtest_freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.today.overview import today_section
from tests.markets import closes

SPY = closes(("SP500",), "2003", "2009")["SP500"]
# Its changes are the index's log returns times five, mirrored, so its tails are known from the index's.
YIELD = (0.5 - 5 * np.log(SPY / SPY.iloc[0])).rename("bund")


@pytest.fixture(scope="module")
def run():
    return rcl.backtest(rcl.read_prices(SPY, YIELD, levels="BUND"))


def test_a_negative_value_is_refused_with_advice_that_works(cli, tmp_path):
    YIELD.to_csv(tmp_path / "bund.csv")
    assert "give --levels bund" in cli("prices", tmp_path / "bund.csv").err
    for name in ("out.csv", "out.parquet", "out.xlsx"):
        assert cli("prices", tmp_path / "bund.csv", "--levels", "bund", "--out", tmp_path / name).code == 0
        pd.testing.assert_frame_equal(rcl.read_prices(tmp_path / name), rcl.read_prices(YIELD, levels="bund"))


POSITIVE = (YIELD - YIELD.min() + 0.1).round(2)


@pytest.mark.parametrize(
    "series",
    [
        POSITIVE.rename("x"),
        POSITIVE[:50].map("{:.2f}%".format).rename("x"),
        *(POSITIVE[:50].rename(name) for name in ("US10Y", "DGS2", "^TNX", "USGG10YR Index", "HY OAS", "euribor3m")),
    ],
    ids=lambda series: series.name,
)
def test_a_rate_that_is_not_named_a_level_is_asked_about(series):
    with pytest.raises(rcl.DataError, match=r"--levels .*dv01.*--repair keep-prices"):
        rcl.read_prices(series)
    level = rcl.read_prices(series, levels=[series.name])
    assert level["close"].tolist() == POSITIVE[: len(series)].tolist() and level["is_level"].all()
    assert "is_level" not in as_prices(rcl.read_prices(series, repair="keep-prices"))


@pytest.mark.parametrize("name", ["x", "High Yield Bond", "Gilt Fund", "GILT", "OAS", "QYLD", "Investra", "EURUSD"])
def test_a_low_price_is_no_rate(name):
    assert not inspect_prices((SPY / 200).round(2).rename(name)).refusals


@pytest.mark.parametrize("until", ["1991", "1992-01", "1992-04", "1992", "1993-06", "1994", "1996"])
def test_nor_are_the_samples_early_prices_which_adjusting_has_made_low(until):
    assert not inspect_prices("sample", until=until).refusals


def test_a_mistyped_level_is_pointed_out():
    assert "did you mean 'bund'" in inspect_prices(POSITIVE, levels="bnud").findings[-1].message


def test_forecasts_are_in_the_levels_own_unit_and_do_not_depend_on_it(run):
    outcomes = run.outcomes(asset="bund")
    assert outcomes["realised_return"][:-1].to_numpy() == pytest.approx(YIELD.diff()[61:].to_numpy())
    assert (outcomes["vol"] / run.outcomes(asset="SP500")["vol"]).median() == pytest.approx(5, rel=0.1)
    in_points = rcl.backtest(rcl.read_prices(SPY, 100 * YIELD + 700, levels="bund"), challengers=[])
    assert in_points.outcomes(asset="bund")["vol"].to_numpy() == pytest.approx(
        100 * outcomes["vol"].to_numpy(), rel=1e-3
    )


def test_every_model_has_the_tail_of_a_rise_and_is_tested_on_it(run):
    tests = run.summary(by_asset=True)
    assert tests["breach_rate_99_up"].xs("bund", level="asset").between(0.005, 0.03).all()
    assert (
        tests["breach_rate_99_up"].xs("SP500", level="asset").between(0.005, 0.03).all()
        and "Kupiec on rises" in run.verdict()
    )
    rise, fall = (run.outcomes("historical", asset) for asset in ("bund", "SP500"))
    assert rise["es_975_up"].to_numpy() == pytest.approx(5 * fall["es_975"].to_numpy(), rel=1e-5)


def test_a_report_shows_a_level_in_its_own_unit(run, tmp_path, caplog):
    run.save(tmp_path)
    last = LastDay.of_run(run)
    section = today_section(last, backtest_freshness(last), "bund")
    var = run.outcomes(asset="bund")["var_99"].iloc[-1]
    assert f"VaR is {var:.3g}," in section.answer and "the report lacks" not in caplog.text
    tables = {block.title: block.frame for block in section.blocks if hasattr(block, "frame")}
    assert list(tables["Levels"]["asset"]) == ["bund"] and list(tables[f"{run.champion}'s figures"]["asset"]) == [
        "SP500"
    ]


def test_a_store_equals_the_backtest_and_counts_a_rise_as_a_breach(run, tmp_path):
    store, both = rcl.Store(tmp_path), pd.concat([SPY, YIELD], axis=1)
    store.retrain(both, until="2008-09-26", config={"data": {"levels": ["bund"]}})
    store.retrain(both["2008-09":"2008-10-02"])
    ledger = store.ledger(asset="bund")
    shared = ledger.merge(run.forecasts, on=["model", "asset", "date", "horizon"])
    assert len(shared) == len(ledger) and (shared["var_99_up_x"] == shared["var_99_up_y"]).all()
    assert ledger.query("date == '2008-09-26' and horizon == 1")["breach_up"].all()
    with pytest.raises(rcl.SettingsError, match="bund from a level to a price"):
        store.retrain(both["2008-09":"2008-10-03"] + 9, config={"data": {"levels": []}})
