import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from tests.house import BRIEF, WIDE, house_table, long_table, riskmetrics
from tests.markets import QUICK

RETURNS = np.log(WIDE).diff()


def validate(table, prices=WIDE, **options):
    return rcl.validate(table, prices, **{"challengers": "ewma", "config": BRIEF} | options)


@pytest.fixture(scope="module")
def var_only():
    return rcl.validate(house_table(), WIDE, config=BRIEF)


def test_garchs_exported_forecasts_get_the_figures_that_they_had_in_the_backtest(tmp_path):
    backtest = rcl.backtest(WIDE, "frozen", challengers="gjr-fhs", config=QUICK | BRIEF)
    backtest.forecasts.query("model == 'gjr-fhs'").to_csv(tmp_path / "garch.csv", index=False)
    run = rcl.validate(tmp_path / "garch.csv", WIDE, config=QUICK | BRIEF)
    assert run.models == ["gjr-fhs (yours)", "gjr-fhs"]

    def of(table, model):
        rows = table[table["model"] == model].drop(columns="model").reset_index(drop=True)
        return rows.drop(columns=rows.filter(regex="^(pit_|dm_|mcs_)|forgetting|transfer"))

    calls = {"summary": {}, "by_regime": {}, "by_crisis": {}, "breaches": {}, "daily_losses": {}}
    for call, options in [*calls.items(), ("summary", {"by_asset": True})]:
        then, now = (getattr(each, call)(**options).reset_index(drop=call != "summary") for each in (backtest, run))
        assert len(of(then, "gjr-fhs"))
        for model in run.models:
            pd.testing.assert_frame_equal(of(now, model), of(then, "gjr-fhs"), check_exact=True)
    pd.testing.assert_frame_equal(run.traffic_light(), backtest.traffic_light("gjr-fhs"))
    assert run.notices[-1] == (
        "gjr-fhs (yours) gives no 1-day whole distribution, so its results at that horizon leave out PIT"
    )


def test_a_row_is_scored_on_the_session_after_its_date(var_only):
    breached = (RETURNS.shift(-1) < -2.326 * riskmetrics()).sum()
    assert var_only.summary(by_asset=True).loc["house", "breaches_99"].to_dict() == breached.to_dict()
    assert breached.min() > 5


def test_var_alone_leaves_out_the_other_tests_and_names_them(var_only):
    own, rival = (var_only.summary().loc[model] for model in ("house", "gjr-fhs"))
    taken = ["pinball_ratio", "dm_pinball_p", "mcs_pinball_p", "kupiec_99_exact_pass", "green_share", "pooled_99_p"]
    left_out = ["qlike_1d", "fz0", "es_z2_pass", "pit_pass", "breach_rate_975", "kupiec_975_pass", "stormy_qlike"]
    assert own[taken].notna().all() and own[[*left_out, "fz0_won", "mcs_fz0_p"]].isna().all()
    assert rival[left_out].notna().all()
    assert var_only.notices[-1] == (
        "house gives no 1-day vol, var_975, es_975 or whole distribution, so its results at that horizon leave out "
        "QLIKE, the tests of 97.5% VaR, the ES tests with FZ0 and PIT"
    )
    assert "gjr-fhs" in var_only.verdict().splitlines()[0] and "99% VaR" in var_only.verdict().splitlines()[0]
    assert var_only.by_crisis().query("crisis == 'gfc-2008'")["pinball_ratio"].notna().all()


@pytest.mark.parametrize(
    ("columns", "challengers"),
    [
        (["vol"], "ewma"),
        pytest.param(["var_99"], "none", marks=pytest.mark.slow),
        pytest.param(["var_975"], "ewma", marks=pytest.mark.slow),
        pytest.param(["var_975", "es_975"], "ewma", marks=pytest.mark.slow),
    ],
)
def test_any_columns_give_a_whole_report_and_a_missing_var_is_no_green_light(columns, challengers, tmp_path, caplog):
    table = house_table(*columns).query("asset != 'SP500' and date < '2009-03'")
    run = validate(table, challengers=challengers)
    run.save(tmp_path)
    loaded = rcl.load_run(tmp_path)
    assert not caplog.records and loaded.verdict() == run.verdict()
    assert "nan" not in run.verdict() and ">nan" not in (tmp_path / "report.html").read_text().split("<script")[0]
    assert (run.lead, run.shown_asset, run.latest()["date"].max()) == ("SP500", "JPM", table["date"].max())
    tested = "var_99" in columns
    assert run.summary(by_asset=True).loc["house", ["zone", "breaches_99"]].notna().all(axis=None) == tested
    assert (len(loaded.traffic_light()) > 0) == tested == pd.notna(run.summary()["breach_rate_99"]["house"])


def test_var_in_money_is_breached_exactly_when_the_pnl_passes_it(tmp_path, cli):
    pnl = (2e6 * WIDE["JPM"].pct_change()).round()
    var = (2e6 * 2.326 * riskmetrics()["JPM"]).round().shift()
    book = pd.DataFrame({"PnL": pnl, "VaR 99%": var}).dropna()
    book.iloc[[100, 200], 0] = -book.iloc[[100, 200], 1] + [1, -1]
    book.to_csv(file := tmp_path / "book.csv")
    call = "validate", file, file, "--values", "pnl", "--column", "PnL", "--capital", 2e6, "--out", tmp_path / "run"
    refused = cli(*call)
    assert refused.code == 3 and "--dated applies" in refused.err
    assert cli(*call, "--dated", "applies", "--challengers", "none").code == 0
    run = rcl.load_run(tmp_path / "run")
    assert list(run.breaches()["realised_on"]) == list(book.index[book["PnL"] < -book["VaR 99%"]])
    assert "book's figures were read as money, on a capital of 2,000,000" in run.notices


def test_a_table_dated_by_the_day_that_it_applies_to_scores_the_same(var_only):
    run = rcl.validate(house_table(shift=1), WIDE, dated="applies", config=BRIEF)
    pd.testing.assert_frame_equal(run.summary(), var_only.summary())


def historical(shift):
    return long_table(var_99=-RETURNS.rolling(250).quantile(0.01).shift(shift))


def with_cell(column, value):
    return house_table().assign(**{column: lambda table: table[column].astype(object).mask(table.index == 7, value)})


MISTAKES = {
    "or two off: .* 1 session before .* give --dated applies": lambda: house_table(shift=1),
    "or two off: .* 1 session after .* look-ahead": lambda: house_table(shift=-1),
    "or two off: .* after the close": lambda: long_table(vol=riskmetrics(), var_99=2.326 * riskmetrics().shift(-1)),
    "2 sessions before": lambda: house_table(shift=2),
    "or two off: .* before": lambda: historical(1),
    "or two off: .* after": lambda: historical(-1),
    "forecasts of KO rise": lambda: pd.concat([house_table().query("asset != 'KO'"), house_table(shift=-1)[2::3]]),
    "a calendar day later": lambda: house_table().assign(date=lambda table: table["date"] - pd.Timedelta(days=1)),
    "var_99 is about .* in percent": lambda: house_table().eval("var_99 = 100 * var_99"),
    "es_975 is about .* in percent": lambda: house_table("var_99", "es_975").eval("es_975 = 100 * es_975"),
    "in money .*--capital": lambda: house_table().eval("var_99 = 1e6 * var_99"),
    "annualised": lambda: house_table("vol").eval("vol = 15.9 * vol"),
    "a variance": lambda: house_table("vol").eval("vol = vol * vol"),
    "var_99 is negative .* change its sign": lambda: house_table().eval("var_99 = -var_99"),
    "var_99 is negative for JPM on 2006": lambda: with_cell("var_99", -0.01),
    "'high' in row 7 under 'var_99' is not a number": lambda: with_cell("var_99", "high"),
    "row 7 has no date": lambda: with_cell("date", None),
    "'ko', but there are no such prices.* KO": lambda: with_cell("asset", "ko"),
    "no column asset": lambda: house_table().query("asset == 'KO'").drop(columns="asset"),
    "the columns are date, asset, risk": lambda: house_table().rename(columns={"var_99": "risk"}),
    "second forecast of SP500": lambda: pd.concat([house_table(), house_table()[:1].assign(var_99=0.5)]),
    "no one-day vol": lambda: house_table().assign(horizon=2),
    "give var_975 beside it": lambda: house_table("es_975"),
    "horizon 0.5": lambda: house_table().assign(horizon=0.5),
    "none is a day of the returns": lambda: house_table().assign(date=lambda t: t["date"] + pd.Timedelta(weeks=520)),
    "'desk' and 'DESK' seem to be one": lambda: house_table().assign(model=lambda t: np.where(t.index, "DESK", "desk")),
    "holds no forecast": lambda: house_table()[:0],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named(message):
    with pytest.raises(rcl.DataError, match=f"^(house|desk): .*{message}"):
        validate(MISTAKES[message]())


@pytest.mark.parametrize(
    "table",
    [
        historical(0),
        long_table(var_99=RETURNS * 0 + 0.03),
        long_table(var_99=2.326 * riskmetrics().ewm(halflife=3).mean()),
        long_table(var_99=2.326 * riskmetrics().resample("W-MON").last().reindex(WIDE.index).ffill()),
    ],
    ids=["historical", "constant", "smoothed", "weekly"],
)
def test_a_slow_model_is_not_taken_for_a_late_one(table):
    assert not [notice for notice in validate(table, challengers="none").notices if "rise and fall" in notice]


def test_saying_what_the_dates_mean_never_hides_look_ahead():
    assert "look-ahead" in validate(house_table(shift=-1), dated="made", challengers="none").notices[0]
    assert "stale" in validate(house_table(shift=1), dated="made", challengers="none").notices[0]
    with pytest.raises(rcl.DataError, match=r"look-ahead.*only if a date is the day"):
        validate(house_table(), dated="applies")


def test_a_var_that_knows_the_coming_week_is_too_good_to_be_true(var_only):
    hindsight = long_table(var_99=2.326 * np.sqrt((RETURNS**2).rolling(11, center=True).mean()))
    assert "too good to be true" in validate(hindsight, challengers="gjr-fhs").verdict()
    assert "Warning" not in var_only.verdict()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_var_of_zero_is_breached_by_any_loss():
    run = validate(with_cell("var_99", 0.0), challengers="none")
    day, asset = house_table().loc[7, ["date", "asset"]]
    assert len(run.breaches().query("date == @day and asset == @asset")) == (RETURNS.shift(-1)[asset][day] < 0)


def test_gaps_holidays_and_days_before_the_rival_are_told_of():
    table = long_table(var_99=RETURNS.abs().ewm(alpha=0.06).mean() * 3 + 0.001)
    table = pd.concat([table.drop(index=[900, 903]), table[:1].assign(date=pd.Timestamp("2008-12-25"))])
    notices = "\n".join(validate(table).notices)
    assert "house has no usable forecast on 2 days of SP500" in notices
    assert "left out of house: 1 row of SP500, the first dated 2008-12-25" in notices
    assert "ewma has no usable forecast on 177 days" in notices
    with pytest.raises(rcl.DataError, match="too little history"):
        validate(table, until="2006-02")
    assert validate(table, until="2006-02", challengers="none").summary()["days"]["house"] == len(WIDE[:"2006-02"]) - 2


def test_several_models_and_horizons_are_each_scored_on_what_they_give():
    daily = house_table("vol", "var_99").assign(horizon=1)
    weekly = daily.drop(columns="vol").assign(horizon=5, var_99=daily["var_99"] * 5**0.5)
    wide = house_table().assign(horizon=1, model="wide").eval("var_99 = 2 * var_99")
    run = validate(pd.concat([pd.concat([daily, weekly]).assign(model="tight"), wide]), start="2008")
    assert (run.models, run.horizons, run.forecasts["date"].min().year) == (["tight", "wide", "ewma"], [1, 5], 2008)
    assert run.summary()["coverage_5d_pass"].notna().tolist() == [True, False, True]
    assert run.summary()["qlike_5d"].notna().tolist() == [False, False, True]
    assert "It beats wide on 99% VaR" in run.verdict()


def test_a_file_as_a_spreadsheet_saves_it_and_an_indexed_frame_are_the_same_table(tmp_path):
    table = house_table().round({"var_99": 4})
    lines = [f"{row.date:%d.%m.%Y};{row.asset};{row.var_99:.2%}".replace(".", ",") for row in table.itertuples()]
    lines = [line.replace(",", ".", 2) for line in lines]
    (tmp_path / "house.csv").write_text("\r\n".join(["Daily risk", "", "Datum;Ticker;99% VaR", *lines]), "utf-16")
    table.to_parquet(tmp_path / "house.parquet")
    expected = validate(table, challengers="none").forecasts
    for given in (tmp_path / "house.csv", tmp_path / "house.parquet", table.set_index(["asset", "date"])[::-1]):
        pd.testing.assert_frame_equal(validate(given, challengers="none").forecasts, expected)


@pytest.mark.slow
def test_the_command_imports_no_torch(tmp_path):
    WIDE.to_csv(tmp_path / "prices.csv")
    house_table().to_csv(tmp_path / "house.csv", index=False)
    line = [sys.executable, "-X", "importtime", "-m", "regimecl", "validate", "house.csv", "prices.csv", "--out", "run"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "plotly" in imported and "torch" not in imported
    assert "Pinball" in done.stdout and "QLIKE \n" not in done.stdout and (tmp_path / "run" / "report.html").exists()
