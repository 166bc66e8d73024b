"""The terms of listed calls and puts, from their columns, their OCC symbols or brokers' descriptions."""

import datetime as dt
import math
import re
from typing import NamedTuple

import pandas as pd

from regimecl.portfolio.positions.columns import OTHER
from regimecl.portfolio.positions.position import Position
from regimecl.portfolio.positions.rows import Row

_OCC = re.compile(r"(?:^|\|)(?:O:|[-+.])?([A-Z][A-Z\d./]*?) *(\d{6})([CP])(\d+\.?\d*)(?:$|\|)")
_OCC_SHARES = 100
_WEEKLY_ROOTS = {"SPXW": "SPX", "NDXP": "NDX", "RUTW": "RUT"}
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"""(?ix) \b(?: \d{{4}}-\d\d-\d\d
    | \d\d?/\d\d?/(?:20)?\d\d                        # 01/20/2023
    | \d\d?[ -]?{_MONTH}[ -]?(?:20)?\d\d             # 20JAN23
    | {_MONTH}\ ?\d\d?(?:,?\ 20|\ ?')\d\d            # JAN 20 2023, Jan20'23
    )\b"""
)
_NUMBER = r"(\d[\d,]*\.?\d*)"
_STRIKES = rf"\${_NUMBER}", rf"(?i)(?<!\S){_NUMBER} ?(?:[CP]|call|put)\b", rf"(?i) (?:[CP]|call|put) ?{_NUMBER}(?!\S)"
_RIGHT = re.compile(r"(?i:(?<![a-z])(call|put)s?\b)|(?<=[\d ])([CP])(?=$|[ \d])")
_ALSO_IN_FIRMS = "war|rights?|digital|asian|turbo|covered"
_UNLISTED = (
    rf"(?i)\b({_ALSO_IN_FIRMS}|warrants?|swaptions?|barrier|knock\W?(?:in|out)|(?:up|down)\Wand\W(?:in|out)|binary"
    r"|lookback|bermudan|quanto|exotic|spread|straddle|strangle|collar)\b"
)
_STYLES = {"": True, "a": True, "american": True, "e": False, "european": False}
_SURELY_A_FRACTION = 2
_SURELY_A_PERCENTAGE = 5
_STATED_RIGHT = r"(?i)(?<![a-z])(call|put)s?\b|(?:^|\|)([cp])(?:$|\|)"


class _Described(NamedTuple):
    """What an option's symbol and description say. The `right` is `c`, `p` or empty."""

    asset: str
    right: str
    strike: float | None
    expiry: dt.date | None
    is_occ: bool = False


def set_terms(position: Position, row: Row) -> None:
    """Make it an option on its underlying, with its `multiplier` if that is known."""
    names = row.joined("asset", "description")
    telling = [text for text in row.joined(OTHER).split("|") if re.fullmatch(f"{_UNLISTED}|calls?|puts?", text)]
    barrier = ["barrier"] if re.search("[1-9]", row.others("barrier|knock")) else []
    types = "|".join([row.joined("type", "right"), *telling, *barrier])
    _refuse_unlisted(row, types, names)
    read = _described(names)
    style = row["exercise"].lower()
    right = next(("".join(found)[0].lower() for found in re.findall(_STATED_RIGHT, types)), read.right)
    strike = row.figure("strike") or read.strike or 0
    expiry = row.day("expiry") or read.expiry
    faults = {
        "has a type or a strike that its name contradicts; correct one of them": read.right not in ("", right)
        or not math.isclose(strike, read.strike or strike, rel_tol=1e-6),
        "is an option, but is not said to be a call or a put; give that as its type": not right,
        "is an option with no strike; give it in a column strike": strike <= 0,
        "is an option with no expiry; give the day in a column expiry": not expiry,
        "has an exercise that cannot be valued; write american or european": style not in _STYLES,
        "is an option with no quantity; give its number of contracts": position.quantity is None,
    }
    for fault in filter(faults.get, faults):
        raise row.fault(fault)
    position.asset = row["underlying"] or _WEEKLY_ROOTS.get(read.asset, read.asset)
    position.sign, word = (1.0, "call") if right == "c" else (-1.0, "put")
    position.strike = strike
    position.expiry = expiry
    position.contract = f"{expiry} {strike:.10g} {word}"
    position.american = _STYLES[style] and not re.search(r"(?i)\beuropean (?:call|put|option)", types)
    position.on_future = bool(
        re.search(r"(?i)\bfop\b|fut(?:ure|\b)", types) or re.search(r"=F\b|(^|\|)\.?/[A-Z]", names)
    )
    position.implied_vol = _implied_vol(row)
    position.price = position.price or None  # zero is a broker's mark for no quote
    worth = _OCC_SHARES * abs((position.quantity or 0) * (position.price or 0))
    is_standard = (read.is_occ and not position.on_future) or abs(abs(position.value or 0) - worth) < 0.03 * worth
    if is_standard and position.multiplier is None:
        position.multiplier = _OCC_SHARES


def _refuse_unlisted(row: Row, types: str, names: str) -> None:
    heading = "" if "option" in row.heading.lower() else row.heading  # Options and warrants
    names = re.sub(rf"(?i)\b(?:{_ALSO_IN_FIRMS})\b(?! (?:call|put|option))", "", names)
    if called := re.search(_UNLISTED, f"{types}|{heading}|{names}"):
        raise row.fault(
            f"is called {called[0]!r}, and of what is not linear only listed calls and puts can be valued; "
            "give a row for each such leg, or take it out"
        )


def _described(names: str) -> _Described:
    """From a symbol and a description, joined by a bar. A date with slashes has its month first."""
    if occ := _OCC.search(names):
        root, day, right, digits = occ.groups()
        thousandths = len(digits) == 8 and "." not in digits
        return _Described(root, right.lower(), float(digits) / (1000 if thousandths else 1), _day(f"20{day}"), True)
    symbol = names.partition("|")[0]
    date = _DATE.search(names)
    rest = _DATE.sub("", names).replace("|", " | ")
    rights = {"".join(found)[0].lower() for found in _RIGHT.findall(rest.replace(f"| {symbol} ", "|"))}
    strike = next(filter(None, (re.search(pattern, rest) for pattern in _STRIKES)), None)
    if _DATE.search(symbol) or (_RIGHT.search(symbol) and " " in symbol and re.search(r"\d", symbol)):
        symbol = re.sub(r"(?i)^(?:call|put) ", "", symbol).split()[0]
    return _Described(
        symbol,
        rights.pop() if len(rights) == 1 and strike else "",
        float(strike[1].replace(",", "")) if strike else None,
        _day(date[0].replace("'", " 20")) if date else None,
    )


def _day(text: str) -> dt.date | None:
    try:
        return pd.Timestamp(re.sub(r"(?i)(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])", " ", text)).date()
    except ValueError:
        return None


def _implied_vol(row: Row) -> float | None:
    """As a fraction. A bare 3 may be 3% or 300%."""
    if not (vol := row.figure("implied_vol")):
        return None
    if "%" not in row["implied_vol"]:
        if row.layout.columns["implied_vol"].in_percent or vol > _SURELY_A_PERCENTAGE:
            vol /= 100
        elif vol >= _SURELY_A_FRACTION:
            raise row.fault("has an implied_vol that may be a fraction or a percentage; write it with a % sign")
    if not 0 < vol <= 10:
        raise row.fault("has an implied_vol that is negative or over 1,000%; correct it")
    return vol
