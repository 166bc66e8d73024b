"""The figures that a browser shows of a trade, a breach and the memory are the library's."""

import pandas as pd
import pytest
from playwright.sync_api import expect

import regimecl as rcl
from tests.dashboard.browser import choose, download_button, downloaded, go_to, served, wait_until_drawn

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def url(options_folder, desk_folder, run_folder):
    with served(options_folder, desk_folder, run_folder, cwd=run_folder.parent) as (url, _):
        yield url


def tile(page, label):
    return page.locator(".rcl-headlines > div", has=page.get_by_text(label, exact=True)).locator("dd").first


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    wait_until_drawn(page, "Book")


def test_a_typed_trade_in_a_foreign_asset_is_asked_its_currency_and_repeated_with_its_value(page, url, options_folder):
    store, main = rcl.Store(options_folder), page.get_by_test_id("stMain")
    risk, closes = rcl.portfolio_risk(store), store.quotes().groupby("asset")["close"].last()
    page.goto(f"{url}/book")
    wait_until_drawn(page, "Book")
    page.get_by_text("a trade or a shock to try").click()
    choose(page, "What if we trade", "N225")
    choose(page, "Given as", "Quantity")
    enter(page, "Amount", "1,000")
    expect(main).to_contain_text("its currency is not known; give it under “It trades in”")
    enter(page, "It trades in", "JPY")
    dollars = 1000 * closes["N225"] / closes["USDJPY"]
    after = risk.what_if(pd.DataFrame({"asset": ["N225"], "quantity": 1000, "currency": "JPY"}))
    expect(tile(page, "Net value of buying 1,000 N225")).to_have_text(f"USD {dollars:,.0f}")
    expect(tile(page, "1-day 99% VaR after that")).to_have_text(risk.amount(after["var_99"]))
    expect(main).to_contain_text(risk.verdict())
    choose(page, "Given as", "Money, as reported")
    expect(tile(page, "Net value of buying USD 1,000 of N225")).to_have_text("USD 1,000")


def test_the_books_breach_has_one_size_on_today_and_on_its_own_page(page, url, desk_folder):
    (breach,) = rcl.Store(desk_folder).book().record.query("breach and desk.isna()").itertuples()
    page.goto(f"{url}/?folder={desk_folder}")
    wait_until_drawn(page, "Today")
    expect(page.locator(".rcl-answer")).to_contain_text(
        f"losing {-breach.pnl:,.0f} against {breach.var_99_amount:,.0f}"
    )
    go_to(page, "Book")
    shown = downloaded(page, download_button(page, "Breaches since the record began"))
    assert shown[["P&L", "99% VaR"]].iloc[0].tolist() == pytest.approx([breach.pnl, breach.var_99_amount])


def test_the_memory_counts_each_day_once_and_lists_crisis_days_first(page, url, run_folder):
    run = rcl.load_run(run_folder)
    pinned, of_base = (rows.query("model == 'si+agem' and role == 'pinned'") for rows in (run.memory, run.base_memory))
    count = len(pinned.drop_duplicates(["asset", "date"]))
    page.goto(f"{url}/crisis-memory?folder={run_folder}")
    wait_until_drawn(page, "Crisis memory")
    expect(tile(page, "Pinned")).to_have_text(f"{count + of_base['rows'].sum():,}")
    days, crises = (downloaded(page, download_button(page, title)) for title in ("Every day held", "of your prices"))
    assert set(days["Role"][:count]) == {"pinned"} and not days.duplicated(["Asset", "Date"]).any()
    assert crises["Pinned"].sum() == count and (crises["Pinned on"] >= crises["End"]).all()
