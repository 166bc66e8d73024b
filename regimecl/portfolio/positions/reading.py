"""Each row's kind, amount, sign and currency. What a row leaves in doubt is asked for, and never guessed."""

import os
from collections.abc import Container, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from regimecl.errors import DataError, SettingsError
from regimecl.io.dtypes import TEXT
from regimecl.portfolio.currencies import HUNDREDTHS, REPORTING, currency_named, is_rate, pair_of
from regimecl.portfolio.positions.accounts import accounts_of, weights_of
from regimecl.portfolio.positions.cells import SIDES, Cells, Part
from regimecl.portfolio.positions.columns import AMOUNTS, LOCAL, MAPPING, MEASURES, UNNAMED
from regimecl.portfolio.positions.kinds import Kind, kinds_of
from regimecl.portfolio.positions.options import BLANK_TERMS, option_terms
from regimecl.portfolio.positions.tables import Table, tables_in
from regimecl.settings.data import DataSettings
from regimecl.wording import listed

Weights: TypeAlias = str | os.PathLike[str] | Mapping[str, float] | pd.Series | pd.DataFrame
"""A file or frame of positions; a mapping or Series of weights; or a frame of weights with a column per asset on a
date index."""

ALWAYS = pd.Timestamp("1000-01-01")
"""The date of positions that have none."""

_MOST_CONTRACTS = 1000
_TELLING = "fut|futures?|forwards?|swaps?|opt|options?|calls?|puts?|warrants?|bonds?|fixed income"
_SHORT = (
    r"(?i)(?:^|\|)(?:(?:stock|equity) )?shorts?(?: (?:positions?|sales?|stocks?|equit\w+|futures))?\W*\d*\)?(?:$|\|)"
    r"|\b(?:short|written|sold|sell)\b.*\b(?:call|put|option)|\b(?:call|put|option).*\b(?:short|written|sold)\b"
)


class Positions(NamedTuple):
    rows: pd.DataFrame
    """`date`, `desk`, `asset` and `proxy`; the `kind`, and whether it was `typed`; the `measure` and its signed
    `amount`; the stated `value`, `quantity`, `price` and `multiplier`; the asset's `currency` and that which the
    money, or a quantity's price, is `stated_in`, either of which may be empty; whether its prices are `in_pence`; and
    whether the position is `funded`, unlike a future. An option's `asset` is its underlying, and it has the terms of
    `options.BLANK_TERMS`. `label` is what messages call the row."""
    notices: list[str]
    name: str


def read_positions(
    given: Weights,
    data: DataSettings | None = None,
    trades: bool = False,
    columns: Mapping[Any, str] | None = None,
    priced: Container[str] = (),
) -> Positions:
    """Read positions, or `trades`, which may repeat an asset and may come to nothing.

    `data` says how a file writes its dates and decimals, and `columns` how it labels its columns. A row whose name is
    `priced` is a holding, even if it reads like a total.
    """
    name = os.fspath(given) if isinstance(given, str | os.PathLike) else "trades" if trades else "weights"
    try:
        tables, notices = _tables(given, data, columns or {}, priced)
        labels = {"", *(label for table in tables for label in table.cells)}
        mapping = {role: label for role, label in (columns or {}).items() if label.strip().lower() in labels}
        if isinstance(given, str | os.PathLike) and not trades and len(mapping) < len(columns or {}):
            missing = next(label for role, label in (columns or {}).items() if role not in mapping)
            raise DataError(f"there is no column {missing!r}; correct {MAPPING}")
        cells = Cells([Part(table, data, mapping, priced) for table in tables])
        rows = _rows(cells, trades)
    except DataError as error:
        raise DataError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
    return Positions(rows, [f"{name}: {notice}" for notice in notices + cells.notices], name)


def _tables(
    given: Weights, data: DataSettings | None, mapping: Mapping[str, str], priced: Container[str]
) -> tuple[list[Table], list[str]]:
    if isinstance(given, str | os.PathLike):
        return tables_in(given, data, mapping, priced)
    if isinstance(given, Mapping | pd.Series):
        frame = pd.DataFrame(list(given.items()), columns=["asset", "weight"])
    elif not isinstance(given, pd.DataFrame):
        raise SettingsError(f"weights must be a file, a mapping, a Series or a DataFrame, not {type(given).__name__}")
    elif isinstance(given.index, pd.DatetimeIndex) and "asset" not in given:
        frame = given.fillna(0).rename_axis(index="date", columns="asset").stack().rename("weight").reset_index()
    else:
        frame = given.rename_axis(UNNAMED) if given.index.dtype.kind == "O" and not any(given.index.names) else given
        frame = frame.reset_index(drop=not any(frame.index.names))
    return [Table(frame.rename(columns=lambda label: str(label).lower()))], []


def _rows(cells: Cells, trades: bool) -> pd.DataFrame:
    dates = cells.dates() if cells.has("date") else ALWAYS
    rows = pd.DataFrame({"asset": cells.assets, "date": dates, "desk": cells.texts("desk")})
    cells.refuse(rows["asset"] == "", "has no asset; fill it in or remove the row")
    cells.refuse(rows["date"].isna(), "has no date; fill it in or remove the row")
    stated = pd.DataFrame({role: cells.numbers(role) for role in AMOUNTS})
    given = [name for name in AMOUNTS if cells.has(name)]
    rows["kind"] = _kinds(cells, stated)
    nothing = stated.isna().all(axis=1)
    cells.refuse(
        nothing & rows["kind"].ne(Kind.CASH), f"has no {listed(given, last='or')}; fill it in or remove the row"
    )
    rows["multiplier"] = cells.numbers("multiplier")
    rows["price"] = cells.numbers("price") if cells.has("quantity") else np.nan
    rows = _with_options(cells, rows, stated)
    margined, option = rows["kind"] == Kind.FUTURE, rows["contract"] != ""
    stated.loc[option, ["notional", "dv01"]] = np.nan
    accounts = accounts_of(cells, rows)
    stated["weight"] = weights_of(cells, rows, stated, accounts, trades)
    amounts, notional = _amounts(cells, stated, margined, rows["multiplier"])
    # A rate's risk is its DV01 whatever else is stated, and a template may hold zeros where it means nothing.
    ranked = amounts[["dv01", "weight", "position", "quantity"]]
    rows["measure"] = (ranked.notna().astype(int) + ranked.fillna(0).ne(0)).idxmax(axis=1).mask(option, "quantity")
    rows["amount"] = _signed(cells, amounts, rows["measure"]).fillna(0)
    rows["value"], rows["quantity"] = amounts["position"], amounts["quantity"]
    rows["proxy"], rows["funded"] = cells.texts("proxy"), ~margined & (rows["measure"] != "dv01")
    rows["typed"] = margined | option | cells.joined("type").ne("")
    sources = rows["measure"].replace({"weight": "position", "quantity": "price"})
    sources = sources.mask(notional & (sources == "position"), "notional")
    rows = _with_currencies(cells, rows, sources)
    used = {*rows["measure"], *sources} | ({"quantity", "price", "multiplier"} if cells.has("quantity") else set())
    cells.note_unused({*AMOUNTS, "price", "multiplier"} - used)
    if not trades:
        _check_book(cells, rows, accounts)
    return rows


def _with_options(cells: Cells, rows: pd.DataFrame, stated: pd.DataFrame) -> pd.DataFrame:
    """An option is on a future if it says so, or if the file holds its underlying as one."""
    held = rows["kind"].eq(Kind.OPTION) & stated.fillna(0).ne(0).any(axis=1)
    cells.labels = cells.labels.mask(held, cells.labels + " in row " + rows.index.map(str))
    rows = rows.assign(label=cells.labels, **BLANK_TERMS).astype({"expiry": "datetime64[us]"})
    if held.any():
        rows.loc[held & rows["price"].eq(0), "price"] = np.nan  # a broker's mark for an option with no quote
        terms = option_terms(cells, rows.assign(value=stated["position"], quantity=stated["quantity"])[held])
        cells.refuse(held & stated["quantity"].isna(), "is an option with no quantity; give its number of contracts")
        rows.loc[held, terms.columns] = terms
    futures = rows["kind"].eq(Kind.FUTURE) & ~cells.joined("type").str.contains("(?i)cfd|swap|trs|forward|fwd|ndf")
    return rows.assign(on_future=rows["on_future"] | rows["asset"].isin(rows["asset"][futures]))


def _kinds(cells: Cells, stated: pd.DataFrame) -> pd.Series:
    """Without a type, a heading may tell the kind, or a word such as `Future` in a column that we do not know."""
    names = cells.joined("asset", "description")
    hint = names.str.extract(rf"(?i)\|({_TELLING})(?:$|\|)", expand=False).fillna(cells.headings)
    for _, texts in cells.other.items():
        hint = hint.mask(texts.str.fullmatch(_TELLING, case=False), texts)
    facts = {
        "type": cells.joined("type"),
        "hint": hint,
        "names": names,
        "option": cells.joined("strike").str.contains("[1-9]")
        | cells.texts("right").str.fullmatch("(?i)[pc]|puts?|calls?")
        | cells.numbers("delta").abs().between(0, 1, inclusive="neither"),
        "expires": cells.joined("expiry").str.contains("[1-9]"),
        "matures": cells.joined("maturity").str.contains("[1-9]"),
        "lots": cells.column("quantity")["label"].isin(["contracts", "lots"]),
    }
    kinds = kinds_of(pd.DataFrame(facts))
    held = stated.fillna(0).ne(0).any(axis=1) | stated.isna().all(axis=1)
    unknown = held & kinds.eq(Kind.UNKNOWN) & stated["dv01"].fillna(0).eq(0)
    cells.refuse(
        unknown & facts["expires"],
        "has an expiry, so it is no share; if it is a future or a bond, give that as its type",
    )
    written = (facts["type"] + facts["hint"])[unknown.idxmax()]
    cells.refuse(
        unknown,
        f"has the type {written!r}, which is not known; write stock, fund, future or bond if it is one, or give "
        f'type = "" in {MAPPING} if that column means something else',
    )
    return kinds


def _amounts(
    cells: Cells, stated: pd.DataFrame, margined: pd.Series, multiplier: pd.Series
) -> tuple[pd.DataFrame, pd.Series]:
    """Each measure, and where the position is the notional.

    A future's market value is often its gain, or nil, so its notional or its quantity beats that.
    """
    amounts, notional, has = stated[list(MEASURES)].copy(), stated["notional"], stated.fillna(0).ne(0)
    cells.refuse(
        ~margined & ~has["dv01"] & (amounts["position"].abs() < notional.abs() / 2),
        "has a notional far above its market value; give its type as future or swap, or remove one of the two",
    )
    cells.refuse(has["quantity"] & multiplier.le(0), "has a multiplier that is not positive; correct it")
    sized = has["notional"] | has["quantity"] | has["dv01"]
    label = cells.column("position")
    cells.refuse(
        margined & ~sized & has["position"] & label["label"].str.contains("val|mv|wert"),
        "is held on margin, so its market value may be its gain; give its notional, or its quantity and multiplier",
    )
    cells.refuse(
        margined & ~sized & has["position"] & amounts["position"].abs().lt(_MOST_CONTRACTS),
        "is held on margin, and its position may be a number of contracts; give its notional, or its quantity and "
        "multiplier",
    )
    amounts.loc[margined & sized, ["weight", "position"]] = np.nan
    amounts.loc[margined & has["dv01"], "quantity"] = np.nan
    instead = amounts["position"].isna() & notional.notna() & ~has["dv01"]
    return amounts.assign(position=amounts["position"].mask(instead, notional)), instead


def _signed(cells: Cells, amounts: pd.DataFrame, measure: pd.Series) -> pd.Series:
    """A broker may give a short both its side and a minus, or say so in a type or a heading."""
    amount = pd.Series(amounts.to_numpy()[np.arange(len(amounts)), amounts.columns.get_indexer(measure)], amounts.index)
    words = cells.texts("side").str.lower()
    words = words.mask(words.eq("") & (cells.joined("type") + "|" + cells.headings).str.contains(_SHORT), "short")
    sides = words.map(SIDES)
    cells.refuse(words.ne("") & sides.isna(), "has a side that is not known; write long or short")
    cells.refuse(sides.eq(1) & amount.lt(0), "is long, but its amount is negative; correct one of them")
    cells.refuse(
        sides.isna() & amounts.lt(0).any(axis=1) & amounts.gt(0).any(axis=1),
        "has amounts of both signs; give them the same sign, or add a column side",
    )
    return amount.mask(sides.eq(-1), -amount.abs())


def _with_currencies(cells: Cells, rows: pd.DataFrame, sources: pd.Series) -> pd.DataFrame:
    """A cell or its column's label may say what money is stated in, whatever the asset trades in."""
    written, local = cells.texts("currency"), cells.texts("local currency")
    traded_in = local.mask(local == "", written)
    for codes in (traded_in, written):
        cells.refuse(~codes.str.fullmatch("[A-Za-z]{3}|"), "has a currency that is not known; write it like USD")

    # A quantity of EURJPY is that many euros bought with borrowed yen.
    quoted_in = {asset: pair[1] for asset in rows["asset"].unique() if is_rate(asset) and (pair := pair_of(asset))}
    of_rate = rows["measure"].eq("quantity") & rows["asset"].isin(quoted_in)
    traded_in, written = (codes.mask(of_rate, rows["asset"].map(quoted_in)) for codes in (traded_in, written))

    told = {role: _told(cells, role, written).replace({"": None}) for role in {*sources, "price"}}
    price_in = told["price"].mask(told["price"] == LOCAL, traded_in).fillna(written.mask(written == "", traded_in))
    money = pd.concat([told[role][sources == role] for role in sources.unique()]).reindex(rows.index)
    stated = money.mask(money == LOCAL, traded_in).fillna(written)
    own = traded_in.mask((traded_in == "") & rows["price"].notna() & price_in.ne(REPORTING), price_in)

    rows["price"] /= np.where(price_in.isin(HUNDREDTHS), 100, 1)
    in_pence = stated.isin(HUNDREDTHS) & (sources != "price")
    worth = (rows["quantity"] * rows["price"] * rows["multiplier"].fillna(1)).abs()
    unsure = in_pence & money.isna()
    cells.refuse(
        unsure & worth.isna() & rows["measure"].isin(["position", "dv01"]),
        "trades in pence, and its value may be in pence or in pounds; add (GBP) or (pence) to its column's label",
    )
    in_pence &= ~unsure | (rows["value"].abs() > 10 * worth)
    rows["value"] /= np.where(in_pence, 100, 1)
    rows["amount"] /= np.where(in_pence & (rows["measure"] != "weight"), 100, 1)
    currency, stated_in = (codes.replace(HUNDREDTHS).astype(TEXT).str.upper() for codes in (own, stated))
    return rows.assign(
        currency=currency,
        stated_in=stated_in,
        in_pence=own.isin(HUNDREDTHS),
        funded=rows["funded"] & (~of_rate | rows["contract"].ne("")),
        kind=rows["kind"].mask(of_rate & rows["kind"].eq(Kind.FUTURE) & ~_is_listed(cells), Kind.SHARE),
    )


def _is_listed(cells: Cells) -> pd.Series:
    """A forward in a currency is counted in that currency, but a future in contracts."""
    return cells.joined("type").str.contains("(?i)fut")


def _told(cells: Cells, role: str, likely: pd.Series) -> pd.Series:
    """The currency that each cell of a column names, or else its label."""
    texts, labelled = cells.texts(role), cells.column(role)["currency"]
    marked = texts[texts.str.contains(r"\d") & texts.str.contains(r"[^-+−–\d\seE.,'’()%=\"]")]  # noqa: RUF001
    named = pd.Series(map(currency_named, marked, likely[marked.index].str.upper()), marked.index, dtype=TEXT)
    named = named.mask(marked.str.contains(r"\d ?p$|GBp"), "GBX")
    cells.refuse(
        named.eq("") & likely[marked.index].eq("") & labelled[marked.index].eq(""),
        "has an amount in a currency that is not known; add a column currency",
    )
    return named[named != ""].reindex(texts.index).fillna(labelled)


def _check_book(cells: Cells, rows: pd.DataFrame, accounts: pd.Series) -> None:
    if not rows["amount"].any():
        raise DataError(f"every {rows['measure'].iloc[0]} is zero; the portfolio must hold something")
    # Rows that also state a value or a quantity are lots.
    bare = rows["measure"].eq("weight") & rows["value"].isna() & rows["quantity"].isna() & rows["kind"].ne(Kind.CASH)
    twice = rows.assign(account=accounts).duplicated(["date", "desk", "account", "asset"])
    cells.refuse(bare & twice, "has two weights at once; add them up in one row, or add a column date or account")
    last = rows["date"].max()
    gone = sorted(set(rows["asset"]) - set(rows["asset"][rows["date"] == last]))
    if gone or (rows["measure"].ne("weight").all() and rows["date"].min() < last):
        held = f"it no longer holds {listed(gone)}" if gone else "the earlier rows are no longer held"
        cells.notices.append(
            f"each date gives the whole book, so {held} on {last:%Y-%m-%d}; "
            "if the dates are those of purchases, remove that column"
        )
