"""A sweep: the trade-off between adapting and remembering."""

from collections.abc import Mapping

import pandas as pd

from regimecl.views.blocks import Chart, Notes, ReportSection, Table
from regimecl.views.charts import theme
from regimecl.views.glossary import explained

_SCORES = {
    "score": "Score",
    "score_error": "Standard error",
    "forecast_ratio": "Forecast loss",
    "past_ratio": "Loss on past regimes",
}


def sections(extras: Mapping[str, pd.DataFrame]) -> list[ReportSection]:
    candidates = extras["tuning_candidates"]
    charts = [trade_off(candidates)] if candidates["past_ratio"].notna().any() else []
    answer, *findings = extras["tuning_verdict"]["finding"]
    terms = explained("QLIKE", "forgetting", "the gate")
    return [
        ReportSection(
            "Adapting against remembering", answer, [Notes(findings), *charts, candidate_table(candidates)], terms
        )
    ]


def candidate_table(candidates: pd.DataFrame) -> Table:
    note = "Means over the seeds. Losses are QLIKE over fine-tuning's; the score blends the two, and lower is better."
    shown = candidates[["candidate", "role", *_SCORES, "average_forgetting", "refused"]]
    return Table("Candidates", shown, dict.fromkeys(_SCORES, ".4f"), note, headings=_SCORES)


def frontier(candidates: pd.DataFrame) -> pd.DataFrame:
    """The candidates that no other beats on both losses, from the best at adapting to the best at remembering."""
    ordered = candidates.dropna(subset=["forecast_ratio", "past_ratio"]).sort_values(["forecast_ratio", "past_ratio"])
    return ordered[ordered["past_ratio"] == ordered["past_ratio"].cummin()]


def trade_off(candidates: pd.DataFrame) -> Chart:
    figure = theme.styled(
        x="Loss on past regimes, over fine-tuning's", y="Forecast loss, over fine-tuning's", height=440
    )

    def add(rows: pd.DataFrame, name: str, mode: str = "markers", **look: object) -> None:
        figure.add_scatter(
            x=rows["past_ratio"],
            y=rows["forecast_ratio"],
            text=[theme.plain(candidate) for candidate in rows["candidate"]],
            hovertemplate="%{text}<br>past regimes %{x:.4f}<br>forecasts %{y:.4f}<extra></extra>",
            name=theme.plain(name),
            mode=mode,
            **look,
        )

    is_reference = candidates["role"] == "reference"
    own = candidates[~is_reference]
    add(frontier(own), "frontier", "lines", line={"color": theme.GREY, "dash": "dot", "width": 1.4})
    add(own, "candidates", marker={"color": theme.faded(theme.BLUE, 0.65), "size": 9})
    add(own[own["role"] == "current"], "current", marker={"color": theme.ORANGE, "symbol": "square-open", "size": 15})
    add(own[own["best"]], "best", marker={"color": theme.GREEN, "symbol": "circle-open", "size": 20, "line_width": 2})
    for name, rows in candidates[is_reference].groupby("candidate", sort=False):
        add(rows, name, marker=theme.marker_of(name, 12))
    note = (
        "Lower is better at adapting, and further left is better at remembering. Forecasts are walk-forward; the loss "
        "on past regimes is hindsight. Both chose the settings, so only later days can test them."
    )
    return Chart("Each candidate's two losses", figure, note, name="trade-off")
