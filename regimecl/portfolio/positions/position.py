"""What one row of a book holds."""

import datetime as dt
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

ALWAYS = pd.Timestamp("1000-01-01")
"""The date of positions that have none."""


class Kind(StrEnum):
    SHARE = "share"
    """Also a fund, an index, a coin or a currency: one unit is worth its price."""
    CASH = "cash"
    """Unless there are prices of that name."""
    BOND = "bond"
    """Its quantity may be a face amount."""
    COMMODITY = "commodity"
    """Its quantity may be of contracts."""
    FUTURE = "future"
    """Also a forward, a swap or a CFD: it is held on margin, so only its gains have currency risk."""
    OPTION = "option"
    UNKNOWN = "unknown"


@dataclass
class Position:
    asset: str
    """Of an option, its underlying."""
    label: str
    """What messages call its row."""
    date: dt.date
    desk: str
    proxy: str
    kind: Kind
    value: float | None
    quantity: float | None
    price: float | None
    multiplier: float | None
    measure: str = ""
    """Which of the stated amounts counts: `dv01`, `weight`, `position` or `quantity`."""
    amount: float = 0.0
    """That amount, with its sign."""
    typed: bool = False
    """Whether its kind was stated."""
    funded: bool = True
    """Whether it was paid for, unlike a future."""
    currency: str = ""
    """What the asset trades in, if that is known."""
    stated_in: str = ""
    """The currency of its money, or of a quantity's price, if that is known."""
    in_pence: bool = False
    """Whether the asset's prices are."""
    contract: str = ""
    """An option's expiry, strike and right in words. The rest are an option's terms too."""
    sign: float = 0.0
    """1 for a call and -1 for a put."""
    strike: float | None = None
    expiry: dt.date | None = None
    american: bool = False
    implied_vol: float | None = None
    on_future: bool = False
