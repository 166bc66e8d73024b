"""Which asset, which day and which column, where a file's labels leave room for a mistake."""

import pandas as pd
import pytest

from regimecl import DataError
from regimecl.data.readers.sources import inspect_prices, read_prices
from tests.data.histories import assert_holds, bars, lines, save

HISTORY, OTHER = bars(), bars(level=50, seed=1)
ISO = "{d:%Y-%m-%d}"
DAILY = HISTORY.set_axis(pd.date_range("2008-06-02", periods=80, name="date").as_unit("us"))


def assets_of(folder, files, **options):
    for name, history in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        history.to_csv(folder / name)
    prices = read_prices(*(folder / name for name in files), **options)
    return prices.groupby("asset", sort=False).size().to_dict()


@pytest.mark.parametrize(
    ("files", "assets"),
    [
        ({"BRK.A.csv": HISTORY * 1500, "BRK.B.csv": HISTORY}, ["BRK.A", "BRK.B"]),
        ({"RIO.csv": HISTORY, "RIO.L.2008a.csv": OTHER[:40], "RIO.L.2008b.csv": OTHER[40:]}, ["RIO", "RIO.L"]),
        ({"vod.uk.txt": HISTORY, "vod.us.txt": OTHER}, ["vod.uk", "vod.us"]),
        ({"gold/prices.csv": HISTORY, "oil/prices.csv": OTHER}, ["gold/prices", "oil/prices"]),
        ({"a.csv": HISTORY.assign(name="Fund"), "b.csv": OTHER.assign(name="Fund")}, ["a", "b"]),
        ({"spx.old.csv": HISTORY[:50] * 0.98, "spx.new.csv": HISTORY[30:]}, ["spx"]),
        ({"VOD.L.csv": HISTORY}, ["VOD"]),
    ],
)
def test_files_share_a_name_only_if_they_hold_one_instrument(tmp_path, files, assets):
    assert assets_of(tmp_path, files) == dict.fromkeys(assets, 80)


def test_two_instruments_in_one_file_are_not_advised_to_be_spliced(tmp_path):
    both = pd.concat([HISTORY.assign(series="EQ"), OTHER[::5].assign(series="N2")]).assign(symbol="ABC")
    for table, advice in ((both, "'series' tells them apart"), (both.drop(columns="series"), "two instruments")):
        with pytest.raises(DataError, match=advice) as refusal:
            read_prices(table)
        assert "keep-" not in str(refusal.value)
    assert_holds(read_prices(both, where="Series=eq"), HISTORY)
    with pytest.raises(DataError, match=r"no row has 'EQQ' under 'series'.*did you mean 'EQ'"):
        read_prices(both, where="series=EQQ")
    assert "no column 'segment'" in inspect_prices(HISTORY, where="segment=EQ").notices[0]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("As Of,NAV per Share,Shares Outstanding", ISO + ",{c},5000"),
        ("净值日期,单位净值,累计净值", ISO + ",{c},{h}"),
        ("Date,NAV,Net Assets", ISO + ",{c},{h}"),
        ("Date,Close", "{d:%d/%m}/2551,{c}"),
        ("Date,Close", "2551-{d:%m-%d},{c}"),
        ("Date,Close", "2551{d:%m%d},{c}"),
    ],
)
def test_a_funds_file_and_buddhist_years(tmp_path, header, row):
    prices = read_prices(save(tmp_path / "x.csv", header, lines(HISTORY, row)))
    assert_holds(prices, HISTORY, ["close"])
    assert set(prices["asset"]) == {"x"}


def test_a_buddhist_leap_day_is_read_and_other_far_years_are_refused(tmp_path):
    leap = save(tmp_path / "x.csv", "Date,Close", "28/02/2551,1.5", "29/02/2551,1.6")
    assert str(read_prices(leap)["date"].max().date()) == "2008-02-29"
    with pytest.raises(DataError, match="2808-09-22: that day is centuries ahead"):
        read_prices(save(tmp_path / "x.csv", "Date,Close", lines(HISTORY, ISO + ",{c}"), "2808-09-22,1000"))


def test_an_asset_keeps_its_japanese_name(tmp_path):
    file = save(tmp_path / "x.csv", "取引日,日経平均（円）", lines(HISTORY, ISO + ",{c}"), encoding="cp932")  # noqa: RUF001
    assert read_prices(file)["asset"][0].startswith("日経平均")


def test_a_column_of_daily_changes_is_no_asset():
    table = pd.DataFrame({"Arvo": HISTORY["close"], "Muutos": (HISTORY["close"].pct_change() * 100).round(2)})
    assert_holds(read_prices(table), HISTORY, ["close"])
    assert set(read_prices(table.assign(Toinen=OTHER["close"]))["asset"]) == {"Arvo", "Toinen"}


@pytest.mark.parametrize("labels", [("ann_date", "end_date"), ("Julkaistu", "Päivä"), ("Date", "NAV Date")])
def test_a_price_is_dated_by_its_day_and_not_by_its_publication(labels):
    columns = (HISTORY.index + pd.offsets.BDay(), HISTORY.index)
    table = pd.DataFrame(dict(zip(labels, columns, strict=True)) | {"NAV": HISTORY["close"].to_numpy()})
    assert_holds(read_prices(table), HISTORY, ["close"])


@pytest.mark.parametrize(
    ("history", "label", "stamp"),
    [(DAILY, "snapped_at", ISO + " 00:00:00 UTC"), (HISTORY, "time", "{u}000"), (HISTORY, "t", ISO + "T00:00:00Z")],
)
def test_a_snapshot_at_midnight_closes_the_day_before(tmp_path, history, label, stamp):
    late = history.shift(1, freq="D")
    file = save(tmp_path / "x.csv", f"{label},price", lines(late, stamp + ",{c}"))
    reading = inspect_prices(file)
    assert_holds(reading.prices, history, ["close"])
    assert "closes of the day before" in reading.notices[0]
    assert_holds(read_prices(file, midnight="starts"), late, ["close"])


def test_where_midnight_may_be_either_the_date_stays_and_a_lone_price_gets_a_notice(tmp_path):
    for label, notices in (("price", 1), ("close", 0)):
        reading = inspect_prices(save(tmp_path / "x.csv", f"time,{label}", lines(DAILY, "{u},{c}")))
        assert_holds(reading.prices, DAILY, ["close"])
        assert len(reading.notices) == notices


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Pvm,Avaus,Ylin,Alin,Päätös,Vaihto", "{o},{h},{l},{c},{n}"),
        ("Pvm,Päätös,Alin,Ylin,Avaus", "{c},{l},{h},{o}"),
        ("Date,Open,High,Low,Päätös,Vaihto", "{o},{h},{l},{c},{n}"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_close_under_an_unknown_name_is_told_by_how_it_behaves(tmp_path, header, row, order):
    reading = inspect_prices(save(tmp_path / "x.csv", header, lines(HISTORY[::order], f"{ISO},{row}")))
    assert_holds(reading.prices, HISTORY)
    assert "'Päätös' behaves as the close" in reading.notices[0]
