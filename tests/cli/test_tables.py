"""A printed table keeps its numbers and words whole, however narrow the screen."""

import pandas as pd
import pytest

from regimecl.cli import output
from regimecl.views.blocks import Table


@pytest.fixture
def printed(capsys, monkeypatch):
    def show(frame, formats, width=80):
        monkeypatch.setattr(output.stdout, "_width", width)
        output.print_tables(Table("", pd.DataFrame(frame), headings={name: name for name in frame}, formats=formats))
        return capsys.readouterr().out

    return show


@pytest.mark.parametrize("width", [20, 40, 80])
def test_no_number_or_word_is_broken(printed, width):
    frame = {"model": ["si+agem+replay"], "retraining": [0.25], "in currency": [-1_234_567_890.0], "steadiness": [None]}
    words = printed(frame, {"retraining": "+.1%", "in currency": ",.0f"}, width).split()
    assert {"si+agem+replay", "retraining", "+25.0%", "currency", "-1,234,567,890", "steadiness", "-"} <= set(words)


def test_columns_that_do_not_fit_follow_beside_the_names(printed):
    lines = printed({"asset": ["KO"]} | {f"figure_{number}": [number / 1] for number in range(12)}, {}).splitlines()
    rows = [line.split() for line in lines if "KO" in line]
    assert max(map(len, lines)) <= 80 and len(rows) == 2
    assert [cell for row in rows for cell in row[1:]] == [f"{number:.3f}" for number in range(12)]


def test_a_very_long_name_is_folded_to_fit(printed):
    text = printed({"asset": ["x" * 200], "vol": [0.01]}, {})
    assert text.count("x") == 200 and max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize(("spec", "shown"), [("+.1%", "+0.0%"), (",.0f", "0"), (None, "0.000")])
def test_what_rounds_to_zero_has_no_minus(printed, spec, shown):
    assert printed({"change": [-1e-6]}, {"change": spec}).split()[-1] == shown
