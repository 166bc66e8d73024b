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


@contextmanager
def _all_seeded(seed: int) -> Iterator[None]:
    """A factory may draw its weights from any global generator."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        random.seed(seed)
        np.random.seed(seed)
        with seeded(seed):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)


def build(factory: Factory, inputs: int, outputs: int, seed: int) -> nn.Module:
    try:
        with _all_seeded(seed):
            module = factory(inputs, outputs)
    except Exception as error:
        raise SettingsError(
            f"network: factory({inputs}, {outputs}) raised {error!r}; "
            "it must take the numbers of inputs and outputs, and return a torch.nn.Module"
        ) from error
    if not isinstance(module, nn.Module):
        raise SettingsError(f"network: the factory returned {type(module).__name__}; return a torch.nn.Module")
    return module


class FlatModule:
    """A vector holds the trainable parameters, and then the frozen ones and the buffers, such as running statistics."""

    def __init__(self, module: nn.Module, row: tuple[int, ...], outputs: int, seed: int) -> None:
        """Takes over `module`, which maps a batch of rows of the shape `row` to `outputs` numbers each."""
        self.module, self.row, self.outputs = module.to("cpu", torch.float32).eval(), row, outputs
        self._training = False
        if not any(each.requires_grad for each in module.parameters()):
            raise SettingsError(
                "network: the module has no parameters to train; give it layers that require gradients, "
                "and keep a list of them in torch.nn.ModuleList"
            )
        with seeded(seed), torch.no_grad():
            self(torch.ones(3, *row))  # gives a lazy module its sizes
        self.trainable = {name: each for name, each in module.named_parameters() if each.requires_grad}
        # A buffer that is not finite in float32, such as a mask of -inf, stays in the module as a constant.
        buffers = {name: each for name, each in module.named_buffers() if _fits_a_vector(each)}
        tensors = self.trainable | dict(module.named_parameters()) | buffers
        self.shapes = {name: list(each.shape) for name, each in tensors.items()}
        self._sizes = [each.numel() for each in tensors.values()]
        owners = dict(module.named_modules())
        self._places = [(owners[path], key) for path, _, key in (name.rpartition(".") for name in tensors)]
        self.size, self.trained = sum(self._sizes), sum(self._sizes[: len(self.trainable)])

    def __call__(self, rows: Tensor, training: bool = False) -> Tensor:
        """[batch, outputs]. The module gets a copy of the rows, as it may change them in place."""
        if training != self._training:
            self._training = training
            self.module.train(training)
        try:
            outputs = self.module(rows.clone(memory_format=torch.contiguous_format))
        except Exception as error:
            raise SettingsError(f"network: the module raised {error!r}; {self._contract(rows)}") from error
        if not isinstance(outputs, Tensor):
            raise SettingsError(f"network: the module returned {type(outputs).__name__}; {self._contract(rows)}")
        if len(rows) == outputs.dim() == 1:  # a `squeeze()` takes the batch's axis too
            outputs = outputs[None]
        if outputs.shape != (len(rows), self.outputs):
            raise SettingsError(f"network: the module returned the shape {list(outputs.shape)}; {self._contract(rows)}")
        return outputs.to(torch.float32, copy=True)  # it may be a view of weights that the next `load` overwrites

    def _contract(self, rows: Tensor) -> str:
        axes = "batch, window, inputs" if len(self.row) > 1 else "batch, inputs"
        hint = "" if len(self.row) > 1 else ", or be given `window` if it reads sequences"
        return f"it must map [{axes}], here {list(rows.shape)}, to a tensor of {[len(rows), self.outputs]}{hint}"

    def evaluate(self, vector: Tensor, rows: Tensor) -> Tensor:
        """The outputs in evaluation mode. Blocks are of one size, as a kernel's rounding may depend on its batch's."""
        self.load(vector)
        padded = torch.cat([rows, rows.new_zeros(-len(rows) % BLOCK if len(rows) else BLOCK, *self.row)])
        with torch.no_grad():
            return torch.cat([self(block) for block in padded.split(BLOCK)])[: len(rows)]

    def load(self, vector: Tensor) -> None:
        with torch.no_grad():
            for tensor, values in zip(self._tensors(), vector.split(self._sizes), strict=True):
                tensor.copy_(values.view(tensor.shape))

    def vector(self) -> Tensor:
        return torch.cat([tensor.detach().float().flatten() for tensor in self._tensors()])

    def _tensors(self) -> list[Tensor]:
        """Looked up each time, as a module may replace a buffer instead of changing it."""
        return [getattr(owner, key) for owner, key in self._places]

    def layers(self) -> Tensor:
        """Per trainable weight, the number of the submodule that holds it, in the order of their definition."""
        numbers: dict[nn.Module, int] = {}
        owners = [numbers.setdefault(owner, len(numbers)) for owner, _ in self._places[: len(self.trainable)]]
        return torch.tensor(owners).repeat_interleave(torch.tensor(self._sizes[: len(owners)]))

    def gradient(self, outputs: Tensor, slopes: Tensor) -> Tensor:
        """By the trainable weights, of a loss whose derivative by `outputs` is `slopes`."""
        try:
            parts = torch.autograd.grad(outputs, list(self.trainable.values()), slopes, materialize_grads=True)
        except RuntimeError as error:
            raise SettingsError(
                f"network: autograd cannot differentiate the module: {error!r}; "
                "compute the output from its parameters with torch alone, and do not detach it"
            ) from error
        return torch.cat([part.flatten() for part in parts])

    def row_gradients(self, rows: Tensor, slopes: Tensor) -> Tensor:
        """`gradient` for each row by itself, [batch, trainable weights], in evaluation mode."""
        self._training = False
        self.module.eval()
        try:
            return self._mapped_gradients(rows, slopes)
        except Exception:  # vmap follows neither branches on data nor a custom autograd function
            with torch.enable_grad():
                pairs = zip(rows.split(1), slopes.split(1), strict=True)
                return torch.stack([self.gradient(self(row), slope) for row, slope in pairs])

    def _mapped_gradients(self, rows: Tensor, slopes: Tensor) -> Tensor:
        # Weights are tied here, as torch's own tying leaves a layer that has two names holding the wrong tensors.
        names = {parameter: name for name, parameter in self.trainable.items()}
        uses = {
            use: names[parameter]
            for path, layer in self.module.named_modules()
            for use, parameter in layer.named_parameters(path, recurse=False, remove_duplicate=False)
            if parameter in names
        }

        def product(weights: dict[str, Tensor], row: Tensor, slope: Tensor) -> Tensor:
            tied = {use: weights[name] for use, name in uses.items()}
            outputs = torch.func.functional_call(self.module, tied, (row[None].clone(),), tie_weights=False)
            return (outputs * slope).sum()

        # Recurrent layers can be mapped only if each row has the weights to itself, and only outside oneDNN.
        copies = {name: each.detach().expand(len(rows), *each.shape) for name, each in self.trainable.items()}
        with warnings.catch_warnings(action="ignore"), torch.backends.mkldnn.flags(enabled=False):
            parts = torch.func.vmap(torch.func.grad(product))(copies, rows, slopes)
        return torch.cat([part.reshape(len(rows), -1) for part in parts.values()], dim=1)


def _fits_a_vector(buffer: Tensor) -> bool:
    return bool(buffer.isfinite().all()) and torch.equal(buffer.float().to(buffer.dtype), buffer)
