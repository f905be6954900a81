"""The last grid of features that leads to a network's logits, which Grad-CAM reads.

One image passes through the network, and the gradient of the logits tells which layers led to them.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from typing import Any, Literal

import torch
from jaxtyping import Float
from torch import Tensor, nn

from vitdemo.models.base import ImageModel, Logits, shared_copy
from vitdemo.models.preprocess import Pixels

Features = Float[Tensor, "batch channels rows columns"]
Order = Literal["channels first", "channels last", "tokens"]
MAX_PREFIX = 8  # tokens before the patches


@dataclass(frozen=True)
class Grid:
    """Where a layer's output holds a grid of features."""

    layer: str
    call: int  # which of that layer's uses
    size: tuple[int, int]
    order: Order

    def feature_map(self, model: ImageModel, pixels: Pixels) -> tuple[Features, Logits]:
        layer = model.get_submodule(self.layer)
        hooked, found = shared_copy(layer), []
        calls = count()

        def keep(_layer: nn.Module, _inputs: Any, output: Tensor) -> Tensor:
            if next(calls) != self.call:
                return output
            found.append(self.features_in(output))
            return self._put_back(found[0], output).clone()  # the next layer may work in place

        hooked.register_forward_hook(keep)
        logits = shared_copy(model, (layer, hooked))(pixels)
        return found[0], logits

    def features_in(self, output: Tensor) -> Features:
        if self.order == "tokens":
            return output[:, -math.prod(self.size) :].mT.unflatten(2, self.size)
        return output.permute(0, 3, 1, 2) if self.order == "channels last" else output

    def _put_back(self, features: Features, output: Tensor) -> Tensor:
        if self.order == "tokens":
            return torch.cat([output[:, : -math.prod(self.size)], features.flatten(2).mT], dim=1)
        return features.permute(0, 2, 3, 1) if self.order == "channels last" else features


@dataclass(frozen=True, eq=False)
class _Step:
    """One use of one layer."""

    name: str
    call: int
    layer: nn.Module
    output: Tensor
    gradient: Tensor  # of the logits


@torch.enable_grad()
def find_last_grid(model: ImageModel) -> Grid | None:
    """None if there is none, or if the head reads several, of which each tells only a part."""
    if any(isinstance(layer, torch.jit.ScriptModule) for layer in model.modules()):
        return None  # it takes no hooks, so a grid inside it would be overlooked
    steps, batch = _steps_to_logits(model)
    grids = _grids_of(steps, batch, model.preprocess.size)
    last = next(reversed(grids.values()), None)
    if last and last.order == "tokens" and not _is_in_reading_order(model, last):
        grids = {step: grid for step, grid in grids.items() if grid.order != "tokens"}
    if not grids:
        return None

    *earlier, step = grids
    if earlier:
        outputs = [each.output for each in earlier]
        gradients = torch.autograd.grad(step.output.sum(), outputs, allow_unused=True)
        if any(gradient is None for gradient in gradients):
            return None
    if grids[step].order != "tokens" and _is_only_a_stem(steps, step, batch):
        return None
    return grids[step]


def _steps_to_logits(model: ImageModel) -> tuple[list[_Step], int]:
    """The layers on which the logits depend, in the order in which they end. And their batch."""
    hooked = shared_copy(model)
    uses: Counter[str] = Counter()
    seen, batches = [], []

    def keep(name: str, layer: nn.Module, _inputs: Any, output: Any) -> Any:
        uses[name] += 1
        if not (isinstance(output, Tensor) and output.requires_grad and output.ndim > 2):
            return output
        seen.append((name, uses[name] - 1, layer, output))
        return output.clone()

    for name, layer in hooked.named_modules():
        layer.register_forward_hook(partial(keep, name))
    network = hooked.get_submodule("network")
    network.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
    logits = hooked(model.noise().requires_grad_())
    if not seen:
        return [], 1

    # A plain sum of the logits may be constant, where a mixture of them is not.
    mixture = torch.randn(logits.shape, generator=torch.Generator().manual_seed(0)).to(logits)
    outputs = [output for *_, output in seen]
    gradients = torch.autograd.grad(logits, outputs, mixture, retain_graph=True, allow_unused=True)
    steps = [
        _Step(*use, gradient)
        for use, gradient in zip(seen, gradients, strict=True)
        if gradient is not None and gradient.any()
    ]
    return steps, batches[0]


def _grids_of(steps: list[_Step], batch: int, image: tuple[int, int]) -> dict[_Step, Grid]:
    """Convolutions and norms begin a grid. Other layers keep to it, so pooling begins none."""
    grids: dict[_Step, Grid] = {}
    previous = None
    for step in steps:
        found = _size_and_order(step, previous, image) if len(step.output) == batch else None
        if found and math.prod(found[0]) > 1:
            grid = Grid(step.name, step.call, *found)
            if grid.features_in(step.gradient).any():  # in a ViT's last block only CLS has one
                grids[step] = previous = grid
    # One channel is a gate or a score for each cell, and no features to weigh.
    wide = {step: grid for step, grid in grids.items() if grid.features_in(step.output).size(1) > 1}
    return wide or grids


def _size_and_order(
    step: _Step, previous: Grid | None, image: tuple[int, int]
) -> tuple[tuple[int, int], Order] | None:
    shape, size = step.output.shape, previous and previous.size
    is_norm = isinstance(step.layer, nn.LayerNorm | nn.RMSNorm)
    if len(shape) == 3 and is_norm:
        rows = math.isqrt(shape[1] * image[0] // image[1])
        for each in (size, (rows, rows * image[1] // image[0])):
            if each and 0 <= shape[1] - math.prod(each) <= MAX_PREFIX:
                return each, "tokens"
    if len(shape) != 4:
        return None

    first, last = (shape[2], shape[3]), (shape[1], shape[2])
    if isinstance(step.layer, nn.Conv2d | nn.ConvTranspose2d):
        return first, "channels first"
    if first == last == size:  # as many channels as rows, so only the layer can tell
        if type(step.layer) in (nn.Linear, nn.LayerNorm):
            return last, "channels last"
        return (
            (first, "channels first") if previous and previous.order == "channels first" else None
        )
    if first == size:
        return first, "channels first"
    has_images_shape = abs(last[0] * image[1] / image[0] - last[1]) <= 1
    return (last, "channels last") if last == size or (is_norm and has_images_shape) else None


def _is_only_a_stem(steps: list[_Step], last: _Step, batch: int) -> bool:
    """Whether most weights work on places after it, in an arrangement that was not recognised."""

    def weights(some: list[_Step]) -> int:
        layers = {step.layer for step in some}
        return sum(each.numel() for layer in layers for each in layer.parameters(recurse=False))

    end = steps.index(last) + 1
    on_places = [step for step in steps[end:] if step.output.shape[:-1].numel() > batch]
    linear = [step for step in on_places if isinstance(step.layer, nn.Linear)]
    return weights(linear) > weights(steps[:end]) / 2


@torch.no_grad()
def _is_in_reading_order(model: ImageModel, grid: Grid) -> bool:
    """Whether each corner of the grid changes most when that corner of the image does."""

    def corner(tensor: Tensor, lower: bool, right: bool) -> Tensor:
        height, width = (max(1, side // 2) for side in tensor.shape[-2:])
        rows = slice(-height, None) if lower else slice(height)
        columns = slice(-width, None) if right else slice(width)
        return tensor[..., rows, columns]

    corners = list(product((False, True), repeat=2))
    before, changes = grid.feature_map(model, model.noise())[0], []
    for changed in corners:
        pixels = model.noise()
        corner(pixels, *changed).mul_(-1).add_(1)
        change = (grid.feature_map(model, pixels)[0] - before).norm(dim=1)
        changes.append([float(corner(change, *each).mean()) for each in corners])
    return torch.tensor(changes).argmax(1).tolist() == list(range(len(corners)))
