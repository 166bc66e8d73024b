"""The terms of listed calls and puts, from their columns, their OCC symbols or brokers' descriptions."""

import re
from typing import Any

import numpy as np
import pandas as pd

from regimecl.portfolio.positions.cells import Cells

BLANK_TERMS = {"contract": "", "sign": 0.0, "strike": np.nan, "expiry": pd.NaT, "american": False}
BLANK_TERMS |= {"implied_vol": np.nan, "on_future": False}
"""What a linear row has."""

_OCC = re.compile(r"(?:^|\|)(?:O:|[-+.])?([A-Z][A-Z\d./]*?) *(\d\d)(\d\d)(\d\d)([CP])(\d+\.?\d*)(?:$|\|)")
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
_SURELY_A_FRACTION, _SURELY_A_PERCENTAGE = 2, 5


def option_terms(cells: Cells, rows: pd.DataFrame) -> pd.DataFrame:
    """Of the `rows` of options: the underlying as `asset`, a `multiplier` if it is known, and each of BLANK_TERMS."""
    index, names = rows.index, cells.joined("asset", "description")[rows.index]
    types = cells.joined("type", "right")[index]
    for label, texts in cells.other.loc[index].items():
        types += "|" + texts.where(texts.str.fullmatch(f"{_UNLISTED}|calls?|puts?"), "")
        if re.search("barrier|knock", str(label)):
            types += np.where(texts.str.contains("[1-9]"), "|barrier", "")
    _refuse_unlisted(cells, types, names)
    read = pd.DataFrame(map(_described, names), index)
    stated = types.str.extract(r"(?i)(?<![a-z])(call|put)s?\b|(?:^|\|)([cp])(?:$|\|)").fillna("").sum(axis=1)
    sign, strike = stated.str[:1].str.lower().map({"c": 1.0, "p": -1.0}), cells.numbers("strike", index)
    cells.refuse(
        (sign * read["sign"] < 0) | ((strike / read["strike"] - 1).abs() > 1e-6),
        "has a type or a strike that its name contradicts; correct one of them",
    )
    underlying, styles = cells.texts("underlying")[index], cells.texts("exercise")[index].str.lower()
    terms = pd.DataFrame(
        {
            "asset": underlying.mask(underlying == "", read["asset"]),
            "sign": sign.fillna(read["sign"]),
            "strike": strike.fillna(read["strike"]),
            "expiry": cells.dates("expiry", index).fillna(pd.to_datetime(read["expiry"])),
            "american": styles.map(_STYLES).eq(True) & ~types.str.contains(r"(?i)\beuropean (?:call|put|option)"),
            "implied_vol": _implied_vols(cells, index),
            "on_future": types.str.contains(r"(?i)\bfop\b|fut(?:ure|\b)")
            | names.str.contains(r"=F\b|(?:^|\|)\.?/[A-Z]"),
        }
    )
    cells.refuse(terms["sign"].isna(), "is an option, but is not said to be a call or a put; give that as its type")
    cells.refuse(~(terms["strike"] > 0), "is an option with no strike; give it in a column strike")
    cells.refuse(terms["expiry"].isna(), "is an option with no expiry; give the day in a column expiry")
    cells.refuse(~styles.isin(_STYLES), "has an exercise that cannot be valued; write american or european")
    standard = (read["occ"] & ~terms["on_future"]) | np.isclose(
        (rows["value"] / rows["quantity"] / rows["price"]).abs(), _OCC_SHARES, rtol=0.03
    )
    return terms.assign(
        multiplier=rows["multiplier"].mask(rows["multiplier"].isna() & standard, _OCC_SHARES),
        contract=terms["expiry"].dt.strftime("%Y-%m-%d ")
        + terms["strike"].map("{:.10g} ".format)
        + terms["sign"].map({1: "call", -1: "put"}),
    )


def _refuse_unlisted(cells: Cells, types: pd.Series, names: pd.Series) -> None:
    headings = cells.headings[names.index].str.replace("(?i).*option.*", "", regex=True)  # Options and warrants
    names = names.str.replace(rf"(?i)\b(?:{_ALSO_IN_FIRMS})\b(?! (?:call|put|option))", "", regex=True)
    called = (types + "|" + headings + "|" + names).str.extract(_UNLISTED)[0]
    first = next(iter(called.dropna()), None)
    cells.refuse(
        called.notna(),
        f"is called {first!r}, and of what is not linear only listed calls and puts can be valued; "
        "give a row for each such leg, or take it out",
    )


def _described(names: str) -> dict[str, Any]:
    """What a symbol and a description, joined by a bar, say of an option. A date with slashes has its month first."""
    if occ := _OCC.search(names):
        root, year, month, day, right, digits = occ.groups()
        return {
            "asset": _WEEKLY_ROOTS.get(root, root),
            "sign": 1.0 if right == "C" else -1.0,
            "strike": float(digits) / (1000 if len(digits) == 8 and "." not in digits else 1),
            "expiry": _day(f"20{year}-{month}-{day}"),
            "occ": True,
        }
    symbol, date = names.partition("|")[0], _DATE.search(names)
    rest = _DATE.sub("", names).replace("|", " | ")
    rights = {"".join(found)[0].lower() for found in _RIGHT.findall(rest.replace(f"| {symbol} ", "|"))}
    strike = next(filter(None, (re.search(pattern, rest) for pattern in _STRIKES)), None)
    if _DATE.search(symbol) or (_RIGHT.search(symbol) and " " in symbol and re.search(r"\d", symbol)):
        symbol = re.sub(r"(?i)^(?:call|put) ", "", symbol).split()[0]
    return {
        "asset": _WEEKLY_ROOTS.get(symbol, symbol),
        "sign": {"c": 1.0, "p": -1.0}[rights.pop()] if len(rights) == 1 and strike else np.nan,
        "strike": float(strike[1].replace(",", "")) if strike else np.nan,
        "expiry": _day(date[0].replace("'", " 20")) if date else None,
        "occ": False,
    }


def _day(text: str) -> np.datetime64 | None:
    try:
        return np.datetime64(pd.Timestamp(re.sub(r"(?i)(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])", " ", text)), "D")
    except ValueError:
        return None


def _implied_vols(cells: Cells, index: pd.Index) -> pd.Series:
    """As fractions. A bare 3 may be 3% or 300%, so it goes by the rest of its column."""
    written = cells.numbers("implied_vol", index).replace(0, np.nan)
    bare = written.mask(cells.texts("implied_vol")[index].str.contains("%"))
    telling = bare.mask(bare.between(_SURELY_A_FRACTION, _SURELY_A_PERCENTAGE), bare.median())
    in_percent = cells.column("implied_vol")["in_percent"][index] | (telling > _SURELY_A_PERCENTAGE)
    cells.refuse(
        ~in_percent & (telling >= _SURELY_A_FRACTION),
        "has an implied_vol that may be a fraction or a percentage; write it with a % sign",
    )
    vols = written.mask(in_percent & bare.notna(), written / 100)
    cells.refuse(vols.lt(0) | vols.gt(10), "has an implied_vol that is negative or over 1,000%; correct it")
    return vols
