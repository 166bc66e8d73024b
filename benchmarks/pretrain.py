"""What pretraining costs: its time by stage, its peak memory, and its share of the matrix-multiply rate.

    python benchmarks/pretrain.py SOURCE... --out DIR [--lead ASSET] [--config FILE.toml]

The base that it writes is the one that `regimecl pretrain` would.
"""

import argparse
import logging
import time
from collections.abc import Sequence
from unittest.mock import patch

import torch
from usage import peak_megabytes

import regimecl as rcl
from regimecl.continual import Descent, Plan, state
from regimecl.continual.descent import descend, one_thread


class Meter:
    def __init__(self) -> None:
        self.began, self.ends = time.perf_counter(), dict[str, float]()
        self.operations = self.descending = 0.0

    def progress(self, stage: str, fraction: float) -> None:
        self.ends[stage] = time.perf_counter()

    def descend(self, plans: Sequence[Plan], noise_seed: int) -> list[Descent]:
        """Counts the products of the forward pass, and of the backward pass by the weights and by hidden units."""
        sizes, began = [rows * columns for rows, columns in plans[0].model.shapes], time.perf_counter()
        self.operations += 2 * (2 * sum(sizes) + sum(sizes[1:])) * sum(plan.batches.picks.size for plan in plans)
        descents = descend(plans, noise_seed)
        self.descending += time.perf_counter() - began
        return descents


@one_thread()
def multiply_rate() -> float:
    """Operations a second of one large matrix product, on one core as pretraining is."""
    matrix, times = torch.randn(1024, 1024), []
    for _ in range(40):
        began = time.perf_counter()
        torch.mm(matrix, matrix)
        times.append(time.perf_counter() - began)
    return 2 * len(matrix) ** 3 / sorted(times)[len(times) // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--out", required=True)
    parser.add_argument("--lead")
    parser.add_argument("--config")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    limit, meter = multiply_rate(), Meter()
    with patch.object(state, "descend", meter.descend):
        rcl.pretrain(*given.sources, out=given.out, lead=given.lead, config=given.config, progress=meter.progress)
    ends = [meter.began, *meter.ends.values()]
    for stage, began, ended in zip(meter.ends, ends, ends[1:], strict=False):
        print(f"{stage}: {ended - began:.0f} s")
    total, peak = ends[-1] - ends[0], peak_megabytes() / 1000
    print(f"in all: {total:.0f} s, {peak:.1f} GB")
    shares = (meter.operations / seconds / limit for seconds in (meter.descending, total))
    print("of {:.0f} GFLOP/s, training reaches {:.2f}, and the whole command {:.2f}".format(limit / 1e9, *shares))


if __name__ == "__main__":
    main()
