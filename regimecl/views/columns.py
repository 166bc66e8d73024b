"""The heading, format and tints of each of the library's columns, wherever a table shows it.

A column that is not listed gets its own name as a heading, and three decimals if it holds floats.
"""

from regimecl.views.charts.theme import BLUE, GREY, RED, STATES, VIOLET, ZONES
from regimecl.wording import P_VALUE

FIGURES = {"vol": "volatility", "var_99": "99% VaR", "var_975": "97.5% VaR", "es_975": "97.5% ES"}
"""As a sentence names them."""

_BY_FORMAT: dict[str | None, dict[str, str]] = {
    ".2%": FIGURES
    | {
        "vol": "Volatility",
        "var_99_up": "99% VaR of a rise",
        "var_975_up": "97.5% VaR of a rise",
        "es_975_up": "97.5% ES of a rise",
        "incremental_var_99": "Incremental VaR",
        "realised_return": "Return",
        "worst_day": "Worst loss",
        "loss": "Loss",
        "gain": "P&L",
        "breach_rate_99": "Breach rate",
        "breach_rate_975": "97.5% rate",
        "breach_rate_99_up": "Rate of rises",
        "cost": "Cost",
        "beyond_limit": "Beyond limit",
    },
    ".1%": {
        "weight": "Weight",
        "share": "Share",
        "implied": "Implied, yearly",
        "max_drawdown": "Deepest fall",
        "movement": "Daily move of VaR",
        "return": "Yearly return",
        "total_return": "Return over its days",
        "yearly_vol": "Yearly volatility",
        "monthly_vol_miss": "Monthly miss",
    },
    "+.1%": {
        "vol_miss": "Miss from target",
        "average_forgetting": "Forgetting",
        "crisis_forgetting": "Of crises",
        "backward_transfer": "Backward",
        "forward_transfer": "Forward",
    },
    ".0%": {
        "proxied": "Proxied",
        "explained": "Explained",
        "exposure": "Exposure",
        "kept": "Kept",
        "green_share": "Green",
        "target": "Target",
        "refused": "Updates refused",
    },
    ".2f": {"sharpe": "Sharpe", "sharpe_error": "±", "sharpe_low": "Sharpe, low", "sharpe_high": "Sharpe, high"},
    "+.2f": {"sharpe_gap": "Sharpe gap", "sharpe_gap_low": "Gap, low", "sharpe_gap_high": "Gap, high"},
    ".1f": {"turnover": "Turnover", "seconds": "Seconds", "projected": "Projected", "peak_to_trough": "Peak / trough"},
    "+.3f": {"fz0_difference": "FZ0 difference"},
    ",d": {"days": "Days", "breaches_99": "Breaches"},
    "d": {"version": "Version", "parent": "Parent", "seed": "Seed"},
    P_VALUE: {"p": "P", "coverage_p": "Coverage p", "fz0_p": "Its p"},
    None: {
        "fz0": "FZ0",
        "zone": "Light",
        "exceptions_99": "Exceptions at 99%",
        "exceptions_975": "Exceptions at 97.5%",
        "within_limits": "Within Basel's count",
        "in_sample_days": "In-sample days",
        "finished": "Finished, UTC",
    },
}
HEADINGS = {name: heading for group in _BY_FORMAT.values() for name, heading in group.items()}
FORMATS = {name: spec for spec, group in _BY_FORMAT.items() for name in group}

RULINGS = {"passed": ZONES["green"], "shortened": ZONES["yellow"], "refused": RED}
OUTCOMES = {
    "published": ZONES["green"],
    "unchanged": GREY,
    "rejected": ZONES["yellow"],
    "failed": RED,
    "rolled back": VIOLET,
}
RESULTS = {"better": BLUE, "worse": RED}
TINTS = {
    "zone": ZONES,
    "gate": RULINGS,
    "outcome": OUTCOMES,
    "result": RESULTS,
    "exceeded": {"EXCEEDED": RED},
    "severity": {"refused": RED, "repaired": ZONES["yellow"]},
    "state": STATES
    | {"serving": BLUE, "undone": GREY}
    | dict.fromkeys(("behind", "stopped", "set-aside"), ZONES["yellow"]),
}
"""By column, the colour of each word."""
