import numpy as np

from regimecl.model.forecasting.examples import split_ids
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import load_settings
from tests.markets import QUICK, closes, long_prices


def test_a_lesson_holds_exactly_the_labels_whose_tenth_session_has_closed_on_their_own_calendar():
    wide = closes(("SP500", "KO"), "2007", "2008")
    wide.loc[wide.index.day_of_week == 2, "KO"] = np.nan
    walk = Walk(load_settings(QUICK), long_prices(wide))
    for training in walk.trainings:
        days, assets = split_ids(training.window.history.ids)
        for number, name in enumerate(wide):
            before = wide[name].dropna().loc[: str(training.day - 1)].index
            np.testing.assert_array_equal(days[assets == number], before[60:-10])
