import shutil

import pytest

from tests.store.desk import FIRST_NIGHT, SETTINGS, Desk


@pytest.fixture(scope="session")
def first_night(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("first"))
    desk.night(FIRST_NIGHT, config=SETTINGS)
    return desk


@pytest.fixture
def copy_of_first_night(first_night, tmp_path_factory):
    def copy():
        desk = Desk(tmp_path_factory.mktemp("desk"))
        shutil.copytree(first_night.path, desk.path)
        return desk

    return copy


@pytest.fixture
def desk(copy_of_first_night):
    """A store of SP500, JPM and KO that has walked to FIRST_NIGHT."""
    return copy_of_first_night()


@pytest.fixture(scope="session")
def july(first_night, tmp_path_factory):
    """The same store after one more night, which trained. Only to be read."""
    desk = Desk(tmp_path_factory.mktemp("july"))
    shutil.copytree(first_night.path, desk.path)
    desk.night("2009-07-02")
    return desk


@pytest.fixture
def trained(july, tmp_path):
    desk = Desk(tmp_path)
    shutil.copytree(july.path, desk.path)
    return desk
