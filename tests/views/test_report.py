import html
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape

import regimecl as rcl
from regimecl.errors import SettingsError
from regimecl.views import report
from regimecl.views.blocks import Headline, Headlines, Notes, ReportSection, Table
from regimecl.views.html import write_page
from regimecl.views.validation.explorer import explorer_section
from tests.evaluation.backtesting.simulated import simulated_run
from tests.views.levels import level_run

AWKWARD = ("<img src=x>", "![a](b)", "</script><!--", "=1+1")


def parts(path):
    """The HTML that a reader sees, and the data that the scripts draw."""
    page = path.read_text(encoding="utf-8").partition("</main>")[0]
    contents = {
        "figures": list(map(json.loads, re.findall(r"<script>figures.push\((.*)\);</script>", page))),
        "explorer": json.loads("".join(re.findall("<script>window.explorer = (.*);</script>", page)) or "[]"),
        "tables": {name: html.unescape(csv) for name, csv in re.findall('data-name="(.*)" data-csv="([^"]*)"', page)},
    }
    return re.sub('<script>.*</script>|data-csv="[^"]*"', "", page), contents


@pytest.fixture(scope="module")
def run():
    def with_a_gap(forecasts):
        gap = (forecasts["model"] == "ewma") & (forecasts["asset"] == "=1+1") & (forecasts["date"].dt.year == 2008)
        return forecasts.assign(vol=forecasts["vol"].mask(gap))

    return simulated_run(
        assets=AWKWARD, edit=with_a_gap, config={"tuned_until": "2006"}, notices=["a <b>fit</b> failed"]
    )


@pytest.fixture(scope="module")
def saved(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "run"
    run.save(folder)
    return parts(folder / "report.html")


def test_it_holds_the_verdict_every_notice_and_every_section(run, saved):
    visible, _ = saved
    for line in run.verdict().splitlines():
        assert escape(line) in visible
    titles = ["Verdict", "Between models", "Each asset", "Regime by regime", "Errors by regime"]
    titles += ["Learning and forgetting", "Past regimes", "Days like today", "Last day", "Settings"]
    assert re.findall("<h2.*?>(.*?)</h2>", visible) == titles
    assert not re.search(r"""(src|href)=["'](?!#)""", visible)


def test_in_sample_days_are_marked(saved):
    visible, contents = saved
    assert "In-sample: the settings were tuned on data up to 2006-12-31" in visible
    assert "In-sample days" in visible
    for figure in contents["figures"][:3]:
        assert "in-sample" in [note["text"] for note in figure["layout"]["annotations"]]
        assert "2006-12-31" in [shape["x1"] for shape in figure["layout"]["shapes"]]


def test_names_stay_text_in_the_page_its_figures_and_its_downloads(saved):
    visible, contents = saved
    drawn = visible + json.dumps(contents["figures"])
    for name in (AWKWARD[0], AWKWARD[2]):
        assert name not in drawn
        assert escape(name) in visible
    tests = next(csv for name, csv in contents["tables"].items() if name.startswith("tests-of-var"))
    assert set(pd.read_csv(io.StringIO(tests))["Asset"]) == {*AWKWARD[:3], "'=1+1"}


def test_every_model_and_asset_has_its_tests_and_its_traffic_light(run, saved):
    (visible, contents), summary = saved, run.summary(by_asset=True)
    for asset, pairs in zip(run.assets, contents["explorer"], strict=True):
        for model, pair in zip(run.models, pairs, strict=True):
            row = next(line for line in visible.splitlines() if line.startswith(f"<tr><td>{escape(asset)}<td>{model}<"))
            p = summary.loc[(model, asset), "christoffersen_exact_p"]
            assert (f">{p:.3f}<" if p >= 0.001 else ">&lt; 0.001<") in row and ">0.000<" not in row
            assert sum(pair["counts"]) == summary.loc[(model, asset), "days"]
            light = run.traffic_light(model, asset)
            days = light["date"].to_numpy("datetime64[D]").astype(int)[:, None]
            enters, leaves, _, _ = np.reshape(pair["breaches"], (-1, 4)).T
            assert list(((enters <= days) & (days < leaves)).sum(axis=1)) == list(light["breaches"])
            assert pair["span"] == [days[0], days[-1]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        {"scales": {"si+agem": 1}, "assets": ("A",), "horizons": (1,), "days": 300},
        {"scales": {"gjr-fhs": 1}, "assets": ("A",), "days": 300},
        {"scales": {"si+agem": 9, "ewma": 9}, "days": 24},
        {"scales": {"si+agem": 1, "ewma": 1}, "days": 21},
    ],
    ids=["no challenger", "no method", "three days and no breach", "no outcome"],
)
def test_a_bare_run_still_gets_a_whole_report(shape, tmp_path):
    report.write_run_report(simulated_run(**shape), tmp_path / "report.html")
    visible, _ = parts(tmp_path / "report.html")
    assert not re.search(r"\b(nan|None|NaT)\b(?! yet)", visible.split(">Settings</h2>")[0])


def test_a_fault_in_a_view_is_raised_and_does_not_cost_the_run(monkeypatch, tmp_path):
    monkeypatch.setattr(report, "verdict_section", lambda run: 1 / 0)
    with pytest.raises(RuntimeError, match="the run is saved"):
        simulated_run({"si+agem": 1}, assets=("A",), days=100).save(tmp_path / "run")
    assert rcl.load_run(tmp_path / "run").assets == ["A"]


def test_every_string_of_a_section_is_escaped_and_a_long_table_says_that_it_is_cut(tmp_path):
    tag = "<i>"
    table = Table(tag, pd.DataFrame({tag: [tag] * 5}), note=tag, most_rows=2)
    write_page(
        tag, [ReportSection(tag, tag, [Notes([tag]), Headlines([Headline(tag, tag, tag)]), table])], tmp_path / "p"
    )
    visible, contents = parts(tmp_path / "p")
    assert tag not in visible
    assert visible.count("<td>&lt;i&gt;") == 2
    assert "the first 2 of 5 rows" in visible
    assert contents["tables"]["i"].count(tag) == 6


def test_the_subtitle_and_text_in_attributes_are_escaped_too(tmp_path):
    tag = '"><i>'
    write_page("title", [ReportSection("Title", "Answer", [Notes(["line"], colour=tag)])], tmp_path / "p", tag)
    visible, _ = parts(tmp_path / "p")
    assert "<i>" not in visible
    assert visible.count(escape(tag)) == 2


def test_a_block_that_cannot_be_drawn_fails_and_leaves_the_earlier_page_whole(tmp_path):
    (tmp_path / "p").write_text("earlier")
    broken = Table("Table", pd.DataFrame({"x": [1.0]}), floats="no spec")
    with pytest.raises(ValueError, match="format"):
        write_page("title", [ReportSection("Broken", "Answer", [broken])], tmp_path / "p")
    assert (tmp_path / "p").read_text() == "earlier"


def test_a_page_gets_its_folder_and_an_unwritable_path_a_message(tmp_path):
    write_page("title", [], page := tmp_path / "new folder" / "page.html")
    with pytest.raises(SettingsError, match="cannot write"):
        write_page("title", [], page / "page.html")


def test_a_levels_rises_are_dated_beside_its_falls():
    run = level_run()
    (price,), (level,) = explorer_section(run).blocks[0].contents
    rose = run.outcomes("si+agem", "RATE").query("realised_return > var_99_up")[::-1]
    days, leaves, moves, limits = np.transpose([row for row in level["breaches"] if row[2] > 0])
    assert len(rose) > 1 and all(row[2] < 0 for row in price["breaches"]) and (days == leaves).all()
    assert list(pd.to_datetime(days, unit="D")) == list(rose["realised_on"])
    np.testing.assert_allclose([moves / 1e4, limits / 1e4], rose[["realised_return", "var_99_up"]].T, atol=5e-5)
