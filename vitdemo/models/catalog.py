"""The models that have short names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from huggingface_hub import try_to_load_from_cache

Kind = Literal["classifier", "backbone", "zero-shot", "captioner"]

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the checkpoints inside the package, and a clone has them beside it.
CHECKPOINTS = (_PACKAGE if (_PACKAGE / "checkpoints").is_dir() else _PACKAGE.parent) / "checkpoints"


@dataclass(frozen=True)
class Entry:
    kind: Kind
    source: str


def _shipped(name: str) -> Entry:
    return Entry("classifier", str(CHECKPOINTS / name))


CATALOG = {
    "vit-b16": Entry("classifier", "google/vit-base-patch16-224"),
    "dinov2-s": Entry("backbone", "facebook/dinov2-small"),
    "resnet18": Entry("classifier", "timm/resnet18.a1_in1k"),
    "resnet50": Entry("classifier", "timm/resnet50.a1_in1k"),
    "clip-b32": Entry("zero-shot", "openai/clip-vit-base-patch32"),
    "siglip-b16": Entry("zero-shot", "google/siglip-base-patch16-224"),
    "blip": Entry("captioner", "Salesforce/blip-image-captioning-base"),
    "smolvlm": Entry("captioner", "HuggingFaceTB/SmolVLM-256M-Instruct"),
    "cifar10-vit": _shipped("cifar10-vit"),
    "cifar10-vit-robust": _shipped("cifar10-vit-robust"),
    "tomato-vit": _shipped("tomato-vit"),
    "tomato-cnn": _shipped("tomato-cnn"),
}

# The default of each kind, then what stands in for it when it cannot be downloaded.
DEFAULTS: dict[Kind, tuple[str, ...]] = {
    "classifier": ("vit-b16", "cifar10-vit"),
    "zero-shot": ("clip-b32", "siglip-b16"),
    "captioner": ("blip", "smolvlm"),
}


def stamp(name: str) -> str:
    """Changes when this model's files do. It neither reads them nor asks the Hub."""
    source = CATALOG[name].source
    if Path(source).is_absolute():
        return repr([file.stat().st_mtime_ns for file in sorted(Path(source).glob("*"))])
    found = try_to_load_from_cache(source, "config.json")
    return found if isinstance(found, str) else ""


def names(*kinds: Kind) -> list[str]:
    return [name for name, entry in CATALOG.items() if entry.kind in kinds]
