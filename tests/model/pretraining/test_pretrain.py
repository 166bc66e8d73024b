import json
import shutil
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import regimecl as rcl
from regimecl.model.forecasting.base import Base
from regimecl.model.inputs.names import BASE_INPUTS
from regimecl.model.pretraining import summaries
from regimecl.model.pretraining.corpus import corpus_of, panel_of, read_classes
from regimecl.model.pretraining.rows import CorpusRows
from regimecl.model.pretraining.series import with_series
from regimecl.model.pretraining.views import views
from regimecl.model.pretraining.vintages import Pretraining
from regimecl.model.regimes.detection import find_regimes
from regimecl.progress import silent
from regimecl.settings import load_settings
from tests.corpora import BRIEF, corpus, pretrained, write_corpus
from tests.markets import NO_DIALS, closes, long_prices, option_market

USER = closes(("SP500", "KO"), "2006", "2011")
CUT = "2009-12-31"


def forecasts(base, **config):
    return rcl.backtest(USER, ["si+agem+replay", "base"], challengers=[], base=base, config=config).forecasts


def test_vintages_come_every_other_year_after_a_named_crisis_and_at_the_end(small_base, tmp_path):
    base = Base.load(small_base)
    assert base.days.astype(str).tolist() == ["2006-01-01", "2008-01-01", "2010-01-01", "2012-01-01"]
    remembered = [[crisis.name for crisis in base.crises_by(day) if crisis.named] for day in base.days]
    assert remembered == [[], [], ["gfc-2008"], ["gfc-2008"]]
    crisis = {"regimes": {"crises": [{"name": "autumn", "start": "2006-09-01", "end": "2006-11-30"}]}}
    named = Base.load(pretrained(tmp_path, corpus(), until="2007", config=BRIEF | crisis))
    assert named.days.astype(str).tolist() == ["2006-01-01", "2007-01-01", "2008-01-01"]


@pytest.mark.parametrize("method", ["joint", "si+agem+replay"])
def test_corpora_that_differ_only_after_a_day_give_the_same_forecasts_up_to_it(method, tmp_path):
    """The day is the eve of a vintage, whose every label has closed by then."""
    prices, config = corpus(), {"pretrain": BRIEF["pretrain"] | {"method": method}}
    later = prices.index > CUT
    other = prices * np.exp(np.random.default_rng(0).normal(0, 0.03, prices.shape) * later[:, None])
    other.loc[later, "PG"] = np.nan
    other["AAA"] = closes(["XOM"], "2010", "2011")["XOM"]
    bases = [
        pretrained(tmp_path / name, each, config=config) for name, each in (("a", prices), ("b", other[:"2011-06"]))
    ]
    one, two = map(forecasts, bases)
    # The second corpus's last vintage is of early July 2011, and it is the first to have seen a day that differs.
    same = one["date"] < "2011-06-28"
    pd.testing.assert_frame_equal(one[same], two[same], check_exact=True)
    assert (one["vol"] != two["vol"])[one["date"] > "2011-08"].mean() > 0.9


def test_a_series_that_begins_after_a_pause_changes_no_earlier_vintage(tmp_path):
    early = corpus(until="2007-06")
    resumed = pd.concat([early, closes(["KO"], "2008-06", "2010")])
    short, long = (Base.load(pretrained(tmp_path / name, each)) for name, each in (("a", early), ("b", resumed)))
    assert long.days[long.days < np.datetime64("2008-06")].tolist() == short.days.tolist()
    for one, other in zip(short.vintages, long.vintages, strict=False):
        np.testing.assert_array_equal(one.weights, other.weights)


def test_a_sliver_of_a_crisis_is_not_remembered(tmp_path):
    base = Base.load(
        pretrained(tmp_path, closes(("BAC", "JPM", "KO", "PEP", "PG", "WMT", "XOM"), "2008-10-15", "2011"))
    )
    assert "gfc-2008" not in [crisis.name for crisis in base.crises_by(base.days[-1])]


def test_a_label_that_closes_on_a_vintages_day_is_not_in_it(tmp_path):
    rows = CorpusRows.of(corpus_of(read_classes([corpus()], load_settings(), silent), load_settings()), ["one"], silent)
    day = np.datetime64("2008-10-15")
    targets = rows.samples(day).targets.numpy()
    closes_on = rows.closes[: len(targets)]
    np.testing.assert_array_equal(targets[:, 4:] > 0, closes_on < day)
    assert not targets[:, :4][closes_on >= day].any() and (closes_on == day).any()
    assert (rows.closes[len(targets) :, 1] >= day).all()


def test_no_weight_tail_or_cell_of_a_vintage_depends_on_a_label_that_was_open_on_its_day():
    settings, day = load_settings(BRIEF), np.datetime64("2009-05-05")
    series = corpus_of(read_classes([corpus("2007", "2010")], settings, silent), settings)
    rows, regimes = CorpusRows.of(series, ["one", "variance 3"], silent), find_regimes(panel_of(series), settings)
    factor = np.where(rows.closes >= day, 3, 1).astype(np.float32)
    changed = replace(rows, variance=rows.variance * factor, total=rows.total * factor)
    one, other = (Pretraining(each, regimes, settings).vintage(day) for each in (rows, changed))
    assert [crisis.name for crisis in one.crises] == ["gfc-2008"]
    np.testing.assert_equal(asdict(one), asdict(other))


def test_what_a_vintage_makes_of_implied_volatility_rests_on_no_price_of_its_own_day_or_later(small_base):
    (wide, implied, _), base = option_market(600), Base.load(small_base)
    shocked = wide.mul(np.where(wide.index >= base.days[0], 1.03, 1), axis=0)
    one, other = (
        with_series(base, [long_prices(each).assign(implied_vol=implied.unstack().to_numpy() / 100)], load_settings())
        for each in (wide, shocked)
    )
    assert one.vintages[0].slopes[one.series.index("implied gap 20"), 1] > 0
    np.testing.assert_array_equal(one.vintages[0].slopes, other.vintages[0].slopes)
    assert (one.vintages[1].slopes != other.vintages[1].slopes).any()


def test_series_of_one_name_in_two_folders_share_no_filter():
    settings = load_settings()
    series = corpus_of(read_classes([corpus("2010", "2010")], settings, silent), settings)
    twins = [one._replace(asset_class=folder, market=f"{folder}/{one.asset}") for one in series for folder in "ab"]
    groups = [view for one_pass in views(twins) for view in one_pass]
    assert any(len({one.asset_class for one in view}) > 1 for view in groups)
    assert all(len({one.asset for one in view}) == len(view) for view in groups)


def test_a_base_beats_the_plain_anchor_on_assets_that_it_never_saw(small_base):
    def losses(base):
        run = rcl.backtest(USER, "base", challengers=[], start="2008", base=base, config=NO_DIALS | {"warmup_years": 1})
        return run.summary().loc["base", ["qlike_1d", "qlike_10d"]]

    assert (losses(small_base) < losses("none")).all()


def test_the_same_corpus_and_seed_give_the_same_files(small_base, tmp_path):
    again, reseeded = pretrained(tmp_path / "a", corpus()), pretrained(tmp_path / "b", corpus(), seed=1)
    assert (again / "arrays.safetensors").read_bytes() == (small_base / "arrays.safetensors").read_bytes()
    assert Base.load(reseeded).digest != Base.load(small_base).digest


def test_a_base_holds_averages_of_many_rows_and_no_row(small_base):
    rows = CorpusRows.of(
        corpus_of(read_classes([small_base.parent / "corpus"], load_settings(), silent), load_settings()),
        BASE_INPUTS,
        silent,
    )
    vintage = Base.load(small_base).vintages[2]
    for held in (vintage.ordinary, *(crisis.prototypes for crisis in vintage.crises)):
        cells = held.inputs[:, : len(BASE_INPUTS)].astype(np.float32)
        assert min(np.abs(rows.inputs - cell).max(axis=1).min() for cell in cells) > 0.1
    chosen = np.arange(1000)
    made = summaries.prototypes(rows, chosen, np.ones((1000, 4)), most=64)
    assert len(made.inputs) == 8, "sixteen cells would hold under 64 rows each"
    np.testing.assert_allclose(
        made.targets.astype(float).mean(axis=(0, 1))[:2], rows.variance[chosen, :2].mean(0), 0.02
    )


def test_the_command_reads_subfolders_as_classes_and_shows_its_progress(cli, tmp_path):
    folder = write_corpus(tmp_path / "corpus", corpus(until="2007"))
    (folder / "staples" / "drinks").mkdir()
    shutil.move(folder / "staples" / "PEP.csv", folder / "staples" / "drinks")
    shutil.move(folder / "banks" / "BAC.csv", folder)
    done = cli("pretrain", folder, "--out", tmp_path / "base", "--until", "2006-06")
    assert done.code == 0 and "2 vintages, from 2006-01-01 to 2006-07-01" in done.out
    assert "vintages" in done.err and "100%" in done.err
    series = json.loads((tmp_path / "base" / "base.json").read_text())["series"]
    classes = {"BAC": "corpus", "JPM": "banks", "PG": "staples", "WMT": "staples", "PEP": "staples/drinks"}
    assert {each["asset"]: each["class"] for each in series} == classes


def test_flat_runs_and_bad_prints_leave_a_finite_base(tmp_path):
    prices = corpus(until="2008")
    prices.loc["2003":"2004", "PG"] = prices.loc["2003", "PG"].iloc[0]
    prices.loc["2005-05-16", "BAC"] *= 3
    base = Base.load(pretrained(tmp_path, prices))
    assert all(np.isfinite(each.weights).all() and np.abs(each.weights).max() < 3 for each in base.vintages)


def test_what_cannot_be_pretrained_is_refused_before_anything_is_written(cli, tmp_path):
    small = cli("pretrain", write_corpus(tmp_path / "small", corpus("2008", "2008")), "--out", tmp_path / "base")
    assert small.code == 3 and "the corpus is too small" in small.err and "add series or years" in small.err
    (tmp_path / "empty").mkdir()
    assert "holds no price files" in cli("pretrain", tmp_path / "empty", "--out", tmp_path / "base").err
    assert "left alone" in cli("pretrain", "sample", "--out", tmp_path / "small").err
    with pytest.raises(rcl.SettingsError, match="give the prices"):
        rcl.pretrain(out=tmp_path / "base")
    with pytest.raises(rcl.SettingsError, match="unknown method 'jiont'"):
        rcl.pretrain("sample", out=tmp_path / "base", config={"pretrain": {"method": "jiont"}})
    assert not (tmp_path / "base").exists()
