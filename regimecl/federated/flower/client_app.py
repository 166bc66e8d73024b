"""A desk on Flower. It reads its own files, and Flower starts a new process for each of its messages.

The SuperNode's `--node-config` gives `desk` (its name), `sources` (one a line), `out` (the folder of its model), and
optionally `config` (its settings file).
"""

import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import ErrorCode

from regimecl.continual.descent import one_thread
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.readers.sources import read_prices
from regimecl.errors import DataError, RegimeclError, SettingsError
from regimecl.federated.client import Arrays, Client
from regimecl.federated.desk import Desk
from regimecl.federated.flower.wire import ROLL_CALL, ROUND, packed, unpacked, with_common
from regimecl.model.forecasting.fitted import FittedModel
from regimecl.model.forecasting.forecaster import Forecaster
from regimecl.model.forecasting.saving import MANIFEST, MODEL, read_model, write_model
from regimecl.model.inputs.names import series_in, series_inputs
from regimecl.settings import load_settings
from regimecl.version import __version__

app = ClientApp()


def answer(message: Message, context: Context) -> Message:
    """An error's text can quote prices and paths, so it goes to the desk's log, and only its kind to the server."""
    given = {key: str(value) for key, value in context.node_config.items()}
    try:
        content = _reply(message.metadata.message_type, given, context.run_id, *unpacked(message.content))
        return Message(content, reply_to=message)
    except Exception as error:
        unforeseen = not isinstance(error, RegimeclError)
        logging.getLogger(__name__).error(f"desk {given.get('desk')}: {error}", exc_info=unforeseen)
        reason = f"{type(error).__name__}, whose cause is in its SuperNode's log"
        return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, reason), reply_to=message)


for register in app.query, app.train, app.evaluate:
    register()(answer)


@one_thread()
def _reply(kind: str, given: dict[str, str], run: int, received: Arrays, facts: dict[str, Any]) -> RecordDict:
    """Rebuild the desk from its files, and introduce it, play a round or save its model."""
    if missing := [key for key in ("desk", "sources", "out") if not given.get(key, "").strip()]:
        raise SettingsError(f"the SuperNode's --node-config lacks {' and '.join(missing)}; see docs/federated.md")
    out = Path(given["out"])
    MODEL.check_replaceable(out)
    agreed = load_settings(with_common(load_settings(given.get("config")), facts["settings"]))
    of_the_model = Forecaster(config=agreed).settings
    settings = of_the_model.model_copy(update={"until": agreed.until})
    prices = read_prices(*filter(None, map(str.strip, given["sources"].splitlines())), config=settings)
    desk = Desk(prices, settings, read_covariates(settings, prices), facts.get("series", []))
    if kind == ROLL_CALL:
        return _introduction(given["desk"], desk)

    day = np.datetime64(facts["day"])
    learner = desk.learner.untrained()
    if day <= desk.joins:
        raise DataError(f"its warm-up lasts until {desk.joins}, past the fit of {day}; lower warmup_years")
    # On disk and not in Flower's context, so that it outlives a restart of the SuperNode.
    notes = out.with_name(f".{out.name}.meeting")
    if (notes / MANIFEST).exists() and (noted := read_model(notes))["run"] == run:
        learner.restore(noted["learner"])
    if kind == ROUND:
        client = Client(learner, desk.records(day), settings.federated, facts["desks"])
        plan = client.plan(received)
        reply = client.reply(plan, learner.try_out(plan, facts["round"]))
        write_model(notes, {"run": run, "learner": learner.to_plain()})
        return packed(reply)

    if desk.last_day < day:
        raise DataError(f"its prices end on {desk.last_day}, before the fit of {day}; bring them up to date")
    learner.weights = received["weights"]
    desk.fits[day] = [learner.to_plain()]
    FittedModel.of(desk.walk, desk.finish()).save(out, of_the_model)
    shutil.rmtree(notes, ignore_errors=True)
    return packed({})


def _introduction(name: str, desk: Desk) -> RecordDict:
    model_spec = desk.walk.state.model_spec
    series = series_in(desk.walk.covariates)
    built_on = f"the base {model_spec.base.digest}" if model_spec.base else "no base"
    return packed(
        {},
        desk=name,
        last_month=str(desk.last_day)[:7],
        inputs=len(model_spec.inputs) - len(series_inputs(*series)),
        series=series,
        targets=model_spec.outputs,
        kind=f"regimecl {__version__} on {built_on} with outside series {list(desk.settings.outside)}",
    )
