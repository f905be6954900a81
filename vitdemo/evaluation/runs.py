"""Models as training runs: their names, and what a folder that vitdemo wrote says of them."""

from collections.abc import Sequence
from pathlib import Path

from vitdemo.models.base import ImageModel, Model
from vitdemo.models.files import checkpoint
from vitdemo.models.loading import source_of
from vitdemo.models.trained_captioner import CaptionerCheckpoint

History = tuple[dict[str, float], ...]  # the metrics of each epoch


def distinct_names(models: Sequence[Model]) -> tuple[str, str]:
    """Two runs' folders, or two wrapped modules, often have one name."""
    first, second = models
    if first.name != second.name:
        return first.name, second.name
    return f"{first.name} (first)", f"{second.name} (second)"


def history_of(model: Model) -> History:
    config = _own_config(model)
    return config.history if config else ()


def has_its_trained_labels(model: ImageModel) -> bool:
    """Then each output's name is known for certain."""
    config = _own_config(model)
    return isinstance(config, checkpoint.Checkpoint) and config.labels == model.labels


def _own_config(model: Model) -> checkpoint.Checkpoint | CaptionerCheckpoint | None:
    if not model.source or not (
        kind := checkpoint.kind_of(folder := Path(source_of(model.source)))
    ):
        return None
    if kind == "captioner":
        return checkpoint.read_config(folder, CaptionerCheckpoint)
    return checkpoint.read_config(folder, checkpoint.Checkpoint)
