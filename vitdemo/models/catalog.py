"""The models that have short names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from huggingface_hub import try_to_load_from_cache

Kind = Literal["classifier", "backbone", "zero-shot", "captioner"]

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the checkpoints inside the package, and a clone has them beside it.
CHECKPOINTS = (_PACKAGE if (_PACKAGE / "checkpoints").is_dir() else _PACKAGE.parent) / "checkpoints"
# Users' fine-tuned models build on shipped weights, so a folder there never changes. Better weights
# get a new folder, to which the short name moves.
MOVED = {
    "cifar10-vit": "cifar10-vit-2",
    "cifar10-vit-robust": "cifar10-vit-robust-2",
    "tomato-vit": "tomato-vit-2",
}
WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Entry:
    kind: Kind
    source: str
    base: str | None = None  # the model that a shipped checkpoint builds on


def _shipped(name: str, kind: Kind = "classifier", base: str | None = None) -> dict[str, Entry]:
    return {name: Entry(kind, str(CHECKPOINTS / MOVED.get(name, name)), base)}


CATALOG = {
    "vit-b16": Entry("classifier", "google/vit-base-patch16-224"),
    "vit-s16": Entry("classifier", "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"),
    "dinov2-s": Entry("backbone", "facebook/dinov2-small"),
    "dinov2-s-reg": Entry("backbone", "facebook/dinov2-with-registers-small"),
    "resnet18": Entry("classifier", "timm/resnet18.a1_in1k"),
    "resnet50": Entry("classifier", "timm/resnet50.a1_in1k"),
    "clip-b32": Entry("zero-shot", "openai/clip-vit-base-patch32"),
    "siglip-b16": Entry("zero-shot", "google/siglip-base-patch16-224"),
    "blip": Entry("captioner", "Salesforce/blip-image-captioning-base"),
    "smolvlm": Entry("captioner", "HuggingFaceTB/SmolVLM-256M-Instruct"),
    **_shipped("cifar10-vit"),
    **_shipped("cifar10-vit-robust"),
    **_shipped("tomato-vit", base="dinov2-s"),
    **_shipped("tomato-cnn"),
    **_shipped("flickr8k-resnet50-lstm", "captioner", base="resnet50"),
    **_shipped("flickr8k-resnet50-transformer", "captioner", base="resnet50"),
    **_shipped("flickr8k-siglip-transformer", "captioner", base="siglip-b16"),
}

TRUNK = "dinov2-s"  # on whose features a small set gets its head
# The default of each kind, then the models that do the same job, for when it cannot be loaded.
DEFAULTS: dict[Kind, tuple[str, ...]] = {
    "classifier": ("vit-b16", "vit-s16", "resnet50"),
    "backbone": ("dinov2-s", "dinov2-s-reg"),
    "zero-shot": ("clip-b32", "siglip-b16"),
    "captioner": ("smolvlm", "flickr8k-siglip-transformer", "flickr8k-resnet50-transformer"),
}
# It has other classes. So only the page, which names it beside each picture, falls back on it.
PAGE_STAND_INS: dict[Kind, str] = {"classifier": "cifar10-vit", "backbone": "cifar10-vit"}


def stamp(name: str) -> str:
    """Changes when this model's files do. It neither reads them nor asks the Hub."""
    entry = CATALOG[name]
    if Path(entry.source).is_absolute():
        times = [file.stat().st_mtime_ns for file in sorted(Path(entry.source).glob("*"))]
        return repr([times, entry.base and stamp(entry.base)])
    config = try_to_load_from_cache(entry.source, "config.json")
    if not isinstance(config, str):
        return ""
    # A tokenizer or a processor may arrive after the config. The folder's name is the revision.
    return repr([config, sorted(file.name for file in Path(config).parent.iterdir())])


def at_hand(name: str) -> bool:
    """Whether a model, and the one that it builds on, can be loaded with no download."""
    entry = CATALOG[name]
    if Path(entry.source).is_absolute():
        return Path(entry.source).is_dir() and (entry.base is None or at_hand(entry.base))
    files = (try_to_load_from_cache(entry.source, file) for file in WEIGHTS_FILES)
    return any(isinstance(file, str) for file in files)


def names(*kinds: Kind) -> list[str]:
    return [name for name, entry in CATALOG.items() if entry.kind in kinds]
