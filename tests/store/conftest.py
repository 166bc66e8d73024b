import pytest

import regimecl as rcl
from tests.store.desk import FIRST_NIGHT, PRICES, SETTINGS, Desk


@pytest.fixture(scope="session")
def first_night(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("first"))
    desk.night(FIRST_NIGHT, config=SETTINGS)
    return desk


@pytest.fixture(scope="session")
def first_ledger(first_night):
    return first_night.published()


@pytest.fixture(scope="session")
def first_model():
    """A model with the weights of that night. Only to be read."""
    return rcl.Forecaster(config=SETTINGS).fit(PRICES, until=FIRST_NIGHT)


@pytest.fixture
def copy_of_first_night(first_night, tmp_path_factory):
    return lambda: first_night.copy(tmp_path_factory.mktemp("desk"))


@pytest.fixture
def desk(copy_of_first_night):
    """A store of SP500, JPM and KO that has walked to FIRST_NIGHT."""
    return copy_of_first_night()


@pytest.fixture(scope="session")
def july(first_night, tmp_path_factory):
    """The same store after one more night, which trained. Only to be read."""
    desk = first_night.copy(tmp_path_factory.mktemp("july"))
    desk.night("2009-07-02")
    return desk


@pytest.fixture
def trained(july, tmp_path):
    return july.copy(tmp_path)
