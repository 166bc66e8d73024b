"""report.html: a run's verdict and everything behind it, in one file that opens offline."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from regimecl.evaluation.backtesting.results import RunResults, shown_asset
from regimecl.io.atomic import PathLike
from regimecl.version import __version__
from regimecl.views.asset import asset_section, returns_chart
from regimecl.views.blocks import ReportSection, Table
from regimecl.views.explorer import add_explorer
from regimecl.views.extras import VIEWS, every_section, extra_sections
from regimecl.views.forgetting import forgetting_section
from regimecl.views.freshness import backtest_freshness
from regimecl.views.last_day import LastDay
from regimecl.views.memory import memory_section, remembering_methods
from regimecl.views.page import Page
from regimecl.views.regimes import regimes_section
from regimecl.views.today import today_section
from regimecl.views.validation import models_section, verdict_section
from regimecl.wording import counted, day


def write_report(run: RunResults, path: PathLike) -> None:
    """Reads only `run`, and writes only `path`, so its folder may still be a draft.

    Daily series are drawn for the lead asset alone, which keeps the file small.
    """
    page = Page(f"{'Backtest' if run.methods else 'Validation'} of {run.champion}", _subtitle(run))
    with _surviving(page, "Verdict"):
        verdict = verdict_section(run)
        page.add(replace(verdict, blocks=[*verdict.blocks, returns_chart(run, run.champion, shown_asset(run), 1)]))
    with _surviving(page, "Between models"):
        page.add(models_section(run))
    with _surviving(page, "Each asset"):
        add_explorer(page, run)
    with _surviving(page, "Regimes"):
        page.add(regimes_section(run))
    with _surviving(page, "Forgetting"):
        if len(run.retention):
            page.add(forgetting_section(run))
    with _surviving(page, "Crisis memory"):
        if remembering_methods(run):
            page.add(memory_section(run))
    with _surviving(page, "Last day"):
        page.add(replace(_last_day(run), title="Last day"))
    for view in VIEWS:
        with _surviving(page, view.title()):
            for section in extra_sections(view, run.extras):
                page.add(section)
    page.add(_settings_section(run))
    page.write(path)


def charted_sections(run: RunResults, model: str, asset: str, horizon: int) -> Iterator[ReportSection]:
    """Every section that has a chart, each built only when it is reached."""
    yield asset_section(run, model, asset, horizon)
    yield models_section(run)
    yield regimes_section(run, asset)
    yield _last_day(run, asset, horizon)
    yield forgetting_section(run)
    yield memory_section(run, model if model in remembering_methods(run) else None, asset)
    yield from every_section(run.extras)


def _last_day(run: RunResults, asset: str | None = None, horizon: int = 1) -> ReportSection:
    last = LastDay.of_run(run)
    return today_section(last, backtest_freshness(last.as_of), asset, horizon)


def _subtitle(run: RunResults) -> str:
    dates = run.daily_losses()["date"]
    span = f", scored from {day(dates.min())} to {day(dates.max())}" if len(dates) else ""
    return f"{counted(len(run.models), 'model')} on {counted(len(run.assets), 'asset')}{span}"


@contextmanager
def _surviving(page: Page, title: str) -> Iterator[None]:
    """The report is written as a run is saved, and a fault in one view must not cost the run."""
    try:
        yield
    except Exception as error:
        logging.getLogger(__name__).warning("the report lacks its section %r: %r", title, error, exc_info=True)
        page.add(ReportSection(title, f"This section could not be drawn: {error!r}. The run's tables are intact."))


def _settings_section(run: RunResults) -> ReportSection:
    settings = pd.json_normalize(run.settings.model_dump(mode="json")).iloc[0]
    frame = pd.DataFrame({"Setting": settings.index, "Value": [str(value) for value in settings]})
    answer = f"Written by regimecl {__version__}, with the seed {run.settings.seed} and regimes read from {run.lead}."
    return ReportSection("Settings", answer, [Table("Every setting", frame, folded=True)])
