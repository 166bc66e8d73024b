import numpy as np

from tests.evaluation.backtesting.simulated import simulated_run

ALL = "1-day volatility, 10-day volatility and VaR/ES"


def test_a_clear_win():
    lines = (
        simulated_run({"si+agem": 1, "finetune": 1.1, "gjr-fhs": 1.3, "har": 1.4, "ewma": 0.7}).verdict().splitlines()
    )
    assert lines[:2] == [f"si+agem beats gjr-fhs on {ALL}.", "It beats har and ewma on all three."]
    assert lines.pop(2).startswith("Of 3 assets, it is ahead of gjr-fhs on 3 in 1-day volatility (median ratio 0.9")
    assert lines[2] == "Its error in 10-day volatility against gjr-fhs's is 42% lower in 2008."
    assert lines[3].startswith("On days known to be stormy, its 10-day error is 39% lower than gjr-fhs's")
    assert lines[3].endswith("lower in 1 of 1 crisis regime.")
    assert "0.83% of 4,437 forecasts. Assets passing: Kupiec 3/3" in lines[4]
    assert lines[4].endswith("No test fails beyond chance.")
    assert lines[5].startswith("The 99% VaR's mean daily move, and its peak over its trough: si+agem 0.4% and 2.7; ")
    assert lines[6].endswith("is 3.0% above its best, and finetune's 30.0% above.")


def test_a_loss_is_called_a_loss():
    verdict = simulated_run({"si+agem": 0.6, "joint": 1, "gjr-fhs": 1.02}).verdict()
    assert verdict.startswith(f"si+agem does not beat gjr-fhs: it is worse on {ALL}.")
    assert "It does not beat joint (the net trained on all history): it is worse on all three." in verdict
    assert "outside the 90% confidence set for all three" in verdict
    assert "higher in 2008" in verdict
    assert "It fails Kupiec, Christoffersen, ES Z1, ES Z2, PIT and 10-day coverage" in verdict
    assert "traffic light is red for A, B and C" in verdict


def test_a_better_method_is_named():
    verdict = simulated_run({"si+agem": 1.15, "ewc": 1.2, "frozen": 1, "gjr-fhs": 1.3}).verdict()
    assert verdict.splitlines()[1] == "It is worse than frozen on at least one loss."


def test_a_lower_loss_that_could_be_chance_is_no_win():
    run = simulated_run({"si+agem": 1, "gjr-fhs": 1.02})
    assert run.summary().loc["si+agem", "qlike_10d_ratio"] < 1
    assert run.verdict().startswith(f"si+agem does not beat gjr-fhs: it shows no significant difference on {ALL}.")


def test_a_split_result_gives_both_sides():
    def thin_tails(forecasts):
        forecasts.loc[forecasts["model"] == "si+agem", ["var_99", "var_975", "es_975"]] *= 0.5
        return forecasts

    verdict = simulated_run({"si+agem": 1, "gjr-fhs": 1.3}, edit=thin_tails).verdict()
    assert "beats gjr-fhs on 1-day volatility and 10-day volatility, but it is worse on VaR/ES." in verdict


def test_one_badly_failing_asset_is_not_put_down_to_chance():
    def spoil_one(forecasts):
        return forecasts.assign(var_99=forecasts["var_99"] * np.where(forecasts["asset"] == "C", 0.6, 1))

    assert "It fails Kupiec" in simulated_run({"si+agem": 1}, edit=spoil_one).verdict()


def test_without_a_challenger_nothing_is_claimed():
    run = simulated_run({"si+agem": 1}, assets=["A"], notices=["a fit\nfailed"])
    lines = run.verdict().splitlines()
    assert lines[0] == "No challenger was run, so this run does not show whether si+agem beats GARCH."
    assert "It passes Kupiec" in lines[1]
    assert lines[-1] == "Notice: a fit failed"
    assert run.summary()["qlike_1d_ratio"].isna().all()


def test_without_garch_the_first_challenger_is_the_reference():
    run = simulated_run({"si+agem": 1, "har": 1.3})
    assert run.verdict().startswith("si+agem beats har")
    assert set(run.summary()["against"]) == {"har"}


def test_a_few_days_prove_nothing():
    verdict = simulated_run(days=26).verdict()
    assert verdict.startswith("si+agem cannot be compared with gjr-fhs: 5 days are too few for a test.")
    assert "With only 5 days" in verdict


def test_a_win_on_tuned_days_only_is_not_the_answer():
    def worse_later(forecasts):
        later = (forecasts["model"] == "si+agem") & (forecasts["date"] > "2009-12-31")
        forecasts.loc[later, ["vol", "var_99", "var_975", "es_975"]] *= 1.5
        return forecasts

    run = simulated_run({"si+agem": 1, "gjr-fhs": 1.3}, edit=worse_later, config={"tuned_until": "2009"})
    lines = run.verdict().splitlines()
    assert lines[0].startswith("On the days after tuning, si+agem does not beat gjr-fhs: it is worse on 1-day")
    assert "ahead of gjr-fhs on 0 in 1-day volatility" in lines[1]
    assert lines[2].startswith(
        "1,284 of the 1,479 days are in-sample: the settings were tuned on data up to 2009-12-31"
    )


def test_a_run_of_tuned_days_only_says_so_first():
    verdict = simulated_run({"si+agem": 1, "gjr-fhs": 1.3}, config={"tuned_until": "2020"}).verdict()
    assert verdict.startswith("On in-sample days, si+agem beats gjr-fhs")
