import pandas as pd
import pytest

from regimecl.data.covariates import covariate_table
from regimecl.data.panel import Panel
from regimecl.data.readers.sources import as_prices
from regimecl.evaluation.backtesting.rivals import start_rivals
from regimecl.progress import silent
from regimecl.settings import load_settings
from tests.markets import closes


@pytest.mark.slow
def test_spare_cores_walk_the_challengers_and_change_no_forecast(monkeypatch):
    settings = load_settings(challengers=["ewma", "gjr-fhs", "har"])
    panel = Panel.of(as_prices(closes(start="2007", until="2009"), settings))
    alone = start_rivals(panel, covariate_table(), settings, cores=0)(silent)

    monkeypatch.setattr("regimecl.evaluation.challengers.gjr_fit._estimate", lambda *_: pytest.fail("it was refitted"))
    helped = start_rivals(panel, covariate_table(), settings, cores=2)(silent)

    assert [name for output in helped for name in output.roles] == ["ewma", "gjr-fhs", "har"]
    for ours, theirs in zip(helped, alone, strict=True):
        pd.testing.assert_frame_equal(ours.forecasts, theirs.forecasts, check_exact=True)
        assert ours.notices == theirs.notices
