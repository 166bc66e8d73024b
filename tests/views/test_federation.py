import numpy as np
import pandas as pd
import pytest

from regimecl.views.added.federation import sections

MODELS = ["alone", "fedavg", "fedprox", "fedcurv", "pooled"]


def desk_errors():
    fedcurv = {("z<b>", "all"): 0.9, ("z<b>", "gfc-2008"): 1.25, ("a", "all"): 1.02}
    rows = [
        (desk, period, model, {"alone": 1.0, "fedcurv": ratio}.get(model, 0.5))
        for (desk, period), ratio in fedcurv.items()
        for model in MODELS
    ]
    table = pd.DataFrame(rows, columns=["desk", "period", "model", "over_alone"])
    return table.assign(qlike=0.4 * table["over_alone"], horizon=10, champion="fedcurv", reference="")


def test_a_run_without_a_federation_has_no_such_view():
    assert sections({"portfolio_risk": pd.DataFrame()}) == []


def test_the_answer_counts_the_desks_that_gain_and_those_that_lose():
    (section,) = sections({"federation_desks": desk_errors()})
    assert "1 of 2 desks over the whole run (-10.0% to +2.0%)" in section.answer
    assert "0 of 1 desks in gfc-2008 (+25.0%" in section.blocks[0].lines[0]
    (bars,) = (trace for trace in section.blocks[1].figure.data if trace.name == "fedcurv")
    assert list(bars.x) == ["z&lt;b&gt;", "a"]
    np.testing.assert_allclose(bars.y, [-0.1, 0.02])
    np.testing.assert_allclose(section.blocks[-1].frame["fedcurv"], [0.36, 0.5, 0.408])


@pytest.mark.parametrize(
    ("fedcurv", "fedavg", "answer"),
    [
        ((2, 4), (2, np.nan), "are 4 with FedCurv, and over 9 with FedAvg"),
        ((2, 7), (3, 5), "90% of the way to the pooled loss are 7 with FedCurv, and 5 with FedAvg"),
    ],
)
def test_the_race_is_called_at_many_epochs_whoever_wins(fedcurv, fedavg, answer):
    rows = [
        ("(all)", epochs, model, target, count if epochs == 16 else 1)
        for epochs in (1, 16)
        for model, counts in (("fedavg", fedavg), ("fedcurv", fedcurv))
        for target, count in zip((0.8, 0.9), counts, strict=True)
    ]
    rounds = pd.DataFrame(rows, columns=["desk", "epochs", "model", "target", "rounds"]).assign(tried=9)
    (section,) = sections({"federation_rounds": rounds})
    assert answer in section.answer


def test_traffic_is_both_ways_in_one_round():
    rows = [(year, model, size) for year in (2008, 2009) for model, size in (("fedavg", 8000), ("fedcurv", 24000))]
    meetings = pd.DataFrame(rows, columns=["date", "model", "bytes_down"]).assign(desk="a", rows=5, bytes_up=16000)
    (section,) = sections({"federation_meetings": meetings})
    assert section.answer == "A desk exchanges 40 kB a round with FedCurv, and 24 kB with FedAvg."
