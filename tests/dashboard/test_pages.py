import shutil
from pathlib import Path

import pandas as pd
import pytest

import regimecl as rcl
from regimecl.dashboard.pages import titles_of
from regimecl.dashboard.results import Results
from regimecl.evaluation.backtesting.run import load_run
from regimecl.evaluation.backtesting.run_folder import add_extras
from regimecl.store.store import Store
from regimecl.views.store.versions import versions_table
from tests.dashboard.conftest import IMAGE_TAG, MARKDOWN_IMAGE
from tests.dashboard.visits import answers, control, figures, headlines, markup, rerun, table, text, visit
from tests.house import BRIEF, WIDE, house_table


def last_forecast(forecasts, model, asset, horizon):
    return forecasts.query("model == @model and asset == @asset and horizon == @horizon").iloc[-1]


def assert_names_stay_text(app):
    assert IMAGE_TAG in text(app)
    assert IMAGE_TAG not in markup(app) + str(figures(app))
    reading_markdown = [*app.markdown, *app.caption, *app.title, *app.header, *app.subheader, *app.error, *app.metric]
    labelled = [*app.selectbox, *app.multiselect, *app.toggle, *app.button, *app.expander]
    shown = str([element.value for element in reading_markdown] + [element.label for element in labelled])
    assert IMAGE_TAG not in shown
    assert MARKDOWN_IMAGE not in shown


def test_today_shows_the_last_forecast_beside_garch_and_says_that_it_is_stale(run_folder):
    forecasts, app = load_run(run_folder).forecasts, visit(run_folder, "Today")
    own = last_forecast(forecasts, "si+agem", "SP500", 1)
    assert answers(app)[0].startswith(
        f"On 30 Sep 2009, the backtest's last day, SP500's 1-day 99% VaR is {own['var_99']:.2%}"
    )
    assert "Stale: this backtest ended" in text(app)
    assert "rcl-headlines rcl-stale" in markup(app)

    control(app.selectbox, "Asset").select(IMAGE_TAG)
    rerun(control(app.selectbox, "Horizon").set_value(10))
    own, rival = (last_forecast(forecasts, model, IMAGE_TAG, 10) for model in ("si+agem", "gjr-fhs"))
    assert f"{IMAGE_TAG}'s 10-day 99% VaR is {own['var_99']:.2%}" in answers(app)[0]
    assert f"gjr-fhs {rival['es_975']:.2%}" in text(app)
    assert_names_stay_text(app)


def test_regimes_follows_the_chosen_challenger_asset_and_regime(run_folder):
    run, app = load_run(run_folder), visit(run_folder, "Regimes")
    assert answers(app)[0] == answers(visit(run_folder, "Forgetting"))[0]
    control(app.selectbox, "Against").set_value("ewma")
    control(app.selectbox, "Asset").select(IMAGE_TAG)
    control(app.toggle, "Errors of this asset alone").set_value(True)
    errors = run.for_asset(IMAGE_TAG).by_regime("ewma").query("model == 'si+agem'").dropna(subset="qlike_10d")
    rerun(control(app.selectbox, "Regime").set_value(errors["regime"].iloc[0]))
    assert answers(app)[1].startswith(f"In this {errors['state'].iloc[0]} regime {IMAGE_TAG}'s")
    assert answers(app)[2].startswith(f"On {IMAGE_TAG}, protected net (si+agem)")
    assert f"(ewma) in {(errors['qlike_10d_ratio'] < 1).sum()} of {len(errors)} regimes" in answers(app)[2]
    assert "Regimes are read from SP500" in text(app)
    assert_names_stay_text(app)


def test_forgetting_opens_with_2008_without_protection_and_follows_the_chosen_methods(run_folder):
    run, app = load_run(run_folder), visit(run_folder, "Forgetting")
    now = run.crisis_losses.query("crisis == 'gfc-2008'").groupby("model")["loss"].last()
    assert headlines(app)["gfc-2008 without protection"][0] == f"{now['finetune'] / now['si+agem'] - 1:+z.1%}"
    crises, matrix, _ = figures(app)
    assert [trace["name"] for trace in crises["data"]] == ["protected net (si+agem)", "unprotected net (finetune)"]
    assert [trace["coloraxis"] for trace in matrix["data"]] == ["coloraxis"] * 2
    rerun(control(app.multiselect, "Methods").set_value(["finetune"]))
    assert not any("si+agem" in answer for answer in answers(app))
    assert f"{abs(run.forgetting().loc['finetune', 'average_forgetting']):.1%}" in answers(app)[1]
    assert len(figures(app)[1]["data"]) == 1


def test_days_like_today_are_the_librarys_for_a_run_and_a_store(run_folder, store_folder):
    for folder, source in ((run_folder, load_run(run_folder)), (store_folder, Store(store_folder))):
        days, app = source.days_like_today(), visit(folder, "Days like today")
        shown = table(app, "The nearest day of each of the nearest regimes, and of each crisis in memory")
        assert list(shown["Date"]) == list(days["date"].dt.strftime("%F"))
        assert shown["Then: move"].iloc[1] == f"{days['next_return'][1]:.2%}"
        assert shown["Crisis"].iloc[-1] == days["crisis"].iloc[-1]
        assert "not a forecast" in text(app)


def test_crisis_memory_counts_what_is_held_and_what_the_gate_ruled(run_folder):
    run, app = load_run(run_folder), visit(run_folder, "Crisis memory")
    pinned = len(run.memory.query("model == 'si+agem' and role == 'pinned'").drop_duplicates(["asset", "date"]))
    gated = run.updates.query("model == 'si+agem' and gate != 'none'")
    assert pinned and len(gated)
    of_base = run.base_memory.query("model == 'si+agem' and role == 'pinned'")["rows"].sum()
    assert headlines(app)["Pinned"][:2] == (
        f"{pinned + of_base:,}",
        f"{pinned:,} asset-days of yours\n{of_base:,} rows of the base's",
    )
    assert answers(app)[0].endswith(f"refused {(gated['gate'] == 'refused').sum()} of {len(gated)} updates.")
    assert control(app.selectbox, "Method").options == ["protected net (si+agem)"]
    rerun(app.toggle[-1].set_value(True))
    assert len(app.dataframe[0].value) == (run.updates["model"] == "si+agem").sum()


def test_crisis_memory_draws_the_days_held_on_the_price_and_lists_the_bases_apart(run_folder):
    run, app = load_run(run_folder), visit(run_folder, "Crisis memory", {"asset": IMAGE_TAG})
    held = run.memory.query("model == 'si+agem' and asset == @IMAGE_TAG")
    held = held.sort_values(
        "role", key=lambda roles: roles.map(["pinned", "held-out", "ordinary"].index)
    ).drop_duplicates("date")
    marks = {trace["name"]: set(trace["x"]) for trace in figures(app)[0]["data"][1:]}
    assert marks == {role: set(days.dt.strftime("%F")) for role, days in held.groupby("role")["date"]}
    of_base, own = table(app, "The base's crises"), table(app, "The crises of your prices")
    assert "crisis-1987-10-19" in of_base.index and "crisis-1987-10-19" not in own.index
    assert int(of_base.loc["crisis-1987-10-19", "Pinned"]) > 0 and run.memory["asset"].notna().all()
    assert_names_stay_text(app)


def test_an_asset_has_its_history_its_term_structure_and_why_its_var_moved(run_folder):
    run, app = load_run(run_folder), visit(run_folder, "Asset", {"asset": IMAGE_TAG, "horizon": "10"})
    change = run.changes().query("model == 'si+agem' and asset == @IMAGE_TAG and horizon == 10").iloc[0]
    assert f"VaR at {change['var_99']:.2%}, from {change['previous_var_99']:.2%} on 29 Sep 2009" in answers(app)[0]
    why, history = figures(app)
    *parts, total = why["data"][0]["x"]
    assert total == pytest.approx(change["var_99"] - change["previous_var_99"])
    assert parts[0] / total == pytest.approx(change["own"] / change["change"])
    assert {trace["name"]: len(trace["x"]) for trace in history["data"]} == dict.fromkeys(
        ("97.5% ES", "99% VaR of a rise", "99% VaR"), len(run.outcomes("si+agem", IMAGE_TAG, 10))
    )
    expected = [f"{last_forecast(run.forecasts, 'si+agem', IMAGE_TAG, days)['es_975']:.2%}" for days in (1, 10)]
    assert list(table(app, "Term structure")["97.5% ES"]) == expected
    assert_names_stay_text(app)
    assert "was not recorded for ewma" in text(rerun(control(app.selectbox, "Model").set_value("ewma")))


def test_validation_opens_with_the_verdict_and_tests_any_model_on_any_asset(run_folder):
    run, app = load_run(run_folder), visit(run_folder, "Validation")
    assert answers(app)[0] == run.verdict().splitlines()[0]
    control(app.selectbox, "Asset").select(MARKDOWN_IMAGE)
    rerun(control(app.selectbox, "Model").set_value("ewma"))
    row = run.summary(by_asset=True).loc["ewma", MARKDOWN_IMAGE]
    assert f"ewma's 1-day 99% VaR was breached on {row['breaches_99']} of {row['days']} days" in answers(app)[1]
    assert len(figures(app)[0]["data"][-1]["x"]) == row["breaches_99"]
    assert_names_stay_text(rerun(control(app.selectbox, "Asset").select(IMAGE_TAG)))


def test_a_store_whose_night_failed_shows_its_old_forecast_as_stale_with_the_reason(store_folder):
    store, app = Store(store_folder), visit(store_folder, "Today")
    var = last_forecast(store.forecast(), store.settings.methods[0], "SP500", 1)["var_99"]
    assert answers(app)[0].startswith(
        f"The last night failed; as of 4 Aug 2009, which is stale, SP500's 1-day 99% VaR is {var:.2%}"
    )
    assert store.status()["reason"] in text(app)
    assert "rcl-headlines rcl-stale" in markup(app)


def test_a_store_lists_its_versions_and_nights(store_folder):
    store, app = Store(store_folder), visit(store_folder, "Versions and nights")
    version = store.status()["version"]
    assert answers(app) == [f"The last night failed, version {version} serves, and 1 of 3 recorded nights failed."]
    assert store.versions()["weights_hash"].iloc[-1] in text(app) + "".join(
        each.value.to_csv() for each in app.dataframe
    )
    assert list(versions_table(store.versions()).frame)[-3:] == ["data_hash", "settings_hash", "weights_hash"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("title", "expected"),
    [("Regimes", "(gjr-fhs) in"), ("Crisis memory", "training steps"), ("Validation", "were backfilled")],
)
def test_a_store_has_the_titles_of_a_run(store_folder, title, expected):
    assert expected in text(visit(store_folder, title))


def test_further_results_get_a_page_once_they_are_added(run_folder, tmp_path):
    folder = shutil.copytree(run_folder, tmp_path / "run")
    meetings = pd.DataFrame({"desk": IMAGE_TAG, "model": ["fedcurv", "fedavg"], "date": pd.Timestamp("2009")})
    add_extras(folder, {"federation_meetings": meetings.assign(rows=9, bytes_down=[3000, 1000], bytes_up=1000)})
    app = visit(folder, "Federation")
    assert "4 kB" in answers(app)[0]
    assert_names_stay_text(app)


def test_each_folder_offers_only_pages_that_it_can_fill(run_folder, store_folder):
    shared = {"Today", "Asset", "Book", "Days like today", "Regimes", "Forgetting", "Crisis memory", "Validation"}
    assert set(titles_of(Results(run_folder))) == shared
    assert set(titles_of(Results(store_folder))) == {*shared, "Versions and nights"}


@pytest.mark.slow
def test_a_table_of_var_alone_has_pages_for_what_it_gives(tmp_path):
    rcl.validate(house_table().query("asset != 'SP500' and date < '2008-12'"), WIDE, config=BRIEF).save(
        tmp_path / "run"
    )
    apps = {title: visit(tmp_path / "run", title) for title in titles_of(Results(tmp_path / "run"))}
    assert list(apps) == ["Today", "Asset", "Days like today", "Regimes", "Validation"]
    assert answers(apps["Today"])[0].startswith("On 28 Nov 2008") and "the regime is crisis" in text(apps["Today"])
    assert "volatility" not in text(apps["Today"]) and control(apps["Regimes"].selectbox, "Loss").options == ["Pinball"]
    assert "Basel traffic light" in text(apps["Validation"]) and "PIT histogram" not in text(apps["Validation"])


@pytest.mark.slow
def test_a_challenger_that_lacks_a_loss_is_not_compared_on_it(tmp_path):
    run = rcl.backtest(WIDE, "base", challengers=["ewma", house_table("vol")], config=BRIEF)
    run.save(tmp_path / "run")
    regimes, validation = (visit(tmp_path / "run", title) for title in ("Regimes", "Validation"))
    assert "cannot be compared with house" in text(rerun(control(regimes.selectbox, "Against").set_value("house")))
    control(validation.selectbox, "Against").set_value("house")
    rerun(control(validation.selectbox, "Model").set_value("house"))
    assert "scored by its losses alone" in text(validation) and "Basel traffic light" not in text(validation)
    assert "Cumulative loss difference" not in text(validation)


def test_a_store_shows_whether_the_version_that_serves_still_knows_2008(store_folder):
    status, app = Store(store_folder).status(), visit(store_folder, "Forgetting")
    loss = status["crisis_losses"]["gfc-2008"]
    assert f"version {status['version']}, which serves" in answers(app)[0]
    assert table(app, "Every pinned crisis").loc["gfc-2008"].tolist() == [
        f"{loss['now'] / loss['at_pinning'] - 1:+z.1%}",
        f"{loss['now']:.3f}",
        f"{loss['at_pinning']:.3f}",
        "your prices",
    ]
    assert "The forgetting matrix" in text(app)


@pytest.mark.slow
def test_a_store_of_release_1_shows_its_breaches_and_does_not_pass_for_one_that_forgets_nothing(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "1.0.0" / "wider" / "store", tmp_path / "store")
    apps = {title: visit(folder, title) for title in ("Today", "Forgetting")}
    assert "has not been scored on any crisis" in answers(apps["Forgetting"])[0]
    assert "Assets in breach since" in text(apps["Today"])


@pytest.mark.slow
def test_a_level_is_validated_on_its_rises_too(desk_folder):
    rows = Store(desk_folder).ledger(model="si+agem+replay", asset="RATE", horizon=1)
    app = visit(desk_folder, "Validation", {"asset": "RATE"})
    assert f"Rises breached on {rows['breach_up'].mean():.2%} of days" in answers(app)[1]
    assert control(app.toggle, f"Show {rows['breach'].sum() + rows['breach_up'].sum()} rows")
