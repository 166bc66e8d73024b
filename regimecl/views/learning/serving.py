"""Whether the model in production still knows the crises that it has pinned."""

import pandas as pd

from regimecl.model.regimes.crises import named_crises
from regimecl.store.store import Store
from regimecl.views.blocks import Block, Chart, Headline, Headlines, ReportSection, Subject, Table
from regimecl.views.charts.theme import GREY, RED, SERIES, faded, plain, styled, tinted
from regimecl.views.charts.timeline import days, values
from regimecl.views.glossary import explained, models_explained
from regimecl.views.learning.crises import episodes
from regimecl.wording import cell, counted, listed

_TITLE = "Forgetting"
_SOURCES = {"prices": "your prices", "base": "the base's memory", "gate": "your held-out days"}


def serving_section(store: Store) -> ReportSection:
    store = store._snapshot()
    settings, versions = store.settings, store.versions()
    champion, serving = settings.methods[0], int(versions.loc[versions["state"] == "serving", "version"].iloc[0])
    losses = _each_crisis_once(store)
    losses = losses.assign(change=losses["loss"] / losses["at_pinning"] - 1)
    now = losses[losses["version"] == serving]
    if now.empty:
        answer = (
            f"Version {serving}, which serves, has not been scored on any crisis. A version is scored as it is "
            "trained, once a crisis has ended; those that release 1 trained were not."
        )
        return ReportSection(_TITLE, answer)
    named = now[now["crisis"].isin([crisis.name for crisis in named_crises(settings)])]
    tolerance, subject = settings.method_of(champion)[1].gate.tolerance, Subject(model=champion)
    compared = now.dropna(subset="change").sort_values("change", ascending=False)
    blocks: list[Block] = [
        Headlines(
            [_headline(row, tolerance) for _, row in pd.concat([named, compared[:1]]).drop_duplicates().iterrows()]
        ),
        _through_versions(losses, list(named["crisis"]), subject),
        _table(now, tolerance, Subject(model=f"{champion} version {serving}")),
    ]
    terms = explained("QLIKE", "pinned", "the base", "the gate") | models_explained([champion], settings)
    return ReportSection(_TITLE, _answer(serving, named, compared), blocks, terms)


def _each_crisis_once(store: Store) -> pd.DataFrame:
    """A detected crisis gives way to the named one that it overlaps, once that is scored on the store's own days."""
    losses = store._served_losses()
    episode = losses["crisis"].map(episodes(store.crises()))
    return losses[(episode == losses["crisis"]) | ~episode.isin(losses.loc[losses["source"] != "base", "crisis"])]


def _answer(serving: int, named: pd.DataFrame, compared: pd.DataFrame) -> str:
    """`compared` has the crisis that was kept least well first."""
    opening = f"Since pinning, the loss of version {serving}, which serves,"
    if compared.empty:
        return f"{opening} cannot be compared, as release 1 kept no record of it."
    findings = [f"{row.change:+z.1%} on {row.crisis}" for row in named.dropna(subset="change").itertuples()]
    worst, crises = compared.iloc[0], counted(len(compared), "pinned crisis", "pinned crises")
    findings.append(f"at worst {worst['change']:+z.1%} over {crises}, on {worst['crisis']}")
    return f"{opening} has changed by {listed(findings, None)}."


def _headline(row: pd.Series, tolerance: float) -> Headline:
    detail = f"QLIKE {row['loss']:.3f}, from {cell(row['at_pinning'])}\non {_SOURCES[row['source']]}"
    label = f"Loss on {row['crisis']}, since pinning"
    return Headline(label, cell(row["change"], "+.1%"), detail, RED if row["change"] > tolerance else None)


def _through_versions(losses: pd.DataFrame, named: list[str], subject: Subject) -> Chart:
    figure, others = styled(x="Date of the version", y="Loss, since pinning", y_format="+.3~%", height=380), 0
    hover = "%{x|%d %b %Y}, version %{customdata}: %{y:+.1%}<extra>%{meta}</extra>"
    for crisis, rows in losses.groupby("crisis", sort=False):
        look = {"name": "other crises", "legendgroup": "others", "showlegend": not others}
        line = {"color": faded(GREY, 0.55), "width": 1}
        if crisis in named:
            look = {"name": plain(crisis), "zorder": 1}
            line = {"color": SERIES[named.index(crisis) % len(SERIES)], "width": 2.6}
        others += crisis not in named
        points = {"x": days(rows["date"]), "y": values(rows["change"]), "customdata": rows["version"].tolist()}
        mode = "lines" if len(rows) > 1 else "markers"
        figure.add_scatter(mode=mode, line=line, meta=plain(crisis), hovertemplate=hover, **points, **look)
    note = "A line that climbs is a crisis being forgotten. Its days were learnt from, so this is memory, not skill."
    return Chart(
        "The loss on each crisis, version by version", figure.update_layout(showlegend=True), note, subject=subject
    )


def _table(now: pd.DataFrame, tolerance: float, subject: Subject) -> Table:
    names = {"crisis": "Crisis", "change": "Change", "loss": "Now", "at_pinning": "At pinning", "source": "Scored on"}
    frame = now.sort_values("change", ascending=False).replace({"source": _SOURCES})[list(names)].rename(columns=names)
    note = f"QLIKE, the worst kept first. A rise beyond the gate's tolerance of {tolerance:.0%} is shaded."
    tints = {"Change": tinted(frame["Change"] > tolerance, RED)}
    return Table("Every pinned crisis", frame, {"Change": "+.1%"}, note, tints=tints, subject=subject)
