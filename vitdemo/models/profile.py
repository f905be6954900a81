"""What is known of a classifier, apart from any photo."""

from dataclasses import dataclass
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
    facts = sum(p.numel() for p in model.parameters()), model.preprocess.size, len(model.labels)
    if not model.source or not checkpoint.kind_of(folder := Path(source_of(model.source))):
        return Profile(*facts)
    config = checkpoint.read_config(folder, checkpoint.Checkpoint)
    return Profile(*facts, config.base, config.scores or None, config.history)
