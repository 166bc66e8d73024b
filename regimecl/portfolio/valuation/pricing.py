"""Black-Scholes with a dividend yield. A yield equal to the rate gives Black-76, and a foreign rate Garman-Kohlhagen.

With F = S·exp(-qT), D = K·exp(-rT), w = σ√T and d = ln(F/D)/w + w/2, a call (s = 1) or a put (s = -1) is worth
s·(F·N(s·d) - D·N(s·(d - w))). An American option is worth that or its intrinsic value, whichever is more.
"""  # noqa: RUF002

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

TERMS = {
    "sign": float,
    "strike": float,
    "days": float,
    "american": bool,
    "spot": float,
    "implied_vol": float,
    "rate": float,
    "dividend_yield": float,
}
"""The fields of the structured arrays that these functions take. `days` are calendar days to expiry."""
YEAR = 365
LOWEST_VOL = 1e-4
HIGHEST_VOL = 10.0


def price(options: np.ndarray, move: ArrayLike = 0, vol: ArrayLike | None = None, elapsed: ArrayLike = 0) -> np.ndarray:
    """After the underlying's log return `move` and `elapsed` days, at the volatility `vol`. Past expiry, the payoff."""
    sign = options["sign"]
    spot = options["spot"] * np.exp(move)
    years = np.maximum(options["days"] - elapsed, 0) / YEAR
    forward, strike, width, d = _parts(options, spot, options["implied_vol"] if vol is None else vol, years)
    european = sign * (forward * ndtr(sign * d) - strike * ndtr(sign * (d - width)))
    return np.maximum(european, options["american"] * sign * (spot - options["strike"])).clip(0)


def greeks(options: np.ndarray) -> dict[str, np.ndarray]:
    """The price's derivatives: `delta` and `gamma` by the spot, `vega` by the volatility and `theta` by years."""
    sign = options["sign"]
    spot = options["spot"]
    vol = options["implied_vol"]
    years = options["days"] / YEAR
    forward, strike, width, d = _parts(options, spot, vol, years)
    received = sign * forward * ndtr(sign * d)
    paid = sign * strike * ndtr(sign * (d - width))
    density = forward * np.exp(-d * d / 2) / np.sqrt(2 * np.pi)
    decay = options["dividend_yield"] * received - options["rate"] * paid - density * width / (2 * years)
    floored = options["american"] & (sign * (spot - options["strike"]) > np.maximum(received - paid, 0))
    return {
        "delta": np.where(floored, sign, received / spot),
        "gamma": ~floored * density / (spot**2 * width),
        "vega": ~floored * density * width / vol,
        "theta": ~floored * decay,
    }


def implied_vol(options: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """The volatility that gives each price, by bisection. NaN where none does."""
    low = np.full(len(options), LOWEST_VOL)
    high = np.full(len(options), HIGHEST_VOL)
    for _ in range(50):
        middle = np.sqrt(low * high)
        above = price(options, vol=middle) > prices
        low = np.where(above, low, middle)
        high = np.where(above, middle, high)
    return np.where(np.abs(price(options, vol=low) - prices) < 1e-9 * options["spot"], low, np.nan)


def _parts(options: np.ndarray, spot: np.ndarray, vol: ArrayLike, years: np.ndarray) -> tuple[np.ndarray, ...]:
    """F, D, w and d."""
    forward = spot * np.exp(-options["dividend_yield"] * years)
    strike = options["strike"] * np.exp(-options["rate"] * years)
    width = np.maximum(np.sqrt(years) * vol, 1e-12)
    return forward, strike, width, np.log(forward / strike) / width + width / 2
