"""Walking in any pieces, with nothing but the saved state between them, gives the figures of walking at once."""

import numpy as np
import pandas as pd
import pytest

from regimecl.data.panel import Panel
from regimecl.evaluation.challengers.forecasts import Challenge, walk_challengers
from regimecl.evaluation.challengers.running import RunningGjr
from regimecl.model.forecasting import examples
from regimecl.model.forecasting.saving import read_model, write_model
from regimecl.model.forecasting.state import ModelState
from regimecl.model.forecasting.walk import Walk
from regimecl.model.tails.filtered import Tails
from regimecl.model.tails.table import KEYS
from regimecl.settings import GARCH, load_settings
from tests.markets import QUICK, awkward_prices, closes, long_prices

PRICES = awkward_prices()
PRICES.loc[(PRICES["asset"] == "TOKYO") & (PRICES["date"] >= "2009-03-03"), ["high", "low", "close"]] /= 2
PRICES.loc[(PRICES["asset"] == "SP500") & (PRICES["date"] == "2008-12-30"), ["high", "low", "close"]] *= 3
DATED = [{"start": f"{year}-09-01", "state": state} for year, state in ((2007, "crisis"), (2008, "calm"))]


def same(found, expected):
    assert len(expected)
    found, expected = (table.sort_values(KEYS, ignore_index=True) for table in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def pieces(seed):
    """The new prices alone, cut at random and on the awkward days."""
    days = pd.date_range("2006-02-01", "2009-04-29")
    awkward = ["2008-12-30", "2008-12-31", "2009-01-02", "2009-02-02", "2009-03-03", "2009-03-08", "2009-04-30"]
    ends = sorted({*pd.DatetimeIndex(np.random.default_rng(seed).choice(days, 4)), *pd.to_datetime(awkward)})
    return [own for _, own in PRICES.groupby(np.searchsorted(ends, PRICES["date"]))]


@pytest.mark.parametrize(
    ("seed", "changes"),
    [
        (0, {"risk": {"horizons": [1, 10, 120]}, "methods": ["si+agem+replay", "surprise-ewc"]}),
        (1, {"base": "none", "methods": ["vcl"], "regimes": {"dated": DATED}}),
        (2, {"methods": ["ewc", "joint"], "regimes": {"detector": "yearly"}}),
    ],
)
def test_any_pieces_give_the_figures_of_one_walk(tmp_path, monkeypatch, seed, changes):
    monkeypatch.setattr(examples, "MOST_A_DAY", 6)
    monkeypatch.setattr("regimecl.model.forecasting.schedule.IMPORTANCE_ROWS", 500)
    monkeypatch.setattr("regimecl.continual.methods.surprise_ewc.IMPORTANCE_ROWS", 500)
    settings = load_settings(QUICK, training={"window_days": 200}, **changes)
    walk = Walk(settings, PRICES)
    whole, state, parts = walk.run(), None, []
    for piece in pieces(seed):
        last = Walk(settings, piece, state)
        parts.append(last.run())
        write_model(tmp_path / "state", last.state.to_plain())
        state = ModelState.from_plain(settings, last.state.model_spec, read_model(tmp_path / "state"))
    same(pd.concat(part.forecasts for part in parts), whole.forecasts)
    same(last.changes(), walk.changes().merge(parts[-1].forecasts[KEYS]))
    assert state.cursor == whole.state.cursor and whole.forecasts["suspect"].any()
    assert (sum(state.past.dropped) > 0) == ("joint" not in settings.methods)


def test_garch_takes_new_rows_and_reads_an_asset_whole_only_to_refit_it(tmp_path):
    settings, fits, state, parts, read = (
        load_settings(QUICK | {"methods": ["base"], "challengers": [GARCH]}),
        {},
        None,
        [],
        {},
    )
    rival = RunningGjr(Tails(settings))
    for piece in pieces(3):
        day, walk = piece["date"].max(), Walk(settings, piece, state)
        state = walk.run().state

        def whole(assets, day=day):
            read[f"{day:%F}"] = assets
            return Panel.of(PRICES[PRICES["asset"].isin(assets) & (PRICES["date"] <= day)])

        parts.append(rival.advance(Challenge(settings, state.cursor.first_day, fits), walk.panel, walk.is_new, whole))
        write_model(tmp_path / "rival", rival.to_plain())
        rival = RunningGjr.from_plain(settings, read_model(tmp_path / "rival"))
    expected = walk_challengers(Panel.of(PRICES), settings)[GARCH]
    same(pd.concat(part.forecasts for part in parts), expected.forecasts)
    assert "SP500" in read["2009-01-02"] and read["2009-04-30"] == ["YOUNG"] and "2009-02-02" not in read


def test_what_a_model_keeps_does_not_grow_with_its_history():
    settings = load_settings(QUICK, methods=["base"], training={"window_days": 365}, regimes={"detector": "yearly"})
    pasts = [
        Walk(settings, long_prices(closes(start=start, until="2012"))).run().state.past for start in ("2004", "1998")
    ]
    assert len({(len(past.examples.days), len(past.tape.recent.days)) for past in pasts}) == 1
