"""What only a layout can get wrong: narrow screens, swipes, and toolbars."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import download_button, downloaded, served, wait_until_drawn

pytestmark = pytest.mark.slow

LONG_NAME = "20240301-063000-the-rates-desk"
NOTHING_AS_SOMETHING = r"-0(\.0+)?(?![\d.])(%| pt)|p = 0\.00\b|\(0\.000\)"


@pytest.fixture(scope="module")
def url(run_folder, desk_folder, tmp_path_factory):
    folder = shutil.copytree(run_folder, tmp_path_factory.mktemp("layout") / LONG_NAME)
    with served(folder, desk_folder, cwd=folder.parent) as (url, _):
        yield url


def overlap(one, other):
    one, other = one.bounding_box(), other.bounding_box()
    spans = (("x", "width"), ("y", "height"))
    return all(one[at] < other[at] + other[size] and other[at] < one[at] + one[size] for at, size in spans)


def swipe_moves(page, chart):
    """How far up the screen a finger drags the chart, and whether its axis stayed as it was."""
    chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
    axis, box = "chart => String(chart._fullLayout.yaxis.range)", chart.bounding_box()
    before, touch = chart.evaluate(axis), page.context.new_cdp_session(page)
    for kind, rise in (("touchStart", 0), *(("touchMove", rise) for rise in range(10, 130, 10))):
        point = {"x": 220, "y": box["y"] + 0.75 * box["height"] - rise}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    return box["y"] - chart.bounding_box()["y"], chart.evaluate(axis) == before


@pytest.mark.parametrize(
    "title", ["Today", "Asset", "Book", "Days like today", "Forgetting", "Crisis memory", "Versions and nights"]
)
def test_a_page_fits_a_phone_with_its_title_on_one_line(phone, url, desk_folder, title):
    phone.goto(f"{url}/{title.lower().replace(' ', '-').removeprefix('today')}?folder={desk_folder}")
    wait_until_drawn(phone, title)
    main = phone.get_by_test_id("stMain")
    expect(phone.get_by_test_id("stException")).to_have_count(0)
    assert phone.locator("h1").bounding_box()["height"] < 50
    assert main.evaluate("main => main.scrollWidth") <= 390
    assert not re.search(NOTHING_AS_SOMETHING, main.inner_text())


def test_on_a_phone_a_swipe_scrolls_and_the_folders_name_is_in_view(phone, url):
    phone.goto(url)
    wait_until_drawn(phone, "Today")
    moved, unzoomed = swipe_moves(phone, phone.locator(".js-plotly-plot").first)
    assert moved > 50 and unzoomed
    box = phone.get_by_role("combobox", name="Folder")
    assert box.input_value().startswith(LONG_NAME)
    assert box.evaluate("(box, name) => ((box.value = name), box.scrollWidth <= box.clientWidth)", LONG_NAME)


def test_on_a_phone_the_reports_heatmaps_keep_their_width_and_a_swipe_scrolls(phone, run_folder):
    phone.goto((run_folder / "report.html").as_uri())
    phone.wait_for_selector("body[data-drawn]")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    assert min(panel.bounding_box()["width"] for panel in phone.locator(".hm image").all()) > 130
    assert not re.search(NOTHING_AS_SOMETHING, phone.locator("main").text_content())
    moved, unzoomed = swipe_moves(phone, phone.locator(".js-plotly-plot").first)
    assert moved > 50 and unzoomed


def test_no_toolbar_covers_a_legend_or_a_download_and_every_download_is_guarded(page, url):
    page.set_viewport_size({"width": 1000, "height": 900})
    page.goto(f"{url}/crisis-memory")
    wait_until_drawn(page, "Crisis memory")
    for chart in page.locator(".js-plotly-plot:has(.legend)").all():
        assert not overlap(chart.locator(".modebar"), chart.locator(".main-svg").first)
    page.get_by_text("Show ").first.click()
    grid, button = page.get_by_test_id("stDataFrame"), download_button(page, "Every day held")
    grid.hover()
    expect(grid.get_by_role("button", name="Search")).to_be_visible()
    assert grid.get_by_role("button", name="Download").count() == 0
    assert not overlap(grid.get_by_test_id("stElementToolbarButtonContainer"), button)
    assert list(downloaded(page, button)) == ["Date", "Asset", "Role", "Crisis", "Model"]
