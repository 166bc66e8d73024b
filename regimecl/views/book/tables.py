"""Each table and sentence of a book's risk, once, for the terminal, the report and the dashboard."""

from typing import Any

import pandas as pd

from regimecl.portfolio.risk.figures import GREEKS, BookFigures
from regimecl.views.blocks import Subject, Table
from regimecl.views.columns import HEADINGS
from regimecl.wording import counted, day, heading

_WHOLE = "The whole book"
_CAUSES = {"tail_scaling": "the assets' tails", "time_decay": "time decay", "implied_volatility": "implied volatility"}


def unit(book: BookFigures) -> tuple[str, str]:
    """How a note names the unit of its amounts, and their format: money if the capital is known, and else shares."""
    return (f"In {book.reporting_currency or 'money'}", ",.0f") if book.capital else ("Of capital", ".2%")


def _marks(book: BookFigures) -> str:
    return "".join(f", {mark.upper()}" for mark in book.doubts())


def figures(book: BookFigures) -> Table:
    rows = pd.Series(book.figures).rename(HEADINGS).rename_axis("figure").reset_index(name="loss")
    return _table(f"As of {day(book.as_of)}{_marks(book)}", rows, book, "loss")


def limits(book: BookFigures) -> Table:
    rows = book.limits.sort_values("use", ascending=False).replace({"name": {"book": _WHOLE}})
    rows["exceeded"] = rows["exceeded"].map({True: "EXCEEDED", False: "within"})
    headings = {"name": "Desk", "var_limit": "Limit", "var_99": "One-day 99% VaR", "exceeded": "Standing"}
    return Table("VaR limits", rows, f"{unit(book)[0]}.", headings, formats={"var_99": ",.0f"})


def greeks(book: BookFigures, most: int) -> Table:
    """The rows of so many underlyings, those with the largest vega."""
    rows = book.greeks.fillna({"desk": _WHOLE})
    vegas = rows["vega"].astype(float).abs().groupby(rows["asset"]).max()
    note = (
        f"{unit(book)[0]}. Delta is the exposure, with any shares, and gamma its change for a rise of 1%. Vega is per "
        "point of volatility, and theta per day."
    )
    if len(vegas) > most:
        note += f" These are the {most} with most vega."
    return Table("Greeks by underlying", rows[rows["asset"].isin(vegas.nlargest(most).index)], note)


def options(book: BookFigures) -> Table:
    shown = ["desk", "contract", "quantity", "multiplier", "implied_vol", "vol_source", "price", "value", *GREEKS]
    formats = {"quantity": ",g", "multiplier": ",g", "value": ",.0f"}
    return Table("Options", book.options.filter(shown), formats=formats, folded=True)


def questions(book: BookFigures) -> Table:
    return _table("What if", book.questions, book, "loss")


def change(book: BookFigures) -> Table | None:
    """Its last column is in money, if the capital is known."""
    if not book.change:
        return None
    rows = pd.Series(book.change["parts"]).rename(_CAUSES).rename_axis("cause").reset_index(name="change")
    before = book.amount(book.change["previous_var_99"])
    since = day(pd.Timestamp(book.change["since"]))
    note = f"From {before} on {since} to {book.amount(book.figures['var_99'])}."
    return _table("Why the 99% VaR moved", rows, book, "change", note)


def desks(book: BookFigures) -> Table:
    rows = book.desks.reset_index().drop(columns=["vol", "var_975"], errors="ignore")
    note = "Each is a book of its own. Basel's count, of 12 exceptions a year at 99% and 30 at 97.5%, is no VaR limit."
    return _table("By desk", rows, book, "var_99", note)


def components(book: BookFigures, most: int) -> Table:
    every = book.components
    rows = every.loc[every["es_975"].abs().nlargest(most).index].sort_values("es_975", ascending=False).reset_index()
    note = "The parts add up to the ES; one below zero is a hedge."
    if len(every) > most:
        note += f" These are the {most} largest of {len(every):,}."
    return _table("Where the ES comes from", rows, book, "es_975", note)


def positions(book: BookFigures) -> Table:
    rows = book.positions if len(book.positions) else book.components.reset_index()
    rows = rows.drop(columns=["factor", "funded", "sensitivity"], errors="ignore")
    return _table("Positions", rows, book, "es_975", folded=True)


def stressed(book: BookFigures) -> Table:
    rows = book.stressed.drop(columns="days")
    note = "On its days as they were."
    return _table("Today's weights in each named crisis", rows, book, "es_975", note)


def scores(book: BookFigures) -> Table:
    shown = ["model", "days", "breach_rate_99", "coverage_p", "fz0", "fz0_difference", "fz0_p", "movement"]
    note = "FZ0 is compared on the days that both forecast, and lower is better."
    return _table("Backtest of today's positions", book.scores.filter(shown), book, note=note)


def record(book: BookFigures) -> Table:
    """Each day's money is of that day's own capital."""
    shown = ["date", "realised_on", "var_99", "gain", "breach", "currency", "var_99_amount", "pnl"]
    rows = book.record.loc[book.record["desk"].isna(), shown][::-1].dropna(axis=1, how="all")
    note = "Each VaR as it was published, beside the P&L that followed on that day's positions."
    return Table("The published record", rows, note, {"pnl": "P&L in money"}, folded=True)


def desks_by_horizon(book: BookFigures, title: str = "By desk, at each horizon") -> Table:
    today = pd.DataFrame([book.figures]).assign(horizon=book.horizon, of="book", name="")
    rows = book.horizons[book.horizons["of"].isin(["book", "desk"])] if len(book.horizons) else today
    rows = rows.assign(desk=rows["name"].mask(rows["of"] == "book", _WHOLE))
    return _side_by_side(title, rows, ["desk"], book, "Each desk is a book of its own.")


def published(book: BookFigures) -> Table:
    return desks_by_horizon(book, f"The portfolio as of {book.as_of:%Y-%m-%d}{_marks(book)}")


def positions_by_horizon(book: BookFigures) -> Table:
    """A store keeps them by asset, and not by position."""
    rows = book.horizons[~book.horizons["of"].isin(["book", "desk"])].rename(columns={"name": "asset"})
    keys = ["desk", "asset"] if "desk" in rows and rows["desk"].ne("").any() else ["asset"]
    return _side_by_side("By position, at each horizon", rows, keys, book, "The parts add up; a hedge is below zero.")


def _is_record(counts: dict[str, Any]) -> bool:
    return counts["published"] + (counts["missed"] or 0) == counts["days"]


def exception_sentences(book: BookFigures) -> list[str]:
    """The published record, if there is one, and apart from it the backtest."""
    sentences = (
        ("As published" if _is_record(counts) else "In a backtest of today's positions")
        + f", the one-day VaR had {counted(counts['exceptions_99'], 'exception')} at 99% and "
        f"{counts['exceptions_975']} at 97.5% in {counted(counts['days'], 'session')}, so its traffic light is "
        f"{counts['zone']}."
        for counts in (book.exceptions, book.backtest_exceptions)
        if counts and counts["days"]
    )
    return list(dict.fromkeys(sentences))


def _side_by_side(title: str, rows: pd.DataFrame, keys: list[str], book: BookFigures, note: str) -> Table:
    """VaR and ES at each horizon."""
    wide = rows.pivot_table(["var_99", "es_975"], keys, "horizon", "sum", sort=False) * (book.capital or 1)
    wide = wide.sort_index(axis=1, level=["horizon", 0], ascending=[True, False])
    wide.columns = [f"{horizon}-day {HEADINGS[name]}" for name, horizon in wide]
    words, spec = unit(book)
    return Table(title, wide.reset_index(), f"{words}. {note}", floats=spec, subject=Subject(model=book.model))


def _table(
    title: str, frame: pd.DataFrame, book: BookFigures, money: str = "", note: str = "", **options: Any
) -> Table:
    """With the column `money` in currency too, right beside it."""
    shown = frame.copy()
    label = f"{HEADINGS.get(money, heading(money))} in {book.reporting_currency or 'currency'}"
    if money in frame and book.capital:
        shown.insert(list(frame).index(money) + 1, label, frame[money].astype(float) * book.capital)
    formats = {"change": "+.3%", label: "+,.0f" if money == "change" else ",.0f"}
    return Table(
        title, shown, note, formats=formats, subject=Subject(model=book.model, horizon=book.horizon), **options
    )
