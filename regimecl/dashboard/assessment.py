"""A book valued on a folder's forecasts, for the page that takes its positions."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from regimecl.errors import RegimeclError
from regimecl.portfolio.positions import Weights, read_positions
from regimecl.portfolio.risk.assessment import Assessment
from regimecl.portfolio.risk.revaluation import Revaluation
from regimecl.portfolio.risk.source import ForecastSource
from regimecl.portfolio.valuation.trades import traded


class Upload(NamedTuple):
    name: str
    contents: bytes


class ValuedBook:
    """With no `positions`, those that the source's settings name. Its backtest is of the last year, as a night's is."""

    def __init__(self, source: ForecastSource, positions: Upload | None, model: str, horizon: int) -> None:
        with _on_disk(positions) as file:
            self._assessment = Assessment(source, file.given, model, horizon, brief=True)
            risk = self._assessment.risk(horizon)
        horizons = self._assessment.by_horizon(Revaluation.positions, "position")
        self.risk = replace(risk, horizons=horizons, notices=list(map(file.named, risk.notices)))

    def after(self, trades: Upload | pd.DataFrame) -> tuple[dict[str, float], list[str]]:
        """The figures after some trades, and the notices of reading those."""
        with _on_disk(trades) as file:
            assert file.given is not None
            settings = self._assessment.source.settings
            rows = read_positions(file.given, settings.data, trades=True, columns=settings.portfolio.columns)
            notices = traded(self._assessment.book, rows, self.risk.capital)[1] if rows.rows["amount"].any() else []
            return self.risk.what_if(file.given), list(map(file.named, notices))


class _File(NamedTuple):
    given: Weights | None
    name: str = ""

    def named(self, message: object) -> str:
        """With the upload's own name in the place of its path."""
        return str(message).replace(str(self.given), self.name) if self.name else str(message)


@contextmanager
def _on_disk(table: Upload | pd.DataFrame | None) -> Iterator[_File]:
    """The reader of positions takes a path. The uploader's name for the file never reaches it."""
    if not isinstance(table, Upload):
        yield _File(table)
        return
    with tempfile.TemporaryDirectory(prefix="regimecl-") as folder:
        file = _File(path := Path(folder, "upload"), table.name)
        path.write_bytes(table.contents)
        try:
            yield file
        except RegimeclError as error:
            raise type(error)(file.named(error)) from None
