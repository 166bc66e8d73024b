"""What a model is built on. It is saved with the model, as its weights depend on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from regimecl.continual.flat_module import Factory
from regimecl.continual.module_network import ModuleNetwork
from regimecl.model.forecasting.base import HORIZONS, Base, open_base
from regimecl.model.forecasting.likelihood import OUTPUTS_PER_HORIZON, RiskLikelihood
from regimecl.model.inputs.names import ADAPTING_INPUTS, UNAIDED_INPUTS, from_series, series_inputs
from regimecl.settings import Settings

LEARNT_HORIZONS = HORIZONS[:2]
"""A new net learns these whatever is asked for, so that asking for another horizon changes nothing else."""


@dataclass(frozen=True)
class ModelSpec:
    inputs: Sequence[str]
    """The names of the columns that the nets read."""
    horizons: Sequence[int]
    """Those that the nets have outputs for."""
    base: Base | None
    own_network: ModuleNetwork | None = None
    """What takes the place of the built-in net. It is code, so the user brings it to a saved model."""

    @classmethod
    def new(cls, settings: Settings, base: Base | None = None) -> Self:
        """For a model that starts now, on `base` if that is at hand already."""
        base = base or open_base(settings.base)
        return cls(ADAPTING_INPUTS if base else UNAIDED_INPUTS, LEARNT_HORIZONS, base)

    @property
    def outputs(self) -> int:
        return OUTPUTS_PER_HORIZON * len(self.horizons)

    def with_covariates(self, series: Iterable[str]) -> Self:
        """With the inputs of some series after its own. `inputs.names.series_in` names those of a table."""
        if not (new := [name for name in series if set(self.inputs).isdisjoint(series_inputs(name))]):
            return self
        wider = replace(self, inputs=[*self.inputs, *series_inputs(*new)])
        own = self.own_network
        return wider.with_network(own.factory, own.window) if own else wider

    def earlier_widths(self) -> list[int]:
        """How many inputs the nets had before each series joined."""
        return [place for place, name in enumerate(self.inputs) if from_series(name) and name.endswith(" one")]

    def with_network(self, factory: Factory | None, window: int | None) -> Self:
        """On the user's own network, if there is a `factory`. Its module is built and checked."""
        if factory is None:
            return self
        own = ModuleNetwork(factory, len(self.inputs), window and int(window), self.outputs, RiskLikelihood())
        return replace(self, own_network=own)

    def fitted_horizons(self, wanted: Sequence[int]) -> Sequence[int]:
        """The horizons that the `wanted` ones are read from, the learnt ones first."""
        return self.horizons if set(wanted) <= set(self.horizons) else HORIZONS
