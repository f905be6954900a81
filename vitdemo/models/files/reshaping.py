"""Changing a network as fine-tuning scripts do, until it takes a file's weights."""

import re
from collections.abc import Mapping
from itertools import pairwise

from torch import Tensor, nn

from vitdemo.caller import setting
from vitdemo.errors import InputError, some_of
from vitdemo.notices import About, Notice

Weights = Mapping[str, Tensor]


class Misfit(ValueError):
    def __init__(self, faults: dict[str, list[str]]) -> None:
        super().__init__("; ".join(f"{fault} {some_of(keys, 3)}" for fault, keys in faults.items()))
        self.count = sum(map(len, faults.values()))


def misfits(network: nn.Module, weights: Weights) -> dict[str, list[str]]:
    own = network.state_dict()
    faults = {
        "it lacks": [k for k in own if k not in weights and "num_batches_tracked" not in k],
        "it also has": [key for key in weights if key not in own],
        "the shapes differ for": [
            k for k in own if k in weights and own[k].shape != weights[k].shape
        ],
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


def refit_head(network: nn.Module, weights: Weights, *places: str) -> tuple[Notice, ...]:
    """Rebuilds the first of these parts that holds every misfit. Gives what had to be assumed."""
    keys = [key for keys in misfits(network, weights).values() for key in keys]
    for place in places if keys else ():
        inside = {
            k.removeprefix(f"{place}."): t for k, t in weights.items() if k.startswith(f"{place}.")
        }
        if all(key.startswith(f"{place}.") for key in keys) and (head := _head(inside)) is not None:
            network.set_submodule(place, head)
            if not any(isinstance(layer, nn.ReLU) for layer in head.modules()):
                return ()
            advice = f"For any other, give {setting('arch')} your class, as file.py:name"
            return (
                Notice(
                    About.OUTPUTS,
                    f"Weights do not record activations, so ReLU is assumed in the head. {advice}.",
                ),
            )
    return ()


def _head(weights: Weights) -> nn.Module | None:
    """One layer, or a `Sequential`. Its places without weights are activations or dropout."""
    if "weight" in weights:
        return _layer(weights, "")
    found = [re.match(r"(\d\d?)\.\w+$", key) for key in weights]
    if not found or not all(found):
        return None
    layers = {int(m[1]): _layer(weights, f"{m[1]}.") for m in found if m}
    if not all(layers.values()):
        return None
    linear = sorted(place for place, layer in layers.items() if isinstance(layer, nn.Linear))
    for start, end in pairwise(linear):
        if gaps := [place for place in range(start, end) if place not in layers]:
            layers[gaps[0]] = nn.ReLU()
    return nn.Sequential(*(layers.get(place) or nn.Identity() for place in range(max(layers) + 1)))


def _layer(weights: Weights, prefix: str) -> nn.Module | None:
    weight, has_bias = weights.get(f"{prefix}weight"), f"{prefix}bias" in weights
    if weight is None or weight.ndim not in (1, 2):
        return None
    if weight.ndim == 2:
        return nn.Linear(weight.shape[1], len(weight), has_bias)
    return (nn.BatchNorm1d if f"{prefix}running_mean" in weights else nn.LayerNorm)(len(weight))
