"""What kind of instrument each row is. This is the one place where that is decided."""

import re
from functools import lru_cache

from regimecl.portfolio.currencies import currency_of_cash
from regimecl.portfolio.positions.columns import MAPPING, OTHER
from regimecl.portfolio.positions.headings import OF_THE_ACCOUNT, kind_named
from regimecl.portfolio.positions.position import Kind
from regimecl.portfolio.positions.rows import Row

_OPTION_NAME = re.compile(
    r"""\d{6}[CP]\d                           # SPY230120P00380000
    | \d\d\S*\ \$?[\d.]+\ [CP](?:$|[ |])      # SPY 20JAN23 380 P
    | \d\ [CP]\ ?\d                           # SPY US 01/20/23 P380
    | (?i: (?:^|\||\d\ ?)(?:call|put)s?\ (?!write) | [ |\d](?:call|put)s?(?:\ \$?\d|\ option|$|\|) )""",
    re.VERBOSE,
)
_FUTURE_NAME = re.compile(r"=F(?:$|\|)|^/[A-Z]|(?i: fut(?:ures?)?\b)")
_BOND_NAME = re.compile(
    r"(?i)\d ?%.*(?:\d/\d\d|\b20\d\d\b)|(?:^|\|)(?:u\.? ?s\.? )?(?:treasury|t)[- ](?:note|bill|bond)\b"
)
_FUND_OR_FIRM = re.compile(r"(?i)\b(?:etfs?|funds?|stocks?|inc|corp|plc|ltd)\b")
_SWEEP_NAME = re.compile(r"^[A-Z]{3}XX\b|^\w+\*\*|(?i:money market|\bsweep\b|bank deposit|net other assets)")
_TELLING = re.compile(
    r"(?i)\|(fut|futures?|forwards?|swaps?|opt|options?|calls?|puts?|warrants?|bonds?|fixed income)(?=$|\|)"
)
_RIGHTS = {"p", "c", "put", "puts", "call", "calls"}
_FIGURE = re.compile("[1-9]")


def cash_is_a_kind(rows: list[Row]) -> bool:
    """Whether the type `Cash` says what a row is, and not that it is held without margin."""
    types = set("|".join({row.joined("type") for row in rows}).lower().split("|")) - {""}
    return "margin" not in types and not types <= OF_THE_ACCOUNT


def kind_of(row: Row, cash_is_typed: bool, matters: bool) -> Kind:
    """Without a type, a heading may tell it, or a word such as `Future` in a column that we do not know.

    Raises if it is not known, and that `matters`.
    """
    types = row.joined("type")
    names = row.joined("asset", "description")
    telling = _TELLING.findall(f"{names}|{row.joined(OTHER)}")
    hint = telling[-1] if telling else row.heading
    if _FIGURE.search(row.joined("strike")) or row["right"].lower() in _RIGHTS or 0 < abs(row.figure("delta") or 0) < 1:
        return Kind.OPTION
    expires = bool(_FIGURE.search(row.joined("expiry")))
    kind = _kind(types, hint, names, expires, cash_is_typed)
    if kind is Kind.UNKNOWN and matters:
        raise row.fault(
            "has an expiry, so it is no share; if it is a future or a bond, give that as its type"
            if expires
            else f"has the type {types + hint!r}, which is not known; write stock, fund, future or bond if it is one, "
            f'or give type = "" in {MAPPING} if that column means something else'
        )
    if kind:
        return kind
    if _FIGURE.search(row.joined("maturity")):
        return Kind.BOND
    return Kind.COMMODITY if row.layout.column("quantity").label in ("contracts", "lots") else Kind.SHARE


@lru_cache(maxsize=2**14)
def _kind(types: str, hint: str, names: str, expires: bool, cash_is_typed: bool) -> Kind | None:
    """What a row's words say. Each text joins several cells by bars."""
    cash = [name for name in names.split("|") if currency_of_cash(name) is not None]
    # Cash may stand below any heading, but a bare code such as EUR may be a future's symbol.
    typed = kind_named(types) or (None if any(name[3:] for name in cash) else kind_named(hint))
    if _OPTION_NAME.search(re.sub("(?i)covered call", "", names)) and typed is not Kind.BOND:
        return Kind.OPTION
    if typed in (Kind.OPTION, Kind.FUTURE, Kind.BOND):
        return typed
    if expires:
        return Kind.UNKNOWN
    if cash or (cash_is_typed and set(types.lower().split("|")) == {"cash"}) or _SWEEP_NAME.search(names):
        return Kind.CASH
    if _FUTURE_NAME.search(names) and not _FUND_OR_FIRM.search(f"{names} {types}"):
        return Kind.FUTURE
    return typed or (Kind.BOND if _BOND_NAME.search(names) else None)
