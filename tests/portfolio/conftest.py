import pytest


@pytest.fixture(scope="module")
def backtests_only_with_start():
    """Most of a call's time goes into a backtest that most tests never read."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("regimecl.portfolio.risk.assessment.MANY_OPTIONS", -1)
        yield
