import pandas as pd
import pytest

import regimecl as rcl
from tests.dashboard.conftest import IMAGE_TAG, POSITIONS
from tests.dashboard.visits import answers, control, figures, headlines, markup, rerun, table, text, visit


def with_positions(folder, contents, name="desk.csv"):
    app = visit(folder, "Book")
    return rerun(app.file_uploader[0].set_value([(name, contents.encode(), "text/csv")]))


@pytest.mark.slow
def test_uploaded_positions_have_the_librarys_figures_at_each_horizon_and_after_a_trade(desk_folder, tmp_path):
    (file := tmp_path / "desk.csv").write_text(POSITIONS.replace("900000", "500000"))
    app = with_positions(desk_folder, file.read_text())
    risks = {days: rcl.portfolio_risk(rcl.Store(desk_folder), file, horizon=days) for days in (1, 10)}
    desks, positions = table(app, "By desk, at each horizon"), table(app, "By position, at each horizon")
    for days, risk in risks.items():
        assert desks.loc["The whole book", f"{days}-day 99% VaR"] == f"{1e6 * risk.figures['var_99']:,.0f}"
        assert desks.loc[IMAGE_TAG, f"{days}-day 97.5% ES"] == f"{1e6 * risk.desks.loc[IMAGE_TAG, 'es_975']:,.0f}"
        assert list(positions[f"{days}-day 99% VaR"]) == [f"{1e6 * part:,.0f}" for part in risk.positions["var_99"]]
    assert figures(app)[0]["data"][0]["x"][:-1] == pytest.approx(
        [1e6 * part for part in risks[1].change["parts"].values()]
    )
    assert headlines(app)["ES in gfc-2008"][0] == risks[1].amount(risks[1].stressed["es_975"][0])
    assert risks[1].verdict() in text(app)
    assert IMAGE_TAG not in markup(app)

    control(app.selectbox, "Horizon").set_value(10)
    control(app.selectbox, "What if we trade").select("SP500")
    control(app.text_input, "What if markets move").set_value("SP500 -10%")
    rerun(control(app.text_input, "Amount").set_value("-200,000"))
    after = risks[10].what_if(pd.DataFrame({"asset": ["SP500"], "position": [-200_000]}))
    var = risks[10].figures["var_99"]
    assert answers(app)[0].endswith(f"its 10-day 99% VaR is {risks[10].amount(var)}, or {var:.2%} of capital.")
    shown = {label: value for label, (value, *_) in headlines(app).items()}
    assert shown["Net value of selling 200,000 of SP500"] == "-200,000"
    assert shown["10-day 99% VaR after that"] == risks[10].amount(after["var_99"])
    assert shown["Fall in the 10-day VaR"] == risks[10].amount(-after["incremental_var_99"])
    assert shown["Loss on SP500 -10%, the other assets staying put"] == "50,000"

    rerun(app.file_uploader[1].set_value([("trades.csv", b"asset,position\nJPM,5000\n", "text/csv")]))
    assert {"Net value of selling 200,000 of SP500", "Net value of the trades of trades.csv"} <= set(headlines(app))


@pytest.mark.slow
def test_a_store_shows_its_own_book_and_a_refused_shock_leaves_that_standing(desk_folder):
    app, published = visit(desk_folder, "Book"), rcl.Store(desk_folder).book()
    assert "as it was last published" in answers(app)[0]
    assert headlines(app)["99% VaR"][0] == published.amount(published.figures["var_99"])
    rerun(control(app.text_input, "What if markets move").set_value("GOLD -10%"))
    assert published.verdict() == rcl.portfolio_risk(rcl.Store(desk_folder)).verdict() in text(app)
    assert "GOLD" in app.text[0].value
    assert headlines(app)["99% VaR"][0] == published.amount(published.figures["var_99"])


def test_a_refusal_names_the_upload_and_a_control_that_mends_it(run_folder):
    app = with_positions(run_folder, "asset,weight,position\nSP500,0.5,\n![a](b),,250000\n", name="../mixed.csv")
    assert app.text[0].value == "_._mixed.csv: some rows are weights and others are not; give “Capital” to join them"
    assert "write it like 10,000,000" in rerun(control(app.text_input, "Capital").set_value("1,5")).text[0].value
    rerun(control(app.text_input, "Capital").set_value("1,000,000"))
    assert answers(app)[0].startswith("These are the positions of ../mixed.csv. As of 30 Sep 2009")
    assert "--" not in text(app)


@pytest.mark.slow
def test_the_stores_own_positions_are_valued_again_when_their_file_is_replaced(desk, tmp_path):
    (file := tmp_path / "own.csv").write_text("asset,position\nSP500,500000\n")
    desk.retrain(until="2009-08-09", config={"portfolio": {"weights": str(file)}})
    app, label = visit(desk.path, "Book"), "Loss on SP500 -10%, the other assets staying put"
    rerun(control(app.text_input, "What if markets move").set_value("SP500 -10%"))
    assert headlines(app)[label][0] == "50,000"
    file.write_text("asset,position\nSP500,800000\n")
    assert headlines(rerun(app))[label][0] == "80,000"


def test_a_book_opens_with_its_limits_in_money_and_shows_its_record_options_and_greeks(options_folder):
    book, app = rcl.Store(options_folder).book(), visit(options_folder, "Book")
    limit = book.limits.set_index("name").loc["Options"]
    label, (value, detail, _) = next(iter(headlines(app).items()))
    assert (label, value) == ("Limit of Options", f"{limit['use']:.0%} used")
    assert detail.startswith(f"USD {limit['var_99']:,.0f} of {limit['var_limit']:,.0f}")
    for page in (app, visit(options_folder, "Today")):
        assert answers(page)[0].endswith("The VaR limit of Options is exceeded.")
    assert len(figures(app)[0]["data"][0]["x"]) == book.record["desk"].isna().sum() == 3
    assert table(app, "Greeks by underlying").loc["Options", "Vega"] == f"{book.greeks['vega'].iloc[-1]:,.0f}"
