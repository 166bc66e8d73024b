"""The dashboard and the report in a real Chromium."""

import sys
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from regimecl.evaluation.backtesting.run import load_run
from tests.dashboard.browser import choose, download_button, downloaded, go_to, served, wait_until_drawn
from tests.dashboard.conftest import IMAGE_TAG, MARKDOWN_IMAGE
from tests.markets import closes

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "apps" / "dashboard.py"
STREAMLIT_RUN = [sys.executable, "-m", "streamlit", "run", str(SCRIPT), "--server.port"]


def listening_addresses(server):
    return {each.laddr.ip for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"}


def test_every_page_draws_and_answers_a_control(page, run_folder, store_folder, tmp_path):
    main = page.get_by_test_id("stMain")
    with served(run_folder, store_folder, cwd=tmp_path) as (url, server):
        assert listening_addresses(server) == {"127.0.0.1"}
        page.goto(url)
        wait_until_drawn(page, "Today")
        for name in (MARKDOWN_IMAGE, IMAGE_TAG):
            choose(page, "Asset", name)
            expect(main).to_contain_text(f"{name}'s 1-day 99% VaR is")
            expect(page.locator(".ytick").get_by_text(name, exact=True)).to_be_visible()
        wait_until_drawn(page, "Today")
        table = downloaded(page, download_button(page, "figures"))
        assert list(table["Asset"]) == ["SP500", IMAGE_TAG, MARKDOWN_IMAGE]

        go_to(page, "Regimes")
        choose(page, "Against", "RiskMetrics (ewma)")
        expect(main).to_contain_text("in each regime, against RiskMetrics (ewma)")
        expect(main).to_contain_text(f"{IMAGE_TAG}: price and volatility")
        go_to(page, "Forgetting")
        expect(main).to_contain_text("The forgetting matrix")
        go_to(page, "Crisis memory")
        page.get_by_text("Show ").first.click()
        expect(page.get_by_test_id("stDataFrame")).to_be_visible()
        go_to(page, "Validation")
        choose(page, "Model", "unprotected net (finetune)")
        expect(main).to_contain_text("finetune's 1-day 99% VaR was breached")

        go_to(page, "New backtest")
        file = {"name": "desk.csv", "mimeType": "text/csv", "buffer": closes().to_csv().encode()}
        page.locator("input[type=file]").first.set_input_files(file)
        expect(main).to_contain_text("Read 3 assets from 3 Jan 2005")
        expect(main).to_contain_text("Forecast as of 2009-12-31")
        page.get_by_role("button", name="Start the backtest").click()
        page.get_by_role("button", name="Open the run").click(timeout=600_000)
        expect(main).to_contain_text("On 31 Dec 2009, the backtest's last day")

        choose(page, "Folder", f"store, in {store_folder.parent}")
        expect(main).to_contain_text("The last night failed")
        go_to(page, "Versions and nights")
        expect(main).to_contain_text("1 of 3 recorded nights failed")


def test_streamlit_run_serves_the_same_app_on_loopback(page, run_folder, tmp_path):
    with served(run_folder, command=STREAMLIT_RUN, cwd=tmp_path) as (url, server):
        assert listening_addresses(server) == {"127.0.0.1"}
        page.goto(f"{url}/forgetting")
        wait_until_drawn(page, "Forgetting")
        expect(page.get_by_test_id("stPlotlyChart")).to_have_count(3)


def test_the_report_draws_offline_and_downloads_every_assets_breaches(page, run_folder):
    run = load_run(run_folder)
    page.context.set_offline(True)
    page.goto((run_folder / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("[data-figure] .cartesianlayer").count() == page.locator("[data-figure]").count() > 8
    expect(page.locator("#asset-by-asset")).to_contain_text(IMAGE_TAG)
    assert page.locator("img").count() == 0

    breaches = run.breaches().query("model == 'si+agem' and asset == @IMAGE_TAG and horizon == 1").iloc[::-1]
    listed = downloaded(page, page.locator("button[data-name^=dated-breaches]")).query("Asset == @IMAGE_TAG")
    assert list(listed["Breached on"]) == list(breaches["realised_on"].dt.strftime("%Y-%m-%d"))
    assert list(listed["Return"]) == pytest.approx(list(breaches["realised_return"]), abs=1e-7)
