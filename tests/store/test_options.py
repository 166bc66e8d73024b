"""Options and limits in the nightly job."""

import json
import sys

import numpy as np
import pytest
from scipy.stats import norm

import regimecl as rcl
from tests.markets import closes
from tests.store.test_book import query

PRICES = closes(("SP500", "KO"), start="2008-02", until="2008-10")
BOOK = """asset,desk,type,strike,expiry,quantity,multiplier,implied_vol
KO,Cash,stock,,,1000,,
SP500,Vol,put,1200,2008-09-30,-10,100,{vol}
SP500,Vol,put,1000,2008-12-19,-1,100,30%
"""


def put(day, strike, vol, days):
    spot, width = PRICES["SP500"][day], vol * np.sqrt(days / 365)
    d = np.log(spot / strike) / width + width / 2
    return 100 * (strike * norm.cdf(width - d) - spot * norm.cdf(-d))


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Over a fall of 9%, after which the first put is quoted anew, and then expires and stays in the file."""
    folder = tmp_path_factory.mktemp("options")
    alerts, store = folder / "alerts", rcl.Store(folder / "store")
    note = [sys.executable, "-c", f"import sys; open({str(alerts)!r}, 'a').write(sys.stdin.read())"]
    portfolio = {"weights": str(folder / "book.csv"), "limits": {"book": 1e7, "Vol": 30_000}}
    statuses = []
    for until, vol in (("2008-09-26", "35%"), ("2008-09-29", "90%"), ("2008-09-30", "90%"), ("2008-10-01", "90%")):
        (folder / "book.csv").write_text(BOOK.format(vol=vol))
        config = {"portfolio": portfolio, "store": {"alert_command": note}}
        statuses.append(store.retrain(PRICES, until=until, config=config))
    return store, statuses, [json.loads(line) for line in alerts.read_text().splitlines()]


def test_each_days_pnl_is_by_revaluation(nights):
    days = {"2008-09-26": (0.35, 4), "2008-09-29": (0.9, 1), "2008-09-30": (0.9, 1e-9)}
    values = [-10 * put(day, 1200, vol, left) - put(day, 1000, 0.3, left + 80) for day, (vol, left) in days.items()]
    last = put("2008-09-30", 1000, 0.3, 80) - put("2008-10-01", 1000, 0.3, 79)
    pnl = query(nights[0], "SELECT pnl FROM portfolio_record WHERE desk = 'Vol' ORDER BY date")
    assert np.ravel(pnl) == pytest.approx([*np.diff(values), last])


def test_an_expired_option_drops_out_with_a_notice(nights):
    book = nights[0].book()
    assert book.options["contract"].tolist() == ["SP500 2008-12-19 1000 put"] and nights[0].verify() == []
    assert "expired, and left out from then on, with no delivery: SP500 in row 3" in " ".join(book.notices)
    assert rcl.portfolio_risk(nights[0]).figures == book.figures


def test_a_limit_is_alerted_on_the_nights_that_it_is_exceeded(nights):
    store, statuses, alerts = nights
    exceeded = query(store, "SELECT as_of, name FROM portfolio_limits WHERE exceeded AND var_99 > var_limit")
    assert exceeded == [("2008-09-26", "Vol"), ("2008-09-29", "Vol")]
    assert [alert["as_of"] for alert in alerts if "limit" in alert["alerts"]] == [day for day, _ in exceeded]
    assert [status["limit_use"]["Vol"] > 1 for status in statuses] == [True, True, False, False]


def test_commands_and_the_report_show_limits_and_greeks(nights, cli, tmp_path):
    store, report = ("--store", nights[0].path), tmp_path / "book.html"
    printed = cli("portfolio", "risk", *store, "--report", report).out
    for text in (printed, cli("forecast", *store, "--book").out, report.read_text(encoding="utf-8")):
        assert "VaR limits" in text and "Greeks by underlying" in text and "30,000" in text
    assert "VaR limits" in cli("forecast", *store).out
    use = json.loads(cli("forecast", *store, "--book", "--json").out)["limits"]["Vol"]["use"]
    assert f'regimecl_limit_use{{desk="Vol"}} {use}' in cli("status", *store, "--prometheus").out


def test_a_new_table_of_limits_replaces_the_stored_one(nights, tmp_path):
    nights[0].backup(tmp_path / "store")
    config = {"portfolio": {"limits": {"Cash": 1e9}}}
    assert list(rcl.Store(tmp_path / "store").retrain(PRICES, until="2008-10-01", config=config)["limit_use"]) == [
        "Cash"
    ]


def test_another_book_is_held_to_the_limits_that_fit_it(nights):
    risk = rcl.portfolio_risk(nights[0], {"KO": 1}, capital=1e6)
    assert risk.limits["name"].tolist() == ["book"] and "limits of Vol do not apply" in " ".join(risk.notices)
