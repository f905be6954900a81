"""One name, one loader.

timm and transformers take seconds to import, so they wait until a model is asked for.
"""

import json
import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError
from torch import nn

from vitdemo.caller import setting
from vitdemo.errors import InputError, ModelUnavailable, first_line, some_of
from vitdemo.models import adapters
from vitdemo.models.adapters import timm as timm_adapter
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.catalog import CATALOG, CHECKPOINTS, MOVED
from vitdemo.models.classifier import Classifier
from vitdemo.models.files.checkpoint import CONFIG
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.models.hardware import pick_device
from vitdemo.models.options import ModelOptions, PerChannel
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
    size: int | None = None,
) -> Model:
    """A frozen model, by catalog name, timm name, Hub id, folder or file of weights.

    `labels` name a classifier's outputs, or with `templates` make a classifier of a zero-shot
    model. `arch`, `mean`, `std` and `size` supply what a model's files lack.
    """
    if isinstance(name, nn.Module):
        raise InputError("load takes a name or a path. For a module, call vitdemo.wrap(module).")
    options = ModelOptions.of(arch, mean, std, size)
    name, target = str(name), pick_device(device)
    source = source_of(name)
    try:
        model = _open(name, source, options, target)
        _adjust(model, options)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, AssertionError, SafetensorError) as error:
        if Path(source).exists() or not isinstance(error, OSError | HFValidationError):
            raise InputError(
                f"{title_of(name)} could not be loaded: {first_line(error)}."
            ) from error
        raise ModelUnavailable(
            f"{name} could not be downloaded from huggingface.co/{source}. Check the name and "
            "your connection, or copy its files to a folder and give that as the model."
        ) from error
    model.source = name
    return labelled(model.to(target).eval().requires_grad_(False), labels, templates)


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
    if (path / CONFIG).is_file() or (is_weights and path.is_file()):
        return str(path)
    if path.exists():
        kinds = f"a folder with {CONFIG}, nor a {some_of(SUFFIXES, 6)} file"
        raise InputError(f"{path.name} is not a model: neither {kinds}.")
    if is_weights:
        raise InputError(f"There is no file {name}.")
    import timm

    if timm.is_model(name) or re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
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


def _open(name: str, source: str, options: ModelOptions, device: torch.device) -> Model:
    if Path(source).is_file():
        from vitdemo.models.files.state_dict import open_state_dict

        return open_state_dict(Path(source), options)
    if options.arch:
        arch = setting("arch")
        raise InputError(f"{name} knows its own architecture. {arch} is for a file of weights.")
    if Path(source).is_dir():
        config = Path(source, CONFIG)
    elif "/" not in source:
        return timm_adapter.open_model(name, source, device)
    elif _hub_serves(source):
        config = Path(hf_hub_download(source, CONFIG))
    else:  # as a folder, since each optional file would cost 23 s of retries
        config = Path(hf_hub_download(source, CONFIG, local_files_only=True))
        source = str(config.parent)
    adapter = adapters.for_config(name, json.loads(config.read_bytes()))
    return adapter.open_model(name, source, device)


def _adjust(model: Model, options: ModelOptions) -> None:
    if not (options.mean or options.std or options.size):
        return
    if not isinstance(model, ImageModel):
        raise InputError(f"{model.name} is a captioner, and takes no mean, std or size.")
    preprocess = options.normalising(model.preprocess)
    if options.size and preprocess.size != (size := (options.size, options.size)):
        model.set_size(size)
        preprocess = preprocess.resized_to(size)
    model.set_preprocess(preprocess)


def _hub_serves(source: str) -> bool:
    try:
        return bool(get_hf_file_metadata(hf_hub_url(source, CONFIG)))
    except Exception:  # whatever the Hub's HTTP client raises
        return False
