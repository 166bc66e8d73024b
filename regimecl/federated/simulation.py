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
from regimecl.evaluation.backtesting.backtest import assemble, walk_tables
from regimecl.evaluation.backtesting.notices import fairness_notices
from regimecl.evaluation.backtesting.periods import output_start
from regimecl.evaluation.backtesting.record import RunFields
from regimecl.evaluation.backtesting.tables import typed
from regimecl.evaluation.challengers.forecasts import walk_challengers
from regimecl.federated.convergence import convergence_tables
from regimecl.federated.desk import Desk
from regimecl.federated.fit import MODELS, STRATEGIES, FederatedFit
from regimecl.federated.roster import own_settings, read_desks
from regimecl.model.inputs.names import series_in
from regimecl.progress import Progress
from regimecl.settings import Settings
from regimecl.settings.federated import FederatedSettings
from regimecl.wording import listed

log = logging.getLogger(__name__)


def simulate_federation(
    desks: Mapping[str, Any] | None, settings: Settings, report: Progress
) -> tuple[RunFields, dict[str, Sequence[str]]]:
    """The run, and the assets of each desk.

    Its regimes, updates and memory are those of the desk whose forecasts begin first, and it has no forgetting tables.
    `federation_meetings` has a row per fit, strategy and desk: its `rows`, and a round's `bytes_down` and `bytes_up`.
    """
    settings.method_specs()
    members = make_desks(read_desks(desks, settings), settings)
    days = fit_days(members, settings.federated)
    run_start, notices = _run_start(members, settings)
    notices += [notice for desk in members.values() for notice in price_notices(desk.prices)]

    traffic = []
    for done, day in enumerate(days, start=1):
        fit = fit_together(members, day, settings.federated)
        notices += _logged([f"federated fit of {day}: {notice}" for notice in fit.notices])
        traffic += _traffic(fit, day)
        report("federated fits", done / len(days))
    taking_part = {name: desk for name, desk in members.items() if desk.joins < days[-1]}
    absent = [name for name in members if name not in taking_part]
    notices += _logged([f"desk {name} was in no federated fit, as its warm-up ends too late" for name in absent])
    records = {name: desk.records(days[-1]) for name, desk in taking_part.items()}
    extras = convergence_tables(next(iter(members.values())).learner, records, settings.federated, report)
    extras["federation_meetings"] = pd.DataFrame(traffic).astype({"date": "datetime64[us]"})

    fields = _assembled(members, settings, run_start, notices, report)
    return fields | {"extras": extras}, {name: desk.walk.panel.assets for name, desk in members.items()}


def make_desks(prices: Mapping[str, pd.DataFrame], settings: Settings) -> dict[str, Desk]:
    """Each desk, with one copy of the settings' first method for each of the five models."""
    owners: dict[str, str] = {}
    for name, own in prices.items():
        for asset in own["asset"].unique():
            if owners.setdefault(asset, name) != name:
                raise DataError(
                    f"desks {owners[asset]} and {name} both hold {asset}; rename it on one, or leave it out"
                )
    method = settings.variants.get(settings.methods[0], {"method": settings.methods[0]})
    five = settings.model_copy(update={"methods": MODELS, "variants": dict.fromkeys(MODELS, method)})
    table, members = read_covariates(settings, pd.concat(prices.values(), ignore_index=True)), {}
    for name, own in prices.items():
        with blaming(f"desk {name}"):
            covariates = table[table["asset"].isin(["", *own["asset"].unique()])]
            members[name] = Desk(own, own_settings(own, five), covariates, series_in(table))
    return members


def fit_days(desks: Mapping[str, Desk], settings: FederatedSettings) -> np.ndarray:
    """The day of each federated fit, the first of a month, while any desk has prices."""
    joins = sorted(desk.joins for desk in desks.values())
    last = max(desk.last_day for desk in desks.values())
    first = np.datetime64(settings.meeting or joins[0].astype("datetime64[Y]") + 1, "M")
    days = np.arange(first, last.astype("datetime64[M]") + 1, settings.every_months).astype("datetime64[D]")
    if joins[1] == NEVER:
        young = listed(name for name, desk in desks.items() if desk.joins == NEVER)
        raise DataError(f"too little history: {young} would have nothing to learn from in a federated fit; give more")
    if not (days > joins[1]).any():
        raise SettingsError(
            f"the desks never train together: two of them are past their warm-up on {joins[1]}, and the prices end "
            f"on {last}; give more history, lower warmup_years, or set federated.meeting to a month between the two"
        )
    return days[days > joins[0]]


def fit_together(desks: Mapping[str, Desk], day: np.datetime64, settings: FederatedSettings) -> FederatedFit:
    """The desks that are past their warm-up train on what they knew before `day`, and go on from the result."""
    taking_part = {name: desk for name, desk in desks.items() if desk.joins < day}
    records = {name: desk.records(day) for name, desk in taking_part.items()}
    fit = FederatedFit(next(iter(taking_part.values())).learner, records, settings)
    for _ in range(settings.rounds):
        fit.play_round()
    for name, desk in taking_part.items():
        desk.take_on(day, {model: fit.learner(model, name) for model in MODELS})
    return fit


def _traffic(fit: FederatedFit, day: np.datetime64) -> list[dict[str, object]]:
    return [
        {"date": day, "model": model, "desk": desk, "rows": len(federation.clients[desk].records.history)}
        | {"bytes_down": federation.bytes_down, "bytes_up": federation.bytes_up}
        for (model, desk), federation in fit.federations.items()
        if model in STRATEGIES
    ]


def _run_start(desks: Mapping[str, Desk], settings: Settings) -> tuple[np.datetime64, list[str]]:
    start = np.datetime64(settings.start or "NaT")
    if any(desk.joins <= start <= desk.last_day for desk in desks.values()):
        return start, []
    first = _earliest(desks)
    return output_start(first.settings, first.walk.panel)


def _earliest(desks: Mapping[str, Desk]) -> Desk:
    """The desk whose forecasts begin first. The run is cut by its regimes."""
    return min(desks.values(), key=lambda desk: desk.joins)


def _assembled(
    desks: Mapping[str, Desk], settings: Settings, start: np.datetime64, notices: list[str], report: Progress
) -> RunFields:
    """Finish the walks, and add the challengers, which also see one desk at a time."""
    outputs, earliest = [], _earliest(desks)
    for done, desk in enumerate(desks.values(), start=1):
        walked = desk.finish(start)
        rivals = walk_challengers(Panel.of(desk.prices), desk.settings, covariates=desk.walk.covariates).values()
        outputs += [walked, *(rival.since(start) for rival in rivals)]
        if desk is earliest:
            tables = walk_tables(desk.walk, walked)
        report("tails and challengers", done / len(desks))
    named = (typed("crises", desk.walk.crisis_table()).query("named") for desk in desks.values())
    tables["crises"] = pd.concat([typed("crises", tables["crises"]), *named]).drop_duplicates("name", ignore_index=True)
    prices = pd.concat([desk.prices for desk in desks.values()], ignore_index=True)
    champion, lead = settings.federated.strategy, earliest.walk.state.cursor.lead
    base = earliest.walk.state.blueprint.base
    starts = [(desk.walk.panel, max(start, desk.walk.state.cursor.first_day)) for desk in desks.values()]
    notices = [*notices, *fairness_notices(settings, starts, base)]
    series = covariate_table(desk.walk.covariates for desk in desks.values())
    tables["covariates"] = series.drop_duplicates(KEYS)
    return assemble(outputs, notices, base, settings=settings, champion=champion, lead=lead, prices=prices, **tables)


def _logged(notices: list[str]) -> list[str]:
    for notice in notices:
        log.warning(notice)
    return notices
