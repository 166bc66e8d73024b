"""The user's own shocks, such as `SPY -10%, vol +15, yields +50 bp`."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from regimecl.errors import SettingsError, suggestion
from regimecl.portfolio.currencies import route
from regimecl.portfolio.risk.factors import trailing_sums
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.valuation.book import BASIS_POINT, Book
from regimecl.portfolio.valuation.pricing import LOWEST_VOL

Shocks: TypeAlias = str | Mapping[str, float | str]
Series: TypeAlias = dict[str, np.ndarray]

WEEK = 5
"""How assets follow each other is read from moves over so many sessions, as markets close hours apart."""

_SHOCK = re.compile(
    r"(?P<name>.+?)(?:\s*[:=]\s*|\s+|(?=[-+]))(?P<size>[-+]?\s*\d*[.,]?\d+)\s*(?P<unit>%|bps?|p(?:oin)?ts?)?", re.I
)
_VOL = re.compile(r"(?:(?P<whose>.+?) +)??(?:implied )?(?:vols?|volatility|iv)", re.I)
_YIELDS = ("yields", "rates")


def shocked(today: Revaluation, book: Book, shocks: Shocks, follow: bool) -> dict[str, Any]:
    """The book's `loss`, its `parts` by asset, and each factor's simple return or change under `moves`."""
    held = today.exposures
    moves, points = _moves(shocks, book, today.factors.settings.asset_classes)
    vols: dict[str, float] = {}
    if follow and moves:
        vols = _followed_vols(today, moves)
        moves = _followed(today, moves)
    added = [points.get(name, points.get("", np.nan)) for name in held.underlyings]
    held = held.at_volatilities(np.maximum(held.options["implied_vol"] + added, LOWEST_VOL))
    gains = held.gains(
        np.array([[moves.get(name, 0.0)] for name in held.layout.factors]), lambda name: vols.get(name, 0)
    )
    parts = pd.Series(0.0 - gains.ravel(), held.layout.lines["asset"])[held.held].groupby(level=0, sort=False).sum()
    simple = {name: move if name in book.quotes.levels else float(np.expm1(move)) for name, move in moves.items()}
    return {"loss": float(parts.sum()), "parts": parts.to_dict(), "moves": simple}


def _followed(today: Revaluation, given: dict[str, float]) -> dict[str, float]:
    """Every other factor moves by what is expected of it, at today's volatilities, given those that are shocked."""
    factors = today.factors
    day = today.day
    names = dict.fromkeys([*given, *today.exposures.needed])
    scale = pd.Series({name: factors[name].volatility(max(today.risk.horizons))[day] for name in names})
    if lacking := [name for name in given if not scale[name] > 0]:
        raise SettingsError(f"shock: {lacking[0]} has no forecast, so nothing can follow it")
    weekly = {name: trailing_sums(np.nan_to_num(factors[name].shocks(1, day).values), WEEK) for name in names}
    sizes = {name: move / scale[name] for name, move in given.items()}
    return (_expected(today, weekly, weekly, sizes) * scale).to_dict() | given


def _followed_vols(today: Revaluation, given: dict[str, float]) -> dict[str, float]:
    """The log change of each implied volatility that is expected with the shocked assets' moves."""
    factors = today.factors
    day = today.day
    weekly = {name: trailing_sums(factors[name].filled(day).moves, WEEK) for name in given}
    vols = {name: factors[name].vol_moves(WEEK, day) for name in set(today.exposures.underlyings)}
    return _expected(today, weekly, vols, given).to_dict() if vols else {}


def _expected(today: Revaluation, causes: Series, effects: Series, sizes: dict[str, float]) -> pd.Series:
    """Each of the `effects` when some `causes` have these sizes, by regression on the scenarios' days."""
    x, y = (
        np.nan_to_num([table[name] for name in names]).T[today.past_days]
        for table, names in ((causes, sizes), (effects, effects))
    )
    scale = x.std(axis=0) + 1e-12
    betas = np.linalg.lstsq((x - x.mean(axis=0)) / scale, y, rcond=1e-2)[0]
    return pd.Series(list(sizes.values()) / scale @ betas, list(effects))


def _moves(shocks: Shocks, book: Book, classes: Mapping[str, str]) -> tuple[dict[str, float], dict[str, float]]:
    """Log returns and levels' changes by asset, and what is added to implied volatilities, with "" for all others."""
    if isinstance(shocks, str):
        texts = [text for text in re.split(r";|,(?!\d+\s*(?:%|bp|$))", shocks) if text.strip()]
    else:
        texts = [f"{name}: {size if isinstance(size, str) else format(size, '+.12f')}" for name, size in shocks.items()]
    crosses = {name: code for code, name in book.layout.rates.items() if name not in book.quotes.assets}
    moves = {}
    points: dict[str, float] = {}
    by_dv01 = _by_dv01(book)
    for text in texts or [""]:
        if not (shock := _SHOCK.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))):
            raise SettingsError(f"shock: {text.strip()!r} cannot be read; write it like 'SPY -10%, yields +50 bp'")
        size = float(shock["size"].replace(" ", "").replace(",", "."))
        unit = (shock["unit"] or "").lower()
        name = shock["name"].strip()
        if (vol := _VOL.fullmatch(name)) and name not in book.quotes.assets:
            if unit.startswith(("%", "bp")):
                raise SettingsError(f"shock: {text.strip()!r} is unclear; give points of volatility, as in 'vol +15'")
            whose = _named(vol["whose"], book, classes) if vol["whose"] else [""]
            points |= dict.fromkeys(whose, size if abs(size) < 1 and not isinstance(shocks, str) else size / 100)
            continue
        if unit.startswith("p"):
            raise SettingsError(f"shock: {text.strip()!r} is in points, which only a vol may be; give % or bp")
        for asset in [name.upper()] if name.upper() in crosses else _named(name, book, classes):
            is_level = asset in book.quotes.levels
            if isinstance(shocks, str) and not unit and (asset in by_dv01 if is_level else size >= 1):
                raise SettingsError(f"shock: {text.strip()!r} has no unit; add {'bp' if is_level else '%'}")
            moves[asset] = _move(asset, size, unit, is_level)
    for cross in crosses.keys() & moves.keys():  # it moves by the rate that touches its currency
        (rate, power), *others = route(crosses[cross], book.currency, book.layout.factors).items()
        moves[rate] = power * (moves.pop(cross) - sum(each * moves.setdefault(leg, 0.0) for leg, each in others))
    return moves, points


def _named(name: str, book: Book, classes: Mapping[str, str]) -> list[str]:
    """An asset; or the levels that the book holds by DV01; or the assets of a class."""
    known = book.quotes.assets
    if (asset := book.quotes.spelling(name)) in known:
        return [asset]
    members = [asset for asset, label in classes.items() if label.casefold() == name.casefold() and asset in known]
    if not members and name.lower() in _YIELDS:
        members = _by_dv01(book)
    if not members:
        hint = "the book has no dv01" if name.lower() in _YIELDS else suggestion(name, [*known, *set(classes.values())])
        raise SettingsError(f"shock: there is no asset or class {name!r}; {hint}")
    return members


def _by_dv01(book: Book) -> list[str]:
    return list(book.rows.query("measure == 'dv01'")["factor"].unique())


def _move(asset: str, size: float, unit: str, is_level: bool) -> float:
    if is_level:
        if unit == "%":
            raise SettingsError(f"shock: {asset} is a level; give its change in bp, or as a number in its own unit")
        return size * BASIS_POINT if unit else size
    simple = size * {"%": 1e-2, "": 1}.get(unit, 1e-4)
    if simple < -1:
        raise SettingsError(f"shock: {asset} cannot fall by {-simple:.0%}; write a tenth as -10% or -0.1")
    return float(np.log(max(1 + simple, 1e-12)))
