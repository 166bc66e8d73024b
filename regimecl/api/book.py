"""The public `portfolio_risk`."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from regimecl.api.display import Displayed, returning
from regimecl.io.atomic import PathLike
from regimecl.io.tables import WORKBOOK, write_table, write_workbook
from regimecl.portfolio.risk import assessment as risk
from regimecl.portfolio.risk import result

if TYPE_CHECKING:
    from regimecl.views.blocks import ReportSection


class PortfolioRisk(result.PortfolioRisk, Displayed):
    __doc__ = result.PortfolioRisk.__doc__

    def save(self, path: PathLike) -> None:
        """Write a file, whole or not at all.

        Args:
            path: A name in `.xlsx` gets a workbook of every table, the covariance and the scenarios. One in `.html`
                gets the report for a validator, and one in `.csv` or `.parquet` the history.
        """
        ending = Path(path).suffix.lower()
        if ending == WORKBOOK:
            write_workbook(self._sheets(), path)
        elif ending in (".html", ".htm"):
            from regimecl.views.book import write_book_report

            write_book_report(self, path)
        else:
            write_table(self.history, path)

    def _sections(self) -> list["ReportSection"]:
        from regimecl.views.book import book_sections

        return book_sections(self)

    def _sheets(self) -> dict[str, pd.DataFrame]:
        tables = self.extras() | {"record": self.record}
        sheets = {name.removeprefix("portfolio_"): table for name, table in tables.items() if len(table)}
        figures = sheets["risk"].iloc[0].drop("notices").rename_axis("figure").reset_index(name="value")
        matrices = {"covariance": self.covariance(), "scenario_pnl": self.scenario_pnl()}
        sheets |= {"risk": figures, "notices": pd.DataFrame({"notice": self.notices})}
        return sheets | {name: table.reset_index(allow_duplicates=True) for name, table in matrices.items()}


portfolio_risk = returning(PortfolioRisk, risk.portfolio_risk)
