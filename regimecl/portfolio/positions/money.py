"""The currency that a position trades in, and that which its money is stated in. Pence become pounds."""

import re
from functools import lru_cache

from regimecl.portfolio.currencies import HUNDREDTHS, REPORTING, currency_named, is_rate, pair_of
from regimecl.portfolio.positions.columns import LOCAL
from regimecl.portfolio.positions.position import Kind, Position
from regimecl.portfolio.positions.rows import Row

_CODES = re.compile(r"(?:[A-Za-z]{3})?\|(?:[A-Za-z]{3})?")
_MARKED = re.compile(r"(?=.*\d).*[^-+−–\d\seE.,'’()%=\"]")  # noqa: RUF001


def set_currencies(position: Position, row: Row, source: str) -> None:
    """A cell or its column's label may say what money is stated in. `source` is the role of the money's column."""
    written = row["currency"]
    traded_in = row["local currency"] or written
    if not _CODES.fullmatch(f"{written}|{traded_in}"):
        raise row.fault("has a currency that is not known; write it like USD")
    if position.measure == "quantity" and (quoted_in := _quoted_in(position.asset)):
        # A quantity of EURJPY is that many euros bought with borrowed yen, unless it is of a future's contracts.
        written = traded_in = quoted_in
        position.funded &= bool(position.contract)
        if position.kind is Kind.FUTURE and "fut" not in row.joined("type").lower():
            position.kind = Kind.SHARE
    price_told = _told(row, "price", written)
    told = _told(row, source, written)
    price_in = traded_in if price_told == LOCAL else price_told or written or traded_in
    stated = traded_in if told == LOCAL else told or written
    own = traded_in or ("" if position.price is None or price_in == REPORTING else price_in)
    if position.price and price_in in HUNDREDTHS:
        position.price /= 100
    if stated in HUNDREDTHS and source != "price" and (told or _value_is_in_pence(position, row)):
        position.value = position.value and position.value / 100
        position.amount /= 1 if position.measure == "weight" else 100
    position.currency = HUNDREDTHS.get(own, own).upper()
    position.stated_in = HUNDREDTHS.get(stated, stated).upper()
    position.in_pence = own in HUNDREDTHS


def _value_is_in_pence(position: Position, row: Row) -> bool:
    """Of an asset that trades in pence, as its quantity and price show."""
    if position.quantity and position.price:
        return abs(position.value or 0) > 10 * abs(position.quantity * position.price * (position.multiplier or 1))
    if position.amount and position.measure != "weight":
        raise row.fault(
            "trades in pence, and its value may be in pence or in pounds; add (GBP) or (pence) to its column's label"
        )
    return False


@lru_cache(maxsize=4096)
def _quoted_in(asset: str) -> str:
    """Of an exchange rate."""
    return pair[1] if is_rate(asset) and (pair := pair_of(asset)) else ""


def _told(row: Row, role: str, likely: str) -> str:
    """The currency that a cell names, or else its column's label."""
    text = row[role]
    labelled = row.layout.column(role).currency
    if not _MARKED.match(text):
        return labelled
    named = "GBX" if re.search(r"\d ?p$|GBp", text) else currency_named(text, likely.upper())
    if not (named or labelled or likely):
        raise row.fault("has an amount in a currency that is not known; add a column currency")
    return named or labelled
