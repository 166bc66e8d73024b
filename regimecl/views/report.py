"""report.html: a run's verdict and everything behind it, in one file that opens offline."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from regimecl.evaluation.backtesting.run import Run
from regimecl.io.atomic import PathLike
from regimecl.version import __version__
from regimecl.views.added.pages import added_pages
from regimecl.views.blocks import ReportSection, Table
from regimecl.views.html.page import Page
from regimecl.views.learning.forgetting import forgetting_section
from regimecl.views.learning.gains import learning_section
from regimecl.views.learning.memory import memory_section, remembering_methods
from regimecl.views.learning.regimes import errors_section, history_section
from regimecl.views.learning.similar import similar_section
from regimecl.views.today.freshness import backtest_freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.today.overview import today_section
from regimecl.views.validation.asset import asset_section, returns_chart
from regimecl.views.validation.explorer import add_explorer
from regimecl.views.validation.verdict import models_section, verdict_section
from regimecl.wording import counted, day


def write_run_report(run: Run, path: PathLike) -> None:
    """Reads only `run`, and writes only `path`, so its folder may still be a draft.

    Daily series are drawn for the lead asset alone, which keeps the file small.
    """
    page = Page(f"{'Backtest' if run.methods else 'Validation'} of {run.champion}", _subtitle(run))
    verdict = verdict_section(run)
    page.add(replace(verdict, blocks=[*verdict.blocks, returns_chart(run, run.champion, run.shown_asset, 1)]))
    page.add(models_section(run))
    add_explorer(page, run)
    for section in _learning_sections(run, run.champion, run.shown_asset):
        page.add(section)
    page.add(replace(_last_day(run), title="Last day"))
    for section in _added_sections(run):
        page.add(section)
    page.add(_settings_section(run))
    page.write(path)


def charted_sections(run: Run, model: str, asset: str, horizon: int) -> Iterator[ReportSection]:
    """Every section that has a chart, each built only when it is reached."""
    yield asset_section(run, model, asset, horizon)
    yield models_section(run)
    yield _last_day(run, asset, horizon)
    yield from _learning_sections(run, model, asset)
    yield from _added_sections(run)


def _learning_sections(run: Run, model: str, asset: str) -> Iterator[ReportSection]:
    yield history_section(run, asset, [model])
    yield errors_section(run)
    if run.methods:
        yield learning_section(run, "Learning and forgetting")
        yield forgetting_section(run)
    if remembering := remembering_methods(run):
        yield memory_section(run, model if model in remembering else None, asset)
    yield similar_section(run)


def _last_day(run: Run, asset: str | None = None, horizon: int = 1) -> ReportSection:
    last = LastDay.of_run(run)
    return today_section(last, backtest_freshness(last.as_of), asset, horizon)


def _subtitle(run: Run) -> str:
    dates = run.daily_losses()["date"]
    span = f", scored from {day(dates.min())} to {day(dates.max())}" if len(dates) else ""
    return f"{counted(len(run.models), 'model')} on {counted(len(run.assets), 'asset')}{span}"


def _added_sections(run: Run) -> Iterator[ReportSection]:
    for build in added_pages(run.extras).values():
        yield from build()


def _settings_section(run: Run) -> ReportSection:
    settings = pd.json_normalize(run.settings.model_dump(mode="json")).iloc[0]
    frame = pd.DataFrame({"Setting": settings.index, "Value": [str(value) for value in settings]})
    answer = f"Written by regimecl {__version__}, with the seed {run.settings.seed} and regimes read from {run.lead}."
    return ReportSection("Settings", answer, [Table("Every setting", frame, folded=True)])
