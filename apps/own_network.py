"""Your own PyTorch net, protected from forgetting: python apps/own_network.py [SOURCE...]"""

import sys

import torch
from torch import nn

import regimecl as rcl


class Lstm(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, 8, batch_first=True)
        self.head = nn.Linear(8, outputs)

    def forward(self, days: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(days)[0][:, -1])


prices = rcl.read_prices(*sys.argv[1:])
# Without a base the net has everything to learn, and so the most to forget.
options = {"network": Lstm, "window": 10, "base": "none", "config": {"network": {"members": 1}}}

run = rcl.backtest(prices, methods=["si+agem", "finetune"], challengers=["gjr-fhs"], **options)
print(run.summary()[["qlike_1d_ratio", "qlike_10d_ratio", "breach_rate_99"]].round(4))
print(run.forgetting().filter(like="forgetting").round(4).T)

rcl.Forecaster("si+agem", **options).fit(prices).save("runs/lstm-model")
print(rcl.Forecaster.load("runs/lstm-model", network=Lstm).forecast())
