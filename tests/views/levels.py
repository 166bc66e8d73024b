from tests.evaluation.backtesting.simulated import simulated_run


def level_run():
    """Of a price A, and of RATE, which is marked as a level."""

    def with_rises(forecasts):
        return forecasts.assign(var_99_up=forecasts["var_99"] / 2, is_level=forecasts["asset"] == "RATE")

    return simulated_run({"si+agem": 1}, ("A", "RATE"), days=120, horizons=(1,), edit=with_rises)
