"""The baseline variance at the horizons that are too long for a net to learn."""

from collections.abc import Sequence

import numpy as np

from regimecl.data.filters import FilterBank
from regimecl.data.jumps import ScreenedPanel

HALF_LIFE = 2500
SHARES = {60: 0.2, 250: 0.3}
"""By horizon, the weight of the long-run variance."""


def toward_long_run(variances: np.ndarray, horizons: Sequence[int], panel: ScreenedPanel, bank: FilterBank) -> None:
    """Blend `variances` [rows, horizons] with the asset's long-run variance, in place.

    Even a century holds few separate years, too few for a net to learn how far calm is from lasting.
    """
    for _, rows, filters in panel.filtered(bank):
        long_run = filters.ewma("long run", panel.guarded[rows] ** 2, HALF_LIFE)
        for place, horizon in enumerate(horizons):
            variances[rows, place] += SHARES[horizon] * (horizon * long_run - variances[rows, place])
