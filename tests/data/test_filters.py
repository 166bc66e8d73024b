import numpy as np
import pytest
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter

from regimecl.data.filters import FilterBank, Filters, fading_sum

VALUES = np.random.default_rng(0).standard_t(4, 400)


def filtered(values, filters):
    return np.vstack(
        [
            filters.ewma("values", values, 8),
            filters.ewma("values", values, 250),
            filters.fading_sum("sum", values, 0.9, start=3.0),
            filters.ewma("positive", values > 0, 20),
            filters.cumsum("total", values),
            filters.delayed("both", np.array([values, values**2])),
            filters.trailing_max("peak", values, 20),
            filters.ages(len(values)),
        ]
    )


@pytest.mark.parametrize("stop", [1, 5, 200, 390, 399])
def test_filters_go_on_from_their_saved_states_to_the_bit(stop):
    bank = FilterBank()
    first = filtered(VALUES[:stop], bank.of("A", 0))
    rest = filtered(VALUES[stop:], FilterBank.from_plain(bank.to_plain()).of("A", stop))
    np.testing.assert_array_equal(np.hstack([first, rest]), filtered(VALUES, Filters()))


@pytest.mark.parametrize("steps", [1, 30, 400])
def test_filters_are_scipys(steps):
    values = VALUES[:steps]
    np.testing.assert_allclose(fading_sum(values, 0.9), lfilter([1], [1, -0.9], values), rtol=1e-12)
    for window in (2, 20, 250):
        expected = maximum_filter1d(values, window, mode="nearest", origin=(window - 1) // 2)
        np.testing.assert_array_equal(Filters().trailing_max("peak", values, window), expected)
