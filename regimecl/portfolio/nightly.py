"""The public store: the nightly job of the layer below, which here also publishes portfolio risk."""

import logging

import pandas as pd

from regimecl.errors import RegimeclError
from regimecl.store import store

PUBLISHED_DAYS = 250


class Store(store.Store):
    """A folder that a scheduler advances each night. The first `retrain` creates it.

    Each reading call sees the last night that was committed, takes no lock, writes nothing and does not import torch.
    """

    def _after_night(self) -> None:
        """The forecasts are out by now, so a fault in the weights is only a notice."""
        if self.settings.portfolio.weights is None:
            return
        try:
            self.add_extras(_risk_tables)
        except RegimeclError as error:
            logging.getLogger(__name__).warning(f"portfolio risk was not published: {error}")


def _risk_tables(held: store.Store) -> dict[str, pd.DataFrame]:
    from regimecl.portfolio.risk import portfolio_risk

    risk = portfolio_risk(held)
    # A store keeps every night's tables, so each holds one year of the history and not all of it.
    return risk.extras() | {"portfolio_history": risk.history.groupby("model").tail(PUBLISHED_DAYS)}
