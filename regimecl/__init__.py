"""Volatility, VaR and Expected Shortfall from a net that learns regimes without forgetting crises."""

from importlib import import_module
from typing import Any

from regimecl.errors import DataError, RegimeclError, SettingsError, SourceError, StoreBusyError
from regimecl.version import __version__

# Imported on first use, so that the command line starts without torch.
_LAZY = {
    "read_prices": "market.sources",
    "sample_prices": "market.sources",
    "detect_regimes": "regimes.ledger",
    "Forecaster": "forecasting.forecaster",
    "backtest": "backtesting.walk",
    "Run": "backtesting.run",
    "load_run": "backtesting.run",
    "Store": "store.store",
    "tune": "tuning.sweep",
    "portfolio_risk": "portfolio.risk",
    "backtest_strategy": "portfolio.strategies",
    "allocate": "portfolio.allocation",
    "draw_scenarios": "scenarios.draw",
    "federate": "federated.simulation",
}

__all__ = ["DataError", "RegimeclError", "SettingsError", "SourceError", "StoreBusyError", "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'regimecl' has no attribute {name!r}")
    return getattr(import_module(f"regimecl.{_LAZY[name]}"), name)
