"""One name, one loader.

timm and transformers take seconds to import, so they wait until a model is asked for.
"""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Unpack

import torch
from torch import nn

from vitdemo.caller import setting
from vitdemo.data.tables import read_json
from vitdemo.errors import InputError, first_line, some_of
from vitdemo.models import adapters, contract, hub
from vitdemo.models.adapters import open_clip as open_clip_adapter
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.adjusting import adjust, labelled
from vitdemo.models.base import Model
from vitdemo.models.catalog import CATALOG, CHECKPOINTS, MOVED
from vitdemo.models.files.checkpoint import CONFIG
from vitdemo.models.files.state_dict import open_state_dict
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.models.hardware import pick_device
from vitdemo.models.options import DEFAULT_TEMPLATE, ModelKeywords, ModelOptions, files_among
from vitdemo.models.zero_shot import ZeroShot


@torch.inference_mode(False)  # tensors that are made in that mode can never have a gradient
def load(
    name: str | Path,
    *,
    templates: Sequence[str] = (DEFAULT_TEMPLATE,),
    **keywords: Unpack[ModelKeywords],
) -> Model:
    """A frozen model, by catalog name, timm name, Hub id, folder or file of weights.

    The keywords are the commands' model options. `labels` name a classifier's outputs, or with
    `templates` make a classifier of a zero-shot model. The others supply what its files lack.
    """
    if isinstance(name, nn.Module):
        raise InputError("load takes a name or a path. For a module, call vitdemo.wrap(module).")
    options = ModelOptions.of(**keywords).over(ModelOptions.of(template=templates))
    name, device = str(name), pick_device(options.device)
    source = source_of(name)
    try:
        model = _open(name, source, options).eval().requires_grad_(False)
        contract.check(model)  # on the CPU: ZeroGPU's main process may not compute on its GPU
    except InputError:
        raise
    except Exception as error:  # each library has its own kinds
        fault = InputError(f"{title_of(name)} could not be loaded: {first_line(error)}.")
        raise hub.unavailable(name, source, error) or fault from error
    model.source = name
    model.to(device)
    if isinstance(model, ZeroShot):
        model.text.move_to(device)
    return labelled(model, options.labels, options.template, files_among(keywords))


def title_of(name: str) -> str:
    """What to call a model. A file's folder may be the server's, which visitors should not see."""
    return Path(name).name if name.lower().endswith(SUFFIXES) else name


def load_base(name: str) -> TimmClassifier:
    """A model to fine-tune, on the CPU."""
    model = load(name, device="cpu")
    if not isinstance(model, TimmClassifier):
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
        own = tuple(
            (file.resolve(), file.stat().st_mtime_ns, file.stat().st_size) for file in files
        )
        config = _read_config(name, path / CONFIG) if (path / CONFIG).is_file() else {}
    except (OSError, ValueError):  # it is on the Hub, or loading will say what is wrong
        return ()
    if "vitdemo_format" in config and config.get("base"):
        return (*own, *file_stamp(loadable(config["base"])))
    return own


def _config_in(folder: Path) -> Path | None:
    files = (folder / name for name in adapters.CONFIG_FILES)
    return next((file for file in files if file.is_file()), None)


def _open(name: str, source: str, options: ModelOptions) -> Model:
    if Path(source).is_file():
        return open_state_dict(Path(source), options)
    if options.arch:
        arch = setting("arch")
        raise InputError(f"{name} knows its own architecture. {arch} is for a file of weights.")
    config = _config_in(Path(source))
    if not config and "/" in source:
        config, source = hub.config_of(source.removeprefix("hf-hub:"), adapters.CONFIG_FILES)
    if config:
        adapter = adapters.for_config(name, config.name, _read_config(name, config))
    else:
        adapter = adapters.for_name(source)
    model = adapter.open_model(name, source)
    adjust(model, options)
    return model


def _read_config(name: str, file: Path) -> dict[str, Any]:
    try:
        config = read_json(file)
    except InputError as error:
        raise InputError(f"{name} could not be loaded: {error}") from error
    return config if isinstance(config, dict) else {}
