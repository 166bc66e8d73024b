"""A store's log: how its last night went, its nights and its versions."""

import pandas as pd

from regimecl.store.store import Store
from regimecl.views.blocks import Block, Chart, Headline, Headlines, Notes, ReportSection, Table
from regimecl.views.charts.theme import BLUE, styled
from regimecl.views.columns import OUTCOMES
from regimecl.views.glossary import explained
from regimecl.views.today.freshness import Status, job_status, last_night, last_run, standing_notices, trouble
from regimecl.wording import counted, day

_SYMBOLS = {"published": "circle", "rejected": "diamond", "failed": "x"}
_OF_NIGHTS = ["night", "finished", "command", "outcome", "as_of", "version", "forecasts", "seconds", "reason"]
_OF_VERSIONS = ["version", "state", "date", "reason", "gate", "kept", "worst_crisis", "worst_ratio", "parent", "night"]


def nights_section(store: Store) -> ReportSection:
    status = job_status(store)
    nights = _nights(store, status)
    failed, ran = (nights["outcome"] == "failed").sum(), (nights["command"] == "retrain").sum()
    serving = f"version {status['version']} serves" if status["as_of"] else "nothing is published yet"
    answer = f"{last_night(status)}, {serving}, and {failed} of {counted(ran, 'recorded night')} failed."
    headlines, tables = [last_run(status)], [Table("Nights", nights[::-1])]
    if status["as_of"]:
        versions, assets = store.versions(), pd.DataFrame(status["assets"])
        trained = versions.loc[versions["state"] == "serving", "date"].iloc[0]
        headlines += [
            Headline("Forecast as of", day(pd.Timestamp(status["as_of"])), "the last close that was walked"),
            Headline("Serving", f"Version {status['version']}", f"trained {day(trained)}", BLUE),
            Headline("Active assets", f"{(assets['state'] == 'active').sum()} of {len(assets)}"),
        ]
        note = "One for each update that was kept. The worst ratio is a crisis's held-out loss over that at pinning."
        tables += [
            Table("Versions", versions[[*_OF_VERSIONS, *versions.columns.drop(_OF_VERSIONS)]][::-1], note=note),
            Table("Events", store.events()[::-1], note="Revisions, rollbacks, and assets that came and went."),
            Table("Assets", assets, folded=True),
        ]
    blocks: list[Block] = [trouble(status), Headlines(headlines), Notes(standing_notices(status)), _timeline(nights)]
    return ReportSection("Versions and nights", answer, [*blocks, *tables], explained("the gate"))


def _nights(store: Store, status: Status) -> pd.DataFrame:
    """With the runs that failed without reaching the log, as one that is killed does."""
    killed = store.events().query("kind == 'killed'")["start"].dt.strftime("%Y-%m-%dT%H:%M:%S")
    nights, unlogged = store.nights()[_OF_NIGHTS], dict.fromkeys(killed, "it was killed")
    nights.loc[nights["command"] == "rollback", "outcome"] = "rolled back"
    last = status["last_run"].removesuffix("Z")
    if status["outcome"] == "failed" and status["reason"] not in set(nights["reason"][nights["finished"] >= last]):
        unlogged[last] = status["reason"]
    rows = pd.DataFrame({"finished": pd.to_datetime(list(unlogged)), "reason": list(unlogged.values())})
    both = [nights, rows.assign(command="retrain", outcome="failed")]
    return pd.concat(both).sort_values("finished", kind="stable") if unlogged else nights


def _timeline(nights: pd.DataFrame) -> Chart:
    figure = styled("Runs of the job, in turn", "Seconds taken", height=250, showlegend=True, yaxis_rangemode="tozero")
    figure.update_xaxes(dtick=len(nights) // 12 + 1)
    for outcome, rows in nights.reset_index().groupby("outcome", sort=False):
        figure.add_scatter(
            x=rows.index + 1,
            y=rows["seconds"].fillna(0),
            mode="markers",
            name=outcome,
            marker={"color": OUTCOMES[outcome], "symbol": _SYMBOLS.get(outcome, "circle-open"), "size": 10},
            text=rows["finished"].dt.strftime("%d %b %Y, %H:%M UTC"),
            hovertemplate="%{text}: %{y:.1f} s",
        )
    note = "A run that finds no new day leaves no record here."
    return Chart("How each night went", figure, note, name="nights", sparse=len(nights) < 2)
