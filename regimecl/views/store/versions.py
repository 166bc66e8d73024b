"""A store's versions, and whether the one that serves still knows the crises that it has pinned."""

import pandas as pd

from regimecl.data.selection import where
from regimecl.evaluation.similar_days import episode_of
from regimecl.store.snapshot import Snapshot
from regimecl.store.store import Store
from regimecl.views.blocks import ReportSection, Subject, Table, tinted
from regimecl.views.glossary import explained
from regimecl.views.theme import RED
from regimecl.wording import counted

_SOURCES = {"prices": "your prices", "base": "the base's memory", "gate": "your held-out days"}


def versions_table(versions: pd.DataFrame) -> Table:
    """Of rows of `Store.versions()`, the latest first, and with the long hashes last."""
    note = "One for each update that was kept. The worst ratio is a crisis's held-out loss over that at pinning."
    return Table("Versions", versions[sorted(versions, key=lambda name: name.endswith("_hash"))][::-1], note)


def pinned_crises_table(live: Store) -> Table:
    """A detected crisis gives way to the named one that it overlaps, once that is scored on the store's own days."""
    store = Snapshot(live.path)
    settings = store.settings
    losses = store.served_losses()
    serving = store.status()["version"]
    episode = episode_of(losses["crisis"], store.crises())
    losses = losses[(episode == losses["crisis"]) | ~episode.isin(losses.loc[losses["source"] != "base", "crisis"])]
    now = where(losses, version=serving).eval("change = loss / at_pinning - 1").sort_values("change", ascending=False)
    tolerance = settings.method_of(settings.champion)[1].gate.tolerance
    return Table(
        "Every pinned crisis",
        now[["crisis", "change", "loss", "at_pinning", "source"]].replace({"source": _SOURCES}),
        f"QLIKE, the worst kept first. The gate tolerates a rise of {tolerance:.0%}.",
        {"loss": "Now", "source": "Scored on"},
        ".3f",
        {"change": "+.1%"},
        {"change": tinted(now["change"] > tolerance, RED)},
        subject=Subject(model=f"version {serving}"),
    )


def serving_section(store: Store) -> ReportSection:
    table = pinned_crises_table(store)
    serving = f"{table.subject}, which serves,"
    known = table.frame.dropna(subset="change")
    answer = f"{serving.capitalize()} has not been scored on any crisis whose loss at pinning is known."
    if len(known):
        answer = (
            f"Since pinning, the loss of {serving} has changed by at worst {known['change'].iloc[0]:+z.1%} over "
            f"{counted(len(known), 'crisis', 'crises')}, on {known['crisis'].iloc[0]}."
        )
    return ReportSection("Forgetting", answer, [table], explained("pinned", "the gate"))
