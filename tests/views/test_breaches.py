import pandas as pd
import pytest

from regimecl.views.theme import GREEN, GREY, RED
from regimecl.views.today.breaches import Checks, breach_headline, light_headline

MONDAY = pd.Timestamp("2024-03-04")


def checks(**last):
    """By asset: how many days ago its last session was, and the loss on it over the VaR."""
    rows = [(asset, MONDAY - pd.Timedelta(days=ago), -0.02 * excess, not ago) for asset, (ago, excess) in last.items()]
    frame = pd.DataFrame(rows, columns=["asset", "realised_on", "realised_return", "new"])
    return Checks(frame.assign(var_99=0.02), MONDAY, MONDAY - pd.Timedelta(days=1))


@pytest.mark.parametrize(
    ("b", "stale", "value", "colour"),
    [
        ((0, 0.9), False, "0 of 2", GREEN),
        ((0, 0.9), True, "0 of 2", GREY),
        ((0, 1.1), False, "1 of 2", RED),
        ((3, 0.9), False, "0 of 1", GREY),
        ((3, 1.1), False, "0 of 1", RED),
        ((300, 1.1), False, "0 of 1", GREY),
    ],
    ids=["clear", "stale", "breach", "not checked", "breached on Friday", "breached long ago and gone"],
)
def test_the_count_is_green_only_if_every_asset_was_checked_and_is_clear_now(b, stale, value, colour):
    headline = breach_headline(checks(A=(0, 0.5), B=b), ["A", "B"], stale)
    assert (headline.value, headline.colour) == (value, colour)


def test_an_asset_with_no_outcome_keeps_the_light_from_reading_all_green():
    assert light_headline(pd.Series({"A": "green"})).value == "All green"
    assert light_headline(pd.Series({"A": "green", "B": None})).detail.endswith("1 with no outcome yet")
