"""Any other `nn.Module`. No library says what its parts are, so they are measured, once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from vitdemo.models.adapters import normalisation, structure
from vitdemo.models.adapters.last_grid import Grid, find_last_grid
from vitdemo.models.adjusting import check_normalised_once
from vitdemo.models.base import ImageModel, Logits, Tokens
from vitdemo.models.classifier import Classifier
from vitdemo.models.contract import probe_images
from vitdemo.models.labels import numbered_labels
from vitdemo.models.options import ModelOptions
from vitdemo.models.outputs import Outputs, find_outputs
from vitdemo.models.preprocess import Pixels, Preprocess
from vitdemo.notices import About, Notice


class Measured(ImageModel):
    """A model whose blocks and feature map are found by watching it."""

    network: Any
    allows_bfloat16 = False  # nobody knows what its code would do in it
    takes_channels_last = False  # its code may call `view`, which fails on that
    stack: structure.Stack | None = None
    last_grid: Grid | None = None

    def measure(self) -> None:
        calls = structure.record_calls(self)
        self.differentiable = structure.has_gradient(self)
        self.stack = structure.find_stack(self, calls) if self.differentiable else None
        self.layout = structure.find_layout(self, calls, self.stack) if self.stack else None
        needs_grid = self.differentiable and not self.layout
        self.last_grid = find_last_grid(self) if needs_grid else None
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
        return self.last_grid.feature_map(self, pixels)


class GenericClassifier(Measured, Classifier):
    outputs: Outputs

    def forward(self, pixels: Pixels) -> Logits:
        return self.as_logits(self.outputs.logits(self.network, self.normalise(pixels)))

    def set_size(self, size: tuple[int, int]) -> None:
        self.set_preprocess(self.preprocess.resized_to(size))
        self.outputs = outputs_of(self.name, self.network, self.preprocess, self.outputs.width)
        self.measure()


def wrap_module(
    name: str, module: nn.Module, options: ModelOptions, channels: int
) -> Classifier | None:
    if options.size is None:
        return None
    model = users_module(name, module, Preprocess.plain(options.size, channels), options)
    if not (options.mean or options.std or model.normalises_itself):
        normalisation.check_takes_pixels(model)
    return model


def users_module(
    name: str,
    module: nn.Module,
    preprocess: Preprocess,
    options: ModelOptions,
    labels: Sequence[str] | None = None,
) -> GenericClassifier:
    """Unlike a library's own, it may hold a layer that normalises its input."""
    model = measured(name, module, preprocess, options.labels or labels)
    if own := normalisation.used_values(model):
        check_normalised_once(name, own, options)
        model.set_preprocess(preprocess.unnormalised(preprocess.channels))
        model.normalises_itself = True
    return model


def measured(
    name: str, module: nn.Module, preprocess: Preprocess, labels: Sequence[str] | None = None
) -> GenericClassifier:
    """The number of `labels` tells the logits from other outputs. Labels that fit name them."""
    outputs = outputs_of(name, module, preprocess, len(labels) if labels else None)
    if labels is None or len(labels) != outputs.width:
        labels = numbered_labels(outputs.width)
    model = GenericClassifier(name, module, preprocess, labels).to(_device_of(module)).eval()
    model.outputs = outputs
    if outputs.meaning in ("softmax", "sigmoid"):
        sentence = f"{name} gives probabilities, so its logits are worked back from them."
        model.notices = (Notice(About.OUTPUTS, sentence),)
    if outputs.meaning == "sigmoid":
        model.make_multi_label()
    model.measure()
    return model


def outputs_of(
    name: str, module: nn.Module, preprocess: Preprocess, classes: int | None = None
) -> Outputs:
    return find_outputs(name, module, probe_images(preprocess).to(_device_of(module)), classes)


def _device_of(module: nn.Module) -> torch.device:
    return next((t.device for t in (*module.parameters(), *module.buffers())), torch.device("cpu"))
