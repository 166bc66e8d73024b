import numpy as np

from regimecl.model.regimes.crises import Crisis, ended_crises, named_crises
from regimecl.model.regimes.detection import Regime
from regimecl.settings import load_settings

day = np.datetime64
OPENINGS = {"2005-01-04": "normal", "2008-09-18": "crisis", "2009-06-02": "normal", "2020-02-27": "crisis"}
REGIMES = [Regime(state, day(start), day(start)) for start, state in OPENINGS.items()]


def names(today, regimes=REGIMES, config=None):
    return [crisis.name for crisis in ended_crises(regimes, load_settings(config), day(today))]


def test_a_crisis_is_known_from_the_close_that_ends_it():
    assert names("2009-03-30") == []
    assert names("2009-03-31") == names("2009-06-01") == ["gfc-2008"]
    assert names("2009-06-02") == names("2020-05-28") == ["gfc-2008", "crisis-2008-09-18"]
    assert names("2030-01-01") == ["gfc-2008", "crisis-2008-09-18", "covid-2020"]


def test_a_detected_crisis_ends_the_day_before_the_next_regime():
    expected = Crisis("crisis-2008-09-18", day("2008-09-18"), day("2009-06-01"), day("2009-06-02"), named=False)
    assert ended_crises(REGIMES, load_settings(), day("2010-01-01"))[-1] == expected


def test_a_crisis_before_the_prices_is_left_out():
    assert names("2030-01-01", REGIMES[2:]) == ["covid-2020"]


def test_users_add_and_replace_named_crises():
    crises = [{"name": "euro", "start": "2011-07", "end": "2011-11"}, {"name": "gfc-2008", "start": 2008, "end": 2009}]
    named = named_crises(load_settings({"regimes": {"crises": crises}}))
    assert [(crisis.name, str(crisis.start), str(crisis.end)) for crisis in named] == [
        ("gfc-2008", "2008-01-01", "2009-12-31"),
        ("euro", "2011-07-01", "2011-11-30"),
        ("covid-2020", "2020-02-20", "2020-05-29"),
    ]
