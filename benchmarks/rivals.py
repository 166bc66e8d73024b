"""Rivals that the package does not ship, as a user's own challengers: python benchmarks/rivals.py [SOURCE...]

MF2-GARCH (Conrad and Engle 2025) needs `pip install numba`. With e = return - mu, its variance is h τ, where

    h ← 1 - φ + (alpha + gamma [e < 0]) e² / τ + beta h,    φ = alpha + gamma / 2 + beta
    τ ← λ0 + λ1 (the mean of e² / h over the last WINDOW days) + λ2 τ

Like gjr-fhs, it is fitted by Student-t likelihood on all earlier days each January, and it caps a jump.
"""

import math
import sys

import numba
import numpy as np
from scipy.optimize import LinearConstraint, minimize

import regimecl as rcl

START, HORIZONS = 2000, [1, 10, 21, 63, 252]
WINDOW, LARGEST_SHOCK = 63, 7.0
# mu, alpha, gamma, beta, λ0, λ1, λ2 and the inverse of nu, for returns of unit variance
TYPICAL = np.array([0.02, 0.01, 0.12, 0.82, 0.02, 0.1, 0.88, 1 / 7])
BOUNDS = [(-1, 1), (0, 1), (0, 1), (0, 1), (1e-4, 2), (0, 1), (0, 1), (0.01, 0.4)]
STATIONARY = LinearConstraint([[0, 1, 0.5, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1, 1, 0]], ub=0.999)


@numba.njit
def filtered(point, returns):
    """Each day's squared shock over its variance, that variance, e² / h, and the next day's h and τ."""
    mu, alpha, gamma, beta, constant, weight, memory, _ = point
    errors, variances, local = np.empty(len(returns)), np.empty(len(returns)), np.ones(len(returns) + WINDOW)
    short, long, total = 1.0, 1.0, float(WINDOW)
    for day, shock in enumerate(returns - mu):
        variances[day] = short * long
        errors[day] = shock**2 / variances[day]
        capped = min(errors[day], LARGEST_SHOCK**2)
        local[day + WINDOW] = capped * long
        total += local[day + WINDOW] - local[day]
        short = 1 - alpha - gamma / 2 - beta + ((alpha + gamma * (shock < 0)) * capped + beta) * short
        long = constant + weight * total / WINDOW + memory * long
    return errors, variances, local, short, long


@numba.njit
def expected_variances(point, kurtosis, local, short, long, days):
    """The exact expectation of h τ on each of the coming days. It carries those of h, τ, e² / h and h times that."""
    _, alpha, gamma, beta, constant, weight, memory, _ = point
    persistence, with_shock = alpha + gamma / 2 + beta, (alpha + gamma / 2) * kurtosis + beta
    window, variances = local[-WINDOW:].copy(), np.empty(days)
    products, variance = short * window, short * long
    for day in range(days):
        variances[day] = variance
        for lag in range(WINDOW):
            products[lag] = (1 - persistence) * window[lag] + persistence * products[lag]
        window[day % WINDOW], products[day % WINDOW] = long, (1 - persistence) * long + with_shock * variance
        variance = (
            (1 - persistence) * (constant + memory * long)
            + persistence * (constant * short + memory * variance)
            + weight * products.mean()
        )
        short, long = 1 - persistence + persistence * short, constant + weight * window.mean() + memory * long
    return variances


def misfit(point: np.ndarray, returns: np.ndarray) -> float:
    """The mean negative log-likelihood."""
    (errors, variances, *_), nu = filtered(point, returns), 1 / point[-1]
    constant = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(nu - 2) / 2
    return np.mean(np.log(variances) + (nu + 1) * np.log1p(errors / (nu - 2))) / 2 - constant


class Mf2Garch:
    name, point, year = "mf2-garch", TYPICAL, START - 1

    def forecast(self, asset, past, horizons):
        if (year := past.index[-1].year) < START:
            return None
        returns = past.to_numpy()[:, 0]
        if year > self.year:
            self.year, self.scale = year, returns[:-1].std()
            self.fit(returns[:-1] / self.scale)
        _, _, *state = filtered(self.point, returns / self.scale)
        variances = expected_variances(self.point, self.kurtosis, *state, horizons[-1]) + self.point[0] ** 2
        return {"vol": self.scale * np.sqrt(variances.cumsum()[np.subtract(horizons, 1)])}

    def fit(self, returns: np.ndarray) -> None:
        with np.errstate(invalid="ignore"):
            found = minimize(misfit, self.point, returns, "SLSQP", bounds=BOUNDS, constraints=STATIONARY, tol=1e-7)
        self.point = found.x if found.fun < misfit(self.point, returns) else self.point
        self.kurtosis = np.mean(np.minimum(filtered(self.point, returns)[0], LARGEST_SHOCK**2) ** 2)


if __name__ == "__main__":
    prices, config = rcl.read_prices(*sys.argv[1:]), {"risk": {"horizons": HORIZONS}}
    run = rcl.backtest(prices, challengers=["gjr-fhs", "har", Mf2Garch()], start=str(START), config=config)
    for pattern in (r"^qlike_\d+d_ratio$", r"^qlike_\d+d_median$", r"^qlike_\d+d_won$", r"^dm_qlike_\d+d_p$"):
        print(run.summary().filter(regex=pattern).round(3).to_string(), end="\n\n")
    print(run.comparisons().query("model == 'mf2-garch' and against == 'gjr-fhs'").round(3).to_string(index=False))
