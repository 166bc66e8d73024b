"""A desk on Flower. It reads its own files, and Flower starts a new process for each of its messages.

The SuperNode's `--node-config` gives `desk` (its name), `sources` (one a line), `out` (the folder of its model), and
optionally `config` (its settings file).
"""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from flwr.app import Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import ErrorCode

from regimecl.continual.descent import descend, one_thread
from regimecl.data.readers.covariates import read_covariates
from regimecl.data.readers.sources import read_prices
from regimecl.errors import DataError, RegimeclError, SettingsError
from regimecl.federated.client import Client, untrained
from regimecl.federated.desk import Desk
from regimecl.federated.flower.wire import packed, unpacked, with_common
from regimecl.federated.messages import Arrays, Broadcast
from regimecl.model.forecasting.fitted import FittedModel
from regimecl.model.forecasting.forecaster import Forecaster
from regimecl.model.forecasting.saving import MANIFEST, MODEL, read_model, write_model
from regimecl.model.inputs.names import series_in, series_inputs
from regimecl.settings import load_settings
from regimecl.version import __version__

log = logging.getLogger(__name__)
app = ClientApp()


class _Node:
    """A desk, rebuilt from its files for one message."""

    def __init__(self, context: Context, arrays: Arrays, facts: dict[str, Any]) -> None:
        given = {key: str(value) for key, value in context.node_config.items()}
        if missing := [key for key in ("desk", "sources", "out") if not given.get(key, "").strip()]:
            raise SettingsError(f"the SuperNode's --node-config lacks {' and '.join(missing)}; see docs/federated.md")
        self.name, self.out, self.run = given["desk"], Path(given["out"]), context.run_id
        self.arrays, self.facts = arrays, facts
        MODEL.check_replaceable(self.out)
        settings = load_settings(with_common(load_settings(given.get("config")), facts["settings"]))
        self.forecaster = Forecaster(config=settings)
        settings = self.forecaster.settings.model_copy(update={"until": settings.until})
        sources = [line.strip() for line in given["sources"].splitlines() if line.strip()]
        prices = read_prices(*sources, config=settings)
        self.desk = Desk(prices, settings, read_covariates(settings, prices), facts.get("series", []))
        # On disk and not in Flower's context, so that it outlives a restart of the SuperNode.
        self.notes = self.out.with_name(f".{self.out.name}.meeting")

    def introduce(self) -> RecordDict:
        rows, base = self.desk.walk.examples.samples, self.desk.walk.state.blueprint.base
        series = series_in(self.desk.walk.covariates)
        built_on = f"the base {base.digest}" if base else "no base"
        return packed(
            desk=self.name,
            last_month=str(self.desk.last_day.astype("datetime64[M]")),
            inputs=rows.inputs.shape[1] - len(series_inputs(*series)),
            series=series,
            targets=rows.targets.shape[1],
            kind=f"regimecl {__version__} on {built_on} with outside series {list(self.desk.settings.outside)}",
        )

    def train(self) -> RecordDict:
        client = self._client()
        call = Broadcast(self.facts["round"], self.arrays, self.facts["counted"], self.facts["desks"])
        with one_thread():
            plan = client.plan(call)
            reply = client.reply(call, plan, descend([plan], noise_seed=call.round)[0])
        write_model(self.notes, {"run": self.run, "party": client.to_plain()})
        return packed(reply)

    def save(self) -> RecordDict:
        learner, day = self._client().learner, np.datetime64(self.facts["day"])
        if self.desk.last_day < day:
            raise DataError(f"its prices end on {self.desk.last_day}, before the fit of {day}; bring them up to date")
        learner.weights = self.arrays["weights"]
        self.desk.take_on(day, {self.forecaster.method: learner})
        FittedModel.of(self.desk.walk, self.desk.finish()).save(self.out, self.forecaster.settings)
        shutil.rmtree(self.notes, ignore_errors=True)
        return packed()

    def _client(self) -> Client:
        day = np.datetime64(self.facts["day"])
        if day <= self.desk.joins:
            raise DataError(f"its warm-up lasts until {self.desk.joins}, past the fit of {day}; lower warmup_years")
        client = Client(untrained(self.desk.learner), self.desk.records(day), self.desk.settings.federated)
        if (self.notes / MANIFEST).exists() and (notes := read_model(self.notes))["run"] == self.run:
            client.restore(notes["party"])
        return client


def _answer(message: Message, context: Context, task: Callable[[_Node], RecordDict]) -> Message:
    """An error's text can quote prices and paths, so it goes to the desk's log, and only its kind to the server."""
    try:
        return Message(task(_Node(context, *unpacked(message.content))), reply_to=message)
    except Exception as error:
        log.error(f"desk {context.node_config.get('desk')}: {error}", exc_info=not isinstance(error, RegimeclError))
        reason = f"{type(error).__name__}, whose cause is in its SuperNode's log"
        return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, reason), reply_to=message)


@app.query()
def roll_call(message: Message, context: Context) -> Message:
    return _answer(message, context, _Node.introduce)


@app.train()
def play_round(message: Message, context: Context) -> Message:
    return _answer(message, context, _Node.train)


@app.evaluate()
def adjourn(message: Message, context: Context) -> Message:
    return _answer(message, context, _Node.save)
