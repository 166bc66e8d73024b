"""report.html: a run's verdict and everything behind it, in one file that opens offline."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from regimecl.evaluation.backtesting.run import Run
from regimecl.io.atomic import PathLike
from regimecl.version import __version__
from regimecl.views.added.pages import added_sections
from regimecl.views.blocks import ReportSection, Table
from regimecl.views.html import write_page
from regimecl.views.learning.forgetting import forgetting_section
from regimecl.views.learning.gains import learning_section
from regimecl.views.learning.memory import memory_section, remembering_methods
from regimecl.views.learning.regimes import errors_section, history_section
from regimecl.views.learning.similar import similar_section
from regimecl.views.today.freshness import backtest_freshness
from regimecl.views.today.last_day import LastDay
from regimecl.views.today.overview import today_section
from regimecl.views.validation.asset import asset_section, returns_chart
from regimecl.views.validation.explorer import explorer_section
from regimecl.views.validation.verdict import models_section, verdict_section
from regimecl.wording import counted, day


def write_run_report(run: Run, path: PathLike) -> None:
    """Reads only `run`, and writes only `path`, so its folder may still be a draft.

    Daily series are drawn for the lead asset alone, which keeps the file small.
    """
    verdict = verdict_section(run)
    later = _later_sections(run, run.champion, run.shown_asset, 1)
    verdict.blocks = [*verdict.blocks, returns_chart(run, run.champion, run.shown_asset, 1, run.outcomes())]
    sections = [verdict, models_section(run), explorer_section(run), *later, _settings_section(run)]
    dates = run.daily_losses()["date"]
    span = f", scored from {day(dates.min())} to {day(dates.max())}" if len(dates) else ""
    subtitle = f"{counted(len(run.models), 'model')} on {counted(len(run.assets), 'asset')}{span}"
    write_page(f"{'Backtest' if run.methods else 'Validation'} of {run.champion}", sections, path, subtitle)


def charted_sections(run: Run, model: str, asset: str, horizon: int) -> Iterator[ReportSection]:
    """Every section that has a chart, each built only when it is reached."""
    yield asset_section(run, model, asset, horizon)
    yield models_section(run)
    yield from _later_sections(run, model, asset, horizon)


def _later_sections(run: Run, model: str, asset: str, horizon: int) -> Iterator[ReportSection]:
    yield history_section(run, asset, model)
    yield errors_section(run)
    if run.methods:
        yield learning_section(run, "Learning and forgetting")
        yield forgetting_section(run)
    if remembering := remembering_methods(run):
        yield memory_section(run, model if model in remembering else None, asset)
    yield similar_section(run)
    last = LastDay.of_run(run)
    yield replace(today_section(last, backtest_freshness(last), asset, horizon), title="Last day")
    yield from added_sections(run.extras)


def _settings_section(run: Run) -> ReportSection:
    settings = pd.json_normalize(run.settings.model_dump(mode="json")).iloc[0].map(str)
    answer = f"Written by regimecl {__version__}, with the seed {run.settings.seed} and regimes read from {run.lead}."
    frame = settings.rename_axis("setting").reset_index(name="Value")
    return ReportSection("Settings", answer, [Table("Every setting", frame, folded=True)])
