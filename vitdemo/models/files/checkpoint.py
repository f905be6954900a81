"""Our checkpoint format: a folder with `config.json`, `model.safetensors` and a card."""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

import torch
from pydantic import Field, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from vitdemo.caller import CALLER
from vitdemo.data.tables import read_json, read_text
from vitdemo.errors import InputError, some_of
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import Model
from vitdemo.models.familiarity import FeatureSummary
from vitdemo.models.networks.cnn import CNN
from vitdemo.models.networks.vit import ViT, ViTConfig
from vitdemo.models.preprocess import Preprocess
from vitdemo.notices import About, Notice
from vitdemo.storage import atomic, write_bytes

FORMAT_VERSION = 1
SUMMARY_VERSION = 1
CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
SUMMARY, CURVES = "features.safetensors", "curves.png"
STATE = "resume.pt"  # in a run only
Config = TypeVar("Config")
Checksum = tuple[float, float]
CHECKSUM_TOLERANCE = 1e-3
BASE64 = r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"


@dataclass(frozen=True)
class Checkpoint:
    """What `config.json` holds."""

    architecture: Literal["vit", "cnn", "fine-tuned"]
    labels: tuple[str, ...]
    preprocess: Preprocess
    vit: ViTConfig | None = None
    base: str | None = None  # a fine-tuned model stores only what differs from this one
    history: tuple[dict[str, int | float], ...] = ()
    scores: dict[str, int | float] = field(default_factory=dict)  # on the test split
    kind: Literal["classifier"] = "classifier"
    vitdemo_format: int = FORMAT_VERSION
    base_checksum: Checksum | None = None
    trained_on: Annotated[str, Field(pattern=BASE64)] | None = None  # see evaluation/seen.py
    planned_epochs: int | None = None  # more than `history` has, if the run was stopped


def _stored_config(folder: Path) -> dict[str, Any]:
    return read_json(folder / CONFIG, read_text(folder / CONFIG))


def kind_of(folder: Path) -> str | None:
    """Whether a folder holds a classifier or a captioner of ours. None for anyone else's."""
    stored = _stored_config(folder) if (folder / CONFIG).is_file() else {}
    return stored.get("kind", "classifier") if "vitdemo_format" in stored else None


def read_config(folder: Path, schema: type[Config]) -> Config:
    stored = _stored_config(folder)
    if stored["vitdemo_format"] != FORMAT_VERSION:
        raise InputError(f"{folder} has format {stored['vitdemo_format']}: upgrade vitdemo.")
    try:
        return TypeAdapter(schema).validate_python(stored)
    except ValidationError as error:
        fields = some_of(".".join(map(str, fault["loc"])) for fault in error.errors())
        raise InputError(f"{folder / CONFIG} is damaged: look at {fields}.") from error


def read_weights(folder: Path) -> dict[str, Tensor]:
    try:
        return load_file(folder / WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{folder / WEIGHTS} is missing or damaged ({error}).") from error


def read_summary(folder: Path) -> FeatureSummary | None:
    """None for a checkpoint that has none, as those of earlier releases do."""
    if not (folder / SUMMARY).is_file():
        return None
    try:
        tensors = load_file(folder / SUMMARY)
        version = int(tensors.pop("vitdemo_format"))
        summary = FeatureSummary.from_tensors(tensors) if version == SUMMARY_VERSION else None
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder / SUMMARY} is damaged. The model opens without it.") from error
    if summary is None:
        raise InputError(f"{folder / SUMMARY} has format {version}: upgrade vitdemo.")
    return summary


def write_summary(folder: Path, summary: FeatureSummary) -> None:
    tensors = summary.as_tensors() | {"vitdemo_format": torch.tensor(SUMMARY_VERSION)}
    write_bytes(folder / SUMMARY, save(tensors))


def unfinished_notices(folder: Path) -> list[Notice]:
    """Whether its training was stopped. Earlier releases noted their plan only in the state."""
    config = _stored_config(folder)
    done, planned = len(config.get("history", ())), config.get("planned_epochs")
    if planned is None and (folder / STATE).is_file():
        with suppress(Exception):  # a damaged state takes nothing from the checkpoint
            state = torch.load(folder / STATE, map_location="cpu", weights_only=True)
            planned = int(state["settings"]["epochs"])
    if planned is None or done >= planned:
        return []
    sentence = (
        f"{folder.resolve().name} is unfinished: its training has done {done} of {planned} epochs. "
        "These are not the results of the finished model."
    )
    if CALLER.get() != "page":
        sentence += " Resume the run to finish it."
    return [Notice(About.DOUBT, sentence)]


def write(
    folder: Path,
    config: object,
    weights: Mapping[str, Tensor],
    summary: FeatureSummary | None = None,
) -> None:
    """The config comes last, so that it never describes files that are not there yet."""
    with atomic(folder / WEIGHTS) as draft:  # `save_file` would let only its owner read the file
        draft.write_bytes(save({name: t.cpu().contiguous() for name, t in weights.items()}))
    if summary:
        write_summary(folder, summary)
    with atomic(folder / CONFIG) as draft:
        draft.write_bytes(TypeAdapter(type(config)).dump_json(config, indent=1) + b"\n")


def zipped(folder: Path) -> bytes:
    """The checkpoint as a zip to hand out.

    It lacks `trained_on` and a run's state, which tell whether a given photo was trained on.
    """
    config = _stored_config(folder)
    config.pop("trained_on", None)
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr(CONFIG, json.dumps(config, indent=1))
        for name in (WEIGHTS, SUMMARY, CARD, CURVES):
            if (folder / name).is_file():
                archive.write(folder / name, name)
    return file.getvalue()


def checksum(base: Model) -> Checksum:
    """The sum of the weights and of their sizes.

    A hash would not do: merging LoRA, or resampling positions, rounds by the processor.
    """
    norms = (layer for layer in base.modules() if isinstance(layer, nn.BatchNorm2d))
    statistics = (t for norm in norms for t in norm.buffers() if t.is_floating_point())
    tensors = [t.detach() for t in (*base.parameters(), *statistics)]
    signed = math.fsum(t.sum(dtype=torch.float64).item() for t in tensors)
    return signed, math.fsum(t.abs().sum(dtype=torch.float64).item() for t in tensors)


def has_checksum(base: Model, then: Checksum | None) -> bool:
    """Older files hold no checksum, and so accept any base."""
    return not then or math.dist(checksum(base), then) <= CHECKSUM_TOLERANCE


def check_base(base: Model, then: Checksum | None, folder: Path) -> None:
    """What was trained on one base is noise on another."""
    if not has_checksum(base, then):
        raise InputError(
            f"{base.name} has changed since {folder} was trained on it. Put its old weights back, "
            "or train again."
        )


def build(name: str, config: Checkpoint, base: TimmClassifier | None) -> TimmClassifier:
    """The model before its stored weights go in. It takes over the network of `base`."""
    classes = len(config.labels)
    network: Any
    if base is None:
        network = ViT(config.vit, classes) if config.vit else CNN(classes)
    else:
        network = base.network
        if base.labels != config.labels or base.binary:
            network.reset_classifier(classes)
        if base.preprocess.size != config.preprocess.size:
            base.set_size(config.preprocess.size)
    return TimmClassifier(name, network, config.preprocess, config.labels)


def head_names(network: Any) -> set[str]:
    heads = network.get_classifier()
    heads = heads if isinstance(heads, tuple) else (heads,)  # a distilled model has two
    ids = {id(parameter) for head in heads for parameter in head.parameters()}
    return {name for name, parameter in network.named_parameters() if id(parameter) in ids}


def restore(
    name: str, folder: Path, config: Checkpoint, base: TimmClassifier | None
) -> TimmClassifier:
    model = build(name, config, base)
    network, model.trained_on = model.network, config.trained_on
    fill(network, folder, head_names(network) if base else network.state_dict())
    model.feature_summary = summary = read_summary(folder)
    head = [network.get_parameter(name) for name in head_names(network)]
    if summary and not any(weights.shape[1:2] == (summary.width,) for weights in head):
        raise InputError(f"{folder / SUMMARY} belongs to another model. This one opens without it.")
    return model


def fill(module: nn.Module, folder: Path, required: Iterable[str]) -> None:
    """Puts the stored weights in. Those that are not `required` may stay as the base has them."""
    own, stored = module.state_dict(), read_weights(folder)
    _merge_lora(stored, own)
    faults = [key for key in required if key not in stored]
    faults += [key for key in stored if key not in own or own[key].shape != stored[key].shape]
    if faults:
        raise InputError(f"{folder / WEIGHTS} does not fit its config: {some_of(sorted(faults))}.")
    module.load_state_dict(stored, strict=False)


@torch.no_grad()
def _merge_lora(stored: dict[str, Tensor], own: Mapping[str, Tensor]) -> None:
    """Replaces each pair of low-rank factors with the whole weight, W + B A."""
    for key in own:
        layer = key.removesuffix(".weight")
        if f"{layer}.lora_A" in stored and f"{layer}.lora_B" in stored:
            down, up = (stored.pop(f"{layer}.lora_{half}").float().flatten(1) for half in "AB")
            stored[key] = own[key] + (up @ down).view_as(own[key])
