"""The one-day VaR against what followed it: the breaches since the previous night, and the traffic light.

An asset with no new outcome was not checked, and never counts as clear.
"""

from collections.abc import Sequence

import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.data.series import levels_in
from regimecl.evaluation.statistics import traffic_light
from regimecl.io.dtypes import TEXT
from regimecl.views.blocks import Headline
from regimecl.views.theme import GREEN, GREY, RED, ZONES
from regimecl.wording import counted, day, listed

CLEAR = "none"
NOT_CHECKED = "not checked"


class Checks:
    """Of one-day forecasts, each asset's by date, with `realised_on`, `realised_return`, and whether those are `new`.

    `previous` is the last day of the night before. Without one, the outcomes of the last day are the new ones.

    Attributes:
        new: The breaches that are new, the worst first. A level can breach by rising, and has that VaR as its `var_99`.
        standing: Those on the last session of an asset that has had none since, as on a Monday morning.
        checked: The assets with a new outcome.
        zones: By asset; for a level, the worse of its falls' and its rises'.
    """

    def __init__(self, outcomes: pd.DataFrame, as_of: pd.Timestamp, previous: pd.Timestamp | None = None) -> None:
        self.outcomes = outcomes
        self.as_of = as_of
        self.previous = previous
        self.period = f"since {day(previous)}" if previous else "on the last day"
        rows = outcomes.dropna(subset="var_99")
        move = rows["realised_return"]
        rise = rows.get("var_99_up", float("inf"))
        fell = -move > rows["var_99"]
        rose = (move > rise) & rows["asset"].isin(levels_in(rows))
        limit = rows["var_99"].mask(rose, rise)
        last = ~rows.duplicated("asset", keep="last")
        breaches = rows.assign(var_99=limit, excess=move.abs() / limit, last=last)[fell | rose]
        breaches = breaches.sort_values("excess", ascending=False)
        recent = breaches["realised_on"] >= as_of - pd.Timedelta(days=LONGEST_HOLIDAY_DAYS)
        self.new = breaches[breaches["new"]]
        self.standing = breaches[breaches["last"] & ~breaches["new"] & recent]
        self.checked = set(rows["asset"][rows["new"]])
        sides = fell.to_numpy(), rose.to_numpy()
        zones = {
            asset: traffic_light.ZONES[max(traffic_light.rolling_zones(side[own])[2][-1] for side in sides)]
            for asset, own in rows.groupby("asset").indices.items()
        }
        self.zones = pd.Series(zones, dtype=TEXT)


def finding(checks: Checks, assets: Sequence[str]) -> str:
    """The end of the page's sentence."""
    since = f" {checks.period}" if checks.previous else ""
    if len(breached := checks.new["asset"].unique()):
        words = f"{listed(breached)} breached {'their' if len(breached) > 1 else 'its'} VaR{since}"
    elif not checks.checked:
        words = f"no asset could be checked for a breach{since}"
    elif checks.checked.issuperset(assets):
        words = f"no asset breached its VaR{since}"
    else:
        words = f"only {len(checks.checked)} of {len(assets)} assets could be checked{since}, with no breach"
    before = listed(checks.standing["asset"])
    return f"{words}; {before} had breached on the last session before" if before else words


def breach_headline(checks: Checks, assets: Sequence[str], stale: bool) -> Headline:
    """Green only if every asset was checked, and that is current."""
    breached = checks.new["asset"].unique()
    before = listed(checks.standing["asset"], 2)
    names = listed(breached)
    unchecked = listed((asset for asset in assets if asset not in checks.checked), 2)
    return Headline(
        f"Assets in breach {checks.period}",
        f"{len(breached)} of {len(checks.checked)}" if checks.checked else "Not checked",
        f"{counted(len(checks.new), 'breach', 'breaches')}: {names}" if names else "of the 1-day 99% VaR",
        unchecked and f"not checked: {unchecked}",
        before and f"breached before: {before}",
        colour=RED if names or before else GREY if unchecked or stale else GREEN,
    )


def breach_column(checks: Checks, assets: Sequence[str]) -> tuple[list[str], list[str | None]]:
    """What a table says of each asset, and the tints of that."""
    words = dict.fromkeys(checks.checked, CLEAR)
    for asset, dates in checks.new.groupby("asset")["realised_on"]:
        words[asset] = (f"{len(dates)}, the last on " if len(dates) > 1 else "") + day(dates.max())
    for row in checks.standing.itertuples():
        words[row.asset] = f"{NOT_CHECKED}; breached {day(row.realised_on)}"
    column = [words.get(asset, NOT_CHECKED) for asset in assets]
    return column, [{CLEAR: None, NOT_CHECKED: GREY}.get(each, RED) for each in column]


def light_headline(zones: pd.Series) -> Headline:
    """`zones` is missing for an asset that has no outcome yet."""
    counts = zones.value_counts().filter(list(ZONES)[::-1])
    untested = zones.isna().sum()
    label = "Basel traffic light"
    if counts.empty:
        return Headline(label, "None yet", "no forecast has an outcome")
    if counts.get("green") == len(zones):
        return Headline(label, "All green", f"over up to {traffic_light.WINDOW} sessions", colour=GREEN)
    worst = counts.index[0]
    value, *others = [f"{count} {zone}" for zone, count in counts.items()]
    details = (
        listed(zones.index[zones == worst], 2),
        listed(others),
        f"{untested} with no outcome yet" if untested else "",
    )
    return Headline(label, value, *details, colour=ZONES[worst])
