"""The heading, format and tints of each of the library's columns, wherever a table shows it.

A column that is not listed gets its own name as a heading, and three decimals if it holds floats.
"""

from fnmatch import fnmatchcase

from regimecl.views.theme import BLUE, GREEN, GREY, RED, STATES, VIOLET, YELLOW, ZONES
from regimecl.wording import P_VALUE

FIGURES = {"vol": "volatility", "var_99": "99% VaR", "var_975": "97.5% VaR", "es_975": "97.5% ES"}
"""As a sentence names them."""
HEADINGS = FIGURES | {
    "vol": "Volatility",
    "var_95": "95% VaR",
    "var_99_up": "99% VaR of a rise",
    "var_975_up": "97.5% VaR of a rise",
    "es_975_up": "97.5% ES of a rise",
    "var_99_amount": "99% VaR in money",
    "es_975_amount": "97.5% ES in money",
    "incremental_var_99": "Incremental VaR",
    "realised_return": "Return",
    "worst_day": "Worst loss",
    "gain": "P&L",
    "breaches_99": "Breaches",
    "breach_rate_99": "Breach rate",
    "breach_rate_975": "97.5% rate",
    "breach_rate_99_up": "Rate of rises",
    "implied": "Implied, yearly",
    "max_drawdown": "Deepest fall",
    "movement": "Daily move of VaR",
    "return": "Yearly return",
    "total_return": "Return over its days",
    "yearly_vol": "Yearly volatility",
    "monthly_vol_miss": "Monthly miss",
    "vol_miss": "Miss from target",
    "average_forgetting": "Forgetting",
    "crisis_forgetting": "Of crises",
    "backward_transfer": "Backward",
    "forward_transfer": "Forward",
    "refused": "Updates refused",
    "sharpe_error": "±",
    "fz0": "FZ0",
    "fz0_difference": "FZ0 difference",
    "fz0_p": "Its p",
    "zone": "Light",
    "exceptions_99": "Exceptions at 99%",
    "exceptions_975": "Exceptions at 97.5%",
    "within_limits": "Within Basel's count",
    "in_sample_days": "In-sample days",
    "finished": "Finished, UTC",
    "fedavg": "FedAvg",
    "fedprox": "FedProx",
    "fedcurv": "FedCurv",
}
_FORMATS = {
    "+.2f": ("sharpe_gap*",),
    ".2f": ("*_ratio_in_*", "*_difference_in_*", "sharpe*", "distance"),
    ".3g": ("*_in_*",),
    ",.0f": ("*_amount", "var_limit", "pnl", "delta", "gamma", "vega", "theta", "days", "breaches_99", "*_won"),
    ".2%": (
        "vol",
        "var_9*",
        "es_9*",
        "breach_rate_*",
        "incremental_var_99",
        "realised_return",
        "worst_day",
        "loss",
        "gain",
        "cost",
        "beyond_limit",
    ),
    ".1%": (
        "weight",
        "share",
        "implied*",
        "max_drawdown",
        "movement",
        "return",
        "total_return",
        "yearly_vol",
        "*annual_vol",
        "monthly_vol_miss",
    ),
    "+.1%": ("vol_miss", "*forgetting*", "*_transfer"),
    ".0%": ("proxied", "explained", "exposure", "kept", "green_share", "target", "refused", "use", "*_pass"),
    ".1f": ("turnover", "seconds", "projected", "peak_to_trough"),
    "+.3f": ("fz0_difference",),
    ".5f": ("pinball",),
    "d": ("version", "parent", "seed"),
    P_VALUE: ("p", "*_p"),
}
"""By format, patterns of the columns that have it. The first that fits counts."""

RULINGS = {"passed": GREEN, "shortened": YELLOW, "refused": RED}
OUTCOMES = {"published": GREEN, "unchanged": GREY, "rejected": YELLOW, "failed": RED, "rolled back": VIOLET}
RESULTS = {"better": BLUE, "worse": RED}
TINTS = {
    "zone": ZONES,
    "gate": RULINGS,
    "outcome": OUTCOMES,
    "result": RESULTS,
    "exceeded": {"EXCEEDED": RED},
    "severity": {"refused": RED, "repaired": YELLOW},
    "doubt": {"stale": YELLOW, "suspect": YELLOW, "rolled back": YELLOW},
    "state": STATES | {"serving": BLUE, "undone": GREY, "behind": YELLOW, "stopped": YELLOW, "set-aside": YELLOW},
}
"""By column, the colour of each word."""


def usual_format(column: str) -> str | None:
    return next((spec for spec, names in _FORMATS.items() if any(fnmatchcase(column, name) for name in names)), None)
