"""One name, one loader.

timm and transformers take seconds to import, so they wait until a model is asked for.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError

from vitdemo.errors import InputError, ModelUnavailable, some_of
from vitdemo.models.base import ImageModel
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import CATALOG, CHECKPOINTS, MOVED
from vitdemo.models.classifier import Classifier, TransformersClassifier, from_timm
from vitdemo.models.files import checkpoint
from vitdemo.models.files import weights as weights_file
from vitdemo.models.hardware import pick_device
from vitdemo.models.options import Given
from vitdemo.models.trained_captioner import CaptionerCheckpoint, TrainedCaptioner
from vitdemo.models.zero_shot import DEFAULT_TEMPLATE, ZeroShot

Model = ImageModel | Captioner


def load(
    name: str | Path,
    *,
    device: str | None = None,
    labels: Sequence[str] | None = None,
    templates: Sequence[str] = (DEFAULT_TEMPLATE,),
    arch: str | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    size: int | None = None,
) -> Model:
    """A frozen model, by catalog name, timm name, Hub id, folder or file of weights.

    `labels` name a classifier's outputs, or with `templates` make a classifier of a zero-shot
    model. `arch`, `mean`, `std` and `size` supply what a model's files lack.
    """
    given = Given(arch, tuple(mean) if mean else None, tuple(std) if std else None, size)
    name, target = str(name), pick_device(device)
    source = source_of(name)
    try:
        is_bare = Path(source).is_file()
        model = _open_bare(Path(source), given) if is_bare else _open(name, source, target)
        if given.arch and not is_bare:
            raise InputError(f"{name} knows its own architecture. --arch is for a file of weights.")
        _adjust(model, given)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, AssertionError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        if Path(source).exists() or not isinstance(error, OSError | HFValidationError):
            raise InputError(f"{title_of(name)} could not be loaded: {cause}.") from error
        raise ModelUnavailable(
            f"{name} could not be downloaded from huggingface.co/{source}. Check the name and "
            "your connection, or copy its files to a folder and give that as the model."
        ) from error
    model.to(target).eval().requires_grad_(False)
    return model if labels is None else with_labels(model, labels, templates)


def with_labels(model: Model, labels: Sequence[str], templates: Sequence[str]) -> ImageModel:
    if isinstance(model, Classifier):
        return model.with_labels(labels)
    if not isinstance(model, ZeroShot):
        raise InputError(f"{model.name} is a captioner, and takes no labels.")
    return model.with_labels(labels, templates)


def title_of(name: str) -> str:
    """What to call a model. A file's folder may be the server's, and is nobody's business."""
    return Path(name).name if name.lower().endswith(weights_file.SUFFIXES) else name


def _adjust(model: Model, given: Given) -> None:
    if not (given.mean or given.std or given.size):
        return
    if not isinstance(model, ImageModel):
        raise InputError(f"{model.name} is a captioner, and takes no mean, std or size.")
    own = model.preprocess
    own = replace(own, mean=given.mean or own.mean, std=given.std or own.std)
    if given.size and own.size != (size := (given.size, given.size)):
        if not isinstance(model, Classifier):
            raise InputError(f"{model.name} works at {own.size[0]} px only.")
        model.set_size(size)
        own = own.resized_to(size)
    model.set_preprocess(own)


def load_base(name: str) -> Classifier:
    """A model to fine-tune, on the CPU."""
    model = load(name, device="cpu")
    if not isinstance(model, Classifier) or isinstance(model, TransformersClassifier):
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
    is_weights = name.lower().endswith(weights_file.SUFFIXES)
    if (path / checkpoint.CONFIG).is_file() or (is_weights and path.is_file()):
        return str(path)
    if path.exists():
        kinds = f"a folder with {checkpoint.CONFIG}, nor a {some_of(weights_file.SUFFIXES, 6)} file"
        raise InputError(f"{path.name} is not a model: neither {kinds}.")
    if is_weights:
        raise InputError(f"There is no file {name}.")
    import timm

    if timm.is_model(name) or re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        return name
    close = get_close_matches(name, CATALOG) or list(CATALOG)
    raise InputError(f'No model or folder is called "{name}". Try {some_of(close)}.')


def _open_bare(path: Path, given: Given) -> Classifier:
    from vitdemo.models.files.state_dict import open_bare

    return open_bare(path, given)


def _open(name: str, source: str, device: Any) -> Model:
    import timm

    local = Path(source).is_dir()
    if not local and timm.is_model(source):
        return from_timm(name, timm.create_model(source, pretrained=True))
    if not local and not _hub_serves(source):  # else each optional file costs 23 s of retries
        cached = hf_hub_download(source, checkpoint.CONFIG, local_files_only=True)
        source, local = str(Path(cached).parent), True
    file = Path(source, checkpoint.CONFIG) if local else hf_hub_download(source, checkpoint.CONFIG)
    folder = Path(file).parent
    if kind := checkpoint.kind_of(folder):
        if not local:
            hf_hub_download(source, checkpoint.WEIGHTS)
        return _captioner(name, folder) if kind == "captioner" else _classifier(name, folder)
    if "architecture" in json.loads(Path(file).read_bytes()):
        place = "local-dir" if local else "hf-hub"
        return from_timm(name, timm.create_model(f"{place}:{source}", pretrained=True))
    from vitdemo.models.adapters.transformers import from_transformers

    return from_transformers(name, source, device)


def _hub_serves(source: str) -> bool:
    try:
        return bool(get_hf_file_metadata(hf_hub_url(source, checkpoint.CONFIG)))
    except Exception:  # whatever the Hub's HTTP client raises
        return False


def _classifier(name: str, folder: Path) -> Classifier:
    config = checkpoint.read_config(folder, checkpoint.Checkpoint)
    base = load_base(loadable(config.base)) if config.base else None
    return checkpoint.restore(name, folder, config, base)


def _captioner(name: str, folder: Path) -> TrainedCaptioner:
    config = checkpoint.read_config(folder, CaptionerCheckpoint)
    model = TrainedCaptioner(name, config, load(loadable(config.base), device="cpu"))
    checkpoint.fill(model, folder, model.decoder.state_dict(prefix="decoder."))
    return model
