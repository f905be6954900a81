"""The user's own network: `--arch file.py:name`, a class or a function that builds it.

This runs her file. So the page never passes it on, and a file of weights cannot ask for it.
"""

import inspect
import sys
from collections.abc import Mapping
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from torch import nn

from vitdemo.errors import InputError, first_line
from vitdemo.models.adapters import generic
from vitdemo.models.classifier import Classifier
from vitdemo.models.files.reshaping import Weights, fill, input_channels
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Preprocess

USUAL_SIZE = (224, 224)
CLASS_COUNTS = ("num_classes", "n_classes", "num_labels", "nb_classes")
STAND_IN_COUNT = 2


def knows(arch: str) -> bool:
    return bool(ModelOptions(arch).code)


def weight_names(options: ModelOptions) -> set[str]:
    return set(_built(options, STAND_IN_COUNT).state_dict())


def from_weights(
    name: str, weights: Weights, options: ModelOptions, arguments: Mapping[str, Any]
) -> Classifier:
    network = _built(options, STAND_IN_COUNT)
    own = network.state_dict()
    counts = (
        len(t) for key, t in weights.items() if key in own and t.shape[:1] != own[key].shape[:1]
    )
    if count := next(counts, None):
        network = _built(options, count)
    fill(network, weights)
    preprocess = Preprocess.plain(options.size or USUAL_SIZE, input_channels(network, weights))
    return generic.measured(name, network.requires_grad_(False), preprocess)


def _built(options: ModelOptions, classes: int) -> nn.Module:
    assert options.code
    file, name = Path(options.code[0]).expanduser().resolve(), options.code[1]
    if not file.is_file():
        raise InputError(f"There is no file {options.code[0]}.")
    spec = spec_from_file_location(f"vitdemo_user_{file.stem}", file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    sys.path.insert(0, str(file.parent))  # as when she runs it, for the files beside it
    try:
        spec.loader.exec_module(module)
        if not callable(build := vars(module).get(name)):
            raise InputError(f'{file.name} has no class or function called "{name}".')
        asked = inspect.signature(build).parameters
        network = build(**{count: classes for count in CLASS_COUNTS if count in asked})
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # a script may parse its arguments when it is imported
        fault = f"{type(error).__name__}: {first_line(error)}"
        raise InputError(f"{file.name}:{name} could not be built ({fault}).") from error
    finally:
        sys.path.remove(str(file.parent))
    if not isinstance(network, nn.Module):
        raise InputError(f"{file.name}:{name} gives a {type(network).__name__}, and no nn.Module.")
    return network
