"""What the columns of a positions file are, as brokers, funds and pandas label them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from regimecl.errors import DataError
from regimecl.readers.tables import UNNAMED
from regimecl.readers.words import CURRENCIES

MEASURES = ("weight", "position", "quantity", "dv01")
SIGNS = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "\N{FULLWIDTH YEN SIGN}": "JPY", "₹": "INR"}

# Labels are compared without spaces, punctuation and units. An earlier name beats a later one.
_ROLES = {
    "asset": f"""asset ticker symbol holdingticker stockticker tickersymbol ric instrument financialinstrument
        security code isin holding name {UNNAMED}""",
    "date": "date asof asofdate reportdate positiondate valuationdate datum",
    "weight": """weight weights weighting portfolioweight ofnetassets ofnav ofportfolio ofaccount offund allocation
        percentofnav gewicht""",
    "position": """marketvalue mktvalue mktval mv positionvalue currentvalue exposure value notional notionalvalue
        amount marktwert wert""",
    "quantity": "quantity qty shares sharesheld units contracts lots numberofshares stück stückzahl anzahl menge",
    "dv01": "dv01 pv01 bpv cs01",
    "price": "price marketprice markprice lastprice closeprice closingprice currentprice last close kurs",
    "multiplier": "multiplier mult contractsize contractmultiplier pointvalue lotsize",
    "currency": "currency ccy curr currencyprimary währung",
    "local currency": "localcurrency marketcurrency tradingcurrency assetcurrency",
    "side": "side longshort ls direction buysell",
    "desk": "desk tradingdesk book",
    "proxy": "proxy",
    "type": "type assetclass assettype assetcategory sectype securitytype instrumenttype",
    "strike": "strike strikeprice",
    "either": "position positions pos",
}
_KNOWN = {name: (role, rank) for role, names in _ROLES.items() for rank, name in enumerate(names.split())}


class Column(NamedTuple):
    label: str
    currency: str = ""
    """The one that its label names, as in `Market Value (USD)`."""
    in_percent: bool = False


def is_header(cells: list[str]) -> bool:
    roles = {_parsed(cell)[0] for cell in cells}
    return ("asset" in roles or not cells[0]) and (not roles.isdisjoint([*MEASURES, "either"]) or cells == ["", "0"])


def roles_of(labels: Iterable[str]) -> dict[str, Column]:
    """By role, the column that plays it."""
    labels = list(labels)
    found: dict[str, Column] = {}
    for role, _, column in sorted(map(_parsed, labels), key=lambda parsed: parsed[1]):
        if role:
            found.setdefault(role, column)
    if labels == [UNNAMED, "0"]:  # a Series without a name
        found["weight"] = Column("0")
    if "either" in found:
        found.setdefault(_meaning_of_position(found), found["either"])
        del found["either"]
    if "asset" not in found or found.keys().isdisjoint(MEASURES):
        raise DataError(
            f"the columns are {', '.join(labels)}; the header must have asset, and one of weight (a fraction of "
            "capital), position (money), quantity or dv01"
        )
    return found


def _meaning_of_position(found: dict[str, Column]) -> str:
    """Here a position is money, but to a broker it is a number of shares."""
    if "position" in found:
        return "quantity"
    if "price" in found and found.keys().isdisjoint(["quantity", "weight"]) and found["asset"].label != "asset":
        raise DataError(
            f"beside a price, {found['either'].label!r} may be a number of shares or a sum of money; "
            "rename it to quantity or to value"
        )
    return "position"


def _parsed(label: str) -> tuple[str, int, Column]:
    words = re.findall(r"[^\W_]+", label.lower())
    codes = [word.upper() for word in words if word in CURRENCIES] + [SIGNS[sign] for sign in label if sign in SIGNS]
    column = Column(label, codes[0] if codes else "", "%" in label or not {"percent", "pct"}.isdisjoint(words))
    bare = "".join(word for word in words if word not in CURRENCIES and word not in ("in", "percent", "pct"))
    before_brackets = re.sub(r"[\W_]", "", label.lower().partition("(")[0])
    role, rank = _KNOWN.get(bare) or _KNOWN.get(before_brackets) or ("", 0)
    if column.in_percent and role in ("position", "either"):
        return "weight", len(_KNOWN), column
    return role, rank, column
