import csv
import io

import pandas as pd
import pytest

from regimecl import SettingsError
from regimecl.io.spreadsheet import csv_bytes, escaped, unescaped
from regimecl.io.tables import write_table


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", " =1", "'=1", "\n=1"])
def test_a_formula_stays_text_in_cells_and_headers(text, dtype):
    frame = pd.DataFrame({text: pd.Series([text, None], dtype=dtype), "loss": [-0.1, 1 / 3]})
    rows = list(csv.reader(io.StringIO(csv_bytes(frame).decode(), newline="")))
    assert rows == [[f"'{text}", "loss"], [f"'{text}", "-0.1"], ["", "0.3333333333333333"]]
    assert unescaped(escaped(text)) == frame.iloc[0, 0] == text


def test_a_carriage_return_cannot_start_a_row():
    assert csv_bytes(pd.DataFrame({"asset": ["a\r=1"]})) == b'asset\n"a\n=1"\n'


def test_dates_are_iso_and_other_text_is_untouched():
    frame = pd.DataFrame({"date": pd.to_datetime(["2008-09-15", None]), "asset": ["^GSPC", "'t Hooft"]})
    assert csv_bytes(frame) == b"date,asset\n2008-09-15,^GSPC\n,'t Hooft\n"


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "new" / "x.csv"
    write_table(pd.DataFrame({"a": [1]}), path)

    def fill_the_disk(self, contents):
        self.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", fill_the_disk)
    with pytest.raises(SettingsError, match=r"cannot write .*No space left"):
        write_table(pd.DataFrame({"a": [2]}), path)
    assert [entry.read_text() for entry in path.parent.iterdir()] == ["a\n1\n"]


def test_a_folder_is_not_a_place_for_a_file(tmp_path):
    with pytest.raises(SettingsError, match="cannot write"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path)
