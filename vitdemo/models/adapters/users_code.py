"""The user's own network: `--arch file.py:name`, a class or a function that builds it.

This runs that file. So the page never passes it on, and a file of weights cannot ask for it.
"""

import inspect
import sys
from collections.abc import Mapping
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import torch
from torch import nn

from vitdemo.caller import setting
from vitdemo.errors import InputError, first_line
from vitdemo.models.adapters import generic, normalisation
from vitdemo.models.classifier import Classifier
from vitdemo.models.files.reshaping import Weights, fill, input_channels
from vitdemo.models.labels import numbered_labels
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Preprocess

USUAL_SIDE = 224
CLASS_COUNTS = ("num_classes", "n_classes", "num_labels", "nb_classes")
TRIAL_CLASSES = 2  # until the weights tell how many there are


def knows(arch: str) -> bool:
    return bool(ModelOptions.of(arch=arch).code)


def weight_names(options: ModelOptions) -> set[str]:
    return set(_built(options, TRIAL_CLASSES).state_dict())


def from_weights(
    name: str, weights: Weights, options: ModelOptions, arguments: Mapping[str, Any]
) -> Classifier:
    network = _built(options, TRIAL_CLASSES)
    own = network.state_dict()
    resized = [
        key for key in own if key in weights and weights[key].shape[:1] != own[key].shape[:1]
    ]
    classes = len(weights[resized[0]]) if resized else 0
    if classes:
        network = _built(options, classes)
    fill(network, weights)
    network.requires_grad_(False)

    channels = input_channels(network, weights)
    size = options.size or _only_size(network, channels)
    is_told = bool(options.mean and options.std)
    if size is None:
        is_known = is_told or any(normalisation.held_values(network))
        raise _question(options, lacks_size=True, lacks_normalisation=not is_known)
    preprocess = Preprocess.plain(size, channels)
    model = generic.users_module(name, network, preprocess, options, numbered_labels(classes))
    if not (is_told or model.normalises_itself):
        raise _question(options, lacks_size=False, lacks_normalisation=True)
    return model


@torch.no_grad()
def _only_size(network: nn.Module, channels: int) -> tuple[int, int] | None:
    """The usual size, if the network takes that and no other, as most ViTs do."""

    def takes(side: int) -> bool:
        try:
            network(torch.zeros(2, channels, side, side))
        except Exception:  # a module may raise anything
            return False
        return True

    fits = takes(USUAL_SIDE) and not (takes(USUAL_SIDE - 32) or takes(USUAL_SIDE + 32))
    return (USUAL_SIDE, USUAL_SIDE) if fits else None


def _question(options: ModelOptions, *, lacks_size: bool, lacks_normalisation: bool) -> InputError:
    """No library has defaults for this network."""
    sentences = [f"Nothing says what input {Path(options.arch).name} was trained on."]
    if lacks_normalisation:
        sentences.append(
            f"Give its {setting('mean')} and {setting('std')}: ImageNet's are 0.485,0.456,0.406 "
            "and 0.229,0.224,0.225, and those of plain pixels are 0 and 1."
        )
    if lacks_size:
        sentences.append(f"Give its {setting('size')}, in pixels.")
    return InputError(" ".join(sentences))


def _built(options: ModelOptions, classes: int) -> nn.Module:
    assert options.code
    file, name = Path(options.code[0]).expanduser().resolve(), options.code[1]
    if not file.is_file():
        raise InputError(f"There is no file {options.code[0]}.")
    spec = spec_from_file_location(f"vitdemo_user_{file.stem}", file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    sys.path.insert(0, str(file.parent))  # so that it can import the files beside it
    try:
        spec.loader.exec_module(module)
        if not callable(build := vars(module).get(name)):
            raise InputError(f'{file.name} has no class or function called "{name}".')
        parameters = inspect.signature(build).parameters
        network = build(**{keyword: classes for keyword in CLASS_COUNTS if keyword in parameters})
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # a script may parse its arguments when it is imported
        fault = f"{type(error).__name__}: {first_line(error)}"
        raise InputError(f"{file.name}:{name} could not be built ({fault}).") from error
    finally:
        sys.path.remove(str(file.parent))
    if not isinstance(network, nn.Module):
        raise InputError(f"{file.name}:{name} gives a {type(network).__name__}, not an nn.Module.")
    return network
