"""A learner on a base reads prices through two sets of inputs: one for calm, and a smaller one for storms.

A desk has thousands of calm days and a few storms. With one set, what the calm days teach would be carried into a
storm, where it does not hold. With two, the weights for storms are learnt from storms and from their memory alone.
"""

from collections.abc import Sequence

import numpy as np

from regimecl.model.inputs.names import STORM

HALFWAY = 0.3
"""Where the market's log variance is this far above its usual level, c is a half."""
LEVELS = ("level 250", "peer level 250")
"""Their sum is how far the market's log variance lies under its usual level."""


def split_by_weather(inputs: np.ndarray, names: Sequence[str], level: np.ndarray) -> None:
    """In place, x becomes x · c and `storm x` becomes x · (1 - c) / 2, where c is 1 in calm.

    Storms spread the inputs about twice as wide as calm does.
    """
    calm = 1 / (1 + (np.minimum(level, 0) / np.float32(HALFWAY)) ** 2)
    inputs *= np.column_stack([calm, (1 - calm) / 2])[:, [int(name.startswith(STORM)) for name in names]]
