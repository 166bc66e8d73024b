import time
from unittest.mock import Mock

import pytest

import regimecl as rcl
from regimecl.cli.reader_flags import FLAGS
from regimecl.dashboard.options import LABELS, reworded
from regimecl.dashboard.tasks import Inputs
from regimecl.dashboard.workspace import Workspace
from regimecl.errors import SettingsError
from regimecl.evaluation.backtesting.run import load_run
from regimecl.io.shell import command_line
from regimecl.settings.data import option
from tests.dashboard.conftest import QUICK
from tests.dashboard.visits import answers, control, rerun, table, text, visit
from tests.markets import closes, long_prices


@pytest.fixture(autouse=True)
def forecasts(request, monkeypatch):
    """Each takes a process, so only the slow tests make one."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr("regimecl.dashboard.upload._forecast", lambda *_: None)


def uploaded(tmp_path, name, contents):
    workspace = Workspace([], tmp_path / "uploads", QUICK | {"challengers": ["ewma"]})
    app = visit(workspace, "New backtest")
    return workspace, rerun(app.file_uploader[0].set_value([(name, contents.encode(), "text/csv")]))


def ended(job):
    stages, deadline = set(), time.monotonic() + 600
    while job.is_alive() and time.monotonic() < deadline:
        stages.add(job.report["stage"])
        time.sleep(0.05)
    assert not job.is_alive()
    return stages


def test_an_upload_is_read_checked_and_described(tmp_path):
    _, app = uploaded(tmp_path, "desk.csv", closes().to_csv(sep=";", decimal=",", date_format="%d.%m.%Y"))
    assert answers(app)[1].startswith("Read 3 assets from 3 Jan 2005 to 31 Dec 2009")
    assert control(app.selectbox, "Read regimes from").options == ["SP500", "JPM", "KO"]


def test_a_refused_upload_cannot_be_backtested_until_a_repair_is_chosen(tmp_path):
    prices = closes()
    prices.iloc[300, 1] = -5
    _, app = uploaded(tmp_path, "desk.csv", prices.to_csv())
    assert answers(app)[1].endswith("JPM must be mended first.")
    assert f"{prices.index[300]:%Y-%m-%d}" in text(app)
    assert not app.button
    rerun(control(app.multiselect, "Repairs").select("drop"))
    assert answers(app)[1].startswith("Read 3 assets")
    assert control(app.button, "Start the backtest")


def test_the_advice_to_give_a_capital_can_be_followed_on_the_page(tmp_path):
    _, app = uploaded(tmp_path, "desk.csv", (closes().pct_change().dropna() * 1e6).to_csv())
    rerun(control(app.selectbox, "The file holds").select("pnl"))
    assert app.text[0].value.endswith("give “Capital of the P&L”") and not app.button
    control(app.text_input, "Capital of the P&L").set_value("1000000")
    rerun(control(app.text_input, "Since").set_value("2006"))
    assert answers(app)[1].startswith("Read 3 assets") and "Jan 2005" not in answers(app)[1]


def test_every_flag_of_the_reader_is_advised_as_a_control_of_the_page(tmp_path):
    _, app = uploaded(tmp_path, "desk.csv", (closes() - [0, 30, 0]).to_csv())
    labels = {each.label for each in (*app.selectbox, *app.multiselect, *app.text_input)}
    for name in FLAGS.keys() - {"implied", "events"}:  # those two are uploaded
        assert LABELS[name] in labels
        assert (
            reworded(f"{option(name)} or {option(name, command_line('x (y)'))}")
            == f"“{LABELS[name]}” or “x (y)” under “{LABELS[name]}”"
        )
    assert "“JPM” under “Levels”" in text(app) and "--" not in text(app)
    rerun(control(app.text_input, "Levels").set_value("JPM"))
    assert control(app.button, "Start the backtest")


def test_files_of_one_name_stay_apart_and_can_be_named(tmp_path):
    wide, app = closes(), visit(Workspace([], tmp_path), "New backtest")
    files = [("prices.csv", wide[name].rename("Close").to_csv().encode(), "text/csv") for name in ("JPM", "KO")]
    rerun(app.file_uploader[0].set_value(files))
    assert control(app.selectbox, "Read regimes from").options == ["prices 1", "prices 2"]
    rerun(control(app.text_input, "Name of file 2").set_value("Coca-Cola"))
    assert float(table(app, "Assets").loc["Coca-Cola", "Close"]) == pytest.approx(wide["KO"].iloc[-1], rel=1e-5)
    rerun(control(app.text_input, "Name of file 1").set_value("JPM.N"))
    assert "has a dot or a slash" in app.text[-1].value


def test_the_name_of_an_upload_is_never_taken_for_a_source(tmp_path):
    closes().to_csv(tmp_path / "private.csv")
    for name in ("sample", str(tmp_path / "private.csv")):
        assert answers(uploaded(tmp_path, name, "no prices here")[1])[1] == "No prices could be accepted."


@pytest.mark.slow
def test_an_upload_is_backtested_in_another_process_and_then_offered(tmp_path):
    workspace, app = uploaded(tmp_path, "../日経 desk.csv", closes().to_csv())
    control(app.selectbox, "Read regimes from").select("KO")
    rerun(control(app.button, "Start the backtest").click())
    job = workspace.backtests.latest
    assert answers(app)[0].endswith("is running.")
    assert "learning" in ended(job)
    assert job.report["error"] is None
    assert workspace.backtests.out.parent == tmp_path / "uploads"
    assert workspace.backtests.out.name.endswith("-日経-desk")
    assert workspace.backtests.out in workspace.folders().values()
    run = load_run(workspace.backtests.out)
    assert run.methods[1:] == ["finetune", "base"]
    assert (run.lead, run.challengers, run.settings.warmup_years) == ("KO", ["ewma"], 2)
    assert control(rerun(app).button, "Open the run")


@pytest.mark.slow
def test_an_upload_is_forecast_at_once_with_its_implied_volatility_and_calendar(tmp_path):
    wide = closes(["SP500"], "2007")
    implied = (100 * wide.pct_change().ewm(halflife=10).std() * 252**0.5).dropna().to_csv()
    files = {"implied": ("iv.csv", implied), "events": ("events.csv", "date,event\n2010-01-04,results\n")}
    app = visit(Workspace([], tmp_path / "uploads", QUICK), "New backtest")
    for place, (name, contents) in enumerate([("desk.csv", wide.to_csv()), *files.values()]):
        (tmp_path / name).write_text(contents)
        file = name, contents.encode(), "text/csv"
        rerun(app.file_uploader[place].set_value(file if place == 2 else [file]))
    ended(app.session_state["forecast"][1])
    rows = rcl.forecast(wide, config=QUICK, **{option: str(tmp_path / name) for option, (name, _) in files.items()})
    assert table(rerun(app), "Forecast as of 2009-12-31")["99% VaR"].iloc[0] == f"{rows['var_99'][0]:.2%}"


def test_a_file_that_is_too_short_is_refused_before_the_backtest_starts(tmp_path):
    _, app = uploaded(tmp_path, "short.csv", closes(until="2005").to_csv())
    assert "or lower “Years of warm-up”" in answers(app)[-1] and control(app.button, "Start the backtest").disabled
    rerun(control(app.number_input, "Years of warm-up").set_value(0.5))
    assert not control(app.button, "Start the backtest").disabled


def test_an_upload_that_a_restart_cut_off_is_named_until_it_is_dismissed(tmp_path, monkeypatch):
    monkeypatch.setattr("regimecl.dashboard.jobs.Job", lambda *_, mark: None)
    Workspace([], tmp_path).backtests.start("日経平均.csv", None)
    app = visit(Workspace([], tmp_path))
    assert "cut off" in app.error[0].value and app.text[0].value.endswith("-日経平均")
    assert not rerun(control(app.button, "Dismiss").click()).error


def test_a_failed_backtest_is_not_blamed_on_an_upload_that_has_gained_a_file(tmp_path, monkeypatch):
    failed = Mock(report={"error": "no luck"}, is_alive=lambda: False)
    monkeypatch.setattr("regimecl.dashboard.jobs.Job", lambda *_, mark: failed)
    _, app = uploaded(tmp_path, "desk.csv", closes(["KO"]).to_csv())
    assert rerun(control(app.button, "Start the backtest").click()).text[-1].value == "no luck"
    assert not rerun(app.file_uploader[0].upload("more.csv", closes(["JPM"]).to_csv().encode(), "text/csv")).error


def test_one_backtest_runs_at_a_time_and_can_be_cancelled(tmp_path):
    workspace, prices = Workspace([], tmp_path), long_prices(closes())
    job = workspace.backtests.start("a.csv", Inputs(prices, workspace.settings))
    try:
        with pytest.raises(SettingsError, match="another backtest is running"):
            workspace.backtests.start("b.csv", Inputs(prices, workspace.settings))
    finally:
        job.cancel()
    ended(job)
    assert job.report["error"] == "it was cancelled"
    assert not list(tmp_path.iterdir())
