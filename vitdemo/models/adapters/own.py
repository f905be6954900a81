"""Our own networks and checkpoints."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError
from torch import nn

from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import Model
from vitdemo.models.classifier import Classifier
from vitdemo.models.files import checkpoint
from vitdemo.models.files.bases import open_base
from vitdemo.models.labels import numbered_labels
from vitdemo.models.loading import load, load_base
from vitdemo.models.networks.vit import ViT
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Preprocess
from vitdemo.models.trained_captioner import CaptionerCheckpoint, TrainedCaptioner


def open_model(name: str, source: str) -> Model:
    folder = Path(source)
    if not folder.is_dir():
        folder = Path(hf_hub_download(source, checkpoint.WEIGHTS)).parent
        with suppress(EntryNotFoundError):  # a model need not have one
            hf_hub_download(source, checkpoint.SUMMARY)
    opening = _captioner if checkpoint.kind_of(folder) == "captioner" else _classifier
    return opening(name, folder).with_notice(*checkpoint.unfinished_notices(folder))


def wrap_module(
    name: str, module: nn.Module, options: ModelOptions, channels: int
) -> Classifier | None:
    size = options.size
    if isinstance(module, ViT):
        size = (module.config.size,) * 2
    if size is None:
        return None
    *_, bias = module.parameters()
    preprocess = Preprocess.plain(size, channels, "bicubic")
    return TimmClassifier(name, module, preprocess, numbered_labels(len(bias)))


def _classifier(name: str, folder: Path) -> TimmClassifier:
    config, base = checkpoint.read_config(folder, checkpoint.Checkpoint), None
    if config.base:
        base = open_base(config.base, config.base_checksum, folder, load_base)
    return checkpoint.restore(name, folder, config, base)


def _captioner(name: str, folder: Path) -> TrainedCaptioner:
    config = checkpoint.read_config(folder, CaptionerCheckpoint)
    base = open_base(config.base, config.base_checksum, folder, partial(load, device="cpu"))
    model = TrainedCaptioner(name, config, base)
    checkpoint.fill(model, folder, model.decoder.state_dict(prefix="decoder."))
    return model
