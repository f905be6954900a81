"""A model from a file that holds only its weights. What is assumed goes into its notices."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from vitdemo.caller import setting
from vitdemo.errors import InputError, some_of
from vitdemo.models import adapters
from vitdemo.models.adjusting import NORMALISES_ITSELF, adjust, check_normalised_once
from vitdemo.models.base import ImageModel
from vitdemo.models.classifier import Classifier
from vitdemo.models.files import questions
from vitdemo.models.files.reshaping import Misfit
from vitdemo.models.files.weights import WeightsFile, read_weights_file
from vitdemo.models.options import NO_OPTIONS, ModelOptions
from vitdemo.notices import About, Notice

EMA = re.compile(r"(?<![a-z])(ema|averaged|swa)(?![a-z])", re.IGNORECASE)
NORMALISING = re.compile(r"(^|[._])(mean|mu)$")
AS_IMAGENET = Notice(About.LABELS, "Assumed that its 1,000 classes are ImageNet's.")


def open_state_dict(path: Path, given: ModelOptions) -> ImageModel:
    file = read_weights_file(path)
    given = given.over(ModelOptions.of(arch=given.arch or _recorded_architecture(path, file)))
    arch, faults = questions.architecture(given), []
    for adapter in adapters.for_architecture(arch):
        try:
            return _opened(path.name, file, adapter, given)
        except Misfit as misfit:
            faults.append(misfit)
    closest = min(faults, key=lambda fault: fault.count)
    raise InputError(f"{path.name} does not fit {arch}: {closest}. Check {setting('arch')}.")


def _opened(name: str, file: WeightsFile, adapter: Any, given: ModelOptions) -> ImageModel:
    names = adapter.weight_names(given)
    prefix, weights = _state_dict(file, names)
    layers_values, layers_keys = _normalising_layer(file, {prefix + key for key in names})
    check_normalised_once(name, layers_values, given)
    weights = {key: tensor for key, tensor in weights.items() if prefix + key not in layers_keys}
    recorded = _recorded_options(file)
    options = layers_values.over(given.over(recorded))

    model = adapter.from_weights(name, weights, options, file.arguments)
    if prefix:
        _check_nothing_beside(name, file, prefix)
        model.notices += (Notice(About.METHOD, _which_weights(file, prefix, layers_keys)),)
    if layers_keys:
        model.notices += (NORMALISES_ITSELF,)
    if honoured := [option for option in recorded.given if option not in given.given]:
        sentence = f"The arguments that it recorded give its {some_of(honoured, 9)}."
        model.notices += (Notice(About.PREPROCESSING, sentence),)
    model.assumption = f"Assumed for {Path(questions.architecture(options)).name}"
    adjust(model, options)

    labels = _recorded_labels(file, len(model.labels))
    if labels and isinstance(model, Classifier):
        return model.with_labels(labels)
    return model.with_notice(AS_IMAGENET) if model.label_ids else model


def _recorded_architecture(path: Path, file: WeightsFile) -> str:
    """Only a library's name counts: a file never gets to name code."""
    recorded = file.recorded(str, "arch", "architecture", "model_name", "model", "backbone")
    # Where both libraries have the name, an argument that only one's script has tells which it is.
    library = "timm:" if "crop_pct" in file.arguments else ""
    library = "torchvision:" if "val_crop_size" in file.arguments else library
    for name in recorded:
        for arch in (library + name, name):
            if re.fullmatch(r"[\w.-]+", name) and adapters.knowing(arch):
                return arch
    advice = f"Give {setting('arch')}, a name from timm or torchvision"
    raise InputError(f"{path.name} does not say what model it is. {advice}.")


def _state_dict(file: WeightsFile, own: set[str]) -> tuple[str, dict[str, Tensor]]:
    """The prefix under which most of the network's weights are found; EMA's, where two tie."""
    prefixes = []
    for key in file.tensors:
        starts = (dot.end() for dot in re.finditer(r"^|\.", key))
        prefixes += [key[:start] for start in starts if key[start:] in own]

    def fit(prefix: str) -> tuple[int, bool]:
        return sum(prefix + key in file.tensors for key in own), bool(EMA.search(prefix))

    best = max(dict.fromkeys(prefixes or [""]), key=fit)
    inside = (key for key in file.tensors if key.startswith(best))
    return best, {key.removeprefix(best): file.tensors[key] for key in inside}


def _check_nothing_beside(name: str, file: WeightsFile, prefix: str) -> None:
    """A few layers beside the network are a head or a stem of the user's, and change the answer.

    As many tensors as the network has are another network, such as its EMA copy or a teacher.
    """
    parent = re.sub(r"[^.]*\.$", "", prefix)
    parts = defaultdict(list)
    for key in file.tensors:
        if key.startswith(parent):
            parts[key.removeprefix(parent).partition(".")[0]].append(key)
    network = parts.pop(prefix.removeprefix(parent).removesuffix("."))
    for keys in parts.values():
        layers = [key for key in keys if key.endswith("weight") and file.tensors[key].ndim > 1]
        if layers and len(keys) < len(network) / 2:
            raise InputError(
                f'Beside the network under "{prefix[:-1]}", {name} holds {some_of(layers, 2)}. To '
                f"use those too, give {setting('arch')} your own class, as file.py:name. To leave "
                "them out, save the network's state dict alone."
            )


def _normalising_layer(file: WeightsFile, own: set[str]) -> tuple[ModelOptions, set[str]]:
    """The mean and std of a layer that stood before the network, and their keys."""
    for key, mean in file.tensors.items():
        if key in own or not NORMALISING.search(key) or mean.numel() not in (1, 3) or not mean.ndim:
            continue
        for word in ("std", "sigma"):
            std_key = NORMALISING.sub(rf"\g<1>{word}", key)
            if std_key in file.tensors:
                std = file.tensors[std_key]
                return ModelOptions.of(mean=_decimals(mean), std=_decimals(std)), {key, std_key}
    return NO_OPTIONS, set()


def _decimals(values: Tensor) -> tuple[float, ...]:
    return tuple(float(f"{value:.6g}") for value in values.flatten().tolist())


def _recorded_options(file: WeightsFile) -> ModelOptions:
    """What timm's and torchvision's train.py store of the input under `args`."""
    used = file.arguments
    size = used.get("input_size") or used.get("img_size") or used.get("val_crop_size")
    mode, interpolation = used.get("crop_mode"), used.get("interpolation")
    try:
        crop = used.get("crop_pct")
        if used.get("val_crop_size") and used.get("val_resize_size"):
            crop = min(1, used["val_crop_size"] / used["val_resize_size"])
        return ModelOptions.of(
            mean=used.get("mean"),
            std=used.get("std"),
            size=size[-2:] if isinstance(size, list | tuple) else size,
            crop=crop,
            resize="crop" if mode == "center" else mode,
            interpolation=None if interpolation == "random" else interpolation,
        )
    except (InputError, TypeError, AttributeError) as error:
        raise InputError(f"Its recorded arguments cannot be honoured: {error}") from error


def _recorded_labels(file: WeightsFile, count: int) -> list[str] | None:
    lists = [*file.recorded(list | tuple, "classes", "class_names", "label_names", "labels")]
    for numbers in file.recorded(Mapping, "class_to_idx", "label2id"):
        if set(numbers.values()) == set(range(count)):
            lists.append(sorted(numbers, key=numbers.get))
    for names in lists:
        if len(names) == count:
            return [str(name) for name in names]
    return None


def _which_weights(file: WeightsFile, prefix: str, used: set[str]) -> str:
    others = (key for key in file.tensors if not key.startswith(prefix) and key not in used)
    left_out = [key for key in others if file.tensors[key].ndim]
    kind = "EMA weights" if EMA.search(prefix) else "weights"
    rest = f", and left out {some_of(left_out, 2)}" if left_out else ""
    return f'Used the {kind} under "{prefix[:-1]}"{rest}.'
