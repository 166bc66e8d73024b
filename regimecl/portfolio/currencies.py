"""Currencies as they are written, the exchange rates among the assets, and the way from one currency to another."""

import re
from collections import deque
from collections.abc import Iterable

from regimecl.data.readers.words import CURRENCIES
from regimecl.errors import DataError

Route = dict[str, int]
"""The rates that convert a currency: each multiplies (1) or divides (-1)."""

REPORTING = "REPORTING"
"""Stands for the reporting currency until that is known."""

_SIGNS = {"US$": "USD", "CA$": "CAD", "C$": "CAD", "AU$": "AUD", "A$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD"}
_SIGNS |= {"R$": "BRL", "MX$": "MXN", "$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "円": "JPY", "₹": "INR"}
_SIGNS |= {"\N{FULLWIDTH YEN SIGN}": "JPY", "EURO": "EUR", "EUROS": "EUR", "RMB": "CNY"}
_NAMES = {"US DOLLAR": "USD", "POUND STERLING": "GBP", "BRITISH POUND": "GBP", "JAPANESE YEN": "JPY"}
_NAMES |= {"SWISS FRANC": "CHF", "CANADIAN DOLLAR": "CAD", "AUSTRALIAN DOLLAR": "AUD", "HONG KONG DOLLAR": "HKD"}
_CASH = {"CASH", "PENDING", "ACCRUED", "ACCRUALS", "RECEIVABLES", "PAYABLES", "LIABILITIES"}
_BESIDE_CASH = {"BALANCE", "COLLATERAL", "EQUIVALENT", "EQUIVALENTS", "INVESTMENT", "INVESTMENTS", "OTHER", "SETTLED"}
_BESIDE_CASH |= {"FUND", "ACCOUNT", "ACTIVITY", "INTEREST", "DIVIDENDS", "ASSETS", "LESS", "FUTURES", "MARGIN"}
_SHARING = {"$": ("CAD", "AUD", "NZD", "HKD", "SGD", "TWD", "MXN"), "¥": ("CNY", "CNH")}
_PAIR = re.compile(r"(?:.*[^A-Z])?([A-Z]{3})[/_. -]?([A-Z]{3})(?:=X|=| CURNCY)?|([A-Z]{3})=X")
HUNDREDTHS = {"GBp": "GBP", "GBX": "GBP", "gbx": "GBP", "ZAc": "ZAR", "ZAC": "ZAR", "ILA": "ILS"}
"""Units that shares are quoted in, and the currency of which each is a hundredth."""
_VEHICLES = ("USD", "EUR")
"""Crosses go through these if they can."""


def currency_named(text: str, likely: str = "") -> str:
    """By a code or a sign in a label or a cell. A sign that several share is the `likely` one's if it can be."""
    marks = re.findall(r"[A-Z]{0,2}\$|[A-Z]+|[^\x00-\x7f]", text.upper())
    for mark in sorted(marks, key=lambda mark: mark in _SHARING):
        if mark in _SIGNS or mark.lower() in CURRENCIES:
            return likely if likely in _SHARING.get(mark, ()) else _SIGNS.get(mark, mark)
    return ""


def currency_of_cash(name: str) -> str | None:
    """For a name such as `JPY`, `US Dollar` or `Cash (EUR)` its currency, for plain cash "", and otherwise None."""
    words = re.findall(r"[^\W_]+", name.upper().replace(".", ""))
    if (whole := " ".join(words).removesuffix("S")) in _NAMES:
        return _NAMES[whole]
    only_cash = _CASH.intersection(words) and all(len(word) <= 3 or word in _CASH | _BESIDE_CASH for word in words)
    return currency_named(name) if only_cash or name.lower() in CURRENCIES else None


def is_rate(asset: str) -> bool:
    """Whether a name is a pair of currencies that we know."""
    return {code.lower() for code in pair_of(asset) or [""]} <= CURRENCIES


def pair_of(asset: str) -> tuple[str, str] | None:
    """The base and the quote currency, if the name could be a rate's."""
    pair = _PAIR.fullmatch(asset.upper())
    return pair and ((pair[1], pair[2]) if pair[1] else ("USD", pair[3]))


def route(currency: str, reporting: str, assets: Iterable[str]) -> Route:
    """The fewest rates that give the worth of one unit of `currency` in `reporting`. EURUSD is dollars per euro."""
    links: dict[str, list[tuple[str, str, int]]] = {}
    for asset in assets:
        if pair := pair_of(asset):
            base, quote = pair
            links.setdefault(base, []).append((quote, asset, 1))
            links.setdefault(quote, []).append((base, asset, -1))
    routes = {currency: Route()}
    waiting = deque([currency])
    while waiting and reporting not in routes:
        here = waiting.popleft()
        for there, asset, power in sorted(links.get(here, []), key=lambda link: link[0] not in _VEHICLES):
            if there not in routes:
                routes[there] = routes[here] | {asset: power}
                waiting.append(there)
    if reporting not in routes:
        raise DataError(
            f"there is no rate from {currency} to {reporting}; add prices named {currency}{reporting} or "
            f"{reporting}{currency}, or each currency's rate against a third"
        )
    return routes[reporting]
