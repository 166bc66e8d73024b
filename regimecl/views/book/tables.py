"""Each table and sentence of a book's risk, once, for the terminal, the report and the dashboard."""

from typing import Any

import pandas as pd

from regimecl.portfolio.risk.figures import GREEKS, BookFigures
from regimecl.views.blocks import Subject, Table
from regimecl.views.columns import HEADINGS
from regimecl.wording import counted, day, heading

_CAUSES = {"tail_scaling": "the assets' tails", "time_decay": "time decay", "implied_volatility": "implied volatility"}


def figures(book: BookFigures) -> Table:
    rows = pd.DataFrame({"figure": [HEADINGS.get(name, name) for name in book.figures], "loss": book.figures.values()})
    return _table(f"As of {day(book.as_of)}", rows, book, "loss")


def limits(book: BookFigures) -> Table:
    rows = book.limits.sort_values("use", ascending=False)
    rows["name"] = rows["name"].replace({"book": "The whole book"})
    rows["exceeded"] = rows["exceeded"].map({True: "EXCEEDED", False: "within"})
    headings = {"name": "Desk", "var_limit": "Limit", "var_99": "One-day 99% VaR", "exceeded": "Standing"}
    formats = {"var_limit": ",.0f", "var_99": ",.0f", "use": ".0%"}
    return Table("VaR limits", rows, formats, f"In {book.reporting_currency or 'currency'}.", headings=headings)


def greeks(book: BookFigures, most: int | None = None) -> Table:
    """With `most`, the rows of so many underlyings, those with the largest vega."""
    rows = book.greeks.fillna({"desk": "The whole book"})
    largest = rows["vega"].astype(float).abs().groupby(rows["asset"]).max().nlargest(most or len(rows)).index
    some = f" These are the {most} with most vega." if len(largest) < rows["asset"].nunique() else ""
    note = (
        f"In {book.reporting_currency or 'currency'}. Delta is the exposure, with any shares, and gamma its change for "
        f"a rise of 1%. Vega is per point of volatility, and theta per day.{some}"
    )
    return Table("Greeks by underlying", rows[rows["asset"].isin(largest)], dict.fromkeys(GREEKS, ",.0f"), note)


def options(book: BookFigures) -> Table:
    shown = ["desk", "contract", "quantity", "multiplier", "implied_vol", "vol_source", "price", "value", *GREEKS]
    formats = dict.fromkeys(["value", *GREEKS], ",.0f") | {"quantity": ",g", "multiplier": ",g", "implied_vol": ".1%"}
    return Table("Options", book.options.filter(shown), formats, folded=True)


def questions(book: BookFigures) -> Table:
    return _table("What if", book.questions, book, "loss")


def change(book: BookFigures) -> Table:
    """Its last column is in money, if the capital is known."""
    parts = book.change["parts"] if book.change else {}
    rows = pd.DataFrame({"cause": [_CAUSES.get(cause, cause) for cause in parts], "change": parts.values()})
    note = ""
    if book.change:
        before, since = book.amount(book.change["previous_var_99"]), day(pd.Timestamp(book.change["since"]))
        note = f"From {before} on {since} to {book.amount(book.figures['var_99'])}."
    return _table("Why the 99% VaR moved", rows, book, "change", note=note)


def desks(book: BookFigures) -> Table:
    rows = book.desks.reset_index().drop(columns=["vol", "var_975"], errors="ignore")
    note = "Each is a book of its own. Basel's count, of 12 exceptions a year at 99% and 30 at 97.5%, is no VaR limit."
    return _table("By desk", rows, book, "var_99", note=note)


def components(book: BookFigures, most: int) -> Table:
    largest = book.components.loc[book.components["es_975"].abs().nlargest(most).index]
    some = f" These are the {most} largest of {len(book.components):,}." if len(book.components) > most else ""
    rows = largest.sort_values("es_975", ascending=False).reset_index()
    note = f"The parts add up to the ES; one below zero is a hedge.{some}"
    return _table("Where the ES comes from", rows, book, "es_975", note=note)


def positions(book: BookFigures) -> Table:
    rows = book.positions if len(book.positions) else book.components.reset_index()
    rows = rows.drop(columns=["factor", "funded", "sensitivity"], errors="ignore")
    return _table("Positions", rows, book, "es_975", folded=True)


def stressed(book: BookFigures) -> Table:
    rows = book.stressed.drop(columns="days")
    return _table("Today's weights in each named crisis", rows, book, "es_975", note="On its days as they were.")


def scores(book: BookFigures) -> Table:
    shown = ["model", "days", "breach_rate_99", "coverage_p", "fz0", "fz0_difference", "fz0_p", "movement"]
    note = "FZ0 is compared on the days that both forecast, and lower is better."
    return _table("Backtest of today's positions", book.scores.filter(shown), book, note=note)


def record(book: BookFigures) -> Table:
    """Each day's money is of that day's own capital."""
    rows = book.record[book.record["desk"].isna()][::-1]
    money = {"99% VaR in money": rows["var_99_amount"], "P&L in money": rows["pnl"]}
    rows = (
        rows[["date", "realised_on", "var_99", "gain", "breach", "currency"]].assign(**money).dropna(axis=1, how="all")
    )
    note = "Each VaR as it was published, beside the P&L that followed on that day's positions."
    return _table("The published record", rows, book, formats=dict.fromkeys(money, ",.0f"), note=note, folded=True)


def data(book: BookFigures) -> Table:
    note = "A proxy stands in before an asset's first price. Repairs to the prices are among the notices above."
    return _table("Data and proxies", book.data, book, note=note)


def desks_by_horizon(book: BookFigures) -> Table:
    today = pd.DataFrame([book.figures]).assign(horizon=book.horizon, of="book", name="")
    rows = book.horizons[book.horizons["of"].isin(["book", "desk"])] if len(book.horizons) else today
    rows = rows.assign(Desk=rows["name"].mask(rows["of"] == "book", "The whole book"))
    return _side_by_side("By desk, at each horizon", rows, ["Desk"], book, "Each desk is a book of its own.")


def positions_by_horizon(book: BookFigures) -> Table:
    """A store keeps them by asset, and not by position."""
    rows = book.horizons[~book.horizons["of"].isin(["book", "desk"])].rename(columns={"name": "Asset", "desk": "Desk"})
    keys = ["Desk", "Asset"] if "Desk" in rows and rows["Desk"].ne("").any() else ["Asset"]
    return _side_by_side("By position, at each horizon", rows, keys, book, "The parts add up; a hedge is below zero.")


def exception_sentences(book: BookFigures) -> list[str]:
    """The published record, if there is one, and apart from it the backtest."""
    sentences = []
    for counts in filter(None, (book.exceptions, book.backtest_exceptions)):
        if counts["days"]:
            basis = "As published" if counts["published"] == counts["days"] else "In a backtest of today's positions"
            sentences.append(
                f"{basis}, the one-day VaR had {counted(counts['exceptions_99'], 'exception')} at 99% and "
                f"{counts['exceptions_975']} at 97.5% in {counted(counts['days'], 'session')}, so its traffic light "
                f"is {counts['zone']}."
            )
    return list(dict.fromkeys(sentences))


def _side_by_side(title: str, rows: pd.DataFrame, keys: list[str], book: BookFigures, note: str) -> Table:
    """VaR and ES at each horizon, in money if the capital is known."""
    columns = dict[str, pd.Series]()
    for horizon, own in rows.groupby("horizon"):
        losses = own.groupby(keys, sort=False)[["var_99", "es_975"]].sum() * (book.capital or 1)
        columns |= {f"{horizon}-day {HEADINGS[name]}": losses[name] for name in losses}
    unit = f"In {book.reporting_currency or 'currency'}" if book.capital else "Of capital"
    frame = pd.concat(columns, axis=1).reset_index() if columns else pd.DataFrame()
    formats = dict.fromkeys(columns, ",.0f" if book.capital else ".2%")
    return Table(title, frame, formats, f"{unit}. {note}", subject=Subject(model=book.model))


def _table(title: str, frame: pd.DataFrame, book: BookFigures, money: str = "", **options: Any) -> Table:
    """With the column `money` in currency too, right beside it."""
    shown, formats = frame.copy(), {"change": "+.3%"} | options.pop("formats", {})
    if money in frame and book.capital:
        label = f"{HEADINGS.get(money, heading(money))} in {book.reporting_currency or 'currency'}"
        shown.insert(list(frame).index(money) + 1, label, frame[money].astype(float) * book.capital)
        formats[label] = "+,.0f" if money == "change" else ",.0f"
    return Table(title, shown, formats, subject=Subject(model=book.model, horizon=book.horizon), **options)
