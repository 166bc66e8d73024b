"""Modules as users write them, with PyTorch's default initialisation."""

import torch
from torch import nn


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, outputs))


class Lstm(nn.Module):
    def __init__(self, inputs, outputs, layer=nn.LSTM, batch_first=True):
        super().__init__()
        self.recurrent, self.head = layer(inputs, 8, batch_first=batch_first), nn.Linear(8, outputs)

    def forward(self, days):
        return self.head(self.recurrent(days)[0][:, -1])


class Tcn(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        first = nn.utils.parametrizations.weight_norm(nn.Conv1d(inputs, 8, 2))
        self.layers = nn.Sequential(
            first, nn.BatchNorm1d(8), nn.GELU(), nn.Dropout(0.1), nn.Conv1d(8, outputs, 2, 1, 0, 2)
        )

    def forward(self, days):
        return self.layers(days.mT)[:, :, -1]


class BuiltIn(nn.Module):
    """The engine's net of one hidden layer or none, with its weights in the same order."""

    def __init__(self, inputs, outputs, hidden=16):
        super().__init__()
        self.hidden = hidden
        self.first = nn.Parameter(torch.cat([torch.randn(hidden, inputs) / inputs**0.5, torch.zeros(outputs, inputs)]))
        self.last = nn.ParameterList([torch.zeros(outputs, hidden)])

    def forward(self, rows):
        units = rows @ self.first.T
        return units[:, self.hidden :] + units[:, : self.hidden].relu() @ self.last[0].T
