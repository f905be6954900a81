"""A model from a file that holds only its weights. What is assumed goes into its notices."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from vitdemo.caller import setting
from vitdemo.errors import InputError, some_of
from vitdemo.models import adapters
from vitdemo.models.base import ImageModel
from vitdemo.models.classifier import Classifier
from vitdemo.models.files.reshaping import Misfit
from vitdemo.models.files.weights import WeightsFile, read_weights_file
from vitdemo.models.options import NO_OPTIONS, NORMALISES_ITSELF, ModelOptions
from vitdemo.notices import About, Notice

EMA = re.compile(r"(?<![a-z])(ema|averaged|swa)(?![a-z])", re.IGNORECASE)
NORMALISING = re.compile(r"(^|[._])(mean|mu)$")


def open_state_dict(path: Path, given: ModelOptions) -> ImageModel:
    file = read_weights_file(path)
    arch, faults = given.arch or _recorded_architecture(path, file), []
    for adapter in adapters.for_architecture(arch):
        try:
            return _opened(path.name, file, adapter, replace(given, arch=arch))
        except Misfit as misfit:
            faults.append(misfit)
    closest = min(faults, key=lambda fault: fault.count)
    raise InputError(f"{path.name} does not fit {arch}: {closest}. Check {setting('arch')}.")


def _opened(name: str, file: WeightsFile, adapter: Any, given: ModelOptions) -> ImageModel:
    own = adapter.weight_names(given)
    prefix, weights = _state_dict(file, own)
    inner, used = _normalising_layer(file, {prefix + key for key in own})
    inner.check_not_twice(name, given)
    weights = {key: tensor for key, tensor in weights.items() if prefix + key not in used}
    recorded = _recorded_options(file)
    options = inner.over(given.over(recorded))
    model = adapter.from_weights(name, weights, options, file.arguments)
    assumed = options.assumed(model.preprocess)
    preprocess = options.applied(model.preprocess)
    if preprocess.size != model.preprocess.size:
        model.set_size(preprocess.size)
    model.set_preprocess(preprocess)
    labels = _recorded_labels(file, len(model.labels))
    if labels and isinstance(model, Classifier):
        model = model.with_labels(labels)
    honoured = [option for option in recorded.given if option not in given.given]
    notices = []
    if prefix:
        notices.append(Notice(About.METHOD, _which_weights(file, prefix, used)))
    if inner.mean:
        model.normalises_itself = True
        notices.append(NORMALISES_ITSELF)
    if honoured:
        sentence = f"The arguments that it recorded give its {some_of(honoured, 9)}."
        notices.append(Notice(About.PREPROCESSING, sentence))
    if assumed:
        sentence = f"Assumed for {Path(options.arch or '').name}: {assumed}."
        notices.append(Notice(About.PREPROCESSING, sentence))
    if model.label_ids and not labels:
        notices.append(Notice(About.LABELS, "Assumed that its 1,000 classes are ImageNet's."))
    return model.with_notice(*notices)


def _recorded_architecture(path: Path, file: WeightsFile) -> str:
    """Only a library's name counts: a file never gets to name code."""
    recorded = file.recorded(str, "arch", "architecture", "model_name", "model", "backbone")
    names = (name for name in recorded if re.fullmatch(r"[\w.-]+", name))
    if arch := next(filter(adapters.knowing, names), None):
        return arch
    advice = f"Give {setting('arch')}, a name from timm or torchvision"
    raise InputError(f"{path.name} does not say what model it is. {advice}.")


def _state_dict(file: WeightsFile, own: set[str]) -> tuple[str, dict[str, Tensor]]:
    """The prefix under which most of the network's weights are found; EMA's, where two tie."""
    cuts = ((key, dot.end()) for key in file.tensors for dot in re.finditer(r"^|\.", key))
    prefixes = dict.fromkeys(key[:cut] for key, cut in cuts if key[cut:] in own)

    def merit(prefix: str) -> tuple[int, bool]:
        return sum(prefix + key in file.tensors for key in own), bool(EMA.search(prefix))

    best = max(prefixes or [""], key=merit)
    inside = (key for key in file.tensors if key.startswith(best))
    return best, {key.removeprefix(best): file.tensors[key] for key in inside}


def _normalising_layer(file: WeightsFile, own: set[str]) -> tuple[ModelOptions, set[str]]:
    """The mean and std of a layer that stood before the network, and their keys."""
    for key, mean in file.tensors.items():
        if key not in own and NORMALISING.search(key) and mean.numel() in (1, 3) and mean.ndim:
            keys = (NORMALISING.sub(rf"\g<1>{name}", key) for name in ("std", "sigma"))
            if partner := next((each for each in keys if each in file.tensors), None):
                values = (_decimals(mean), _decimals(file.tensors[partner]))
                return ModelOptions(None, *values), {key, partner}
    return NO_OPTIONS, set()


def _decimals(values: Tensor) -> tuple[float, ...]:
    return tuple(float(f"{value:.6g}") for value in values.flatten().tolist())


def _recorded_options(file: WeightsFile) -> ModelOptions:
    """What timm's train.py, and the scripts that copy it, store of the input under `args`."""
    used = file.arguments
    size = used.get("input_size") or used.get("img_size")
    mode, interpolation = used.get("crop_mode"), used.get("interpolation")
    try:
        return ModelOptions.of(
            mean=used.get("mean"),
            std=used.get("std"),
            size=size[-2:] if isinstance(size, list | tuple) else size,
            crop=used.get("crop_pct"),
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
    return next(([str(name) for name in names] for names in lists if len(names) == count), None)


def _which_weights(file: WeightsFile, prefix: str, used: set[str]) -> str:
    others = (key for key in file.tensors if not key.startswith(prefix) and key not in used)
    left_out = [key for key in others if file.tensors[key].ndim]
    kind = "EMA weights" if EMA.search(prefix) else "weights"
    rest = f", and left out {some_of(left_out, 2)}" if left_out else ""
    return f'Used the {kind} under "{prefix[:-1]}"{rest}.'
