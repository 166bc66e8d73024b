"""Implied volatilities, events and outside series: how they are read and checked, and what HAR makes of them."""

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.data.checks.implied import believable
from regimecl.data.covariates import AFTER_CLOSE, ANY_TIME, BEFORE_OPEN, LONG_AGO, Lookup
from regimecl.data.panel import Panel
from regimecl.data.readers.covariates import inspect_covariates
from regimecl.data.readers.sources import as_prices
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.settings import load_settings
from tests.markets import option_market

CLOSES, IMPLIED, RESULTS = option_market()
PRICES = as_prices(CLOSES, load_settings(data={"market": "us"}))
A = pd.DataFrame({"close": CLOSES["A"], "implied_vol": IMPLIED["A"]}).head(30)


@pytest.fixture
def saved(tmp_path):
    def save(table, name="series.csv"):
        (tmp_path / name).write_text(table if isinstance(table, str) else table.to_csv())
        return str(tmp_path / name)

    return save


def read(prices=PRICES, **config):
    return inspect_covariates(load_settings(config), prices)


def owners(table):
    return set(map(tuple, table[["name", "asset", "market"]].to_numpy()))


LAYOUTS = {
    "percent": A,
    "fraction": A.assign(implied_vol=A["implied_vol"] / 100),
    "percent sign": A.assign(implied_vol=A["implied_vol"].astype(str) + "%"),
    "switch of units": A.assign(implied_vol=A["implied_vol"] / np.repeat([1, 100], 15)),
    "another label": A.set_axis(["Close", "Implied Volatility (%)"], axis=1),
    "short label": A.set_axis(["Close", "IV"], axis=1),
    "long": A.assign(asset="A"),
    "wide": A.set_axis(["A", "A_implied_vol"], axis=1).assign(B=CLOSES["B"]),
    "two header rows": pd.concat({"A": A, "B": CLOSES["B"].head(30).to_frame("close")}, axis=1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_implied_volatility_travels_with_the_prices_as_a_fraction(layout, saved, tmp_path):
    prices = rcl.read_prices(saved(LAYOUTS[layout], "A.csv"))
    assert set(prices["asset"]) <= {"A", "B"}
    np.testing.assert_allclose(prices.query("asset == 'A'")[["close", "implied_vol"]], A / [1, 100])
    assert prices.query("asset == 'B'")["implied_vol"].isna().all()
    prices.to_parquet(tmp_path / "again.parquet")
    for again in (prices, tmp_path / "again.parquet"):
        pd.testing.assert_frame_equal(as_prices(again), prices)


def test_implied_volatility_alone_is_no_price(saved):
    with pytest.raises(rcl.DataError, match="no prices"):
        rcl.read_prices(saved(A[["implied_vol"]]))


def test_a_series_is_its_assets_or_else_the_markets(saved):
    wide = saved(IMPLIED.set_axis(["a", "OTHER"], axis=1))
    assert owners(read(data={"implied": wide})[0]) == {("implied", "A", "")}
    index = saved(IMPLIED["A"].rename("fear"), "index.csv")
    table, notices = read(data={"implied": [wide, index], "market": "us"})
    assert (owners(table), notices) == ({("implied", "A", ""), ("implied", "", "us")}, [])
    table, [notice] = read(data={"implied": index})
    assert owners(table) == {("implied", "", "")}
    assert "a day late for A and B" in notice and "--market us" in notice


def test_only_its_own_market_reads_an_index_on_its_own_date(saved):
    table, _ = read(data={"implied": saved(IMPLIED["A"].rename("VIX")), "market": "us"})
    days, quoted = IMPLIED.index[1:9].to_numpy("datetime64[D]"), IMPLIED["A"].to_numpy() / 100
    np.testing.assert_allclose(Lookup(table).on(days, "implied", "", "us"), quoted[1:9])
    np.testing.assert_allclose(Lookup(table).on(days, "implied", "", "tokyo"), quoted[:8])


def test_a_market_keeps_one_series(saved):
    sources = [saved(IMPLIED[asset].rename(name), f"{name}.csv") for asset, name in (("A", "one"), ("B", "two"))]
    table, [notice] = read(data={"implied": sources, "market": "us"})
    assert len(table) == len(IMPLIED) and "two was not used" in notice
    table, _ = read(data={"implied": sources, "market": "us", "markets": {"TWO": "eu"}})
    assert set(table["market"]) == {"us", "eu"}


def test_an_index_that_is_forecast_too_is_not_its_own_implied_volatility(saved):
    prices = as_prices(CLOSES.assign(VIX=IMPLIED["A"]))
    assert owners(read(prices, data={"implied": saved(IMPLIED["A"].rename("VIX"))})[0]) == {("implied", "", "")}


def test_prices_that_close_the_day_before_do_not_date_a_series_early(saved):
    source = saved(IMPLIED["A"])
    table, _ = read(data={"implied": source, "midnight": "ends"}, outside={"x": {"source": source}})
    assert table["date"].tolist() == 2 * IMPLIED.index.tolist()


def test_a_wide_file_stays_wide_before_its_other_columns_begin(saved):
    source = saved(IMPLIED.assign(A=IMPLIED["A"]["2006":]).rename(columns={"B": "OTHER"}))
    table, notices = read(until="2005", data={"implied": source}, outside={"x": {"source": source}})
    assert table.empty and "was not used" in notices[0]


def test_an_outside_series_may_be_zero_negative_and_sparse(saved):
    source = saved("DATE,SPREAD\n2008-03-01,-0.5\n2008-01-01,0\n2008-02-01,.\n2008-04-01,2\n")
    table, _ = read(until="2008-03", data={"values": "percent"}, outside={"x": {"source": source}})
    assert table.set_index("known")["value"].to_dict() == {
        pd.Timestamp("2008-01-02"): 0,
        pd.Timestamp("2008-03-02"): -0.5,
    }
    with pytest.raises(rcl.DataError, match="2008-01-01: the value is not a number, or there are several"):
        read(outside={"x": {"source": saved("date,x\n2008-01-01,1\n2008-01-01,2\n")}})


@pytest.mark.parametrize("factor", [0.15, 4, 10])
def test_a_bad_print_is_left_out_and_a_real_leap_comes_a_day_late(factor, saved):
    spoilt = IMPLIED.copy()
    spoilt.iloc[300, 0] *= factor
    spoilt.iloc[-40:, 1] *= 3.3
    table, notices = read(data={"implied": saved(spoilt)})
    kept = table.pivot(index="date", columns="asset", values="value").reindex(IMPLIED.index)
    assert np.argwhere(kept.isna()).tolist() == [[300, 0], [len(kept) - 40, 1]]
    assert f"on {IMPLIED.index[300]:%F}, like a bad print" in notices[0]
    earlier, _ = read(data={"implied": saved(spoilt[:301])})
    pd.testing.assert_frame_equal(earlier, table[table["date"] <= IMPLIED.index[300]].reset_index(drop=True))


@pytest.mark.parametrize("name", ["A", "index"])
@pytest.mark.parametrize("unit", [lambda v: v / 1590, lambda v: v / 15.9, lambda v: (v / 100) ** 2, lambda v: v**2])
def test_a_daily_figure_or_a_variance_is_refused(name, unit, saved):
    with pytest.raises(rcl.DataError, match="a daily figure or a variance"):
        read(data={"implied": saved(unit(IMPLIED["A"]).rename(name))})


def test_dates_that_are_a_day_off_are_refused_or_remarked_on(saved):
    early = saved(IMPLIED.shift(-1))
    with pytest.raises(rcl.DataError, match="of A foretells the return of A 1 session ahead"):
        read(data={"implied": early})
    with pytest.raises(rcl.DataError, match=r"raise outside\.x\.lag_days"):
        read(outside={"x": {"source": early, "lag_days": 0}})
    assert read(outside={"x": {"source": early}})[1] == []
    assert "A and B follows the return of the day before" in read(data={"implied": saved(IMPLIED.shift(1))})[1][0]


@pytest.mark.parametrize(
    "leak", [lambda r: r.shift(-1), lambda r: r.abs().shift(-1), lambda r: r.rolling(10).std().shift(-10)]
)
def test_a_series_that_holds_later_returns_is_refused(leak, saved):
    source = saved(leak(np.log(CLOSES["A"]).diff()))
    with pytest.raises(rcl.DataError, match="look-ahead"):
        read(outside={"x": {"source": source, "lag_days": 0}})


def test_a_series_or_a_calendar_that_stops_is_remarked_on(saved):
    calendar = saved(RESULTS[RESULTS["date"] < "2007"].set_index("asset"), "results.csv")
    _, notices = read(data={"implied": saved(IMPLIED[:"2007"]), "events": calendar})
    assert notices[0].startswith("event.results of A and B has nothing after 2006")
    assert notices[1].startswith("the implied volatility of A and B has nothing after 2007-12-31")


def test_a_calendar_is_read_as_people_save_it(saved):
    calendar = """Earnings calendar

Firma;Report Date;Type;Time;Announced
a;25.01.2008;Q4 Earnings;Before Market Open;
B;28.01.2008;;AMC;02.01.2008
B;28.01.2008;;AMC;03.01.2008
OTHER;29.01.2008;;;
;30.01.2008;FOMC;;
;31.01.2008;;;
A;25.04.2008;;;01.04.2008
"""
    table, _ = read(until="2008-01-10", data={"events": saved(calendar)})
    assert table.astype({"date": str})[["name", "asset", "date", "known", "value"]].to_numpy().tolist() == [
        ["event.fomc", "", "2008-01-30", LONG_AGO, ANY_TIME],
        ["event.results", "A", "2008-01-25", LONG_AGO, BEFORE_OPEN],
        ["event.results", "B", "2008-01-28", pd.Timestamp("2008-01-02"), AFTER_CLOSE],
        ["event.scheduled", "", "2008-01-31", LONG_AGO, ANY_TIME],
    ]
    assert len(read(data={"events": saved("date\n2008-01-30\n")})[0]) == 1
    with pytest.raises(rcl.DataError, match="call one `date`"):
        read(data={"events": saved("asset,quarter\nA,Q1\n")})


def test_events_of_firms_that_are_not_held_are_for_no_asset(saved):
    table, [notice] = read(data={"events": saved("Company,Date,Event\nAcme Inc,2008-01-30,Earnings\n")})
    assert table.empty and "check its names" in notice


def har(prices, **config):
    settings = load_settings(config, challengers="har", warmup_years=1)
    table, _ = inspect_covariates(settings, prices)
    forecasts = walk_challengers(Panel.of(prices), settings, covariates=table)["har"].forecasts
    return forecasts.query("horizon == 1").pivot(index="date", columns="asset", values="vol")


def test_har_gains_from_each_kind_of_series_and_reads_nothing_later(saved):
    data = {"implied": saved(IMPLIED), "events": saved(RESULTS.set_index("asset"), "results.csv")}
    outside = {"x": {"source": data["implied"], "lag_days": 0, "log": True}}

    def loss(vol):
        return (np.log(CLOSES).diff().shift(-1) ** 2 / vol**2 + 2 * np.log(vol)).mean(axis=None)

    plain, timed, whole = (loss(har(PRICES, data={key: data[key] for key in keys})) for keys in ([], ["events"], data))
    assert plain - 0.02 > timed > whole + 0.01
    assert loss(har(PRICES, data={"events": data["events"]}, outside=outside)) < timed - 0.01
    early = har(PRICES[PRICES["date"] < "2007"], data=data, outside=outside, until="2006")
    pd.testing.assert_frame_equal(early, har(PRICES, data=data, outside=outside)[:"2006"], check_exact=True)


def test_a_bad_first_implied_volatility_does_not_cost_the_rest():
    days = pd.bdate_range("2020", periods=10).to_numpy().astype("datetime64[D]")
    assert np.isfinite(believable(days, np.array([2.0] + [0.2] * 9))[4:]).all()
