"""From prices to stress scenarios."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.panel import MIN_RETURNS, Panel
from regimecl.data.readers.sources import as_prices
from regimecl.errors import DataError, SettingsError
from regimecl.io.dtypes import TEXT
from regimecl.model.regimes.detection import find_regimes
from regimecl.portfolio.positions import Weights
from regimecl.portfolio.scenarios.episodes import Episode, episodes_like, episodes_of
from regimecl.portfolio.scenarios.fidelity import fan_table, fidelity_table
from regimecl.portfolio.scenarios.holdout import compare_methods
from regimecl.portfolio.scenarios.losses import path_losses, risk_table
from regimecl.portfolio.scenarios.matrix import ReturnMatrix, backfilled
from regimecl.portfolio.scenarios.result import Scenarios
from regimecl.portfolio.scenarios.sources import learn_all, paths_by_source
from regimecl.portfolio.valuation.book import read_book
from regimecl.portfolio.valuation.exposures import Exposures
from regimecl.progress import Progress, silent
from regimecl.settings import Config, Settings, load_settings
from regimecl.settings.dates import DateLike

log = logging.getLogger(__name__)

MOST_RETURNS = 20_000_000
"""Paths · days · assets: about 1.5 GB while the table is built."""


def draw_scenarios(
    prices: Any = None,
    *,
    like: str | None = None,
    paths: int | None = None,
    weights: Weights | None = None,
    capital: float | None = None,
    generator: str | None = None,
    compare: bool = False,
    lead: str | None = None,
    until: DateLike = None,
    seed: int | None = None,
    config: Config = None,
    progress: Progress | None = None,
) -> Scenarios:
    """Draw paths of every asset's daily log returns, 10 sessions long, that are like a state or a named crisis.

    The paths say what such a spell is like; they are no forecast, and today's market does not condition them. For a
    state, each path is like one of its regimes, a longer one being likelier. A detected crisis opens after its first
    falls and lasts into the rebound, so `crisis` has little drift, whereas a named crisis keeps its own.

    Args:
        prices: Anything that `read_prices` takes or gives; the sample by default.
        like: `calm`, `normal`, `crisis` (the default) or a name such as `gfc-2008`, which must have ended by `until`.
        paths: How many to draw.
        weights: A portfolio, as `portfolio_risk` takes it. The result then holds its loss on each path.
        capital: What the losses are fractions of, in money.
        generator: `vcl` or `bootstrap`.
        compare: Whether to also train VCL, EWC and fine-tuned VAEs with days held out, and score them on those days,
            which takes about three times as long.
        lead: The asset that regimes are read from; by default the first of the oldest.
        until: The last day that is read, inclusive.
        seed: Determines every random choice.
        config: A TOML file of settings, or a mapping of the same shape. An argument beats it.
        progress: Called with a stage's name and the fraction of it that is done.

    Returns:
        `Scenarios`, whose paths are daily log returns, and whose losses are positive fractions of capital.

    Example:
        >>> prices = rcl.sample_prices().query("asset in ('JPM', 'KO')")
        >>> scenarios = rcl.draw_scenarios(prices, like="gfc-2008", paths=100, generator="bootstrap", until="2010")
        >>> scenarios.paths.groupby(["path", "asset"])["log_return"].sum().unstack().shape
        (100, 2)
    """
    own = {"like": like, "paths": paths, "generator": generator}
    settings = load_settings(config, lead=lead, until=until, seed=seed, scenarios=own, portfolio={"capital": capital})
    wanted = settings.scenarios
    progress = progress or silent
    prices = as_prices(prices, settings)
    panel = Panel.of(prices)
    history = ReturnMatrix.of(panel, settings.lead)
    episodes = episodes_of(history.days, find_regimes(panel, settings), settings)
    chosen = episodes_like(episodes, history.days, settings)
    book, capital = _book(weights, prices, history, settings)
    if wanted.paths > (most := MOST_RETURNS // (wanted.horizon * len(history.assets))):
        raise SettingsError(
            f"paths: {wanted.paths:,} paths of {len(history.assets)} assets take too much memory; "
            f"ask for {most:,} at most, and draw again with another seed for more"
        )
    _note_gaps(panel, history, chosen)

    returns = backfilled(history.returns, np.random.default_rng(settings.seed))
    model = learn_all(history, returns, episodes, settings, progress) if wanted.generator == "vcl" else None
    sources = paths_by_source(returns, chosen, model, settings)
    days_a_session = np.diff(history.days).astype(int).mean()
    losses = path_losses(sources, history.assets, book, wanted.horizon * days_a_session)
    # The chart is of returns, so a level that leads gives way to a price.
    shown = min(range(len(history.assets)), key=lambda at: (history.assets[at] in panel.levels, at != history.lead))
    return Scenarios(
        like=wanted.like,
        generator=wanted.generator,
        as_of=pd.Timestamp(history.days[-1]),
        paths=_long_table(sources[wanted.generator], history.assets),
        fidelity=fidelity_table(np.concatenate([returns[episode.rows] for episode in chosen]), sources),
        losses=losses,
        risk=risk_table(losses, capital),
        likelihoods=compare_methods(history, episodes, settings, progress) if compare else pd.DataFrame(),
        _fan=fan_table(sources, shown).assign(asset=history.assets[shown]),
    )


def _book(
    weights: Weights | None, prices: pd.DataFrame, history: ReturnMatrix, settings: Settings
) -> tuple[Exposures | None, float | None]:
    """What is held on the last day, and the capital."""
    if (book := read_book(weights, prices, settings)) is None:
        return None, None
    held, capital = book.on(book.last_day)
    if short := [name for name in held.needed if name not in history.assets]:
        raise DataError(
            f"the weights name {', '.join(short)}, with fewer than {MIN_RETURNS} returns on the lead asset's sessions; "
            "give more history, or remove the weight"
        )
    for notice in book.notices:
        log.warning(notice)
    if len(held.options):
        log.warning("the paths are of prices alone, so options keep their volatility; `portfolio risk` moves that too")
    return held, capital


def _note_gaps(panel: Panel, history: ReturnMatrix, chosen: list[Episode]) -> None:
    if short := [asset for asset in panel.assets if asset not in history.assets]:
        log.warning(f"left out, with fewer than {MIN_RETURNS} returns on the lead's sessions: {', '.join(short)}")
    lacking = np.concatenate([np.isnan(history.returns[episode.rows]) for episode in chosen]).mean(axis=0)
    if shares := [f"{name} ({share:.1%})" for name, share in zip(history.assets, lacking, strict=True) if share]:
        log.warning(
            f"a proxy, regressed on other assets, stands in on the share of days like {chosen[0].like} that lack a "
            f"price for: {', '.join(shares)}"
        )


def _long_table(paths: np.ndarray, assets: tuple[str, ...]) -> pd.DataFrame:
    count, days, _ = paths.shape
    keys = [range(count), range(1, days + 1), pd.array(assets, dtype=TEXT)]
    table = pd.MultiIndex.from_product(keys, names=["path", "day", "asset"]).to_frame(index=False)
    table["log_return"] = paths.ravel()
    return table
