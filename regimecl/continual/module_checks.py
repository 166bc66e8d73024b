"""What a user's module must do before anything is learnt with it, tried on random rows."""

import torch
from torch import Tensor

from regimecl.continual.flat_module import FlatModule, require, seeded

ROWS = 128
NOT_FINITE = "look for a log, a root or a division, as inputs can be negative or zero"


@seeded(0)
@torch.enable_grad()
def check(module: FlatModule) -> None:
    """Leaves other weights in the module."""
    weights = module.vector()
    # A layer that starts at zero would hide whatever the layers before it do.
    trained = weights[: module.trained]
    trained += 0.1 * torch.randn_like(trained) * (trained == 0)
    rows, others = torch.randn(2, ROWS, *module.row)
    outputs = module.evaluate(weights, rows)
    require(outputs.isfinite().all(), f"the module's output is NaN or infinite; {NOT_FINITE}")
    require(
        agree(module.evaluate(weights, rows), outputs),
        "in evaluation mode the module gives another output each time; use torch.nn.Dropout, "
        "draw noise only while `self.training`, and keep no hidden state between calls",
    )
    among_others = module.evaluate(weights, torch.cat([others, rows.flip(0)]))[ROWS:]
    require(
        agree(among_others.flip(0), outputs),
        "a row's output depends on the other rows of its batch, which would let a forecast see later "
        "days; give recurrent and attention layers batch_first=True, and let batch norm track running stats",
    )
    gradient = module.gradient(module(others, training=True), torch.randn_like(outputs))
    require(gradient.isfinite().all(), f"the module's gradient is NaN or infinite; {NOT_FINITE}")
    require(
        agree(module.evaluate(weights, rows), outputs),
        "training changes something in the module that could not be saved; "
        "keep it in a parameter, or with register_buffer in a finite tensor",
    )


def agree(one: Tensor, other: Tensor) -> bool:
    """Within the rounding of another processor."""
    return torch.allclose(one, other, rtol=0, atol=1e-4 * float(other.abs().max()))
