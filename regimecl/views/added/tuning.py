"""A sweep: the trade-off between adapting and remembering."""

import pandas as pd

from regimecl.data.selection import where
from regimecl.views.added.pages import Tables
from regimecl.views.blocks import Notes, ReportSection, Table
from regimecl.views.charts.chart import Chart, plain
from regimecl.views.glossary import explained
from regimecl.views.theme import BLUE, GREEN, ORANGE, Style, faded, style_of

_SCORES = {
    "score": "Score",
    "score_error": "Standard error",
    "forecast_ratio": "Forecast loss",
    "past_ratio": "Loss on past regimes",
}


def sections(tables: Tables) -> list[ReportSection]:
    candidates = tables["tuning_candidates"]
    answer, *findings = tables["tuning_verdict"]["finding"]
    blocks = Notes(findings), _trade_off(candidates.dropna(subset="past_ratio")), candidate_table(candidates)
    return [ReportSection("Adapting against remembering", answer, blocks, explained("QLIKE", "forgetting", "the gate"))]


def candidate_table(candidates: pd.DataFrame) -> Table:
    note = "Means over the seeds. Losses are QLIKE over fine-tuning's; the score blends the two, and lower is better."
    shown = candidates[["candidate", "role", *_SCORES, "average_forgetting", "refused"]]
    return Table("Candidates", shown, note, _SCORES, formats=dict.fromkeys(_SCORES, ".4f"))


def _trade_off(candidates: pd.DataFrame) -> Chart:
    chart = Chart(
        "Each candidate's two losses",
        "Lower is better at adapting, and further left is better at remembering. Forecasts are walk-forward; the loss "
        "on past regimes is hindsight. Both chose the settings, so only later days can test them.",
        "Forecast loss, over fine-tuning's",
        ".4f",
        "Loss on past regimes, over fine-tuning's",
        ".4f",
        "trade-off",
        440,
    )
    own = candidates[candidates["role"] != "reference"]
    marks = [
        ("candidates", own, Style(faded(BLUE, 0.65)), 9),
        ("current", where(own, role="current"), Style(ORANGE, symbol="square-open"), 15),
        ("best", where(own, best=True), Style(GREEN, symbol="circle-open"), 20),
    ]
    marks += [
        (name, rows, style_of(name), 12) for name, rows in where(candidates, role="reference").groupby("candidate")
    ]
    for name, rows, style, size in marks:
        chart.dots(rows.set_index("past_ratio")["forecast_ratio"], name, style, size, text=rows["candidate"].map(plain))
    return chart
