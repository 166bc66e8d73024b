"""Avalanche's A-GEM on the product's net. engine.py runs this under Avalanche's own interpreter.

It reads the file of rows that it is given, and prints its steps per CPU second.
"""

import sys
import time
import types

import numpy as np
import torch
from plain import PlainNet, risk_loss

# Avalanche imports two packages that A-GEM never calls, and that do not load beside a CPU build of torch.
sys.modules["wandb"] = types.ModuleType("wandb")
for operator in ("nms", "qnms"):
    torch.library.define(f"torchvision::{operator}", "(Tensor boxes, Tensor scores, float threshold) -> Tensor")

from avalanche.benchmarks import benchmark_from_datasets  # noqa: E402
from avalanche.benchmarks.utils import AvalancheDataset  # noqa: E402
from avalanche.training import AGEM  # noqa: E402
from avalanche.training.plugins import EvaluationPlugin  # noqa: E402


def main() -> None:
    torch.set_num_threads(1)
    given = np.load(sys.argv[1])
    batch, steps = int(given["batch"]), int(given["steps"])
    inputs, targets = (torch.from_numpy(given[name]) for name in ("inputs", "targets"))
    net = PlainNet(inputs.shape[1], given["hidden"].tolist(), int(given["outputs"]))
    tasks = [torch.randint(len(inputs), (rows,)) for rows in (int(given["memory"]), steps * batch)]
    datasets = [
        AvalancheDataset([torch.utils.data.TensorDataset(inputs[rows], targets[rows], torch.zeros_like(rows))])
        for rows in tasks
    ]
    first, second = benchmark_from_datasets(train=datasets).train_stream
    strategy = AGEM(
        model=net,
        optimizer=torch.optim.Adam(net.parameters(), lr=1e-3, fused=True),
        criterion=risk_loss,
        patterns_per_exp=int(given["memory"]),
        sample_size=batch,
        train_mb_size=batch,
        evaluator=EvaluationPlugin(loggers=[]),
    )
    strategy.train(first)
    started = time.process_time()
    strategy.train(second)
    print(steps / (time.process_time() - started))


if __name__ == "__main__":
    main()
