"""The diagonal Fisher information, with the options that its users share."""

import torch
from torch import Tensor

from regimecl.continual.learner import Learner
from regimecl.continual.samples import Samples
from regimecl.errors import SettingsError
from regimecl.settings.learning import FisherSettings

MOST_ROWS = 4096
"""Importances are means over at most this many of a task's rows."""


def fisher_of(learner: Learner, samples: Samples, settings: FisherSettings) -> Tensor:
    """The mean over `samples` of the squared gradient at the learner's weights, [members, size]."""
    fisher = learner.model.sensitivity(learner.weights, samples.thinned(MOST_ROWS), settings.fisher)
    if settings.cap is not None:
        fisher = fisher.clamp(max=settings.cap)
    if settings.layers is not None:
        layer_of = learner.model.layer_of()
        if max(settings.layers, default=0) > layer_of.max():
            raise SettingsError(f"layers: the net has layers 0 to {int(layer_of.max())}, not {max(settings.layers)}")
        fisher = fisher * torch.isin(layer_of, torch.tensor(settings.layers))
    return fisher
