"""A timm model from a file that holds only its weights. What is assumed goes into its notices."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor

from vitdemo.caller import setting
from vitdemo.errors import InputError, some_of
from vitdemo.models.adapters.timm import TimmClassifier, from_timm, options_for
from vitdemo.models.base import ImageModel
from vitdemo.models.files.weights import WeightsFile, read_weights_file
from vitdemo.models.options import ModelOptions

EMA = re.compile(r"(?<![a-z])(ema|averaged|swa)(?![a-z])", re.IGNORECASE)


def open_state_dict(path: Path, given: ModelOptions) -> TimmClassifier:
    file = read_weights_file(path)
    arch = _architecture(path, file, given.arch)
    prefix, weights = _state_dict(file, _skeleton(arch))
    options = options_for(_skeleton(arch), weights, given.size)
    if faults := _mismatch(_skeleton(arch, **options).state_dict(), weights):
        raise InputError(f"{path.name} does not fit {arch}: {faults}.")
    network = timm.create_model(arch, **options)
    network.load_state_dict(weights, strict=False)

    labels = _recorded_labels(file, network.num_classes)
    model = from_timm(path.name, network, labels)
    model.notices = (
        *_which_weights(file, prefix),
        *_assumptions(model, arch, given),
        *(
            ["Assumed that its 1,000 classes are ImageNet's."]
            if model.label_ids and not labels
            else ()
        ),
    )
    return model


def _architecture(path: Path, file: WeightsFile, arch: str | None) -> str:
    if arch is None:
        recorded = file.recorded(str, "arch", "architecture", "model_name", "model", "backbone")
        arch = next(filter(timm.is_model, recorded), None)
    if arch is None:
        advice = f"Give {setting('arch')}, a timm name"
        raise InputError(f"{path.name} does not say what model it is. {advice}.")
    if not re.fullmatch(r"[\w.]+", arch) or not timm.is_model(arch):
        close = timm.list_models(f"{re.split('[^a-z0-9]', arch.lower())[0]}*") or ["resnet50"]
        raise InputError(f'timm has no architecture "{arch}". It has {some_of(close)}.')
    return arch


def _skeleton(arch: str, **options: Any) -> Any:
    """The network's names and shapes, which take no memory."""
    with torch.device("meta"):
        return timm.create_model(arch, **options)


def _state_dict(file: WeightsFile, network: Any) -> tuple[str, dict[str, Tensor]]:
    """The prefix under which most of the network's weights are found; EMA's, where two tie."""
    own = network.state_dict().keys()
    cuts = ((key, dot.end()) for key in file.tensors for dot in re.finditer(r"^|\.", key))
    prefixes = dict.fromkeys(key[:cut] for key, cut in cuts if key[cut:] in own)

    def merit(prefix: str) -> tuple[int, bool]:
        return sum(prefix + key in file.tensors for key in own), bool(EMA.search(prefix))

    best = max(prefixes or [""], key=merit)
    inside = (key for key in file.tensors if key.startswith(best))
    return best, {key.removeprefix(best): file.tensors[key] for key in inside}


def _mismatch(own: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> str:
    faults = {
        "it lacks": [k for k in own if k not in weights and "num_batches_tracked" not in k],
        "it also has": [key for key in weights if key not in own],
        "the shapes differ for": [
            k for k in own if k in weights and own[k].shape != weights[k].shape
        ],
    }
    return "; ".join(f"{fault} {some_of(keys, 3)}" for fault, keys in faults.items() if keys)


def _recorded_labels(file: WeightsFile, count: int) -> list[str] | None:
    lists = [*file.recorded(list | tuple, "classes", "class_names", "label_names", "labels")]
    for numbers in file.recorded(Mapping, "class_to_idx", "label2id"):
        if set(numbers.values()) == set(range(count)):
            lists.append(sorted(numbers, key=numbers.get))
    return next(([str(name) for name in names] for names in lists if len(names) == count), None)


def _which_weights(file: WeightsFile, prefix: str) -> list[str]:
    left_out = [
        key for key in file.tensors if not key.startswith(prefix) and file.tensors[key].ndim
    ]
    kind = "EMA weights" if EMA.search(prefix) else "weights"
    rest = f", and left out {some_of(left_out, 2)}" if left_out else ""
    return [f'Used the {kind} under "{prefix[:-1]}"{rest}.'] if prefix else []


def _assumptions(model: ImageModel, arch: str, given: ModelOptions) -> list[str]:
    own = model.preprocess
    assumed = {
        f"a mean of {', '.join(f'{value:g}' for value in own.mean)}": given.mean,
        f"a std of {', '.join(f'{value:g}' for value in own.std)}": given.std,
        f"a size of {own.size[0]} px": given.size,
        f"a centre crop of {own.crop:.1%}": None,
    }
    return [f"Assumed for {arch}: {'; '.join(text for text, set_ in assumed.items() if not set_)}."]
