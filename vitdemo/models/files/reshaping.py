"""Changing a network as fine-tuning scripts do, until it takes a file's weights."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from vitdemo.errors import InputError, some_of
from vitdemo.models.files import questions
from vitdemo.models.options import ModelOptions

Weights = Mapping[str, Tensor]


class Misfit(ValueError):
    """The weights are not those of this network. Another library's may take them."""

    def __init__(self, faults: dict[str, list[str]]) -> None:
        super().__init__("; ".join(f"{fault} {some_of(keys, 3)}" for fault, keys in faults.items()))
        self.count = sum(map(len, faults.values()))


def misfits(network: nn.Module, weights: Weights) -> dict[str, list[str]]:
    own = network.state_dict()
    shared = [key for key in own if key in weights]
    faults = {
        "it lacks": [key for key in own if key not in weights and "num_batches_tracked" not in key],
        "it also has": [key for key in weights if key not in own],
        "the shapes differ for": [key for key in shared if own[key].shape != weights[key].shape],
    }
    return {fault: keys for fault, keys in faults.items() if keys}


def fill(network: nn.Module, weights: Weights) -> None:
    if faults := misfits(network, weights):
        raise Misfit(faults)
    state = network.state_dict()  # it carries the layers' versions, which MNASNet asks for
    state.update(weights)
    network.load_state_dict(state)
    network.eval()


def input_channels(network: nn.Module, weights: Weights) -> int:
    """Those of the first convolution, as the file has it."""
    names = (name for name, layer in network.named_modules() if isinstance(layer, nn.Conv2d))
    first = weights.get(f"{next(names, '')}.weight")
    channels = 3 if first is None or first.ndim != 4 else first.shape[1]
    if channels not in (1, 3):
        raise InputError(f"These weights take {channels} channels. An image has one or three.")
    return channels


def refit_head(
    network: nn.Module, weights: Weights, paths: Sequence[str], options: ModelOptions
) -> bool:
    """Rebuilds the first of these parts that holds every misfit. Gives whether there was one."""
    keys = [key for keys in misfits(network, weights).values() for key in keys]
    for path in paths:
        prefix = f"{path}."
        if not keys or not all(key.startswith(prefix) for key in keys):
            continue
        inside = {
            key.removeprefix(prefix): weights[key] for key in weights if key.startswith(prefix)
        }
        head = _layer(inside, "") if "weight" in inside else _sequential(inside, options)
        if head is not None:
            network.set_submodule(path, head)
            return True
    return False


def _sequential(weights: Weights, options: ModelOptions) -> nn.Sequential | None:
    """An index that has no weights held an activation, or dropout."""
    matches = [re.fullmatch(r"(\d\d?)\.\w+", key) for key in weights]
    layers = {int(match[1]): _layer(weights, f"{match[1]}.") for match in matches if match}
    if not matches or not all(matches) or not all(layers.values()):
        return None
    linear = sorted(index for index, layer in layers.items() if isinstance(layer, nn.Linear))
    for start, end in pairwise(linear):
        if gaps := [index for index in range(start, end) if index not in layers]:
            layers[gaps[0]] = _activation(options)
    return nn.Sequential(*(layers.get(index) or nn.Identity() for index in range(max(layers) + 1)))


def _activation(options: ModelOptions) -> nn.Module:
    kind: Any = questions.answer_to("head_activation", options)
    if kind is None:
        usual, *others = questions.CHOICES["head_activation"]
        raise InputError(
            "The head has several layers, and weights do not record the activation between them. "
            f"For ReLU, give {questions.with_answer(options, 'head_activation', usual)}. The other "
            f"choices are {', '.join(others)}."
        )
    return kind()


def _layer(weights: Weights, prefix: str) -> nn.Module | None:
    weight, has_bias = weights.get(f"{prefix}weight"), f"{prefix}bias" in weights
    if weight is None or weight.ndim not in (1, 2):
        return None
    if weight.ndim == 2:
        return nn.Linear(weight.shape[1], len(weight), has_bias)
    return (nn.BatchNorm1d if f"{prefix}running_mean" in weights else nn.LayerNorm)(len(weight))
