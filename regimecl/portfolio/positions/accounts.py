"""Whose each row is, and what its weight is a share of."""

import re

import numpy as np
import pandas as pd

from regimecl.errors import DataError
from regimecl.portfolio.positions.cells import Cells
from regimecl.portfolio.positions.kinds import Kind

USUAL_LEVERAGE, MOST_LEVERAGE = 4, 20
"""Bare weights beyond these, in a file and in a program, are as likely to be percentages."""
_ANOTHER_VIEW = r"(?i)\b(all|lots?|summary|details?|consolidated)\b"


def accounts_of(cells: Cells, rows: pd.DataFrame) -> pd.Series:
    """The account that a column or a table's title names. Tables that may show one holding twice are refused."""
    views, titles = [], []
    for part in cells.parts:
        source = part.source
        titles.append(source.title or source.sheet)
        # Tables of one layout on one sheet are accounts or pages, and so are sheets that say so.
        place = "" if "account" in titles[-1].lower() else source.sheet
        views.append((titles[-1] if re.search(_ANOTHER_VIEW, titles[-1]) else place, *part.table))
    table = cells.table.to_numpy()
    named = rows.assign(account=cells.accounts, view=pd.factorize(pd.Series(views))[0][table])
    holding = ["date", "desk", "account", "asset", "contract"]
    held = named[rows["kind"] != Kind.CASH].drop_duplicates([*holding, "view"])
    if (again := held.duplicated(holding)).any():
        asset = held["asset"][again].iloc[0]
        first, *_, last = held.index[held["asset"].eq(asset) & held["contract"].eq(held["contract"][again].iloc[0])]
        raise DataError(
            f"{asset} is in two tables, in row {first} and in row {last}; if both are held add a column account to "
            "each, and if one repeats the other remove it"
        )
    return named["account"].mask(named["account"] == "", pd.Series(np.array(titles)[table], rows.index))


def weights_of(cells: Cells, rows: pd.DataFrame, stated: pd.DataFrame, accounts: pd.Series, trades: bool) -> pd.Series:
    """Weights as fractions of one capital. Where that is in doubt they give way to values or quantities."""
    written, dates = stated["weight"], rows["date"]
    if written.isna().all():
        return written
    column = cells.column("weight")
    bare = written.notna() & ~cells.texts("weight").str.contains("%")
    in_percent = bare & column["in_percent"]
    weights = written.mask(in_percent, written / 100)
    if trades:
        return weights

    def whole(amounts: pd.Series, *by: pd.Series) -> pd.Series:
        return amounts.groupby([dates, *by]).sum().sub(1).abs() < 0.02

    if bare.equals(written.notna()):
        if in_percent.any() and whole(written).all():
            weights = written
            cells.notices.append("the weights add up to 1, so they were taken for fractions in spite of their label")
        elif not in_percent.any() and (whole(written / 100).all() or whole(written / 100, accounts).all()):
            weights, bare = written / 100, pd.Series(False, rows.index)
            cells.notices.append("the weights add up to 100, so they were taken for percentages")

    in_money = (stated[["position", "quantity", "notional"]].notna().any(axis=1) | weights.fillna(0).eq(0)).all()
    several = accounts.groupby(dates).nunique().max() > 1
    groups = [accounts, cells.table, rows["desk"], *(texts for _, texts in cells.other.items())]
    if in_money:  # accounts that nothing names, one below the other
        groups.append((weights.fillna(0).groupby(dates).cumsum() - weights + 0.005) // 1)
    each_whole = any(whole(weights, group).groupby(level=0).sum().max() > 1 for group in groups)
    of_an_account = column["label"].str.contains("acc").any() and (several or weights.groupby(dates).sum().max() > 1.5)
    of_each = (several and in_money) or of_an_account or (each_whole and weights.abs().ne(1).any())
    gross = weights.abs().groupby(dates).sum().max()
    most = USUAL_LEVERAGE if any("delimiter" in part.table.attrs for part in cells.parts) else MOST_LEVERAGE
    too_large = weights.abs().where(bare & ~in_percent).groupby(dates).sum().max() > most
    if not (of_each or too_large):
        return weights
    if in_money:
        return weights * np.nan
    if of_each:
        raise DataError(
            "each account or group has weights of its own, and their sizes are not known; add a column value, or "
            "give weights of the whole"
        )
    raise DataError(
        f"the weights come to {gross:g} times the capital; write 25% or 0.25 for a quarter and 500% for five times, "
        "or call the column position if it holds currency"
    )
