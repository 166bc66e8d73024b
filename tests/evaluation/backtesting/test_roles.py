"""A model is what its run says that it is, whatever its name."""

import json

import pytest

import regimecl as rcl
from tests.evaluation.backtesting.simulated import simulated_run

ROLES = {"net": "method", "har": "method", "house": "challenger", "vendor": "challenger"}


@pytest.fixture(scope="module")
def saved(tmp_path_factory, no_report):
    run = simulated_run({"net": 1, "har": 1.1, "house": 1.5, "vendor": 1.6}, assets=["A"], days=400, roles=ROLES)
    run.save(folder := tmp_path_factory.mktemp("roles") / "run")
    return run, folder


def test_roles_decide_the_reference_the_tests_and_the_verdict(saved):
    run, folder = saved
    for each in (run, run.for_asset("A"), rcl.load_run(folder), rcl.load_run(folder).for_asset("A")):
        assert (each.methods, each.challengers, each.reference) == (["net", "har"], ["house", "vendor"], "house")
        assert set(each.comparisons().query("model != 'net'")["against"]) == {"house", "vendor"}
        answer, second, *_ = each.verdict().splitlines()
        assert answer.startswith("net beats house") and second.startswith("It beats vendor")


@pytest.mark.parametrize("roles", [ROLES | {"house": "umpire"}, {"net": "method"}, ["method"]])
def test_damaged_roles_are_refused(saved, tmp_path, roles):
    manifest = json.loads((saved[1] / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"roles": roles}))
    with pytest.raises(rcl.DataError, match=r"run\.json is damaged"):
        rcl.load_run(tmp_path)


def test_a_loaded_run_still_answers_after_it_is_saved_over_its_own_folder(saved):
    run, folder = saved
    loaded = rcl.load_run(folder)
    loaded.save(folder)
    assert loaded.for_asset("A").pit_histogram().equals(run.pit_histogram())
