"""Whether the version that a store serves still knows the crises that it has pinned."""

from regimecl.evaluation.similar_days import episode_of
from regimecl.store.snapshot import Snapshot
from regimecl.store.store import Store
from regimecl.views.blocks import ReportSection, Subject, Table
from regimecl.views.charts.theme import RED, tinted
from regimecl.views.glossary import explained
from regimecl.wording import counted

_TITLE = "Pinned crises"
_SOURCES = {"prices": "your prices", "base": "the base's memory", "gate": "your held-out days"}


def serving_section(live: Store) -> ReportSection:
    """A detected crisis gives way to the named one that it overlaps, once that is scored on the store's own days."""
    store = Snapshot(live.path)
    settings, losses, serving = store.settings, store.served_losses(), store.status()["version"]
    episode = episode_of(losses["crisis"], store.crises())
    losses = losses[(episode == losses["crisis"]) | ~episode.isin(losses.loc[losses["source"] != "base", "crisis"])]
    now = losses[losses["version"] == serving].eval("change = loss / at_pinning - 1")
    now = now.sort_values("change", ascending=False).replace({"source": _SOURCES})
    answer = f"Version {serving}, which serves, has not been scored on any crisis whose loss at pinning is known."
    if compared := now["change"].count():
        answer = (
            f"Since pinning, the loss of version {serving}, which serves, has changed by at worst "
            f"{now['change'].iloc[0]:+z.1%} over {counted(compared, 'crisis', 'crises')}, on {now['crisis'].iloc[0]}."
        )
    tolerance = settings.method_of(settings.methods[0])[1].gate.tolerance
    table = Table(
        "Every pinned crisis",
        now[["crisis", "change", "loss", "at_pinning", "source"]],
        {"change": "+.1%", "loss": ".3f"},
        f"QLIKE, the worst kept first. A rise beyond the gate's tolerance of {tolerance:.0%} is shaded.",
        tints={"change": tinted(now["change"] > tolerance, RED)},
        headings={"loss": "Now", "source": "Scored on"},
        subject=Subject(model=f"{settings.methods[0]} version {serving}"),
    )
    return ReportSection(_TITLE, answer, [table], explained("pinned", "the gate"))
