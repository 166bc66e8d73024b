"""The user's own shocks, such as `SPY -10%, vol +15, yields +50 bp`."""

import re
from collections.abc import Mapping
from dataclasses import replace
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

WEEK = 5
"""How assets follow each other is read from moves over so many sessions, as markets close hours apart."""

_SHOCK = re.compile(
    r"(?P<name>.+?)(?:\s*[:=]\s*|\s+|(?=[-+]))(?P<size>[-+]?\s*\d*[.,]?\d+)\s*(?P<unit>%|bps?|p(?:oin)?ts?)?", re.I
)
_VOL = re.compile(r"(?:(?P<whose>.+?) +)??(?:implied )?(?:vols?|volatility|iv)", re.I)
_YIELDS = ("yields", "rates")


def shocked(today: Revaluation, book: Book, shocks: Shocks, follow: bool) -> dict[str, Any]:
    """The book's `loss`, its `parts` by asset, and each factor's simple return or change under `moves`."""
    exposures, (given, points) = today.exposures, _moves(shocks, book, today.settings.asset_classes)
    layout, options = exposures.layout, exposures.options.copy()
    moves = _followed(today, given) if follow and given else given
    vols = _followed_vols(today, given) if follow and given and len(options) else {}
    added = np.array([points.get(name, points.get("", np.nan)) for name in layout.factors])
    added = added[layout.factor_of[options["line"]]]
    options["implied_vol"] = np.maximum(options["implied_vol"] + np.nan_to_num(added), LOWEST_VOL)
    options["vol_beta"] *= np.isnan(added)
    column = np.array([[moves.get(name, 0.0)] for name in layout.factors])
    gains = sum(replace(exposures, options=options).gains(column, lambda name: vols.get(name, 0.0)))
    parts = pd.Series(0.0 - np.ravel(gains), layout.lines["asset"])[exposures.held].groupby(level=0, sort=False).sum()
    simple = {name: move if name in book.quotes.levels else float(np.expm1(move)) for name, move in moves.items()}
    return {"loss": float(parts.sum()), "parts": parts.to_dict(), "moves": simple}


def _followed(today: Revaluation, given: dict[str, float]) -> dict[str, float]:
    """Every other factor moves by what is expected of it, at today's volatilities, given those that are shocked."""
    factors, day, exposures = today.factors, today.day, today.exposures
    names = list(dict.fromkeys([*given, *exposures.needed]))
    scale = np.array([factors.volatility(name, max(today.settings.risk.horizons))[day] for name in names])
    if not (scale[: len(given)] > 0).all():
        raise SettingsError(f"shock: {names[np.argmin(scale > 0)]} has no forecast, so nothing can follow it")
    weekly = np.array([trailing_sums(np.nan_to_num(factors.shocks(name, 1, day)), WEEK) for name in names])
    weekly = np.nan_to_num(weekly[:, today.scenarios.days])
    weekly -= weekly.mean(axis=1, keepdims=True)
    betas = np.linalg.lstsq(weekly[: len(given)].T, weekly.T, rcond=1e-2)[0]
    expected = np.array(list(given.values())) / scale[: len(given)] @ betas * scale
    return dict(zip(names, expected.tolist(), strict=True)) | given


def _followed_vols(today: Revaluation, given: dict[str, float]) -> dict[str, float]:
    """The log change of each implied volatility, by its regression on the shocked assets' weekly moves."""
    factors, day, days, names = today.factors, today.day, today.scenarios.days, today.exposures.underlyings
    weekly = np.nan_to_num([trailing_sums(factors.filled(name, day).moves, WEEK)[days] for name in given])
    scale, vols = weekly.std(axis=1), np.array([factors.vol_moves(name, WEEK, day)[days] for name in names])
    betas = np.linalg.lstsq((weekly.T - weekly.mean(axis=1)) / scale, vols.T, rcond=1e-2)[0]
    return dict(zip(names, np.array(list(given.values())) / scale @ betas, strict=True))


def _moves(shocks: Shocks, book: Book, classes: Mapping[str, str]) -> tuple[dict[str, float], dict[str, float]]:
    """Log returns and levels' changes by asset, and what is added to implied volatilities, with "" for all others."""
    if isinstance(shocks, str):
        texts = [text for text in re.split(r";|,(?!\d+\s*(?:%|bp|$))", shocks) if text.strip()]
    else:
        texts = [f"{name}: {size if isinstance(size, str) else format(size, '+.12f')}" for name, size in shocks.items()]
    crosses = {name: code for code, name in book.layout.rates.items() if name not in book.quotes.assets}
    moves, points, by_dv01 = {}, dict[str, float](), set(book.rows["factor"][book.rows["measure"] == "dv01"])
    for text in texts or [""]:
        if not (shock := _SHOCK.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))):
            raise SettingsError(f"shock: {text.strip()!r} cannot be read; write it like 'SPY -10%, yields +50 bp'")
        size, unit = float(shock["size"].replace(" ", "").replace(",", ".")), (shock["unit"] or "").lower()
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
        (rate, power), *others = route(crosses[cross], book.currency or "", book.layout.factors).items()
        moves[rate] = power * (moves.pop(cross) - sum(each * moves.setdefault(leg, 0.0) for leg, each in others))
    return moves, points


def _named(name: str, book: Book, classes: Mapping[str, str]) -> list[str]:
    """An asset; or the levels that the book holds by DV01; or the assets of a class."""
    known, rows = book.quotes.assets, book.rows
    if (asset := book.quotes.spelling(name)) in known:
        return [asset]
    members = [asset for asset, label in classes.items() if label.casefold() == name.casefold() and asset in known]
    if not members and name.lower() in _YIELDS:
        members = list(rows["factor"][rows["measure"] == "dv01"].unique())
    if not members:
        hint = "the book has no dv01" if name.lower() in _YIELDS else suggestion(name, [*known, *set(classes.values())])
        raise SettingsError(f"shock: there is no asset or class {name!r}; {hint}")
    return members


def _move(asset: str, size: float, unit: str, is_level: bool) -> float:
    if is_level:
        if unit == "%":
            raise SettingsError(f"shock: {asset} is a level; give its change in bp, or as a number in its own unit")
        return size * BASIS_POINT if unit else size
    simple = size * {"%": 1e-2, "": 1}.get(unit, 1e-4)
    if simple < -1:
        raise SettingsError(f"shock: {asset} cannot fall by {-simple:.0%}; write a tenth as -10% or -0.1")
    return float(np.log(max(1 + simple, 1e-12)))
