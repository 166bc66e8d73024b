"""What a user's module must do before anything is learnt with it, tried on random rows."""

import torch
from torch import Tensor

from regimecl.continual.flat_module import FlatModule, seeded
from regimecl.errors import SettingsError

ROWS = 128
NOT_FINITE = "look for a log, a root or a division, as inputs can be negative or zero"


def check(module: FlatModule) -> None:
    """Leaves other weights in the module."""
    with seeded(0):
        weights = module.vector()
        # A layer that starts at zero would hide whatever the layers before it do.
        trained = weights[: module.trained]
        trained += 0.1 * torch.randn(module.trained) * (trained == 0)
        rows, others = torch.randn(2, ROWS, *module.row)
        outputs = module.evaluate(weights, rows)
        if not outputs.isfinite().all():
            raise SettingsError(f"network: the module's output is NaN or infinite; {NOT_FINITE}")
        if not agree(module.evaluate(weights, rows), outputs):
            raise SettingsError(
                "network: in evaluation mode the module gives another output each time; use torch.nn.Dropout, "
                "draw noise only while `self.training`, and keep no hidden state between calls"
            )
        kept = rows[: ROWS // 2].flip(0)
        among_others = module.evaluate(weights, torch.cat([others, kept]))[ROWS:]
        if not agree(among_others.flip(0), outputs[: ROWS // 2]):
            raise SettingsError(
                "network: a row's output depends on the other rows of its batch, which would let a forecast see later "
                "days; give recurrent and attention layers batch_first=True, and let batch norm track running stats"
            )
        with torch.enable_grad():
            gradient = module.gradient(module(others, training=True), torch.randn(ROWS, module.outputs))
        if not gradient.isfinite().all():
            raise SettingsError(f"network: the module's gradient is NaN or infinite; {NOT_FINITE}")
        if not agree(module.evaluate(weights, rows), outputs):
            raise SettingsError(
                "network: training changes something in the module that could not be saved; "
                "keep it in a parameter, or with register_buffer in a finite tensor"
            )


def agree(one: Tensor, other: Tensor) -> bool:
    """Within the rounding of another processor."""
    return torch.allclose(one, other, rtol=0, atol=1e-4 * float(other.abs().max()))
