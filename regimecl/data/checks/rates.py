"""Yields and spreads that were not named as levels. Taken for prices, their rises would count as gains."""

import re

import numpy as np

from regimecl.data.checks.inspection import Inspection
from regimecl.data.checks.refusals import as_level
from regimecl.data.series import PriceSeries
from regimecl.settings.data import option

_HIGHEST_RATE = 15
_RATE_NAME = re.compile(
    r"""(?ix) yield | spread | (eur|l|h|t|st|n|w|pr)ibor | fed.?funds | interest | rendite | % | percent
    | (?<![a-z]) (yld|ytm|sofr|sonia|estr|effr|tona|saron|zins(en|satz)?|taux|bund|jgb|btp|treasury|t.?bill) (?![a-z])
    | [\W_]oas$ | (?<![a-z]) (swap|gilt|ois) (?=.) | \d[\s_-]?(y|yr|year)s? (?![a-z])
    | ^(dgs|dtb|dfii|gs|gt|ust|gdbr|gukg|gjgb)\d | ^(dff$|baml|t\d+y) | ^\^?(tnx|irx|fvx|tyx)$"""
)
_PRICE_NAME = re.compile(r"(?i)(?<![a-z])(fund|etf|trust|nav|acc|inc|plc|high.?yield(?!.*(spread|oas)))(?![a-z])")
_DAILY_MOVE = (0.02, 0.08)
"""A yield in percent moves by a few basis points a day, wherever it stands."""
_CALM = 0.007
"""A mean daily return that few shares stay under."""


def refuse_rate(history: PriceSeries, inspection: Inspection) -> None:
    """Raises if a series that is taken for a price is named, written or behaves like a rate."""
    if history.is_level or "keep-prices" in inspection.settings.repair or np.median(history.close) > _HIGHEST_RATE:
        return
    named = _RATE_NAME.search(history.asset) and not _PRICE_NAME.search(history.asset)
    if named or history.in_percent or _behaves_like_one(history):
        if (earlier := inspection.earlier()) and earlier.is_level:  # whoever holds it says that its kind has changed
            return
        fix = (
            f"give {as_level(history.asset)} and hold it by its dv01; "
            f"if it is a price, give {option('repair', 'keep-prices')}"
        )
        raise inspection.refuse("rate", history.stamps[:1], "it looks like a yield or a spread", fix)


def _behaves_like_one(history: PriceSeries) -> bool:
    """A price's moves grow in step with it. A rate's are about as large at 1% as at 5%.

    A share that has fallen far does that too, but it is volatile even at its highs, and mostly comes with a range.
    """
    close = history.close[:-1]
    sizes = np.abs(np.diff(history.close))
    if len(close) < 250 or not _DAILY_MOVE[0] < sizes.mean() < _DAILY_MOVE[1] or np.mean(sizes == 0) > 0.3:
        return False
    lower, upper = np.quantile(close, [0.25, 0.75])
    low = close <= lower
    high = close >= upper
    times = close[high].mean() / close[low].mean()
    elasticity = np.log(sizes[high].mean() / sizes[low].mean()) / np.log(times)
    if upper > _HIGHEST_RATE or not _has_decimals(close, 3):  # an adjusted price has more
        return False
    # The least that its highs must exceed its lows by. Adjusted prices are sometimes rounded to three decimals.
    coarse = _has_decimals(close, 2)
    if sizes[high].mean() < _CALM * close[high].mean() and elasticity < 0.4:
        least = 1.4 if coarse else 2.2
    elif np.isnan(history.bars[1]).all() and elasticity < 0.55:
        least = 6 if not coarse else 2.2 if len(close) > 750 and elasticity < 0.4 else 3.2
    else:
        return False
    return bool(times > least)


def _has_decimals(values: np.ndarray, most: int) -> bool:
    return bool(np.abs(values - values.round(most)).max() < 1e-5)
