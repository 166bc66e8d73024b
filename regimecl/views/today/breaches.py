"""The one-day VaR against what followed it: the breaches since the previous night, and the traffic light.

An asset with no new outcome was not checked, and never counts as clear.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from regimecl.data.panel import LONGEST_HOLIDAY_DAYS
from regimecl.data.series import levels_in
from regimecl.evaluation.statistics import traffic_light
from regimecl.evaluation.statistics.traffic_light import WINDOW
from regimecl.io.dtypes import TEXT
from regimecl.views.blocks import Headline, Subject, Table
from regimecl.views.charts.theme import GREY, RED, ZONES
from regimecl.views.charts.units import OF_LEVELS
from regimecl.wording import counted, day, listed

CLEAR, NOT_CHECKED = "none", "not checked"


@dataclass(frozen=True)
class Checks:
    outcomes: pd.DataFrame
    """One-day forecasts, each asset's by date, with `realised_on`, `realised_return`, and whether those are `new`."""
    as_of: pd.Timestamp
    previous: pd.Timestamp | None = None
    """The last day of the night before. Without one, the outcomes of the last day are the new ones."""

    @property
    def period(self) -> str:
        return f"since {day(self.previous)}" if self.previous else "on the last day"

    @cached_property
    def breaches(self) -> pd.DataFrame:
        """With the VaR that was passed as `limit`, and the move over that as `excess`. A level can breach by rising."""
        rows = self._tested
        limit = rows["var_99"].mask(rows["rose"], rows.get("var_99_up"))
        return rows.assign(limit=limit, excess=rows["realised_return"].abs() / limit)[rows["fell"] | rows["rose"]]

    @cached_property
    def new(self) -> pd.DataFrame:
        """The worst first."""
        return self.breaches[self.breaches["new"]].sort_values("excess", ascending=False)

    @cached_property
    def checked(self) -> set[str]:
        return set(self._tested.loc[self._tested["new"], "asset"])

    @cached_property
    def standing(self) -> pd.DataFrame:
        """The breaches on the last session of an asset that has had none since, as on a Monday morning."""
        last = self.breaches[self.breaches.index.isin(self._tested.groupby("asset").tail(1).index)]
        return last[~last["new"] & (last["realised_on"] >= self.as_of - pd.Timedelta(days=LONGEST_HOLIDAY_DAYS))]

    @cached_property
    def zones(self) -> pd.Series:
        """By asset; for a level, the worse of its falls' and its rises'."""
        fell, rose = (self._tested[side].to_numpy() for side in ("fell", "rose"))
        zones = {
            asset: traffic_light.ZONES[max(traffic_light.rolling_zones(side[rows])[2][-1] for side in (fell, rose))]
            for asset, rows in self._tested.groupby("asset").indices.items()
        }
        return pd.Series(zones, dtype=TEXT)

    @cached_property
    def _tested(self) -> pd.DataFrame:
        rows = self.outcomes.dropna(subset="var_99")
        move = rows["realised_return"]
        rose = (move > rows.get("var_99_up", float("inf"))) & rows["asset"].isin(levels_in(rows))
        return rows.assign(fell=-move > rows["var_99"], rose=rose)


def finding(checks: Checks, assets: Sequence[str]) -> str:
    """The end of the page's sentence."""
    breached, unchecked = checks.new["asset"].unique(), len(set(assets) - checks.checked)
    since = f" {checks.period}" * bool(checks.previous)
    if len(breached):
        words = f"{listed(breached)} breached {'their' if len(breached) > 1 else 'its'} VaR{since}"
    elif not checks.checked:
        words = f"no asset could be checked for a breach{since}"
    elif unchecked:
        words = f"only {len(checks.checked)} of {len(assets)} assets could be checked{since}, with no breach"
    else:
        words = f"no asset breached its VaR{since}"
    if len(checks.standing):
        return f"{words}; {listed(checks.standing['asset'])} had breached on the last session before"
    return words


def breach_headline(checks: Checks, assets: Sequence[str], stale: bool) -> Headline:
    """Green only if every asset was checked, and that is current."""
    breached, unchecked = checks.new["asset"].unique(), [asset for asset in assets if asset not in checks.checked]
    details = [f"{counted(len(checks.new), 'breach', 'breaches')}: {listed(breached)}"] * bool(len(breached))
    details += [f"not checked: {listed(unchecked, 2)}"] * bool(unchecked)
    details += [f"breached before: {listed(checks.standing['asset'], 2)}"] * bool(len(checks.standing))
    colour = RED if len(breached) or len(checks.standing) else GREY if unchecked or stale else ZONES["green"]
    value = f"{len(breached)} of {len(checks.checked)}" if checks.checked else "Not checked"
    return Headline(f"Assets in breach {checks.period}", value, "\n".join(details) or "of the 1-day 99% VaR", colour)


def breach_column(checks: Checks, assets: Sequence[str]) -> tuple[list[str], list[str | None]]:
    """What a table says of each asset, and the tints of that."""
    words = dict.fromkeys(checks.checked, CLEAR)
    for asset, dates in checks.new.groupby("asset")["realised_on"]:
        words[asset] = day(dates.iloc[0]) if len(dates) == 1 else f"{len(dates)}, the last on {day(dates.max())}"
    for asset, date in zip(checks.standing["asset"], checks.standing["realised_on"], strict=True):
        words[asset] = f"{NOT_CHECKED}; breached {day(date)}"
    column = [words.get(asset, NOT_CHECKED) for asset in assets]
    return column, [{CLEAR: None, NOT_CHECKED: GREY}.get(each, RED) for each in column]


def light_headline(zones: pd.Series) -> Headline:
    """`zones` is missing for an asset that has no outcome yet."""
    counts, label = zones.value_counts(), "Basel traffic light"
    found = [zone for zone in reversed(ZONES) if zone in counts]
    if not found:
        return Headline(label, "None yet", "no forecast has an outcome")
    worst, untested = found[0], [f"{zones.isna().sum()} with no outcome yet"] * bool(zones.isna().any())
    if worst == "green" and not untested:
        return Headline(label, "All green", f"over the last {WINDOW} sessions", ZONES[worst])
    details = [listed(zones.index[zones == worst], 2), *(f"{counts[zone]} {zone}" for zone in found[1:]), *untested]
    return Headline(label, f"{counts[worst]} {worst}", "; ".join(details), ZONES[worst])


def breach_tables(checks: Checks, model: str) -> tuple[Table, Table]:
    """The new breaches, and the last year's."""
    subject, breaches = Subject(model=model, horizon=1), checks.breaches
    year = breaches[breaches["realised_on"] > checks.as_of - pd.DateOffset(years=1)]
    return (
        _table(f"Breaches {checks.period}", checks.new, subject, folded=False),
        _table("Breaches in the last year", year, subject, folded=True),
    )


def _table(title: str, breaches: pd.DataFrame, subject: Subject, folded: bool) -> Table:
    """A level's figures are in its own unit, and so in columns of their own."""
    rows = breaches.sort_values(["realised_on", "excess"], ascending=False)
    figures, level = rows[["realised_return", "limit"]], rows["asset"].isin(levels_in(rows))
    of_levels = figures[level].set_axis(["Level's change", "Level's VaR"], axis=1)
    frame = rows[["realised_on", "asset"]].join([figures[~level], of_levels, rows["excess"]]).dropna(axis=1, how="all")
    formats = dict.fromkeys(of_levels, OF_LEVELS.figure) | {"limit": ".2%", "excess": ".2f"}
    note = "A level breaches by a fall or by a rise, in its own unit." * bool(level.any())
    headings = {"realised_on": "Day", "limit": "99% VaR", "excess": "Loss over VaR"}
    return Table(title, frame, formats, note, folded=folded, headings=headings, subject=subject)
