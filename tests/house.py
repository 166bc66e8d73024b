"""A desk's own forecasts, made without regimecl, and a search of what its code is handed."""

import gc
import types

import numpy as np

from tests.markets import closes

WIDE = closes(("SP500", "JPM", "KO"), "2006", "2009-06")
BRIEF = {"validation": {"bootstrap_draws": 100}}


def long_table(**columns):
    """From frames of dates by assets."""
    first = next(iter(columns))
    table = columns[first].stack().rename(first).rename_axis(["date", "asset"]).to_frame()
    return table.assign(**{name: wide.stack() for name, wide in columns.items()}).dropna().reset_index()


def riskmetrics(wide=WIDE):
    """Each day's volatility, as known at its close."""
    return np.sqrt((np.log(wide).diff() ** 2).ewm(alpha=0.06, min_periods=80).mean())


def house_table(*columns, wide=WIDE, shift=0):
    vol = riskmetrics(wide).shift(shift)
    figures = {"vol": vol, "var_99": 2.326 * vol, "var_975": 1.96 * vol, "es_975": 2.338 * vol}
    return long_table(**{name: figures[name] for name in columns or ["var_99"]})


def numbers_within_reach(given):
    """Every number in the arrays behind an object, and behind whatever those are views of. Dates are microseconds."""
    seen, queue, numbers = {}, [given], [np.zeros(0)]
    while queue:
        each = queue.pop()
        if id(each) in seen or isinstance(each, type | types.ModuleType | types.FunctionType | str):
            continue
        seen[id(each)] = each
        if isinstance(each, np.ndarray):
            queue.append(each.base)
            if each.dtype.kind in "fM":
                numbers.append(each.ravel() if each.dtype.kind == "f" else each.astype("M8[us]").astype(int).ravel())
        else:
            queue += gc.get_referents(each)
    return np.concatenate(numbers)
