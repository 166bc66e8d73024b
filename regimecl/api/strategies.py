"""The public `backtest_strategy`."""

from regimecl.api.display import Displayed, returning
from regimecl.portfolio.strategies import backtest as strategies


class StrategyBacktest(strategies.StrategyBacktest, Displayed):
    __doc__ = strategies.StrategyBacktest.__doc__


backtest_strategy = returning(StrategyBacktest, strategies.backtest_strategy)
