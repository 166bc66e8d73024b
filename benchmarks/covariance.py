"""`RegimeCovariance` against skfolio's own estimators, by skfolio's own walk-forward evaluation.

    python benchmarks/covariance.py skill [SOURCE...] [--start 2003] [--every 5]
    python benchmarks/covariance.py cost

`skill` takes the sample's stocks unless it is given others. Every few sessions each estimator is brought up to date,
and is judged on the sessions that follow. The empirical and Ledoit-Wolf ones see the last year, or the last four.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from skfolio.metrics import portfolio_variance_qlike_loss
from skfolio.moments import BaseCovariance, EmpiricalCovariance, EWCovariance, LedoitWolf, RegimeAdjustedEWCovariance

import regimecl as rcl
from regimecl.skfolio import RegimeCovariance

PORTFOLIOS = 50


def returns_of(sources: list[str]) -> pd.DataFrame:
    return rcl.read_prices(*sources).pivot(index="date", columns="asset", values="close").pct_change()[1:]


def walked(estimator: BaseCovariance, window: int, returns: pd.DataFrame, starts: range) -> Iterator[BaseCovariance]:
    """Fitted to the days before each start: on a rolling `window`, or if that is 0 by `partial_fit`."""
    for seen, start in zip([0, *starts], starts, strict=False):
        yield (
            estimator.fit(returns[:start][-window:].dropna()) if window else estimator.partial_fit(returns[seen:start])
        )


def skill(arguments: argparse.Namespace) -> None:
    """skfolio's QLIKE is log f + r / f. For a ratio, its least value log r + 1 is taken off."""
    returns, every = returns_of(arguments.sources).drop(columns="SP500", errors="ignore"), arguments.every
    starts = range(returns.index.searchsorted(arguments.start), len(returns) - every + 1, every)
    weights = np.random.default_rng(0).dirichlet(np.ones(returns.shape[1]), PORTFOLIOS)
    estimators = {"RegimeCovariance": (RegimeCovariance(), 0), "EW": (EWCovariance(), 0)}
    estimators["RegimeAdjustedEW"] = RegimeAdjustedEWCovariance(), 0
    for window in (252, 1008):
        estimators |= {f"{each.__name__} {window}": (each(), window) for each in (EmpiricalCovariance, LedoitWolf)}
    rows = {}
    for name, (estimator, window) in estimators.items():
        steps = []
        for start, fitted in zip(starts, walked(estimator, window, returns, starts), strict=True):
            ahead, calmest = (
                returns[start : start + every],
                np.linalg.solve(fitted.covariance_, np.ones(weights.shape[1])),
            )
            least = np.log(((ahead.to_numpy() @ weights.T) ** 2).sum(axis=0)).mean() + 1
            loss = portfolio_variance_qlike_loss(fitted, ahead, portfolio_weights=weights) - least
            steps.append((loss, fitted.score(ahead), np.mean((ahead @ calmest / calmest.sum()) ** 2)))
        loss, likelihood, variance = np.mean(steps, axis=0)
        rows[name] = {"QLIKE": loss, "log-likelihood": likelihood, "minimum variance": np.sqrt(252 * variance)}
    table = pd.DataFrame(rows).T
    print(table.assign(ratio=table["QLIKE"] / table["QLIKE"][1:].min()).round(4))


def cost(arguments: argparse.Namespace) -> None:
    def seconds(call, returns: pd.DataFrame) -> float:
        began = time.process_time()
        call(returns)
        return time.process_time() - began

    returns, estimator = returns_of([])[-20 * 252 - 100 :], RegimeCovariance()
    estimator.fit(returns[:300])  # imports and the base are no part of a fit
    fresh = seconds(estimator.fit, returns[:-100])
    steps = [seconds(estimator.partial_fit, returns[-100:][start : start + 5]) for start in range(0, 100, 5)]
    print(f"A fit of 20 assets on 20 years takes {fresh:.2f} s of CPU, and five more days {np.mean(steps):.3f} s.")
    print(f"That is 1/{fresh / np.mean(steps):.0f} on average, and 1/{fresh / max(steps):.0f} at worst.")


def main() -> None:
    parts = {part.__name__: part for part in (skill, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--start", default="2003")
    parser.add_argument("--every", type=int, default=5)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
