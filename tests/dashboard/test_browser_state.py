"""What is on show stays what was chosen, and what is so, as a browser moves on and as folders change."""

import shutil
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import choose, download_button, downloaded, go_to, served, wait_until_drawn
from tests.dashboard.conftest import IMAGE_TAG

pytestmark = pytest.mark.slow


def test_choices_outlast_another_page_a_reload_and_the_back_button(page, run_folder, tmp_path):
    answer, errors = page.locator(".rcl-answer").first, page.locator(".rcl-answer").last
    with served(run_folder, cwd=tmp_path) as (url, _):
        page.goto(f"{url}/regimes?folder={run_folder}")
        wait_until_drawn(page, "Regimes")
        expect(errors).to_contain_text("On all 3 assets")
        choose(page, "Asset", IMAGE_TAG)
        page.get_by_text("Errors of this asset alone").click()
        expect(errors).to_contain_text(f"On {IMAGE_TAG},")
        go_to(page, "Forgetting")
        page.reload()
        wait_until_drawn(page, "Forgetting")
        page.get_by_text("In plain words").first.click()
        expect(page.get_by_text("retrained on the current regime with no guard").first).to_be_visible()
        page.go_back()
        wait_until_drawn(page, "Regimes")
        expect(errors).to_contain_text(f"On {IMAGE_TAG},")

        go_to(page, "Validation")
        choose(page, "Model", "RiskMetrics (ewma)")
        choose(page, "Horizon", "10 days")
        breaches = downloaded(page, download_button(page, f"Dated breaches: {IMAGE_TAG}, ewma, 10 days"))
        assert breaches.attrs["name"] == "dated-breaches-img-src-x-ewma-10-days.csv"
        assert breaches[["Asset", "Model", "Horizon"]].iloc[0].tolist() == [IMAGE_TAG, "ewma", 10]

        go_to(page, "Book")
        file = {"name": "desk.csv", "mimeType": "text/csv", "buffer": b"asset,position\nSP500,1000000\n"}
        choose_file = page.locator("input[type=file]").first
        choose_file.set_input_files(file)
        expect(answer).to_contain_text("These are the positions of desk.csv")
        go_to(page, "Today")
        go_to(page, "Book")
        expect(answer).to_contain_text("These are the positions of desk.csv")


def test_every_control_shows_what_the_address_says_on_every_page(page, run_folder, tmp_path):
    query = {"asset": IMAGE_TAG, "horizon": "10", "loss": "fz0", "model": "ewma", "against": "finetune"}
    shown = {"Asset": IMAGE_TAG, "Horizon": "10 days", "Loss": "FZ0", "Model": "RiskMetrics (ewma)"}
    shown["Against"], seen = "unprotected net (finetune)", set()
    with served(run_folder, cwd=tmp_path) as (url, _):
        page.goto(f"{url}/regimes?{urlencode(query)}")
        wait_until_drawn(page, "Regimes")
        for title in ("Validation", "Asset", "Today", "Crisis memory", "Regimes", "Validation"):
            go_to(page, title)
            assert query.items() <= dict(parse_qsl(urlsplit(page.url).query)).items()
            boxes = {label: page.get_by_role("combobox", name=label, exact=True) for label in shown}
            values = {label: box.input_value() for label, box in boxes.items() if box.count()}
            assert "Asset" in values and values.items() <= shown.items(), title
            seen |= set(values)
        assert seen == set(shown)
        assert set(downloaded(page, download_button(page, "Dated breaches"))["Asset"]) == {IMAGE_TAG}


def test_an_open_page_follows_the_job_and_says_when_its_folder_has_gone(page, desk, run_folder, tmp_path):
    main = page.get_by_test_id("stMain")
    shutil.copytree(run_folder, tmp_path / "other")
    with served(tmp_path, cwd=tmp_path) as (url, _):
        page.clock.install()
        page.goto(url)
        expect(main).to_contain_text("breached their VaR since 6 Aug 2009")
        wait_until_drawn(page, "Today")
        desk.retrain(until="2009-08-09")
        page.clock.fast_forward("00:30")
        expect(main).to_contain_text("succeeded with nothing new to publish")
        go_to(page, "Asset")
        shutil.rmtree(desk.path)
        page.clock.fast_forward("00:30")
        expect(main).to_contain_text(f"{desk.path} has gone")
        page.reload()
        expect(main).to_contain_text(f"{desk.path} has gone")
        expect(page.get_by_role("dialog")).to_have_count(0)


def test_the_report_keeps_its_boxes_and_its_results_together(page, run_folder):
    section = page.locator("section:has(#asset)")
    page.goto((run_folder / "report.html").as_uri())
    page.select_option("#asset", label=IMAGE_TAG)
    page.goto((run_folder / "run.json").as_uri())
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(page.locator("#asset")).to_have_value(IMAGE_TAG)
        expect(section.locator(".rcl-answer")).to_contain_text(f"On {IMAGE_TAG},")
    expect(section.get_by_role("heading", name=f"Basel traffic light: {IMAGE_TAG}, si+agem, 1 day")).to_be_visible()
    breaches = downloaded(page, page.locator("#breaches button"))
    assert breaches.attrs["name"] == "dated-breaches-img-src-x-si-agem-1-day.csv"
    assert set(breaches["Asset"]) == {IMAGE_TAG}
