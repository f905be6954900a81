"""One name, one loader.

timm and transformers take seconds to import, so they wait until a model is asked for.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Unpack

import torch
from torch import nn

from vitdemo.caller import setting
from vitdemo.errors import InputError, first_line, some_of
from vitdemo.models import adapters, contract, hub
from vitdemo.models.adapters import generic
from vitdemo.models.adapters import open_clip as open_clip_adapter
from vitdemo.models.adapters import timm as timm_adapter
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.catalog import CATALOG, CHECKPOINTS, MOVED
from vitdemo.models.classifier import Classifier
from vitdemo.models.files.checkpoint import CONFIG
from vitdemo.models.files.state_dict import open_state_dict
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.models.hardware import pick_device
from vitdemo.models.options import (
    NORMALISES_ITSELF,
    FurtherKeywords,
    ModelOptions,
    PerChannel,
    Size,
)
from vitdemo.models.probing import OWN_WAY, ThroughLibrary
from vitdemo.models.zero_shot import DEFAULT_TEMPLATE, ZeroShot


def load(
    name: str | Path,
    *,
    device: str | None = None,
    labels: Sequence[str] | None = None,
    templates: Sequence[str] = (DEFAULT_TEMPLATE,),
    arch: str | None = None,
    mean: PerChannel | None = None,
    std: PerChannel | None = None,
    size: Size | None = None,
    **keywords: Unpack[FurtherKeywords],
) -> Model:
    """A frozen model, by catalog name, timm name, Hub id, folder or file of weights.

    `labels` name a classifier's outputs, or with `templates` make a classifier of a zero-shot
    model. `arch`, `mean`, `std`, `size` and the rest supply what a model's files lack.
    """
    if isinstance(name, nn.Module):
        raise InputError("load takes a name or a path. For a module, call vitdemo.wrap(module).")
    options = ModelOptions.of(arch=arch, mean=mean, std=std, size=size, **keywords)
    name, target = str(name), pick_device(device)
    source = source_of(name)
    try:
        model = _open(name, source, options, target)
        adjust(model, options)
    except InputError:
        raise
    except Exception as error:  # each library has its own kinds
        fault = InputError(f"{title_of(name)} could not be loaded: {first_line(error)}.")
        raise hub.unavailable(name, source, error) or fault from error
    model.source = name
    check_weights(model)
    model.to(target).eval().requires_grad_(False)
    contract.check(model)
    return labelled(model, labels, templates)


def check_weights(model: Model) -> None:
    # One sum is many times quicker than a look at each weight, and any NaN spoils it.
    broken = [name for name, weights in model.named_parameters() if not weights.sum().isfinite()]
    if broken:
        where = some_of((name.removeprefix("network.") for name in broken), 3)
        raise InputError(f"{model.name} is broken: it has NaN or infinite weights in {where}.")


def adjust(model: Model, options: ModelOptions) -> None:
    """Puts what the user said in place of what the model came with."""
    if not isinstance(model, ImageModel):
        if not options.given:
            return
        raise InputError(f"{model.name} is a captioner, and takes no mean, std, size or crop.")
    if options.multi_label:
        if not isinstance(model, Classifier):
            raise InputError(
                f"{setting('multi_label')} is for a classifier, and not for {model.name}."
            )
        model.make_multi_label()
    if model.normalises_itself or not (options.mean or options.std):
        options = replace(options, mean=None, std=None)
    elif (
        isinstance(model, generic.Measured)
        and (inner := generic.own_normalisation(model.network)).mean
    ):
        inner.check_not_twice(model.name, options)
        options = replace(options, mean=(0.0,), std=(1.0,))
        model.notices += (NORMALISES_ITSELF,)
    preprocess = options.applied(model.preprocess)
    if preprocess.size != model.preprocess.size:
        model.set_size(preprocess.size)
    model.set_preprocess(preprocess)
    model.notices += (OWN_WAY,) * isinstance(preprocess, ThroughLibrary)


def labelled(model: Model, labels: Sequence[str] | None, templates: Sequence[str] | None) -> Model:
    """A classifier with these names for its outputs, or a zero-shot model with these prompts."""
    if isinstance(model, ZeroShot) and templates is not None:
        model = model.with_templates(templates)
    if labels is None:
        return model
    if not isinstance(model, Classifier | ZeroShot):
        raise InputError(f"{model.name} is a captioner, and takes no labels.")
    return model.with_labels(labels)


def title_of(name: str) -> str:
    """What to call a model. A file's folder may be the server's, and is nobody's business."""
    return Path(name).name if name.lower().endswith(SUFFIXES) else name


def load_base(name: str) -> timm_adapter.TimmClassifier:
    """A model to fine-tune, on the CPU."""
    model = load(name, device="cpu")
    if not isinstance(model, timm_adapter.TimmClassifier):
        raise InputError(f"{name} cannot be fine-tuned: choose a timm model, a ViT or DINOv2.")
    return model


def lasting_name(name: str) -> str:
    """A name to store, which means the same weights from another folder and in a later release."""
    if name in CATALOG:
        return MOVED.get(name, name)
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name


def loadable(stored: str) -> str:
    """What to load for a `lasting_name`. Where a short name has moved, it names a folder."""
    return str(CHECKPOINTS / stored) if stored in (*MOVED, *MOVED.values()) else stored


def source_of(name: str) -> str:
    """The folder, timm name or Hub id that a name stands for."""
    if name in CATALOG:
        return CATALOG[name].source
    path = Path(name).expanduser()
    is_weights = name.lower().endswith(SUFFIXES)
    if _config_in(path) or (is_weights and path.is_file()):
        return str(path)
    if path.exists():
        kinds = f"a folder with {CONFIG}, nor a {some_of(SUFFIXES, 6)} file"
        raise InputError(f"{path.name} is not a model: neither {kinds}.")
    if is_weights:
        raise InputError(f"There is no file {name}.")
    import timm

    if timm.is_model(name) or re.fullmatch(r"(hf-hub:)?\w[\w.-]*/[\w.-]+", name):
        return name
    if open_clip_adapter.NAME.fullmatch(name):
        return name
    close = get_close_matches(name, CATALOG) or list(CATALOG)
    raise InputError(f'No model or folder is called "{name}". Try {some_of(close)}.')


def file_stamp(name: str) -> tuple[object, ...]:
    """Changes when the local files of a model, or of its base, do. It reads no weights."""
    path = Path(CATALOG[name].source if name in CATALOG else name).expanduser()
    try:
        files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
        stats = ((file.resolve(), file.stat()) for file in files)
        own = tuple((file, stat.st_mtime_ns, stat.st_size) for file, stat in stats)
        config = json.loads((path / CONFIG).read_bytes()) if path.is_dir() else {}
    except (OSError, ValueError):  # it is on the Hub, or loading will say what is wrong
        return ()
    base = "vitdemo_format" in config and config.get("base")
    return (*own, *(file_stamp(loadable(base)) if base else ()))


def _config_in(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / file for file in adapters.CONFIG_FILES)), None)


def _open(name: str, source: str, options: ModelOptions, device: torch.device) -> Model:
    if Path(source).is_file():
        return open_state_dict(Path(source), options)
    if options.arch:
        arch = setting("arch")
        raise InputError(f"{name} knows its own architecture. {arch} is for a file of weights.")
    if not (config := _config_in(Path(source))):
        if timm_adapter.knows(source):
            return timm_adapter.open_model(name, source, device)
        if "/" not in source:
            return open_clip_adapter.open_model(name, source, device)
        config, source = hub.config_of(source.removeprefix("hf-hub:"), adapters.CONFIG_FILES)
    adapter = adapters.for_config(name, config.name, json.loads(config.read_bytes()))
    return adapter.open_model(name, source, device)
