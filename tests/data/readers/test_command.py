"""`regimecl prices`."""

import pandas as pd

from regimecl.data.readers.sources import read_prices
from tests.data.histories import bars

HISTORY = bars()


def test_what_it_writes_reads_back_equal(cli, tmp_path):
    names = ["=1+1", "'=quoted", "-x", "@a", "NA", "0005", 'a,"b";c', "Société [b]", "2008-06-02", "close", "1.50"]
    pd.concat(dict.fromkeys(names, HISTORY / 3), names=["asset"]).to_parquet(tmp_path / "in.parquet")
    result = cli("prices", tmp_path / "in.parquet", "--out", tmp_path / "out.csv")
    assert result.code == 0
    assert "Société [b]" in result.out
    assert (tmp_path / "out.csv").read_text().startswith("date,asset,open,high,low,close,market\n2008-06-02,'=1+1,")
    again = read_prices(tmp_path / "out.csv")
    pd.testing.assert_frame_equal(again, read_prices(tmp_path / "in.parquet"), check_exact=True)
    assert again["asset"].unique().tolist() == again["market"].unique().tolist() == names


def test_a_refusal_exits_3_and_writes_nothing_until_a_repair_is_chosen(cli, tmp_path):
    source, out, config = tmp_path / "oil.csv", tmp_path / "out.csv", tmp_path / "settings.toml"
    HISTORY.assign(close=HISTORY["close"].mask(HISTORY.index == "2008-07-01", -1)).to_csv(source)
    refused = cli("prices", source, "--out", out)
    assert (refused.code, out.exists()) == (3, False)
    assert "oil, 2008-07-01" in refused.err
    config.write_text('[data]\nrepair = ["drop"]\n')
    for way in (["--repair", "drop"], ["--config", config]):
        repaired = cli("prices", source, "--out", out, *way)
        assert (repaired.code, len(pd.read_csv(out))) == (0, 79)
        assert "repaired: oil, 2008-07-01" in repaired.err
        assert "closes from 'close'" in repaired.out


def test_wrong_calls_exit_2_and_leave_the_source_alone(cli, tmp_path):
    HISTORY.to_csv(tmp_path / "x.csv")
    for flags in (
        ["--out", tmp_path / "x.csv"],
        ["--repair", "everything"],
        ["--timezone", "Mars"],
        ["--encoding", "hex"],
    ):
        assert cli("prices", tmp_path, *flags).code == 2
    assert (tmp_path / "x.csv").read_text() == HISTORY.to_csv()
