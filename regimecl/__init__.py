"""Volatility, VaR and Expected Shortfall from a net that learns regimes without forgetting crises.

The names here are the public interface, which docs/reference.md lists. The modules behind them are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regimecl.errors import DataError, RegimeclError, SettingsError, SourceError, StoreBusyError
from regimecl.version import __version__

__all__ = [
    "DataError",
    "Forecaster",
    "RegimeclError",
    "Run",
    "SettingsError",
    "SourceError",
    "Store",
    "StoreBusyError",
    "__version__",
    "allocate",
    "backtest",
    "backtest_strategy",
    "detect_regimes",
    "draw_scenarios",
    "federate",
    "load_run",
    "portfolio_risk",
    "read_prices",
    "sample_prices",
    "tune",
]

if TYPE_CHECKING:
    from regimecl.api.backtests import backtest, federate
    from regimecl.api.run import Run, load_run
    from regimecl.api.tuning import tune
    from regimecl.forecasting.forecaster import Forecaster
    from regimecl.portfolio.allocation import allocate
    from regimecl.portfolio.risk import portfolio_risk
    from regimecl.portfolio.strategies import backtest_strategy
    from regimecl.readers.sources import read_prices, sample_prices
    from regimecl.regimes.detection import detect_regimes
    from regimecl.scenarios.draw import draw_scenarios
    from regimecl.store.store import Store
else:
    # Imported on first use, so that the command line starts without torch.
    _MODULES = {
        "Forecaster": "forecasting.forecaster",
        "Run": "api.run",
        "Store": "store.store",
        "allocate": "portfolio.allocation",
        "backtest": "api.backtests",
        "backtest_strategy": "portfolio.strategies",
        "detect_regimes": "regimes.detection",
        "draw_scenarios": "scenarios.draw",
        "federate": "api.backtests",
        "load_run": "api.run",
        "portfolio_risk": "portfolio.risk",
        "read_prices": "readers.sources",
        "sample_prices": "readers.sources",
        "tune": "api.tuning",
    }

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'regimecl' has no attribute {name!r}")
        return getattr(import_module(f"regimecl.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
