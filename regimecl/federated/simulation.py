"""Desks walk forward in one process and train together at intervals, as they would on Flower."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regimecl.data.covariates import KEYS, covariate_table
from regimecl.data.panel import NEVER, Panel
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.readers.notices import price_notices
from regimecl.errors import DataError, SettingsError, blaming
from regimecl.evaluation.backtesting.notices import fairness_notices
from regimecl.evaluation.backtesting.periods import output_start
from regimecl.evaluation.backtesting.run import Run
from regimecl.evaluation.backtesting.tables import typed
from regimecl.evaluation.backtesting.walks import assemble, walk_tables
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.federated.convergence import convergence_tables
from regimecl.federated.desk import Desk
from regimecl.federated.fit import MODELS, STRATEGIES, FederatedFit
from regimecl.federated.roster import own_settings
from regimecl.federated.server import Note
from regimecl.federated.tables import desk_table
from regimecl.model.inputs.names import series_in
from regimecl.progress import Progress
from regimecl.settings import Settings
from regimecl.settings.federated import FederatedSettings
from regimecl.wording import listed


def simulate(prices: Mapping[str, pd.DataFrame], settings: Settings, progress: Progress) -> Run:
    """The run's regimes, updates and memory are those of the desk whose forecasts begin first."""
    desks = make_desks(prices, settings)
    federated = settings.federated
    days = fit_days(desks, federated)
    earliest = min(desks.values(), key=lambda desk: desk.joins)
    start = np.datetime64(settings.start or "NaT")
    notices: list[str] = []
    if not any(desk.joins <= start <= desk.last_day for desk in desks.values()):
        start, notices = output_start(earliest.settings, earliest.walk.panel)
    notices += [notice for own in prices.values() for notice in price_notices(own)]

    def note(notice: str) -> None:
        logging.getLogger(__name__).warning(notice)
        notices.append(notice)

    traffic = []
    for done, day in enumerate(days, start=1):
        traffic += fit_together(desks, day, federated, note)
        progress("federated fits", done / len(days))
    for name, desk in desks.items():
        if not desk.fits:
            note(f"desk {name} was in no federated fit, as its warm-up ends too late")
    extras = {}
    if federated.convergence.rounds:
        records = {name: desk.records(days[-1]) for name, desk in desks.items() if desk.fits}
        extras = convergence_tables(earliest.learner, records, federated, progress)
    meetings = pd.DataFrame(traffic, columns=["date", "model", "desk", "rows", "bytes_down", "bytes_up"])
    extras["federation_meetings"] = meetings.astype({"date": "datetime64[us]"})

    run = _finished(list(desks.values()), earliest, settings, start, notices, progress)
    run.extras = {"federation_desks": desk_table(run, prices), **extras}
    return run


def make_desks(prices: Mapping[str, pd.DataFrame], settings: Settings) -> dict[str, Desk]:
    """Each desk, with one copy of the settings' first method for each of the five models."""
    method = settings.variants.get(settings.champion, {"method": settings.champion})
    five = settings.model_copy(update={"methods": MODELS, "variants": dict.fromkeys(MODELS, method)})
    owners: dict[str, str] = {}
    for name, own in prices.items():
        for asset in own["asset"].unique():
            if (other := owners.setdefault(asset, name)) != name:
                raise DataError(f"desks {other} and {name} both hold {asset}; rename it on one, or leave it out")
    table = read_covariates(settings, pd.concat(prices.values(), ignore_index=True))
    desks = {}
    for name, own in prices.items():
        with blaming(f"desk {name}"):
            covariates = table[table["asset"].isin(["", *own["asset"].unique()])]
            desks[name] = Desk(own, own_settings(own, five), covariates, series_in(table))
    return desks


def fit_days(desks: Mapping[str, Desk], settings: FederatedSettings) -> np.ndarray:
    """The day of each federated fit, the first of a month, while any desk has prices."""
    first, second, *_ = sorted(desk.joins for desk in desks.values())
    last = max(desk.last_day for desk in desks.values())
    month = np.datetime64(settings.meeting or first.astype("datetime64[Y]") + 1, "M")
    days = np.arange(month, last.astype(month.dtype) + 1, settings.every_months).astype(last.dtype)
    if second == NEVER:
        young = listed(name for name, desk in desks.items() if desk.joins == NEVER)
        raise DataError(f"too little history: {young} would have nothing to learn from in a federated fit; give more")
    if not (days > second).any():
        raise SettingsError(
            f"the desks never train together: two of them are past their warm-up on {second}, and the prices end "
            f"on {last}; give more history, lower warmup_years, or set federated.meeting to a month between the two"
        )
    return days[days > first]


def fit_together(
    desks: Mapping[str, Desk], day: np.datetime64, settings: FederatedSettings, note: Note
) -> list[tuple[Any, ...]]:
    """The desks that are past their warm-up train on what they knew before `day`, and keep the result.

    Returns a row per strategy and desk, with the desk's rows and the bytes of its last round's two messages.
    """
    records = {name: desk.records(day) for name, desk in desks.items() if desk.joins < day}
    like = desks[min(records)].learner
    fit = FederatedFit(like, records, settings, lambda notice: note(f"federated fit of {day}: {notice}"))
    for number in range(settings.rounds):
        fit.play_round(number + 1)
    for name in records:
        desks[name].fits[day] = [fit.state(model, name) for model in MODELS]
    return [
        (day, model, name, len(records[name].history), *server.traffic(name))
        for (model, name), server in fit.servers.items()
        if model in STRATEGIES
    ]


def _finished(
    desks: Sequence[Desk],
    earliest: Desk,
    settings: Settings,
    start: np.datetime64,
    notices: list[str],
    progress: Progress,
) -> Run:
    """Walk the desks, and add the challengers, which also see one desk at a time."""
    outputs = []
    starts = []
    named = []
    for done, desk in enumerate(desks, start=1):
        walk = desk.walk
        walked = desk.finish(start)
        rivals = walk_challengers(Panel.of(desk.prices), desk.settings, covariates=walk.covariates).values()
        outputs += [walked, *(rival.since(start) for rival in rivals)]
        starts.append((walk.panel, max(start, walk.state.cursor.first_day)))
        named.append(typed("crises", walk.crisis_table()).query("named"))
        if desk is earliest:
            tables = walk_tables(walk, walked)
            lead = walk.state.cursor.lead
            base = walk.state.model_spec.base
        progress("walks and challengers", done / len(desks))
    tables["crises"] = pd.concat([typed("crises", tables["crises"]), *named]).drop_duplicates("name", ignore_index=True)
    tables["covariates"] = covariate_table(desk.walk.covariates for desk in desks).drop_duplicates(KEYS)
    tables["prices"] = pd.concat([desk.prices for desk in desks], ignore_index=True)
    notices += fairness_notices(settings, starts, base)
    champion = settings.federated.strategy
    return Run(**assemble(outputs, notices, base, settings=settings, champion=champion, lead=lead, **tables))
