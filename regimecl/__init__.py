"""Volatility, VaR and Expected Shortfall from a net that learns regimes without forgetting crises.

The names in __init__.pyi are the public interface, which docs/reference.md lists. The modules behind them are private.
Each is imported on first use, so that the command line starts without torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
