from tests.evaluation.backtesting.simulated import simulated_run


def level_run():
    """Of a price A, and of RATE, which has a VaR of a rise as a level does."""

    def with_rises(forecasts):
        return forecasts.assign(var_99_up=forecasts["var_99"].where(forecasts["asset"] == "RATE") / 2)

    return simulated_run({"si+agem": 1}, ("A", "RATE"), days=120, horizons=(1,), edit=with_rises)
