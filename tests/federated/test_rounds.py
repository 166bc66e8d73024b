from dataclasses import replace

import numpy as np
import pytest
import torch

from regimecl.continual.descent import descend, project
from regimecl.continual.model import for_each
from regimecl.federated.client import ClientData
from regimecl.federated.fit import FederatedFit
from regimecl.federated.server import projected
from tests.federated.desks import CRISIS_ROWS, INPUTS, linear_learner, made_up, rules

STRENGTH = 0.3


class Federation:
    """One strategy's server and clients, whose messages a test carries."""

    def __init__(self, records, settings):
        self.notices = []
        fit = FederatedFit(linear_learner(), records, settings, self.notices.append, [settings.strategy])
        ((self.server, self.clients),) = fit.clients.items()


def circle_of(desks="abc", rows=200, **changes):
    records = {name: made_up(seed, rows) for seed, name in enumerate(desks)}
    return Federation(records, rules(**{"fedcurv": {"strength": STRENGTH}} | changes))


def replies_of(federation, desks=None):
    plans = {
        desk: federation.clients[desk].plan(federation.server.broadcast(desk)) for desk in desks or federation.clients
    }
    return {desk: federation.clients[desk].reply(plan, descend([plan])[0]) for desk, plan in plans.items()}


def size_in_bytes(arrays):
    return sum(array.nbytes for array in arrays.values())


def assert_penalty(federation, desk, terms):
    """The gradient of the desk's folded penalty is that of the sum of `importance · (θ - anchor)²` over `terms`."""
    at = torch.randn(federation.server.weights.shape, generator=torch.Generator().manual_seed(1), requires_grad=True)
    decay = linear_learner().settings.optimiser.weight_decay / 2, 0
    explicit = sum((importance * (at - anchor) ** 2).sum() for importance, anchor in [*terms, decay])
    penalty = federation.clients[desk].plan(federation.server.broadcast(desk)).penalty
    folded = penalty.importance * at.detach() - penalty.weighted_anchor
    torch.testing.assert_close(folded, torch.autograd.grad(explicit, at)[0], atol=1e-4, rtol=1e-4)


def others(replies, desk):
    return [(STRENGTH * reply["fisher"], reply["weights"]) for name, reply in replies.items() if name != desk]


def slow_fisher(model, weights, rows):
    squares = [
        torch.func.grad(lambda at, row=row: model.losses(*for_each(at, row)).sum())(weights) ** 2
        for row in (rows[place : place + 1] for place in range(len(rows)))
    ]
    return torch.stack(squares).mean(dim=0)


def test_three_vectors_fold_the_sum_over_the_other_desks():
    federation = circle_of(rows=20)
    assert_penalty(federation, "a", [])
    federation.server.aggregate(1, replies := replies_of(federation))
    assert list(federation.server.broadcast("a")) == ["weights", "P", "Q"]
    for desk, client in federation.clients.items():
        assert_penalty(federation, desk, others(replies, desk))
        expected = slow_fisher(client.learner.model, replies[desk]["weights"], client.records.history)
        torch.testing.assert_close(replies[desk]["fisher"], expected)


def test_two_vectors_take_the_fisher_at_the_shared_model_and_anchor_there():
    federation = circle_of(rows=20, fedcurv={"strength": STRENGTH, "vectors": 2})
    start = federation.server.weights
    federation.server.aggregate(1, replies := replies_of(federation))
    assert list(federation.server.broadcast("a")) == ["weights", "P"]
    fishers = [slow_fisher(federation.server.net, start, federation.clients[desk].records.history) for desk in "bc"]
    torch.testing.assert_close(replies["b"]["fisher"], fishers[0])
    assert_penalty(federation, "a", [(STRENGTH * fisher, federation.server.weights) for fisher in fishers])


def test_fedprox_holds_every_weight_to_the_average():
    federation = circle_of(strategy="fedprox", fedprox={"strength": 0.8})
    federation.server.aggregate(1, replies := replies_of(federation))
    average = sum(reply["weights"] for reply in replies.values()) / 3
    torch.testing.assert_close(federation.server.weights, average)
    assert_penalty(federation, "b", [(0.4, average)])


def weights_after(rounds, records, settings, model, desk):
    fit = FederatedFit(linear_learner(), records, settings, pytest.fail, [model])
    for number in range(rounds):
        fit.play_round(number + 1)
    return fit.state(model, desk)["adam"]["values"]


@pytest.mark.parametrize("model", ["fedprox", "fedcurv"])
def test_a_penalty_acts_and_is_fedavg_at_zero_strength(model):
    records = {"a": made_up(0), "b": made_up(1)}
    fedavg = weights_after(3, records, rules(), "fedavg", "a")
    assert torch.equal(weights_after(3, records, rules(**{model: {"strength": 0}}), model, "a"), fedavg)
    assert (weights_after(3, records, rules(**{model: {"strength": 1}}), model, "a") - fedavg).abs().max() > 0.01


def test_alone_knows_nothing_of_the_others_and_pooled_fits_all_desks_alike():
    a, b = made_up(0, rows=100), made_up(1, rows=400)
    settings = rules(local_steps=100)
    alone = weights_after(2, {"a": a, "b": b}, settings, "alone", "a")
    assert torch.equal(alone, weights_after(2, {"a": a, "b": made_up(2)}, settings, "alone", "a"))
    inputs, targets = (
        torch.cat([getattr(a.history, name)] * 4 + [getattr(b.history, name)]) for name in ("inputs", "targets")
    )
    best = torch.linalg.lstsq(inputs[:, :INPUTS], targets).solution[:, 0]
    pooled = weights_after(3, {"a": a, "b": b}, settings, "pooled", "a")
    torch.testing.assert_close(pooled[0, :INPUTS], best, atol=0.1, rtol=0)


def test_a_federation_shrinks_its_weights_as_much_as_pooled_and_less_than_a_desk_alone():
    records = {name: replace(made_up(0), shrinkage=shrinkage) for name, shrinkage in (("a", 0.1), ("b", 0.5))}
    fit, decay = (
        FederatedFit(linear_learner(), records, rules(), pytest.fail),
        linear_learner().spec.settings.optimiser.weight_decay,
    )

    def shrinkage(model):
        servers = {fit.servers[model, desk] for desk in records}
        plans = [client.plan(each.broadcast(name)) for each in servers for name, client in fit.clients[each].items()]
        return np.mean([float(plan.penalty.importance.mean()) - decay for plan in plans])

    assert [shrinkage(model) for model in ("alone", "fedavg", "pooled")] == pytest.approx([0.3, 0.15, 0.15])


def test_fedcurv_mends_the_drift_of_desks_that_each_know_other_weights():
    scales = np.array([2, 2, 0.3, 0.3, 1])
    records = {"a": made_up(0, scales=scales), "b": made_up(1, scales=scales[[2, 3, 0, 1, 4]])}
    settings, model = rules(local_steps=150, fedcurv={"strength": 0.3}), linear_learner().model

    def loss(name):
        weights = weights_after(5, records, settings, name, "a")
        return sum(model.errors_on(weights, each.history).mean() for each in records.values())

    assert loss("fedcurv") - loss("pooled") < (loss("fedavg") - loss("pooled")) / 2


@pytest.mark.parametrize(
    ("agem", "sent"),
    [("off", []), ("gradients", ["reference"]), ("exemplars", ["inputs", "targets"])],
)
def test_a_message_has_one_size_whatever_the_desks_and_rows(agem, sent):
    sizes = set()
    for desks, rows in ("ab", 20), ("abcdefg", 20), ("ab", 5000):
        federation = circle_of(desks, rows, agem=agem)
        replies = replies_of(federation)
        federation.server.aggregate(1, replies)
        assert not federation.notices
        assert sorted(replies["a"]) == sorted(["weights", "fisher", *sent])
        sizes.add((size_in_bytes(federation.server.broadcast("a")), size_in_bytes(replies["a"])))
        sizes.add(federation.server.traffic("a"))
    vector = 4 * federation.server.weights.numel()
    extra = {"off": 0, "gradients": vector, "exemplars": 4 * CRISIS_ROWS * (INPUTS + 2)}[agem]
    assert sizes == {(3 * vector, 2 * vector + extra)}


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda reply: {"weights": reply["weights"][:, :-1]}, "shapes {'weights': (2, 63)"),
        (lambda reply: {"fisher": reply["fisher"][0]}, "'fisher': (64,)}, not {'weights': (2, 64)"),
        (
            lambda reply: {"weights": reply["weights"].index_fill(1, torch.tensor(3), np.nan)},
            "weights, from nan to nan",
        ),
        (lambda reply: {"reference": reply["reference"] + np.inf}, "reference, from inf to inf"),
        (lambda reply: {"fisher": -reply["fisher"]}, "impossible values in fisher"),
        (lambda reply: {"weights": reply["weights"] + 3e38}, "impossible values in weights"),
        (lambda reply: {"weights": reply["weights"].long()}, "weights as torch.int64"),
        (lambda reply: {"prices": reply["weights"]}, "'prices'"),
    ],
)
def test_a_bad_reply_is_left_out_as_if_it_had_never_come(spoil, fault):
    federation, without = circle_of(agem="gradients"), circle_of(agem="gradients")
    replies = replies_of(federation)
    federation.server.aggregate(1, replies | {"b": replies["b"] | spoil(replies["b"])})
    (notice,) = federation.notices
    assert notice.startswith("b was left out of round 1") and fault in notice
    without.server.aggregate(1, sound := replies_of(without, "ac"))
    assert torch.equal(federation.server.weights, without.server.weights)
    for desk in "abc":
        assert_penalty(federation, desk, others(sound, desk))


def test_each_desk_gets_the_sums_over_the_others_through_absences_and_late_replies():
    federation = circle_of()
    for working, heard in ("abc", "abc"), ("ac", "ac"), ("abc", "bc"), ("abc", ""), ("b", "b"), ("abc", "cab"):
        before, replies = federation.server.weights, replies_of(federation, working)
        counted = {desk: replies[desk] for desk in heard}
        federation.server.aggregate(1, counted)
        assert torch.equal(federation.server.weights, before) == (not heard)
        for desk in "abc":
            assert_penalty(federation, desk, others(counted, desk))


def test_the_projection_is_agems_for_one_desk_and_the_nearest_point_for_several():
    random = torch.Generator().manual_seed(0)
    update, reference = torch.randn(6, 8, generator=random), torch.randn(6, 8, generator=random)
    expected = update.clone()
    assert 0 < project(expected.numpy(), reference.numpy()).sum() < 6
    torch.testing.assert_close(projected(update, reference[:, None]), expected)

    references = torch.tensor([[[1.0, 0, 0], [-1, 1, 0], [0, 0, 0], [0, 0, -1]]])
    torch.testing.assert_close(projected(torch.tensor([[1.0, 2, 3]]), references), torch.tensor([[0.0, 0, 3]]))


@pytest.mark.parametrize("agem", ["gradients", "exemplars"])
def test_one_desks_crisis_holds_back_an_update_that_the_others_want(agem):
    calm = made_up(0).history
    crisis = type(calm).of(calm.inputs[:CRISIS_ROWS], -calm.targets[:CRISIS_ROWS])
    records = {
        "saw it": ClientData(calm, crisis),
        "did not": ClientData(calm, calm.of(0 * crisis.inputs, 0 * crisis.targets)),
    }
    model = linear_learner().model

    def rise(agem):
        weights = weights_after(1, records, rules(agem=agem, rate=0.002), "fedcurv", "did not")
        assert weights.abs().max() > 1e-3
        return model.errors_on(weights, crisis).mean() - model.errors_on(0 * weights, crisis).mean()

    assert rise(agem) < rise("off") / 20
