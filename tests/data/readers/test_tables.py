"""Small tables that users write."""

import pandas as pd
import pytest

from regimecl import DataError
from regimecl.data.readers.tables import dates_of, numbers_of, read_table
from regimecl.settings.data import DataSettings

DATA = DataSettings()


@pytest.mark.parametrize(
    "text",
    [
        "asset,weight\nNA,0.25\n0005,-0.5\n",
        "Weights for June\n\nAsset;Weight \nNA;0,25\n\n0005;-0,5\n;\n",
        "Exported by,Risk\n\nASSET,WEIGHT,\nNA,25%,\n0005,-50%,\n",
        '\ufeffasset\tweight\r\n"NA"\t0.25\r\n0005\t(0.5)',
    ],
)
def test_weights_read_the_same_however_they_are_saved(tmp_path, text):
    (tmp_path / "w.csv").write_text(text, encoding="utf-8")
    table = read_table(tmp_path / "w.csv", DATA)
    assert list(table) == ["asset", "weight"]
    assert dict(zip(table["asset"], numbers_of(table["weight"], DATA), strict=True)) == {"NA": 0.25, "0005": -0.5}


def test_a_workbook_of_dates_with_an_open_end(tmp_path):
    ends = ["31.03.2009", None, None]
    frame = pd.DataFrame({"Name": ["a", "b", "c"], "Start": pd.to_datetime(["2008-09-15"] * 3), "End": ends})
    frame.to_excel(tmp_path / "r.xlsx", index=False)
    table = read_table(tmp_path / "r.xlsx", DATA)
    assert dates_of(table["start"], DATA).tolist() == [pd.Timestamp("2008-09-15")] * 3
    assert dates_of(table["end"], DATA).tolist() == [pd.Timestamp("2009-03-31"), pd.NaT, pd.NaT]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("asset,weight\nA,0.5\nB,half\n", "'half' in row 3 under 'weight' is not a number"),
        ("asset,weight\nA,0.5\nB,0,5\n", "row 3 has more fields"),
        ("asset,weight\nA,0,5\nB,0,5\n", "row 2 has more fields"),
        ("weight,Weight\n1,2\n", "two columns"),
        ("", "empty"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    (tmp_path / "w.csv").write_text(text)
    with pytest.raises(DataError, match=cause):
        numbers_of(read_table(tmp_path / "w.csv", DATA)["weight"], DATA)
