"""What the columns of a positions file are, as brokers, funds and pandas label them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from regimecl.errors import DataError
from regimecl.portfolio.currencies import REPORTING, currency_named
from regimecl.readers.tables import UNNAMED
from regimecl.readers.words import CURRENCIES

MEASURES = ("weight", "position", "quantity", "dv01")
LOCAL = "local"
"""Stands for the currency that the asset trades in."""

# Labels are compared without spaces, punctuation and units. An earlier name beats a later one.
_ROLES = {
    "asset": f"""asset ticker symbol holdingticker stockticker tickersymbol ric instrument financialinstrument
        security code isin holding name {UNNAMED}""",
    "date": "date asof asofdate reportdate positiondate valuationdate datum",
    "weight": """weight weights weighting portfolioweight ofnetassets ofnav ofportfolio ofaccount ofacct offund
        allocation percentofnav gewicht""",
    "position": "marketvalue mktvalue mktval mv positionvalue currentvalue value marktwert wert",
    "notional": "exposure notional notionalvalue",
    "quantity": "quantity qty shares sharesheld units contracts lots numberofshares stück stückzahl anzahl menge",
    "dv01": "dv01 pv01 bpv",
    "price": "price marketprice markprice lastprice closeprice closingprice currentprice last close kurs",
    "multiplier": "multiplier mult contractsize contractmultiplier pointvalue lotsize",
    "currency": "currency ccy curr currencyprimary währung",
    "local currency": "localcurrency marketcurrency tradingcurrency assetcurrency",
    "side": "side longshort ls direction buysell bs",
    "desk": "desk tradingdesk book",
    "proxy": "proxy",
    "type": "type assetclass assettype assetcategory sectype securitytype instrumenttype",
    "strike": "strike strikeprice",
    "right": "putcall callput optiontype right",
    "either": "position positions pos amount",
}
_KNOWN = {name: (role, rank) for role, names in _ROLES.items() for rank, name in enumerate(names.split())}
_SCALES = dict.fromkeys(("k", "000", "000s", "thousands"), 1e3) | dict.fromkeys(("bn", "billions"), 1e9)
_SCALES |= dict.fromkeys(("m", "mm", "mn", "mio", "million", "millions"), 1e6)
_WHOSE = {"base": REPORTING, "reporting": REPORTING, "local": LOCAL, "lcy": LOCAL}
_UNITS = {*CURRENCIES, *_SCALES, *_WHOSE, "in", "percent", "pct"}


class Column(NamedTuple):
    label: str
    currency: str = ""
    """The one that its label names, as in `Market Value (USD)`."""
    in_percent: bool = False
    scale: float = 1
    understood: bool = True
    """Whether all that its label has in brackets is."""


def is_header(cells: list[str]) -> bool:
    roles = {_parsed(cell)[0] for cell in cells}
    return ("asset" in roles or not cells[0]) and (
        not roles.isdisjoint([*MEASURES, "notional", "either"]) or cells == ["", "0"]
    )


def roles_of(labels: Iterable[str]) -> dict[str, Column]:
    """By role, the column that plays it."""
    labels = list(labels)
    found: dict[str, Column] = {}
    for role, _, column in sorted(map(_parsed, labels), key=lambda parsed: parsed[1]):
        if role:
            found.setdefault(role, column)
    if labels == [UNNAMED, "0"]:  # a Series without a name
        found["weight"] = Column("0")
    if "position" not in found and "notional" in found:
        found["position"] = found["notional"]
    if "either" in found:
        found.setdefault(_meaning_of_position(found, labels), found["either"])
        del found["either"]
    if "asset" not in found or found.keys().isdisjoint(MEASURES):
        raise DataError(
            f"the columns are {', '.join(labels)}; the header must have asset, and one of weight (a fraction of "
            "capital), position (money), quantity or dv01"
        )
    return found


def _meaning_of_position(found: dict[str, Column], labels: list[str]) -> str:
    """Here a position is money, but to a broker it is a number of shares."""
    if "position" in found:
        return "quantity"
    per_unit = [found[role].label for role in ("price", "multiplier") if role in found]
    per_unit += [label for label in labels if re.search("price|cost", label, re.I)]
    in_money = found["either"].currency or found.get("asset", Column("")).label == "asset"
    if per_unit and found.keys().isdisjoint(["quantity", "weight"]) and not in_money:
        raise DataError(
            f"beside {per_unit[0]!r}, {found['either'].label!r} may be a number of shares or a sum of money; "
            "rename it to quantity or to value"
        )
    return "position"


def _parsed(label: str) -> tuple[str, int, Column]:
    def words(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", text.lower())

    def known(text: str) -> tuple[str, int] | None:
        return _KNOWN.get("".join(words(text))) or _KNOWN.get("".join(w for w in words(text) if w not in _UNITS))

    before, _, brackets = label.replace("[", "(").partition("(")
    role, rank = known(label) or known(before) or ("", 0)
    inside = (known(brackets) or ("", 0))[0]
    if role == "either" and inside in MEASURES:  # Position (shares)
        role, rank = inside, len(_KNOWN)
    column = Column(
        label,
        currency=currency_named(label) or next((_WHOSE[word] for word in words(label) if word in _WHOSE), ""),
        in_percent="%" in label or not {"percent", "pct"}.isdisjoint(words(label)),
        scale=next((_SCALES[word] for word in words(label) if word in _SCALES), 1),
        understood=inside == role or _UNITS.issuperset(words(brackets)),
    )
    if column.in_percent and role in ("position", "notional", "either"):
        return "weight", len(_KNOWN), column
    return role, rank, column
