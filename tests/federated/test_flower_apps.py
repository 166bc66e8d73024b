"""The real ServerApp and ClientApp, over a grid in this process that loses or spoils what a test tells it to."""

import numpy as np
import pandas as pd
import pytest
import tomli_w
import torch
from flwr.app import Context, RecordDict
from flwr.supercore.task_identity import TaskIdentity

import regimecl as rcl
from regimecl.errors import SourceError
from regimecl.federated.flower import client_app, server_app
from regimecl.federated.flower.round_log import RoundLog
from regimecl.federated.flower.wire import ROUND, packed, unpacked, with_common
from regimecl.settings import load_settings, merged
from tests.federated.desks import QUICK, desk_files, saved_weights, simulated_weights
from tests.markets import option_market

CONFIG = merged(
    QUICK, {"until": "2009-06-01", "federated": {"meeting": "2009-06", "timeout_seconds": 0.5, "rounds": 2}}
)
THREE = (("banks", "JPM"), ("oil", "XOM"), ("staples", "KO"))


class Grid:
    def __init__(self, folder, files, tamper=lambda grid, desk, number, content: content):
        self.folder, self.tamper, self.exchanges = folder, tamper, []
        self.nodes = {
            node: {"desk": name, "sources": file, "out": str(folder / name)}
            for node, (name, file) in enumerate(files.items(), start=10)
        }

    def get_node_ids(self):
        return list(self.nodes)

    def send_and_receive(self, messages, *, timeout):
        assert timeout == CONFIG["federated"]["timeout_seconds"]
        replies = []
        for message in messages:
            node = message.metadata.dst_node_id
            given, (call, facts) = self.nodes[node], unpacked(message.content)
            reply = client_app.app(message, Context(1, node, given, RecordDict(), {}))
            if message.metadata.message_type == ROUND and not reply.has_error():
                self.exchanges.append((facts, given["desk"], call, unpacked(reply.content)))
                if (content := self.tamper(self, given["desk"], facts["round"], reply.content)) is None:
                    continue
                reply.content = content
            replies.append(reply)
        return reversed(replies)

    def meet(self, desks=None, **federated):
        settings, round_log = self.folder / "settings.toml", self.folder / "minutes.json"
        settings.write_text(tomli_w.dumps(merged(CONFIG, {"federated": federated})))
        run_config = {"desks": desks or len(self.nodes), "config": str(settings), "minutes": str(round_log)}
        server_app.app(self, Context(1, 1, {}, RecordDict(), run_config))
        return RoundLog.read(round_log)


@pytest.fixture(autouse=True)
def inside_a_flower_task(monkeypatch):
    for name in "_task_id", "_run_id", "_node_id":
        monkeypatch.setattr(TaskIdentity, name, 1)


@pytest.mark.parametrize(
    "federated", [{}, {"strategy": "fedprox", "agem": "exemplars"}, {"fedcurv": {"vectors": 2}, "agem": "off"}]
)
def test_the_apps_reach_the_simulations_weights(tmp_path, federated):
    files = desk_files(tmp_path)
    round_log = Grid(tmp_path, files).meet(**federated)
    assert (round_log.saved, round_log.notices) == (["banks", "staples"], [])
    for name, weights in simulated_weights(files, merged(CONFIG, {"federated": federated})).items():
        torch.testing.assert_close(saved_weights(tmp_path / name), weights, atol=1e-6, rtol=0)
    assert not list(tmp_path.glob(".*"))


def test_by_default_a_desk_sends_three_vectors_and_nothing_else(tmp_path):
    grid = Grid(tmp_path, desk_files(tmp_path))
    grid.meet(rounds=1)
    for _, _, call, (arrays, facts) in grid.exchanges:
        assert {name: array.shape for name, array in arrays.items()} == dict.fromkeys(
            ["weights", "fisher", "reference"], call["weights"].shape
        )
        assert facts == {}


def test_desks_that_fail_are_left_out_of_that_round_and_come_back(tmp_path):
    def tamper(grid, desk, number, content):
        arrays, _ = unpacked(content)
        if (desk, number) == ("staples", 1):  # the last to answer; meanwhile oil's SuperNode stops
            grid.stopped = grid.nodes.pop(11)
        if (desk, number) == ("staples", 2):  # and starts again, as a new node
            grid.nodes[99] = grid.stopped
        spoilt = {
            ("banks", 2): packed(arrays | {"weights": arrays["weights"] * np.nan}),
            ("banks", 3): packed(arrays | {"fisher": arrays["fisher"][:1]}),
            ("staples", 3): None,
            ("oil", 4): RecordDict(),
        }
        return spoilt.get((desk, number), content)

    grid = Grid(tmp_path, desk_files(tmp_path, THREE), tamper)
    round_log = grid.meet(rounds=5)
    everyone = ["banks", "oil", "staples"]
    assert round_log.rounds == [everyone, ["staples"], ["oil"], ["banks", "staples"], everyone]
    assert [notice.split(" {")[0] for notice in round_log.notices] == [
        "oil was left out of round 2: it is not connected",
        "banks was left out of round 2: it sent impossible values in weights, from nan to nan",
        "oil is now node 99, in place of an earlier node of that name",
        "staples was left out of round 3: it did not answer within 0.5 s, or lost its connection",
        "banks was left out of round 3: it sent the shapes",
        "oil was left out of round 4: its reply is unreadable",
    ]
    sent = {(facts["round"], desk): arrays for facts, desk, _, (arrays, _) in grid.exchanges}
    for facts, desk, call, _ in grid.exchanges[3:]:
        counted = round_log.rounds[facts["round"] - 2]
        replies = [sent[facts["round"] - 1, name] for name in counted if name != desk]
        zero = torch.zeros_like(call["P"])
        torch.testing.assert_close(call["P"], sum((reply["fisher"] for reply in replies), zero))
        torch.testing.assert_close(call["Q"], sum((reply["fisher"] * reply["weights"] for reply in replies), zero))
    assert all(torch.equal(saved_weights(tmp_path / "oil"), saved_weights(tmp_path / name)) for name in everyone)


def test_a_desk_with_other_inputs_or_bad_prices_is_left_out_and_its_error_stays_with_it(tmp_path, caplog):
    files = desk_files(tmp_path, (*THREE, ("secret", "GE")))
    (tmp_path / "secret.csv").write_text("date,close\n2009-01-02,123.45\n2009-01-05,-67.89\n")
    (tmp_path / "oil.toml").write_text(tomli_w.dumps({"outside": {"bank": {"source": files["banks"]}}}))
    grid = Grid(tmp_path, files)
    grid.nodes[11]["config"] = str(tmp_path / "oil.toml")
    round_log = grid.meet(desks=5, rounds=1)
    assert round_log.saved == ["banks", "staples"]
    assert round_log.notices[:2] == [
        "4 of 5 desks connected within 0.5 s",
        "node 13 was left out of the roll call: it failed with DataError, whose cause is in its SuperNode's log",
    ]
    assert round_log.notices[2].startswith("oil was left out: it runs")
    assert "-67.89" in caplog.text
    assert "67.89" not in (tmp_path / "minutes.json").read_text()


def test_desks_share_a_net_although_only_one_has_implied_volatility(tmp_path):
    closes, implied, _ = option_market(1420)
    files = {name: str(tmp_path / f"{name}.csv") for name in closes}
    pd.DataFrame({"close": closes["A"], "implied_vol": implied["A"]}).to_csv(files["A"])
    closes["B"].to_csv(files["B"])
    round_log = Grid(tmp_path, files).meet(rounds=1)
    assert (round_log.saved, round_log.notices) == (["A", "B"], [])
    run = rcl.federate(files, config=QUICK | {"until": "2006-03"})
    assert set(run.assets) == {"A", "B"} and set(run.covariates["asset"]) == {"A"}


def test_a_meeting_with_nobody_to_meet_ends_and_replaces_nothing(tmp_path):
    with pytest.raises(SourceError, match="fewer than two desks"):
        Grid(tmp_path, {}).meet(desks=2)
    with pytest.raises(SourceError, match="no desk completed a round"):
        Grid(tmp_path, desk_files(tmp_path), lambda *_: None).meet(rounds=1)
    assert not (tmp_path / "banks").exists()


def test_the_server_cannot_choose_a_desks_files_or_addresses():
    own = load_settings({"seed": 1, "lead": "KO"})
    agreed = load_settings(with_common(own, '{"seed": 2, "lead": "X", "outside": {"a": {"source": "other.csv"}}}'))
    assert (agreed.seed, agreed.lead, agreed.outside) == (2, "KO", {})
