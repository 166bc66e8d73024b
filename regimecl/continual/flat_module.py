"""A user's `torch.nn.Module` as a function of one flat vector, which is how the engine keeps weights."""

import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from regimecl.continual.network import BLOCK
from regimecl.errors import SettingsError

Factory = Callable[[int, int], nn.Module]
"""From the numbers of inputs and outputs to a new module."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's global generator, the only one that modules draw from, and leave it as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def require(condition: object, fault: str) -> None:
    """Refuse a user's network, with the cause and the fix."""
    if not condition:
        raise SettingsError(f"network: {fault}")


@contextmanager
def _explaining(failure: str, fix: str) -> Iterator[None]:
    """Turn whatever a user's code raises into a refusal."""
    try:
        yield
    except Exception as error:
        raise SettingsError(f"network: {failure} {error!r}; {fix}") from error


def _build(factory: Factory, inputs: int, outputs: int, seed: int) -> nn.Module:
    """A factory may draw its weights from any global generator, so all are seeded and then restored."""
    of_python = random.getstate()
    of_numpy = np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    fix = "it must take the numbers of inputs and outputs, and return a torch.nn.Module"
    try:
        with seeded(seed), _explaining(f"factory({inputs}, {outputs}) raised", fix):
            module = factory(inputs, outputs)
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)
    require(isinstance(module, nn.Module), f"the factory returned {type(module).__name__}; {fix}")
    return module.to("cpu", torch.float32).eval()


class FlatModule:
    """A vector holds the trainable parameters, and then the frozen ones and the buffers, such as running statistics."""

    def __init__(self, factory: Factory, row: tuple[int, ...], outputs: int, seed: int) -> None:
        """A new module, which maps a batch of rows of the shape `row` to `outputs` numbers each."""
        self.module = module = _build(factory, row[-1], outputs, seed)
        self.row = row
        self.outputs = outputs
        self._training = False
        hint = "" if len(row) > 1 else ", or be given `window` if it reads sequences"
        axes = "window, inputs" if len(row) > 1 else "inputs"
        self._contract = f"it must map [batch, {axes}], with rows of {list(row)}, to a tensor [batch, {outputs}]{hint}"
        require(
            any(each.requires_grad for each in module.parameters()),
            "the module has no parameters to train; give it layers that require gradients, "
            "and keep a list of them in torch.nn.ModuleList",
        )
        with seeded(seed), torch.no_grad():
            self(torch.ones(3, *row))  # gives a lazy module its sizes
        trainable = {name: each for name, each in module.named_parameters() if each.requires_grad}
        # A buffer that is not finite in float32, such as a mask of -inf, stays in the module as a constant.
        buffers = {name: each for name, each in module.named_buffers() if _fits_a_vector(each)}
        tensors = trainable | dict(module.named_parameters()) | buffers
        self.shapes = {name: list(each.shape) for name, each in tensors.items()}
        self._sizes = [each.numel() for each in tensors.values()]
        self._places = [(module.get_submodule(path), key) for path, _, key in (n.rpartition(".") for n in tensors)]
        self._trainable = {each: each.numel() for each in trainable.values()}
        self.size = sum(self._sizes)
        self.trained = sum(self._trainable.values())

    def __call__(self, rows: Tensor, training: bool = False) -> Tensor:
        """[batch, outputs]. The module gets a copy of the rows, as it may change them in place."""
        self._set_mode(training)
        with _explaining("the module raised", self._contract):
            outputs = self.module(rows.clone(memory_format=torch.contiguous_format))
        require(isinstance(outputs, Tensor), f"the module returned {type(outputs).__name__}; {self._contract}")
        if len(rows) == outputs.dim() == 1:  # a `squeeze()` takes the batch's axis too
            outputs = outputs[None]
        shape = list(outputs.shape)
        require(shape == [len(rows), self.outputs], f"the module returned the shape {shape}; {self._contract}")
        return outputs.to(torch.float32, copy=True)  # it may be a view of weights that the next `load` overwrites

    def _set_mode(self, training: bool) -> None:
        if training != self._training:
            self._training = training
            self.module.train(training)

    @torch.no_grad()
    def evaluate(self, vector: Tensor, rows: Tensor) -> Tensor:
        """The outputs in evaluation mode. Blocks are of one size, as a kernel's rounding may depend on its batch's."""
        self.load(vector)
        padded = torch.cat([rows, rows.new_zeros(-len(rows) % BLOCK if len(rows) else BLOCK, *self.row)])
        return torch.cat([self(block) for block in padded.split(BLOCK)])[: len(rows)]

    @torch.no_grad()
    def load(self, vector: Tensor) -> None:
        """Tensors are looked up each time, as a module may replace a buffer instead of changing it."""
        for place, values in zip(self._places, vector.split(self._sizes), strict=True):
            tensor = getattr(*place)
            tensor.copy_(values.view_as(tensor))

    def vector(self) -> Tensor:
        return torch.cat([getattr(*place).detach().float().flatten() for place in self._places])

    def layers(self) -> Tensor:
        """Per trainable weight, the number of the submodule that holds it, in the order of their definition."""
        numbers: dict[nn.Module, int] = {}
        owners = [numbers.setdefault(owner, len(numbers)) for owner, _ in self._places]
        return torch.from_numpy(np.repeat(owners, self._sizes)[: self.trained])

    def gradient(self, outputs: Tensor, slopes: Tensor) -> Tensor:
        """By the trainable weights, of a loss whose derivative by `outputs` is `slopes`."""
        fix = "compute the output from its parameters with torch alone, and do not detach it"
        with _explaining("autograd cannot differentiate the module:", fix):
            parts = torch.autograd.grad(outputs, list(self._trainable), slopes, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    @torch.enable_grad()
    def row_gradients(self, rows: Tensor, slopes: Tensor) -> Tensor:
        """`gradient` for each row by itself, [batch, trainable weights], in evaluation mode."""
        self._set_mode(False)
        # Recurrent layers can be mapped only if each row has the weights to itself, and only outside oneDNN.
        copies = [each.detach().expand(len(rows), *each.shape) for each in self._trainable]
        try:
            with warnings.catch_warnings(action="ignore"), torch.backends.mkldnn.flags(enabled=False), torch.no_grad():
                parts = torch.func.vmap(torch.func.grad(self._product))(copies, rows, slopes)
            return torch.cat([part.reshape(len(rows), -1) for part in parts], dim=1)
        except Exception:  # vmap follows neither branches on data nor a custom autograd function
            return torch.stack(list(map(self.gradient, map(self, rows.split(1)), slopes.split(1))))

    def _product(self, weights: list[Tensor], row: Tensor, slope: Tensor) -> Tensor:
        """Of one row's outputs and slopes, with `weights` in place of the trainable parameters."""
        # Weights are tied here, as torch's own tying leaves a layer that has two names holding the wrong tensors.
        given = dict(zip(self._trainable, weights, strict=True))
        uses = {
            use: given[parameter]
            for path, layer in self.module.named_modules()
            for use, parameter in layer.named_parameters(path, recurse=False, remove_duplicate=False)
            if parameter in given
        }
        return (torch.func.functional_call(self.module, uses, row[None].clone(), tie_weights=False) * slope).sum()


def _fits_a_vector(buffer: Tensor) -> bool:
    return bool(buffer.isfinite().all()) and torch.equal(buffer.float().to(buffer.dtype), buffer)
