"""What is known of a classifier, apart from any photo."""

from dataclasses import dataclass, replace
from pathlib import Path

from vitdemo.models.base import ImageModel
from vitdemo.models.files import checkpoint
from vitdemo.models.loading import source_of


@dataclass(frozen=True)
class Profile:
    parameters: int
    size: tuple[int, int]
    classes: int
    base: str | None = None
    scores: dict[str, float] | None = None
    history: tuple[dict[str, float], ...] = ()


def profile(model: ImageModel) -> Profile:
    """Only a vitdemo checkpoint carries scores and a training history."""
    known = Profile(
        parameters=sum(weights.numel() for weights in model.parameters()),
        size=model.preprocess.size,
        classes=len(model.labels),
    )
    folder = Path(source_of(model.source)) if model.source else None
    if not folder or not checkpoint.kind_of(folder):
        return known
    config = checkpoint.read_config(folder, checkpoint.Checkpoint)
    return replace(known, base=config.base, scores=config.scores or None, history=config.history)
