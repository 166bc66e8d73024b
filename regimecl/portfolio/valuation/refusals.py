"""Messages that name the first row of positions with a fault."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from regimecl.errors import DataError


def refuse(rows: pd.DataFrame, faults: Mapping[str, Any], **more: object) -> None:
    """Raise the first message that some row has the fault of. Its fields are that row's columns, and `more`."""
    for message, faulty in faults.items():
        if faulty.any():
            raise DataError(message.format(**rows.iloc[np.argmax(faulty)], **more))
