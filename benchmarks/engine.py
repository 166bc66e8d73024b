"""Model-steps per CPU second of EWC + A-GEM on the product's net and the sample's rows, all on one thread.

    python benchmarks/engine.py [--avalanche PYTHON]

The engine is timed through `train`, as a walk calls it: drawing batches, planning and accepting are all counted.
Avalanche needs an environment of its own, whose interpreter `--avalanche` names:

    python -m venv peer
    peer/bin/pip install torch==2.13.0
    peer/bin/pip install --no-deps avalanche-lib==0.6.0 torchvision==0.28.0 pytorchcv==0.0.74
    peer/bin/pip install psutil gputil tqdm dill tensorboard torchmetrics qpsolvers gdown requests
    peer/bin/pip install matplotlib scikit-learn
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from plain import PlainNet, risk_loss
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from regimecl.continual.descent import MOMENTUM_DECAY, POWER_DECAY, one_thread
from regimecl.continual.learner import Learner, train
from regimecl.continual.network import Network
from regimecl.continual.samples import Samples, Task, TrainingWindow
from regimecl.continual.spec import MethodSpec
from regimecl.data.readers.sources import sample_prices
from regimecl.model.forecasting.walk import Walk
from regimecl.settings import Settings

SETTINGS = Settings()
BATCH, STEPS = SETTINGS.training.batch, SETTINGS.training.steps
STACKED, ROUNDS, SECONDS = 40, 5, 0.5

Work = Callable[[], float]
"""Does some work and says how much."""


def engine(net: Network, past: Samples, task: Samples, methods: int, members: int) -> Work:
    """An update of `methods` learners, each with its own seed, memory and penalty."""
    specs = [MethodSpec.of("ewc+agem", SETTINGS.model_copy(update={"seed": seed})) for seed in range(methods)]
    learners = [Learner(net, spec, members, BATCH) for spec in specs]
    train(learners, TrainingWindow(past), 50)
    for learner in learners:
        learner.consolidate(Task(past))
    return lambda: members * sum(report.steps for report in train(learners, TrainingWindow(task), STEPS))


def plain_loop(net: Network, past: Samples, task: Samples) -> Work:
    """The same update of one model, as one would write it with care: one folded penalty, and torch's fused Adam."""
    model = PlainNet(net.inputs, list(net.hidden), net.outputs)
    parameters = list(model.parameters())
    optimiser = torch.optim.Adam(parameters, SETTINGS.optimiser.rate, (MOMENTUM_DECAY, POWER_DECAY), fused=True)
    anchor = parameters_to_vector(parameters).detach()
    fisher = torch.rand_like(anchor)
    memory = past.thinned(SETTINGS.memory.size)

    def loss_on(samples: Samples) -> torch.Tensor:
        rows = torch.randint(len(samples), (BATCH,))
        return risk_loss(model(samples.inputs[rows, : net.inputs]), samples.targets[rows])

    def update() -> float:
        for _ in range(STEPS):
            reference = parameters_to_vector(torch.autograd.grad(loss_on(memory), parameters))
            before = parameters_to_vector(parameters)
            optimiser.zero_grad()
            (loss_on(task) + (fisher * (before - anchor).square()).sum() / 2).backward()
            optimiser.step()
            with torch.no_grad():
                after = parameters_to_vector(parameters)
                if (climb := (after - before) @ reference) > 0:
                    vector_to_parameters(after - climb / (reference @ reference) * reference, parameters)
        return STEPS

    return update


def operations_per_step(net: Network) -> int:
    """In the matrix products of two batches: forward, by the weights, and by every layer's input but the first."""
    sizes = [rows * columns for rows, columns in net.shapes]
    return 2 * 2 * BATCH * (2 * sum(sizes) + sum(sizes[1:]))


def large_products(net: Network) -> Work:
    """The model-steps whose arithmetic one large matrix product does."""
    matrix = torch.randn(1024, 1024)
    return lambda: (matrix @ matrix).numel() * 2 * len(matrix) / operations_per_step(net)


def avalanche(python: str, net: Network, task: Samples) -> float:
    shape = {"hidden": net.hidden, "outputs": net.outputs, "batch": BATCH, "memory": SETTINGS.memory.size}
    here = Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder) / "rows.npz"
        np.savez(rows, inputs=task.inputs[:, : net.inputs].numpy(), targets=task.targets.numpy(), steps=500, **shape)
        # Avalanche writes its settings under HOME.
        environment = os.environ | {"PYTHONPATH": str(here.parent), "HOME": folder, "OMP_NUM_THREADS": "1"}
        command = [python, here / "avalanche_agem.py", rows]
        return float(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout.split()[-1])


def rate(work: Work) -> float:
    started, done = time.process_time(), 0.0
    while (spent := time.process_time() - started) < SECONDS:
        done += work()
    return done / spent


def product() -> tuple[Network, Samples, Samples]:
    """The default net, and two stretches of the sample's rows."""
    walk = Walk(SETTINGS, sample_prices())
    rows = walk.examples.samples
    return walk.state.networks[SETTINGS.methods[0]], rows[:20_000], rows[20_000:40_000]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--avalanche", metavar="PYTHON", help="the interpreter of a venv that has Avalanche 0.6")
    peer = parser.parse_args().avalanche
    net, past, task = product()
    members = SETTINGS.network.members
    stacked, plain, limit = f"engine, {STACKED} models", "plain PyTorch loop", "matrix-multiply limit"
    with one_thread():
        contestants = {
            plain: plain_loop(net, past, task),
            f"engine, {members} models": engine(net, past, task, 1, members),
            stacked: engine(net, past, task, STACKED // 4, 4),
            limit: large_products(net),
        }
        # Taking turns spreads the machine's changes of pace over all of them.
        rounds = [[rate(work) for work in contestants.values()] for _ in range(ROUNDS)]
    rates = dict(zip(contestants, np.median(rounds, axis=0), strict=True))
    if peer:
        rates = {"Avalanche, A-GEM alone": avalanche(peer, net, task)} | rates

    print(f"Net {net.inputs}-{'-'.join(map(str, net.hidden))}-{net.outputs}, batch {BATCH}, {STEPS} steps an update")
    print(f"{'':26}{'model-steps/s':>14}{f'{STACKED} models over it':>20}")
    for name, value in rates.items():
        print(f"{name:26}{value:14,.0f}{rates[stacked] / value:20.2f}")
    print(f"The limit is {rates[limit] * operations_per_step(net) / 1e9:.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
