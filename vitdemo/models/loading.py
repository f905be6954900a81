"""One name, one loader."""

import json
import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError
from timm.data import ImageNetInfo, infer_imagenet_subset, resolve_model_data_config

from vitdemo.errors import InputError, ModelUnavailable, some_of
from vitdemo.models import checkpoint
from vitdemo.models.base import ImageModel
from vitdemo.models.captioner import Captioner
from vitdemo.models.catalog import CATALOG
from vitdemo.models.classifier import Classifier, TransformersClassifier
from vitdemo.models.hardware import pick_device
from vitdemo.models.preprocess import Preprocess
from vitdemo.models.trained_captioner import CaptionerCheckpoint, TrainedCaptioner
from vitdemo.models.zero_shot import DEFAULT_TEMPLATE, ZeroShot

Model = ImageModel | Captioner


def load(
    name: str | Path,
    *,
    device: str | None = None,
    labels: Sequence[str] | None = None,
    templates: Sequence[str] = (DEFAULT_TEMPLATE,),
) -> Model:
    """A frozen model, by catalog name, timm name, Hub id or folder.

    `labels` and `templates` make a classifier of a zero-shot model.
    """
    name, target = str(name), pick_device(device)
    source = source_of(name)
    try:
        model = _open(name, source, target)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        if Path(source).is_dir() or not isinstance(error, OSError | HFValidationError):
            raise InputError(f"{name} could not be loaded: {cause}.") from error
        raise ModelUnavailable(
            f"{name} could not be downloaded from huggingface.co/{source}. Check the name and "
            "your connection, or copy its files to a folder and give that as the model."
        ) from error
    model.to(target).eval().requires_grad_(False)
    return model if labels is None else with_labels(model, labels, templates)


def with_labels(model: Model, labels: Sequence[str], templates: Sequence[str]) -> ZeroShot:
    if not isinstance(model, ZeroShot):
        raise InputError(f"{model.name} takes no labels: only CLIP and SigLIP models do.")
    return model.with_labels(labels, templates)


def load_base(name: str) -> Classifier:
    """A model to fine-tune, on the CPU."""
    model = load(name, device="cpu")
    if not isinstance(model, Classifier) or isinstance(model, TransformersClassifier):
        raise InputError(f"{name} cannot be fine-tuned: choose a timm model, a ViT or DINOv2.")
    return model


def lasting_name(name: str) -> str:
    """A name that still means this model from another folder, for a checkpoint to store."""
    is_folder = name not in CATALOG and Path(name).expanduser().is_dir()
    return str(Path(name).expanduser().resolve()) if is_folder else name


def source_of(name: str) -> str:
    """The folder, timm name or Hub id that a name stands for."""
    if name in CATALOG:
        return CATALOG[name].source
    path = Path(name).expanduser()
    if (path / checkpoint.CONFIG).is_file():
        return str(path)
    if path.exists():
        raise InputError(f"{name} is not a model folder: it has no {checkpoint.CONFIG} inside.")
    if timm.is_model(name) or re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        return name
    close = get_close_matches(name, CATALOG) or list(CATALOG)
    raise InputError(f'No model or folder is called "{name}". Try {some_of(close)}.')


def _open(name: str, source: str, device: Any) -> Model:
    local = Path(source).is_dir()
    if not local and timm.is_model(source):
        return _from_timm(name, source)
    file = Path(source, checkpoint.CONFIG) if local else hf_hub_download(source, checkpoint.CONFIG)
    folder = Path(file).parent
    if kind := checkpoint.kind_of(folder):
        if not local:
            hf_hub_download(source, checkpoint.WEIGHTS)
        return _captioner(name, folder) if kind == "captioner" else _classifier(name, folder)
    if "architecture" in json.loads(Path(file).read_bytes()):
        return _from_timm(name, f"{'local-dir' if local else 'hf-hub'}:{source}")
    from vitdemo.models.pretrained import from_transformers  # slow to import

    return from_transformers(name, source, device)


def _classifier(name: str, folder: Path) -> Classifier:
    config = checkpoint.read_config(folder, checkpoint.Checkpoint)
    return checkpoint.restore(name, folder, config, load_base(config.base) if config.base else None)


def _captioner(name: str, folder: Path) -> TrainedCaptioner:
    config = checkpoint.read_config(folder, CaptionerCheckpoint)
    model = TrainedCaptioner(name, config, load(config.base, device="cpu"))
    checkpoint.fill(model, folder, model.decoder.state_dict(prefix="decoder."))
    return model


def _from_timm(name: str, source: str) -> Classifier:
    network: Any = timm.create_model(source, pretrained=True)
    config = resolve_model_data_config(network)
    # The data config keeps the pretrained size even where the network was built for another.
    size = getattr(getattr(network, "patch_embed", None), "img_size", None)
    preprocess = Preprocess.from_timm(config, tuple(size or config["input_size"][1:]))
    return Classifier(name, network, preprocess, _timm_labels(network))


def _timm_labels(network: Any) -> list[str]:
    classes = range(network.num_classes)
    if len(names := network.pretrained_cfg.get("label_names") or ()) == len(classes):
        return list(names)
    if subset := infer_imagenet_subset(network):
        return list(map(ImageNetInfo(subset).index_to_description, classes))
    return [f"class {index}" for index in classes]
