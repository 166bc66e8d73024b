"""What a `Forecaster` holds once it is fitted, and its folder."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from torch import Tensor

from regimecl.continual.flat_module import Factory
from regimecl.errors import DataError
from regimecl.forecasting.base import Base
from regimecl.forecasting.own_network import check_same_network, describe_network, saved_window
from regimecl.forecasting.saving import read_model, write_model
from regimecl.forecasting.state import ModelState
from regimecl.forecasting.walk import WalkResult
from regimecl.io.atomic import PathLike
from regimecl.market.panel import LONGEST_HOLIDAY_DAYS, Panel
from regimecl.settings import Settings, saved_settings

log = logging.getLogger(__name__)

Fingerprint = tuple[np.datetime64, float]
"""An asset's first day, and the size of its walked returns, which a rescaling of prices leaves alone."""


@dataclass(frozen=True)
class FittedModel:
    state: ModelState
    latest: pd.DataFrame
    """The last forecasts of each asset that still trades."""
    fingerprints: dict[str, Fingerprint]

    @classmethod
    def of(cls, walked: WalkResult, panel: Panel, earlier: Self | None = None) -> Self:
        """The result of a walk over `panel`, which may have gone on from an `earlier` model."""
        known = pd.concat([earlier.latest, walked.forecasts]) if earlier and len(earlier.latest) else walked.forecasts
        known = known[known["date"] >= known["date"].max() - pd.Timedelta(days=LONGEST_HOLIDAY_DAYS)]
        latest = known.drop_duplicates(["asset", "horizon"], keep="last")
        order = pd.Index(panel.assets).get_indexer(latest["asset"]) % (len(panel.assets) + 1)
        days = walked.state.cursor.walked
        fingerprints = {asset: _fingerprint(panel, asset, days[asset]) for asset in panel.assets if asset in days}
        return cls(walked.state, latest.iloc[np.argsort(order, kind="stable")].reset_index(drop=True), fingerprints)

    def save(self, folder: PathLike, settings: Settings) -> None:
        base = self.state.blueprint.base
        contents = {
            "base": base and base.to_plain(),
            "settings": settings.model_dump(mode="json"),
            "stack": self.state.to_plain(),
            "latest": self.latest.astype({"date": str}).to_dict("list"),
            "histories": self.fingerprints,
        }
        if own := self.state.blueprint.own_network:
            contents["network"] = describe_network(own.module, own.window, _first_member(self.state))
        write_model(folder, contents)

    @classmethod
    def load(cls, folder: PathLike, network: Factory | None = None, window: int | None = None) -> Self:
        saved = read_model(folder)
        window = saved_window(saved.get("network"), network, window)
        base = Base.from_plain(saved["base"]) if saved.get("base") else None
        state = ModelState.from_plain(saved_settings(saved["settings"]), saved["stack"], base, network, window)
        if own := state.blueprint.own_network:
            check_same_network(saved["network"], own.module, _first_member(state))
        return cls(state, pd.DataFrame(saved["latest"]).astype({"date": "datetime64[us]"}), saved["histories"])

    def check_continued_by(self, panel: Panel) -> None:
        """Refuse prices that start later than those that were walked, and warn of other differences."""
        cursor = self.state.cursor
        if absent := [asset for asset in self.fingerprints if asset not in panel.assets]:
            log.warning(f"the prices lack {', '.join(absent)}, so the other assets' market context differs")
        for asset, (listed, size) in self.fingerprints.items():
            if asset in absent:
                continue
            now_listed, now_size = _fingerprint(panel, asset, cursor.walked[asset])
            if now_listed > listed:
                raise DataError(f"{asset} starts on {now_listed}, and was walked from {listed}; give its whole history")
            if panel.days.max() >= cursor.as_of and not np.isclose(now_size, size, rtol=1e-3):
                log.warning(
                    f"{asset}'s past returns differ from those that were walked; past days are not learnt again"
                )


def _first_member(state: ModelState) -> Tensor:
    return next(iter(state.learners.values())).weights[0]


def _fingerprint(panel: Panel, asset: str, last_day: np.datetime64) -> Fingerprint:
    index = panel.assets.index(asset)
    rows = panel.rows(index)
    return panel.listed[index], float(np.abs(panel.returns[rows][panel.days[rows] <= last_day]).sum())
