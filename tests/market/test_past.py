import numpy as np
import pytest
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter

from regimecl.market.past import Cut, Past, fading_sum

VALUES = np.random.default_rng(0).standard_t(4, 400)
DAYS = np.datetime64("2020-01-01") + np.arange(len(VALUES))


def filtered(values, past):
    both = np.array([values, values**2])
    return np.vstack(
        [
            past.ewma(values, 8),
            past.ewma(both, 250),
            past.fading_sum(values, 0.9, start=3.0),
            past.ewma(values > 0, 20),
            past.cumsum(values),
            past.delayed(both),
            past.trailing_max(values, 20),
            past.ages(len(values)),
        ]
    )


@pytest.mark.parametrize("stop", [0, 1, 5, 200, 390, 399, 400])
def test_filters_go_on_from_a_saved_cut_to_the_bit(stop):
    cut = Cut(DAYS[0] + stop)
    whole = filtered(VALUES, cut.keeping("some", "A", DAYS))
    np.testing.assert_array_equal(whole, filtered(VALUES, Past()))
    saved = Cut.from_plain(cut.to_plain())
    np.testing.assert_array_equal(filtered(VALUES[stop:], saved.resuming("some", "A", stop)), whole[:, stop:])


@pytest.mark.parametrize("steps", [1, 30, 400])
def test_filters_are_scipys(steps):
    values = VALUES[:steps]
    np.testing.assert_allclose(fading_sum(values, 0.9), lfilter([1], [1, -0.9], values), rtol=1e-12)
    for window in (1, 20, 250):
        expected = maximum_filter1d(values, window, mode="nearest", origin=(window - 1) // 2)
        np.testing.assert_array_equal(Past().trailing_max(values, window), expected)
