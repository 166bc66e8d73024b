"""A store's record: how its last night went, its nights and its versions."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import pandas as pd

from regimecl.reporting.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Table
from regimecl.reporting.memory import RULINGS
from regimecl.reporting.theme import BLUE, GREY, RED, ZONES, styled
from regimecl.reporting.today import Freshness, is_old, levels_table
from regimecl.reporting.units import levels_of
from regimecl.store.store import Store
from regimecl.wording import counted, day, heading

_OUTCOMES = {"published": ZONES["green"], "unchanged": GREY, "rejected": ZONES["yellow"], "failed": RED}
_SYMBOLS = {"published": "circle", "unchanged": "circle-open", "rejected": "diamond", "failed": "x"}
_PHRASES = {
    "published": "The last night succeeded",
    "unchanged": "The last night succeeded with nothing new to publish",
    "rejected": "The last night published, though the gate refused its update",
    "failed": "The last night failed",
}


def store_freshness(status: Mapping[str, Any], today: dt.date) -> Freshness:
    """Also stale when the nights succeed but the last price is old, as with a feed that has stopped."""
    as_of, outcome = dt.date.fromisoformat(status["as_of"]), status["outcome"]
    stale = status["stale"] or is_old(as_of, today)
    age = f"{counted((today - as_of).days, 'day')} ago"
    lines = [f"Stale: the latest forecast was made at the close of {day(as_of)}, {age}."] * stale
    lines += [f"{_PHRASES[outcome]}: {status['reason']}"] * (outcome in ("failed", "rejected"))
    colour = RED if outcome == "failed" else ZONES["yellow"]
    detail = f"{'stale · ' * stale}last night {outcome}"
    return Freshness(
        f"{_PHRASES[outcome]}; as of {day(as_of)}{', which is stale' * stale},",
        Headline("As of", day(as_of), detail, colour if lines else ZONES["green"]),
        Notes([*lines, *(f"Notice: {notice}" for notice in status["notices"])], colour),
        stale,
    )


def forecast_section(store: Store) -> ReportSection:
    """What is published, without the tests that the dashboard runs on the ledger."""
    names = {
        "asset": "Asset",
        "model": "Model",
        "horizon": "Days",
        "vol": "Vol",
        "var_99": "99% VaR",
        "es_975": "97.5% ES",
    }
    rows = store.forecast().sort_values(["horizon", "asset"], kind="stable")
    freshness = store_freshness(store.status(), dt.date.today())
    formats = dict.fromkeys(list(names.values())[3:], ".2%")
    of_prices = rows[~rows["asset"].isin(levels_of(rows))]
    table = Table("The latest forecast", of_prices[list(names)].rename(columns=names), formats, "Not annualised.")
    answer = f"The store forecasts {counted(rows['asset'].nunique(), 'asset')} as of {freshness.headline.value}."
    return ReportSection("Forecast", answer, [freshness.warnings, table, levels_table(rows)])


def nights_section(store: Store) -> ReportSection:
    status, nights = store.status(), store.nights()
    outcome, ran = status["outcome"], dt.datetime.fromisoformat(status["last_run"])
    failed = int((nights["outcome"] == "failed").sum())
    serving = f"version {status['version']} serves" if status["as_of"] else "nothing is published yet"
    answer = f"{_PHRASES[outcome]}, {serving}, and {failed} of {counted(len(nights), 'recorded night')} failed."
    headlines = [Headline("Last night", outcome.title(), f"{day(ran)}, {ran:%H:%M} UTC", _OUTCOMES[outcome])]
    tables = [_nights(nights)]
    if status["as_of"]:
        versions = store.versions()
        current = versions[versions["state"] == "serving"].iloc[0]
        active = sum(asset["state"] == "active" for asset in status["assets"])
        headlines += [
            Headline("Forecast as of", day(dt.date.fromisoformat(status["as_of"])), "the last close that was walked"),
            Headline("Serving", f"Version {status['version']}", f"trained {day(current['date'])}", BLUE),
            Headline("Active assets", f"{active} of {len(status['assets'])}"),
        ]
        tables += [_versions(versions), _events(store.events()), _assets(status)]
    trouble = [status["reason"]] * (outcome in ("failed", "rejected")) + status["notices"]
    blocks: list[Block] = [Notes(trouble, RED if outcome == "failed" else ZONES["yellow"]), Headlines(headlines)]
    return ReportSection("Versions and nights", answer, [*blocks, _timeline(nights), *tables])


def _timeline(nights: pd.DataFrame) -> Chart:
    figure = styled(x="Night", y="Seconds taken", height=250)
    for outcome, rows in nights.groupby("outcome", sort=False):
        figure.add_scatter(
            x=rows["night"],
            y=rows["seconds"],
            mode="markers",
            name=outcome,
            marker={"color": _OUTCOMES[outcome], "symbol": _SYMBOLS[outcome], "size": 10},
            text=rows["finished"].dt.strftime("%d %b %Y, %H:%M UTC"),
            hovertemplate="%{text}: %{y:.1f} s",
        )
    figure.update_layout(showlegend=True, xaxis_dtick=len(nights) // 12 + 1, yaxis_rangemode="tozero")
    return Chart("How each night went", figure, "A retrain that finds no new day is not recorded.", name="nights")


def _nights(nights: pd.DataFrame) -> Table:
    columns = ["night", "finished", "command", "outcome", "as_of", "version", "forecasts", "seconds", "reason"]
    frame = _latest_first(nights[columns]).rename(columns={"Finished": "Finished, UTC"})
    tints = {"Outcome": list(frame["Outcome"].map(_OUTCOMES))}
    return Table("Nights", frame, {"Seconds": ".1f", "Version": "d"}, tints=tints)


def _versions(versions: pd.DataFrame) -> Table:
    first = ["version", "state", "date", "reason", "gate", "kept", "worst_crisis", "worst_ratio", "parent", "night"]
    frame = _latest_first(versions[[*first, *versions.columns.drop(first)]])
    tints = {
        "State": list(frame["State"].map({"serving": BLUE, "undone": GREY})),
        "Gate": list(frame["Gate"].map(RULINGS)),
    }
    note = "One for each update that was kept. The worst ratio is a crisis's held-out loss over its level at pinning."
    return Table("Versions", frame, {"Kept": ".0%", "Parent": "d", "Seed": "d"}, note, tints=tints)


def _events(events: pd.DataFrame) -> Table:
    return Table("Events", _latest_first(events), note="Revisions, rollbacks, and assets that came and went.")


def _assets(status: Mapping[str, Any]) -> Table:
    frame = pd.DataFrame(status["assets"]).rename(columns=heading)
    tints = {"State": [None if state == "active" else ZONES["yellow"] for state in frame["State"]]}
    return Table("Assets", frame, tints=tints, folded=True)


def _latest_first(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[::-1].rename(columns=heading)
