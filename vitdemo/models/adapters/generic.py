"""Any other `nn.Module`. No library says what its parts are, so they are measured, once."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import torch
from torch import Tensor, nn

from vitdemo.errors import InputError, first_line
from vitdemo.models.adapters import structure
from vitdemo.models.base import ImageModel, Logits, Tokens
from vitdemo.models.classifier import Classifier
from vitdemo.models.hooks import output_and_logits
from vitdemo.models.labels import numbered_labels
from vitdemo.models.options import NO_OPTIONS, ModelOptions
from vitdemo.models.preprocess import Pixels, Preprocess
from vitdemo.notices import About, Notice

UNNORMALISED = "It gets pixels in [0, 1], as no mean and std were given."
TINY = 1e-38  # a probability that has underflowed


class Measured(ImageModel):
    """A model whose blocks and feature map are found by watching it."""

    network: Any
    allows_bfloat16 = False  # nobody knows what its code would do in it
    memory_format = torch.contiguous_format  # `view` fails on any other
    stack: structure.Stack | None = None
    last_grid: structure.Call | None = None

    def measure(self) -> None:
        calls = structure.record_calls(self)
        self.differentiable = structure.has_gradient(self)
        self.last_grid = structure.last_grid(calls)
        self.stack = structure.find_stack(self, calls) if self.differentiable else None
        self.layout = structure.find_layout(self, calls, self.stack) if self.stack else None
        self.has_feature_map = bool(self.layout or self.last_grid)

    @property
    def blocks(self) -> Sequence[nn.Module]:
        assert self.stack
        return [self.get_submodule(name) for name in self.stack.blocks]

    def tokens_after(self, given: Tensor, returned: Tensor) -> Tokens:
        assert self.stack
        return self.stack.tokens_after(given, returned)

    def read_out(self, tokens: Tokens) -> Logits:
        assert self.stack
        return self.stack.read_out(self, tokens)

    def feature_map(self, pixels: Pixels) -> tuple[Tensor, Logits]:
        if self.layout and self.stack:
            return self.stack.feature_map(self, pixels)
        assert self.last_grid
        layer = self.get_submodule(self.last_grid.name)
        return output_and_logits(self, layer, pixels, call=self.last_grid.number)


class GenericClassifier(Measured, Classifier):
    activation: Literal["softmax", "sigmoid"] | None = None  # if its outputs are probabilities

    def set_size(self, size: tuple[int, int]) -> None:
        self.set_preprocess(self.preprocess.resized_to(size))
        try_out(self.name, self.network, self.noise())
        self.measure()

    def as_logits(self, output: Any) -> Logits:
        scores = _scores(self.name, output)
        if self.activation:
            scores = (
                scores.logit(1e-7) if self.activation == "sigmoid" else scores.clamp(TINY).log()
            )
        return super().as_logits(scores)


def own_normalisation(network: nn.Module) -> ModelOptions:
    """The mean and std that a module keeps for its input, as a `Normalize` layer does."""
    for layer in network.modules():
        held = vars(layer) | dict(layer.named_buffers(recurse=False))
        held |= dict(layer.named_parameters(recurse=False))
        pair = [held.get(name) for name in ("mean", "std")]
        if all(isinstance(values, Tensor | list | tuple) for values in pair):
            with suppress(InputError, TypeError, ValueError):  # then they are something else
                mean, std = (torch.as_tensor(values).flatten().tolist() for values in pair)
                return ModelOptions.of(mean=mean, std=std)
    return NO_OPTIONS


def wrap_module(
    name: str, module: nn.Module, size: tuple[int, int] | None, channels: int
) -> Classifier | None:
    return size and measured(name, module, Preprocess.plain(size, channels))


def measured(
    name: str, module: nn.Module, preprocess: Preprocess, labels: Sequence[str] | None = None
) -> GenericClassifier:
    blank = torch.full((1, preprocess.channels, *preprocess.size), 0.5)
    scores = _scores(name, try_out(name, module, blank))
    if labels is None or len(labels) != scores.shape[1]:
        labels = numbered_labels(scores.shape[1])
    model = GenericClassifier(name, module, preprocess, labels).to(scores.device).eval()
    if activation := _activation(scores):
        model.activation = activation
        model.notices = (
            Notice(
                About.OUTPUTS,
                f"{name} gives probabilities, so its logits are worked back from them.",
            ),
        )
    if activation == "sigmoid":
        model.make_multi_label()
    model.measure()
    return model


def try_out(name: str, module: nn.Module, pixels: Pixels) -> Any:
    """The module's output for these pixels, with the steps that led to it."""
    weights = (*module.parameters(), *module.buffers(), pixels)
    try:
        with torch.enable_grad():
            return module(pixels.to(weights[0].device).requires_grad_().clone())
    except Exception as error:  # a module may raise anything
        raise InputError(
            f"{name} fails on an input of the shape {tuple(pixels.shape)}: {first_line(error)}. "
            "Give the size and channels that it was trained with."
        ) from error


def is_plain(output: Any, classes: int) -> bool:
    """Whether this is simply a logit for each class."""
    fits = isinstance(output, Tensor) and output.shape == (1, classes)
    return fits and not _activation(output)


def usual_normalisation(library: str, mean: Sequence[float], std: Sequence[float]) -> Notice:
    return Notice(
        About.PREPROCESSING,
        f"{UNNORMALISED} {library}'s weights for it take mean={mean}, std={std}.",
    )


def _scores(name: str, output: Any) -> Tensor:
    """A model may also give features or attention, in a mapping or a tuple."""
    if isinstance(output, Mapping):
        # PP-LCNet calls its logits a hidden state.
        output = output.get("logits", output.get("last_hidden_state") if len(output) == 1 else None)
    elif isinstance(output, tuple | list):
        rows = [part for part in output if isinstance(part, Tensor) and part.ndim == 2]
        output = rows[0] if len(rows) == 1 else None
    if not isinstance(output, Tensor):
        raise InputError(f"Which output of {name} holds its logits? Have it return those alone.")
    if output.shape[2:].numel() > 1:
        shape = tuple(output.shape)
        raise InputError(f"{name} gives the shape {shape}, and a classifier (batch, classes).")
    return output.reshape(len(output) if output.ndim else 1, -1)


def _activation(scores: Tensor) -> Literal["softmax", "sigmoid"] | None:
    """The last step that computed anything, if it made probabilities."""
    step = scores.grad_fn
    while step and step.name().startswith(("View", "Reshape", "Squeeze", "UnsafeView")):
        step = step.next_functions[0][0]
    name = step.name() if step else ""
    return (
        "softmax"
        if name.startswith("Softmax")
        else "sigmoid"
        if name.startswith("Sigmoid")
        else None
    )
