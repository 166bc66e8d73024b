"""A walk that resumes from a checkpoint against one over all history."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regimecl.challengers.forecasts import walk_challengers
from regimecl.challengers.resuming import GjrWalk
from regimecl.features.matrix import price_inputs
from regimecl.features.names import BASE_INPUTS, RELEASE_1_INPUTS
from regimecl.forecasting.checkpoint import Checkpoint, new_cut
from regimecl.forecasting.saving import read_model, write_model
from regimecl.forecasting.walk import NeedsHistory, Walk
from regimecl.market.panel import Panel
from regimecl.market.past import Cut
from regimecl.regimes.detection import find_regimes
from regimecl.settings import GARCH, load_settings
from regimecl.tails.table import KEYS
from tests.markets import QUICK, awkward_prices, closes, long_prices

PRICES = awkward_prices()


def since(prices, day):
    return prices[prices["date"] >= day]


def until(day, prices=PRICES):
    return prices[prices["date"] <= day]


def same(found, expected):
    assert len(expected)
    found, expected = (table.sort_values(KEYS, ignore_index=True) for table in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("day", ["2005-01-05", "2005-03-12", "2007-12-30", "2008-03-01", "2009-01-03", "2009-02-20"])
def test_every_input_goes_on_from_any_cut(day):
    names, whole, cut = list({*BASE_INPUTS, *RELEASE_1_INPUTS}), Panel.of(PRICES), Cut(np.datetime64(day))
    expected = price_inputs(names, replace(whole, cut=cut), (1, 10))
    found = price_inputs(names, whole.resumed(Cut.from_plain(cut.to_plain())), (1, 10))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs[whole.days >= cut.day])


@pytest.mark.parametrize(
    "regimes",
    [{}, {"detector": "yearly"}, {"dated": [{"start": f"{year}-09-01", "state": "calm"} for year in (2007, 2008)]}],
)
def test_regimes_go_on_from_any_cut(regimes):
    settings, whole = load_settings({"regimes": regimes}), Panel.of(long_prices(closes(["SP500"])))
    for day in np.arange(np.datetime64("2005-02-01"), np.datetime64("2009-12-01"), 61):
        cut = Cut(day)
        expected = find_regimes(replace(whole, cut=cut), settings)
        assert find_regimes(whole.resumed(cut), settings) == [each for each in expected if each.detected >= day]


class Resumer:
    """Takes a checkpoint on `day`, through a file."""

    def __init__(self, folder, day, prices=PRICES, series=None, **changes):
        self.settings = settings = load_settings(QUICK | {"challengers": [GARCH]}, **changes)
        self.outside, self.fits = series or {}, {}
        prices = until(day, prices)
        cut = new_cut(Panel.of(prices), settings)
        panel = replace(Panel.of(prices), cut=cut)
        self.state = Walk(settings, panel, outside=self.outside).run().state
        rival = GjrWalk(panel, cut, settings, self.fits)
        whole = walk_challengers(Panel.of(prices), settings, self.fits)[GARCH]
        same(rival.run(None)[0], whole.forecasts.assign(pit=whole.pit))
        tails = [*self.state.tails.values(), rival.tails_at_cut()]
        write_model(folder / "kept", Checkpoint.taken(cut, prices, panel, tails, self.outside, settings).to_plain())
        self.checkpoint = Checkpoint.from_plain(read_model(folder / "kept"))

    def panel(self, prices):
        assets = list(prices["asset"].unique())
        return self.checkpoint.panel(since(prices, self.checkpoint.cut.day), assets, self.outside, self.settings)

    def check_methods(self, prices):
        walks = [Walk(self.settings, own, self.state, self.outside) for own in (self.panel(prices), Panel.of(prices))]
        found, expected = (walk.run() for walk in walks)
        same(found.forecasts, expected.forecasts)
        same(*(walk.changes().merge(expected.forecasts[["asset", "date"]].drop_duplicates()) for walk in walks))
        assert found.state.cursor == expected.state.cursor
        self.state = found.state

    def check_challenger(self, prices):
        """Gives the assets that had to be walked whole."""
        whole, cut = [], self.checkpoint.cut

        def history(assets):
            whole.extend(assets)
            return Panel.of(prices[prices["asset"].isin(assets)])

        settings = self.settings.model_copy(update={"start": cut.day.item()})
        found, notices = GjrWalk(self.panel(prices), cut, settings, self.fits).run(history)
        expected = walk_challengers(Panel.of(prices), settings, self.fits)[GARCH]
        same(found, since(expected.forecasts.assign(pit=expected.pit), cut.day))
        assert notices == expected.notices
        return whole


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"risk": {"horizons": [1, 10, 120]}}, marks=pytest.mark.slow),
        {"base": "none", "garch": {"robust": False}, "training": QUICK["training"] | {"skip_stale": False}},
    ],
)
def test_nights_from_a_checkpoint_equal_those_over_all_history(tmp_path, changes):
    outside = {"fear": closes(["XOM"])["XOM"]}
    rules = {"outside": {"fear": {"source": "unread.csv", "lag_days": 3, "log": True}}}
    resumer = Resumer(tmp_path, "2009-03-02", series=outside, **changes, **rules)
    for day in ("2009-03-03", "2009-03-14", "2009-03-31"):
        resumer.check_methods(until(day))
        assert "SP500" not in resumer.check_challenger(until(day))
    with pytest.raises(NeedsHistory):
        resumer.check_methods(until("2009-04-01"))

    resumer.outside = {"fear": outside["fear"].mask(outside["fear"].index == "2006-01-05", 1.0)}
    assert resumer.panel(until("2009-03-31")) is None


def test_only_an_asset_that_cannot_go_on_is_walked_whole(tmp_path):
    wide = closes(["SP500", "JPM", "KO"], start="2006")
    wide.loc["2008-12-09":, "KO"] *= 3  # it is still in doubt at the cut
    wide.loc["2008-12-17", "JPM"] *= 0.2
    prices = long_prices(wide, "us")
    resumer = Resumer(tmp_path, "2008-12-24", prices)
    assert resumer.check_challenger(until("2008-12-30", prices)) == ["KO"]
    assert resumer.check_challenger(until("2009-01-02", prices)) == ["SP500", "JPM", "KO"]
    assert resumer.check_challenger(until("2009-01-06", prices)) == ["KO"]

    prices.loc[(prices["asset"] == "SP500") & (prices["date"] == "2008-12-29"), "close"] *= 1.01
    assert resumer.check_challenger(until("2009-01-07", prices)) == ["SP500", "KO"]


def test_first_closes_that_turn_out_to_be_filler_end_a_checkpoint(tmp_path):
    wide = closes(["SP500", "KO"], start="2007")
    wide.loc[:"2009-02-10", "KO"], wide.loc["2009-02-11":"2009-03-10", "KO"] = np.nan, 20.0
    wide.loc["2009-02-17":"2009-03-02", "KO"] = np.nan
    prices = long_prices(wide)
    resumer = Resumer(tmp_path, "2009-03-02", prices)
    assert resumer.panel(until("2009-03-03", prices))
    assert resumer.panel(until("2009-03-04", prices)) is None
