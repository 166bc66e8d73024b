"""A store's record: how its last night went, its nights and its versions."""

import datetime as dt

import pandas as pd

from regimecl.data.series import levels_in
from regimecl.store.store import Store
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Table
from regimecl.views.charts.theme import BLUE, GREY, RED, ZONES, styled
from regimecl.views.charts.units import OF_LEVELS
from regimecl.views.glossary import explained
from regimecl.views.learning.memory import RULINGS
from regimecl.views.today.freshness import OUTCOMES, Status, job_status, last_night, last_run, store_freshness
from regimecl.wording import counted, day, heading

_SYMBOLS = {"published": "circle", "unchanged": "circle-open", "rejected": "diamond", "failed": "x"}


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
    freshness = store_freshness(job_status(store), dt.date.today())
    formats = dict.fromkeys(list(names.values())[3:], ".2%")
    of_prices = rows[~rows["asset"].isin(levels_in(rows))]
    table = Table("The latest forecast", of_prices[list(names)].rename(columns=names), formats, "Not annualised.")
    answer = f"The store forecasts {counted(rows['asset'].nunique(), 'asset')} as of {freshness.headlines[0].value}."
    return ReportSection("Forecast", answer, [freshness.warnings, freshness.notices, table, _levels(rows)])


def nights_section(store: Store) -> ReportSection:
    status, nights = job_status(store), store.nights()
    outcome, failed = status["outcome"], int((nights["outcome"] == "failed").sum())
    serving = f"version {status['version']} serves" if status["as_of"] else "nothing is published yet"
    answer = f"{last_night(status)}, {serving}, and {failed} of {counted(len(nights), 'recorded night')} failed."
    headlines = [last_run(status)]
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
    return ReportSection("Versions and nights", answer, [*blocks, _timeline(nights), *tables], explained("the gate"))


def _levels(forecasts: pd.DataFrame) -> Table:
    names = {"asset": "Level", "model": "Model", "date": "As of", "horizon": "Days", "vol": "Vol"}
    names |= {"var_99": "99% VaR, fall", "var_99_up": "99% VaR, rise", "es_975": "ES, fall", "es_975_up": "ES, rise"}
    rows = forecasts[forecasts["asset"].isin(levels_in(forecasts))]
    formats = dict.fromkeys(list(names.values())[4:], OF_LEVELS.figure)
    return Table("Levels", rows.filter(names).rename(columns=names), formats, "In each series' own unit.")


def _timeline(nights: pd.DataFrame) -> Chart:
    figure = styled(x="Night", y="Seconds taken", height=250)
    for outcome, rows in nights.groupby("outcome", sort=False):
        figure.add_scatter(
            x=rows["night"],
            y=rows["seconds"],
            mode="markers",
            name=outcome,
            marker={"color": OUTCOMES[outcome], "symbol": _SYMBOLS[outcome], "size": 10},
            text=rows["finished"].dt.strftime("%d %b %Y, %H:%M UTC"),
            hovertemplate="%{text}: %{y:.1f} s",
        )
    figure.update_layout(showlegend=True, xaxis_dtick=len(nights) // 12 + 1, yaxis_rangemode="tozero")
    return Chart(
        "How each night went",
        figure,
        "A run that finds no new day, or is killed, leaves no record here.",
        name="nights",
    )


def _nights(nights: pd.DataFrame) -> Table:
    columns = ["night", "finished", "command", "outcome", "as_of", "version", "forecasts", "seconds", "reason"]
    frame = _latest_first(nights[columns]).rename(columns={"Finished": "Finished, UTC"})
    tints = {"Outcome": list(frame["Outcome"].map(OUTCOMES))}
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


def _assets(status: Status) -> Table:
    frame = pd.DataFrame(status["assets"]).rename(columns=heading)
    tints = {"State": [None if state == "active" else ZONES["yellow"] for state in frame["State"]]}
    return Table("Assets", frame, tints=tints, folded=True)


def _latest_first(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[::-1].rename(columns=heading)
