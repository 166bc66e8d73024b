"""The product's net as an ordinary PyTorch module, for the loops that the engine is measured against."""

import torch
from torch import nn

from regimecl.model.forecasting.likelihood import RiskLikelihood


class PlainNet(nn.Module):
    """ReLU layers beside a linear skip, without biases."""

    def __init__(self, inputs: int, hidden: list[int], outputs: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after in zip([inputs, *hidden], hidden, strict=False):
            layers += [nn.Linear(before, after, bias=False), nn.ReLU()]
        self.body = nn.Sequential(*layers, nn.Linear(hidden[-1], outputs, bias=False))
        self.skip = nn.Linear(inputs, outputs, bias=False)
        nn.init.zeros_(self.body[-1].weight)
        nn.init.zeros_(self.skip.weight)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.body(inputs) + self.skip(inputs)


def risk_loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return RiskLikelihood().losses(outputs.T[None], targets.T[None]).mean()
