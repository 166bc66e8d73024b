import numpy as np
import pandas as pd

from regimecl.views.added.tuning import sections
from regimecl.views.html import write_page

HOSTILE = "<script>alert(1)</script>"


def tables(past=(0.9, 0.8, 0.95, 0.85, 1.0)):
    candidates = pd.DataFrame(
        {
            "candidate": ["a", "b", "c", HOSTILE, "finetune"],
            "role": ["swept", "swept", "current", "swept", "reference"],
            "best": [True, False, False, False, False],
            "forecast_ratio": [0.9, 0.95, 0.92, 0.97, 1.0],
            "past_ratio": past,
        }
    ).assign(method="si", score=1.0, score_error=0.01, average_forgetting=0.1, refused=0.0)
    return {"tuning_candidates": candidates, "tuning_verdict": pd.DataFrame({"finding": ["One.", "Two."]})}


def test_the_chart_marks_the_best_the_current_and_the_references():
    (section,) = sections(tables())
    points = {
        trace.name: list(zip(trace.x, np.round(trace.y.tolist(), 6), strict=True))
        for trace in section.blocks[1].figure.data
    }
    assert (section.answer, section.blocks[0].lines) == ("One.", ["Two."])
    assert (points["best"], points["current"], points["finetune"]) == ([(0.9, 0.9)], [(0.95, 0.92)], [(1, 1)])
    assert len(points["candidates"]) == 4


def test_without_past_regimes_there_is_only_the_table():
    assert [block.title for block in sections(tables(past=float("nan")))[0].blocks[1:] if block] == ["Candidates"]


def test_a_name_stays_text_in_the_report(tmp_path):
    write_page("Tuning", sections(tables()), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert HOSTILE not in page
    assert "&lt;script&gt;alert(1)" in page
