import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.views.added.scenarios import sections
from regimecl.views.html import write_page
from tests.markets import closes
from tests.views.charts import figures


def drawn(prices, **options):
    return rcl.draw_scenarios(prices, like="gfc-2008", paths=200, generator="bootstrap", **options)


def test_a_run_without_scenarios_has_no_section():
    assert sections({"portfolio_risk": pd.DataFrame()}) == []


def test_the_charts_show_the_paths_and_losses_that_were_drawn():
    result = drawn(closes(start="2008"), weights={"JPM": 1})
    (section,) = sections(result.extras())
    fan, tail = ({trace.name: trace for trace in figure.data} for figure in figures(section))

    lead = np.expm1(result.paths.query("asset == 'SP500'").groupby("path")["log_return"].sum())
    assert np.array(fan["bootstrap"].y)[[0, -1]] == pytest.approx(lead.quantile([0.05, 0.95]).to_numpy())
    losses = result.losses.query("source == 'bootstrap'")["loss"]
    assert tail["bootstrap"].y == pytest.approx([(losses >= loss).mean() for loss in tail["bootstrap"].x], abs=0.006)
    assert section.answer.startswith("200 bootstrap paths, from prices to 31 Dec 2009")


def test_one_asset_with_markup_in_its_name(tmp_path):
    (section,) = sections(drawn(closes(["KO"], start="2008").rename(columns={"KO": "<b>KO"})).extras())
    write_page("Scenarios", [section], tmp_path / "page.html")

    assert "correlation" not in section.answer
    assert len(figures(section)) == 1
    assert "<b>KO" not in (tmp_path / "page.html").read_text()


def test_the_answer_counts_only_what_vcl_wins():
    scores = {"like": ["calm"] * 3 + ["crisis"] * 3, "model": ["vcl", "ewc", "finetune"] * 2}
    scores |= {"log_likelihood": [1, 2, 3, 2, 3, 1], "over_finetune": [-2, -1, 0, 1, 2, 0], "standard_error": 0.1}
    (section,) = sections({"scenarios_likelihoods": pd.DataFrame(scores).assign(as_of=pd.Timestamp("2019-12-31"))})

    assert "fine-tuned VAE on 1 of 2 kinds of day, and than the EWC VAE on 0" in section.answer


def test_the_view_does_not_import_torch():
    subprocess.run(
        [sys.executable, "-c", "import sys, regimecl.views.added.scenarios; assert 'torch' not in sys.modules"],
        check=True,
    )
