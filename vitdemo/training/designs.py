"""Five designs of a small ViT, and the stored curves of training each at one budget."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from vitdemo.evaluation.metrics import Share
from vitdemo.models.networks.vit import ViTConfig

STUDY_FILE = Path(__file__).with_name("designs.json")
SMALL_VIT = ViTConfig(width=64, depth=4)


@dataclass(frozen=True)
class Design:
    title: str
    about: str
    flags: str  # of `vitdemo train classifier`
    config: ViTConfig


DESIGNS = {
    "pre-ln": Design(
        "Pre-LN", "The usual ViT: layer norm before attention and before the MLP.", "", SMALL_VIT
    ),
    "post-ln": Design(
        "Post-LN",
        "Layer norm after each residual sum, as in the first Transformer.",
        "--post-norm",
        replace(SMALL_VIT, post_norm=True),
    ),
    "no-positions": Design(
        "No position embeddings",
        "It cannot tell where a patch lies.",
        "--no-positions",
        replace(SMALL_VIT, positions=False),
    ),
    "depthwise": Design(
        "Depth-wise MLP",
        "A 3 × 3 convolution in each MLP lets a patch see its neighbours.",
        "--depthwise",
        replace(SMALL_VIT, depthwise=True),
    ),
    "patch-8": Design(
        "Patches of 8 px",
        "16 large patches in place of 64 of 4 px.",
        "--patch 8",
        replace(SMALL_VIT, patch=8),
    ),
}


@dataclass(frozen=True)
class DesignRun:
    """The lists have a value for each epoch."""

    name: str
    parameters: int
    train_loss: list[float]
    val_loss: list[float]
    val_accuracy: list[float]
    test: Share


@dataclass(frozen=True)
class DesignStudy:
    """What `demos/designs.py` writes."""

    runs: list[DesignRun]
    vitdemo_format: Literal[1] = 1


STUDY = TypeAdapter(DesignStudy)


@cache
def stored_study() -> DesignStudy:
    return STUDY.validate_json(STUDY_FILE.read_bytes())
