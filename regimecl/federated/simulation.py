"""Desks walk forward in one process and meet at intervals, as they would on Flower."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regimecl.backtesting.backtest import assemble, walk_tables
from regimecl.backtesting.notices import fairness_notices
from regimecl.backtesting.periods import output_start
from regimecl.backtesting.record import RunFields
from regimecl.backtesting.tables import typed
from regimecl.challengers.forecasts import walk_challengers
from regimecl.errors import DataError, SettingsError
from regimecl.federated.convergence import convergence_tables
from regimecl.federated.desk import Desk, blaming
from regimecl.federated.fit import MODELS, STRATEGIES, FederatedFit
from regimecl.federated.roster import own_settings, read_desks
from regimecl.market.panel import NEVER
from regimecl.progress import Progress
from regimecl.readers.notices import price_notices
from regimecl.settings import Settings
from regimecl.settings.federated import FederatedSettings
from regimecl.wording import listed

log = logging.getLogger(__name__)


def simulate_federation(
    desks: Mapping[str, Any] | None, settings: Settings, report: Progress
) -> tuple[RunFields, dict[str, Sequence[str]]]:
    """The run, and the assets of each desk."""
    settings.method_specs()
    seated = seat(read_desks(desks, settings), settings)
    days = meeting_days(seated, settings.federated)
    run_start, notices = _run_start(seated, settings)
    notices += [notice for desk in seated.values() for notice in price_notices(desk.prices)]

    traffic = []
    for done, day in enumerate(days, start=1):
        meeting = fit_together(seated, day, settings.federated)
        notices += _logged([f"meeting of {day}: {notice}" for notice in meeting.notices])
        traffic += _traffic(meeting, day)
        report("meeting and learning", done / len(days))
    attending = {name: desk for name, desk in seated.items() if desk.joins < days[-1]}
    absent = [name for name in seated if name not in attending]
    notices += _logged([f"desk {name} attended no meeting, as its warm-up ends too late" for name in absent])
    records = {name: desk.records(days[-1]) for name, desk in attending.items()}
    extras = convergence_tables(next(iter(seated.values())).learner, records, settings.federated, report)
    extras["federation_meetings"] = pd.DataFrame(traffic).astype({"date": "datetime64[us]"})

    fields = _assembled(seated, settings, run_start, notices, report)
    return fields | {"extras": extras}, {name: desk.walk.panel.assets for name, desk in seated.items()}


def seat(prices: Mapping[str, pd.DataFrame], settings: Settings) -> dict[str, Desk]:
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
    seated = {}
    for name, own in prices.items():
        with blaming(name):
            seated[name] = Desk(own, own_settings(own, five))
    return seated


def meeting_days(desks: Mapping[str, Desk], settings: FederatedSettings) -> np.ndarray:
    """The first of each month in which the desks meet, while any of them has prices."""
    joins = sorted(desk.joins for desk in desks.values())
    last = max(desk.last_day for desk in desks.values())
    first = np.datetime64(settings.meeting or joins[0].astype("datetime64[Y]") + 1, "M")
    days = np.arange(first, last.astype("datetime64[M]") + 1, settings.every_months).astype("datetime64[D]")
    if joins[1] == NEVER:
        young = listed(name for name, desk in desks.items() if desk.joins == NEVER)
        raise DataError(f"too little history: {young} would have nothing to learn from at a meeting; give more")
    if not (days > joins[1]).any():
        raise SettingsError(
            f"the desks never meet: two of them are past their warm-up on {joins[1]}, and the prices end on {last}; "
            "give more history, lower warmup_years, or set federated.meeting to a month between the two"
        )
    return days[days > joins[0]]


def fit_together(desks: Mapping[str, Desk], day: np.datetime64, settings: FederatedSettings) -> FederatedFit:
    """The desks that are past their warm-up train on what they knew before `day`, and take the result home."""
    attending = {name: desk for name, desk in desks.items() if desk.joins < day}
    records = {name: desk.records(day) for name, desk in attending.items()}
    meeting = FederatedFit(next(iter(attending.values())).learner, records, settings)
    for _ in range(settings.rounds):
        meeting.play_round()
    for name, desk in attending.items():
        desk.take_on(day, {model: meeting.learner(model, name) for model in MODELS})
    return meeting


def _traffic(meeting: FederatedFit, day: np.datetime64) -> list[dict[str, object]]:
    return [
        {"date": day, "model": model, "desk": desk, "rows": len(federation.clients[desk].records.history)}
        | {"bytes_down": federation.bytes_down, "bytes_up": federation.bytes_up}
        for (model, desk), federation in meeting.federations.items()
        if model in STRATEGIES
    ]


def _run_start(desks: Mapping[str, Desk], settings: Settings) -> tuple[np.datetime64, list[str]]:
    start = np.datetime64(settings.start or "NaT")
    if any(desk.joins <= start <= desk.last_day for desk in desks.values()):
        return start, []
    first = _senior(desks)
    return output_start(first.settings, first.walk.panel)


def _senior(desks: Mapping[str, Desk]) -> Desk:
    """The desk whose forecasts begin first. The run is cut by its regimes."""
    return min(desks.values(), key=lambda desk: desk.joins)


def _assembled(
    desks: Mapping[str, Desk], settings: Settings, start: np.datetime64, notices: list[str], report: Progress
) -> RunFields:
    """Finish the walks, and add the challengers, which also see one desk at a time."""
    outputs, senior = [], _senior(desks)
    for done, desk in enumerate(desks.values(), start=1):
        walked = desk.finish(start)
        rivals = walk_challengers(desk.walk.panel, desk.settings).values()
        outputs += [walked, *(rival.since(start) for rival in rivals)]
        if desk is senior:
            tables = walk_tables(desk.walk, walked)
        report("tails and challengers", done / len(desks))
    named = (typed("crises", desk.walk.crisis_table()).query("named") for desk in desks.values())
    tables["crises"] = pd.concat([typed("crises", tables["crises"]), *named]).drop_duplicates("name", ignore_index=True)
    prices = pd.concat([desk.prices for desk in desks.values()], ignore_index=True)
    champion, lead = settings.federated.strategy, senior.walk.state.cursor.lead
    base = senior.walk.state.blueprint.base
    notices = [*notices, *fairness_notices(settings, [desk.walk.panel for desk in desks.values()], start, base)]
    return assemble(outputs, notices, base, settings=settings, champion=champion, lead=lead, prices=prices, **tables)


def _logged(notices: list[str]) -> list[str]:
    for notice in notices:
        log.warning(notice)
    return notices
