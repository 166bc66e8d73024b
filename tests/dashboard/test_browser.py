"""The dashboard and the report in a real Chromium."""

import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from playwright.sync_api import expect

import regimecl as rcl
from regimecl.evaluation.backtesting.run import load_run
from tests.dashboard.browser import choose, download_button, downloaded, go_to, served, wait_until_drawn
from tests.dashboard.conftest import IMAGE_TAG, MARKDOWN_IMAGE
from tests.house import BRIEF, WIDE, house_table
from tests.markets import closes
from tests.views.levels import level_run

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


def test_the_report_draws_offline_and_shows_any_model_on_any_asset(page, run_folder):
    run = load_run(run_folder)
    page.context.set_offline(True)
    page.goto((run_folder / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    assert page.locator("[data-figure] .cartesianlayer").count() == page.locator("[data-figure]").count() > 8
    page.select_option("#asset", label=IMAGE_TAG)
    page.select_option("#model", label="ewma")
    section = page.locator("section:has(#asset)")
    expect(section).to_contain_text(f"On {IMAGE_TAG}, ewma's 1-day 99% VaR")
    expect(section.locator("td:first-child:visible").first).to_have_text(IMAGE_TAG)
    assert page.locator("img").count() == 0

    light, pit = section.locator("[data-figure]").evaluate_all("all => all.map(({data: [{x, y}]}) => ({x, y}))")
    expected = run.traffic_light("ewma", IMAGE_TAG)
    drawn = pd.Series(light["y"], pd.to_datetime(light["x"])).reindex(expected["date"], method="ffill")
    assert list(drawn) == list(expected["breaches"])
    assert pit["y"] == list(run.pit_histogram().query("model == 'ewma' and asset == @IMAGE_TAG")["count"])
    breaches = run.breaches().query("model == 'ewma' and asset == @IMAGE_TAG and horizon == 1").iloc[::-1]
    listed = downloaded(page, page.locator("#breaches button"))
    assert list(listed["Breached on"]) == list(breaches["realised_on"].dt.strftime("%Y-%m-%d"))
    assert list(listed["Return"]) == pytest.approx(list(breaches["realised_return"]), abs=5.1e-5)


def test_the_report_shows_no_traffic_light_for_a_model_without_var(page, tmp_path):
    table = pd.concat([house_table().assign(model="desk"), house_table("vol").assign(model="quant")])
    rcl.validate(table, WIDE, challengers="none", config=BRIEF).save(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    light = page.get_by_role("heading", name="Basel traffic light")
    expect(light).to_be_visible()
    page.select_option("#model", "quant")
    expect(light).to_be_hidden()
    expect(page.locator("#breaches")).to_be_hidden()


def test_the_report_lists_a_levels_rises(page, tmp_path):
    (run := level_run()).save(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    page.select_option("#asset", "RATE")
    breached = run.outcomes("si+agem", "RATE").query("realised_return > var_99_up or -realised_return > var_99")
    listed = downloaded(page, page.locator("#breaches button"))
    assert list(listed["Return"]) == pytest.approx(list(breached["realised_return"][::-1]), abs=5.1e-5)
