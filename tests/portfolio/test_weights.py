import numpy as np
import pandas as pd
import pytest

from regimecl.errors import DataError, SettingsError
from regimecl.portfolio.weights import read_weights

BOOK = {"JPM": 0.6, "KO": -0.25}


def written(tmp_path, text):
    path = tmp_path / "book.csv"
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "asset,weight\nJPM,0.6\nKO,-0.25\n",
        "Ticker;Weight\nJPM;60%\nKO;-25%\n",
        "asset;weight\nJPM;0,6\nKO;-0,25\nGE;0\n",
    ],
)
def test_files_give_weights_as_they_are(tmp_path, text):
    assert read_weights(written(tmp_path, text)).on("2020-01-02").to_dict() == pytest.approx(BOOK)


@pytest.mark.parametrize(
    "given",
    [
        BOOK,
        pd.Series(BOOK),
        pd.DataFrame({"asset": list(BOOK), "weight": list(BOOK.values())}),
        pd.DataFrame({"weight": BOOK}).rename_axis("asset"),
        pd.DataFrame([BOOK], index=pd.to_datetime(["2019-05-01"])),
    ],
)
def test_python_objects_give_the_same(given):
    holdings = read_weights(given)
    assert holdings.on("2020-01-02").to_dict() == BOOK
    assert holdings.capital_on("2020-01-02") is None


def test_positions_are_shares_of_the_capital_or_else_of_the_gross_value(tmp_path):
    path = written(tmp_path, "asset,position\nJPM,500\nKO,-200\nJPM,100\n")
    assert read_weights(path).on("2020").to_dict() == {"JPM": 0.75, "KO": -0.25}
    assert read_weights(path).capital_on("2020") == 800
    assert read_weights(path, capital=400).on("2020").to_dict() == {"JPM": 1.5, "KO": -0.5}


def test_each_date_gives_the_whole_book_from_its_close_on(tmp_path):
    text = "date,asset,weight\n2020-03-02,KO,1\n2020-01-02,JPM,0.5\n2020-01-02,GE,0.5\n"
    holdings = read_weights(written(tmp_path, text))
    days = np.array(["2020-01-01", "2020-01-02", "2020-03-01", "2020-03-02"], "datetime64[D]")
    assert holdings.assets == ["KO", "JPM", "GE"]
    assert holdings.daily(days).tolist() == [[0, 0, 0], [0, 0.5, 0.5], [0, 0.5, 0.5], [1, 0, 0]]
    assert holdings.until("2020-03-01").assets == ["JPM", "GE"]
    with pytest.raises(DataError, match="begin on 2020-01-02, after 2019-12-31"):
        holdings.on("2019-12-31")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("asset,shares\nJPM,10\n", "not numbers of shares"),
        ("asset,weight\n", "no rows"),
        ("asset,weight\nJPM,0.5\nGE,0.2\nKO,\n", "KO has no weight"),
        ("asset,weight\nJPM,0.5\nGE,0.2\n,0.1\n", "row 4 has no asset"),
        ("asset,weight\nJPM,0.5\nKO,half\n", "'half' in row 3"),
        ("asset,weight\nJPM,0.5\nJPM,0.5\n", "JPM has two weights"),
        ("asset,weight\nJPM,0\n", "every weight is zero"),
        ("asset,weight\nJPM,60\nKO,40\n", "write 25% or 0.25"),
        ("date,asset,weight\n2020-01-02,GE,1\n2020-01-03,GE,1\n,KO,1\n", "KO has no date"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, cause):
    with pytest.raises(DataError, match=rf"book\.csv: .*{cause}"):
        read_weights(written(tmp_path, text))


def test_other_faults_are_named():
    with pytest.raises(DataError, match="KO has no weight"):
        read_weights({"JPM": 1.0, "KO": np.inf})
    with pytest.raises(SettingsError, match="not list"):
        read_weights([0.5, 0.5])
    with pytest.raises(DataError, match=r"'jpm', 'XYZ'.*did you mean 'JPM'"):
        read_weights({"KO": 0.2, "jpm": 0.5, "XYZ": 0.1}).require(["JPM", "KO"])
